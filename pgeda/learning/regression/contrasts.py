"""Functions of discrete variables as weighted sums of products of contrasts.

A contrast is a function of one variable's state. A term is a product of contrasts of different variables, so on
uniform bits it is a Walsh function. The contrasts of all variables are numbered in one run.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, product
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from pgeda._core.arrays import offsets, run_positions
from pgeda._core.deadline import check_deadline
from pgeda._core.pacing import interruptible
from pgeda._core.sets import first_containing
from pgeda.models.terms import Terms, build_terms

if TYPE_CHECKING:
    from scipy import sparse

Term: TypeAlias = tuple[int, ...]  # The numbers of its contrasts, ascending. The empty term is the constant.
Scope: TypeAlias = tuple[int, ...]

ONE = -1  # The number of an extra contrast that is 1 everywhere. It pads short terms.


def helmert(states: int) -> np.ndarray:
    """A row for each of states - 1 contrasts that are orthonormal under the uniform distribution."""
    rank = np.arange(1, states)[:, None]
    state = np.arange(states)
    signs = np.where(state == rank, rank, 0) - (state < rank)
    return signs * np.sqrt(states / (rank * (rank + 1.0)))


def padded(terms: Sequence[Term], width: int | None = None) -> np.ndarray:
    """A row for each term, filled up with ONE."""
    orders = np.fromiter(map(len, terms), np.int64, len(terms))
    width = width or int(orders.max(initial=1))
    rows = np.full((len(terms), width), ONE)
    rows[np.arange(width) < orders[:, None]] = np.fromiter(chain.from_iterable(terms), np.int64)
    return rows


def term_values(contrast_values: np.ndarray, terms: Sequence[Term]) -> np.ndarray:
    """A row for each term, from the rows that `Contrasts.at` gives."""
    values = np.ones((len(terms), contrast_values.shape[1]), contrast_values.dtype)
    for row, term in zip(values, interruptible(terms)):
        for contrast in term:
            row *= contrast_values[contrast]
    return values


class Contrasts:
    """Variable v has a row of `tables[v]` for each of its contrasts, with a column for each state."""

    def __init__(self, tables: list[np.ndarray]) -> None:
        self.tables = tables
        self.cardinalities = np.array([table.shape[1] for table in tables])
        self.start = offsets([len(table) for table in tables])
        self.variable = np.repeat(np.arange(len(tables)), np.diff(self.start))
        self._variable_list = self.variable.tolist()

    def __len__(self) -> int:
        return len(self.variable)

    def at(self, points: np.ndarray, dtype: type[np.floating] = np.float64) -> np.ndarray:
        """A row for each contrast, with its value at each point."""
        values = np.empty((len(self), points.shape[1]), dtype)
        for variable, table in enumerate(self.tables):
            check_deadline()
            values[self.rows_of(variable)] = table.astype(dtype).take(points[variable], axis=1)
        return values

    def rows_of(self, variable: int) -> slice:
        return slice(self.start[variable], self.start[variable + 1])

    def scope(self, term: Term) -> Scope:
        return tuple([self._variable_list[contrast] for contrast in term])

    def terms_on(self, scope: Scope) -> Iterator[Term]:
        """The terms whose variables are exactly those of an ascending scope."""
        return product(*[range(self.start[variable], self.start[variable + 1]) for variable in scope])

    def table_map(self, terms: Sequence[Term], scopes: list[Scope]) -> tuple[Terms, sparse.csc_array]:
        """Tables of zeros on the scopes, and the matrix that takes the terms' weights to their entries.

        Each term goes to the table of its own scope, or else to the first that contains it.
        """
        from scipy import sparse

        members = padded(scopes)
        arities = (members != ONE).sum(axis=1)
        tables = build_terms(self.cardinalities, arities, members[members != ONE], np.zeros(0))
        tables = tables._replace(values=np.zeros(tables.table_start[-1]))
        hosts = self._hosts(terms, scopes)

        # The matrix has a column for each term, which is as long as the term's table.
        sizes = np.diff(tables.table_start)[hosts]
        entries = run_positions(np.zeros(len(terms), np.int64), sizes)
        products = np.ones(len(entries))
        flat_contrasts = np.concatenate([table.ravel() for table in self.tables])
        contrast_start = offsets(self.cardinalities[self.variable])
        for contrasts in padded(terms).T:
            check_deadline()
            is_real = contrasts != ONE
            variables = self.variable[contrasts[is_real]]
            axes = (members[hosts[is_real]] == variables[:, None]).argmax(axis=1)
            strides = tables.stride[tables.scope_start[hosts[is_real]] + axes]
            lengths = sizes[is_real]
            in_real = is_real.repeat(sizes)
            states = entries[in_real] // strides.repeat(lengths) % self.cardinalities[variables].repeat(lengths)
            products[in_real] *= flat_contrasts[contrast_start[contrasts[is_real]].repeat(lengths) + states]
        rows = entries + tables.table_start[hosts].repeat(sizes)
        shape = (len(tables.values), len(terms))
        return tables, sparse.csc_array((products, rows, offsets(sizes)), shape=shape)

    def tables_of(self, terms: Sequence[Term], weights: np.ndarray | None = None) -> Terms:
        """A table on each term's scope. Without weights, they are zeros."""
        tables, to_tables = self.table_map(terms, list(dict.fromkeys(map(self.scope, terms))))
        return tables if weights is None else tables._replace(values=to_tables @ weights)

    def _hosts(self, terms: Sequence[Term], scopes: list[Scope]) -> np.ndarray:
        host_of = {scope: position for position, scope in enumerate(scopes)}
        own_scopes = [self.scope(term) for term in interruptible(terms)]
        homeless = list(dict.fromkeys(scope for scope in own_scopes if scope not in host_of))
        if homeless:
            host_of.update(zip(homeless, first_containing(scopes, homeless)))
        return np.array([host_of[scope] for scope in own_scopes], np.int64)
