"""FDA factorizations (section 2 of Mühlenbein's paper).

For sets S_1, ..., S_m the history is D_i = S_1 u ... u S_i, the residual B_i = S_i - D_(i-1) and the separator
C_i = S_i n D_(i-1) (equation 7). They stand for the distribution prod p(x_B_i | x_C_i) (equation 8).

That is the Boltzmann distribution itself (theorem 2) if no residual is empty (13), each separator lies in one earlier
set (14, the running intersection property), and each term of the function lies in a set.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from pgeda._core.checks import one_of, require_distinct, whole_number
from pgeda._core.errors import InputError
from pgeda._core.pacing import interruptible
from pgeda._core.sets import SetIndex, Sets, maximal_sets, most_overlapping_first
from pgeda.inference.exact.elimination import TooWideError
from pgeda.inference.exact.graphs import WIDEST
from pgeda.interop.coerce import Model, as_adf
from pgeda.models.adf import ADF
from pgeda.models.network import Families, build_families
from pgeda.theory.cliques import grid_sets, junction_tree_sets, merger_sets

if TYPE_CHECKING:
    import pandas as pd

_MERGER_CLIQUE = 6  # The merger's cap unless told. A larger one drops fewer arcs, and needs more points to fit.

# The points that a population must have for each entry of a clique's table.
_POINTS_PER_EXACT_ENTRY = 4  # Exactness is worth a thinner estimate.
_POINTS_PER_MERGED_ENTRY = 8


class Factorization:
    """An ordered list of sets of variables, which stands for the product of p(residual | separator).

    `factorize` makes one from a method or from names.

    Parameters
    ----------
    function : ADF
        The function that it is meant for.
    sets : list of lists of int
        The variables of each set, by position. A variable in none of them gets a set of its own, at the end.
    method : str
        A name for where the sets come from.

    Attributes
    ----------
    sets : list of tuples
        S_i.
    residuals : list of tuples
        B_i, the variables that are new in each set.
    separators : list of tuples
        C_i, those that an earlier set has too.

    Examples
    --------
    >>> import pgeda
    >>> ring = pgeda.Factorization(pgeda.problems.loop(), [[0, 1], [1, 2], [2, 3, 0]])
    >>> ring.residuals, ring.separators
    ([(0, 1), (2,), (3,)], [(), (1,), (2, 0)])
    >>> ring.rip_violations
    [2]
    """

    def __init__(self, function: ADF, sets: Iterable[Sequence[int]], method: str = "given") -> None:
        self.function = function
        self.method = method
        self.sets: Sets = []
        self.residuals: Sets = []
        self.separators: Sets = []
        covered: set[int] = set()
        for members in interruptible(sets):
            self._append(tuple(members), covered)
        for variable in interruptible(range(function.n)):
            if variable not in covered:
                self._append((variable,), covered)

    def _append(self, members: tuple[int, ...], covered: set[int]) -> None:
        self.sets.append(members)
        self.residuals.append(tuple(variable for variable in members if variable not in covered))
        self.separators.append(tuple(variable for variable in members if variable in covered))
        covered.update(members)

    @property
    def histories(self) -> Sets:
        """D_i: the variables of the first i sets."""
        return [tuple(sorted(history)) for history in accumulate(self.residuals)]

    @property
    def empty_residuals(self) -> list[int]:
        """The sets that bring no new variable, against condition 13."""
        return [position for position, residual in enumerate(self.residuals) if not residual]

    @cached_property
    def rip_violations(self) -> list[int]:
        """The sets whose separator lies in no one earlier set, against the running intersection property (14)."""
        earlier = SetIndex()
        violations = []
        for position, members in enumerate(interruptible(self.sets)):
            if not earlier.covers(self.separators[position]):
                violations.append(position)
            earlier.add(members)
        return violations

    @cached_property
    def uncovered_terms(self) -> list[int]:
        """The terms of the function whose scope lies in no set."""
        index = SetIndex(interruptible(self.sets))
        return [term for term, scope in enumerate(interruptible(self.function.scopes)) if not index.covers(scope)]

    @property
    def is_exact(self) -> bool:
        """Whether the three conditions hold under which the factorization theorem applies."""
        return not (self.empty_residuals or self.rip_violations or self.uncovered_terms)

    @property
    def largest_clique(self) -> int:
        """The most variables in one set."""
        return max(map(len, self.sets))

    def with_running_intersection(self) -> Factorization | None:
        """The maximal sets in an order that meets conditions 13 and 14.

        Returns
        -------
        Factorization or None
            None if there is no such order.

        Examples
        --------
        >>> import pgeda
        >>> chain = pgeda.factorize(pgeda.problems.onemax(4), [[0, 1], [2, 3], [1, 2]])
        >>> chain.with_running_intersection().sets
        [(0, 1), (1, 2), (2, 3)]
        """
        # Tarjan and Yannakakis (1984): if any order has the property, this one has.
        sets = most_overlapping_first(maximal_sets(self.sets))
        reordered = Factorization(self.function, sets, self.method)
        return None if reordered.rip_violations else reordered

    @cached_property
    def parents(self) -> Sets:
        """The same factorization as a network, by the chain rule within each residual."""
        parents: Sets = [()] * self.function.n
        for residual, separator in zip(interruptible(self.residuals), self.separators):
            for position, variable in enumerate(residual):
                parents[variable] = separator + residual[:position]
        return parents

    @cached_property
    def families(self) -> Families:
        """That network's structure in flat arrays."""
        return build_families(self.function.variables.cardinalities, self.parents)

    def table(self) -> pd.DataFrame:
        """The sets by name, and which conditions each of them meets.

        Returns
        -------
        pandas.DataFrame
            A row for each set, with the columns S, B, C, D, "condition 13" and "condition 14".

        Examples
        --------
        >>> import pgeda
        >>> pgeda.factorize(pgeda.problems.iso(5), "scopes").table()[["B", "C"]]
                      B      C
        0  (x0, x1, x2)     ()
        1      (x3, x4)  (x2,)
        """
        import pandas as pd

        names = self.function.names

        def named(sets: Sets) -> list[tuple[Hashable, ...]]:
            return [tuple(names[variable] for variable in members) for members in sets]

        columns = {"S": self.sets, "B": self.residuals, "C": self.separators, "D": self.histories}
        table = pd.DataFrame({letter: named(sets) for letter, sets in columns.items()})
        table["condition 13"] = ~table.index.isin(self.empty_residuals)
        table["condition 14"] = ~table.index.isin(self.rip_violations)
        return table

    def __repr__(self) -> str:
        verdict = "exact" if self.is_exact else "not exact"
        return f"<Factorization ({self.method}) into {len(self.sets)} sets of up to {self.largest_clique}: {verdict}>"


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


def _by_name(function: ADF, method: str, max_clique: int | None) -> Factorization:
    one_of("method", method, ["junction_tree", "merger", "grid", "scopes"])
    if method == "junction_tree":
        return _exact_or_merged(function, max_clique)
    if method == "merger":
        return merger(function, max_clique or _MERGER_CLIQUE)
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


def factorize(f: Model, method: Method = "junction_tree", max_clique: int | None = None) -> Factorization:
    """Choose the sets of an FDA factorization.

    Parameters
    ----------
    f : ADF or pgmpy model
        The function.
    method : {"junction_tree", "merger", "grid", "scopes"}, list of lists or Factorization
        "junction_tree" is exact. "merger" is the subfunction merger, "grid" gives a lattice cliques of 5, and "scopes"
        takes the function's own, in order. A list gives the variables of each set, by name or position.
    max_clique : int, optional
        The most variables in a set; for the merger 6, by default. Where a junction tree has more, the merger takes
        its place.

    Returns
    -------
    Factorization

    Raises
    ------
    TooWideError
        If there is no `max_clique` and every junction tree found is wider than 64.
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
    """
    function = as_adf(f)
    if max_clique is not None:
        max_clique = whole_number("max_clique", max_clique)
    factorization = _by_name(function, method, max_clique) if isinstance(method, str) else _as_given(function, method)
    if max_clique is not None and factorization.largest_clique > max_clique:
        raise InputError(f"a set has {factorization.largest_clique} variables, but max_clique is {max_clique}")
    return factorization
