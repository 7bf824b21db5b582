"""The probabilities of a network with a given structure."""

from collections.abc import Iterator

import numpy as np

from pgeda._core.compiled import kernel
from pgeda._core.pacing import stretches
from pgeda.learning.counts.sample import Sample
from pgeda.models.network import Families, Network, rows_of_lanes
from pgeda.models.terms import LANES

# In a small table, neighbouring points often meet the same entry, and each addition would wait for the last. So the
# points take turns on copies of the table. Their number is a power of two.
_COPIES = 4
_LARGEST_COPIED = 64


def stretches_of_children(families: Families, size: int) -> Iterator[slice]:
    """The children in parts, for a kernel that looks up `size` points in the table of each."""
    n = len(families.cardinalities)
    passes = n + len(families.parents) + len(families.moves)
    return stretches(n, size * passes / n)


@kernel
def _count(
    families: Families,
    first_child: int,
    stop_child: int,
    points: np.ndarray,
    weights: np.ndarray,
    scratch: np.ndarray,
    copied_table: np.ndarray,
    counts: np.ndarray,
) -> None:
    for child in range(first_child, stop_child):
        states = np.uint32(families.cardinalities[child])
        table = counts[families.table_start[child] : families.table_start[child + 1]]
        is_copied = len(table) <= _LARGEST_COPIED
        copies = np.uint32(_COPIES if is_copied else 1)
        tally = copied_table if is_copied else table
        for first in range(0, len(weights), LANES):
            block = weights[first : first + LANES]
            observed = points[child, first:]
            slots = scratch[: len(block)]
            rows_of_lanes(families, child, points, first, slots)
            for lane in range(len(block)):
                entry = slots[lane] * states + observed[lane]
                slots[lane] = entry * copies + (lane & (copies - 1))
            for lane in range(len(block)):
                tally[slots[lane]] += block[lane]
        if is_copied:
            for slot in range(len(table) * _COPIES):
                table[slot // _COPIES] += copied_table[slot]
                copied_table[slot] = 0.0


def family_counts(families: Families, points: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The total weight of the points at each entry of each table."""
    if weights is None:
        weights = np.ones(points.shape[1])
    counts = np.zeros(families.table_start[-1])
    scratch = np.empty(LANES, np.uint32)
    copied_table = np.zeros(_COPIES * _LARGEST_COPIED)
    for children in stretches_of_children(families, len(weights)):
        _count(families, children.start, children.stop, points, weights, scratch, copied_table, counts)
    return counts


@kernel
def _normalize(families: Families, counts: np.ndarray, marginal: np.ndarray) -> None:
    for child, states in enumerate(families.cardinalities):
        row_starts = range(families.table_start[child], families.table_start[child + 1], states)
        for state in range(states):
            marginal[state] = 0.0
            for start in row_starts:
                marginal[state] += counts[start + state]
        for start in row_starts:
            total = 0.0
            for state in range(states):
                total += counts[start + state]
            if total == 0.0:
                for state in range(states):
                    counts[start + state] = marginal[state]
                    total += marginal[state]
            for state in range(states):
                counts[start + state] /= total


def conditionals(families: Families, counts: np.ndarray) -> np.ndarray:
    """Normalize each row in place. A row without counts takes its variable's marginal."""
    _normalize(families, counts, np.empty(families.cardinalities.max()))
    return counts


def fit_network(sample: Sample, families: Families, prior: float = 0.0) -> Network:
    """Relative frequencies, with `prior` added to every count."""
    counts = family_counts(families, sample.points, sample.weights)
    counts += prior
    return Network(sample.variables, families, conditionals(families, counts))
