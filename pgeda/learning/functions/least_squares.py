"""Stepwise least squares on products of contrasts: a fitness model that finds its own interactions."""

from __future__ import annotations

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda._core.limits import check_limit
from pgeda._core.pacing import stretches
from pgeda._core.threads import one_thread
from pgeda.learning.regression.contrasts import Contrasts, Term, helmert, term_values
from pgeda.learning.regression.extensions import Residuals
from pgeda.learning.regression.stepwise import Estimates, Stepwise

_FIRST_ROUNDS = 20
_LATER_ROUNDS = 5  # A later fit starts from the terms of the last.
_MOST_TERMS = 2000  # A fit inverts a matrix of this order.
# Least squares needs more points than terms, and chance lets in fewer terms if each round adds few.
_POINTS_PER_TERM = 2
_POINTS_PER_NEW_TERM = 12

# The z^2 that a term needs: the more terms of its kind there are, the larger the z^2 that chance gives one of them.
_Z2_SUPPORTED = 4.0
_Z2_SHORT = 7.0  # It has one or two contrasts.
_Z2_LONG = 15.0

_RIDGE = 1e-6  # Terms can be collinear on the points at hand.
_ROUNDING = 1e-12  # The share of the values' variance below which a fit is exact.
_TINY = 1e-100  # It keeps 0 / 0 away.

# In the units of `WORK_PER_CALL`: one multiplication in a matrix product, and making one float of a large array.
_WORK_PER_PRODUCT = 0.02
_WORK_PER_FLOAT = 5

_CONSTANT: Term = ()


def _gram_matrix(features: np.ndarray) -> np.ndarray:
    """features @ features.T, in stretches."""
    gram = np.empty((len(features), len(features)))
    for rows in stretches(len(features), _WORK_PER_PRODUCT * features.size):
        earlier = slice(rows.start)
        gram[rows, rows] = features[rows] @ features[rows].T  # numpy sees the symmetry, and does half the work.
        gram[rows, earlier] = features[rows] @ features[earlier].T
        gram[earlier, rows] = gram[rows, earlier].T
    return gram


class _LeastSquares:
    """The regression of some values on terms."""

    estimates: Estimates

    def __init__(self, contrasts: Contrasts, points: np.ndarray, values: np.ndarray) -> None:
        self.contrasts = contrasts
        self._contrast_values = contrasts.at(points)
        self._values = values
        self._errors = values

    @property
    def is_exact(self) -> bool:
        return self._errors.var() <= _ROUNDING * self._values.var()

    def fit(self, terms: list[Term]) -> None:
        features = term_values(self._contrast_values, terms)
        gram = _gram_matrix(features) + _RIDGE * np.eye(len(terms))
        check_deadline()
        inverse = np.linalg.inv(gram)
        check_deadline()
        weights = inverse @ (features @ self._values)
        self._errors = self._values - weights @ features
        degrees_of_freedom = max(len(self._values) - len(terms), 1)
        noise = self._errors @ self._errors / degrees_of_freedom + _ROUNDING * self._values.var() + _TINY
        self.estimates = Estimates(terms, weights, noise * inverse)

    def residuals(self) -> Residuals:
        errors = self._contrast_values * self._errors
        return Residuals(self._contrast_values, errors, errors**2, _TINY)

    def estimates_with(self, term: Term) -> list[Estimates]:
        return [self.estimates]

    def room_for(self, candidates: list[Term]) -> list[Term]:
        most_terms = min(len(self._values) // _POINTS_PER_TERM, _MOST_TERMS)
        room = max(most_terms - len(self.estimates.position), 0)
        return candidates[: min(room, len(self._values) // _POINTS_PER_NEW_TERM)]

    def needed_z2(self, order: int, is_supported: bool) -> float:
        if is_supported:
            return _Z2_SUPPORTED
        return _Z2_SHORT if order <= 2 else _Z2_LONG


class StepwiseFit:
    """Called with a population, it returns the estimates. Each `fit` starts from the terms of the last."""

    def __init__(self, cardinalities: np.ndarray) -> None:
        check_limit("states in a stepwise surrogate", (cardinalities - 1).sum(), _MOST_TERMS // 2)
        self.terms = [_CONSTANT]
        self.weights = np.zeros(1)
        self._contrasts = Contrasts([helmert(states) for states in cardinalities.tolist()])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        estimates = np.zeros(points.shape[1])
        for part in stretches(len(estimates), _WORK_PER_FLOAT * (len(self._contrasts) + len(self.terms))):
            contrast_values = self._contrasts.at(points[:, part])
            estimates[part] = self.weights @ term_values(contrast_values, self.terms)
        return estimates

    @one_thread()
    def fit(self, points: np.ndarray, values: np.ndarray) -> StepwiseFit:
        unit = float(np.abs(values).max()) or 1.0  # Squares of the values themselves could overflow.
        regression = _LeastSquares(self._contrasts, points, values / unit)
        search = Stepwise(regression, self.terms, [_CONSTANT], max_order=len(points))
        for _ in range(_FIRST_ROUNDS if len(self.terms) == 1 else _LATER_ROUNDS):
            if regression.is_exact or not search.grow():
                break
        self.terms = list(search.terms)
        self.weights = regression.estimates.weights * unit
        return self
