"""An outside library as a solver: it takes turns of limited work, and nothing that it returns goes unchecked."""

import math
import warnings
from collections.abc import Generator
from contextlib import closing
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from pgeda.models.adf import ADF
from pgeda.models.sums import NO_SUMS, Sums
from pgeda.models.terms import build_terms, join_terms, select_terms, terms_with_zeros, upper_bound
from pgeda.solvers.outside.messages import Outcome, Request
from pgeda.solvers.outside.process import LibraryError, LibraryProcess
from pgeda.solvers.outside.rounding import Rounded, rounded
from pgeda.solvers.progress import Solution, Solving, Step

# Costs are rounded anew, and prove nothing, if they reach so many times further than the best point needs.
_COARSEST = 64
_LEAST_WORK = 1e7  # Of a search, however little the library has counted.


class Library(NamedTuple):
    """`name` is what a result shows as its method, and `module` is the one of this package that drives it."""

    name: str
    package: str
    module: str

    @property
    def is_installed(self) -> bool:
        return find_spec(self.package) is not None


CP_SAT = Library("cp-sat", "ortools", "cp_sat")
TOULBAR2 = Library("toulbar2", "pytoulbar2", "toulbar")


class OutsideSolver:
    """One library at work on one problem. Its process starts with the first turn, and lasts until `close`."""

    def __init__(self, library: Library, function: ADF, sums: Sums = NO_SUMS) -> None:
        self.library = library
        self.work = 0.0
        self.has_failed = False
        self._function = function
        self._sums = sums
        self._terms = function.terms  # And one more for each point that only rounding let through.
        self._rounded: Rounded | None = None
        self._process: LibraryProcess | None = None

    def close(self) -> None:
        if self._process is not None:
            self._process.close()
        self._process = None
        self._rounded = None

    def turn(self, strategy: str, work: float, solution: Solution, seed: int = 0) -> Solving:
        """Improve the point and the bound of `solution`, with about so much work."""
        end = self.work + work
        try:
            must_repeat = True
            while must_repeat and self.work < end and not solution.proved:
                must_repeat = yield from self._search(strategy, end - self.work, solution, seed)
        except LibraryError as error:
            self.has_failed = True
            self.close()
            warnings.warn(f"{self.library.name} failed, so the search goes on without it: {error}", stacklevel=2)

    def _is_coarse(self, problem: Rounded, value: float) -> bool:
        return not problem.is_exact and problem.reach > _COARSEST * (problem.top - value)

    def _search(self, strategy: str, work: float, solution: Solution, seed: int) -> Generator[Step, None, bool]:
        """Returns whether the library has finished with a problem that rounding has made too unlike the real one."""
        self._process = self._process or LibraryProcess(self.library.module)
        problem = self._rounded
        new_costs = None
        if problem is None or self._is_coarse(problem, solution.value):
            problem = self._rounded = rounded(self._terms, self._sums, solution.value)
            new_costs = problem.costs
        start = solution.x if solution.value > -math.inf else None
        request = Request(new_costs, strategy, work, seed, start, None if start is None else problem.cost(start))
        for answer in self._process.ask(request):
            if isinstance(answer, Outcome):
                outcome = answer
            else:
                yield from self._check(answer, solution)
        self.work += max(outcome.work, _LEAST_WORK)
        if outcome.bound == math.inf and solution.value > -math.inf:
            raise LibraryError("it calls a problem infeasible that has an allowed point")
        solution.tighten(problem.bound(outcome.bound))
        is_faithful = self._rounded is not None and not self._is_coarse(problem, solution.value)
        if outcome.is_complete and is_faithful and solution.value > -math.inf:
            solution.tolerance = solution.bound - solution.value
        if solution.proved:
            solution.method = self.library.name
        return outcome.is_complete or self._rounded is None

    def _check(self, states: np.ndarray, solution: Solution) -> Solving:
        point = states[:, None].astype(self._function.variables.dtype)
        if not self._sums.hold(point)[0]:
            self._exclude(states)
            return
        values = self._function.evaluate(point)
        if values[0] > solution.value:
            yield solution.note(Step(point, values, solution.beta), self.library.name)

    def _exclude(self, states: np.ndarray) -> None:
        """Forbid the states with which a point breaks a row, by less than the rounded row can tell."""
        sums = self._sums
        totals = sums.totals(states[:, None])[:, 0]
        row = np.argmax(np.maximum(sums.lower - totals, totals - sums.upper) - sums.slack)
        scope = np.unique(sums.variable[sums.row == row])
        ban = build_terms(self._terms.cardinalities, [len(scope)], scope, np.array([0.0, -np.inf]), states[scope])
        self._terms = join_terms(self._terms, ban)
        self._rounded = None


def feasible_point(function: ADF, sums: Sums, work: float, seed: int = 0) -> Solution:
    """Any allowed point that CP-SAT finds with about so much work. The values of allowed points play no part.

    The solution's `x` is None if none was found, and then it is `proved` if there is none. Without CP-SAT it is not.
    """
    terms = function.terms
    forbidding = select_terms(terms, terms_with_zeros(terms))
    flat = forbidding._replace(values=np.where(forbidding.values > -np.inf, 0.0, -np.inf))
    solution = Solution(bound=0.0 if upper_bound(terms) > -math.inf else -math.inf)
    if CP_SAT.is_installed:
        with closing(OutsideSolver(CP_SAT, ADF.from_terms(function.variables, flat), sums)) as solver:
            for _ in solver.turn("linear", work, solution, seed):
                pass
    return solution
