"""Learning a Bayesian network from a table."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pgeda._core.checks import real_number, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_LEARNED_VARIABLES, check_limit
from pgeda.interop.coerce import as_model, to_pgmpy
from pgeda.learning.counts.sample import Sample
from pgeda.learning.counts.scores import MOST_PARENTS, family_score, scorer
from pgeda.learning.networks.arcs import FORBIDDEN, FREE, REQUIRED, search_arcs
from pgeda.learning.networks.parameters import fit_network
from pgeda.models.frames import encode_as
from pgeda.models.network import Network, build_families
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd
    from pgmpy.models import DiscreteBayesianNetwork

Arcs = Iterable[tuple[Hashable, Hashable]]


def arc_rules(variables: Variables, candidates: Any = None, required: Arcs = (), forbidden: Arcs = ()) -> np.ndarray:
    """The rule of each [child, parent]. `candidates` is a networkx graph or pairs, which count both ways."""
    n = len(variables)
    check_limit("variables whose structure is learned", n, MAX_LEARNED_VARIABLES)
    rules = np.full((n, n), FREE if candidates is None else FORBIDDEN, np.uint8)
    if candidates is not None:
        if isinstance(candidates, str) or not isinstance(candidates, Iterable):
            raise InputError(f"candidates must be a graph or pairs of variables, not {candidates!r}")
        one_way = hasattr(candidates, "is_directed") and candidates.is_directed()
        for parent, child in candidates.edges() if hasattr(candidates, "edges") else candidates:
            rules[variables.index(child), variables.index(parent)] = FREE
            if not one_way:
                rules[variables.index(parent), variables.index(child)] = FREE
    banned = {(variables.index(child), variables.index(parent)) for parent, child in forbidden}
    for arc in banned:
        rules[arc] = FORBIDDEN
    for parent, child in required:
        if (arc := (variables.index(child), variables.index(parent))) in banned:
            raise InputError(f"the arc {parent} -> {child} is both required and forbidden")
        rules[arc] = REQUIRED
    return rules


def _penalty(score: str, alpha: float | None) -> float:
    return (0.5 if score == "bic" else 0.0) if alpha is None else real_number("alpha", alpha, 0)


def learn_network(
    sample: Sample,
    max_parents: int | None = 4,
    score: str = "bic",
    alpha: float | None = None,
    equivalent_sample_size: float = 1.0,
    prior: float = 0.5,
    rules: np.ndarray | None = None,
    kicks: int | None = None,
    seed: int | None = 0,
) -> Network:
    n, score = len(sample.variables), score.lower()
    cap = MOST_PARENTS if max_parents is None else min(whole_number("max_parents", max_parents, 0), MOST_PARENTS)
    if rules is not None:
        required = [np.flatnonzero(row == REQUIRED).tolist() for row in rules]
        if len(most := max(required, key=len)) > cap:
            name = sample.variables.names[required.index(most)]
            raise InputError(f"{name!r} has {len(most)} required parents, but at most {cap} are allowed")
        # This refuses a cycle and a table that is too large.
        build_families(sample.variables.cardinalities, required, names=sample.variables.names)
    kicks = min(3 * n + 10, 150) if kicks is None else whole_number("kicks", kicks, 0)
    prior_size = real_number("equivalent_sample_size", equivalent_sample_size, 1e-9)
    scoring = scorer(sample, score, _penalty(score, alpha), prior_size=prior_size)
    rng = np.random.default_rng(seed)
    families = search_arcs(sample.bits, scoring, rules, cap, can_remove=True, kicks=kicks * (n > 1), rng=rng)
    return fit_network(sample, families, real_number("prior", prior, 0))


def learn_bayesian_network(
    frame: pd.DataFrame,
    max_parents: int | None = 4,
    *,
    score: str = "bic",
    alpha: float | None = None,
    equivalent_sample_size: float = 1.0,
    prior: float = 0.5,
    required: Arcs = (),
    forbidden: Arcs = (),
    candidates: Any = None,
    states: Mapping[Hashable, Sequence[Hashable]] | None = None,
    kicks: int | None = None,
    seed: int | None = 0,
) -> DiscreteBayesianNetwork:
    """Learn a pgmpy network from a table whose columns are categorical.

    The search adds, deletes and reverses arcs under `score` ("bic", "k2" or "bdeu"), then makes `kicks` attempts
    to leave the local optimum. A free parameter costs `alpha` ln N: by default 0.5 for BIC and else 0. `prior` is
    added to every count. `required` and `forbidden` list (parent, child); `candidates`, a graph or pairs, limits
    the other arcs. `states` declares a column's states, as a categorical dtype does too.
    """
    sample = Sample.of_frame(frame, states)
    rules = arc_rules(sample.variables, candidates, required, forbidden)
    network = learn_network(sample, max_parents, score, alpha, equivalent_sample_size, prior, rules, kicks, seed)
    return to_pgmpy(network)


def score_of(
    sample: Sample, network: Network, score: str = "bic", alpha: float | None = None, prior_size: float = 1.0
) -> float:
    check_limit("parents of one variable", max(map(len, network.parents)), MOST_PARENTS)
    scoring = scorer(sample, score.lower(), _penalty(score.lower(), alpha), prior_size=prior_size)
    return sum(
        family_score(sample.bits, scoring, child, np.array(parents, np.int64), np.zeros(0))
        for child, parents in enumerate(network.parents)
    )


def network_score(
    model: Any,
    frame: pd.DataFrame,
    score: str = "bic",
    *,
    alpha: float | None = None,
    equivalent_sample_size: float = 1.0,
) -> float:
    """The "bic", "k2" or "bdeu" score of a network's structure on a table."""
    if not isinstance(network := as_model(model), Network):
        raise TypeError("only a Bayesian network has a structure score")
    sample = Sample(network.variables, encode_as(frame, network.variables))
    return score_of(sample, network, score, alpha, real_number("equivalent_sample_size", equivalent_sample_size, 1e-9))
