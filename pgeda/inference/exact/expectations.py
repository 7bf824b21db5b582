"""The exact mean of one function under the distribution of another, whatever their two structures."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from pgeda.inference.exact.boltzmann import forced_states
from pgeda.inference.exact.elimination import Elimination, TooWideError
from pgeda.models.adf import ADF, adf_over
from pgeda.models.chains import tables_only
from pgeda.models.terms import join_terms

Planner: TypeAlias = Callable[[ADF], Elimination]  # For a function of tables only. It may raise TooWideError.


def _any_plan(function: ADF) -> Elimination:
    return Elimination(function.terms, forced_states(function))


def _mean_by_one_elimination(log_weights: ADF, observed: ADF, plan_for: Planner) -> float:
    def joined(weight_values: np.ndarray, observed_values: np.ndarray) -> ADF:
        """The terms of both functions with other values, as tables."""
        first = log_weights.terms._replace(values=weight_values, constant=0.0)
        second = observed.terms._replace(values=observed_values, constant=0.0)
        return tables_only(ADF.from_terms(log_weights.variables, join_terms(first, second)))

    weight_values = log_weights.terms.values
    observed_values = observed.terms.values
    distribution = joined(weight_values, np.zeros_like(observed_values))
    plan = plan_for(distribution)
    probabilities = plan.marginals(distribution.terms.values).of_terms

    # A probability can underflow, so whether a forbidden entry can occur is settled by a maximum.
    forbidden = observed_values == -np.inf
    if forbidden.any():
        support = np.where(weight_values > -np.inf, 0.0, -np.inf)
        most_forbidden, _ = plan.maximum(joined(support, forbidden.astype(float)).terms.values)
        if most_forbidden > 0:
            return -math.inf

    values = joined(np.zeros_like(weight_values), observed_values).terms.values
    return math.fsum(probabilities * np.where(values > -np.inf, values, 0.0)) + observed.terms.constant


def expected_value(log_weights: ADF, observed: ADF, plan_for: Planner = _any_plan) -> float:
    """The mean of `observed` under exp(log_weights). Its terms go in halves if together they are too wide."""
    try:
        return _mean_by_one_elimination(log_weights, observed, plan_for)
    except TooWideError:
        if len(observed.scopes) <= 1:
            raise
    half = len(observed.scopes) // 2
    first = adf_over(observed.variables, observed.scopes[:half], observed.tables[:half])
    second = adf_over(observed.variables, observed.scopes[half:], observed.tables[half:])
    return sum(expected_value(log_weights, part, plan_for) for part in (first, second)) + observed.terms.constant
