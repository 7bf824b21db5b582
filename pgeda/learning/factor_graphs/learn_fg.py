"""LEARN-FG as section 5 of Mühlenbein's paper prints it, after Abbeel, Koller and Ng (2006).

1. For each scope S of up to k variables (equation 43), find the blanket Y of up to b variables (equation 44) with the
   least H(S | Y).
2. Estimate the canonical factor g of S given Y (equation 41).
3. Set to 1 the entries with |ln g| <= epsilon / 2^(k + 2).
4. Discard the factors that are 1 everywhere.

Without epsilon, `learn_fg` takes the same steps in the form of `pooled.py`, which works on samples.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgeda._core.checks import real_number, whole_number
from pgeda._core.limits import check_limit
from pgeda._core.pacing import stretches
from pgeda.learning.factor_graphs.canonical import log_canonical_factor
from pgeda.learning.factor_graphs.distributions import (
    Assignment,
    TableOrModel,
    as_distribution,
    base_assignment,
    true_blanket,
)
from pgeda.learning.factor_graphs.entropies import JointEntropies, set_ranks
from pgeda.learning.factor_graphs.pooled import MOST_SCOPES, pooled_learn_fg
from pgeda.learning.factor_graphs.scaling import LEAST_PRIOR
from pgeda.models.adf import ADF, adf_over
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd
    from pgmpy.models import FactorGraph

_LEAST_THRESHOLD = 1e-10  # A smaller log is rounding, and goes even when epsilon is 0.
_WORK_PER_UNION = 200  # Some tens of numpy's passes.


class Cost(NamedTuple):
    """The candidate scopes, the sets whose entropy is needed, and a rough time for those."""

    scopes: int
    entropies: int
    seconds: float


class _Candidate(NamedTuple):
    scope: list[int]
    blanket: list[int]
    entropy: float  # H(scope | blanket)


def _thresholded(
    variables: Variables, scopes: list[list[int]], log_factors: Iterable[np.ndarray], threshold: float
) -> ADF:
    """Steps 3 and 4."""
    kept_scopes = []
    tables = []
    for scope, logs in zip(scopes, log_factors):
        is_kept = np.abs(logs) > threshold
        if is_kept.any():
            kept_scopes.append(scope)
            tables.append(np.where(is_kept, logs, 0.0))
    function = adf_over(variables, kept_scopes, tables)
    function.parameters = int(np.count_nonzero(function.terms.values))
    return function


def _with_true_blankets(function: ADF, k: int, base: np.ndarray) -> ADF:
    """LEARN-FG on a distribution. Its terms show the blankets, and the only scopes whose factor may differ from 1."""
    terms = {tuple(sorted(scope)) for scope in function.scopes}
    orders = [(term, order) for term in terms for order in range(1, min(k, len(term)) + 1)]
    check_limit("candidate scopes (lower k)", sum(math.comb(len(term), order) for term, order in orders), MOST_SCOPES)
    parts = {part for term, order in orders for part in combinations(term, order)}
    scopes = [list(part) for part in sorted(parts)]
    log_factors = (log_canonical_factor(function, scope, base, true_blanket(function, scope)) for scope in scopes)
    return _thresholded(function.variables, scopes, log_factors, _LEAST_THRESHOLD)


class LearnFG:
    """The steps of LEARN-FG(k, b) as printed, each run when first asked for.

    Parameters
    ----------
    frame_or_distribution, k, b, epsilon, base, prior
        As for `learn_fg`.

    Attributes
    ----------
    cost : named tuple
        The number of candidate `scopes`, the number of `entropies` needed, and a rough time in `seconds` for those.
        It is known at once.
    threshold : float
        epsilon / 2^(k + 2).
    base : ndarray
        The base assignment, as state indices.

    Raises
    ------
    TooLargeError
        If there are too many scopes or blankets to try.

    Examples
    --------
    >>> import pgeda
    >>> steps = pgeda.LearnFG(pgeda.problems.ising(3), k=2, b=6, epsilon=0.1)
    >>> steps.cost.scopes, len(steps.adf.edges())
    (45, 12)
    """

    def __init__(
        self,
        frame_or_distribution: TableOrModel,
        k: int,
        b: int,
        epsilon: float,
        base: Assignment | None = None,
        *,
        prior: float = 0.5,
    ) -> None:
        self._prior = real_number("prior", prior, 0)
        self._distribution = as_distribution(frame_or_distribution)
        self._joint_entropies = JointEntropies(self._distribution)
        self.n = len(self._distribution.variables)
        self.k = min(whole_number("k", k), self.n)
        self.b = whole_number("b", b, 0)
        self.threshold = max(real_number("epsilon", epsilon, 0) * 2.0 ** -(k + 2), _LEAST_THRESHOLD)
        self.base = base_assignment(self._distribution, base)

        entropies, seconds = self._joint_entropies.checked_cost(range(self.n), self._union_size(self.k))
        scopes = sum(math.comb(self.n, size) for size in range(1, self.k + 1))
        check_limit("candidate scopes (lower k)", scopes, MOST_SCOPES)
        self.cost = Cost(scopes, entropies, seconds)

    def _union_size(self, scope_size: int) -> int:
        """Of a scope and its blanket. Conditioning never raises an entropy (equation 42), so blankets are full."""
        return min(scope_size + self.b, self.n)

    @cached_property
    def _candidates(self) -> list[_Candidate]:
        """Step 1."""
        by_size = list(self._joint_entropies.by_size(range(self.n), self._union_size(self.k)))
        return [candidate for size in range(1, self.k + 1) for candidate in self._candidates_of_size(size, by_size)]

    def _candidates_of_size(self, size: int, by_size: list[tuple[np.ndarray, np.ndarray]]) -> list[_Candidate]:
        """Split every union into a scope and a blanket in every way. H(scope | blanket) is H(union) - H(blanket)."""
        union_size = self._union_size(size)
        scopes, _ = by_size[size]
        unions, union_entropies = by_size[union_size]
        blankets, blanket_entropies = by_size[union_size - size]
        least = np.full(len(scopes), np.inf)
        best = np.zeros(len(scopes), np.int64)
        for slots in combinations(range(union_size), size):
            for part in stretches(len(unions), _WORK_PER_UNION):
                scope_ranks = set_ranks(unions[part][:, slots], self.n)
                blanket_ranks = set_ranks(np.delete(unions[part], slots, axis=1), self.n)
                conditional = union_entropies[part] - blanket_entropies[blanket_ranks]
                np.minimum.at(least, scope_ranks, conditional)
                is_best = conditional == least[scope_ranks]
                best[scope_ranks[is_best]] = blanket_ranks[is_best]
        return list(map(_Candidate, scopes.tolist(), blankets[best].tolist(), least.tolist()))

    def _named(self, members: Iterable[int]) -> tuple[Hashable, ...]:
        names = self._distribution.variables.names
        return tuple(names[variable] for variable in members)

    @property
    def blankets(self) -> dict[tuple[Hashable, ...], tuple[Hashable, ...]]:
        """Step 1: the blanket found for each candidate scope."""
        return {self._named(scope): self._named(blanket) for scope, blanket, _ in self._candidates}

    @property
    def entropies(self) -> dict[tuple[Hashable, ...], float]:
        """H(scope | its blanket) in nats."""
        return {self._named(scope): entropy for scope, _, entropy in self._candidates}

    @cached_property
    def log_factors(self) -> dict[tuple[Hashable, ...], np.ndarray]:
        """Step 2: the logarithm of each canonical factor, before the threshold."""
        return {
            self._named(scope): log_canonical_factor(self._distribution, scope, self.base, blanket, self._prior)
            for scope, blanket, _ in self._candidates
        }

    @cached_property
    def adf(self) -> ADF:
        """Steps 3 and 4: the logs of the factors that the threshold leaves."""
        scopes = [candidate.scope for candidate in self._candidates]
        return _thresholded(self._distribution.variables, scopes, self.log_factors.values(), self.threshold)

    @cached_property
    def model(self) -> FactorGraph:
        """The result as a pgmpy factor graph."""
        return self.adf.boltzmann()

    def table(self) -> pd.DataFrame:
        """What each step made of each candidate scope.

        Returns
        -------
        DataFrame
            The columns are `scope`, `blanket`, `entropy`, `largest_log` (the factor's largest `|ln g|`) and `kept`.

        Examples
        --------
        >>> import pgeda
        >>> table = pgeda.LearnFG(pgeda.problems.ising(2), k=1, b=2, epsilon=0.1).table()
        >>> table.loc[0, "scope"], table.loc[0, "blanket"]
        (('x0',), ('x1', 'x2'))
        """
        import pandas as pd

        blankets = self.blankets
        largest_logs = np.array([np.abs(logs).max() for logs in self.log_factors.values()])
        columns = {
            "scope": list(blankets),
            "blanket": list(blankets.values()),
            "entropy": list(self.entropies.values()),
            "largest_log": largest_logs,
            "kept": largest_logs > self.threshold,
        }
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        scopes, entropies, seconds = self.cost
        return f"<LEARN-FG(k={self.k}, b={self.b}): {scopes:,} scopes, {entropies:,} entropies, about {seconds:.2g} s>"


def learn_fg(
    frame_or_distribution: TableOrModel,
    k: int,
    b: int,
    epsilon: float | None = None,
    base: Assignment | None = None,
    *,
    prior: float = 0.5,
) -> FactorGraph:
    """Learn a pgmpy factor graph by LEARN-FG, from Markov blankets and canonical factors.

    It chooses the blankets by BIC, pools each factor over its blanket's assignments, and keeps the significant ones.
    It only counts, so it may misjudge the weights of modes that lie far apart; `learn_factor_graph` is safer there.
    With `epsilon` it runs as printed, which is poor on samples; `LearnFG` shows the cost and the steps of that form.
    Both forms are exact on a distribution whose factors have at most `k` variables.

    Parameters
    ----------
    frame_or_distribution : DataFrame, ADF or pgmpy model
        A table stands for its frequencies, and an ADF f for exp(f) / Z.
    k : int
        The most variables in a scope. Without `epsilon`, a table's factors also have at most 4,096 entries.
    b : int
        The most variables in a blanket: a variable's, or as printed a scope's. Without `epsilon`, a distribution's
        blankets are read from its factors, whatever their size.
    epsilon : float, optional
        With it, every scope is tried with every blanket, and an entry of a factor becomes 1 if its log is within
        epsilon / 2^(k + 2) of 0.
    base : list or dict, optional
        A state for each variable, in order or by name. By default, a table's commonest states and else the first.
    prior : float
        Added to every count of a table. Without `epsilon` it must be positive.

    Returns
    -------
    FactorGraph
        With the names of the variables and their states.

    Raises
    ------
    TooLargeError
        If there are too many scopes or blankets to try.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.ising(3)
    >>> pgeda.kl(f, pgeda.learn_fg(pgeda.sample(f, 10_000, seed=1), k=2, b=4)) < 0.01
    True
    >>> pgeda.kl(f, pgeda.learn_fg(f, k=2, b=6, epsilon=0.1)) < 1e-9
    True
    """
    if epsilon is not None:
        return LearnFG(frame_or_distribution, k, b, epsilon, base, prior=prior).model
    k = whole_number("k", k)
    b = whole_number("b", b, 0)
    prior = real_number("prior", prior, LEAST_PRIOR)
    distribution = as_distribution(frame_or_distribution)
    base_states = base_assignment(distribution, base)
    if isinstance(distribution, ADF):
        return _with_true_blankets(distribution, k, base_states).boltzmann()
    return pooled_learn_fg(distribution, k, b, base_states, prior).boltzmann()
