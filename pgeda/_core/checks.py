"""Checks of arguments. Each names the argument and its value in the error."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from pgeda._core.errors import InputError


def whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def real_number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    if not isinstance(value, Real) or not math.isfinite(value) or not least <= float(value) <= most:
        span = f" from {least:g} to {most:g}" if most < math.inf else f" of at least {least:g}"
        raise InputError(f"{name} must be a finite number{span if least > -math.inf else ''}, not {value!r}")
    return float(value)


def random_generator(seed: int | np.random.Generator | None) -> np.random.Generator:
    """numpy's generator for a user's seed."""
    if isinstance(seed, Real | str):
        whole_number("seed", seed, 0)
    return np.random.default_rng(seed)


def one_of(name: str, value: object, choices: object) -> None:
    options = list(choices)  # type: ignore[call-overload]
    if value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(str, options))}, not {value!r}")


def index_array(what: str, values: Any) -> np.ndarray:
    """`values` as int64, refusing fractions and text."""
    array = np.asarray(values)
    if array.dtype.kind in "iub":
        return array.astype(np.int64, copy=False)
    if array.dtype.kind == "f" and (np.abs(array) < 2**62).all() and (array == np.floor(array)).all():
        return array.astype(np.int64)
    raise InputError(f"{what} must be whole numbers, not {np.array2string(array, threshold=12)}")


def require_distinct(what: str, items: Iterable[Hashable]) -> None:
    for item, count in Counter(items).items():
        if count > 1:
            raise InputError(f"{what}: {item!r} occurs {count} times")
