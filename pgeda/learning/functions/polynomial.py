"""A sparse polynomial around a base point.

A change is a (variable, state) that differs from the base, and a monomial is a set of changes, sorted. Its
coefficient is the alternating sum of f over its subsets, and f(x) is the sum over the monomials that x contains.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from pgeda._core.compiled import kernel
from pgeda._core.pacing import interruptible
from pgeda._core.sets import first_containing, maximal_sets
from pgeda.models.adf import ADF, adf_over
from pgeda.models.variables import Variables

Change = tuple[int, int]
Changes = tuple[Change, ...]

HIGHEST_ORDER = 10  # Settling a monomial takes the values of all its subsets.
_FIRST_CAPACITY = 64


@kernel
def _is_off(
    rows: np.ndarray, coefficients: np.ndarray, count: int, point: np.ndarray, value: float, error: float
) -> bool:
    """A row has a monomial's order and then its changes. Its coefficient carries the errors of 2^order values."""
    predicted = 0.0
    roundings = 1.0
    for monomial in range(count):
        order = rows[monomial, 0]
        is_contained = True
        for slot in range(order):
            is_contained &= point[rows[monomial, 2 * slot + 1]] == rows[monomial, 2 * slot + 2]
        # Products, since a branch here would be mispredicted half of the time.
        predicted += coefficients[monomial] * is_contained
        roundings += (1 << order) * is_contained
    return abs(value - predicted) > error * roundings


class Polynomial:
    """`error` bounds the rounding error of one value of f."""

    def __init__(self, variables: Variables, base: np.ndarray, error: float) -> None:
        self.variables = variables
        self.base = base
        self.error = error
        self.coefficients: dict[Changes, float] = {}
        self._settled: set[Changes] = set()
        self._rows = np.zeros((_FIRST_CAPACITY, 2 * HIGHEST_ORDER + 1), np.uint32)
        self._values = np.zeros(_FIRST_CAPACITY)

    def mispredicts(self, point: np.ndarray, value: float) -> bool:
        return _is_off(self._rows, self._values, len(self.coefficients), point, value, self.error)

    def is_settled(self, monomial: Changes) -> bool:
        return monomial in self._settled

    def settle(self, monomial: Changes, coefficient: float) -> bool:
        """Record a coefficient. Returns whether it is new and more than rounding error."""
        if monomial in self._settled:
            return False
        self._settled.add(monomial)
        if len(monomial) > 1 and abs(coefficient) <= self.error * 2 ** (len(monomial) - 1):
            return False
        row = len(self.coefficients)
        if row == len(self._values):
            self._rows = np.concatenate([self._rows, self._rows])
            self._values = np.concatenate([self._values, self._values])
        self._rows[row, : 2 * len(monomial) + 1] = [len(monomial), *chain.from_iterable(monomial)]
        self._values[row] = coefficient
        self.coefficients[monomial] = coefficient
        return True

    def settle_subsets(self, subsets: Sequence[Changes], values: list[float]) -> list[Changes]:
        """Record the coefficients of all `subsets_of` a set from their values. Returns the new monomials."""
        coefficients = list(values)
        bit = 1
        while bit < len(values):  # The Moebius transform.
            for index in range(len(values)):
                if index & bit:
                    coefficients[index] -= coefficients[index ^ bit]
            bit *= 2
        return [subset for subset, coefficient in zip(subsets, coefficients) if self.settle(subset, coefficient)]

    def _nonzero(self) -> list[tuple[dict[int, int], float]]:
        return [(dict(monomial), value) for monomial, value in self.coefficients.items() if monomial and value]

    def scopes(self) -> list[tuple[int, ...]]:
        """The largest sets of variables that interact."""
        return maximal_sets(dict.fromkeys(tuple(states) for states, _ in self._nonzero()))

    def to_adf(self) -> ADF:
        """The same function with one table for each of `scopes`."""
        scopes = self.scopes()
        sizes = self.variables.cardinalities.tolist()
        tables = [np.zeros([sizes[variable] for variable in scope]) for scope in scopes]
        monomials = self._nonzero()
        hosts = first_containing(scopes, (states for states, _ in monomials))
        for (states, value), term in interruptible(zip(monomials, hosts)):
            entries = tuple(states.get(variable, slice(None)) for variable in scopes[term])
            tables[term][entries] += value
        return adf_over(self.variables, scopes, tables, self.coefficients[()])


def subsets_of(changes: Changes) -> list[Changes]:
    """Subset i holds the changes whose bits are set in i."""
    subsets: list[Changes] = [()]
    for change in changes:
        subsets += [(*subset, change) for subset in subsets]
    return subsets
