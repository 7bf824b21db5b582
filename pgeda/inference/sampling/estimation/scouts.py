"""Searches for the modes that annealing to beta = 1 passes by.

Two kinds are known. A phase that sets in abruptly is found by cooling far below it, slowly or at once. A needle, a long
term with one outstanding entry, is found by setting its variables to that entry.
"""

from typing import NamedTuple

import numpy as np

from pgeda.inference.sampling.chains import dispersed
from pgeda.inference.sampling.estimation.moves import Chains, Moves
from pgeda.models.adf import ADF
from pgeda.models.terms import Terms, term_of_slot

_COLDEST_BETA = 10.0  # Metastable phases rarely outlast a tenth of their temperature.
_NEEDLE_BITS = 6  # Chains hit upon every entry of a smaller term by themselves.
_NEEDLE_HEIGHT = 3.0  # In nats over the term's mean. A lower entry that chains seldom visit has little mass.
_MOST_NEEDLES = 256  # Each scout tries them one by one.


class Needle(NamedTuple):
    variables: np.ndarray
    states: np.ndarray


def needles(terms: Terms) -> list[Needle]:
    """The best entries of the long terms, for finite terms. The highest come first."""
    if not len(terms.values):
        return []
    starts = terms.table_start[:-1]
    bits = np.bincount(term_of_slot(terms), np.log2(terms.cardinalities)[terms.scope], len(starts))
    means = np.add.reduceat(terms.values, starts) / np.diff(terms.table_start)
    usual = np.where(terms.is_indicator, terms.values[starts], means)
    heights = np.maximum.reduceat(terms.values, starts) - usual
    is_long = (bits >= _NEEDLE_BITS) & (np.diff(terms.scope_start) > 2)
    candidates = np.flatnonzero(is_long & (heights > _NEEDLE_HEIGHT))
    found = []
    for term in candidates[np.argsort(-heights[candidates], kind="stable")][:_MOST_NEEDLES]:
        slots = slice(terms.scope_start[term], terms.scope_start[term + 1])
        variables = terms.scope[slots]
        states = terms.stride[slots]
        if not terms.is_indicator[term]:
            best_entry = terms.values[starts[term] : terms.table_start[term + 1]].argmax()
            states = best_entry // terms.stride[slots] % terms.cardinalities[variables]
        found.append(Needle(variables, states))
    return found


def _plant(points: np.ndarray, found: list[Needle], rng: np.random.Generator) -> None:
    """Every other point gets some needles, from one to all. Where they overlap, the last one holds."""
    for lane in range(0, points.shape[1], 2):
        count = round(len(found) ** min(2 * rng.random(), 1.0))
        for needle in rng.permutation(len(found))[:count]:
            points[found[needle].variables, lane] = found[needle].states


def warm_points(function: ADF, moves: Moves, count: int, sweeps: int, rng: np.random.Generator) -> np.ndarray:
    """The ends of plain annealing to beta = 1."""
    chains = Chains(moves, dispersed(function, count, rng), rng)
    chains.follow(np.geomspace(0.5 / moves.unit, 1.0, sweeps))
    return chains.points


def cold_points(function: ADF, moves: Moves, count: int, sweeps: int, rng: np.random.Generator) -> np.ndarray:
    """Local maxima, or nearly. Half are cooled slowly and half at once, and half of each have needles planted."""
    slow = warm_points(function, moves, count // 2, sweeps, rng)
    points = np.concatenate([slow, dispersed(function, count - count // 2, rng)], axis=1)
    Chains(moves, points, rng).follow(np.geomspace(1.0, _COLDEST_BETA, sweeps))
    found = needles(moves.terms)
    if found:
        _plant(points, found, rng)
        Chains(moves, points, rng).follow(np.full(sweeps // 4, _COLDEST_BETA))
    return points
