"""The moves that keep a Boltzmann distribution: sweeps of single variables or of terms' scopes, and narrow sets."""

from functools import cached_property
from typing import Protocol

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda.inference.exact.links import Linked
from pgeda.inference.sampling.penalties import largest_gains, softened
from pgeda.inference.sampling.set_choice import Narrow, narrow_sets
from pgeda.inference.sampling.set_moves import SetMove
from pgeda.inference.sampling.updates import LARGEST_TERM_BLOCK, Updates, term_blocks
from pgeda.models.adf import ADF
from pgeda.models.chains import LARGEST_EXPANDED_TABLE
from pgeda.models.terms import Terms, term_of_slot, terms_with_zeros
from pgeda.solvers.annealing.landscape import Landscape

_PENALTY_FACTOR = 1.1  # Little more than a change can gain, so that chains still cross forbidden points while warm.
_PENALTY_GROWTH = 3  # For a term that a frozen population still breaks.
_LARGEST_GROWTH = 1e4  # Beyond this, float32 would lose the other terms.
_SWEEP_WORK_PER_CALL = 2e7
_CHOOSING_SHARE = 0.25  # Of the work of the moves, for choosing further sets.
_MOST_SETS = 60  # Each holds a copy of its terms. The oldest make way.
_SETS_PER_COVER = (3, 12)  # Between these, it is about the number of a variable's neighbours.
_LONGEST_UNLINKED = LARGEST_EXPANDED_TABLE.bit_length() - 1  # A longer clause becomes a chain of links.
_SLOTS_PER_LINK = 4  # Its two more slots, and as much again for a chain's being left out as a whole.
_NARROWS = (Narrow(), Narrow(6, 8, 4096))  # In turn: cheap sets, and large ones.

# In table look-ups.
_SETUP_WORK_PER_SLOT = 200
_SETUP_WORK_PER_BLOCK = 3000
_GUESSED_WORK_PER_SLOT = 0.3  # Of a sweep in one lane, until it is set up.
_GUESSED_WORK_PER_ENTRY = 5  # The same for blocks and sets, which read whole tables.
_CHOICE_WORK_PER_SLOT = 3000  # Of one set, which is chosen in plain Python.
_CHOICE_WORK_PER_SET = 5e5
_SET_DISCOUNT = 0.6  # On `work_per_lane`, which is for tables that do not stay in the cache.
_SET_OVERHEAD_LANES = 24  # Laying out the buckets costs as much as so many lanes.


class Moves(Protocol):
    """Moves on finite terms, which count their own work."""

    @property
    def terms(self) -> Terms: ...

    def setup_work(self) -> float:
        """What `prepare` would cost now."""

    def prepare(self) -> None: ...

    def work(self, lanes: int) -> float:
        """The cost of one move. Before `prepare` it is a guess."""

    def draw(self, points: np.ndarray, betas: float | np.ndarray, count: int, stream: np.ndarray) -> None: ...

    def stiffen(self, point: np.ndarray) -> None:
        """Learn from a forbidden point at which annealing has ended."""


def broken_terms(terms: Terms, point: np.ndarray) -> np.ndarray:
    """For each term, whether it forbids the point."""
    owners = term_of_slot(terms)
    states = point[terms.scope]
    count = len(terms.is_indicator)
    is_matched = np.bincount(owners, states != terms.stride, count) == 0
    entries = np.bincount(owners, states * terms.stride, count).astype(np.int64)
    return terms.values[terms.table_start[:-1] + np.where(terms.is_indicator, is_matched, entries)] == -np.inf


def block_terms(terms: Terms) -> np.ndarray:
    """Single changes cannot cross a deceptive or a deterministic table, but a change of its whole scope can."""
    arities = np.diff(terms.scope_start)
    is_chosen = (arities > 2) & ~terms.is_indicator
    is_chosen[terms_with_zeros(terms)] = True
    bits = np.bincount(term_of_slot(terms), np.log2(terms.cardinalities)[terms.scope], len(arities))
    return np.flatnonzero(is_chosen & (arities > 1) & (bits <= np.log2(LARGEST_TERM_BLOCK)))


class Sweeps:
    """Gibbs sweeps, with a block for each of some terms. Each term that forbids has a penalty of its own."""

    def __init__(self, landscape: Landscape, blocked: np.ndarray | None = None) -> None:
        self._landscape = landscape
        self._blocked = np.zeros(0, np.int64) if blocked is None else blocked
        self._updates: Updates | None = None
        self._is_ready = False
        self._growth = np.ones(len(landscape.terms.is_indicator))

    @cached_property
    def _blocks(self) -> list[tuple[int, ...]]:
        if not len(self._blocked):
            return []
        return term_blocks(ADF.from_terms(self._landscape.function.variables, self._landscape.terms), self._blocked)

    @cached_property
    def _first_penalties(self) -> np.ndarray:
        gains = largest_gains(self._landscape.terms)
        typical = np.median(gains[gains > 0]) if gains.any() else 1.0
        return _PENALTY_FACTOR * np.where(gains > 0, gains, typical)

    @property
    def terms(self) -> Terms:
        assert self._updates is not None
        return self._updates.terms

    def setup_work(self) -> float:
        if self._is_ready:
            return 0.0
        slots = self._landscape.lane_slowdown * len(self._landscape.terms.scope)
        return _SETUP_WORK_PER_SLOT * slots + _SETUP_WORK_PER_BLOCK * len(self._blocked)

    def prepare(self) -> None:
        if self._is_ready:
            return
        landscape = self._landscape
        landscape.work += self.setup_work()
        terms = landscape.terms
        if landscape.has_zeros:
            penalties = self._growth * self._first_penalties
            check_deadline()
            terms = softened(terms, penalties)
        self._updates = Updates(terms, landscape.fixed, self._blocks, precise=False)
        self._is_ready = True

    def work(self, lanes: int) -> float:
        work = lanes * self._guessed_work if self._updates is None else self._updates.work(lanes)
        return self._landscape.lane_slowdown * work

    @cached_property
    def _guessed_work(self) -> float:
        terms = self._landscape.terms
        if not len(self._blocked):
            return _GUESSED_WORK_PER_SLOT * len(terms.scope)
        degrees = np.bincount(terms.scope)
        terms_near = np.bincount(term_of_slot(terms), degrees[terms.scope], len(terms.is_indicator))
        return _GUESSED_WORK_PER_ENTRY * float(terms_near[self._blocked].sum())

    def draw(self, points: np.ndarray, betas: float | np.ndarray, count: int, stream: np.ndarray) -> None:
        assert self._updates is not None
        work = self.work(points.shape[1])
        at_once = max(int(_SWEEP_WORK_PER_CALL / work), 1)
        for done in range(0, count, at_once):
            check_deadline()
            self._updates.run(points, betas, min(at_once, count - done), stream)
        self._landscape.work += count * work

    def stiffen(self, point: np.ndarray) -> None:
        is_broken = broken_terms(self._landscape.terms, point)
        self._growth[is_broken] = np.minimum(_PENALTY_GROWTH * self._growth[is_broken], _LARGEST_GROWTH)
        self._is_ready = False


class Sets:
    """Exact moves of narrow sets, one set after the other. Further sets are chosen as the moves pay for them."""

    def __init__(self, landscape: Landscape) -> None:
        self._landscape = landscape
        self._moves: list[SetMove] = []
        self._covers = 0
        self._turn = 0
        self._credit = 0.0
        arities = np.diff(landscape.terms.scope_start)
        self._slots = int(arities.sum() + _SLOTS_PER_LINK * arities[arities > _LONGEST_UNLINKED].sum())
        neighbours = arities @ (arities - 1) / np.count_nonzero(landscape.fixed < 0)
        self.per_cover = int(np.clip(neighbours, *_SETS_PER_COVER))

    @cached_property
    def _linked(self) -> Linked:
        return Linked(self.terms)

    @property
    def terms(self) -> Terms:
        return self._landscape.strict_terms

    def setup_work(self) -> float:
        return 0.0 if self._moves else self._cover_work()

    def _cover_work(self) -> float:
        return self.per_cover * (_CHOICE_WORK_PER_SET + _CHOICE_WORK_PER_SLOT * self._slots)

    def prepare(self) -> None:
        if not self._moves:
            self._add_cover()

    def _add_cover(self) -> None:
        landscape = self._landscape
        narrow = _NARROWS[self._covers % len(_NARROWS)]
        orders = narrow_sets(self._linked, landscape.fixed, narrow, landscape.rng)
        self._moves = self._moves[-_MOST_SETS:]
        self._turn = len(self._moves)  # New sets are the most likely to help.
        self._moves += [SetMove(self._linked, order) for order in orders]
        self._covers += 1
        self.per_cover = len(orders)
        work = self._cover_work()
        landscape.work += work
        self._credit -= work

    def work(self, lanes: int) -> float:
        per_lane: float = _GUESSED_WORK_PER_ENTRY * len(self._landscape.terms.values)
        if self._moves:
            per_lane = _SET_DISCOUNT * sum(move.work_per_lane for move in self._moves) / len(self._moves)
        return float((1 + _CHOOSING_SHARE) * (lanes + _SET_OVERHEAD_LANES) * per_lane)

    def _next(self, lanes: int) -> SetMove:
        if self._credit > 0:
            self._add_cover()
        move = self._moves[self._turn % len(self._moves)]
        self._turn += 1
        work = (lanes + _SET_OVERHEAD_LANES) * _SET_DISCOUNT * move.work_per_lane
        self._landscape.work += work
        self._credit += _CHOOSING_SHARE * work
        return move

    def draw(self, points: np.ndarray, betas: float | np.ndarray, count: int, stream: np.ndarray) -> None:
        for _ in range(count):
            self._next(points.shape[1]).draw(points, betas, stream)

    def maximize(self, points: np.ndarray, count: int, stream: np.ndarray) -> None:
        for _ in range(count):
            self._next(points.shape[1]).maximize(points, stream)

    def stiffen(self, point: np.ndarray) -> None:
        """The penalties are strict already, since a set needs no way across forbidden points."""
