"""Networks whose conditional distributions are decision trees or graphs, grown greedily as in hBOA.

Each step takes the split of a leaf, or the merge of two leaves, that gains the most in the whole network. A decision
graph is a list of moves (leaf, variable, state, new leaf), which `Families` explains.
"""

from typing import NamedTuple

import numpy as np

from pgeda._core.compiled import inlined, inner, inner_allocating, kernel
from pgeda._core.pacing import WORK_PER_CALL
from pgeda.learning.counts.sample import Bits
from pgeda.learning.counts.scores import WORK_PER_CELL, Scorer, add_split_scores, begin_call, count_within, group_score
from pgeda.learning.networks.ancestry import ancestral_order, descends_from, no_ancestors, note_arc
from pgeda.learning.networks.greedy import FREE, LEAST_GAIN, NONE, best_above
from pgeda.models.network import MERGE, Families, flat_families

_MOST_MOVES = 255  # Of one child, beyond its first split. Each costs a pass over the points whenever they are drawn.
_STEPS_PER_CALL = 1000  # The scorer's count of work misses the choice of a step.
_MERGED_AWAY = -1.0  # In place of a leaf's gain from a split, which is otherwise at least 0.
_UNSCORED = np.inf  # In place of a child's best gain, so that every root is scored before any is split.


class Forest(NamedTuple):
    """The decision graphs so far, and the best next step of each. The first index is the child, except in scratch."""

    rules: np.ndarray
    can_merge: bool
    is_parent: np.ndarray
    parent_room: np.ndarray  # How many more parents are allowed.
    ancestors: np.ndarray
    moves: np.ndarray
    move_counts: np.ndarray
    leaf_counts: np.ndarray
    split_gain: np.ndarray  # By leaf: the gain of its best split.
    split_variable: np.ndarray
    best_gain: np.ndarray
    best_leaves: np.ndarray  # The leaf to split and NONE, or the two to merge.
    masks: np.ndarray  # Scratch: the points in each leaf of one child.
    splits: np.ndarray  # Scratch: the score of one leaf after a split on each variable.


@inlined
def _may_split(forest: Forest, child: int, variable: int) -> bool:
    if forest.is_parent[child, variable]:
        return True
    is_allowed = forest.rules[child, variable] == FREE and forest.parent_room[child] > 0
    return is_allowed and not descends_from(forest.ancestors, variable, child)


@inner
def _find_leaves(bits: Bits, moves: np.ndarray, masks: np.ndarray) -> None:
    """Fill `masks` with the points that one child's moves take to each leaf."""
    for word in range(len(bits.everyone)):
        masks[0, word] = bits.everyone[word]
    leaves = 1
    for move in moves:
        variable = move[1]
        passing = bits.everyone if variable == MERGE else bits.by_state[bits.state_start[variable] + move[2]]
        source = masks[move[0]]
        target = masks[move[3]]
        is_new = move[3] == leaves
        for word in range(len(passing)):
            moved = source[word] & passing[word]
            source[word] ^= moved
            target[word] = moved if is_new else target[word] | moved
        if is_new:
            leaves += 1


@inner
def _score_leaf(bits: Bits, scorer: Scorer, forest: Forest, child: int, leaf: int) -> None:
    """Find the best split of a leaf."""
    splits = forest.splits
    for variable in range(len(splits)):
        splits[variable] = -scorer.penalty * (bits.cardinalities[child] - 1) * (bits.cardinalities[variable] - 1)
    unsplit = add_split_scores(bits, scorer, forest.masks[leaf], child, 1.0, splits)

    best = 0.0
    best_variable = 0
    for variable in range(len(splits)):
        gain = splits[variable] - unsplit
        if gain > best and variable != child and _may_split(forest, child, variable):
            best = gain
            best_variable = variable
    forest.split_gain[child, leaf] = best
    forest.split_variable[child, leaf] = best_variable


@inner_allocating
def _consider_merges(bits: Bits, scorer: Scorer, forest: Forest, child: int) -> None:
    """Make the best merge the child's next step, if it beats the best split."""
    leaves = forest.leaf_counts[child]
    states = bits.cardinalities[child]
    scorer.work[0] += leaves * leaves * states * WORK_PER_CELL
    counts = np.empty((leaves + 1, states), np.float64)
    merged = counts[leaves]
    scores = np.empty(leaves, np.float64)
    no_columns = scores[:0]
    saved_penalty = scorer.penalty * (states - 1)
    for leaf in range(leaves):
        if forest.split_gain[child, leaf] == _MERGED_AWAY:
            continue
        for state in range(states):
            state_row = bits.state_start[child] + state
            counts[leaf, state] = count_within(bits, scorer, forest.masks[leaf], state_row, no_columns)
        scores[leaf] = group_score(scorer, child, counts[leaf], states, 1.0)

        for other in range(leaf):
            if forest.split_gain[child, other] == _MERGED_AWAY:
                continue
            for state in range(states):
                merged[state] = counts[leaf, state] + counts[other, state]
            gain = group_score(scorer, child, merged, states, 1.0) - scores[leaf] - scores[other] + saved_penalty
            if gain > forest.best_gain[child]:
                forest.best_gain[child] = gain
                forest.best_leaves[child, 0] = leaf
                forest.best_leaves[child, 1] = other


@inlined
def _append_move(forest: Forest, child: int, move: tuple[int, int, int, int]) -> None:
    for part in range(len(move)):
        forest.moves[child, forest.move_counts[child], part] = move[part]
    forest.move_counts[child] += 1


@inlined
def _split(forest: Forest, child: int, leaf: int, variable: int, states: int) -> None:
    """The leaf keeps the variable's state 0, and each other state gets a new one."""
    for state in range(1, states):
        _append_move(forest, child, (leaf, variable, state, forest.leaf_counts[child]))
        forest.leaf_counts[child] += 1
    if not forest.is_parent[child, variable]:
        forest.is_parent[child, variable] = True
        forest.parent_room[child] -= 1
        note_arc(forest.ancestors, variable, child)


@kernel
def _grow(bits: Bits, scorer: Scorer, forest: Forest) -> bool:
    """Take one call's steps. Returns whether none is left."""
    for _ in range(_STEPS_PER_CALL):
        if scorer.work[0] > WORK_PER_CALL:
            break
        child = best_above(forest.best_gain, LEAST_GAIN)
        if child == NONE:
            return True
        leaf = forest.best_leaves[child, 0]
        partner = forest.best_leaves[child, 1]
        variable = forest.split_variable[child, leaf]
        states = bits.cardinalities[variable]
        if forest.move_counts[child] + max(states - 1, 1) > forest.moves.shape[1]:
            forest.best_gain[child] = 0.0
            continue

        # A split that other arcs have made illegal is not taken, and its leaf is only scored again.
        first_new_leaf = forest.leaf_counts[child]
        if partner != NONE:
            _append_move(forest, child, (leaf, MERGE, 0, partner))
            forest.split_gain[child, leaf] = _MERGED_AWAY
            leaf = partner
        elif forest.best_gain[child] != _UNSCORED and _may_split(forest, child, variable):
            _split(forest, child, leaf, variable, states)

        leaves = forest.leaf_counts[child]
        _find_leaves(bits, forest.moves[child, : forest.move_counts[child]], forest.masks)
        _score_leaf(bits, scorer, forest, child, leaf)
        for new_leaf in range(first_new_leaf, leaves):
            _score_leaf(bits, scorer, forest, child, new_leaf)

        best_leaf = best_above(forest.split_gain[child, :leaves], 0.0)
        forest.best_gain[child] = 0.0 if best_leaf == NONE else forest.split_gain[child, best_leaf]
        forest.best_leaves[child, 0] = best_leaf
        forest.best_leaves[child, 1] = NONE
        if forest.can_merge:
            _consider_merges(bits, scorer, forest, child)
    return False


def _roots(bits: Bits, rules: np.ndarray | None, max_parents: int | None, can_merge: bool) -> Forest:
    """A tree of one leaf for each variable."""
    n = len(bits.cardinalities)
    ancestors = no_ancestors(n)  # This refuses too many variables, before the square arrays are made.
    most_moves = _MOST_MOVES + int(bits.cardinalities.max())
    most_leaves = most_moves + 1
    return Forest(
        rules=np.full((n, n), FREE, np.uint8) if rules is None else rules,
        can_merge=can_merge,
        is_parent=np.zeros((n, n), bool),
        parent_room=np.full(n, n if max_parents is None else max_parents),
        ancestors=ancestors,
        moves=np.empty((n, most_moves, 4), np.int64),
        move_counts=np.zeros(n, np.int64),
        leaf_counts=np.ones(n, np.int64),
        split_gain=np.empty((n, most_leaves)),
        split_variable=np.zeros((n, most_leaves), np.int64),
        best_gain=np.full(n, _UNSCORED),
        best_leaves=np.tile(np.array([0, NONE]), (n, 1)),
        masks=np.empty((most_leaves, len(bits.everyone)), np.uint64),
        splits=np.empty(n),
    )


def grow_trees(
    bits: Bits, scorer: Scorer, rules: np.ndarray | None, max_parents: int | None, can_merge: bool
) -> Families:
    """The structure found. With `can_merge`, leaves may merge, which makes the trees decision graphs."""
    forest = _roots(bits, rules, max_parents, can_merge)
    is_grown = False
    while not is_grown:
        begin_call(scorer)
        is_grown = _grow(bits, scorer, forest)

    is_used = np.arange(forest.moves.shape[1]) < forest.move_counts[:, None]
    _, parents = np.nonzero(forest.is_parent)
    return flat_families(
        bits.cardinalities,
        ancestral_order(forest.ancestors),
        forest.is_parent.sum(axis=1),
        np.ascontiguousarray(parents),
        forest.move_counts,
        forest.moves[is_used],
    )
