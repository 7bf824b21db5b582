"""The passes of bucket elimination in log space.

With t(x, s) the sum of a bucket's inputs at state x of its variable and assignment s of its separator, the message
is max_x t(x, s) for a maximum, and ln sum_x exp t(x, s) for ln Z. In the second case p(x | s) is proportional
to exp t(x, s), so marginals and draws follow from the roots down.

A lane's total weight is at least 1, unless all of its states are forbidden. It is then taken as 1 too, which keeps
logarithms and quotients finite.

`room` is scratch. Each of its rows holds the largest block's table.
"""

import numpy as np

from pgeda._core.compiled import kernel, reordering
from pgeda._core.vector_math import exp_of_negative, log_of_positive
from pgeda.inference.exact.buckets import CONSTANT, CONTIGUOUS, Buckets, Layout, sum_inputs
from pgeda.inference.weights import exponentiate, pick_states

CUMULANT_ARENAS = 5  # The log weights, and four cumulants.

# The rows of `room` that each pass needs.
SUM_ROWS = 2
MARGINAL_ROWS = 4
CUMULANT_ROWS = CUMULANT_ARENAS + 1


@kernel
def pass_maxima(
    layout: Layout,
    table: np.ndarray,
    arena: np.ndarray,
    start: np.ndarray,
    choices: np.ndarray,
    choice_start: np.ndarray,
) -> None:
    """Send max-sum messages, and note the best state for each of their entries."""
    for index in range(len(layout.steps)):
        step = layout.steps[index]
        lanes = step["lanes"]
        for block in range(step["first_block"], step["end_block"]):
            sum_inputs(layout, index, block, arena, start, table)
            message = arena[start[step["message"]] + block * lanes :]
            choice = choices[choice_start[step["bucket"]] + block * lanes :]
            for state in range(step["states"]):
                row = table[state * lanes :]
                for lane in range(lanes):
                    value = row[lane]
                    best = message[lane]
                    earlier = choice[lane]
                    is_better = (state == 0) | (value > best)
                    choice[lane] = state if is_better else earlier
                    message[lane] = value if is_better else best


@kernel
def read_choices(buckets: Buckets, choices: np.ndarray, choice_start: np.ndarray, point: np.ndarray) -> None:
    """Give each variable its best state given its separator, last bucket first."""
    for bucket in range(len(buckets.variable) - 1, -1, -1):
        message = buckets.first_message + bucket
        entry = choice_start[bucket]
        for slot in range(buckets.scope_start[message], buckets.scope_start[message + 1]):
            entry += buckets.stride[slot] * point[buckets.scope[slot]]
        point[buckets.variable[bucket]] = choices[entry]


@kernel
def pass_sums(layout: Layout, room: np.ndarray, arena: np.ndarray, start: np.ndarray) -> None:
    """Send log-sum-exp messages."""
    total = room[1]
    for index in range(len(layout.steps)):
        step = layout.steps[index]
        lanes = step["lanes"]
        table = room[0, : step["states"] * lanes].reshape(step["states"], lanes)
        for block in range(step["first_block"], step["end_block"]):
            sum_inputs(layout, index, block, arena, start, room[0])
            message = arena[start[step["message"]] + block * lanes :]
            exponentiate(table, message, total)
            for lane in range(lanes):
                message[lane] += log_of_positive(total[lane] if total[lane] > 1.0 else 1.0)


@reordering
def pass_marginals(
    layout: Layout,
    room: np.ndarray,
    arena: np.ndarray,
    start: np.ndarray,
    beliefs: np.ndarray,
    belief_start: np.ndarray,
    first_message: int,
    of_states: np.ndarray,
    state_start: np.ndarray,
    entropies: np.ndarray,
) -> None:
    """From each separator's marginal, find that of each input. `state_start` and `entropies` go by the bucket.

    The weights are taken relative to the bucket's own message, which has rounding errors, so they are normalized again.
    """
    steps, readings, origins, lane_offsets = layout
    logs = room[0]
    weights = room[1]
    of_blocks = room[2]
    total = room[3]
    for index in range(len(steps)):
        step = steps[index]
        states = step["states"]
        lanes = step["lanes"]
        for entry in range(states * lanes):
            of_blocks[entry] = 0.0
        # The beliefs of messages reuse memory. This bucket's variable is the slowest axis of those that it receives.
        for place in range(step["first_reading"], step["end_reading"]):
            if readings[place]["factor"] >= first_message and step["first_block"] == 0:
                of_input = beliefs[belief_start[readings[place]["factor"]] :]
                for entry in range(states * readings[place]["stride"]):
                    of_input[entry] = 0.0

        for block in range(step["first_block"], step["end_block"]):
            sum_inputs(layout, index, block, arena, start, logs)
            message = arena[start[step["message"]] + block * lanes :]
            of_separator = beliefs[belief_start[step["message"]] + block * lanes :]
            for lane in range(lanes):
                total[lane] = 0.0
            for state in range(states):
                row = weights[state * lanes :]
                own_logs = logs[state * lanes :]
                for lane in range(lanes):
                    weight = exp_of_negative(own_logs[lane] - message[lane])
                    row[lane] = weight
                    total[lane] += weight
            # -ln p(state | separator) is ln(total) + message - logs, and the entropy takes the two parts in turn.
            entropy = 0.0
            for lane in range(lanes):
                norm = total[lane] if total[lane] > 0.0 else 1.0
                entropy += of_separator[lane] * log_of_positive(norm)
                total[lane] = of_separator[lane] / norm
            is_last = block + 1 == step["end_block"]
            for state in range(states):
                row = weights[state * lanes :]
                own_logs = logs[state * lanes :]
                so_far = of_blocks[state * lanes :]
                mass = 0.0
                for lane in range(lanes):
                    probability = row[lane] * total[lane]
                    surprise = message[lane] - own_logs[lane]
                    entropy += probability * (surprise if probability > 0 else 0.0)
                    mass += probability
                    row[lane] = probability
                    so_far[lane] += probability
                of_states[state_start[step["bucket"]] + state] += mass
                for place in range(step["first_reading"], step["end_reading"]):
                    reading = readings[place]
                    origin = belief_start[reading["factor"]] + origins[reading["origin_start"] + block]
                    of_input = beliefs[origin + state * reading["stride"] :]
                    if reading["pattern"] == CONSTANT:
                        of_input[0] += mass
                    elif reading["pattern"] == CONTIGUOUS:
                        for lane in range(lanes):
                            of_input[lane] += row[lane]
                    # Adding to the few entries of a small input is slow, so it is done once for all blocks.
                    elif reading["varies_by_block"] or is_last:
                        added = row if reading["varies_by_block"] else so_far
                        own_offsets = lane_offsets[reading["lane_start"] :]
                        for lane in range(lanes):
                            of_input[own_offsets[lane]] += added[lane]
            entropies[step["bucket"]] += entropy


@kernel
def pass_cumulants(layout: Layout, room: np.ndarray, arenas: np.ndarray, start: np.ndarray) -> None:
    """Arena 0 carries log weights, and arena k the k-th cumulant of a sum of terms, given each separator.

    Given a bucket's variable and separator its inputs are independent, so their cumulants add. Mixing over the
    variable's states then goes by way of the central moments.
    """
    total = room[CUMULANT_ARENAS]
    for index in range(len(layout.steps)):
        step = layout.steps[index]
        states = step["states"]
        lanes = step["lanes"]
        tables = room.reshape(-1)[: CUMULANT_ARENAS * states * lanes].reshape(CUMULANT_ARENAS, states, lanes)
        for block in range(step["first_block"], step["end_block"]):
            for order in range(CUMULANT_ARENAS):
                sum_inputs(layout, index, block, arenas[order], start, tables[order].reshape(-1))
            first = start[step["message"]] + block * lanes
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


@kernel
def draw_points(
    buckets: Buckets,
    schedule: np.ndarray,
    arena: np.ndarray,
    start: np.ndarray,
    stream: np.ndarray,
    points: np.ndarray,
    first: int,
    entries: np.ndarray,
    random_words: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Draw each scheduled bucket's variable given its separator, in the points from `first` on.

    The last three arrays are scratch, with a lane for each point. There is a row for each state, and two more.
    """
    cardinalities, variables, input_start, inputs, scope_start, scope, strides, _ = buckets
    lanes = len(entries)
    for index in range(len(schedule)):
        bucket = schedule[index]
        variable = variables[bucket]
        table = rows[2 : 2 + cardinalities[variable]]
        for state in range(len(table)):
            for lane in range(lanes):
                table[state, lane] = 0.0
        for place in range(input_start[bucket], input_start[bucket + 1]):
            factor = inputs[place]
            for lane in range(lanes):
                entries[lane] = 0
            own_stride = 0
            for slot in range(scope_start[factor], scope_start[factor + 1]):
                if scope[slot] == variable:
                    own_stride = strides[slot]
                else:
                    states = points[scope[slot], first:]
                    stride = np.uint32(strides[slot])
                    for lane in range(lanes):
                        entries[lane] += np.uint32(stride * states[lane])
            for state in range(len(table)):
                source = arena[start[factor] + state * own_stride :]
                for lane in range(lanes):
                    table[state, lane] += source[entries[lane]]
        pick_states(table, stream, random_words, rows[0], rows[1], points[variable, first:])
