"""The joint entropies of all small sets of variables, from which a search for Markov blankets chooses.

They are built up by the chain rule, H(set, v) = H(set) + H(v | set), or summed out of one table where that is quicker.
Sets are listed in colexicographic order, in which the set c1 < c2 < ... has the rank C(c1, 1) + C(c2, 2) + ...
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from pgeda._core.compiled import kernel
from pgeda._core.deadline import check_deadline
from pgeda._core.errors import TooLargeError
from pgeda._core.limits import check_limit
from pgeda._core.pacing import WORK_PER_CALL, stretches
from pgeda.inference.exact.boltzmann import Exact
from pgeda.inference.exact.enumeration import Enumeration
from pgeda.learning.counts.sample import Bits, Sample
from pgeda.learning.counts.scores import MOST_PARENTS, Scorer, begin_call, family_score, scorer
from pgeda.learning.factor_graphs.distributions import Distribution
from pgeda.learning.factor_graphs.summing_out import entries_summed, entropies_by_size
from pgeda.models.adf import ADF

_MOST_LISTED_POINTS = 2**18  # Beyond this, a pass over all points costs about as much as exact inference.
_MOST_SUMMED_ENTRIES = 2**24  # With its copies the table takes half a gigabyte.
_MOST_AXES = 64  # Of a numpy array.
_MOST_VARIABLES = 30_000  # Sets are stored as int16.
_WORK_PER_LISTED_SET = 200  # It keeps the int64 copy of a stretch of sets to some megabytes.
# A larger search is refused before it starts.
_MOST_SETS = 10**7
_MOST_SECONDS = 600.0

# The rough, measured cost of entropies: by exact inference, by counting, and by summing out.
_SECONDS_PER_INFERENCE = 2e-3
_SECONDS_PER_ELIMINATED_VARIABLE = 2e-5
_SECONDS_PER_COUNTED_SET = 5e-7
_SECONDS_PER_CELL = 2e-8
_SECONDS_PER_CELL_AND_POINT = 6e-12
_SECONDS_PER_WEIGHT = 3e-9
_SECONDS_PER_SUMMED_ENTRY = 5e-10
_SECONDS_PER_TABULATED_STATE = 2e-9

_NO_SET = np.zeros((1, 0), np.int16)


@kernel
def _score_last_given_rest(
    bits: Bits, scoring: Scorer, sets: np.ndarray, no_extensions: np.ndarray, scores: np.ndarray, first: int
) -> int:
    """Score one call's sets from `first` on. Returns the next."""
    for row in range(first, len(sets)):
        if scoring.work[0] > WORK_PER_CALL:
            return row
        scores[row] = family_score(bits, scoring, sets[row, -1], sets[row, :-1], no_extensions)
    return len(sets)


def _counted_entropies(sample: Sample, sets: np.ndarray) -> np.ndarray:
    """H(last | rest) for each set."""
    likelihood = scorer(sample, "bic", 0.0)
    scores = np.empty(len(sets))
    done = 0
    while done < len(sets):
        begin_call(likelihood)
        done = _score_last_given_rest(sample.bits, likelihood, sets, np.zeros(0), scores, done)
    return -scores / sample.total


def _inferred_entropies(function: ADF, sets: np.ndarray) -> np.ndarray:
    """H(set) for each set."""
    exact = Exact(function)
    names = function.variables.names
    entropies = np.empty(len(sets))
    for row, members in enumerate(sets):
        check_deadline()
        (joint,) = exact.joint_marginals([[names[variable] for variable in members]])
        positive = joint[joint > 0]
        entropies[row] = -positive @ np.log(positive)
    return entropies


def _growing_sets(n: int, largest: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each size from 1: all sets of positions below `n`, and the rank of each without its last position."""
    sets = _NO_SET
    for size in range(1, largest + 1):
        # A set is its last position after a shorter set below it, and those come first among the shorter sets.
        counts = [math.comb(last, size - 1) for last in range(n)]
        shorter = np.concatenate([np.arange(count) for count in counts])
        lasts = np.repeat(np.arange(n, dtype=np.int16), counts)
        sets = np.column_stack([sets[shorter], lasts])
        yield sets, shorter


class JointEntropies:
    """The entropies of sets of a distribution's variables, in nats."""

    def __init__(self, distribution: Distribution) -> None:
        self._distribution = distribution

    @cached_property
    def _listed(self) -> Distribution:
        """The distribution; but a small ADF as a sample of all points, weighted by their probabilities."""
        distribution = self._distribution
        variables = distribution.variables
        sizes = variables.cardinalities
        if isinstance(distribution, Sample) or np.log2(sizes).sum() > math.log2(_MOST_LISTED_POINTS):
            return distribution
        probabilities = Enumeration(distribution).probabilities
        points = np.indices(sizes.tolist(), variables.dtype).reshape(len(sizes), -1)
        return Sample(variables, points, probabilities * len(probabilities))

    def _of_sets(self, sets: np.ndarray, without_last: np.ndarray) -> np.ndarray:
        if isinstance(self._listed, Sample):
            return without_last + _counted_entropies(self._listed, sets)
        return _inferred_entropies(self._listed, sets)

    def _by_chain_rule(
        self, pool: Sequence[int], largest: int, given: Sequence[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        entropies = np.zeros(1)
        for count in range(1, len(given) + 1):
            entropies = self._of_sets(np.array([given[:count]], np.int64), entropies)
        yield _NO_SET, entropies

        pool_variables = np.array(pool, np.int64)
        for sets, shorter in _growing_sets(len(pool), largest):
            shorter_entropies = entropies[shorter]
            entropies = np.empty(len(sets))
            for part in stretches(len(sets), _WORK_PER_LISTED_SET):
                members = np.empty((part.stop - part.start, len(given) + sets.shape[1]), np.int64)
                members[:, : len(given)] = given
                members[:, len(given) :] = pool_variables[sets[part]]
                entropies[part] = self._of_sets(members, shorter_entropies[part])
            yield sets, entropies

    def _by_summing_out(
        self, sample: Sample, pool: Sequence[int], largest: int, given: Sequence[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        members = [*pool, *given]
        sizes = sample.variables.cardinalities[members].tolist()
        entries = np.ravel_multi_index(sample.points[members], sizes)
        table = np.bincount(entries, sample.weights, math.prod(sizes)) / sample.total
        all_sets = [_NO_SET, *(sets for sets, _ in _growing_sets(len(pool), largest))]
        return zip(all_sets, entropies_by_size(table.reshape(*sizes[: len(pool)], -1), largest))

    def by_size(
        self, pool: Sequence[int], largest: int, given: Sequence[int] = ()
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each size from 0 to `largest`: all sets of positions in `pool`, and H(given, set) for each."""
        summing_is_quicker = self._seconds_to_sum(pool, largest, given) < self._seconds_by_sets(len(pool), largest)
        if summing_is_quicker and isinstance(self._listed, Sample):
            return self._by_summing_out(self._listed, pool, largest, given)
        return self._by_chain_rule(pool, largest, given)

    def _seconds_to_sum(self, pool: Sequence[int], largest: int, given: Sequence[int]) -> float:
        """It is infinite where the table would be too large."""
        sizes = self._distribution.variables.cardinalities
        members = [*pool, *given]
        is_small = len(members) < _MOST_AXES and np.log2(sizes[members]).sum() <= math.log2(_MOST_SUMMED_ENTRIES)
        if not (is_small and isinstance(self._listed, Sample)):
            return math.inf
        entries = entries_summed(sizes[list(given)].prod(), sizes[list(pool)].tolist(), largest)
        return _SECONDS_PER_SUMMED_ENTRY * entries + _SECONDS_PER_TABULATED_STATE * len(members) * len(self._listed)

    def _seconds_by_sets(self, pool_size: int, largest: int) -> float:
        return sum(math.comb(pool_size, size) * self._seconds_per_set(size) for size in range(1, largest + 1))

    def _seconds_per_set(self, size: int) -> float:
        variables = self._distribution.variables
        if not isinstance(self._listed, Sample):
            return _SECONDS_PER_INFERENCE + _SECONDS_PER_ELIMINATED_VARIABLE * len(variables)
        points = len(self._listed)
        typical_table = float(np.exp(np.log(variables.cardinalities).mean() * size))
        cells = min(typical_table, points * size)  # Those without a point are not visited.
        seconds = _SECONDS_PER_COUNTED_SET + cells * (_SECONDS_PER_CELL + points * _SECONDS_PER_CELL_AND_POINT)
        if isinstance(self._distribution, ADF):
            seconds += _SECONDS_PER_WEIGHT * points
        return seconds

    def checked_cost(self, pool: Sequence[int], largest: int, given: Sequence[int] = ()) -> tuple[int, float]:
        """The number of sets that `by_size` scores, and a rough time in seconds. It refuses a hopeless search."""
        check_limit("variables in a scope and its blanket", largest, MOST_PARENTS)
        check_limit("variables in a blanket search", len(pool), _MOST_VARIABLES)
        sets = sum(math.comb(len(pool), size) for size in range(largest + 1))
        seconds = min(self._seconds_by_sets(len(pool), largest), self._seconds_to_sum(pool, largest, given))
        if sets > _MOST_SETS or seconds > _MOST_SECONDS:
            raise TooLargeError(
                f"the blanket search would score {sets:.3g} sets in about {seconds:.3g} s, past the limit of "
                f"{_MOST_SETS:.0e} sets or {_MOST_SECONDS:.0f} s: lower k or b, or use learn_factor_graph"
            )
        return sets, seconds


def set_ranks(sets: np.ndarray, n: int) -> np.ndarray:
    """Where each row, a sorted set of positions below `n`, stands among the sets of its size in `by_size`."""
    ranks = np.zeros(len(sets), np.int64)
    for slot, positions in enumerate(sets.T):
        ranks += _binomials(n, slot + 1)[positions]
    return ranks


@cache
def _binomials(n: int, size: int) -> np.ndarray:
    return np.array([math.comb(position, size) for position in range(n)])
