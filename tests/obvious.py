"""Slow, obvious versions to test against, and random functions to test on."""

import itertools
import math
from collections import Counter

import numpy as np
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

from pgeda import ADF, Indicator


def random_adf(seed, n=6, terms=7, states=3, order=3, zeros=0.0, indicators=True):
    rng = np.random.default_rng(seed)
    sizes = np.full(n, 2) if states == 2 else rng.integers(1, states + 1, n)
    scopes = [rng.permutation(n)[: rng.integers(1, min(order, n) + 1)].tolist() for _ in range(terms)]
    tables = [
        Indicator(rng.integers(sizes[scope]).tolist(), rng.normal(), rng.normal())
        if indicators and rng.random() < 0.2
        else np.where(rng.random(sizes[scope]) < zeros, -np.inf, rng.normal(size=sizes[scope]))
        for scope in scopes
    ]
    return ADF(scopes, tables, sizes, constant=rng.normal())


def adfs(**fixed):
    options = {
        "n": st.integers(1, 7),
        "terms": st.integers(0, 9),
        "states": st.sampled_from([2, 3]),
        "zeros": st.sampled_from([0, 0.1]),
    }
    return st.builds(
        random_adf, st.integers(0, 10**6), **options | {key: st.just(value) for key, value in fixed.items()}
    )


def all_points(sizes):
    return np.array(list(itertools.product(*map(range, sizes))))


def value(function, x):
    total = function.terms.constant
    for scope, table in function:
        states = tuple(x[variable] for variable in scope)
        total += (
            (table.value if states == tuple(table.states) else table.otherwise)
            if isinstance(table, Indicator)
            else table[states]
        )
    return total


def values(function):
    return np.array([value(function, x) for x in all_points(function.cardinalities)])


def probabilities(function):
    logs = values(function)
    return np.exp(logs - logsumexp(logs))


def pgmpy_probabilities(model, names, sizes):
    """From the model's own tables, without pgeda."""
    factors = [cpd.to_factor() for cpd in model.cpds] if hasattr(model, "cpds") else model.factors
    points, weights = all_points(sizes), 1.0
    for factor in factors:
        weights = weights * factor.values[tuple(points[:, names.index(name)] for name in factor.variables)]
    return weights / weights.sum()


def fits(rows, expected, sizes):
    """Whether points pass a chi-square test against the probabilities of all points."""
    counts = np.bincount(np.ravel_multi_index(np.asarray(rows).T, sizes), minlength=len(expected))
    if counts[expected == 0].any():
        return False
    common = expected * len(rows) >= 5
    observed, wanted = (
        np.append(counts[common], counts[~common].sum()),
        np.append(expected[common], expected[~common].sum()) * len(rows),
    )
    return (
        common.sum() < 2
        or stats.chi2.sf(((observed - wanted) ** 2 / np.maximum(wanted, 3)).sum(), len(observed) - 1) > 1e-5
    )


def family_bic(x, child, parents, sizes, alpha):
    joint, given = (Counter(map(tuple, x[:, [*parents, child]].tolist())), Counter(map(tuple, x[:, parents].tolist())))
    likelihood = sum(count * math.log(count / given[key[:-1]]) for key, count in joint.items())
    return likelihood - alpha * math.log(len(x)) * (sizes[child] - 1) * math.prod(sizes[parent] for parent in parents)


class Counted:
    """A black box that lists the points it was asked for."""

    def __init__(self, function):
        self.function, self.points = function, []

    def __call__(self, x):
        self.points.append(tuple(x))
        return self.function(x)
