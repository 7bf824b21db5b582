"""Decomposable scores of a variable given others, for every candidate parent at once.

A score sums, over the groups of points that share the parents' states, cell(count of each state) less
total(size of the group), and charges `penalty` for each free parameter. For BIC (equation 24) both are m ln m;
for K2 and BDeu they are log gamma functions.
"""

import math
from typing import NamedTuple

import numpy as np

from pgeda._core.checks import one_of
from pgeda._core.compiled import inlined, inner, kernel, popcount
from pgeda.learning.counts.sample import Bits, Sample

SCORES = ("bic", "k2", "bdeu")
_BIC, _K2, _BDEU = range(3)
MOST_PARENTS = 30


class Scorer(NamedTuple):
    """A score with its look-up tables (empty where counts are not whole) and its scratch space."""

    kind: int
    scale: float
    penalty: float
    prior_size: float
    cell_table: np.ndarray
    total_tables: np.ndarray
    total_table_of: np.ndarray
    masks: np.ndarray
    occupied: np.ndarray
    tally: np.ndarray
    counts: np.ndarray
    totals: np.ndarray
    branch_sizes: np.ndarray
    branch_scores: np.ndarray
    next_state: np.ndarray


@inner
def _direct(kind: int, count: float, prior: float) -> float:
    if count <= 0.0:
        return 0.0
    return count * math.log(count) if kind == _BIC else math.lgamma(count + prior) - math.lgamma(prior)


@kernel
def _tabulate(kind: int, scale: float, prior: float, table: np.ndarray) -> None:
    for count in range(len(table)):
        table[count] = _direct(kind, scale * count, prior)


def scorer(sample: Sample, score: str, alpha: float, effective: bool = False, prior_size: float = 1.0) -> Scorer:
    """The penalty is alpha ln N. With `effective`, counts and N shrink to the effective sample size."""
    one_of("score", score, SCORES)
    kind, bits, scale = SCORES.index(score), sample.bits, sample.effective_share if effective else 1.0
    sizes, total_table_of = np.unique(bits.cardinalities * (kind == _K2), return_inverse=True)
    tables = np.empty((1 + len(sizes), len(sample) + 1 if sample.weights is None and kind != _BDEU else 0))
    for prior, table in zip([1, *sizes], tables):
        _tabulate(kind, scale, float(prior), table)
    words, columns = bits.by_word.shape
    most_states = bits.cardinalities.max()
    return Scorer(
        kind,
        scale,
        alpha * math.log(max(scale * len(sample), 1.0)),
        float(prior_size),
        tables[0],
        tables[1:],
        total_table_of,
        np.zeros((MOST_PARENTS + 2, words + 1), np.uint64),
        np.empty(words + 4, np.int64),
        np.empty(columns, np.int64),
        np.empty((most_states, columns)),
        np.empty(most_states),
        np.empty(len(bits.by_state)),
        np.empty(len(bits.by_state)),
        np.zeros(MOST_PARENTS + 1, np.int64),
    )


@inner
def count_within(bits: Bits, scorer: Scorer, mask: np.ndarray, state_row: int, counts: np.ndarray) -> float:
    """The weight of the points in `mask` with a state. `counts` gets it for each column of `by_word`, if not empty."""
    both, occupied, tally, found, total = scorer.masks[-1], scorer.occupied, scorer.tally, 0, 0
    for word in range(len(bits.everyone)):
        both[word] = mask[word] & bits.by_state[state_row, word]
        total += popcount(both[word])
    if len(bits.weights):
        weight = 0.0
        for column in range(len(counts)):
            counts[column] = 0.0
        for word in range(len(bits.everyone)):
            rest, row = both[word], bits.by_word[word]
            while rest:
                lowest = rest & (~rest + np.uint64(1))
                point_weight = bits.weights[64 * word + popcount(lowest - np.uint64(1))]
                for column in range(len(counts)):
                    counts[column] += point_weight if row[column] & lowest else 0.0
                weight, rest = weight + point_weight, rest ^ lowest
        return weight
    if len(counts) and (total or len(scorer.totals) == 2):
        for word in range(len(bits.everyone)):
            occupied[found] = word
            found += both[word] != 0
        for spare in range(found, found + 3):
            occupied[spare] = -1  # The last word of a mask is always zero.
        for column in range(len(counts)):
            tally[column] = 0
        for at in range(0, found, 4):
            first, second, third, fourth = occupied[at], occupied[at + 1], occupied[at + 2], occupied[at + 3]
            words = both[first], both[second], both[third], both[fourth]
            rows = bits.by_word[first], bits.by_word[second], bits.by_word[third], bits.by_word[fourth]
            for column in range(len(counts)):
                tally[column] += (popcount(rows[0][column] & words[0]) + popcount(rows[1][column] & words[1])) + (
                    popcount(rows[2][column] & words[2]) + popcount(rows[3][column] & words[3])
                )
        for column in range(len(counts)):
            counts[column] = tally[column]
    return total


@inlined
def _cell(scorer: Scorer, count: float, cells: float) -> float:
    """The part of one cell, in a table of `cells` cells."""
    if len(scorer.cell_table):
        return scorer.cell_table[np.uint32(count)]
    return _direct(scorer.kind, scorer.scale * count, scorer.prior_size / cells if scorer.kind == _BDEU else 1.0)


@inlined
def _total(scorer: Scorer, child: int, size: float, states: int, groups: float) -> float:
    if len(scorer.cell_table):
        return scorer.total_tables[scorer.total_table_of[child], np.uint32(size)]
    return _direct(scorer.kind, scorer.scale * size, scorer.prior_size / groups if scorer.kind == _BDEU else states)


@inner
def group_score(scorer: Scorer, child: int, counts: np.ndarray, states: int, groups: float) -> float:
    """The score of one of `groups` groups, from the counts of the child's states in it."""
    score = size = 0.0
    for state in range(states):
        score, size = score + _cell(scorer, counts[state], groups * states), size + counts[state]
    return score - _total(scorer, child, size, states, groups)


@inner
def add_split_scores(
    bits: Bits, scorer: Scorer, mask: np.ndarray, child: int, groups: float, splits: np.ndarray
) -> float:
    """The score of the group `mask`. Unless `splits` is empty, add to it the score after a split on each variable."""
    states, counts, totals = bits.cardinalities[child], scorer.counts, scorer.totals
    columns, occurring = (counts.shape[1] if len(splits) else 0), 0
    for state in range(states):
        totals[state] = count_within(bits, scorer, mask, bits.state_start[child] + state, counts[state, :columns])
        occurring += totals[state] > 0
    if occurring <= 1 and scorer.kind == _BIC:
        return 0.0
    if len(splits) and len(totals) == 2 and len(bits.by_state) == 2 * len(splits) and len(scorer.cell_table):
        cell, total = scorer.cell_table, scorer.total_tables[scorer.total_table_of[child]]
        for candidate in range(len(splits)):
            zeros, ones = np.uint32(counts[0, candidate]), np.uint32(counts[1, candidate])
            other_zeros, other_ones = np.uint32(totals[0]) - zeros, np.uint32(totals[1]) - ones
            splits[candidate] += (cell[zeros] + cell[ones] - total[zeros + ones]) + (
                cell[other_zeros] + cell[other_ones] - total[other_zeros + other_ones]
            )
    elif len(splits):
        sizes, scores = scorer.branch_sizes, scorer.branch_scores
        for branch in range(len(sizes)):
            sizes[branch] = scores[branch] = 0.0
        for state in range(states):
            for candidate in range(len(splits) if totals[state] > 0 else 0):
                first, last = (np.uint64(bits.state_start[candidate]), np.uint64(bits.state_start[candidate + 1]))
                rest, cells = totals[state], groups * states * (last - first)
                for branch in range(first + np.uint64(1), last):
                    count = counts[state, branch - np.uint64(candidate + 1)]
                    rest -= count
                    sizes[branch] += count
                    scores[branch] += _cell(scorer, count, cells)
                sizes[first] += rest
                scores[first] += _cell(scorer, rest, cells)
        for candidate in range(len(splits)):
            first, last = np.uint64(bits.state_start[candidate]), np.uint64(bits.state_start[candidate + 1])
            score = 0.0
            for branch in range(first, last):
                score += scores[branch] - _total(scorer, child, sizes[branch], states, groups * (last - first))
            splits[candidate] += score
    return group_score(scorer, child, totals, states, groups)


@kernel
def family_score(bits: Bits, scorer: Scorer, child: int, parents: np.ndarray, extended: np.ndarray) -> float:
    """The score of the child given `parents`. Unless it is empty, `extended` gets that with each variable added."""
    masks, next_state, groups = scorer.masks, scorer.next_state, 1.0
    for parent in parents:
        groups *= bits.cardinalities[parent]
    charge = scorer.penalty * groups * (bits.cardinalities[child] - 1)
    for candidate in range(len(extended)):
        extended[candidate] = -charge * bits.cardinalities[candidate]
    for word in range(len(bits.everyone)):
        masks[0, word] = bits.everyone[word]
    score, depth = -charge, 0
    while depth >= 0:  # Depth first through the parents' states, leaving out groups without a point.
        if depth == len(parents):
            score += add_split_scores(bits, scorer, masks[depth], child, groups, extended)
            depth -= 1
        elif next_state[depth] == bits.cardinalities[parents[depth]]:
            next_state[depth] = 0
            depth -= 1
        else:
            row, anyone = bits.by_state[bits.state_start[parents[depth]] + next_state[depth]], np.uint64(0)
            outer, inner = masks[depth], masks[depth + 1]
            for word in range(len(row)):
                inner[word] = outer[word] & row[word]
                anyone |= inner[word]
            next_state[depth] += 1
            depth += anyone != 0
    return score
