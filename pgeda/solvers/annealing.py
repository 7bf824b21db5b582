"""BEDA made practical: a population follows exp(beta * f) / Z as beta rises on the standard deviation schedule.

Selection reweights the population to the next beta, and Gibbs sweeps on the factor graph replace the sampling.
"""

import math
from dataclasses import dataclass

import numpy as np

from pgeda._core.arrays import take
from pgeda._core.deadline import check_deadline
from pgeda._core.streams import random_stream
from pgeda._core.values import boltzmann_weights, mean_and_spread, resampled
from pgeda.inference.exact.boltzmann import forced_states
from pgeda.inference.sampling.chains import dispersed
from pgeda.inference.sampling.updates import Updates, forbidding_terms, local_ranges, softened, term_blocks
from pgeda.models.adf import ADF
from pgeda.models.terms import evaluate
from pgeda.solvers.climbing import climb
from pgeda.solvers.progress import Solving, Step

_LARGEST_BETA_STEP = 0.25  # Of beta. A population of copies has no spread, which would send beta to infinity.
_WORK_PER_CALL = 2e7
_WORK_PER_GENERATION = 1.5e5


def _term_penalties(function: ADF) -> np.ndarray:
    """For each term, a little more than one of its variables can gain by breaking it."""
    terms, ranges = function.terms, local_ranges(function.terms)
    ranges = np.where(ranges > 0, ranges, np.median(ranges[ranges > 0]) if ranges.any() else 1.0)
    return 1.1 * np.maximum.reduceat(np.append(ranges[terms.scope], 0.0), terms.scope_start[:-1])


@dataclass
class Annealer:
    """Rounds of annealing. `work` counts in table look-ups, about a nanosecond each, so that runs repeat exactly."""

    function: ADF
    rng: np.random.Generator
    size: int = 64
    c: float = 1.0
    work: float = 0.0
    _rounds: int = 0
    _offered: np.ndarray | None = None

    def offer(self, point: np.ndarray) -> None:
        """Take another solver's best point, a vector of state indices, and go on improving it."""
        self._offered = np.array(point)

    def _prepare(self) -> None:
        """Not before the first round: elimination often makes annealing needless."""
        terms, self._fixed = self.function.terms, forced_states(self.function)
        forbidding = forbidding_terms(terms, self._fixed)
        self._penalties = _term_penalties(self.function) if len(forbidding) else None
        # Single changes cannot cross a deceptive or a deterministic table, but a change of its whole scope can.
        wide = np.flatnonzero((np.diff(terms.scope_start) > 2) & ~terms.is_indicator)
        self._blocks = term_blocks(self.function, np.union1d(wide, forbidding))
        self._updates: dict[bool, Updates] = {}
        self._evaluation_work = _WORK_PER_GENERATION + 0.4 * self.size * (len(terms.scope) + self.function.n)

    def _updates_for(self, by_blocks: bool) -> Updates:
        if by_blocks not in self._updates:
            terms = softened(self.function.terms, 1.0 if self._penalties is None else self._penalties)
            self._updates[by_blocks] = Updates(terms, self._fixed, self._blocks if by_blocks else (), precise=False)
        return self._updates[by_blocks]

    def round(self) -> Solving:
        """Anneal from beta = 0 until the population freezes. Each round is given more work than the last."""
        if not self._rounds:
            self._prepare()
        self._rounds += 1
        budget = 25 * self._evaluation_work * 1.6**self._rounds
        updates = self._updates_for(bool(self._blocks) and self._rounds % 3 == 0)
        sweep_work, root = updates.work_per_lane * self.size, math.sqrt(self.function.n)
        # Freezing takes about sqrt(n) / c steps. A round that cannot afford so many takes longer ones.
        generations = min(root / self.c + 10, max(budget / (2 * self._evaluation_work + sweep_work), 20))
        step = max(self.c, root / (generations - 10))
        sweeps = max(int((budget / generations - self._evaluation_work) / sweep_work), 1)
        points, stream, beta = dispersed(self.function, self.size, self.rng), random_stream(self.rng), 0.0
        values = self.function.evaluate(points)
        yield Step(points, values, beta if self._rounds > 1 else None)
        if self._offered is not None:
            summit = climb(self.function, self._offered.astype(points.dtype)[:, None], self.rng)
            self._offered = None
            yield Step(summit, self.function.evaluate(summit), 1.0)
        for generation in range(int(10 * generations)):
            energies = values if self._penalties is None else evaluate(updates.terms, points)
            spread = mean_and_spread(energies)[1]
            if generation and not spread > 1e-12 * abs(energies[0]):
                break
            rise = step / spread if spread > 0 else 1 / updates.unit
            rise = min(rise, _LARGEST_BETA_STEP * max(step, 1) * beta) if generation > 3 else rise
            beta += rise
            points = take(points, resampled(boltzmann_weights(energies, 1 / rise), self.size, self.rng))
            for done in range(0, sweeps, at_once := max(int(_WORK_PER_CALL / sweep_work), 1)):
                check_deadline()
                updates.run(points, beta, min(at_once, sweeps - done), stream)
            self.work += sweeps * sweep_work + self._evaluation_work
            values = self.function.evaluate(points)
            yield Step(points, values, beta)
        if self._penalties is not None and values.max() == -np.inf:
            self._penalties, self._updates = 3 * self._penalties, {}
