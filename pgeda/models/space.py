"""Where a search takes place: the variables, and how a user's points become state indices and back."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from pgeda._core.checks import index_array, whole_number
from pgeda._core.errors import InputError
from pgeda.models.frames import encode_as, encode_assignment, is_frame
from pgeda.models.options import Option, as_number
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd

Assignment: TypeAlias = dict[Hashable, Hashable]
Cardinalities: TypeAlias = int | Sequence[int] | np.ndarray | None
UserPoints: TypeAlias = "pd.DataFrame | Mapping[Hashable, Hashable] | Sequence[object] | np.ndarray"

ARCHIVE_COLUMNS = ("value", "status", "origin", "generation")
_MOST_COUNTED_BITS = 62
_MOST_STATES_SHOWN = 400  # A message lists a point in full up to this length.


class Points(NamedTuple):
    """A population, variable-major.

    A user may give a real variable a value between two steps of its grid. The search then sees the nearest step,
    and `off_grid` keeps the value itself: for each point, None or {variable: value}.
    """

    states: np.ndarray
    off_grid: np.ndarray | None = None

    @property
    def size(self) -> int:
        return self.states.shape[1]

    def part(self, chosen: slice | np.ndarray | list[int]) -> Points:
        return Points(self.states[:, chosen], None if self.off_grid is None else self.off_grid[chosen])

    @classmethod
    def joined(cls, parts: Sequence[Points]) -> Points:
        if len(parts) == 1:
            return parts[0]
        states = np.concatenate([part.states for part in parts], axis=1)
        if all(part.off_grid is None for part in parts):
            return cls(states)
        off_grid = [np.full(part.size, None) if part.off_grid is None else part.off_grid for part in parts]
        return cls(states, np.concatenate(off_grid))


class Space:
    """Variables whose points a function gets as arrays of whole numbers, counted from `lowest`."""

    is_named = False

    def __init__(self, variables: Variables, lowest: np.ndarray | None = None) -> None:
        self.variables = variables
        self.lowest = lowest
        self.is_ordered = np.zeros(len(variables), bool)

    @classmethod
    def of_size(cls, n: int | None, cardinalities: Cardinalities) -> Space:
        if n is None:
            if np.ndim(cardinalities) == 0:  # type: ignore[arg-type]
                raise InputError("a callable needs a space, or n, its number of variables")
            n = len(cardinalities)  # type: ignore[arg-type]
        return cls(Variables.of_size(whole_number("n", n), cardinalities))

    @cached_property
    def size(self) -> float:
        """The number of points, or inf if that is far beyond any budget."""
        sizes = self.variables.cardinalities
        return math.prod(sizes[sizes > 1].tolist()) if np.log2(sizes).sum() < _MOST_COUNTED_BITS else math.inf

    def all_points(self) -> np.ndarray:
        """As a population, in which the first variable changes fastest."""
        numbers = np.arange(int(self.size))
        points = self.variables.empty_population(len(numbers))
        for variable, size in enumerate(self.variables.cardinalities.tolist()):
            numbers, points[variable] = np.divmod(numbers, size)
        return points

    def values(self, variable: int) -> list[Hashable]:
        """What a function gets for each state of a variable."""
        states = self.variables.states[variable]
        return states if self.lowest is None else [int(self.lowest[variable]) + index for index in range(len(states))]

    def rows(self, points: Points) -> np.ndarray:
        """The points as fresh int64 rows, which the user may do with as they like."""
        rows = points.states.T.astype(np.int64, order="C")
        if self.lowest is not None:
            rows += self.lowest
        return rows

    def arguments(self, points: Points) -> np.ndarray | list[Assignment]:
        """The points as the function gets them."""
        return self.rows(points)

    def assignments(self, points: Points) -> list[Assignment]:
        """Each point as {name: state}."""
        names = self.variables.names
        rows = points.states.T.tolist()
        if self.variables.given_states is not None:
            rows = [[own[index] for own, index in zip(self.variables.states, row)] for row in rows]
        assignments = [dict(zip(names, row)) for row in rows]
        if points.off_grid is not None:
            for assignment, values in zip(assignments, points.off_grid):
                assignment.update({names[variable]: value for variable, value in (values or {}).items()})
        return assignments

    def encode(self, given: UserPoints) -> Points:
        """Check a user's point or points: a table, dicts, or arrays as the function gets them."""
        if is_frame(given):
            is_empty = len(given) == 0
            return self.no_points() if is_empty else Points(encode_as(given, self.variables))
        listed = _listed(given)
        if not len(listed):
            return self.no_points()
        if hasattr(listed[0], "items"):
            return Points(np.concatenate([encode_assignment(point, self.variables) for point in listed], axis=1))
        rows = np.atleast_2d(index_array("the states of a point", listed))
        if self.lowest is not None and rows.shape[1] == len(self.lowest):
            rows = rows - self.lowest
        return Points(self.variables.population(rows))

    def no_points(self) -> Points:
        return Points(self.variables.empty_population(0))

    def shown(self, points: Points, position: int = 0) -> str:
        """One point, for a message."""
        (point,) = self.arguments(points.part([position]))
        if isinstance(point, dict):
            return str(point)
        return str(point.tolist()) if len(point) <= _MOST_STATES_SHOWN else np.array2string(point, threshold=0)

    def frame(self, points: Points) -> pd.DataFrame:
        """The points as a table of states."""
        import pandas as pd

        variables = self.variables
        if variables.given_states is None:
            return pd.DataFrame(points.states.T.astype(np.int64), columns=variables.names, copy=False)
        columns = [_column(states)[indices] for states, indices in zip(variables.states, points.states)]
        if points.off_grid is not None:
            for row, values in enumerate(points.off_grid):
                for variable, value in (values or {}).items():
                    columns[variable][row] = value
        # The dtype keeps pandas from reading a state None as a missing cell.
        series = [
            pd.Series(column, dtype=column.dtype if None in states else None)
            for column, states in zip(columns, variables.states)
        ]
        return pd.DataFrame(dict(zip(variables.names, series)))


class NamedSpace(Space):
    """Variables whose points a function gets as dicts. `kinds` maps each name to a list, range, Ordered or Real."""

    is_named = True

    def __init__(self, kinds: Mapping[Hashable, object]) -> None:
        if not isinstance(kinds, Mapping) or not kinds:
            raise InputError(f"a space is a dict with an entry for each variable, not {kinds!r}")
        for name in kinds:
            if name in ARCHIVE_COLUMNS:
                raise InputError(f"a variable may not be named {name!r}: the archive has a column of that name")
        self.options = [Option(name, kind) for name, kind in kinds.items()]
        states = [option.states for option in self.options]
        super().__init__(Variables([len(own) for own in states], list(kinds), states))
        self.is_ordered = np.array([option.is_ordered for option in self.options])

    def arguments(self, points: Points) -> list[Assignment]:
        return self.assignments(points)

    def encode(self, given: UserPoints) -> Points:
        """Check a user's point or points: a table or dicts. Keys that are no variables are ignored."""
        if is_frame(given):
            return self.encode_rows(given.to_dict("records"), (f"row {label}" for label in given.index))  # type: ignore[union-attr]
        listed = _listed(given)
        return self.encode_rows(listed, (f"point {number}" for number in range(len(listed))))

    def encode_rows(self, rows: Sequence[Mapping[Hashable, object]], places: Iterable[str]) -> Points:
        """`places` says where each row stands, for the message about a wrong one."""
        states = self.variables.empty_population(len(rows))
        off_grid = np.full(len(rows), None)
        for position, (row, place) in enumerate(zip(rows, places)):
            try:
                states[:, position], off_grid[position] = self._encode_row(row)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
        return Points(states, off_grid if any(off_grid) else None)

    def _encode_row(self, row: Mapping[Hashable, object]) -> tuple[list[int], dict[int, float] | None]:
        if not hasattr(row, "items"):
            raise InputError(f"a point of a named space is a dict of values by name, not {row!r}")
        indices = []
        off_grid = {}
        for variable, option in enumerate(self.options):
            if option.name not in row:
                raise InputError(f"there is no value for {option.name!r}")
            index = option.index(row[option.name])
            indices.append(index)
            number = as_number(row[option.name]) if option.real is not None else None
            if number is not None and number != option.states[index]:
                off_grid[variable] = number
        return indices, off_grid or None


def _listed(given: UserPoints) -> Sequence:
    """One dict, or one row of a table, as a list of one."""
    if hasattr(given, "items"):
        return [given]
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputError(f"expected points, as a DataFrame, dicts or arrays, not {given!r}")
    return given if isinstance(given, np.ndarray) else list(given)  # type: ignore[return-value]


def _column(states: list[Hashable]) -> np.ndarray:
    """States in an array of their own type if they are all plain numbers of one type, and else as objects."""
    if {type(state) for state in states} in ({bool}, {int}, {float}):
        return np.array(states)
    return np.fromiter(states, object, len(states))
