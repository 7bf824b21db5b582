"""Runs of the walk with weights: where they start, how bold they are and how soon they forget."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda.solvers.annealing.landscape import Landscape, slowdown
from pgeda.solvers.annealing.nogoods import Nogoods, decimated, literal_count, nogoods_of
from pgeda.solvers.annealing.walk import FEWEST_HARD, LEAST, MINIMA, VISITS, Walk, advance, reweigh, start_walk
from pgeda.solvers.progress import Solving

MOST_LITERALS = 2**25  # With their nogoods and a walk, so many take about a gigabyte.
_GROWTH = 1.15  # Of a run's length. It is slow, so that each style gets many runs.
_FIRST_VISITS = 1e6
_FIRST_VISITS_PER_LITERAL = 5  # Enough to descend from the start.
_SETTLING_VISITS_PER_LITERAL = 100  # A shorter run from a new start has no chance against the best point.
_VISITS_PER_CALL = 2**21  # A tenth of a second even if all miss the cache.
_KEPT = 0.8  # The share of a weight's growth that is left when it fades.
_LITERALS_PER_MINIMUM = 20  # Fading reads every literal, so in a large function it waits for this.

# In table look-ups.
_WORK_PER_VISIT = 4.0
_SETUP_WORK_PER_LITERAL = 80
_DECIMATION_VISITS_PER_LITERAL = 2


class _Style(NamedTuple):
    boldness: float  # The chance that a minimum is left at once, by mending a broken nogood at a loss.
    memory: int  # The minima after which the weights fade.
    inertia: float  # The factor on the first weights. The larger, the longer the walk follows the true costs.


# No one style serves: circuits want a short memory and noisy-or networks a long one, cliques little boldness, and large
# random formulas much inertia. Their number is odd, so that each is used from both kinds of start.
_STYLES = (
    _Style(1.0, 10**4, 10),
    _Style(0.02, 10**4, 10),
    _Style(1.0, 10**6, 1),
    _Style(1.0, 10**3, 30),
    _Style(0.02, 10**6, 1),
    _Style(0.02, 10**3, 3),
    _Style(1.0, 10**3, 1),
)


class Weighting:
    """Walks start in turn from a decimation and from the best point."""

    def __init__(self, landscape: Landscape) -> None:
        self._landscape = landscape
        self._runs = 0
        self._literals = literal_count(landscape.terms)
        self._work_per_visit = _WORK_PER_VISIT * slowdown(self._literals)

    @cached_property
    def _nogoods(self) -> Nogoods:
        self._landscape.work += _SETUP_WORK_PER_LITERAL * self._literals
        return nogoods_of(self._landscape.terms)

    @cached_property
    def _first_weights(self) -> np.ndarray:
        """1 for a hard nogood and for the dearest soft one."""
        cost = self._nogoods.cost
        is_soft = cost < np.inf
        return np.where(is_soft, cost / (np.abs(cost[is_soft]).max(initial=0) or 1.0), 1.0)

    def _visits(self) -> int:
        return int((_FIRST_VISITS + _FIRST_VISITS_PER_LITERAL * self._literals) * _GROWTH**self._runs)

    def next_work(self) -> float:
        setup = 0 if self._runs else _SETUP_WORK_PER_LITERAL * self._literals
        return setup + self._work_per_visit * self._visits()

    def starts_from_best(self) -> bool:
        if not self._runs:
            return False
        return self._runs % 2 == 1 or self._visits() < _SETTLING_VISITS_PER_LITERAL * self._literals

    def run(self) -> Solving:
        landscape = self._landscape
        visits = self._visits()
        style = _STYLES[self._runs % len(_STYLES)]
        start = landscape.best.x if self.starts_from_best() else None
        self._runs += 1
        if start is None:
            start = decimated(self._nogoods, landscape.rng)
            landscape.work += self._work_per_visit * _DECIMATION_VISITS_PER_LITERAL * self._literals
            yield landscape.step_to(start)

        walk = start_walk(self._nogoods, start, style.inertia * self._first_weights)
        stretch = max(_VISITS_PER_CALL, self._literals)  # Between steps, so that evaluating them costs little.
        shown = None
        while walk.counts[VISITS] < visits:
            self._walk_on(walk, style, min(walk.counts[VISITS] + stretch, visits))
            record = (walk.counts[FEWEST_HARD], walk.costs[LEAST])
            if record != shown:
                shown = record
                yield landscape.step_to(self._states(walk.best))
        if landscape.best.value == -np.inf:  # No point is allowed yet, so the next walk goes on from this one's best.
            landscape.best.x = landscape.point(self._states(walk.best))
        landscape.finds.append(self._states(walk.best))
        landscape.finds.append(self._states(walk.chosen))  # In a large function it is ahead in some places.

    def _states(self, literals: np.ndarray) -> np.ndarray:
        return literals - self._nogoods.first_literal[:-1]

    def _walk_on(self, walk: Walk, style: _Style, visits: int) -> None:
        memory = max(style.memory, self._literals // _LITERALS_PER_MINIMUM)
        while (before := int(walk.counts[VISITS])) < visits:
            check_deadline()
            limit = min(before + _VISITS_PER_CALL, int(visits))
            advance(self._nogoods, walk, self._landscape.stream, limit, memory, style.boldness)
            if walk.counts[MINIMA] == memory:
                walk.counts[MINIMA] = 0
                faded = _KEPT * walk.weight + (1 - _KEPT) * style.inertia * self._first_weights
                reweigh(self._nogoods, walk, faded)
            self._landscape.work += self._work_per_visit * (int(walk.counts[VISITS]) - before)
