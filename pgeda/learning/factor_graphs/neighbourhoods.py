"""Small blankets scored as whole tables.

A selected population spreads a weak signal over all the interactions of a scope. None is significant alone, so an
EDA does better to score each variable's whole conditional table, leniently, and to keep the blankets small.
"""

import numpy as np

from pgeda.learning.counts.sample import Sample
from pgeda.learning.counts.scores import family_score, scorer

_PASSES = 4


def blanket_scopes(sample: Sample, max_blanket: int, alpha: float) -> list[tuple[int, ...]]:
    """Each variable with its blanket, under BIC with penalty `alpha`."""
    n, bits, scoring = len(sample.variables), sample.bits, scorer(sample, "bic", alpha, effective=True)
    best: list[tuple[float, frozenset[int]]] = [(-np.inf, frozenset())] * n
    tried: set[tuple[int, frozenset[int]]] = set()
    extended = np.empty(n)

    def climb(variable: int, blanket: frozenset[int]) -> None:
        """Take this blanket, or its best extension, if that is better; then try dropping or swapping each member."""
        if (variable, blanket) in tried:
            return
        tried.add((variable, blanket))
        has_room = len(blanket) < max_blanket
        found = (
            family_score(bits, scoring, variable, np.array(sorted(blanket), np.int64), extended[: n * has_room]),
            blanket,
        )
        if has_room:
            extended[[variable, *blanket]] = -np.inf
            if extended.max() > found[0]:
                found = extended.max(), blanket | {int(extended.argmax())}
        if found[0] > best[variable][0] + 1e-9:
            best[variable] = found
            for nearby in (found[1], *(found[1] - {member} for member in sorted(found[1]))):
                climb(variable, nearby)

    for variable in range(n):
        climb(variable, frozenset())
    for _ in range(_PASSES):  # What one variable has found is a good guess for the others in its scope.
        for variable in range(n):
            for member in sorted(scope := best[variable][1] | {variable}):
                climb(member, scope - {member})
    return [tuple(sorted(blanket | {variable})) for variable, (_, blanket) in enumerate(best)]
