"""FDA factorizations (section 2 of Mühlenbein's paper).

For sets S_1, ..., S_m the history is D_i = S_1 u ... u S_i, the residual B_i = S_i - D_(i-1) and the separator
C_i = S_i n D_(i-1) (equation 7). They stand for the distribution prod p(x_B_i | x_C_i) (equation 8).
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from pgeda._core.checks import one_of, require_distinct, whole_number
from pgeda._core.errors import InputError
from pgeda._core.sets import SetIndex, Sets, maximal_sets, most_overlapping_first
from pgeda.inference.exact.elimination import TooWideError
from pgeda.inference.exact.orders import WIDEST, Hypergraph, best_tree
from pgeda.interop.coerce import as_adf
from pgeda.models.adf import ADF
from pgeda.models.network import Families, build_families
from pgeda.models.terms import finite_ranges, terms_with_zeros

if TYPE_CHECKING:
    import pandas as pd

_MERGER_CLIQUE = 6
_NEARBY_IN_LONG_TERM = 32


class Factorization:
    """An ordered list of sets of variables, by position. A variable in none of them gets a set of its own."""

    def __init__(self, function: ADF, sets: Iterable[Sequence[int]], method: str = "given") -> None:
        self.function, self.method = function, method
        self.sets: Sets = [tuple(members) for members in sets]
        self.sets += [(variable,) for variable in sorted(set(range(function.n)).difference(*self.sets))]
        self.residuals: Sets = []
        self.separators: Sets = []
        covered: set[int] = set()
        for members in self.sets:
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
        earlier, violations = SetIndex(), []
        for position, (members, separator) in enumerate(zip(self.sets, self.separators)):
            if not earlier.covers(separator):
                violations.append(position)
            earlier.add(members)
        return violations

    @cached_property
    def uncovered_terms(self) -> list[int]:
        """The terms of the function whose scope lies in no set."""
        index = SetIndex(self.sets)
        return [term for term, scope in enumerate(self.function.scopes) if not index.covers(scope)]

    @property
    def is_exact(self) -> bool:
        """Whether the three conditions hold under which the factorization theorem applies."""
        return not (self.empty_residuals or self.rip_violations or self.uncovered_terms)

    @property
    def largest_clique(self) -> int:
        """The most variables in one set."""
        return max(map(len, self.sets))

    def with_running_intersection(self) -> Factorization | None:
        """The maximal sets in an order that meets conditions 13 and 14, or None if there is no such order."""
        # Tarjan and Yannakakis (1984): if any order has the property, this one has.
        reordered = Factorization(self.function, most_overlapping_first(maximal_sets(self.sets)), self.method)
        return None if reordered.rip_violations else reordered

    @cached_property
    def parents(self) -> Sets:
        """The same factorization as a network, by the chain rule within each residual."""
        parents: Sets = [()] * self.function.n
        for residual, separator in zip(self.residuals, self.separators):
            for position, variable in enumerate(residual):
                parents[variable] = separator + residual[:position]
        return parents

    @cached_property
    def families(self) -> Families:
        return build_families(self.function.variables.cardinalities, self.parents)

    def table(self) -> pd.DataFrame:
        """A row for each set: S, B, C and D by name, and whether it meets conditions 13 and 14."""
        import pandas as pd

        names = self.function.names
        columns = {"S": self.sets, "B": self.residuals, "C": self.separators, "D": self.histories}
        table = pd.DataFrame(
            {key: [tuple(names[v] for v in members) for members in sets] for key, sets in columns.items()}
        )
        table["condition 13"] = ~table.index.isin(self.empty_residuals)
        table["condition 14"] = ~table.index.isin(self.rip_violations)
        return table

    def __repr__(self) -> str:
        verdict = "exact" if self.is_exact else "not exact"
        return f"<Factorization ({self.method}) into {len(self.sets)} sets of up to {self.largest_clique}: {verdict}>"


def _merged(families: Iterable[tuple[int, Sequence[int]]]) -> Sets:
    """Sets from (variable, parents) in order. A variable whose parents are a whole set joins that set."""
    sets: Sets = []
    position_of: dict[frozenset[int], int] = {}
    for variable, parents in families:
        position = position_of.pop(frozenset(parents), len(sets))
        if position == len(sets):
            sets.append(tuple(sorted(parents)))
        sets[position] += (variable,)
        position_of[frozenset(sets[position])] = position
    return sets


def junction_tree(function: ADF, most_entries: float = math.inf) -> Factorization | None:
    """The exact factorization of a good elimination order, if no clique has more than `most_entries`."""
    terms = function.terms
    tree = best_tree(
        Hypergraph(terms.cardinalities, terms.scope_start, terms.scope), min(most_entries * function.n, 2.0**30)
    )
    if tree is None or (tree.message_size * terms.cardinalities[tree.order]).max() > most_entries:
        return None
    separators = np.split(tree.separator, tree.separator_start[1:-1])
    families = [(variable, separator.tolist()) for variable, separator in zip(tree.order.tolist(), separators)]
    return Factorization(function, _merged(reversed(families)), "junction_tree")


def merger(function: ADF, max_clique: float, most_entries: float = math.inf) -> Factorization:
    """Condition each variable on its covered neighbours, dropping the most weakly tied to stay under the caps."""
    sizes, scopes, terms = function.cardinalities.tolist(), function.scopes, function.terms
    strengths = finite_ranges(terms) + 1e-300
    strengths[terms_with_zeros(terms)] = strengths.sum()
    holding = defaultdict(list)
    for term, scope in enumerate(scopes):
        for variable in scope:
            holding[variable].append(term)
    covered_part: list[list[int]] = [[] for _ in scopes]
    families: dict[int, list[int]] = {}
    for variable in dict.fromkeys(variable for scope in most_overlapping_first(scopes) for variable in scope):
        ties: dict[int, float] = defaultdict(float)
        for term in holding[variable]:
            for neighbour in covered_part[term][-_NEARBY_IN_LONG_TERM:]:
                ties[neighbour] += strengths[term] * len(covered_part[term]) / (len(scopes[term]) - 1)
            covered_part[term].append(variable)
        parents, entries = families.setdefault(variable, []), sizes[variable]
        for neighbour in sorted(ties, key=lambda neighbour: -ties[neighbour]):
            if len(parents) + 1 < max_clique and entries * sizes[neighbour] <= most_entries:
                parents.append(neighbour)
                entries *= sizes[neighbour]
    return Factorization(function, _merged(families.items()), "merger")


def _grid(function: ADF) -> Factorization:
    """Cliques of 5: in raster order, each cell given its W, NW, N and NE neighbours."""
    if function.grid is not None:
        columns = function.grid[1]
    else:
        gaps = Counter(second - first for first, second in function.edges() if second - first > 1)
        columns = max(gaps, key=gaps.__getitem__, default=function.n)
        if function.n % columns or len(gaps) > 3:
            raise InputError("the grid factorization needs a lattice whose variables are numbered row by row")
    families = []
    for cell in range(function.n):
        row, column = divmod(cell, columns)
        around = [(row, column - 1), (row - 1, column - 1), (row - 1, column), (row - 1, column + 1)]
        families.append(
            (cell, [down * columns + across for down, across in around if down >= 0 and 0 <= across < columns])
        )
    return Factorization(function, _merged(families), "grid")


def factorize(f: Any, method: Any = "junction_tree", max_clique: int | None = None) -> Factorization:
    """Factorize an ADF or a pgmpy model.

    `method` is "junction_tree" (exact), "merger", "grid", "scopes" (the function's own, in order) or a list of
    sets of variables. Where a junction tree passes `max_clique` variables in a set, the merger takes its place.
    """
    function = as_adf(f)
    cap = math.inf if max_clique is None else whole_number("max_clique", max_clique)
    if isinstance(method, Factorization):
        method = [[method.function.variables.names[variable] for variable in members] for members in method.sets]
    if not isinstance(method, str):
        if not isinstance(method, Iterable):
            raise InputError(f"a factorization is a method's name or a list of sets of variables, not {method!r}")
        sets = [[function.variables.index(variable) for variable in members] for members in method]
        for position, members in enumerate(sets):
            require_distinct(f"the variables of set {position}", members)
        factorization = Factorization(function, sets)
    else:
        one_of("method", method, ["junction_tree", "merger", "grid", "scopes"])
        if method == "merger":
            return merger(function, max_clique or _MERGER_CLIQUE)
        if method == "junction_tree":
            exact = junction_tree(function)
            if exact is None and max_clique is None:
                raise TooWideError(f"every junction tree found is wider than {WIDEST}; use the merger")
            return exact if exact is not None and exact.largest_clique <= cap else merger(function, cap)
        factorization = (
            _grid(function) if method == "grid" else Factorization(function, filter(None, function.scopes), method)
        )
    if factorization.largest_clique > cap:
        raise InputError(f"a set has {factorization.largest_clique} variables, but max_clique is {max_clique}")
    return factorization


def fitting_population(function: ADF, population: int) -> Factorization:
    """Exact if a population of this size can fill the cliques' tables, and else the merger."""
    largest_term = np.diff(function.terms.table_start).max(initial=1)
    exact = junction_tree(function, max(population / 4, largest_term))
    return exact or merger(function, math.inf, max(population / 8, largest_term))
