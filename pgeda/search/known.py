"""The solvers of a known function, as algorithms."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pgeda._core.checks import real_number, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MEMORY_LIMIT
from pgeda.models.adf import ADF, Boltzmann
from pgeda.models.running_sums import with_running_sums
from pgeda.search.protocol import Batch, Context, Report, Search, Steps
from pgeda.search.rows import Origin
from pgeda.solvers.choice import LEAST_WORK, MOST_WORK, Patience, new_annealer, take_turns
from pgeda.solvers.exact import eliminate, plan_within_memory
from pgeda.solvers.progress import Solution, Solving

_PATIENCE_WITH_TARGET = 2  # A target says that there is more to find.


class SolverSearch:
    """Shows a solver's steps to the runner. The solver knows the function, so it has no use for the answers."""

    draws_samples = True

    def __init__(self, context: Context, report: Report, solving: Callable[[ADF, Solution], Solving]) -> None:
        if context.known is None:
            raise InputError(f"the algorithm {report.method} needs an ADF or a pgmpy model, not a black box")
        self.report = report
        self._context = context
        self._function = context.known
        self._solving = solving

    def steps(self) -> Steps[str]:
        solution = Solution()
        try:
            for points, values, beta in self._solving(self._function, solution):
                self._show(solution)
                model = None if beta is None else Boltzmann(self._function, beta)
                reached = 0.0 if beta is None else beta  # Without a model, only generation 0 is shown.
                if solution.method == "exact":  # No other point can stand in for the one that is proved best.
                    yield Batch(points, Origin.PROBE, model, values=values, beta=reached)
                else:  # Annealed points only approach their model, so they do not count as drawn from it.
                    origin = Origin.LOCAL if beta else Origin.RANDOM
                    yield Batch(points, origin, model, is_sample=True, values=values, beta=reached)
        finally:  # A turn may have tightened the bound since the last step, also if the time is up.
            self._show(solution)
        if solution.bound == -math.inf:
            return "infeasible"
        if not solution.proved:
            return "stalled"
        archive = self._context.archive
        if solution.method != "exact" and not self.report.proves(archive.best_value):
            assert solution.x is not None  # It was part of a sample, and another point has stood in for it.
            yield Batch(solution.x[:, None], Origin.PROBE, values=np.array([solution.value]))
        return "proved" if self.report.proves(archive.best_value) else "converged"

    def _show(self, solution: Solution) -> None:
        self.report.method = solution.method
        self.report.bound = solution.bound
        self.report.tolerance = solution.tolerance

    def spare(self, count: int, pending: np.ndarray, rng: np.random.Generator) -> Batch:
        return Batch(self._context.draw_uniform(count, rng), Origin.RANDOM)


@dataclass(frozen=True)
class ExactSearch:
    """Variable elimination of a known function, which proves the maximum.

    Parameters
    ----------
    memory_limit : float
        In bytes. A problem that needs more is refused with `TooWideError`.

    Examples
    --------
    >>> import pgeda
    >>> result = pgeda.maximize(pgeda.problems.trap(100), algorithm=pgeda.ExactSearch())
    >>> result.value, result.proved
    (100.0, True)
    """

    memory_limit: float = MEMORY_LIMIT

    def __post_init__(self) -> None:
        real_number("memory_limit", self.memory_limit, 0)

    def start(self, context: Context) -> Search:
        feasible = None if context.feasible is None else context.feasible.feasible
        if feasible is not None and feasible.predicates:
            raise InputError("elimination cannot take a function as a constraint; state it as Linear, Count or an ADF")

        def solving(function: ADF, solution: Solution) -> Solving:
            expanded = function if feasible is None else with_running_sums(function, feasible.sums)
            return eliminate(function, plan_within_memory(expanded, self.memory_limit), solution)

        return SolverSearch(context, Report("exact"), solving)


@dataclass(frozen=True)
class Annealing:
    """Population annealing of a known function, in rounds of which each is slower than the last.

    Parameters
    ----------
    population : int
        The number of points.
    c : float
        The constant of the standard deviation schedule, as in `SDS`.
    eliminate : bool
        Whether the complete solvers take turns with it, as in `Auto`: exact elimination, and CP-SAT and toulbar2
        if they are installed.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.maximize(pgeda.problems.trap(20), algorithm=pgeda.Annealing(), seed=1).value
    20.0
    """

    population: int = 64
    c: float = 1.0
    eliminate: bool = False

    def __post_init__(self) -> None:
        whole_number("population", self.population, 2)
        real_number("c", self.c, 1e-3)

    def start(self, context: Context) -> Search:
        if context.max_seconds is not None:
            factor = math.inf
        elif context.target is not None:
            factor = _PATIENCE_WITH_TARGET
        else:
            factor = 1
        patience = Patience(factor * LEAST_WORK, factor * MOST_WORK, trusts_agreement=factor == 1)

        def solving(function: ADF, solution: Solution) -> Solving:
            draws = context.feasible
            if draws is not None and (draws.feasible.sums.rows or draws.feasible.predicates):
                from pgeda.solvers.constrained import solve_under

                return solve_under(function, draws, patience, solution, context.rng, may_prove=self.eliminate)
            start_annealer = partial(new_annealer, function, context.rng, size=self.population, c=self.c)
            return take_turns(
                function,
                start_annealer,
                patience,
                solution,
                may_eliminate=self.eliminate,
                may_go_outside=self.eliminate,
            )

        return SolverSearch(context, Report("annealing", self.population), solving)
