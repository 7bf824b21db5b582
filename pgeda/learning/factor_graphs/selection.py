"""The terms that the conditional distributions show: a stepwise regression of each variable on all others."""

from itertools import chain, combinations

import numpy as np

from pgeda._core.pacing import interruptible
from pgeda._core.sets import maximal_sets, parts_of
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs.conditionals import Conditionals, z2_of_chance
from pgeda.learning.factor_graphs.markov_blankets import markov_blankets
from pgeda.learning.factor_graphs.parity import biased_parities, searchable_orders
from pgeda.learning.factor_graphs.rows import Rows
from pgeda.learning.regression.contrasts import Contrasts, Scope, Term
from pgeda.learning.regression.stepwise import Stepwise
from collections import Counter

_MOST_ROUNDS = 20  # Sparse models settle in under ten.
_FIRST_BLANKET = 6
_BIC_PENALTY = 0.5
_AKAIKE_Z2 = 2  # With less for each, terms cost more in noise than they gain.
_TABLE_CHANCE = 0.01  # That a table is completed for nothing.
_SCARCE_SHARE = 0.25  # Of a uniform variable's share. Wald's test cannot tell that so rare a state needs its term.


def _blanket_pairs(sample: Sample, contrasts: Contrasts) -> list[Term]:
    """The terms between each variable and the members of its Markov blanket."""
    blankets = markov_blankets(sample, _FIRST_BLANKET, _BIC_PENALTY)
    pairs = {tuple(sorted((variable, other))) for variable, blanket in enumerate(blankets) for other in blanket}
    return list(chain.from_iterable(map(contrasts.terms_on, sorted(pairs))))


def _parity_stems(sample: Sample, contrasts: Contrasts, terms: list[Term], order: int) -> list[Term]:
    """What leads to the interactions of this order of which no smaller part shows."""
    n = len(sample.variables)
    are_neighbours = np.zeros((n, n), bool)
    for term in interruptible(terms):
        for pair in combinations(contrasts.scope(term), 2):
            are_neighbours[pair] = True
    scopes = {members[:-1] for members in biased_parities(sample, order, are_neighbours)}
    return list(chain.from_iterable(map(contrasts.terms_on, sorted(scopes))))


def _add_parities(sample: Sample, search: Stepwise, contrasts: Contrasts, max_order: int) -> None:
    for order in searchable_orders(sample):
        stems = _parity_stems(sample, contrasts, list(search.terms), order) if order <= max_order else []
        if stems and search.grow(stems):
            search.converge(_MOST_ROUNDS)


def _add_weak_pairs(search: Stepwise, regression: Conditionals, singles: list[Term]) -> None:
    if regression.relax(list(search.scores(singles).values())):
        search.dropped = {term for term in search.dropped if len(term) != 2}
        search.grow(singles)


def _interactions_within(contrasts: Contrasts, scope: Scope) -> list[Term]:
    return list(chain.from_iterable(map(contrasts.terms_on, parts_of(scope, 2))))


def _complete_tables(search: Stepwise, regression: Conditionals) -> None:
    """Give a table the interactions that it lacks if it has most, or if they pay together though none does alone."""
    contrasts = regression.contrasts
    significant = dict(search.terms)
    lacking = {}
    tried: Counter[int] = Counter()
    for scope in interruptible(maximal_sets(dict.fromkeys(map(contrasts.scope, significant)))):
        terms = [term for term in _interactions_within(contrasts, scope) if term not in significant]
        if terms and all(regression.can_fit(variable, tried[variable] + len(terms)) for variable in scope):
            lacking[scope] = terms
            tried.update(dict.fromkeys(scope, len(terms)))
    regression.fit(list(significant | dict.fromkeys(chain.from_iterable(lacking.values()))))
    for scope, terms in interruptible(lacking.items()):
        has_most = 2 * len(terms) < len(_interactions_within(contrasts, scope))
        bar = max(_AKAIKE_Z2 * len(terms), z2_of_chance(_TABLE_CHANCE, len(terms)))
        if has_most or regression.joint_z2(terms) > bar:
            search.terms |= dict.fromkeys(terms)


def _is_nearly_uniform(rows: Rows, contrasts: Contrasts, variable: int) -> bool:
    shares = rows.shares(variable)
    is_centred = not np.allclose(contrasts.tables[variable].sum(axis=1), 0)
    return not is_centred and shares.min() > _SCARCE_SHARE / len(shares)


def select_terms(
    sample: Sample, rows: Rows, regression: Conditionals, max_order: int
) -> tuple[list[Term], np.ndarray]:
    """The terms, with a first estimate of each weight."""
    contrasts = regression.contrasts
    singles = [(contrast,) for contrast in range(len(contrasts))]
    pairs = _blanket_pairs(sample, contrasts) if max_order > 1 else []
    search = Stepwise(regression, pairs, singles, max_order)
    search.converge(_MOST_ROUNDS)
    if max_order > 1 and not regression.is_dense:
        _add_parities(sample, search, contrasts, max_order)
        _add_weak_pairs(search, regression, singles)
        _complete_tables(search, regression)

    # Only now may a variable lose its own terms: they had to be there for the tests of the others.
    search.protected = dict(search.terms)
    for variable in range(len(rows.variables)):
        if _is_nearly_uniform(rows, contrasts, variable):
            for term in contrasts.terms_on((variable,)):
                del search.protected[term]
    search.refit()
    terms = list(search.terms)
    return terms, regression.weights(terms)
