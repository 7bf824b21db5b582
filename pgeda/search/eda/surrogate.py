"""Evaluation relaxation: a fitness model stands in for most evaluations (Lima's slides)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pgeda._core.checks import one_of, real_number
from pgeda._core.errors import InputError
from pgeda.learning.functions.families import FITNESS_METHODS, fit_fitness
from pgeda.learning.functions.least_squares import StepwiseFit
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.models.variables import Variables
from pgeda.search.eda.population import Population
from pgeda.search.protocol import Steps


@dataclass(frozen=True)
class Surrogate:
    """Evaluate only a share of the offspring, and estimate the rest.

    The estimates steer selection and replacement. They never become the result or enter the history.

    Parameters
    ----------
    evaluated : float
        The share that is evaluated.
    method : {"stepwise", "least_squares", "schema"}
        The first finds its own terms. The others fit the network's families, and evaluate the whole first population.
    initial : float
        For "stepwise", the points of the first population that are evaluated, for each variable.

    Examples
    --------
    >>> import pgeda
    >>> algorithm = pgeda.UMDA(5000, surrogate=pgeda.Surrogate(evaluated=0.01))
    >>> result = pgeda.maximize(pgeda.problems.onemax(30), algorithm=algorithm, seed=1, target=30)
    >>> result.value, result.evaluations < 2000
    (30.0, True)
    """

    evaluated: float = 0.01
    method: str = "stepwise"
    initial: float = 30

    def __post_init__(self) -> None:
        real_number("evaluated", self.evaluated, 1e-9, 1)
        real_number("initial", self.initial, 1)
        one_of("method", self.method, ["stepwise", *FITNESS_METHODS])


class Relaxation:
    """A surrogate at work in one run of the loop. `training` holds that run's samples that were really evaluated."""

    training: Population

    def __init__(
        self,
        surrogate: Surrogate,
        variables: Variables,
        evaluate: Callable[[np.ndarray, ADF | Network | None], Steps[Population]],
    ) -> None:
        self._surrogate = surrogate
        self._evaluate = evaluate
        self._stepwise = StepwiseFit(variables.cardinalities) if surrogate.method == "stepwise" else None

    def _fitted(self, model: ADF | Network | None) -> Callable[[np.ndarray], np.ndarray]:
        points, values, _ = self.training
        if self._stepwise is not None:
            is_allowed = values > -np.inf
            return self._stepwise.fit(points[:, is_allowed], values[is_allowed]) if is_allowed.any() else self._stepwise
        if not isinstance(model, Network):
            raise InputError(f"a {self._surrogate.method} surrogate needs an algorithm that learns a Bayesian network")
        return fit_fitness(model, points, values, self._surrogate.method)

    def first_population(self, points: np.ndarray) -> Steps[Population]:
        n, size = points.shape
        count = size if self._stepwise is None else math.ceil(self._surrogate.initial * n)
        self.training = yield from self._evaluate(points[:, :count].copy(), None)
        rest = points[:, count:]
        estimates = self._fitted(None)(rest) if rest.size else np.zeros(0)
        return self.training.joined(Population.guessed(rest, estimates))

    def refitted(self, model: ADF | Network, population: Population) -> Population:
        """Fit the surrogate to all that is known, and renew the population's estimates by it."""
        self._fitness = self._fitted(model)
        values = population.values.copy()
        values[population.estimated] = self._fitness(population.subset(np.flatnonzero(population.estimated)).points)
        return population._replace(values=values)

    def offspring(self, points: np.ndarray, model: ADF | Network) -> Steps[Population]:
        """Evaluate a share of the points and estimate the rest."""
        count = math.ceil(self._surrogate.evaluated * points.shape[1])
        estimates = self._fitness(points)
        # The point that looks best is among those evaluated, or the optimum could be sampled and go unnoticed.
        promising = int(estimates.argmax())
        points[:, [0, promising]] = points[:, [promising, 0]]
        estimates[[0, promising]] = estimates[[promising, 0]]
        real = yield from self._evaluate(points[:, :count].copy(), model)
        self.training = self.training.joined(real)
        return real.joined(Population.guessed(points[:, count:], estimates[count:]))
