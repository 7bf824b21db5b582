"""The probabilities of a network with a given structure."""

import numpy as np

from pgeda._core.compiled import kernel
from pgeda.learning.counts.sample import Sample
from pgeda.models.network import Families, Network, rows_of_lanes
from pgeda.models.terms import LANES

_COPIES, _LARGEST_COPIED = 4, 64


@kernel
def _count(
    families: Families,
    points: np.ndarray,
    weights: np.ndarray,
    scratch: np.ndarray,
    spare: np.ndarray,
    counts: np.ndarray,
) -> None:
    for child, states in enumerate(families.cardinalities):
        table = counts[families.table_start[child] : families.table_start[child + 1]]
        # Neighbouring points often meet the same entry, and would wait for each other, so they take turns on copies.
        copies = np.uint32(_COPIES if len(table) <= _LARGEST_COPIED else 1)
        tally = spare if copies > 1 else table
        for first in range(0, len(weights), LANES):
            block, observed = weights[first : first + LANES], points[child, first:]
            entries = scratch[: len(block)]
            rows_of_lanes(families, child, points, first, entries)
            for lane in range(len(block)):
                entries[lane] = (entries[lane] * np.uint32(states) + observed[lane]) * copies + (lane & (copies - 1))
            for lane in range(len(block)):
                tally[entries[lane]] += block[lane]
        for slot in range(len(table) * _COPIES if copies > 1 else 0):
            table[slot // _COPIES] += spare[slot]
            spare[slot] = 0.0


def family_counts(families: Families, points: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The total weight of the points at each entry of each table."""
    counts, spare = np.zeros(families.table_start[-1]), np.zeros(_COPIES * _LARGEST_COPIED)
    weights = np.ones(points.shape[1]) if weights is None else weights
    _count(families, points, weights, np.empty(LANES, np.uint32), spare, counts)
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
                    total += counts[start + state]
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
