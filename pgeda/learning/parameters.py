"""The probabilities of a network with a given structure."""

import numpy as np

from pgeda.learning.sample import Sample
from pgeda.models.compiled import kernel
from pgeda.models.network import Families, Network, rows_of_lanes
from pgeda.models.terms import LANES


@kernel
def _count(
    families: Families, points: np.ndarray, weights: np.ndarray, scratch: np.ndarray, counts: np.ndarray
) -> None:
    for child, states in enumerate(families.cardinalities):
        table = counts[families.table_start[child] :]
        for first in range(0, len(weights), LANES):
            block, observed = weights[first : first + LANES], points[child, first:]
            entries = scratch[: len(block)]
            rows_of_lanes(families, child, points, first, entries)
            for lane in range(len(block)):
                entries[lane] = entries[lane] * np.uint32(states) + observed[lane]
            for lane in range(len(block)):
                table[entries[lane]] += block[lane]


def family_counts(families: Families, points: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The total weight of the points at each entry of each table."""
    counts = np.zeros(families.table_start[-1])
    _count(
        families, points, np.ones(points.shape[1]) if weights is None else weights, np.empty(LANES, np.uint32), counts
    )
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
