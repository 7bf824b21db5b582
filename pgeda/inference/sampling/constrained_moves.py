"""Metropolis moves under bounds on sums, and under the zeros of some terms.

A proposal changes one variable, lets two of one constraint swap their states, or changes two such at random. Each is
symmetric. Swaps keep "exactly k" and permutations. A chain counts its violations as it goes, so that it can also be
allowed some, or be driven to have none.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.compiled import inlined, inner
from pgeda._core.streams import random_below, uniform
from pgeda.models.sums import Sums
from pgeda.models.terms import Incidence, Terms, term_value

_SINGLE_SHARE = 0.3
_SWAP_SHARE = 0.5  # The other proposals change two variables at random.
_LEAST_EXCESS = 1e-300  # Of a broken row, whatever rounding has made of the running sum.

# When `take_steps` stops early. For a plain int, numba would compile it once for each value.
NEVER: Any = np.int64(0)
AFTER_A_MOVE: Any = np.int64(1)
WHEN_FEASIBLE: Any = np.int64(2)


class Rules(NamedTuple):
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


class Target(NamedTuple):
    """The terms whose distribution a chain follows, with those among them that forbid something, and the rows.

    `screen` has for each literal a guess at what it adds to the terms. A move must pass Metropolis' rule on that first,
    and then on the rest (Christen and Fox 2005). A good guess saves reading the terms, and any leaves the chain exact.
    """

    terms: Terms
    near: Incidence
    forbidding: np.ndarray
    rules: Rules
    screen: np.ndarray


class Chain(NamedTuple):
    """The three counters have one number each."""

    point: np.ndarray
    totals: np.ndarray
    penalties: np.ndarray  # Of each row, relative to a forbidding term.
    broken_rows: np.ndarray
    excess: np.ndarray  # Of the rows over their bounds, in units, each times its penalty.
    broken_terms: np.ndarray


def build_rules(cardinalities: np.ndarray, sums: Sums, forbidding: Terms) -> Rules:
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
    return Rules(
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


@inlined
def is_feasible(chain: Chain) -> bool:
    return chain.broken_rows[0] == 0 and chain.broken_terms[0] == 0


@inlined
def row_excess(rules: Rules, row: int, total: float) -> float:
    return max(total - rules.upper[row], rules.lower[row] - total, 0.0) / rules.unit[row]


@inlined
def _count(rules: Rules, chain: Chain, literal: int, sign: float) -> None:
    """Add a literal to its rows, or take it out."""
    for entry in range(rules.entry_start[literal], rules.entry_start[literal + 1]):
        row = rules.entry_row[entry]
        before = row_excess(rules, row, chain.totals[row])
        chain.totals[row] += sign * rules.entry_weight[entry]
        after = row_excess(rules, row, chain.totals[row])
        chain.broken_rows[0] += int(after > 0) - int(before > 0)
        chain.excess[0] += chain.penalties[row] * (after - before)


@inlined
def _recount(rules: Rules, chain: Chain, leaving: tuple[int, int], entering: tuple[int, int]) -> None:
    for change in range(2):
        _count(rules, chain, leaving[change], -1.0)
        _count(rules, chain, entering[change], 1.0)


@inlined
def _set(target: Target, point: np.ndarray, variable: int, state: int) -> tuple[float, int]:
    """Returns what the terms gain, and how many more of them forbid the point."""
    gain = 0.0
    broken = 0
    if state != point[variable]:
        for sign in (-1, 1):
            for slot in range(target.near.start[variable], target.near.start[variable + 1]):
                value = term_value(target.terms, target.near.term[slot], point)
                gain += sign * value if value > -np.inf else 0.0
                broken += 0 if value > -np.inf else sign
            point[variable] = state
    return gain, broken


@inlined
def _accepts(log_odds: float, stream: np.ndarray) -> bool:
    return log_odds >= 0 or uniform(stream) < math.exp(log_odds)


@inlined
def _other_state(sizes: np.ndarray, point: np.ndarray, variable: int, stream: np.ndarray) -> int:
    return (point[variable] + 1 + random_below(stream, sizes[variable] - 1)) % sizes[variable]


@inlined
def _propose(sizes: np.ndarray, rules: Rules, point: np.ndarray, stream: np.ndarray) -> tuple[int, int, int, int]:
    """Two variables with their new states, which may be the old ones. If they are one, the first state counts."""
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
def tally(target: Target, chain: Chain) -> None:
    """Count all afresh, which also clears the rounding."""
    rules = target.rules
    chain.broken_rows[0] = 0
    chain.excess[0] = 0.0
    chain.broken_terms[0] = 0
    for row in range(len(chain.totals)):
        chain.totals[row] = 0.0
        chain.broken_rows[0] += row_excess(rules, row, 0.0) > 0
        chain.excess[0] += chain.penalties[row] * row_excess(rules, row, 0.0)
    for variable in range(len(chain.point)):
        _count(rules, chain, rules.state_start[variable] + chain.point[variable], 1.0)
    for term in target.forbidding:
        chain.broken_terms[0] += term_value(target.terms, term, chain.point) == -np.inf


@inner
def take_steps(
    target: Target,
    chain: Chain,
    beta: float,
    penalty: float,
    most_violation: float,
    proposals: int,
    stop: int,
    stream: np.ndarray,
) -> bool:
    """Follow the log weight beta * f - penalty * violation. Returns whether it has stopped early."""
    rules = target.rules
    screen = target.screen
    point = chain.point
    for _ in range(proposals):
        first, first_state, second, second_state = _propose(target.terms.cardinalities, rules, point, stream)
        old_first = int(point[first])
        old_second = int(point[second])
        if second == first:
            second_state = old_second = first_state
        leaving = (rules.state_start[first] + old_first, rules.state_start[second] + old_second)
        entering = (rules.state_start[first] + first_state, rules.state_start[second] + second_state)
        guess = screen[entering[0]] + screen[entering[1]] - screen[leaving[0]] - screen[leaving[1]]
        has_moved = False
        if leaving != entering and _accepts(beta * guess, stream):
            # The rows are cheap to check, and reject many proposals before any term is read.
            excess_before = chain.excess[0]
            _recount(rules, chain, leaving, entering)
            excess = max(chain.excess[0], _LEAST_EXCESS) if chain.broken_rows[0] else 0.0
            if excess <= most_violation:
                first_gain, first_broken = _set(target, point, first, first_state)
                second_gain, second_broken = _set(target, point, second, second_state)
                newly_broken = first_broken + second_broken
                log_odds = beta * (first_gain + second_gain - guess)
                log_odds -= penalty * (excess - excess_before + newly_broken)
                is_within = excess + chain.broken_terms[0] + newly_broken <= most_violation
                has_moved = is_within and _accepts(log_odds, stream)
                chain.broken_terms[0] += newly_broken if has_moved else 0
            if not has_moved:
                _recount(rules, chain, entering, leaving)
                point[second] = old_second
                point[first] = old_first
        if (stop == AFTER_A_MOVE and has_moved) or (stop == WHEN_FEASIBLE and is_feasible(chain)):
            return True
    return False
