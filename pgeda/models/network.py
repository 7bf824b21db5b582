"""Bayesian networks in flat arrays, with full tables or decision graphs.

Either way a variable's conditional distribution is a list of rows, and each point selects one of them.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.compiled import inlined
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_TABLE_ENTRIES, check_limit
from pgeda._core.pacing import interruptible
from pgeda.models.adf import ADF, adf_over
from pgeda.models.tables import Indicator, Table
from pgeda.models.terms import build_terms
from pgeda.models.variables import Variables

# A table is the plainer form of a tree, but it grows exponentially with the parents. Past so many entries the tree
# becomes a chain of auxiliary variables in pgmpy and in files, and an indicator for each leaf in an ADF.
LARGEST_TREE_AS_TABLE = 4096
MERGE = -1  # In place of the variable of a move that tests none.
# Rows are counted through their log, and cut off here: far past any limit, but short of overflow.
_LARGEST_LOG_ROWS = 100.0
ROW_SUM_TOLERANCE = 0.01  # Files hold rounded probabilities. This is pgmpy's own tolerance.
# An exported network keeps its flat form in this graph attribute, for what CPDs cannot hold, such as trees.
SOURCE_KEY = "pgeda_network"

Move = tuple[int, int, int, int]  # The row, the variable tested, its state, and the new row.
Leaf = tuple[dict[int, int], int]  # A path through a decision graph as {variable: state}, and the row where it ends.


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
    """The structure from all parents and all moves, laid end to end, and each variable's number of them."""
    n = len(cardinalities)
    if move_counts is None or moves is None:
        move_counts = np.zeros(n, np.int64)
        moves = np.zeros((0, 4), np.int64)
    child_of_parent = np.repeat(np.arange(n), parent_counts)
    log_rows = np.bincount(child_of_parent, np.log(cardinalities[parents]), n)
    table_rows = np.rint(np.exp(np.minimum(log_rows, _LARGEST_LOG_ROWS)))
    # A decision graph has row 0, and all rows up to the last that a move leads to.
    rows = np.where(move_counts > 0, 1.0, table_rows)
    child_of_move = np.repeat(np.arange(n), move_counts)
    new_rows = moves[:, 3]
    np.maximum.at(rows, child_of_move, new_rows + 1.0)
    check_limit("entries in the network's tables", rows @ cardinalities, MAX_TABLE_ENTRIES)
    table_start = offsets(rows.astype(np.int64) * cardinalities)
    return Families(cardinalities, order, offsets(parent_counts), parents, offsets(move_counts), moves, table_start)


def build_families(
    cardinalities: np.ndarray,
    parents: Sequence[Sequence[int]],
    moves: Sequence[Sequence[Sequence[int]]] | None = None,
    names: Sequence[Hashable] = (),
) -> Families:
    """The structure in which variable v has the parents `parents[v]`."""
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for child, own_parents in enumerate(interruptible(parents)):
        sorter.add(child, *own_parents)
    try:
        order = list(interruptible(sorter.static_order()))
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
            states = points[parent, first:]
            size = np.uint32(families.cardinalities[parent])
            for lane in range(len(rows)):
                rows[lane] = rows[lane] * size + states[lane]
    for move in range(families.move_start[child], families.move_start[child + 1]):
        row = np.uint32(families.moves[move, 0])
        variable = families.moves[move, 1]
        state = np.uint32(families.moves[move, 2])
        new_row = np.uint32(families.moves[move, 3])
        states = points[max(variable, 0), first:]
        takes_all = variable == MERGE
        for lane in range(len(rows)):
            moved = (rows[lane] == row) & (takes_all | (states[lane] == state))
            rows[lane] = new_row if moved else rows[lane]


@dataclass(frozen=True, eq=False)
class Network:
    """A Bayesian network. Variable v's rows of probabilities start at `families.table_start[v]`."""

    variables: Variables
    families: Families
    probabilities: np.ndarray
    is_factorization: bool = False  # Then its arcs were not learned, and those that no term calls for are fill-in.

    @classmethod
    def uniform(cls, variables: Variables, allowed: np.ndarray | None = None) -> Network:
        """Independent variables, each uniform on its allowed states (on all, if it has none)."""
        n = len(variables)
        sizes = variables.cardinalities
        families = flat_families(sizes, np.arange(n), np.zeros(n, np.int64), np.zeros(0, np.int64))
        weights = np.ones(sizes.sum()) if allowed is None else allowed.astype(float)
        starts = families.table_start[:-1]
        has_none = np.add.reduceat(weights, starts) == 0
        weights[np.repeat(has_none, sizes)] = 1.0
        totals = np.add.reduceat(weights, starts)
        return cls(variables, families, weights / np.repeat(totals, sizes))

    @cached_property
    def parents(self) -> list[list[int]]:
        flat = self.families.parents.tolist()
        spans = pairwise(self.families.parent_start.tolist())
        return [flat[start:stop] for start, stop in interruptible(spans)]

    @property
    def parameters(self) -> int:
        """The number of free probabilities."""
        _, row_lengths = self.row_spans()
        return int((row_lengths - 1).sum())

    def rows(self, child: int, entries: np.ndarray | None = None) -> np.ndarray:
        """The child's rows of probabilities, or of other `entries` laid out like them."""
        if entries is None:
            entries = self.probabilities
        start, stop = self.families.table_start[child : child + 2]
        return entries[start:stop].reshape(-1, self.families.cardinalities[child])

    def row_spans(self) -> tuple[np.ndarray, np.ndarray]:
        """The start and the length of every row."""
        sizes = self.families.cardinalities
        row_counts = np.diff(self.families.table_start) // sizes
        lengths = np.repeat(sizes, row_counts)
        return offsets(lengths)[:-1], lengths

    def moves(self, child: int) -> list[Move]:
        start, stop = self.families.move_start[child : child + 2]
        return [tuple(move) for move in self.families.moves[start:stop].tolist()]

    def leaves(self, child: int) -> list[Leaf]:
        """Each path of a decision graph as {variable: state}, with the row where it ends."""
        leaves: list[Leaf] = [({}, 0)]
        for move in self.moves(child):
            leaves = [new_leaf for leaf in interruptible(leaves) for new_leaf in self._after_move(leaf, move)]
        return leaves

    def _after_move(self, leaf: Leaf, move: Move) -> list[Leaf]:
        tests, end = leaf
        row, variable, state, new_row = move
        if end != row:
            return [leaf]
        if variable == MERGE or tests.get(variable) == state:
            return [(tests, new_row)]
        if variable in tests:
            return [leaf]
        branches = range(self.families.cardinalities[variable])
        return [(tests | {variable: branch}, new_row if branch == state else row) for branch in branches]

    def leaf_table(self, child: int) -> np.ndarray | None:
        """The row that a decision graph gives each assignment of the parents, or None if those are too many."""
        parents = self.parents[child]
        shape = self.families.cardinalities[parents].tolist()
        if math.prod(shape) * int(self.families.cardinalities[child]) > LARGEST_TREE_AS_TABLE:
            return None
        leaf_of = np.empty(shape, np.int64)
        for tests, row in self.leaves(child):
            assignments = tuple(tests.get(parent, slice(None)) for parent in parents)
            leaf_of[assignments] = row
        return leaf_of

    def table(self, child: int, entries: np.ndarray | None = None) -> np.ndarray | None:
        """Probabilities with an axis for each parent and then the child; None if a tree is too large for that."""
        rows = self.rows(child, entries)
        if not self.moves(child):
            family = [*self.parents[child], child]
            return rows.reshape(self.families.cardinalities[family].tolist())
        leaf_of = self.leaf_table(child)
        return None if leaf_of is None else rows[leaf_of]

    def to_adf(self) -> ADF:
        """ln P(x) as an ADF."""
        with np.errstate(divide="ignore"):
            return self.adf_of(np.log(self.probabilities))

    def adf_of(self, entries: np.ndarray, constant: float = 0.0) -> ADF:
        """The sum of one entry from each table."""
        families = self.families
        if not len(families.moves):  # The entries are already laid out as terms, and the ADF shares them.
            children = np.arange(len(self.variables))
            scope = np.insert(families.parents, families.parent_start[1:], children)
            arities = np.diff(families.parent_start) + 1
            terms = build_terms(self.variables.cardinalities, arities, scope, entries, constant=constant)
            return ADF.from_terms(self.variables, terms)
        scopes: list[list[int]] = []
        tables: list[Table] = []
        for child, parents in enumerate(interruptible(self.parents)):
            table = self.table(child, entries)
            if table is not None:
                scopes.append([*parents, child])
                tables.append(table)
                continue
            for tests, row in self.leaves(child):
                for state, entry in enumerate(self.rows(child, entries)[row]):
                    scopes.append([*tests, child])
                    tables.append(Indicator([*tests.values(), state], entry))
        return adf_over(self.variables, scopes, tables, constant)
