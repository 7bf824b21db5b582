"""Exact answers about a Boltzmann distribution, p(x) = exp(beta * f(x)) / Z, by elimination."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, overload

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.checks import random_generator, require_distinct, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_TABLE_ENTRIES, MEMORY_LIMIT, check_limit
from pgeda.inference.exact.elimination import Elimination, InfeasibleError, Marginals
from pgeda.inference.exact.pieces import Means
from pgeda.inference.exact.propagation import forced_states
from pgeda.inference.exact.queries import Query
from pgeda.interop.coerce import Model, as_adf, as_model
from pgeda.models.adf import ADF
from pgeda.models.chains import tables_only
from pgeda.models.frames import decode
from pgeda.models.network import Network
from pgeda.models.terms import build_terms, join_terms

if TYPE_CHECKING:
    import pandas as pd

# {variable: state}. A mapping's key type is invariant, so the usual ones are spelled out.
Evidence: TypeAlias = Mapping[Hashable, Hashable] | Mapping[str, Hashable] | Mapping[int, Hashable] | None


class Cumulants(NamedTuple):
    """The first four cumulants of f under a distribution.

    Attributes
    ----------
    mean, variance : float
        Of f.
    third : float
        The third central moment.
    fourth : float
        The fourth central moment, less three times the squared variance.
    """

    mean: float
    variance: float
    third: float
    fourth: float


class Maximum(NamedTuple):
    """The largest value of a function, and a point that attains it.

    Attributes
    ----------
    value : float
        The maximum.
    x : ndarray or None
        The point as state indices, or None if every point is forbidden.
    """

    value: float
    x: np.ndarray | None


@overload
def normalized(model: Network) -> Network: ...
@overload
def normalized(model: Model) -> ADF | Network: ...
def normalized(model: Model) -> ADF | Network:
    """A network's rows, which a file may hold rounded, made to sum to 1."""
    flat = as_model(model)
    if not isinstance(flat, Network):
        return flat
    starts, lengths = flat.row_spans()
    totals = np.add.reduceat(flat.probabilities, starts)
    return replace(flat, probabilities=flat.probabilities / np.repeat(totals, lengths))


def conditioned(model: Model, evidence: Evidence) -> ADF:
    """The model's ADF, with the points forbidden that disagree with the evidence."""
    function = as_adf(model)
    return function if evidence is None else function.given(evidence)


class Exact:
    """The distribution exp(beta * f) / Z, with exact answers by bucket elimination.

    Each answer is computed when first asked for. Its cost grows exponentially with `width`, and not with n.
    For a Bayesian network at beta 1, `log_partition`, `marginals` and `entropy` take only the ancestors that each
    variable and the evidence have, so they may be within reach where `width` is not.

    Parameters
    ----------
    model : ADF or pgmpy model
        The function f. For a pgmpy model it is the sum of the logs of the factors.
    beta : float
        The inverse temperature.
    evidence : dict, optional
        {variable: state}. Points that disagree are forbidden.
    memory_limit : float
        The most bytes that one answer may take. It works out its need before it starts.

    Attributes
    ----------
    function : ADF
        f, with the evidence.
    beta : float
        The inverse temperature.

    Raises
    ------
    TooWideError
        If no order is found that could be followed, or later if an answer needs more than `memory_limit`.
    InfeasibleError
        From an answer that needs a distribution, if every point is forbidden.

    Examples
    --------
    >>> import pgeda
    >>> exact = pgeda.Exact(pgeda.problems.trap(100), beta=2.0)
    >>> exact.width, exact.maximum.value
    (4, 100.0)
    >>> round(exact.log_partition)
    205
    """

    def __init__(
        self, model: Model, beta: float = 1.0, evidence: Evidence = None, memory_limit: float = MEMORY_LIMIT
    ) -> None:
        flat = as_model(model)
        self.function = conditioned(flat, evidence)
        self.beta = beta
        self._expanded = tables_only(self.function)
        self._log_weights = self._expanded.scaled(beta).terms
        self._memory_limit = memory_limit
        self._query = None
        if isinstance(flat, Network) and beta == 1:
            fixed = flat.variables.fixed_states({} if evidence is None else evidence)
            self._query = Query(normalized(flat), fixed, Means(memory_limit))
        else:
            _ = self.plan  # Every answer needs it, so a model that is too wide is refused at once.

    @cached_property
    def plan(self) -> Elimination:
        """The elimination of all variables."""
        return Elimination(self._expanded.terms, forced_states(self._expanded), self._memory_limit)

    def at(self, beta: float) -> Exact:
        """The same function at another beta, without a new search for an order.

        Parameters
        ----------
        beta : float
            The inverse temperature.

        Returns
        -------
        Exact
            The distribution at that beta.

        Examples
        --------
        >>> import pgeda
        >>> uniform = pgeda.Exact(pgeda.problems.onemax(10)).at(0.0)
        >>> round(uniform.cumulants.mean, 6)
        5.0
        """
        other = Exact.__new__(Exact)
        other.function = self.function
        other.beta = beta
        other._expanded = self._expanded
        other._log_weights = self._expanded.scaled(beta).terms
        other._query = None
        other.plan = self.plan
        return other

    @property
    def width(self) -> int:
        """The most variables in one message of the order found."""
        return self.plan.tree.width

    @cached_property
    def log_partition(self) -> float:
        """ln Z, which is -inf if every point is forbidden."""
        if self._query is not None:
            return self._query.log_partition
        return self.plan.log_partition(self._log_weights.values) + self._log_weights.constant

    def _values_if_feasible(self) -> np.ndarray:
        if self._log_weights.constant == -np.inf:
            raise InfeasibleError
        return self._log_weights.values

    @cached_property
    def _flat_marginals(self) -> Marginals:
        return self.plan.marginals(self._values_if_feasible())

    @cached_property
    def _state_marginals(self) -> np.ndarray:
        if self._query is not None:
            return self._query.marginals(np.arange(self.function.n))
        return self._flat_marginals.of_states

    @property
    def marginals(self) -> dict[Hashable, np.ndarray]:
        """Each variable's probabilities, by name."""
        starts = offsets(self._expanded.cardinalities)
        by_variable = np.split(self._state_marginals, starts[1:])
        return dict(zip(self.function.names, by_variable))

    def joint_marginals(self, scopes: Sequence[Sequence[Hashable]]) -> list[np.ndarray]:
        """The joint probabilities of some groups of variables.

        Parameters
        ----------
        scopes : list of lists
            The variables of each group, by name or position. They need not share a term.

        Returns
        -------
        list of numpy.ndarray
            A table for each group, with an axis for each of its variables.

        Examples
        --------
        >>> import pgeda
        >>> (table,) = pgeda.Exact(pgeda.problems.parity(3)).joint_marginals([["x0", "x2"]])
        >>> table.round(6).tolist()
        [[0.25, 0.25], [0.25, 0.25]]
        """
        variables = self._expanded.variables
        positions = [[self.function.variables.index(variable) for variable in scope] for scope in scopes]
        shapes = [variables.cardinalities[scope] for scope in positions]
        entries = sum(np.prod(shape, dtype=float) for shape in shapes)
        check_limit("entries in the marginals", entries, MAX_TABLE_ENTRIES)
        for scope in positions:
            require_distinct("the variables of a group", scope)

        # A term of zeros changes no probability, and elimination finds the marginal of every term.
        arities = np.array([len(scope) for scope in positions])
        zeros = build_terms(variables.cardinalities, arities, np.fromiter(chain(*positions), np.int64), np.zeros(0))
        values = self._values_if_feasible()
        plan = Elimination(join_terms(self._log_weights, zeros), self.plan.fixed, self.plan.memory_limit)
        tables = np.split(plan.marginals(values).of_terms[len(values) :], zeros.table_start[1:])
        return [table.reshape(shape) for table, shape in zip(tables, shapes)]

    @cached_property
    def entropy(self) -> float:
        """The entropy in nats."""
        if self._query is not None:
            return self._query.entropy()
        return self._flat_marginals.entropy

    @cached_property
    def cumulants(self) -> Cumulants:
        """The mean, variance and next two cumulants of f itself, not of beta * f."""
        return self.cumulants_of(self.function)

    def cumulants_of(self, observed: ADF) -> Cumulants:
        """The first four cumulants of another function under this distribution.

        Parameters
        ----------
        observed : ADF
            A function with the same scopes.

        Returns
        -------
        Cumulants
            A named tuple of `mean`, `variance`, `third` and `fourth`.

        Raises
        ------
        InputError
            If the scopes differ.

        Examples
        --------
        >>> import pgeda
        >>> f = pgeda.problems.onemax(10)
        >>> round(pgeda.Exact(f, beta=0.0).cumulants_of(f.scaled(2)).variance, 6)
        10.0
        """
        expanded = self._expanded if observed is self.function else tables_only(observed)
        terms = expanded.terms
        own = self._log_weights
        if terms.values.shape != own.values.shape or not np.array_equal(terms.scope, own.scope):
            raise InputError("the observed function must have the same scopes")
        mean, variance, third, fourth = self.plan.cumulants(self._values_if_feasible(), terms.values).tolist()
        return Cumulants(mean + terms.constant, variance, third, fourth)

    @cached_property
    def maximum(self) -> Maximum:
        """The maximum of f itself, with its assignment."""
        _, states = self.plan.maximum(self._expanded.terms.values)
        x = states[: self.function.n]
        value = self.function(x)
        return Maximum(value, x if value > -np.inf else None)

    def draw(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Independent draws, as state indices.

        Parameters
        ----------
        size : int
            The number of points.
        rng : numpy.random.Generator
            The source of randomness.

        Returns
        -------
        numpy.ndarray
            A row for each variable and a column for each point.

        Examples
        --------
        >>> import numpy as np, pgeda
        >>> pgeda.Exact(pgeda.problems.onemax(3)).draw(5, np.random.default_rng(0)).shape
        (3, 5)
        """
        points = self._expanded.variables.empty_population(size)
        self.plan.sample(self._values_if_feasible(), points, rng)
        return points[: self.function.n]

    def sample(self, size: int, seed: int | None = None) -> pd.DataFrame:
        """Independent draws, as a table of state names.

        Parameters
        ----------
        size : int
            The number of points.
        seed : int, optional
            The same seed gives the same points.

        Returns
        -------
        pandas.DataFrame
            A row for each point and a column for each variable.

        Examples
        --------
        >>> import pgeda
        >>> pgeda.Exact(pgeda.problems.onemax(3), beta=50.0).sample(2, seed=1)
           x0  x1  x2
        0   1   1   1
        1   1   1   1
        """
        points = self.draw(whole_number("size", size, 0), random_generator(seed))
        return decode(self.function.variables, points)
