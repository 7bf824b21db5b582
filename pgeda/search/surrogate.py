"""A fitness model on the structure of a network, and its use in place of evaluations (Lima's slides)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgeda.learning.parameters import family_counts
from pgeda.learning.stepwise import StepwiseFit
from pgeda.models.adf import ADF
from pgeda.models.coerce import as_model
from pgeda.models.compiled import kernel
from pgeda.models.errors import InputError
from pgeda.models.limits import one_of, real_number
from pgeda.models.network import Families, Network, rows_of_lanes
from pgeda.models.terms import LANES
from pgeda.search.task import Population, Steps, Task

METHODS = ("schema", "least_squares")
_RIDGE, _SOLVER_STEPS = 1e-6, 60


@kernel
def _add_entries(
    families: Families, entries: np.ndarray, points: np.ndarray, scratch: np.ndarray, totals: np.ndarray
) -> None:
    for child, states in enumerate(families.cardinalities):
        table = entries[families.table_start[child] :]
        for first in range(0, len(totals), LANES):
            block, own = totals[first : first + LANES], points[child, first:]
            rows_of_lanes(families, child, points, first, scratch[: len(block)])
            for lane in range(len(block)):
                block[lane] += table[np.uint32(scratch[lane] * states + own[lane])]


@dataclass(frozen=True)
class FitnessModel:
    """The estimate of f is `mean` plus one of `entries` from each table of the network."""

    network: Network
    mean: float
    entries: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        totals = np.full(points.shape[1], self.mean)
        _add_entries(self.network.families, self.entries, points, np.empty(LANES, np.uint32), totals)
        return totals


def fit_fitness(network: Network, points: np.ndarray, values: np.ndarray, method: str) -> FitnessModel:
    families, allowed = network.families, values > -np.inf
    if not allowed.all():
        points, values = np.ascontiguousarray(points[:, allowed]), values[allowed]
    unit = float(np.abs(values).max(initial=0)) or 1.0  # Squares of the values themselves could overflow.
    values = values / unit
    mean = float(values.mean()) if len(values) else 0.0
    counts, sums = family_counts(families, points, None), family_counts(families, points, values - mean)
    if method == "schema":  # The mean value of (X, parents) less that of the parents.
        starts, lengths = network.row_spans()
        row_means = np.add.reduceat(sums, starts) / np.maximum(np.add.reduceat(counts, starts), 1)
        return FitnessModel(
            network,
            mean * unit,
            unit * np.where(counts > 0, sums / np.maximum(counts, 1) - np.repeat(row_means, lengths), 0.0),
        )

    from scipy.sparse.linalg import LinearOperator, cg

    def normal_equations(entries: np.ndarray) -> np.ndarray:
        return family_counts(families, points, FitnessModel(network, 0.0, entries)(points)) + _RIDGE * entries

    shape = (len(counts), len(counts))
    scaling = LinearOperator(shape, lambda residual: residual / (counts + 1), dtype=float)
    entries, _ = cg(
        LinearOperator(shape, normal_equations, dtype=float), sums, rtol=1e-8, maxiter=_SOLVER_STEPS, M=scaling
    )
    return FitnessModel(network, mean * unit, unit * entries)


def fitness_surrogate(model: Any, x: Any, values: Any, method: str = "least_squares") -> ADF:
    """An ADF with one term for each family of a network, fitted to the (N, n) points `x` and their values.

    `method` is "least_squares", or "schema" for the schema averages of the slides.
    """
    one_of("method", method, METHODS)
    if not isinstance(network := as_model(model), Network):
        raise TypeError("a surrogate needs a Bayesian network")
    points, values = network.variables.population(x), np.array(values, np.float64)
    if values.shape != (points.shape[1],) or not (values < np.inf).all():
        raise InputError(f"there must be one value, finite or -inf, for each of the {points.shape[1]} points")
    fitted = fit_fitness(network, points, values, method)
    return network.adf_of(fitted.entries, fitted.mean)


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
