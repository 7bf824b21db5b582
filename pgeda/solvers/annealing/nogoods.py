"""A function as nogoods, which are clauses over variables with any number of states, and a start that avoids them.

A literal is one state of one variable. A nogood is a set of literals, and is broken at a point that has them all.
Each entry of a table that is below the table's best is a nogood, whose cost is the difference. So f is a constant less
the costs of the broken nogoods. A zero costs infinity, and an indicator that rewards its match has a negative cost.
"""

from typing import NamedTuple

import numpy as np

from pgeda._core import pacing
from pgeda._core.arrays import offsets, run_positions
from pgeda._core.compiled import inlined, kernel
from pgeda._core.deadline import check_deadline
from pgeda._core.streams import random_below, random_stream
from pgeda.models.terms import Terms

_WORK_PER_LITERAL = 40  # Of writing one out, which takes a dozen passes of numpy.
_WORK_PER_VISIT = 10  # Of a nogood, in decimation: each is met only a few times, and so is out of the cache.


class Nogoods(NamedTuple):
    """Nogood c has literals[start[c]:start[c + 1]]. Literal l is in holders[holder_start[l]:holder_start[l + 1]].

    Variable v has the literals from first_literal[v] on. Indices are unsigned, which spares numba a test of each.
    """

    first_literal: np.ndarray
    variable: np.ndarray
    start: np.ndarray
    literals: np.ndarray
    holder_start: np.ndarray
    holders: np.ndarray
    cost: np.ndarray


def _costs(terms: Terms) -> np.ndarray:
    """For each entry, its cost as a nogood, or 0 if it is none."""
    first_entries = terms.table_start[:-1]
    highest = np.maximum.reduceat(terms.values, first_entries)
    reference = np.where(terms.is_indicator, terms.values[first_entries], highest)
    return reference.repeat(np.diff(terms.table_start)) - terms.values


def literal_count(terms: Terms) -> int:
    """The number of literals in all nogoods."""
    entries = np.add.reduceat(_costs(terms) != 0, terms.table_start[:-1], dtype=np.int64)
    return int(entries @ np.diff(terms.scope_start))


def nogoods_of(terms: Terms) -> Nogoods:
    """The zeros must have been propagated, so that no term forbids everything and no indicator all but its match."""
    costs = _costs(terms)
    entries = np.flatnonzero(costs)
    check_deadline()
    owners = np.arange(len(terms.is_indicator)).repeat(np.diff(terms.table_start))[entries]
    lengths = np.diff(terms.scope_start)[owners]
    start = offsets(lengths)
    first_literal = offsets(terms.cardinalities)
    literals = np.empty(start[-1], np.uint32)
    for part in pacing.parts(start, _WORK_PER_LITERAL):
        slots = run_positions(terms.scope_start[owners[part]], lengths[part])
        variables = terms.scope[slots]
        states = terms.stride[slots]
        in_table = ~terms.is_indicator[owners[part]].repeat(lengths[part])
        within = (entries[part] - terms.table_start[owners[part]]).repeat(lengths[part])[in_table]
        states[in_table] = within // states[in_table] % terms.cardinalities[variables[in_table]]
        literals[start[part.start] : start[part.stop]] = first_literal[variables] + states

    holder_start = offsets(np.bincount(literals, minlength=first_literal[-1]))
    nogoods = Nogoods(
        first_literal=first_literal.astype(np.uint32),
        variable=np.arange(len(terms.cardinalities), dtype=np.uint32).repeat(terms.cardinalities),
        start=start.astype(np.uint32),
        literals=literals,
        holder_start=holder_start.astype(np.uint32),
        holders=np.empty(len(literals), np.uint32),
        cost=costs[entries],
    )
    for part in pacing.parts(start, _WORK_PER_VISIT):
        _list_holders(nogoods, part.start, part.stop, holder_start)
    return nogoods


@kernel
def _list_holders(nogoods: Nogoods, first: int, end: int, next_place: np.ndarray) -> None:
    for nogood in range(first, end):
        for literal in nogoods.literals[nogoods.start[nogood] : nogoods.start[nogood + 1]]:
            nogoods.holders[next_place[literal]] = nogood
            next_place[literal] += 1


class _Decimation(NamedTuple):
    """A partial point. Row 0 of `queues` has the forced variables, row 1 those with a preference, and row 2 all."""

    states: np.ndarray  # -1 until chosen.
    missing: np.ndarray  # For each nogood, the number of its literals that the point lacks.
    bans: np.ndarray  # For each literal, the hard nogoods that it would break,
    threat: np.ndarray  # and the cost of the others.
    open_states: np.ndarray  # For each variable, its states without a ban.
    queues: np.ndarray
    heights: np.ndarray
    is_queued: np.ndarray


@inlined
def _warn(nogoods: Nogoods, partial: _Decimation, nogood: np.uint32) -> None:
    """The nogood lacks one literal. If that literal's variable is still to be chosen, it is chosen soon."""
    for literal in nogoods.literals[nogoods.start[nogood] : nogoods.start[nogood + 1]]:
        variable = nogoods.variable[literal]
        if partial.states[variable] >= 0:
            continue
        if nogoods.cost[nogood] < np.inf:
            partial.threat[literal] += nogoods.cost[nogood]
        else:
            partial.open_states[variable] -= partial.bans[literal] == 0
            partial.bans[literal] += 1
        queue = 0 if partial.open_states[variable] <= 1 else 1
        if not partial.is_queued[queue, variable]:
            partial.is_queued[queue, variable] = True
            partial.queues[queue, partial.heights[queue]] = variable
            partial.heights[queue] += 1


@kernel
def _decimate(nogoods: Nogoods, partial: _Decimation, units: np.ndarray, stream: np.ndarray, visits: int) -> None:
    for nogood in units:
        _warn(nogoods, partial, nogood)
    while partial.heights[2] and visits > 0:
        queue = 0 if partial.heights[0] else 1 if partial.heights[1] else 2
        place = random_below(stream, partial.heights[queue])
        variable = partial.queues[queue, place]
        partial.heights[queue] -= 1
        partial.queues[queue, place] = partial.queues[queue, partial.heights[queue]]
        visits -= 1
        if partial.states[variable] >= 0:
            continue

        first = np.int64(nogoods.first_literal[variable])
        count = nogoods.first_literal[variable + 1] - first
        shift = random_below(stream, count)  # It breaks ties.
        best = first + shift
        for state in range(count):
            literal = first + (state + shift) % count
            is_as_banned = partial.bans[literal] == partial.bans[best]
            is_cheaper = partial.threat[literal] < partial.threat[best]
            if partial.bans[literal] < partial.bans[best] or (is_as_banned and is_cheaper):
                best = literal
        partial.states[variable] = best - first
        for nogood in nogoods.holders[nogoods.holder_start[best] : nogoods.holder_start[best + 1]]:
            visits -= 1
            partial.missing[nogood] -= 1
            if partial.missing[nogood] == 1:
                _warn(nogoods, partial, nogood)


def decimated(nogoods: Nogoods, rng: np.random.Generator) -> np.ndarray:
    """A point by unit propagation of the hard nogoods and then of the soft, with no going back (Cai and Lei 2020)."""
    sizes = np.diff(nogoods.first_literal).astype(np.int64)
    n = len(sizes)
    partial = _Decimation(
        states=np.full(n, -1),
        missing=np.diff(nogoods.start),
        bans=np.zeros(len(nogoods.variable), np.int64),
        threat=np.zeros(len(nogoods.variable)),
        open_states=sizes,
        queues=np.tile(np.arange(n), (3, 1)),
        heights=np.array([0, 0, n]),
        is_queued=np.zeros((2, n), bool),
    )
    units = np.flatnonzero(partial.missing == 1).astype(np.uint32)
    stream = random_stream(rng)
    while partial.heights[2]:
        check_deadline()
        _decimate(nogoods, partial, units, stream, pacing.WORK_PER_CALL // _WORK_PER_VISIT // 4)
        units = units[:0]
    return partial.states
