"""Elimination orders, and the tree of cliques that an order implies."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pgeda._core.compiled import allocating, inlined, inner
from pgeda._core.streams import scramble

WIDEST = 64  # No table this wide fits any memory, so orders are not followed beyond it.
_ATTEMPTS = 200
_WORK_PER_ENTRY = 0.1  # The share of the elimination's cost that may go into finding a better order.


class Hypergraph(NamedTuple):
    """Set t is scope[scope_start[t]:scope_start[t + 1]]."""

    cardinalities: np.ndarray
    scope_start: np.ndarray
    scope: np.ndarray


class Graph(NamedTuple):
    start: np.ndarray
    neighbours: np.ndarray


class CliqueTree(NamedTuple):
    """Bucket i eliminates order[i], and sends a message over its separator to bucket parent[i], or to none (-1).

    Each separator lists its variables in the order of their elimination.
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


def graph_of(sets: Hypergraph) -> Graph:
    """The graph in which two variables are neighbours if they share a set."""
    n, arities = len(sets.cardinalities), np.diff(sets.scope_start)
    keys = [np.zeros(0, np.int64)]
    for arity in (np.flatnonzero(np.bincount(arities)[2:]) + 2).tolist():
        members = sets.scope[sets.scope_start[:-1][arities == arity, None] + np.arange(arity)]
        keys.append((members[:, :, None] * n + members[:, None, :])[:, ~np.eye(arity, dtype=bool)].ravel())
    pairs = np.sort(np.concatenate(keys))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return Graph(np.searchsorted(pairs, np.arange(n + 1) * n), pairs % n)


@allocating
def _separators(
    graph: Graph, order: np.ndarray, position: np.ndarray, parent: np.ndarray, start: np.ndarray, members: np.ndarray
) -> int:
    """Fill in each bucket's separator, as positions. Returns their total length, or -1 past WIDEST or the room."""
    n = len(order)
    last_child, sibling, seen_by = np.full(n, -1), np.full(n, -1), np.full(n, -1)
    end = 0
    for bucket in range(n):
        start[bucket] = end
        child, own = last_child[bucket], True
        while own or child >= 0:
            first = graph.start[order[bucket]] if own else start[child]
            for slot in range(first, graph.start[order[bucket] + 1] if own else start[child + 1]):
                member = position[graph.neighbours[slot]] if own else members[slot]
                if member > bucket and seen_by[member] != bucket:
                    if end - start[bucket] == WIDEST or end == len(members):
                        return -1
                    seen_by[member], place = bucket, end
                    while place > start[bucket] and members[place - 1] > member:
                        members[place] = members[place - 1]
                        place -= 1
                    members[place] = member
                    end += 1
            child, own = (child if own else sibling[child]), False
        parent[bucket] = members[start[bucket]] if end > start[bucket] else -1
        if parent[bucket] >= 0:
            sibling[bucket], last_child[parent[bucket]] = last_child[parent[bucket]], bucket
    start[n] = end
    return end


def clique_tree(graph: Graph, cardinalities: np.ndarray, order: np.ndarray) -> CliqueTree | None:
    """The tree of an order, or None if it is wider than WIDEST."""
    n = len(order)
    position, parent, start = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n + 1, np.int64)
    position[order] = np.arange(n)
    members = np.empty(min(n * WIDEST, 2**27), np.int64)
    if (end := _separators(graph, order, position, parent, start, members)) < 0:
        return None
    separator = order[members[:end]]
    logs = np.bincount(np.repeat(np.arange(n), np.diff(start)), np.log2(cardinalities)[separator], n)
    sizes = np.rint(np.exp2(np.minimum(logs, 500.0)))
    return CliqueTree(order, parent, start, separator, sizes, float(sizes @ cardinalities[order]))


@allocating
def _breadth_first(graph: Graph, roots: np.ndarray) -> np.ndarray:
    order, seen = np.full(len(roots), -1), np.full(len(roots), 0)
    head = tail = 0
    for root in roots:
        if not seen[root]:
            order[tail], seen[root] = root, 1
            tail += 1
        while head < tail:
            for slot in range(graph.start[order[head]], graph.start[order[head] + 1]):
                if not seen[graph.neighbours[slot]]:
                    order[tail], seen[graph.neighbours[slot]] = graph.neighbours[slot], 1
                    tail += 1
            head += 1
    return order


def sweep_order(graph: Graph, roots: np.ndarray) -> np.ndarray:
    """A front that moves from a far end of each component: on lattices it beats greedy orders by far."""
    return _breadth_first(graph, _breadth_first(graph, roots)[::-1].copy())


@inlined
def _edge_slot(edge_set: np.ndarray, first: int, second: int) -> int:
    """Where the edge is in the hash set, or the empty slot where it would go."""
    key = (min(first, second) << 32) + max(first, second)
    slot = np.int64(scramble(np.uint64(key)) >> np.uint64(1)) & (len(edge_set) - 1)
    while edge_set[slot] != key and edge_set[slot] != -1:
        slot = (slot + 1) & (len(edge_set) - 1)
    return slot  # type: ignore[return-value]


class _FillGraph(NamedTuple):
    """A graph that gains edges and loses vertices. Neighbours are linked lists; degree -1 marks a lost vertex."""

    edge_set: np.ndarray
    head: np.ndarray
    following: np.ndarray
    target: np.ndarray
    degree: np.ndarray


@inner
def _join(graph: _FillGraph, first: int, second: int, links: Any) -> Any:
    slot = _edge_slot(graph.edge_set, first, second)
    if graph.edge_set[slot] == -1:
        graph.edge_set[slot] = (min(first, second) << 32) + max(first, second)
        for _ in range(2):
            graph.following[links], graph.target[links], graph.head[first] = graph.head[first], second, links
            graph.degree[first] += 1
            first, second, links = second, first, links + 1
    return links


@inner
def _list_neighbours(graph: _FillGraph, vertex: int, found: np.ndarray) -> int:
    count, previous, link = 0, -1, graph.head[vertex]
    while link >= 0:
        if graph.degree[graph.target[link]] >= 0:
            found[count], previous = graph.target[link], link
            count += 1
        elif previous >= 0:
            graph.following[previous] = graph.following[link]
        else:
            graph.head[vertex] = graph.following[link]
        link = graph.following[link]
    return count


@inner
def _fill(graph: _FillGraph, vertex: int, found: np.ndarray) -> int:
    """The edges that eliminating the vertex would add."""
    if graph.degree[vertex] > WIDEST:
        return graph.degree[vertex] * graph.degree[vertex]
    missing = 0
    for later in range(_list_neighbours(graph, vertex, found)):
        for earlier in range(later):
            missing += graph.edge_set[_edge_slot(graph.edge_set, found[earlier], found[later])] == -1
    return missing


@inner
def _set_priority(tournament: np.ndarray, vertex: int, priority: float) -> None:
    node = len(tournament) // 2 + vertex
    tournament[node] = priority
    while node > 1:
        node //= 2
        tournament[node] = min(tournament[2 * node], tournament[2 * node + 1])


@allocating
def _least_fill(
    source: Graph, graph: _FillGraph, bias: np.ndarray, tournament: np.ndarray, widest: int, order: np.ndarray
) -> int:
    """Eliminate the vertex of least fill plus bias, again and again. Returns the work done, negated on giving up."""
    n, links, work = len(order), np.int64(0), 1
    clique, found, fill = np.full(WIDEST, 0), np.full(WIDEST, 0), np.full(n, 0)
    for vertex in range(n):
        for slot in range(source.start[vertex], source.start[vertex + 1]):
            links = _join(graph, vertex, source.neighbours[slot], links)
    for vertex in range(n):
        fill[vertex] = _fill(graph, vertex, found)
        _set_priority(tournament, vertex, fill[vertex] + bias[vertex])
    for step in range(n):
        node = 1
        while node < len(tournament) // 2:
            node = 2 * node + (tournament[2 * node] != tournament[node])
        vertex = order[step] = node - len(tournament) // 2
        if graph.degree[vertex] > widest or links + 2 * fill[vertex] + WIDEST**2 > len(graph.target):
            return -work
        size = _list_neighbours(graph, vertex, clique)
        graph.degree[vertex] = -1
        _set_priority(tournament, vertex, np.inf)
        for later in range(size):
            graph.degree[clique[later]] -= 1
            for earlier in range(later):
                first, second, before = clique[earlier], clique[later], links
                links = _join(graph, first, second, links)
                if links > before and graph.degree[first] <= WIDEST:
                    for place in range(_list_neighbours(graph, first, found)):
                        other = found[place]
                        if other != second and graph.edge_set[_edge_slot(graph.edge_set, other, second)] != -1:
                            fill[other] -= 1
                            _set_priority(tournament, other, fill[other] + bias[other])
        for place in range(size):
            fill[clique[place]] = _fill(graph, clique[place], found)
            _set_priority(tournament, clique[place], fill[clique[place]] + bias[clique[place]])
        work += 30 + size**3
    return work  # type: ignore[return-value]


def least_fill_order(graph: Graph, bias: np.ndarray, widest: int = WIDEST) -> tuple[np.ndarray | None, int]:
    """The greedy order, or None if it gets wider than `widest`; and the work that it took."""
    n = len(bias)
    room = len(graph.neighbours) + 2 * WIDEST**2 + min(2 * n * widest, 2 * len(graph.neighbours) + 2**18)
    fill_graph = _FillGraph(
        np.full(1 << room.bit_length(), -1),
        np.full(n, -1),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.full(n, 0),
    )
    order, tournament = np.empty(n, np.int64), np.full(2 << n.bit_length(), np.inf)
    work = _least_fill(graph, fill_graph, bias, tournament, widest, order)
    return (order if work > 0 else None), abs(work) + len(graph.neighbours) * 10


def best_tree(sets: Hypergraph, useful_entries: float = 2.0**36) -> CliqueTree | None:
    """The cheapest tree found, or None if every one is wider than WIDEST. The same sets give the same tree.

    The search goes on while it costs little beside the elimination, and is short if the tree has far more
    than `useful_entries`.
    """
    n = len(sets.cardinalities)
    if np.diff(sets.scope_start).max(initial=0) > WIDEST + 1:
        return None
    graph = graph_of(sets)
    if len(graph.neighbours) > 2 * n * WIDEST:
        return None
    rng, best, work = np.random.default_rng(0), None, 0

    def candidates() -> Iterator[tuple[np.ndarray | None, int]]:
        yield np.arange(n), 0
        yield sweep_order(graph, np.arange(n)), 0
        for attempt in range(_ATTEMPTS):
            widest = WIDEST if best is None else min(best.width + 4, WIDEST)
            yield least_fill_order(graph, rng.random(n) * (1 + attempt % 4), widest)
            yield sweep_order(graph, rng.permutation(n)), 20_000

    for attempt, (order, spent) in enumerate(candidates()):
        work += spent
        tree = None if order is None else clique_tree(graph, sets.cardinalities, order)
        if tree is not None and (best is None or tree.entries < best.entries):
            best = tree
        entries = np.inf if best is None else best.entries
        if attempt >= 2 and (work > _WORK_PER_ENTRY * min(entries, useful_entries) or entries > 1000 * useful_entries):
            break
    return best


def depth_first(tree: CliqueTree) -> tuple[np.ndarray, np.ndarray]:
    """The buckets in an order that finishes each subtree before the next, and each bucket's depth."""
    n = len(tree.order)
    schedule, depth = np.empty(n, np.int64), np.empty(n, np.int64)
    _depth_first(tree.parent, schedule, depth)
    return schedule, depth


@allocating
def _depth_first(parent: np.ndarray, schedule: np.ndarray, depth: np.ndarray) -> None:
    n = len(parent)
    size, free_end = np.full(n + 1, 1), np.full(n + 1, n)  # Index -1 stands for the parent of the roots.
    for bucket in range(n):
        size[parent[bucket]] += size[bucket]
    for bucket in range(n - 1, -1, -1):
        free_end[bucket] = free_end[parent[bucket]] - 1
        free_end[parent[bucket]] -= size[bucket]
        schedule[free_end[bucket]] = bucket
        depth[bucket] = depth[parent[bucket]] + 1 if parent[bucket] >= 0 else 0
