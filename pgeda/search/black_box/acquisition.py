"""Which draws to evaluate: those with the greatest expected improvement (the slides' evaluation relaxation)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, ndtr

from pgeda.learning.functions.covariance import correlations
from pgeda.learning.functions.gaussian_process import GaussianProcess

_LEAST_VARIANCE = 1e-12
# Where the function fails it is never seen, and so never stops looking promising. Only a floor keeps picks out.
_LEAST_LOG_CHANCE = math.log(0.3)
_FAR_BELOW = -1e4  # In standard deviations. Beyond it the formula for the tail loses its digits.


class Forecast(NamedTuple):
    """Of some points: the posterior `means`, what the data have `explained`, and ln P(feasible)."""

    points: np.ndarray
    means: np.ndarray
    explained: np.ndarray
    log_chances: np.ndarray


def log_expected_improvement(gains: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """ln E[max(G, 0)] for a normal G. It still ranks the points where the expectation itself would underflow."""
    z = np.maximum(gains / deviations, _FAR_BELOW)
    above = np.maximum(z, 0.0)
    below = np.maximum(-z, 0.0)
    density = 1 / math.sqrt(2 * math.pi)
    if_above = np.log(above * ndtr(above) + density * np.exp(-np.square(above) / 2))
    if_below = np.log(density - below * erfcx(below / math.sqrt(2)) / 2) - np.square(below) / 2
    return np.log(deviations) + np.where(z >= 0, if_above, if_below)


def most_promising(
    process: GaussianProcess, forecast: Forecast, scale: float, best: float, pending: int, count: int
) -> list[int]:
    """The positions of up to `count` points, picked one by one. The first `pending` points are being evaluated already.

    After each pick the process is told that the point came out as expected. That lowers the variances near it, and so
    spreads a batch out.
    """
    points, means, explained, log_chances = forecast
    variances = 1 - np.einsum("ij,ij->i", explained, explained)
    is_open = np.arange(len(means)) >= pending
    total = min(pending + count, len(means))
    learned = np.empty((total, len(means)))
    picks = []
    for turn in range(total):
        if turn < pending:
            pick = turn
        else:
            deviations = np.sqrt(scale * (np.maximum(variances, _LEAST_VARIANCE) + process.nugget))
            promise = log_expected_improvement(means - best, deviations) + log_chances
            is_eligible = is_open & (log_chances >= min(_LEAST_LOG_CHANCE, log_chances[is_open].max()))
            pick = int(np.where(is_eligible, promise, -np.inf).argmax())
            is_open[pick] = False
            picks.append(pick)
        if turn + 1 < total:
            (prior,) = correlations(points[:, pick : pick + 1].copy(), points, process.metric)
            covariances = prior - explained @ explained[pick] - learned[:turn, pick] @ learned[:turn]
            learned[turn] = covariances / math.sqrt(max(variances[pick], 0.0) + process.nugget)
            variances -= np.square(learned[turn])
            if log_chances[pick] > -math.log(2):
                best = max(best, means[pick])
    return picks
