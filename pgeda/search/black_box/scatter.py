"""Points that need no model: the first ones, those after a flat start, and the last ones of a small space."""

import math

import numpy as np

from pgeda.models.cache import keys_of
from pgeda.models.feasible_set import LARGEST_LISTED, LARGEST_TABULATED
from pgeda.models.variables import lopsided_points
from pgeda.search.protocol import Batch, Context
from pgeda.search.rows import Origin

SMALL_SPACE = 4096  # A search does not end by itself while a space this small has points that it has not tried.
FLAT_START = 10  # If so many points have one value, more uniform ones will probably have it too.
_ATTEMPTS = 4
_GROWTH = 4
_FEASIBLE_GROWTH = 16


class Scatter:
    """`size` is the number of points that could be evaluated, or inf if that is far beyond any budget."""

    def __init__(self, context: Context) -> None:
        self._space = context.space
        self._archive = context.archive
        self._sizes = context.variables.cardinalities
        self._feasible = context.feasible
        self.size = context.space.size
        if self._feasible is not None and self.size <= LARGEST_TABULATED:
            self.size = self._feasible.feasible.listed.shape[1]
        self._values: set[float] = set()
        self._next_row = 0

    @property
    def is_flat(self) -> bool:
        """Whether all points so far have one value, or none."""
        if len(self._values) < 2 and self._next_row < self._archive.size:
            values = self._archive.rows_from(self._next_row).values
            self._values.update(np.unique(values[np.isfinite(values)])[:2].tolist())
            self._next_row = self._archive.size
        return len(self._values) < 2

    def new_points(self, count: int, pending: np.ndarray, rng: np.random.Generator) -> Batch:
        """Random points that are neither in the archive nor out. There are fewer only if the space has no more."""
        cache = self._archive.cache
        taken = set(keys_of(pending))
        found: dict[bytes, np.ndarray] = {}
        for attempt in range(_ATTEMPTS + 1):
            if attempt < _ATTEMPTS:
                points = self._drawn(count, attempt, rng)
            elif self._space.size <= LARGEST_LISTED:  # In a larger space, draws find a new point soon enough.
                points = self._everything(rng)
            new = cache.unknown(keys_of(points), points.T)
            found |= {key: point for key, point in new.items() if key not in taken}
            if len(found) >= count:
                break
        rows = np.array(list(found.values())[:count], self._space.variables.dtype).reshape(-1, len(self._sizes))
        return Batch(rows.T, Origin.RANDOM)

    def _balanced(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Uniform points among which a variable takes all its states before any again, or spreads over its range.

        Bits then come in opposite pairs, whose differences show the single effects free of the pairs' interactions.
        """
        points = self._space.variables.empty_population(count)
        is_ranged = self._space.is_ordered & (self._sizes > count)
        for size in np.unique(self._sizes[~is_ranged]).tolist():
            alike = np.flatnonzero((self._sizes == size) & ~is_ranged)
            cycles = rng.permuted(np.tile(np.arange(size), (len(alike), math.ceil(count / size), 1)), axis=2)
            points[alike] = cycles.reshape(len(alike), -1)[:, :count]
        strata = rng.permuted(np.tile(np.arange(count), (is_ranged.sum(), 1)), axis=1)
        points[is_ranged] = (strata + rng.random(strata.shape)) / count * self._sizes[is_ranged, None]
        return points

    def _drawn(self, count: int, attempt: int, rng: np.random.Generator) -> np.ndarray:
        """Each attempt draws more. Under constraints the last must show that a feasible set has no new point."""
        if self._feasible is not None and self._space.size <= LARGEST_TABULATED:
            return self._everything(rng)
        if self._feasible is not None:
            most = max(count, min(SMALL_SPACE, self._feasible.quick_draws))
            return self._feasible.uniform(min(count * _FEASIBLE_GROWTH**attempt, most), rng)
        if self._archive.size >= FLAT_START and self.is_flat:
            return lopsided_points(self._space.variables, count * _GROWTH**attempt, rng)
        return self._balanced(count * _GROWTH**attempt, rng)

    def _everything(self, rng: np.random.Generator) -> np.ndarray:
        points = self._space.all_points() if self._feasible is None else self._feasible.feasible.listed
        return points[:, rng.permutation(points.shape[1])]
