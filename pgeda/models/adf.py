"""Additively decomposed functions: f(x) = constant + the sum of f_i(x restricted to scope i).

As a distribution an ADF stands for exp(f) / Z, so it is also a factor graph in log space.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pgeda._core.checks import real_number
from pgeda._core.limits import check_limit
from pgeda._core.pacing import interruptible
from pgeda.models.convention import Convention
from pgeda.models.frames import encode_as, encode_assignment, is_frame
from pgeda.models.summary import adf_html
from pgeda.models.tables import ListedTerms, TableLike, aligned_terms, list_scopes, list_tables
from pgeda.models.terms import Terms, allowed_states, check_terms, evaluate, evidence_terms, join_terms, scale_terms
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from numpy.typing import ArrayLike
    from pgmpy.models import FactorGraph


_MOST_EDGES = 20_000_000  # As a Python set of pairs, so many take about 2 GB.


class ADF:
    """A sum of terms over discrete variables. Larger is better, and `-inf` means forbidden.

    Call it for the value of a point or of each of several: an array holds state indices, and a dict or a DataFrame
    holds state names. Iterate over it for each term's scope and table.

    Parameters
    ----------
    scopes : sequence of sequences
        The variables of each term, by position or, with `names`, by name. Scopes that can be read as positions are.
    tables : sequence of array_like or Indicator
        Each term's values, with one axis for each variable of its scope.
    cardinalities : int or sequence of int, optional
        The number of states of every variable, or of each. By default they are read from the tables.
    names : sequence, optional
        The variables' names; by default "x0", "x1", ...
    states : sequence of sequences, optional
        The names of each variable's states; by default 0, 1, ...
    constant : float
        Added to every value.

    Attributes
    ----------
    optimum : float or None
        The maximum, where it is known.
    grid : (int, int) or None
        The rows and columns of a lattice problem.
    parameters : int or None
        The number of free parameters of a learned function.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.ADF([["a", "b"], ["b"]], [[[0, 1], [2, 3]], [0, 10]], names=["a", "b"])
    >>> f([1, 0]), f({"a": 1, "b": 1})
    (2.0, 13.0)
    """

    variables: Variables
    terms: Terms
    convention = Convention()
    optimum: float | None = None
    grid: tuple[int, int] | None = None
    parameters: int | None = None

    def __init__(
        self,
        scopes: Sequence[Sequence[Hashable]],
        tables: Sequence[TableLike],
        cardinalities: ArrayLike | None = None,
        *,
        names: Sequence[Hashable] | None = None,
        states: Sequence[Sequence[Hashable]] | None = None,
        constant: float = 0.0,
    ) -> None:
        listed = ListedTerms(scopes, tables, names)
        self.variables = listed.variables(cardinalities, names, states)
        self.terms = listed.terms(self.variables, constant)
        check_terms(self.terms)

    @classmethod
    def from_terms(cls, variables: Variables, terms: Terms) -> ADF:
        """A function from the flat arrays that pgeda works with.

        Parameters
        ----------
        variables : Variables
            The names and the states.
        terms : Terms
            The scopes and the tables, laid end to end.

        Returns
        -------
        ADF

        Examples
        --------
        >>> import pgeda
        >>> f = pgeda.problems.onemax(2)
        >>> pgeda.ADF.from_terms(f.variables, f.terms._replace(constant=10.0))([1, 1])
        12.0
        """
        check_terms(terms)
        function = cls.__new__(cls)
        function.variables = variables
        function.terms = terms
        return function

    def _copy(self, variables: Variables, terms: Terms) -> ADF:
        """Other terms with all of this function's attributes. The caller corrects those that no longer hold."""
        copy = ADF.from_terms(variables, terms)
        copy.convention = self.convention
        copy.optimum = self.optimum
        copy.grid = self.grid
        copy.parameters = self.parameters
        return copy

    @property
    def n(self) -> int:
        """The number of variables."""
        return len(self.variables)

    @property
    def cardinalities(self) -> np.ndarray:
        """The number of states of each variable."""
        return self.variables.cardinalities.copy()

    @property
    def names(self) -> list[Hashable]:
        """The name of each variable."""
        return list(self.variables.names)

    @cached_property
    def scopes(self) -> list[tuple[int, ...]]:
        """The variables of each term."""
        return list_scopes(self.terms)

    @cached_property
    def tables(self) -> list[Any]:  # Most callers know that they have no indicators, which a union could not say.
        """Each term as a read-only array or an `Indicator`."""
        return list_tables(self.terms, self.scopes)

    def __iter__(self) -> Iterator[tuple[tuple[int, ...], Any]]:
        return interruptible(zip(self.scopes, self.tables))

    def __call__(self, x: ArrayLike | Mapping[Any, Hashable] | pd.DataFrame) -> Any:
        """A float for one point, and an array for several."""
        if is_frame(x):
            return self.evaluate(encode_as(x, self.variables))
        if hasattr(x, "items"):  # A dict, or one row of a table.
            point = encode_assignment(dict(x.items()), self.variables)
            return float(self.evaluate(point)[0])
        rows = np.asarray(x)
        if rows.ndim == 1:
            return float(self.evaluate(self.variables.population(rows[None]))[0])
        return self.evaluate(self.variables.population(rows))

    def evaluate(self, points: np.ndarray) -> np.ndarray:
        """The values of a population in pgeda's own layout. Unlike a call of the function, this checks nothing.

        Parameters
        ----------
        points : ndarray of uint8 or uint16, shape (n, N)
            State indices, with a column for each point.

        Returns
        -------
        ndarray, shape (N,)

        Examples
        --------
        >>> import numpy as np, pgeda
        >>> pgeda.problems.onemax(2).evaluate(np.array([[0, 1, 1], [0, 0, 1]], np.uint8))
        array([0., 1., 2.])
        """
        return evaluate(self.terms, points)

    def __repr__(self) -> str:
        widest = np.diff(self.terms.scope_start).max(initial=0)
        return f"<ADF of {self.n} variables and {len(self.terms.is_indicator)} terms of up to {widest}>"

    def _repr_html_(self) -> str:
        return adf_html(self.variables, self.terms, self.convention, self.optimum)

    def file_value(self, value: float) -> float:
        """A value of this function as its file means it. The map is its own inverse.

        Parameters
        ----------
        value : float
            A value for which larger is better.

        Returns
        -------
        float
            The value, negated if the file asks for a minimum.

        Examples
        --------
        >>> import pathlib, pgeda
        >>> _ = pathlib.Path("clause.wcnf").write_text("p wcnf 1 1\\n3 1 0\\n")
        >>> f = pgeda.read_problem("clause.wcnf")
        >>> f([0]), f.file_value(f([0]))
        (-3.0, 3.0)
        """
        return self.convention.file_value(value)

    def scaled(self, beta: float) -> ADF:
        """The function times a number. What is forbidden stays forbidden, whatever the sign.

        Parameters
        ----------
        beta : float
            The multiplier.

        Returns
        -------
        ADF
            beta * f.

        Examples
        --------
        >>> import pgeda
        >>> pgeda.problems.onemax(3).scaled(-2)([1, 1, 0])
        -4.0
        """
        beta = real_number("beta", beta)
        scaled = self._copy(self.variables, scale_terms(self.terms, beta))
        scaled.convention = self.convention.scaled(beta)
        if self.optimum is not None:
            scaled.optimum = beta * self.optimum if beta >= 0 else None
        return scaled

    def given(self, evidence: Mapping[Any, Hashable]) -> ADF:
        """The function with every point forbidden that disagrees with the evidence.

        Parameters
        ----------
        evidence : dict
            {variable: state}, with each variable by name or by position.

        Returns
        -------
        ADF
            A function of the same variables.

        Examples
        --------
        >>> import pgeda
        >>> f = pgeda.problems.onemax(3).given({"x0": 0})
        >>> f([0, 1, 1]), f([1, 1, 1])
        (2.0, -inf)
        """
        observed = evidence_terms(self.terms.cardinalities, self.variables.fixed_states(evidence))
        conditioned = self._copy(self.variables, join_terms(self.terms, observed))
        if len(observed.scope):
            conditioned.optimum = None
        return conditioned

    def allowed_states(self) -> np.ndarray:
        """Which states are allowed by the terms that have a single variable.

        Returns
        -------
        ndarray of bool
            An entry for each state of each variable in turn.

        Examples
        --------
        >>> import pgeda
        >>> pgeda.problems.onemax(2).given({"x1": 0}).allowed_states().tolist()
        [True, True, True, False]
        """
        return allowed_states(self.terms)

    def edges(self) -> set[tuple[int, int]]:
        """The pairs of variables that share a term.

        Returns
        -------
        set of (int, int)
            Positions, the smaller first.

        Examples
        --------
        >>> import pgeda
        >>> sorted(pgeda.problems.loop().edges())
        [(0, 1), (0, 3), (1, 2), (2, 3)]
        """
        arities = np.diff(self.terms.scope_start)
        check_limit("pairs of variables in terms", (arities**2).sum() // 2, _MOST_EDGES)
        pairs = chain.from_iterable(combinations(sorted(scope), 2) for scope in self.scopes)
        return set(interruptible(pairs))

    def interaction_graph(self) -> nx.Graph:
        """The graph in which two variables are joined if they share a term.

        Returns
        -------
        networkx.Graph
            Its nodes are the variables' names.

        Examples
        --------
        >>> import pgeda
        >>> list(pgeda.problems.loop().interaction_graph().neighbors("x0"))
        ['x1', 'x3']
        """
        import networkx as nx

        names = self.variables.names
        graph = nx.Graph()
        graph.add_nodes_from(names)
        graph.add_edges_from((names[first], names[second]) for first, second in sorted(self.edges()))
        return graph

    def boltzmann(self, beta: float = 1.0) -> FactorGraph:
        """The distribution exp(beta * f) / Z.

        Parameters
        ----------
        beta : float
            The inverse temperature.

        Returns
        -------
        pgmpy.models.FactorGraph
            It has one factor for each distinct scope.

        Examples
        --------
        >>> import pgeda
        >>> graph = pgeda.problems.trap(10).boltzmann(0.5)
        >>> graph.factors[0].variables
        ['x0', 'x1', 'x2', 'x3', 'x4']
        """
        from pgeda.interop.pgmpy_factors import export_factor_graph

        return export_factor_graph(self.scaled(beta))

    def renamed(self, variables: Variables) -> ADF:
        """The same terms under other names for the variables and their states.

        Parameters
        ----------
        variables : Variables
            The `variables` of another function with the same cardinalities.

        Returns
        -------
        ADF
            Every position keeps its meaning.

        Examples
        --------
        >>> import pgeda
        >>> named = pgeda.ADF([], [], names=["a", "b"])
        >>> pgeda.problems.onemax(2).renamed(named.variables)({"a": 1, "b": 1})
        2.0
        """
        return self._copy(variables, self.terms)

    def aligned(self, variables: Variables) -> ADF:
        """The same function with its variables and their states in another order. States that it lacks are forbidden.

        Parameters
        ----------
        variables : Variables
            The `variables` of another function with the same names.

        Returns
        -------
        ADF
            Every name keeps its meaning.

        Examples
        --------
        >>> import pgeda
        >>> f = pgeda.ADF([["a"]], [[0, 7]], names=["a", "b"])
        >>> swapped = pgeda.ADF([], [], names=["b", "a"])
        >>> f.aligned(swapped.variables)([0, 1])
        7.0
        """
        own = self.variables
        if own.names == variables.names and own.states == variables.states:
            return self
        position = own.positions_in(variables)
        aligned = self._copy(variables, aligned_terms(self.terms, own, variables, position))
        if position != list(range(self.n)):
            aligned.grid = None
        if (variables.cardinalities[position] < own.cardinalities).any():  # The best state may be gone.
            aligned.optimum = None
        return aligned


def adf_over(
    variables: Variables, scopes: Sequence[Sequence[int]], tables: Sequence[TableLike], constant: float = 0.0
) -> ADF:
    """An ADF over existing variables."""
    function = ADF(scopes, tables, variables.cardinalities, constant=constant)
    function.variables = variables
    return function


class Boltzmann(NamedTuple):
    """The search distribution exp(beta * f) / Z, before it is turned into a pgmpy object."""

    function: ADF
    beta: float = 1.0
