"""Objectives whose value at one point varies: telling that they are, and searching them."""

import math

import numpy as np

from pgeda.inference.sampling import ancestral
from pgeda.learning.functions.polynomial import subsets_of
from pgeda.models.cache import key_of
from pgeda.models.variables import changed, random_points
from pgeda.search.black_box.probing import looked_up
from pgeda.search.black_box.pyramid import Pyramid
from pgeda.search.protocol import Batch, Context, Steps
from pgeda.search.rows import Origin
from pgeda.theory.walsh import walsh_transform

_CUBE = 5
_FINAL_REPEATS = 64
_DOUBLINGS = 5


def looks_noisy(task: Context, base: np.ndarray) -> Steps[bool]:
    """Whether the values around a point look like a signal in white noise, which has a flat Walsh spectrum."""
    sizes = task.variables.cardinalities
    chosen = task.rng.permutation(np.flatnonzero(sizes > 1))[:_CUBE].tolist()
    if len(chosen) < _CUBE:
        return False
    changes = tuple((variable, (int(base[variable]) + 1) % sizes[variable]) for variable in chosen)
    points = [changed(base, subset) for subset in subsets_of(changes)] + random_points(task.variables, 16, task.rng)
    values = yield from looked_up(task.archive, Origin.PROBE, points)
    if -math.inf in values or not (unit := max(map(abs, values))):
        return False
    cube, far = np.split(np.array(values) / unit, [2**_CUBE])
    spectrum, order = np.abs(walsh_transform(cube)) * 2 ** (_CUBE / 2), np.bitwise_count(np.arange(2**_CUBE))
    noise = np.median(spectrum[order >= 3])
    is_flat = noise > 0.2 * np.quantile(spectrum[order == 2], 0.3) and spectrum[order >= 4].mean() > 0.2 * noise
    return bool(is_flat and 1e-12 < noise < far.std() / 1.2)


class NoisySearch:
    """Pyramids on means of more and more repeats. Each outcome races the archive's best point."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.archive = context.archive
        self.repeats = 1

    def _readings(self, key: bytes) -> tuple[int, float]:
        """How many values a point has, and their mean."""
        if key not in self.archive.cache:
            return 0, -math.inf
        first = self.archive.cache[key]
        later = self.archive.repeats.by_key.get(key)
        if later is None:
            return (1 if first > -math.inf else self.repeats), first
        return later.count + 1, later.mean + (first - later.mean) / (later.count + 1)

    def _averaged(self, points: list[np.ndarray]) -> Steps[list[float]]:
        yield from looked_up(self.archive, Origin.LOCAL, points)
        for point in points:
            yield from self._measure(point, self.repeats - self._readings(key_of(point))[0])
        return [self._readings(key_of(point))[1] for point in points]

    def _measure(self, point: np.ndarray, count: int) -> Steps[None]:
        if count > 0:
            yield Batch(np.repeat(point[:, None], count, axis=1), Origin.REPEAT)

    def _race(self, point: np.ndarray) -> Steps[bool]:
        """Measure a challenger for as long as it could be the best. Returns whether it is clearly better."""
        archive = self.archive
        if archive.best is not None:
            yield from self._measure(archive.best_point, 4)
        to_beat = archive.best_value
        yield from self._measure(point, 2)
        own = archive.repeats.by_key.get(key_of(point))
        if own is None:
            return False
        for _ in range(_DOUBLINGS):
            if own.count < _FINAL_REPEATS and own.mean + 2 * archive.repeats.noise / own.count**0.5 > to_beat:
                yield from self._measure(point, own.count)
        return own.mean > to_beat + archive.repeats.noise / 4

    def steps(self) -> Steps[str]:
        context = self.context
        archive = self.archive
        fruitless = 0
        yield from self._averaged(random_points(context.variables, 1, context.rng))
        while context.has_budget or fruitless < 2:
            pyramid = Pyramid(context.variables, context.rng, self._averaged)
            started = improved_at = archive.evaluations
            fruitless += 1
            while (
                archive.evaluations - improved_at < improved_at - started + 150 * len(context.variables) * self.repeats
            ):
                use_best = archive.best is not None and context.rng.random() < 0.1
                start = archive.best_point if use_best else random_points(context.variables, 1, context.rng)[0]
                point = yield from pyramid.raise_point(start)
                if (yield from self._race(point)):
                    improved_at = archive.evaluations
                    fruitless = 0
                model = pyramid.model()
                yield Batch(ancestral.draw(model, 1, context.rng), Origin.MODEL, model)
            self.repeats = min(3 * self.repeats, 1000)
        return "stalled"
