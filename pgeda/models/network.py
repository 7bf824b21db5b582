"""Bayesian networks in flat arrays, with full tables or decision graphs.

Either way a variable's conditional distribution is a list of rows, and each point selects one of them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.compiled import inlined
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_TABLE_ENTRIES, check_limit
from pgeda.models.adf import ADF, Indicator, over
from pgeda.models.variables import Variables

LARGEST_TREE_AS_TABLE = 4096
MERGE = -1
ROW_SUM_TOLERANCE = 0.01  # Files hold rounded probabilities. This is pgmpy's own tolerance.

Move = tuple[int, int, int, int]  # The row, the variable tested, its state, and the new row.


class Families(NamedTuple):
    """The structure of a network. `order` has every variable after its parents.

    A variable without moves has a row for each assignment of its parents, the last varying fastest.
    A variable with moves has a decision graph: each point starts in row 0, and in turn each move
    (row, variable, state, new row) takes along the points of that row that have that state.
    A move whose variable is MERGE takes all of them.
    """

    cardinalities: np.ndarray
    order: np.ndarray
    parent_start: np.ndarray
    parents: np.ndarray
    move_start: np.ndarray
    moves: np.ndarray
    table_start: np.ndarray


def flat_families(
    cardinalities: np.ndarray,
    order: np.ndarray,
    parent_counts: np.ndarray,
    parents: np.ndarray,
    move_counts: np.ndarray | None = None,
    moves: np.ndarray | None = None,
) -> Families:
    n = len(cardinalities)
    if move_counts is None or moves is None:
        move_counts, moves = np.zeros(n, np.int64), np.zeros((0, 4), np.int64)
    log_rows = np.bincount(np.repeat(np.arange(n), parent_counts), np.log(cardinalities[parents]), n)
    rows = np.where(move_counts > 0, 1.0, np.rint(np.exp(np.minimum(log_rows, 100.0))))
    np.maximum.at(rows, np.repeat(np.arange(n), move_counts), moves[:, 3] + 1.0)
    check_limit("entries in the network's tables", rows @ cardinalities, MAX_TABLE_ENTRIES)
    table_start = offsets(rows.astype(np.int64) * cardinalities)
    return Families(cardinalities, order, offsets(parent_counts), parents, offsets(move_counts), moves, table_start)


def build_families(
    cardinalities: np.ndarray,
    parents: Sequence[Sequence[int]],
    moves: Sequence[Sequence[Any]] | None = None,
    names: Sequence[Any] = (),
) -> Families:
    """The structure in which variable v has the parents `parents[v]`."""
    try:
        order = list(TopologicalSorter(dict(enumerate(parents))).static_order())
    except CycleError as error:
        cycle = [names[variable] if names else variable for variable in error.args[1]]
        raise InputError(f"the arcs form a cycle through the variables {cycle}") from None
    moves = moves or [()] * len(parents)
    return flat_families(
        cardinalities,
        np.array(order, np.int64),
        np.array([len(group) for group in parents], np.int64),
        np.array(list(chain.from_iterable(parents)), np.int64),
        np.array([len(group) for group in moves], np.int64),
        np.array(list(chain.from_iterable(moves)), np.int64).reshape(-1, 4),
    )


@inlined
def rows_of_lanes(families: Families, child: int, points: np.ndarray, first: int, rows: np.ndarray) -> None:
    """The row of the child's distribution that each point from `first` on selects."""
    for lane in range(len(rows)):
        rows[lane] = 0
    if families.move_start[child] == families.move_start[child + 1]:
        for slot in range(families.parent_start[child], families.parent_start[child + 1]):
            parent = families.parents[slot]
            states, size = points[parent, first:], np.uint32(families.cardinalities[parent])
            for lane in range(len(rows)):
                rows[lane] = rows[lane] * size + states[lane]
    for move in range(families.move_start[child], families.move_start[child + 1]):
        row, variable = np.uint32(families.moves[move, 0]), families.moves[move, 1]
        state, new_row = np.uint32(families.moves[move, 2]), np.uint32(families.moves[move, 3])
        states, takes_all = points[max(variable, 0), first:], variable == MERGE
        for lane in range(len(rows)):
            moved = (rows[lane] == row) & (takes_all | (states[lane] == state))
            rows[lane] = new_row if moved else rows[lane]


@dataclass(frozen=True, eq=False)
class Network:
    """A Bayesian network. Variable v's rows of probabilities start at `families.table_start[v]`."""

    variables: Variables
    families: Families
    probabilities: np.ndarray

    @classmethod
    def uniform(cls, variables: Variables, allowed: np.ndarray | None = None) -> Network:
        """Independent variables, each uniform on its allowed states (on all, if it has none)."""
        sizes, n = variables.cardinalities, len(variables)
        families = flat_families(sizes, np.arange(n), np.zeros(n, np.int64), np.zeros(0, np.int64))
        weights = np.ones(sizes.sum()) if allowed is None else allowed.astype(float)
        weights += np.repeat(np.add.reduceat(weights, families.table_start[:-1]) == 0, sizes)
        totals = np.add.reduceat(weights, families.table_start[:-1])
        return cls(variables, families, weights / np.repeat(totals, sizes))

    @cached_property
    def parents(self) -> list[list[int]]:
        flat = self.families.parents.tolist()
        return [flat[start:stop] for start, stop in pairwise(self.families.parent_start.tolist())]

    def rows(self, child: int, entries: np.ndarray | None = None) -> np.ndarray:
        """The child's rows of probabilities, or of other `entries` laid out like them."""
        start, stop = self.families.table_start[child : child + 2]
        return (self.probabilities if entries is None else entries)[start:stop].reshape(
            -1, self.families.cardinalities[child]
        )

    def row_spans(self) -> tuple[np.ndarray, np.ndarray]:
        """The start and the length of every row."""
        sizes = self.families.cardinalities
        lengths = np.repeat(sizes, np.diff(self.families.table_start) // sizes)
        return offsets(lengths)[:-1], lengths

    def moves(self, child: int) -> list[Move]:
        start, stop = self.families.move_start[child : child + 2]
        return [tuple(move) for move in self.families.moves[start:stop].tolist()]

    def leaves(self, child: int) -> list[tuple[dict[int, int], int]]:
        """Each path of a decision graph as {variable: state}, with the row where it ends."""
        paths: list[tuple[dict[int, int], int]] = [({}, 0)]
        for row, variable, state, new_row in self.moves(child):
            extended = []
            for tests, end in paths:
                if end != row:
                    extended.append((tests, end))
                elif variable == MERGE or variable in tests:
                    extended.append((tests, new_row if variable == MERGE or tests[variable] == state else row))
                else:
                    for branch in range(self.families.cardinalities[variable]):
                        extended.append((tests | {variable: branch}, new_row if branch == state else row))
            paths = extended
        return paths

    def leaf_table(self, child: int) -> np.ndarray | None:
        """The row that a decision graph gives each assignment of the parents, or None if those are too many."""
        parents = self.parents[child]
        shape = self.families.cardinalities[parents].tolist()
        if math.prod(shape) * int(self.families.cardinalities[child]) > LARGEST_TREE_AS_TABLE:
            return None
        leaf_of = np.empty(shape, np.int64)
        for tests, row in self.leaves(child):
            leaf_of[tuple(tests.get(parent, slice(None)) for parent in parents)] = row
        return leaf_of

    def table(self, child: int, entries: np.ndarray | None = None) -> np.ndarray | None:
        """Probabilities with an axis for each parent and then the child; None if a tree is too large for that."""
        rows = self.rows(child, entries)
        if not self.moves(child):
            return rows.reshape(self.families.cardinalities[[*self.parents[child], child]].tolist())
        leaf_of = self.leaf_table(child)
        return None if leaf_of is None else rows[leaf_of]

    def to_adf(self) -> ADF:
        """ln P(x) as an ADF."""
        with np.errstate(divide="ignore"):
            return self.adf_of(np.log(self.probabilities))

    def adf_of(self, entries: np.ndarray, constant: float = 0.0) -> ADF:
        """The sum of one entry from each table."""
        scopes: list[list[int]] = []
        tables: list[Any] = []
        for child, parents in enumerate(self.parents):
            if (table := self.table(child, entries)) is not None:
                scopes.append([*parents, child])
                tables.append(table)
                continue
            for tests, row in self.leaves(child):
                for state, entry in enumerate(self.rows(child, entries)[row]):
                    scopes.append([*tests, child])
                    tables.append(Indicator([*tests.values(), state], entry))
        return over(self.variables, scopes, tables, constant)
