"""The min-fill heuristic: eliminate next the vertex whose neighbours lack the fewest edges among themselves.

All of the search's state is in arrays, so that the kernels can stop and go on.
"""

from typing import NamedTuple

import numpy as np

from pgeda._core import pacing
from pgeda._core.arrays import offsets
from pgeda._core.compiled import inlined, inner, kernel
from pgeda._core.deadline import check_deadline
from pgeda._core.streams import scramble
from pgeda.inference.exact.graphs import WIDEST, Graph

# The work that is reported, and that decides how many orders are tried. A step also counts its clique's size cubed.
_WORK_PER_STEP = 30
_WORK_PER_LINK = 10

# The work that decides how long one call of a kernel is.
_WORK_PER_PROBE = 32  # A probe of the edge set usually misses the cache.
_PROBES_PER_PRIORITY = 8  # Setting a priority climbs the whole tournament tree.

_SPARE_LINKS = 2**18  # Room for fill beyond twice the graph's edges: it trades memory for finishing wide orders.
_LINKS_PER_CLIQUE = WIDEST**2  # At most.
_EMPTY = -1
_ELIMINATED = -1
_GAVE_UP = -1


class _FillGraph(NamedTuple):
    """A graph that gains edges and loses vertices. Each edge is in a hash set, and is a link in two linked lists."""

    edge_set: np.ndarray
    head: np.ndarray  # Each vertex's first link.
    following: np.ndarray  # Each link's next, or -1.
    target: np.ndarray  # The neighbour that each link stands for.
    degree: np.ndarray
    links_used: np.ndarray  # One number.


@inlined
def _edge_key(first: int, second: int) -> int:
    return (min(first, second) << 32) + max(first, second)


@inlined
def _edge_slot(edge_set: np.ndarray, first: int, second: int) -> int:
    """Where the edge is in the hash set, or the empty slot where it would go."""
    key = _edge_key(first, second)
    mask = len(edge_set) - 1
    slot = np.int64(scramble(np.uint64(key)) >> np.uint64(1)) & mask
    while edge_set[slot] != key and edge_set[slot] != _EMPTY:
        slot = (slot + 1) & mask
    return slot  # type: ignore[return-value]


@inner
def _join(graph: _FillGraph, first: int, second: int) -> bool:
    """Add an edge. Returns whether it is new."""
    slot = _edge_slot(graph.edge_set, first, second)
    if graph.edge_set[slot] != _EMPTY:
        return False
    graph.edge_set[slot] = _edge_key(first, second)
    for _ in range(2):
        link = graph.links_used[0]
        graph.links_used[0] = link + 1
        graph.target[link] = second
        graph.following[link] = graph.head[first]
        graph.head[first] = link
        graph.degree[first] += 1
        first, second = second, first
    return True


@inner
def _list_neighbours(graph: _FillGraph, vertex: int, found: np.ndarray) -> int:
    """Write the neighbours into `found` and return their number. Links to eliminated vertices are dropped."""
    count = 0
    previous = -1
    link = graph.head[vertex]
    while link >= 0:
        if graph.degree[graph.target[link]] != _ELIMINATED:
            found[count] = graph.target[link]
            count += 1
            previous = link
        elif previous >= 0:
            graph.following[previous] = graph.following[link]
        else:
            graph.head[vertex] = graph.following[link]
        link = graph.following[link]
    return count


@inner
def _fill(graph: _FillGraph, vertex: int, found: np.ndarray) -> int:
    """The edges that eliminating the vertex would add. Past WIDEST neighbours it is an upper bound."""
    if graph.degree[vertex] > WIDEST:
        return graph.degree[vertex] * graph.degree[vertex]
    missing = 0
    for later in range(_list_neighbours(graph, vertex, found)):
        for earlier in range(later):
            slot = _edge_slot(graph.edge_set, found[earlier], found[later])
            missing += graph.edge_set[slot] == _EMPTY
    return missing


@inner
def _set_priority(tournament: np.ndarray, vertex: int, priority: float) -> None:
    """The second half of a tournament tree holds the priorities, and node i the lesser of nodes 2i and 2i + 1."""
    node = len(tournament) // 2 + vertex
    tournament[node] = priority
    while node > 1:
        node //= 2
        tournament[node] = min(tournament[2 * node], tournament[2 * node + 1])


@inlined
def _winner(tournament: np.ndarray) -> int:
    """The first vertex of the least priority."""
    first_leaf = len(tournament) // 2
    node = 1
    while node < first_leaf:
        left = 2 * node
        node = left if tournament[left] == tournament[node] else left + 1
    return node - first_leaf


@kernel
def _copy_edges(source: Graph, graph: _FillGraph, first: int, end: int) -> None:
    for vertex in range(first, end):
        for slot in range(source.start[vertex], source.start[vertex + 1]):
            _join(graph, vertex, source.neighbours[slot])


@kernel
def _rate(
    graph: _FillGraph,
    bias: np.ndarray,
    fill: np.ndarray,
    tournament: np.ndarray,
    vertices: np.ndarray,
    found: np.ndarray,
) -> None:
    """Count the fill of some vertices afresh, and set their priorities."""
    for vertex in vertices:
        fill[vertex] = _fill(graph, vertex, found)
        _set_priority(tournament, vertex, fill[vertex] + bias[vertex])


@kernel
def _eliminate(
    graph: _FillGraph,
    bias: np.ndarray,
    fill: np.ndarray,
    tournament: np.ndarray,
    clique: np.ndarray,
    found: np.ndarray,
    widest: int,
    order: np.ndarray,
    step: int,
    probes_left: int,
) -> tuple[int, int]:
    """Extend the order from `step` until the probes run out. Returns the next step or _GAVE_UP, and the work done."""
    work = 0
    while step < len(order) and probes_left >= 0:
        vertex = _winner(tournament)
        links_needed = graph.links_used[0] + 2 * fill[vertex] + _LINKS_PER_CLIQUE
        if graph.degree[vertex] > widest or links_needed > len(graph.target):
            return _GAVE_UP, work
        order[step] = vertex
        step += 1
        size = _list_neighbours(graph, vertex, clique)
        graph.degree[vertex] = _ELIMINATED
        _set_priority(tournament, vertex, np.inf)

        # Make its neighbours a clique. A new edge is one less to fill for each vertex that is joined to both ends.
        for later in range(size):
            second = clique[later]
            graph.degree[second] -= 1
            for earlier in range(later):
                first = clique[earlier]
                is_new = _join(graph, first, second)
                if not is_new or graph.degree[first] > WIDEST:
                    continue
                for place in range(_list_neighbours(graph, first, found)):
                    other = found[place]
                    if other != second and graph.edge_set[_edge_slot(graph.edge_set, other, second)] != _EMPTY:
                        fill[other] -= 1
                        _set_priority(tournament, other, fill[other] + bias[other])
        _rate(graph, bias, fill, tournament, clique[:size], found)

        work += _WORK_PER_STEP + size * size * size
        probes_left -= _PROBES_PER_PRIORITY
        for place in range(size):
            counted = min(graph.degree[clique[place]], WIDEST)
            probes_left -= _PROBES_PER_PRIORITY + counted * counted
    return step, work


def _fill_graph(source: Graph, widest: int) -> _FillGraph:
    """A copy of a graph, with room for the edges that elimination adds."""
    n = len(source.start) - 1
    links = len(source.neighbours)
    fill_links = min(2 * n * widest, 2 * links + _SPARE_LINKS)
    room = links + 2 * _LINKS_PER_CLIQUE + fill_links
    graph = _FillGraph(
        edge_set=np.full(1 << room.bit_length(), _EMPTY),
        head=np.full(n, -1),
        following=np.empty(room, np.int32),
        target=np.empty(room, np.int32),
        degree=np.zeros(n, np.int64),
        links_used=np.zeros(1, np.int64),
    )
    for part in pacing.parts(source.start * _WORK_PER_PROBE):
        _copy_edges(source, graph, part.start, part.stop)
    return graph


def least_fill_order(source: Graph, bias: np.ndarray, widest: int = WIDEST) -> tuple[np.ndarray | None, int]:
    """The order by least fill plus `bias`, or None if it gets wider than `widest`; and the work that it took."""
    n = len(bias)
    graph = _fill_graph(source, widest)
    fill = np.empty(n, np.int64)
    tournament = np.full(2 << n.bit_length(), np.inf)
    clique = np.empty(WIDEST, np.int64)
    found = np.empty(WIDEST, np.int64)
    probes = _PROBES_PER_PRIORITY + np.minimum(graph.degree, WIDEST) ** 2
    for part in pacing.parts(offsets(probes * _WORK_PER_PROBE)):
        _rate(graph, bias, fill, tournament, np.arange(part.start, part.stop), found)

    order = np.empty(n, np.int64)
    probes_per_call = pacing.WORK_PER_CALL // _WORK_PER_PROBE
    work = 1 + _WORK_PER_LINK * len(source.neighbours)
    step = 0
    while step < n:
        check_deadline()
        step, spent = _eliminate(graph, bias, fill, tournament, clique, found, widest, order, step, probes_per_call)
        work += spent
        if step == _GAVE_UP:
            return None, work
    return order, work
