"""Terms as users write them, a list of scopes and a list of tables, to and from the flat arrays of `Terms`."""

import math
from collections.abc import Hashable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pgeda._core.checks import index_array
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_TABLE_ENTRIES, MAX_VARIABLES, check_limit
from pgeda._core.pacing import interruptible, slices
from pgeda.models.terms import Terms, build_terms
from pgeda.models.variables import Variables

# numpy joins small arrays at about a microsecond each, and cannot be interrupted while it does.
_TABLES_JOINED_AT_ONCE = 50_000


class Indicator(NamedTuple):
    """A term with one value at a single assignment of its scope, and another everywhere else.

    It needs no table, so its scope can be of any length.

    Parameters
    ----------
    states : sequence of int
        The assignment: a state index for each variable of the scope.
    value : float
        The term's value at that assignment.
    otherwise : float
        Its value at all others.

    Examples
    --------
    >>> import pgeda
    >>> needle = pgeda.ADF([range(100)], [pgeda.Indicator([1] * 100, value=5.0)])
    >>> needle([1] * 100), needle([0] + [1] * 99)
    (5.0, 0.0)
    """

    states: Sequence[int]
    value: float = 1.0
    otherwise: float = 0.0


Table: TypeAlias = np.ndarray | Indicator
TableLike: TypeAlias = ArrayLike | Indicator


def as_table(table: Table, shape: Sequence[int]) -> np.ndarray:
    """A term in full, also when it is an indicator."""
    if not isinstance(table, Indicator):
        return table
    check_limit("entries in one table", math.prod(map(int, shape)), MAX_TABLE_ENTRIES)
    full = np.full(shape, table.otherwise)
    full[tuple(table.states)] = table.value
    return full


def list_scopes(terms: Terms) -> list[tuple[int, ...]]:
    scope = terms.scope.tolist()
    spans = pairwise(terms.scope_start.tolist())
    return [tuple(scope[start:stop]) for start, stop in interruptible(spans)]


def list_tables(terms: Terms, scopes: list[tuple[int, ...]]) -> list[Table]:
    """Each term as a read-only view of its values, or as an indicator."""
    sizes = terms.cardinalities.tolist()
    values = terms.values.view()
    values.flags.writeable = False
    tables: list[Table] = []
    for term, (start, stop) in enumerate(interruptible(pairwise(terms.table_start.tolist()))):
        if terms.is_indicator[term]:
            states = terms.stride[terms.scope_start[term] : terms.scope_start[term + 1]]
            otherwise, value = values[start:stop].tolist()
            tables.append(Indicator(tuple(states.tolist()), value, otherwise))
        else:
            shape = [sizes[variable] for variable in scopes[term]]
            tables.append(values[start:stop].reshape(shape))
    return tables


class ListedTerms:
    """A user's scopes and tables laid end to end, before it is known whether they fit the variables.

    `scope`, `required` and `axis_length` have an entry for each slot, which is one variable of one scope.
    `required` is the state that an indicator looks for, or -1 in a table.
    """

    def __init__(
        self, scopes: Sequence[Sequence[Hashable]], tables: Sequence[TableLike], names: Sequence[Hashable] | None
    ) -> None:
        if len(scopes) != len(tables):
            raise InputError(f"there are {len(scopes)} scopes but {len(tables)} tables")
        self.arities = np.array([len(scope) for scope in scopes], np.int64)
        self.scope = _positions(list(chain.from_iterable(scopes)), names)
        self.values, self.required, self.axis_length = _flatten(scopes, tables)

    def variables(
        self,
        cardinalities: ArrayLike | None,
        names: Sequence[Hashable] | None,
        states: Sequence[Sequence[Hashable]] | None,
    ) -> Variables:
        """The variables as given. Their number and their sizes are read from the terms where they are not."""
        if cardinalities is not None and np.ndim(cardinalities) > 0:
            n = np.shape(cardinalities)[0]
        elif names is not None:
            n = len(names)
        else:
            n = int(self.scope.max(initial=-1)) + 1
        check_limit("variables", n, MAX_VARIABLES)
        is_outside = (self.scope < 0) | (self.scope >= n)
        if is_outside.any():
            slot = is_outside.argmax()
            raise InputError(f"scope {self._term_of(slot)} has variable {self.scope[slot]}, outside 0 to {n - 1}")
        if cardinalities is None:
            cardinalities = self._implied_cardinalities(n)
        return Variables(Variables.of_size(n, cardinalities).cardinalities, names, states)

    def terms(self, variables: Variables, constant: float) -> Terms:
        sizes = variables.cardinalities[self.scope]
        is_wrong = np.where(self.required < 0, self.axis_length != sizes, self.required >= sizes)
        if is_wrong.any():
            slot = is_wrong.argmax()
            raise InputError(
                f"term {self._term_of(slot)} does not fit variable {self.scope[slot]}, which has {sizes[slot]} states"
            )
        return build_terms(variables.cardinalities, self.arities, self.scope, self.values, self.required, constant)

    def _implied_cardinalities(self, n: int) -> np.ndarray:
        """The length of a variable's axis in a table; without a table, 2 or as many as its indicators need."""
        cardinalities = np.full(n, 2)
        np.maximum.at(cardinalities, self.scope, self.required + 1)
        in_table = self.required < 0
        cardinalities[self.scope[in_table]] = self.axis_length[in_table]
        return cardinalities

    def _term_of(self, slot: np.intp) -> int:
        return int(np.searchsorted(np.cumsum(self.arities), slot, side="right"))


def _positions(members: list[Hashable], names: Sequence[Hashable] | None) -> np.ndarray:
    """The positions of the variables that scopes list."""
    if names is None:
        return index_array("the variables of a scope", np.asarray(members))
    if all(isinstance(member, int | np.integer) and 0 <= member < len(names) for member in interruptible(members)):
        return np.array(members, np.int64)
    variables = Variables(np.ones(len(names)), names)
    return np.array([variables.index(member) for member in interruptible(members)], np.int64)


def _flatten(
    scopes: Sequence[Sequence[Hashable]], tables: Sequence[TableLike]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All values; and for each slot, the indicator's state (or -1) and the length of the table's axis (or 0)."""
    values: list[ArrayLike] = [np.zeros(0)]
    required: list[int] = []
    axis_length: list[int] = []
    for term, (scope, table) in enumerate(interruptible(zip(scopes, tables))):
        if isinstance(table, Indicator):
            if not 0 < len(table.states) == len(scope) or min(table.states) < 0:
                raise InputError(f"indicator {term} needs one state for each of its {len(scope)} variables")
            values.append((table.otherwise, table.value))
            required.extend(table.states)
            axis_length += [0] * len(scope)
        else:
            array = np.asarray(table, np.float64)
            if array.ndim != len(scope):
                raise InputError(f"table {term} has {array.ndim} axes, but its scope has {len(scope)} variables")
            check_limit(f"entries in table {term}", array.size, MAX_TABLE_ENTRIES)
            values.append(array.ravel())
            required += [-1] * len(scope)
            axis_length += array.shape
    joined = [np.concatenate(values[part]) for part in slices(len(values), _TABLES_JOINED_AT_ONCE)]
    return np.concatenate(joined), index_array("an indicator's states", required), np.array(axis_length, np.int64)


def aligned_terms(terms: Terms, own: Variables, wanted: Variables, position: list[int]) -> Terms:
    """Terms over `own` as terms over `wanted`, among which variable v stands at `position[v]`."""
    # For each wanted state, the own state, or -1 if there is none, which forbids it.
    sources = []
    for variable, new in enumerate(interruptible(position)):
        sources.append(own.matching_states(variable, wanted.states[new]))
    old_scopes = list_scopes(terms)
    scopes = []
    tables = []
    for scope, table in interruptible(zip(old_scopes, list_tables(terms, old_scopes))):
        scopes.append([position[variable] for variable in scope])
        tables.append(_reindexed(table, [sources[variable] for variable in scope]))
    for new, source in zip(position, sources):
        if min(source) < 0:
            scopes.append([new])
            tables.append(np.where(np.array(source) < 0, -np.inf, 0.0))
    return ListedTerms(scopes, tables, None).terms(wanted, terms.constant)


def _reindexed(table: Table, sources: list[list[int]]) -> Table:
    """The term in which state s on axis a is the old state `sources[a][s]`."""
    if not isinstance(table, Indicator):
        return table[np.ix_(*sources)]
    if all(state in source for state, source in zip(table.states, sources)):
        return table._replace(states=[source.index(state) for state, source in zip(table.states, sources)])
    return Indicator([0] * len(sources), table.otherwise, table.otherwise)  # It can no longer match.
