"""Selection: a callable (values, rng) -> one weight for each point."""

import math
from dataclasses import dataclass

import numpy as np

from pgeda.models.limits import real_number, whole_number


def best_indices(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` best values, ascending. Ties go to the later ones, on every CPU."""
    if count >= len(values):
        return np.arange(len(values))
    if count == 1:
        return np.array([len(values) - 1 - values[::-1].argmax()])
    threshold = np.partition(values, -count)[-count] if count else np.inf
    chosen = values > threshold
    chosen[np.flatnonzero(values == threshold)[::-1][: count - np.count_nonzero(chosen)]] = True
    return np.flatnonzero(chosen)


def mean_and_spread(values: np.ndarray) -> tuple[float, float]:
    """The mean and standard deviation of the finite values, without overflow."""
    is_finite = np.isfinite(values)
    if not is_finite.all():
        values = values[is_finite]
    if not len(values):
        return math.nan, math.nan
    unit = float(np.abs(values).max()) or 1.0
    shifted = values / unit - values[0] / unit
    mean = float(shifted.sum()) / len(values)
    shifted -= mean
    return float(values[0] / unit + mean) * unit, math.sqrt(np.square(shifted).sum() / len(values)) * unit


def boltzmann_weights(values: np.ndarray, temperature: float) -> np.ndarray:
    """exp(f / temperature), scaled to a maximum of 1. If every point is forbidden, all weigh the same."""
    if values.max() == -np.inf:
        return np.ones(len(values))
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where(values > -np.inf, np.exp((values / 2 - values.max() / 2) / temperature * 2), 0.0)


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


@dataclass(frozen=True)
class Boltzmann:
    """Weights exp(step * f): beta rises by the same `step` in every generation."""

    step: float = 1.0

    def __post_init__(self) -> None:
        real_number("step", self.step, 1e-300)

    def __call__(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return boltzmann_weights(values, 1 / self.step)


@dataclass(frozen=True)
class SDS:
    """Boltzmann selection on the standard deviation schedule: beta rises by c / sigma (equation 50)."""

    c: float = 0.7

    def __post_init__(self) -> None:
        real_number("c", self.c, 1e-9)

    def __call__(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        spread = mean_and_spread(values)[1]
        return boltzmann_weights(values, spread / self.c if spread > 0 else 1.0)
