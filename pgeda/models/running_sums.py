"""Bounds on sums as ordinary factors, for pgmpy and for elimination.

A row becomes a chain. After each of its variables an auxiliary one holds the sum so far, and a table allows only the
right step from one to the next. Sums that can no longer meet the bounds have no state, and those that no longer can
miss them share one.
"""

import math
from collections.abc import Hashable
from itertools import count, islice

import numpy as np

from pgeda._core.limits import check_limit
from pgeda._core.pacing import interruptible
from pgeda.models.adf import ADF, adf_over
from pgeda.models.sums import Sums
from pgeda.models.terms import join_terms
from pgeda.models.variables import Variables

SUM_PREFIX = "pgeda_sum_"
MOST_ENTRIES = 2**24
_SAFE = math.inf  # The sum so far, once the rest cannot take it past a bound.


def _addends(sums: Sums, row: int, cardinalities: np.ndarray) -> dict[int, np.ndarray]:
    """What each state of each variable adds to a row."""
    addends: dict[int, np.ndarray] = {}
    for literal in range(sums.start[row], sums.start[row + 1]):
        variable = int(sums.variable[literal])
        own = addends.setdefault(variable, np.zeros(cardinalities[variable]))
        own[sums.state[literal]] = sums.weight[literal]
    return addends


class _Chains:
    """The tables of some rows, with the sizes of all variables, the auxiliary ones last."""

    def __init__(self, cardinalities: np.ndarray, most_entries: float) -> None:
        self.sizes: list[int] = cardinalities.tolist()
        self.scopes: list[list[int]] = []
        self.tables: list[np.ndarray] = []
        self._entries = 0
        self._most_entries = most_entries

    def add(self, addends: dict[int, np.ndarray], lower: float, upper: float) -> None:
        least_to_come = sum(own.min() for own in addends.values())
        most_to_come = sum(own.max() for own in addends.values())
        if not addends and not lower <= 0 <= upper:
            self.scopes.append([0])
            self.tables.append(np.full(self.sizes[0], -np.inf))
        so_far = np.zeros(1)
        previous: list[int] = []  # The auxiliary variable, unless there is only one sum.
        for variable, own in interruptible(addends.items()):
            least_to_come -= own.min()
            most_to_come -= own.max()
            totals = so_far[:, None] + own
            is_safe = (totals == _SAFE) | ((totals + least_to_come >= lower) & (totals + most_to_come <= upper))
            can_hold = is_safe | ((totals + most_to_come >= lower) & (totals + least_to_come <= upper))
            totals[is_safe] = _SAFE
            so_far = np.unique(totals[can_hold]) if can_hold.any() else np.full(1, _SAFE)
            self._entries += totals.size * len(so_far)
            check_limit("entries of the constraints as tables", self._entries, self._most_entries)

            following = [len(self.sizes)] if len(so_far) > 1 else []
            self.sizes += [len(so_far)] if following else []
            scope = [*previous, variable, *following]
            is_step = can_hold[..., None] & (totals[..., None] == so_far)
            self.scopes.append(scope)
            self.tables.append(np.where(is_step, 0.0, -np.inf).reshape([self.sizes[member] for member in scope]))
            previous = following


def with_running_sums(function: ADF, sums: Sums, most_entries: float = MOST_ENTRIES) -> ADF:
    """The function with every point forbidden that breaks a row. Its own variables come first."""
    own = function.variables
    chains = _Chains(own.cardinalities, most_entries)
    slack = sums.slack
    for row in range(sums.rows):
        chains.add(_addends(sums, row, own.cardinalities), sums.lower[row] - slack[row], sums.upper[row] + slack[row])
    new_sizes = chains.sizes[len(own) :]
    taken = set(own.names)  # The function may be a model that has such variables already.
    unused = (name for number in count() if (name := f"{SUM_PREFIX}{number}") not in taken)
    names: list[Hashable] = list(islice(unused, len(new_sizes)))
    states: list[list[Hashable]] = [list(range(size)) for size in new_sizes]
    variables = Variables(chains.sizes, own.names + names, own.states + states)
    terms = function.terms._replace(cardinalities=variables.cardinalities)
    return ADF.from_terms(variables, join_terms(terms, adf_over(variables, chains.scopes, chains.tables).terms))
