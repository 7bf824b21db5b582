"""Telling a changed function from a noisy one, by repeated readings at the same points."""

import math
from collections.abc import Sequence

Readings = Sequence[Sequence[float]]

# With three readings a side, Gaussian noise opens a gap of three times the widest range less than once in 1,000.
_GAP_IN_RANGES = 3
# Sums differ in their last digits between processors and between builds of BLAS.
_RELATIVE_ROUNDING = 1e-12


def differ_beyond_noise(old: Readings, new: Readings) -> bool:
    """Whether two sets of readings cannot be of one function.

    The noise is the widest range among the repeats at any one point. Without any, the values must agree.

    Parameters
    ----------
    old, new : sequence of sequences of float
        For each point, its repeated values. A failed evaluation is NaN.

    Returns
    -------
    bool

    Examples
    --------
    >>> differ_beyond_noise([[1, 1], [5, 5]], [[1, 1], [6, 6]])
    True
    >>> differ_beyond_noise([[1, 2], [5, 5]], [[1, 1], [6, 6]])
    False
    """
    if len(old) != len(new):
        return True
    fails_at_random = any(len(_kinds(repeats)) > 1 for repeats in [*old, *new])
    if not fails_at_random and list(map(_kinds, old)) != list(map(_kinds, new)):
        return True
    finite_old = [list(filter(math.isfinite, repeats)) for repeats in old]
    finite_new = [list(filter(math.isfinite, repeats)) for repeats in new]
    noise = max((max(repeats) - min(repeats) for repeats in finite_old + finite_new if repeats), default=0.0)
    for before, after in zip(finite_old, finite_new):
        if before and after:
            gap = max(min(after) - max(before), min(before) - max(after))
            if gap > _GAP_IN_RANGES * noise + _RELATIVE_ROUNDING * abs(before[0]):
                return True
    return False


def _kinds(repeats: Sequence[float]) -> set[str]:
    return {"finite" if math.isfinite(value) else str(value) for value in repeats}
