"""The interaction graph of some sets of variables, and breadth-first orders of it."""

from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets, run_positions
from pgeda._core.compiled import kernel
from pgeda._core.deadline import check_deadline

WIDEST = 64  # No table this wide fits any memory, so orders are not followed beyond it.


class Hypergraph(NamedTuple):
    """Set t is scope[scope_start[t]:scope_start[t + 1]]."""

    cardinalities: np.ndarray
    scope_start: np.ndarray
    scope: np.ndarray


class Graph(NamedTuple):
    """Vertex v is joined to neighbours[start[v]:start[v + 1]], which ascend."""

    start: np.ndarray
    neighbours: np.ndarray


def graph_of(sets: Hypergraph) -> Graph:
    """The graph in which two variables are neighbours if they share a set."""
    n = len(sets.cardinalities)
    arities = np.diff(sets.scope_start)
    keys = [np.zeros(0, np.int64)]  # The key of a pair (u, v) is u * n + v.
    for arity in np.flatnonzero(np.bincount(arities)).tolist():
        check_deadline()
        first_slots = sets.scope_start[:-1][arities == arity]
        members = sets.scope[first_slots[:, None] + np.arange(arity)]
        pairs = members[:, :, None] * n + members[:, None, :]
        off_diagonal = ~np.eye(arity, dtype=bool)
        keys.append(pairs[:, off_diagonal].ravel())
    check_deadline()
    ascending = np.sort(np.concatenate(keys))
    check_deadline()
    distinct = ascending[np.diff(ascending, prepend=-1) > 0]
    start = np.searchsorted(distinct, np.arange(n + 1) * n)
    return Graph(start, distinct % n)


def subgraph(graph: Graph, vertices: np.ndarray) -> Graph:
    """Some ascending vertices, numbered from 0, with the edges among them."""
    number = np.full(len(graph.start) - 1, -1)
    number[vertices] = np.arange(len(vertices))
    degrees = np.diff(graph.start)[vertices]
    neighbours = number[graph.neighbours[run_positions(graph.start[vertices], degrees)]]
    is_inside = neighbours >= 0
    return Graph(offsets(is_inside)[offsets(degrees)], neighbours[is_inside])


@kernel
def _visit_breadth_first(graph: Graph, roots: np.ndarray, seen: np.ndarray, queue: np.ndarray) -> None:
    head = 0
    tail = 0
    for root in roots:
        if not seen[root]:
            seen[root] = True
            queue[tail] = root
            tail += 1
        while head < tail:
            vertex = queue[head]
            head += 1
            for slot in range(graph.start[vertex], graph.start[vertex + 1]):
                neighbour = graph.neighbours[slot]
                if not seen[neighbour]:
                    seen[neighbour] = True
                    queue[tail] = neighbour
                    tail += 1


def _breadth_first(graph: Graph, roots: np.ndarray) -> np.ndarray:
    """Every vertex, each component from the first of `roots` that lies in it."""
    order = np.empty(len(roots), np.int64)
    _visit_breadth_first(graph, roots, np.zeros(len(roots), bool), order)
    return order


def sweep_order(graph: Graph, roots: np.ndarray) -> np.ndarray:
    """A front that moves from a far end of each component: on lattices it beats greedy orders by far."""
    farthest_first = _breadth_first(graph, roots)[::-1].copy()
    return _breadth_first(graph, farthest_first)
