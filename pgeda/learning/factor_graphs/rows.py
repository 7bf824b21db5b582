"""The distinct rows of a sample with their counts, on which a likelihood is computed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import take
from pgeda._core.deadline import check_deadline
from pgeda.learning.counts.sample import Sample
from pgeda.models.variables import Variables

_LARGEST_KEY = 2**62
_KEYS_PER_POINT_WITHOUT_SORTING = 8  # Up to here a table of all keys is quicker than a sort.


class Rows(NamedTuple):
    """A population without repeats. `counts` add up to the effective sample size."""

    variables: Variables
    points: np.ndarray
    counts: np.ndarray

    @classmethod
    def of_sample(cls, sample: Sample) -> Rows:
        repeated = cls(sample.variables, sample.points, np.ones(len(sample)))
        examples, row_of_point = repeated.groups(range(len(sample.variables)))
        counts = np.bincount(row_of_point, sample.weights) * sample.effective_share
        return cls(sample.variables, take(sample.points, examples), counts)

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    def mean(self, values: np.ndarray) -> float:
        """Of a value for each row."""
        return float(self.counts @ values) / self.total

    def shares(self, variable: int) -> np.ndarray:
        """Of each state."""
        states = self.variables.cardinalities[variable]
        return np.bincount(self.points[variable], self.counts, states) / self.total

    def groups(self, members: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
        """One row for each assignment of some variables that occurs, and the number of each row's assignment."""
        keys = np.zeros(len(self.counts), np.int64)
        key_count = 1
        for variable in members:
            check_deadline()
            states = int(self.variables.cardinalities[variable])
            if key_count * states > _LARGEST_KEY:
                distinct, keys = np.unique(keys, return_inverse=True)
                key_count = len(distinct)
            keys *= states
            keys += self.points[variable]
            key_count *= states
        if key_count > _KEYS_PER_POINT_WITHOUT_SORTING * len(keys):
            _, examples, group_of = np.unique(keys, return_index=True, return_inverse=True)
            return examples, group_of
        example_of_key = np.full(key_count, -1)
        example_of_key[keys] = np.arange(len(keys))
        occurs = example_of_key >= 0
        return example_of_key[occurs], (np.cumsum(occurs) - 1)[keys]

    def split(self, share: float, rng: np.random.Generator) -> tuple[Rows, Rows]:
        """The rest, and about this share of the copies."""
        copies = np.ceil(self.counts).astype(np.int64)
        held_out = self.counts * (rng.binomial(copies, share) / copies)
        return self._recounted(self.counts - held_out), self._recounted(held_out)

    def _recounted(self, counts: np.ndarray) -> Rows:
        occurring = np.flatnonzero(counts)
        return Rows(self.variables, take(self.points, occurring), counts[occurring])
