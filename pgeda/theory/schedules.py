"""Boltzmann selection, and the two schedules by which it raises beta."""

from dataclasses import dataclass

import numpy as np

from pgeda._core.checks import real_number
from pgeda._core.values import boltzmann_weights, mean_and_spread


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
