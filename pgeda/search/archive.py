"""Every evaluation of a run. The archive is the one cache, and it alone says which point is best."""

from __future__ import annotations

import math
import time
from bisect import bisect_left
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pgeda.models.cache import ValueCache, keys_of
from pgeda.models.space import Points, Space
from pgeda.search.repeats import Repeats
from pgeda.search.rows import Block, Origin, Rows


class Capacity(NamedTuple):
    """Once points x variables passes `entries`, memory keeps only the `best` distinct points."""

    entries: int
    best: int


# 100,000 evaluations of 600 variables fit, and as a table of int64 they take half a gigabyte.
FOR_BLACK_BOX = Capacity(entries=2**26, best=1000)
# A known function is evaluated millions of times a second, and any of its values can be had again for nothing.
# With more entries, each generation of a small run pays for fresh pages of memory.
FOR_KNOWN = Capacity(entries=2**20, best=100)


class Improvement(NamedTuple):
    evaluation: int
    generation: int
    value: float
    time: float


class Snapshot(NamedTuple):
    """The rows at one moment. The archive only ever appends to the list of blocks, so it need not be copied."""

    kept: Rows
    blocks: list[Block]
    block_count: int

    def rows(self) -> Rows:
        if not self.block_count:
            return self.kept
        return self.kept.joined(Rows.of_blocks(self.blocks[: self.block_count]))


class Archive:
    """Larger values are better, -inf is forbidden and NaN is a failure. Only the runner records; searches read.

    `size` counts all rows, and `evaluations` those that were not brought along as measurements already made.
    `highest` is the highest reading, which under noise is above `best_value`.
    """

    def __init__(self, space: Space, capacity: Capacity) -> None:
        self.space = space
        self.size = 0
        self.evaluations = 0
        self.failures = 0
        self.best: Points | None = None
        self.best_value = -math.inf
        self.highest = -math.inf
        self.improvements: list[Improvement] = []
        self.repeats = Repeats()
        self.is_whole = True
        self._n = len(space.variables)
        self._capacity = capacity._replace(best=max(min(capacity.best, capacity.entries // self._n // 2), 1))
        self._kept = Rows.none(space)
        self._blocks: list[Block] = []
        self._entries = 0
        self._lowest_kept = -math.inf
        self._cache: ValueCache | None = None
        self._stand_ins: set[bytes] = set()
        self._off_grid_values: dict[bytes, float] = {}

    @property
    def best_point(self) -> np.ndarray:
        assert self.best is not None
        return self.best.states[:, 0]

    def remember(self) -> None:
        """From now on, keep each point's value and its repeats. Only a search that looks values up pays for that."""
        assert not self.size
        self._cache = ValueCache()

    @property
    def cache(self) -> ValueCache:
        """The first value of each point, with -inf for a failure."""
        assert self._cache is not None
        return self._cache

    @property
    def distinct_points(self) -> int:
        return len(self.cache)

    def rows_from(self, number: int) -> Rows:
        """The rows from this number on, as far as they are still kept."""
        rows = self._kept.part(self._kept.numbers >= number) if self._kept.size else self._kept
        first_block = bisect_left(self._blocks, number, key=attrgetter("first"))
        return rows.joined(Rows.of_blocks(self._blocks[first_block:])) if first_block < len(self._blocks) else rows

    def snapshot(self) -> Snapshot:
        return Snapshot(self._kept, self._blocks, len(self._blocks))

    def record(self, points: Points, values: np.ndarray, origin: Origin, generation: int, counted: bool) -> np.ndarray:
        """Add rows. Returns their values as a search sees them, with -inf for a failure."""
        scores = values
        top = values.item() if len(values) == 1 else values.max()
        if math.isnan(top):
            is_failed = np.isnan(values)
            self.failures += int(is_failed.sum())
            scores = np.where(is_failed, -np.inf, values)
            top = scores.max()
        self.highest = max(self.highest, top)
        if self.is_whole or self._cache is not None or top > self._lowest_kept:
            self._blocks.append(Block(points, values, origin, generation, self.size))
            self._entries += len(values) * self._n
        if (top > self.best_value or self.best is None) and not self.repeats.is_noisy:
            self._note_best(points, values, generation, counted)
        self.size += len(values)
        if counted:
            self.evaluations += len(values)
        if self._cache is not None:
            self._index(points, values)
            if self.repeats.is_noisy:
                self._believe(generation)
        if self._entries > self._capacity.entries:
            self._thin()
        return scores

    def _note_best(self, points: Points, values: np.ndarray, generation: int, counted: bool) -> None:
        highest = np.fmax.accumulate(np.append(self.best_value, values))
        improving = np.flatnonzero(highest[1:] > highest[:-1]).tolist()
        now = time.perf_counter()
        for position in improving if counted else improving[-1:]:
            evaluation = self.evaluations + position + 1 if counted else self.evaluations
            self.improvements.append(Improvement(evaluation, generation, float(values[position]), now))
        # While nothing is allowed, the first forbidden point stands in.
        candidates = improving[-1:] or np.flatnonzero(~np.isnan(values))[:1].tolist()
        if candidates:
            self.best = points.part(candidates)
            self.best_value = float(values[candidates[0]])

    def _index(self, points: Points, values: np.ndarray) -> None:
        cache = self._cache
        assert cache is not None
        for position, (key, value) in enumerate(zip(keys_of(points.states), values.tolist())):
            value = -math.inf if math.isnan(value) else value
            off_grid = None if points.off_grid is None else points.off_grid[position]
            firsts: dict[bytes, float] = cache
            if off_grid is not None:
                # It stands in for its step of the grid, but is a repeat only of the very same values.
                if key not in cache:
                    cache[key] = value
                    self._stand_ins.add(key)
                key += repr(off_grid).encode()
                firsts = self._off_grid_values
            elif key in self._stand_ins:
                self._stand_ins.remove(key)
                del cache[key]
            first = firsts.get(key, -math.inf)
            if first == -math.inf:
                firsts[key] = value
            elif value > -math.inf:
                self.repeats.add(key, points.part([position]), first, value)

    def _believe(self, generation: int) -> None:
        """Under noise the highest value is only lucky, so the best point is the one that its repeats speak for."""
        leader = self.repeats.leader
        if leader.point is not self.best:
            self.improvements.append(Improvement(self.evaluations, generation, leader.mean, time.perf_counter()))
        self.best = leader.point
        self.best_value = leader.mean

    def _thin(self) -> None:
        count = self._capacity.best
        recent = Rows.of_blocks(self._blocks)
        rows = self._kept.joined(recent.part(np.sort(recent.best_distinct(count))))
        self._kept = rows.part(np.sort(rows.best_distinct(count)))
        if self._kept.size == count:
            self._lowest_kept = float(self._kept.values.min())
        self._blocks = []
        self._entries = 0
        self.is_whole = False
