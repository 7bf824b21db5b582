"""Have Gibbs chains mixed? Split R-hat, and the effective sample size by batch means.

Both are taken of the indicator of each state of each variable. An indicator is its own square, so only means are
needed, and no draw is stored. Cut each chain into halves of L draws. With W the mean variance within a half and B
the variance between the halves' means, R-hat^2 = (W + B) / W * (L - 1) / L. The effective sample size is the
indicator's variance over the variance of its mean, which the means of batches of draws estimate.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda.models.variables import Variables

FEWEST_DRAWS = 4  # A half with one draw has no variance.
_FEWEST_PAIRS = 16  # Few chains are cut finer than halves, until there are so many pairs of batches in all.
_LARGEST_BYTE = 255
_LEAST_VARIANCE = 1e-12  # Below it an indicator is constant but for rounding.


class Diagnostics(NamedTuple):
    """For each variable, the figures of its worst state."""

    r_hat: np.ndarray
    effective_sample_size: np.ndarray


class BatchMeans:
    """Cuts the draws of each chain into an even number of batches. Draws that are left over are the first ones."""

    def __init__(self, variables: Variables, chains: int, draws: int) -> None:
        self._chains = chains
        self._draws = draws
        self._batches = 2 * min(math.ceil(_FEWEST_PAIRS / chains), draws // 2)
        self._length = draws // self._batches
        self._state_start = offsets(variables.cardinalities)[:-1]
        # An indicator's variable and state.
        self._variable = np.repeat(np.arange(len(variables)), variables.cardinalities)
        states = np.arange(len(self._variable)) - self._state_start[self._variable]
        self._state = states.astype(variables.dtype)[:, None]

    def sums(self, draws: Iterable[np.ndarray]) -> np.ndarray:
        """Three rows of sums over some chains, of each one's mean, mean squared batch and mean squared half."""
        left_over = self._draws - self._batches * self._length
        counts: list[np.ndarray] = []
        for draw, points in enumerate(draws, -left_over):
            if draw < 0:
                continue
            in_batch = draw % self._length
            if in_batch == 0:
                counts.append(np.zeros((len(self._variable), points.shape[1]), np.uint32))
                recent = np.zeros(counts[-1].shape, np.uint8)  # Bytes add several times as fast.
            recent += (points[self._variable] == self._state).view(np.uint8)
            if (in_batch + 1) % _LARGEST_BYTE == 0 or in_batch + 1 == self._length:
                counts[-1] += recent
                recent[:] = 0
        batch_means = np.array(counts) / self._length  # Its axes are the batch, the indicator and the chain.
        half_means = batch_means.reshape(2, -1, *batch_means.shape[1:]).mean(axis=1)
        powers = (batch_means, batch_means**2, half_means**2)
        return np.array([power.mean(axis=0).sum(axis=1) for power in powers])

    def diagnostics(self, sums: list[np.ndarray]) -> Diagnostics:
        """From the `sums` of all groups of chains."""
        mean, batch_square, half_square = np.sum(sums, axis=0) / self._chains
        halves = 2 * self._chains
        half_length = self._batches * self._length // 2
        variance = mean - mean**2
        within = np.maximum(mean - half_square, 0.0)
        between = np.maximum(half_square - mean**2, 0.0) * halves / (halves - 1)
        between_batches = np.maximum(batch_square - mean**2, 0.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            r_hat = np.sqrt((within + between) / within * (half_length - 1) / half_length)
            effective = (self._batches * self._chains - 1) * variance / between_batches

        varies = variance > _LEAST_VARIANCE
        r_hat = np.where(varies, r_hat, 1.0)
        effective = np.minimum(np.where(varies, effective, np.inf), self._chains * self._draws)
        return Diagnostics(
            np.maximum.reduceat(r_hat, self._state_start), np.minimum.reduceat(effective, self._state_start)
        )

    def discrepancy(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For each variable, by how many standard errors the means of two equal groups differ, from their `sums`."""
        group = self._chains / 2
        means, _, half_squares = np.stack([first, second], axis=1) / group
        # A chain's mean varies no more than that of its half. A state that is seldom seen may be off by a visit.
        variance = (half_squares - means**2).sum(axis=0) + 1 / self._draws**2
        scores = np.abs(means[0] - means[1]) / np.sqrt(variance / group)
        return np.maximum.reduceat(scores, self._state_start)
