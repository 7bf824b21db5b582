"""Decomposable scores of a variable given others, for every candidate parent at once.

A group is the set of points that share the parents' states, and a cell is the part of a group in one state of the
child. With m points in a cell and M in its group, the score of a family is

    sum over groups of (sum over cells of cell(m)) - total(M), less `penalty` for each free parameter.

For BIC (equations 23 and 24 of Mühlenbein's paper), cell and total are both m ln m. For K2 and BDeu they are
ln Gamma(m + a) - ln Gamma(a), where a is the prior count of the cell or the group. K2 gives each cell a prior count
of 1, and BDeu spreads `prior_size` evenly over the table.
"""

import math
from typing import NamedTuple

import numpy as np

from pgeda._core.checks import one_of
from pgeda._core.compiled import inlined, inner, kernel, popcount, shared
from pgeda._core.deadline import check_deadline
from pgeda._core.limits import check_limit
from pgeda.learning.counts.sample import Bits, Sample

_MOST_COUNTS = 2**26  # One pass counts every state of a variable against every other state.
SCORES = ("bic", "k2", "bdeu")
_BIC = SCORES.index("bic")
_K2 = SCORES.index("k2")
_BDEU = SCORES.index("bdeu")

BIC_ALPHA = 0.5  # Schwarz's weight: times ln N, for each free parameter.
MOST_PARENTS = 30  # It sizes the scratch space. No table with so many parents fits in memory.
WORK_PER_CELL = 100  # The logarithms of a cell, in the units of `WORK_PER_CALL`.
_WORDS_AT_ONCE = 4  # Of a mask, in one pass over the tallies, which are then loaded and stored less often.


class Scorer(NamedTuple):
    """A score, with its look-up tables and its scratch space."""

    kind: int
    scale: float  # Every count is multiplied by it.
    penalty: float
    prior_size: float
    cell_table: np.ndarray  # By count. It is empty where counts are not whole, and for BDeu.
    total_tables: np.ndarray
    total_table_of: np.ndarray  # For each child, its row of `total_tables`.
    work: np.ndarray  # One number: the work since `begin_call`. Kernels return to Python when it is large.
    masks: np.ndarray  # The points left after each parent's state; the last row is for `count_within`.
    next_state: np.ndarray  # Of each parent.
    occupied: np.ndarray  # The words of a mask that are not zero.
    tally: np.ndarray
    counts: np.ndarray  # Within one group, by the child's state and the column of `by_word`.
    totals: np.ndarray  # Within one group, by the child's state.
    branch_sizes: np.ndarray  # A branch is the part of a group in one state of a candidate parent.
    branch_scores: np.ndarray


@inner
def _term(kind: int, count: float, prior: float) -> float:
    """The function cell or total, without a table."""
    if count <= 0.0:
        return 0.0
    if kind == _BIC:
        return count * math.log(count)
    return math.lgamma(count + prior) - math.lgamma(prior)


@kernel
def _tabulate(kind: int, scale: float, prior: float, table: np.ndarray) -> None:
    for count in range(len(table)):
        table[count] = _term(kind, scale * count, prior)


def scorer(sample: Sample, score: str, alpha: float, effective: bool = False, prior_size: float = 1.0) -> Scorer:
    """The penalty is alpha ln N. With `effective`, counts and N shrink to the effective sample size."""
    one_of("score", score, SCORES)
    kind = SCORES.index(score)
    sizes = sample.variables.cardinalities
    check_limit(
        "states of the largest variable x all states, to learn structure", sizes.max() * sizes.sum(), _MOST_COUNTS
    )
    bits = sample.bits
    scale = sample.effective_share if effective else 1.0

    # Under K2 a group's prior count is the child's number of states. Under BIC one table serves every child.
    group_priors = bits.cardinalities if kind == _K2 else np.zeros_like(bits.cardinalities)
    distinct_priors, total_table_of = np.unique(group_priors, return_inverse=True)
    can_tabulate = sample.weights is None and kind != _BDEU
    tables = np.empty((1 + len(distinct_priors), len(sample) + 1 if can_tabulate else 0))
    for prior, table in zip([1, *distinct_priors], tables):
        check_deadline()
        _tabulate(kind, scale, float(prior), table)

    words, columns = bits.by_word.shape
    most_states = bits.cardinalities.max()
    return Scorer(
        kind=kind,
        scale=scale,
        penalty=alpha * math.log(max(scale * sample.total, 1.0)),
        prior_size=float(prior_size),
        cell_table=tables[0],
        total_tables=tables[1:],
        total_table_of=total_table_of,
        work=np.zeros(1, np.int64),
        masks=np.zeros((MOST_PARENTS + 2, words + 1), np.uint64),
        next_state=np.zeros(MOST_PARENTS + 1, np.int64),
        occupied=np.empty(words + _WORDS_AT_ONCE, np.int64),
        tally=np.empty(columns, np.int64),
        counts=np.empty((most_states, columns)),
        totals=np.empty(most_states),
        branch_sizes=np.empty(len(bits.by_state)),
        branch_scores=np.empty(len(bits.by_state)),
    )


def begin_call(scorer: Scorer) -> None:
    """Check the deadline, and let the next kernel count its work from zero."""
    check_deadline()
    scorer.work[0] = 0


@inlined
def _weigh_columns(by_word: np.ndarray, weights: np.ndarray, mask: np.ndarray, counts: np.ndarray) -> float:
    """The weight of the points in `mask`. `counts` gets the part of it in each column."""
    total = 0.0
    for column in range(len(counts)):
        counts[column] = 0.0
    for word in range(len(by_word)):
        rest = mask[word]
        row = by_word[word]
        while rest:
            lowest_bit = rest & (~rest + np.uint64(1))
            weight = weights[64 * word + popcount(lowest_bit - np.uint64(1))]
            for column in range(len(counts)):
                counts[column] += weight if row[column] & lowest_bit else 0.0
            total += weight
            rest ^= lowest_bit
    return total


@inlined
def _count_columns(
    by_word: np.ndarray, mask: np.ndarray, occupied: np.ndarray, tally: np.ndarray, counts: np.ndarray
) -> None:
    """Set `counts` to the number of the points in `mask` that are in each column."""
    found = 0
    for word in range(len(by_word)):
        occupied[found] = word
        found += 1 if mask[word] else 0
    for spare in range(found, found + _WORDS_AT_ONCE - 1):
        occupied[spare] = -1  # The last word of a mask is always zero.
    for column in range(len(counts)):
        tally[column] = 0
    for at in range(0, found, _WORDS_AT_ONCE):
        chosen = occupied[at], occupied[at + 1], occupied[at + 2], occupied[at + 3]
        words = mask[chosen[0]], mask[chosen[1]], mask[chosen[2]], mask[chosen[3]]
        rows = by_word[chosen[0]], by_word[chosen[1]], by_word[chosen[2]], by_word[chosen[3]]
        for column in range(len(counts)):
            first_two = popcount(rows[0][column] & words[0]) + popcount(rows[1][column] & words[1])
            last_two = popcount(rows[2][column] & words[2]) + popcount(rows[3][column] & words[3])
            tally[column] += first_two + last_two
    for column in range(len(counts)):
        counts[column] = tally[column]


@inner
def count_within(bits: Bits, scorer: Scorer, mask: np.ndarray, state_row: int, counts: np.ndarray) -> float:
    """The weight of the points in `mask` with a state. `counts` gets it for each column of `by_word`, if not empty."""
    words = len(bits.everyone)
    cell = scorer.masks[-1]
    points = 0
    for word in range(words):
        cell[word] = mask[word] & bits.by_state[state_row, word]
        points += popcount(cell[word])

    is_weighted = len(bits.weights) > 0
    passes = points if is_weighted else min(points, words)
    scorer.work[0] += words + (passes + WORK_PER_CELL) * (len(counts) + 1)
    if is_weighted:
        return _weigh_columns(bits.by_word, bits.weights, cell, counts)
    is_binary = len(scorer.totals) == 2  # Only `_add_binary_splits` reads the counts of an empty cell.
    if len(counts) and (points or is_binary):
        _count_columns(bits.by_word, cell, scorer.occupied, scorer.tally, counts)
    return points


@inlined
def _cell(scorer: Scorer, count: float, cells: float) -> float:
    """The part of one cell, in a table of `cells` cells."""
    if len(scorer.cell_table):
        return scorer.cell_table[np.uint32(count)]
    prior = scorer.prior_size / cells if scorer.kind == _BDEU else 1.0
    return _term(scorer.kind, scorer.scale * count, prior)


@inlined
def _total(scorer: Scorer, child: int, size: float, states: int, groups: float) -> float:
    """The part of one group's size, in a table of `groups` groups."""
    if len(scorer.cell_table):
        return scorer.total_tables[scorer.total_table_of[child], np.uint32(size)]
    prior = scorer.prior_size / groups if scorer.kind == _BDEU else states
    return _term(scorer.kind, scorer.scale * size, prior)


@inner
def group_score(scorer: Scorer, child: int, counts: np.ndarray, states: int, groups: float) -> float:
    """The score of one of `groups` groups, from the counts of the child's states in it."""
    score = 0.0
    size = 0.0
    for state in range(states):
        score += _cell(scorer, counts[state], groups * states)
        size += counts[state]
    return score - _total(scorer, child, size, states, groups)


@inlined
def _add_binary_splits(
    cell: np.ndarray, total: np.ndarray, counts: np.ndarray, totals: np.ndarray, splits: np.ndarray
) -> None:
    """`_add_splits` for bits and whole counts, with the tables `cell` and `total`."""
    for candidate in range(len(splits)):
        # The child's zeros and ones where the candidate is 1, and then where it is 0.
        zeros = np.uint32(counts[0, candidate])
        ones = np.uint32(counts[1, candidate])
        other_zeros = np.uint32(totals[0]) - zeros
        other_ones = np.uint32(totals[1]) - ones
        branch = cell[zeros] + cell[ones] - total[zeros + ones]
        other_branch = cell[other_zeros] + cell[other_ones] - total[other_zeros + other_ones]
        splits[candidate] += branch + other_branch


@inlined
def _add_splits(
    scorer: Scorer, state_start: np.ndarray, child: int, states: int, groups: float, splits: np.ndarray
) -> None:
    """Add the score of the counted group after a split on each variable. Unsigned indices need no test of sign."""
    sizes = scorer.branch_sizes
    scores = scorer.branch_scores
    for branch in range(len(sizes)):
        sizes[branch] = 0.0
        scores[branch] = 0.0

    for state in range(states):
        if scorer.totals[state] <= 0:
            continue
        for candidate in range(len(splits)):
            first = np.uint64(state_start[candidate])
            stop = np.uint64(state_start[candidate + 1])
            cells = groups * states * (stop - first)
            rest = scorer.totals[state]  # The candidate's state 0 has no column, and gets what the others leave.
            for branch in range(first + np.uint64(1), stop):
                count = scorer.counts[state, branch - np.uint64(candidate + 1)]
                rest -= count
                sizes[branch] += count
                scores[branch] += _cell(scorer, count, cells)
            sizes[first] += rest
            scores[first] += _cell(scorer, rest, cells)

    for candidate in range(len(splits)):
        first = np.uint64(state_start[candidate])
        stop = np.uint64(state_start[candidate + 1])
        score = 0.0
        for branch in range(first, stop):
            score += scores[branch] - _total(scorer, child, sizes[branch], states, groups * (stop - first))
        splits[candidate] += score


@inner
def add_split_scores(
    bits: Bits, scorer: Scorer, mask: np.ndarray, child: int, groups: float, splits: np.ndarray
) -> float:
    """The score of the group `mask`. Unless `splits` is empty, add to it the score after a split on each variable."""
    states = bits.cardinalities[child]
    counts = scorer.counts
    totals = scorer.totals
    columns = counts.shape[1] if len(splits) else 0
    occurring = 0
    for state in range(states):
        totals[state] = count_within(bits, scorer, mask, bits.state_start[child] + state, counts[state, :columns])
        if totals[state] > 0:
            occurring += 1
    if occurring <= 1 and scorer.kind == _BIC:  # The child is certain here, and stays so after any split.
        return 0.0

    if len(splits):
        all_are_bits = len(totals) == 2 and len(bits.by_state) == 2 * len(splits)
        if all_are_bits and len(scorer.cell_table):
            total_table = scorer.total_tables[scorer.total_table_of[child]]
            _add_binary_splits(scorer.cell_table, total_table, counts, totals, splits)
        else:
            _add_splits(scorer, bits.state_start, child, states, groups, splits)
    return group_score(scorer, child, totals, states, groups)


@shared
def family_score(bits: Bits, scorer: Scorer, child: int, parents: np.ndarray, extended: np.ndarray) -> float:
    """The score of the child given `parents`. Unless it is empty, `extended` gets that with each variable added."""
    groups = 1.0
    for parent in parents:
        groups *= bits.cardinalities[parent]
    charge = scorer.penalty * groups * (bits.cardinalities[child] - 1)
    score = -charge
    for candidate in range(len(extended)):
        extended[candidate] = -charge * bits.cardinalities[candidate]

    # Depth first through the parents' states, leaving out groups without a point.
    masks = scorer.masks
    next_state = scorer.next_state
    for word in range(len(bits.everyone)):
        masks[0, word] = bits.everyone[word]
    depth = 0
    while depth >= 0:
        if depth == len(parents):
            score += add_split_scores(bits, scorer, masks[depth], child, groups, extended)
            depth -= 1
        elif next_state[depth] == bits.cardinalities[parents[depth]]:
            next_state[depth] = 0
            depth -= 1
        else:
            in_state = bits.by_state[bits.state_start[parents[depth]] + next_state[depth]]
            group = masks[depth]
            subgroup = masks[depth + 1]
            anyone = np.uint64(0)
            for word in range(len(in_state)):
                subgroup[word] = group[word] & in_state[word]
                anyone |= subgroup[word]
            next_state[depth] += 1
            if anyone:
                depth += 1
    return score
