"""Summaries of a population's values, in which -inf marks a forbidden point."""

import math

import numpy as np


def best_indices(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` best values, ascending. Ties go to the later ones, on every CPU."""
    if count >= len(values):
        return np.arange(len(values))
    if count == 1:
        from_the_end = values[::-1].argmax()
        return np.array([len(values) - 1 - from_the_end])
    threshold = np.partition(values, -count)[-count] if count else np.inf
    is_chosen = values > threshold
    places_left = count - np.count_nonzero(is_chosen)
    ties_from_the_end = np.flatnonzero(values == threshold)[::-1]
    is_chosen[ties_from_the_end[:places_left]] = True
    return np.flatnonzero(is_chosen)


def mean_and_spread(values: np.ndarray) -> tuple[float, float]:
    """The mean and standard deviation of the finite values, without overflow."""
    is_finite = np.isfinite(values)
    if not is_finite.all():
        values = values[is_finite]
    if not len(values):
        return math.nan, math.nan
    unit = float(np.abs(values).max()) or 1.0
    origin = values[0] / unit  # Measured from one of them, equal values have a spread of exactly 0.
    deviations = values / unit - origin
    mean = float(deviations.sum()) / len(values)
    deviations -= mean
    spread = math.sqrt(np.square(deviations).sum() / len(values))
    return float(origin + mean) * unit, spread * unit


def boltzmann_weights(values: np.ndarray, temperature: float) -> np.ndarray:
    """exp(f / temperature), scaled to a maximum of 1. If every point is forbidden, all weigh the same."""
    best = values.max()
    if best == -np.inf:
        return np.ones(len(values))
    with np.errstate(over="ignore", invalid="ignore"):
        half_gaps = values / 2 - best / 2  # The whole gap between two floats can overflow.
        weights = np.exp(half_gaps / temperature * 2)
    return np.where(values > -np.inf, weights, 0.0)


def resampled(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling: each position comes its expected number of times, rounded up or down."""
    totals = np.cumsum(weights)
    marks = (rng.random() + np.arange(count)) * (totals[-1] / count)
    return np.minimum(np.searchsorted(totals, marks, "right"), len(weights) - 1)
