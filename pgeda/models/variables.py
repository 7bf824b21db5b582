"""Discrete variables: their names, their states, and populations of assignments to them.

A population is variable-major, (n, N), so that kernels run along contiguous rows.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgeda._core.checks import index_array, require_distinct
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_POPULATION_ENTRIES, MAX_STATES, MAX_VARIABLES, check_limit
from pgeda.models.bins import bins_of, is_bin
from pgeda.models.cells import kept_markers, number_of, spelling_key

_STATES_IN_A_BYTE = 256
_BLANKS = ("nan", "<NA>", "NaT", "None")  # How the values print that pandas has for a blank cell.
_NAMES_SEARCHED = 10_000  # For one like a mistyped name. More would delay the error.


def _loose_spelling(label: Hashable) -> Hashable:
    """Files write a bool in any letter case, and a date without its midnight."""
    text = str(label).removesuffix(" 00:00:00")
    return spelling_key(text.lower() if text.lower() in ("true", "false") else text)


class Variables:
    """Names and states of n variables: by default "x0", "x1", ... with states 0, 1, ...

    `markers` stood for missing cells in the table that they come from, besides the usual ones.
    """

    def __init__(
        self,
        cardinalities: ArrayLike,
        names: Sequence[Hashable] | None = None,
        states: Sequence[Sequence[Hashable]] | None = None,
        markers: Sequence[str] = (),
    ) -> None:
        self.cardinalities = index_array("cardinalities", cardinalities).copy()
        if self.cardinalities.ndim != 1 or not self.cardinalities.size or self.cardinalities.min() < 1:
            raise InputError("there must be at least one variable, each with at least one state")
        check_limit("variables", len(self), MAX_VARIABLES)
        check_limit("states of one variable", self.cardinalities.max(), MAX_STATES)
        self.dtype = np.uint8 if self.cardinalities.max() <= _STATES_IN_A_BYTE else np.uint16
        self.given_names = None if names is None else list(names)
        self.given_states = None if states is None else [list(labels) for labels in states]
        self.markers = tuple(markers)
        if self.given_names is not None:
            if len(self.given_names) != len(self):
                raise InputError(f"there are {len(self)} variables but {len(self.given_names)} names")
            require_distinct("variable names", self.given_names)
        if self.given_states is not None:
            distinct_counts = [len(set(labels)) for labels in self.given_states]
            if distinct_counts != self.cardinalities.tolist():
                raise InputError("each variable needs one distinct name for each of its states")

    @classmethod
    def of_size(cls, n: int, cardinalities: ArrayLike | None = None) -> Variables:
        """n variables with the same number of states (two by default) or with one number each."""
        check_limit("variables", n, MAX_VARIABLES)
        sizes = np.asarray(2 if cardinalities is None else cardinalities)
        if sizes.ndim == 0:
            return cls(np.full(n, sizes))
        if len(sizes) != n:
            raise InputError(f"n is {n} but there are {len(sizes)} cardinalities")
        return cls(sizes)

    def __len__(self) -> int:
        return len(self.cardinalities)

    @cached_property
    def names(self) -> list[Hashable]:
        return self.given_names or [f"x{variable}" for variable in range(len(self))]

    @cached_property
    def states(self) -> list[list[Hashable]]:
        return self.given_states or [list(range(size)) for size in self.cardinalities.tolist()]

    @cached_property
    def _position(self) -> dict[Hashable, int]:
        return {name: variable for variable, name in enumerate(self.names)}

    def index(self, variable: Hashable) -> int:
        """The position of a variable that is given by name or by position."""
        if variable in self._position:
            return self._position[variable]
        if isinstance(variable, int | np.integer) and 0 <= variable < len(self):
            return int(variable)
        raise InputError(f"there is no variable {variable!r} among the {len(self)}{self._suggestion(variable)}")

    def _suggestion(self, mistyped: Hashable) -> str:
        from difflib import get_close_matches

        names = {str(name).casefold(): name for name in self.names[:_NAMES_SEARCHED]}
        close = get_close_matches(mistyped.casefold(), names, 1) if isinstance(mistyped, str) else []
        return f"; did you mean {names[close[0]]!r}?" if close else ""

    def state_index(self, variable: int, state: Hashable) -> int:
        """The position of a named state, or of the bin of a number. 1 matches "1.0": files turn names into text."""
        labels = self.states[variable]
        if state in labels:
            return labels.index(state)
        for spelling in (str, _loose_spelling):
            spellings = list(map(spelling, labels))
            if spelling(state) in spellings:
                return spellings.index(spelling(state))
        if spelling_key(state) in map(spelling_key, kept_markers(self.markers, self.names[variable])):
            raise InputError(f"{state!r} stands for a missing value, and is no state of {self.names[variable]!r}")
        (own_bin,) = bins_of(np.array([number_of(state)], float), labels).tolist()
        if own_bin >= 0:
            return own_bin
        numbers = ", and it takes a number with a point as its decimal mark" if is_bin(labels[0]) else ""
        raise InputError(f"{self.names[variable]!r} has no state {state!r}; its states are {labels[:20]}{numbers}")

    def matching_states(self, variable: int, labels: Sequence[Hashable]) -> list[int]:
        """Where each of `labels` stands among a variable's states, or -1. One of the two lists must hold the other."""
        own = self.states[variable]
        by_label = {label: state for state, label in enumerate(own)}
        by_text = {str(label): state for state, label in enumerate(own)}
        place = by_text | by_label
        found = [place.get(label, place.get(str(label), -1)) for label in labels]
        shared = set(found) - {-1}
        if len(shared) < min(len(own), len(labels)):
            raise InputError(f"{self.names[variable]!r} has the states {own} on one side and {labels} on the other")
        return found

    def positions_in(self, other: Variables) -> list[int]:
        """Where each variable stands in `other`, which must have the same names."""
        different = set(self.names) ^ set(other.names)
        if different:
            raise InputError(f"only one side has the variables {sorted(different, key=str)[:5]}")
        return [other.index(name) for name in self.names]

    def fixed_states(self, evidence: Mapping[Any, Hashable]) -> np.ndarray:
        """The state of each variable under {variable: state}, with -1 for the free ones. NaN leaves one free."""
        fixed = np.full(len(self), -1, np.int64)
        for name, state in dict(evidence).items():
            variable = self.index(name)
            is_blank = not isinstance(state, str) and str(state) in _BLANKS
            if not is_blank or str(state) in map(str, self.states[variable]):
                fixed[variable] = self.state_index(variable, state)
        return fixed

    def population(self, rows: ArrayLike) -> np.ndarray:
        """Check a user's (N, n) state indices and turn them into a population."""
        rows = index_array("the states of a point", rows)
        if rows.ndim != 2 or rows.shape[1] != len(self):
            raise InputError(f"a point has {len(self)} variables, but the array has shape {rows.shape}")
        # Read as unsigned, a negative state is too large as well.
        outside = rows.view(np.uint64) >= self.cardinalities.view(np.uint64)
        if outside.any():
            row, variable = np.argwhere(outside)[0]
            raise InputError(
                f"{self.names[variable]} is {rows[row, variable]} in point {row}, "
                f"but its states are 0 to {self.cardinalities[variable] - 1}"
            )
        return np.ascontiguousarray(rows.astype(self.dtype).T)

    def empty_population(self, size: int) -> np.ndarray:
        check_limit("points x variables", size * len(self), MAX_POPULATION_ENTRIES)
        return np.empty((len(self), size), self.dtype)


def random_points(variables: Variables, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Uniform points, each as an array of its own."""
    uniforms = rng.random((count, len(variables)))
    rows = (uniforms * variables.cardinalities).astype(variables.dtype)
    return list(rows)


def changed(point: np.ndarray, changes: Iterable[tuple[int, int]]) -> np.ndarray:
    """A copy of a point with some (variable, state) put in."""
    result = point.copy()
    for variable, state in changes:
        result[variable] = state
    return result


def lopsided_points(variables: Variables, count: int, rng: np.random.Generator) -> np.ndarray:
    """A population with most variables in their first state, or most in their last, to every degree down to uniform."""
    n = len(variables)
    sizes = variables.cardinalities[:, None]
    free_shares = np.minimum((4.0 * n) ** rng.random(count) / (2 * n), 1.0)
    extremes = rng.integers(2, size=count) * (sizes - 1)
    points = np.where(rng.random((n, count)) < free_shares, rng.random((n, count)) * sizes, extremes)
    return points.astype(variables.dtype)
