"""Whether elimination can afford a model, and how many more terms it could take."""

from bisect import bisect_left

import numpy as np

from pgeda.inference.exact.elimination import Elimination, free_sets
from pgeda.inference.exact.orders import best_tree
from pgeda.learning.regression.contrasts import Contrasts, Term
from pgeda.models.terms import Terms, join_terms

CHEAP_ENTRIES = 4e6  # An elimination of so many takes some tens of milliseconds, and can run in every step of a fit.
EXACT_ENTRIES = 2**27  # About a second and at most a gigabyte: a user can have exact answers.
# A model that allows exact answers gives them up only to gain this share of its log-likelihood.
WORTH_OF_EXACT_ANSWERS = 0.015


def plan_within(terms: Terms, most_entries: float) -> Elimination | None:
    """A plan for elimination, if there is one that is cheap enough."""
    none_fixed = np.full(len(terms.cardinalities), -1)
    tree = best_tree(free_sets(terms, none_fixed), most_entries)
    if tree is None or tree.entries > most_entries:
        return None
    return Elimination(terms, none_fixed, tree=tree)


def is_narrow(terms: Terms, most_entries: float) -> bool:
    return plan_within(terms, most_entries) is not None


def while_narrow(base: Terms, contrasts: Contrasts, terms: list[Term], most_entries: float) -> list[Term]:
    """As many of the first terms as a narrow model can take."""

    def is_too_many(count: int) -> bool:
        return not is_narrow(join_terms(base, contrasts.tables_of(terms[:count])), most_entries)

    return terms[: bisect_left(range(1, len(terms) + 1), True, key=is_too_many)]
