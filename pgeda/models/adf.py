"""Additively decomposed functions: f(x) = sum of f_i(x restricted to scope i).

As a distribution an ADF stands for exp(f) / Z, so it is also a factor graph in log space.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, combinations, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pgeda._core.checks import index_array, real_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_TABLE_ENTRIES, MAX_VARIABLES, check_limit
from pgeda.models.frames import encode_as, encode_assignment, is_frame
from pgeda.models.terms import Terms, build_terms, evaluate, join_terms, term_of_slot, terms_with_zeros
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import networkx as nx
    from pgmpy.models import FactorGraph


class Indicator(NamedTuple):
    """A term worth `value` at one assignment of its scope, `states`, and `otherwise` at all others."""

    states: Sequence[int]
    value: float = 1.0
    otherwise: float = 0.0


class Convention(NamedTuple):
    """How a file means its values. For sense "min", the ADF is the file's objective negated."""

    sense: str = "max"
    description: str = "the sum of the terms"

    def file_value(self, value: float) -> float:
        return value if self.sense == "max" else 0.0 - value

    def scaled(self, beta: float) -> Convention:
        """The convention of beta * f. A negative beta seeks the other extreme of a file's objective."""
        if self == Convention():
            return self
        opposite = "min" if self.sense == "max" else "max"
        sense = opposite if beta < 0 else self.sense
        description = self.description if abs(beta) == 1 else f"{abs(beta):g} times {self.description}"
        return Convention(sense, description)


class ADF:
    """A sum of terms over discrete variables. Larger is better, and `-inf` means forbidden.

    A scope lists variables by position or, with `names`, by name. Scopes that can be read as positions are.
    `tables[i]` has one axis for each variable of `scopes[i]`, or is an `Indicator`. `cardinalities`
    gives the number of states of every variable; without it they are read from the tables.
    `optimum` is the maximum where it is known, and `grid` the (rows, columns) of a lattice problem.
    A learned function has its number of free `parameters`.
    """

    variables: Variables
    terms: Terms
    convention = Convention()
    optimum: float | None = None
    grid: tuple[int, int] | None = None
    parameters: int | None = None

    def __init__(
        self,
        scopes: Sequence[Sequence[int]],
        tables: Sequence[Any],
        cardinalities: Any = None,
        *,
        names: Sequence[Hashable] | None = None,
        states: Sequence[Sequence[Hashable]] | None = None,
        constant: float = 0.0,
    ) -> None:
        if len(scopes) != len(tables):
            raise InputError(f"there are {len(scopes)} scopes but {len(tables)} tables")
        arities = np.array([len(scope) for scope in scopes], np.int64)
        scope = _positions(list(chain.from_iterable(scopes)), names)
        owner = np.repeat(np.arange(len(scopes)), arities)
        values, required, axes = _flatten(scopes, tables)
        if np.ndim(cardinalities) == 0:
            n = len(names) if names is not None else int(scope.max(initial=-1)) + 1
            check_limit("variables", n, MAX_VARIABLES)
        else:
            n = len(cardinalities)
        if (outside := np.flatnonzero((scope < 0) | (scope >= n))).size:
            raise InputError(f"scope {owner[outside[0]]} has variable {scope[outside[0]]}, outside 0 to {n - 1}")
        if cardinalities is None:
            cardinalities = np.full(n, 2)
            np.maximum.at(cardinalities, scope, required + 1)
            cardinalities[scope[required < 0]] = axes[required < 0]
        variables = Variables(Variables.of_size(n, cardinalities).cardinalities, names, states)
        sizes = variables.cardinalities[scope]
        if (wrong := np.flatnonzero(np.where(required < 0, axes != sizes, required >= sizes))).size:
            slot = wrong[0]
            raise InputError(f"term {owner[slot]} does not fit variable {scope[slot]}, which has {sizes[slot]} states")
        self._adopt(variables, build_terms(variables.cardinalities, arities, scope, values, required, constant))

    @classmethod
    def from_terms(cls, variables: Variables, terms: Terms) -> ADF:
        function = cls.__new__(cls)
        function._adopt(variables, terms)
        return function

    def _copy(self, variables: Variables, terms: Terms) -> ADF:
        """Other terms with all of this function's attributes. The caller corrects those that no longer hold."""
        copy = ADF.from_terms(variables, terms)
        copy.convention = self.convention
        copy.optimum = self.optimum
        copy.grid = self.grid
        copy.parameters = self.parameters
        return copy

    def _adopt(self, variables: Variables, terms: Terms) -> None:
        if (invalid := np.flatnonzero(~(terms.values < np.inf))).size:
            term = np.searchsorted(terms.table_start, invalid[0], side="right") - 1
            raise InputError(f"term {term} holds {terms.values[invalid[0]]}; a value must be finite or -inf")
        if not terms.constant < math.inf:
            raise InputError(f"the constant must be finite or -inf, not {terms.constant}")
        if len(terms.values):
            sizes = np.where(terms.values > -np.inf, np.abs(terms.values), 0.0) / 2**64
            if np.maximum.reduceat(sizes, terms.table_start[:-1]).sum() > 8e307 / 2**64:
                raise InputError("the terms can add up to more than a float holds; scale them down")
        keys = np.sort(term_of_slot(terms) * len(variables) + terms.scope)
        if (repeated := keys[1:][keys[1:] == keys[:-1]]).size:
            raise InputError("scope {} has variable {} twice".format(*divmod(repeated[0], len(variables))))
        self.variables, self.terms = variables, terms

    @property
    def n(self) -> int:
        """The number of variables."""
        return len(self.variables)

    @property
    def cardinalities(self) -> np.ndarray:
        """The number of states of each variable."""
        return self.variables.cardinalities.copy()

    @property
    def names(self) -> list[Hashable]:
        """The name of each variable."""
        return list(self.variables.names)

    @cached_property
    def scopes(self) -> list[tuple[int, ...]]:
        """The variables of each term."""
        scope = self.terms.scope.tolist()
        return [tuple(scope[start:stop]) for start, stop in pairwise(self.terms.scope_start.tolist())]

    @cached_property
    def tables(self) -> list[Any]:
        """Each term as a read-only array or an `Indicator`."""
        terms, sizes = self.terms, self.variables.cardinalities.tolist()
        values = terms.values.view()
        values.flags.writeable = False
        tables: list[Any] = []
        for term, (start, stop) in enumerate(pairwise(terms.table_start.tolist())):
            if terms.is_indicator[term]:
                required = terms.stride[terms.scope_start[term] : terms.scope_start[term + 1]]
                tables.append(Indicator(tuple(required.tolist()), float(values[start + 1]), float(values[start])))
            else:
                tables.append(values[start:stop].reshape([sizes[variable] for variable in self.scopes[term]]))
        return tables

    def __iter__(self) -> Iterator[tuple[tuple[int, ...], Any]]:
        return zip(self.scopes, self.tables)

    def __call__(self, x: Any) -> Any:
        """The value of a point or of each row: state indices in an array, state names in a dict or a table."""
        if is_frame(x):
            return evaluate(self.terms, encode_as(x, self.variables))
        if hasattr(x, "items"):  # A dict, or one row of a table.
            return float(evaluate(self.terms, encode_assignment(x, self.variables))[0])
        if np.ndim(x) == 1:
            return float(evaluate(self.terms, self.variables.population([x]))[0])
        return evaluate(self.terms, self.variables.population(x))

    def evaluate(self, points: np.ndarray) -> np.ndarray:
        return evaluate(self.terms, points)

    def __repr__(self) -> str:
        widest = np.diff(self.terms.scope_start).max(initial=0)
        return f"<ADF of {self.n} variables and {len(self.terms.is_indicator)} terms of up to {widest}>"

    def file_value(self, value: float) -> float:
        """A value of this function as its file means it. The map is its own inverse."""
        return self.convention.file_value(value)

    def scaled(self, beta: float) -> ADF:
        """beta * f. What is forbidden stays forbidden, whatever the sign of beta."""
        beta = real_number("beta", beta)
        values, constant = self.terms.values.copy(), self.terms.constant
        with np.errstate(over="ignore"):
            np.multiply(values, beta, out=values, where=values > -np.inf)
        if np.count_nonzero(np.isinf(values)) != np.count_nonzero(np.isinf(self.terms.values)):
            raise InputError(f"beta = {beta:g} times the terms is more than a float holds")
        if constant > -math.inf:
            constant *= beta
        scaled = self._copy(self.variables, self.terms._replace(values=values, constant=constant))
        scaled.convention = self.convention.scaled(beta)
        if self.optimum is not None:
            scaled.optimum = beta * self.optimum if beta >= 0 else None
        return scaled

    def given(self, evidence: Mapping[Any, Hashable]) -> ADF:
        """The function with every point forbidden that disagrees with {variable: state}."""
        fixed = self.variables.fixed_states(evidence)
        observed = np.flatnonzero(fixed >= 0)
        values = np.tile([-np.inf, 0.0], len(observed))
        clamps = build_terms(self.terms.cardinalities, np.ones(len(observed)), observed, values, fixed[observed])
        conditioned = self._copy(self.variables, join_terms(self.terms, clamps))
        if len(observed):
            conditioned.optimum = None
        return conditioned

    def allowed_states(self) -> np.ndarray:
        """For each state of each variable in turn, whether the terms of that variable alone allow it."""
        terms = self.terms
        state_start = np.cumsum(terms.cardinalities) - terms.cardinalities
        allowed = np.ones(terms.cardinalities.sum(), bool)
        forbidding = terms_with_zeros(terms)
        for term in forbidding[np.diff(terms.scope_start)[forbidding] == 1]:
            (variable,) = self.scopes[term]
            table = as_table(self.tables[term], [terms.cardinalities[variable]])
            allowed[state_start[variable] : state_start[variable] + len(table)] &= table > -np.inf
        return allowed

    def edges(self) -> set[tuple[int, int]]:
        """The pairs of variables that share a term, the smaller first."""
        check_limit("pairs of variables in terms", (np.diff(self.terms.scope_start) ** 2).sum() // 2, 20_000_000)
        return {pair for scope in self.scopes for pair in combinations(sorted(scope), 2)}

    def interaction_graph(self) -> nx.Graph:
        """The networkx graph of variable names in which two are joined if they share a term."""
        import networkx as nx

        graph, names = nx.Graph(), self.variables.names
        graph.add_nodes_from(names)
        graph.add_edges_from((names[first], names[second]) for first, second in sorted(self.edges()))
        return graph

    def boltzmann(self, beta: float = 1.0) -> FactorGraph:
        """The distribution exp(beta * f) / Z as a pgmpy factor graph."""
        from pgeda.interop.pgmpy_factors import export_factor_graph

        return export_factor_graph(self.scaled(beta))

    def renamed(self, variables: Variables) -> ADF:
        """The same terms under other names for the variables and their states."""
        return self._copy(variables, self.terms)

    def aligned(self, variables: Variables) -> ADF:
        """The same function with the variables and states of `variables`. States that it lacks are forbidden."""
        own = self.variables
        if own.names == variables.names and own.states == variables.states:
            return self
        position = own.positions_in(variables)
        # For each state there, the state here, or -1 if this function lacks it and so forbids it.
        sources = [own.matching_states(variable, variables.states[new]) for variable, new in enumerate(position)]
        scopes = [[position[variable] for variable in scope] for scope in self.scopes]
        tables = [_reindexed(table, [sources[variable] for variable in scope]) for scope, table in self]
        for new, source in zip(position, sources):
            if min(source) < 0:
                scopes.append([new])
                tables.append(np.where(np.array(source) < 0, -np.inf, 0.0))
        aligned = self._copy(variables, over(variables, scopes, tables, self.terms.constant).terms)
        if position != list(range(self.n)):
            aligned.grid = None
        if (variables.cardinalities[position] < own.cardinalities).any():  # The best state may be gone.
            aligned.optimum = None
        return aligned


def _positions(members: list[Hashable], names: Sequence[Hashable] | None) -> np.ndarray:
    """The positions of the variables that scopes list."""
    if names is None:
        return index_array("the variables of a scope", members)
    if all(isinstance(member, int | np.integer) and 0 <= member < len(names) for member in members):
        return np.array(members, np.int64)
    variables = Variables(np.ones(len(names)), names)
    return np.array([variables.index(member) for member in members], np.int64)


def _reindexed(table: Any, sources: list[list[int]]) -> Any:
    if not isinstance(table, Indicator):
        return table[np.ix_(*sources)]
    if all(state in source for state, source in zip(table.states, sources)):
        return table._replace(states=[source.index(state) for state, source in zip(table.states, sources)])
    return Indicator([0] * len(sources), table.otherwise, table.otherwise)


def over(variables: Variables, scopes: Sequence[Sequence[int]], tables: Sequence[Any], constant: float = 0.0) -> ADF:
    """An ADF over existing variables."""
    function = ADF(scopes, tables, variables.cardinalities, constant=constant)
    function.variables = variables
    return function


def as_table(table: Any, shape: Sequence[int]) -> np.ndarray:
    """A term in full, also when it is an indicator."""
    if not isinstance(table, Indicator):
        return table
    check_limit("entries in one table", math.prod(map(int, shape)), MAX_TABLE_ENTRIES)
    full = np.full(shape, table.otherwise)
    full[tuple(table.states)] = table.value
    return full


def _flatten(scopes: Sequence[Sequence[int]], tables: Sequence[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All values; and for each slot of each scope, the indicator's state (or -1) and the table's length."""
    values: list[Any] = [np.zeros(0)]
    required: list[int] = []
    axes: list[int] = []
    for term, (scope, table) in enumerate(zip(scopes, tables)):
        if isinstance(table, Indicator):
            if not 0 < len(table.states) == len(scope) or min(table.states) < 0:
                raise InputError(f"indicator {term} needs one state for each of its {len(scope)} variables")
            values.append((table.otherwise, table.value))
            required.extend(table.states)
            axes += [0] * len(scope)
        else:
            array = np.asarray(table, np.float64)
            if array.ndim != len(scope):
                raise InputError(f"table {term} has {array.ndim} axes, but its scope has {len(scope)} variables")
            check_limit(f"entries in table {term}", array.size, MAX_TABLE_ENTRIES)
            values.append(array.ravel())
            required += [-1] * len(scope)
            axes += array.shape
    return np.concatenate(values), index_array("an indicator's states", required), np.array(axes, np.int64)


class Boltzmann(NamedTuple):
    """The search distribution exp(beta * f) / Z, before it is turned into a pgmpy object."""

    function: ADF
    beta: float = 1.0
