"""Functions whose value at one point varies: noticing that, and measuring points often enough to compare them."""

import math
from fractions import Fraction

import numpy as np

from pgeda.models.cache import key_of
from pgeda.search.black_box.probing import looked_up
from pgeda.search.protocol import Batch, Context, Steps
from pgeda.search.repeats import FEWEST_FRESH_READINGS, Readings
from pgeda.search.rows import Origin

_CHECKS = 2  # The second comes late: a value can come twice by chance, and only the better points may be noisy.
_ATTEMPTS = 4  # A repeat that fails says nothing.
_FINE_DIGITS = 7  # A value with more significant digits than this does not come twice by chance, unless it is a ratio.
_LARGEST_DENOMINATOR = 100_000  # Such as an accuracy over so many test cases.
_FIRST_REPEATS = 2  # Of a race. They then double, so a poor point costs little.
_MOST_REPEATS = 32  # Their mean is good to a sixth of the noise.


def could_recur(value: float) -> bool:
    """Whether a value looks like one of few that the function can take, so that noise could have given it again."""
    is_short = float(f"{value:.{_FINE_DIGITS - 1}g}") == value
    ratio = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
    return is_short or math.isclose(ratio, value, rel_tol=1e-14) or abs(value) > _LARGEST_DENOMINATOR


class Noise:
    """What the default search knows about the noise, and its steps that repeat points."""

    def __init__(self, context: Context, declared: bool | None) -> None:
        self.readings_per_lookup = 1
        self._archive = context.archive
        self._declared = declared
        self.checks = 0
        self._is_ruled_out = declared is False

    @property
    def is_present(self) -> bool:
        """Whether values must be averaged. With `noisy=False` they never are, whatever the user's own rows show."""
        return self._archive.repeats.is_noisy if self._declared is None else self._declared

    @property
    def is_in_doubt(self) -> bool:
        return not self.is_present and not self._is_ruled_out

    @property
    def can_check(self) -> bool:
        """Whether a check is still owed, and there is an allowed point to repeat."""
        return self.is_in_doubt and self._archive.best_value > -math.inf

    def rule_out(self) -> None:
        self._is_ruled_out = True

    def check(self) -> Steps[None]:
        """Repeat the best point. Under noise its value was lucky, and is the least likely to come again."""
        archive = self._archive
        if not self.can_check:
            return
        # Repeats that the user brought along count, or a search that starts afresh each time would never stop.
        self.checks = max(self.checks, archive.repeats.count)
        for _ in range(_ATTEMPTS if self.checks < _CHECKS else 0):
            before = archive.repeats.count
            yield Batch(archive.best_point[:, None], Origin.REPEAT)
            if archive.repeats.count > before:
                break
        self.checks += 1
        if self.checks >= _CHECKS:
            self.rule_out()

    def measure(self, point: np.ndarray, count: int) -> Steps[Readings | None]:
        """Repeat a point. Returns its readings after the first, or None if all of those failed."""
        if count > 0:
            yield Batch(np.repeat(point[:, None], count, axis=1), Origin.REPEAT)
        return self._archive.repeats.by_key.get(key_of(point))

    def averaged(self, points: list[np.ndarray]) -> Steps[list[float]]:
        """The values of some points: under noise, the means of `readings_per_lookup` readings or more."""
        values = yield from looked_up(self._archive, Origin.LOCAL, points)
        if not self.is_present:
            return values
        for position, point in enumerate(points):
            if values[position] > -math.inf:
                later = yield from self.measure(point, 0)
                later = yield from self.measure(point, self.readings_per_lookup - 1 - (later.count if later else 0))
                if later is not None:
                    values[position] = later.mean + (later.first - later.mean) / (later.count + 1)
        return values

    def race(self, point: np.ndarray, level: float) -> Steps[bool]:
        """Repeat a point for as long as its mean could be above a level. Returns whether it is, or is as good."""
        readings = yield from self.measure(point, _FIRST_REPEATS)
        for _ in range(_MOST_REPEATS.bit_length()):
            if readings is None:
                return False
            margin = self._archive.repeats.margin(readings)
            if readings.mean + margin < level:
                return False
            is_clear = readings.mean - margin >= level and readings.count >= FEWEST_FRESH_READINGS
            if is_clear or readings.count >= _MOST_REPEATS:
                return readings.mean + margin / 2 >= level
            readings = yield from self.measure(point, readings.count)
        return False
