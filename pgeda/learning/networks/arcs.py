"""Searching for the arcs of a network: greedy additions as in LFDA and BOA, or a full climb with kicks."""

from typing import NamedTuple

import numpy as np

from pgeda._core.compiled import allocating, inlined, inner, kernel
from pgeda._core.streams import random_below, random_stream, scramble
from pgeda.learning.counts.sample import Bits
from pgeda.learning.counts.scores import MOST_PARENTS, Scorer, family_score
from pgeda.learning.networks.ancestry import ancestral_order, descends_from, no_ancestors, note_arc, note_lost_arcs
from pgeda.models.network import Families, flat_families

FORBIDDEN, FREE, REQUIRED = 0, 1, 2
LEAST_GAIN = 1e-7  # Anything less is rounding.
_STEPS_PER_CALL = 500  # Python gets control back this often, for Ctrl-C.
_KICKS_PER_CALL = 20
_LARGEST_TABLE = 2**20
_MEMO_ENTRIES = 2**18


class Graph(NamedTuple):
    """A network under construction. `rules` and `gain` are indexed [child, parent].

    `gain` is what adding an arc would bring, cycles aside, and `loss` what dropping each present one would cost.
    `top_gain` is the largest gain of each child, and `bound` an upper bound on its largest legal one.
    """

    rules: np.ndarray
    parents: np.ndarray
    parent_counts: np.ndarray
    ancestors: np.ndarray
    score: np.ndarray
    gain: np.ndarray
    loss: np.ndarray
    top_gain: np.ndarray
    bound: np.ndarray
    changed: np.ndarray
    memo_keys: np.ndarray
    memo_scores: np.ndarray
    most_entries: int


@inner
def _remembered_score(
    bits: Bits, scorer: Scorer, graph: Graph, child: int, parents: np.ndarray, extended: np.ndarray
) -> float:
    """`family_score` through a cache that forgets on collision. Kicks meet the same families again and again."""
    if not len(graph.memo_keys):
        return family_score(bits, scorer, child, parents, extended)
    key = scramble(np.uint64(-1 - 2 * child - (len(extended) > 0)))
    for parent in parents:
        key += scramble(np.uint64(parent + 1))
    slot = key % np.uint64(len(graph.memo_keys))
    stored = graph.memo_scores[slot]
    if graph.memo_keys[slot] != key:
        graph.memo_keys[slot], stored[-1] = (key, family_score(bits, scorer, child, parents, stored[: len(extended)]))
    for candidate in range(len(extended)):
        extended[candidate] = stored[candidate]
    return stored[-1]


@inner
def _rescore(bits: Bits, scorer: Scorer, graph: Graph, child: int, can_remove: bool) -> None:
    count, gain = graph.parent_counts[child], graph.gain[child]
    parents, has_room = graph.parents[child, :count], count < graph.parents.shape[1]
    score = graph.score[child] = _remembered_score(bits, scorer, graph, child, parents, gain[: len(gain) * has_room])
    entries = bits.cardinalities[child]
    for parent in parents:
        gain[parent] = -np.inf
        entries *= bits.cardinalities[parent]
    top = -np.inf
    for parent in range(len(gain)):
        is_open = (
            has_room
            & (graph.rules[child, parent] == FREE)
            & (entries * bits.cardinalities[parent] <= graph.most_entries)
        )
        gain[parent] = gain[parent] - score if is_open else -np.inf
        top = gain[parent] if gain[parent] > top else top
    graph.top_gain[child] = graph.bound[child] = top
    graph.changed[child] = True
    for slot in range(count * can_remove):
        parents[slot], parents[count - 1] = parents[count - 1], parents[slot]
        graph.loss[child, slot] = score - _remembered_score(bits, scorer, graph, child, parents[: count - 1], gain[:0])
        parents[slot], parents[count - 1] = parents[count - 1], parents[slot]


@kernel
def _rescore_all(bits: Bits, scorer: Scorer, graph: Graph, can_remove: bool) -> None:
    for child in range(len(graph.score)):
        _rescore(bits, scorer, graph, child, can_remove)


@kernel
def _link(graph: Graph, parent: int, child: int) -> None:
    graph.parents[child, graph.parent_counts[child]] = parent
    graph.parent_counts[child] += 1
    note_arc(graph.ancestors, parent, child)


@inner
def _unlink(graph: Graph, child: int, slot: int) -> None:
    graph.parent_counts[child] -= 1
    graph.parents[child, slot] = graph.parents[child, graph.parent_counts[child]]
    note_lost_arcs(graph.ancestors, child, graph.parents, graph.parent_counts)
    for variable in range(len(graph.bound)):
        graph.bound[variable] = graph.top_gain[variable]


@inner
def _best_addition(graph: Graph, to_beat: float) -> tuple[int, int]:
    """The legal (parent, child) of the largest gain above `to_beat`, or (-1, -1)."""
    while True:
        child, bound = -1, to_beat
        for variable in range(len(graph.bound)):
            if graph.bound[variable] > bound:
                child, bound = variable, graph.bound[variable]
        if child < 0:
            return -1, -1
        best_parent, best = -1, 0.0
        for parent in range(len(graph.bound)):
            if graph.gain[child, parent] > best and not descends_from(graph.ancestors, parent, child):
                best_parent, best = parent, graph.gain[child, parent]
        if best == bound:
            return best_parent, child
        graph.bound[child] = best


@inlined
def _can_reverse(graph: Graph, child: int, slot: int) -> bool:
    for other in range(graph.parent_counts[child]):
        if other != slot and descends_from(graph.ancestors, graph.parents[child, other], graph.parents[child, slot]):
            return False
    return True


@kernel
def _climb(bits: Bits, scorer: Scorer, graph: Graph, can_remove: bool, steps: int) -> bool:
    """Take the best move again and again. Returns whether a local optimum was reached within `steps`."""
    for _ in range(steps):
        best, best_child, best_slot, reverses = LEAST_GAIN, -1, -1, False
        for child in range(len(graph.score) * can_remove):
            for slot in range(graph.parent_counts[child]):
                parent, gain = graph.parents[child, slot], -graph.loss[child, slot]
                if graph.rules[child, parent] != REQUIRED:
                    if gain > best:
                        best, best_child, best_slot, reverses = gain, child, slot, False
                    if gain + graph.gain[parent, child] > best and _can_reverse(graph, child, slot):
                        best, best_child, best_slot, reverses = (gain + graph.gain[parent, child], child, slot, True)
        parent, child = _best_addition(graph, best)
        if child < 0:
            if best_child < 0:
                return True
            parent, child = best_child, graph.parents[best_child, best_slot]
            _unlink(graph, best_child, best_slot)
            _rescore(bits, scorer, graph, best_child, can_remove)
            if not reverses:
                continue
        _link(graph, parent, child)
        _rescore(bits, scorer, graph, child, can_remove)
    return False


@inner
def _copy_changed(changed: np.ndarray, source: Graph, target: Graph) -> None:
    for child in range(len(changed)):
        for word in range(source.ancestors.shape[1]):
            target.ancestors[child, word] = source.ancestors[child, word]
        target.bound[child] = source.bound[child]
        if changed[child]:
            changed[child] = False
            target.parent_counts[child], target.score[child] = (source.parent_counts[child], source.score[child])
            target.top_gain[child] = source.top_gain[child]
            for slot in range(source.parent_counts[child]):
                target.parents[child, slot], target.loss[child, slot] = (
                    source.parents[child, slot],
                    source.loss[child, slot],
                )
            for parent in range(len(changed)):
                target.gain[child, parent] = source.gain[child, parent]


@allocating
def _kick(
    bits: Bits, scorer: Scorer, graph: Graph, best: Graph, stream: np.ndarray, kicks: int, can_remove: bool
) -> None:
    """Turn a variable's parents into its children, climb, and keep the outcome unless it is worse."""
    n, former = len(graph.score), np.full(MOST_PARENTS, 0)
    for _ in range(kicks):
        pivot, count = random_below(stream, n), 0
        for _ in range(n):
            pivot = pivot if graph.parent_counts[pivot] else random_below(stream, n)
        spared = random_below(stream, 2)
        for slot in range(graph.parent_counts[pivot] - 1, -1, -1):
            if graph.rules[pivot, graph.parents[pivot, slot]] == FREE and not (
                spared and slot and random_below(stream, 2)
            ):
                former[count] = graph.parents[pivot, slot]
                count += 1
                _unlink(graph, pivot, slot)
        for parent in former[:count]:
            graph.rules[pivot, parent] = FORBIDDEN
            if graph.gain[parent, pivot] > -np.inf and not descends_from(graph.ancestors, pivot, parent):
                _link(graph, pivot, parent)
                _rescore(bits, scorer, graph, parent, can_remove)
        for _ in range(2):  # First with the old arcs forbidden, then with them free again.
            _rescore(bits, scorer, graph, pivot, can_remove)
            _climb(bits, scorer, graph, can_remove, 100 * n)
            for parent in former[:count]:
                graph.rules[pivot, parent] = FREE
        progress = 0.0
        for child in range(n):
            progress += graph.score[child] - best.score[child]
        if progress > -LEAST_GAIN:
            _copy_changed(graph.changed, graph, best)
        else:
            _copy_changed(graph.changed, best, graph)


def search_arcs(
    bits: Bits,
    scorer: Scorer,
    rules: np.ndarray | None,
    max_parents: int | None,
    *,
    most_entries: int = _LARGEST_TABLE,
    can_remove: bool = False,
    kicks: int = 0,
    rng: np.random.Generator | None = None,
) -> Families:
    """The structure found. `rules[child, parent]` is FORBIDDEN, FREE or REQUIRED, and the required arcs are acyclic."""
    n = len(bits.cardinalities)
    ancestors, room = (no_ancestors(n), min(MOST_PARENTS, n - 1, MOST_PARENTS if max_parents is None else max_parents))
    rules = np.full((n, n), FREE, np.uint8) if rules is None else rules.copy()
    np.fill_diagonal(rules, FORBIDDEN)
    parents, counts, loss = np.zeros((n, room), np.int64), np.zeros(n, np.int64), np.zeros((n, room))
    slots = min(8191, _MEMO_ENTRIES // n) if kicks else 0
    graph = Graph(
        rules=rules,
        parents=parents,
        parent_counts=counts,
        ancestors=ancestors,
        score=np.zeros(n),
        gain=np.zeros((n, n)),
        loss=loss,
        top_gain=np.zeros(n),
        bound=np.zeros(n),
        changed=np.zeros(n, bool),
        memo_keys=np.zeros(slots, np.uint64),
        memo_scores=np.empty((slots, n + 1)),
        most_entries=most_entries,
    )
    for child, parent in np.argwhere(rules == REQUIRED).tolist():
        _link(graph, parent, child)
    _rescore_all(bits, scorer, graph, can_remove)
    while not _climb(bits, scorer, graph, can_remove, _STEPS_PER_CALL):
        pass
    if kicks and rng is not None:
        best, stream = Graph._make([*(array.copy() for array in graph[:-3]), *graph[-3:]]), random_stream(rng)
        for done in range(0, kicks, _KICKS_PER_CALL):
            _kick(bits, scorer, graph, best, stream, min(_KICKS_PER_CALL, kicks - done), can_remove)
    return flat_families(
        bits.cardinalities, ancestral_order(ancestors), counts, parents[np.arange(room) < counts[:, None]]
    )
