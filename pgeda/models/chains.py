"""Long indicators as chains of deterministic auxiliary variables, and back.

Link j of a chain is 1 exactly when link j - 1 is 1 and variable j has the state looked for. Each point has
one allowed assignment of the links, so sums and maxima over the original variables do not change.
"""

import math
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.checks import require_distinct
from pgeda._core.deadline import check_deadline
from pgeda._core.errors import InputError
from pgeda._core.pacing import stretches
from pgeda.models.adf import ADF, adf_over
from pgeda.models.tables import Indicator, Table
from pgeda.models.terms import Terms, build_terms, indicators_as_tables, join_terms, select_terms, term_of_slot
from pgeda.models.variables import Variables

AUXILIARY_PREFIX = "pgeda_aux_"
# A table needs no new variables, but it doubles with each bit where a chain grows by a link. This is a clause of 8.
LARGEST_EXPANDED_TABLE = 256
_MOST_AXES = 64  # numpy's limit. Only variables with a single state can make so long a scope with so small a table.
# A slot leads to at most 32 entries of a binary table, and each is copied and indexed a few times.
_WORK_PER_SLOT = 200


def is_auxiliary(name: Hashable) -> bool:
    return isinstance(name, str) and name.startswith(AUXILIARY_PREFIX)


class _WithAuxiliaries(Variables):
    """Some variables, and auxiliary ones after them. There can be millions, so they get names only when asked."""

    def __init__(self, own: Variables, cardinalities: list[int]) -> None:
        super().__init__(np.concatenate([own.cardinalities, cardinalities]), markers=own.markers)
        self._own = own
        if any(map(is_auxiliary, own.given_names or ())):
            require_distinct("variable names", self.names)

    @cached_property
    def names(self) -> list[Hashable]:
        count = len(self) - len(self._own)
        return self._own.names + [f"{AUXILIARY_PREFIX}{link}" for link in range(count)]

    @cached_property
    def states(self) -> list[list[Hashable]]:
        sizes = self.cardinalities[len(self._own) :].tolist()
        return self._own.states + [list(range(size)) for size in sizes]


def with_auxiliaries(variables: Variables, cardinalities: list[int]) -> Variables:
    return _WithAuxiliaries(variables, cardinalities) if cardinalities else variables


def subset(variables: Variables, kept: Iterable[int]) -> Variables:
    kept = list(kept)
    names = [variables.names[variable] for variable in kept]
    states = [variables.states[variable] for variable in kept]
    return Variables(variables.cardinalities[kept], names, states, variables.markers)


def tables_only(function: ADF) -> ADF:
    """The function without indicators: short ones become tables and long ones chains, each in its place."""
    terms = function.terms
    if not terms.is_indicator.any():
        return function
    is_long = _needs_chain(terms)
    link_start = offsets(np.where(is_long, np.diff(terms.scope_start), 0))
    variables = with_auxiliaries(function.variables, [2] * link_start[-1])
    terms = terms._replace(cardinalities=variables.cardinalities)
    positions = np.arange(len(is_long))
    parts = []
    for span in stretches(len(is_long), _WORK_PER_SLOT * len(terms.scope) / len(is_long)):
        first_link = function.n + link_start[span.start]
        parts.append(_without_indicators(terms, positions[span], is_long[span], first_link))
    joined = join_terms(*parts)._replace(constant=terms.constant)
    check_deadline()
    return ADF.from_terms(variables, joined)


def _needs_chain(terms: Terms) -> np.ndarray:
    """For each term, whether it is an indicator too long for a table."""
    arities = np.diff(terms.scope_start)
    log_sizes = np.bincount(term_of_slot(terms), np.log(terms.cardinalities)[terms.scope], len(arities))
    is_large = log_sizes > math.log(LARGEST_EXPANDED_TABLE + 0.5)  # The half is room for rounding.
    return terms.is_indicator & (arities > 2) & (is_large | (arities > _MOST_AXES))


def _without_indicators(terms: Terms, chosen: np.ndarray, is_long: np.ndarray, first_link: int) -> Terms:
    """The chosen terms as tables. Their links are the variables from `first_link` on."""
    is_indicator = terms.is_indicator[chosen]
    tables = chosen[~is_indicator]
    short = chosen[is_indicator & ~is_long]
    long = chosen[is_long]
    chained = select_terms(terms, long)
    by_kind = join_terms(
        select_terms(terms, tables),
        indicators_as_tables(select_terms(terms, short)),
        _link_terms(chained, first_link),
        _end_terms(chained, first_link),
    )
    origin = np.concatenate([tables, short, long[term_of_slot(chained)], long])
    return select_terms(by_kind, np.argsort(origin, kind="stable"))


def _link_terms(indicators: Terms, first_link: int) -> Terms:
    """For each slot, the term that defines its link. It covers the link before, if any, the variable and the link."""
    links = first_link + np.arange(len(indicators.scope))
    is_first = np.zeros(len(links), bool)
    is_first[indicators.scope_start[:-1]] = True
    scopes = np.stack([links - 1, indicators.scope, links], axis=1)
    in_scope = np.ones(scopes.shape, bool)
    in_scope[is_first, 0] = False
    values = _link_values(indicators.cardinalities[indicators.scope], indicators.stride, is_first)
    return build_terms(indicators.cardinalities, np.where(is_first, 2, 3), scopes[in_scope], values)


def _link_values(cardinalities: np.ndarray, states: np.ndarray, is_first: np.ndarray) -> np.ndarray:
    """The tables of some links, end to end. Each row of two entries allows one state of the link."""
    row_start = offsets(np.where(is_first, cardinalities, 2 * cardinalities))
    rows = np.tile([0.0, -np.inf], (row_start[-1], 1))
    # A table's last rows are those in which the link before is 1.
    matching_rows = row_start[1:] - cardinalities + states
    rows[matching_rows] = [-np.inf, 0.0]
    return rows.ravel()


def _end_terms(indicators: Terms, first_link: int) -> Terms:
    """Each indicator's two values, as a table over its last link."""
    last_links = first_link + indicators.scope_start[1:] - 1
    return build_terms(indicators.cardinalities, np.ones(len(last_links)), last_links, indicators.values)


class _Link(NamedTuple):
    previous: int | None
    variable: int
    state: int


def without_chains(function: ADF) -> ADF:
    """The inverse of `tables_only` on long indicators."""
    names = function.variables.names
    kept = [variable for variable, name in enumerate(names) if not is_auxiliary(name)]
    if len(kept) == function.n:
        return function
    position = {variable: new for new, variable in enumerate(kept)}
    scopes = []
    tables: list[Table] = []
    links = {}
    ends = []
    for scope, table in function:
        if all(variable in position for variable in scope):
            scopes.append([position[variable] for variable in scope])
            tables.append(table)
        elif len(scope) == 1:
            ends.append((scope[0], np.asarray(table)))
        else:
            links[scope[-1]] = _read_link(scope, np.asarray(table), position, names)
    for last_link, end in ends:
        tests = _read_chain(last_link, links, names)
        scopes.append(list(tests))
        tables.append(Indicator(list(tests.values()), value=end[1], otherwise=end[0]))
    return adf_over(subset(function.variables, kept), scopes, tables, function.terms.constant)


def _read_link(scope: tuple[int, ...], table: np.ndarray, position: dict[int, int], names: list[Hashable]) -> _Link:
    """The link that a term defines. `position` has the variables that are no links."""
    is_first = len(scope) == 2
    cardinality = table.shape[-2]
    when_on = table[..., 1].reshape(-1, cardinality)
    state = int(when_on.max(axis=0).argmax())
    expected = _link_values(np.array([cardinality]), np.array([state]), np.array([is_first]))
    shape = (cardinality, 2) if is_first else (2, cardinality, 2)
    if scope[-2] not in position or not np.array_equal(table, expected.reshape(shape)):
        raise InputError(f"the factor that defines {names[scope[-1]]} was changed; it must stay as exported")
    return _Link(None if is_first else scope[0], position[scope[-2]], state)


def _read_chain(last_link: int, links: dict[int, _Link], names: list[Hashable]) -> dict[int, int]:
    """The {variable: state} that a chain looks for, from its first link on."""
    tests: dict[int, int] = {}
    current: int | None = last_link
    while current is not None:
        link = links.get(current)
        if link is None or link.variable in tests:
            raise InputError(f"{names[current]} is not part of a whole chain; rename it if it is your own variable")
        tests[link.variable] = link.state
        current = link.previous
    return dict(reversed(tests.items()))
