"""A known function under constraints: annealing by chains that keep them, in turn with the other solvers."""

from functools import partial

import numpy as np

from pgeda._core.arrays import take
from pgeda._core.values import boltzmann_weights, resampled
from pgeda.inference.sampling.feasible import FeasibleDraws
from pgeda.models.adf import ADF
from pgeda.models.terms import finite_ranges
from pgeda.solvers.choice import Patience, take_turns
from pgeda.solvers.exact import eliminate
from pgeda.solvers.feasibility import quick_plan
from pgeda.solvers.progress import Solution, Solving, Step

_CHAINS = 8  # They run one after another, so few long ones do better than many short ones.
_TEMPERATURES = 24
_COLDEST = 1000  # The last beta over the first, at which a typical term's range is about one nat.
_FIRST_SWEEPS = 1.0  # At each temperature.
_GROWTH = 1.6  # Of the sweeps, from round to round.
_PROOF_EFFORT = 64  # Elimination then takes a third of a second at most, which is less than CP-SAT takes to start.
_WORK_PER_STEP = 1e5  # Python's own.


class ConstrainedAnnealer:
    """`work` counts in table look-ups. The function's own zeros are kept like the constraints."""

    is_confirmed = False  # All rounds start from the same point, so their agreement would say little.

    def __init__(self, function: ADF, draws: FeasibleDraws, rng: np.random.Generator) -> None:
        self.function = function
        self._draws = draws
        self._rng = rng
        self._chains = draws.chains(function.terms, rng)
        self._sweeps = _FIRST_SWEEPS
        self._steps = 0
        self._allowed: np.ndarray | None = None  # A point that the function allows too.
        ranges = finite_ranges(function.terms)
        typical_range = float(ranges[ranges > 0].mean()) if ranges.any() else 1.0
        self._betas = np.geomspace(1, _COLDEST, _TEMPERATURES) / typical_range

    @property
    def work(self) -> float:
        return self._chains.work + _WORK_PER_STEP * self._steps

    def offer(self, point: np.ndarray) -> None:
        self._allowed = point

    def _start(self) -> np.ndarray | None:
        if self._allowed is None:
            factors = self._chains.factors
            start = self._draws.uniform(1, self._rng)[:, 0]
            point = factors.repaired(start, _CHAINS * _TEMPERATURES * self._sweeps * factors.work_per_sweep)
            if point is not None and self._draws.feasible.allows(point[:, None]).item():
                self._allowed = point
        return self._allowed

    def round(self) -> Solving:
        """From hot to cold, with resampling between the temperatures. Each round is slower than the last."""
        self._steps += 1
        start = self._start()
        if start is not None:
            points = np.repeat(start[:, None], _CHAINS, axis=1)
            for beta, next_beta in zip(self._betas, [*self._betas[1:], np.inf]):
                moved = self._chains.advanced(points, beta, self._sweeps)
                points = np.where(self._draws.feasible.sums.hold(moved), moved, points)  # Running sums may drift.
                values = self.function.evaluate(points)
                self._steps += 1
                yield Step(points, values, beta)
                if next_beta < np.inf:
                    weights = boltzmann_weights(values, 1 / (next_beta - beta))
                    points = take(points, resampled(weights, _CHAINS, self._rng))
        self._sweeps *= _GROWTH


def solve_under(
    function: ADF,
    draws: FeasibleDraws,
    patience: Patience,
    solution: Solution,
    rng: np.random.Generator,
    may_prove: bool,
) -> Solving:
    """No solver but the annealer can ask a predicate, so with one there is no proof."""
    sums = draws.feasible.sums
    may_prove = may_prove and not draws.feasible.predicates
    plan = quick_plan(function, sums, _PROOF_EFFORT) if may_prove else None
    if plan is not None:
        return eliminate(function, plan, solution)
    start_annealer = partial(ConstrainedAnnealer, function, draws, rng)
    return take_turns(function, start_annealer, patience, solution, sums, may_eliminate=False, may_go_outside=may_prove)
