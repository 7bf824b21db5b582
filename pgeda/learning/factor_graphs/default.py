"""The default factor-graph learner, and fitting the parameters of given scopes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg, optimize, sparse

from pgeda._core.arrays import offsets
from pgeda._core.checks import one_of, real_number, require_distinct, whole_number
from pgeda._core.deadline import check_deadline
from pgeda._core.limits import MAX_LEARNED_VARIABLES, check_limit
from pgeda._core.sets import first_containing, maximal_sets, parts_of
from pgeda._core.threads import one_thread
from pgeda.inference.exact.elimination import Elimination
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs.blankets import BlanketSearch, affordable_tree
from pgeda.learning.factor_graphs.interactions import Basis, Regression, Scope, products
from pgeda.models.adf import ADF, adf_over

if TYPE_CHECKING:
    import pandas as pd
    from pgmpy.models import FactorGraph

Likelihood = Callable[[np.ndarray], tuple[float, np.ndarray]]
_LARGEST_DENSE = 3000
_STEPS = 200
_MOST_CELLS, _MOST_GIVEN_PARAMETERS = 2**28, 4096


class _JointFit:
    """All interactions' parameters as one vector, and the tables of the maximal scopes as a linear map of it."""

    def __init__(self, basis: Basis, scopes: list[Scope], regressions: Sequence[Regression]) -> None:
        self.basis, self.scopes, self.regressions = (basis, scopes, [fitted for fitted in regressions if fitted.scopes])
        self.starts = offsets([basis.parameters(scope) for scope in scopes])
        start_of = dict(zip(scopes, self.starts.tolist()))
        self.places = []
        for fitted in self.regressions:
            check_deadline()
            self.places.append(np.concatenate([start_of[scope] + fitted.places(scope) for scope in fitted.scopes]))
        self.precisions = np.repeat([basis.precision(scope) for scope in scopes], np.diff(self.starts))
        self.orders = np.repeat([len(scope) for scope in scopes], np.diff(self.starts))
        check_deadline()
        self.maximal = sorted(maximal_sets(scopes))
        check_deadline()
        self.shape = adf_over(
            basis.variables, self.maximal, [np.zeros([basis.sizes[v] for v in scope]) for scope in self.maximal]
        )

    def _to_tables(self) -> sparse.csr_array:
        basis, table_start = self.basis, self.shape.terms.table_start
        rows, columns, entries = [], [], []
        for scope, start, term in zip(self.scopes, self.starts, first_containing(self.maximal, self.scopes)):
            host = self.maximal[term]
            states = np.indices([basis.sizes[variable] for variable in host]).reshape(len(host), -1)
            block = products([basis.contrasts[v].T[:, states[host.index(v)]] for v in scope], states.shape[1])
            rows.append(np.tile(table_start[term] + np.arange(block.shape[1]), len(block)))
            columns.append(np.repeat(start + np.arange(len(block)), block.shape[1]))
            entries.append(block.ravel())
        coordinates = np.concatenate(rows), np.concatenate(columns)
        return sparse.csr_array((np.concatenate(entries), coordinates), shape=(table_start[-1], self.starts[-1]))

    def pseudo_likelihood(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = 0.0, np.zeros(len(theta))
        for fitted, places in zip(self.regressions, self.places):
            likelihood, probabilities = fitted.evaluate(theta[places].reshape(fitted.theta.shape))
            total += likelihood
            gradient[places] += fitted.gradient(probabilities)
        return total, gradient

    def exact_likelihood(self, to_tables: sparse.csr_array, plan: Elimination) -> Likelihood:
        basis, counts = self.basis, []
        for scope, table in self.shape:
            check_deadline()
            counts.append(
                np.bincount(np.ravel_multi_index(basis.points[list(scope)], table.shape), basis.counts, table.size)
            )
        observed = np.concatenate(counts)

        def likelihood(theta: np.ndarray) -> tuple[float, np.ndarray]:
            marginals = plan.marginals(values := to_tables @ theta)
            return observed @ values - basis.total * marginals.log_partition, (
                observed - basis.total * marginals.of_terms
            ) @ to_tables

        return likelihood

    def _maximized(self, likelihood: Likelihood, theta: np.ndarray, precisions: np.ndarray, steps: int) -> np.ndarray:
        """L-BFGS in coordinates that the regressions' curvature makes about round."""
        is_dense = len(theta) <= _LARGEST_DENSE
        curvature = np.diag(precisions) if is_dense else precisions.copy()
        for fitted, places in zip(self.regressions, self.places):
            information = fitted.information(fitted.probabilities)
            curvature[np.ix_(places, places) if is_dense else places] += (
                information if is_dense else information.diagonal()
            )
        check_deadline()
        root = linalg.cholesky(curvature, check_finite=False) if is_dense else np.sqrt(curvature)

        def unscaled(vector: np.ndarray, trans: int = 0) -> np.ndarray:
            return linalg.solve_triangular(root, vector, trans, check_finite=False) if is_dense else vector / root

        def loss(shift: np.ndarray) -> tuple[float, np.ndarray]:
            check_deadline()
            value, gradient = likelihood(moved := theta + unscaled(shift))
            return precisions @ moved**2 / 2 - value, unscaled(precisions * moved - gradient, 1)

        options = {"maxiter": steps, "gtol": 0.02, "ftol": 1e-13, "maxcor": 20}
        return theta + unscaled(
            optimize.minimize(loss, np.zeros(len(theta)), jac=True, method="L-BFGS-B", options=options).x
        )

    def fitted(self, method: str, steps: int = _STEPS) -> ADF:
        if not self.scopes:
            self.shape.parameters = 0
            return self.shape
        theta, to_tables, terms = np.zeros(self.starts[-1]), self._to_tables(), self.shape.terms
        for fitted, places in zip(self.regressions, self.places):
            theta[places] += fitted.theta.ravel() / self.orders[places]
        free = np.full(self.shape.n, -1)
        tree = affordable_tree(terms.cardinalities, self.scopes) if method == "auto" else None
        if method == "exact" or tree is not None:
            theta = self._maximized(
                self.exact_likelihood(to_tables, Elimination(terms, free, tree=tree)), theta, self.precisions, steps
            )
        else:  # The pseudo-likelihood counts an interaction once for each of its variables, and so does its prior.
            theta = self._maximized(self.pseudo_likelihood, theta, self.precisions * self.orders, steps)
        function = ADF.from_terms(self.shape.variables, terms._replace(values=to_tables @ theta))
        function.parameters = len(theta)
        return function


def _basis(sample: Sample, ridge: float) -> Basis:
    check_limit("variables whose structure is learned", len(sample.variables), MAX_LEARNED_VARIABLES)
    check_limit("states x rows", sample.variables.cardinalities.sum() * len(sample), _MOST_CELLS)
    return Basis(sample, real_number("ridge", ridge, 1e-6))


@one_thread()
def learn_factors(
    sample: Sample, max_order: int = 10, false_alarms: float = 0.02, ridge: float = 1.0, fit: str = "auto"
) -> ADF:
    basis = _basis(sample, ridge)
    search = BlanketSearch(
        sample, basis, whole_number("max_order", max_order), real_number("false_alarms", false_alarms, 1e-12)
    )
    scopes = search.run()
    return _JointFit(basis, scopes, list(search.regressions.values())).fitted(fit)


@one_thread()
def fit_factors(
    sample: Sample, scopes: Sequence[Sequence[int]], ridge: float = 1.0, fit: str = "auto", steps: int = _STEPS
) -> ADF:
    basis = _basis(sample, ridge)
    parts: dict[Scope, None] = {(variable,): None for variable in range(len(sample.variables))}
    for scope in scopes:
        check_deadline()
        require_distinct("the variables of a scope", scope)
        scope = sorted(variable for variable in scope if basis.sizes[variable] > 1)
        check_limit(
            "entries in a fitted table", np.prod([basis.sizes[v] for v in scope], dtype=float), _MOST_GIVEN_PARAMETERS
        )
        parts |= dict.fromkeys(parts_of(scope))
    interactions: list[Scope] = [part for part in parts if basis.parameters(part)]
    holding = defaultdict(list)
    for part in interactions:
        check_deadline()
        for variable in part:
            holding[variable].append(part)
    regressions = []
    for variable, own in holding.items():
        check_limit("parameters of one variable's factors", sum(map(basis.parameters, own)), _MOST_GIVEN_PARAMETERS)
        regressions.append(Regression(basis, variable, own))
        regressions[-1].fit()
    return _JointFit(basis, interactions, regressions).fitted(fit, steps)


def learn_factor_graph(
    frame: pd.DataFrame,
    scopes: Sequence[Sequence[Hashable]] | None = None,
    *,
    max_order: int = 10,
    false_alarms: float = 0.02,
    ridge: float = 1.0,
    fit: str = "auto",
    states: Mapping[Hashable, Sequence[Hashable]] | None = None,
) -> FactorGraph:
    """Learn a pgmpy factor graph from a table whose columns are categorical, or fit one to given scopes.

    Parameters
    ----------
    frame : DataFrame
        A column for each variable.
    scopes : list of lists of variables, optional
        The factors to fit. Without them the structure is learned too.
    max_order : int
        The most variables in a learned factor.
    false_alarms : float
        The expected number of spurious interactions of each order.
    ridge : float
        The precision of a Gaussian prior on the parameters.
    fit : {"auto", "exact", "pseudo"}
        "exact" maximizes the likelihood, and "pseudo" the pseudo-likelihood. "auto" is exact where the width allows.
    states : dict, optional
        The states of a column by its name, with any that do not occur. A categorical dtype declares them too.

    Returns
    -------
    FactorGraph
        With the table's names for the variables and their states.

    Raises
    ------
    InputError
        If the table or one of its cells is empty.
    TooLargeError
        If the table, or a given scope, has too many states.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.trap(10)
    >>> graph = pgeda.learn_factor_graph(pgeda.sample(f, 5000, seed=1))
    >>> pgeda.structure_accuracy(graph, f).recall, pgeda.kl(f, graph) < 0.02
    (1.0, True)
    """
    one_of("fit", fit, ["auto", "exact", "pseudo"])
    sample = Sample.of_frame(frame, states)
    if scopes is None:
        return learn_factors(sample, max_order, false_alarms, ridge, fit).boltzmann()
    return fit_factors(sample, [[sample.variables.index(v) for v in scope] for scope in scopes], ridge, fit).boltzmann()
