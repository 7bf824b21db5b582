"""The search for a cheap elimination order, and the tree of cliques that an order implies."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgeda._core.compiled import inlined, kernel
from pgeda._core.deadline import check_deadline
from pgeda.inference.exact.graphs import WIDEST, Graph, Hypergraph, graph_of, subgraph, sweep_order
from pgeda.inference.exact.least_fill import least_fill_order

_ATTEMPTS = 200  # The most greedy orders tried, each with other random ties.
_LARGEST_BIAS = 4  # Attempts cycle through random biases of up to 1, 2, ... edges of fill, from near greedy to loose.
_WIDTH_SLACK = 4  # A greedy order is dropped once it is so much wider than the best, and so unlikely to be cheaper.
_WORK_PER_ENTRY = 0.1  # The share of the elimination's cost that may go into finding a better order.
_WORK_PER_SWEEP = 20_000  # Charged for each further sweep order, so that the search ends soon on small graphs too.
_HOPELESS_FACTOR = 1000  # Further attempts are not expected to make a tree so many times cheaper.
_SMALLEST_PIECE = 2048  # Vertices. A greedy order of so many takes a tenth of a second at the worst.
_PIECE_GROWTH = 3  # All pieces together then have at most half as many vertices as the graph.
_USEFUL_ENTRIES = 2.0**36  # Minutes of elimination. A larger tree earns no longer search.
_MOST_SEPARATOR_SLOTS = 2**27  # 1 GiB.
_LARGEST_LOG2_SIZE = 500.0  # Larger messages count as this large, so that their sum stays finite.


class CliqueTree(NamedTuple):
    """Bucket i eliminates order[i], and sends a message over its separator to bucket parent[i], or to none (-1).

    Each separator lists its variables in the order of their elimination. `entries` is the size of all buckets' tables.
    """

    order: np.ndarray
    parent: np.ndarray
    separator_start: np.ndarray
    separator: np.ndarray
    message_size: np.ndarray
    entries: float

    @property
    def width(self) -> int:
        return int(np.diff(self.separator_start).max())


def positions_in(order: np.ndarray) -> np.ndarray:
    """The bucket of each variable."""
    position = np.empty(len(order), np.int64)
    position[order] = np.arange(len(order))
    return position


@inlined
def _insert(members: np.ndarray, first: int, end: int, member: int) -> bool:
    """Insert into the ascending separator members[first:end]. Returns False if there is no room."""
    if end - first == WIDEST or end == len(members):
        return False
    place = end
    while place > first and members[place - 1] > member:
        members[place] = members[place - 1]
        place -= 1
    members[place] = member
    return True


@kernel
def _find_separators(
    graph: Graph,
    order: np.ndarray,
    position: np.ndarray,
    scratch: np.ndarray,
    parent: np.ndarray,
    start: np.ndarray,
    members: np.ndarray,
) -> bool:
    """Fill in each bucket's parent and its separator, as positions. Returns False past WIDEST or the room.

    A separator holds the variable's later neighbours, and what the separators of its children pass on.
    """
    last_child = scratch[0]
    sibling = scratch[1]
    seen_by = scratch[2]
    for bucket in range(len(order)):
        first = start[bucket]
        end = first
        variable = order[bucket]
        for slot in range(graph.start[variable], graph.start[variable + 1]):
            member = position[graph.neighbours[slot]]
            if member > bucket:
                if not _insert(members, first, end, member):
                    return False
                seen_by[member] = bucket
                end += 1
        child = last_child[bucket]
        while child >= 0:
            for slot in range(start[child], start[child + 1]):
                member = members[slot]
                if member > bucket and seen_by[member] != bucket:
                    if not _insert(members, first, end, member):
                        return False
                    seen_by[member] = bucket
                    end += 1
            child = sibling[child]
        start[bucket + 1] = end
        if end > first:
            parent[bucket] = members[first]
            sibling[bucket] = last_child[parent[bucket]]
            last_child[parent[bucket]] = bucket
    return True


def clique_tree(graph: Graph, cardinalities: np.ndarray, order: np.ndarray) -> CliqueTree | None:
    """The tree of an order, or None if it is wider than WIDEST."""
    n = len(order)
    parent = np.full(n, -1)
    start = np.zeros(n + 1, np.int64)
    members = np.empty(min(n * WIDEST, _MOST_SEPARATOR_SLOTS), np.int64)
    check_deadline()
    if not _find_separators(graph, order, positions_in(order), np.full((3, n), -1), parent, start, members):
        return None
    check_deadline()
    separator = order[members[: start[n]]]
    bucket_of_slot = np.repeat(np.arange(n), np.diff(start))
    log_sizes = np.bincount(bucket_of_slot, np.log2(cardinalities)[separator], n)
    sizes = np.rint(np.exp2(np.minimum(log_sizes, _LARGEST_LOG2_SIZE)))
    return CliqueTree(order, parent, start, separator, sizes, float(sizes @ cardinalities[order]))


class _OrderSearch:
    """Tries one order after another, and keeps the cheapest tree."""

    def __init__(self, graph: Graph, cardinalities: np.ndarray) -> None:
        self.graph = graph
        self.cardinalities = cardinalities
        self.best: CliqueTree | None = None
        self.work = 0

    @property
    def entries(self) -> float:
        return math.inf if self.best is None else self.best.entries

    def consider(self, order: np.ndarray) -> None:
        tree = clique_tree(self.graph, self.cardinalities, order)
        if tree is not None and tree.entries < self.entries:
            self.best = tree

    def random_attempts(self) -> Iterator[None]:
        """Greedy orders and sweeps in turn, with a pause after each."""
        n = len(self.cardinalities)
        rng = np.random.default_rng(0)
        for attempt in range(_ATTEMPTS):
            widest = WIDEST if self.best is None else min(self.best.width + _WIDTH_SLACK, WIDEST)
            bias = rng.random(n) * (1 + attempt % _LARGEST_BIAS)
            order, work = least_fill_order(self.graph, bias, widest)
            self.work += work
            if order is not None:
                self.consider(order)
            yield
            self.work += _WORK_PER_SWEEP
            self.consider(sweep_order(self.graph, rng.permutation(n)))
            yield


def _has_hopeless_piece(graph: Graph, sweep: np.ndarray) -> bool:
    """Whether the greedy order is too wide even for the first vertices of a sweep.

    On the whole graph it would put off the hard part, and fail only after nearly all of its work.
    """
    size = _SMALLEST_PIECE
    while size * _PIECE_GROWTH <= len(sweep):
        order, _ = least_fill_order(subgraph(graph, np.sort(sweep[:size])), np.zeros(size))
        if order is None:
            return True
        size *= _PIECE_GROWTH
    return False


def best_tree(sets: Hypergraph, useful_entries: float = _USEFUL_ENTRIES) -> CliqueTree | None:
    """The cheapest tree found, or None if every one is wider than WIDEST. The same sets give the same tree.

    The search goes on while it costs little beside the elimination, and is short if the tree has far more
    than `useful_entries`.
    """
    n = len(sets.cardinalities)
    if np.diff(sets.scope_start).max(initial=0) > WIDEST + 1:
        return None
    graph = graph_of(sets)
    if len(graph.neighbours) > 2 * n * WIDEST:  # A graph of width w has at most n * w edges.
        return None
    search = _OrderSearch(graph, sets.cardinalities)
    search.consider(np.arange(n))
    sweep = sweep_order(graph, np.arange(n))
    search.consider(sweep)
    if search.best is None and _has_hopeless_piece(graph, sweep):
        return None
    for _ in search.random_attempts():
        worth_spending = _WORK_PER_ENTRY * min(search.entries, useful_entries)
        if search.work > worth_spending or search.entries > _HOPELESS_FACTOR * useful_entries:
            break
    return search.best


@kernel
def _place_subtrees(
    parent: np.ndarray, size: np.ndarray, free_end: np.ndarray, schedule: np.ndarray, depth: np.ndarray
) -> None:
    """Give each subtree a run of the schedule, with its root last and its children's runs before `free_end`."""
    for bucket in range(len(parent)):
        size[parent[bucket]] += size[bucket]
    for bucket in range(len(parent) - 1, -1, -1):
        above = parent[bucket]
        place = free_end[above] - 1
        schedule[place] = bucket
        free_end[bucket] = place
        free_end[above] -= size[bucket]
        depth[bucket] = depth[above] + 1 if above >= 0 else 0


def depth_first(tree: CliqueTree) -> tuple[np.ndarray, np.ndarray]:
    """The buckets in an order that finishes each subtree before the next, and each bucket's depth."""
    n = len(tree.order)
    size = np.ones(n + 1, np.int64)  # The extra entry, at index -1, stands for the parent of the roots.
    free_end = np.full(n + 1, n)
    schedule = np.empty(n, np.int64)
    depth = np.empty(n, np.int64)
    _place_subtrees(tree.parent, size, free_end, schedule, depth)
    return schedule, depth
