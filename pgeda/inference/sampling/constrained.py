"""Markov chains that keep bounds on sums, and the zeros of some terms.

A proposal changes one variable, lets two of one constraint swap their states, or changes two such at random. Each is
symmetric, and is accepted by Metropolis' rule if the point stays feasible. Swaps keep "exactly k" and permutations.

Constraints that cross, such as those on a roster's days and on its people, can block all of these moves. So a sweep
ends with detours, in which the chain may break the constraints a little. A detour that is not back in time is undone.
The chain is reversible on the larger set, so its returns to the feasible points keep their distribution.
"""

import math
from typing import NamedTuple

import numpy as np

from pgeda._core import pacing
from pgeda._core.arrays import offsets
from pgeda._core.compiled import inlined, inner, kernel
from pgeda._core.streams import random_below, uniform
from pgeda.models.sums import Sums
from pgeda.models.terms import Incidence, Terms, incidence, terms_with_zeros

_SINGLE_SHARE = 0.3
_SWAP_SHARE = 0.5  # The other proposals change two variables at random.
_PROPOSALS_PER_VARIABLE = 16  # In a sweep: one for each state, up to this.
_DETOUR_STARTS = 4  # The tries in a sweep. Once one has broken a constraint, it goes on for up to
_DETOUR_SWEEPS = 1  # so many sweeps' proposals.
_WIDEST_DETOUR = 4  # In violations. One change in a roster breaks two counts of a day and two of a person.
_REPAIR_PENALTY = 5.0  # For each violation. A broken row's penalty grows by this with each sweep.
_PENALTY_DECAY = 0.1  # A row that holds loses this share of what it has gained.

_WORK_PER_PROPOSAL = 25
_WORK_PER_READING = 3  # Of a slot of a term, or of a literal.


class _Rules(NamedTuple):
    """State s of variable v is literal number state_start[v] + s. Groups are the variables of the constraints."""

    state_start: np.ndarray
    entry_start: np.ndarray  # For each literal, its entries in the rows.
    entry_row: np.ndarray
    entry_weight: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    unit: np.ndarray  # A row's typical step, which counts as one violation.
    group_start: np.ndarray
    member: np.ndarray
    group_of_member: np.ndarray


class _Chain(NamedTuple):
    point: np.ndarray
    totals: np.ndarray
    penalties: np.ndarray  # Of each row, relative to a forbidding term.
    broken: np.ndarray  # One number: the rows and the terms.
    violation: np.ndarray  # One number: their sum in units, each times its penalty.
    saved: np.ndarray  # The point before a detour.


@inlined
def _excess(rules: _Rules, row: int, total: float) -> float:
    return max(total - rules.upper[row], rules.lower[row] - total, 0.0) / rules.unit[row]


@inner
def _count(rules: _Rules, chain: _Chain, literal: int, sign: float) -> None:
    """Add a literal to its rows, or take it out."""
    for entry in range(rules.entry_start[literal], rules.entry_start[literal + 1]):
        row = rules.entry_row[entry]
        before = _excess(rules, row, chain.totals[row])
        chain.totals[row] += sign * rules.entry_weight[entry]
        after = _excess(rules, row, chain.totals[row])
        chain.broken[0] += int(after > 0) - int(before > 0)
        chain.violation[0] += chain.penalties[row] * (after - before)


@inlined
def _term_value(terms: Terms, term: int, point: np.ndarray) -> float:
    entry = 0
    matched = 1
    for slot in range(terms.scope_start[term], terms.scope_start[term + 1]):
        state = point[terms.scope[slot]]
        entry += state * terms.stride[slot]
        matched &= state == terms.stride[slot]
    return terms.values[terms.table_start[term] + (matched if terms.is_indicator[term] else entry)]


@inner
def _read(terms: Terms, chosen: np.ndarray, chain: _Chain, sign: int) -> float:
    """The sum of some terms. Those that forbid the point count as violations instead."""
    total = 0.0
    for term in chosen:
        value = _term_value(terms, term, chain.point)
        if value > -np.inf:
            total += value
        else:
            chain.broken[0] += sign
            chain.violation[0] += sign
    return total


@inner
def _set(terms: Terms, near: Incidence, rules: _Rules, chain: _Chain, variable: int, state: int) -> float:
    """Returns what the terms gain."""
    old = chain.point[variable]
    if state == old:
        return 0.0
    own = near.term[near.start[variable] : near.start[variable + 1]]
    before = _read(terms, own, chain, -1)
    _count(rules, chain, rules.state_start[variable] + old, -1.0)
    chain.point[variable] = state
    _count(rules, chain, rules.state_start[variable] + state, 1.0)
    return _read(terms, own, chain, 1) - before


@inlined
def _other_state(sizes: np.ndarray, point: np.ndarray, variable: int, stream: np.ndarray) -> int:
    return (point[variable] + 1 + random_below(stream, sizes[variable] - 1)) % sizes[variable]


@inner
def _propose(sizes: np.ndarray, rules: _Rules, point: np.ndarray, stream: np.ndarray) -> tuple[int, int, int, int]:
    """Two variables with their new states. They may be one and the same, and the states may be the old ones."""
    kind = uniform(stream)
    if kind < _SINGLE_SHARE:
        variable = random_below(stream, len(point))
        state = _other_state(sizes, point, variable, stream)
        return variable, state, variable, state
    slot = random_below(stream, len(rules.member))
    group = rules.group_of_member[slot]
    start = rules.group_start[group]
    first = rules.member[slot]
    second = rules.member[start + random_below(stream, rules.group_start[group + 1] - start)]
    if kind < _SINGLE_SHARE + _SWAP_SHARE and point[second] < sizes[first] and point[first] < sizes[second]:
        return first, int(point[second]), second, int(point[first])
    if kind < _SINGLE_SHARE + _SWAP_SHARE:
        return first, int(point[first]), second, int(point[second])
    return first, _other_state(sizes, point, first, stream), second, _other_state(sizes, point, second, stream)


@inner
def _step(
    terms: Terms,
    near: Incidence,
    rules: _Rules,
    chain: _Chain,
    beta: float,
    penalty: float,
    most_violation: float,
    stream: np.ndarray,
) -> bool:
    """One proposal, under the log weight beta * f - penalty * violation. Returns whether the point has changed."""
    first, first_state, second, second_state = _propose(terms.cardinalities, rules, chain.point, stream)
    old_first = int(chain.point[first])
    old_second = int(chain.point[second])
    if first_state == old_first and second_state == old_second:
        return False
    violation = chain.violation[0]
    gain = _set(terms, near, rules, chain, first, first_state) + _set(terms, near, rules, chain, second, second_state)
    log_odds = beta * gain - penalty * (chain.violation[0] - violation)
    is_within = chain.broken[0] == 0 or (most_violation > 0 and chain.violation[0] <= most_violation)
    if is_within and (log_odds >= 0 or uniform(stream) < math.exp(log_odds)):
        return True
    _set(terms, near, rules, chain, second, old_second)
    _set(terms, near, rules, chain, first, old_first)
    return False


@inner
def _tally(terms: Terms, forbidding: np.ndarray, rules: _Rules, chain: _Chain) -> None:
    """Count all afresh, which also clears the rounding."""
    chain.broken[0] = 0
    chain.violation[0] = 0.0
    for row in range(len(chain.totals)):
        chain.totals[row] = 0.0
        chain.broken[0] += _excess(rules, row, 0.0) > 0
        chain.violation[0] += chain.penalties[row] * _excess(rules, row, 0.0)
    for variable in range(len(chain.point)):
        _count(rules, chain, rules.state_start[variable] + chain.point[variable], 1.0)
    _read(terms, forbidding, chain, 1)


@inner
def _detour(
    terms: Terms, near: Incidence, rules: _Rules, chain: _Chain, beta: float, length: int, stream: np.ndarray
) -> None:
    # The half is room for rounding, and for steps that are larger than a row's typical one.
    most_violation = random_below(stream, _WIDEST_DETOUR) + 1.5
    for variable in range(len(chain.point)):
        chain.saved[variable] = chain.point[variable]
    for _ in range(length):
        _step(terms, near, rules, chain, beta, 0.0, most_violation, stream)
        if chain.broken[0] == 0:
            return
    for variable in range(len(chain.point)):
        _set(terms, near, rules, chain, variable, chain.saved[variable])


@kernel
def _advance(
    terms: Terms,
    near: Incidence,
    forbidding: np.ndarray,
    rules: _Rules,
    chain: _Chain,
    rows: np.ndarray,
    is_one_chain: bool,
    beta: float,
    proposals: int,
    detours: int,
    detour_length: int,
    stream: np.ndarray,
) -> None:
    """Advance each row in place. As one chain, each row goes on from where `chain` stands."""
    for row in rows:
        for variable in range(0 if is_one_chain else len(row)):
            chain.point[variable] = row[variable]
        _tally(terms, forbidding, rules, chain)
        for _ in range(proposals + detours):  # In a random order, so that the whole is reversible too.
            if random_below(stream, proposals + detours) < proposals:
                _step(terms, near, rules, chain, beta, 0.0, 0.0, stream)
            else:
                _detour(terms, near, rules, chain, beta, detour_length, stream)
        for variable in range(len(row)):
            row[variable] = chain.point[variable]


@kernel
def _move_on(
    terms: Terms,
    near: Incidence,
    forbidding: np.ndarray,
    rules: _Rules,
    chain: _Chain,
    moves: int,
    proposals: int,
    stream: np.ndarray,
) -> None:
    """Take so many moves that keep the constraints. Where a sweep's proposals find none, take detours instead."""
    _tally(terms, forbidding, rules, chain)
    for _ in range(moves):
        for attempt in range(proposals + _DETOUR_STARTS):
            if attempt >= proposals:
                _detour(terms, near, rules, chain, 0.0, proposals, stream)
            elif _step(terms, near, rules, chain, 0.0, 0.0, 0.0, stream):
                break


@kernel
def _repair(
    terms: Terms,
    near: Incidence,
    forbidding: np.ndarray,
    rules: _Rules,
    chain: _Chain,
    sweeps: int,
    proposals: int,
    stream: np.ndarray,
) -> bool:
    """Returns whether the point has become feasible. A row that stays broken gains weight (Morris 1993)."""
    for _ in range(sweeps):
        _tally(terms, forbidding, rules, chain)
        for _ in range(proposals):
            if chain.broken[0] == 0:
                return True
            _step(terms, near, rules, chain, 0.0, _REPAIR_PENALTY, np.inf, stream)
        for row in range(len(chain.totals)):
            is_broken = _excess(rules, row, chain.totals[row]) > 0
            chain.penalties[row] += 1.0 if is_broken else _PENALTY_DECAY * (1 - chain.penalties[row])
    return chain.broken[0] == 0


def _rules(cardinalities: np.ndarray, sums: Sums, forbidding: Terms) -> _Rules:
    n = len(cardinalities)
    state_start = offsets(cardinalities)
    literals = state_start[sums.variable] + sums.state
    order = np.argsort(literals, kind="stable")
    row = sums.row
    # A variable's mean weight over its number of states is about what a step from one state to the next adds.
    pairs, pair_of_literal, literals_in_pair = np.unique(
        row * n + sums.variable, return_inverse=True, return_counts=True
    )
    steps = np.abs(sums.weight) / ((literals_in_pair[pair_of_literal] + 1) / 2)
    units = np.bincount(row, steps, sums.rows) / np.maximum(np.diff(sums.start), 1)

    group_sizes = np.concatenate([np.bincount(pairs // n, minlength=sums.rows), np.diff(forbidding.scope_start)])
    members = np.concatenate([pairs % n, forbidding.scope])
    if group_sizes.max(initial=0) < 2:  # Only a predicate knows which variables belong together.
        group_sizes = np.array([n])
        members = np.arange(n)
    slack = sums.slack
    return _Rules(
        state_start=state_start,
        entry_start=offsets(np.bincount(literals, minlength=state_start[-1])),
        entry_row=row[order],
        entry_weight=sums.weight[order],
        lower=sums.lower - slack / 2,  # Stricter than the check, whatever the order of the additions.
        upper=sums.upper + slack / 2,
        unit=np.where(units > 0, units, 1.0),
        group_start=offsets(group_sizes),
        member=members,
        group_of_member=np.repeat(np.arange(len(group_sizes)), group_sizes),
    )


class Moves:
    """What the chains of some constraints share, whichever distribution they follow. `sweep` is in proposals."""

    def __init__(self, sums: Sums, forbidding: Terms) -> None:
        self.rules = _rules(forbidding.cardinalities, sums, forbidding)
        self.sweep = int(np.minimum(forbidding.cardinalities, _PROPOSALS_PER_VARIABLE).sum())


class ConstrainedChains:
    """Chains under exp(beta * terms). The terms include those that forbid. `work` counts in table look-ups."""

    def __init__(self, moves: Moves, terms: Terms, stream: np.ndarray) -> None:
        self.work = 0.0
        self._moves = moves
        self._stream = stream
        self._model = (terms, incidence(terms), terms_with_zeros(terms), moves.rules)
        n = len(terms.cardinalities)
        slots_read = (np.diff(terms.scope_start) ** 2).sum() / n
        entries_read = len(moves.rules.entry_row) / terms.cardinalities.sum()
        self._work_per_proposal = _WORK_PER_PROPOSAL + _WORK_PER_READING * (slots_read + entries_read)
        self._work_per_tally = _WORK_PER_READING * (len(terms.scope) + n * (1 + entries_read))
        self.work_per_sweep = self._work_per_tally + self._work_per_proposal * moves.sweep

    def _chain(self, point: np.ndarray) -> _Chain:
        rows = len(self._moves.rules.unit)
        return _Chain(point.copy(), np.zeros(rows), np.ones(rows), np.zeros(1, np.int64), np.zeros(1), point.copy())

    def _run(self, rows: np.ndarray, start: np.ndarray | None, beta: float, sweeps: float) -> np.ndarray:
        chain = self._chain(rows[0] if start is None else start)
        sweep = self._moves.sweep
        proposals = max(round(sweeps * sweep), 1)
        detours = math.ceil(_DETOUR_STARTS * min(sweeps, 1 + sweeps / _DETOUR_STARTS))
        length = _DETOUR_SWEEPS * sweep
        work = self._work_per_tally + self._work_per_proposal * (proposals + detours * length / 2)
        for part in pacing.stretches(len(rows), work):
            _advance(*self._model, chain, rows[part], start is not None, beta, proposals, detours, length, self._stream)
        self.work += len(rows) * work
        return np.ascontiguousarray(rows.T)

    def advanced(self, points: np.ndarray, beta: float, sweeps: float) -> np.ndarray:
        """A population of feasible points after so many sweeps of each."""
        return self._run(points.T.copy(), None, beta, sweeps) if points.size else points

    def trace(self, start: np.ndarray, count: int, beta: float, sweeps: float) -> np.ndarray:
        """The population that one chain passes through from a feasible point, so many sweeps apart."""
        return self._run(np.empty((count, len(start)), start.dtype), start, beta, sweeps)

    def neighbour(self, point: np.ndarray, moves: int) -> np.ndarray:
        """A feasible point so many moves from another."""
        chain = self._chain(point)
        _move_on(*self._model, chain, moves, self._moves.sweep, self._stream)
        return chain.point

    def repaired(self, point: np.ndarray, work: float) -> np.ndarray | None:
        """A feasible point near this one, if so much work finds one."""
        chain = self._chain(point)
        sweep = self._moves.sweep
        for part in pacing.stretches(math.ceil(work / self.work_per_sweep), self.work_per_sweep):
            self.work += (part.stop - part.start) * self.work_per_sweep
            if _repair(*self._model, chain, part.stop - part.start, sweep, self._stream):
                return chain.point
        return None
