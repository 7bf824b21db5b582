"""Values as a Gaussian process should see them. How bad the bad points are must not drown the good ones."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

_CLIFF = 1000  # A drop of so many times the range of all values above it is a penalty, and not a slope.
_FEWEST_ABOVE_A_CLIFF = 3  # Two values can be close by chance.


class Warped(NamedTuple):
    """`values` have a mean of 0 and a variance of 1. In the better half, the original is offset + unit * value."""

    values: np.ndarray
    offset: float
    unit: float


def warp(values: np.ndarray, squash: bool = True) -> Warped:
    """Standardize finite values. With `squash`, the worse half first become normal quantiles of their ranks."""
    size = float(np.abs(values).max()) or 1.0  # Squares of the values themselves could overflow.
    scaled = values / size
    ordered = np.sort(scaled)
    median = (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
    gains = scaled - median
    is_worse = gains < 0
    spread = float(np.sqrt(np.square(gains[~is_worse]).mean())) or float(gains.std()) or 1.0
    gains /= spread
    if squash:
        worse = scaled[is_worse]
        middle_ranks = (ordered.searchsorted(worse, "left") + ordered.searchsorted(worse, "right")) / 2
        gains[is_worse] = ndtri(middle_ranks / len(values))
    mean = float(gains.mean())
    deviation = float(gains.std()) or 1.0
    return Warped((gains - mean) / deviation, size * (median + spread * mean), size * spread * deviation)


def cliff(values: np.ndarray) -> float:
    """The highest finite value that lies below a cliff, such as a huge penalty, or -inf if none does."""
    halves = np.unique(values[np.isfinite(values)])[::-1] / 2  # Differences of halves cannot overflow.
    drops = halves[:-1] - halves[1:]
    is_cliff = drops / _CLIFF > halves[:1] - halves[:-1]
    is_cliff[: _FEWEST_ABOVE_A_CLIFF - 1] = False
    return 2 * float(halves[is_cliff.argmax() + 1]) if is_cliff.any() else -np.inf
