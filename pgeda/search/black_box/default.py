"""The default for a black box: discover its ADF and optimize that, and if it has none, build models."""

import math
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from pgeda.inference.sampling import ancestral
from pgeda.models.adf import Boltzmann
from pgeda.models.cache import key_of, keys_of
from pgeda.models.variables import random_points
from pgeda.search.black_box.noise import NoisySearch, looks_noisy
from pgeda.search.black_box.prober import Prober
from pgeda.search.black_box.probing import looked_up
from pgeda.search.black_box.pyramid import Pyramid
from pgeda.search.protocol import Batch, Context, FlatModel, Report, Steps
from pgeda.search.rows import Origin
from pgeda.solvers.choice import solve

_FIRST_CHECKS, _LAST_CHECKS = 12, 400
_FIRST_EFFORT, _LAST_EFFORT = 3e7, 2e10
_LEAST_WANDER_SHARE = 0.15
_FRUITLESS_POINTS = 200
_MOST_STATES = 8


class BlackBoxSearch:
    draws_samples = False

    def __init__(self, task: Context, discover: bool, noisy: bool | None) -> None:
        self.task, self.discover, self.noisy = task, discover, noisy
        self.archive, self.report = task.archive, Report("discovery" if discover else "pyramid")
        self.prober = Prober(task)
        self.pyramid = Pyramid(task.variables, task.rng, partial(looked_up, task.archive, Origin.LOCAL))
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

    def spare(self, count: int, pending: np.ndarray, rng: np.random.Generator) -> Batch:
        """New points near the best one, and further off as those run out."""
        variables, taken = self.task.variables, set(keys_of(pending))
        found: dict[bytes, np.ndarray] = {}
        has_best = self.archive.best_value > -math.inf
        for changes in (2, 4, *[math.inf] * 20):
            draws = np.array(random_points(variables, 4 * count + 16, rng))
            if has_best:
                draws = np.where(rng.random(draws.shape) * len(variables) < changes, draws, self.archive.best_point)
            new = self.archive.cache.unknown(keys_of(draws.T), draws)
            found |= {key: point for key, point in new.items() if key not in taken}
            if len(found) >= count:
                break
        points = np.array(list(found.values())[:count], variables.dtype).reshape(-1, len(variables))
        return Batch(points.T, Origin.LOCAL if has_best else Origin.RANDOM)

    def _open_generation(self, point: np.ndarray, model: FlatModel) -> Steps[float]:
        """Evaluate a point of a new model, unless its value is known."""
        cache, key = self.archive.cache, key_of(point)
        yield Batch(point[:, None][:, : int(key not in cache)], Origin.MODEL, model)
        return cache.get(key, -math.inf)

    def _first_point(self) -> Steps[np.ndarray]:
        """The best of the user's points, or else a random one. Failures are no reason to look near them."""
        for _ in range(_FRUITLESS_POINTS):
            if self.archive.best is not None:
                return self.archive.best_point
            points = random_points(self.task.variables, 1, self.task.rng)
            yield from looked_up(self.archive, Origin.RANDOM, points)
        return points[0]

    def steps(self) -> Steps[str]:
        task, prober = self.task, self.prober
        if self.noisy:
            return (yield from self._under_noise())
        if self.discover:
            yield from prober.start((yield from self._first_point()))
            yield from looked_up(self.archive, Origin.PROBE, [prober.linear_optimum()])
            if 3 * list(prober.singles.values()).count(prober.base_value) > len(prober.singles):
                # Single changes say little on a plateau, and a walk across it is far cheaper than a discovery.
                yield from self.pyramid.climb(prober.linear_optimum())
            if (yield from prober.is_dense()):
                prober.failure = "most pairs of variables interact, or it is noisy"
            if prober.failure and self.noisy is None and (yield from self._is_noisy()):
                return (yield from self._under_noise())
            yield from self._discover(_LAST_CHECKS)
            if not prober.failure and task.target is None and not task.has_budget:
                yield from self._solve(1.5e9)
                return "converged"
        return (yield from self._go_on())

    def _discover(self, last_checks: int) -> Steps[None]:
        """Optimize the polynomial whenever it has changed and looks right, until it passes `last_checks` in a row."""
        prober, checks = self.prober, _FIRST_CHECKS
        while not prober.failure:
            yield from prober.refine(checks)
            if not prober.failure and self.solved_terms != len(prober.polynomial.coefficients):
                yield from self._solve(self.effort)
            if prober.streak >= last_checks:
                return
            checks = min(prober.streak + max(_FIRST_CHECKS, prober.streak // 4), last_checks)
        if len(max(prober.polynomial.coefficients, key=len, default=())) > 1:
            yield from self._solve(self.effort)  # What is known so far still points to a good start.
        self.report.discovered = None

    def _solve(self, effort: float) -> Steps[None]:
        task, polynomial = self.task, self.prober.polynomial
        if self.solved_terms != len(polynomial.coefficients):
            self.report.discovered, self.solved_terms, self.is_solved = (
                polynomial.to_adf(),
                len(polynomial.coefficients),
                False,
            )
        if self.report.discovered is not None and not self.is_solved:
            self.report.method = "discovery"
            solution = solve(self.report.discovered, effort, task.rng)
            point, self.is_solved = solution.x, solution.proved
            assert point is not None
            self.model = model = Boltzmann(self.report.discovered, solution.beta)
            self.solution_value = value = yield from self._open_generation(point, model)
            if value == -math.inf:
                self.prober.failure = "some points are forbidden"
            else:
                yield from self.prober.explain(point, value)

    def _go_on(self) -> Steps[str]:
        """Share doubling budgets between the discovered ADF, while it holds, and the pyramid."""
        task, prober = self.task, self.prober
        for turn in count():
            share = self.archive.evaluations // 2 + 100
            if self.discover and not prober.failure:
                for _ in range(2):
                    self.effort = min(4 * self.effort, _LAST_EFFORT)
                    yield from self._solve(self.effort)
                prober.allowance += share
                yield from self._discover(prober.streak + share)
            reason = yield from self._build_models(self.archive.evaluations + share)
            if (
                self.report.discovered is not None and self.archive.best_value > self.solution_value
            ):  # A rare term, perhaps.
                yield from prober.explain(self.archive.best_point, self.archive.best_value)
                yield from self._discover(_FIRST_CHECKS)
            is_settled = self.report.discovered is not None and (self.is_solved or self.effort == _LAST_EFFORT)
            if is_settled and turn and task.target is None:
                reason = reason or "converged"
            if reason is not None:
                if (
                    self.report.discovered is not None and self.archive.best_value <= self.solution_value
                ):  # Nothing contradicted it, so it is the better account.
                    self.report.method = "discovery"
                    yield Batch(task.variables.empty_population(0), Origin.MODEL, self.model)
                break
        return reason or "converged"

    def _build_models(self, until: float) -> Steps[str | None]:
        task = self.task
        self.report.method = "pyramid"
        if self.discover and not self.pyramid.levels and self.archive.best is not None:
            self.pyramid.known_sets = [np.array(scope) for scope in self.prober.polynomial.scopes() if len(scope) > 2]
            yield from self.pyramid.raise_point(self.archive.best_point)
        while self.archive.evaluations < until:
            if len(self.archive.cache) >= self.space:
                return "converged"
            if self.archive.best_value > self.best:
                self.best, self.improved_at = self.archive.best_value, self.archive.evaluations
            patience = (3 if task.target is None else 10) * self.improved_at + 400 * (len(task.variables) + 50)
            if self.repeats > _FRUITLESS_POINTS or (not task.has_budget and self.archive.evaluations > patience):
                return "stalled"
            before = self.archive.evaluations
            yield from self.pyramid.raise_point(random_points(task.variables, 1, task.rng)[0])
            model = self.pyramid.model()
            point, best = ancestral.draw(model, 1, task.rng)[:, 0], self.archive.best_value
            if (yield from self._open_generation(point, model)) > best:
                yield from self.pyramid.raise_point(point)
            yield from self._wander(self.archive.evaluations - before)
            self.repeats = self.repeats + 1 if self.archive.evaluations == before else 0
        return None

    def _wander(self, spent: int) -> Steps[None]:
        """Mutate the best point for a share of the evaluations that grows while this finds the improvements."""
        best = self.archive.best_value
        if best > self.wanderer[1]:
            self.wanderer, self.wander_share = (
                (self.archive.best_point, best),
                max(self.wander_share / 2, _LEAST_WANDER_SHARE),
            )
        self.wanderer = yield from self.pyramid.wander(self.wanderer[0], int(spent * self.wander_share) + 1)
        if self.wanderer[1] > best:
            self.wander_share = min(2 * self.wander_share, 3.0)
            yield from self.pyramid.raise_point(self.wanderer[0])

    def _is_noisy(self) -> Steps[bool]:
        """A point is repeated only if no two values tie, and its neighbours look like a signal in white noise."""
        base, values = self.prober.polynomial.base, self.archive.cache.values()
        if len(set(values)) < 0.98 * len(values) or not (yield from looks_noisy(self.task, base)):
            return False
        return bool((yield Batch(base[:, None], Origin.REPEAT)).values[0] != self.prober.base_value)

    def _under_noise(self) -> Steps[str]:
        self.report.method = "noisy pyramid"
        return (yield from NoisySearch(self.task).steps())
