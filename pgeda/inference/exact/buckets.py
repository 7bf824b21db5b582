"""The buckets of an elimination, and how their tables are put together.

A bucket's table has its own variable as the slowest axis, then its separator. It is never stored: the fastest
axes form a block of lanes, and each block is summed from the bucket's inputs and reduced at once. The inputs are
terms and messages, and all of them live in one array, the arena.

`lay_out` works out where each block lies in each input, for many buckets at once. The passes read only that `Layout`,
which keeps them short: numba compiles a callee anew into each of its callers.
"""

from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets, run_positions
from pgeda._core.compiled import kernel, shared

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


# A step is some blocks of one bucket. Its inputs are readings[first_reading:end_reading].
_STEP_FIELDS = ["bucket", "message", "states", "lanes", "first_block", "end_block", "first_reading", "end_reading"]
_STEP = np.dtype([(name, np.int64) for name in _STEP_FIELDS])
# The entry of `factor` for a state, a block and a lane is
# state * stride + origins[origin_start + block] + lane_offsets[lane_start + lane].
_READING_FIELDS = ["factor", "stride", "origin_start", "lane_start", "pattern", "varies_by_block"]
_READING = np.dtype([(name, np.int64) for name in _READING_FIELDS])


class Layout(NamedTuple):
    """What one call of a pass does."""

    steps: np.ndarray
    readings: np.ndarray
    origins: np.ndarray
    lane_offsets: np.ndarray


class Blocks(NamedTuple):
    """For each bucket, the lanes of a block and the number of blocks."""

    lanes: np.ndarray
    number: np.ndarray


def blocks_of(buckets: Buckets, message_size: np.ndarray) -> Blocks:
    """The lanes take the fastest axes of a separator while they fit, and at least one."""
    lanes = message_size.copy()
    large = np.flatnonzero(message_size > _MOST_LANES)
    if len(large):
        message = buckets.first_message + large
        widths = buckets.scope_start[message + 1] - buckets.scope_start[message]
        slots = run_positions(buckets.scope_start[message], widths)
        spans = buckets.stride[slots] * buckets.cardinalities[buckets.scope[slots]]
        fits = (spans <= _MOST_LANES) | (buckets.stride[slots] == 1)
        lanes[large] = np.maximum.reduceat(np.where(fits, spans, 1), offsets(widths)[:-1])
    return Blocks(lanes, message_size // lanes)


def lay_out(buckets: Buckets, blocks: Blocks, schedule: np.ndarray, piece: int = 0, pieces: int = 1) -> Layout:
    """Cut each scheduled bucket's blocks into so many `pieces`, and lay out one of them."""
    inputs = buckets.input_start[schedule + 1] - buckets.input_start[schedule]
    steps = np.empty(len(schedule), _STEP)
    steps["bucket"] = schedule
    steps["message"] = buckets.first_message + schedule
    steps["states"] = buckets.cardinalities[buckets.variable[schedule]]
    steps["lanes"] = blocks.lanes[schedule]
    steps["first_block"] = blocks.number[schedule] * piece // pieces
    steps["end_block"] = blocks.number[schedule] * (piece + 1) // pieces
    steps["end_reading"] = inputs.cumsum()
    steps["first_reading"] = steps["end_reading"] - inputs
    readings = np.empty(inputs.sum(), _READING)
    origins = np.zeros(inputs @ (steps["end_block"] - steps["first_block"]), np.int64)
    lane_offsets = np.empty(inputs @ steps["lanes"], np.uint32)
    layout = Layout(steps, readings, origins, lane_offsets)
    _find_entries(buckets, layout)
    return layout


@kernel
def _find_entries(buckets: Buckets, layout: Layout) -> None:
    """Fill in all of a layout but its steps."""
    cardinalities, _, input_start, inputs, scope_start, scope, strides, _ = buckets
    steps, readings, origins, lane_offsets = layout
    origins_used = 0
    lanes_used = 0
    for index in range(len(steps)):
        step = steps[index]
        for place in range(step["end_reading"] - step["first_reading"]):
            reading = readings[step["first_reading"] + place]
            factor = inputs[input_start[step["bucket"]] + place]
            origin_start = origins_used - step["first_block"]
            own_offsets = lane_offsets[lanes_used:]
            own_offsets[0] = 0
            is_constant = True
            is_contiguous = True
            varies_by_block = False
            # The separator's axes from the fastest on, and last the bucket's variable.
            first_axis = scope_start[step["message"]]
            stride = 0
            for axis in range(scope_start[step["message"] + 1] - 1, first_axis - 2, -1):
                variable = scope[axis] if axis >= first_axis else buckets.variable[step["bucket"]]
                stride = 0  # Along a variable that the input lacks.
                for slot in range(scope_start[factor], scope_start[factor + 1]):
                    if scope[slot] == variable:
                        stride = strides[slot]
                        break
                if axis < first_axis:
                    break
                faster = strides[axis]
                if faster < step["lanes"]:  # Repeat the offsets so far, one stride further for each state.
                    is_constant &= stride == 0
                    is_contiguous &= stride == faster
                    later = own_offsets[faster:]
                    for lane in range(faster * (cardinalities[variable] - 1)):
                        later[lane] = own_offsets[lane] + stride
                elif stride:
                    varies_by_block = True
                    for block in range(step["first_block"], step["end_block"]):
                        state = block * step["lanes"] // faster % cardinalities[variable]
                        origins[origin_start + block] += state * stride
            reading["factor"] = factor
            reading["stride"] = stride
            reading["origin_start"] = origin_start
            reading["lane_start"] = lanes_used
            reading["pattern"] = CONSTANT if is_constant else CONTIGUOUS if is_contiguous else SCATTERED
            reading["varies_by_block"] = varies_by_block
            origins_used += step["end_block"] - step["first_block"]
            lanes_used += step["lanes"]


@shared
def sum_inputs(layout: Layout, index: int, block: int, arena: np.ndarray, start: np.ndarray, table: np.ndarray) -> None:
    """Write one block of the table of step `index`, a state after the other. Factor f begins at arena[start[f]]."""
    steps, readings, origins, lane_offsets = layout
    step = steps[index]
    lanes = step["lanes"]
    for entry in range(step["states"] * lanes):
        table[entry] = 0.0
    for place in range(step["first_reading"], step["end_reading"]):
        reading = readings[place]
        origin = start[reading["factor"]] + origins[reading["origin_start"] + block]
        own_offsets = lane_offsets[reading["lane_start"] :]
        for state in range(step["states"]):
            row = table[state * lanes :]
            source = arena[origin + state * reading["stride"] :]
            if reading["pattern"] == CONSTANT:
                value = source[0]
                for lane in range(lanes):
                    row[lane] += value
            elif reading["pattern"] == CONTIGUOUS:
                for lane in range(lanes):
                    row[lane] += source[lane]
            else:
                for lane in range(lanes):
                    row[lane] += source[own_offsets[lane]]
