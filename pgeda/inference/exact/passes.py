"""The passes of bucket elimination in log space.

With t(x, s) the sum of a bucket's inputs at state x of its variable and assignment s of its separator, the message
is max_x t(x, s) for a maximum, and ln sum_x exp t(x, s) for ln Z. In the second case p(x | s) is proportional
to exp t(x, s), so marginals and draws follow from the roots down.

A lane's total weight is at least 1, unless all of its states are forbidden. It is then taken as 1 too, which keeps
logarithms and quotients finite.
"""

import numpy as np

from pgeda._core.compiled import allocating, kernel
from pgeda._core.vector_math import log_of_positive
from pgeda.inference.exact.buckets import CONSTANT, Buckets, Stage, block_origin, layout_of, new_table, sum_inputs
from pgeda.inference.weights import exponentiate, pick_states

CUMULANT_ARENAS = 5  # The log weights, and four cumulants.


@allocating
def pass_maxima(
    buckets: Buckets, stage: Stage, arena: np.ndarray, start: np.ndarray, choices: np.ndarray, choice_start: np.ndarray
) -> None:
    """Send max-sum messages, and note the best state for each of their entries."""
    for bucket in stage.schedule:
        layout = layout_of(buckets, bucket, stage)
        table = new_table(buckets, bucket, layout)
        states, lanes = table.shape
        for block in range(layout.first_block, layout.end_block):
            sum_inputs(buckets, bucket, layout, block, arena, start, table)
            message = arena[start[buckets.first_message + bucket] + block * lanes :]
            choice = choices[choice_start[bucket] + block * lanes :]
            for lane in range(lanes):
                message[lane] = table[0, lane]
                choice[lane] = 0
            for state in range(1, states):
                for lane in range(lanes):
                    is_better = table[state, lane] > message[lane]
                    choice[lane] = state if is_better else choice[lane]
                    message[lane] = table[state, lane] if is_better else message[lane]


@kernel
def read_choices(buckets: Buckets, choices: np.ndarray, choice_start: np.ndarray, point: np.ndarray) -> None:
    """Give each variable its best state given its separator, last bucket first."""
    for bucket in range(len(buckets.variable) - 1, -1, -1):
        message = buckets.first_message + bucket
        entry = choice_start[bucket]
        for slot in range(buckets.scope_start[message], buckets.scope_start[message + 1]):
            entry += buckets.stride[slot] * point[buckets.scope[slot]]
        point[buckets.variable[bucket]] = choices[entry]


@allocating
def pass_sums(buckets: Buckets, stage: Stage, arena: np.ndarray, start: np.ndarray) -> None:
    """Send log-sum-exp messages."""
    for bucket in stage.schedule:
        layout = layout_of(buckets, bucket, stage)
        table = new_table(buckets, bucket, layout)
        lanes = table.shape[1]
        total = np.empty(lanes, np.float64)
        for block in range(layout.first_block, layout.end_block):
            sum_inputs(buckets, bucket, layout, block, arena, start, table)
            message = arena[start[buckets.first_message + bucket] + block * lanes :]
            exponentiate(table, message, total)
            for lane in range(lanes):
                message[lane] += log_of_positive(total[lane] if total[lane] > 1.0 else 1.0)


@allocating
def pass_marginals(
    buckets: Buckets,
    stage: Stage,
    arena: np.ndarray,
    start: np.ndarray,
    beliefs: np.ndarray,
    belief_start: np.ndarray,
    state_marginals: np.ndarray,
    state_start: np.ndarray,
    entropy: float,
) -> float:
    """From each separator's marginal, find that of each input. Returns `entropy` plus each H(variable | separator)."""
    for bucket in stage.schedule:
        layout = layout_of(buckets, bucket, stage)
        table = new_table(buckets, bucket, layout)
        logs = new_table(buckets, bucket, layout)
        states, lanes = table.shape
        top = np.empty(lanes, np.float64)
        total = np.empty(lanes, np.float64)
        inputs = buckets.inputs[buckets.input_start[bucket] : buckets.input_start[bucket + 1]]

        # The beliefs of messages reuse memory. This bucket's variable is the slowest axis of those that it receives.
        for factor in inputs:
            if factor >= buckets.first_message and stage.piece == 0:
                size = states * buckets.stride[buckets.scope_start[factor]]
                beliefs[belief_start[factor] : belief_start[factor] + size] = 0.0

        for block in range(layout.first_block, layout.end_block):
            sum_inputs(buckets, bucket, layout, block, arena, start, logs)
            for state in range(states):
                for lane in range(lanes):
                    table[state, lane] = logs[state, lane]
            exponentiate(table, top, total)
            of_separator = beliefs[belief_start[buckets.first_message + bucket] + block * lanes :]
            # -ln p(state | separator) is ln(total) + top - logs, and the entropy takes the two parts in turn.
            for lane in range(lanes):
                total[lane] = total[lane] if total[lane] > 1.0 else 1.0
                entropy += of_separator[lane] * log_of_positive(total[lane])
            for state in range(states):
                mass = 0.0
                for lane in range(lanes):
                    probability = table[state, lane] * of_separator[lane] / total[lane]
                    table[state, lane] = probability
                    entropy += probability * (top[lane] - logs[state, lane]) if probability > 0 else 0.0
                    mass += probability
                state_marginals[state_start[buckets.variable[bucket]] + state] += mass
                for place, factor in enumerate(inputs):
                    origin = belief_start[factor] + block_origin(layout, place, block)
                    of_input = beliefs[origin + state * layout.strides[place, 0] :]
                    if layout.pattern[place] == CONSTANT:
                        of_input[0] += mass
                    else:
                        for lane in range(lanes):
                            of_input[layout.lane_offsets[place, lane]] += table[state, lane]
    return entropy


@allocating
def pass_cumulants(buckets: Buckets, stage: Stage, arenas: np.ndarray, start: np.ndarray) -> None:
    """Arena 0 carries log weights, and arena k the k-th cumulant of a sum of terms, given each separator.

    Given a bucket's variable and separator its inputs are independent, so their cumulants add. Mixing over the
    variable's states then goes by way of the central moments.
    """
    for bucket in stage.schedule:
        layout = layout_of(buckets, bucket, stage)
        states = buckets.cardinalities[buckets.variable[bucket]]
        lanes = layout.lane_offsets.shape[1]
        tables = np.empty((CUMULANT_ARENAS, states, lanes), np.float64)
        total = np.empty(lanes, np.float64)
        for block in range(layout.first_block, layout.end_block):
            for order in range(CUMULANT_ARENAS):
                sum_inputs(buckets, bucket, layout, block, arenas[order], start, tables[order])
            first = start[buckets.first_message + bucket] + block * lanes
            exponentiate(tables[0], arenas[0, first:], total)
            for lane in range(lanes):
                norm = max(total[lane], 1.0)
                mean = 0.0
                for state in range(states):
                    mean += tables[0, state, lane] / norm * tables[1, state, lane]
                second = 0.0
                third = 0.0
                fourth = 0.0
                for state in range(states):
                    weight = tables[0, state, lane] / norm
                    shift = tables[1, state, lane] - mean
                    variance = tables[2, state, lane]
                    skew = tables[3, state, lane]
                    own_fourth = tables[4, state, lane] + 3 * variance**2
                    second += weight * (variance + shift * shift)
                    third += weight * (skew + shift * (3 * variance + shift * shift))
                    fourth += weight * (own_fourth + shift * (4 * skew + shift * (6 * variance + shift**2)))
                arenas[0, first + lane] += log_of_positive(norm)
                arenas[1, first + lane] = mean
                arenas[2, first + lane] = second
                arenas[3, first + lane] = third
                arenas[4, first + lane] = fourth - 3 * second * second


@allocating
def draw_points(
    buckets: Buckets,
    schedule: np.ndarray,
    arena: np.ndarray,
    start: np.ndarray,
    stream: np.ndarray,
    points: np.ndarray,
    first: int,
    lanes: int,
) -> None:
    """Draw each scheduled bucket's variable given its separator, in `lanes` points from `first` on."""
    entries = np.empty(lanes, np.uint32)
    random_words = np.empty(lanes, np.uint64)
    running = np.empty(lanes, np.float64)
    threshold = np.empty(lanes, np.float64)
    for bucket in schedule:
        variable = buckets.variable[bucket]
        table = np.zeros((buckets.cardinalities[variable], lanes), np.float64)
        for factor in buckets.inputs[buckets.input_start[bucket] : buckets.input_start[bucket + 1]]:
            entries[:] = 0
            own_stride = 0
            for slot in range(buckets.scope_start[factor], buckets.scope_start[factor + 1]):
                states = points[buckets.scope[slot], first:]
                stride = np.uint32(buckets.stride[slot])
                if buckets.scope[slot] == variable:
                    own_stride = stride  # type: ignore[assignment]
                else:
                    for lane in range(lanes):
                        entries[lane] += np.uint32(stride * states[lane])
            for state in range(len(table)):
                source = arena[start[factor] + state * own_stride :]
                for lane in range(lanes):
                    table[state, lane] += source[entries[lane]]
        pick_states(table, stream, random_words, running, threshold, points[variable, first:])
