"""Weighted mini-bucket elimination (Liu and Ihler 2011): messages of a bounded size for a model of any width.

A bucket that would be too large is cut into R mini-buckets. With t_r the sum of the inputs of the r-th, its message is

    m_r(s) = (1 / R) ln sum_x exp(R t_r(x, s)),

and by Hölder's inequality their sum is at least the exact message. So the result bounds ln Z from above, and a message
is -inf only where no allowed point is. Tables that add up to zero may be shifted between the mini-buckets. The bound
is least when their beliefs agree on the variables that they share, and each pass moves towards that.
"""

import heapq
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.deadline import check_deadline
from pgeda.inference.exact.buckets import Buckets
from pgeda.inference.exact.elimination import free_sets
from pgeda.inference.exact.graphs import WIDEST, Graph, graph_of
from pgeda.inference.exact.orders import best_tree, depth_first, positions_in
from pgeda.models.tables import list_scopes
from pgeda.models.terms import Terms, build_terms, join_terms

_TOTAL_ENTRIES = 2**22  # Over the number of variables, the largest table. Few reach it, so a pass takes about 0.1 s.
_LEAST_ENTRIES = 2**6  # However many variables there are: below this, numpy's overhead is all the cost.
_MOST_PASSES = 8  # The bound hardly falls after so many.
_MOST_WORK = 1e9  # In table look-ups, for the passes after the first.
_WORK_PER_ENTRY = 100  # A pass takes about five logarithms of each entry.
_WORK_PER_MINI_BUCKET = 60_000  # numpy's overhead for some forty calls.
_ORDER_ENTRIES = 2.0**26  # The order is searched for as if for an exact elimination of this size.


class MiniBuckets(NamedTuple):
    """`factors` has the terms and then the messages. Bucket i sends those from sent_start[i] to sent_start[i + 1]."""

    factors: Terms
    buckets: Buckets
    sent_start: np.ndarray
    upper_bound: float


@dataclass
class _MiniBucket:
    """Its variables are named by their buckets and ascend, so its own is the first axis of its tables."""

    scope: tuple[int, ...]
    terms: list[tuple[tuple[int, ...], np.ndarray]] = field(default_factory=list)
    children: list["_MiniBucket"] = field(default_factory=list)
    own: np.ndarray = field(init=False)  # The sum of its terms and of the shifts so far.
    message: np.ndarray = field(init=False)
    log_conditional: np.ndarray = field(init=False)  # Of its variable given its separator.
    log_separator: np.ndarray | float = 0.0  # The belief of its separator, from the last pass down.


def _log_sum(table: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    top = table.max(axes, keepdims=True)
    top[top == -np.inf] = 0.0
    return np.log(np.exp(table - top).sum(axes, keepdims=True)) + top


def _minus(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The difference of two logs, where the first is -inf wherever the second is."""
    return first - np.where(second > -np.inf, second, 0.0)


def _spread(table: np.ndarray, scope: tuple[int, ...], wider: tuple[int, ...], sizes: list[int]) -> np.ndarray:
    """A table with an axis of length one for each variable of `wider` that it lacks."""
    return table.reshape([sizes[variable] if variable in scope else 1 for variable in wider])


def _other_axes(scope: tuple[int, ...], kept: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(axis for axis, variable in enumerate(scope) if variable not in kept)


def _least_degree_order(graph: Graph) -> np.ndarray:
    """An order of any width. A bucket that no table could hold will be cut anyway, so its fill is left out."""
    neighbours = [set(own.tolist()) for own in np.split(graph.neighbours, graph.start[1:-1])]
    queue = sorted((len(own), variable) for variable, own in enumerate(neighbours))
    order: dict[int, None] = {}  # A set that keeps its order.
    while queue:
        check_deadline()
        degree, variable = heapq.heappop(queue)
        if variable in order or degree != len(neighbours[variable]):
            continue
        order[variable] = None
        for other in neighbours[variable]:
            if degree <= WIDEST:
                neighbours[other] |= neighbours[variable]
            neighbours[other] -= {variable, other}
            heapq.heappush(queue, (len(neighbours[other]), other))
    return np.array(list(order))


def _order(terms: Terms) -> np.ndarray:
    sets = free_sets(terms, np.full(len(terms.cardinalities), -1))
    tree = best_tree(sets, _ORDER_ENTRIES)
    if tree is None:
        return _least_degree_order(graph_of(sets))
    schedule, _ = depth_first(tree)
    return tree.order[schedule]


class _Relaxation:
    """The mini-buckets of each bucket. A term that is too large for one by itself counts as its maximum."""

    def __init__(self, terms: Terms, order: np.ndarray, max_width: float) -> None:
        self.sizes: list[int] = terms.cardinalities[order].tolist()
        self._max_width = max_width
        self._most_entries = max(_TOTAL_ENTRIES // len(order), _LEAST_ENTRIES, max(self.sizes) ** 2)
        self.left_out = 0.0
        waiting: list[list[_MiniBucket]] = [[] for _ in order]
        by_bucket = terms._replace(scope=positions_in(order)[terms.scope])
        for term, scope in enumerate(list_scopes(by_bucket)):
            table = terms.values[terms.table_start[term] : terms.table_start[term + 1]]
            if not self._fits(set(scope)):
                self.left_out += table.max()
                continue
            table = table.reshape([self.sizes[variable] for variable in scope]).transpose(np.argsort(scope))
            ascending = tuple(sorted(scope))
            waiting[ascending[0]].append(_MiniBucket(ascending, terms=[(ascending, table)]))

        self.buckets: list[list[_MiniBucket]] = []
        for bucket, inputs in enumerate(waiting):
            check_deadline()
            self.buckets.append(self._merged(inputs or [_MiniBucket((bucket,))]))
            for mini in self.buckets[-1]:
                mini.own = np.zeros([self.sizes[variable] for variable in mini.scope])
                for scope, table in mini.terms:
                    mini.own += _spread(table, scope, mini.scope, self.sizes)
                if len(mini.scope) > 1:
                    waiting[mini.scope[1]].append(_MiniBucket(mini.scope[1:], children=[mini]))

    def _fits(self, scope: set[int]) -> bool:
        entries = math.prod([self.sizes[variable] for variable in scope])
        return len(scope) - 1 <= self._max_width and entries <= self._most_entries

    def _merged(self, inputs: list[_MiniBucket]) -> list[_MiniBucket]:
        """The largest first, each input joins the mini-bucket that it enlarges least, or starts one."""
        merged: list[_MiniBucket] = []
        for new in sorted(inputs, key=lambda mini: -len(mini.scope)):
            hosts = [mini for mini in merged if self._fits({*mini.scope, *new.scope})]
            if not hosts:
                merged.append(new)
                continue
            host = min(hosts, key=lambda mini: len(set(new.scope).difference(mini.scope)))
            host.scope = tuple(sorted({*host.scope, *new.scope}))
            host.terms += new.terms
            host.children += new.children
        return merged

    def _match(self, minis: list[_MiniBucket], tables: list[np.ndarray]) -> None:
        """Shift each table so that its belief of the shared variables becomes their geometric mean."""
        shared = tuple(sorted(set.intersection(*[set(mini.scope) for mini in minis])))
        beliefs = []
        for mini, table in zip(minis, tables):
            sharpened = len(minis) * table
            belief = sharpened
            if isinstance(mini.log_separator, np.ndarray):
                belief = sharpened + _minus(mini.log_separator, len(minis) * mini.message)
            beliefs.append(_log_sum(belief, _other_axes(mini.scope, shared)).ravel())
        mean = np.mean(beliefs, axis=0)
        for mini, table, belief in zip(minis, tables, beliefs):
            shift = _spread(_minus(mean, belief) / len(minis), shared, mini.scope, self.sizes)
            mini.own += shift
            table += shift

    def pass_up(self) -> float:
        """Send the messages. Returns the bound on ln Z."""
        bound = self.left_out
        for minis in self.buckets:
            check_deadline()
            tables = [mini.own.copy() for mini in minis]
            for mini, table in zip(minis, tables):
                for child in mini.children:
                    table += _spread(child.message, child.scope[1:], mini.scope, self.sizes)
            if len(minis) > 1:
                self._match(minis, tables)
            for mini, table in zip(minis, tables):
                total = _log_sum(len(minis) * table, (0,))
                mini.log_conditional = _minus(len(minis) * table, total)
                mini.message = total / len(minis)
                if len(mini.scope) == 1:
                    bound += mini.message.item()
        return bound

    def pass_down(self) -> None:
        for minis in reversed(self.buckets):
            check_deadline()
            for mini in minis:
                belief = mini.log_conditional + mini.log_separator
                for child in mini.children:
                    of_separator = _log_sum(belief, _other_axes(mini.scope, child.scope[1:]))
                    child.log_separator = of_separator.reshape(child.message.shape)


def mini_buckets(terms: Terms, max_width: int | None) -> MiniBuckets:
    """For terms that are all tables of at least one variable. The constant is left out."""
    order = _order(terms)
    relaxation = _Relaxation(terms, order, math.inf if max_width is None else max_width)
    minis = [mini for bucket in relaxation.buckets for mini in bucket]
    work_per_pass = sum(_WORK_PER_ENTRY * mini.own.size + _WORK_PER_MINI_BUCKET for mini in minis)
    with np.errstate(divide="ignore"):
        bound = relaxation.pass_up()
        for _ in range(min(_MOST_PASSES - 1, int(_MOST_WORK / work_per_pass))):
            relaxation.pass_down()
            bound = relaxation.pass_up()

    arities = np.array([len(mini.scope) - 1 for mini in minis])
    separators = order[[variable for mini in minis for variable in mini.scope[1:]]]
    values = np.concatenate([mini.message.ravel() for mini in minis])
    factors = join_terms(terms, build_terms(terms.cardinalities, arities, separators, values))
    first_message = len(terms.is_indicator)
    sent_start = first_message + offsets([len(bucket) for bucket in relaxation.buckets])
    return MiniBuckets(factors, _buckets_of(factors, order, first_message), sent_start, bound)


def _buckets_of(factors: Terms, order: np.ndarray, first_message: int) -> Buckets:
    """Each factor is an input of its first variable's bucket. Those of no variable go in an extra one, the last."""
    n = len(order)
    arities = np.diff(factors.scope_start)
    bucket_of_factor = np.full(len(arities), n)
    np.minimum.at(bucket_of_factor, np.arange(len(arities)).repeat(arities), positions_in(order)[factors.scope])
    return Buckets(
        cardinalities=factors.cardinalities,
        variable=order,
        input_start=offsets(np.bincount(bucket_of_factor, minlength=n + 1)),
        inputs=np.argsort(bucket_of_factor, kind="stable"),
        scope_start=factors.scope_start,
        scope=factors.scope,
        stride=factors.stride,
        first_message=first_message,
    )
