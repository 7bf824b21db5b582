"""Objectives whose value at one point varies: telling that they are, and searching them."""

import math
from collections import defaultdict
from statistics import fmean, pstdev

import numpy as np

from pgeda.inference.sampling import ancestral
from pgeda.learning.functions.polynomial import subsets_of
from pgeda.models.variables import random_points
from pgeda.search.black_box.probing import Memory, Probing, changed, key_of
from pgeda.search.black_box.pyramid import Pyramid
from pgeda.search.task import Batch, Search, Steps, Task
from pgeda.theory.linkage import walsh_transform

_CUBE = 5
_FINAL_REPEATS = 64


def looks_noisy(task: Task, base: np.ndarray) -> Probing[bool]:
    """Whether the values around a point look like a signal in white noise, which has a flat Walsh spectrum."""
    sizes = task.variables.cardinalities
    chosen = task.rng.permutation(np.flatnonzero(sizes > 1))[:_CUBE].tolist()
    if len(chosen) < _CUBE:
        return False
    changes = tuple((variable, (int(base[variable]) + 1) % sizes[variable]) for variable in chosen)
    values = yield [changed(base, subset) for subset in subsets_of(changes)] + random_points(
        task.variables, 16, task.rng
    )
    if -math.inf in values or not (unit := max(map(abs, values))):
        return False
    cube, far = np.split(np.array(values) / unit, [2**_CUBE])
    spectrum, order = np.abs(walsh_transform(cube)) * 2 ** (_CUBE / 2), np.bitwise_count(np.arange(2**_CUBE))
    noise = np.median(spectrum[order >= 3])
    is_flat = noise > 0.2 * np.quantile(spectrum[order == 2], 0.3) and spectrum[order >= 4].mean() > 0.2 * noise
    return bool(is_flat and 1e-12 < noise < far.std() / 1.2)


class NoisySearch:
    """Pyramids on means of more and more repeats. The best point is the one whose fresh values have the best mean."""

    def __init__(self, task: Task) -> None:
        self.task, self.repeats = task, 1
        self.fresh: dict[bytes, list[float]] = defaultdict(list)
        self.spread = math.inf

    def _averaged(self, points: np.ndarray) -> Steps[np.ndarray]:
        values = yield Batch(np.repeat(points, self.repeats, axis=1))
        return (values / self.repeats).reshape(-1, self.repeats).sum(axis=1)

    def _measure(self, point: np.ndarray, count: int) -> Steps[float]:
        own = self.fresh[key_of(point)]
        own += (yield Batch(np.repeat(point[:, None], count, axis=1))).tolist()
        if -math.inf in own:
            return -math.inf
        self.spread = pstdev(own[:_FINAL_REPEATS]) if len(own) >= 16 else self.spread
        return fmean(own)

    def _race(self, point: np.ndarray) -> Steps[bool]:
        """Measure a challenger for as long as it could be the best. Returns whether it is clearly better."""
        task, own = self.task, self.fresh[key_of(point)]
        if task.keeps_best:
            task.best_value = yield from self._measure(task.best_point, 4)  # type: ignore[arg-type]
        mean = yield from self._measure(point, 2)
        while len(own) < _FINAL_REPEATS and (
            not task.keeps_best or mean + 2 * self.spread / len(own) ** 0.5 > task.best_value
        ):
            mean = yield from self._measure(point, len(own))
        is_clear = not task.keeps_best or mean > task.best_value + self.spread / 4
        if not task.keeps_best or mean > task.best_value:
            task.best_point, task.best_value, task.keeps_best = point, mean, True
        return is_clear

    def search(self) -> Search:
        task = self.task
        task.method, fruitless = "noisy pyramid", 0
        while task.has_budget or fruitless < 2:
            memory, pyramid, started = Memory(), Pyramid(task.variables, task.rng), task.evaluations
            improved_at, fruitless = started, fruitless + 1
            while task.evaluations - improved_at < improved_at - started + 150 * len(task.variables) * self.repeats:
                use_best = task.keeps_best and task.rng.random() < 0.1
                start = task.best_point if use_best else random_points(task.variables, 1, task.rng)[0]
                point = yield from memory.run(pyramid.raise_point(start), self._averaged)  # type: ignore[arg-type]
                if (yield from self._race(point)):
                    improved_at, fruitless = task.evaluations, 0
                model = pyramid.model()
                yield Batch(ancestral.draw(model, 1, task.rng), model)
            self.repeats = min(3 * self.repeats, 1000)
        return "stalled"
