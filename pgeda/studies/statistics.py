"""Intervals, scaling exponents and a rank test for repeated runs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from pgeda.models.errors import InputError
from pgeda.models.limits import real_number, whole_number


class Interval(NamedTuple):
    """An estimate with the ends of its confidence interval."""

    value: float
    low: float
    high: float


class RankTest(NamedTuple):
    """`superiority` is the chance that a value of the first group is below one of the second, ties counting half."""

    superiority: float
    p_value: float


def wilson_interval(successes: int, runs: int, confidence: float = 0.95) -> Interval:
    """A success rate with Wilson's interval."""
    test = stats.binomtest(whole_number("successes", successes, 0), whole_number("runs", runs))
    return Interval(
        successes / runs, *map(float, test.proportion_ci(real_number("confidence", confidence, 0, 1), "wilson"))
    )


def bootstrap_interval(values: Sequence[float], confidence: float = 0.95, seed: int | None = 0) -> Interval:
    """A mean with its percentile bootstrap interval. What too few values leave undefined is NaN."""
    array = np.asarray(values, float)
    if len(array) < 2:
        return Interval(float(array[0]) if len(array) else math.nan, math.nan, math.nan)
    rng, tail = np.random.default_rng(seed), (1 - real_number("confidence", confidence, 0, 1)) / 2
    means = np.concatenate([rng.choice(array, (100, len(array))).mean(axis=1) for _ in range(20)])
    return Interval(float(array.mean()), *np.quantile(means, [tail, 1 - tail]).tolist())


def scaling_exponent(sizes: Sequence[float], costs: Sequence[float], confidence: float = 0.95) -> Interval:
    """The b of cost = a * size^b, by least squares on the logs, with its t interval."""
    if len(sizes) != len(costs) or len(set(sizes)) < 2 or not min(*sizes, *costs) > 0:
        raise InputError("a scaling exponent needs one positive cost for each of at least two positive sizes")
    fit = stats.linregress(np.log(sizes), np.log(costs))
    margin = fit.stderr * stats.t.ppf((1 + confidence) / 2, len(sizes) - 2)
    return Interval(float(fit.slope), float(fit.slope - margin), float(fit.slope + margin))


def rank_test(first: Sequence[float], second: Sequence[float]) -> RankTest:
    """The two-sided Mann-Whitney test. Give a run that failed the cost `inf`."""
    if not len(first) or not len(second):
        raise InputError("a rank test needs at least one value in each group")
    test = stats.mannwhitneyu(second, first)
    return RankTest(float(test.statistic) / (len(first) * len(second)), float(np.nan_to_num(test.pvalue, nan=1.0)))
