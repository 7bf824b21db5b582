"""Improving the best point: warm copies of it, give narrow sets their best states, and take over what has gained.

Where two points differ, the variables fall into groups that share no term. Each group changes the value by an amount
of its own, so the best point can take the groups that gain and leave the others (partition crossover: Whitley, Hains
and Howe 2009). A point that is far worse as a whole still has some.
"""

from functools import cached_property

import numpy as np

from pgeda._core.compiled import kernel
from pgeda._core.deadline import check_deadline
from pgeda.models.terms import Incidence, Terms, incidence
from pgeda.solvers.annealing.landscape import Landscape, exceeds
from pgeda.solvers.annealing.moves import Moves, Sets
from pgeda.solvers.climbing import term_value
from pgeda.solvers.progress import Solving

_LANES = 32
_WARMTH = (0.5, 8.0)  # The lanes' betas, over the range of a typical term: from nearly melted to nearly frozen.
_WARM_MOVES = 2
_COOLING = (1.5, 2.5, 5.0, 20.0, 1e4)  # Factors on those betas, for sweeps, which cannot maximize.
_COVERS = 1.5  # Of maximizing sets.

# In table look-ups.
_WORK_PER_SLOT_READ = 6
_WORK_PER_VARIABLE = 3
_WORK_PER_CALL = 1e4


@kernel
def _cross(
    terms: Terms, near: Incidence, point: np.ndarray, other: np.ndarray, group: np.ndarray, is_met: np.ndarray
) -> int:
    """`is_met` has a flag for each variable and then for each term. Returns the number of slots read."""
    n = len(point)
    slots = 0
    for first in range(n):
        if point[first] == other[first] or is_met[first]:
            continue
        is_met[first] = True
        group[0] = first
        size = 1
        done = 0
        gain = 0.0
        while done < size:
            variable = group[done]
            done += 1
            for term in near.term[near.start[variable] : near.start[variable + 1]]:
                if is_met[n + term]:
                    continue
                is_met[n + term] = True
                gain += term_value(terms, term, other) - term_value(terms, term, point)
                for member in terms.scope[terms.scope_start[term] : terms.scope_start[term + 1]]:
                    slots += 1
                    if point[member] != other[member] and not is_met[member]:
                        is_met[member] = True
                        group[size] = member
                        size += 1
        if gain >= 0:  # Ties let the point drift along a plateau.
            for variable in group[:size]:
                point[variable] = other[variable]
    return slots


def cross(terms: Terms, near: Incidence, point: np.ndarray, other: np.ndarray) -> float:
    """Give a point, in place, each group of another's states that does not lose on finite terms. Returns the work."""
    n = len(point)
    is_met = np.zeros(n + len(terms.is_indicator), bool)
    slots = _cross(terms, near, point, np.ascontiguousarray(other), np.empty(n, np.int64), is_met)
    return _WORK_PER_CALL + _WORK_PER_VARIABLE * n + _WORK_PER_SLOT_READ * slots


class Refining:
    """It uses sweeps until its own work would have paid for choosing sets, and always on a dense graph."""

    def __init__(self, landscape: Landscape, sweeps: Moves, sets: Sets | None) -> None:
        self._landscape = landscape
        self._sweeps = sweeps
        self._sets = sets
        self._spent = 0.0
        self._point: np.ndarray | None = None
        self._value = -np.inf

    @cached_property
    def _near(self) -> Incidence:
        return incidence(self._landscape.terms)

    def _affordable_sets(self) -> Sets | None:
        return self._sets if self._sets is not None and self._sets.setup_work() <= self._spent else None

    def next_work(self) -> float:
        if (sets := self._affordable_sets()) is not None:
            return sets.setup_work() + (_WARM_MOVES + _COVERS * sets.per_cover) * sets.work(_LANES)
        return self._sweeps.setup_work() + (_WARM_MOVES + len(_COOLING)) * self._sweeps.work(_LANES)

    def _variations(self, point: np.ndarray) -> np.ndarray:
        """Local optima near the point, and near the latest finds."""
        landscape = self._landscape
        stream = landscape.stream
        sets = self._affordable_sets()
        moves = sets or self._sweeps
        moves.prepare()
        betas = np.geomspace(*_WARMTH, _LANES) / landscape.typical_range
        points = point[:, None].repeat(_LANES, axis=1)
        moves.draw(points, betas, _WARM_MOVES, stream)
        for lane, find in zip(range(_LANES - 1, 0, -1), reversed(landscape.finds)):
            points[:, lane] = landscape.population(find)[:, 0]
        landscape.finds.clear()
        if sets is not None:
            sets.maximize(points, int(_COVERS * sets.per_cover), stream)
        else:
            for factor in _COOLING:
                moves.draw(points, factor * betas, 1, stream)
        return points

    def run(self) -> Solving:
        landscape = self._landscape
        before = landscape.work
        if self._point is None or not self._value >= landscape.best.value > -np.inf:
            assert landscape.best.x is not None
            self._point = landscape.population(landscape.best.x)[:, 0].copy()
        for other in self._variations(self._point).T:
            check_deadline()
            landscape.work += cross(landscape.strict_terms, self._near, self._point, other)
        to_beat = landscape.best.value
        step = landscape.step_to(self._point)
        self._value = float(step.values[0])
        self._spent += landscape.work - before
        if exceeds(self._value, to_beat):
            yield step
