"""The draws of all models tried so far, weighted to stand for any new one.

A point's weight is its weight under the new model over the density of all draws together at it (the balance
heuristic of Veach and Guibas 1995). So the draws of a failed model remain as witnesses: they weigh nothing until a fit
begins to make the same mistake.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from pgeda._core.arrays import take
from pgeda.learning.factor_graphs.corrections import Correction
from pgeda.learning.factor_graphs.draws import Draws, Sampler, Weighted

_FADING = 0.7  # In each round an older model keeps this share of its draws,
_LEAST_KEPT = 1 / 16  # down to this share of a round's.


class Pool:
    """Densities are logs, and relative to the start model's weights."""

    def __init__(self, sampler: Sampler, rng: np.random.Generator) -> None:
        self._sampler = sampler
        self._rng = rng
        self._densities: list[Callable[[np.ndarray], np.ndarray]] = []
        self._draws: list[np.ndarray] = []
        self._far: list[Weighted] = []

    def add(self, correction: Correction, draws: Draws) -> None:
        points, progress, log_partition = draws.reached

        def density(points: np.ndarray) -> np.ndarray:
            logs = progress * correction(points) - log_partition
            if progress < 1:
                logs -= (1 - progress) * self._sampler.lead_of_start(points)
            return logs

        size = self._sampler.size
        self._draws = [older[:, : int(max(_FADING * older.shape[1], _LEAST_KEPT * size))] for older in self._draws]
        self._draws.append(take(points, self._rng.permutation(size)))  # Resampling leaves copies side by side.
        self._densities.append(density)
        if draws.far is not None and len(draws.far.log_weights):
            self._far.append(draws.far)

    def weighted(self) -> Weighted:
        """The far points are where no draw has been, so they keep their own weights, averaged over the rounds."""
        drawn = np.concatenate(self._draws, axis=1)
        parts = [math.log(own.shape[1]) + density(drawn) for own, density in zip(self._draws, self._densities)]
        far_weights = [far.log_weights - math.log(len(self._far)) for far in self._far]
        points = np.concatenate([drawn, *(far.points for far in self._far)], axis=1)
        return Weighted(points, np.concatenate([-logsumexp(parts, axis=0), *far_weights]))
