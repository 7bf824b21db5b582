"""Bucket elimination on flat terms: the plan, its memory, and the runs of each pass."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgeda._core import pacing
from pgeda._core.arrays import offsets
from pgeda._core.deadline import check_deadline
from pgeda._core.errors import InputError, TooLargeError
from pgeda._core.limits import MEMORY_LIMIT
from pgeda._core.streams import random_stream
from pgeda.inference.exact import passes
from pgeda.inference.exact.buckets import Buckets, Layout, blocks_of, lay_out
from pgeda.inference.exact.graphs import WIDEST, Hypergraph
from pgeda.inference.exact.orders import CliqueTree, best_tree, depth_first, positions_in
from pgeda.models.terms import Terms, term_of_slot

_MOST_ENTRIES = 2.0**38  # At a few nanoseconds an entry, one pass over more would take upwards of ten minutes.
_HOPE = 8  # A long search for an order seldom gains more than this factor on a short one.
_SAMPLING_LANES = 1024  # Points drawn at once, so that the scratch rows stay in the cache.
_FLOAT_BYTES = 8

# The work of a pass in table look-ups. It only decides where calls are cut.
_WORK_PER_INPUT = 250  # Laying out one input of a bucket.
_WORK_PER_OFFSET = 128  # Far more than its cost, so that a call's layout stays in the cache.
_WORK_PER_REDUCTION = 4  # An exponential, or the first write to a page of memory.
_MARGINAL_EFFORT = 2  # The pass of marginals both reads and writes each input.


class TooWideError(TooLargeError):
    """Exact inference needs more memory or time than the limit."""


class InfeasibleError(InputError):
    """Every point is forbidden, so there is no distribution."""

    def __init__(self, message: str = "every point is forbidden (has weight 0), so there is no distribution") -> None:
        super().__init__(message)


class Marginals(NamedTuple):
    of_terms: np.ndarray  # Term t's start at table_start[t].
    of_states: np.ndarray  # Each state of each variable in turn.
    entropy: float
    log_partition: float


class _Placement(NamedTuple):
    """Where each factor starts in an arena, where the terms end, and the arena's length."""

    start: np.ndarray
    terms_end: int
    length: int


def free_sets(terms: Terms, fixed: np.ndarray) -> Hypergraph:
    """The scopes without the fixed variables, which are left with one state."""
    cardinalities = np.where(fixed < 0, terms.cardinalities, 1)
    is_free = fixed[terms.scope] < 0
    return Hypergraph(cardinalities, offsets(is_free)[terms.scope_start], terms.scope[is_free])


def _within_reach(tree: CliqueTree | None) -> CliqueTree:
    if tree is None:
        raise TooWideError(f"exact inference is out of reach: every order found has a width over {WIDEST}")
    if tree.entries > _MOST_ENTRIES:
        raise TooWideError(
            f"exact inference is out of reach: the best order found has width {tree.width} "
            f"and {tree.entries:.2g} table entries"
        )
    return tree


def _useful_when_kept(sets: Hypergraph, memory_limit: float) -> float:
    """The table entries of the largest tree that is worth a search, if all messages must fit the memory."""
    return _HOPE * int(sets.cardinalities.max()) * memory_limit / _FLOAT_BYTES


def _clamped_starts(terms: Terms, fixed: np.ndarray) -> np.ndarray:
    """Each table's first entry that agrees with the fixed variables."""
    shift_of_slot = np.maximum(fixed, 0)[terms.scope] * terms.stride
    shift_of_term = np.diff(offsets(shift_of_slot)[terms.scope_start])
    return terms.table_start[:-1] + shift_of_term


def _message_strides(tree: CliqueTree, cardinalities: np.ndarray) -> np.ndarray:
    """For each slot of each separator, the product of the sizes of the later ones."""
    # One running sum of logarithms serves all separators. It needs the extra precision to round to the right products.
    log_sizes = np.cumsum(np.log2(cardinalities)[tree.separator].astype(np.longdouble))
    last_slot = np.repeat(tree.separator_start[1:] - 1, np.diff(tree.separator_start))
    log_strides = (log_sizes[last_slot] - log_sizes).astype(float)
    return np.rint(np.exp2(log_strides)).astype(np.int64)


def fill_buckets(terms: Terms, fixed: np.ndarray, sets: Hypergraph, tree: CliqueTree) -> Buckets:
    """Put each factor in the bucket of its first variable. Those of no free variable go in an extra one, the last."""
    n = len(fixed)
    is_free = fixed[terms.scope] < 0
    bucket_of_term = np.full(len(terms.is_indicator), n)
    np.minimum.at(bucket_of_term, term_of_slot(terms)[is_free], positions_in(tree.order)[sets.scope])
    bucket_of_message = np.where(tree.parent < 0, n, tree.parent)
    bucket_of_factor = np.concatenate([bucket_of_term, bucket_of_message])
    check_deadline()
    inputs = np.argsort(bucket_of_factor, kind="stable")
    check_deadline()
    return Buckets(
        cardinalities=sets.cardinalities,
        variable=tree.order,
        input_start=offsets(np.bincount(bucket_of_factor, minlength=n + 1)),
        inputs=inputs,
        scope_start=np.concatenate([sets.scope_start[:-1], tree.separator_start + len(sets.scope)]),
        scope=np.concatenate([sets.scope, tree.separator]),
        stride=np.concatenate([terms.stride[is_free], _message_strides(tree, sets.cardinalities)]),
        first_message=len(bucket_of_term),
    )


def _new_arena(values: np.ndarray, placement: _Placement) -> np.ndarray:
    arena = np.empty(placement.length)
    arena[: len(values)] = values
    arena[len(values) : placement.terms_end] = 0.0
    return arena


class Elimination:
    """A plan for terms that are all tables. It serves any values laid out like `terms.values`.

    The values may stop short of the last terms. Those are then tables of zeros, which are there for their marginals.
    `fixed` holds the state of each clamped variable and -1 for the others. With `keeps_messages` the plan is meant
    for marginals or draws, so no long search is spent on an order that is far too wide for those.
    """

    def __init__(
        self,
        terms: Terms,
        fixed: np.ndarray,
        memory_limit: float = MEMORY_LIMIT,
        tree: CliqueTree | None = None,
        keeps_messages: bool = False,
    ) -> None:
        self.terms = terms
        self.memory_limit = memory_limit
        self.fixed = np.where(terms.cardinalities == 1, 0, fixed)
        sets = free_sets(terms, self.fixed)
        if tree is None:
            tree = best_tree(sets, _useful_when_kept(sets, memory_limit)) if keeps_messages else best_tree(sets)
        self.tree = _within_reach(tree)
        self._buckets = fill_buckets(terms, self.fixed, sets, self.tree)
        self._scalars = self._buckets.inputs[self._buckets.input_start[-2] :]  # Their sum is the answer.
        self._term_start = _clamped_starts(terms, self.fixed)
        self._message_size = self.tree.message_size.astype(np.int64)
        self._blocks = blocks_of(self._buckets, self._message_size)
        self._schedule, self._depth = depth_first(self.tree)

        self._states = sets.cardinalities[self.tree.order]
        self._input_count = np.diff(self._buckets.input_start[:-1])
        work = self._states * self._message_size * (self._input_count + _WORK_PER_REDUCTION)
        work += _WORK_PER_INPUT * (self._input_count + 1)
        work += _WORK_PER_OFFSET * self._input_count * (self._blocks.lanes + self._blocks.number)
        self._work = work
        self._total_work = int(work.sum())
        self._largest_block = int((self._states * self._blocks.lanes).max())

    @cached_property
    def _whole_layout(self) -> Layout:
        """Kept for a plan that takes one call, since a fit runs such a plan many times."""
        return lay_out(self._buckets, self._blocks, self._schedule)

    def _stages(self, effort: int = 1, is_downward: bool = False) -> Iterator[Layout]:
        """Cut a pass into calls: of many small buckets, or of a piece of a large one."""
        if pacing.calls_for(self._total_work * effort) == 1:
            check_deadline()
            whole = self._whole_layout
            yield whole._replace(steps=whole.steps[::-1].copy()) if is_downward else whole
            return
        schedule = self._schedule[::-1] if is_downward else self._schedule
        work_start = offsets(self._work[schedule])
        for part in pacing.parts(work_start, effort):
            work = int(work_start[part.stop] - work_start[part.start]) * effort
            pieces = min(pacing.calls_for(work), int(self._blocks.number[schedule[part.start]]))
            for piece in range(pieces):
                check_deadline()
                yield lay_out(self._buckets, self._blocks, schedule[part], piece, pieces)

    @cached_property
    def _kept(self) -> _Placement:
        """An arena that keeps every message. The terms without values share one table of zeros."""
        valued = len(self.terms.values)
        table_start = self.terms.table_start
        is_zero = table_start[:-1] >= valued
        term_start = np.where(is_zero, self._term_start - table_start[:-1] + valued, self._term_start)
        terms_end = valued + int(np.diff(table_start)[is_zero].max(initial=0))
        starts = offsets(self._message_size) + terms_end
        return _Placement(np.concatenate([term_start, starts[:-1]]), terms_end, int(starts[-1]))

    @cached_property
    def _reused(self) -> _Placement:
        """Two stacks, of even and odd depth: a bucket pushes its message on one and pops its inputs off the other."""
        n = len(self._schedule)
        has_parent = self.tree.parent >= 0
        received = np.bincount(self.tree.parent[has_parent], self._message_size[has_parent], n).astype(np.int64)
        pushed = self._message_size[self._schedule]
        popped = received[self._schedule]
        starts = np.empty(n, np.int64)
        terms_end = int(self.terms.table_start[-1])
        length = terms_end
        for parity in (0, 1):
            pushes = self._depth[self._schedule] % 2 == parity
            heights = offsets(np.where(pushes, pushed, -popped))
            starts[self._schedule[pushes]] = length + heights[:-1][pushes]
            length += int(heights.max())
        return _Placement(np.concatenate([self._term_start, starts]), terms_end, length)

    def fits_memory(self, keeps_messages: bool) -> bool:
        """Whether there is room for ln Z, or with `keeps_messages` for draws and marginals too."""
        entries = self._reused.length + (self._kept.length if keeps_messages else 0)
        return _FLOAT_BYTES * entries <= self.memory_limit

    def require_room_for_marginals(self) -> None:
        self._require_memory(_FLOAT_BYTES * (self._kept.length + self._reused.length))

    def _require_memory(self, size: float) -> None:
        if size > self.memory_limit:
            raise TooWideError(
                f"exact inference needs {size / 2**30:.3g} GiB, past the limit of {self.memory_limit / 2**30:.3g}: "
                f"the best order found has width {self.tree.width}"
            )

    def _total(self, arena: np.ndarray, placement: _Placement) -> float:
        return float(arena[placement.start[self._scalars]].sum())

    def _summed(self, values: np.ndarray, placement: _Placement) -> np.ndarray:
        """The arena after a pass of sums."""
        arena = _new_arena(values, placement)
        room = np.empty((passes.SUM_ROWS, self._largest_block))
        for layout in self._stages():
            passes.pass_sums(layout, room, arena, placement.start)
        return arena

    def _all_messages(self, values: np.ndarray, other_entries: int = 0) -> np.ndarray:
        self._require_memory(_FLOAT_BYTES * (self._kept.length + other_entries))
        arena = self._summed(values, self._kept)
        if self._total(arena, self._kept) == -np.inf:
            raise InfeasibleError
        return arena

    def log_partition(self, values: np.ndarray) -> float:
        self._require_memory(_FLOAT_BYTES * self._reused.length)
        return self._total(self._summed(values, self._reused), self._reused)

    def by_component(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A variable of each connected component, and that component's ln Z. No variable may be clamped."""
        self._require_memory(_FLOAT_BYTES * self._reused.length)
        arena = self._summed(values, self._reused)
        roots = np.flatnonzero(self.tree.parent < 0)
        return self.tree.order[roots], arena[self._reused.start[self._buckets.first_message + roots]]

    def maximum(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The maximum, with a point that attains it."""
        placement = self._reused
        choice_start = offsets(self._message_size)
        choice_type = np.min_scalar_type(self.terms.cardinalities.max() - 1)
        self._require_memory(_FLOAT_BYTES * placement.length + choice_type.itemsize * choice_start[-1])
        arena = _new_arena(values, placement)
        choices = np.empty(choice_start[-1], choice_type)
        table = np.empty(self._largest_block)
        for layout in self._stages():
            passes.pass_maxima(layout, table, arena, placement.start, choices, choice_start)
        point = np.zeros(len(self.fixed), np.int64)
        passes.read_choices(self._buckets, choices, choice_start, point)
        return self._total(arena, placement), np.maximum(point, self.fixed)

    def marginals(self, values: np.ndarray) -> Marginals:
        belief_start, terms_end, belief_length = self._reused
        arena = self._all_messages(values, belief_length)
        beliefs = np.zeros(belief_length)
        beliefs[belief_start[self._scalars]] = 1.0
        state_start = offsets(self.terms.cardinalities)
        of_states = np.zeros(state_start[-1])
        first_state = (state_start[:-1] + np.maximum(self.fixed, 0))[self.tree.order]
        first_message = self._buckets.first_message
        entropies = np.zeros(len(self._schedule))
        room = np.empty((passes.MARGINAL_ROWS, self._largest_block))
        for layout in self._stages(_MARGINAL_EFFORT, is_downward=True):
            passes.pass_marginals(
                layout,
                room,
                arena,
                self._kept.start,
                beliefs,
                belief_start,
                first_message,
                of_states,
                first_state,
                entropies,
            )
        entropy = max(float(entropies.sum()), 0.0)
        of_terms = beliefs[:terms_end]
        if 2 * terms_end < belief_length:  # A view would keep the messages' beliefs alive.
            of_terms = of_terms.copy()
        return Marginals(of_terms, of_states, entropy, self._total(arena, self._kept))

    def cumulants(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """The first four cumulants of the sum of the `observed` terms, under the weights exp(values)."""
        placement = self._reused
        self._require_memory(passes.CUMULANT_ARENAS * _FLOAT_BYTES * placement.length)
        arenas = np.zeros((passes.CUMULANT_ARENAS, placement.length))
        arenas[0, : len(values)] = values
        arenas[1, : len(values)] = np.where(values > -np.inf, observed, 0.0)
        room = np.empty((passes.CUMULANT_ROWS, self._largest_block))
        for layout in self._stages(passes.CUMULANT_ARENAS):
            passes.pass_cumulants(layout, room, arenas, placement.start)
        if self._total(arenas[0], placement) == -np.inf:
            raise InfeasibleError
        return arenas[1:, placement.start[self._scalars]].sum(axis=1)

    def sample(self, values: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> None:
        """Fill a population with independent draws."""
        arena = self._all_messages(values)
        stream = random_stream(rng)
        last_first = np.arange(len(self.fixed) - 1, -1, -1)
        widths = np.diff(self.tree.separator_start)
        work_per_lane = self._states * _WORK_PER_REDUCTION + self._input_count * (self._states + widths)
        work_start = offsets(work_per_lane[::-1])
        start = self._kept.start
        size = points.shape[1]
        for first in range(0, size, _SAMPLING_LANES):
            lanes = min(_SAMPLING_LANES, size - first)
            entries = np.empty(lanes, np.uint32)
            words = np.empty(lanes, np.uint64)
            rows = np.empty((self._states.max() + 2, lanes))
            for part in pacing.parts(work_start, lanes):
                passes.draw_points(
                    self._buckets, last_first[part], arena, start, stream, points, first, entries, words, rows
                )
        is_fixed = self.fixed >= 0
        points[is_fixed] = self.fixed[is_fixed, None]
