"""ln Z beyond the reach of elimination, by annealed importance sampling (Neal 2001).

Chains start uniform, at beta = 0, and beta rises to 1 with a Gibbs sweep after each step. A chain's log weight is
the sum of (the rise of beta) * f(x) over the steps. The mean weight estimates Z / Z_0 without bias, where Z_0 is the
number of points. From beta = 1 back to 0 it estimates the inverse.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.checks import random_generator, whole_number
from pgeda._core.errors import InputError
from pgeda._core.streams import random_stream
from pgeda.inference.exact.boltzmann import forced_states
from pgeda.inference.sampling.chains import dispersed
from pgeda.inference.sampling.updates import Updates, forbidding_terms, local_ranges, softened, term_blocks
from pgeda.interop.coerce import Model, as_adf
from pgeda.models.adf import ADF
from pgeda.models.terms import evaluate

_PENALTY_MARGIN = 20.0  # At beta = 1, a change that breaks a constraint has odds of exp(-20) at most.
_SCHEDULE_POWER = 2  # The steps are shortest near beta = 0, where the penalties make f vary most.
_STEPS_PER_MIXING_SWEEP = 4  # Before the reverse run, sweeps at beta = 1 let the resampled copies drift apart.


class Estimate(NamedTuple):
    """An estimate with its standard error, and the same from annealing in reverse.

    For ln Z the forward run tends to be too low and the reverse run too high: a gap between them of more than a
    few standard errors calls for more steps.
    """

    value: float
    standard_error: float
    reverse: float

    def __float__(self) -> float:
        return self.value


class Annealed(NamedTuple):
    """The estimate of ln Z, and the forward run's last points with their normalized weights."""

    log_partition: Estimate
    points: np.ndarray
    weights: np.ndarray


def _log_mean(logs: np.ndarray) -> float:
    return float(np.logaddexp.reduce(logs)) - math.log(len(logs))


def _unconstrain(points: np.ndarray, function: ADF, fixed: np.ndarray, rng: np.random.Generator) -> None:
    """Spread the free variables over their forbidden states too, since no penalty counts at beta = 0."""
    sizes = function.cardinalities
    allows_all = np.logical_and.reduceat(function.allowed_states(), offsets(sizes)[:-1])
    for variable in np.flatnonzero((fixed < 0) & ~allows_all):
        points[variable] = rng.integers(sizes[variable], size=points.shape[1])


def _follow(betas: np.ndarray, updates: Updates, points: np.ndarray, stream: np.ndarray) -> np.ndarray:
    """Take the points along a path of betas, in place. Returns their log weights."""
    terms = updates.terms._replace(constant=0.0)
    logs = np.zeros(points.shape[1])
    for before, after in pairwise(betas):
        logs += (after - before) * evaluate(terms, points)
        updates.run(points, after, 1, stream)
    return logs


def anneal(function: ADF, chains: int, steps: int, rng: np.random.Generator) -> Annealed:
    whole_number("chains", chains, 2)
    betas = np.linspace(0, 1, whole_number("steps", steps) + 1) ** _SCHEDULE_POWER
    terms = function.terms
    fixed = forced_states(function)
    # Constraints are penalties on the way, and a chain that ends by breaking one has weight 0.
    penalized = softened(terms, local_ranges(terms).max() + _PENALTY_MARGIN)
    updates = Updates(penalized, fixed, term_blocks(function, forbidding_terms(terms, fixed)))
    points = dispersed(function, chains, rng)
    stream = random_stream(rng)
    _unconstrain(points, function, fixed, rng)

    forward = _follow(betas, updates, points, stream)
    forward[evaluate(terms, points) == -np.inf] = -np.inf
    if forward.max() == -np.inf:
        raise InputError("no chain ended at an allowed point: there is none, or it needs more steps")
    weights = np.exp(forward - np.logaddexp.reduce(forward))
    weights /= weights.sum()

    resampled = np.ascontiguousarray(points[:, rng.choice(chains, chains, p=weights)])
    updates.run(resampled, 1.0, steps // _STEPS_PER_MIXING_SWEEP, stream)
    reverse = _follow(betas[::-1], updates, resampled, stream)

    log_z_at_start = float(np.log(terms.cardinalities[fixed < 0]).sum()) + terms.constant
    estimate = Estimate(
        value=log_z_at_start + _log_mean(forward),
        standard_error=float(weights.std(ddof=1) * math.sqrt(chains)),
        reverse=log_z_at_start - _log_mean(reverse),
    )
    return Annealed(estimate, points, weights)


def estimate_log_partition(model: Model, chains: int = 256, steps: int = 2000, seed: int | None = None) -> Estimate:
    """ln Z by annealed importance sampling, at any width.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    chains : int
        The number of chains, at least 2.
    steps : int
        The values of beta on the way from 0 to 1.
    seed : int, optional
        The same seed gives the same estimate.

    Returns
    -------
    Estimate
        A named tuple of `value`, `standard_error` and `reverse`. `value` tends to be too low, and `reverse`, from
        annealing back, too high. A gap of more than a few standard errors calls for more steps.

    Raises
    ------
    InputError
        If no chain ends at an allowed point.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.ising(4)
    >>> estimate = pgeda.estimate_log_partition(f, steps=200, seed=1)
    >>> abs(estimate.value - pgeda.log_partition(f)) < 4 * estimate.standard_error
    True
    """
    return anneal(as_adf(model), chains, steps, random_generator(seed)).log_partition


def estimate_kl(p: Model, q: Model, chains: int = 256, steps: int = 2000, seed: int | None = None) -> Estimate:
    """KL(p || q) by annealed importance sampling of both, at any width.

    Parameters
    ----------
    p, q : ADF or pgmpy model
        The distributions. Variables and states are matched by name.
    chains : int
        The number of chains for each, at least 2.
    steps : int
        The values of beta on the way from 0 to 1.
    seed : int, optional
        The same seed gives the same estimate.

    Returns
    -------
    Estimate
        A named tuple of `value`, `standard_error` and `reverse`, as from `estimate_log_partition`. The value is
        infinite if q forbids a point drawn from p.

    Raises
    ------
    InputError
        If no chain ends at an allowed point.

    Examples
    --------
    >>> import pgeda
    >>> p = pgeda.problems.ising(4)
    >>> estimate = pgeda.estimate_kl(p, p.scaled(0.5), steps=200, seed=1)
    >>> abs(estimate.value - pgeda.kl(p, p.scaled(0.5))) < 4 * estimate.standard_error
    True
    """
    first = as_adf(p)
    second = as_adf(q).aligned(first.variables)
    rng = random_generator(seed)
    log_z_p, points, weights = anneal(first, chains, steps, rng)
    log_z_q = anneal(second, chains, steps, rng).log_partition

    points = points[:, weights > 0]
    weights = weights[weights > 0]
    gaps = evaluate(first.terms, points) - evaluate(second.terms, points)
    if gaps.max() == np.inf:
        return Estimate(math.inf, 0.0, math.inf)
    mean_gap = float(weights @ gaps)
    gap_error = np.linalg.norm(weights * (gaps - mean_gap))
    return Estimate(
        value=mean_gap - log_z_p.value + log_z_q.value,
        standard_error=math.hypot(gap_error, log_z_p.standard_error, log_z_q.standard_error),
        reverse=mean_gap - log_z_p.reverse + log_z_q.reverse,
    )
