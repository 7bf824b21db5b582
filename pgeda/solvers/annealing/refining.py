"""Improving the best point by crossover: with the points at which runs end, and with local optima near itself.

Those come from copies of the best point, which are warmed a little, each to its own beta. Narrow sets of their
variables then get their best states, or sweeps cool them again.
"""

from collections import deque
from functools import cached_property

import numpy as np

from pgeda.models.terms import Incidence, incidence
from pgeda.solvers.annealing.crossover import cross
from pgeda.solvers.annealing.landscape import Landscape, exceeds
from pgeda.solvers.annealing.moves import Sets, Sweeps
from pgeda.solvers.progress import Solving

_LANES = 32
_MOST_FINDS = 16  # Of those lanes, for points of other runs.
_WARMTH = (0.3, 6.0)  # The lanes' betas, over the range of a typical term: from nearly melted to nearly frozen.
_WARM_MOVES = 2
_COOLING = (1.5, 2.5, 5.0, 20.0, 1e4)  # Factors on those betas, for sweeps, which cannot maximize.
_COVERS = 1.5  # Of maximizing sets.
_DIFFERING_SHARE = 0.5  # A guess at the terms that a crossover reads.

# In table look-ups.
_WORK_PER_SLOT_READ = 10
_WORK_PER_VARIABLE = 3
_WORK_PER_CALL = 1e4


class Refining:
    """It uses sweeps until its own work would have paid for choosing sets, and always on a dense graph."""

    def __init__(self, landscape: Landscape, sweeps: Sweeps, sets: Sets | None) -> None:
        self._landscape = landscape
        self._sweeps = sweeps
        self._sets = sets
        self._spent = 0.0
        self._unpolished: deque[np.ndarray] = deque(maxlen=_MOST_FINDS)
        self._point: np.ndarray | None = None  # Unlike the landscape's best, it moves on ties.
        self._value = -np.inf

    @cached_property
    def _near(self) -> Incidence:
        return incidence(self._landscape.terms)

    def _affordable_sets(self) -> Sets | None:
        return self._sets if self._sets is not None and self._sets.setup_work() <= self._spent else None

    def _crossing_work(self, slots: float) -> float:
        landscape = self._landscape
        reading = _WORK_PER_SLOT_READ * landscape.slowdown * slots
        return _WORK_PER_CALL + _WORK_PER_VARIABLE * landscape.function.n + reading

    def next_work(self) -> float:
        landscape = self._landscape
        if landscape.best.x is None:
            return np.inf
        crossing = self._crossing_work(_DIFFERING_SHARE * len(landscape.terms.scope))
        if landscape.finds:
            return crossing
        if (sets := self._affordable_sets()) is not None:
            moving = sets.setup_work() + (_WARM_MOVES + _COVERS * sets.per_cover) * sets.work(_LANES)
        else:
            moving = self._sweeps.setup_work() + (_WARM_MOVES + len(_COOLING)) * self._sweeps.work(_LANES)
        return moving + _LANES * crossing

    def starts_from_best(self) -> bool:
        return True

    def _variations(self, point: np.ndarray) -> np.ndarray:
        """Local optima near the point and near the latest finds, a row each and the coldest first."""
        stream = self._landscape.stream
        sets = self._affordable_sets()
        moves = sets or self._sweeps
        moves.prepare()
        betas = np.geomspace(*_WARMTH, _LANES)[::-1] / self._landscape.typical_range
        points = point[:, None].repeat(_LANES, axis=1)
        moves.draw(points, betas, _WARM_MOVES, stream)
        for lane, find in enumerate(self._unpolished):
            points[:, lane] = find
        self._unpolished.clear()
        if sets is not None:
            sets.maximize(points, int(_COVERS * sets.per_cover), stream)
        else:
            for factor in _COOLING:
                moves.draw(points, factor * betas, 1, stream)
        return points.T

    def run(self) -> Solving:
        landscape = self._landscape
        before = landscape.work
        if self._point is None or self._value == -np.inf or exceeds(landscape.best.value, self._value):
            assert landscape.best.x is not None
            self._point = landscape.point(landscape.best.x)
        finds = [landscape.point(find) for find in landscape.finds]
        landscape.finds.clear()
        self._unpolished += finds
        for other in finds or self._variations(self._point):
            slots = cross(landscape.strict_terms, self._near, self._point, other)
            landscape.work += self._crossing_work(slots)
        step = landscape.step_to(self._point)
        self._value = float(step.values[0])
        self._spent += landscape.work - before
        yield step
