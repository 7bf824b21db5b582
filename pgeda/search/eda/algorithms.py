"""The named algorithms: each is the one loop with its own defaults and learner."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pgeda._core.arrays import take
from pgeda._core.checks import one_of, real_number, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import check_limit
from pgeda._core.streams import random_stream
from pgeda._core.values import mean_and_spread
from pgeda.inference.sampling.updates import Updates, term_blocks
from pgeda.interop.coerce import as_adf
from pgeda.learning.counts.sample import Sample
from pgeda.learning.counts.scores import scorer
from pgeda.learning.factor_graphs.neighbourhoods import blanket_scopes
from pgeda.learning.networks.arcs import search_arcs
from pgeda.learning.networks.bayesian import arc_rules
from pgeda.learning.networks.parameters import fit_network
from pgeda.learning.networks.trees import grow_trees
from pgeda.models.adf import ADF, over
from pgeda.models.network import Network
from pgeda.search.eda.loop import Learner, Loop
from pgeda.search.eda.replacement import ReplaceWorst, RestrictedTournament
from pgeda.search.eda.selection import Tournament, Truncation
from pgeda.search.task import Task
from pgeda.theory.factorization import factorize, fitting_population
from pgeda.theory.schedules import SDS

Selection = Callable[[np.ndarray, np.random.Generator], Any]


@dataclass(frozen=True)
class EDA(Loop):
    """The loop with your own `learner`: a callable (sample, rng) -> a pgmpy model or an ADF.

    The sample has `.frame`, `.x` and `.weights`, which is None where the selection gave whole copies.
    """

    _: KW_ONLY
    learner: Learner

    def learner_for(self, task: Task, size: int) -> Learner:
        return self.learner


@dataclass(frozen=True)
class _Counting(Loop):
    prior: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        real_number("prior", self.prior, 0)


@dataclass(frozen=True)
class UMDA(_Counting):
    """Independent variables. `prior` is added to every count."""

    def learner_for(self, task: Task, size: int) -> Learner:
        families = Network.uniform(task.variables).families
        return lambda sample, rng: fit_network(sample, families, self.prior)


@dataclass(frozen=True)
class FDA(_Counting):
    """The factorized distribution algorithm: it refits one factorization in every generation.

    `factorization` and `max_clique` are as in `factorize`. By default it is exact where the population can fill
    the cliques, and else the merger. A black box needs a list of sets.
    """

    selection: Selection = SDS(0.7)
    _: KW_ONLY
    factorization: Any = None
    max_clique: int | None = None

    def learner_for(self, task: Task, size: int) -> Learner:
        if task.known is None and isinstance(self.factorization, str | None):
            raise InputError(
                "FDA needs an ADF, or for a black box a list of sets as `factorization`; LFDA learns its own"
            )
        function = task.known or over(task.variables, [], [])
        if self.factorization is None and self.max_clique is None:
            families = fitting_population(function, size).families
        else:
            method = "junction_tree" if self.factorization is None else self.factorization
            families = factorize(function, method, self.max_clique).families
        return lambda sample, rng: fit_network(sample, families, self.prior)


@dataclass(frozen=True)
class LFDA(_Counting):
    """The learning FDA: in every generation it adds arcs greedily under BIC with penalty `alpha` (equation 24).

    `candidates`, a graph or pairs of variables, limits the arcs. `local_structure` is "tables", "trees" or "graphs".
    `correction` answers the copies and weights of a selection, which fake dependence: "effective" scores at the
    effective sample size, "penalty" multiplies the penalty by the tournament size, and "none" is as published.
    """

    _: KW_ONLY
    alpha: float | None = 0.1
    max_parents: int | None = 4
    candidates: Any = None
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
        implied = 0.5 if self.score == "k2" and self.local_structure == "tables" else 0.0
        alpha = 0.5 - implied if self.alpha is None else self.alpha
        factor = getattr(self.selection, "size", 1) if self.correction == "penalty" else 1
        return factor * (alpha + implied) - implied

    def learner_for(self, task: Task, size: int) -> Learner:
        rules = None if self.candidates is None else arc_rules(task.variables, self.candidates)

        def learn(sample: Sample, rng: np.random.Generator) -> Network:
            scoring = scorer(sample, self.score, self._penalty(), self.correction == "effective")
            if self.local_structure == "tables":
                # K2 charges nothing for a row without points, so on copies it would grow tables without end.
                entries = max(len(sample) // 8, 256)
                families = search_arcs(sample.bits, scoring, rules, self.max_parents, most_entries=entries)
            else:
                families = grow_trees(sample.bits, scoring, rules, self.max_parents, self.local_structure == "graphs")
            return fit_network(sample, families, self.prior)

        return learn


@dataclass(frozen=True)
class BOA(LFDA):
    """The Bayesian optimization algorithm: the K2 score, and offspring that replace the worst half.

    The other settings are those of `LFDA`. With trees or graphs, a leaf costs 0.5 ln N unless `alpha` is given.
    """

    selection: Selection = Truncation(0.5)
    _: KW_ONLY
    replacement: Any = ReplaceWorst(0.5)
    alpha: float | None = None
    max_parents: int | None = None
    score: str = "k2"


@dataclass(frozen=True)
class HBOA(BOA):
    """The hierarchical BOA: decision trees, tournaments, and restricted tournament replacement."""

    selection: Selection = Tournament(2)
    _: KW_ONLY
    replacement: Any = RestrictedTournament()
    local_structure: str = "trees"


@dataclass(frozen=True)
class FGEDA(Loop):
    """The factor-graph EDA. It learns a Markov blanket of up to `max_blanket` for each variable, under BIC with
    penalty `alpha`, makes a factor of each, and fits them jointly with the prior `ridge`.

    Each offspring ends a Gibbs chain of `sweeps` that starts at a selected point and updates whole scopes.
    """

    _: KW_ONLY
    alpha: float = 0.2
    max_blanket: int = 6
    ridge: float = 0.3
    sweeps: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        real_number("alpha", self.alpha, 0)
        check_limit("max_blanket", whole_number("max_blanket", self.max_blanket, 0), 10)
        whole_number("sweeps", self.sweeps)

    def learner_for(self, task: Task, size: int) -> Learner:
        from pgeda.learning.factor_graphs.default import fit_factors

        def learn(sample: Sample, rng: np.random.Generator) -> ADF:
            return fit_factors(sample, blanket_scopes(sample, self.max_blanket, self.alpha), self.ridge, steps=25)

        return learn

    def has_converged(self, values: np.ndarray, before: np.ndarray | None) -> bool:
        # The prior keeps mutants in every population, so the run ends when selection gets no response.
        mean, spread = mean_and_spread(values)
        return super().has_converged(values, before) or (
            before is not None and mean - mean_and_spread(before)[0] < 0.1 * spread
        )

    def sample(self, model: ADF | Network, size: int, selected: Sample, rng: np.random.Generator) -> np.ndarray:
        function, weights = as_adf(model), selected.weights
        points = take(
            selected.points, rng.choice(len(selected), size, p=None if weights is None else weights / weights.sum())
        )
        blocks = term_blocks(function, np.arange(len(function.scopes)))
        Updates(function.terms, np.full(function.n, -1), blocks).run(points, 1.0, self.sweeps, random_stream(rng))
        return points
