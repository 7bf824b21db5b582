"""Gibbs updates for any variables, one block at a time, by looking the terms up.

A block's joint state is drawn with weight exp(beta * the sum of the terms that touch the block). A tilt multiplies
that by a weight for each member's state, which may differ from lane to lane.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from pgeda._core import pacing
from pgeda._core.arrays import offsets
from pgeda._core.compiled import allocating, inner
from pgeda._core.deadline import check_deadline
from pgeda._core.limits import MAX_STATES, check_limit
from pgeda.inference.weights import pick_states
from pgeda.models.terms import Incidence, Terms, fold_variable, incidence, term_of_slot

# The cost of one joint state in one lane, in table look-ups.
_WORK_PER_TERM = 0.6
_WORK_PER_STATE = 3  # Its exponential, and its part in the draw.

_OVERHEAD_LANES = 48  # Finding a term's entries, with cache misses, costs about as much as so many more lanes.
_LARGEST_LOG2_STATES = 99  # Far past any limit, and still a number that can be shown.

NO_TILT = np.zeros((0, 0), np.float32)


class Blocks(NamedTuple):
    """Block b is members[start[b]:start[b + 1]]."""

    start: np.ndarray
    members: np.ndarray

    def followed_by(self, singles: np.ndarray) -> Blocks:
        """These blocks, and then one for each of some variables."""
        ends = len(self.members) + np.arange(1, len(singles) + 1)
        return Blocks(np.concatenate([self.start, ends]), np.concatenate([self.members, singles]))


def free_blocks(blocks: Sequence[Sequence[int]], fixed: np.ndarray) -> Blocks:
    """The blocks without their fixed variables. Those that have no others are dropped."""
    start = offsets(np.fromiter(map(len, blocks), np.int64))
    members = np.fromiter(chain.from_iterable(pacing.interruptible(blocks)), np.int64)
    is_free = fixed[members] < 0
    sizes = np.diff(offsets(is_free)[start])
    return Blocks(offsets(sizes[sizes > 0]), members[is_free])


@inner
def add_term(
    terms: Terms, term: int, block_stride: np.ndarray, points: np.ndarray, rest: np.ndarray, table: np.ndarray
) -> None:
    """Add the term's value for each joint state of the block, which is the variables with a `block_stride`."""
    # The variables outside the block give each lane its share of the entry, `rest`.
    is_indicator = terms.is_indicator[term]
    for lane in range(len(rest)):
        rest[lane] = is_indicator
    for slot in range(terms.scope_start[term], terms.scope_start[term + 1]):
        if not block_stride[terms.scope[slot]]:
            fold_variable(is_indicator, terms.stride[slot], points[terms.scope[slot]], rest)

    # Those inside shift a table's origin. If they miss an indicator, the mask sends every lane to its entry 0.
    for joint_state in range(len(table)):
        origin = terms.table_start[term]
        mask = np.uint32(0xFFFFFFFF)
        for slot in range(terms.scope_start[term], terms.scope_start[term + 1]):
            variable = terms.scope[slot]
            if block_stride[variable]:
                state = joint_state // block_stride[variable] % terms.cardinalities[variable]
                if not is_indicator:
                    origin += state * terms.stride[slot]
                elif state != terms.stride[slot]:
                    mask = np.uint32(0)
        values = terms.values[origin:]
        for lane in range(len(rest)):
            table[joint_state, lane] += values[rest[lane] & mask]


@allocating
def _sweep(
    terms: Terms,
    near: Incidence,
    blocks: Blocks,
    points: np.ndarray,
    betas: np.ndarray,
    tilt: np.ndarray,
    state_start: np.ndarray,
    sweeps: int,
    stream: np.ndarray,
) -> None:
    n, lanes = points.shape
    rest = np.empty(lanes, np.uint32)
    picked = np.empty(lanes, np.uint32)
    random_words = np.empty(lanes, np.uint64)
    running = np.empty(lanes, np.float64)
    threshold = np.empty(lanes, np.float64)
    block_stride = np.full(n, 0)
    added_at = np.full(len(terms.is_indicator), -1)  # A term that touches several members is added once.
    update = 0
    for _ in range(sweeps):
        for block in range(len(blocks.start) - 1):
            update += 1
            members = blocks.members[blocks.start[block] : blocks.start[block + 1]]
            joint_states = 1
            for member in members:
                block_stride[member] = joint_states
                joint_states *= terms.cardinalities[member]

            table = np.zeros((joint_states, lanes), np.float64)
            for member in members:
                for term in near.term[near.start[member] : near.start[member + 1]]:
                    if added_at[term] != update:
                        added_at[term] = update
                        add_term(terms, term, block_stride, points, rest, table)
            for state in range(joint_states):
                for lane in range(lanes):
                    table[state, lane] *= betas[lane]
                for member in members[: len(members) if len(tilt) else 0]:
                    row = state_start[member] + state // block_stride[member] % terms.cardinalities[member]
                    for lane in range(lanes):
                        table[state, lane] += tilt[row, lane]
            pick_states(table, stream, random_words, running, threshold, picked)

            for member in members:
                block_stride[member] = 0
                size = np.uint32(terms.cardinalities[member])
                for lane in range(lanes):
                    joint_state = picked[lane]
                    if len(members) == 1:  # The common case needs no division.
                        points[member, lane] = joint_state
                    else:
                        points[member, lane] = joint_state % size
                        picked[lane] = joint_state // size


class TableSweeper:
    """Sweeps that update each block in turn."""

    def __init__(self, terms: Terms, blocks: Blocks) -> None:
        first_members = blocks.start[:-1]
        sizes = terms.cardinalities[blocks.members]
        most_bits = np.add.reduceat(np.log2(sizes), first_members).max(initial=0)
        check_limit("joint states of a block", round(2 ** min(most_bits, _LARGEST_LOG2_STATES)), MAX_STATES)
        self._terms = terms
        self._blocks = blocks
        self._state_start = offsets(terms.cardinalities)
        check_deadline()
        self._near = incidence(terms)
        check_deadline()

        states = np.multiply.reduceat(sizes, first_members)
        degrees = np.add.reduceat(np.diff(self._near.start)[blocks.members], first_members)
        work_per_state = _WORK_PER_TERM * degrees + _WORK_PER_STATE
        self.work_per_lane = float(states @ work_per_state) + 1

        # That leaves out the reading of the other variables, which is most of the work where scopes are long.
        arity_of_slot = np.diff(terms.scope_start)[term_of_slot(terms)]
        slots_near = np.bincount(terms.scope, arity_of_slot, len(terms.cardinalities))
        slots_read = np.add.reduceat(slots_near[blocks.members], first_members)
        self._work_start = offsets((states * work_per_state + slots_read).astype(np.int64))

    def run(
        self, points: np.ndarray, betas: np.ndarray, sweeps: int, stream: np.ndarray, tilt: np.ndarray = NO_TILT
    ) -> None:
        """`tilt` has a log weight for each state of each variable in turn and each point."""
        lanes = points.shape[1] + _OVERHEAD_LANES
        for passes, part in pacing.passes_in_parts(sweeps, self._work_start, lanes):
            blocks = Blocks(self._blocks.start[part.start : part.stop + 1], self._blocks.members)
            _sweep(self._terms, self._near, blocks, points, betas, tilt, self._state_start, len(passes), stream)
