"""Gibbs updates for any variables, one block at a time, by looking the terms up."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.compiled import allocating, inner
from pgeda._core.limits import MAX_STATES, check_limit
from pgeda.inference.exact.buckets import pick_states
from pgeda.models.terms import Incidence, Terms, fold_variable, incidence


class Blocks(NamedTuple):
    """Block b is members[start[b]:start[b + 1]]."""

    start: np.ndarray
    members: np.ndarray
    incidence: Incidence


def build_blocks(terms: Terms, blocks: Sequence[Sequence[int]]) -> Blocks:
    start, members = (offsets([len(block) for block in blocks]), np.array(list(chain.from_iterable(blocks)), np.int64))
    if len(members):
        largest = np.add.reduceat(np.log2(terms.cardinalities[members]), start[:-1]).max()
        check_limit("joint states of a block", round(2 ** min(largest, 99)), MAX_STATES)
    return Blocks(start, members, incidence(terms))


@allocating
def sweep(terms: Terms, blocks: Blocks, points: np.ndarray, betas: np.ndarray, sweeps: int, stream: np.ndarray) -> None:
    n, lanes = points.shape
    rest, picked, random_words = (np.empty(lanes, np.uint32), np.empty(lanes, np.uint32), np.empty(lanes, np.uint64))
    top, total = np.empty(lanes, np.float64), np.empty(lanes, np.float64)
    block_stride, visited_at, update = np.full(n, 0), np.full(len(terms.is_indicator), -1), 0
    for _ in range(sweeps):
        for block in range(len(blocks.start) - 1):
            members, joint_states = blocks.members[blocks.start[block] : blocks.start[block + 1]], 1
            for member in members:
                block_stride[member] = joint_states
                joint_states *= terms.cardinalities[member]
            table, update = np.zeros((joint_states, lanes), np.float64), update + 1
            for member in members:
                for term in blocks.incidence.term[blocks.incidence.start[member] : blocks.incidence.start[member + 1]]:
                    if visited_at[term] != update:
                        visited_at[term] = update
                        _add_term(terms, term, block_stride, points, rest, table)
            for state in range(joint_states):
                for lane in range(lanes):
                    table[state, lane] *= betas[lane]
            pick_states(table, stream, random_words, top, total, picked)
            for member in members:
                size, block_stride[member] = np.uint32(terms.cardinalities[member]), 0
                for lane in range(lanes):
                    if len(members) == 1:
                        points[member, lane] = picked[lane]
                    else:
                        points[member, lane], picked[lane] = picked[lane] % size, picked[lane] // size


@inner
def _add_term(
    terms: Terms, term: int, block_stride: np.ndarray, points: np.ndarray, rest: np.ndarray, table: np.ndarray
) -> None:
    """Add the term's value for each joint state of the block, which is the variables with a `block_stride`."""
    is_indicator = terms.is_indicator[term]
    for lane in range(len(rest)):
        rest[lane] = is_indicator
    for slot in range(terms.scope_start[term], terms.scope_start[term + 1]):
        if not block_stride[terms.scope[slot]]:
            fold_variable(is_indicator, terms.stride[slot], points[terms.scope[slot]], rest)
    for joint_state in range(len(table)):
        own, keep = terms.table_start[term], np.uint32(0xFFFFFFFF)
        for slot in range(terms.scope_start[term], terms.scope_start[term + 1]):
            variable = terms.scope[slot]
            if block_stride[variable]:
                state = joint_state // block_stride[variable] % terms.cardinalities[variable]
                if not is_indicator:
                    own += state * terms.stride[slot]
                elif state != terms.stride[slot]:
                    keep = np.uint32(0)
        values = terms.values[own:]
        for lane in range(len(rest)):
            table[joint_state, lane] += values[rest[lane] & keep]
