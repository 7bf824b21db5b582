"""The kinds of variable in a named space, and the matching of a user's values to their states."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real as RealNumber

import numpy as np

from pgeda._core.checks import real_number, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_STATES, check_limit

_GRID_DIGITS = 12  # A grid shows 0.3 and not 0.30000000000000004, and survives a spreadsheet's 15 digits.
_END_ROUNDING = 0.01  # Of a step: a value that was written down with few digits may lie so far past an end.


@dataclass(frozen=True)
class Ordered:
    """Levels that have an order, so that neighbours are expected to behave alike.

    Parameters
    ----------
    levels : iterable of hashable
        From the lowest to the highest.

    Examples
    --------
    >>> import pgeda
    >>> space = {"size": pgeda.Ordered(["S", "M", "L"])}
    >>> pgeda.maximize(lambda point: point["size"] == "M", space=space, seed=1).assignment
    {'size': 'M'}
    """

    levels: Iterable[Hashable]

    def __post_init__(self) -> None:
        if isinstance(self.levels, str | bytes | set | frozenset) or not isinstance(self.levels, Iterable):
            raise InputError(f"Ordered takes a list of levels, not {self.levels!r}")
        object.__setattr__(self, "levels", tuple(self.levels))


@dataclass(frozen=True)
class Real:
    """A range of real numbers, searched on a grid that includes both ends.

    Parameters
    ----------
    low, high : float
        The ends.
    log : bool
        Whether neighbours on the grid have equal ratios, and not equal differences.
    steps : int
        The number of values on the grid.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.Real(1e-3, 1, log=True, steps=4).grid
    [0.001, 0.01, 0.1, 1.0]
    """

    low: float
    high: float
    log: bool = False
    steps: int = 64

    def __post_init__(self) -> None:
        if not real_number("low", self.low) < real_number("high", self.high):
            raise InputError(f"a Real needs low < high, not {self.low} and {self.high}")
        if not isinstance(self.log, bool | np.bool_):
            raise InputError(f"log must be True or False, not {self.log!r}; give the size of the grid as steps=")
        if self.log and self.low <= 0:
            raise InputError(f"a Real on a log grid needs low > 0, not {self.low}")
        check_limit("steps of a Real", whole_number("steps", self.steps, 2), MAX_STATES)

    @cached_property
    def grid(self) -> list[float]:
        """The values that the search tries."""
        spaced = np.geomspace if self.log else np.linspace
        exact = spaced(self.low, self.high, self.steps)
        step = (self.high - self.low) / (self.steps - 1)
        if not self.log:
            exact[np.abs(exact) < 1e-9 * step] = 0.0  # Where the grid crosses zero, rounding leaves 1e-17.
        inner = [float(f"{value:.{_GRID_DIGITS}g}") for value in exact[1:-1]]
        rounded = [float(self.low), *inner, float(self.high)]
        return rounded if (np.diff(rounded) > 0).all() else exact.tolist()

    def nearest(self, value: float) -> int | None:
        """The nearest step of the grid, or None outside the range."""
        if not math.isfinite(value) or (self.log and value <= 0):
            return None
        scale = math.log if self.log else float
        place = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low)) * (self.steps - 1)
        return round(place) if -_END_ROUNDING <= place <= self.steps - 1 + _END_ROUNDING else None


def state_text(state: Hashable) -> str:
    """A state as a file holds it. A function or a class goes by its name, which is the same in every process."""
    return getattr(state, "__name__", None) or re.sub(r" at 0x\w+", "", str(state))


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().casefold()


def as_number(value: object) -> float | None:
    """A number or its text as a float, and anything else as None."""
    if not isinstance(value, RealNumber | str):
        return None
    try:
        return float(value)
    except (ValueError, OverflowError):
        return None


class Option:
    """One variable of a named space. `real` is its range, if its states are a grid."""

    def __init__(self, name: Hashable, kind: object) -> None:
        self.name = name
        self.real = kind if isinstance(kind, Real) else None
        self.is_ordered = isinstance(kind, Real | Ordered | range)
        self.states = _states(name, kind)
        self._by_value = {state: index for index, state in enumerate(self.states)}

    @cached_property
    def texts(self) -> list[str]:
        """Each state as a file holds it. States with the same text, such as two lambdas, are told apart by position."""
        texts = [state_text(state) for state in self.states]
        counts = Counter(texts)
        return [text if counts[text] == 1 else f"{text}#{index}" for index, text in enumerate(texts)]

    @cached_property
    def _by_text(self) -> dict[str, int]:
        """Each state's text, and its text in any letter case where that is not ambiguous."""
        texts = self.texts
        by_any_case = {folded(text): index for index, text in enumerate(texts)}
        exact = {text: index for index, text in enumerate(texts)}
        return by_any_case | exact if len(by_any_case) == len(texts) else exact

    def index(self, value: object) -> int:
        """The state that a value stands for. It may come as text, and for a grid from between two steps."""
        if isinstance(value, Hashable) and value in self._by_value:
            return self._by_value[value]
        text = state_text(value) if isinstance(value, Hashable) else str(value)
        for spelling in (text, folded(text)):
            if spelling in self._by_text:
                return self._by_text[spelling]
        number = as_number(value)
        if number is not None:
            if self.real is not None:
                found = self.real.nearest(number)
            else:
                found = self._by_value.get(None if math.isnan(number) else number)  # pandas turns None into NaN.
            if found is not None:
                return found
        raise InputError(f"{self.name!r} is {value!r}, but {self._choices()}")

    def _choices(self) -> str:
        if self.real is not None:
            return f"its range is {self.real.low:g} to {self.real.high:g}"
        most_shown = 12
        if len(self.states) <= most_shown:
            return f"its states are {self.states}"
        return f"its states are {self.states[0]!r}, {self.states[1]!r}, ..., {self.states[-1]!r}"


def _looks_like_bounds(kind: tuple[object, ...]) -> bool:
    """Other libraries write a range as (low, high)."""
    return len(kind) == 2 and all(isinstance(end, RealNumber) and not isinstance(end, bool) for end in kind)


def _states(name: Hashable, kind: object) -> list[Hashable]:
    if isinstance(kind, tuple) and _looks_like_bounds(kind):
        low, high = kind
        raise InputError(
            f"{name!r} is ({low}, {high}), which could be a range or two choices; write pgeda.Real({low}, {high}) "
            f"for real numbers, a range for whole numbers, or the list [{low}, {high}] for just these two"
        )
    if isinstance(kind, Real):
        listed: Iterable[Hashable] = kind.grid
    elif isinstance(kind, Ordered):
        listed = kind.levels
    elif isinstance(kind, range):
        check_limit(f"states of {name!r} (use a step, or a Real)", len(kind[: MAX_STATES + 1]), MAX_STATES)
        listed = kind
    elif isinstance(kind, list | tuple) or (hasattr(kind, "tolist") and np.ndim(kind) == 1):  # type: ignore[arg-type]
        listed = kind  # type: ignore[assignment]
    else:
        raise InputError(f"{name!r} must be a list, a range, pgeda.Ordered or pgeda.Real, not {kind!r}")
    states = [
        state.item() if isinstance(state, np.number | np.bool_ | np.str_) and state.dtype.kind != "m" else state
        for state in listed
    ]
    if not states:
        raise InputError(f"{name!r} has no states")
    try:
        counts = Counter(states)
    except TypeError:
        raise InputError(f"the states of {name!r} must be hashable: give tuples in place of lists or dicts") from None
    state, count = counts.most_common(1)[0]
    if count > 1:
        raise InputError(f"{name!r} has the state {state!r} {count} times")
    return states
