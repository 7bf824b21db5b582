"""Exact answers about a Boltzmann distribution, by elimination."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.checks import whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_TABLE_ENTRIES, MEMORY_LIMIT, check_limit
from pgeda.inference.exact.elimination import Elimination, InfeasibleError, Marginals
from pgeda.interop.coerce import as_adf
from pgeda.models.adf import ADF, over
from pgeda.models.chains import tables_only
from pgeda.models.frames import decode
from pgeda.models.terms import join_terms

if TYPE_CHECKING:
    import pandas as pd


class Cumulants(NamedTuple):
    """Of f under a distribution. The third is the third central moment; the fourth is M4 - 3 variance^2."""

    mean: float
    variance: float
    third: float
    fourth: float


class Maximum(NamedTuple):
    """The largest value, and a point (state indices) that attains it; None if every point is forbidden."""

    value: float
    x: np.ndarray | None


def forced_states(function: ADF) -> np.ndarray:
    """The state of each variable whose own terms allow only one, and -1 for the others."""
    allowed, starts = function.allowed_states(), offsets(function.cardinalities)[:-1]
    last_allowed = np.maximum.reduceat(allowed * np.arange(len(allowed)), starts) - starts
    return np.where(np.add.reduceat(allowed.astype(np.int64), starts) == 1, last_allowed, -1)


class Exact:
    """The distribution exp(beta * f) / Z of an ADF or a pgmpy model, given {variable: state} as `evidence`.

    Each answer works out its memory first, and raises `TooWideError` past `memory_limit` bytes.
    """

    def __init__(
        self,
        model: Any,
        beta: float = 1.0,
        evidence: Mapping[Any, Hashable] | None = None,
        memory_limit: float = MEMORY_LIMIT,
    ) -> None:
        self.function = as_adf(model).given(evidence) if evidence is not None else as_adf(model)
        self.beta, self._expanded = beta, tables_only(self.function)
        self._weights = self._expanded.scaled(beta).terms
        self.plan = Elimination(self._expanded.terms, forced_states(self._expanded), memory_limit)

    def at(self, beta: float) -> Exact:
        """The same function at another beta, with the same elimination order."""
        other = Exact.__new__(Exact)
        other.function, other._expanded, other.plan = self.function, self._expanded, self.plan
        other.beta, other._weights = beta, self._expanded.scaled(beta).terms
        return other

    @property
    def width(self) -> int:
        """The most variables in one message of the order found."""
        return self.plan.tree.width

    @cached_property
    def log_partition(self) -> float:
        """ln Z, which is -inf if every point is forbidden."""
        return self.plan.log_partition(self._weights.values) + self._weights.constant

    def _values_if_feasible(self) -> np.ndarray:
        if self._weights.constant == -np.inf:
            raise InfeasibleError
        return self._weights.values

    @cached_property
    def flat_marginals(self) -> Marginals:
        return self.plan.marginals(self._values_if_feasible())

    @property
    def marginals(self) -> dict[Hashable, np.ndarray]:
        """Each variable's probabilities, by name."""
        starts = offsets(self._expanded.cardinalities)
        return dict(zip(self.function.names, np.split(self.flat_marginals.of_states, starts[1:])))

    def joint_marginals(self, scopes: Sequence[Sequence[Hashable]]) -> list[np.ndarray]:
        """The joint probabilities of each group of variables, with one axis for each."""
        function = self._expanded
        scopes = [[self.function.variables.index(variable) for variable in scope] for scope in scopes]
        shapes = [function.variables.cardinalities[scope] for scope in scopes]
        check_limit("entries in the marginals", sum(np.prod(shape, dtype=float) for shape in shapes), MAX_TABLE_ENTRIES)
        probes = over(function.variables, scopes, [np.zeros(shape) for shape in shapes])  # type: ignore[arg-type]
        terms = join_terms(probes.terms, self._weights._replace(values=self._values_if_feasible()))
        of_terms = Elimination(terms, self.plan.fixed, self.plan.memory_limit).marginals(terms.values).of_terms
        return [table.reshape(shape) for table, shape in zip(np.split(of_terms, probes.terms.table_start[1:]), shapes)]

    @property
    def entropy(self) -> float:
        """In nats."""
        return self.flat_marginals.entropy

    @cached_property
    def cumulants(self) -> Cumulants:
        """The mean, variance and next two cumulants of f itself, not of beta * f."""
        return self.cumulants_of(self.function)

    def cumulants_of(self, observed: ADF) -> Cumulants:
        """The same for another function with the same scopes."""
        terms = (self._expanded if observed is self.function else tables_only(observed)).terms
        if terms.values.shape != self._weights.values.shape or not np.array_equal(terms.scope, self._weights.scope):
            raise InputError("the observed function must have the same scopes")
        mean, *others = self.plan.cumulants(self._values_if_feasible(), terms.values).tolist()
        return Cumulants(mean + terms.constant, *others)

    @cached_property
    def maximum(self) -> Maximum:
        """The maximum of f itself, with its assignment."""
        x = self.plan.maximum(self._expanded.terms.values)[1][: self.function.n]
        value = self.function(x)
        return Maximum(value, x if value > -np.inf else None)

    def draw(self, size: int, rng: np.random.Generator) -> np.ndarray:
        points = self._expanded.variables.empty_population(size)
        self.plan.sample(self._values_if_feasible(), points, rng)
        return points[: self.function.n]

    def sample(self, size: int, seed: int | None = None) -> pd.DataFrame:
        """Independent draws, as a table of state names."""
        return decode(self.function.variables, self.draw(whole_number("size", size, 0), np.random.default_rng(seed)))
