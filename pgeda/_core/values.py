"""Summaries of a population's values, in which -inf marks a forbidden point."""

import math

import numpy as np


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
