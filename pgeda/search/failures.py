"""Failed evaluations: telling the user once, and noticing a function that is simply broken."""

import sys
import warnings
from collections.abc import Mapping

import numpy as np

from pgeda._core.errors import FailedEvaluationWarning
from pgeda.models.space import Points, Space

_MOST_FIRST_FAILURES = 20  # If so many evaluations fail before any succeeds, the function is broken and not the points.


class Failures:
    """Of the new evaluations. Rows from an earlier run say nothing about today's function."""

    def __init__(self) -> None:
        self.first: str | None = None
        self.has_no_success = True
        self._failed = 0

    @property
    def are_hopeless(self) -> bool:
        return self.has_no_success and self._failed >= _MOST_FIRST_FAILURES

    def count(self, evaluations: int, failed: int) -> None:
        self._failed += failed
        if failed < evaluations:
            self.has_no_success = False

    def report_first(
        self, space: Space, points: Points, scores: np.ndarray, errors: Mapping[int, BaseException]
    ) -> None:
        if self.first is None:
            position = int(np.isnan(scores).argmax())
            error = errors.get(position)
            cause = "its value is NaN or None" if error is None else f"{type(error).__name__}: {error}"
            self.first = f"at {space.shown(points, position)}: {cause}"
            _warn(f"an evaluation failed {self.first}. The run goes on, and counts failures in the result")

    def report_stop(self) -> None:
        _warn(f"the run stops, because all its {self._failed} evaluations failed; the first {self.first}")


def _warn(message: str) -> None:
    """Warn in the name of the first caller outside pgeda, so that the user sees a line of their own."""
    frame = sys._getframe()
    level = 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("pgeda."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, FailedEvaluationWarning, stacklevel=level)
