"""Moves that redraw, or maximize, a whole narrow set of variables given the rest, by elimination.

All chains share the set and its buckets, and differ only in the entries that the held variables pick from each term.
So the chains are the innermost loop. A pass up turns each bucket's table into the weights of its variable given its
separator, and a pass down draws from them. To maximize, the best states get weight 1 and the others 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgeda._core import pacing
from pgeda._core.arrays import offsets
from pgeda._core.compiled import allocating, inner
from pgeda._core.streams import uniform
from pgeda._core.vector_math import log_of_positive
from pgeda.inference.exact.buckets import Buckets, Layout, blocks_of, lay_out
from pgeda.inference.exact.elimination import fill_buckets, free_sets
from pgeda.inference.exact.graphs import graph_of
from pgeda.inference.exact.links import Linked
from pgeda.inference.exact.orders import clique_tree
from pgeda.inference.sampling.set_choice import Narrow, narrow_sets
from pgeda.inference.sampling.table_updates import NO_TILT
from pgeda.inference.sampling.updates import Updates
from pgeda.inference.weights import exponentiate
from pgeda.models.terms import Terms, fold_variable, select_terms, term_of_slot

_DENSE_DEGREE = 30  # With more terms on the average variable, narrow tables and sets hold too few of them to help.
_COVERS = 2  # In a sweep. Tied variables that one cover parts are likely to be together in another.
_MOST_LANES = 64  # Enough to spread the cost of laying out a bucket.
_MOST_FLOATS = 2**23  # 64 MiB of tables, above which a large set takes fewer lanes at once.

# The cost in one lane, in table look-ups.
_WORK_PER_ENTRY = 3  # Its exponential, and memory that is mostly out of the cache.
_WORK_PER_READING = 0.4  # Of one input, for one entry.
_WORK_PER_INPUT = 3
_WORK_PER_BUCKET = 12


class _Plan(NamedTuple):
    """Bucket i has rows from table_row[i] on: for each entry of its message, one for each state of its variable."""

    buckets: Buckets
    layout: Layout
    table_row: np.ndarray
    message_row: np.ndarray
    state_start: np.ndarray
    is_held: np.ndarray


@inner
def _add_entry(values: np.ndarray, held_part: np.ndarray, betas: np.ndarray, row: np.ndarray) -> None:
    for lane in range(len(row)):
        value = values[held_part[lane]]
        row[lane] += value * betas[lane] if value > -np.inf else value


@inner
def _fill_table(
    terms: Terms,
    plan: _Plan,
    bucket: int,
    points: np.ndarray,
    betas: np.ndarray,
    held_part: np.ndarray,
    own: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Sum a bucket's inputs. Terms that have no other variable of the set are gathered in `own` first."""
    buckets = plan.buckets
    layout = plan.layout
    step = layout.steps[bucket]
    states, lanes = own.shape
    table = rows[plan.table_row[bucket] : plan.table_row[bucket + 1]]
    for row in range(len(table)):
        for lane in range(lanes):
            table[row, lane] = 0.0
    for place in range(step["first_reading"], step["end_reading"]):
        reading = layout.readings[place]
        factor = reading["factor"]
        is_term = factor < buckets.first_message
        if is_term:
            for lane in range(lanes):
                held_part[lane] = 0
            for slot in range(terms.scope_start[factor], terms.scope_start[factor + 1]):
                if plan.is_held[terms.scope[slot]]:
                    fold_variable(False, terms.stride[slot], points[terms.scope[slot]], held_part)
            if buckets.scope_start[factor + 1] - buckets.scope_start[factor] == 1:
                for state in range(states):
                    entry = terms.table_start[factor] + state * reading["stride"]
                    _add_entry(terms.values[entry:], held_part, betas, own[state])
                continue
        row = 0
        for block in range(step["end_block"]):
            origin = layout.origins[reading["origin_start"] + block]
            for offset in layout.lane_offsets[reading["lane_start"] : reading["lane_start"] + step["lanes"]]:
                for state in range(states):
                    entry = origin + offset + state * reading["stride"]
                    if is_term:
                        _add_entry(terms.values[terms.table_start[factor] + entry :], held_part, betas, table[row])
                    else:
                        source = plan.message_row[factor - buckets.first_message] + entry
                        for lane in range(lanes):
                            table[row, lane] += rows[source, lane]
                    row += 1
    for row in range(len(table)):
        state = row % states
        for lane in range(lanes):
            table[row, lane] += own[state, lane]


@inner
def _send(table: np.ndarray, maximizes: bool, message: np.ndarray, total: np.ndarray) -> None:
    """Turn the rows of one entry of the separator into weights, and write that entry of the message."""
    if not maximizes:
        exponentiate(table, message, total)
        for lane in range(len(message)):
            message[lane] += log_of_positive(total[lane] if total[lane] > 1.0 else 1.0)
        return
    message[:] = -np.inf
    for state in range(len(table)):
        for lane in range(len(message)):
            message[lane] = max(message[lane], table[state, lane])
    for state in range(len(table)):
        for lane in range(len(message)):
            table[state, lane] = (table[state, lane] == message[lane]) & (message[lane] > -np.inf)


@allocating
def _move(
    terms: Terms,
    plan: _Plan,
    points: np.ndarray,
    betas: np.ndarray,
    tilt: np.ndarray,
    maximizes: bool,
    stream: np.ndarray,
    rows: np.ndarray,
) -> None:
    buckets = plan.buckets
    lanes = points.shape[1]
    count = len(plan.table_row) - 1
    total = np.empty(lanes, np.float64)
    entries = np.empty(lanes, np.uint32)
    for bucket in range(count):
        variable = buckets.variable[bucket]
        states = terms.cardinalities[variable]
        own = np.zeros((states, lanes), np.float64)
        if plan.state_start[variable] < len(tilt):
            for state in range(states):
                for lane in range(lanes):
                    own[state, lane] = tilt[plan.state_start[variable] + state, lane]
        _fill_table(terms, plan, bucket, points, betas, entries, own, rows)
        for entry in range(plan.message_row[bucket + 1] - plan.message_row[bucket]):
            first = plan.table_row[bucket] + entry * states
            _send(rows[first : first + states], maximizes, rows[plan.message_row[bucket] + entry], total)

    for bucket in range(count - 1, -1, -1):
        variable = buckets.variable[bucket]
        states = terms.cardinalities[variable]
        message = buckets.first_message + bucket
        entries[:] = 0
        for slot in range(buckets.scope_start[message], buckets.scope_start[message + 1]):
            fold_variable(False, buckets.stride[slot], points[buckets.scope[slot]], entries)
        for lane in range(lanes):
            first = plan.table_row[bucket] + entries[lane] * states
            weight = 0.0
            for state in range(states):
                weight += rows[first + state, lane]
            threshold = uniform(stream) * weight
            running = 0.0
            picked = 0
            for state in range(states - 1):
                running += rows[first + state, lane]
                picked += running <= threshold
            if weight > 0:
                points[variable, lane] = picked


class SetMove:
    """One set, from `narrow_sets`. Zeros are honoured; where they allow no state of the set, the result is arbitrary.

    Attributes
    ----------
    variables : ndarray
        The variables of the set.
    work_per_lane : float
        The cost of a move for each point, in table look-ups.
    """

    def __init__(self, linked: Linked, order: np.ndarray) -> None:
        self.variables = order[order < linked.n]
        self._links = len(linked.chain)
        held = np.zeros(len(linked.terms.cardinalities), np.int64)
        held[order] = -1
        touching = np.unique(term_of_slot(linked.terms)[held[linked.terms.scope] < 0])
        self._terms = select_terms(linked.terms, touching)
        sets = free_sets(self._terms, held)
        tree = clique_tree(graph_of(sets), sets.cardinalities, np.concatenate([order, np.flatnonzero(held == 0)]))
        assert tree is not None
        buckets = fill_buckets(self._terms, held, sets, tree)

        message_sizes = tree.message_size[: len(order)].astype(np.int64)
        states = sets.cardinalities[order]
        table_sizes = message_sizes * states
        table_row = offsets(table_sizes)
        message_row = table_row[-1] + offsets(message_sizes)
        layout = lay_out(buckets, blocks_of(buckets, message_sizes), np.arange(len(order)))
        self._plan = _Plan(buckets, layout, table_row, message_row, offsets(linked.terms.cardinalities), held == 0)

        input_counts = np.diff(buckets.input_start[: len(order) + 1])
        inputs = buckets.inputs[: input_counts.sum()]
        is_own = (inputs < buckets.first_message) & (np.diff(buckets.scope_start)[inputs] == 1)
        readings = np.where(is_own, states.repeat(input_counts), table_sizes.repeat(input_counts))
        self.work_per_lane = float(
            _WORK_PER_ENTRY * table_row[-1]
            + _WORK_PER_READING * readings.sum()
            + _WORK_PER_INPUT * len(inputs)
            + _WORK_PER_BUCKET * len(order)
        )

    def draw(
        self, points: np.ndarray, betas: float | np.ndarray, stream: np.ndarray, tilt: np.ndarray = NO_TILT
    ) -> None:
        """Redraw the set in each point of a population, in place, at its own beta of at least 0.

        `tilt` adds a log weight, which beta does not scale, for each state of each variable in turn and each point.
        """
        self._run(points, np.full(points.shape[1], betas, np.float64), tilt, False, stream)

    def maximize(self, points: np.ndarray, stream: np.ndarray) -> None:
        """Give the set its best states in each point of a population, in place. Ties are broken at random."""
        self._run(points, np.ones(points.shape[1]), NO_TILT, True, stream)

    def _run(
        self, points: np.ndarray, betas: np.ndarray, tilt: np.ndarray, maximizes: bool, stream: np.ndarray
    ) -> None:
        row_count = int(self._plan.message_row[-1])
        lanes = max(min(_MOST_FLOATS // row_count, _MOST_LANES, points.shape[1]), 1)
        room = np.empty(row_count * lanes)
        for part in pacing.slices(points.shape[1], lanes):
            block = np.zeros((len(points) + self._links, part.stop - part.start), points.dtype)
            block[: len(points)] = points[:, part]
            rows = room[: row_count * block.shape[1]].reshape(row_count, -1)
            _move(self._terms, self._plan, block, betas[part], tilt[:, part].copy(), maximizes, stream, rows)
            points[self.variables, part] = block[self.variables]


def is_sparse(terms: Terms) -> bool:
    return len(terms.scope) <= _DENSE_DEGREE * len(terms.cardinalities)


def set_moves(terms: Terms, fixed: np.ndarray, rng: np.random.Generator, narrow: Narrow | None = None) -> list[SetMove]:
    """Moves of random sets that together cover the free variables, unless the graph is dense. Each call gives others.

    The terms may be of any kind. `fixed` holds -1 for each variable that may change.
    """
    linked = Linked(terms)
    return [SetMove(linked, order) for order in narrow_sets(linked, fixed, narrow or Narrow(), rng)]


class SetUpdates(Updates):
    """Sweeps that go on to redraw narrow sets of the variables `in_sets`. The same terms give the same sets."""

    def __init__(self, terms: Terms, fixed: np.ndarray, blocks: Sequence[Sequence[int]], in_sets: np.ndarray) -> None:
        super().__init__(terms, fixed, blocks)
        rng = np.random.default_rng(0)
        held = np.where(in_sets, fixed, 0)
        self._moves = [move for _ in range(_COVERS) for move in set_moves(terms, held, rng)]
        self.work_per_lane += sum(move.work_per_lane for move in self._moves)

    def run(self, points: np.ndarray, betas: float | np.ndarray, sweeps: int, stream: np.ndarray) -> None:
        for _ in range(sweeps):
            super().run(points, betas, 1, stream)
            for move in self._moves:
                move.draw(points, betas, stream)
