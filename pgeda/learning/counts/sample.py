"""A weighted sample, packed into bits for counting."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pgeda._core.arrays import offsets, packed, take
from pgeda._core.limits import MEMORY_LIMIT, check_limit
from pgeda.models.frames import decode, encode
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd


class Bits(NamedTuple):
    """One bit for each point and state. A count is an AND and a popcount.

    `by_state` has a row of words for every state. `by_word` is its transpose without each variable's state 0,
    so that one word of a mask meets all variables in a contiguous run. `weights` is empty if all are 1.
    """

    cardinalities: np.ndarray
    state_start: np.ndarray
    by_state: np.ndarray
    by_word: np.ndarray
    everyone: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Sample:
    """What a learner receives. Whole weights are stored as copies of the points, with `weights` None.

    `effective_share` is sum(w) / sum(w^2): times the total weight it gives the effective sample size.
    """

    variables: Variables
    points: np.ndarray
    weights: np.ndarray | None = None
    effective_share: float = 1.0

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, states: Any = None) -> Sample:
        return cls(*encode(frame, states))

    @classmethod
    def selected(cls, variables: Variables, points: np.ndarray, weights: np.ndarray) -> Sample:
        """The points of positive weight. Fractional weights are scaled to a mean of 1."""
        chosen = np.flatnonzero(weights)
        kept = weights[chosen]
        if kept.sum() <= 4 * len(weights) and (kept.dtype.kind != "f" or (kept == np.floor(kept)).all()):
            copies = kept.astype(np.int64)
            return cls(
                variables, take(points, np.repeat(chosen, copies)), None, float(copies.sum() / (copies @ copies))
            )
        kept = kept / kept.max()
        kept /= kept.mean()
        chosen_points = points if len(chosen) == len(weights) else take(points, chosen)
        return cls(variables, chosen_points, kept, float(len(kept) / np.square(kept).sum()))

    def __len__(self) -> int:
        return self.points.shape[1]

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
        sizes = self.variables.cardinalities
        check_limit("states x rows", sizes.sum() * len(self), 4 * MEMORY_LIMIT)
        state_start, everyone = offsets(sizes), packed(np.ones((1, len(self)), bool))[0]
        by_state = np.empty((state_start[-1], len(everyone)), np.uint64)
        by_state[state_start[:-1]] = everyone
        for state in range(1, sizes.max()):
            having = np.flatnonzero(sizes > state)
            words = packed((self.points if len(having) == len(sizes) else self.points[having]) == state)
            by_state[state_start[having] + state] = words
            by_state[state_start[having]] ^= words
        columns = len(by_state) - len(sizes)
        by_word = np.zeros((len(everyone), -(-columns // 8) * 8), np.uint64)  # Whole vectors leave no slow remainder.
        by_word[:, :columns] = np.delete(by_state, state_start[:-1], axis=0).T
        return Bits(
            sizes, state_start, by_state, by_word, everyone, np.zeros(0) if self.weights is None else self.weights
        )
