"""The flat arrays of an additively decomposed function, and its evaluation."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pgeda._core.arrays import offsets, run_positions
from pgeda._core.compiled import inlined, kernel
from pgeda._core.deadline import check_deadline
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_TABLE_ENTRIES, check_limit
from pgeda._core.pacing import WORK_PER_CALL, slices, stretches

LANES = 2048  # Points handled at once, so that the scratch rows stay in the first-level cache.

# Under half of the largest float, so that the difference of two values of a function is a float too.
_LARGEST_SUM = 8e307
# The sizes of the terms are added up in this unit, in which their sum cannot overflow.
_SAFE_UNIT = 2**64


class Terms(NamedTuple):
    """Term t covers scope[scope_start[t]:scope_start[t + 1]], and its values start at table_start[t].

    A slot is a position in `scope`: one variable of one term. `stride` has an entry for each slot.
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
    arities = np.asarray(arities, np.int64)
    scope = np.ascontiguousarray(scope, np.int64)
    values = np.ascontiguousarray(values, np.float64)
    scope_start = offsets(arities)
    stride = np.full(len(scope), -1, np.int64) if required is None else required.astype(np.int64)
    has_variables = arities > 0
    first_slots = scope_start[:-1][has_variables]
    is_indicator = np.zeros(len(arities), bool)
    is_indicator[has_variables] = stride[first_slots] >= 0

    # All tables grow together, one axis at a time from the last. An axis's stride is the table's size so far.
    sizes = np.where(is_indicator, 2, 1)
    growing = np.flatnonzero(has_variables & ~is_indicator)
    from_end = 1
    while len(growing):
        check_deadline()
        slots = scope_start[growing + 1] - from_end
        stride[slots] = sizes[growing]
        sizes[growing] *= cardinalities[scope[slots]]
        check_limit("entries in one table", sizes[growing].max(), MAX_TABLE_ENTRIES)
        from_end += 1
        growing = growing[arities[growing] >= from_end]
    return Terms(cardinalities, scope_start, scope, stride, offsets(sizes), values, is_indicator, float(constant))


def binary_terms(cardinalities: np.ndarray, scopes: np.ndarray, tables: ArrayLike) -> Terms:
    """Terms of one arity over bits: a row of `scopes` each, and a row of `tables` each or one for all."""
    count, arity = scopes.shape
    values = np.broadcast_to(tables, (count, 2**arity)).flatten()
    return build_terms(cardinalities, np.full(count, arity), scopes.ravel(), values)


def evidence_terms(cardinalities: np.ndarray, fixed: np.ndarray) -> Terms:
    """Indicators that forbid all states but the fixed ones. `fixed` has -1 for a free variable."""
    observed = np.flatnonzero(fixed >= 0)
    values = np.tile([-np.inf, 0.0], len(observed))
    return build_terms(cardinalities, np.ones(len(observed)), observed, values, fixed[observed])


def check_terms(terms: Terms) -> None:
    """Refuse NaN, +inf, values whose sum could overflow, and a scope that has a variable twice."""
    is_valid = terms.values < np.inf
    if not is_valid.all():
        entry = is_valid.argmin()
        term = np.searchsorted(terms.table_start, entry, side="right") - 1
        raise InputError(f"term {term} holds {terms.values[entry]}; a value must be finite or -inf")
    if not terms.constant < math.inf:
        raise InputError(f"the constant must be finite or -inf, not {terms.constant}")
    if len(terms.values):
        finite = terms.values if terms.values.min() > -np.inf else np.where(terms.values > -np.inf, terms.values, 0.0)
        check_deadline()
        starts = terms.table_start[:-1]
        sizes = np.maximum(np.maximum.reduceat(finite, starts), -np.minimum.reduceat(finite, starts))
        largest_sum = (sizes / _SAFE_UNIT).sum()
        if largest_sum > _LARGEST_SUM / _SAFE_UNIT:
            raise InputError("the terms can add up to more than a float holds; scale them down")
    check_deadline()
    n = len(terms.cardinalities)
    keys = np.sort(term_of_slot(terms) * n + terms.scope)
    repeated = keys[1:][keys[1:] == keys[:-1]]
    if len(repeated):
        term, variable = divmod(repeated[0], n)
        raise InputError(f"scope {term} has variable {variable} twice")


def term_of_slot(terms: Terms) -> np.ndarray:
    """The term that each entry of `scope` belongs to."""
    return np.repeat(np.arange(len(terms.is_indicator)), np.diff(terms.scope_start))


def join_terms(first: Terms, *others: Terms) -> Terms:
    """The sum of functions of the same variables."""
    parts = [first, *others]
    return Terms(
        first.cardinalities,
        _joined_starts([part.scope_start for part in parts]),
        np.concatenate([part.scope for part in parts]),
        np.concatenate([part.stride for part in parts]),
        _joined_starts([part.table_start for part in parts]),
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.is_indicator for part in parts]),
        sum((part.constant for part in others), first.constant),
    )


def _joined_starts(all_starts: list[np.ndarray]) -> np.ndarray:
    return offsets(np.concatenate([starts[1:] - starts[:-1] for starts in all_starts]))


def select_terms(terms: Terms, chosen: np.ndarray) -> Terms:
    """The chosen terms in the order given, without the constant."""
    first_slots = terms.scope_start[chosen]
    arities = terms.scope_start[chosen + 1] - first_slots
    slots = run_positions(first_slots, arities)
    first_entries = terms.table_start[chosen]
    sizes = terms.table_start[chosen + 1] - first_entries
    entries = run_positions(first_entries, sizes)
    return Terms(
        terms.cardinalities,
        offsets(arities),
        terms.scope[slots],
        terms.stride[slots],
        offsets(sizes),
        terms.values[entries],
        terms.is_indicator[chosen],
        0.0,
    )


def indicators_as_tables(indicators: Terms) -> Terms:
    """Terms that are all indicators, written out in full."""
    otherwise = indicators.values[0::2]
    matched = indicators.values[1::2]
    states = indicators.stride
    tables = build_terms(indicators.cardinalities, np.diff(indicators.scope_start), indicators.scope, np.zeros(0))
    matching_entry = np.add.reduceat(tables.stride * states, tables.scope_start[:-1])
    values = np.repeat(otherwise, np.diff(tables.table_start))
    values[tables.table_start[:-1] + matching_entry] = matched
    return tables._replace(values=values, constant=indicators.constant)


def scale_terms(terms: Terms, beta: float) -> Terms:
    """beta times the terms, in which -inf stays -inf."""
    values = terms.values.copy()
    with np.errstate(over="ignore"):
        np.multiply(values, beta, out=values, where=values > -np.inf)
    if np.count_nonzero(np.isinf(values)) != np.count_nonzero(np.isinf(terms.values)):
        raise InputError(f"beta = {beta:g} times the terms is more than a float holds")
    constant = terms.constant * beta if terms.constant > -math.inf else -math.inf
    return terms._replace(values=values, constant=constant)


class Incidence(NamedTuple):
    """For variable v, entries start[v]:start[v + 1] name its terms and its slots in `Terms.scope`."""

    start: np.ndarray
    term: np.ndarray
    slot: np.ndarray


def incidence(terms: Terms) -> Incidence:
    # The slots in the order of their variables. Sorting these keys is several times as fast as a stable argsort.
    slot_count = len(terms.scope)
    keys = np.sort(terms.scope * slot_count + np.arange(slot_count))
    slots = keys % max(slot_count, 1)
    check_deadline()
    degrees = np.bincount(terms.scope, minlength=len(terms.cardinalities))
    return Incidence(offsets(degrees), term_of_slot(terms)[slots], slots)


def finite_ranges(terms: Terms) -> np.ndarray:
    """For each term, its largest allowed value less its smallest."""
    if not len(terms.values):
        return np.zeros(0)
    starts = terms.table_start[:-1]
    lowest = np.minimum.reduceat(np.where(terms.values > -np.inf, terms.values, np.inf), starts)
    highest = np.maximum.reduceat(terms.values, starts)
    return np.maximum(highest - lowest, 0.0)


def terms_with_zeros(terms: Terms) -> np.ndarray:
    """The terms that forbid an assignment, ascending."""
    forbidden_entries = np.flatnonzero(terms.values == -np.inf)
    forbids = np.zeros(len(terms.is_indicator), bool)
    forbids[np.searchsorted(terms.table_start, forbidden_entries, "right") - 1] = True
    return np.flatnonzero(forbids)


def allowed_states(terms: Terms) -> np.ndarray:
    """For each state of each variable in turn, whether the terms of that variable alone allow it."""
    state_start = offsets(terms.cardinalities)
    allowed = np.ones(state_start[-1], bool)
    forbidding = terms_with_zeros(terms)
    unary = forbidding[np.diff(terms.scope_start)[forbidding] == 1]
    if not len(unary):
        return allowed
    is_indicator = terms.is_indicator[unary]
    indicators = select_terms(terms, unary[is_indicator])
    tables = join_terms(select_terms(terms, unary[~is_indicator]), indicators_as_tables(indicators))
    states = run_positions(state_start[tables.scope], terms.cardinalities[tables.scope])
    allowed[states[tables.values == -np.inf]] = False
    return allowed


def upper_bound(terms: Terms) -> float:
    """The value of a point at which every term is at its best."""
    if not len(terms.values):
        return terms.constant
    return terms.constant + float(np.maximum.reduceat(terms.values, terms.table_start[:-1]).sum())


@inlined
def term_value(terms: Terms, term: int, point: np.ndarray) -> float:
    """At a single point."""
    entry = 0
    matched = 1
    for slot in range(terms.scope_start[term], terms.scope_start[term + 1]):
        state = point[terms.scope[slot]]
        entry += state * terms.stride[slot]
        matched &= state == terms.stride[slot]
    return terms.values[terms.table_start[term] + (matched if terms.is_indicator[term] else entry)]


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
def _add_terms(terms: Terms, points: np.ndarray, first_point: int, totals: np.ndarray, scratch: np.ndarray) -> None:
    """Add the terms' values to `totals`, whose entries belong to the points from `first_point` on."""
    for start in range(0, len(totals), LANES):
        block = totals[start : start + LANES]
        entries = scratch[: len(block)]
        first = first_point + start
        for term, is_indicator in enumerate(terms.is_indicator):
            for lane in range(len(entries)):
                entries[lane] = is_indicator
            for slot in range(terms.scope_start[term], terms.scope_start[term + 1]):
                fold_variable(is_indicator, terms.stride[slot], points[terms.scope[slot], first:], entries)
            table = terms.values[terms.table_start[term] :]
            for lane in range(len(block)):
                block[lane] += table[entries[lane]]


def _window(terms: Terms, span: slice) -> Terms:
    """Consecutive terms, for `_add_terms` alone: their starts still point into the whole arrays."""
    starts = slice(span.start, span.stop + 1)
    return terms._replace(
        scope_start=terms.scope_start[starts],
        table_start=terms.table_start[starts],
        is_indicator=terms.is_indicator[span],
    )


def evaluate(terms: Terms, points: np.ndarray) -> np.ndarray:
    """The value of each point of a population."""
    points = np.ascontiguousarray(points)
    totals = np.full(points.shape[1], terms.constant)
    scratch = np.empty(LANES, np.uint32)
    term_count = len(terms.is_indicator)
    work_per_point = len(terms.scope) + term_count
    if len(totals) * work_per_point <= WORK_PER_CALL:
        _add_terms(terms, points, 0, totals, scratch)
        return totals
    # Each point still meets the terms in their order, so the sums are the same to the last bit.
    for block in slices(len(totals), LANES):
        work_per_term = (block.stop - block.start) * work_per_point / term_count
        for span in stretches(term_count, work_per_term):
            _add_terms(_window(terms, span), points, block.start, totals[block], scratch)
    return totals
