"""A weighted sample, packed into bits for counting."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgeda._core.arrays import offsets, packed, take
from pgeda._core.deadline import check_deadline
from pgeda._core.limits import MEMORY_LIMIT, check_limit
from pgeda._core.pacing import stretches
from pgeda.models.frames import decode
from pgeda.models.observations import Observations
from pgeda.models.reading import States, read_frame
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd

# Copies are counted 64 at a time and weights one by one, but copies take memory. This is their cap, on average.
_MOST_COPIES_PER_POINT = 4
_MOST_WRITTEN_CELLS = 2**25  # States x rows, for a table of counts. Past it they are weights.
_NEEDS_WHOLE_ROWS = "this needs whole rows: drop the others, or make the column categorical if a marker is a state"
_MOST_BITS = 8 * MEMORY_LIMIT // 2  # Each is held twice.
_WORDS_PER_VECTOR = 8  # Rows of whole vectors leave no slow remainder.
_WORK_PER_TRANSPOSED_WORD = 10  # Each may miss the cache.


class Bits(NamedTuple):
    """One bit for each point and state. A count is an AND and a popcount.

    `by_state` has a row of words for every state, and a variable's rows begin at its `state_start`. `by_word` is the
    transpose without each variable's state 0, so that one word of a mask meets all variables in a contiguous run.
    `everyone` is the mask of all points. `weights` is empty if all are 1.
    """

    cardinalities: np.ndarray
    state_start: np.ndarray
    by_state: np.ndarray
    by_word: np.ndarray
    everyone: np.ndarray
    weights: np.ndarray


def are_written_out(observations: Observations) -> bool:
    cells = observations.total * observations.variables.cardinalities.sum()
    return observations.has_counts and (cells <= _MOST_WRITTEN_CELLS or observations.total == observations.size)


@dataclass(frozen=True, eq=False)
class Sample:
    """The selected points, as the learner of an `EDA` receives them.

    Attributes
    ----------
    weights : ndarray or None
        One for each point. Whole weights are stored as copies of the points, and this is then None.
    effective_share : float
        Times the total weight, it is the effective sample size. After selection it is sum(w) / sum(w^2).
    """

    variables: Variables
    points: np.ndarray
    weights: np.ndarray | None = None
    effective_share: float = 1.0

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, states: States = None) -> Sample:
        """For the methods that need whole rows."""
        return cls.of_observations(read_frame(frame, states).announced(stacklevel=4))

    @classmethod
    def of_observations(cls, observations: Observations) -> Sample:
        """Counts are written out while there is room, so that they give the very same model as their rows."""
        variables, _, _, weights = observations
        points = observations.complete_points(_NEEDS_WHOLE_ROWS)
        if weights is None:
            return cls(variables, points)
        if are_written_out(observations):
            return cls(variables, points.repeat(weights.astype(np.int64), axis=1))
        return cls(variables, points, weights)

    @classmethod
    def selected(cls, variables: Variables, points: np.ndarray, weights: np.ndarray) -> Sample:
        """The points of positive weight. Fractional weights are scaled to a mean of 1."""
        chosen = np.flatnonzero(weights)
        kept = weights[chosen]
        are_whole = kept.dtype.kind != "f" or (kept == np.floor(kept)).all()
        if are_whole and kept.sum() <= _MOST_COPIES_PER_POINT * len(weights):
            copies = kept.astype(np.int64)
            effective_share = float(copies.sum() / (copies @ copies))
            return cls(variables, take(points, np.repeat(chosen, copies)), None, effective_share)

        kept = kept / kept.max()  # The sum of the weights as given could overflow.
        kept /= kept.mean()
        if len(chosen) < len(weights):
            points = take(points, chosen)
        effective_share = float(len(kept) / np.square(kept).sum())
        return cls(variables, points, kept, effective_share)

    def __len__(self) -> int:
        return self.points.shape[1]

    @cached_property
    def total(self) -> float:
        """The weight of all points."""
        return float(len(self) if self.weights is None else self.weights.sum())

    @property
    def x(self) -> np.ndarray:
        """The points as an (N, n) int64 array."""
        return self.points.T.astype(np.int64)

    @property
    def frame(self) -> pd.DataFrame:
        """The points as a table of state names."""
        return decode(self.variables, self.points)

    @cached_property
    def bits(self) -> Bits:
        cardinalities = self.variables.cardinalities
        check_limit("states x rows", cardinalities.sum() * len(self), _MOST_BITS)
        state_start = offsets(cardinalities)
        everyone = packed(np.ones((1, len(self)), bool))[0]
        by_state = _by_state(self.points, cardinalities, state_start, everyone)
        return Bits(
            cardinalities=cardinalities,
            state_start=state_start,
            by_state=by_state,
            by_word=_by_word(by_state, state_start),
            everyone=everyone,
            weights=np.zeros(0) if self.weights is None else self.weights,
        )


def _by_state(
    points: np.ndarray, cardinalities: np.ndarray, state_start: np.ndarray, everyone: np.ndarray
) -> np.ndarray:
    by_state = np.empty((state_start[-1], len(everyone)), np.uint64)
    for variables in stretches(len(points), points.shape[1]):
        rows = points[variables]
        sizes = cardinalities[variables]
        first_rows = state_start[variables]
        by_state[first_rows] = everyone  # State 0 keeps the points that no other state takes.
        for state in range(1, sizes.max()):
            check_deadline()
            has_state = sizes > state
            words = packed((rows if has_state.all() else rows[has_state]) == state)
            by_state[first_rows[has_state] + state] = words
            by_state[first_rows[has_state]] ^= words
    return by_state


def _by_word(by_state: np.ndarray, state_start: np.ndarray) -> np.ndarray:
    rows = np.delete(np.arange(len(by_state)), state_start[:-1])
    words = by_state.shape[1]
    width = math.ceil(len(rows) / _WORDS_PER_VECTOR) * _WORDS_PER_VECTOR
    by_word = np.zeros((words, width), np.uint64)
    for part in stretches(words, _WORK_PER_TRANSPOSED_WORD * len(rows)):
        by_word[part, : len(rows)] = by_state[rows, part].T
    return by_word
