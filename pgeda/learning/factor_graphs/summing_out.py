"""The entropies of all small sets of variables, from the table of their whole distribution.

Each variable, from the last to the first, is either summed out or kept. The sets are visited as a binary counter would
give them, which is colexicographic order, and each starts from the table that it shares with the one before. So the
number of points is no factor, and most tables fit the cache.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgeda._core import pacing
from pgeda._core.arrays import offsets
from pgeda._core.compiled import inner, reordering
from pgeda._core.vector_math import log_of_positive

_LEAST_PROBABILITY = 1e-300  # It stands for 0 under the logarithm.
_FINISHED = -1


class _Walk(NamedTuple):
    """The present set and its tables. Table v has a row for each state of the undecided variables, those below v."""

    cardinalities: np.ndarray
    is_kept: np.ndarray
    rows: np.ndarray
    starts: np.ndarray  # Of each table in `stack`. Keeping a variable changes no entry, so its two tables are one.
    stack: np.ndarray
    entropies: np.ndarray
    next_of_size: np.ndarray  # Where in `entropies` the next set of each size goes.


def entries_summed(given_entries: int, cardinalities: Sequence[int], largest: int) -> float:
    """The size of all the tables that `entropies_by_size` makes."""
    columns = [float(given_entries)] + [0.0] * largest  # By the size of the set.
    rows = math.prod(map(float, cardinalities))
    entries = 0.0
    for states in reversed(cardinalities):
        rows /= states
        columns = [without + states * shorter for without, shorter in zip(columns, [0.0, *columns])]
        entries += rows * sum(columns)
    return entries


@inner
def _sum_out(walk: _Walk, variable: int, columns: int) -> None:
    states = walk.cardinalities[variable]
    source = walk.starts[variable + 1]
    if states == 1:  # A copy would not be half the size, and might not fit the stack.
        walk.starts[variable] = source
        return
    target = source + walk.rows[variable + 1] * columns
    walk.starts[variable] = target
    for _ in range(walk.rows[variable]):
        sums = walk.stack[target : target + columns]
        for state in range(states):
            entries = walk.stack[source : source + columns]
            for column in range(columns):
                sums[column] = entries[column] + (sums[column] if state else 0.0)
            source += columns
        target += columns


@reordering
def _visit(walk: _Walk, undecided: int, size: int, columns: int, most_work: int) -> tuple[int, int, int]:
    """Visit one call's sets. Returns the three numbers with which to go on."""
    largest = len(walk.next_of_size) - 1
    work = 0
    while work < most_work:
        work += walk.rows[undecided] * columns
        for variable in range(undecided - 1, -1, -1):
            _sum_out(walk, variable, columns)

        marginal = walk.stack[walk.starts[0] : walk.starts[0] + columns]
        entropy = 0.0
        for column in range(columns):
            entropy -= marginal[column] * log_of_positive(marginal[column] + _LEAST_PROBABILITY)
        walk.entropies[walk.next_of_size[size]] = entropy
        walk.next_of_size[size] += 1

        # Add one to the counter, and pass over the sets that are too large.
        undecided = 0
        while undecided < len(walk.is_kept) and (walk.is_kept[undecided] or size == largest):
            if walk.is_kept[undecided]:
                walk.is_kept[undecided] = False
                size -= 1
                columns //= walk.cardinalities[undecided]
            undecided += 1
        if undecided == len(walk.is_kept):
            return _FINISHED, size, columns
        walk.is_kept[undecided] = True
        walk.starts[undecided] = walk.starts[undecided + 1]
        size += 1
        columns *= walk.cardinalities[undecided]
    return undecided, size, columns


def entropies_by_size(table: np.ndarray, largest: int) -> list[np.ndarray]:
    """For each size up to `largest`, H(last axis, set) for all sets of the other axes of a distribution."""
    *cardinalities, columns = table.shape
    n = len(cardinalities)
    size_start = offsets([math.comb(n, size) for size in range(largest + 1)])
    walk = _Walk(
        cardinalities=np.array(cardinalities, np.int64),
        is_kept=np.zeros(n, bool),
        rows=np.cumprod([1, *cardinalities]),
        starts=np.zeros(n + 1, np.int64),
        stack=np.empty(2 * table.size),  # Each table is at most half of the one below it.
        entropies=np.empty(size_start[-1]),
        next_of_size=size_start[:-1].copy(),
    )
    walk.stack[: table.size] = table.ravel()

    undecided, size = n, 0
    while undecided != _FINISHED:
        pacing.check_interruption()
        undecided, size, columns = _visit(walk, undecided, size, columns, pacing.WORK_PER_CALL)
    return np.split(walk.entropies, size_start[1:-1])
