"""Families of sets of variables: which contain which."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from pgeda._core.pacing import interruptible

Sets = list[tuple[int, ...]]


class SetIndex:
    """A growing list of sets that can tell whether one of them contains a given set."""

    def __init__(self, sets: Iterable[Iterable[int]] = ()) -> None:
        self._sets_with: dict[int, list[frozenset[int]]] = defaultdict(list)
        for members in interruptible(sets):
            self.add(members)

    def add(self, members: Iterable[int]) -> None:
        frozen = frozenset(members)
        for variable in frozen:
            self._sets_with[variable].append(frozen)

    def covers(self, members: Sequence[int]) -> bool:
        """Whether a set contains all of `members`. The empty set always counts as covered."""
        # A set that contains them all is in each member's list, so the shortest list is enough.
        candidates = min((self._sets_with[variable] for variable in members), key=len, default=None)
        if candidates is None:
            return True
        return any(candidate.issuperset(members) for candidate in reversed(candidates))


def maximal_sets(sets: Iterable[Sequence[int]]) -> Sets:
    """The sets that lie in no other, in their first order."""
    listed = [tuple(members) for members in interruptible(sets)]
    largest_first = sorted(range(len(listed)), key=lambda position: -len(listed[position]))
    index = SetIndex()
    kept = []
    for position in interruptible(largest_first):
        if not index.covers(listed[position]):
            index.add(listed[position])
            kept.append(position)
    return [listed[position] for position in sorted(kept)]


def parts_of(members: Sequence[int], smallest: int = 1) -> Sets:
    """The subsets of a set, by rising size."""
    return [part for size in range(smallest, len(members) + 1) for part in combinations(members, size)]


def _positions_by_variable(sets: Sets) -> dict[int, set[int]]:
    """For each variable, the positions of the sets that have it."""
    positions = defaultdict(set)
    for position, members in enumerate(interruptible(sets)):
        for variable in members:
            positions[variable].add(position)
    return positions


def first_containing(sets: Sets, parts: Iterable[Iterable[int]]) -> list[int]:
    """For each part, the position of the first set that contains it."""
    positions = _positions_by_variable(sets)
    firsts = []
    for part in interruptible(parts):
        containing = set.intersection(*[positions[variable] for variable in part])
        firsts.append(min(containing))
    return firsts


def most_overlapping_first(sets: Sets) -> Iterator[tuple[int, ...]]:
    """Maximum cardinality search: next is the set with the most variables already covered, the first of equals."""
    uncovered = _positions_by_variable(sets)
    overlap = [0] * len(sets)
    is_taken = [False] * len(sets)
    queue = [(0, position) for position in range(len(sets))]
    for _ in interruptible(sets):
        _, position = heapq.heappop(queue)
        while is_taken[position]:  # An entry from when its overlap was smaller.
            _, position = heapq.heappop(queue)
        is_taken[position] = True
        yield sets[position]
        for variable in sets[position]:
            for other in uncovered.pop(variable, ()):
                overlap[other] += 1
                heapq.heappush(queue, (-overlap[other], other))
