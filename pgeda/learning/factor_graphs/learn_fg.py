"""LEARN-FG as Mühlenbein prints it, after Abbeel, Koller and Ng (2006)."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pgeda._core.checks import real_number, whole_number
from pgeda._core.limits import check_limit
from pgeda.learning.factor_graphs.canonical import Source
from pgeda.models.adf import ADF, over

if TYPE_CHECKING:
    import pandas as pd
    from pgmpy.models import FactorGraph

_ROUNDING = 1e-10
_MOST_SCOPES = 500_000


class Cost(NamedTuple):
    """The candidate scopes, the sets whose entropy is needed, and a rough time for those."""

    scopes: int
    entropies: int
    seconds: float


class LearnFG:
    """The steps of LEARN-FG(k, b), each run when first asked for. `cost` is known at once.

    `base` has a state for each variable; by default a table's commonest. `prior` is added to every count.
    """

    def __init__(
        self, frame_or_distribution: Any, k: int, b: int, epsilon: float, base: Any = None, *, prior: float = 0.5
    ) -> None:
        self.source = Source(frame_or_distribution, prior)
        self.n = n = len(self.source.variables)
        self.k, self.b = min(whole_number("k", k), n), whole_number("b", b, 0)
        self.threshold = max(real_number("epsilon", epsilon, 0) * 2.0 ** -(k + 2), _ROUNDING)
        self.base = self.source.base(base)
        entropies, seconds = self.source.search_cost(n, min(self.k + self.b, n))
        self.cost = Cost(sum(math.comb(n, size + 1) for size in range(self.k)), entropies, seconds)
        check_limit("candidate scopes (lower k)", self.cost.scopes, _MOST_SCOPES)

    @cached_property
    def _searched(self) -> dict[tuple[int, ...], tuple[list[int], float]]:
        """Step 1. Conditioning never raises an entropy (42), so only the largest blankets need trying."""
        largest, found = min(self.k + self.b, self.n), dict[tuple[int, ...], Any]()
        sets, entropies = zip(*self.source.entropy_tables(range(self.n), largest))
        binomials = np.array([[math.comb(top, slot + 1) for top in range(self.n)] for slot in range(largest)])

        def ranks(members: np.ndarray) -> np.ndarray:
            return sum(
                (binomials[slot][column] for slot, column in enumerate(members.T)), np.zeros(len(members), np.int64)
            )

        for size in range(1, self.k + 1):
            whole = min(size + self.b, self.n)
            least, best = np.full(len(sets[size]), np.inf), np.zeros(len(sets[size]), np.int64)
            for slots in combinations(range(whole), size):
                scope, blanket = ranks(sets[whole][:, slots]), ranks(np.delete(sets[whole], slots, axis=1))
                remaining = entropies[whole] - entropies[whole - size][blanket]
                np.minimum.at(least, scope, remaining)
                is_best = remaining == least[scope]
                best[scope[is_best]] = blanket[is_best]
            found |= dict(zip(map(tuple, sets[size].tolist()), zip(sets[whole - size][best].tolist(), least.tolist())))
        return found

    def _named(self, members: Any) -> tuple[Hashable, ...]:
        return tuple(self.source.variables.names[variable] for variable in members)

    @property
    def blankets(self) -> dict[tuple[Hashable, ...], tuple[Hashable, ...]]:
        """The blanket found for each candidate scope."""
        return {self._named(scope): self._named(blanket) for scope, (blanket, _) in self._searched.items()}

    @property
    def entropies(self) -> dict[tuple[Hashable, ...], float]:
        """H(scope | its blanket) in nats."""
        return {self._named(scope): entropy for scope, (_, entropy) in self._searched.items()}

    @cached_property
    def log_factors(self) -> dict[tuple[Hashable, ...], np.ndarray]:
        """Step 2: the logarithm of each canonical factor, before the threshold."""
        return {
            self._named(s): self.source.log_factor(list(s), self.base, blanket)
            for s, (blanket, _) in self._searched.items()
        }

    @cached_property
    def adf(self) -> ADF:
        """Steps 3 and 4: the logs of the factors that the threshold leaves."""
        tables = [np.where(np.abs(logs) > self.threshold, logs, 0.0) for logs in self.log_factors.values()]
        kept = {scope: table for scope, table in zip(self._searched, tables) if table.any()}
        function = over(self.source.variables, list(kept), list(kept.values()))
        function.parameters = int(np.count_nonzero(function.terms.values))
        return function

    @cached_property
    def model(self) -> FactorGraph:
        """The result as a pgmpy factor graph."""
        return self.adf.boltzmann()

    def table(self) -> pd.DataFrame:
        """A row for each candidate scope."""
        import pandas as pd

        sizes = np.array([np.abs(logs).max() for logs in self.log_factors.values()])
        columns = {
            "scope": list(self.blankets),
            "blanket": list(self.blankets.values()),
            "entropy": list(self.entropies.values()),
        }
        return pd.DataFrame(columns | {"largest_log": sizes, "kept": sizes > self.threshold})

    def __repr__(self) -> str:
        scopes, entropies, seconds = self.cost
        return f"<LEARN-FG(k={self.k}, b={self.b}): {scopes:,} scopes, {entropies:,} entropies, about {seconds:.2g} s>"


def learn_fg(
    frame_or_distribution: Any, k: int, b: int, epsilon: float, base: Any = None, *, prior: float = 0.5
) -> FactorGraph:
    """Learn a pgmpy factor graph with scopes of up to `k` variables and blankets of up to `b`, by enumeration.

    It is exact on a distribution and poor on small samples; `learn_factor_graph` is the practical learner.
    `LearnFG` takes the same arguments, states the cost and shows each step.
    """
    return LearnFG(frame_or_distribution, k, b, epsilon, base, prior=prior).model
