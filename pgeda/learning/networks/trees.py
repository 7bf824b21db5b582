"""Networks whose conditional distributions are decision trees or graphs, grown greedily as in hBOA."""

from typing import Any, NamedTuple

import numpy as np

from pgeda._core.compiled import inlined, inner, inner_allocating, kernel
from pgeda.learning.counts.sample import Bits
from pgeda.learning.counts.scores import Scorer, add_split_scores, count_within, group_score
from pgeda.learning.networks.ancestry import ancestral_order, descends_from, no_ancestors, note_arc
from pgeda.learning.networks.arcs import FREE, LEAST_GAIN
from pgeda.models.network import MERGE, Families, flat_families

_MOST_MOVES = 255
_STEPS_PER_CALL = 1000


class Forest(NamedTuple):
    """The decision graphs so far, and each leaf's best split. The first index is always the child.

    `masks` and `splits` are scratch for one child: the points in each of its leaves, and the gains of one leaf.
    """

    rules: np.ndarray
    is_parent: np.ndarray
    parent_room: np.ndarray
    ancestors: np.ndarray
    moves: np.ndarray
    move_counts: np.ndarray
    leaf_counts: np.ndarray
    split_gain: np.ndarray
    split_variable: np.ndarray
    best_gain: np.ndarray
    best_leaves: np.ndarray  # The leaf to split and -1, or the two to merge.
    masks: np.ndarray
    splits: np.ndarray
    can_merge: bool


@inlined
def _may_split(forest: Forest, child: int, variable: int) -> bool:
    return forest.is_parent[child, variable] or (
        forest.rules[child, variable] == FREE
        and forest.parent_room[child] > 0
        and not descends_from(forest.ancestors, variable, child)
    )


@inner
def _find_leaves(bits: Bits, forest: Forest, child: int) -> None:
    masks, leaves = forest.masks, 1
    for word in range(len(bits.everyone)):
        masks[0, word] = bits.everyone[word]
    for move in forest.moves[child, : forest.move_counts[child]]:
        test = bits.everyone if move[1] == MERGE else bits.by_state[bits.state_start[move[1]] + move[2]]
        source, target, is_new = masks[move[0]], masks[move[3]], move[3] == leaves
        for word in range(len(test)):
            moved = source[word] & test[word]
            source[word] ^= moved
            target[word] = moved if is_new else target[word] | moved
        leaves += is_new


@inner
def _score_leaf(bits: Bits, scorer: Scorer, forest: Forest, child: int, leaf: int) -> None:
    splits = forest.splits
    for variable in range(len(splits)):
        splits[variable] = -scorer.penalty * (bits.cardinalities[child] - 1) * (bits.cardinalities[variable] - 1)
    whole = add_split_scores(bits, scorer, forest.masks[leaf], child, 1.0, splits)
    best, best_variable = 0.0, 0
    for variable in range(len(splits)):
        if splits[variable] - whole > best and variable != child and _may_split(forest, child, variable):
            best, best_variable = splits[variable] - whole, variable
    forest.split_gain[child, leaf], forest.split_variable[child, leaf] = best, best_variable


@inner_allocating
def _choose_move(bits: Bits, scorer: Scorer, forest: Forest, child: int) -> None:
    best, first, second, leaves = 0.0, -1, -1, forest.leaf_counts[child]
    for leaf in range(leaves):
        if forest.split_gain[child, leaf] > best:
            best, first = forest.split_gain[child, leaf], leaf
    if forest.can_merge:
        states = bits.cardinalities[child]
        counts, own = np.empty((leaves + 1, states), np.float64), np.empty(leaves, np.float64)
        for leaf in range(leaves):
            if forest.split_gain[child, leaf] < 0:  # Merged away.
                continue
            for state in range(states):
                counts[leaf, state] = count_within(
                    bits, scorer, forest.masks[leaf], bits.state_start[child] + state, own[:0]
                )
            own[leaf] = group_score(scorer, child, counts[leaf], states, 1.0)
            for other in range(leaf):
                if forest.split_gain[child, other] >= 0:
                    for state in range(states):
                        counts[leaves, state] = counts[leaf, state] + counts[other, state]
                    gain = group_score(scorer, child, counts[leaves], states, 1.0) - own[leaf] - own[other]
                    if gain + scorer.penalty * (states - 1) > best:
                        best, first, second = gain + scorer.penalty * (states - 1), leaf, other
    forest.best_gain[child], forest.best_leaves[child, 0], forest.best_leaves[child, 1] = best, first, second


@inlined
def _append(forest: Forest, child: int, leaf: int, variable: Any, state: Any, target: int) -> None:
    move = forest.moves[child, forest.move_counts[child]]
    move[0], move[1], move[2], move[3] = leaf, variable, state, target
    forest.move_counts[child] += 1


@kernel
def _grow(bits: Bits, scorer: Scorer, forest: Forest, steps: int) -> bool:
    """Take the best split or merge again and again. Returns whether none was left within `steps`."""
    for _ in range(steps):
        child, best = -1, LEAST_GAIN
        for variable in range(len(forest.best_gain)):
            if forest.best_gain[variable] > best:
                child, best = variable, forest.best_gain[variable]
        if child < 0:
            return True
        leaf, partner, first_new = (
            forest.best_leaves[child, 0],
            forest.best_leaves[child, 1],
            forest.leaf_counts[child],
        )
        variable = forest.split_variable[child, leaf]
        if forest.move_counts[child] + max(bits.cardinalities[variable] - 1, 1) > forest.moves.shape[1]:
            forest.best_gain[child] = 0.0
            continue
        if partner >= 0:
            _append(forest, child, leaf, np.int64(MERGE), np.int64(0), partner)
            forest.split_gain[child, leaf], leaf = -1.0, partner
        elif best < np.inf and _may_split(forest, child, variable):  # Else the leaf is new, or its split is stale.
            for state in range(1, bits.cardinalities[variable]):
                _append(forest, child, leaf, variable, state, forest.leaf_counts[child])
                forest.leaf_counts[child] += 1
            forest.parent_room[child] -= not forest.is_parent[child, variable]
            forest.is_parent[child, variable] = True
            note_arc(forest.ancestors, variable, child)
        _find_leaves(bits, forest, child)
        _score_leaf(bits, scorer, forest, child, leaf)
        for new_leaf in range(first_new, forest.leaf_counts[child]):
            _score_leaf(bits, scorer, forest, child, new_leaf)
        _choose_move(bits, scorer, forest, child)
    return False


def grow_trees(
    bits: Bits, scorer: Scorer, rules: np.ndarray | None, max_parents: int | None, can_merge: bool
) -> Families:
    """The structure found. With `can_merge`, leaves may merge, which makes the trees decision graphs."""
    n = len(bits.cardinalities)
    ancestors, room = no_ancestors(n), _MOST_MOVES + int(bits.cardinalities.max())
    forest = Forest(
        rules=np.full((n, n), FREE, np.uint8) if rules is None else rules,
        is_parent=np.zeros((n, n), bool),
        parent_room=np.full(n, n if max_parents is None else max_parents),
        ancestors=ancestors,
        moves=np.empty((n, room, 4), np.int64),
        move_counts=np.zeros(n, np.int64),
        leaf_counts=np.ones(n, np.int64),
        split_gain=np.empty((n, room + 1)),
        split_variable=np.zeros((n, room + 1), np.int64),
        best_gain=np.full(n, np.inf),
        best_leaves=np.tile(np.array([0, -1]), (n, 1)),
        masks=np.empty((room + 1, len(bits.everyone)), np.uint64),
        splits=np.empty(n),
        can_merge=can_merge,
    )
    while not _grow(bits, scorer, forest, _STEPS_PER_CALL):
        pass
    moves = forest.moves[np.arange(room) < forest.move_counts[:, None]]
    parents = np.nonzero(forest.is_parent)[1].copy()
    return flat_families(
        bits.cardinalities, ancestral_order(ancestors), forest.is_parent.sum(axis=1), parents, forest.move_counts, moves
    )
