"""Selection by rank. Boltzmann selection, which the theory also needs, is in `theory/schedules.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pgeda._core.checks import real_number, whole_number
from pgeda._core.values import best_indices

Selection: TypeAlias = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # From values to weights.


@dataclass(frozen=True)
class Truncation:
    """Select the best points, once each. Called with values and a random generator, it returns their weights.

    Parameters
    ----------
    fraction : float
        The share of the points that is selected.

    Examples
    --------
    >>> import numpy as np, pgeda
    >>> pgeda.Truncation(0.5)(np.array([3.0, 1.0, 4.0, 2.0]), np.random.default_rng(0))
    array([1, 0, 1, 0])
    """

    fraction: float = 0.3

    def __post_init__(self) -> None:
        real_number("fraction", self.fraction, 1e-9, 1)

    def __call__(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        wanted = max(round(self.fraction * len(values)), 1)
        allowed = int(np.count_nonzero(values > -np.inf)) or len(values)
        weights = np.zeros(len(values), np.int64)
        weights[best_indices(values, min(wanted, allowed))] = 1
        return weights


@dataclass(frozen=True)
class Tournament:
    """Select the winners of N tournaments. Called with values and a random generator, it returns the wins of each.

    Parameters
    ----------
    size : int
        The players in one tournament.
    replacement : bool
        Whether the players are drawn with replacement. Without, every point plays `size` times.

    Examples
    --------
    >>> import numpy as np, pgeda
    >>> wins = pgeda.Tournament(2)(np.arange(10.0), np.random.default_rng(0))
    >>> int(wins[0]), int(wins[-1]), int(wins.sum())
    (0, 2, 10)
    """

    size: int = 2
    replacement: bool = False

    def __post_init__(self) -> None:
        whole_number("size", self.size)

    def __call__(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        count = len(values)
        if self.replacement:
            players = rng.integers(count, size=(count, self.size))
        else:
            players = np.concatenate([rng.permutation(count) for _ in range(self.size)]).reshape(count, self.size)
        winners = players[np.arange(count), values[players].argmax(axis=1)]
        wins = np.bincount(winners, minlength=count)
        allowed_wins = np.where(values > -np.inf, wins, 0)
        return allowed_wins if allowed_wins.any() else wins
