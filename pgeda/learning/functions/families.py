"""A fitness model with one term for each family of a network ("Modeling Fitness in BOA" in Lima's slides).

The estimate of f(x) is the mean value plus one entry from each variable's table. By schema averages, the entry is the
mean value of the points that share the states of the variable and its parents, less that of the points that share the
parents' states. By least squares, all entries are fitted together.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pgeda._core.arrays import take
from pgeda._core.checks import one_of
from pgeda._core.compiled import kernel
from pgeda._core.errors import InputError
from pgeda.interop.coerce import Model, as_model
from pgeda.learning.networks.parameters import family_counts, stretches_of_children
from pgeda.models.adf import ADF
from pgeda.models.network import Families, Network, rows_of_lanes
from pgeda.models.terms import LANES

FITNESS_METHODS = ("schema", "least_squares")

_RIDGE = 1e-6  # A constant can move from one table to another, so without it the equations are singular.
# Conjugate gradients stop at either. A step costs two passes over the points.
_SOLVER_TOLERANCE = 1e-8
_SOLVER_STEPS = 60


@kernel
def _add_entries(
    families: Families,
    first_child: int,
    stop_child: int,
    entries: np.ndarray,
    points: np.ndarray,
    scratch: np.ndarray,
    totals: np.ndarray,
) -> None:
    for child in range(first_child, stop_child):
        states = families.cardinalities[child]
        table = entries[families.table_start[child] :]
        for first in range(0, len(totals), LANES):
            block = totals[first : first + LANES]
            observed = points[child, first:]
            rows = scratch[: len(block)]
            rows_of_lanes(families, child, points, first, rows)
            for lane in range(len(block)):
                block[lane] += table[np.uint32(rows[lane] * states + observed[lane])]


@dataclass(frozen=True)
class FitnessModel:
    """The estimate of f is `mean` plus one of `entries` from each table of the network."""

    network: Network
    mean: float
    entries: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        families = self.network.families
        totals = np.full(points.shape[1], self.mean)
        scratch = np.empty(LANES, np.uint32)
        for children in stretches_of_children(families, len(totals)):
            _add_entries(families, children.start, children.stop, self.entries, points, scratch, totals)
        return totals


def _schema_averages(network: Network, counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    row_starts, row_lengths = network.row_spans()
    row_means = np.add.reduceat(sums, row_starts) / np.maximum(np.add.reduceat(counts, row_starts), 1)
    entry_means = sums / np.maximum(counts, 1)
    return np.where(counts > 0, entry_means - np.repeat(row_means, row_lengths), 0.0)


def _least_squares(network: Network, points: np.ndarray, counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Solve the normal equations, whose right side is `sums` and whose diagonal is `counts`."""
    from scipy.sparse.linalg import LinearOperator, cg

    def left_side(entries: np.ndarray) -> np.ndarray:
        estimates = FitnessModel(network, 0.0, entries)(points)
        return family_counts(network.families, points, estimates) + _RIDGE * entries

    shape = (len(counts), len(counts))
    equations = LinearOperator(shape, left_side, dtype=float)
    preconditioner = LinearOperator(shape, lambda residual: residual / (counts + 1), dtype=float)
    entries, _ = cg(equations, sums, rtol=_SOLVER_TOLERANCE, maxiter=_SOLVER_STEPS, M=preconditioner)
    return entries


def fit_fitness(network: Network, points: np.ndarray, values: np.ndarray, method: str) -> FitnessModel:
    """Fit by one of `FITNESS_METHODS`. Forbidden points are left out."""
    is_allowed = values > -np.inf
    if not is_allowed.all():
        points = take(points, np.flatnonzero(is_allowed))
        values = values[is_allowed]
    unit = float(np.abs(values).max(initial=0)) or 1.0  # Squares of the values themselves could overflow.
    values = values / unit
    mean = float(values.mean()) if len(values) else 0.0

    counts = family_counts(network.families, points, None)
    sums = family_counts(network.families, points, values - mean)
    if method == "schema":
        entries = _schema_averages(network, counts, sums)
    else:
        entries = _least_squares(network, points, counts, sums)
    return FitnessModel(network, mean * unit, entries * unit)


def fitness_surrogate(model: Model, x: ArrayLike, values: ArrayLike, method: str = "least_squares") -> ADF:
    """Fit a function with one term for each family of a network.

    Parameters
    ----------
    model : DiscreteBayesianNetwork
        Only its structure matters.
    x : array of shape (N, n)
        The points, as state indices.
    values : array of shape (N,)
        Their values. Points with -inf are left out.
    method : {"least_squares", "schema"}
        The second takes the schema averages of Lima's slides.

    Returns
    -------
    ADF
        The estimate of the function.

    Raises
    ------
    TypeError
        If the model is not a Bayesian network.
    InputError
        If there is not one value for each point, or one is NaN or inf.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.onemax(5)
    >>> frame = pgeda.sample(f, 200, seed=1)
    >>> surrogate = pgeda.fitness_surrogate(pgeda.learn_bayesian_network(frame), frame.to_numpy(), f(frame))
    >>> round(surrogate([1, 0, 1, 1, 0]), 3)
    3.0
    """
    one_of("method", method, FITNESS_METHODS)
    network = as_model(model)
    if not isinstance(network, Network):
        raise TypeError("a surrogate needs a Bayesian network")
    points = network.variables.population(x)
    numbers = np.array(values, np.float64)
    if numbers.shape != (points.shape[1],) or not (numbers < np.inf).all():
        raise InputError(f"there must be one value, finite or -inf, for each of the {points.shape[1]} points")
    fitted = fit_fitness(network, points, numbers, method)
    return network.adf_of(fitted.entries, fitted.mean)
