"""Fitting factors by the ratio of observed to expected counts, pooled over the assignments of their blankets.

For a factor on the scope S, let O(d) count the points with the states d on S, and let

    E(d) = sum over the points x of p(d | x outside S)

be the count that the present model p expects. A step multiplies the factor by (O(d) + prior) / (E(d) + prior), and a
pass takes a step for each factor in turn. This is iterative proportional fitting, but E needs no inference.

From factors of 1, in an order with the running intersection property, one pass gives the maximum of the likelihood.
A factor that closes a loop gets only the dependence that the others leave unexplained, and later passes share it out.
Those see a point only beside its neighbours, so they cannot correct the weights of modes that lie far apart.
"""

import math
from typing import NamedTuple

import numpy as np

from pgeda._core.compiled import inner, reordering
from pgeda._core.pacing import stretches
from pgeda.inference.sampling.table_updates import add_term
from pgeda.inference.weights import exponentiate
from pgeda.learning.counts.sample import Sample
from pgeda.models.terms import Incidence, Terms, fold_variable, incidence

LEAST_PRIOR = 1e-6  # Without a prior, a state that no point has would be forbidden.
_MOST_LANES = 512  # Points in a batch. A small factor's conditional tables then stay in the first-level cache.
_WORK_PER_ENTRY = 4  # Its exponential and its sums, in each lane and beside one look-up for each term.


class _Fit(NamedTuple):
    """The points in batches of equal size, the counts of the factor whose turn it is, and scratch space."""

    points: np.ndarray  # By batch, variable and lane.
    weights: np.ndarray  # By batch and lane. The last batch is filled up with zeros.
    priors: np.ndarray  # Of each term.
    is_set: np.ndarray  # A term that is still 0 need not be read.
    observed: np.ndarray
    expected: np.ndarray
    block_stride: np.ndarray  # Of each variable, and 0 outside the factor.
    added_at: np.ndarray  # The last step that read each term.
    conditionals: np.ndarray
    entries: np.ndarray
    shares: np.ndarray
    totals: np.ndarray


@inner
def _set_conditionals(terms: Terms, near: Incidence, fit: _Fit, term: int, points: np.ndarray, step: int) -> None:
    """For each lane, weigh the term's entries given the other variables. `totals` gets the sums of the weights."""
    table = fit.conditionals[: terms.table_start[term + 1] - terms.table_start[term]]
    for entry in range(len(table)):
        for lane in range(table.shape[1]):
            table[entry, lane] = 0.0
    slots = range(terms.scope_start[term], terms.scope_start[term + 1])
    for slot in slots:
        fit.block_stride[terms.scope[slot]] = terms.stride[slot]
    for slot in slots:
        member = terms.scope[slot]
        for other in near.term[near.start[member] : near.start[member + 1]]:
            if fit.is_set[other] and fit.added_at[other] != step:
                fit.added_at[other] = step
                add_term(terms, other, fit.block_stride, points, fit.entries, table)
    for slot in slots:
        fit.block_stride[terms.scope[slot]] = 0
    exponentiate(table, fit.shares, fit.totals)


@reordering
def _scale(terms: Terms, near: Incidence, fit: _Fit, first_step: int, stop_step: int) -> None:
    """Each step counts one batch for one term. After its last batch the term is rescaled."""
    batches, _, lanes = fit.points.shape
    for step in range(first_step, stop_step):
        batch = step % batches
        term = step // batches % len(fit.priors)
        values = terms.values[terms.table_start[term] : terms.table_start[term + 1]]
        points = fit.points[batch]
        weights = fit.weights[batch]

        _set_conditionals(terms, near, fit, term, points, step)
        for lane in range(lanes):
            fit.shares[lane] = weights[lane] / fit.totals[lane]
            fit.entries[lane] = 0
        for entry in range(len(values)):
            expected = 0.0
            for lane in range(lanes):
                expected += fit.conditionals[entry, lane] * fit.shares[lane]
            fit.expected[entry] += expected
        for slot in range(terms.scope_start[term], terms.scope_start[term + 1]):
            fold_variable(terms.is_indicator[term], terms.stride[slot], points[terms.scope[slot]], fit.entries)
        for lane in range(lanes):
            fit.observed[fit.entries[lane]] += weights[lane]

        if batch == batches - 1:
            prior = fit.priors[term]
            for entry in range(len(values)):
                values[entry] += math.log((fit.observed[entry] + prior) / (fit.expected[entry] + prior))
                fit.observed[entry] = 0.0
                fit.expected[entry] = 0.0
            fit.is_set[term] = True


def _in_batches(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The points and their weights, which add up to the effective sample size."""
    n, size = sample.points.shape
    batches = math.ceil(size / _MOST_LANES)
    lanes = math.ceil(size / batches)
    points = np.zeros((batches, n, lanes), sample.points.dtype)
    for batch in range(batches):
        own = sample.points[:, batch * lanes : (batch + 1) * lanes]
        points[batch, :, : own.shape[1]] = own
    weights = np.zeros(batches * lanes)
    weights[:size] = 1.0 if sample.weights is None else sample.weights
    return points, sample.effective_share * weights.reshape(batches, lanes)


def scaled_to_counts(terms: Terms, sample: Sample, priors: np.ndarray, passes: int) -> Terms:
    """Finite tables after so many passes in their order. `priors` has, for each, what is added to its counts."""
    count = len(terms.is_indicator)
    if not count:
        return terms
    terms = terms._replace(values=terms.values.copy())
    near = incidence(terms)
    points, weights = _in_batches(sample)
    batches, n, lanes = points.shape
    table_sizes = np.diff(terms.table_start)
    largest = table_sizes.max()
    fit = _Fit(
        points=points,
        weights=weights,
        priors=priors,
        is_set=np.logical_or.reduceat(terms.values != 0, terms.table_start[:-1]),
        observed=np.zeros(largest),
        expected=np.zeros(largest),
        block_stride=np.zeros(n, np.int64),
        added_at=np.full(count, -1),
        conditionals=np.empty((largest, lanes)),
        entries=np.empty(lanes, np.uint32),
        shares=np.empty(lanes),
        totals=np.empty(lanes),
    )
    terms_near = np.add.reduceat(np.diff(near.start)[terms.scope], terms.scope_start[:-1])
    most_work = lanes * (table_sizes * (terms_near + _WORK_PER_ENTRY)).max()
    for steps in stretches(passes * count * batches, most_work):
        _scale(terms, near, fit, steps.start, steps.stop)
    return terms
