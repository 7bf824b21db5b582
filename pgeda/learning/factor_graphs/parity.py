"""A search for interactions of which no smaller part shows, such as parity."""

import math

import numpy as np

from pgeda._core.arrays import packed
from pgeda._core.compiled import kernel, popcount
from pgeda.learning.counts.sample import Sample

_MOST_WORDS = 3e8


@kernel
def _scan(
    rows: np.ndarray,
    means: np.ndarray,
    barred: np.ndarray,
    size: int,
    members: np.ndarray,
    partial: np.ndarray,
    hits: np.ndarray,
    strengths: np.ndarray,
) -> None:
    """Keep the sets of `len(members)` rows whose parity is furthest from what independence gives, in z^2."""
    order, depth, weakest = len(members), 0, 0
    members[0] = -1
    while depth >= 0:
        members[depth] += 1
        newest = members[depth]
        if newest > len(rows) - order + depth:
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
        strength = (1 - 2 * odd / size - expected) ** 2 * size
        if strength > strengths[weakest]:
            strengths[weakest] = strength
            for slot in range(order):
                hits[weakest, slot] = members[slot]
            for place in range(len(strengths)):
                weakest = place if strengths[place] < strengths[weakest] else weakest


def searchable_orders(sample: Sample) -> list[int]:
    """The orders from 3 on at which every set can be tried in a fraction of a second."""
    n, words, orders = len(sample.variables), len(sample) / 64 + 40, []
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
    _scan(rows, 1 - 2 * flags.mean(axis=1), neighbours, len(sample), *scratch, hits, strengths)
    return [tuple(members) for members in hits[strengths > least].tolist()]
