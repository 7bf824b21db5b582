"""BEDA and FDA with an infinite population, computed exactly (theorems 1, 3 and 5)."""

import math
from typing import Any

import pandas as pd

from pgeda._core.checks import whole_number
from pgeda._core.errors import InputError
from pgeda.inference.exact.boltzmann import Cumulants, Exact
from pgeda.interop.coerce import as_adf
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.models.terms import join_terms
from pgeda.theory.factorization import factorize
from pgeda.theory.schedules import SDS, Boltzmann
from pgeda.theory.verification import project


def _step(selection: SDS | Boltzmann | None, moments: Cumulants) -> float:
    """The rise of beta, which is 0 once f no longer varies."""
    if not isinstance(selection := selection or SDS(), SDS | Boltzmann):
        raise TypeError(f"an infinite population needs Boltzmann or SDS selection, not {selection!r}")
    if isinstance(selection, Boltzmann):
        return selection.step
    if not all(map(math.isfinite, moments)):
        raise InputError("the moments of the function are more than a float holds; scale it down")
    spread = math.sqrt(max(moments.variance, 0.0))
    return selection.c / spread if spread > 1e-9 * abs(moments.mean) else 0.0


def _history(rows: list[dict[str, float]]) -> pd.DataFrame:
    table = pd.DataFrame(rows).rename_axis("generation")
    table["response"] = table["mean"].diff().shift(-1)
    return table


def _row(beta: float, moments: Cumulants, step: float, optimum_probability: float) -> dict[str, float]:
    series = step * moments.variance + step**2 / 2 * moments.third + step**3 / 6 * moments.fourth  # Equation 51.
    row = {"beta": beta, "mean": moments.mean, "std": math.sqrt(max(moments.variance, 0.0))}
    return row | {"optimum_probability": optimum_probability, "predicted_response": series}


def beda(f: Any, selection: SDS | Boltzmann | None = None, generations: int = 20) -> pd.DataFrame:
    """A row for each generation of BEDA, whose distribution is exp(beta * f) / Z with beta rising from 0.

    `selection` is `SDS(c)`, the default, or `Boltzmann(step)`. `optimum_probability` is that of one optimal point.
    `response` is the rise of the mean, and `predicted_response` its series in three cumulants (theorem 5).
    """
    start, beta, rows = Exact(f, 0.0), 0.0, []
    for _ in range(whole_number("generations", generations) + 1):
        exact = start.at(beta)
        step = _step(selection, exact.cumulants)
        rows.append(
            _row(beta, exact.cumulants, step, math.exp(min(beta * start.maximum.value - exact.log_partition, 0.0)))
        )
        if not step:
            break
        beta += step
    return _history(rows)


def infinite_fda(
    f: Any, factorization: Any = "junction_tree", selection: SDS | Boltzmann | None = None, generations: int = 20
) -> pd.DataFrame:
    """The same table for FDA, which after each selection keeps only the factorization's conditionals.

    With an exact factorization it equals BEDA's (theorem 3). `kl` is what each projection loses.
    """
    function = as_adf(f)
    sets, optimum = factorize(function, factorization), Exact(function).maximum.x
    logs, beta, lost, rows = Network.uniform(function.variables).to_adf(), 0.0, 0.0, []
    for _ in range(whole_number("generations", generations) + 1):

        def weighted(own: float, step: float, logs: ADF = logs) -> ADF:
            return ADF.from_terms(function.variables, join_terms(logs.scaled(own).terms, function.scaled(step).terms))

        moments = Exact(weighted(1.0, 0.0)).cumulants_of(weighted(0.0, 1.0))
        step = _step(selection, moments)
        rows.append(_row(beta, moments, step, math.exp(logs(optimum))) | {"kl": lost})
        if not step:
            break
        network, lost = project(Exact(weighted(1.0, step)), sets)
        logs, beta = network.to_adf(), beta + step
    return _history(rows)
