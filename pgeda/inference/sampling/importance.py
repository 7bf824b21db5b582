"""ln Z beyond the reach of elimination, by annealed importance sampling (Neal 2001)."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.checks import whole_number
from pgeda._core.errors import InputError
from pgeda._core.streams import random_stream
from pgeda.inference.exact.boltzmann import forced_states
from pgeda.inference.sampling.gibbs import dispersed
from pgeda.inference.sampling.updates import Updates, forbidding_terms, local_ranges, softened, term_blocks
from pgeda.interop.coerce import as_adf
from pgeda.models.adf import ADF
from pgeda.models.terms import evaluate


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


def anneal(function: ADF, chains: int, steps: int, rng: np.random.Generator) -> Annealed:
    whole_number("chains", chains, 2)
    terms, fixed = function.terms, forced_states(function)
    # Constraints are penalties on the way, and a chain that ends by breaking one has weight 0.
    soft = softened(terms, local_ranges(terms).max() + 20.0)
    updates = Updates(soft, fixed, term_blocks(function, forbidding_terms(terms, fixed)))
    points, stream = dispersed(function, chains, rng), random_stream(rng)
    for variable in np.flatnonzero(
        (fixed < 0) & ~np.logical_and.reduceat(function.allowed_states(), offsets(terms.cardinalities)[:-1])
    ):
        points[variable] = rng.integers(terms.cardinalities[variable], size=chains)
    log_volume = float(np.log(terms.cardinalities[fixed < 0]).sum())
    betas = np.linspace(0, 1, whole_number("steps", steps) + 1) ** 2

    def log_weights(path: np.ndarray) -> np.ndarray:
        logs = np.zeros(chains)
        for before, after in pairwise(path):
            logs += (after - before) * evaluate(soft._replace(constant=0.0), points)
            updates.run(points, after, 1, stream)
        return logs

    forward = log_weights(betas)
    forward[evaluate(terms, points) == -np.inf] = -np.inf
    if forward.max() == -np.inf:
        raise InputError("no chain ended at an allowed point: there is none, or it needs more steps")
    weights, last = np.exp(forward - np.logaddexp.reduce(forward)), points.copy()
    weights /= weights.sum()
    points[:] = last[:, rng.choice(chains, chains, p=weights)]
    updates.run(points, 1.0, steps // 4, stream)
    base, error = log_volume + terms.constant, float(weights.std(ddof=1) * math.sqrt(chains))
    return Annealed(
        Estimate(base + _log_mean(forward), error, base - _log_mean(log_weights(betas[::-1]))), last, weights
    )


def estimate_log_partition(model: Any, chains: int = 256, steps: int = 2000, seed: int | None = None) -> Estimate:
    """ln Z by annealed importance sampling through `steps` values of beta."""
    return anneal(as_adf(model), chains, steps, np.random.default_rng(seed)).log_partition


def estimate_kl(p: Any, q: Any, chains: int = 256, steps: int = 2000, seed: int | None = None) -> Estimate:
    """KL(p || q) by annealed importance sampling of both. It is infinite if q forbids a point drawn from p."""
    first, rng = as_adf(p), np.random.default_rng(seed)
    second = as_adf(q).aligned(first.variables)
    (log_z_p, points, weights), log_z_q = (
        anneal(first, chains, steps, rng),
        anneal(second, chains, steps, rng).log_partition,
    )
    points, weights = points[:, weights > 0], weights[weights > 0]
    gaps = evaluate(first.terms, points) - evaluate(second.terms, points)
    if gaps.max() == np.inf:
        return Estimate(math.inf, 0.0, math.inf)
    mean = float(weights @ gaps)
    error = math.hypot(np.linalg.norm(weights * (gaps - mean)), log_z_p.standard_error, log_z_q.standard_error)
    return Estimate(mean - log_z_p.value + log_z_q.value, error, mean - log_z_p.reverse + log_z_q.reverse)
