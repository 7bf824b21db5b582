"""To and from pgmpy. Importing pgmpy takes over a second, so this module is imported late."""

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import networkx as nx
import numpy as np
from pgmpy.factors.discrete import DiscreteFactor, TabularCPD
from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork, FactorGraph

from pgeda.models.adf import ADF, over
from pgeda.models.chains import is_auxiliary, subset, tables_only, with_auxiliaries, without_chains
from pgeda.models.errors import InputError
from pgeda.models.network import MERGE, Network, build_families
from pgeda.models.variables import Variables


class UnderflowWarning(RuntimeWarning):
    """A positive weight is 0 in a pgmpy table. pgeda's own functions still see its true size."""


def _weights(logs: np.ndarray) -> np.ndarray:
    top = logs.max()
    return np.exp(logs - top) if top > -np.inf else np.zeros(logs.shape)


class LogFactor(DiscreteFactor):
    """A factor scaled to a maximum of 1 that remembers the logs it was made from."""

    logs: np.ndarray

    def copy(self) -> "LogFactor":
        duplicate = super().copy()
        duplicate.logs = self.logs
        return duplicate

    def __hash__(self) -> int:
        # pgmpy's hash copies the factor, and changes with its values, which detaches it from its graph.
        return hash(frozenset(self.variables))


def _state_names(variables: Variables, scope: Sequence[int]) -> dict[Hashable, list[Hashable]]:
    return {variables.names[variable]: list(variables.states[variable]) for variable in scope}


def export_factor_graph(function: ADF) -> FactorGraph:
    """exp(f) as a factor graph with one factor for each distinct scope."""
    function = tables_only(function)
    variables, constant = function.variables, function.terms.constant
    merged: dict[frozenset[int], tuple[tuple[int, ...], np.ndarray]] = {}
    for scope, table in function:
        if not scope:
            constant += float(table)
        elif (key := frozenset(scope)) in merged:
            first_scope, total = merged[key]
            merged[key] = first_scope, total + table.transpose([scope.index(v) for v in first_scope])
        else:
            merged[key] = scope, table
    for lone in np.setdiff1d(np.arange(function.n), function.terms.scope).tolist():
        merged[frozenset([lone])] = (lone,), np.zeros(variables.cardinalities[lone])
    # A link of a chain must stay 0 or -inf, so another factor carries the constant.
    carrier = next(s for s, _ in merged.values() if len(s) == 1 or not is_auxiliary(variables.names[s[-1]]))
    graph, underflows = FactorGraph(), 0
    graph.add_nodes_from(variables.names)
    for scope, logs in merged.values():
        logs = logs + (constant if scope is carrier else 0.0)
        weights, states = _weights(logs), _state_names(variables, scope)
        underflows += bool(np.count_nonzero(weights) < np.count_nonzero(logs > -np.inf))
        factor = LogFactor(list(states), logs.shape, weights, states)
        factor.logs = logs
        graph.factors.append(factor)
        nx.Graph.add_edges_from(graph, [(name, factor) for name in states], weight=0)
    if underflows:
        warnings.warn(
            f"in {underflows} of {len(merged)} factors a positive weight underflows to 0: pgeda's functions "
            "use the exact logs, but pgmpy's see zeros",
            UnderflowWarning,
            stacklevel=3,
        )
    return graph


def export_network(network: Network) -> DiscreteBayesianNetwork:
    """The network in pgmpy. A tree too large for a table gets a chain of nodes that track its row."""
    n, sizes = len(network.variables), network.families.cardinalities
    families: list[tuple[int, list[int], np.ndarray]] = []
    link_sizes: list[int] = []
    for child, parents in enumerate(network.parents):
        if (table := network.table(child)) is not None:
            families.append((child, parents, table))
            continue
        previous, rows = list[int](), 1
        for row, variable, state, new_row in network.moves(child):
            tested = [] if variable == MERGE else [variable]
            target = np.repeat(np.arange(rows)[:, None], sizes[variable] if tested else 1, axis=1)
            target[row, state] = new_row
            shape = [*([rows] if previous else []), *sizes[tested], -1]
            rows, link = max(rows, new_row + 1), n + len(link_sizes)
            families.append((link, previous + tested, np.eye(rows)[target].reshape(shape)))
            previous = [link]
            link_sizes.append(rows)
        families.append((child, previous, network.rows(child)))
    variables = with_auxiliaries(network.variables, link_sizes)
    model, names = DiscreteBayesianNetwork(), variables.names
    # pgmpy's own add methods are quadratic, and repeat checks that the flat form has passed.
    nx.DiGraph.add_nodes_from(model, names)
    nx.DiGraph.add_edges_from(model, [(names[p], names[child]) for child, parents, _ in families for p in parents])
    for child, parents, table in families:
        columns = table.reshape(-1, table.shape[-1]).T.copy()
        states = _state_names(variables, [child, *parents])
        model.cpds.append(TabularCPD(names[child], len(columns), columns, list(states)[1:], table.shape[:-1], states))
    model.graph["network"] = network
    return model


def _read_factors(nodes: Any, factors: Sequence[DiscreteFactor]) -> tuple[Variables, list[list[int]], list[Any]]:
    """Variables, and each factor's scope and weights with the states in one order throughout."""
    states: dict[Hashable, list[Hashable]] = {}
    for factor in factors:
        for name in factor.variables:
            states.setdefault(name, list(factor.state_names[name]))
    names = list(dict.fromkeys([*(node for node in nodes if not isinstance(node, DiscreteFactor)), *states]))
    if missing := [name for name in names if name not in states]:
        raise InputError(f"the model has no factor or CPD for {missing[:5]}")
    variables = Variables([len(states[name]) for name in names], names, [states[name] for name in names])
    scopes, tables = [], []
    for factor in factors:
        weights = np.asarray(factor.values, np.float64)
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError(f"the factor over {factor.variables} has a negative, infinite or NaN weight")
        for axis, name in enumerate(factor.variables):
            if (labels := list(factor.state_names[name])) != states[name]:
                if set(labels) != set(states[name]):
                    raise InputError(f"{name!r} has the states {states[name]} in one factor and {labels} in another")
                weights = weights.take([labels.index(label) for label in states[name]], axis)
        scopes.append([variables.index(name) for name in factor.variables])
        tables.append(weights)
    return variables, scopes, tables


def import_factors(model: Any) -> ADF:
    if not isinstance(model, FactorGraph | DiscreteMarkovNetwork):
        raise TypeError(f"expected an ADF or a discrete pgmpy model, not {type(model).__name__}")
    variables, scopes, tables = _read_factors(model.nodes, model.factors)
    with np.errstate(divide="ignore"):
        logs = [
            factor.logs
            if isinstance(factor, LogFactor) and np.array_equal(weights, _weights(factor.logs))
            else np.log(weights)
            for factor, weights in zip(model.factors, tables)
        ]
    return without_chains(over(variables, scopes, logs))


def import_network(model: DiscreteBayesianNetwork) -> Network:
    variables, scopes, tables = _read_factors(model.nodes, model.cpds)
    names = variables.names
    families = {scope[0]: (scope[1:], np.moveaxis(table, 0, -1)) for scope, table in zip(scopes, tables)}
    for variable, name in enumerate(names):
        if variable not in families:
            raise InputError(f"the network has no CPD for {name!r}")
        totals = families[variable][1].sum(axis=-1)
        if np.abs(totals - 1).max() > 0.01:  # pgmpy's own tolerance
            raise InputError(f"a row of the CPD of {name!r} sums to {totals.flat[np.abs(totals - 1).argmax()]:g}")
    real = {variable: new for new, variable in enumerate(v for v, name in enumerate(names) if not is_auxiliary(name))}
    all_parents, all_moves = [], []
    for child in real:
        parents, moves = families[child][0], list[Any]()
        while links := [parent for parent in parents if parent not in real]:
            parents, table = families[links[0]]
            tested = [real[parent] for parent in parents if parent in real]
            target = table.argmax(axis=-1).reshape(-1, table.shape[-2] if tested else 1)
            moved = np.argwhere(target != np.arange(len(target))[:, None]).tolist()
            if len(moved) != 1 or len(families[child][0]) > 1 or (table.max(axis=-1) != 1).any():
                raise InputError(f"the CPD of {names[links[0]]} was changed; it must stay as exported")
            row, state = moved[0]
            moves.insert(0, (row, tested[0] if tested else MERGE, state, target[row, state]))
        tested_parents = list(dict.fromkeys(move[1] for move in moves if move[1] != MERGE))
        all_parents.append(tested_parents if moves else [real[parent] for parent in parents])
        all_moves.append(moves)
    variables = variables if len(real) == len(names) else subset(variables, real)
    probabilities = np.concatenate([families[child][1].ravel() for child in real])
    return Network(variables, build_families(variables.cardinalities, all_parents, all_moves), probabilities)
