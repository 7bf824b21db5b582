"""Points with their values, as the loop's parts receive them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import take


class Population(NamedTuple):
    """Points with their values, as a replacement receives them.

    Attributes
    ----------
    points : ndarray
        State indices, with a column for each point. `x` has a row for each.
    values : ndarray
        One for each point. Larger is better, also under `minimize`.
    estimated : ndarray of bool
        Which values came from a surrogate.
    """

    points: np.ndarray
    values: np.ndarray
    estimated: np.ndarray

    @classmethod
    def evaluated(cls, points: np.ndarray, values: np.ndarray) -> Population:
        return cls(points, values, np.zeros(len(values), bool))

    @classmethod
    def guessed(cls, points: np.ndarray, values: np.ndarray) -> Population:
        return cls(points, values, np.ones(len(values), bool))

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def x(self) -> np.ndarray:
        """The points as an (N, n) int64 array."""
        return self.points.T.astype(np.int64)

    @property
    def best_evaluated(self) -> float:
        return self.values[~self.estimated].max()

    def joined(self, other: Population) -> Population:
        return Population(*(np.concatenate(parts, axis=-1) for parts in zip(self, other)))

    def subset(self, chosen: np.ndarray) -> Population:
        return Population(take(self.points, chosen), self.values[chosen], self.estimated[chosen])

    def copy(self) -> Population:
        """One that may be changed in place. The archive shares the arrays of a population that was just evaluated."""
        return Population(self.points.copy(), self.values.copy(), self.estimated.copy())
