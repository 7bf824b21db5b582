"""Checks of arguments. Each names the argument and its value in the error."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from pgeda._core.errors import InputError

_LARGEST_INDEX = 2**62  # A float below this converts to int64 without overflow.


def whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def real_number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    if isinstance(value, Real) and math.isfinite(value) and least <= float(value) <= most:
        return float(value)
    if least == -math.inf:
        span = ""
    elif most == math.inf:
        span = f" of at least {least:g}"
    else:
        span = f" from {least:g} to {most:g}"
    raise InputError(f"{name} must be a finite number{span}, not {value!r}")


def random_generator(seed: int | np.random.Generator | None) -> np.random.Generator:
    """numpy's generator for a user's seed."""
    if isinstance(seed, Real | str):
        whole_number("seed", seed, 0)
    return np.random.default_rng(seed)


def one_of(name: str, value: object, choices: Iterable[object]) -> None:
    options = list(choices)
    if value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(str, options))}, not {value!r}")


def index_array(what: str, values: ArrayLike) -> np.ndarray:
    """`values` as int64, refusing fractions and text."""
    array = np.asarray(values)
    if array.dtype.kind in "iub":
        return array.astype(np.int64, copy=False)
    if array.dtype.kind == "f":
        is_whole = (np.abs(array) < _LARGEST_INDEX) & (array == np.floor(array))
        if is_whole.all():
            return array.astype(np.int64)
    raise InputError(f"{what} must be whole numbers, not {np.array2string(array, threshold=12)}")


def require_distinct(what: str, items: Iterable[Hashable]) -> None:
    for item, count in Counter(items).items():
        if count > 1:
            raise InputError(f"{what}: {item!r} occurs {count} times")
