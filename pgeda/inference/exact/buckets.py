"""The buckets of an elimination, and how their tables are put together.

A bucket's table has its own variable as the slowest axis, then its separator. It is never stored: the fastest
axes form a block of lanes, and each block is summed from the bucket's inputs and reduced at once. The inputs are
terms and messages, and all of them live in one array, the arena.
"""

from typing import NamedTuple

import numpy as np

from pgeda._core.compiled import inlined, inner, inner_allocating

_MOST_LANES = 512  # A binary variable's block is then 8 kB, and stays in the first-level cache.

# How an input's entries lie along the lanes of a block.
CONSTANT = 0
CONTIGUOUS = 1
SCATTERED = 2


class Buckets(NamedTuple):
    """Factor f covers scope[scope_start[f]:scope_start[f + 1]]. The terms come first, then bucket i's message.

    Bucket i eliminates variable[i] from the factors inputs[input_start[i]:input_start[i + 1]].
    """

    cardinalities: np.ndarray
    variable: np.ndarray
    input_start: np.ndarray
    inputs: np.ndarray
    scope_start: np.ndarray
    scope: np.ndarray
    stride: np.ndarray
    first_message: int


class Stage(NamedTuple):
    """What one call does: it cuts each scheduled bucket's blocks into so many `pieces`, and takes one of them."""

    schedule: np.ndarray
    piece: int
    pieces: int


class Layout(NamedTuple):
    """How one bucket's blocks map to each of its inputs, and which blocks a stage takes."""

    first_block: int
    end_block: int
    outer_sizes: np.ndarray  # Of the separator's slow axes, which number the blocks.
    strides: np.ndarray  # For each input: along the bucket's variable, then along each axis of the separator.
    lane_offsets: np.ndarray
    pattern: np.ndarray


@inner_allocating
def layout_of(buckets: Buckets, bucket: int, stage: Stage) -> Layout:
    message = buckets.first_message + bucket
    separator = buckets.scope[buckets.scope_start[message] : buckets.scope_start[message + 1]]
    inputs = buckets.inputs[buckets.input_start[bucket] : buckets.input_start[bucket + 1]]

    # The lanes take the fastest axes while they fit, and at least one.
    outer = len(separator)
    lanes = 1
    while outer > 0 and (lanes == 1 or lanes * buckets.cardinalities[separator[outer - 1]] <= _MOST_LANES):
        outer -= 1
        lanes *= buckets.cardinalities[separator[outer]]
    outer_sizes = np.empty(outer, np.int64)
    blocks = 1
    for axis in range(outer):
        outer_sizes[axis] = buckets.cardinalities[separator[axis]]
        blocks *= outer_sizes[axis]

    strides = np.empty((len(inputs), len(separator) + 1), np.int64)
    lane_offsets = np.empty((len(inputs), lanes), np.uint32)
    pattern = np.empty(len(inputs), np.int64)
    for place, factor in enumerate(inputs):
        # An input's stride is 0 along a variable that it lacks.
        for axis in range(len(separator) + 1):
            variable = separator[axis - 1] if axis else buckets.variable[bucket]
            strides[place, axis] = 0
            for slot in range(buckets.scope_start[factor], buckets.scope_start[factor + 1]):
                if buckets.scope[slot] == variable:
                    strides[place, axis] = buckets.stride[slot]

        # From the fastest on, each axis repeats the offsets so far, one stride further for each of its states.
        lane_offsets[place, 0] = 0
        filled = 1
        is_constant = True
        is_contiguous = True
        for axis in range(len(separator), outer, -1):
            stride = strides[place, axis]
            size = buckets.cardinalities[separator[axis - 1]]
            is_constant = is_constant and stride == 0
            is_contiguous = is_contiguous and stride == filled
            earlier = lane_offsets[place]
            later = lane_offsets[place, filled:]
            for lane in range(filled * (size - 1)):
                later[lane] = earlier[lane] + stride
            filled *= size
        if is_constant:
            pattern[place] = CONSTANT
        elif is_contiguous:
            pattern[place] = CONTIGUOUS
        else:
            pattern[place] = SCATTERED

    first_block = blocks * stage.piece // stage.pieces
    end_block = blocks * (stage.piece + 1) // stage.pieces
    return Layout(first_block, end_block, outer_sizes, strides, lane_offsets, pattern)


@inner_allocating
def new_table(buckets: Buckets, bucket: int, layout: Layout) -> np.ndarray:
    """Room for one block: a row for each state of the bucket's variable."""
    states = buckets.cardinalities[buckets.variable[bucket]]
    return np.empty((states, layout.lane_offsets.shape[1]), np.float64)


@inlined
def block_origin(layout: Layout, place: int, block: int) -> int:
    """Where a block starts within the input at `place`."""
    origin = 0
    for axis in range(len(layout.outer_sizes) - 1, -1, -1):
        size = layout.outer_sizes[axis]
        if size == 2:  # Bits are the common case, and need no division.
            digit = block & 1
            block >>= 1
        else:
            digit = block % size
            block //= size
        origin += digit * layout.strides[place, axis + 1]
    return origin


@inner
def sum_inputs(
    buckets: Buckets, bucket: int, layout: Layout, block: int, arena: np.ndarray, start: np.ndarray, table: np.ndarray
) -> None:
    """Write one block of the bucket's table. Factor f begins at arena[start[f]]."""
    states, lanes = table.shape
    for state in range(states):
        for lane in range(lanes):
            table[state, lane] = 0.0
    for place in range(len(layout.pattern)):
        factor = buckets.inputs[buckets.input_start[bucket] + place]
        origin = start[factor] + block_origin(layout, place, block)
        for state in range(states):
            source = arena[origin + state * layout.strides[place, 0] :]
            if layout.pattern[place] == CONSTANT:
                value = source[0]
                for lane in range(lanes):
                    table[state, lane] += value
            elif layout.pattern[place] == CONTIGUOUS:
                for lane in range(lanes):
                    table[state, lane] += source[lane]
            else:
                for lane in range(lanes):
                    table[state, lane] += source[layout.lane_offsets[place, lane]]
