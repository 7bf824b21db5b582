"""Stepwise least squares on products of contrasts: a fitness model that finds its own interactions."""

from collections import Counter
from itertools import combinations

import numpy as np

from pgeda._core.limits import check_limit
from pgeda.learning.factor_graphs.interactions import helmert

_ROUNDS, _MOST_TERMS = 20, 2000
# The z^2 that a term needs. It is supported if each of its pairs is in another term, and such terms are few.
_SHORT, _SUPPORTED, _LONG = 7.0, 4.0, 15.0


class StepwiseFit:
    """Each `fit` starts from the terms of the last. A term is a tuple of rows of the contrast matrix."""

    def __init__(self, cardinalities: np.ndarray) -> None:
        self.contrasts = [helmert(states).T for states in cardinalities.tolist()]
        self.owner = np.repeat(np.arange(len(cardinalities)), cardinalities - 1).tolist()
        check_limit("states in a stepwise surrogate", len(self.owner), _MOST_TERMS // 2)
        self.terms: list[tuple[int, ...]] = [()]
        self.weights = np.zeros(1)

    def _columns(self, points: np.ndarray) -> np.ndarray:
        return np.concatenate([own[:, row] for own, row in zip(self.contrasts, points)])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        columns = self._columns(points)
        return sum(weight * columns[list(term)].prod(axis=0) for term, weight in zip(self.terms, self.weights))  # type: ignore[return-value]

    def _solve(self, columns: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit the weights. Returns the residuals, and each term's z^2."""
        features = np.array([columns[list(term)].prod(axis=0) for term in self.terms])
        covariance = np.linalg.inv(features @ features.T + 1e-6 * np.eye(len(features)))
        self.weights = covariance @ (features @ values)
        residuals = values - self.weights @ features
        noise = residuals @ residuals / max(len(values) - len(features), 1) + 1e-12 * values.var() + 1e-300
        return residuals, self.weights**2 / (noise * covariance.diagonal())

    def _needed(self, terms: list[tuple[int, ...]]) -> np.ndarray:
        support = Counter(pair for term in self.terms for pair in combinations(term, 2))
        known = set(self.terms)

        def level(term: tuple[int, ...]) -> float:
            if len(term) > 1 and all(support[pair] > (term in known) for pair in combinations(term, 2)):
                return _SUPPORTED
            return _SHORT if len(term) <= 2 else _LONG

        return np.array([level(term) for term in terms])

    def _candidates(self, columns: np.ndarray, residuals: np.ndarray) -> list[tuple[int, ...]]:
        """Extensions by one contrast of a term, or of a term less one, that follow the residuals; the best first."""
        known = set(self.terms)
        contexts = sorted(
            known.union(((row,) for row in range(len(columns))), *(combinations(t, len(t) - 1) for t in known if t))
        )
        features = np.array([columns[list(context)].prod(axis=0) for context in contexts]) * residuals
        scores, found = (features @ columns.T) ** 2 / (features**2 @ (columns**2).T + 1e-300), {}
        for context, row in np.argwhere(scores > _SUPPORTED).tolist():
            if self.owner[row] not in [self.owner[other] for other in contexts[context]]:
                found[tuple(sorted((*contexts[context], row)))] = scores[context, row]
        new = [term for term in found if term not in known]
        ratios = np.array([found[term] for term in new]) / self._needed(new)
        return [new[index] for index in np.argsort(-ratios, kind="stable") if ratios[index] > 1]

    def fit(self, points: np.ndarray, values: np.ndarray) -> "StepwiseFit":
        columns, room = self._columns(points), min(len(values) // 2, _MOST_TERMS)
        values = values / (unit := float(np.abs(values).max()) or 1.0)
        residuals = self._solve(columns, values)[0]
        for _ in range(_ROUNDS if len(self.terms) == 1 else _ROUNDS // 4):
            if residuals.var() <= 1e-12 * values.var():
                break
            self.terms += self._candidates(columns, residuals)[: min(len(values) // 12, max(room - len(self.terms), 0))]
            stays = self._solve(columns, values)[1] > self._needed(self.terms)
            self.terms = [term for term, kept in zip(self.terms, stays) if kept or not term]
            residuals = self._solve(columns, values)[0]
        self.weights *= unit
        return self
