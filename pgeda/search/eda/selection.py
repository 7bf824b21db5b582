"""Selection: a callable (values, rng) -> one weight for each point."""

from dataclasses import dataclass

import numpy as np

from pgeda._core.checks import real_number, whole_number
from pgeda._core.values import best_indices


@dataclass(frozen=True)
class Truncation:
    """The best `fraction` of the points, once each."""

    fraction: float = 0.3

    def __post_init__(self) -> None:
        real_number("fraction", self.fraction, 1e-9, 1)

    def __call__(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        allowed = int(np.count_nonzero(values > -np.inf)) or len(values)
        weights = np.zeros(len(values), np.int64)
        weights[best_indices(values, min(max(round(self.fraction * len(values)), 1), allowed))] = 1
        return weights


@dataclass(frozen=True)
class Tournament:
    """N tournaments among `size` points each. Without `replacement`, every point plays `size` times."""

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
        copies = np.bincount(players[np.arange(count), values[players].argmax(axis=1)], minlength=count)
        allowed_copies = copies * (values > -np.inf)
        return allowed_copies if allowed_copies.any() else copies
