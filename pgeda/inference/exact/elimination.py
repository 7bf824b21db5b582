"""Bucket elimination on flat terms: the plan, its memory, and the runs of each pass."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.deadline import check_deadline
from pgeda._core.errors import InputError, TooLargeError
from pgeda._core.limits import MEMORY_LIMIT
from pgeda._core.streams import random_stream
from pgeda.inference.exact import buckets as passes
from pgeda.inference.exact.orders import WIDEST, CliqueTree, Hypergraph, best_tree, depth_first
from pgeda.models.terms import Terms, term_of_slot

_ENTRIES_PER_CALL = 2**24  # Python gets control back this often, for Ctrl-C and time limits.
_MOST_ENTRIES = 2.0**38
_SAMPLING_LANES = 1024


class TooWideError(TooLargeError):
    """Exact inference needs more memory or time than the limit."""


class InfeasibleError(InputError):
    """Every point is forbidden, so there is no distribution."""

    def __init__(self, message: str = "every point is forbidden (has weight 0), so there is no distribution") -> None:
        super().__init__(message)


class Marginals(NamedTuple):
    of_terms: np.ndarray  # Laid out like `Terms.values`.
    of_states: np.ndarray  # Each state of each variable in turn.
    entropy: float
    log_partition: float


def free_sets(terms: Terms, fixed: np.ndarray) -> Hypergraph:
    """The scopes without the fixed variables, which are left with one state."""
    is_free = fixed[terms.scope] < 0
    return Hypergraph(
        np.where(fixed < 0, terms.cardinalities, 1), offsets(is_free)[terms.scope_start], terms.scope[is_free]
    )


class Elimination:
    """A plan for terms that are all tables. It serves any values laid out like `terms.values`.

    `fixed` holds the state of each clamped variable and -1 for the others.
    """

    def __init__(
        self, terms: Terms, fixed: np.ndarray, memory_limit: float = MEMORY_LIMIT, tree: CliqueTree | None = None
    ) -> None:
        self.terms, self.memory_limit = terms, memory_limit
        self.fixed = fixed = np.where(terms.cardinalities == 1, 0, fixed)
        sets = free_sets(terms, fixed)
        tree = tree or best_tree(sets)
        if tree is None:
            raise TooWideError(f"exact inference is out of reach: every order found has a width over {WIDEST}")
        if tree.entries > _MOST_ENTRIES:
            raise TooWideError(
                f"exact inference is out of reach: the best order found has width {tree.width} "
                f"and {tree.entries:.2g} table entries"
            )
        self.tree, n = tree, len(fixed)
        self.sizes = tree.message_size.astype(np.int64)
        self.schedule, self._depth = depth_first(tree)
        clamped = np.maximum(fixed, 0)[terms.scope] * terms.stride
        self._term_start = terms.table_start[:-1] + np.diff(offsets(clamped)[terms.scope_start])

        position = np.empty(n, np.int64)
        position[tree.order] = np.arange(n)
        bucket_of_term = np.full(len(self._term_start), n)
        is_free = fixed[terms.scope] < 0
        np.minimum.at(bucket_of_term, term_of_slot(terms)[is_free], position[sets.scope])
        bucket_of = np.concatenate([bucket_of_term, np.where(tree.parent < 0, n, tree.parent)])
        inputs, input_start = (np.argsort(bucket_of, kind="stable"), offsets(np.bincount(bucket_of, minlength=n + 1)))
        self._scalars = inputs[input_start[n] :]  # Factors of no free variable: their sum is the answer.

        log_sizes = np.cumsum(np.log2(sets.cardinalities)[tree.separator].astype(np.longdouble))
        last_slot = np.repeat(tree.separator_start[1:] - 1, np.diff(tree.separator_start))
        message_strides = np.rint(np.exp2((log_sizes[last_slot] - log_sizes).astype(float))).astype(np.int64)
        self.buckets = passes.Buckets(
            sets.cardinalities,
            tree.order,
            input_start,
            inputs,
            np.concatenate([sets.scope_start[:-1], tree.separator_start + len(sets.scope)]),
            np.concatenate([sets.scope, tree.separator]),
            np.concatenate([terms.stride[is_free], message_strides]),
            len(bucket_of_term),
        )

    @cached_property
    def _kept(self) -> tuple[np.ndarray, int]:
        """Where each factor starts in an arena that keeps every message, and that arena's length."""
        starts = offsets(self.sizes) + len(self.terms.values)
        return np.concatenate([self._term_start, starts[:-1]]), int(starts[-1])

    @cached_property
    def _reused(self) -> tuple[np.ndarray, int]:
        """The same for two stacks, of even and odd depth: a bucket pushes on one and pops its inputs off the other."""
        parent, n = self.tree.parent, len(self.sizes)
        popped = np.bincount(parent[parent >= 0], self.sizes[parent >= 0], n).astype(np.int64)[self.schedule]
        starts, length = np.empty(n, np.int64), len(self.terms.values)
        for parity in (0, 1):
            pushes = self._depth[self.schedule] % 2 == parity
            heights = offsets(np.where(pushes, self.sizes[self.schedule], -popped))
            starts[self.schedule[pushes]] = length + heights[:-1][pushes]
            length += int(heights.max())
        return np.concatenate([self._term_start, starts]), length

    def _reserve(self, size: float) -> None:
        if size > self.memory_limit:
            raise TooWideError(
                f"exact inference needs {size / 2**30:.3g} GiB, past the limit of {self.memory_limit / 2**30:.3g}: "
                f"the best order found has width {self.tree.width}"
            )

    def _arena(self, values: np.ndarray, length: int) -> np.ndarray:
        arena = np.empty(length)
        arena[: len(values)] = values
        return arena

    def _stages(self) -> list[np.ndarray]:
        if self.tree.entries <= _ENTRIES_PER_CALL:
            return [self.schedule]
        work = np.cumsum((self.sizes * self.buckets.cardinalities[self.tree.order])[self.schedule])
        return np.split(self.schedule, np.flatnonzero(np.diff(work // _ENTRIES_PER_CALL)) + 1)

    def _total(self, arena: np.ndarray, start: np.ndarray) -> float:
        return float(arena[start[self._scalars]].sum())

    def _summed(self, values: np.ndarray, start: np.ndarray, length: int) -> np.ndarray:
        arena = self._arena(values, length)
        for stage in self._stages():
            passes.pass_sums(self.buckets, stage, arena, start)
        return arena

    def log_partition(self, values: np.ndarray) -> float:
        start, length = self._reused
        self._reserve(8 * length)
        return self._total(self._summed(values, start, length), start)

    def maximum(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The maximum, with a point that attains it."""
        (start, length), choice_start = self._reused, offsets(self.sizes)
        choice_type = np.min_scalar_type(self.terms.cardinalities.max() - 1)
        self._reserve(8 * length + choice_type.itemsize * choice_start[-1])
        arena, choices = self._arena(values, length), np.empty(choice_start[-1], choice_type)
        for stage in self._stages():
            check_deadline()
            passes.pass_maxima(self.buckets, stage, arena, start, choices, choice_start)
        point = np.zeros(len(self.fixed), np.int64)
        passes.read_choices(self.buckets, choices, choice_start, point)
        return self._total(arena, start), np.maximum(point, self.fixed)

    def _all_messages(self, values: np.ndarray, other_entries: int = 0) -> np.ndarray:
        start, length = self._kept
        self._reserve(8 * (length + other_entries))
        arena = self._summed(values, start, length)
        if self._total(arena, start) == -np.inf:
            raise InfeasibleError
        return arena

    def marginals(self, values: np.ndarray) -> Marginals:
        (start, _), (belief_start, belief_length) = self._kept, self._reused
        arena = self._all_messages(values, belief_length)
        beliefs, state_start = np.zeros(belief_length), offsets(self.terms.cardinalities)
        beliefs[belief_start[self._scalars]] = 1.0
        of_states, first_state = np.zeros(state_start[-1]), state_start[:-1] + np.maximum(self.fixed, 0)
        entropy = 0.0
        for stage in reversed(self._stages()):
            entropy += passes.pass_marginals(
                self.buckets, stage[::-1].copy(), arena, start, beliefs, belief_start, of_states, first_state
            )
        return Marginals(beliefs[: len(values)].copy(), of_states, entropy, self._total(arena, start))

    def cumulants(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """The first four cumulants of the sum of the `observed` terms, under the weights exp(values)."""
        start, length = self._reused
        self._reserve(5 * 8 * length)
        arenas = np.zeros((5, length))
        arenas[0, : len(values)], arenas[1, : len(values)] = values, np.where(values > -np.inf, observed, 0.0)
        for stage in self._stages():
            passes.pass_cumulants(self.buckets, stage, arenas, start)
        if self._total(arenas[0], start) == -np.inf:
            raise InfeasibleError
        return arenas[1:, start[self._scalars]].sum(axis=1)

    def sample(self, values: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> None:
        """Fill a population with independent draws."""
        arena, stream, size = self._all_messages(values), random_stream(rng), points.shape[1]
        for first in range(0, size, _SAMPLING_LANES):
            passes.draw_points(
                self.buckets, arena, self._kept[0], stream, points, first, min(_SAMPLING_LANES, size - first)
            )
        points[self.fixed >= 0] = self.fixed[self.fixed >= 0, None]
