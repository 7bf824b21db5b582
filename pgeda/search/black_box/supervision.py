"""What noise asks of the default search between its batches: checking a target, and measuring the best point."""

import math
from collections.abc import Callable

import numpy as np

from pgeda.models.cache import keys_of
from pgeda.search.black_box.noise import Noise
from pgeda.search.protocol import Batch, Context, Report, Steps
from pgeda.search.repeats import FEWEST_FRESH_READINGS

_TRACKING_GROWTH = 1.3  # The point believed best is repeated whenever the archive has grown by this factor.
_TRACKING_REPEATS = 2
# The last evaluations of a budget measure that point afresh, so that its value is not a lucky one.
_FINAL_SHARE = 0.04
_MOST_FINAL_REPEATS = 32
_SMALLEST_BUDGET_TO_SHARE = 20


class Supervisor:
    """Passes a search's batches on, and puts its own repeats between them."""

    def __init__(self, context: Context, report: Report, noise: Noise, believed_best: Callable[[], np.ndarray]) -> None:
        self._context = context
        self._archive = context.archive
        self._report = report
        self._noise = noise
        self._believed_best = believed_best
        self._goal = math.inf if context.target is None else context.target
        self._next_row = 0
        self._tracked_at = 0

    def run(self, search: Steps[str]) -> Steps[str]:
        noise = self._noise
        while True:
            self._report.doubts_values = noise.is_present or noise.is_in_doubt
            if self._report.doubts_values:
                reason = yield from self._attend()
                if reason is not None:
                    return reason
            try:
                batch: Batch = next(search)
            except StopIteration as end:
                yield from noise.check()
                if noise.is_present and self._archive.best_value > -math.inf:
                    yield from noise.measure(self._believed_best(), _MOST_FINAL_REPEATS)
                return end.value
            yield self._within_budget(batch)

    def _attend(self) -> Steps[str | None]:
        archive = self._archive
        noise = self._noise
        while noise.can_check and self._is_last_chance():
            yield from noise.check()
        if not noise.is_present:
            return "target" if archive.best_value >= self._goal else None
        if archive.best_value == -math.inf:
            return None
        for point in self._points_at_target():
            if (yield from noise.race(point, self._goal)):
                return "target"
        if self._room() <= 0:
            assert self._context.max_evaluations is not None
            yield from noise.measure(self._believed_best(), self._context.max_evaluations - archive.evaluations)
        elif archive.size >= _TRACKING_GROWTH * self._tracked_at:
            self._tracked_at = archive.size
            yield from noise.measure(self._believed_best(), _TRACKING_REPEATS)
        return None

    def _is_last_chance(self) -> bool:
        """Whether the run is about to end, with its best value taken on trust."""
        context = self._context
        if self._archive.best_value >= self._goal:
            return True
        budget = context.max_evaluations or math.inf
        left = budget - self._archive.evaluations
        if budget < _SMALLEST_BUDGET_TO_SHARE:
            return left <= context.round_size and not self._noise.checks
        return left <= max(2 * FEWEST_FRESH_READINGS, context.round_size)

    def _points_at_target(self) -> list[np.ndarray]:
        """Those with a new reading that reaches the target, the highest first."""
        if self._goal == math.inf or self._next_row == self._archive.size:
            return []
        rows = self._archive.rows_from(self._next_row)
        self._next_row = self._archive.size
        rows = rows.part(rows.values >= self._goal)
        points = rows.points.states[:, rows.best_distinct(rows.size)] if rows.size else rows.points.states
        repeats = self._archive.repeats
        return [point for key, point in zip(keys_of(points), points.T) if not repeats.rules_out(key, self._goal)]

    def _room(self) -> float:
        """The evaluations left before the final repeats. There are no such if a round is too large to spare."""
        budget = self._context.max_evaluations
        if budget is None or not self._noise.is_present or budget < _SMALLEST_BUDGET_TO_SHARE:
            return math.inf
        final = min(max(round(_FINAL_SHARE * budget), FEWEST_FRESH_READINGS), _MOST_FINAL_REPEATS)
        if self._context.round_size > 2 * final:
            return math.inf
        return budget - final - self._archive.evaluations

    def _within_budget(self, batch: Batch) -> Batch:
        room = self._room()
        return batch._replace(points=batch.points[:, : max(int(room), 0)]) if batch.points.shape[1] > room else batch
