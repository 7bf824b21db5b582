"""Adaptive linkage discovery: recover a black box as an ADF in O(m log n) evaluations.

A polynomial around a base point predicts f. Where it is wrong at a random point, bisection shrinks that point to
a few changes that are still mispredicted, and the values of their subsets give new coefficients.
"""

import math
from collections import defaultdict
from itertools import islice
from typing import Any

import numpy as np

from pgeda.learning.functions.polynomial import HIGHEST_ORDER, Changes, Polynomial, subsets_of
from pgeda.models.variables import changed, random_points
from pgeda.search.black_box.probing import looked_up, side_by_side
from pgeda.search.protocol import Context, Steps
from pgeda.search.rows import Origin

_TEST_PAIRS = 16
_ENTRIES_PER_BATCH = 2**22
_BISECTION_COST = 8
_LARGEST_TABLE = 2**16


def _grid_of(values: np.ndarray) -> float:
    """The step of the decimal or float32 grid on which the values lie, or 0."""
    for digits in range(10):
        if np.abs(values).max() < 10.0 ** (12 - digits) and np.allclose(values.round(digits), values, 1e-15, 0):
            return 10.0**-digits
    largest = np.abs(values).max()
    return (
        float(np.spacing(np.float32(largest)))
        if largest < 1e38 and (values.astype(np.float32) == values).all()
        else 0.0
    )


class Prober:
    """The state of a discovery. `failure` says why it gave up, and `streak` counts fresh points predicted in a row."""

    polynomial: Polynomial

    def __init__(self, context: Context, max_order: int = 8) -> None:
        self.variables = variables = context.variables
        self.rng = context.rng
        self.archive = context.archive
        self.max_order = min(max_order, HIGHEST_ORDER)
        self.failure: str | None = None
        self.streak = self.asked = 0
        self.allowance = math.inf
        self.singles: dict[tuple[int, int], float] = {}
        self._found: dict[tuple[int, int], list[Changes]] = defaultdict(list)
        self._savings = {1: 40.0, 2: 40.0}  # By the size of the overlap, starting with a credit.
        self._is_binary = variables.cardinalities.max() <= 2

    def _values(self, points: list[np.ndarray]) -> Steps[list[float]]:
        values = yield from looked_up(self.archive, Origin.PROBE, points)
        self.asked += len(points)
        if -math.inf in values:
            self.failure = "some points are forbidden"
        elif self.asked > self.allowance:
            self.failure = self.failure or "it has too many terms for the budget"
        return values

    def start(self, base: np.ndarray) -> Steps[None]:
        """Evaluate the base and each single change of it."""
        sizes = self.variables.cardinalities.tolist()
        changes = ((v, state) for v, own in enumerate(base.tolist()) for state in range(sizes[v]) if state != own)
        (self.base_value,) = yield from self._values([base])
        while not self.failure and (part := list(islice(changes, _ENTRIES_PER_BATCH // len(base) + 1))):
            self.singles |= zip(part, (yield from self._values([changed(base, [change]) for change in part])))
        self.polynomial = Polynomial(self.variables, base, 0.0)
        if not self.failure:
            self._note_size(max(map(abs, [self.base_value, *self.singles.values()])))
            self.polynomial.settle((), self.base_value)
            for change, value in self.singles.items():
                self.polynomial.settle((change,), value - self.base_value)
            # A sum near zero still carries the rounding of its terms.
            self._note_size(sum(abs(value - self.base_value) for value in self.singles.values()) / 2)

    def _note_size(self, size: float) -> None:
        self.polynomial.error = max(self.polynomial.error, 8 * math.ulp(size))

    def linear_optimum(self) -> np.ndarray:
        """The base with each variable in the state that was best on its own."""
        helpful = [change for change, value in self.singles.items() if value > self.base_value]
        return changed(self.polynomial.base, sorted(helpful, key=self.singles.__getitem__))

    def is_dense(self) -> Steps[bool]:
        """Find the rounding error from random pairs of changes, and tell whether many of them interact."""
        changes = list(self.singles)
        if self.failure or len(self.variables) < 4 or not changes:
            return False
        drawn = [sorted((changes[a], changes[b])) for a, b in self.rng.integers(len(changes), size=(_TEST_PAIRS, 2))]
        pairs = [(first, second) for first, second in drawn if first[0] != second[0]]
        values = yield from self._values([changed(self.polynomial.base, pair) for pair in pairs])
        if self.failure or not pairs:
            return False
        singles = np.array(list(self.singles.values()))
        gaps = np.abs(
            [(value - self.singles[a]) - (self.singles[b] - self.base_value) for (a, b), value in zip(pairs, values)]
        )
        grid, effect = _grid_of(np.append(singles, values)), np.abs(singles - self.base_value).mean()
        if grid < 0.005 * effect and ((gaps > 4 * self.polynomial.error) & (gaps < 8 * grid)).any():
            self.polynomial.error = max(grid, gaps[gaps < 8 * grid].max() / 2)
        # A variable of a sparse function has some ten neighbours, whatever n is.
        return bool(np.mean(gaps > 4 * self.polynomial.error) > 0.2 + 12 / len(self.variables))

    def explain(self, point: np.ndarray, value: float) -> Steps[None]:
        """Add monomials until the polynomial predicts a point, and each point evaluated on the way."""
        polynomial, rank = self.polynomial, self.rng.permutation(len(point))
        self._note_size(abs(value))
        stack = [(point, value)]
        while stack and not self.failure:
            if not polynomial.mispredicts(*stack[-1]):
                stack.pop()
                continue
            self.streak = 0
            changes = yield from self._shrink(stack, rank)
            if changes is not None and (found := (yield from self._settle(changes))):
                yield from self._widen(max(found, key=len))

    def _shrink(self, stack: list[tuple[np.ndarray, float]], rank: np.ndarray) -> Steps[Changes | None]:
        """A few changes of the stack's top point that are still mispredicted. Each smaller such point is pushed."""
        polynomial, (point, _) = self.polynomial, stack[-1]
        candidates = np.flatnonzero(point != polynomial.base)
        candidates = candidates[np.argsort(rank[candidates])]
        required: list[tuple[int, int]] = []
        core = polynomial.base.copy()
        while len(candidates):
            # The shortest prefix of the candidates that is mispredicted ends with a change that matters.
            right, wrong = 0 if len(required) < 2 else -1, len(candidates)
            while wrong - right > 1:
                middle = (right + wrong) // 2 if right >= 0 else 0
                trial, known = core.copy(), len(polynomial.coefficients)
                trial[candidates[:middle]] = point[candidates[:middle]]
                (value,) = yield from self._values([trial])
                if self.failure or (len(polynomial.coefficients) > known and not polynomial.mispredicts(*stack[-1])):
                    return None
                if polynomial.mispredicts(trial, value):
                    wrong = middle
                    stack.append((trial, value))
                else:
                    right = middle
            if wrong == 0:
                break
            variable, candidates = int(candidates[wrong - 1]), candidates[: wrong - 1]
            core[variable] = point[variable]
            required.append((variable, int(point[variable])))
            if not self._fits(required):
                self.failure = f"more than {len(required) - 1} variables interact at once"
                return None
        if polynomial.is_settled(changes := tuple(sorted(required))):
            polynomial.error *= 2  # Only rounding can spoil a point whose every subset is known.
        return changes

    def _fits(self, changes: Any) -> bool:
        if not 1 < len(changes) <= self.max_order or self._is_binary:
            return len(changes) <= self.max_order
        return math.prod(int(self.variables.cardinalities[variable]) for variable, _ in changes) <= _LARGEST_TABLE

    def _settle(self, changes: Changes) -> Steps[list[Changes]]:
        """Evaluate all subsets of some changes. Returns the monomials that this finds."""
        polynomial, subsets = self.polynomial, subsets_of(changes)
        self.asked -= sum(map(polynomial.is_settled, subsets))
        values = yield from self._values([changed(polynomial.base, subset) for subset in subsets])
        found = [] if self.failure else polynomial.settle_subsets(subsets, values)
        if found:
            for change in (largest := max(found, key=len)):
                self._found[change].append(largest)
        return found

    def _widen(self, monomial: Changes) -> Steps[None]:
        """Guess that a monomial and one that overlaps it belong to one term, while such guesses save evaluations."""
        polynomial, own = self.polynomial, set(monomial)
        for other in sorted(
            {other: None for change in monomial for other in self._found[change]}, key=len, reverse=True
        ):
            if self._savings[kind := min(len(own.intersection(other)), 2)] < 0:
                self._savings[kind] += 0.1
                continue
            union = tuple(sorted(own.union(other)))
            if len(dict(union)) == len(union) and self._fits(union) and not polynomial.is_settled(union):
                (value,) = yield from self._values([trial := changed(polynomial.base, union)])
                self._savings[kind] -= 1
                if not self.failure and polynomial.mispredicts(trial, value):
                    self._savings[kind] -= sum(not polynomial.is_settled(subset) for subset in subsets_of(union))
                    if found := (yield from self._settle(union)):
                        self._savings[kind] += _BISECTION_COST * len(found)
                        yield from self._widen(max(found, key=len))
                    return

    def refine(self, streak: int) -> Steps[None]:
        """Test fresh random points and explain the mispredicted ones, until `streak` in a row are right."""
        lanes = min(len(self.variables) // 25 + 1, 8)
        while self.streak < streak and not self.failure:
            count = min(max(lanes, self.streak // 2), streak - self.streak, 64)
            points = random_points(self.variables, count, self.rng)
            values = yield from self._values(points)
            self.streak += count
            if not self.failure:
                yield from side_by_side(self.archive, map(self.explain, points, values))
