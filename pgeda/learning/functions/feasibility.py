"""Where a function fails or forbids: Bayesian logistic regression on the states.

A conjunction of settings and a linear budget, the two usual causes, are both linear in these features. The ridge
follows the evidence (MacKay 1992), so a true boundary becomes sharp, and failures that come at random are ignored.
"""

import numpy as np
from scipy.special import expit

from pgeda.models.space import Space

_MOST_THRESHOLDS = 8  # An ordered variable is coded by whether it has reached each of so many.
_MOST_FEATURES = 400  # A step of the fit takes features^2 x points.
_FIRST_RIDGE = 0.5
_RIDGE_RANGE = (1e-3, 100.0)  # From a boundary that is sharp to one in a hundred, to no dependence at all.
_INTERCEPT_RIDGE = 1e-3
_HALVINGS = 10  # Of a Newton step that overshoots.


class Feasibility:
    """`is_modelled` is False if the space has too many states for that. Feature 0 is the intercept."""

    def __init__(self, space: Space) -> None:
        sizes = space.variables.cardinalities
        counts = np.where(
            space.is_ordered, np.minimum(sizes - 1, _MOST_THRESHOLDS), np.where(sizes > 2, sizes, sizes - 1)
        )
        self.is_modelled = counts.sum() <= _MOST_FEATURES
        if not self.is_modelled:
            return
        self._variables = np.repeat(np.arange(len(sizes)), counts)
        ranks = np.concatenate([np.arange(count) for count in counts])
        own_sizes = sizes[self._variables]
        is_threshold = space.is_ordered[self._variables] | (own_sizes == 2)
        # A feature is 1 from its lowest state to its highest.
        self._lowest = np.where(is_threshold, (ranks + 1) * own_sizes // (counts[self._variables] + 1), ranks)
        self._highest = np.where(is_threshold, own_sizes, ranks)
        self._means = (np.minimum(self._highest, own_sizes - 1) - self._lowest + 1) / own_sizes
        self._weights = np.zeros(len(ranks) + 1)
        self._ridge = _FIRST_RIDGE
        self._covariance = np.zeros((len(self._weights),) * 2)

    def _features(self, points: np.ndarray) -> np.ndarray:
        states = points[self._variables].T
        is_on = (states >= self._lowest) & (states <= self._highest)
        return np.column_stack([np.ones(len(states)), is_on - self._means])

    def improve(self, points: np.ndarray, is_feasible: np.ndarray, steps: int) -> np.ndarray:
        """Take some steps of Newton's method. Returns the points' fitted log-odds of being feasible."""
        features = self._features(points)
        signs = np.where(is_feasible, 1.0, -1.0)
        for _ in range(steps):
            ridges = np.full(len(self._weights), self._ridge)
            ridges[0] = _INTERCEPT_RIDGE
            chances = expit(features @ self._weights)
            weighted = features * np.sqrt(chances * (1 - chances))[:, None]
            self._covariance = np.linalg.inv(weighted.T @ weighted + np.diag(ridges))
            step = self._covariance @ ((is_feasible - chances) @ features - ridges * self._weights)
            trials = self._weights + np.outer(0.5 ** np.arange(_HALVINGS), step)
            losses = np.logaddexp(0, -signs * (trials @ features.T)).sum(axis=1) + np.square(trials) @ ridges / 2
            self._weights = trials[losses.argmin()]
            well_determined = (1 - self._ridge * self._covariance.diagonal()[1:]).sum()
            squares = self._weights[1:] @ self._weights[1:]
            if squares > 0:
                self._ridge = float(np.clip(np.sqrt(self._ridge * max(well_determined, 0) / squares), *_RIDGE_RANGE))
        return features @ self._weights

    def log_odds(self, points: np.ndarray) -> np.ndarray:
        """Under the most probable weights. They are a sum over the variables."""
        return self._features(points) @ self._weights

    def log_chances(self, points: np.ndarray) -> np.ndarray:
        """ln P(feasible), moderated by the doubt about the weights."""
        features = self._features(points)
        variances = ((features @ self._covariance) * features).sum(axis=1)
        return -np.logaddexp(0, -(features @ self._weights) / np.sqrt(1 + np.pi / 8 * variances))
