"""The entropies of all small sets of variables, from the table of their whole distribution.

Each variable in turn is both kept and summed out, so the sets share their work, and the number of points is no factor.
The sets of each size come out in colexicographic order.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgeda._core.deadline import check_deadline

_LEAST_PROBABILITY = 1e-300  # It stands for 0 under the logarithm.


class _Marginals(NamedTuple):
    """The tables of several sets side by side. A row is a state of the variables whose turn has not come."""

    probabilities: np.ndarray
    owners: np.ndarray  # For each column, the rank of its set.


def entries_held(given_entries: int, cardinalities: Sequence[int], largest: int) -> list[float]:
    """The size of all tables after each variable's turn."""
    columns = [float(given_entries)] + [0.0] * largest  # By the size of the set.
    rows = math.prod(map(float, cardinalities))
    entries = []
    for states in cardinalities:
        rows /= states
        columns = [without + states * shorter for without, shorter in zip(columns, [0.0, *columns])]
        entries.append(rows * sum(columns))
    return entries


def _after_turn(by_size: list[_Marginals], size: int, position: int, states: int) -> _Marginals:
    """The sets of one size: those without the variable at `position`, and then the shorter ones with it."""
    blocks = []
    owners = []
    if size < len(by_size):
        without = by_size[size]
        by_state = without.probabilities.reshape(states, -1, len(without.owners))
        blocks.append(by_state.sum(axis=0))
        owners.append(without.owners)
    if size > 0:
        shorter = by_size[size - 1]
        blocks += np.split(shorter.probabilities, states)
        owners += [shorter.owners + math.comb(position, size)] * states
    return _Marginals(np.hstack(blocks), np.concatenate(owners))


def entropies_by_size(table: np.ndarray, largest: int) -> list[np.ndarray]:
    """For each size up to `largest`, H(last axis, set) for all sets of the other axes of a distribution."""
    *cardinalities, given_entries = table.shape
    by_size = [_Marginals(table.reshape(-1, given_entries), np.zeros(given_entries, np.int64))]
    for position, states in enumerate(cardinalities):
        check_deadline()
        sizes = range(min(position + 1, largest) + 1)
        by_size = [_after_turn(by_size, size, position, states) for size in sizes]

    entropies = []
    for (probabilities,), owners in by_size:
        terms = probabilities + _LEAST_PROBABILITY
        np.log(terms, out=terms)
        terms *= probabilities
        entropies.append(-np.bincount(owners, terms))
    return entropies
