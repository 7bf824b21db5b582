"""The posterior of a function under the prior of `covariance.py`, and the fit of that prior to the values.

Values have a mean of 0 and the covariance s (K + nugget I), where K holds the correlations. The nugget is noise,
or roughness that no smooth function explains. The scale s has a closed form: y' (K + nugget I)^-1 y / N.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from pgeda._core.deadline import check_deadline
from pgeda.learning.functions.covariance import Metric, correlations, distance_gradient
from pgeda.models.space import Space

# The prior is log-normal. The figures were tuned on measured and computed landscapes (docs/benchmarks.md).
_TOTAL_MISMATCH = 1.3  # Shared out among the variables: two opposite points have a correlation near exp(-1.3).
_COMMON_SPREAD = 0.7  # Of the logs of all weights together.
_OWN_SPREAD = 1.1  # Of the log of each mismatch beside the others: a few variables usually matter far more.
_ORDERED_MISMATCH = 0.05  # Of an unordered variable's. It lets an ordered one turn out to be rough after all.
_ORDERED_REACH = 14.0  # From one end to the other, an ordered variable counts as so many mismatches.
_SMOOTHNESS_SPREAD = 1.5  # Ranges that users give are sometimes far too wide and sometimes irrelevant.
_NUGGET = 0.01
_NOISY_NUGGET = 0.3  # Where noise is known to be there. With less, a fit to few points takes it for roughness.
_NUGGET_SPREAD = 1.6  # Exact functions and very noisy ones are both within three spreads.
_LEAST_NUGGET = 1e-7  # Keeps the matrix positive definite in floating point.
_WIDEST_WEIGHT = 50.0  # Beyond this a correlation is zero, and a ratio of two would overflow.

# Resilient propagation (Riedmiller and Braun 1993), with its usual factors. It needs no line search.
_FIRST_STEP = 0.25
_STEP_GROWTH = 1.2
_STEP_SHRINKAGE = 0.5


class Prior(NamedTuple):
    metric: Metric
    nugget: float


class PriorFit:
    """The most probable prior, improved from call to call. Its coordinates are standard normal under the hyperprior."""

    def __init__(self, space: Space, is_noisy: bool = False) -> None:
        self._usual_nugget = _NOISY_NUGGET if is_noisy else _NUGGET
        sizes = space.variables.cardinalities
        is_ordered = space.is_ordered & (sizes > 2)
        usual = _TOTAL_MISMATCH / max(int((sizes > 1).sum()), 1)
        self._squared_spans = np.maximum(sizes - 1.0, 1.0) ** 2
        self._usual_mismatch = usual * np.where(is_ordered, _ORDERED_MISMATCH, 1.0)
        self._usual_reach = usual * np.where(is_ordered, _ORDERED_REACH, 0.0)
        self._coordinates = np.zeros(2 * len(sizes) + 2)

    @property
    def prior(self) -> Prior:
        own_mismatch, own_reach = self._coordinates[:-2].reshape(2, -1)
        common, nugget = self._coordinates[-2:]
        mismatch = self._usual_mismatch * np.exp(_OWN_SPREAD * own_mismatch + _COMMON_SPREAD * common)
        reach = self._usual_reach * np.exp(_SMOOTHNESS_SPREAD * own_reach + _COMMON_SPREAD * common)
        smoothness = np.minimum(reach, _WIDEST_WEIGHT) / self._squared_spans
        metric = Metric(np.minimum(mismatch, _WIDEST_WEIGHT), smoothness)
        return Prior(metric, self._usual_nugget * float(np.exp(_NUGGET_SPREAD * nugget)) + _LEAST_NUGGET)

    def improve(self, points: np.ndarray, values: np.ndarray, steps: int) -> Prior:
        """Climb the marginal likelihood times the hyperprior."""
        step_sizes = np.full(len(self._coordinates), _FIRST_STEP)
        last_signs = np.zeros(len(step_sizes))
        for _ in range(steps):
            check_deadline()
            gradient = self._gradient(points, values)
            signs = np.sign(gradient)
            has_turned = signs * last_signs < 0
            step_sizes[signs * last_signs > 0] *= _STEP_GROWTH
            step_sizes[has_turned] *= _STEP_SHRINKAGE
            signs[has_turned] = 0
            # The hyperprior alone has a curvature of 1, so the optimum is no further off than the gradient is long.
            self._coordinates += signs * np.minimum(step_sizes, np.abs(gradient))
            last_signs = signs
        return self.prior

    def _gradient(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        metric, nugget = self.prior
        matrix = correlations(points, points, metric)
        whitening = _whitening(matrix, nugget)
        precision = whitening.T @ whitening
        weights = precision @ values
        scale = max(values @ weights / len(values), np.finfo(float).tiny)
        # Twice the derivative of the log-likelihood in each entry of the matrix.
        by_entry = np.outer(weights, weights / scale) - precision
        by_weight = distance_gradient(points, by_entry * matrix)
        by_log_mismatch = -metric.mismatch * by_weight.mismatch
        by_log_reach = -metric.smoothness * by_weight.smoothness
        by_common = _COMMON_SPREAD * (by_log_mismatch.sum() + by_log_reach.sum())
        by_nugget = _NUGGET_SPREAD * nugget * np.trace(by_entry) / 2
        likelihood = [_OWN_SPREAD * by_log_mismatch, _SMOOTHNESS_SPREAD * by_log_reach, [by_common, by_nugget]]
        return np.concatenate(likelihood) - self._coordinates


def _whitening(matrix: np.ndarray, nugget: float) -> np.ndarray:
    """The inverse of the Cholesky factor of matrix + nugget I."""
    jitter = nugget
    while True:
        factor, failed = lapack.dpotrf(matrix + jitter * np.eye(len(matrix)), lower=True, overwrite_a=True)
        if not failed:
            return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        jitter *= 10


class Posterior(NamedTuple):
    """At x, the mean is `weights` times the correlations of x with the points. `fitted` is that at the points."""

    weights: np.ndarray
    scale: float
    fitted: np.ndarray


class GaussianProcess:
    """A prior with the points at which the function is known. More points cost N^2 each, and not N^3."""

    def __init__(self, prior: Prior, points: np.ndarray) -> None:
        self.metric, self.nugget = prior
        self.points = points
        self._whitening = _whitening(correlations(points, points, self.metric), self.nugget)

    def extend(self, new_points: np.ndarray) -> None:
        known = self.points.shape[1]
        self.points = np.concatenate([self.points, new_points], axis=1)
        new_rows = correlations(new_points, self.points, self.metric)
        explained = new_rows[:, :known] @ self._whitening.T
        corner = _whitening(new_rows[:, known:] - explained @ explained.T, self.nugget)
        whitening = np.zeros((self.points.shape[1],) * 2, order="F")
        whitening[:known, :known] = self._whitening
        whitening[known:, :known] = -corner @ (explained @ self._whitening)
        whitening[known:, known:] = corner
        self._whitening = whitening

    def posterior(self, values: np.ndarray) -> Posterior:
        whitened = self._whitening @ values
        weights = whitened @ self._whitening
        scale = max(whitened @ whitened / len(values), np.finfo(float).tiny)
        return Posterior(weights, scale, values - self.nugget * weights)

    def explained(self, rows: np.ndarray) -> np.ndarray:
        """Whiten rows of correlations with the points. The product of two such is what the data take off theirs."""
        return blas.dtrmm(1.0, self._whitening, rows.T, lower=True).T

    def fitted_variances(self) -> np.ndarray:
        """The posterior variance of the smooth function at each point, in units of the scale."""
        precisions = np.square(self._whitening).sum(axis=0)
        return np.maximum(self.nugget * (1 - self.nugget * precisions), 0.0)
