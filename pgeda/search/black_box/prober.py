"""Adaptive linkage discovery: recover a black box as an ADF in O(m log n) evaluations.

A polynomial around a base point predicts f. Where it is wrong at a random point, bisection shrinks that point to
a few changes that are still mispredicted, and the values of their subsets give new coefficients.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice, zip_longest

import numpy as np

from pgeda.learning.functions.polynomial import HIGHEST_ORDER, Change, Changes, Polynomial, subsets_of
from pgeda.models.variables import changed, random_points
from pgeda.search.black_box.interactions import ULPS_OF_ROUNDING
from pgeda.search.black_box.probing import looked_up, side_by_side
from pgeda.search.black_box.pyramid import Scored
from pgeda.search.protocol import Context, Steps
from pgeda.search.rows import Origin

_ENTRIES_PER_BATCH = 2**22  # Points x variables.
_FIRST_SINGLES = 8  # The single changes go in batches that double, with the best of them combined after each.
_LARGEST_TABLE = 2**16
_VARIABLES_PER_LANE = 25  # With fewer, two bisections side by side would often find the same term.
_MOST_LANES = 8
_MOST_CHECKS_AT_ONCE = 64
_FAILURES_ALLOWED = 3  # Probing works round so many failed or forbidden points...
_FAILURE_SHARE_ALLOWED = 0.1  # ...and this share of all. More are a constraint, which no sum of finite terms has.
_ATTEMPTS = 5  # At working round one of them.
_ATTEMPTS_AT_A_WIDE_TERM = 3
_WIDEST_RANGE = 1e10  # Of values, in typical effects. Beyond it, the rounding of the large ones hides the small terms.

# Guessing that two overlapping monomials belong to one term is worth it while it saves evaluations.
_FIRST_CREDIT = 40.0
_BISECTION_COST = 8
_FORGIVENESS = 0.1  # Each guess that is passed over earns so much, so that guessing is tried again later.


class _DeadEnd(Exception):
    """A bisection met a point without a value, or with a `reason`, more changes than a term may have."""

    def __init__(self, reason: str | None = None) -> None:
        self.reason = reason


class Prober:
    """The state of a discovery. `failure` says why it gave up, and `streak` counts fresh points predicted in a row.

    `error` is the rounding error of one value, as far as it is known. It gives up when it has `asked` for more
    values than its `allowance`, or the run has made more evaluations than `budget`.
    """

    def __init__(self, context: Context, base: np.ndarray, error: float, max_order: int = 8) -> None:
        self.polynomial = Polynomial(context.variables, base, error)
        self.effects: dict[Change, float] = {}
        self.failure: str | None = None
        self.streak = 0
        self.asked = 0
        self.allowance = math.inf
        self.budget = math.inf
        self._context = context
        self._base = base
        self._sizes = context.variables.cardinalities.tolist()
        self._max_order = min(max_order, HIGHEST_ORDER)
        self._failed_points = 0
        self._largest_size = math.inf
        self._inferred: dict[Changes, float] = {}
        self._found: dict[Change, list[Changes]] = defaultdict(list)
        self._credit = {1: _FIRST_CREDIT, 2: _FIRST_CREDIT}  # By the size of the overlap.

    def _values(self, points: list[np.ndarray]) -> Steps[list[float]]:
        values = yield from looked_up(self._context.archive, Origin.PROBE, points)
        self.asked += len(points)
        self._failed_points += values.count(-math.inf)
        if self._failed_points > _FAILURES_ALLOWED + _FAILURE_SHARE_ALLOWED * self.asked:
            self._give_up("too many points fail or are forbidden")
        elif self.asked > self.allowance:
            self._give_up("it has too many terms")
        elif self._context.archive.evaluations > self.budget:
            self._give_up("it has too many terms for the budget")
        return values

    def _give_up(self, reason: str) -> None:
        self.failure = self.failure or reason

    def _values_near_base(self, subsets: Sequence[Changes]) -> Steps[list[float]]:
        """The values of the base with each set of changes. One that has none is inferred."""
        values = yield from self._values([changed(self._base, changes) for changes in subsets])
        for position, changes in enumerate(subsets):
            if values[position] == -math.inf and not self.failure:
                if changes not in self._inferred:
                    self._inferred[changes] = yield from self._inferred_value(changes)
                values[position] = self._inferred[changes]
        return values

    def _inferred_value(self, changes: Changes) -> Steps[float]:
        """The value with one more change, less that change's own effect, once two such agree."""
        others = [v for v in self._context.rng.permutation(len(self._sizes)).tolist() if v not in dict(changes)]
        estimates: list[float] = []
        for variable in islice((v for v in others if self._sizes[v] > 1), _ATTEMPTS):
            extra = (variable, (int(self._base[variable]) + 1) % self._sizes[variable])
            points = [changed(self._base, [*changes, extra]), changed(self._base, [extra]), self._base]
            with_both, with_extra, at_base = yield from self._values(points)
            estimate = with_both - (with_extra - at_base)
            tolerance = 4 * max(self.polynomial.error, ULPS_OF_ROUNDING * math.ulp(with_both))
            if math.isfinite(estimate):
                if any(abs(estimate - earlier) <= tolerance for earlier in estimates):
                    return estimate
                estimates.append(estimate)
        self._give_up("some combinations of states fail or are forbidden")
        return -math.inf

    def scan(self, combine: bool = False) -> Steps[None]:
        """Evaluate each single change of the base. With `combine`, the helpful ones are tried together on the way."""
        (base_value,) = yield from self._values_near_base([()])
        base = self._base
        remaining = self._single_changes()
        for doubling in count():
            size = min(_FIRST_SINGLES * 2 ** min(doubling, 20), _ENTRIES_PER_BATCH // len(base) + 1)
            changes = list(islice(remaining, size))
            if self.failure or not changes:
                break
            values = yield from self._values_near_base([(change,) for change in changes])
            self.effects.update((change, value - base_value) for change, value in zip(changes, values))
            if combine and size < _ENTRIES_PER_BATCH // len(base):
                yield from looked_up(self._context.archive, Origin.LOCAL, [self.combined()])
        if self.failure:
            return
        sizes = [abs(effect) for effect in self.effects.values() if effect]
        if sizes:
            self._largest_size = _WIDEST_RANGE * max(float(np.median(sizes)), abs(base_value) / _WIDEST_RANGE**0.5)
        self._note_size(abs(base_value) + max(sizes, default=0.0))
        self._note_size(sum(sizes) / 2)  # A sum near zero still carries the rounding of its terms.
        self.polynomial.settle((), base_value)
        for change, effect in self.effects.items():
            self.polynomial.settle((change,), effect)

    def _single_changes(self) -> Iterator[Change]:
        """The variables take turns, with their states in random order, so that any part of a scan improves all."""
        others = [
            [(variable, state) for state in range(size) if state != at_base]
            for variable, (size, at_base) in enumerate(zip(self._sizes, self._base.tolist()))
        ]
        for changes in others:
            self._context.rng.shuffle(changes)
        return (change for turn in zip_longest(*others) for change in turn if change is not None)

    def combined(self, most: float = math.inf, least_effect: float = math.ulp(0)) -> np.ndarray:
        """The base with up to `most` of the most helpful single changes."""
        helpful = sorted(
            (change for change, effect in self.effects.items() if effect >= least_effect), key=self.effects.__getitem__
        )
        return changed(self._base, helpful[-int(most) :] if most < len(helpful) else helpful)

    def _note_size(self, size: float) -> None:
        if size > self._largest_size:
            self._give_up("some values are so large that their rounding hides the small terms")
        self.polynomial.error = max(self.polynomial.error, ULPS_OF_ROUNDING * math.ulp(size))

    def refine(self, streak: int) -> Steps[None]:
        """Test fresh random points and explain the mispredicted ones, until `streak` in a row are right."""
        lanes = max(min(len(self._sizes) // _VARIABLES_PER_LANE + 1, _MOST_LANES), self._context.batch or 1)
        while self.streak < streak and not self.failure:
            wanted = min(max(lanes, min(self.streak // 2, _MOST_CHECKS_AT_ONCE)), streak - self.streak)
            yield from self.check(random_points(self._context.variables, wanted, self._context.rng))

    def check(self, points: list[np.ndarray]) -> Steps[None]:
        """Evaluate points, and explain those that are mispredicted."""
        values = yield from self._values(points)
        self.streak += len(points)
        if not self.failure:
            yield from side_by_side(map(self.explain, points, values))

    def explain(self, point: np.ndarray, value: float) -> Steps[None]:
        """Add monomials until the polynomial predicts a point, and each point evaluated on the way."""
        if value == -math.inf:
            return
        self._note_size(abs(value))
        stack = [Scored(point, value)]
        rank = None
        attempts = 0
        while stack and not self.failure and attempts < _ATTEMPTS:
            if not self.polynomial.mispredicts(*stack[-1]):
                stack.pop()
                continue
            self.streak = 0
            if rank is None:
                rank = self._context.rng.permutation(len(point))
            try:
                changes = yield from self._shrink(stack, rank)
            except _DeadEnd as dead_end:
                # Another order of the changes leads past other points. It also parts two terms whose errors happened
                # to cancel, and which so looked like one.
                rank = None
                attempts += 1
                if dead_end.reason is not None and attempts >= _ATTEMPTS_AT_A_WIDE_TERM:
                    self._give_up(dead_end.reason)
                continue
            found = [] if changes is None else (yield from self._settle(changes))
            if found:
                yield from self._widen(max(found, key=len))

    def _shrink(self, stack: list[Scored], rank: np.ndarray) -> Steps[Changes | None]:
        """A few changes of the stack's top point that are still mispredicted. Each smaller such point is pushed.

        Returns None if the polynomial has meanwhile learned that point from another lane.
        """
        polynomial = self.polynomial
        point = stack[-1].point
        candidates = np.flatnonzero(point != self._base)
        candidates = candidates[np.argsort(rank[candidates])]
        required: list[Change] = []
        core = self._base.copy()
        while len(candidates):
            # The shortest prefix of the candidates that is mispredicted ends with a change that matters.
            # Single changes are known, so only two required ones or more can be mispredicted by themselves.
            longest_right = 0 if len(required) < 2 else -1
            shortest_wrong = len(candidates)
            while shortest_wrong - longest_right > 1:
                length = (longest_right + shortest_wrong) // 2 if longest_right >= 0 else 0
                trial = core.copy()
                trial[candidates[:length]] = point[candidates[:length]]
                known = len(polynomial.coefficients)
                (value,) = yield from self._values([trial])
                has_learned = len(polynomial.coefficients) > known
                if self.failure or (has_learned and not polynomial.mispredicts(*stack[-1])):
                    return None
                if value == -math.inf:
                    raise _DeadEnd
                if polynomial.mispredicts(trial, value):
                    shortest_wrong = length
                    stack.append(Scored(trial, value))
                else:
                    longest_right = length
            if shortest_wrong == 0:
                break
            variable = int(candidates[shortest_wrong - 1])
            candidates = candidates[: shortest_wrong - 1]
            core[variable] = point[variable]
            required.append((variable, int(point[variable])))
            if not self._fits(required):
                raise _DeadEnd(f"more than {len(required) - 1} variables interact at once")
        changes = tuple(sorted(required))
        if polynomial.is_settled(changes):
            polynomial.error *= 2  # Only rounding can spoil a point whose every subset is known.
        return changes

    def _fits(self, changes: Sequence[Change]) -> bool:
        entries = math.prod(self._sizes[variable] for variable, _ in changes)
        return len(changes) <= self._max_order and (len(changes) == 1 or entries <= _LARGEST_TABLE)

    def _settle(self, changes: Changes) -> Steps[list[Changes]]:
        """Evaluate all subsets of some changes. Returns the monomials that this finds."""
        subsets = subsets_of(changes)
        self.asked -= sum(map(self.polynomial.is_settled, subsets))
        values = yield from self._values_near_base(subsets)
        found = [] if self.failure else self.polynomial.settle_subsets(subsets, values)
        if found:
            largest = max(found, key=len)
            for change in largest:
                self._found[change].append(largest)
        return found

    def _widen(self, monomial: Changes) -> Steps[None]:
        """Guess that a monomial and one that overlaps it belong to one term, while such guesses save evaluations."""
        polynomial = self.polynomial
        own = set(monomial)
        overlapping = dict.fromkeys(other for change in monomial for other in self._found[change])
        for other in sorted(overlapping, key=len, reverse=True):
            overlap = min(len(own.intersection(other)), 2)
            if self._credit[overlap] < 0:
                self._credit[overlap] += _FORGIVENESS
                continue
            union = tuple(sorted(own.union(other)))
            sets_each_variable_once = len(dict(union)) == len(union)
            if not sets_each_variable_once or not self._fits(union) or polynomial.is_settled(union):
                continue
            trial = changed(self._base, union)
            (value,) = yield from self._values([trial])
            self._credit[overlap] -= 1
            if not self.failure and value > -math.inf and polynomial.mispredicts(trial, value):
                self._credit[overlap] -= sum(not polynomial.is_settled(subset) for subset in subsets_of(union))
                found = yield from self._settle(union)
                if found:
                    self._credit[overlap] += _BISECTION_COST * len(found)
                    yield from self._widen(max(found, key=len))
                return
