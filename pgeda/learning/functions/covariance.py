"""A Gaussian prior over all additively decomposed functions.

The covariance of f(x) and f(y) is proportional to exp(-d(x, y)), with the distance

    d(x, y) = sum over i of mismatch[i] * [x_i != y_i] + smoothness[i] * (x_i - y_i)^2.

That is a product over the variables, so it gives every scope a term whose variance falls with its order. Only an
ordered variable has a smoothness. Points are populations of float32 here, so that the kernels vectorize.
"""

import math
from typing import NamedTuple

import numpy as np

from pgeda._core.compiled import reordering
from pgeda._core.pacing import stretches


class Metric(NamedTuple):
    mismatch: np.ndarray
    smoothness: np.ndarray


def as_coordinates(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points, np.float32)


@reordering
def _add_distances(first: np.ndarray, start: int, second: np.ndarray, metric: Metric, distances: np.ndarray) -> None:
    for row in range(len(distances)):
        totals = distances[row]
        for variable in range(len(first)):
            state = first[variable, start + row]
            states = second[variable]
            mismatch = metric.mismatch[variable]
            smoothness = metric.smoothness[variable]
            for column in range(len(totals)):
                gap = np.float64(state - states[column])
                totals[column] += mismatch * (gap != 0.0) + smoothness * gap * gap


def correlations(first: np.ndarray, second: np.ndarray, metric: Metric) -> np.ndarray:
    """exp(-d), with a row for each point of `first` and a column for each of `second`."""
    distances = np.zeros((first.shape[1], second.shape[1]))
    for rows in stretches(len(distances), second.size):
        _add_distances(first, rows.start, second, metric, distances[rows])
    return np.exp(np.negative(distances, out=distances), out=distances)


@reordering
def _sum_by_variable(points: np.ndarray, weights: np.ndarray, mismatches: np.ndarray, squares: np.ndarray) -> None:
    for row in range(len(weights)):
        own_weights = weights[row]
        for variable in range(len(points)):
            states = points[variable]
            mismatch_sum = 0.0
            square_sum = 0.0
            for column in range(row):
                gap = np.float64(states[row] - states[column])
                mismatch_sum += own_weights[column] * (gap != 0.0)
                square_sum += own_weights[column] * gap * gap
            mismatches[variable] += mismatch_sum
            squares[variable] += square_sum


def distance_gradient(points: np.ndarray, weights: np.ndarray) -> Metric:
    """The gradient in the metric of the sum over pairs of weights[t, u] * d(point t, point u)."""
    gradient = Metric(np.zeros(len(points)), np.zeros(len(points)))
    for variables in stretches(len(points), weights.size):
        _sum_by_variable(points[variables], weights, gradient.mismatch[variables], gradient.smoothness[variables])
    return gradient


@reordering
def _fill_ratios(
    points: np.ndarray, base: np.ndarray, variables: np.ndarray, states: np.ndarray, metric: Metric, ratios: np.ndarray
) -> None:
    for change in range(len(variables)):
        variable = variables[change]
        old = np.float64(base[variable])
        new = np.float64(states[change])
        seen = points[variable]
        own = ratios[change]
        nearer = math.exp(metric.mismatch[variable])
        further = 1.0 / nearer
        for column in range(len(own)):
            own[column] = nearer if seen[column] == new else further if seen[column] == old else 1.0
        smoothness = metric.smoothness[variable]
        if smoothness > 0.0:
            for column in range(len(own)):
                own[column] *= math.exp(smoothness * ((old - seen[column]) ** 2 - (new - seen[column]) ** 2))


def change_ratios(
    points: np.ndarray, base: np.ndarray, variables: np.ndarray, states: np.ndarray, metric: Metric
) -> np.ndarray:
    """By what factor the correlation of `base` with each point changes when a variable is set to a state.

    There is a row for each such change. The ratios of changes to different variables multiply.
    """
    ratios = np.empty((len(variables), points.shape[1]))
    _fill_ratios(points, base, variables, states, metric, ratios)
    return ratios
