"""Stepwise least squares on products of contrasts: a fitness model that finds its own interactions.

A variable with r states has r - 1 contrasts, and a term is a product of contrasts of different variables. Each round
adds the terms that follow the residuals, fits all weights, and drops the terms whose weight is not significant.
Significance is z^2, the square of an estimate over its standard error.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import TypeAlias

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda._core.limits import check_limit
from pgeda._core.pacing import stretches
from pgeda._core.threads import one_thread
from pgeda.learning.factor_graphs.interactions import helmert

Term: TypeAlias = tuple[int, ...]  # The numbers of its contrasts, ascending. The empty term is the constant.

_FIRST_ROUNDS = 20
_LATER_ROUNDS = 5  # A later fit starts from the terms of the last.
_MOST_TERMS = 2000  # A fit inverts a matrix of this order.
# Least squares needs more points than terms, and chance lets in fewer terms if each round adds few.
_POINTS_PER_TERM = 2
_POINTS_PER_NEW_TERM = 12

# The z^2 that a term needs: the more terms of its kind there are, the larger the z^2 that chance gives one of them.
_Z2_SUPPORTED = 4.0  # Each of its pairs is in another term.
_Z2_SHORT = 7.0  # It has one or two contrasts.
_Z2_LONG = 15.0

_RIDGE = 1e-6  # Terms can be collinear on the points at hand.
_ROUNDING = 1e-12  # The share of the values' variance below which a fit is exact.
_TINY = 1e-300  # It keeps 0 / 0 away.

# In the units of `WORK_PER_CALL`: one multiplication in a matrix product, and making one float of a large array.
_WORK_PER_PRODUCT = 0.02
_WORK_PER_FLOAT = 5


def _term_values(contrasts: np.ndarray, terms: Sequence[Term]) -> np.ndarray:
    """A row for each term, from a row for each contrast."""
    rows = np.empty((len(terms), contrasts.shape[1]))
    for row, term in zip(rows, terms):
        check_deadline()
        contrasts[list(term)].prod(axis=0, out=row)
    return rows


def _gram_matrix(features: np.ndarray) -> np.ndarray:
    """features @ features.T, in stretches."""
    gram = np.empty((len(features), len(features)))
    for rows in stretches(len(features), _WORK_PER_PRODUCT * features.size):
        earlier = slice(rows.start)
        gram[rows, rows] = features[rows] @ features[rows].T  # numpy sees the symmetry, and does half the work.
        gram[rows, earlier] = features[rows] @ features[earlier].T
        gram[earlier, rows] = gram[rows, earlier].T
    return gram


class StepwiseFit:
    """Called with a population, it returns the estimates. Each `fit` starts from the terms of the last."""

    def __init__(self, cardinalities: np.ndarray) -> None:
        self.terms: list[Term] = [()]
        self.weights = np.zeros(1)
        self._variable_of = np.repeat(np.arange(len(cardinalities)), cardinalities - 1).tolist()
        check_limit("states in a stepwise surrogate", len(self._variable_of), _MOST_TERMS // 2)
        self._contrast_tables = [helmert(states).T for states in cardinalities.tolist()]

    def _contrasts(self, points: np.ndarray) -> np.ndarray:
        """A row for each contrast, with its value at each point."""
        rows = []
        for table, states in zip(self._contrast_tables, points):
            check_deadline()
            rows.append(table[:, states])
        return np.concatenate(rows)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        estimates = np.zeros(points.shape[1])
        for part in stretches(len(estimates), _WORK_PER_FLOAT * len(self._variable_of)):
            contrasts = self._contrasts(points[:, part])
            for term, weight in zip(self.terms, self.weights):
                check_deadline()
                estimates[part] += weight * contrasts[list(term)].prod(axis=0)
        return estimates

    def _fit_weights(self, contrasts: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the residuals, and each term's z^2."""
        features = _term_values(contrasts, self.terms)
        gram = _gram_matrix(features) + _RIDGE * np.eye(len(features))
        check_deadline()
        covariance = np.linalg.inv(gram)
        check_deadline()
        self.weights = covariance @ (features @ values)
        residuals = values - self.weights @ features
        degrees_of_freedom = max(len(values) - len(features), 1)
        noise = residuals @ residuals / degrees_of_freedom + _ROUNDING * values.var() + _TINY
        return residuals, self.weights**2 / (noise * covariance.diagonal())

    def _needed_z2(self, terms: list[Term]) -> np.ndarray:
        terms_with_pair = Counter(pair for term in self.terms for pair in combinations(term, 2))
        present = set(self.terms)

        def needed(term: Term) -> float:
            check_deadline()
            itself = 1 if term in present else 0
            if len(term) > 1 and all(terms_with_pair[pair] > itself for pair in combinations(term, 2)):
                return _Z2_SUPPORTED
            return _Z2_SHORT if len(term) <= 2 else _Z2_LONG

        return np.array([needed(term) for term in terms])

    def _stems(self) -> list[Term]:
        """What a new term may extend by one contrast: a contrast, a term, or a term less one contrast."""
        stems = set(self.terms)
        stems.update((contrast,) for contrast in range(len(self._variable_of)))
        for term in self.terms:
            if term:
                stems.update(combinations(term, len(term) - 1))
        return sorted(stems)

    def _extensions(self, contrasts: np.ndarray, residuals: np.ndarray) -> dict[Term, float]:
        """The z^2 of the score test, for each extension of a stem that has a chance."""
        all_stems = self._stems()
        squared_contrasts = contrasts**2
        found = {}
        work_per_stem = 2 * _WORK_PER_PRODUCT * contrasts.size + _WORK_PER_FLOAT * len(residuals)
        for part in stretches(len(all_stems), work_per_stem):
            stems = all_stems[part]
            weighted = _term_values(contrasts, stems) * residuals
            z2 = (weighted @ contrasts.T) ** 2 / (weighted**2 @ squared_contrasts.T + _TINY)
            for row, contrast in np.argwhere(z2 > _Z2_SUPPORTED).tolist():
                check_deadline()
                stem = stems[row]
                if self._variable_of[contrast] not in [self._variable_of[other] for other in stem]:
                    found[tuple(sorted((*stem, contrast)))] = z2[row, contrast]
        return found

    def _candidates(self, contrasts: np.ndarray, residuals: np.ndarray) -> list[Term]:
        """The new terms that follow the residuals closely enough, the best first."""
        z2 = self._extensions(contrasts, residuals)
        present = set(self.terms)
        new = [term for term in z2 if term not in present]
        margins = np.array([z2[term] for term in new]) / self._needed_z2(new)
        return [new[index] for index in np.argsort(-margins, kind="stable") if margins[index] > 1]

    @one_thread()
    def fit(self, points: np.ndarray, values: np.ndarray) -> StepwiseFit:
        contrasts = self._contrasts(points)
        unit = float(np.abs(values).max()) or 1.0  # Squares of the values themselves could overflow.
        values = values / unit
        most_terms = min(len(values) // _POINTS_PER_TERM, _MOST_TERMS)
        most_new_terms = len(values) // _POINTS_PER_NEW_TERM
        rounds = _FIRST_ROUNDS if len(self.terms) == 1 else _LATER_ROUNDS

        residuals, _ = self._fit_weights(contrasts, values)
        for _round in range(rounds):
            if residuals.var() <= _ROUNDING * values.var():
                break
            room = max(most_terms - len(self.terms), 0)
            self.terms += self._candidates(contrasts, residuals)[: min(most_new_terms, room)]
            _, z2 = self._fit_weights(contrasts, values)
            is_significant = z2 > self._needed_z2(self.terms)
            self.terms = [term for term, stays in zip(self.terms, is_significant) if stays or term == ()]
            residuals, _ = self._fit_weights(contrasts, values)
        self.weights *= unit
        return self
