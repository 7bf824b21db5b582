"""The pyramid at work: lanes that raise random points, and between them mutate the best or measure it under noise."""

import math
from collections.abc import Callable

import numpy as np

from pgeda.search.black_box.noise import Noise
from pgeda.search.black_box.probing import side_by_side
from pgeda.search.black_box.pyramid import Pyramid, Scored
from pgeda.search.protocol import Batch, Context, Steps
from pgeda.search.rows import Origin

# Mutation of the best point gets so many evaluations for each of the pyramid's: more while it finds the improvements.
_LEAST_WANDER_SHARE = 0.15
_MOST_WANDER_SHARE = 3.0
_SHARE_FROM_THE_BEST = 0.1  # Under noise a climb makes mistakes, so so many start from the best point again.
_NOISY_PATIENCE_PER_VARIABLE = 150  # Lookups without a clear improvement, before a pyramid with more readings starts.
_CLEAR_IMPROVEMENT = 0.25  # In standard deviations of the noise.
_READINGS_GROWTH = 3
_MOST_READINGS = 1000


class Mixing:
    """`steps` never ends. `idle_cycles` counts the latest cycles that found nothing new to evaluate."""

    def __init__(self, context: Context, noise: Noise, fresh_point: Callable[[], np.ndarray]) -> None:
        self.idle_cycles = 0
        self.fruitless_pyramids = 0
        self._context = context
        self._archive = context.archive
        self._noise = noise
        self._fresh_point = fresh_point
        self.pyramid = self._new_pyramid()
        self._wanderer: Scored | None = None
        self._wander_share = _LEAST_WANDER_SHARE
        self._started_at = 0
        self._improved_at = 0

    def _new_pyramid(self) -> Pyramid:
        context = self._context
        if context.feasible is None:
            return Pyramid(context.space, context.rng, self._noise.averaged)
        from pgeda.search.black_box.feasible_moves import FeasiblePyramid

        return FeasiblePyramid(context.feasible, context.rng, self._noise.averaged)

    def steps(self) -> Steps[None]:
        self._started_at = self._improved_at = self._archive.evaluations
        return side_by_side(self._lane() for _ in range(self._context.round_size))

    def _lane(self) -> Steps[None]:
        archive = self._archive
        no_points = self._context.variables.empty_population(0)
        while True:
            before = archive.evaluations
            if self._noise.is_present:
                yield from self._raise_and_race()
            else:
                yield from self._raise_and_wander()
            if archive.evaluations > before:
                self.idle_cycles = 0
            else:
                self.idle_cycles += 1
                yield Batch(no_points, Origin.LOCAL)

    def _raise_and_wander(self) -> Steps[None]:
        archive = self._archive
        before = archive.evaluations
        is_best_new = archive.best is not None and (self._wanderer is None or archive.best_value > self._wanderer.value)
        if is_best_new:  # Something else has found it, so the pyramid has not seen it yet.
            self._wanderer = Scored(archive.best_point, archive.best_value)
        yield from self.pyramid.raise_point(archive.best_point if is_best_new else self._fresh_point())
        if self._wanderer is None:
            return
        best = archive.best_value
        if best > self._wanderer.value:
            self._wanderer = Scored(archive.best_point, best)
            self._wander_share = max(self._wander_share / 2, _LEAST_WANDER_SHARE)
        spent = (archive.evaluations - before) / self._context.round_size
        wanderer = yield from self.pyramid.wander(self._wanderer.point, int(spent * self._wander_share) + 1)
        if wanderer.value > best:
            self._wander_share = min(2 * self._wander_share, _MOST_WANDER_SHARE)
            wanderer = yield from self.pyramid.raise_point(wanderer.point)
        if wanderer.value >= self._wanderer.value:
            self._wanderer = wanderer

    def _raise_and_race(self) -> Steps[None]:
        archive = self._archive
        noise = self._noise
        from_best = archive.best_value > -math.inf and self._context.rng.random() < _SHARE_FROM_THE_BEST
        point, _ = yield from self.pyramid.raise_point(archive.best_point if from_best else self._fresh_point())
        if archive.best is not None:
            yield from noise.measure(archive.best_point, 2)  # A leader that was lucky must not stay so.
        to_beat = archive.best_value
        yield from noise.race(point, to_beat)
        if archive.best_value > to_beat + _CLEAR_IMPROVEMENT * archive.repeats.noise:
            self._improved_at = archive.evaluations
            self.fruitless_pyramids = 0

        least_patience = _NOISY_PATIENCE_PER_VARIABLE * len(point) * noise.readings_per_lookup
        if archive.evaluations - self._improved_at > self._improved_at - self._started_at + least_patience:
            noise.readings_per_lookup = min(_READINGS_GROWTH * noise.readings_per_lookup, _MOST_READINGS)
            self.pyramid = self._new_pyramid()
            self._started_at = self._improved_at = archive.evaluations
            self.fruitless_pyramids += 1
