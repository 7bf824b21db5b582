"""The points that a user has asked for and not yet told."""

from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np

from pgeda.models.cache import keys_of
from pgeda.models.space import Points
from pgeda.search.strategy import Proposal


class _Entry:
    def __init__(self, proposal: Proposal) -> None:
        self.proposal = proposal
        self.is_out = np.ones(proposal.points.size, bool)

    def remaining(self) -> Proposal:
        return self.proposal if self.is_out.all() else self.proposal.part(np.flatnonzero(self.is_out))


class Outstanding:
    """In the order in which they were asked for. They are indexed by key only once a point must be looked up."""

    def __init__(self) -> None:
        self.size = 0
        self._entries: dict[_Entry, None] = {}
        self._unindexed: list[_Entry] = []
        self._places: dict[bytes, deque[tuple[_Entry, int]]] = defaultdict(deque)

    def add(self, proposal: Proposal) -> None:
        entry = _Entry(proposal)
        self._entries[entry] = None
        self._unindexed.append(entry)
        self.size += proposal.points.size

    def proposals(self) -> list[Proposal]:
        return [entry.remaining() for entry in self._entries]

    def take_all(self) -> Iterator[tuple[Proposal, slice]]:
        """Each proposal, with its place among all the points that were out."""
        proposals = self.proposals()
        self.size = 0
        self._entries.clear()
        self._unindexed.clear()
        self._places.clear()
        first = 0
        for proposal in proposals:
            yield proposal, slice(first, first + proposal.points.size)
            first += proposal.points.size

    def take(self, points: Points) -> tuple[list[tuple[Proposal, list[int]]], list[int]]:
        """Match points to those that are out.

        Returns the proposals that they answer, each with the positions of its points, and the positions of the rest.
        """
        for entry in self._unindexed:
            for slot, key in enumerate(keys_of(entry.proposal.points.states)):
                self._places[key].append((entry, slot))
        self._unindexed.clear()

        matches: dict[_Entry, list[tuple[int, int]]] = defaultdict(list)
        unasked = []
        for position, key in enumerate(keys_of(points.states)):
            if key not in self._places:
                unasked.append(position)
                continue
            entry, slot = self._places[key].popleft()
            if not self._places[key]:
                del self._places[key]
            matches[entry].append((slot, position))

        answered = []
        for entry, pairs in matches.items():
            slots, positions = map(list, zip(*pairs))
            entry.is_out[slots] = False
            self.size -= len(slots)
            if not entry.is_out.any():
                del self._entries[entry]
            # The user's own points, since a real value may have been set a little off the grid.
            answered.append((entry.proposal.part(slots)._replace(points=points.part(positions)), positions))
        return answered, unasked
