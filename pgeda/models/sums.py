"""Bounds on weighted sums: the one compact form of linear, counting and all-different constraints.

A literal is a variable with one of its states. Each row adds up the weights of its literals that hold at a point.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.pacing import stretches

if TYPE_CHECKING:
    from collections.abc import Sequence

# Whole numbers are exact. Any other may be off by this share, so that 0.1 + 0.2 is at most 0.3, and so are three thirds
# from a grid of twelve digits.
_RELATIVE_ROUNDING = 1e-10
_RELATIVE_ADDITION_ERROR = 1e-15
_LARGEST_EXACT_SUM = 2.0**53
_WORK_PER_LITERAL = 4


class Sums(NamedTuple):
    """Row r has the literals start[r]:start[r + 1], and asks for lower[r] <= its sum <= upper[r].

    A row has no literal twice and none of weight 0, and may have none at all. A bound may be infinite.
    """

    start: np.ndarray
    variable: np.ndarray
    state: np.ndarray
    weight: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Sums]) -> Sums:
        """The rows of all parts. There may be none."""
        whole = np.zeros(0, np.int64)
        real = np.zeros(0)
        return cls(
            start=offsets(np.concatenate([whole, *(np.diff(part.start) for part in parts)])),
            variable=np.concatenate([whole, *(part.variable for part in parts)]),
            state=np.concatenate([whole, *(part.state for part in parts)]),
            weight=np.concatenate([real, *(part.weight for part in parts)]),
            lower=np.concatenate([real, *(part.lower for part in parts)]),
            upper=np.concatenate([real, *(part.upper for part in parts)]),
        )

    @property
    def rows(self) -> int:
        return len(self.lower)

    @property
    def row(self) -> np.ndarray:
        """Of each literal."""
        return np.repeat(np.arange(self.rows), np.diff(self.start))

    @property
    def slack(self) -> np.ndarray:
        """For each row, by how much rounding may take its sum past a bound."""
        sizes = np.abs(self.weight)
        bounds = np.abs([self.lower, self.upper])
        largest_fraction = np.where(bounds != np.floor(bounds), bounds, 0.0).max(axis=0)
        np.maximum.at(largest_fraction, self.row, np.where(sizes != np.floor(sizes), sizes, 0.0))
        most = np.bincount(self.row, sizes, self.rows)
        is_exact = (largest_fraction == 0) & (most < _LARGEST_EXACT_SUM)
        return np.where(is_exact, 0.0, _RELATIVE_ROUNDING * largest_fraction + _RELATIVE_ADDITION_ERROR * most)

    def totals(self, points: np.ndarray) -> np.ndarray:
        """Each row's sum at each point of a population."""
        totals = np.zeros((self.rows, points.shape[1]))
        has_literals = np.diff(self.start) > 0
        for part in stretches(points.shape[1], _WORK_PER_LITERAL * len(self.weight)):
            holding = np.where(points[self.variable, part] == self.state[:, None], self.weight[:, None], 0.0)
            if len(holding):
                totals[has_literals, part] = np.add.reduceat(holding, self.start[:-1][has_literals])
        return totals

    def hold(self, points: np.ndarray) -> np.ndarray:
        """Whether each point of a population meets every row."""
        return self.are_met_by(self.totals(points))

    def are_met_by(self, totals: np.ndarray) -> np.ndarray:
        slack = self.slack
        return ((totals >= (self.lower - slack)[:, None]) & (totals <= (self.upper + slack)[:, None])).all(axis=0)


NO_SUMS: Sums = Sums.joined([])
