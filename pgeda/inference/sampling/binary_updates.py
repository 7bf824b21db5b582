"""Gibbs updates for bits, on the function written as a polynomial.

A bit's log-odds are beta times its field, f(bit = 1) - f(bit = 0). The chains are the
innermost loop, in float32, so one instruction serves many of them.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.compiled import inlined, reordering
from pgeda._core.streams import lane_bits, random_word
from pgeda._core.vector_math import is_drawn, logistic_noise
from pgeda.models.terms import Terms

_WIDEST_TABLE, _WIDEST_INDICATOR = 5, 32
_FEWEST_LANES = 8


class Fields(NamedTuple):
    """Bit v's field is bias[v] + sum of weight * neighbour + sum of coefficient * product of literals.

    The neighbours come in fours, padded with zero weights. A literal is |bit - negated|.
    """

    order: np.ndarray
    bias: np.ndarray
    neighbour_start: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    product_start: np.ndarray
    coefficients: np.ndarray
    literal_start: np.ndarray
    literals: np.ndarray
    negated: np.ndarray


def suits(terms: Terms) -> bool:
    widest = np.where(terms.is_indicator, _WIDEST_INDICATOR, _WIDEST_TABLE)
    return bool((terms.cardinalities == 2).all() and (np.diff(terms.scope_start) <= widest).all())


def _monomials(terms: Terms) -> dict[int, list[np.ndarray]]:
    """By degree: the coefficients, variables and negations of the products of literals that sum to the function."""
    found = defaultdict(list)
    kinds = 2 * np.diff(terms.scope_start) + terms.is_indicator
    for kind in np.flatnonzero(np.bincount(kinds)).tolist():
        (arity, is_indicator), group = divmod(kind, 2), np.flatnonzero(kinds == kind)
        slots = terms.scope_start[group, None] + np.arange(arity)
        scopes = terms.scope[slots]
        values = terms.values[terms.table_start[group, None] + np.arange(2 if is_indicator else 2**arity)]
        if is_indicator and arity > 2:
            found[arity].append((values[:, 1] - values[:, 0], scopes, 1 - terms.stride[slots]))
            continue
        if is_indicator:
            matched = terms.stride[slots] @ 2 ** np.arange(arity)[::-1]
            values = np.where(np.arange(2**arity) == matched[:, None], values[:, 1:], values[:, :1])
        for axis in range(arity):  # The Möbius transform.
            halves = values.reshape(len(group), 2**axis, 2, -1)
            halves[:, :, 1] -= halves[:, :, 0]
        for subset in range(1, 2**arity):
            members = scopes[:, [axis for axis in range(arity) if subset >> (arity - 1 - axis) & 1]]
            found[members.shape[1]].append((values[:, subset], members, np.zeros_like(members)))
    joined = {degree: [np.concatenate(parts) for parts in zip(*groups)] for degree, groups in found.items()}
    return {degree: [part[parts[0] != 0] for part in parts] for degree, parts in joined.items()}


def build_fields(terms: Terms, order: np.ndarray, unit: float) -> Fields:
    """The fields of f / unit, for updating the bits in `order`."""
    n, monomials = len(terms.cardinalities), _monomials(terms)
    coefficients, members, _ = monomials.pop(1, [np.zeros(0), np.zeros((0, 1), np.int64), np.zeros(0)])
    bias = np.bincount(members[:, 0], coefficients / unit, n)

    coefficients, members, _ = monomials.pop(2, [np.zeros(0), np.zeros((0, 2), np.int64), np.zeros(0)])
    keys, merged = np.unique((members * n + members[:, ::-1]).ravel(), return_inverse=True)
    degrees = np.bincount(keys // n, minlength=n)
    neighbour_start = offsets(np.maximum(-(-degrees // 4), 1) * 4)
    places = np.arange(len(keys)) + np.repeat(neighbour_start[:-1] - offsets(degrees)[:-1], degrees)
    neighbours, weights = np.zeros(neighbour_start[-1], np.uint32), np.zeros(neighbour_start[-1], np.float32)
    neighbours[places], weights[places] = (keys % n, np.bincount(merged, np.repeat(coefficients / unit, 2), len(keys)))

    parts = [[np.zeros(0, np.int64)] * 5]
    for degree, (coefficients, members, negations) in monomials.items():
        for own in range(degree):
            signed, lengths = (coefficients / unit * (1 - 2 * negations[:, own]), np.full(len(members), degree - 1))
            parts.append(
                [
                    members[:, own],
                    signed,
                    lengths,
                    np.delete(members, own, 1).ravel(),
                    np.delete(negations, own, 1).ravel(),
                ]
            )
    owners, coefficients, lengths, literals, negated = (np.concatenate(column) for column in zip(*parts))
    by_owner, literals_by_owner = (
        np.argsort(owners, kind="stable"),
        np.argsort(np.repeat(owners, lengths), kind="stable"),
    )
    return Fields(
        order.astype(np.uint32),
        bias.astype(np.float32),
        neighbour_start.astype(np.uint64),
        neighbours,
        weights,
        offsets(np.bincount(owners, minlength=n)).astype(np.uint64),
        coefficients[by_owner].astype(np.float32),
        offsets(lengths[by_owner]).astype(np.uint64),
        literals[literals_by_owner].astype(np.uint32),
        negated[literals_by_owner].astype(np.float32),
    )


@inlined
def _add_products(fields: Fields, variable: int, bits: np.ndarray, field: np.ndarray, partial: np.ndarray) -> None:
    for product in range(fields.product_start[variable], fields.product_start[variable + 1]):
        first, last = (
            np.int64(fields.literal_start[product]),
            np.int64(fields.literal_start[product + np.uint64(1)]) - 1,
        )
        coefficient, head, head_negated = (
            fields.coefficients[product],
            bits[fields.literals[first]],
            fields.negated[first],
        )
        for literal in range(first + 1, last):
            row, negated = bits[fields.literals[literal]], fields.negated[literal]
            if literal == first + 1:
                for lane in range(len(field)):
                    partial[lane] = (head[lane] - head_negated) * (row[lane] - negated)
            else:
                for lane in range(len(field)):
                    partial[lane] *= row[lane] - negated
        if last > first + 1:
            head, head_negated = partial, np.float32(0)
        row, negated = bits[fields.literals[last]], fields.negated[last]
        for lane in range(len(field)):
            field[lane] += coefficient * abs((head[lane] - head_negated) * (row[lane] - negated))


@reordering
def _sweep_lanes(
    fields: Fields,
    bits: np.ndarray,
    betas: np.ndarray,
    sweeps: int,
    stream: np.ndarray,
    field: np.ndarray,
    partial: np.ndarray,
    random_bits: np.ndarray,
) -> None:
    """`betas` are over ln 2."""
    lanes = len(field)
    for _ in range(sweeps):
        for variable in fields.order:
            start, bias = np.int64(fields.neighbour_start[variable]), fields.bias[variable]
            for at in range(start, np.int64(fields.neighbour_start[variable + 1]), 4):
                near, weight = fields.neighbours[at:], fields.weights[at:]
                rows = bits[near[0]], bits[near[1]], bits[near[2]], bits[near[3]]
                by = weight[0], weight[1], weight[2], weight[3]
                for lane in range(lanes):
                    pull = by[0] * rows[0][lane] + by[1] * rows[1][lane] + by[2] * rows[2][lane] + by[3] * rows[3][lane]
                    field[lane] = pull + (bias if at == start else field[lane])
            _add_products(fields, variable, bits, field, partial)
            own, key = bits[variable], random_word(stream)
            for lane in range(lanes):  # A loop of its own: one long chain of operations would stall the CPU.
                random_bits[lane] = lane_bits(key, np.int32(lane))
            for lane in range(lanes):
                own[lane] = np.float32(is_drawn(betas[lane] * field[lane], random_bits[lane]))


@reordering
def _sweep_chain(
    fields: Fields,
    bits: np.ndarray,
    beta: np.float32,
    sweeps: int,
    stream: np.ndarray,
    noise: np.ndarray,
) -> None:
    """For one chain only the noise vectorizes, over the bits of a sweep."""
    near, weight, one, two, three = (fields.neighbours, fields.weights, np.uint64(1), np.uint64(2), np.uint64(3))
    for _ in range(sweeps):
        key = random_word(stream)
        for step in range(len(noise)):
            noise[step] = logistic_noise(lane_bits(key, np.int32(step)))
        for step in range(len(noise)):
            variable = fields.order[step]
            field, at = fields.bias[variable], fields.neighbour_start[variable]
            while at < fields.neighbour_start[variable + one]:
                field += weight[at] * bits[near[at]] + weight[at + one] * bits[near[at + one]]
                field += weight[at + two] * bits[near[at + two]] + weight[at + three] * bits[near[at + three]]
                at += np.uint64(4)
            if len(fields.coefficients):
                for product in range(fields.product_start[variable], fields.product_start[variable + one]):
                    value = np.float32(1)
                    for literal in range(fields.literal_start[product], fields.literal_start[product + one]):
                        value *= bits[fields.literals[literal]] - fields.negated[literal]
                    field += fields.coefficients[product] * abs(value)
            bits[variable] = np.float32(beta * field > noise[step])


def _aligned(*shape: int) -> np.ndarray:
    """float32 that starts on a cache line: a vector that straddles two costs double."""
    buffer = np.empty(int(np.prod(shape)) + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][: len(buffer) - 16].reshape(shape)


def sweep(fields: Fields, points: np.ndarray, betas: np.ndarray, sweeps: int, stream: np.ndarray) -> None:
    n, chains = points.shape
    if chains < _FEWEST_LANES:
        noise = np.empty(len(fields.order), np.float32)
        for chain in range(chains):
            bits = points[:, chain].astype(np.float32)
            _sweep_chain(fields, bits, np.float32(betas[chain]), sweeps, stream, noise)
            points[:, chain] = bits
        return
    lanes = -(-chains // 16) * 16
    rows = _aligned(n + 4, lanes)
    bits, (lane_betas, field, partial, random_bits) = rows[:n], rows[n:]
    bits[:, :chains], lane_betas[:chains], rows[:, chains:] = points, betas / np.log(2), 0
    _sweep_lanes(fields, bits, lane_betas, sweeps, stream, field, partial, random_bits.view(np.int32))
    points[:] = bits[:, :chains]
