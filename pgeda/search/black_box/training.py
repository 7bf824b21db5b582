"""The rows of the archive that the fitted search learns from."""

import math
from collections import Counter

import numpy as np

from pgeda.learning.functions.warping import cliff
from pgeda.models.cache import keys_of
from pgeda.search.archive import Archive

_MOST_GOOD = 400  # A Gaussian process takes points^2 for each draw: here, two milliseconds for a generation.
_GOOD_AFTER_TRIMMING = 300
_MOST_ROWS = 1200  # With the bad rows, which only the far cheaper model of feasibility sees.
_ROWS_AFTER_TRIMMING = 1000
_MOST_READINGS = 4  # Of one point under noise. More would crowd other points out.
_FEWEST_ON_A_FLOOR = 5
_SHARE_ON_A_FLOOR = 0.5  # If so many points tie for the worst value, that is how the function says "not allowed".


class TrainingSet:
    """A population with its values. `is_good` is False where a point failed, or is forbidden, penalized or floored.

    `seen` counts the rows ever taken in, but for repeats. `version` changes when rows are dropped, and not when they
    are only added.
    """

    def __init__(self, archive: Archive) -> None:
        self.points = archive.space.variables.empty_population(0)
        self.values = np.zeros(0)
        self.is_good = np.zeros(0, bool)
        self.seen = 0
        self.version = 0
        self._archive = archive
        self._next_row = 0
        self._readings: Counter[bytes] = Counter()
        self._floor = -math.inf

    def update(self) -> None:
        """Take in the archive's new rows."""
        archive = self._archive
        if self._next_row == archive.size:
            return
        rows = archive.rows_from(self._next_row)
        self._next_row = archive.size
        offered = rows.size
        most_readings = _MOST_READINGS if archive.repeats.is_noisy else 1
        if rows.size > _MOST_ROWS:  # Most are dropped at once, and need not be looked at one by one.
            rows = rows.part(np.union1d(rows.best_distinct(_MOST_ROWS), np.arange(rows.size - _MOST_GOOD, rows.size)))
        wanted = []
        for position, key in enumerate(keys_of(rows.points.states)):
            self._readings[key] += 1
            if self._readings[key] <= most_readings:
                wanted.append(position)
        self.seen += offered - (rows.size - len(wanted))
        self.points = np.concatenate([self.points, rows.points.states[:, wanted]], axis=1)
        self.values = np.concatenate([self.values, np.nan_to_num(rows.values[wanted], nan=-np.inf, neginf=-np.inf)])
        self._mark_good_rows()
        if self.is_good.sum() > _MOST_GOOD or len(self.values) > _MOST_ROWS:
            self._trim()

    def _mark_good_rows(self) -> None:
        finite = self.values[self.values > -np.inf]
        if not self.version and len(finite) and finite.min() < finite.max():
            ties = np.count_nonzero(finite == finite.min())
            if ties >= max(_FEWEST_ON_A_FLOOR, _SHARE_ON_A_FLOOR * len(finite)):
                self._floor = float(finite.min())
        self.is_good = (self.values > cliff(finite)) & (self.values != self._floor)

    def _trim(self) -> None:
        """Keep the good rows that are best or nearest to the best, and the latest bad ones."""
        good = np.flatnonzero(self.is_good)
        by_value = np.argsort(-self.values[good], kind="stable")
        distances = (self.points[:, good] != self.points[:, good[by_value[:1]]]).sum(axis=0)
        ranks = np.minimum(np.argsort(by_value), np.argsort(np.argsort(distances, kind="stable")))
        kept_good = good[np.argsort(ranks, kind="stable")[:_GOOD_AFTER_TRIMMING]]
        kept_bad = np.flatnonzero(~self.is_good)[len(kept_good) - _ROWS_AFTER_TRIMMING :]
        kept = np.union1d(kept_good, kept_bad)
        self.points = self.points[:, kept]
        self.values = self.values[kept]
        self.is_good = self.is_good[kept]
        self.version += 1
