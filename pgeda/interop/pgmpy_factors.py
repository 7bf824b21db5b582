"""ADFs as pgmpy factor graphs, and factor graphs and Markov networks as ADFs."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from itertools import combinations
from typing import NamedTuple

import networkx as nx
import numpy as np
from pgmpy.factors.discrete import DiscreteFactor
from pgmpy.models import DiscreteMarkovNetwork, FactorGraph

from pgeda._core.errors import InputError, UnderflowWarning
from pgeda.interop.pgmpy_tables import exported_order, in_state_order, read_variables, read_weights, state_names
from pgeda.models.adf import ADF, adf_over
from pgeda.models.chains import is_auxiliary, tables_only, without_chains


class _Exported(NamedTuple):
    """A factor's table as pgmpy received it, with the exact logs behind it."""

    states: dict[Hashable, list[Hashable]]
    weights: np.ndarray
    logs: np.ndarray
    log_scale: float


class _CountsAsDiscreteFactor(type(DiscreteFactor)):  # type: ignore[misc]
    """pgmpy multiplies factors only if their classes are all equal, so the subclass has to equal its base."""

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is DiscreteFactor

    def __hash__(cls) -> int:
        return hash(DiscreteFactor)


class ScaledFactor(DiscreteFactor, metaclass=_CountsAsDiscreteFactor):
    """A factor that stands for `values * exp(log_scale)`, so that its values fit in a float at any beta."""

    log_scale: float
    exported: _Exported

    @classmethod
    def of_logs(cls, states: dict[Hashable, list[Hashable]], logs: np.ndarray) -> ScaledFactor:
        """The factor exp(logs), with values of at most 1."""
        top = float(logs.max())
        log_scale = top if top > -np.inf else 0.0
        factor = cls(list(states), logs.shape, np.exp(logs - log_scale), states)
        factor.log_scale = log_scale
        # Read back from the factor, because pgmpy may be set to round its values to float32.
        factor.exported = _Exported(states, read_weights(factor).copy(), logs, log_scale)
        return factor

    def logs(self) -> np.ndarray:
        """The logs that the factor stands for. An entry that has not been edited is exact, even if it underflowed."""
        weights = read_weights(self)
        with np.errstate(divide="ignore"):
            logs = np.log(weights) + self.log_scale
        exported = self.exported
        if {name: self.state_names[name] for name in self.variables} != exported.states:
            return logs
        axes = [list(exported.states).index(name) for name in self.variables]
        exact = exported.logs.transpose(axes) + (self.log_scale - exported.log_scale)
        return np.where(weights == exported.weights.transpose(axes), exact, logs)

    def copy(self) -> ScaledFactor:
        duplicate = super().copy()
        duplicate.log_scale = self.log_scale
        duplicate.exported = self.exported
        return duplicate

    def product(self, phi1: DiscreteFactor | float, inplace: bool = True) -> ScaledFactor | None:
        product = super().product(phi1, inplace)
        changed = self if inplace else product
        changed.log_scale += getattr(phi1, "log_scale", 0.0)
        return product

    def divide(self, phi1: DiscreteFactor, inplace: bool = True) -> ScaledFactor | None:
        quotient = super().divide(phi1, inplace)
        changed = self if inplace else quotient
        changed.log_scale -= getattr(phi1, "log_scale", 0.0)
        return quotient

    def __rmul__(self, other: DiscreteFactor | float) -> ScaledFactor:
        # Python prefers this to a plain factor's __mul__, which would drop the scale.
        return self.__mul__(other)

    def __hash__(self) -> int:
        # pgmpy's hash copies the factor, and changes with its values, which detaches it from its graph.
        return hash(frozenset(self.variables))


def _merged_tables(function: ADF) -> list[tuple[tuple[int, ...], np.ndarray]]:
    """One table for each distinct scope, and one for each variable that is in none. They add up to the function."""
    constant = function.terms.constant
    merged: dict[frozenset[int], tuple[tuple[int, ...], np.ndarray]] = {}
    for scope, table in function:
        members = frozenset(scope)
        if not members:
            constant += float(table)
        elif members in merged:
            first_scope, total = merged[members]
            axes = [scope.index(variable) for variable in first_scope]
            merged[members] = (first_scope, total + table.transpose(axes))
        else:
            merged[members] = (scope, table)
    for lone in np.setdiff1d(np.arange(function.n), function.terms.scope).tolist():
        merged[frozenset([lone])] = ((lone,), np.zeros(function.variables.cardinalities[lone]))
    for members, (scope, table) in merged.items():
        # A link of a chain must stay 0 or -inf, so the first other table takes the constant.
        is_link = len(scope) > 1 and is_auxiliary(function.variables.names[scope[-1]])
        if not is_link:
            merged[members] = (scope, table + constant)
            break
    return list(merged.values())


def export_factor_graph(function: ADF) -> FactorGraph:
    """exp(f) as a factor graph with one factor for each distinct scope."""
    function = tables_only(function)
    graph = FactorGraph()
    graph.add_nodes_from(function.variables.names)
    underflows = 0
    for scope, logs in _merged_tables(function):
        factor = ScaledFactor.of_logs(state_names(function.variables, scope), logs)
        if np.count_nonzero(factor.exported.weights) < np.count_nonzero(logs > -np.inf):
            underflows += 1
        # pgmpy's own add methods are quadratic.
        graph.factors.append(factor)
        nx.Graph.add_edges_from(graph, [(name, factor) for name in factor.variables], weight=0)
    if underflows:
        warnings.warn(
            f"in {underflows} of {len(graph.factors)} factors a positive weight underflows to 0: pgeda's functions "
            "use the exact logs, but pgmpy's see zeros",
            UnderflowWarning,
            stacklevel=3,
        )
    return graph


def _logs(factor: DiscreteFactor) -> np.ndarray:
    if hasattr(factor, "log_scale"):
        return factor.logs()
    with np.errstate(divide="ignore"):
        return np.log(read_weights(factor))


def _factors_without_edges(model: FactorGraph | DiscreteMarkovNetwork) -> list[DiscreteFactor]:
    """The factors whose variables the graph does not join, as after `remove_edge` or `remove_node`."""
    if isinstance(model, DiscreteMarkovNetwork):
        return [
            factor
            for factor in model.factors
            if not all(model.has_edge(first, second) for first, second in combinations(factor.variables, 2))
        ]
    joined = {frozenset(neighbours) for node, neighbours in model.adjacency() if isinstance(node, DiscreteFactor)}
    return [factor for factor in model.factors if frozenset(factor.variables) not in joined]


def import_factors(model: object) -> ADF:
    """The sum of the logs of a factor graph's or a Markov network's factors."""
    if not isinstance(model, FactorGraph | DiscreteMarkovNetwork):
        raise TypeError(f"expected an ADF or a discrete pgmpy model, not {type(model).__name__}")
    detached = _factors_without_edges(model)
    if detached:
        raise InputError(
            f"the model has a factor over {detached[0].variables}, but its edges do not say so: "
            "add the edges, or take the factor out with `remove_factors`"
        )
    nodes = [node for node in model.nodes if not isinstance(node, DiscreteFactor)]
    variables = read_variables(exported_order(nodes, model.factors), model.factors)
    scopes = [[variables.index(name) for name in factor.variables] for factor in model.factors]
    tables = [in_state_order(_logs(factor), factor, variables) for factor in model.factors]
    return without_chains(adf_over(variables, scopes, tables))
