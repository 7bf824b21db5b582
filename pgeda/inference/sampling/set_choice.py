"""Sets of variables that are narrow once the others are held: the complements of w-cutsets.

A set comes from a greedy elimination. The variable with the fewest neighbours is eliminated if its bucket is small
enough. If none is, a variable is left out of the set: one with many neighbours and weak ties to them. So variables that
are tied strongly, which single changes cannot move, tend to stay together. For their sake a variable waits
while a much more loosely tied neighbour remains, and is not eliminated if that would join two much more tightly tied.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from pgeda._core import pacing
from pgeda._core.deadline import check_deadline
from pgeda.inference.exact.links import Linked
from pgeda.models.tables import list_scopes
from pgeda.models.terms import finite_ranges, terms_with_zeros

_MOST_SETS = 12  # A graph that needs more is so dense that its sets are hardly more than single variables.
_HARD_TIE = 30.0  # No chain crosses a barrier of so many nats, so a zero ties no more than this.
_WEAKEST_TIE = 1e-3  # So that degree and chance still rank the variables of terms that are nearly constant.
_MUCH_TIGHTER = 8.0  # Ties of one kind seldom differ by such a factor.
_NOISE = 0.5  # The deviation of the log of a random factor on each rank, which makes the sets differ.
_NEWCOMER_BONUS = 30.0  # The factor on a variable's rank for each set so far, while it has been in none.


class Narrow(NamedTuple):
    """The limits on a bucket: the variables in its message, and the entries in its table for each lane."""

    width: int = 4  # Each further variable doubles the cost, and beyond this brings few more into a set.
    chain_width: int = 8  # For the variables of a long indicator, which gains from a move only if all are in it.
    entries: int = 1024  # Pairs of up to 32 states fit.

    def within(self, max_width: int | None) -> "Narrow":
        if max_width is None:
            return self
        return self._replace(width=min(self.width, max_width), chain_width=min(self.chain_width, max_width))


Ties = list[dict[int, float]]


def _ties(linked: Linked, is_free: np.ndarray) -> Ties:
    """For each free variable, its free neighbours with the ranges of the terms that they share."""
    terms = linked.terms
    strengths = np.clip(finite_ranges(terms), _WEAKEST_TIE, _HARD_TIE)
    strengths[terms_with_zeros(terms)] = _HARD_TIE
    free = is_free.tolist()
    ties: Ties = [{} for _ in free]
    for scope, strength in pacing.interruptible(zip(list_scopes(terms), strengths.tolist())):
        members = [variable for variable in scope if free[variable]]
        for variable in members:
            own = ties[variable]
            for other in members:
                if other != variable:
                    own[other] = own.get(other, 0.0) + strength
    return ties


class _Greedy:
    """One elimination. Both heaps keep outdated entries, which are known by their stamps."""

    def __init__(self, linked: Linked, ties: Ties, is_free: np.ndarray, narrow: Narrow, favour: np.ndarray) -> None:
        self._linked = linked
        self._narrow = narrow
        self._sizes = linked.terms.cardinalities.tolist()
        self._favour = favour.tolist()
        self._ties = [dict(own) for own in pacing.interruptible(ties)]
        self._strength = [sum(own.values()) for own in ties]
        self._tightest = [max(own.values(), default=0.0) for own in ties]
        widths = np.full(len(ties), narrow.width)
        widths[linked.variable] = widths[linked.n :] = max(narrow.width, narrow.chain_width)
        self._widths = widths.tolist()
        self._stamp = [0] * len(ties)
        self._remaining = set(np.flatnonzero(is_free).tolist())
        self._to_eliminate: list[tuple[float, int, int]] = []
        self._to_leave_out: list[tuple[float, int, int]] = []
        self._order: dict[int, None] = {}  # A set that keeps its order.
        for variable in pacing.interruptible(sorted(self._remaining)):
            self._rank(variable)

    def _is_ready(self, variable: int) -> bool:
        neighbours = self._ties[variable]
        if len(neighbours) > self._widths[variable]:
            return False
        own = self._tightest[variable]
        others = [self._tightest[other] for other in neighbours]
        waits = len(others) > 1 and _MUCH_TIGHTER * min(others) < own
        return not waits and sum(other > _MUCH_TIGHTER * own for other in others) < 2

    def _rank(self, variable: int) -> None:
        self._stamp[variable] += 1
        stamp = self._stamp[variable]
        neighbours = self._ties[variable]
        if self._is_ready(variable):
            entries = self._sizes[variable] * math.prod([self._sizes[other] for other in neighbours])
            if entries <= self._narrow.entries or not neighbours:
                heapq.heappush(self._to_eliminate, (entries, variable, stamp))
                return
        hold = self._tightest[variable] * (self._strength[variable] + _WEAKEST_TIE)
        rank = self._favour[variable] * hold / len(neighbours) ** 2
        is_link = variable >= self._linked.n
        heapq.heappush(self._to_leave_out, (math.inf if is_link else rank, variable, stamp))

    def _next(self, heap: list[tuple[float, int, int]]) -> int | None:
        while heap:
            _, variable, stamp = heapq.heappop(heap)
            if variable in self._remaining and stamp == self._stamp[variable]:
                return variable
        return None

    def _remove(self, variable: int, is_eliminated: bool) -> None:
        self._remaining.remove(variable)
        neighbours = self._ties[variable]
        for neighbour in neighbours:
            own = self._ties[neighbour]
            tie = own.pop(variable)
            if is_eliminated:  # Its neighbours become a clique, and stay as strongly held as they were.
                own.update({other: 0.0 for other in neighbours if other != neighbour and other not in own})
            else:
                self._strength[neighbour] -= tie
            self._rank(neighbour)

    def _leave_out(self, variable: int) -> None:
        """A link has no state of its own to be held at, so it goes with its whole chain and that chain's variables."""
        linked = self._linked
        dropped = [variable]
        if variable >= linked.n:
            links = np.flatnonzero(linked.chain == linked.chain[variable - linked.n])
            dropped = [*(links + linked.n).tolist(), *linked.variable[links].tolist()]
        for member in dropped:
            self._order.pop(member, None)
            if member in self._remaining:
                self._remove(member, is_eliminated=False)

    def order(self) -> np.ndarray:
        while self._remaining:
            check_deadline()
            if (variable := self._next(self._to_eliminate)) is not None:
                self._order[variable] = None
                self._remove(variable, is_eliminated=True)
            elif (variable := self._next(self._to_leave_out)) is not None:
                self._leave_out(variable)
        return np.array(list(self._order), np.int64)


def _without_idle_chains(linked: Linked, order: np.ndarray) -> np.ndarray:
    """A chain none of whose variables is in the set is a constant."""
    is_used = np.bincount(linked.chain, np.isin(linked.variable, order)) > 0
    is_kept = np.concatenate([np.ones(linked.n, bool), is_used[linked.chain]])
    return order[is_kept[order]]


def narrow_sets(linked: Linked, fixed: np.ndarray, narrow: Narrow, rng: np.random.Generator) -> list[np.ndarray]:
    """Random sets, each in its order of elimination and with its links. Unless the graph is dense, they cover it."""
    is_free = np.concatenate([fixed < 0, np.ones(len(linked.chain), bool)])
    ties = _ties(linked, is_free)
    is_new = is_free.copy()
    is_new[linked.n :] = False
    orders: list[np.ndarray] = []
    for attempt in range(_MOST_SETS):
        if not is_new.any():
            break
        favour = rng.lognormal(0.0, _NOISE, len(ties)) * np.where(is_new, _NEWCOMER_BONUS**attempt, 1.0)
        order = _without_idle_chains(linked, _Greedy(linked, ties, is_free, narrow, favour).order())
        if is_new[order].any():
            orders.append(order)
            is_new[order] = False
    return orders
