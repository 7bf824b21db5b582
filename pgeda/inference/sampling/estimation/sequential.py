"""The path of sequential Monte Carlo over the variables, guided by mini-bucket messages.

The variables are drawn in the reverse of the order of elimination, each in proportion to exp(the sum of its bucket's
inputs). A particle's weight is multiplied by the sum of those exponentials, over exp(the bucket's messages).
That ratio is 1 where the bucket was exact. Particles are resampled when their weights grow uneven. A run ends with one
of its particles, whose weight is the run's estimate of Z. It needs no moves, so zeros and cold do not stop it.

Backwards from a point, one particle is held to that point throughout (conditional SMC, Andrieu et al. 2010).
"""

from typing import NamedTuple

import numpy as np

from pgeda._core import pacing
from pgeda._core.compiled import allocating, inner, inner_allocating, kernel
from pgeda._core.streams import random_stream, uniform
from pgeda._core.vector_math import exp_of_negative, log_of_positive
from pgeda.inference.exact.links import Linked
from pgeda.inference.exact.mini_buckets import MiniBuckets, mini_buckets
from pgeda.inference.exact.orders import positions_in
from pgeda.inference.sampling.estimation.annealing import Weighted
from pgeda.inference.weights import exponentiate
from pgeda.models.terms import Terms, fold_variable, term_of_slot

_LEAST_EFFECTIVE_SHARE = 0.5  # The usual bar for resampling.
_FEWEST_PARTICLES = 16  # One vector.
_MOST_PARTICLE_STATES = 2**24  # Each takes six bytes, with its ancestor.

# The cost for one particle, in table look-ups.
_WORK_PER_STATE = 6
_WORK_PER_FACTOR = 3
_WORK_PER_SLOT = 0.4


class _Particles(NamedTuple):
    """`states` follows the resampling while a variable is still read. `drawn` and `ancestors` keep the past."""

    states: np.ndarray
    drawn: np.ndarray
    ancestors: np.ndarray
    is_resampled: np.ndarray
    log_weights: np.ndarray


@inner
def _find_entries(factors: Terms, factor: int, skipped: int, states: np.ndarray, entries: np.ndarray) -> int:
    """Each particle's entry of a factor at state 0 of the `skipped` variable, whose stride is returned."""
    entries[:] = 0
    stride = 0
    for slot in range(factors.scope_start[factor], factors.scope_start[factor + 1]):
        if factors.scope[slot] == skipped:
            stride = factors.stride[slot]
        else:
            fold_variable(False, factors.stride[slot], states[factors.scope[slot]], entries)
    return stride


@inner_allocating
def _draw_variable(plan: MiniBuckets, bucket: int, particles: _Particles, stream: np.ndarray) -> None:
    factors = plan.factors
    variable = plan.buckets.variable[bucket]
    log_weights = particles.log_weights
    lanes = len(log_weights)
    entries = np.empty(lanes, np.uint32)
    table = np.zeros((factors.cardinalities[variable], lanes), np.float64)
    for factor in plan.buckets.inputs[plan.buckets.input_start[bucket] : plan.buckets.input_start[bucket + 1]]:
        stride = _find_entries(factors, factor, variable, particles.states, entries)
        for state in range(len(table)):
            source = factors.values[factors.table_start[factor] + state * stride :]
            for lane in range(lanes):
                table[state, lane] += source[entries[lane]]
    for message in range(plan.sent_start[bucket], plan.sent_start[bucket + 1]):
        _find_entries(factors, message, variable, particles.states, entries)
        source = factors.values[factors.table_start[message] :]
        for lane in range(lanes):
            sent = source[entries[lane]]
            log_weights[lane] = log_weights[lane] - sent if sent > -np.inf else -np.inf

    top = np.empty(lanes, np.float64)
    total = np.empty(lanes, np.float64)
    exponentiate(table, top, total)
    for lane in range(lanes):
        log_weights[lane] += top[lane] + log_of_positive(total[lane] if total[lane] > 1.0 else 1.0)
    for lane in range(lanes):
        total[lane] *= uniform(stream)
    picked = particles.states[variable]
    picked[:] = 0
    for state in range(len(table) - 1):
        for lane in range(lanes):
            total[lane] -= table[state, lane]
            picked[lane] += total[lane] >= 0


@inner
def _first_above(running: np.ndarray, threshold: float) -> int:
    low = 0
    span = len(running)
    while span > 1:
        half = span // 2
        low += half * (running[low + half - 1] <= threshold)
        span -= half
    return low


@allocating
def _advance(
    plan: MiniBuckets,
    last_reader: np.ndarray,
    schedule: np.ndarray,
    particles: _Particles,
    held: np.ndarray,
    stream: np.ndarray,
) -> None:
    """Draw the variables of some buckets. Particle 0 follows `held`, unless that is empty."""
    log_weights = particles.log_weights
    lanes = len(log_weights)
    weights = np.empty(lanes, np.float64)
    copied = np.empty(lanes, particles.states.dtype)
    for bucket in schedule:
        variable = plan.buckets.variable[bucket]
        _draw_variable(plan, bucket, particles, stream)
        if len(held):
            particles.states[variable, 0] = held[variable]
        top = -np.inf
        for lane in range(lanes):
            particles.drawn[bucket, lane] = particles.states[variable, lane]
            top = max(top, log_weights[lane])
        for lane in range(lanes):
            weights[lane] = exp_of_negative(log_weights[lane] - top)
        total = 0.0
        squares = 0.0
        for lane in range(lanes):
            squares += weights[lane] * weights[lane]
            total += weights[lane]
            weights[lane] = total
        # The last bucket always resamples, so that any particle is the run's point and has its weight.
        is_due = bucket == 0 or total * total < _LEAST_EFFECTIVE_SHARE * lanes * squares
        particles.is_resampled[bucket] = is_due and total > 0
        if not particles.is_resampled[bucket]:
            continue
        ancestors = particles.ancestors[bucket]
        for lane in range(lanes):
            ancestors[lane] = _first_above(weights, uniform(stream) * total)
        if len(held):
            ancestors[0] = 0
        log_weights[:] = top + log_of_positive(total / lanes)
        for earlier in range(bucket, len(last_reader)):
            if last_reader[earlier] < bucket:
                row = particles.states[plan.buckets.variable[earlier]]
                for lane in range(lanes):
                    copied[lane] = row[ancestors[lane]]
                for lane in range(lanes):
                    row[lane] = copied[lane]


@kernel
def _trace(order: np.ndarray, particles: _Particles, point: np.ndarray) -> None:
    """The whole of particle 0, from its ancestors."""
    lane = 0
    for bucket in range(len(order)):
        if particles.is_resampled[bucket]:
            lane = particles.ancestors[bucket, lane]
        point[order[bucket]] = particles.drawn[bucket, lane]


class Guide:
    """The mini-buckets of a function without a constant, and what the runs on them share."""

    def __init__(self, terms: Terms, max_width: int | None) -> None:
        self.linked = Linked(terms)
        self.plan = mini_buckets(self.linked.terms, max_width)
        factors, buckets, sent_start, _ = self.plan
        n = len(buckets.variable)
        reader = np.empty(len(factors.is_indicator), np.int64)
        reader[buckets.inputs] = np.arange(n + 1).repeat(np.diff(buckets.input_start))
        reader[buckets.first_message :] = np.arange(n).repeat(np.diff(sent_start))
        self.last_reader = np.arange(n)  # For each bucket, the last one to be drawn that reads its variable.
        np.minimum.at(self.last_reader, positions_in(buckets.variable)[factors.scope], reader[term_of_slot(factors)])
        scalars = buckets.inputs[buckets.input_start[-2] :]
        self.first_log_weight = float(factors.values[factors.table_start[scalars]].sum())
        self.work_per_particle = float(
            _WORK_PER_STATE * factors.cardinalities.sum()
            + _WORK_PER_FACTOR * len(factors.is_indicator)
            + 2 * _WORK_PER_SLOT * len(factors.scope)
        )


class SequentialPath:
    """Each run has as many particles as `work` pays for."""

    def __init__(self, guide: Guide, work: float, dtype: type, rng: np.random.Generator) -> None:
        self._guide = guide
        self._dtype = dtype
        self._stream = random_stream(rng)
        n = len(guide.last_reader)
        lanes = max(int(min(work / guide.work_per_particle, _MOST_PARTICLE_STATES / n)), _FEWEST_PARTICLES)
        self._particles = _Particles(
            states=np.zeros((n, lanes), dtype),
            drawn=np.empty((n, lanes), dtype),
            ancestors=np.empty((n, lanes), np.uint32),
            is_resampled=np.empty(n, bool),
            log_weights=np.empty(lanes),
        )

    def _run(self, held: np.ndarray) -> float:
        guide = self._guide
        n, lanes = self._particles.states.shape
        self._particles.log_weights[:] = guide.first_log_weight
        last_first = np.arange(n - 1, -1, -1)
        for part in pacing.stretches(n, lanes * guide.work_per_particle / n):
            _advance(guide.plan, guide.last_reader, last_first[part], self._particles, held, self._stream)
        return float(self._particles.log_weights[0])

    def forward(self, count: int) -> Weighted:
        order = self._guide.plan.buckets.variable
        rows: np.ndarray = np.empty((count, len(order)), self._dtype)
        log_weights = np.empty(count)
        for run, point in enumerate(rows):
            log_weights[run] = self._run(point[:0])
            _trace(order, self._particles, point)
        return Weighted(rows.T[: self._guide.linked.n].copy(), log_weights)

    def backward(self, points: np.ndarray) -> np.ndarray:
        return np.array([self._run(point.copy()) for point in self._guide.linked.with_links(points).T])
