"""The default factor-graph learner.

1. Select terms by a stepwise regression of each variable on all others, and fit them together.
2. Draw from that model. If the draws agree with the rows, it is the answer.
3. Conditionals say little where variables are nearly determined. So if a Bayesian network explains the rows better,
   go on from its families.
4. Add the terms in which the draws differ from the rows, fit them by likelihood, and draw again.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from pgeda._core.checks import one_of, random_generator, real_number, require_distinct, whole_number
from pgeda._core.limits import MAX_LEARNED_VARIABLES, check_limit
from pgeda._core.pacing import interruptible
from pgeda._core.sets import SetIndex, first_containing, maximal_sets, parts_of
from pgeda._core.threads import one_thread
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs.checking import Checker
from pgeda.learning.factor_graphs.conditionals import LARGEST_TABLE, Conditionals, centred_contrasts, terms_by_variable
from pgeda.learning.factor_graphs.likelihood import CHEAP_ENTRIES, fit_jointly, plan_within
from pgeda.learning.factor_graphs.mending import Mender, ScopeTest, misfit
from pgeda.learning.factor_graphs.rows import Rows
from pgeda.learning.factor_graphs.selection import select_terms
from pgeda.learning.networks.bayesian import learn_network
from pgeda.learning.regression.contrasts import Scope
from pgeda.models.adf import ADF, adf_over
from pgeda.models.network import Network
from pgeda.models.terms import evaluate, join_terms, scale_terms
from pgeda.learning.factor_graphs.starts import Start, network_start, widened_start

if TYPE_CHECKING:
    import pandas as pd
    from pgmpy.models import FactorGraph

_FITS = ("auto", "exact", "pseudo")
_FALSE_ALARMS = 0.02
_LEAST_FALSE_ALARMS = 1e-12
_LEAST_RIDGE = 1e-6
_MOST_CELLS = 2**28  # States x rows. The regressions keep three floats for each.
_MOST_GIVEN_PARAMETERS = 4096  # Of one variable. Its regression inverts a matrix of this order.
_MOST_PARENTS = 4  # A larger family is slow to sample as a factor.

_DOUBT = 0.5


def _checked_rows(sample: Sample) -> Rows:
    check_limit("variables whose structure is learned", len(sample.variables), MAX_LEARNED_VARIABLES)
    check_limit("states x rows", sample.variables.cardinalities.sum() * len(sample), _MOST_CELLS)
    return Rows.of_sample(sample)


def _in_largest_tables(function: ADF) -> ADF:
    """The same function, with each table added to one whose scope contains its own."""
    sizes = function.cardinalities
    hosts = sorted(maximal_sets(dict.fromkeys(tuple(sorted(scope)) for scope in function.scopes)))
    tables = [np.zeros(sizes[list(host)]) for host in hosts]
    for (scope, table), host in zip(function, first_containing(hosts, function.scopes)):
        shape = [sizes[variable] if variable in scope else 1 for variable in hosts[host]]
        tables[host] += table.transpose(np.argsort(scope)).reshape(shape)
    return adf_over(function.variables, hosts, tables)


def _independent(sample: Sample) -> Network:
    return learn_network(sample, max_parents=0, kicks=0)


def _mended(start: ADF | Network, checker: Checker, is_allowed: ScopeTest, rng: np.random.Generator) -> ADF:
    correction = Mender(checker, is_allowed, rng).correction()
    terms = join_terms(checker.sampler.start, correction.tables)
    mended = _in_largest_tables(ADF.from_terms(checker.rows.variables, terms))
    mended.parameters = (start.parameters or 0) + sum(len(term) > 1 for term in correction.features.terms)
    return mended


def _checked_and_mended(
    fitted: ADF,
    optimism: float,
    rivals: Iterator[Start | None],
    guide: Network,
    rows: Rows,
    is_allowed: ScopeTest,
    rng: np.random.Generator,
) -> ADF:
    """Steps 2 to 4. Only the first rival is asked for if the fit passes its check. `guide` helps to draw."""
    first = next(rivals)
    checker = Checker(fitted, guide, rows, rng, first.expected)
    likelihood = checker.unmended.likelihood
    is_good_enough = likelihood - _DOUBT * (fitted.parameters or 0) / rows.total >= first.expected
    if is_good_enough and misfit(checker, is_allowed, rng) <= _DOUBT * fitted.parameters:
        return fitted
    starts = [Start(fitted, likelihood - optimism / rows.total), first, *filter(None, rivals)]
    start = max(starts, key=lambda start: start.expected).model
    if start is not fitted:
        checker = Checker(start, guide, rows, rng)
    return _mended(start, checker, is_allowed, rng)


@one_thread()
def learn_factors(
    sample: Sample,
    max_order: int = 10,
    false_alarms: float = _FALSE_ALARMS,
    ridge: float = 1.0,
    fit: str = "auto",
    use_network: bool = True,
    seed: int | None = 0,
) -> ADF:
    """`learn_factor_graph` without scopes, from a sample to the model's log weights."""
    max_order = whole_number("max_order", max_order)
    false_alarms = real_number("false_alarms", false_alarms, _LEAST_FALSE_ALARMS)
    ridge = real_number("ridge", ridge, _LEAST_RIDGE)
    rng = random_generator(seed)
    rows = _checked_rows(sample)
    contrasts = centred_contrasts(rows)
    if not len(contrasts):  # No variable has a second state.
        return fit_jointly(rows, contrasts, [], np.zeros(0), ridge, fit)
    selection = select_terms(sample, rows, Conditionals(rows, contrasts, ridge, false_alarms), max_order)
    fitted = fit_jointly(rows, contrasts, selection.terms, selection.weights, ridge, fit)
    if fit != "auto":
        return fitted

    sizes = sample.variables.cardinalities.tolist()

    def is_allowed(scope: Scope) -> bool:
        return len(scope) <= max_order and math.prod([sizes[variable] for variable in scope]) <= LARGEST_TABLE

    network = learn_network(sample, min(_MOST_PARENTS, max_order - 1))

    def rivals():
        yield network_start(network if use_network else _independent(sample), rows)
        if use_network:
            yield widened_start(selection, network, rows, ridge)

    return _checked_and_mended(fitted, selection.optimism, rivals(), network, rows, is_allowed, rng)


def _given_parts(sample: Sample, scopes: Sequence[Sequence[int]]) -> list[Scope]:
    """Each variable, and each part of each scope."""
    sizes = sample.variables.cardinalities
    parts: dict[Scope, None] = {(variable,): None for variable in range(len(sizes))}
    for scope in interruptible(scopes):
        require_distinct("the variables of a scope", scope)
        varying = sorted(variable for variable in scope if sizes[variable] > 1)
        check_limit("entries in a fitted table", sizes[varying].prod(dtype=float), LARGEST_TABLE)
        parts |= dict.fromkeys(parts_of(varying))
    return list(parts)


@one_thread()
def fit_factors(
    sample: Sample, scopes: Sequence[Sequence[int]], ridge: float = 1.0, fit: str = "auto", seed: int | None = 0
) -> ADF:
    """`learn_factor_graph` with scopes."""
    ridge = real_number("ridge", ridge, _LEAST_RIDGE)
    rng = random_generator(seed)
    rows = _checked_rows(sample)
    contrasts = centred_contrasts(rows)
    parts = _given_parts(sample, scopes)
    terms = list(chain.from_iterable(map(contrasts.terms_on, parts)))
    most_own = max(map(len, terms_by_variable(contrasts, terms).values()), default=0)
    check_limit("parameters of one variable's factors", most_own, _MOST_GIVEN_PARAMETERS)
    regression = Conditionals(rows, contrasts, ridge, _FALSE_ALARMS)
    regression.fit(terms)
    fitted = fit_jointly(rows, contrasts, terms, regression.weights(terms), ridge, fit)
    if fit != "auto" or plan_within(fitted.terms, CHEAP_ENTRIES) is not None:
        return fitted

    guide = learn_network(sample, _MOST_PARENTS)
    mended = _checked_and_mended(fitted, len(terms), iter([network_start(_independent(sample), rows)]), guide, rows, SetIndex(fitted.scopes).covers, rng)
    with_all_scopes = join_terms(scale_terms(fitted.terms, 0.0), mended.terms)
    function = _in_largest_tables(ADF.from_terms(sample.variables, with_all_scopes))
    function.parameters = len(terms)
    return function


def learn_factor_graph(
    frame: pd.DataFrame,
    scopes: Sequence[Sequence[Hashable]] | None = None,
    *,
    max_order: int = 10,
    false_alarms: float = 0.02,
    ridge: float = 1.0,
    fit: str = "auto",
    states: Mapping[Hashable, Sequence[Hashable]] | None = None,
    use_network: bool = True,
    seed: int | None = 0,
) -> FactorGraph:
    """Learn a pgmpy factor graph from a table whose columns are categorical, or fit one to given scopes.

    It selects terms by regression, checks the model against its own draws, and mends it where they differ from the
    table. The result may be too wide for exact answers: `log_likelihood` then takes `estimate=True`.

    Parameters
    ----------
    frame : DataFrame
        A column for each variable.
    scopes : list of lists of variables, optional
        The factors to fit. Without them the structure is learned too.
    max_order : int
        The most variables in a learned factor.
    false_alarms : float
        The expected number of spurious terms of each order that the regression selects.
    ridge : float
        The precision of a Gaussian prior on the regression's parameters.
    fit : {"auto", "exact", "pseudo"}
        "exact" maximizes the likelihood, and "pseudo" the pseudo-likelihood. Neither is checked or mended. "auto"
        is exact where the width allows, and is checked.
    states : dict, optional
        The states of a column by its name, with any that do not occur. A categorical dtype declares them too.
    use_network : bool
        Whether mending may start from the families of a learned Bayesian network, where that fits better.
    seed : int or None
        For the draws and the held-out rows.

    Returns
    -------
    FactorGraph
        With the table's names for the variables and their states.

    Raises
    ------
    InputError
        If the table or one of its cells is empty.
    TooLargeError
        If the table, or a given scope, has too many states.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.trap(10)
    >>> graph = pgeda.learn_factor_graph(pgeda.sample(f, 5000, seed=1))
    >>> pgeda.structure_accuracy(graph, f).recall, pgeda.kl(f, graph) < 0.02
    (1.0, True)
    """
    one_of("fit", fit, _FITS)
    sample = Sample.of_frame(frame, states)
    if scopes is None:
        return learn_factors(sample, max_order, false_alarms, ridge, fit, use_network, seed).boltzmann()
    positions = [[sample.variables.index(variable) for variable in scope] for scope in scopes]
    return fit_factors(sample, positions, ridge, fit, seed).boltzmann()
