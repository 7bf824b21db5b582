"""The flat arrays of an additively decomposed function, and its evaluation."""

from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.compiled import inlined, kernel
from pgeda._core.limits import MAX_TABLE_ENTRIES, check_limit

LANES = 2048  # Points handled at once, so that the scratch rows stay in the first-level cache.


class Terms(NamedTuple):
    """Term t covers scope[scope_start[t]:scope_start[t + 1]], and its values start at table_start[t].

    A table's entry is at the sum of stride * state. An indicator has two values, (otherwise, matched),
    and `stride` holds the states that it looks for.
    """

    cardinalities: np.ndarray
    scope_start: np.ndarray
    scope: np.ndarray
    stride: np.ndarray
    table_start: np.ndarray
    values: np.ndarray
    is_indicator: np.ndarray
    constant: float


def build_terms(
    cardinalities: np.ndarray,
    arities: np.ndarray,
    scope: np.ndarray,
    values: np.ndarray,
    required: np.ndarray | None = None,
    constant: float = 0.0,
) -> Terms:
    """`required` runs beside `scope`: the states that indicators look for, and -1 in tables."""
    arities, scope = np.asarray(arities, np.int64), np.ascontiguousarray(scope, np.int64)
    scope_start = offsets(arities)
    stride = np.full(len(scope), -1, np.int64) if required is None else required.astype(np.int64)
    is_indicator = arities > 0
    is_indicator[is_indicator] = stride[scope_start[:-1][is_indicator]] >= 0
    sizes = np.where(is_indicator, 2, 1)
    unfinished, from_end = np.flatnonzero(~is_indicator), 1
    while len(unfinished := unfinished[arities[unfinished] >= from_end]):
        slots = scope_start[unfinished + 1] - from_end
        stride[slots] = sizes[unfinished]
        sizes[unfinished] *= cardinalities[scope[slots]]
        check_limit("entries in one table", sizes[unfinished].max(), MAX_TABLE_ENTRIES)
        from_end += 1
    values = np.ascontiguousarray(values, np.float64)
    return Terms(cardinalities, scope_start, scope, stride, offsets(sizes), values, is_indicator, float(constant))


def term_of_slot(terms: Terms) -> np.ndarray:
    """The term that each entry of `scope` belongs to."""
    return np.repeat(np.arange(len(terms.is_indicator)), np.diff(terms.scope_start))


def join_terms(first: Terms, second: Terms) -> Terms:
    """The sum of two functions of the same variables."""
    return Terms(
        first.cardinalities,
        np.concatenate([first.scope_start[:-1], second.scope_start + len(first.scope)]),
        np.concatenate([first.scope, second.scope]),
        np.concatenate([first.stride, second.stride]),
        np.concatenate([first.table_start[:-1], second.table_start + len(first.values)]),
        np.concatenate([first.values, second.values]),
        np.concatenate([first.is_indicator, second.is_indicator]),
        first.constant + second.constant,
    )


class Incidence(NamedTuple):
    """For variable v, entries start[v]:start[v + 1] name its terms and its slots in `Terms.scope`."""

    start: np.ndarray
    term: np.ndarray
    slot: np.ndarray


def incidence(terms: Terms) -> Incidence:
    slots = np.argsort(terms.scope, kind="stable")
    degrees = np.bincount(terms.scope, minlength=len(terms.cardinalities))
    return Incidence(offsets(degrees), term_of_slot(terms)[slots], slots)


def finite_ranges(terms: Terms) -> np.ndarray:
    """For each term, its largest allowed value less its smallest."""
    if not len(terms.values):
        return np.zeros(0)
    starts = terms.table_start[:-1]
    lowest = np.minimum.reduceat(np.where(terms.values > -np.inf, terms.values, np.inf), starts)
    return np.maximum(np.maximum.reduceat(terms.values, starts) - lowest, 0.0)


def terms_with_zeros(terms: Terms) -> np.ndarray:
    """The terms that forbid an assignment, ascending."""
    return np.unique(np.searchsorted(terms.table_start, np.flatnonzero(terms.values == -np.inf), "right")) - 1


def upper_bound(terms: Terms) -> float:
    """The value of a point at which every term is at its best."""
    if not len(terms.values):
        return terms.constant
    return terms.constant + float(np.maximum.reduceat(terms.values, terms.table_start[:-1]).sum())


@inlined
def fold_variable(is_indicator: bool, stride: int, states: np.ndarray, entries: np.ndarray) -> None:
    """Take one variable of a term into each lane's entry, which starts at 1 for an indicator and else at 0."""
    if is_indicator:
        for lane in range(len(entries)):
            entries[lane] &= np.uint32(states[lane] == np.uint32(stride))
    else:
        for lane in range(len(entries)):
            entries[lane] += np.uint32(states[lane] * np.uint32(stride))


@kernel
def _add_terms(terms: Terms, points: np.ndarray, totals: np.ndarray, scratch: np.ndarray) -> None:
    for first in range(0, len(totals), LANES):
        block = totals[first : first + LANES]
        entries = scratch[: len(block)]
        for term, is_indicator in enumerate(terms.is_indicator):
            for lane in range(len(entries)):
                entries[lane] = is_indicator
            for slot in range(terms.scope_start[term], terms.scope_start[term + 1]):
                fold_variable(is_indicator, terms.stride[slot], points[terms.scope[slot], first:], entries)
            table = terms.values[terms.table_start[term] :]
            for lane in range(len(block)):
                block[lane] += table[entries[lane]]


def evaluate(terms: Terms, points: np.ndarray) -> np.ndarray:
    """The value of each point of a population."""
    totals = np.full(points.shape[1], terms.constant)
    _add_terms(terms, np.ascontiguousarray(points), totals, np.empty(LANES, np.uint32))
    return totals
