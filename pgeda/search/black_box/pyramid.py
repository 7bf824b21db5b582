"""A model-building search without settings, after the population pyramid of Goldman and Punch (2014).

A random point climbs to a local optimum. On each level it then takes over, cluster by cluster, the states of that
level's points wherever that does no harm, and joins the next level if it has improved.
"""

import math

import numpy as np

from pgeda._core.compiled import kernel
from pgeda._core.streams import random_below, random_stream
from pgeda.learning.counts.information import information_matrix
from pgeda.learning.counts.sample import Sample
from pgeda.learning.networks.linkage_tree import chow_liu, clusters
from pgeda.learning.networks.parameters import fit_network
from pgeda.models.cache import key_of
from pgeda.models.network import Network, flat_families
from pgeda.models.variables import Variables, changed
from pgeda.search.black_box.probing import Lookup
from pgeda.search.protocol import Steps

_MOST_CLUSTERED = 2000  # Clustering is quadratic, so beyond this a random choice of the variables takes part.
_MOST_MODELLED = 200


@kernel
def _take_from_donor(rows: np.ndarray, cluster: np.ndarray, stream: np.ndarray, point: np.ndarray) -> bool:
    """Copy the cluster from a random row that differs there. Returns whether there is one."""
    start = random_below(stream, len(rows))
    for attempt in range(len(rows) + 8):
        donor = rows[random_below(stream, len(rows)) if attempt < 8 else (start + attempt) % len(rows)]
        differs = False
        for variable in cluster:
            differs |= point[variable] != donor[variable]
            point[variable] = donor[variable]
        if differs:
            return True
    return False


class _Level:
    def __init__(self, variables: Variables) -> None:
        self.variables, self.rows = variables, np.empty((0, len(variables)), variables.dtype)
        self._clusters: list[np.ndarray] = []
        self._clustered_rows = 0

    def clusters(self, rng: np.random.Generator) -> list[np.ndarray]:
        if len(self.rows) > 1.02 * self._clustered_rows:
            chosen, information = _information(self.variables, self.rows, rng)
            self._clusters = [chosen[cluster] for cluster in clusters(information, rng)]
            self._clustered_rows = len(self.rows)
        return self._clusters


def _information(variables: Variables, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    chosen = np.sort(rng.permutation(len(variables))[:_MOST_CLUSTERED])
    return chosen, information_matrix(Sample(Variables(variables.cardinalities[chosen]), rows.T[chosen]))


class Pyramid:
    """`known_sets` are groups of variables already seen to interact: they are mixed beside the learned clusters."""

    def __init__(self, variables: Variables, rng: np.random.Generator, lookup: Lookup) -> None:
        self.lookup = lookup
        self.variables, self.rng, self.stream = variables, rng, random_stream(rng)
        self.known_sets: list[np.ndarray] = []
        self.levels: list[_Level] = []
        self.members: set[bytes] = set()
        self._elite: list[tuple[float, np.ndarray]] = []

    def _add(self, height: int, point: np.ndarray, value: float) -> None:
        if (key := key_of(point)) not in self.members:
            self.members.add(key)
            if height >= len(self.levels):
                self.levels.append(_Level(self.variables))
            level = self.levels[min(height, len(self.levels) - 1)]
            level.rows = np.concatenate([level.rows, point[None]])
            self._elite = sorted([*self._elite, (value, point)], key=lambda entry: -entry[0])[:_MOST_MODELLED]

    def model(self) -> Network:
        """A tree network of the better half of the points kept."""
        rows = np.array([point for _, point in self._elite[: len(self.members) // 2 + 1]])
        n, sizes = len(self.variables), self.variables.cardinalities
        if n <= _MOST_CLUSTERED and sizes.max() <= 64:
            families = chow_liu(_information(self.variables, rows, self.rng)[1], sizes)
        else:
            families = flat_families(sizes, np.arange(n), np.zeros(n, np.int64), np.zeros(0, np.int64))
        return fit_network(Sample(self.variables, rows.T.copy()), families, prior=1 / n)

    def climb(self, point: np.ndarray) -> Steps[tuple[np.ndarray, float]]:
        """Take single changes that do no harm until none helps. While they do nothing, try them in growing groups."""
        sizes, (value,) = self.variables.cardinalities.tolist(), (yield from self.lookup([point]))
        moves = [
            (v, shift)
            for shift in range(1, max(sizes))
            for v in self.rng.permutation(len(sizes)).tolist()
            if shift < sizes[v]
        ]
        position = tried = neutral = 0
        while tried < len(moves):
            count = min(max(neutral // 3, 1), len(moves) - tried, len(moves) - position)
            group = [(v, (int(point[v]) + shift) % sizes[v]) for v, shift in moves[position : position + count]]
            (outcome,) = yield from self.lookup([trial := changed(point, group)])
            if outcome < value and count > 1:
                neutral //= 2
                continue
            position, tried = (position + count) % len(moves), tried + count
            neutral = neutral + count if outcome == value > -math.inf else neutral // 2
            tried = int(count == 1) if outcome > value else tried
            if outcome >= value:
                point, value = trial, outcome
        return point, value

    def wander(self, point: np.ndarray, steps: int) -> Steps[tuple[np.ndarray, float]]:
        """Keep each random mutation that does no harm. Its size has a heavy tail, to cross small valleys."""
        sizes, (value,) = self.variables.cardinalities, (yield from self.lookup([point]))
        for count in np.minimum(self.rng.zipf(1.7, steps), len(sizes)).tolist():
            trial, chosen = point.copy(), (self.rng.random(count) * len(sizes)).astype(np.int64)
            trial[chosen] = (trial[chosen] + 1 + self.rng.random(count) * (sizes[chosen] - 1)) % sizes[chosen]
            (outcome,) = yield from self.lookup([trial])
            if outcome >= value:
                point, value = trial, outcome
        return point, value

    def _mix(self, level: _Level, point: np.ndarray, value: float) -> Steps[tuple[np.ndarray, float]]:
        for cluster in [*self.known_sets, *level.clusters(self.rng)]:
            if _take_from_donor(level.rows, cluster, self.stream, trial := point.copy()):
                (outcome,) = yield from self.lookup([trial])
                if outcome >= value:
                    point, value = trial, outcome
        return point, value

    def raise_point(self, start: np.ndarray) -> Steps[np.ndarray]:
        point, value = yield from self.climb(start)
        self._add(0, point, value)
        for height, level in enumerate(self.levels):
            before = value
            point, value = yield from self._mix(level, point, value)
            if value > before:
                self._add(height + 1, point, value)
        return point
