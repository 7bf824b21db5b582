"""Gibbs updates for bits, on the function written as a polynomial.

A bit's log-odds are beta times its field, f(bit = 1) - f(bit = 0). The chains are the
innermost loop, in float32, so one instruction serves many of them.
"""

import math
from collections.abc import Iterator

import numpy as np

from pgeda._core import pacing
from pgeda._core.arrays import offsets
from pgeda._core.compiled import inlined, reordering
from pgeda._core.streams import lane_bits, random_word
from pgeda._core.vector_math import is_drawn, logistic_noise
from pgeda.inference.sampling.fields import NEIGHBOURS_AT_ONCE, Fields

_FEWEST_LANES = 8  # Fewer chains would leave most of each vector empty, so they run one by one.
_LINE_BYTES = 64
_LINE_FLOATS = 16
_LARGEST_BETA = 1e30  # Times a field of at most 1, it is still a float32.
_LOOKUPS_PER_TURN = 2**24  # Chains that run one by one take turns this long. A change would alter seeded results.

# The cost of a sweep in one lane, in table look-ups.
_WORK_PER_BIT = 0.5
_WORK_PER_NEIGHBOUR = 0.035
_WORK_PER_LITERAL = 0.12

# These only decide where calls are cut, and allow for rows that miss the cache.
_COLD_WORK_PER_ROW = 0.5
_COLD_WORK_PER_COPY = 2


@inlined
def _add_products(fields: Fields, variable: int, bits: np.ndarray, field: np.ndarray, partial: np.ndarray) -> None:
    """Each product has a first and a last literal. Only those with more need the row `partial`."""
    for product in range(fields.product_start[variable], fields.product_start[variable + 1]):
        first = np.int64(fields.literal_start[product])
        last = np.int64(fields.literal_start[product + np.uint64(1)]) - 1
        coefficient = fields.coefficients[product]
        head = bits[fields.literals[first]]
        head_negated = fields.negated[first]
        for literal in range(first + 1, last):
            row = bits[fields.literals[literal]]
            negated = fields.negated[literal]
            if literal == first + 1:
                for lane in range(len(field)):
                    partial[lane] = (head[lane] - head_negated) * (row[lane] - negated)
            else:
                for lane in range(len(field)):
                    partial[lane] *= row[lane] - negated
        if last > first + 1:
            head = partial
            head_negated = np.float32(0)
        row = bits[fields.literals[last]]
        negated = fields.negated[last]
        for lane in range(len(field)):
            field[lane] += coefficient * abs((head[lane] - head_negated) * (row[lane] - negated))


@inlined
def find_field(fields: Fields, variable: int, bits: np.ndarray, field: np.ndarray, partial: np.ndarray) -> None:
    """Write a bit's field in each lane. `partial` is scratch."""
    start = np.int64(fields.neighbour_start[variable])
    bias = fields.bias[variable]
    for at in range(start, np.int64(fields.neighbour_start[variable + 1]), NEIGHBOURS_AT_ONCE):
        near = fields.neighbours[at:]
        weight = fields.weights[at:]
        # As tuples they stay in registers, where writes to `field` cannot change them.
        rows = (bits[near[0]], bits[near[1]], bits[near[2]], bits[near[3]])
        by = (weight[0], weight[1], weight[2], weight[3])
        for lane in range(len(field)):
            pull = by[0] * rows[0][lane] + by[1] * rows[1][lane] + by[2] * rows[2][lane] + by[3] * rows[3][lane]
            field[lane] = pull + (bias if at == start else field[lane])
    _add_products(fields, variable, bits, field, partial)


@reordering
def _sweep_lanes(
    fields: Fields,
    order: np.ndarray,
    bits: np.ndarray,
    betas: np.ndarray,
    sweeps: int,
    stream: np.ndarray,
    field: np.ndarray,
    partial: np.ndarray,
    random_bits: np.ndarray,
) -> None:
    """`bits` has a row for each variable and a lane for each chain. `betas` are over ln 2."""
    lanes = len(field)
    for _ in range(sweeps):
        for variable in order:
            find_field(fields, variable, bits, field, partial)
            own = bits[variable]
            key = random_word(stream)
            for lane in range(lanes):  # A loop of its own: one long chain of operations would stall the CPU.
                random_bits[lane] = lane_bits(key, np.int32(lane))
            for lane in range(lanes):
                own[lane] = np.float32(is_drawn(betas[lane] * field[lane], random_bits[lane]))


@reordering
def _sweep_chain(
    fields: Fields,
    order: np.ndarray,
    bits: np.ndarray,
    beta: np.float32,
    sweeps: int,
    stream: np.ndarray,
    noise: np.ndarray,
) -> None:
    """For one chain only the noise vectorizes, over the bits of a sweep."""
    near = fields.neighbours
    weight = fields.weights
    # Unsigned indices spare numba its check for negative ones.
    one = np.uint64(1)
    two = np.uint64(2)
    three = np.uint64(3)
    for _ in range(sweeps):
        key = random_word(stream)
        for step in range(len(noise)):
            noise[step] = logistic_noise(lane_bits(key, np.int32(step)))
        for step in range(len(noise)):
            variable = order[step]
            field = fields.bias[variable]
            at = fields.neighbour_start[variable]
            while at < fields.neighbour_start[variable + one]:
                field += weight[at] * bits[near[at]] + weight[at + one] * bits[near[at + one]]
                field += weight[at + two] * bits[near[at + two]] + weight[at + three] * bits[near[at + three]]
                at += np.uint64(NEIGHBOURS_AT_ONCE)
            if len(fields.coefficients):
                for product in range(fields.product_start[variable], fields.product_start[variable + one]):
                    value = np.float32(1)
                    for literal in range(fields.literal_start[product], fields.literal_start[product + one]):
                        value *= bits[fields.literals[literal]] - fields.negated[literal]
                    field += fields.coefficients[product] * abs(value)
            bits[variable] = np.float32(beta * field > noise[step])


def aligned_rows(rows: int, lanes: int) -> np.ndarray:
    """float32 that starts on a cache line: a vector that straddles two costs double."""
    buffer = np.empty(rows * lanes + _LINE_FLOATS, np.float32)
    skipped = (-buffer.ctypes.data % _LINE_BYTES) // buffer.itemsize
    return buffer[skipped : skipped + rows * lanes].reshape(rows, lanes)


def sweep_work(fields: Fields, bits: int) -> float:
    """The cost in one lane of a sweep over so many bits."""
    return (
        _WORK_PER_BIT * bits
        + _WORK_PER_NEIGHBOUR * len(fields.neighbours)
        + _WORK_PER_LITERAL * len(fields.literals)
        + 1
    )


class BinarySweeper:
    """Sweeps that update the bits in `order`, given the fields of f / unit."""

    def __init__(self, fields: Fields, order: np.ndarray, unit: float, lookups_per_sweep: int) -> None:
        self._fields = fields
        self._order = order.astype(np.uint32)
        self._unit = unit
        self._sweeps_per_turn = max(_LOOKUPS_PER_TURN // lookups_per_sweep, 1)
        self.work_per_lane = sweep_work(fields, len(order))
        rows_read = np.diff(fields.neighbour_start + fields.literal_start[fields.product_start])
        self._work_start = offsets(np.ceil(_COLD_WORK_PER_ROW * rows_read[order]).astype(np.int64))

    def run(self, points: np.ndarray, betas: np.ndarray, sweeps: int, stream: np.ndarray) -> None:
        next(self.runs(points, betas, sweeps, stream))

    def runs(self, points: np.ndarray, betas: np.ndarray, sweeps: int, stream: np.ndarray) -> Iterator[None]:
        """Endless runs of so many sweeps, which share one set-up. Nothing else may change the points in between."""
        scaled_betas = np.minimum(betas * self._unit, _LARGEST_BETA)
        if points.shape[1] < _FEWEST_LANES:
            return self._runs_one_by_one(points, scaled_betas, sweeps, stream)
        return self._runs_in_lanes(points, scaled_betas, sweeps, stream)

    def _runs_one_by_one(
        self, points: np.ndarray, betas: np.ndarray, sweeps: int, stream: np.ndarray
    ) -> Iterator[None]:
        noise = np.empty(len(self._order), np.float32)
        rows = points.T.astype(np.float32, order="C")
        chains = list(zip(rows, betas.astype(np.float32)))
        while True:
            for done in range(0, sweeps, self._sweeps_per_turn):
                turn = min(self._sweeps_per_turn, sweeps - done)
                for bits, beta in chains:
                    pacing.check_interruption()
                    _sweep_chain(self._fields, self._order, bits, beta, turn, stream, noise)
            points[:] = rows.T
            yield

    def _runs_in_lanes(self, points: np.ndarray, betas: np.ndarray, sweeps: int, stream: np.ndarray) -> Iterator[None]:
        n, chains = points.shape
        lanes = math.ceil(chains / _LINE_FLOATS) * _LINE_FLOATS
        rows = aligned_rows(n + 4, lanes)
        bits = rows[:n]
        rows[n:] = 0
        lane_betas, field, partial, noise = rows[n:]
        lane_betas[:chains] = betas / np.log(2)
        random_bits = noise.view(np.int32)

        for part in pacing.stretches(n, _COLD_WORK_PER_COPY * lanes):
            bits[part, :chains] = points[part]
            bits[part, chains:] = 0
        while True:
            for passes, part in pacing.passes_in_parts(sweeps, self._work_start, lanes):
                order = self._order[part]
                _sweep_lanes(self._fields, order, bits, lane_betas, len(passes), stream, field, partial, random_bits)
            for part in pacing.stretches(n, _COLD_WORK_PER_COPY * lanes):
                points[part] = bits[part, :chains]
            yield
