"""A sparse polynomial around a base point.

A change is a (variable, state) that differs from the base, and a monomial is a set of changes, sorted. Its
coefficient is the alternating sum of f over its subsets, and f(x) is the sum over the monomials that x contains.
"""

from collections.abc import Sequence

import numpy as np

from pgeda._core.compiled import kernel
from pgeda._core.sets import first_containing, maximal_sets
from pgeda.models.adf import ADF, adf_over
from pgeda.models.variables import Variables

Changes = tuple[tuple[int, int], ...]
HIGHEST_ORDER = 10


@kernel
def _surprise(
    rows: np.ndarray, coefficients: np.ndarray, count: int, point: np.ndarray, value: float, error: float
) -> float:
    predicted, roundings = 0.0, 1.0
    for monomial in range(count):
        order, contained = rows[monomial, 0], True
        for slot in range(order):
            contained &= point[rows[monomial, 2 * slot + 1]] == rows[monomial, 2 * slot + 2]
        predicted += coefficients[monomial] * contained
        roundings += (1 << order) * contained
    return abs(value - predicted) - error * roundings


class Polynomial:
    """`error` bounds the rounding error of one value of f."""

    def __init__(self, variables: Variables, base: np.ndarray, error: float) -> None:
        self.variables, self.base, self.error = variables, base, error
        self.coefficients: dict[Changes, float] = {}
        self._settled: set[Changes] = set()
        self._rows, self._values = np.zeros((64, 2 * HIGHEST_ORDER + 1), np.uint32), np.zeros(64)

    def mispredicts(self, point: np.ndarray, value: float) -> bool:
        return _surprise(self._rows, self._values, len(self.coefficients), point, value, self.error) > 0

    def is_settled(self, monomial: Changes) -> bool:
        return monomial in self._settled

    def settle(self, monomial: Changes, coefficient: float) -> bool:
        """Record a coefficient. Returns whether it is new and more than rounding error."""
        if monomial in self._settled:
            return False
        self._settled.add(monomial)
        if len(monomial) > 1 and abs(coefficient) <= self.error * 2 ** (len(monomial) - 1):
            return False
        if (row := len(self.coefficients)) == len(self._values):
            self._rows, self._values = np.concatenate([self._rows] * 2), np.concatenate([self._values] * 2)
        self._rows[row, : 2 * len(monomial) + 1] = [len(monomial), *(part for change in monomial for part in change)]
        self._values[row] = self.coefficients[monomial] = coefficient
        return True

    def settle_subsets(self, subsets: Sequence[Changes], values: list[float]) -> list[Changes]:
        """Record the coefficients of all `subsets_of` a set from their values. Returns the new monomials."""
        coefficients, bit = list(values), 1
        while bit < len(values):
            for index in range(len(values)):
                if index & bit:
                    coefficients[index] -= coefficients[index ^ bit]
            bit *= 2
        return [subset for subset, coefficient in zip(subsets, coefficients) if self.settle(subset, coefficient)]

    def scopes(self) -> list[tuple[int, ...]]:
        """The largest sets of variables that interact."""
        scopes = {
            tuple(variable for variable, _ in monomial): None for monomial, value in self.coefficients.items() if value
        }
        return maximal_sets(scope for scope in scopes if scope)

    def to_adf(self) -> ADF:
        """The same function with one table for each of `scopes`."""
        scopes, sizes = self.scopes(), self.variables.cardinalities.tolist()
        tables, everything = [np.zeros([sizes[variable] for variable in scope]) for scope in scopes], slice(None)
        present = [(dict(monomial), value) for monomial, value in self.coefficients.items() if monomial and value]
        for (states, value), term in zip(present, first_containing(scopes, (states for states, _ in present))):
            tables[term][tuple([states.get(variable, everything) for variable in scopes[term]])] += value
        return adf_over(self.variables, scopes, tables, self.coefficients[()])


def subsets_of(changes: Changes) -> list[Changes]:
    """Subset i holds the changes whose bits are set in i."""
    subsets: list[Changes] = [()]
    for change in changes:
        subsets += [(*subset, change) for subset in subsets]
    return subsets
