"""The models that mending may start from, each with the log-likelihood that new rows can expect of it.

That is the rows' own, less its optimism. By Akaike's criterion the optimism is 1 for each parameter. A term that was
picked for passing a test adds more if it only just did (Stein 1981).
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from pgeda.inference.exact.boltzmann import Exact
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs.likelihood import CHEAP_ENTRIES, fit_jointly, plan_within
from pgeda.learning.factor_graphs.rows import Rows
from pgeda.learning.factor_graphs.selection import Selection, terms_on
from pgeda.learning.networks.bayesian import learn_network
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.models.terms import evaluate

_MOST_PAIR_TERMS = 1000  # An exact fit of more takes seconds, and then the network's own tables do as well.


class Start(NamedTuple):
    name: str
    model: ADF | Network
    expected: float  # For each row.


def network_start(network: Network, rows: Rows, name: str = "network") -> Start:
    likelihood = rows.mean(evaluate(network.to_adf().terms, rows.points))
    return Start(name, network, likelihood - network.parameters / rows.total)


def independent_start(sample: Sample, rows: Rows) -> Start:
    return network_start(learn_network(sample, max_parents=0, kicks=0), rows, "independent variables")


def widened_start(selection: Selection, network: Network, rows: Rows, ridge: float) -> Start | None:
    """The selected terms and the pairs within the network's families, if their exact likelihood is cheap.

    A tie between two nearly frozen clusters shows in no conditional distribution, but a network has it.
    """
    contrasts = selection.contrasts
    families = [sorted([child, *parents]) for child, parents in enumerate(network.parents)]
    pairs = sorted({pair for family in families for pair in combinations(family, 2)})
    pair_terms = dict.fromkeys(terms_on(contrasts, pairs))
    terms = list(dict.fromkeys(selection.terms) | pair_terms)
    added = len(terms) - len(selection.terms)
    if not 0 < added <= _MOST_PAIR_TERMS:
        return None
    tables, _ = contrasts.table_map(terms, list(dict.fromkeys(map(contrasts.scope, terms))))
    if plan_within(tables, CHEAP_ENTRIES) is None:
        return None
    model = fit_jointly(rows, contrasts, terms, np.append(selection.weights, np.zeros(added)), ridge, "auto")
    likelihood = rows.mean(model.evaluate(rows.points)) - Exact(model).log_partition
    return Start("regression and the network's pairs", model, likelihood - (selection.optimism + added) / rows.total)
