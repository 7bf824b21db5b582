"""Hill climbing on a known function, where a change looks only at its own terms."""

import numpy as np

from pgeda._core.compiled import inner, kernel
from pgeda._core.pacing import stretches
from pgeda.inference.sampling.updates import local_ranges, softened
from pgeda.models.adf import ADF
from pgeda.models.terms import Incidence, Terms, incidence

_RELATIVE_ROUNDING = 1e-12  # A smaller gain could be rounding, and would let the climb go round in circles.
_PASSES = 8  # A climb seldom takes more passes over the variables.


@inner
def _local_value(terms: Terms, near: Incidence, variable: int, point: np.ndarray) -> float:
    total = 0.0
    for term in near.term[near.start[variable] : near.start[variable + 1]]:
        entry = 0
        matched = 1
        for slot in range(terms.scope_start[term], terms.scope_start[term + 1]):
            state = point[terms.scope[slot]]
            entry += state * terms.stride[slot]
            matched &= state == terms.stride[slot]
        total += terms.values[terms.table_start[term] + (matched if terms.is_indicator[term] else entry)]
    return total


@kernel
def _climb(terms: Terms, near: Incidence, order: np.ndarray, rows: np.ndarray) -> None:
    for point in rows:
        improved = True
        while improved:
            improved = False
            for variable in order:
                first_state = point[variable]
                best_state = first_state
                best = _local_value(terms, near, variable, point)
                for state in range(terms.cardinalities[variable]):
                    point[variable] = state
                    value = best if state == first_state else _local_value(terms, near, variable, point)
                    if value > best + _RELATIVE_ROUNDING * abs(best):
                        best_state = state
                        best = value
                        improved = True
                point[variable] = best_state


def climb(function: ADF, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Change single variables of each point while that helps. Broken constraints count first."""
    penalty = 2 * local_ranges(function.terms).max() + 1.0  # More than any change can gain.
    terms = softened(function.terms, penalty)
    near = incidence(terms)
    order = rng.permutation(function.n)
    rows = points.T.copy()
    lookups_per_pass = (np.diff(terms.scope_start) ** 2).sum() * terms.cardinalities.max() + function.n
    for part in stretches(len(rows), _PASSES * lookups_per_pass):
        _climb(terms, near, order, rows[part])
    return np.ascontiguousarray(rows.T)
