"""Answers about a whole distribution: exact for its narrow parts, and estimated for its wide components."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets, run_positions
from pgeda.inference.exact.components import Part, split
from pgeda.inference.exact.elimination import InfeasibleError
from pgeda.inference.sampling.estimation.anchors import state_flags
from pgeda.inference.sampling.estimation.estimator import Effort, Estimator
from pgeda.inference.sampling.estimation.pooling import Estimate, Pool
from pgeda.models.adf import ADF

DRAWS_PER_CHAIN = 64  # A mean over so many has an eighth of one draw's noise, if the chain mixes.
_SWEEPS_PER_DRAW = 4


class Probabilities(NamedTuple):
    """The estimated probabilities of a variable's states.

    Attributes
    ----------
    value : ndarray
        One for each state.
    standard_error : ndarray
        Of each. It is 0 where the value is exact.
    """

    value: np.ndarray
    standard_error: np.ndarray


class _Wide(NamedTuple):
    part: Part
    estimator: Estimator
    log_partition: Estimate
    pool: Pool

    def draws(self, points: np.ndarray) -> Iterator[np.ndarray]:
        for _ in range(DRAWS_PER_CHAIN):
            points = self.estimator.advance(points, _SWEEPS_PER_DRAW)
            yield points


class Estimated:
    """The distribution exp(f) / Z. `rows` is a population of typical points. Draws and marginals need `keeps_messages`.

    Attributes
    ----------
    log_partition : Estimate
        It is -inf if every point is proved to be forbidden.

    Raises
    ------
    MixingError
        If a wide component has no trustworthy estimate.
    """

    def __init__(
        self,
        function: ADF,
        effort: Effort,
        rng: np.random.Generator,
        rows: np.ndarray | None = None,
        keeps_messages: bool = False,
    ) -> None:
        self._variables = function.variables
        self._chains = effort.chains
        self._rng = rng
        self._split = split(function, effort.max_width, keeps_messages)
        self._wide: list[_Wide] = []
        plans = [part.plan for part in self._split.parts if part.plan is not None]
        exact = self._split.constant + sum(plan.log_partition(plan.terms.values) for plan in plans)
        for part in self._split.parts:
            if part.plan is not None or exact == -math.inf:
                continue
            own_rows = None if rows is None else rows[part.variables].astype(part.function.variables.dtype)
            estimator = Estimator(part.function, effort, own_rows, rng)
            if estimator.is_infeasible:
                exact = -math.inf
            else:
                self._wide.append(_Wide(part, estimator, *estimator.run()))
        figures = [wide.log_partition for wide in self._wide if exact > -math.inf]
        self.log_partition = Estimate(
            value=exact + sum(figure.value for figure in figures),
            standard_error=math.hypot(*(figure.standard_error for figure in figures)),
            reverse=exact + sum(figure.reverse for figure in figures),
        )

    @property
    def is_exact(self) -> bool:
        return not self._wide

    def require_feasible(self) -> None:
        if self.log_partition.value == -math.inf:
            raise InfeasibleError

    def marginals(self) -> Probabilities:
        """For each state of each variable in turn."""
        self.require_feasible()
        sizes = self._variables.cardinalities
        starts = offsets(sizes)
        value = np.zeros(starts[-1])
        error = np.zeros(starts[-1])
        fixed = self._split.fixed
        value[(starts[:-1] + fixed)[fixed >= 0]] = 1.0
        for variables, _, plan in self._split.parts:
            if plan is not None:
                states = run_positions(starts[variables], sizes[variables])
                value[states] = plan.marginals(plan.terms.values).of_states[: len(states)]
        for wide in self._wide:
            states = run_positions(starts[wide.part.variables], sizes[wide.part.variables])
            value[states], error[states] = _weighted_marginals(wide)
        return Probabilities(value, error)

    def draws(self) -> np.ndarray:
        """A draw from each chain, then the next from each, and so on. The chains are worth `effective_chains`."""
        self.require_feasible()
        points = self._split.population(self._variables, self._chains * DRAWS_PER_CHAIN)
        for part in self._split.parts:
            if part.plan is not None:
                points[part.variables] = part.draw(points.shape[1], self._rng)
        populations = np.split(points, DRAWS_PER_CHAIN, axis=1)
        for wide in self._wide:
            for population, own in zip(populations, wide.draws(wide.pool.resampled(self._chains, self._rng))):
                population[wide.part.variables] = own
        return points

    @property
    def effective_chains(self) -> float:
        """Resampling adds its own noise to that of the weights."""
        noise = max((1 / wide.pool.effective_points for wide in self._wide), default=0.0)
        return 1 / (noise + 1 / self._chains)


def _weighted_marginals(wide: _Wide) -> Probabilities:
    """Each weighted point goes on as a chain. Its mean has less noise than the point, and the same expectation."""
    has_weight = wide.pool.weights > 0
    weights = wide.pool.weights[has_weight]
    state_start = offsets(wide.part.function.cardinalities)
    draws = wide.draws(wide.pool.points[:, has_weight])
    means = sum(state_flags(points, state_start).astype(float) for points in draws) / DRAWS_PER_CHAIN
    value = means @ weights
    variance = (means - value[:, None]) ** 2 @ weights**2
    unseen = wide.pool.undrawn_share + wide.pool.lone_share
    return Probabilities(value, np.sqrt(variance + unseen**2))
