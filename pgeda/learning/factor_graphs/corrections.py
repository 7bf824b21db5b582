"""A correction to a model's log weights: a weighted sum of products of up to three centred state indicators.

A fit evaluates thousands of such terms at tens of thousands of points, hundreds of times. So the kernels work in
float32, on tiles of points that stay in the cache.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgeda._core.compiled import inlined, reordering
from pgeda._core.pacing import WORK_PER_CALL, slices
from pgeda.learning.factor_graphs.rows import Rows
from pgeda.learning.regression.contrasts import ONE, Contrasts, Term, padded
from pgeda.models.terms import Terms

LARGEST_ORDER = 3  # Products of four gained nothing on held-out rows.
_WORK_PER_TERM = 0.07  # At one point, in table look-ups.
_TILE = 256
LEAST_MASS = 1e-15  # A smaller one counts for nothing, and its products would be denormal floats, which are slow.


class Indicators(Contrasts):
    """Whether a variable has a state, less the share of rows that do. A bit needs only one of its two."""

    def __init__(self, rows: Rows) -> None:
        tables = []
        states = []
        for variable, size in enumerate(rows.variables.cardinalities.tolist()):
            indicated = np.arange(size) if size > 2 else np.arange(1, size)
            tables.append(np.eye(size)[indicated] - rows.shares(variable)[indicated, None])
            states.append(indicated)
        super().__init__(tables)
        self.state = np.concatenate(states).astype(rows.points.dtype)
        self.share = -np.concatenate([table.min(axis=1) for table in tables]).astype(np.float32)


@inlined
def _fill_tile(
    variable: np.ndarray, state: np.ndarray, share: np.ndarray, points: np.ndarray, first: int, tile: np.ndarray
) -> None:
    for contrast in range(len(variable)):
        states = points[variable[contrast], first : first + _TILE]
        wanted = state[contrast]
        mean = share[contrast]
        for lane in range(len(states)):
            tile[contrast, lane] = np.float32(states[lane] == wanted) - mean


@reordering
def _add_terms(
    indicators: tuple[np.ndarray, np.ndarray, np.ndarray],
    terms: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    firsts: np.ndarray,
    tile: np.ndarray,
    totals: np.ndarray,
) -> None:
    for first in firsts:
        _fill_tile(*indicators, points, first, tile)
        total = totals[first:]
        for term in range(len(terms)):
            weight = weights[term]
            left = tile[terms[term, 0]]
            right = tile[terms[term, 1]]
            if weight == 0:
                continue
            if terms[term, 2] == ONE:
                for lane in range(_TILE):
                    total[lane] += weight * left[lane] * right[lane]
            else:
                third = tile[terms[term, 2]]
                for lane in range(_TILE):
                    total[lane] += weight * left[lane] * right[lane] * third[lane]


@reordering
def _add_moments(
    indicators: tuple[np.ndarray, np.ndarray, np.ndarray],
    terms: np.ndarray,
    masses: np.ndarray,
    points: np.ndarray,
    firsts: np.ndarray,
    tile: np.ndarray,
    squared: bool,
    moments: np.ndarray,
) -> None:
    for first in firsts:
        _fill_tile(*indicators, points, first, tile)
        if squared:
            for contrast in range(len(tile)):
                for lane in range(_TILE):
                    tile[contrast, lane] *= tile[contrast, lane]
        mass = masses[first:]
        for term in range(len(terms)):
            left = tile[terms[term, 0]]
            right = tile[terms[term, 1]]
            total = np.float32(0)
            if terms[term, 2] == ONE:
                for lane in range(_TILE):
                    total += mass[lane] * left[lane] * right[lane]
            else:
                third = tile[terms[term, 2]]
                for lane in range(_TILE):
                    total += mass[lane] * left[lane] * right[lane] * third[lane]
            moments[term] += total


class Features:
    """Some terms, ready to be evaluated."""

    def __init__(self, indicators: Indicators, terms: list[Term]) -> None:
        self.indicators = indicators
        self.terms = terms
        self._members = padded(terms, LARGEST_ORDER)
        self._arrays = (indicators.variable, indicators.state, indicators.share)
        self._tile = np.ones((len(indicators) + 1, _TILE), np.float32)  # Its last row is the contrast ONE.
        self.work_per_point = _WORK_PER_TERM * (len(terms) + len(indicators))

    def _calls(self, size: int) -> Iterator[np.ndarray]:
        """The first points of the tiles that each call takes."""
        firsts = np.arange(0, size, _TILE)
        tiles_per_call = max(int(WORK_PER_CALL / (_TILE * self.work_per_point)), 1)
        return (firsts[part] for part in slices(len(firsts), tiles_per_call))

    def sums(self, weights: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The weighted sum of the terms, at each point."""
        size = points.shape[1]
        totals = np.zeros(size + _TILE, np.float32)
        for firsts in self._calls(size):
            _add_terms(self._arrays, self._members, weights.astype(np.float32), points, firsts, self._tile, totals)
        return totals[:size].astype(np.float64)

    def moments(self, points: np.ndarray, masses: np.ndarray, squared: bool = False) -> np.ndarray:
        """Each term, or its square, summed over points of given masses."""
        whole_tiles = np.zeros(len(masses) + _TILE, np.float32)
        whole_tiles[: len(masses)] = np.where(masses > LEAST_MASS, masses, 0.0)
        moments = np.zeros(len(self.terms))
        for firsts in self._calls(len(masses)):
            _add_moments(self._arrays, self._members, whole_tiles, points, firsts, self._tile, squared, moments)
        return moments


@dataclass(frozen=True, eq=False)
class Correction:
    """Called with a population, it returns its value at each point."""

    features: Features
    weights: np.ndarray

    @classmethod
    def none(cls, indicators: Indicators) -> Correction:
        return cls(Features(indicators, []), np.zeros(0))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self.features.sums(self.weights, points)

    def scaled(self, share: float) -> Correction:
        return Correction(self.features, share * self.weights)

    @cached_property
    def tables(self) -> Terms:
        return self.features.indicators.tables_of(self.features.terms, self.weights)
