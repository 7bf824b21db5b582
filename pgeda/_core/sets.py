"""Families of sets of variables: which contain which."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

Sets = list[tuple[int, ...]]


class SetIndex:
    """A growing list of sets that can tell whether one of them contains a given set."""

    def __init__(self, sets: Iterable[Iterable[int]] = ()) -> None:
        self.holding: dict[int, list[frozenset[int]]] = defaultdict(list)
        for members in sets:
            self.add(members)

    def add(self, members: Iterable[int]) -> None:
        for variable in (frozen := frozenset(members)):
            self.holding[variable].append(frozen)

    def covers(self, members: Sequence[int]) -> bool:
        candidates = min((self.holding[variable] for variable in members), key=len, default=[frozenset[int]()])
        return any(candidate.issuperset(members) for candidate in reversed(candidates))


def maximal_sets(sets: Iterable[Sequence[int]]) -> Sets:
    """The sets that lie in no other, in their first order."""
    listed, index, kept = [tuple(members) for members in sets], SetIndex(), []
    for position in sorted(range(len(listed)), key=lambda position: -len(listed[position])):
        if not index.covers(listed[position]):
            index.add(listed[position])
            kept.append(position)
    return [listed[position] for position in sorted(kept)]


def parts_of(members: Sequence[int], smallest: int = 1) -> Sets:
    """The subsets of a set, by rising size."""
    return [part for size in range(smallest, len(members) + 1) for part in combinations(members, size)]


def first_containing(sets: Sets, parts: Iterable[Iterable[int]]) -> list[int]:
    """For each part, the position of the first set that contains it."""
    holding = defaultdict(set)
    for position, members in enumerate(sets):
        for variable in members:
            holding[variable].add(position)
    return [min(set.intersection(*[holding[variable] for variable in part])) for part in parts]


def most_overlapping_first(sets: Sets) -> Iterator[tuple[int, ...]]:
    """Next, always, the set with the most variables already covered: maximum cardinality search."""
    holding = defaultdict(list)
    for position, members in enumerate(sets):
        for variable in members:
            holding[variable].append(position)
    overlap, queue, taken = [0] * len(sets), [(0, position) for position in range(len(sets))], set()
    while queue:
        _, position = heapq.heappop(queue)
        if position not in taken:
            taken.add(position)
            yield sets[position]
            for variable in sets[position]:
                for other in holding.pop(variable, ()):
                    overlap[other] += 1
                    heapq.heappush(queue, (-overlap[other], other))
