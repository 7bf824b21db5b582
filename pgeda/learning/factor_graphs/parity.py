"""A search for interactions of which no smaller part shows, such as parity."""

import math

import numpy as np

from pgeda._core.arrays import packed
from pgeda._core.compiled import kernel, popcount
from pgeda._core.pacing import stretches
from pgeda.learning.counts.sample import Sample

_MOST_WORDS = 3e8
_WORDS_PER_SET = 40  # What a set costs beyond the words of its rows.


@kernel
def _scan(
    rows: np.ndarray,
    means: np.ndarray,
    barred: np.ndarray,
    size: int,
    first: int,
    stop: int,
    members: np.ndarray,
    partial: np.ndarray,
    hits: np.ndarray,
    strengths: np.ndarray,
    weakest: np.ndarray,
) -> None:
    """Keep the sets of `len(members)` rows whose parity is furthest from what independence gives, in z^2.

    One call tries the sets whose first row is from `first` up to `stop`. `weakest[0]` is the hit to replace next.
    """
    order = len(members)
    depth = 0
    members[0] = first - 1
    while depth >= 0:
        members[depth] += 1
        newest = members[depth]
        if newest > len(rows) - order + depth or members[0] == stop:
            depth -= 1
            continue
        expected, is_barred = means[newest], False
        for earlier in members[:depth]:
            expected *= means[earlier]
            is_barred |= barred[earlier, newest]
        if is_barred:
            continue
        if depth < order - 1:
            for word in range(rows.shape[1]):
                partial[depth + 1, word] = partial[depth, word] ^ rows[newest, word]
            depth += 1
            members[depth] = newest
            continue
        odd = 0
        for word in range(rows.shape[1]):
            odd += popcount(partial[depth, word] ^ rows[newest, word])
        excess = 1 - 2 * odd / size - expected
        strength = excess * excess * size
        if strength > strengths[weakest[0]]:
            strengths[weakest[0]] = strength
            for slot in range(order):
                hits[weakest[0], slot] = members[slot]
            for place in range(len(strengths)):
                if strengths[place] < strengths[weakest[0]]:
                    weakest[0] = place


def searchable_orders(sample: Sample) -> list[int]:
    """The orders from 3 on at which every set can be tried in a fraction of a second."""
    n, words, orders = len(sample.variables), len(sample) / 64 + _WORDS_PER_SET, []
    for order in range(3, min(n, 10) + 1):
        if math.comb(n, order) * words > _MOST_WORDS * (10 if order == 3 else 1):
            break
        orders.append(order)
    return orders


def biased_parities(sample: Sample, order: int, neighbours: np.ndarray) -> list[tuple[int, ...]]:
    """Sets without two neighbours in which the number of variables in their commonest state has a biased parity."""
    points, n = sample.points, len(sample.variables)
    flags = points == np.array([np.bincount(row).argmax() for row in points], points.dtype)[:, None]
    rows, least = packed(flags), 2 * math.log(20 * math.comb(n, order)) / sample.effective_share
    hits, strengths = np.zeros((2 * n, order), np.int64), np.full(2 * n, least)
    scratch = np.empty(order, np.int64), np.zeros((order, rows.shape[1]), np.uint64)
    means = 1 - 2 * flags.mean(axis=1)
    weakest = np.zeros(1, np.int64)
    for firsts in stretches(n, math.comb(n - 1, order - 1) * (rows.shape[1] + _WORDS_PER_SET)):
        _scan(rows, means, neighbours, len(sample), firsts.start, firsts.stop, *scratch, hits, strengths, weakest)
    return [tuple(members) for members in hits[strengths > least].tolist()]
