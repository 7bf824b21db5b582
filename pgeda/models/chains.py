"""Long indicators as chains of deterministic auxiliary variables, and back.

Link j of a chain is 1 exactly when link j - 1 is 1 and variable j has the state looked for. Each point has
one allowed assignment of the links, so sums and maxima over the original variables do not change.
"""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from pgeda._core.errors import InputError
from pgeda.models.adf import ADF, Indicator, as_table, over
from pgeda.models.variables import Variables

AUXILIARY_PREFIX = "pgeda_aux_"
LARGEST_EXPANDED_TABLE = 256


def is_auxiliary(name: Hashable) -> bool:
    return isinstance(name, str) and name.startswith(AUXILIARY_PREFIX)


def with_auxiliaries(variables: Variables, cardinalities: list[int]) -> Variables:
    if not cardinalities:
        return variables
    return Variables(
        [*variables.cardinalities, *cardinalities],
        variables.names + [f"{AUXILIARY_PREFIX}{link}" for link in range(len(cardinalities))],
        variables.states + [list(range(size)) for size in cardinalities],
    )


def subset(variables: Variables, kept: Iterable[int]) -> Variables:
    kept = list(kept)
    return Variables(
        variables.cardinalities[kept], [variables.names[v] for v in kept], [variables.states[v] for v in kept]
    )


def _link_table(cardinality: int, state: int, is_first: bool) -> np.ndarray:
    """Axes: the link before (but for the first), the variable, this link."""
    matched = np.zeros((2, cardinality), bool)
    matched[1, state] = True
    table = np.where(np.stack([~matched, matched], axis=-1), 0.0, -np.inf)
    return table[1] if is_first else table


def tables_only(function: ADF) -> ADF:
    """The function without indicators: short ones become tables and long ones chains."""
    if not function.terms.is_indicator.any():
        return function
    sizes, next_link = function.cardinalities.tolist(), function.n
    scopes: list[tuple[int, ...]] = []
    tables = []
    for scope, table in function:
        shape = [sizes[variable] for variable in scope]
        if not isinstance(table, Indicator) or len(scope) <= 2 or math.prod(shape[:64]) <= LARGEST_EXPANDED_TABLE:
            scopes.append(scope)
            tables.append(as_table(table, shape))
            continue
        previous: tuple[int, ...] = ()
        for variable, state in zip(scope, table.states):
            scopes.append((*previous, variable, next_link))
            tables.append(_link_table(sizes[variable], state, not previous))
            previous, next_link = (next_link,), next_link + 1
        scopes.append(previous)
        tables.append(np.array([table.otherwise, table.value]))
    variables = with_auxiliaries(function.variables, [2] * (next_link - function.n))
    return over(variables, scopes, tables, function.terms.constant)


def without_chains(function: ADF) -> ADF:
    """The inverse of `tables_only` on long indicators."""
    names = function.variables.names
    real = {variable: new for new, variable in enumerate(v for v, name in enumerate(names) if not is_auxiliary(name))}
    if len(real) == function.n:
        return function
    links: dict[int, tuple[int | None, int, int]] = {}
    kept: list[tuple[list[int], Any]] = []
    ends = []
    for scope, table in function:
        if all(variable in real for variable in scope):
            kept.append(([real[variable] for variable in scope], table))
        elif len(scope) == 1:
            ends.append((scope[0], table))
        else:
            state = int(table[..., 1].max(axis=tuple(range(table.ndim - 2))).argmax())
            expected = _link_table(table.shape[-2], state, len(scope) == 2)
            if scope[-2] not in real or not np.array_equal(table, expected):
                raise InputError(f"the factor that defines {names[scope[-1]]} was changed; it must stay as exported")
            links[scope[-1]] = (scope[0] if len(scope) == 3 else None, real[scope[-2]], state)
    for end, table in ends:
        tests: dict[int, int] = {}
        link: int | None = end
        while link is not None:
            if link not in links or links[link][1] in tests:
                raise InputError(f"{names[link]} is not part of a whole chain; rename it if it is your own variable")
            link, variable, tests[variable] = links[link]
        kept.append((list(tests)[::-1], Indicator(list(tests.values())[::-1], table[1], table[0])))
    scopes, tables = [scope for scope, _ in kept], [table for _, table in kept]
    return over(subset(function.variables, real), scopes, tables, function.terms.constant)
