"""Evaluations as columns: what the archive keeps, a checkpoint holds, and a user gets as a table."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgeda.models.space import ARCHIVE_COLUMNS, Points, Space

if TYPE_CHECKING:
    import pandas as pd

_FIRST_LOOK = 4  # The best distinct points are first sought among this many times as many rows.


class Origin(IntEnum):
    """Why a point was evaluated."""

    MODEL = 0  # Drawn from its generation's search distribution.
    PROBE = 1  # Chosen to find the function's structure, or by solving that.
    LOCAL = 2  # A change of another point.
    RANDOM = 3
    REPEAT = 4  # Evaluated before, and again to measure noise.
    GIVEN = 5  # The user's own.


class Block(NamedTuple):
    """Rows that were recorded together. `first` is the number of the first."""

    points: Points
    values: np.ndarray
    origin: Origin
    generation: int
    first: int


class Rows(NamedTuple):
    """Evaluations, numbered from 0. Larger values are better, -inf is forbidden, and NaN is a failure."""

    points: Points
    values: np.ndarray
    origins: np.ndarray
    generations: np.ndarray
    numbers: np.ndarray

    @classmethod
    def none(cls, space: Space) -> Rows:
        return cls(space.no_points(), np.zeros(0), *np.zeros((3, 0), np.int64))

    @classmethod
    def of_blocks(cls, blocks: Sequence[Block]) -> Rows:
        sizes = np.array([len(block.values) for block in blocks])
        skipped = np.array([block.first for block in blocks]) - (np.cumsum(sizes) - sizes)
        return cls(
            Points.joined([block.points for block in blocks]),
            np.concatenate([block.values for block in blocks]),
            np.repeat([int(block.origin) for block in blocks], sizes),
            np.repeat([block.generation for block in blocks], sizes),
            np.arange(sizes.sum()) + np.repeat(skipped, sizes),
        )

    @property
    def size(self) -> int:
        return len(self.values)

    def part(self, chosen: slice | np.ndarray | list[int]) -> Rows:
        return Rows(self.points.part(chosen), *(column[chosen] for column in self[1:]))

    def joined(self, later: Rows) -> Rows:
        if not self.size:
            return later
        columns = (np.concatenate(pair) for pair in zip(self[1:], later[1:]))
        return Rows(Points.joined([self.points, later.points]), *columns)

    def best_distinct(self, count: int) -> np.ndarray:
        """The positions of up to `count` distinct allowed points, the best first. Ties go to the earliest."""
        remaining = np.flatnonzero(self.values > -np.inf)
        best: dict[bytes, int] = {}
        look = _FIRST_LOOK * count
        while len(best) < count and len(remaining):
            values = self.values[remaining]
            is_high = values >= np.partition(values, -min(look, len(values)))[-min(look, len(values))]
            high = remaining[is_high][np.argsort(-values[is_high], kind="stable")]
            for first in range(0, len(high), count):
                chosen = high[first : first + count]
                # Few points are held at once, so they are their own keys. Hashing long ones would cost far more.
                for point, position in zip(np.ascontiguousarray(self.points.states[:, chosen].T), chosen.tolist()):
                    best.setdefault(point.tobytes(), position)
                if len(best) >= count:
                    break
            remaining = remaining[~is_high]
            look *= _FIRST_LOOK
        return np.array(list(best.values())[:count], np.int64)

    def frame(self, space: Space, sign: int) -> pd.DataFrame:
        """A table with the values as the function gave them, indexed by the rows' numbers."""
        import pandas as pd

        table = space.frame(self.points)
        # Only a model's own variable can have one of these names.
        table = table.rename(columns={name: f"{name}_" for name in ARCHIVE_COLUMNS})
        outcomes = {
            "value": sign * self.values + 0.0,  # Adding zero turns -0.0 into 0.0.
            "status": np.select([np.isnan(self.values), np.isinf(self.values)], ["failed", "forbidden"], "ok"),
            "origin": np.array([origin.name.lower() for origin in Origin])[self.origins],
            "generation": self.generations,
        }
        return pd.concat([table, pd.DataFrame(outcomes)], axis=1).set_axis(self.numbers)
