"""Sampling a Bayesian network, parents first."""

import numpy as np

from pgeda._core.compiled import kernel
from pgeda._core.streams import fill_random, random_stream
from pgeda.models.network import Families, Network, rows_of_lanes
from pgeda.models.terms import LANES

_FEW_STATES = 12


def draw(network: Network, size: int, rng: np.random.Generator) -> np.ndarray:
    """A population of independent draws. Probabilities are followed to 2^-31, and zeros exactly."""
    points, words = network.variables.empty_population(size), np.empty(LANES // 2, np.uint64)
    thresholds, rows = np.empty(len(network.probabilities), np.uint32), np.empty(LANES, np.uint32)
    _draw(
        network.families,
        network.probabilities,
        thresholds,
        random_stream(rng),
        words,
        words.view(np.uint32),
        rows,
        points,
    )
    return points


@kernel
def _draw(
    families: Families,
    probabilities: np.ndarray,
    thresholds: np.ndarray,
    stream: np.ndarray,
    random_words: np.ndarray,
    random_halves: np.ndarray,
    scratch: np.ndarray,
    points: np.ndarray,
) -> None:
    # Thresholds are state-major, so that a lane looks one up by its row alone.
    for child, states in enumerate(families.cardinalities):
        start = families.table_start[child]
        row_count = (families.table_start[child + 1] - start) // states
        for row in range(row_count):
            total = below = 0.0
            for state in range(states):
                total += probabilities[start + row * states + state]
            for state in range(states - 1):
                below += probabilities[start + row * states + state]
                thresholds[start + state * row_count + row] = np.int64(below / total * 2.0**31 + 0.5)
    for first in range(0, points.shape[1], LANES):
        lanes = min(LANES, points.shape[1] - first)
        rows = scratch[:lanes]
        for child in families.order:
            start, states, drawn = (families.table_start[child], families.cardinalities[child], points[child, first:])
            row_count = (families.table_start[child + 1] - start) // states
            rows_of_lanes(families, child, points, first, rows)
            fill_random(stream, random_words[: (lanes + 1) // 2])
            if states > _FEW_STATES:
                for lane in range(lanes):
                    low, span = 0, states
                    while span > 1:
                        threshold = thresholds[start + (low + span // 2 - 1) * row_count + rows[lane]]
                        low += (span // 2) * (random_halves[lane] >> 1 >= threshold)
                        span -= span // 2
                    drawn[lane] = low
                continue
            for lane in range(lanes):
                drawn[lane] = 0
            for state in range(states - 1):
                column = thresholds[start + state * row_count :]
                for lane in range(lanes):
                    drawn[lane] += np.uint32(random_halves[lane] >> np.uint32(1)) >= column[rows[lane]]
