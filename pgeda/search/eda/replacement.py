"""Replacement: a callable (population, offspring, rng) -> the survivors' positions in the two joined.

Its `offspring(size)`, if it has one, says how many points to sample; otherwise that is the population size.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pgeda._core.arrays import packed
from pgeda._core.checks import real_number, whole_number
from pgeda._core.compiled import kernel, popcount
from pgeda._core.pacing import stretches
from pgeda._core.streams import random_below, random_stream
from pgeda._core.values import best_indices
from pgeda.search.eda.population import Population

Replacement: TypeAlias = Callable[[Population, Population, np.random.Generator], np.ndarray]

_POINTS_PER_WINDOW_SEAT = 20  # hBOA's window is min(n, N / 20).
_WORK_PER_WORD = 3  # A rival is picked at random, and so is seldom in the cache.


def _best_and_offspring(population: Population, offspring: Population) -> np.ndarray:
    kept = best_indices(population.values, max(population.size - offspring.size, 0))
    return np.concatenate([kept, population.size + np.arange(offspring.size)])


@dataclass(frozen=True)
class Elitist:
    """The offspring replace all but the best points.

    Parameters
    ----------
    keep : int
        How many of the best stay. With 0, that is full replacement.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.Elitist(keep=5).offspring(100)
    95
    """

    keep: int = 1

    def __post_init__(self) -> None:
        whole_number("keep", self.keep, 0)

    def offspring(self, size: int) -> int:
        return max(size - self.keep, 1)

    def __call__(self, population: Population, offspring: Population, rng: np.random.Generator) -> np.ndarray:
        return _best_and_offspring(population, offspring)


@dataclass(frozen=True)
class ReplaceWorst:
    """The offspring replace the worst points.

    Parameters
    ----------
    fraction : float
        The share that is replaced. With 1, that is full replacement.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.ReplaceWorst(0.5).offspring(100)
    50
    """

    fraction: float = 0.5

    def __post_init__(self) -> None:
        real_number("fraction", self.fraction, 1e-9, 1)

    def offspring(self, size: int) -> int:
        return max(round(self.fraction * size), 1)

    def __call__(self, population: Population, offspring: Population, rng: np.random.Generator) -> np.ndarray:
        return _best_and_offspring(population, offspring)


@dataclass(frozen=True)
class RestrictedTournament:
    """Each offspring meets the nearest of some random points, and replaces it if better. That keeps niches alive.

    Parameters
    ----------
    window : int, optional
        How many random points. The default is min(n, N / 20).
    fraction : float
        So many times N offspring are sampled.

    Examples
    --------
    >>> import pgeda
    >>> algorithm = pgeda.UMDA(100, replacement=pgeda.RestrictedTournament(window=10))
    >>> pgeda.maximize(pgeda.problems.onemax(10), algorithm=algorithm, seed=1).value
    10.0
    """

    window: int | None = None
    fraction: float = 1.0

    def __post_init__(self) -> None:
        if self.window is not None:
            whole_number("window", self.window)
        real_number("fraction", self.fraction, 1e-9, 1)

    def offspring(self, size: int) -> int:
        return max(round(self.fraction * size), 1)

    def __call__(self, population: Population, offspring: Population, rng: np.random.Generator) -> np.ndarray:
        everyone = population.joined(offspring)
        rows = everyone.points.T
        bits_per_state = max(int(rows.max()).bit_length(), 1)
        planes = np.stack([packed(rows >> bit & 1) for bit in range(bits_per_state)], axis=2)
        window = self.window or max(min(rows.shape[1], population.size // _POINTS_PER_WINDOW_SEAT), 1)
        survivors = np.arange(population.size)
        stream = random_stream(rng)
        for newcomers in stretches(offspring.size, _WORK_PER_WORD * window * planes[0].size):
            first = population.size + newcomers.start
            stop = population.size + newcomers.stop
            _challenge(planes, everyone.values, survivors, first, stop, window, stream)
        return survivors


@kernel
def _challenge(
    planes: np.ndarray,
    values: np.ndarray,
    survivors: np.ndarray,
    first: int,
    stop: int,
    window: int,
    stream: np.ndarray,
) -> None:
    """Let the points from `first` to `stop` in. `planes[point, word]` holds each bit of the states of 64 variables."""
    for newcomer in range(first, stop):
        nearest = 0
        least_distance = 1 << 60
        for _ in range(window):
            seat = random_below(stream, len(survivors))
            rival = np.uint64(survivors[seat])
            distance = 0
            for word in range(planes.shape[1]):
                differing = planes[rival, word, 0] ^ planes[newcomer, word, 0]
                for plane in range(1, planes.shape[2]):
                    differing |= planes[rival, word, plane] ^ planes[newcomer, word, plane]
                distance += popcount(differing)
            if distance < least_distance:
                nearest = seat
                least_distance = distance
        if values[newcomer] > values[survivors[nearest]]:
            survivors[nearest] = newcomer


def full_replacement() -> Elitist:
    """No point of the population survives."""
    return Elitist(0)
