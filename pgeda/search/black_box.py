"""The default for a black box: discover its ADF and optimize that, and if it has none, build models."""

import math
from typing import TypeVar

import numpy as np

from pgeda.inference import ancestral
from pgeda.models.adf import Boltzmann
from pgeda.search.algorithms import BOA
from pgeda.search.known import optimum_of
from pgeda.search.pyramid import Pyramid
from pgeda.search.selection import Tournament
from pgeda.search.task import Batch, Search, Steps, Task
from pgeda.structure.discovery import Prober, random_points
from pgeda.structure.probing import Memory, Probing, changed, key_of

Outcome = TypeVar("Outcome")
_FIRST_CHECKS, _LAST_CHECKS = 12, 400
_FIRST_EFFORT = 3e7
_CUBE = 5
_FRUITLESS_POINTS = 200


class BlackBoxSearch:
    def __init__(self, task: Task, discover: bool, noisy: bool | None) -> None:
        self.task, self.discover, self.noisy = task, discover, noisy
        self.memory, self.prober = Memory(), Prober(task.variables, task.rng)
        self.pyramid: Pyramid | None = None
        self.effort, self.solved_terms, self.is_solved = _FIRST_EFFORT, -1, False
        self.improved_at, self.best, self.repeats = 0, -math.inf, 0
        sizes = task.variables.cardinalities
        self.space = math.prod(sizes[sizes > 1].tolist()) if np.log2(sizes).sum() < 40 else math.inf
        changes = int(sizes.sum()) - len(sizes)
        # Enough for some ten terms on each variable, each found by bisection.
        usual = 2000 + 10 * changes * int(sizes.max() - 1) * math.log2(len(sizes) + 1)
        self.prober.allowance = min(usual, 0.8 * (task.max_evaluations or math.inf))

    def _run(self, probing: Probing[Outcome]) -> Steps[Outcome]:
        steps, values = self.memory.run(probing), None
        while True:
            try:
                points = steps.send(values)  # type: ignore[arg-type]
            except StopIteration as end:
                return end.value
            values = yield Batch(points)

    def _open_generation(self, point: np.ndarray, model: object) -> Steps[float]:
        """Evaluate a point of a new model, unless its value is known."""
        if (key := key_of(point)) in self.memory.values:
            yield Batch(self.task.pause().points, model)
        else:
            (self.memory.values[key],) = (yield Batch(point[:, None], model)).tolist()
        return self.memory.values[key]

    def search(self) -> Search:
        task, prober = self.task, self.prober
        if self.noisy:
            return (yield from self._average_out_noise())
        task.method = "discovery" if self.discover else "pyramid"
        if self.discover:
            yield from self._run(prober.start(random_points(task.variables, 1, task.rng)[0]))
            yield from self._run(_values_of([prober.linear_optimum()]))
            yield from self._run(prober.test_density())
            if prober.failure and self.noisy is None and (yield from self._is_noisy()):
                return (yield from self._average_out_noise())
            yield from self._discover(_FIRST_CHECKS, _LAST_CHECKS)
            if not prober.failure and task.target is None and not task.has_budget:
                yield from self._solve(1.5e9)
                return "converged"
        return (yield from self._go_on())

    def _discover(self, first_checks: int, last_checks: int) -> Steps[None]:
        """Optimize the polynomial whenever it has changed and looks right, until it passes `last_checks` in a row."""
        prober, checks = self.prober, first_checks
        while not prober.failure:
            yield from self._run(prober.refine(checks))
            if not prober.failure and self.solved_terms != len(prober.polynomial.coefficients):
                yield from self._solve(self.effort)
            if prober.streak >= last_checks:
                return
            checks = min(prober.streak + max(first_checks, prober.streak // 4), last_checks)
        self.task.discovered = None

    def _solve(self, effort: float) -> Steps[None]:
        task, polynomial = self.task, self.prober.polynomial
        if self.solved_terms != len(polynomial.coefficients):
            task.discovered, self.solved_terms, self.is_solved = polynomial.to_adf(), len(polynomial.coefficients), False
        if task.discovered is not None and not self.is_solved:
            task.method = "discovery"
            point, model, self.is_solved = yield from optimum_of(task.discovered, task, effort)
            self.model: Boltzmann = model
            value = yield from self._open_generation(point, model)
            if value == -math.inf:
                self.prober.failure = "some points are forbidden"
            else:
                yield from self._run(self.prober.explain(point, value))

    def _go_on(self) -> Search:
        """Share doubling budgets between the discovered ADF, while it holds, and the pyramid."""
        task, prober = self.task, self.prober
        while True:
            share = task.evaluations // 2 + 100
            if self.discover and not prober.failure:
                for _ in range(2):
                    self.effort = min(4 * self.effort, 3e10)
                    yield from self._solve(self.effort)
                prober.allowance += share
                yield from self._discover(_FIRST_CHECKS, prober.streak + share)
            reason = yield from self._build_models(task.evaluations + share)
            if reason is not None:
                if task.discovered is not None:  # Nothing contradicted it, so it is the better account.
                    task.method = "discovery"
                    yield Batch(task.pause().points, self.model)
                return reason

    def _build_models(self, until: float) -> Steps[str | None]:
        task = self.task
        task.method = "pyramid"
        if self.pyramid is None:
            self.pyramid = Pyramid(task.variables, task.rng, self.prober.polynomial.scopes() if self.discover else ())
            if task.best_point is not None:
                yield from self._run(self.pyramid.raise_point(task.best_point))
        while task.evaluations < until:
            if len(self.memory.values) >= self.space:
                return "converged"
            if task.best_value > self.best:
                self.best, self.improved_at = task.best_value, task.evaluations
            patience = (3 if task.target is None else 10) * self.improved_at + 400 * (len(task.variables) + 50)
            if self.repeats > _FRUITLESS_POINTS or (not task.has_budget and task.evaluations > patience):
                return "stalled"
            before = task.evaluations
            yield from self._run(self.pyramid.raise_point(random_points(task.variables, 1, task.rng)[0]))
            model = self.pyramid.model()
            point, best = ancestral.draw(model, 1, task.rng)[:, 0], task.best_value
            if (yield from self._open_generation(point, model)) > best:
                yield from self._run(self.pyramid.raise_point(point))
            self.repeats = self.repeats + 1 if task.evaluations == before else 0
        return None

    def _is_noisy(self) -> Steps[bool]:
        """Whether a point's value varies. It is repeated only if its neighbours look like a signal in white noise."""
        task, base = self.task, self.prober.polynomial.base
        changes = list(dict(self.prober.singles.keys()).items())  # type: ignore[arg-type]
        values = list(self.memory.values.values())
        if len(changes) < _CUBE or -math.inf in values or len(set(values)) < 0.98 * len(values):
            return False
        chosen = [changes[index] for index in task.rng.choice(len(changes), _CUBE, replace=False)]
        corners = [changed(base, (chosen[bit] for bit in range(_CUBE) if corner >> bit & 1)) for corner in range(2**_CUBE)]
        cube = np.array((yield from self._run(_values_of(corners))))
        far = np.array((yield from self._run(_values_of(random_points(task.variables, 16, task.rng)))))
        if min(cube.min(), far.min()) == -math.inf:
            return False
        unit, index = np.abs(cube).max(), np.arange(2**_CUBE)
        walsh = np.abs((1 - 2.0 * (np.bitwise_count(index[:, None] & index) % 2)) @ (cube / unit)) / 2 ** (_CUBE / 2)
        order = np.bitwise_count(index)
        noise = np.median(walsh[order >= 4])
        if not 0.2 * np.median(walsh[order == 2]) < noise < np.std(far / unit) / 2 or noise < 1e-12:
            return False
        return bool((yield Batch(base[:, None]))[0] != self.prober.base_value)

    def _average_out_noise(self) -> Search:
        return (yield from BOA(selection=Tournament(4), local_structure="trees").search(self.task))


def _values_of(points: list[np.ndarray]) -> Probing[list[float]]:
    return (yield points)
