"""Tables of log weights with a row for each state and a column, or lane, for each of many distributions."""

import numpy as np

from pgeda._core.compiled import inner
from pgeda._core.streams import fill_random
from pgeda._core.vector_math import exp_of_negative


@inner
def exponentiate(table: np.ndarray, top: np.ndarray, total: np.ndarray) -> None:
    """Turn logs into weights relative to each lane's largest, `top`, and add them up."""
    states, lanes = table.shape
    for lane in range(lanes):
        top[lane] = -np.inf
        total[lane] = 0.0
    for state in range(states):
        for lane in range(lanes):
            top[lane] = table[state, lane] if table[state, lane] > top[lane] else top[lane]
    for state in range(states):
        for lane in range(lanes):
            table[state, lane] = exp_of_negative(table[state, lane] - top[lane])
            total[lane] += table[state, lane]


@inner
def pick_states(
    table: np.ndarray,
    stream: np.ndarray,
    random_words: np.ndarray,
    running: np.ndarray,
    threshold: np.ndarray,
    picked: np.ndarray,
) -> None:
    """Draw a state for each lane into `picked`. The table, the words, `running` and `threshold` are scratch."""
    states, lanes = table.shape
    exponentiate(table, running, threshold)
    fill_random(stream, random_words)
    for lane in range(lanes):
        uniform = np.int64(random_words[lane] >> np.uint64(12)) * 2.0**-52
        threshold[lane] *= uniform
        running[lane] = 0.0
        picked[lane] = 0
    # The state is the number of running sums that the threshold reaches. Counting them takes no branch.
    for state in range(states - 1):
        for lane in range(lanes):
            running[lane] += table[state, lane]
            picked[lane] += running[lane] <= threshold[lane]
