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
from pgeda.solvers.outside.effort import work_per_node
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


class Turn(NamedTuple):
    """The work that a turn took, and the bound on the function that it gave."""

    work: float
    bound: float


class OutsideSolver:
    """One library at work on one problem. Its process starts with the first turn, and lasts until `close`."""

    def __init__(self, library: Library, function: ADF, sums: Sums = NO_SUMS) -> None:
        self.library = library
        self.has_failed = False
        self._function = function
        self._sums = sums
        self._terms = function.terms  # And one more for each point that only rounding let through.
        self._rounded: Rounded | None = None  # What the process has, unless that is out of date.
        self._process: LibraryProcess | None = None

    @property
    def has_started(self) -> bool:
        return self._process is not None

    def close(self) -> None:
        if self._process is not None:
            self._process.close()
        self._process = None
        self._rounded = None

    def turn(self, strategy: str, work: float, solution: Solution, seed: int = 0) -> Generator[Step, None, Turn]:
        """Improve the point and the bound of `solution`, with about so much work."""
        solution.tighten(upper_bound(self._terms))
        spent = 0.0
        bound = math.inf
        while spent < work and not solution.proved:
            try:
                problem, outcome = yield from self._search(strategy, work - spent, solution, seed)
            except LibraryError as error:
                self.has_failed = True
                self.close()
                warnings.warn(f"{self.library.name} failed, so the search goes on without it: {error}", stacklevel=2)
                break
            spent += max(outcome.work, _LEAST_WORK)
            bound = min(bound, problem.bound(outcome.bound))
            solution.tighten(bound)
            if not outcome.is_complete:
                break
            # If rounding has made the problem too unlike the real one, this is no proof, and the library goes again.
            if self._is_faithful(solution.value) and solution.value > -math.inf:
                solution.tolerance = solution.bound - solution.value
        if spent and solution.proved:
            solution.method = self.library.name
        return Turn(spent, bound)

    def _is_faithful(self, value: float) -> bool:
        problem = self._rounded
        return problem is not None and (problem.is_exact or problem.reach <= _COARSEST * (problem.top - value))

    def _search(
        self, strategy: str, work: float, solution: Solution, seed: int
    ) -> Generator[Step, None, tuple[Rounded, Outcome]]:
        self._process = self._process or LibraryProcess(self.library.module)
        problem = self._rounded
        new_costs = None
        if problem is None or not self._is_faithful(solution.value):
            problem = self._rounded = rounded(self._terms, self._sums, solution.value)
            new_costs = problem.costs
        start = solution.x if solution.value > -math.inf else None
        start_cost = None if start is None else problem.cost(start)
        least_seen = math.inf if start_cost is None else start_cost
        request = Request(new_costs, strategy, work, work_per_node(self._terms), seed, start, start_cost)
        for answer in self._process.ask(request):
            if isinstance(answer, Outcome):
                outcome = answer
            else:
                point = self._as_point(answer)
                least_seen = min(least_seen, problem.cost(point[:, 0]))
                yield from self._check(point, solution)
        if least_seen < outcome.bound or (outcome.is_complete and least_seen != outcome.bound):
            raise LibraryError("its bound does not agree with the points")
        return problem, outcome

    def _as_point(self, states: np.ndarray) -> np.ndarray:
        if len(states) != self._function.n or (states >= self._terms.cardinalities).any():
            raise LibraryError("it has sent something that is no point")
        return states[:, None].astype(self._function.variables.dtype)

    def _check(self, point: np.ndarray, solution: Solution) -> Solving:
        values = self._function.evaluate(point)
        if values[0] == -math.inf:
            raise LibraryError("it has sent a forbidden point")
        if not self._sums.hold(point)[0]:
            self._exclude(point[:, 0])
        elif values[0] > solution.value:
            yield solution.note(Step(point, values, solution.beta), self.library.name)

    def _exclude(self, states: np.ndarray) -> None:
        """Forbid the states with which a point breaks a row, by less than the rounded row can tell."""
        sums = self._sums
        totals = sums.totals(states[:, None])[:, 0]
        row = np.argmax(np.maximum(sums.lower - totals, totals - sums.upper) - sums.slack)
        scope = np.unique(sums.variable[sums.row == row])
        arities = np.array([len(scope)])
        ban = build_terms(self._terms.cardinalities, arities, scope, np.array([0.0, -np.inf]), states[scope])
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
            for _ in solver.turn("default", work, solution, seed):
                pass
    return solution
