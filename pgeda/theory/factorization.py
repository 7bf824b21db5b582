"""Choosing an FDA factorization, by a method's name or from lists of variables."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from typing import TypeAlias

import numpy as np

from pgeda._core.checks import one_of, real_number, require_distinct, whole_number
from pgeda._core.errors import InputError
from pgeda._core.pacing import interruptible
from pgeda._core.sets import Sets
from pgeda.inference.exact.boltzmann import Exact
from pgeda.inference.exact.elimination import TooWideError
from pgeda.inference.exact.graphs import WIDEST
from pgeda.interop.coerce import Model, as_adf
from pgeda.models.adf import ADF
from pgeda.models.network import build_families
from pgeda.theory.cliques import grid_sets, junction_tree_sets, merged_sets, merger_sets
from pgeda.theory.sets import Factorization as Factorization

_DEFAULT_CLIQUE = 6  # The cap unless told. A larger one drops fewer arcs, and needs more points to fit.

# The points that a population must have for each entry of a clique's table.
_POINTS_PER_EXACT_ENTRY = 4  # Exactness is worth a thinner estimate.
_POINTS_PER_MERGED_ENTRY = 8

Method: TypeAlias = str | Iterable[Iterable[Hashable]] | Factorization


def junction_tree(function: ADF, most_entries: float = math.inf) -> Factorization | None:
    """The exact factorization of a good elimination order, if no clique has more than `most_entries`."""
    sets = junction_tree_sets(function, most_entries)
    return None if sets is None else Factorization(function, sets, "junction_tree")


def merger(function: ADF, max_clique: float, most_entries: float = math.inf) -> Factorization:
    """The subfunction merger's factorization, with caps on a set's variables and on its table's entries."""
    return Factorization(function, merger_sets(function, max_clique, most_entries), "merger")


def fitting_population(function: ADF, population: int) -> Factorization:
    """Exact if a population of this size can fill the cliques' tables, and else the merger."""
    largest_term = np.diff(function.terms.table_start).max(initial=1)
    exact = junction_tree(function, max(population / _POINTS_PER_EXACT_ENTRY, largest_term))
    if exact is not None:
        return exact
    return merger(function, math.inf, max(population / _POINTS_PER_MERGED_ENTRY, largest_term))


def _exact_or_merged(function: ADF, max_clique: int | None) -> Factorization:
    exact = junction_tree(function)
    if max_clique is None:
        if exact is None:
            raise TooWideError(f"every junction tree found is wider than {WIDEST}; use the merger")
        return exact
    if exact is not None and exact.largest_clique <= max_clique:
        return exact
    return merger(function, max_clique)


def _least_kl_sets(function: ADF, max_clique: int, beta: float) -> tuple[Sets, bool]:
    """The sets, and whether they are proved best."""
    from pgeda.theory.best.choice import best_parents  # Only this method needs the learners.

    start = _exact_or_merged(function, max_clique)
    if start.is_exact or max_clique == 1:
        return start.sets, True
    try:
        parents, is_proved = best_parents(Exact(function, beta), start.parents, max_clique - 1)
    except TooWideError as error:
        raise TooWideError(f"the best factorization needs exact marginals, and the merger does not; {error}") from None
    if parents == start.parents:
        return start.sets, is_proved
    order = build_families(function.cardinalities, parents).order.tolist()
    return merged_sets((variable, parents[variable]) for variable in order), is_proved


def _best(function: ADF, max_clique: int, beta: float) -> Factorization:
    sets, is_proved = _least_kl_sets(function, max_clique, beta)
    best = Factorization(function, sets, "best")
    best.beta = beta
    best.is_proved_best = is_proved
    return best


def _by_name(function: ADF, method: str, max_clique: int | None, beta: float) -> Factorization:
    one_of("method", method, ["junction_tree", "merger", "best", "grid", "scopes"])
    if method == "best":
        return _best(function, max_clique or _DEFAULT_CLIQUE, beta)
    if method == "junction_tree":
        return _exact_or_merged(function, max_clique)
    if method == "merger":
        return merger(function, max_clique or _DEFAULT_CLIQUE)
    if method == "grid":
        return Factorization(function, grid_sets(function), method)
    return Factorization(function, [scope for scope in function.scopes if scope], method)


def _as_given(function: ADF, given: Iterable[Iterable[Hashable]] | Factorization) -> Factorization:
    if isinstance(given, Factorization):  # It may be another function's, so its variables are matched by name.
        names = given.function.names
        given = [[names[variable] for variable in members] for members in interruptible(given.sets)]
    if not isinstance(given, Iterable):
        raise InputError(f"a factorization is a method's name or a list of sets of variables, not {given!r}")
    sets = []
    for position, members in enumerate(interruptible(given)):
        positions = [function.variables.index(variable) for variable in members]
        require_distinct(f"the variables of set {position}", positions)
        sets.append(positions)
    return Factorization(function, sets)


def factorize(
    f: Model, method: Method = "junction_tree", max_clique: int | None = None, beta: float = 1.0
) -> Factorization:
    """Choose the sets of an FDA factorization.

    Parameters
    ----------
    f : ADF or pgmpy model
        The function.
    method : {"junction_tree", "merger", "best", "grid", "scopes"}, list of lists or Factorization
        "junction_tree" is exact. "merger" is the subfunction merger, "grid" gives a lattice cliques of 5, and "scopes"
        takes the function's own, in order. A list gives the variables of each set, by name or position. "best" has
        the least KL from the Boltzmann distribution: proved for up to 20 bits (fewer with large cliques), and else by a
        search that is never worse than the merger. `is_proved_best` says which.
    max_clique : int, optional
        The most variables in a set; for "merger" and "best" 6, by default. Where a junction tree has more, the merger
        takes its place.
    beta : float
        The inverse temperature at which "best" measures the KL. The other methods do not depend on it.

    Returns
    -------
    Factorization
        The sets in order, with their residuals and separators.

    Raises
    ------
    TooWideError
        If there is no `max_clique` and every junction tree found is wider than 64, or if "best" has no exact marginals.
    InputError
        If "grid", "scopes" or a list has a set of more than `max_clique` variables.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.ising(6)
    >>> exact = pgeda.factorize(f)
    >>> exact.is_exact, exact.largest_clique
    (True, 7)
    >>> capped = pgeda.factorize(f, max_clique=3)
    >>> capped.is_exact, capped.method
    (False, 'merger')
    >>> pgeda.factorize(pgeda.problems.ising(3), "best", max_clique=3)
    <Factorization (best at beta 1, proved) into 7 sets of up to 3: not exact>
    """
    function = as_adf(f)
    if max_clique is not None:
        max_clique = whole_number("max_clique", max_clique)
    beta = real_number("beta", beta)
    if isinstance(method, str):
        factorization = _by_name(function, method, max_clique, beta)
    else:
        factorization = _as_given(function, method)
    if max_clique is not None and factorization.largest_clique > max_clique:
        raise InputError(f"a set has {factorization.largest_clique} variables, but max_clique is {max_clique}")
    return factorization
