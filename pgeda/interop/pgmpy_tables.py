"""What pgmpy's factors and CPDs share: their variables, their state names and their weights."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from pgmpy.factors.discrete import DiscreteFactor

from pgeda._core.errors import InputError
from pgeda.models.variables import Variables


class ExportedStates(list[Hashable]):
    """The state names of an exported variable, with its place among the variables, and their `markers`.

    pgmpy shuffles the nodes when it copies or converts a model, but it hands these lists on.
    """

    position: int
    markers: tuple[str, ...] = ()


def state_names(variables: Variables, scope: Iterable[int]) -> dict[Hashable, list[Hashable]]:
    """The argument `state_names` of a pgmpy factor."""
    names: dict[Hashable, list[Hashable]] = {}
    for variable in scope:
        states = ExportedStates(variables.states[variable])
        states.position = variable
        states.markers = variables.markers
        names[variables.names[variable]] = states
    return names


def exported_order(nodes: Sequence[Hashable], factors: Sequence[DiscreteFactor]) -> list[Hashable]:
    """The variables as they were exported, and then any added since. If none was exported, as `nodes` has them."""
    position = {
        name: states.position
        for factor in factors
        for name, states in factor.state_names.items()
        if isinstance(states, ExportedStates)
    }
    if not position:
        return list(nodes)
    in_factors = [name for factor in factors for name in factor.variables]
    names = dict.fromkeys([*in_factors, *nodes])
    last = max(position.values()) + 1
    return sorted(names, key=lambda name: position.get(name, last))


def read_variables(names: Sequence[Hashable], factors: Sequence[DiscreteFactor]) -> Variables:
    """Each variable with the states of the first factor that has it."""
    states: dict[Hashable, list[Hashable]] = {}
    for factor in factors:
        for name in factor.variables:
            states.setdefault(name, factor.state_names[name])
    names = list(dict.fromkeys([*names, *states]))
    missing = [name for name in names if name not in states]
    if missing:
        raise InputError(f"the model has no factor or CPD for {missing[:5]}")
    markers = {marker for labels in states.values() if isinstance(labels, ExportedStates) for marker in labels.markers}
    return Variables([len(states[name]) for name in names], names, [states[name] for name in names], sorted(markers))


def read_weights(factor: DiscreteFactor) -> np.ndarray:
    weights = np.asarray(factor.values, np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"the factor over {factor.variables} has a negative, infinite or NaN weight")
    return weights


def in_state_order(table: np.ndarray, factor: DiscreteFactor, variables: Variables) -> np.ndarray:
    """A table that is laid out like a factor, with each axis in the order of `variables`' states."""
    for axis, name in enumerate(factor.variables):
        own = list(factor.state_names[name])
        wanted = variables.states[variables.index(name)]
        if own == wanted:
            continue
        if set(own) != set(wanted):
            raise InputError(f"{name!r} has the states {wanted} in one factor and {own} in another")
        table = table.take([own.index(state) for state in wanted], axis)
    return table
