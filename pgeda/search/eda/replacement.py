"""Replacement: a callable (population, offspring, rng) -> the survivors' positions in the two joined.

Its `offspring(size)`, if it has one, says how many points to sample; otherwise that is the population size.
"""

from dataclasses import dataclass

import numpy as np

from pgeda._core.arrays import packed
from pgeda._core.checks import real_number, whole_number
from pgeda._core.compiled import kernel, popcount
from pgeda._core.streams import random_below, random_stream
from pgeda._core.values import best_indices
from pgeda.search.task import Population


def _best_and_offspring(population: Population, offspring: Population) -> np.ndarray:
    kept = best_indices(population.values, population.size - offspring.size)
    return np.concatenate([kept, population.size + np.arange(offspring.size)])


@dataclass(frozen=True)
class Elitist:
    """The offspring replace all but the `keep` best points. With 0, that is full replacement."""

    keep: int = 1

    def __post_init__(self) -> None:
        whole_number("keep", self.keep, 0)

    def offspring(self, size: int) -> int:
        return max(size - self.keep, 1)

    def __call__(self, population: Population, offspring: Population, rng: np.random.Generator) -> np.ndarray:
        return _best_and_offspring(population, offspring)


@dataclass(frozen=True)
class ReplaceWorst:
    """The offspring replace the worst `fraction` of the points. With 1, that is full replacement."""

    fraction: float = 0.5

    def __post_init__(self) -> None:
        real_number("fraction", self.fraction, 1e-9, 1)

    def offspring(self, size: int) -> int:
        return max(round(self.fraction * size), 1)

    def __call__(self, population: Population, offspring: Population, rng: np.random.Generator) -> np.ndarray:
        return _best_and_offspring(population, offspring)


@dataclass(frozen=True)
class RestrictedTournament:
    """Each offspring meets the nearest of `window` random points, and replaces it if better.

    The window is min(n, N / 20) by default. `fraction` times N offspring are sampled.
    """

    window: int | None = None
    fraction: float = 1.0

    def __post_init__(self) -> None:
        whole_number("window", 1 if self.window is None else self.window)
        real_number("fraction", self.fraction, 1e-9, 1)

    def offspring(self, size: int) -> int:
        return max(round(self.fraction * size), 1)

    def __call__(self, population: Population, offspring: Population, rng: np.random.Generator) -> np.ndarray:
        points = np.concatenate([population.points, offspring.points], axis=1).T
        planes = np.stack(
            [packed(points >> plane & 1) for plane in range(max(int(points.max()).bit_length(), 1))], axis=2
        )
        window = self.window or max(min(points.shape[1], population.size // 20), 1)
        survivors = np.arange(population.size)
        _challenge(planes, np.concatenate([population.values, offspring.values]), survivors, window, random_stream(rng))
        return survivors


@kernel
def _challenge(planes: np.ndarray, values: np.ndarray, survivors: np.ndarray, window: int, stream: np.ndarray) -> None:
    """`planes[point, word]` holds each bit of the states of 64 variables."""
    for newcomer in range(len(survivors), len(values)):
        nearest, least = 0, 1 << 60
        for _ in range(window):
            seat = random_below(stream, len(survivors))
            rival, distance = np.uint64(survivors[seat]), 0
            for word in range(planes.shape[1]):
                differing = planes[rival, word, 0] ^ planes[newcomer, word, 0]
                for plane in range(1, planes.shape[2]):
                    differing |= planes[rival, word, plane] ^ planes[newcomer, word, plane]
                distance += popcount(differing)
            if distance < least:
                nearest, least = seat, distance
        if values[newcomer] > values[survivors[nearest]]:
            survivors[nearest] = newcomer
