"""Estimates with their errors, for distributions of any width. The method is in `estimation/`.

With p = exp(f) / Z_p and q = exp(g) / Z_q, H(p) = ln Z_p - E_p[f] and KL(p || q) = E_p[f - g] - ln Z_p + ln Z_q.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pgeda._core.checks import random_generator, whole_number
from pgeda._core.limits import MAX_POPULATION_ENTRIES, check_limit
from pgeda.inference.exact.boltzmann import Evidence, conditioned, normalized
from pgeda.inference.exact.elimination import TooWideError
from pgeda.inference.exact.pieces import Means
from pgeda.inference.exact.queries import Query
from pgeda.inference.exact.relevance import ancestors_given
from pgeda.inference.sampling import ancestral
from pgeda.inference.sampling.estimation.estimator import Effort
from pgeda.inference.sampling.estimation.pooling import Estimate
from pgeda.inference.sampling.estimation.whole import DRAWS_PER_CHAIN, Estimated, Probabilities
from pgeda.interop.ancestors import as_model_for
from pgeda.interop.coerce import Model, as_adf
from pgeda.models.adf import ADF
from pgeda.models.frames import encode_as
from pgeda.models.network import Network

if TYPE_CHECKING:
    import pandas as pd

_MOST_STEPS = 10**7  # Hours for the smallest model. The schedule alone takes memory in proportion.
_ZERO = Estimate(0.0, 0.0, 0.0)


def _effort(chains: int, steps: int | None, max_width: int | None = None) -> Effort:
    if steps is not None:
        check_limit("steps", whole_number("steps", steps), _MOST_STEPS)
    if max_width is not None:
        whole_number("max_width", max_width, 0)
    return Effort(whole_number("chains", chains, 2), steps, max_width)


def estimate_log_partition(
    model: Model,
    chains: int = 256,
    steps: int | None = None,
    seed: int | None = None,
    *,
    evidence: Evidence = None,
    max_width: int | None = None,
    rows: pd.DataFrame | None = None,
) -> Estimate:
    """ln Z at any width, with a standard error, or a refusal.

    It is exact for each connected component that elimination can afford, once the evidence and the zeros have fixed
    what they can. The others are estimated by importance sampling along several paths.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    chains : int
        The number of chains, over all paths. Fewer than 64 count as 64.
    steps : int, optional
        The values of beta on the way from 0 to 1. By default they are raised from 200 until the error is 0.1, for a
        few seconds at most, or for half a minute while there is no trustworthy figure.
    seed : int, optional
        The same seed gives the same estimate.
    evidence : dict, optional
        {variable: state}. The sum is over the points that agree.
    max_width : int, optional
        The most variables in a message of any elimination.
    rows : pandas.DataFrame, optional
        Points that are believed typical, such as a learned model's data. Their modes are counted, and the reverse run
        starts from them.

    Returns
    -------
    Estimate
        A named tuple of `value`, `standard_error` and `reverse`. `value` tends to be too low, and `reverse`, from
        running the paths backwards, too high. The error draws on both runs, and is 0 if the value is exact. A
        `reverse` far below `value` means that the rows are not typical of the model.

    Raises
    ------
    MixingError
        If a component's error stays above 1, or a few points carry all of its weight.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.ising(6)
    >>> pgeda.estimate_log_partition(f).standard_error
    0.0
    >>> estimate = pgeda.estimate_log_partition(f, seed=1, max_width=2)
    >>> abs(estimate.value - pgeda.log_partition(f)) < 3 * estimate.standard_error < 0.3
    True
    """
    effort = _effort(chains, steps, max_width)
    rng = random_generator(seed)
    given = {} if evidence is None else dict(evidence)
    flat = normalized(as_model_for(model, given) if rows is None else model)
    points = None if rows is None else encode_as(rows, flat.variables)
    if not isinstance(flat, Network):
        return Estimated(conditioned(flat, evidence), effort, rng, points).log_partition
    if not given:
        return _ZERO
    function, kept = ancestors_given(flat, flat.variables.fixed_states(given))
    return Estimated(function, effort, rng, None if points is None else points[kept]).log_partition


def estimate_marginals(query: Query, wanted: np.ndarray, rng: np.random.Generator) -> Probabilities:
    """For each state of each variable in turn, as far as the wanted ones need."""
    value = query.known_probabilities()
    error = np.zeros(len(value))
    if query.is_network:
        with contextlib.suppress(TooWideError):
            return Probabilities(query.marginals(wanted), error)
    free = query.free(wanted)
    if len(free):
        kept, function = query.relevant(free)
        states = query.states_of(kept)
        value[states], error[states] = Estimated(function, Effort(), rng, keeps_messages=True).marginals()
    return Probabilities(value, error)


class _Source:
    """A distribution to take means under: its ln Z, and draws in which each of `chains` lanes is a chain."""

    def __init__(self, model: ADF | Network, effort: Effort, rng: np.random.Generator) -> None:
        self.function = as_adf(model)
        self._model = model
        self._chains = effort.chains
        size = effort.chains * DRAWS_PER_CHAIN
        check_limit("draws x variables", size * self.function.n, MAX_POPULATION_ENTRIES)
        if isinstance(model, Network):
            self.log_partition = _ZERO
            self.points = ancestral.draw(model, size, rng)
            self.may_be_narrow = True
            self._effective_chains = float(effort.chains)
        else:
            whole = Estimated(model, effort, rng, keeps_messages=True)
            self.log_partition = whole.log_partition
            self.points = whole.draws()
            self.may_be_narrow = whole.is_exact
            self._effective_chains = whole.effective_chains

    def mean(self, observed: Callable[[np.ndarray], np.ndarray]) -> tuple[float, float]:
        """Of a function of populations, with its standard error."""
        by_chain = observed(self.points).reshape(-1, self._chains).mean(axis=0)
        if not np.isfinite(by_chain).all():
            return float(by_chain.mean()), 0.0
        return float(by_chain.mean()), math.sqrt(by_chain.var(ddof=1) / self._effective_chains)

    def exact_mean(self, observed: ADF) -> float:
        return Query.without_evidence(self._model, Means(is_optional=True)).mean(observed)


def estimate_entropy(model: ADF | Network, rng: np.random.Generator) -> Estimate:
    source = _Source(normalized(model), Effort(), rng)
    log_z = source.log_partition
    mean, error = source.mean(source.function.evaluate)
    if source.may_be_narrow:
        with contextlib.suppress(TooWideError):
            mean = source.exact_mean(source.function)
            error = 0.0
    return Estimate(log_z.value - mean, math.hypot(log_z.standard_error, error), log_z.reverse - mean)


def estimate_kl(p: Model, q: Model, chains: int = 256, steps: int | None = None, seed: int | None = None) -> Estimate:
    """KL(p || q) at any width, with a standard error. It is exact if elimination can afford both.

    Parameters
    ----------
    p, q : ADF or pgmpy model
        The distributions. Variables and states are matched by name.
    chains, steps : int, optional
        For each, as in `estimate_log_partition`.
    seed : int, optional
        The same seed gives the same estimate.

    Returns
    -------
    Estimate
        A named tuple of `value`, `standard_error` and `reverse`, as from `estimate_log_partition`. The value is
        infinite if q forbids a point drawn from p.

    Raises
    ------
    MixingError
        If either ln Z has no trustworthy estimate.
    InfeasibleError
        If p or q forbids every point.

    Examples
    --------
    >>> import pgeda
    >>> p = pgeda.problems.ising(4)
    >>> estimate = pgeda.estimate_kl(p, p.scaled(0.5), seed=1)
    >>> round(estimate.value - pgeda.kl(p, p.scaled(0.5)), 9) == estimate.standard_error == 0
    True
    """
    effort = _effort(chains, steps)
    rng = random_generator(seed)
    flat_p = normalized(p)
    flat_q = normalized(q)
    own_q = as_adf(flat_q)
    second = own_q.aligned(flat_p.variables)
    source = _Source(flat_p, effort, rng)
    first = source.function

    log_z_p = source.log_partition
    log_z_q = _ZERO
    if not isinstance(flat_q, Network):
        # q is meant to be like p, so p's points tell where its modes may be.
        rows = source.points if second is own_q else None
        whole_q = Estimated(own_q, effort, rng, rows)
        whole_q.require_feasible()
        log_z_q = whole_q.log_partition

    gap, error = source.mean(lambda points: first.evaluate(points) - second.evaluate(points))
    if source.may_be_narrow and not log_z_q.standard_error:
        with contextlib.suppress(TooWideError):
            gap = source.exact_mean(first) - source.exact_mean(second)
            error = 0.0
    if gap == math.inf:
        return Estimate(math.inf, 0.0, math.inf)
    return Estimate(
        value=max(gap - log_z_p.value + log_z_q.value, 0.0),
        standard_error=math.hypot(error, log_z_p.standard_error, log_z_q.standard_error),
        reverse=max(gap - log_z_p.reverse + log_z_q.reverse, 0.0),
    )
