"""Whatever a user passes as a function: a known ADF, or a black box whose answers are checked."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pgeda._core.errors import InputError
from pgeda.interop import ioh
from pgeda.interop.coerce import Model, as_adf
from pgeda.models.adf import ADF
from pgeda.models.space import Cardinalities, NamedSpace, Points, Space
from pgeda.models.variables import Variables

UserFunction: TypeAlias = "Callable[[Any], object] | Model"
UserSpace: TypeAlias = Mapping[Any, object]

_ENTRIES_PER_CALL = 2**22  # At most this many int64, 32 MB, are made for a function at once.
_PLAIN_NUMBERS = (float, int, np.integer, np.floating, np.bool_)


@dataclass(frozen=True)
class BlackBox:
    """A callable of the points of a space. If `vectorized`, it takes many at once."""

    function: Callable[[Any], object]
    space: Space
    vectorized: bool = False

    @property
    def variables(self) -> Variables:
        return self.space.variables

    def calls(self, count: int) -> Iterator[slice]:
        """Split so many points into the parts whose arguments are made at once."""
        size = max(_ENTRIES_PER_CALL // len(self.space.variables), 1)
        return (slice(first, min(first + size, count)) for first in range(0, count, size))

    def evaluate(self, states: np.ndarray) -> np.ndarray:
        """The value of each point of a population, for work that cannot go on after a failure."""
        values = np.empty(states.shape[1])
        for call in self.calls(len(values)):
            points = Points(states[:, call])
            arguments = self.space.arguments(points)
            returned = self.function(arguments) if self.vectorized else [self.function(x) for x in arguments]
            values[call] = read_values(returned, points, self.space)
        unusable = np.flatnonzero(~(values < np.inf))
        if len(unusable):
            raise unusable_value(values[unusable[0]], Points(states), unusable[0], self.space)
        return values


def unusable_value(value: float, points: Points, position: int, space: Space) -> InputError:
    point = space.shown(points, position)
    return InputError(f"the objective gave {value} at {point}; it must be finite, or -inf for forbidden")


def read_value(returned: Any, points: Points, position: int, space: Space) -> float:
    """What a function returned for one of the points, as a float. None becomes NaN, a failure."""
    number = returned if isinstance(returned, _PLAIN_NUMBERS) else _unwrapped(returned)
    if number is None:
        raise InputError(
            f"the objective must return one number, but gave {returned!r} at {space.shown(points, position)}"
        )
    try:
        return float(number)
    except OverflowError:
        point = space.shown(points, position)
        raise InputError(f"the objective gave a number too large for a float at {point}") from None


def _unwrapped(returned: Any) -> Any:
    """The one number in a tuple, an array or a tensor; NaN for a missing one; and None for anything else."""
    if returned is None or type(returned).__name__ == "NAType":
        return math.nan
    if isinstance(returned, str | bytes | complex | np.complexfloating):
        return None
    if hasattr(returned, "tolist") and not isinstance(returned, np.generic):
        return _unwrapped(returned.tolist())
    if isinstance(returned, list | tuple):
        return _unwrapped(returned[0]) if len(returned) == 1 else None
    return returned if hasattr(returned, "__float__") else None


def read_values(returned: Any, points: Points, space: Space) -> np.ndarray:
    """What a function returned for all of the points, as floats."""
    if isinstance(returned, np.ndarray) and returned.shape == (points.size,) and returned.dtype.kind in "fiub":
        return np.ma.filled(returned.astype(np.float64), np.nan)
    listed = returned.tolist() if hasattr(returned, "tolist") else returned
    if isinstance(listed, Iterator):
        listed = list(listed)
    if not isinstance(listed, list | tuple | range):
        listed = [listed]
    if len(listed) != points.size:
        first = f", of which the first is {space.shown(points)}" if points.size else ""
        raise InputError(f"there are {len(listed)} values for {points.size} points{first}")
    return np.array([read_value(value, points, position, space) for position, value in enumerate(listed)], np.float64)


def as_space(n: int | None, cardinalities: Cardinalities, space: Mapping[Hashable, object] | None) -> Space:
    if space is None:
        return Space.of_size(n, cardinalities)
    if n is not None or cardinalities is not None:
        raise InputError("give a space, or n and cardinalities, but not both")
    return NamedSpace(space)


def as_function(
    function: UserFunction,
    n: int | None = None,
    cardinalities: Cardinalities = None,
    vectorized: bool = False,
    space: UserSpace | None = None,
) -> ADF | BlackBox:
    """An ADF or a pgmpy model as an ADF, and a callable or an IOHexperimenter problem as a black box."""
    is_ioh = ioh.is_problem(function)
    if callable(function) and not is_ioh and not isinstance(function, ADF):
        return BlackBox(function, as_space(n, cardinalities, space), vectorized)
    if space is not None:
        raise InputError("this function has variables of its own, so it takes no space")
    if is_ioh:
        return BlackBox(function, ioh.space_of(function), vectorized)  # type: ignore[arg-type]
    known = as_adf(function)
    if n not in (None, known.n):
        raise InputError(f"n is {n}, but the function has {known.n} variables")
    if cardinalities is not None:
        sizes = Variables.of_size(known.n, cardinalities).cardinalities
        if (sizes != known.cardinalities).any():
            raise InputError(f"cardinalities is {cardinalities}, but the function has other numbers of states")
    return known


def space_of(function: ADF | BlackBox) -> Space:
    return function.space if isinstance(function, BlackBox) else Space(function.variables)
