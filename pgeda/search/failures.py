"""Failed evaluations: telling the user once, and noticing a function that is broken or has stopped working."""

import math
import sys
import warnings
from collections.abc import Mapping

import numpy as np

from pgeda._core.errors import FailedEvaluationWarning
from pgeda.models.space import Points, Space

_SHORTEST_SUSPECT_STREAK = 20  # If so many fail before any succeeds, the function is broken and not the points.
_FALSE_ALARMS = 1e-3  # About the share of runs in which failures at a steady rate ever make a suspect streak.


class Failures:
    """Of the new evaluations. Rows from an earlier run say nothing about today's function.

    `streak` counts the failures since the last success.
    """

    def __init__(self) -> None:
        self.first: str | None = None
        self.streak = 0
        self._last = ""
        self._successes = 0
        self._failed_before_streak = 0

    def is_suspect(self, streak: int) -> bool:
        """Whether so many failures in a row are too many for chance, given the evaluations before them."""
        successes = self._successes
        if streak < _SHORTEST_SUSPECT_STREAK or not successes:
            return streak >= _SHORTEST_SUSPECT_STREAK
        failed = self._failed_before_streak
        log_chance = _log_evidence(failed + streak, successes) - _log_evidence(failed, successes)
        # Each success may begin a streak, and these limits have a finite sum.
        return log_chance < math.log(_FALSE_ALARMS / successes**2)

    @property
    def are_suspect(self) -> bool:
        return self.is_suspect(self.streak)

    @property
    def are_hopeless(self) -> bool:
        """Whether they are suspect, and no point has worked that could show the function to be sound."""
        return not self._successes and self.are_suspect

    @property
    def repeats_to_be_sure(self) -> int:
        """How often a point that had worked must fail, before the earlier rate of failure does not explain it."""
        failed = self._failed_before_streak
        if not failed:
            return 1
        rate = failed / (failed + self._successes)
        return min(math.ceil(math.log(_FALSE_ALARMS) / math.log(rate)), _SHORTEST_SUSPECT_STREAK)

    def count(self, scores: np.ndarray, failed: int) -> None:
        """Take in some evaluations, of which `failed` are NaN."""
        self.streak += failed
        if failed < len(scores):
            failed_at_the_end = int(np.isnan(scores[::-1]).argmin()) if failed else 0
            self._successes += len(scores) - failed
            self._failed_before_streak += self.streak - failed_at_the_end
            self.streak = failed_at_the_end

    def report(self, space: Space, points: Points, scores: np.ndarray, errors: Mapping[int, BaseException]) -> None:
        """Warn of the run's first failure, and keep the cause of a suspect streak."""
        if self.first is None:
            self.first = _described(space, points, int(np.isnan(scores).argmax()), errors)
            _warn(f"an evaluation failed {self.first}. The run goes on, and counts failures in the result")
        if self.are_suspect:
            self._last = _described(space, points, len(scores) - 1, errors)

    def report_stop(self) -> None:
        if self._successes:
            which = f"its last {self.streak} evaluations failed, also at a point that had worked"
        else:
            which = f"all its {self.streak} evaluations failed"
        _warn(f"the run stops, because {which}; the last {self._last}")


def _log_evidence(failed: int, successes: int) -> float:
    """The chance of one sequence of outcomes, if every rate of failure is equally likely."""
    return math.lgamma(failed + 1) + math.lgamma(successes + 1) - math.lgamma(failed + successes + 2)


def _described(space: Space, points: Points, position: int, errors: Mapping[int, BaseException]) -> str:
    error = errors.get(position)
    cause = "its value is NaN or None" if error is None else f"{type(error).__name__}: {error}"
    return f"at {space.shown(points, position)}: {cause}"


def _warn(message: str) -> None:
    """Warn in the name of the first caller outside pgeda, so that the user sees a line of their own."""
    frame = sys._getframe()
    level = 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("pgeda."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, FailedEvaluationWarning, stacklevel=level)
