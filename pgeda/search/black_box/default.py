"""The default for a black box: discover its ADF and optimize that, and if it has none, build models."""

import math
from itertools import count
from typing import Any

import numpy as np

from pgeda.inference.sampling import ancestral
from pgeda.models.adf import Boltzmann
from pgeda.models.variables import random_points
from pgeda.search.black_box.discovery import Prober
from pgeda.search.black_box.noise import NoisySearch, looks_noisy
from pgeda.search.black_box.probing import Memory, Probing, key_of
from pgeda.search.black_box.pyramid import Pyramid
from pgeda.search.known import optimum_of
from pgeda.search.task import Batch, Outcome, Search, Steps, Task

_FIRST_CHECKS, _LAST_CHECKS = 12, 400
_FIRST_EFFORT, _LAST_EFFORT = 3e7, 2e10
_LEAST_WANDER_SHARE = 0.15
_FRUITLESS_POINTS = 200
_MOST_STATES = 8


class BlackBoxSearch:
    def __init__(self, task: Task, discover: bool, noisy: bool | None) -> None:
        self.task, self.discover, self.noisy = task, discover, noisy
        self.memory, self.prober = Memory(), Prober(task.variables, task.rng)
        self.pyramid = Pyramid(task.variables, task.rng)
        self.wanderer: tuple[Any, float] = (random_points(task.variables, 1, task.rng)[0], -math.inf)
        self.wander_share = _LEAST_WANDER_SHARE
        self.effort, self.solved_terms, self.is_solved = _FIRST_EFFORT, -1, False
        self.improved_at, self.best, self.repeats = 0, -math.inf, 0
        sizes = task.variables.cardinalities
        self.space = math.prod(sizes[sizes > 1].tolist()) if np.log2(sizes).sum() < 40 else math.inf
        changes = int(sizes.sum()) - len(sizes)
        # Enough for some ten terms on each variable, each found by bisection.
        usual = 2000 + 10 * changes * int(sizes.max() - 1) * math.log2(len(sizes) + 1)
        # With many states one pair alone has too many values to list.
        is_hopeless = sizes.max() > _MOST_STATES and usual > 300_000
        self.prober.allowance = min(changes + 100 if is_hopeless else usual, 0.8 * (task.max_evaluations or math.inf))

    def _run(self, probing: Probing[Outcome]) -> Steps[Outcome]:
        return self.memory.run(probing, _evaluated)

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
            return (yield from NoisySearch(task).search())
        task.method = "discovery" if self.discover else "pyramid"
        if self.discover:
            yield from self._run(prober.start(random_points(task.variables, 1, task.rng)[0]))
            yield from self._run(_values_of([prober.linear_optimum()]))
            if 3 * list(prober.singles.values()).count(prober.base_value) > len(prober.singles):
                # Single changes say little on a plateau, and a walk across it is far cheaper than a discovery.
                yield from self._run(self.pyramid.climb(prober.linear_optimum()))
            if (yield from self._run(prober.is_dense())):
                prober.failure = "most pairs of variables interact, or it is noisy"
            if prober.failure and self.noisy is None and (yield from self._is_noisy()):
                return (yield from NoisySearch(task).search())
            yield from self._discover(_LAST_CHECKS)
            if not prober.failure and task.target is None and not task.has_budget:
                yield from self._solve(1.5e9)
                return "converged"
        return (yield from self._go_on())

    def _discover(self, last_checks: int) -> Steps[None]:
        """Optimize the polynomial whenever it has changed and looks right, until it passes `last_checks` in a row."""
        prober, checks = self.prober, _FIRST_CHECKS
        while not prober.failure:
            yield from self._run(prober.refine(checks))
            if not prober.failure and self.solved_terms != len(prober.polynomial.coefficients):
                yield from self._solve(self.effort)
            if prober.streak >= last_checks:
                return
            checks = min(prober.streak + max(_FIRST_CHECKS, prober.streak // 4), last_checks)
        if len(max(prober.polynomial.coefficients, key=len, default=())) > 1:
            yield from self._solve(self.effort)  # What is known so far still points to a good start.
        self.task.discovered = None

    def _solve(self, effort: float) -> Steps[None]:
        task, polynomial = self.task, self.prober.polynomial
        if self.solved_terms != len(polynomial.coefficients):
            task.discovered, self.solved_terms, self.is_solved = (
                polynomial.to_adf(),
                len(polynomial.coefficients),
                False,
            )
        if task.discovered is not None and not self.is_solved:
            task.method = "discovery"
            point, model, self.is_solved = yield from optimum_of(task.discovered, task, effort)
            self.model: Boltzmann = model
            self.solution_value = value = yield from self._open_generation(point, model)
            if value == -math.inf:
                self.prober.failure = "some points are forbidden"
            else:
                yield from self._run(self.prober.explain(point, value))

    def _go_on(self) -> Search:
        """Share doubling budgets between the discovered ADF, while it holds, and the pyramid."""
        task, prober = self.task, self.prober
        for turn in count():
            share = task.evaluations // 2 + 100
            if self.discover and not prober.failure:
                for _ in range(2):
                    self.effort = min(4 * self.effort, _LAST_EFFORT)
                    yield from self._solve(self.effort)
                prober.allowance += share
                yield from self._discover(prober.streak + share)
            reason = yield from self._build_models(task.evaluations + share)
            if task.discovered is not None and task.best_value > self.solution_value:  # A rare term, perhaps.
                yield from self._run(prober.explain(task.best_point, task.best_value))  # type: ignore[arg-type]
                yield from self._discover(_FIRST_CHECKS)
            is_settled = task.discovered is not None and (self.is_solved or self.effort == _LAST_EFFORT)
            if is_settled and turn and task.target is None:
                reason = reason or "converged"
            if reason is not None:
                if (
                    task.discovered is not None and task.best_value <= self.solution_value
                ):  # Nothing contradicted it, so it is the better account.
                    task.method = "discovery"
                    yield Batch(task.pause().points, self.model)
                break
        return reason or "converged"

    def _build_models(self, until: float) -> Steps[str | None]:
        task = self.task
        task.method = "pyramid"
        if self.discover and not self.pyramid.levels:
            self.pyramid.known_sets = [np.array(scope) for scope in self.prober.polynomial.scopes() if len(scope) > 2]
            yield from self._run(self.pyramid.raise_point(task.best_point))  # type: ignore[arg-type]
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
            yield from self._wander(task.evaluations - before)
            self.repeats = self.repeats + 1 if task.evaluations == before else 0
        return None

    def _wander(self, spent: int) -> Steps[None]:
        """Mutate the best point for a share of the evaluations that grows while this finds the improvements."""
        task, best = self.task, self.task.best_value
        if best > self.wanderer[1]:
            self.wanderer, self.wander_share = (
                (task.best_point, best),
                max(self.wander_share / 2, _LEAST_WANDER_SHARE),
            )
        self.wanderer = yield from self._run(self.pyramid.wander(self.wanderer[0], int(spent * self.wander_share) + 1))
        if self.wanderer[1] > best:
            self.wander_share = min(2 * self.wander_share, 3.0)
            yield from self._run(self.pyramid.raise_point(self.wanderer[0]))

    def _is_noisy(self) -> Steps[bool]:
        """A point is repeated only if no two values tie, and its neighbours look like a signal in white noise."""
        base, values = self.prober.polynomial.base, self.memory.values.values()
        if len(set(values)) < 0.98 * len(values) or not (yield from self._run(looks_noisy(self.task, base))):
            return False
        return bool((yield Batch(base[:, None]))[0] != self.prober.base_value)


def _evaluated(points: np.ndarray) -> Steps[np.ndarray]:
    return (yield Batch(points))


def _values_of(points: list[np.ndarray]) -> Probing[list[float]]:
    return (yield points)
