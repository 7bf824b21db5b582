"""The passes of bucket elimination in log space.

A bucket's table has its own variable as the slowest axis, then its separator. It is never stored: the fastest
axes form a block of lanes, and each block is summed from the bucket's inputs and reduced at once. The inputs are
terms and messages, and all of them live in one array, the arena.
"""

from typing import NamedTuple

import numpy as np

from pgeda._core.compiled import allocating, inlined, inner, inner_allocating, kernel
from pgeda._core.streams import fill_random
from pgeda._core.vector_math import exp_of_negative, log_of_positive

_BLOCK = 512
_CONSTANT, _CONTIGUOUS, _SCATTERED = 0, 1, 2


class Buckets(NamedTuple):
    """Factor f covers scope[scope_start[f]:scope_start[f + 1]]. The terms come first, then bucket i's message."""

    cardinalities: np.ndarray
    variable: np.ndarray
    input_start: np.ndarray
    inputs: np.ndarray
    scope_start: np.ndarray
    scope: np.ndarray
    stride: np.ndarray
    first_message: int


class _Layout(NamedTuple):
    """How one bucket's blocks map to each of its inputs."""

    blocks: int
    outer_sizes: np.ndarray
    strides: np.ndarray  # For each input: along the bucket's variable, then along each axis of the separator.
    lane_offsets: np.ndarray
    pattern: np.ndarray


@inner_allocating
def _layout(buckets: Buckets, bucket: int) -> _Layout:
    message = buckets.first_message + bucket
    separator = buckets.scope[buckets.scope_start[message] : buckets.scope_start[message + 1]]
    inputs = buckets.inputs[buckets.input_start[bucket] : buckets.input_start[bucket + 1]]
    outer, lanes, blocks = len(separator), 1, 1
    while outer > 0 and (lanes == 1 or lanes * buckets.cardinalities[separator[outer - 1]] <= _BLOCK):
        outer -= 1
        lanes *= buckets.cardinalities[separator[outer]]
    outer_sizes = np.empty(outer, np.int64)
    for axis in range(outer):
        outer_sizes[axis] = buckets.cardinalities[separator[axis]]
        blocks *= outer_sizes[axis]
    strides = np.empty((len(inputs), len(separator) + 1), np.int64)
    lane_offsets, pattern = np.empty((len(inputs), lanes), np.uint32), np.empty(len(inputs), np.int64)
    for place, factor in enumerate(inputs):
        for axis in range(len(separator) + 1):
            variable = separator[axis - 1] if axis else buckets.variable[bucket]
            strides[place, axis] = 0
            for slot in range(buckets.scope_start[factor], buckets.scope_start[factor + 1]):
                if buckets.scope[slot] == variable:
                    strides[place, axis] = buckets.stride[slot]
        filled, is_constant, is_contiguous = 1, True, True
        lane_offsets[place, 0] = 0
        for axis in range(len(separator), outer, -1):
            stride, size = strides[place, axis], buckets.cardinalities[separator[axis - 1]]
            is_constant, is_contiguous = is_constant and stride == 0, is_contiguous and stride == filled
            earlier, later = lane_offsets[place], lane_offsets[place, filled:]
            for lane in range(filled * (size - 1)):
                later[lane] = earlier[lane] + stride
            filled *= size
        pattern[place] = _CONSTANT if is_constant else _CONTIGUOUS if is_contiguous else _SCATTERED
    return _Layout(blocks, outer_sizes, strides, lane_offsets, pattern)


@inlined
def _block_origin(layout: _Layout, place: int, block: int) -> int:
    origin = 0
    for axis in range(len(layout.outer_sizes) - 1, -1, -1):
        size = layout.outer_sizes[axis]
        digit, block = (block & 1, block >> 1) if size == 2 else (block % size, block // size)
        origin += digit * layout.strides[place, axis + 1]
    return origin


@inner
def _sum_inputs(
    buckets: Buckets, bucket: int, layout: _Layout, block: int, arena: np.ndarray, start: np.ndarray, table: np.ndarray
) -> None:
    states, lanes = table.shape
    for state in range(states):
        for lane in range(lanes):
            table[state, lane] = 0.0
    for place in range(len(layout.pattern)):
        origin = start[buckets.inputs[buckets.input_start[bucket] + place]] + _block_origin(layout, place, block)
        for state in range(states):
            source = arena[origin + state * layout.strides[place, 0] :]
            if layout.pattern[place] == _CONSTANT:
                value = source[0]
                for lane in range(lanes):
                    table[state, lane] += value
            elif layout.pattern[place] == _CONTIGUOUS:
                for lane in range(lanes):
                    table[state, lane] += source[lane]
            else:
                for lane in range(lanes):
                    table[state, lane] += source[layout.lane_offsets[place, lane]]


@inner_allocating
def _new_table(buckets: Buckets, bucket: int, layout: _Layout) -> np.ndarray:
    return np.empty((buckets.cardinalities[buckets.variable[bucket]], layout.lane_offsets.shape[1]), np.float64)


@allocating
def pass_maxima(
    buckets: Buckets,
    schedule: np.ndarray,
    arena: np.ndarray,
    start: np.ndarray,
    choices: np.ndarray,
    choice_start: np.ndarray,
) -> None:
    """Send max-sum messages, and note the best state for each of their entries."""
    for bucket in schedule:
        layout = _layout(buckets, bucket)
        table = _new_table(buckets, bucket, layout)
        states, lanes = table.shape
        for block in range(layout.blocks):
            _sum_inputs(buckets, bucket, layout, block, arena, start, table)
            message = arena[start[buckets.first_message + bucket] + block * lanes :]
            choice = choices[choice_start[bucket] + block * lanes :]
            for lane in range(lanes):
                message[lane], choice[lane] = table[0, lane], 0
            for state in range(1, states):
                for lane in range(lanes):
                    is_better = table[state, lane] > message[lane]
                    choice[lane] = state if is_better else choice[lane]
                    message[lane] = table[state, lane] if is_better else message[lane]


@kernel
def read_choices(buckets: Buckets, choices: np.ndarray, choice_start: np.ndarray, point: np.ndarray) -> None:
    for bucket in range(len(buckets.variable) - 1, -1, -1):
        entry, message = choice_start[bucket], buckets.first_message + bucket
        for slot in range(buckets.scope_start[message], buckets.scope_start[message + 1]):
            entry += buckets.stride[slot] * point[buckets.scope[slot]]
        point[buckets.variable[bucket]] = choices[entry]


@inner
def _exponentiate(table: np.ndarray, top: np.ndarray, total: np.ndarray) -> None:
    """Turn logs into weights relative to each lane's largest, `top`, and add them up."""
    states, lanes = table.shape
    for lane in range(lanes):
        top[lane], total[lane] = -np.inf, 0.0
    for state in range(states):
        for lane in range(lanes):
            top[lane] = table[state, lane] if table[state, lane] > top[lane] else top[lane]
    for state in range(states):
        for lane in range(lanes):
            table[state, lane] = exp_of_negative(table[state, lane] - top[lane])
            total[lane] += table[state, lane]


@allocating
def pass_sums(buckets: Buckets, schedule: np.ndarray, arena: np.ndarray, start: np.ndarray) -> None:
    """Send log-sum-exp messages."""
    for bucket in schedule:
        layout = _layout(buckets, bucket)
        table = _new_table(buckets, bucket, layout)
        lanes = table.shape[1]
        total = np.empty(lanes, np.float64)
        for block in range(layout.blocks):
            _sum_inputs(buckets, bucket, layout, block, arena, start, table)
            message = arena[start[buckets.first_message + bucket] + block * lanes :]
            _exponentiate(table, message, total)
            for lane in range(lanes):
                message[lane] += log_of_positive(total[lane] if total[lane] > 1.0 else 1.0)


@allocating
def pass_marginals(
    buckets: Buckets,
    schedule: np.ndarray,
    arena: np.ndarray,
    start: np.ndarray,
    beliefs: np.ndarray,
    belief_start: np.ndarray,
    state_marginals: np.ndarray,
    state_start: np.ndarray,
) -> float:
    """From each separator's marginal, find that of each input. Returns the buckets' share of the entropy."""
    entropy = 0.0
    for bucket in schedule:
        layout = _layout(buckets, bucket)
        table, logs = _new_table(buckets, bucket, layout), _new_table(buckets, bucket, layout)
        states, lanes = table.shape
        top, total = np.empty(lanes, np.float64), np.empty(lanes, np.float64)
        inputs = buckets.inputs[buckets.input_start[bucket] : buckets.input_start[bucket + 1]]
        for factor in inputs:
            if factor >= buckets.first_message:
                beliefs[belief_start[factor] :][: states * buckets.stride[buckets.scope_start[factor]]] = 0.0
        for block in range(layout.blocks):
            _sum_inputs(buckets, bucket, layout, block, arena, start, logs)
            for state in range(states):
                for lane in range(lanes):
                    table[state, lane] = logs[state, lane]
            _exponentiate(table, top, total)
            above = beliefs[belief_start[buckets.first_message + bucket] + block * lanes :]
            for lane in range(lanes):
                total[lane] = total[lane] if total[lane] > 1.0 else 1.0
                entropy += above[lane] * log_of_positive(total[lane])
            for state in range(states):
                mass = 0.0
                for lane in range(lanes):
                    probability = table[state, lane] = table[state, lane] * above[lane] / total[lane]
                    entropy += probability * (top[lane] - logs[state, lane]) if probability > 0 else 0.0
                    mass += probability
                state_marginals[state_start[buckets.variable[bucket]] + state] += mass
                for place, factor in enumerate(inputs):
                    origin = belief_start[factor] + _block_origin(layout, place, block)
                    target = beliefs[origin + state * layout.strides[place, 0] :]
                    if layout.pattern[place] == _CONSTANT:
                        target[0] += mass
                    else:
                        for lane in range(lanes):
                            target[layout.lane_offsets[place, lane]] += table[state, lane]
    return entropy


@allocating
def pass_cumulants(buckets: Buckets, schedule: np.ndarray, arenas: np.ndarray, start: np.ndarray) -> None:
    """Arena 0 carries log weights, and arena k the k-th cumulant of a sum of terms, given each separator."""
    for bucket in schedule:
        layout = _layout(buckets, bucket)
        states, lanes = buckets.cardinalities[buckets.variable[bucket]], layout.lane_offsets.shape[1]
        tables, total = np.empty((5, states, lanes), np.float64), np.empty(lanes, np.float64)
        for block in range(layout.blocks):
            for order in range(5):
                _sum_inputs(buckets, bucket, layout, block, arenas[order], start, tables[order])
            first = start[buckets.first_message + bucket] + block * lanes
            _exponentiate(tables[0], arenas[0, first:], total)
            for lane in range(lanes):
                norm = max(total[lane], 1.0)
                mean = second = third = fourth = 0.0
                for state in range(states):
                    mean += tables[0, state, lane] / norm * tables[1, state, lane]
                for state in range(states):
                    weight, shift = tables[0, state, lane] / norm, tables[1, state, lane] - mean
                    variance, skew, excess = (tables[2, state, lane], tables[3, state, lane], tables[4, state, lane])
                    second += weight * (variance + shift * shift)
                    third += weight * (skew + shift * (3 * variance + shift * shift))
                    fourth += weight * (
                        excess + 3 * variance**2 + shift * (4 * skew + shift * (6 * variance + shift**2))
                    )
                arenas[0, first + lane] += log_of_positive(norm)
                arenas[1, first + lane], arenas[2, first + lane] = mean, second
                arenas[3, first + lane], arenas[4, first + lane] = third, fourth - 3 * second * second


@allocating
def draw_points(
    buckets: Buckets,
    arena: np.ndarray,
    start: np.ndarray,
    stream: np.ndarray,
    points: np.ndarray,
    first: int,
    lanes: int,
) -> None:
    """Draw each variable given its separator, last bucket first, for the points from `first` on."""
    entries, random_words = np.empty(lanes, np.uint32), np.empty(lanes, np.uint64)
    top, total = np.empty(lanes, np.float64), np.empty(lanes, np.float64)
    for bucket in range(len(buckets.variable) - 1, -1, -1):
        variable = buckets.variable[bucket]
        table = np.zeros((buckets.cardinalities[variable], lanes), np.float64)
        for factor in buckets.inputs[buckets.input_start[bucket] : buckets.input_start[bucket + 1]]:
            entries[:] = 0
            own_stride = 0
            for slot in range(buckets.scope_start[factor], buckets.scope_start[factor + 1]):
                states, stride = points[buckets.scope[slot], first:], np.uint32(buckets.stride[slot])
                if buckets.scope[slot] == variable:
                    own_stride = stride  # type: ignore[assignment]
                else:
                    for lane in range(lanes):
                        entries[lane] += np.uint32(stride * states[lane])
            for state in range(len(table)):
                source = arena[start[factor] + state * own_stride :]
                for lane in range(lanes):
                    table[state, lane] += source[entries[lane]]
        pick_states(table, stream, random_words, top, total, points[variable, first:])


@inner
def pick_states(
    table: np.ndarray,
    stream: np.ndarray,
    random_words: np.ndarray,
    top: np.ndarray,
    total: np.ndarray,
    picked: np.ndarray,
) -> None:
    """Draw a row for each lane of a table of log weights. The table, words, top and total are scratch."""
    states, lanes = table.shape
    _exponentiate(table, top, total)
    fill_random(stream, random_words)
    for lane in range(lanes):
        total[lane] *= np.int64(random_words[lane] >> np.uint64(12)) * 2.0**-52
        top[lane], picked[lane] = 0.0, 0
    for state in range(states - 1):
        for lane in range(lanes):
            top[lane] += table[state, lane]
            picked[lane] += top[lane] <= total[lane]
