"""A fitness model with one term for each family of a network (Lima's slides)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pgeda._core.checks import one_of
from pgeda._core.compiled import kernel
from pgeda._core.errors import InputError
from pgeda.interop.coerce import as_model
from pgeda.learning.networks.parameters import family_counts
from pgeda.models.adf import ADF
from pgeda.models.network import Families, Network, rows_of_lanes
from pgeda.models.terms import LANES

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
