"""Iterated local search on the arcs of a network.

A kick turns the parents of a random variable, the pivot, into its children, and climbs from there. No single move
can do that without a loss on the way. The outcome is kept unless it is worse.
"""

import math

import numpy as np

from pgeda._core.compiled import inner, kernel
from pgeda._core.pacing import WORK_PER_CALL
from pgeda._core.streams import random_below, random_stream
from pgeda.learning.counts.sample import Bits
from pgeda.learning.counts.scores import MOST_PARENTS, Scorer, begin_call
from pgeda.learning.networks.ancestry import descends_from
from pgeda.learning.networks.climbing import Graph, add_arc, climb, remove_arc, rescore
from pgeda.learning.networks.greedy import FORBIDDEN, FREE, LEAST_GAIN

_KICKS_PER_CALL = 20  # The scorer's count of work misses the scores that come from the cache.
_MOST_MOVES_PER_VARIABLE = 100  # In one climb. It is only a guard against a climb without end.


@inner
def _remove_parents(graph: Graph, stream: np.ndarray, removed: np.ndarray) -> tuple[int, int]:
    """Choose a pivot, and move its parents to `removed`. Returns the pivot and their number."""
    n = len(graph.score)
    pivot = random_below(stream, n)
    for _ in range(n):
        if graph.parent_counts[pivot]:
            break
        pivot = random_below(stream, n)

    spares_some = random_below(stream, 2)  # Then each parent but the first stays on the toss of a coin.
    count = 0
    for slot in range(graph.parent_counts[pivot] - 1, -1, -1):
        parent = graph.parents[pivot, slot]
        if graph.rules[pivot, parent] != FREE:
            continue
        if spares_some and slot > 0 and random_below(stream, 2):
            continue
        remove_arc(graph, pivot, slot)
        removed[count] = parent
        count += 1
    return pivot, count


@inner
def _copy_changed(changed: np.ndarray, source: Graph, target: Graph) -> None:
    """Make `target` equal to `source`, from which only its `changed` families differ. Then none is changed."""
    for child in range(len(changed)):
        for word in range(source.ancestors.shape[1]):
            target.ancestors[child, word] = source.ancestors[child, word]
        target.bound[child] = source.bound[child]
        if not changed[child]:
            continue
        changed[child] = False
        target.parent_counts[child] = source.parent_counts[child]
        target.score[child] = source.score[child]
        target.top_gain[child] = source.top_gain[child]
        for slot in range(source.parent_counts[child]):
            target.parents[child, slot] = source.parents[child, slot]
            target.loss[child, slot] = source.loss[child, slot]
        for parent in range(len(changed)):
            target.gain[child, parent] = source.gain[child, parent]


@kernel
def _kick(
    bits: Bits, scorer: Scorer, graph: Graph, best: Graph, stream: np.ndarray, removed: np.ndarray, kicks: int
) -> int:
    """Make one call's share of so many kicks. Returns their number."""
    n = len(graph.score)
    for done in range(kicks):
        if scorer.work[0] > WORK_PER_CALL:
            return done
        pivot, count = _remove_parents(graph, stream, removed)
        old_parents = removed[:count]
        for parent in old_parents:
            graph.rules[pivot, parent] = FORBIDDEN
            if graph.gain[parent, pivot] > -np.inf and not descends_from(graph.ancestors, pivot, parent):
                add_arc(graph, pivot, parent)
                rescore(bits, scorer, graph, parent)

        for _ in range(2):  # First with the old arcs forbidden, then with them free again.
            rescore(bits, scorer, graph, pivot)
            climb(bits, scorer, graph, _MOST_MOVES_PER_VARIABLE * n, math.inf)
            for parent in old_parents:
                graph.rules[pivot, parent] = FREE

        progress = 0.0
        for child in range(n):
            progress += graph.score[child] - best.score[child]
        if progress > -LEAST_GAIN:
            _copy_changed(graph.changed, graph, best)
        else:
            _copy_changed(graph.changed, best, graph)
    return kicks


def make_kicks(bits: Bits, scorer: Scorer, graph: Graph, kicks: int, rng: np.random.Generator) -> None:
    """Leave `graph`, a local optimum, as the best network that so many kicks find."""
    best = graph._replace(
        parents=graph.parents.copy(),
        parent_counts=graph.parent_counts.copy(),
        ancestors=graph.ancestors.copy(),
        score=graph.score.copy(),
        gain=graph.gain.copy(),
        loss=graph.loss.copy(),
        top_gain=graph.top_gain.copy(),
        bound=graph.bound.copy(),
    )
    stream = random_stream(rng)
    removed = np.empty(MOST_PARENTS, np.int64)
    while kicks:
        begin_call(scorer)
        kicks -= _kick(bits, scorer, graph, best, stream, removed, min(kicks, _KICKS_PER_CALL))
