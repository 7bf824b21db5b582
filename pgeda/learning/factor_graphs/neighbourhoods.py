"""Small blankets scored as whole tables.

A selected population spreads a weak signal over all the interactions of a scope. None is significant alone, so an
EDA does better to score each variable's whole conditional table, leniently, and to keep the blankets small.
"""

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda.learning.counts.sample import Sample
from pgeda.learning.counts.scores import family_score, scorer

_SHARING_PASSES = 4  # In each, a good scope spreads to its members. A pass costs nothing where all has been tried.
_LEAST_GAIN = 1e-9  # Anything less is rounding.


class _BlanketClimber:
    """Hill climbing on each variable's blanket. `blankets` has the best so far."""

    def __init__(self, sample: Sample, max_blanket: int, alpha: float) -> None:
        n = len(sample.variables)
        self.blankets: list[frozenset[int]] = [frozenset()] * n
        self._scores = [-np.inf] * n
        self._tried: set[tuple[int, frozenset[int]]] = set()
        self._bits = sample.bits
        self._scorer = scorer(sample, "bic", alpha, effective=True)
        self._max_blanket = max_blanket
        self._extended = np.empty(n)

    def _best_with_one_more(self, variable: int, blanket: frozenset[int]) -> tuple[float, frozenset[int]]:
        """The better of a blanket and its best extension, after its score."""
        check_deadline()
        members = np.array(sorted(blanket), np.int64)
        has_room = len(blanket) < self._max_blanket
        extended = self._extended if has_room else self._extended[:0]
        score = family_score(self._bits, self._scorer, variable, members, extended)
        if has_room:
            extended[[variable, *blanket]] = -np.inf
            newcomer = int(extended.argmax())
            if extended[newcomer] > score:
                return extended[newcomer], blanket | {newcomer}
        return score, blanket

    def climb(self, variable: int, start: frozenset[int]) -> None:
        """Take this blanket, or its best extension, if that is better; then try dropping or swapping each member."""
        if (variable, start) in self._tried:
            return
        self._tried.add((variable, start))
        score, blanket = self._best_with_one_more(variable, start)
        if score > self._scores[variable] + _LEAST_GAIN:
            self._scores[variable] = score
            self.blankets[variable] = blanket
            self.climb(variable, blanket)
            for member in sorted(blanket):
                self.climb(variable, blanket - {member})


def blanket_scopes(sample: Sample, max_blanket: int, alpha: float) -> list[tuple[int, ...]]:
    """Each variable with its blanket, under BIC with penalty `alpha`."""
    variables = range(len(sample.variables))
    climber = _BlanketClimber(sample, max_blanket, alpha)
    for variable in variables:
        climber.climb(variable, frozenset())
    for _ in range(_SHARING_PASSES):  # What one variable has found is a good guess for the others in its scope.
        for variable in variables:
            scope = climber.blankets[variable] | {variable}
            for member in sorted(scope):
                climber.climb(member, scope - {member})
    return [tuple(sorted(climber.blankets[variable] | {variable})) for variable in variables]
