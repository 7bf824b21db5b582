"""The weights of given terms, fitted together: by likelihood where elimination is cheap, or by pseudo-likelihood.

The pseudo-likelihood is the product of each variable's probability given all others.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import linalg, optimize, sparse

from pgeda._core.deadline import check_deadline
from pgeda._core.pacing import interruptible
from pgeda._core.sets import maximal_sets
from pgeda.inference.exact.elimination import Elimination
from pgeda.learning.factor_graphs.conditionals import Conditional, precisions, terms_by_variable
from pgeda.learning.factor_graphs.narrowness import (
    CHEAP_ENTRIES,
    plan_within,
)
from pgeda.learning.factor_graphs.rows import Rows
from pgeda.learning.regression.contrasts import Contrasts, Term
from pgeda.models.adf import ADF
from pgeda.models.tables import list_scopes

Likelihood: TypeAlias = Callable[[np.ndarray], tuple[float, np.ndarray]]  # Its log, and the gradient of that.

_LARGEST_DENSE = 3000  # Weights whose whole curvature is factorized. Beyond, its diagonal serves.
# In the scaled coordinates a gradient of 1 is about a standard error.
_SOLVER_OPTIONS = {"maxiter": 200, "gtol": 0.02, "ftol": 1e-13, "maxcor": 20}


class _PseudoLikelihood:
    def __init__(self, rows: Rows, contrasts: Contrasts, terms: list[Term]) -> None:
        position = {term: position for position, term in enumerate(terms)}
        self._parts = []
        for variable, own in terms_by_variable(contrasts, terms).items():
            places = np.array([position[term] for term in own])
            self._parts.append((Conditional(rows, contrasts, variable, own), places))

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        total = 0.0
        gradient = np.zeros(len(weights))
        for conditional, places in self._parts:
            likelihood, probabilities = conditional.evaluate(weights[places])
            total += likelihood
            gradient[places] += conditional.gradient(probabilities)
        return total, gradient

    def curvature(self, weights: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """Minus the Hessian of the log posterior, or for many weights its diagonal."""
        is_dense = len(weights) <= _LARGEST_DENSE
        curvature = np.diag(prior) if is_dense else prior.copy()
        for conditional, places in self._parts:
            _, probabilities = conditional.evaluate(weights[places])
            information = conditional.information(probabilities)
            if is_dense:
                curvature[np.ix_(places, places)] += information
            else:
                curvature[places] += information.diagonal()
        return curvature


def _exact_likelihood(rows: Rows, to_tables: sparse.csc_array, plan: Elimination) -> Likelihood:
    sizes = rows.variables.cardinalities
    counts = []
    for scope in interruptible(list_scopes(plan.terms)):
        shape = sizes[list(scope)]
        entries = np.ravel_multi_index(rows.points[list(scope)], shape)
        counts.append(np.bincount(entries, rows.counts, shape.prod()))
    observed = np.concatenate(counts)
    total = rows.total

    def likelihood(weights: np.ndarray) -> tuple[float, np.ndarray]:
        values = to_tables @ weights
        marginals = plan.marginals(values)
        surplus = observed - total * marginals.of_terms
        return observed @ values - total * marginals.log_partition, surplus @ to_tables

    return likelihood


def _maximized(likelihood: Likelihood, start: np.ndarray, prior: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """L-BFGS on the posterior, in coordinates in which `curvature` is round."""
    check_deadline()
    root = np.sqrt(curvature) if curvature.ndim == 1 else linalg.cholesky(curvature, check_finite=False)

    def divided(vector: np.ndarray, transposed: bool = False) -> np.ndarray:
        if root.ndim == 1:
            return vector / root
        return linalg.solve_triangular(root, vector, int(transposed), check_finite=False)

    def loss(shift: np.ndarray) -> tuple[float, np.ndarray]:
        check_deadline()
        weights = start + divided(shift)
        value, gradient = likelihood(weights)
        return prior @ weights**2 / 2 - value, divided(prior * weights - gradient, transposed=True)

    best = optimize.minimize(loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=_SOLVER_OPTIONS)
    return start + divided(best.x)


def fit_jointly(rows: Rows, contrasts: Contrasts, terms: list[Term], start: np.ndarray, ridge: float, fit: str) -> ADF:
    """The log weights of the fitted model, from the weights `start`. `fit` is "exact", "pseudo" or "auto"."""
    scopes = sorted(maximal_sets(dict.fromkeys(map(contrasts.scope, terms))))
    tables, to_tables = contrasts.table_map(terms, scopes)
    weights = start
    if terms:
        plan = plan_within(tables, CHEAP_ENTRIES) if fit == "auto" else None
        if fit == "exact":
            plan = Elimination(tables, np.full(len(rows.variables), -1))
        pseudo_likelihood = _PseudoLikelihood(rows, contrasts, terms)
        prior = precisions(contrasts, terms, ridge)
        if plan is None:  # The pseudo-likelihood counts a term once for each of its variables, and so does its prior.
            prior *= [len(term) for term in terms]
        likelihood = pseudo_likelihood if plan is None else _exact_likelihood(rows, to_tables, plan)
        weights = _maximized(likelihood, start, prior, pseudo_likelihood.curvature(start, prior))
    function = ADF.from_terms(rows.variables, tables._replace(values=to_tables @ weights))
    function.parameters = len(terms)
    return function
