"""The constraints that users state. Each comes down to rows of `Sums`."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from pgeda._core.arrays import offsets
from pgeda._core.checks import real_number, require_distinct
from pgeda._core.errors import InputError
from pgeda._core.limits import check_limit
from pgeda.models.space import Space
from pgeda.models.sums import Sums

MOST_LITERALS = 2**25  # Of all constraints together. They take some fifty bytes each.
_LARGEST_SUM = 1e300


def _check_bounds(name: str, lower: float | None, upper: float | None) -> None:
    if lower is None and upper is None:
        raise InputError(f"{name} needs `lower`, `upper` or both")
    for label, bound, no_bound in [("lower", lower, -math.inf), ("upper", upper, math.inf)]:
        if bound is not None and bound != no_bound:
            real_number(f"`{label}` of {name}", bound)


def _listed(variables: Iterable[Hashable] | None) -> tuple[Hashable, ...] | None:
    if isinstance(variables, str) or not isinstance(variables, Iterable | None):
        raise InputError(f"`variables` must be a list of names or positions, not {variables!r}")
    return None if variables is None else tuple(variables)


def _positions(variables: Iterable[Hashable] | None, space: Space) -> list[int]:
    if variables is None:
        return list(range(len(space.variables)))
    listed = list(variables)
    names = space.variables.names
    positions = [space.variables.index(variable) for variable in listed]
    for variable, position in zip(listed, positions):
        if names[position] != variable and isinstance(names[position], Integral):
            raise InputError(f"there is no variable {variable!r}; numbers are the names here, and not positions")
    require_distinct("the variables of a constraint", positions)
    return positions


def _row(variables: ArrayLike, states: ArrayLike, weights: ArrayLike, lower: float | None, upper: float | None) -> Sums:
    kept = np.flatnonzero(weights)
    return Sums(
        start=offsets([len(kept)]),
        variable=np.asarray(variables, np.int64)[kept],
        state=np.asarray(states, np.int64)[kept],
        weight=np.asarray(weights, np.float64)[kept],
        lower=np.array([-math.inf if lower is None else lower], np.float64),
        upper=np.array([math.inf if upper is None else upper], np.float64),
    )


@dataclass(frozen=True, eq=False)
class Linear:
    """Bounds on the sum of each variable's value times a weight.

    Parameters
    ----------
    weights : sequence or mapping
        One for each variable in order, or some by name or position. The states of those variables must be numbers.
    lower, upper : float, optional
        Equal bounds make an equation.

    Examples
    --------
    >>> import pgeda
    >>> space = {"a": range(10), "b": range(10)}
    >>> budget = pgeda.Linear({"a": 2, "b": 5}, upper=21)
    >>> pgeda.maximize(lambda point: point["a"] * point["b"], space=space, constraints=[budget], seed=1).assignment
    {'a': 5, 'b': 2}
    """

    weights: Sequence[float] | np.ndarray | Mapping[Hashable, float]
    lower: float | None = None
    upper: float | None = None

    def __post_init__(self) -> None:
        _check_bounds("Linear", self.lower, self.upper)
        if isinstance(self.weights, str) or not isinstance(self.weights, Iterable):
            raise InputError(f"the weights of Linear must be a list or a dict, not {self.weights!r}")
        copy = dict(self.weights.items()) if hasattr(self.weights, "items") else list(self.weights)
        object.__setattr__(self, "weights", copy)

    def _by_position(self, space: Space) -> dict[int, float]:
        """The weights that are not 0."""
        names = space.variables.names
        if isinstance(self.weights, Mapping):
            given = dict(zip(_positions(self.weights, space), self.weights.values()))
        elif len(self.weights) == len(names):
            given = dict(enumerate(self.weights))
        else:
            raise InputError(f"Linear has {len(self.weights)} weights for {len(names)} variables; a dict names some")
        weights = {}
        for variable, weight in given.items():
            is_flag = isinstance(weight, np.bool_)
            weights[variable] = float(weight) if is_flag else real_number(f"the weight of {names[variable]!r}", weight)
        return {variable: weight for variable, weight in weights.items() if weight}

    def _sums(self, space: Space) -> Sums:
        by_position = self._by_position(space)
        check_limit("states in a constraint", space.variables.cardinalities[list(by_position)].sum(), MOST_LITERALS)
        variables: list[int] = []
        states: list[int] = []
        weights: list[float] = []
        for variable, weight in by_position.items():
            for state, value in enumerate(space.values(variable)):
                if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
                    name = space.variables.names[variable]
                    raise InputError(f"Linear needs numbers, but {name!r} has the state {value!r}")
                variables.append(variable)
                states.append(state)
                weights.append(weight * float(value))
        if not sum(map(abs, weights)) < _LARGEST_SUM:
            raise InputError("the terms of Linear can add up to more than a float holds; scale them down")
        return _row(variables, states, weights, self.lower, self.upper)


@dataclass(frozen=True)
class Count:
    """Bounds on how many variables have a state.

    Parameters
    ----------
    state : hashable
        As the function gets it. A variable that lacks it never counts.
    variables : iterable, optional
        By name or position. By default all count.
    lower, upper : int, optional
        Equal bounds ask for exactly so many.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.maximize(pgeda.problems.onemax(50), constraints=[pgeda.Count(1, upper=5)], seed=1).value
    5.0
    """

    state: Hashable
    variables: Iterable[Hashable] | None = None
    lower: float | None = None
    upper: float | None = None

    def __post_init__(self) -> None:
        _check_bounds("Count", self.lower, self.upper)
        object.__setattr__(self, "variables", _listed(self.variables))

    def _sums(self, space: Space) -> Sums:
        positions = _positions(self.variables, space)
        having = [variable for variable in positions if self.state in space.values(variable)]
        if positions and not having:
            states = space.values(positions[0])[:20]
            raise InputError(f"no variable of Count has the state {self.state!r}; the first has {states}")
        own_states = [space.values(variable).index(self.state) for variable in having]
        return _row(having, own_states, np.ones(len(having)), self.lower, self.upper)


@dataclass(frozen=True)
class AllDifferent:
    """No two variables have the same value. With as many values as variables, a point is a permutation.

    Parameters
    ----------
    variables : iterable, optional
        By name or position. By default all must differ.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.maximize(lambda x: x @ [1, 3, 2], n=3, cardinalities=3, constraints=[pgeda.AllDifferent()]).x
    array([0, 2, 1])
    """

    variables: Iterable[Hashable] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "variables", _listed(self.variables))

    def _sums(self, space: Space) -> Sums:
        positions = _positions(self.variables, space)
        check_limit("states in a constraint", space.variables.cardinalities[positions].sum(), MOST_LITERALS)
        literals = defaultdict(list)
        for variable in positions:
            for state, value in enumerate(space.values(variable)):
                literals[value].append((variable, state))
        if len(literals) < len(positions):  # The pigeonhole principle, which is slow to prove from the rows.
            return _row([], [], [], lower=1, upper=None)
        lower = 1 if len(literals) == len(positions) else None
        rows = [_row(*np.transpose(own), np.ones(len(own)), lower, upper=1) for own in literals.values()]  # type: ignore[call-arg, misc]
        return Sums.joined(rows)
