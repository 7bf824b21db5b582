"""A fitness model on the structure of a network, and its use in place of evaluations (Lima's slides)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgeda._core.checks import one_of, real_number
from pgeda._core.errors import InputError
from pgeda.learning.functions.families import METHODS, fit_fitness
from pgeda.learning.functions.stepwise import StepwiseFit
from pgeda.models.network import Network
from pgeda.search.task import Population, Steps, Task


@dataclass(frozen=True)
class Surrogate:
    """Evaluation relaxation: only the share `evaluated` of the offspring is evaluated, and the rest estimated.

    `method` is "schema" or "least_squares" on the network's families, for which the whole first population is
    evaluated; or "stepwise", which finds its own terms and starts from `initial` points for each variable.
    The estimates steer selection and replacement. They never become the result or enter the history.
    """

    evaluated: float = 0.01
    method: str = "stepwise"
    initial: float = 30

    def __post_init__(self) -> None:
        real_number("evaluated", self.evaluated, 1e-9, 1)
        real_number("initial", self.initial, 1)
        one_of("method", self.method, ["stepwise", *METHODS])


class Relaxation:
    """A surrogate at work in one run. `archive` holds the points that were really evaluated."""

    def __init__(
        self, surrogate: Surrogate, task: Task, evaluate: Callable[[np.ndarray, Any], Steps[Population]]
    ) -> None:
        self.surrogate, self.evaluate = surrogate, evaluate
        self.stepwise = StepwiseFit(task.variables.cardinalities) if surrogate.method == "stepwise" else None

    def _fitted(self, model: Any) -> Callable[[np.ndarray], np.ndarray]:
        points, values, _ = self.archive
        if self.stepwise is not None:
            allowed = values > -np.inf
            return self.stepwise.fit(points[:, allowed], values[allowed]) if allowed.any() else self.stepwise
        if not isinstance(model, Network):
            raise InputError(f"a {self.surrogate.method} surrogate needs an algorithm that learns a Bayesian network")
        return fit_fitness(model, points, values, self.surrogate.method)

    def first_population(self, points: np.ndarray) -> Steps[Population]:
        count = points.shape[1] if self.stepwise is None else math.ceil(self.surrogate.initial * len(points))
        self.archive = yield from self.evaluate(points[:, :count].copy(), None)
        rest = points[:, count:]
        return self.archive.joined(Population.guessed(rest, self._fitted(None)(rest) if rest.size else np.zeros(0)))

    def offspring(self, points: np.ndarray, model: Any, population: Population) -> Steps[Population]:
        """Evaluate a share of the points and estimate the rest. The population's estimates are renewed."""
        fitness, count = self._fitted(model), math.ceil(self.surrogate.evaluated * points.shape[1])
        estimates = fitness(points)
        # The point that looks best is among those evaluated, or the optimum could be sampled and go unnoticed.
        swapped = [0, int(estimates.argmax())]
        points[:, swapped], estimates[swapped] = points[:, swapped[::-1]], estimates[swapped[::-1]]
        real = yield from self.evaluate(points[:, :count].copy(), model)
        population.values[population.estimated] = fitness(
            population.subset(np.flatnonzero(population.estimated)).points
        )
        self.archive = self.archive.joined(real)
        return real.joined(Population.guessed(points[:, count:], estimates[count:]))
