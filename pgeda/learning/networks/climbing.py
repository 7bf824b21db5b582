"""Hill climbing on the arcs of a network. A move adds, removes or reverses one arc.

The score is a sum over families, so after a move only the one or two families that changed are scored again.
"""

from typing import NamedTuple

import numpy as np

from pgeda._core.compiled import inlined, inner, kernel
from pgeda._core.pacing import WORK_PER_CALL
from pgeda.learning.counts.sample import Bits
from pgeda.learning.counts.scores import Scorer, family_score
from pgeda.learning.networks.ancestry import descends_from, note_arc, note_lost_arcs
from pgeda.learning.networks.greedy import FREE, LEAST_GAIN, NONE, REQUIRED, best_above

_MOVES_PER_CALL = 500  # The scorer's count of work misses the choice of a move.


class Graph(NamedTuple):
    """A network under construction. The first index is the child."""

    rules: np.ndarray
    most_entries: int  # Of one table.
    can_remove: bool  # Whether arcs may be removed and reversed.
    parents: np.ndarray  # The first `parent_counts` slots of a row are in use.
    parent_counts: np.ndarray
    ancestors: np.ndarray
    score: np.ndarray
    gain: np.ndarray  # By parent: what adding the arc would bring, cycles aside.
    loss: np.ndarray  # By slot: what removing the arc would cost.
    top_gain: np.ndarray  # The largest gain.
    bound: np.ndarray  # An upper bound on the largest gain that makes no cycle.
    is_stale: np.ndarray  # Whether the family has changed since it was scored.
    links: np.ndarray  # Scratch space for `note_lost_arcs`.


@inner
def _rescore(bits: Bits, scorer: Scorer, graph: Graph, child: int) -> None:
    """Renew a family's score, gains and losses."""
    count = graph.parent_counts[child]
    parents = graph.parents[child, :count]
    gain = graph.gain[child]
    no_gains = gain[:0]
    has_room = count < graph.parents.shape[1]
    score = family_score(bits, scorer, child, parents, gain if has_room else no_gains)
    graph.score[child] = score
    graph.is_stale[child] = False

    entries = bits.cardinalities[child]
    for parent in parents:
        gain[parent] = -np.inf
        entries *= bits.cardinalities[parent]
    top = -np.inf
    for parent in range(len(gain)):
        is_free = graph.rules[child, parent] == FREE
        table_fits = entries * bits.cardinalities[parent] <= graph.most_entries
        gain[parent] = gain[parent] - score if has_room & is_free & table_fits else -np.inf
        if gain[parent] > top:
            top = gain[parent]
    graph.top_gain[child] = top
    graph.bound[child] = top

    if graph.can_remove:
        last = count - 1
        for slot in range(count):
            parents[slot], parents[last] = parents[last], parents[slot]
            graph.loss[child, slot] = score - family_score(bits, scorer, child, parents[:last], no_gains)
            parents[slot], parents[last] = parents[last], parents[slot]


@inner
def _remove_arc(graph: Graph, child: int, slot: int) -> None:
    """The child's last parent moves into the slot."""
    graph.parent_counts[child] -= 1
    graph.parents[child, slot] = graph.parents[child, graph.parent_counts[child]]
    graph.is_stale[child] = True
    note_lost_arcs(graph.ancestors, child, graph.parents, graph.parent_counts, graph.links)
    for variable in range(len(graph.bound)):  # An arc that made a cycle may no longer do so.
        graph.bound[variable] = graph.top_gain[variable]


@inner
def _best_addition(graph: Graph, to_beat: float) -> tuple[int, int]:
    """The (parent, child) of the largest gain above `to_beat` that makes no cycle, or NONE twice."""
    while True:
        child = best_above(graph.bound, to_beat)
        if child == NONE:
            return NONE, NONE
        best = 0.0
        best_parent = NONE
        for parent in range(len(graph.bound)):
            if graph.gain[child, parent] > best and not descends_from(graph.ancestors, parent, child):
                best = graph.gain[child, parent]
                best_parent = parent
        if best == graph.bound[child]:
            return best_parent, child
        graph.bound[child] = best


@inlined
def _can_reverse(ancestors: np.ndarray, parents: np.ndarray, slot: int) -> bool:
    """Whether the arc is the only path from the parent in this slot to the child."""
    for other in range(len(parents)):
        if other != slot and descends_from(ancestors, parents[other], parents[slot]):
            return False
    return True


@inner
def _best_removal(graph: Graph) -> tuple[float, int, int, bool]:
    """The gain, child and slot of the best removal or reversal, and whether it is a reversal. The child may be NONE."""
    best = (LEAST_GAIN, NONE, NONE, False)
    if not graph.can_remove:
        return best
    for child in range(len(graph.score)):
        parents = graph.parents[child, : graph.parent_counts[child]]
        for slot in range(len(parents)):
            if graph.rules[child, parents[slot]] == REQUIRED:
                continue
            removal = -graph.loss[child, slot]
            if removal > best[0]:
                best = (removal, child, slot, False)
            reversal = removal + graph.gain[parents[slot], child]
            if reversal > best[0] and _can_reverse(graph.ancestors, parents, slot):
                best = (reversal, child, slot, True)
    return best


@kernel
def climb(bits: Bits, scorer: Scorer, graph: Graph) -> bool:
    """Take the best move again and again. Returns whether a local optimum was reached within one call."""
    for _ in range(_MOVES_PER_CALL):
        for child in range(len(graph.score)):
            if graph.is_stale[child]:
                if scorer.work[0] > WORK_PER_CALL:
                    return False
                _rescore(bits, scorer, graph, child)

        to_beat, old_child, slot, is_reversal = _best_removal(graph)
        parent, child = _best_addition(graph, to_beat)
        if child == NONE:
            if old_child == NONE:
                return True
            parent = old_child
            child = graph.parents[old_child, slot]
            _remove_arc(graph, old_child, slot)
            if not is_reversal:
                continue
        graph.parents[child, graph.parent_counts[child]] = parent
        graph.parent_counts[child] += 1
        graph.is_stale[child] = True
        note_arc(graph.ancestors, parent, child)
    return False
