"""Hill climbing on a known function, where a change looks only at its own terms."""

import numpy as np

from pgeda._core.compiled import inner, kernel
from pgeda._core.pacing import stretches
from pgeda.inference.sampling.penalties import softened, strict_penalty
from pgeda.models.adf import ADF
from pgeda.models.terms import Incidence, Terms, incidence, term_value

_RELATIVE_ROUNDING = 1e-12  # A smaller gain could be rounding, and would let the climb go round in circles.
_MARGIN = 1.0  # Any would do: the penalty is that for two changes, so it outweighs one by more than rounding.
_PASSES = 8  # A climb seldom takes more passes over the variables.


@inner
def _local_value(terms: Terms, near: Incidence, variable: int, point: np.ndarray) -> float:
    total = 0.0
    for term in near.term[near.start[variable] : near.start[variable + 1]]:
        total += term_value(terms, term, point)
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
    terms = softened(function.terms, strict_penalty(function.terms, _MARGIN, changed=2))
    near = incidence(terms)
    order = rng.permutation(function.n)
    rows = points.T.copy()
    lookups_per_pass = (np.diff(terms.scope_start) ** 2).sum() * terms.cardinalities.max() + function.n
    for part in stretches(len(rows), _PASSES * lookups_per_pass):
        _climb(terms, near, order, rows[part])
    return np.ascontiguousarray(rows.T)
