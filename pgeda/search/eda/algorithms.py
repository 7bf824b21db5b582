"""The named algorithms: each is the one loop with its own defaults and learner."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from pgeda._core.checks import one_of, real_number, whole_number
from pgeda._core.errors import InputError
from pgeda.learning.counts.sample import Sample
from pgeda.learning.counts.scores import BIC_ALPHA, scorer
from pgeda.learning.networks.arcs import search_arcs
from pgeda.learning.networks.parameters import fit_network
from pgeda.learning.networks.search import arc_rules
from pgeda.learning.networks.trees import grow_trees
from pgeda.models.adf import adf_over
from pgeda.models.network import Network
from pgeda.search.eda.loop import CountingLoop, Learner, Loop
from pgeda.search.eda.replacement import Replacement, ReplaceWorst, RestrictedTournament
from pgeda.search.eda.selection import Selection, Tournament, Truncation
from pgeda.search.protocol import Context
from pgeda.theory.factorization import Factorization, factorize, fitting_population
from pgeda.theory.schedules import SDS

if TYPE_CHECKING:
    import networkx as nx

# K2 charges nothing for a row without points, so on copies it would grow tables without end.
_POINTS_PER_TABLE_ENTRY = 8
_TABLE_ALWAYS_ALLOWED = 256


@dataclass(frozen=True)
class EDA(Loop):
    """The loop of selection, learning, sampling and replacement, with your own learner.

    Parameters
    ----------
    population : int, optional
        With it there is one run. Without, runs of doubling size follow each other until more no longer helps.
    selection : callable
        Takes (values, rng), and returns a weight for each point. If it has a method `beta_step(values)`, as
        `Boltzmann` and `SDS` have, the sum of those steps is each generation's `beta`.
    replacement : callable
        Takes (population, offspring, rng), and returns the survivors' positions in the two joined.
    local_search : HillClimber, SubstructuralSearch or callable, optional
        A callable takes (x, rng), and repairs the (N, n) offspring before they are evaluated.
    surrogate : Surrogate, optional
        Estimates most of the values.
    patience : int, optional
        A run ends after so many generations without a better point, or when all its points are equally good.
    max_generations : int, optional
        A run ends after so many generations.
    learner : callable
        Takes (sample, rng), and returns a pgmpy model or an ADF. The `Sample` has `frame`, `x` and `weights`,
        which is None where the selection gave whole copies.

    Examples
    --------
    >>> import pgeda
    >>> def tree(sample, rng):
    ...     return pgeda.learn_bayesian_network(sample.frame, max_parents=1)
    >>> pgeda.maximize(pgeda.problems.onemax(10), algorithm=pgeda.EDA(100, learner=tree), seed=1, target=10).value
    10.0
    """

    _: KW_ONLY
    learner: Learner

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.learner):
            raise TypeError(f"learner must be a callable of (sample, rng), not {self.learner!r}")

    def learner_for(self, context: Context, size: int) -> Learner:
        return self.learner


@dataclass(frozen=True)
class UMDA(CountingLoop):
    """The univariate marginal distribution algorithm, whose variables are independent.

    Parameters
    ----------
    population, selection, replacement, local_search, surrogate, patience, max_generations
        As for `EDA`.
    prior : float
        Added to every count.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.maximize(pgeda.problems.onemax(30), algorithm=pgeda.UMDA(100), seed=1).value
    30.0
    """

    def learner_for(self, context: Context, size: int) -> Learner:
        families = Network.uniform(context.variables).families
        return lambda sample, rng: fit_network(sample, families, self.prior)


@dataclass(frozen=True)
class FDA(CountingLoop):
    """The factorized distribution algorithm, which refits one factorization in every generation.

    Parameters
    ----------
    population, selection, replacement, local_search, surrogate, patience, max_generations
        As for `EDA`.
    prior : float
        Added to every count.
    factorization : str, Factorization or list of sets, optional
        As `factorize` takes it. By default it is exact where the population can fill the cliques, and else the
        merger. A black box needs a list of sets.
    max_clique : int, optional
        The most variables in a set.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.maximize(pgeda.problems.trap(50), algorithm=pgeda.FDA(500), seed=1).value
    50.0
    """

    selection: Selection = SDS(0.7)
    _: KW_ONLY
    factorization: str | Factorization | Iterable[Sequence[Hashable]] | None = None
    max_clique: int | None = None

    def learner_for(self, context: Context, size: int) -> Learner:
        if context.known is None and isinstance(self.factorization, str | None):
            raise InputError(
                "FDA needs an ADF, or for a black box a list of sets as `factorization`; LFDA learns its own"
            )
        function = context.known or adf_over(context.variables, [], [])
        if self.factorization is None and self.max_clique is None:
            families = fitting_population(function, size).families
        else:
            method = "junction_tree" if self.factorization is None else self.factorization
            families = factorize(function, method, self.max_clique).families
        return lambda sample, rng: replace(fit_network(sample, families, self.prior), is_factorization=True)


@dataclass(frozen=True)
class LFDA(CountingLoop):
    """The learning FDA, which in every generation adds arcs greedily under BIC (equation 24).

    Parameters
    ----------
    population, selection, replacement, local_search, surrogate, patience, max_generations
        As for `EDA`.
    prior : float
        Added to every count.
    alpha : float or None
        A free parameter costs alpha ln N. None is 0.5, or 0 for K2 on tables.
    max_parents : int or None
        The cap on parents.
    candidates : networkx graph or pairs of variables, optional
        The only arcs that may be added.
    score : {"bic", "k2"}
        What the arcs are chosen by.
    local_structure : {"tables", "trees", "graphs"}
        The form of a variable's conditional distribution.
    correction : {"effective", "penalty", "none"}
        The copies and weights of a selection fake dependence. The first scores at the effective sample size, the
        second multiplies the penalty by the tournament size, and the third is as published.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.maximize(pgeda.problems.trap(20), algorithm=pgeda.LFDA(2000), seed=1).value
    20.0
    """

    _: KW_ONLY
    alpha: float | None = 0.1
    max_parents: int | None = 4
    candidates: nx.Graph | Iterable[tuple[Hashable, Hashable]] | None = None
    score: str = "bic"
    local_structure: str = "tables"
    correction: str = "effective"

    def __post_init__(self) -> None:
        super().__post_init__()
        real_number("alpha", self.alpha or 0, 0)
        whole_number("max_parents", self.max_parents or 0, 0)
        one_of("score", self.score, ["bic", "k2"])
        one_of("local_structure", self.local_structure, ["tables", "trees", "graphs"])
        one_of("correction", self.correction, ["effective", "penalty", "none"])

    def _penalty(self) -> float:
        # K2 on tables charges nothing outright, but by its prior it charges about what BIC does.
        implied = BIC_ALPHA if self.score == "k2" and self.local_structure == "tables" else 0.0
        alpha = BIC_ALPHA - implied if self.alpha is None else self.alpha
        factor = getattr(self.selection, "size", 1) if self.correction == "penalty" else 1
        return factor * (alpha + implied) - implied

    def learner_for(self, context: Context, size: int) -> Learner:
        rules = None if self.candidates is None else arc_rules(context.variables, self.candidates)

        def learn(sample: Sample, rng: np.random.Generator) -> Network:
            scoring = scorer(sample, self.score, self._penalty(), effective=self.correction == "effective")
            if self.local_structure == "tables":
                entries = max(len(sample) // _POINTS_PER_TABLE_ENTRY, _TABLE_ALWAYS_ALLOWED)
                families = search_arcs(sample.bits, scoring, rules, self.max_parents, most_entries=entries)
            else:
                can_merge = self.local_structure == "graphs"
                families = grow_trees(sample.bits, scoring, rules, self.max_parents, can_merge)
            return fit_network(sample, families, self.prior)

        return learn


@dataclass(frozen=True)
class BOA(LFDA):
    """The Bayesian optimization algorithm: the K2 score, and offspring that replace the worst half.

    Parameters
    ----------
    population, selection, replacement, local_search, surrogate, patience, max_generations
        As for `EDA`.
    prior, alpha, max_parents, candidates, score, local_structure, correction
        As for `LFDA`. With trees or graphs, a leaf costs 0.5 ln N unless `alpha` is given.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.maximize(pgeda.problems.trap(20), algorithm=pgeda.BOA(3000), seed=1).value
    20.0
    """

    selection: Selection = Truncation(0.5)
    _: KW_ONLY
    replacement: Replacement = ReplaceWorst(0.5)
    alpha: float | None = None
    max_parents: int | None = None
    score: str = "k2"


@dataclass(frozen=True)
class HBOA(BOA):
    """The hierarchical BOA: decision trees, tournaments, and restricted tournament replacement.

    Parameters
    ----------
    population, selection, replacement, local_search, surrogate, patience, max_generations
        As for `EDA`.
    prior, alpha, max_parents, candidates, score, local_structure, correction
        As for `BOA`.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.maximize(pgeda.problems.trap(20), algorithm=pgeda.HBOA(2000), seed=1, target=20).value
    20.0
    """

    selection: Selection = Tournament(2)
    _: KW_ONLY
    replacement: Replacement = RestrictedTournament()
    local_structure: str = "trees"
