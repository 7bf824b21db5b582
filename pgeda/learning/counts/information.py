"""The mutual information of every pair of variables."""

import numpy as np

from pgeda._core.compiled import kernel
from pgeda._core.limits import MAX_LEARNED_VARIABLES, check_limit
from pgeda.learning.counts.sample import Bits, Sample
from pgeda.learning.counts.scores import Scorer, family_score, scorer


@kernel
def _pair_scores(bits: Bits, scoring: Scorer, no_parents: np.ndarray, alone: np.ndarray, given: np.ndarray) -> None:
    for child in range(len(alone)):
        alone[child] = family_score(bits, scoring, child, no_parents, given[child])


def information_matrix(sample: Sample) -> np.ndarray:
    """The mutual information of each pair in nats, with the entropies on the diagonal."""
    check_limit("variables whose structure is learned", n := len(sample.variables), MAX_LEARNED_VARIABLES)
    alone, given = np.empty(n), np.empty((n, n))
    _pair_scores(sample.bits, scorer(sample, "bic", 0.0), np.zeros(0, np.int64), alone, given)
    given -= alone[:, None]
    return np.maximum(given + given.T, 0.0) / (2 * len(sample))
