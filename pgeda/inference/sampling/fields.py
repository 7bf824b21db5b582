"""The local fields of a function of bits.

Bit v's field is f(v = 1) - f(v = 0). Write f as a sum of monomials, each a coefficient times a product of literals.
The field is then the sum, over the monomials that hold v, of the product of their other literals times the
coefficient, which changes sign where v is negated.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.deadline import check_deadline
from pgeda.models.terms import Terms

NEIGHBOURS_AT_ONCE = 4  # The kernels are written out for so many.
_WIDEST_TABLE = 5  # A table of k bits becomes up to 2^k monomials, which soon cost more than looking it up.
_WIDEST_INDICATOR = 32  # An indicator of k bits is one monomial, but takes k^2 literals in the fields.


class Fields(NamedTuple):
    """Bit v's field is bias[v] + sum of weight * neighbour + sum of coefficient * product of literals.

    The neighbours come in fours, padded with zero weights. A literal is |bit - negated|.
    """

    bias: np.ndarray
    neighbour_start: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    product_start: np.ndarray
    coefficients: np.ndarray
    literal_start: np.ndarray
    literals: np.ndarray
    negated: np.ndarray


class _Monomials(NamedTuple):
    """Products of equally many literals, a row each."""

    coefficients: np.ndarray
    variables: np.ndarray
    negated: np.ndarray

    @property
    def degree(self) -> int:
        return self.variables.shape[1]


def has_fields(terms: Terms) -> bool:
    """Whether all variables are bits, and the terms are short enough to be written as monomials."""
    widest = np.where(terms.is_indicator, _WIDEST_INDICATOR, _WIDEST_TABLE)
    return bool((terms.cardinalities == 2).all() and (np.diff(terms.scope_start) <= widest).all())


def _no_monomials(degree: int) -> _Monomials:
    rows = np.zeros((0, degree), np.int64)
    return _Monomials(np.zeros(0), rows, rows)


def _of_tables(scopes: np.ndarray, tables: np.ndarray) -> Iterator[_Monomials]:
    """The Möbius transform, in place: a row of `tables` becomes the coefficient of each subset of its scope."""
    count, arity = scopes.shape
    for axis in range(arity):
        halves = tables.reshape(count, 2**axis, 2, -1)
        halves[:, :, 1] -= halves[:, :, 0]
    for subset in range(1, 2**arity):
        axes = [axis for axis in range(arity) if subset >> (arity - 1 - axis) & 1]
        variables = scopes[:, axes]
        yield _Monomials(tables[:, subset], variables, np.zeros_like(variables))


def _of_like_terms(terms: Terms, group: np.ndarray, arity: int, is_indicator: bool) -> Iterator[_Monomials]:
    slots = terms.scope_start[group, None] + np.arange(arity)
    scopes = terms.scope[slots]
    first_entry = terms.table_start[group, None]
    if not is_indicator:
        yield from _of_tables(scopes, terms.values[first_entry + np.arange(2**arity)])
        return
    otherwise = terms.values[first_entry]
    matched = terms.values[first_entry + 1]
    wanted_states = terms.stride[slots]
    if arity > 2:
        yield _Monomials((matched - otherwise).ravel(), scopes, 1 - wanted_states)
        return
    # Biases and neighbours have no negations, so short indicators go by way of their tables.
    matched_entry = wanted_states @ 2 ** np.arange(arity)[::-1]
    is_matched = np.arange(2**arity) == matched_entry[:, None]
    yield from _of_tables(scopes, np.where(is_matched, matched, otherwise))


def _nonzero(groups: list[_Monomials]) -> _Monomials:
    """Several groups of one degree as one, without the monomials whose coefficient is 0."""
    coefficients = np.concatenate([group.coefficients for group in groups])
    variables = np.concatenate([group.variables for group in groups])
    negated = np.concatenate([group.negated for group in groups])
    check_deadline()
    kept = coefficients != 0
    return _Monomials(coefficients[kept], variables[kept], negated[kept])


def _monomials(terms: Terms) -> dict[int, _Monomials]:
    """By degree, the monomials that sum to the function, but for a constant."""
    found = defaultdict(list)
    kinds = 2 * np.diff(terms.scope_start) + terms.is_indicator
    for kind in np.flatnonzero(np.bincount(kinds)).tolist():
        arity, is_indicator = divmod(kind, 2)
        for monomials in _of_like_terms(terms, np.flatnonzero(kinds == kind), arity, bool(is_indicator)):
            check_deadline()
            found[monomials.degree].append(monomials)
    return {degree: _nonzero(groups) for degree, groups in found.items()}


def _stable_order(variables: np.ndarray) -> np.ndarray:
    """A stable argsort. Sorting numbers that carry their position along is several times as fast as numpy's."""
    position_bits = len(variables).bit_length()
    keys = (variables << position_bits) + np.arange(len(variables))
    check_deadline()
    keys.sort()
    check_deadline()
    return keys & (2**position_bits - 1)


def _neighbours(n: int, pairs: _Monomials, unit: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`neighbour_start`, `neighbours` and `weights`. Monomials of the same two bits merge."""
    directed = (pairs.variables * n + pairs.variables[:, ::-1]).ravel()  # The key of (u, v) is u * n + v.
    keys, key_of_directed = np.unique(directed, return_inverse=True)
    check_deadline()
    merged_weights = np.bincount(key_of_directed, np.repeat(pairs.coefficients / unit, 2), len(keys))
    owners, others = np.divmod(keys, n)
    degrees = np.bincount(owners, minlength=n)

    # Even a bit without neighbours has one group of them, since the first group also brings in the bias.
    groups = np.maximum(-(-degrees // NEIGHBOURS_AT_ONCE), 1)
    start = offsets(groups * NEIGHBOURS_AT_ONCE)
    padding_before = start - offsets(degrees)
    places = np.arange(len(keys)) + padding_before[owners]
    neighbours = np.zeros(start[-1], np.uint32)
    neighbours[places] = others
    weights = np.zeros(start[-1], np.float32)
    weights[places] = merged_weights
    return start.astype(np.uint64), neighbours, weights


class _Products(NamedTuple):
    """Product p adds to the field of owners[p], and has lengths[p] of the literals."""

    owners: np.ndarray
    coefficients: np.ndarray
    lengths: np.ndarray
    literals: np.ndarray
    negated: np.ndarray


_PRODUCT_TYPES = (np.int64, np.float32, np.int64, np.uint32, np.float32)


def _products_of_column(monomials: _Monomials, column: int, unit: float) -> _Products:
    """What each monomial adds to the field of its variable in one column."""
    check_deadline()
    signs = 1 - 2 * monomials.negated[:, column]
    return _Products(
        owners=monomials.variables[:, column],
        coefficients=(monomials.coefficients / unit * signs).astype(np.float32),
        lengths=np.full(len(signs), monomials.degree - 1),
        literals=np.delete(monomials.variables, column, axis=1).ravel().astype(np.uint32),
        negated=np.delete(monomials.negated, column, axis=1).ravel().astype(np.float32),
    )


def _products(groups: list[_Monomials], unit: float) -> _Products:
    """The products that monomials of degree 3 and more add to the fields, in the order of their owners."""
    pieces = [_Products(*(np.zeros(0, dtype) for dtype in _PRODUCT_TYPES))]
    for monomials in groups:
        for column in range(monomials.degree):
            pieces.append(_products_of_column(monomials, column, unit))
    products = _Products(*(np.concatenate(arrays) for arrays in zip(*pieces)))

    order = _stable_order(products.owners)
    lengths = products.lengths[order]
    shifts = offsets(products.lengths)[order] - offsets(lengths)[:-1]
    check_deadline()
    literal_order = np.repeat(shifts, lengths) + np.arange(len(products.literals))
    check_deadline()
    literals = products.literals[literal_order]
    check_deadline()
    negated = products.negated[literal_order]
    check_deadline()
    return _Products(products.owners[order], products.coefficients[order], lengths, literals, negated)


def build_fields(terms: Terms, unit: float) -> Fields:
    """The fields of f / unit."""
    n = len(terms.cardinalities)
    by_degree = _monomials(terms)
    singles = by_degree.pop(1, _no_monomials(1))
    pairs = by_degree.pop(2, _no_monomials(2))
    bias = np.bincount(singles.variables[:, 0], singles.coefficients / unit, n)
    check_deadline()
    neighbour_start, neighbours, weights = _neighbours(n, pairs, unit)
    products = _products(list(by_degree.values()), unit)
    return Fields(
        bias=bias.astype(np.float32),
        neighbour_start=neighbour_start,
        neighbours=neighbours,
        weights=weights,
        product_start=offsets(np.bincount(products.owners, minlength=n)).astype(np.uint64),
        coefficients=products.coefficients,
        literal_start=offsets(products.lengths).astype(np.uint64),
        literals=products.literals,
        negated=products.negated,
    )
