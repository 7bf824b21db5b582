"""BEDA and FDA with an infinite population, computed exactly (theorems 1, 3 and 5).

When beta rises by d, the mean of f rises by d k2 + d^2 k3 / 2 + d^3 k4 / 6 + ..., where k2, k3 and k4 are the
cumulants of f. With d = c / sigma this is equation 51, which has the fourth central moment in place of k4.
"""

from __future__ import annotations

import math

import pandas as pd

from pgeda._core.checks import whole_number
from pgeda._core.errors import InputError
from pgeda.inference.exact.boltzmann import Cumulants, Exact
from pgeda.interop.coerce import Model, as_adf
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.models.terms import join_terms
from pgeda.theory.factorization import Method, factorize
from pgeda.theory.schedules import SDS, Boltzmann
from pgeda.theory.verification import optimum_probability, project

_LEAST_RELATIVE_SPREAD = 1e-9  # Beside the mean, a smaller standard deviation may be mere rounding.


def _spread(cumulants: Cumulants) -> float:
    return math.sqrt(max(cumulants.variance, 0.0))


def _beta_step(selection: SDS | Boltzmann | None, cumulants: Cumulants) -> float:
    """The rise of beta. Under SDS it is 0 once f no longer varies."""
    selection = selection or SDS()
    if isinstance(selection, Boltzmann):
        return selection.step
    if not isinstance(selection, SDS):
        raise TypeError(f"an infinite population needs Boltzmann or SDS selection, not {selection!r}")
    if not all(map(math.isfinite, cumulants)):
        raise InputError("the moments of the function are more than a float holds; scale it down")
    spread = _spread(cumulants)
    return selection.c / spread if spread > _LEAST_RELATIVE_SPREAD * abs(cumulants.mean) else 0.0


def _row(beta: float, cumulants: Cumulants, step: float, probability: float) -> dict[str, float]:
    response = step * cumulants.variance + step**2 / 2 * cumulants.third + step**3 / 6 * cumulants.fourth
    return {
        "beta": beta,
        "mean": cumulants.mean,
        "std": _spread(cumulants),
        "optimum_probability": probability,
        "predicted_response": response,
    }


def _history(rows: list[dict[str, float]]) -> pd.DataFrame:
    table = pd.DataFrame(rows).rename_axis("generation")
    table["response"] = table["mean"].diff().shift(-1)
    return table


def beda(f: Model, selection: SDS | Boltzmann | None = None, generations: int = 20) -> pd.DataFrame:
    """Run BEDA, whose distribution is exp(beta * f) / Z with beta rising from 0.

    Parameters
    ----------
    f : ADF or pgmpy model
        The function.
    selection : SDS or Boltzmann, optional
        The schedule of beta: `SDS()`, by default.
    generations : int
        The most generations after the first. Under SDS the run ends sooner if f no longer varies.

    Returns
    -------
    pandas.DataFrame
        A row for each generation, with `beta`, the `mean` and `std` of f, and `optimum_probability`, which is that of
        one optimal point. `response` is the rise of the mean, and `predicted_response` its series in three
        cumulants (theorem 5).

    Raises
    ------
    TooWideError
        If elimination is out of reach.

    Examples
    --------
    >>> import pgeda
    >>> table = pgeda.beda(pgeda.problems.onemax(10), pgeda.Boltzmann(1.0), generations=3)
    >>> table["mean"].round(1).tolist()
    [5.0, 7.3, 8.8, 9.5]
    """
    uniform = Exact(f, 0.0)
    beta = 0.0
    rows = []
    for _ in range(whole_number("generations", generations) + 1):
        exact = uniform.at(beta)
        step = _beta_step(selection, exact.cumulants)
        rows.append(_row(beta, exact.cumulants, step, optimum_probability(exact, uniform.maximum.value)))
        if not step:
            break
        beta += step
    return _history(rows)


def _weighted_sum(first: ADF, first_weight: float, second: ADF, second_weight: float) -> ADF:
    """The terms of both, also at a weight of 0, so that all such sums have the same scopes."""
    terms = join_terms(first.scaled(first_weight).terms, second.scaled(second_weight).terms)
    return ADF.from_terms(second.variables, terms)


def infinite_fda(
    f: Model, factorization: Method = "junction_tree", selection: SDS | Boltzmann | None = None, generations: int = 20
) -> pd.DataFrame:
    """Run FDA with an infinite population: after each selection it keeps only the factorization's conditionals.

    Parameters
    ----------
    f : ADF or pgmpy model
        The function.
    factorization : str, list of lists or Factorization
        A `method` of `factorize`. With an exact one, the run is BEDA's (theorem 3).
    selection : SDS or Boltzmann, optional
        The schedule of beta: `SDS()`, by default.
    generations : int
        The most generations after the first. Under SDS the run ends sooner if f no longer varies.

    Returns
    -------
    pandas.DataFrame
        The table of `beda`, and in `kl` what each projection onto the factorization loses.

    Raises
    ------
    TooWideError
        If elimination is out of reach.

    Examples
    --------
    An exact factorization loses nothing, and single bits do.

    >>> import pgeda
    >>> f = pgeda.problems.trap(10)
    >>> bool(pgeda.infinite_fda(f, generations=3)["kl"].max() < 1e-9)
    True
    >>> single_bits = [[bit] for bit in range(10)]
    >>> bool(pgeda.infinite_fda(f, single_bits, generations=3)["kl"].max() < 1e-9)
    False
    """
    function = as_adf(f)
    sets = factorize(function, factorization)
    optimum = Exact(function).maximum.x
    log_p = Network.uniform(function.variables).to_adf()
    beta = 0.0
    lost = 0.0
    rows = []
    for _ in range(whole_number("generations", generations) + 1):
        population = Exact(_weighted_sum(log_p, 1.0, function, 0.0))
        cumulants = population.cumulants_of(_weighted_sum(log_p, 0.0, function, 1.0))
        step = _beta_step(selection, cumulants)
        row = _row(beta, cumulants, step, math.exp(log_p(optimum)))
        row["kl"] = lost
        rows.append(row)
        if not step:
            break
        selected = Exact(_weighted_sum(log_p, 1.0, function, step))
        network, lost = project(selected, sets)
        log_p = network.to_adf()
        beta += step
    return _history(rows)
