"""Size limits, checked before memory is taken, and the checks of numeric arguments."""

import math
from numbers import Integral, Real

import numpy as np

from pgeda.models.errors import InputError, TooLargeError

MAX_VARIABLES = 10_000_000
MAX_STATES = 65_536
MAX_TABLE_ENTRIES = 2**26
MAX_POPULATION_ENTRIES = 2**32
MAX_FILE_CHARACTERS = 2**29
MAX_COLUMN_STATES = 1_000
MAX_LEARNED_VARIABLES = 10_000
MEMORY_LIMIT = 2**31


def check_limit(what: str, amount: float, limit: float) -> None:
    if amount > limit:
        shown = f"{int(amount):,}" if amount < 1e24 else "over 1e24"
        raise TooLargeError(f"{what}: {shown} is past the limit of {int(limit):,}")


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
