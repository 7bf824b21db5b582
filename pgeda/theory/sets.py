"""FDA factorizations (section 2 of Mühlenbein's paper).

For sets S_1, ..., S_m the history is D_i = S_1 u ... u S_i, the residual B_i = S_i - D_(i-1) and the separator
C_i = S_i n D_(i-1) (equation 7). They stand for the distribution prod p(x_B_i | x_C_i) (equation 8).

That is the Boltzmann distribution itself (theorem 2) if no residual is empty (13), each separator lies in one earlier
set (14, the running intersection property), and each term of the function lies in a set.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, combinations
from typing import TYPE_CHECKING

from pgeda._core.notebook import html_form
from pgeda._core.pacing import interruptible
from pgeda._core.sets import SetIndex, Sets, maximal_sets, most_overlapping_first
from pgeda.models.adf import ADF
from pgeda.models.network import Families, build_families

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_VARIABLES = 12  # Of one set, so that it fits on a line.


def named(function: ADF, members: Sequence[int]) -> tuple[Hashable, ...]:
    names = function.variables.names
    return tuple(names[variable] for variable in members)


def in_braces(function: ADF, members: Sequence[int]) -> str:
    words = [function.convention.label(function.variables, variable) for variable in members[:_SHOWN_VARIABLES]]
    if len(members) > _SHOWN_VARIABLES:
        words.append("...")
    return "{" + ", ".join(words) + "}"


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
    beta : float or None
        For the method "best", the inverse temperature at which the KL was made least.
    is_proved_best : bool or None
        For the method "best", whether it is certain that no factorization under the cap has a smaller KL there.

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
        self.beta: float | None = None
        self.is_proved_best: bool | None = None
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

    @cached_property
    def fill_in_edges(self) -> set[tuple[int, int]]:
        """The pairs of variables that share a set and no term, the smaller position first."""
        pairs = {pair for members in interruptible(self.sets) for pair in combinations(sorted(members), 2)}
        return pairs - self.function.edges()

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

    def table(self, histories: bool = True) -> pd.DataFrame:
        """The sets by name, and which conditions each of them meets.

        Parameters
        ----------
        histories : bool
            Whether to give the column D, whose size grows as the square of n.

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

        columns = {"S": self.sets, "B": self.residuals, "C": self.separators}
        if histories:
            columns["D"] = self.histories
        table = pd.DataFrame(
            {letter: [named(self.function, members) for members in sets] for letter, sets in columns.items()}
        )
        table["condition 13"] = ~table.index.isin(self.empty_residuals)
        table["condition 14"] = ~table.index.isin(self.rip_violations)
        return table

    def __repr__(self) -> str:
        return f"<{heading(self)}>"

    def _repr_html_(self) -> str:
        return html_form(heading(self), conditions(self), {"The sets": shown_sets(self)})


def heading(factorization: Factorization) -> str:
    origin = factorization.method
    if factorization.beta is not None:
        origin += f" at beta {factorization.beta:g}, {'proved' if factorization.is_proved_best else 'not proved'}"
    verdict = "exact" if factorization.is_exact else "not exact"
    size = f"{len(factorization.sets)} sets of up to {factorization.largest_clique}"
    return f"Factorization ({origin}) into {size}: {verdict}"


def _outcome(kind: str, failures: list[int], shown: Sets, function: ADF) -> str:
    """Whether a condition holds, and if not, where it first fails."""
    if not failures:
        return "holds"
    first = f"fails at {kind} {failures[0]} {in_braces(function, shown[failures[0]])}"
    return first if len(failures) == 1 else f"{first} and {len(failures) - 1} more"


def conditions(factorization: Factorization) -> dict[str, str]:
    """The three conditions of theorem 2 in words."""
    function = factorization.function
    sets = factorization.sets
    return {
        "each set adds a variable (13)": _outcome("set", factorization.empty_residuals, sets, function),
        "running intersection (14)": _outcome(
            "the separator of set", factorization.rip_violations, factorization.separators, function
        ),
        "each term lies in a set": _outcome("term", factorization.uncovered_terms, function.scopes, function),
    }


def shown_sets(factorization: Factorization) -> pd.DataFrame:
    """A row of text for each set."""
    import pandas as pd

    function = factorization.function
    broken = dict.fromkeys(factorization.empty_residuals, "13")
    for position in factorization.rip_violations:
        broken[position] = "13, 14" if position in broken else "14"
    positions = range(len(factorization.sets))
    columns = {
        "set": positions,
        "residual B": [in_braces(function, residual) for residual in factorization.residuals],
        "separator C": [in_braces(function, separator) for separator in factorization.separators],
        "breaks": [broken.get(position, "") for position in positions],
    }
    return pd.DataFrame(columns)
