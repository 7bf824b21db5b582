"""Intervals, scaling exponents and a rank test for repeated runs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from pgeda._core.checks import real_number, whole_number
from pgeda._core.errors import InputError

# The bootstrap draws 2,000 resamples, in batches that keep the memory small.
_BATCHES = 20
_RESAMPLES_PER_BATCH = 100


class Interval(NamedTuple):
    """An estimate with its confidence interval.

    Attributes
    ----------
    value : float
        The estimate.
    low, high : float
        The ends of the interval.
    """

    value: float
    low: float
    high: float


class RankTest(NamedTuple):
    """What `rank_test` found.

    Attributes
    ----------
    superiority : float
        The chance that a value of the first group is below one of the second, ties counting half.
    p_value : float
        Of the hypothesis that the groups are alike.
    """

    superiority: float
    p_value: float


def wilson_interval(successes: int, runs: int, confidence: float = 0.95) -> Interval:
    """A success rate with Wilson's interval.

    Parameters
    ----------
    successes, runs : int
        How many runs succeeded, and of how many.
    confidence : float
        The interval's level.

    Returns
    -------
    Interval
        The rate as `value`, between `low` and `high`.

    Examples
    --------
    >>> from pgeda import wilson_interval
    >>> [round(number, 2) for number in wilson_interval(18, 20)]
    [0.9, 0.7, 0.97]
    """
    test = stats.binomtest(whole_number("successes", successes, 0), whole_number("runs", runs))
    low, high = test.proportion_ci(real_number("confidence", confidence, 0, 1), "wilson")
    return Interval(successes / runs, float(low), float(high))


def bootstrap_interval(values: Sequence[float], confidence: float = 0.95, seed: int | None = 0) -> Interval:
    """A mean with its percentile bootstrap interval.

    Parameters
    ----------
    values : sequence of float
        One for each run.
    confidence : float
        The interval's level.
    seed : int or None
        Of the resampling.

    Returns
    -------
    Interval
        The mean as `value`, between `low` and `high`. What too few or infinite values leave undefined is NaN.

    Examples
    --------
    >>> from pgeda import bootstrap_interval
    >>> bootstrap_interval([1, 3])
    Interval(value=2.0, low=1.0, high=3.0)
    """
    array = np.asarray(values, float)
    if len(array) < 2 or not np.isfinite(array).all():
        mean = sum(array.tolist()) / len(array) if len(array) else math.nan
        return Interval(mean, math.nan, math.nan)
    tail = (1 - real_number("confidence", confidence, 0, 1)) / 2
    rng = np.random.default_rng(seed)
    means = [rng.choice(array, (_RESAMPLES_PER_BATCH, len(array))).mean(axis=1) for _ in range(_BATCHES)]
    low, high = np.quantile(means, [tail, 1 - tail]).tolist()
    return Interval(float(array.mean()), low, high)


def scaling_exponent(sizes: Sequence[float], costs: Sequence[float], confidence: float = 0.95) -> Interval:
    """The b of cost = a * size^b, by least squares on the logs, with its t interval.

    Parameters
    ----------
    sizes, costs : sequence of float
        Positive numbers, a cost for each size.
    confidence : float
        The interval's level.

    Returns
    -------
    Interval
        The exponent as `value`, between `low` and `high`.

    Examples
    --------
    >>> from pgeda import scaling_exponent
    >>> round(scaling_exponent([10, 20, 40], [300, 1200, 4800]).value, 6)
    2.0
    """
    if len(sizes) != len(costs) or len(set(sizes)) < 2 or not min(*sizes, *costs) > 0:
        raise InputError("a scaling exponent needs one positive cost for each of at least two positive sizes")
    fit = stats.linregress(np.log(sizes), np.log(costs))
    margin = fit.stderr * stats.t.ppf((1 + confidence) / 2, len(sizes) - 2)
    return Interval(float(fit.slope), float(fit.slope - margin), float(fit.slope + margin))


def rank_test(first: Sequence[float], second: Sequence[float]) -> RankTest:
    """The two-sided Mann-Whitney test.

    Parameters
    ----------
    first, second : sequence of float
        The costs of two groups of runs. Give a run that failed the cost `inf`.

    Returns
    -------
    RankTest
        `superiority`, the chance that a cost of the first group is the lower with ties counting half, and `p_value`.

    Examples
    --------
    >>> from pgeda import rank_test
    >>> rank_test([1, 2, 3], [4, 5, float("inf")]).superiority
    1.0
    """
    if not len(first) or not len(second):
        raise InputError("a rank test needs at least one value in each group")
    test = stats.mannwhitneyu(second, first)
    superiority = float(test.statistic) / (len(first) * len(second))
    p_value = 1.0 if math.isnan(test.pvalue) else float(test.pvalue)  # It is NaN when all values tie.
    return RankTest(superiority, p_value)
