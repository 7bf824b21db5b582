"""Which variables of a function matter, and which interact: its analysis of variance over uniform points.

A function is the sum of uncorrelated parts, one for each scope, so the variances of the parts add up to its own.
"""

import math
from collections import defaultdict
from itertools import combinations

import numpy as np

from pgeda._core.pacing import interruptible
from pgeda._core.sets import parts_of
from pgeda.inference.sampling.penalties import softened
from pgeda.learning.functions.covariance import Metric, as_coordinates, correlations
from pgeda.learning.functions.gaussian_process import GaussianProcess
from pgeda.models.adf import ADF
from pgeda.models.tables import as_table

Shares = dict[tuple[int, ...], float]

_LONGEST_SCOPE = 12  # A term has a part for each subset. A longer clause varies on too few points to matter.
_MOST_PAIRED = 40  # Interactions are worked out among the variables that matter most...
_MOST_IN_TRIPLES = 12  # ...and each costs points^2.
_MOST_AVERAGED_STATES = 1024  # Evenly spaced ones stand for all the states of a larger variable.


def shares_of_terms(function: ADF) -> Shares:
    """Exactly, with each forbidden entry taken as its term's lowest allowed one."""
    terms = softened(function.terms, 0.0)
    unit = float(np.abs(terms.values).max(initial=0)) or 1.0
    sizes = function.cardinalities
    parts: dict[tuple[int, ...], np.ndarray] = defaultdict(lambda: np.zeros(()))
    for scope, term in interruptible(ADF.from_terms(function.variables, terms)):
        if len(scope) > _LONGEST_SCOPE:
            continue
        table = as_table(term, sizes[list(scope)].tolist()).transpose(np.argsort(scope)) / unit
        members = sorted(scope)
        for axes in parts_of(range(len(members))):
            part = table.mean(axis=tuple(set(range(len(members))) - set(axes)))
            for axis in range(len(axes)):
                part = part - part.mean(axis=axis, keepdims=True)
            key = tuple(members[axis] for axis in axes)
            parts[key] = parts[key] + part
    variances = {scope: float(np.square(part).mean()) for scope, part in parts.items()}
    total = math.fsum(variances.values())
    return {scope: variance / total for scope, variance in variances.items()} if total else {}


def _moments(process: GaussianProcess, variable: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Of a variable's factor in the correlation with each point, over its states: means and relative covariances."""
    states = np.linspace(0, size - 1, min(size, _MOST_AVERAGED_STATES)).round()
    own = slice(variable, variable + 1)
    metric = Metric(process.metric.mismatch[own], process.metric.smoothness[own])
    factors = correlations(as_coordinates(states[None]), process.points[own], metric)
    means = factors.mean(axis=0)
    deviations = factors / means - 1
    return means, deviations.T @ deviations / len(states)


def shares_of_posterior(process: GaussianProcess, weights: np.ndarray, sizes: np.ndarray) -> Shares:
    """Of the posterior mean, in closed form: all single variables, and the pairs and triples that can matter."""
    variables = list(enumerate(sizes.tolist()))
    scaled = weights.copy()
    product = np.ones((len(weights),) * 2)
    for variable, size in interruptible(variables):
        means, covariances = _moments(process, variable, size)
        scaled *= means
        product *= 1 + covariances
    outer = np.outer(scaled, scaled)
    total = float((outer * (product - 1)).sum())
    if not total > 0:
        return {}

    shares: Shares = {}
    involvement = np.zeros(len(sizes))  # The variance of all the parts that have a variable.
    for variable, size in interruptible(variables):
        _, covariances = _moments(process, variable, size)
        shares[variable,] = float((outer * covariances).sum()) / total
        involvement[variable] = (outer * product * covariances / (1 + covariances)).sum()
    leading = np.argsort(-involvement, kind="stable")[:_MOST_PAIRED].tolist()
    covariances_of = {variable: _moments(process, variable, sizes[variable])[1] for variable in leading}
    for first, second in combinations(sorted(leading), 2):
        shares[first, second] = float(np.vdot(outer * covariances_of[first], covariances_of[second])) / total
    for first, second, third in combinations(sorted(leading[:_MOST_IN_TRIPLES]), 3):
        pair = outer * covariances_of[first] * covariances_of[second]
        shares[first, second, third] = float(np.vdot(pair, covariances_of[third])) / total
    return shares
