"""Local search in which each nogood has a weight of its own, as in breakout (Morris 1993) and SATLike.

The walk changes one variable at a time, to lower the weight of the broken nogoods. Where no change does, each broken
nogood gains its cost over that of the dearest one that is broken. So while a hard nogood is broken only hard ones gain,
and a soft one that dwarfs the others acts as if hard. Weights fade, so that the walk forgets where it has been.

A literal's loss is the weight of the nogoods that hold it and whose other literals the point has. A change gains the
loss of the old literal less that of the new.
"""

from typing import NamedTuple

import numpy as np

from pgeda._core import pacing
from pgeda._core.compiled import inlined, kernel
from pgeda._core.streams import random_below, uniform
from pgeda.solvers.annealing.nogoods import Nogoods

_SAMPLED_CHANGES = 15  # The best of so many is nearly as good as the best of all, and far cheaper to find.
_ROUNDING = 1e-7  # A smaller gain could be the rounding of the losses.

# Work is counted in visits of a nogood or a literal. These stand for the branches that are mispredicted.
_VISITS_PER_CHANGE = 20
_VISITS_PER_MINIMUM = 4
_COLD_WORK_PER_LITERAL = 10  # It only decides where calls are cut.

# Places in `Walk.counts`. The first two are also the rows of `Walk.broken`.
HARD, SOFT, CANDIDATES, UNSAVED, CHANGES, MINIMA, FEWEST_HARD, VISITS = range(8)
# Places in `Walk.costs`.
CURRENT, LEAST = range(2)


class Walk(NamedTuple):
    """A point with what makes its changes cheap to judge, and the best point so far."""

    chosen: np.ndarray  # For each variable, its literal,
    changed_at: np.ndarray  # when that last changed,
    best: np.ndarray  # and its literal in the best point.
    loss: np.ndarray
    weight: np.ndarray  # For each nogood,
    missing: np.ndarray  # the number of its literals that the point lacks, and their exclusive or,
    place: np.ndarray  # and its place in `broken`.
    broken: np.ndarray
    candidates: np.ndarray  # Among them is each variable whose change would gain.
    is_candidate: np.ndarray
    unsaved: np.ndarray  # Among them is each variable that differs from the best point.
    is_unsaved: np.ndarray
    counts: np.ndarray
    costs: np.ndarray


@inlined
def _nominate(walk: Walk, variable: np.uint32) -> None:
    if not walk.is_candidate[variable]:
        walk.is_candidate[variable] = True
        walk.candidates[walk.counts[CANDIDATES]] = variable
        walk.counts[CANDIDATES] += 1


@inlined
def _add_loss(nogoods: Nogoods, walk: Walk, literal: np.uint32, amount: float) -> None:
    walk.loss[literal] += amount
    variable = nogoods.variable[literal]
    own = walk.chosen[variable]
    if amount > 0 if literal == own else walk.loss[literal] < walk.loss[own]:
        _nominate(walk, variable)


@inlined
def _add_to_all(nogoods: Nogoods, walk: Walk, nogood: np.uint32, amount: float) -> None:
    literals = nogoods.literals[nogoods.start[nogood] : nogoods.start[nogood + 1]]
    for literal in literals:
        _add_loss(nogoods, walk, literal, amount)
    walk.counts[VISITS] += len(literals)


@inlined
def _list_broken(nogoods: Nogoods, walk: Walk, nogood: np.uint32, is_broken: bool) -> None:
    cost = nogoods.cost[nogood]
    row = HARD if cost == np.inf else SOFT
    if row == SOFT:
        walk.costs[CURRENT] += cost if is_broken else -cost
    if is_broken:
        walk.place[nogood] = walk.counts[row]
        walk.broken[row, walk.counts[row]] = nogood
        walk.counts[row] += 1
    else:
        walk.counts[row] -= 1
        last = walk.broken[row, walk.counts[row]]
        walk.broken[row, walk.place[nogood]] = last
        walk.place[last] = walk.place[nogood]


@inlined
def _change(nogoods: Nogoods, walk: Walk, new: np.uint32) -> None:
    """The losses of the variable's own literals do not depend on its state, so they end as they were."""
    variable = nogoods.variable[new]
    old = walk.chosen[variable]
    walk.chosen[variable] = new
    for side in range(2):
        literal = new if side else old
        step = -1 if side else 1
        own_loss = walk.loss[literal]
        holders = nogoods.holders[nogoods.holder_start[literal] : nogoods.holder_start[literal + 1]]
        walk.counts[VISITS] += len(holders)
        for nogood in holders:
            others = np.int64(walk.missing[nogood, 0]) - side  # The missing literals of other variables.
            before = walk.missing[nogood, 1]
            walk.missing[nogood, 0] += step
            walk.missing[nogood, 1] = before ^ literal
            if others == 1:
                other = np.uint32(before ^ literal) if side else before
                _add_loss(nogoods, walk, other, -step * walk.weight[nogood])
            elif others == 0:
                _add_to_all(nogoods, walk, nogood, -step * walk.weight[nogood])
                _list_broken(nogoods, walk, nogood, side == 1)
        walk.loss[literal] = own_loss
    _nominate(walk, variable)
    walk.counts[CHANGES] += 1
    walk.counts[VISITS] += _VISITS_PER_CHANGE
    walk.changed_at[variable] = walk.counts[CHANGES]
    if not walk.is_unsaved[variable]:
        walk.is_unsaved[variable] = True
        walk.unsaved[walk.counts[UNSAVED]] = variable
        walk.counts[UNSAVED] += 1


@inlined
def _save_if_best(walk: Walk) -> None:
    is_cheaper = walk.counts[HARD] == walk.counts[FEWEST_HARD] and walk.costs[CURRENT] < walk.costs[LEAST]
    if walk.counts[HARD] < walk.counts[FEWEST_HARD] or is_cheaper:
        walk.counts[FEWEST_HARD] = walk.counts[HARD]
        walk.costs[LEAST] = walk.costs[CURRENT]
        for variable in walk.unsaved[: walk.counts[UNSAVED]]:
            walk.best[variable] = walk.chosen[variable]
            walk.is_unsaved[variable] = False
        walk.counts[UNSAVED] = 0


@inlined
def _best_other(nogoods: Nogoods, walk: Walk, variable: np.uint32) -> tuple[int, float]:
    """The variable's other literal with the least loss, and the gain of changing to it."""
    own = walk.chosen[variable]
    best = -1
    least = np.inf
    for literal in range(nogoods.first_literal[variable], nogoods.first_literal[variable + 1]):
        loss = walk.loss[literal] if literal != own else np.inf
        if loss < least:
            best = literal
            least = loss
    walk.counts[VISITS] += 2 + (nogoods.first_literal[variable + 1] - nogoods.first_literal[variable]) // 4
    return best, walk.loss[own] - least


@inlined
def _is_better(gain: float, changed_at: int, best_gain: float, best_time: int) -> bool:
    """Ties go to the variable that has rested longest."""
    return gain > best_gain + _ROUNDING or (gain > best_gain - _ROUNDING and changed_at < best_time)


@inlined
def _gainful_change(nogoods: Nogoods, walk: Walk, stream: np.ndarray) -> int:
    """The literal that gains most of a sample. -1 if none gains."""
    best = -1
    best_gain = 0.0
    best_time = 0
    seen = 0
    while seen < min(_SAMPLED_CHANGES, walk.counts[CANDIDATES]):
        count = walk.counts[CANDIDATES]
        place = random_below(stream, count) if count > _SAMPLED_CHANGES else seen
        variable = walk.candidates[place]
        literal, gain = _best_other(nogoods, walk, variable)
        if gain <= _ROUNDING:
            walk.is_candidate[variable] = False
            walk.candidates[place] = walk.candidates[count - 1]
            walk.counts[CANDIDATES] -= 1
            continue
        seen += 1
        if _is_better(gain, walk.changed_at[variable], best_gain, best_time):
            best = literal
            best_gain = gain
            best_time = walk.changed_at[variable]
    return best


@inlined
def _mending_change(nogoods: Nogoods, walk: Walk, nogood: np.uint32) -> int:
    """The best change that mends a broken nogood, even at a loss."""
    best = -1
    best_gain = -np.inf
    best_time = 0
    for held in nogoods.literals[nogoods.start[nogood] : nogoods.start[nogood + 1]]:
        variable = nogoods.variable[held]
        literal, gain = _best_other(nogoods, walk, variable)
        if _is_better(gain, walk.changed_at[variable], best_gain, best_time):
            best = literal
            best_gain = gain
            best_time = walk.changed_at[variable]
    return best


@inlined
def _raise_weights(nogoods: Nogoods, walk: Walk, row: int) -> None:
    broken = walk.broken[row, : walk.counts[row]]
    dearest = 0.0
    for nogood in broken:
        dearest = max(dearest, nogoods.cost[nogood])
    for nogood in broken:
        cost = nogoods.cost[nogood]
        if cost > 0:
            amount = 1.0 if row == HARD else cost / dearest
            walk.weight[nogood] += amount
            _add_to_all(nogoods, walk, nogood, amount)
    walk.counts[VISITS] += len(broken)


@kernel
def advance(nogoods: Nogoods, walk: Walk, stream: np.ndarray, visits: int, minima: int, boldness: float) -> None:
    """Walk until the count of visits or of minima reaches its limit. `boldness` is the chance to force a way out."""
    while walk.counts[VISITS] < visits and walk.counts[MINIMA] < minima:
        _save_if_best(walk)
        literal = _gainful_change(nogoods, walk, stream)
        if literal < 0:
            walk.counts[MINIMA] += 1
            walk.counts[VISITS] += _VISITS_PER_MINIMUM
            row = HARD if walk.counts[HARD] else SOFT
            _raise_weights(nogoods, walk, row)
            if walk.counts[row] and uniform(stream) < boldness:
                literal = _mending_change(nogoods, walk, walk.broken[row, random_below(stream, walk.counts[row])])
        if literal >= 0:
            _change(nogoods, walk, np.uint32(literal))
    _save_if_best(walk)


@kernel
def _tally(nogoods: Nogoods, walk: Walk, first: int, end: int) -> None:
    """Enter some nogoods in the losses and in the lists of the broken."""
    for index in range(first, end):
        nogood = np.uint32(index)
        count = 0
        lacked = np.uint32(0)
        for literal in nogoods.literals[nogoods.start[nogood] : nogoods.start[nogood + 1]]:
            if walk.chosen[nogoods.variable[literal]] != literal:
                count += 1
                lacked = np.uint32(lacked ^ literal)
        walk.missing[nogood, 0] = count
        walk.missing[nogood, 1] = lacked
        if count == 1:
            walk.loss[lacked] += walk.weight[nogood]
        elif count == 0:
            _add_to_all(nogoods, walk, nogood, walk.weight[nogood])
            _list_broken(nogoods, walk, nogood, True)


def reweigh(nogoods: Nogoods, walk: Walk, weights: np.ndarray) -> None:
    """Set the weights, and work out afresh all that follows from them, which also clears the rounding."""
    walk.weight[:] = weights
    walk.loss[:] = 0
    walk.candidates[:] = np.arange(len(walk.chosen))
    walk.is_candidate[:] = True
    walk.counts[[HARD, SOFT, CANDIDATES]] = 0, 0, len(walk.chosen)
    walk.costs[CURRENT] = 0
    for part in pacing.parts(nogoods.start.astype(np.int64), _COLD_WORK_PER_LITERAL):
        _tally(nogoods, walk, part.start, part.stop)
    walk.counts[VISITS] += len(nogoods.literals) // 2  # In order, they come at half the price.


def start_walk(nogoods: Nogoods, states: np.ndarray, weights: np.ndarray) -> Walk:
    n = len(states)
    count = len(nogoods.cost)
    chosen = (nogoods.first_literal[:-1] + states).astype(np.uint32)
    walk = Walk(
        chosen=chosen,
        changed_at=np.zeros(n, np.int64),
        best=chosen.copy(),
        loss=np.zeros(len(nogoods.variable)),
        weight=np.empty(count),
        missing=np.empty((count, 2), np.uint32),
        place=np.empty(count, np.uint32),
        broken=np.empty((2, count), np.uint32),
        candidates=np.empty(n, np.uint32),
        is_candidate=np.empty(n, bool),
        unsaved=np.empty(n, np.uint32),
        is_unsaved=np.zeros(n, bool),
        counts=np.zeros(VISITS + 1, np.int64),
        costs=np.zeros(LEAST + 1),
    )
    walk.counts[FEWEST_HARD] = count + 1
    reweigh(nogoods, walk, weights)
    return walk
