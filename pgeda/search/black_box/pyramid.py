"""The population pyramid of Goldman and Punch (2014), for budgets far beyond what a Gaussian process can hold.

A random point climbs to a local optimum. On each level it then takes over, cluster by cluster, the states of that
level's points wherever that does no harm, and joins the next level if it has improved.
"""

import math
from typing import NamedTuple

import numpy as np

from pgeda._core.compiled import kernel
from pgeda._core.streams import random_below, random_stream
from pgeda.learning.counts.information import information_matrix
from pgeda.learning.counts.sample import Sample
from pgeda.learning.networks.linkage_tree import clusters
from pgeda.models.cache import key_of
from pgeda.models.space import Space
from pgeda.models.variables import Variables, changed
from pgeda.search.black_box.probing import Lookup
from pgeda.search.protocol import Steps

_MOST_CLUSTERED = 2000  # Clustering is quadratic, so beyond this a random choice of the variables takes part.
_RECLUSTERING_GROWTH = 1.02  # A few more points hardly change the clusters of a large level.
_MOST_COUNTED_STATES = 32  # The few points of a level could not fill a larger table.
_RANDOM_DONORS = 8  # After so many that do not differ, the rest are gone through in turn.
_NEUTRAL_PER_GROUPED = 3  # After so many changes that did nothing, one more is tried at a time.
MUTATION_TAIL = 1.7  # The exponent of the power law of a mutation's size: half are single changes.
_MOST_UNORDERED_STATES = 16  # A climb tries all states of an ordered variable up to this, and else steps that double.


class Scored(NamedTuple):
    point: np.ndarray
    value: float


@kernel
def _take_from_donor(rows: np.ndarray, cluster: np.ndarray, stream: np.ndarray, point: np.ndarray) -> bool:
    """Copy the cluster from a random row that differs there. Returns whether there is one."""
    start = random_below(stream, len(rows))
    for attempt in range(len(rows) + _RANDOM_DONORS):
        donor = rows[random_below(stream, len(rows)) if attempt < _RANDOM_DONORS else (start + attempt) % len(rows)]
        differs = False
        for variable in cluster:
            differs |= point[variable] != donor[variable]
            point[variable] = donor[variable]
        if differs:
            return True
    return False


class _Level:
    def __init__(self, variables: Variables) -> None:
        self.rows = np.empty((0, len(variables)), variables.dtype)
        self._sizes = variables.cardinalities
        self._clusters: list[np.ndarray] = []
        self._clustered_rows = 0

    def clusters(self, rng: np.random.Generator) -> list[np.ndarray]:
        if len(self.rows) > _RECLUSTERING_GROWTH * self._clustered_rows:
            chosen = np.sort(rng.permutation(len(self._sizes))[:_MOST_CLUSTERED])
            information = information_matrix(self._sample(chosen))
            self._clusters = [chosen[cluster] for cluster in clusters(information, rng)]
            self._clustered_rows = len(self.rows)
        return self._clusters

    def _sample(self, chosen: np.ndarray) -> Sample:
        """Variables of many states are counted in bins, since counts of a pair take states^2."""
        sizes = self._sizes[chosen]
        bins = np.minimum(sizes, _MOST_COUNTED_STATES)
        points = self.rows.T[chosen] * bins[:, None] // sizes[:, None]
        return Sample(Variables(bins), points.astype(np.uint8))


def _shifts(size: int, is_ordered: bool) -> list[int]:
    """What a climb adds to a variable's state, round the ring of its states."""
    if not is_ordered or size <= _MOST_UNORDERED_STATES:
        return list(range(1, size))
    steps = [2**power for power in reversed(range((size // 2).bit_length()))]
    return list(dict.fromkeys(shift for step in steps for shift in (step, size - step)))


class Pyramid:
    """`known_sets` are groups of variables already seen to interact: they are mixed beside the learned clusters."""

    def __init__(self, space: Space, rng: np.random.Generator, lookup: Lookup) -> None:
        self.known_sets: list[np.ndarray] = []
        self._variables = space.variables
        self._sizes = space.variables.cardinalities.tolist()
        self._shifts = [_shifts(size, is_ordered) for size, is_ordered in zip(self._sizes, space.is_ordered.tolist())]
        self._rng = rng
        self._stream = random_stream(rng)
        self._lookup = lookup
        self._levels: list[_Level] = []
        self._members: set[bytes] = set()

    def raise_point(self, start: np.ndarray) -> Steps[Scored]:
        current = yield from self.climb(start)
        self._add(0, current.point)
        for height, level in enumerate(self._levels):
            mixed = yield from self._mix(level, current)
            if mixed.value > current.value:
                self._add(height + 1, mixed.point)
            current = mixed
        return current

    def climb(self, point: np.ndarray) -> Steps[Scored]:
        """Take single changes that do no harm until none helps. While they do nothing, try them in growing groups."""
        (value,) = yield from self._lookup([point])
        moves = self._moves()
        position = 0
        tried = 0  # Since the last improvement.
        neutral = 0
        while tried < len(moves):
            count = min(max(neutral // _NEUTRAL_PER_GROUPED, 1), len(moves) - tried, len(moves) - position)
            group = moves[position : position + count]
            trial = changed(point, [(v, (int(point[v]) + shift) % self._sizes[v]) for v, shift in group])
            (outcome,) = yield from self._lookup([trial])
            if outcome < value and count > 1:
                neutral //= 2
                continue
            position = (position + count) % len(moves)
            neutral = neutral + count if outcome == value > -math.inf else neutral // 2
            tried += count
            if outcome > value:
                tried = 1 if count == 1 else 0  # A single change that helped need not be tried again.
            if outcome >= value:
                point = trial
                value = outcome
        return Scored(point, value)

    def wander(self, point: np.ndarray, steps: int) -> Steps[Scored]:
        """Keep each random mutation that does no harm. Its size has a heavy tail, to cross small valleys."""
        (value,) = yield from self._lookup([point])
        rng = self._rng
        sizes = self._variables.cardinalities
        for count in np.minimum(rng.zipf(MUTATION_TAIL, steps), len(sizes)).tolist():
            chosen = (rng.random(count) * len(sizes)).astype(np.int64)
            trial = point.copy()
            trial[chosen] = (trial[chosen] + 1.0 + rng.random(count) * (sizes[chosen] - 1)) % sizes[chosen]
            (outcome,) = yield from self._lookup([trial])
            if outcome >= value:
                point = trial
                value = outcome
        return Scored(point, value)

    def exchange(self, point: np.ndarray, steps: int) -> Steps[Scored]:
        """Let two variables swap their states while that helps. At a constraint's edge, one change alone cannot."""
        (value,) = yield from self._lookup([point])
        sizes = self._variables.cardinalities
        for _ in range(steps):
            first = int(self._rng.integers(len(point)))
            partners = np.flatnonzero((sizes == sizes[first]) & (point != point[first]))
            if len(partners):
                second = self._rng.choice(partners)
                trial = changed(point, [(first, point[second]), (second, point[first])])
                (outcome,) = yield from self._lookup([trial])
                if outcome > value:
                    point = trial
                    value = outcome
        return Scored(point, value)

    def _moves(self) -> list[tuple[int, int]]:
        """Each (variable, shift): first every variable's first shift in a random order, then the second ones."""
        moves = []
        having = list(range(len(self._sizes)))
        for rank in range(max(map(len, self._shifts))):
            having = [variable for variable in having if rank < len(self._shifts[variable])]
            moves += [(variable, self._shifts[variable][rank]) for variable in self._rng.permutation(having).tolist()]
        return moves

    def _mix(self, level: _Level, current: Scored) -> Steps[Scored]:
        for cluster in [*self.known_sets, *level.clusters(self._rng)]:
            trial = current.point.copy()
            if _take_from_donor(level.rows, cluster, self._stream, trial):
                (outcome,) = yield from self._lookup([trial])
                if outcome >= current.value:
                    current = Scored(trial, outcome)
        return current

    def _add(self, height: int, point: np.ndarray) -> None:
        key = key_of(point)
        if key in self._members:
            return
        self._members.add(key)
        if height >= len(self._levels):
            self._levels.append(_Level(self._variables))
        level = self._levels[min(height, len(self._levels) - 1)]
        level.rows = np.concatenate([level.rows, point[None]])
