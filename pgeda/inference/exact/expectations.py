"""The exact mean of one function under the distribution of another, whatever their two structures."""

import math

import numpy as np

from pgeda.inference.exact.elimination import Elimination
from pgeda.models.adf import ADF
from pgeda.models.chains import tables_only
from pgeda.models.terms import join_terms


def with_zero_terms(log_weights: ADF, observed: ADF) -> ADF:
    """The same distribution with a term of zeros for each observed one, whose marginal elimination then finds."""
    zeros = observed.terms._replace(values=np.zeros_like(observed.terms.values))
    return ADF.from_terms(log_weights.variables, join_terms(log_weights.terms, zeros)._replace(constant=0.0))


def mean_by_one_elimination(distribution: ADF, observed: ADF, plan: Elimination) -> float:
    """`distribution` comes from `with_zero_terms`, and `plan` is for that as tables."""
    observed_values = observed.terms.values
    weight_values = distribution.terms.values[: len(distribution.terms.values) - len(observed_values)]

    def joined(first: np.ndarray, second: np.ndarray) -> ADF:
        """The terms of both functions with other values, as tables."""
        terms = distribution.terms._replace(values=np.concatenate([first, second]))
        return tables_only(ADF.from_terms(distribution.variables, terms))

    probabilities = plan.marginals(plan.terms.values).of_terms

    # A probability can underflow, so whether a forbidden entry can occur is settled by a maximum.
    forbidden = observed_values == -np.inf
    if forbidden.any():
        support = np.where(weight_values > -np.inf, 0.0, -np.inf)
        most_forbidden, _ = plan.maximum(joined(support, forbidden.astype(float)).terms.values)
        if most_forbidden > 0:
            return -math.inf

    values = joined(np.zeros_like(weight_values), observed_values).terms.values
    return math.fsum(probabilities * np.where(values > -np.inf, values, 0.0)) + observed.terms.constant
