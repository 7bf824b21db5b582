"""A group of Gibbs chains that share a random stream: their start, their burn-in and parallel tempering.

With tempering, each chain has a replica at each beta of a ladder. After every sweep two neighbouring replicas swap
their betas with probability min(1, exp((beta_cold - beta_hot) * (f_hot - f_cold))). Only the coldest is reported.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pgeda._core.streams import random_stream
from pgeda.inference.exact.elimination import InfeasibleError
from pgeda.inference.sampling import ancestral
from pgeda.inference.sampling.penalties import softened, strict_penalty
from pgeda.inference.sampling.set_moves import SetUpdates
from pgeda.inference.sampling.updates import Updates, forbidding_terms
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.models.terms import Terms, evaluate

_PENALTY_STAGES = 12  # More stages freeze the constraints more gently, but each needs its own `Updates`.
_PENALTY_MARGIN = 1000  # exp(-1000) is 0 in a float.
_MOST_ANNEALING_STEPS = 100  # More would raise beta more smoothly, in shorter calls.
_HOTTEST_BETA = 0.5  # At most, so that the ladder has some span even where the function is nearly flat.
_LOOKUPS_PER_STEP = 2**20  # Sweeps are asked for in steps this long. A change would alter seeded runs of few chains.


def dispersed(function: ADF, size: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform points, on the states that each variable's own terms allow."""
    uniform = Network.uniform(function.variables, function.allowed_states())
    return ancestral.draw(uniform, size, rng)


def penalty_stages(
    terms: Terms, fixed: np.ndarray, blocks: Sequence[Sequence[int]], in_sets: np.ndarray | None
) -> list[Updates]:
    """Updates under rising penalties on the forbidden entries, or just one if no free variable is constrained.

    With `in_sets`, a flag for each variable, the last stage also redraws narrow sets of those variables.
    """
    last_kind = Updates if in_sets is None else partial(SetUpdates, in_sets=in_sets)
    if not len(forbidding_terms(terms, fixed)):
        return [last_kind(softened(terms, 0.0), fixed, blocks)]
    # No allowed change of a block outweighs the last penalty, so an allowed chain stays allowed.
    changed = max(map(len, blocks), default=1) if in_sets is None else len(fixed)
    penalties = np.geomspace(1, strict_penalty(terms, _PENALTY_MARGIN, changed), _PENALTY_STAGES)
    stages = [Updates(softened(terms, penalty), fixed, blocks) for penalty in penalties[:-1]]
    return [*stages, last_kind(softened(terms, penalties[-1]), fixed, blocks)]


def beta_ladder(updates: Updates, temperatures: int) -> np.ndarray:
    """From 1 down to a beta at which no single change alters the log weight by more than 1."""
    return np.geomspace(1, min(1 / updates.unit, _HOTTEST_BETA), temperatures)


class Sampler(NamedTuple):
    """What all groups of a run share."""

    function: ADF
    stages: list[Updates]
    ladder: np.ndarray
    anneal: bool


class ChainGroup:
    """The replicas of some chains, each in a lane of one population. They start dispersed, or all at `start`."""

    def __init__(
        self, sampler: Sampler, chains: int, rng: np.random.Generator, start: np.ndarray | None = None
    ) -> None:
        self._sampler = sampler
        self._rng = rng
        self._points = dispersed(sampler.function, chains * len(sampler.ladder), rng)
        if start is not None:
            self._points[:] = start[:, None]
        self._stream = random_stream(rng)
        self._betas = np.repeat(sampler.ladder, chains)
        self._lanes = np.arange(self._points.shape[1]).reshape(-1, chains)  # For each temperature of each chain.
        self._is_tempered = len(sampler.ladder) > 1
        self._swap_rounds = 0

    @property
    def points(self) -> np.ndarray:
        """The state of each chain. Later sweeps may write to the same array."""
        return self._points[:, self._lanes[0]] if self._is_tempered else self._points

    def advance(self, sweeps: int) -> None:
        self._sweep(self._sampler.stages[-1], sweeps)

    def draws(self, count: int, thin: int) -> Iterator[np.ndarray]:
        updates = self._sampler.stages[-1]
        is_plain = not self._is_tempered and not isinstance(updates, SetUpdates)
        runs = updates.shared_runs(self._points, self._betas, thin, self._stream) if is_plain else None
        for _ in range(count):
            if runs is None:
                self.advance(thin)
            else:
                next(runs)
            yield self.points

    def burn_in(self, sweeps: int) -> None:
        """The first half eases the chains in. A quarter later, those still forbidden become copies of others."""
        self._ease_in(sweeps // 2)
        remaining = sweeps - sweeps // 2
        terms = self._sampler.function.terms
        if terms.constant == -np.inf or (terms.values == -np.inf).any():
            self.advance(sweeps // 4)
            self._restart_forbidden()
            remaining -= sweeps // 4
        self.advance(remaining)

    def _ease_in(self, sweeps: int) -> None:
        """Raise the penalty on forbidden entries and, if asked, beta."""
        stages = self._sampler.stages
        anneal = self._sampler.anneal
        steps = max(min(sweeps, _MOST_ANNEALING_STEPS), 1) if anneal else len(stages)
        boundaries = np.linspace(0, sweeps, steps + 1).astype(int).tolist()
        for step, (start, stop) in enumerate(pairwise(boundaries)):
            updates = stages[step * len(stages) // steps]
            beta_share = (step + 1) / steps if anneal else 1.0
            self._sweep(updates, stop - start, beta_share)

    def _sweep(self, updates: Updates, sweeps: int, beta_share: float = 1.0) -> None:
        step = 1 if self._is_tempered else max(_LOOKUPS_PER_STEP // updates.lookups_per_sweep, 1)
        for done in range(0, sweeps, step):
            updates.run(self._points, self._betas * beta_share, min(step, sweeps - done), self._stream)
            if self._is_tempered:
                self._swap_replicas(evaluate(updates.terms, self._points) * beta_share)

    def _swap_replicas(self, values: np.ndarray) -> None:
        """Offer swaps to the odd and the even pairs of temperatures in turn."""
        self._swap_rounds += 1
        parity = self._swap_rounds % 2
        cold = self._lanes[parity:-1:2]
        hot = self._lanes[parity + 1 :: 2]
        log_ratio = (self._betas[cold] - self._betas[hot]) * (values[hot] - values[cold])
        log_uniform = -self._rng.exponential(size=cold.shape)
        accepted = log_ratio > log_uniform
        cold[accepted], hot[accepted] = hot[accepted], cold[accepted]
        self._betas[self._lanes] = self._sampler.ladder[:, None]

    def _restart_forbidden(self) -> None:
        lanes = self._lanes[0]
        allowed = evaluate(self._sampler.function.terms, self._points[:, lanes]) > -np.inf
        if not allowed.any():
            raise InfeasibleError(
                "no chain reached an allowed point in the burn-in: there is none, or it needs more sweeps"
            )
        sources = self._rng.choice(lanes[allowed], np.count_nonzero(~allowed))
        self._points[:, lanes[~allowed]] = self._points[:, sources]
