"""The driver: it runs any search, counts its evaluations, keeps the best point and decides when to stop."""

import math
import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pgeda._core.checks import real_number, whole_number
from pgeda._core.values import mean_and_spread
from pgeda.interop.objective import Objective
from pgeda.models.adf import ADF, Boltzmann, Convention
from pgeda.models.network import Network
from pgeda.search.result import Generation, Result
from pgeda.search.task import Algorithm, Batch, Task

Callback = Callable[[Generation], Any]


def reaching(target: float) -> float:
    """The least value that counts as the target: sums round, and so do published optima."""
    slack = max(min(1e-9 * abs(target), 1e-6), 4 * math.ulp(target))
    return target if slack > 0.25 else target - slack


class Driver:
    """`pending` holds the points that the search waits for, until `stop_reason` is set."""

    def __init__(
        self,
        objective: Objective,
        algorithm: Algorithm,
        seed: int | None,
        target: float | None,
        max_evaluations: int | None,
        max_seconds: float | None,
        callback: Callback | None,
        record: Mapping[str, Callback] | None,
    ) -> None:
        self.objective, self.callback, self.record = objective, callback, dict(record or {})
        self.seed = secrets.randbits(32) if seed is None else whole_number("seed", seed, 0)
        self.goal = math.inf if target is None else reaching(objective.sign * real_number("target", target))
        self.budget = math.inf if max_evaluations is None else whole_number("max_evaluations", max_evaluations)
        self.started = time.perf_counter()
        self.deadline = self.started + (math.inf if max_seconds is None else real_number("max_seconds", max_seconds, 0))
        goal, rng = None if target is None else self.goal, np.random.default_rng(self.seed)
        self.task = Task(objective.variables, objective.known, rng, goal, max_evaluations, max_seconds)
        self.stop_reason: str | None = None
        self.rows: list[dict[str, Any]] = []
        self.model: Network | ADF | Boltzmann = self.task.uniform()
        self.pending = objective.variables.empty_population(0)
        self._batch, self._search = Batch(self.pending), algorithm.search(self.task)

    def advance(self, values: np.ndarray | None = None) -> None:
        """Give the search the values that it waits for, and run it until it needs more."""
        while self.stop_reason is None:
            try:
                self._batch = self._search.send(values)  # type: ignore[arg-type]
            except StopIteration as end:
                self.stop_reason = end.value
                return
            self.pending, room = self._batch.points, self.budget - self.task.evaluations
            if self.pending.shape[1] > room:
                self.pending = self.pending[:, : int(room)]
            if self.pending.shape[1]:
                return
            self.receive(values := np.zeros(0))

    def receive(self, values: np.ndarray) -> None:
        """Take the values of the pending points, or of the first of them if that ends the run."""
        opens_generation = self._batch.model is not None
        if not self.rows and opens_generation:
            self._add_row(self._generation(np.zeros(0)))
        self.task.note(self.pending, values)
        if self.task.best_value >= self.goal:
            self.stop_reason = "target"
        elif self.task.best_value >= self.task.bound > -math.inf:
            self.stop_reason = "proved"
        elif self.task.evaluations >= self.budget:
            self.stop_reason = "evaluations"
        elif time.perf_counter() >= self.deadline and self.task.evaluations:
            self.stop_reason = "time"
        if opens_generation:
            self.model = self._as_stated(self._batch.model)
        if opens_generation or (not self.rows and len(values)):
            self._add_row(generation := self._generation(values))
            if opens_generation and self.callback is not None:
                answer = self.callback(generation)
                if isinstance(answer, bool | np.bool_) and answer:
                    self.stop_reason = self.stop_reason or "callback"

    def _as_stated(self, model: Any) -> Network | ADF | Boltzmann:
        """A Boltzmann distribution of the user's function, and not of its negation."""
        if isinstance(model, Boltzmann) and self.objective.sign < 0:
            return Boltzmann(model.function.scaled(-1), -model.beta)
        return model

    def _stated(self, value: float) -> float:
        return value if self.objective.sign > 0 else 0.0 - value

    def _best_x(self) -> np.ndarray | None:
        return None if self.task.best_point is None else self.objective.arguments(self.task.best_point[:, None])[0]

    def _generation(self, values: np.ndarray) -> Generation:
        stated = values.copy() if self.objective.sign > 0 else 0.0 - values
        best, points = self._stated(self.task.best_value), self.pending[:, : len(values)].copy()
        return Generation(len(self.rows), self.task.evaluations, best, self._best_x(), stated, self.model, points)

    def _add_row(self, generation: Generation) -> None:
        mean, spread = mean_and_spread(generation.values)
        row = {"generation": generation.number, "evaluations": generation.evaluations, "best": generation.best_value}
        row |= {"mean": mean, "std": spread, "seconds": time.perf_counter() - self.started}
        self.rows.append(
            row | {"method": self.task.method, "population": self.task.population or len(generation.values)}
        )
        for name, measure in self.record.items():
            measured = measure(generation)
            self.rows[-1] |= measured if isinstance(measured, Mapping) else {name: measured}

    def result(self) -> Result:
        task, function = self.task, self.objective.function
        totals = {"evaluations": task.evaluations, "best": self._stated(task.best_value)}
        rows = [*self.rows[:-1], (self.rows[-1] if self.rows else {"generation": 0}) | totals]
        return Result(
            x=self._best_x(),
            value=self._stated(task.best_value),
            proved=task.best_value >= task.bound,
            stop_reason=self.stop_reason or "running",
            evaluations=task.evaluations,
            seed=self.seed,
            seconds=time.perf_counter() - self.started,
            method=task.method,
            discovered=task.discovered and task.discovered.scaled(self.objective.sign),
            variables=task.variables,
            convention=function.convention if isinstance(function, ADF) else Convention(),
            flat_model=self.model,
            rows=rows,
            lowest_state=self.objective.lowest_state,
        )
