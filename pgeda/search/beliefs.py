"""What a whole archive says about a function: the best points under noise, and which variables matter."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from pgeda._core.threads import one_thread
from pgeda.learning.functions.covariance import as_coordinates
from pgeda.learning.functions.effects import Shares, shares_of_posterior
from pgeda.learning.functions.gaussian_process import GaussianProcess, Posterior, PriorFit
from pgeda.learning.functions.warping import Warped, cliff, warp
from pgeda.models.cache import keys_of
from pgeda.models.space import Space
from pgeda.search.repeats import FEWEST_FRESH_READINGS, Estimate
from pgeda.search.rows import Rows

_MOST_ROWS = 1000  # A fit to so many takes about a second.
_MOST_ROWS_FOR_EFFECTS = 600  # They also take rows^2 for each variable and each pair.
_FITTING_STEPS = 25
_DOUBT = 1.0  # Points are ranked by their estimate less so many standard errors.


def _fitted(rows: Rows, space: Space, is_noisy: bool) -> tuple[GaussianProcess, Posterior, Warped]:
    points = as_coordinates(rows.points.states)
    warped = warp(rows.values, squash=False)
    process = GaussianProcess(PriorFit(space, is_noisy).improve(points, warped.values, _FITTING_STEPS), points)
    return process, process.posterior(warped.values), warped


def ranking_under_noise(measured: list[Estimate], rows: Rows, row_count: int, space: Space) -> list[Estimate]:
    """The points believed best. `measured` are the repeated ones, by their repeats alone.

    A run that ended by measuring its leader afresh has that first. Otherwise a point that was read once may be better.
    """
    if not measured:
        return _posterior_estimates(rows.part(slice(-_MOST_ROWS, None)), space)
    if row_count > _MOST_ROWS or rows.size < row_count:
        return measured
    leader = measured[0]
    last_points = rows.points.states[:, -FEWEST_FRESH_READINGS:]
    fitted = _posterior_estimates(rows, space)
    if leader.readings < FEWEST_FRESH_READINGS or (last_points != leader.point.states).any():
        return fitted
    return [leader, *(estimate for estimate in fitted if (estimate.point.states != leader.point.states).any())]


@one_thread()
def _posterior_estimates(rows: Rows, space: Space) -> list[Estimate]:
    """By a Gaussian process on all readings. It shrinks a lucky one towards what the similar points say."""
    rows = rows.part(rows.values > cliff(rows.values))
    if not rows.size:
        return []
    process, posterior, warped = _fitted(rows, space, is_noisy=True)
    means = warped.offset + warped.unit * posterior.fitted
    errors = warped.unit * np.sqrt(posterior.scale * process.fitted_variances())
    order = np.argsort(_DOUBT * errors - means, kind="stable")
    keys = keys_of(rows.points.states)
    readings = Counter(keys)
    best: dict[bytes, Estimate] = {}
    for row in order.tolist():
        estimate = Estimate(rows.points.part([row]), float(means[row]), float(errors[row]), readings[keys[row]])
        best.setdefault(keys[row], estimate)
    return list(best.values())


@one_thread()
def fitted_shares(rows: Rows, space: Space, is_noisy: bool) -> Shares:
    """The analysis of variance of a Gaussian process. Of a long run it sees rows from all over it."""
    rows = rows.part(np.isfinite(rows.values))
    if rows.size < 2:
        return {}
    rows = rows.part(slice(None, None, math.ceil(rows.size / _MOST_ROWS_FOR_EFFECTS)))
    process, posterior, _ = _fitted(rows, space, is_noisy)
    return shares_of_posterior(process, posterior.weights, space.variables.cardinalities)
