"""Points that were evaluated more than once: whether the function is noisy, and which of them is best."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from pgeda.models.space import Points

FEWEST_FRESH_READINGS = 4  # For a mean to stand on its own. With fewer, the noise itself is hardly known.

_RELATIVE_ROUNDING = 1e-12  # Sums differ in their last digits between threads and processors. That is not noise.
_STANDARD_ERRORS = 2  # A point is ranked by its mean less so many, so that a few lucky readings do not lead.


@dataclass
class Readings:
    """The values of one point after its first. That one got the point picked, and so is biased."""

    point: Points
    first: float
    count: int = 0
    mean: float = 0.0


class Estimate(NamedTuple):
    """Of a point's true value, from so many readings."""

    point: Points
    value: float
    standard_error: float
    readings: int


class Repeats:
    """`count` is the number of readings that were not their point's first."""

    def __init__(self) -> None:
        self.by_key: dict[bytes, Readings] = {}
        self.count = 0
        self.is_noisy = False
        self._root_of_squares = 0.0
        self._leader: Readings | None = None

    @property
    def noise(self) -> float:
        """The standard deviation of one reading, pooled over the points."""
        return self._root_of_squares / math.sqrt(max(self.count, 1))

    @property
    def leader(self) -> Readings:
        if self._leader is None:
            self._leader = max(self.by_key.values(), key=self._lower_bound)
        return self._leader

    def add(self, key: bytes, point: Points, first: float, value: float) -> None:
        readings = self.by_key.setdefault(key, Readings(point, first))
        self.is_noisy |= not math.isclose(value, first, rel_tol=_RELATIVE_ROUNDING)
        # Welford's update, of the squares about the mean of all the point's values.
        earlier = readings.count + 1
        gap = value - (first / earlier + readings.mean * (readings.count / earlier))
        self._root_of_squares = math.hypot(self._root_of_squares, gap * math.sqrt(earlier / (earlier + 1)))
        self.count += 1
        readings.count += 1
        readings.mean += (value - readings.mean) / readings.count
        if readings is self._leader:
            self._leader = None
        elif self._leader is not None and self._lower_bound(readings) > self._lower_bound(self._leader):
            self._leader = readings

    def estimates(self) -> list[Estimate]:
        """Of each repeated point, the leader first."""
        ranked = sorted(self.by_key.values(), key=self._lower_bound, reverse=True)
        ranked.sort(key=lambda readings: readings is not self.leader)
        return [Estimate(own.point, own.mean, self._standard_error(own), own.count) for own in ranked]

    def rules_out(self, key: bytes, level: float) -> bool:
        """Whether a point's repeats put it clearly below a level."""
        readings = self.by_key.get(key)
        return readings is not None and readings.mean + self.margin(readings) < level

    def margin(self, readings: Readings) -> float:
        """How far a point's true value may well lie from the mean of its repeats."""
        return _STANDARD_ERRORS * self._standard_error(readings)

    def _standard_error(self, readings: Readings) -> float:
        return self.noise / math.sqrt(readings.count)

    def _lower_bound(self, readings: Readings) -> float:
        return readings.mean - self.margin(readings)
