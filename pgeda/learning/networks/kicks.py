"""Iterated local search on the order of the variables.

A kick turns some neighbouring arcs, or possible arcs, by tucks. Then each member of a family that has changed goes to
its best place in the order, until none gains. The outcome is kept unless it is worse.

Some parents pay for their table only together. So a kick may first look beyond its pivot's parents: it adds, at a loss,
variables on which the pivot clearly depends and which do not descend from it, for as long as there are any.
"""

from typing import NamedTuple

import numpy as np

from pgeda._core.compiled import inlined, inner, kernel
from pgeda._core.pacing import WORK_PER_CALL
from pgeda._core.streams import random_below, random_stream
from pgeda.learning.counts.sample import Bits
from pgeda.learning.counts.scores import Scorer, begin_call
from pgeda.learning.networks.ancestry import ancestral_order
from pgeda.learning.networks.climbing import Graph
from pgeda.learning.networks.greedy import LEAST_GAIN, NONE
from pgeda.learning.networks.orders import Order, best_place, flag_descendants, shift, tuck
from pgeda.learning.networks.parent_sets import (
    EXPLORED,
    LOOKED_BEYOND,
    UNEXPLORED,
    ParentSets,
    best_within,
    explore,
    list_members,
    parent_sets_of,
    parents_in,
)

MOST_TUCKS = 32  # In one kick. More do not help.
_MOST_MOVES_PER_VARIABLE = MOST_TUCKS + 10  # In one kick. A tuck moves a variable at most once.
# In the units of counting, of which a wide vector does many at once.
_WORK_PER_PLACE = 30  # Of the order, in each step of the search.
_WORK_PER_SET = 10  # That is read in a list.


class Progress(NamedTuple):
    """What the search has to remember between calls, beside the order."""

    stream: np.ndarray
    is_awake: np.ndarray  # Whether a variable may have a better place.
    kept_score: np.ndarray  # Each variable's, before the last kick.
    kicks_left: np.ndarray  # One number.


@inlined
def _first_flagged(flags: np.ndarray, start: int) -> int:
    """The first position with a flag, going round from `start`, or NONE."""
    for at in range(start - len(flags), start):
        if flags[at]:
            return at if at >= 0 else at + len(flags)
    return NONE


@inlined
def _random_pivot(stream: np.ndarray, candidate_counts: np.ndarray) -> int:
    """A variable with candidates, unless these are very rare."""
    for _ in range(len(candidate_counts)):
        pivot = random_below(stream, len(candidate_counts))
        if candidate_counts[pivot]:
            break
    return pivot


@inlined
def _keep_unless_worse(order: Order, known: ParentSets, kept_score: np.ndarray) -> bool:
    """Keep the moves of a kick, or undo them. Returns whether they are kept."""
    gain = 0.0
    for child in range(len(kept_score)):
        gain += order.score[child] - kept_score[child]
    is_kept = gain > -LEAST_GAIN or not order.moves[0]
    if is_kept:
        for child in range(len(kept_score)):
            kept_score[child] = order.score[child]
    else:
        for move in range(order.moves[0] - 1, -1, -1):
            order.moves[0] = move  # The way back takes the move's own place in the record.
            shift(order, known, order.taken_places[move], order.left_places[move])
    order.moves[0] = 0
    return is_kept


@inner
def _kick(order: Order, known: ParentSets, stream: np.ndarray, pivot: int, most_tucks: int) -> None:
    """Turn the order of the pivot and one of its candidates, and maybe go on from either."""
    for _ in range(1 + random_below(stream, most_tucks)):
        if not known.candidate_counts[pivot]:
            return
        partner = known.candidates[pivot, random_below(stream, known.candidate_counts[pivot])]
        here = order.place[pivot]
        there = order.place[partner]
        tuck(order, known, min(here, there), max(here, there))
        if random_below(stream, 2):
            pivot = partner


@kernel
def _advance(
    bits: Bits, scorer: Scorer, known: ParentSets, order: Order, progress: Progress, most_tucks: int, looks_beyond: bool
) -> bool:
    """Take one call's steps, each the first of three kinds that is due. Returns whether the last kick is over."""
    n = len(order.place)
    while scorer.work[0] <= WORK_PER_CALL:
        scorer.work[0] += _WORK_PER_PLACE * n

        # A variable takes its best parents, once their neighbours are known.
        child = _first_flagged(order.is_stale, 0)
        if child != NONE:
            rank = best_within(known.sets, child, known.allowed[child])
            scorer.work[0] += _WORK_PER_SET * rank
            members = known.sets[child, rank]
            if known.stages[child, rank] == UNEXPLORED:
                known.stages[child, rank] = EXPLORED
                explore(bits, scorer, known, order.place, child, members)
                continue
            if order.moves[0] and members != order.chosen[child]:
                progress.is_awake[child] = True
                for slot in range(list_members(known.candidates, child, members | order.chosen[child], known.parents)):
                    progress.is_awake[known.parents[slot]] = True
            order.chosen[child] = members
            order.score[child] = known.scores[child, rank]
            order.is_stale[child] = False
            continue

        # A variable goes to its best place.
        variable = _first_flagged(progress.is_awake, random_below(progress.stream, n))
        if variable != NONE:
            progress.is_awake[variable] = False
            target, read = best_place(order, known, variable)
            scorer.work[0] += _WORK_PER_SET * read
            if target != order.place[variable] and order.moves[0] < len(order.left_places):
                shift(order, known, order.place[variable], target)
            continue

        # A kick ends, and the next begins.
        if not _keep_unless_worse(order, known, progress.kept_score):
            continue
        if not progress.kicks_left[0]:
            return True
        progress.kicks_left[0] -= 1
        pivot = _random_pivot(progress.stream, known.candidate_counts)
        rank = best_within(known.sets, pivot, known.allowed[pivot])
        if looks_beyond and known.stages[pivot, rank] != LOOKED_BEYOND:
            known.stages[pivot, rank] = LOOKED_BEYOND
            order.is_stale[pivot] = True
            flag_descendants(order, known, pivot, known.is_passed_over)
            members = order.chosen[pivot]
            while True:
                clearest = explore(bits, scorer, known, order.place, pivot, members)
                if not clearest:
                    break
                members |= clearest
            for variable in range(n):
                known.is_passed_over[variable] = False
        _kick(order, known, progress.stream, pivot, most_tucks)
    return False


class Kicker:
    """The search from a local optimum. Its score never falls."""

    def __init__(self, bits: Bits, scorer: Scorer, graph: Graph, rng: np.random.Generator) -> None:
        n = len(graph.score)
        self._bits = bits
        self._scorer = scorer
        self._known = parent_sets_of(graph)
        variable_at = ancestral_order(graph.ancestors)
        self._order = Order(
            variable_at=variable_at,
            place=np.argsort(variable_at),
            chosen=self._known.allowed.copy(),
            score=graph.score.copy(),
            is_stale=np.ones(n, bool),
            is_ancestor=np.zeros(n, bool),
            left_places=np.empty(_MOST_MOVES_PER_VARIABLE * n, np.int64),
            taken_places=np.empty(_MOST_MOVES_PER_VARIABLE * n, np.int64),
            moves=np.zeros(1, np.int64),
        )
        self._progress = Progress(random_stream(rng), np.zeros(n, bool), graph.score.copy(), np.zeros(1, np.int64))
        self.work = 0

    @property
    def score(self) -> float:
        return float(self._order.score.sum())

    def arcs(self) -> tuple[np.ndarray, np.ndarray]:
        """The children, rising, and the parents."""
        return parents_in(self._known, self._order.chosen)

    def kick(self, kicks: int, most_tucks: int, looks_beyond: bool) -> None:
        self._progress.kicks_left[0] = kicks
        is_over = False
        while not is_over:
            begin_call(self._scorer)
            is_over = _advance(
                self._bits, self._scorer, self._known, self._order, self._progress, most_tucks, looks_beyond
            )
            self.work += int(self._scorer.work[0])
