"""A first point that meets some constraints, or the proof that there is none."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from pgeda._core.errors import TooLargeError
from pgeda.inference.exact.elimination import Elimination
from pgeda.inference.sampling import ancestral
from pgeda.inference.sampling.feasible import FeasibleDraws
from pgeda.models.adf import ADF
from pgeda.models.feasible_set import LARGEST_LISTED, LARGEST_TABULATED
from pgeda.models.network import Network
from pgeda.models.running_sums import with_running_sums
from pgeda.models.sums import Sums
from pgeda.models.variables import lopsided_points
from pgeda.solvers.choice import LEAST_WORK, solve
from pgeda.solvers.exact import eliminate, plan_within_work
from pgeda.solvers.outside.solver import feasible_point
from pgeda.solvers.progress import Solution

_FIRST_DRAWS = 16
_QUICK_WORK = 3e7  # In table look-ups: some hundredths of a second. Most constraints are met well within it.
_QUICK_SWEEPS = 30  # A large problem gets so many all the same.
_QUICK_ENTRIES = 2**20
_QUICK_LITERALS = 1000  # Each takes a step in Python.
_THOROUGH_WORK = 4 * LEAST_WORK
_PREDICATE_ROUNDS = 100  # Of so many draws each: about a second of a cheap predicate.
_PREDICATE_DRAWS = 256


def quick_plan(function: ADF, sums: Sums, effort: int = 1) -> Elimination | None:
    """For the function with the sums as chains of tables, if that is cheaper than starting another solver.

    With an `effort`, the elimination may cost so many times more.
    """
    if len(sums.weight) > _QUICK_LITERALS:
        return None
    try:
        chained = with_running_sums(function, sums, _QUICK_ENTRIES)
        return plan_within_work(chained, effort * _QUICK_ENTRIES).elimination
    except TooLargeError:
        return None


def _by_elimination(function: ADF, sums: Sums) -> Solution:
    solution = Solution()
    plan = quick_plan(function, sums)
    if plan is not None:
        deque(eliminate(function, plan, solution))
    return solution


def _attempts(draws: FeasibleDraws, rng: np.random.Generator) -> Iterator[Solution]:
    """Ever dearer searches for a point that meets all but the predicates."""
    feasible = draws.feasible
    variables = feasible.space.variables
    forbidding = ADF.from_terms(variables, feasible.forbidding)
    chains = draws.chains(None, rng).factors

    def repaired(start: np.ndarray, work: float) -> Solution:
        return Solution(x=chains.repaired(start, work))

    start = ancestral.draw(Network.uniform(variables), 1, rng)[:, 0]
    yield repaired(start, max(_QUICK_WORK, _QUICK_SWEEPS * chains.work_per_sweep))
    yield _by_elimination(forbidding, feasible.sums)
    yield feasible_point(forbidding, feasible.sums, _THOROUGH_WORK, seed=int(rng.integers(2**31)))
    if len(feasible.forbidding.values):
        without_sums = solve(forbidding, LEAST_WORK, rng)
        yield Solution(bound=without_sums.bound)
        start = start if without_sums.x is None else without_sums.x
    yield repaired(start, _THOROUGH_WORK)


def _candidates(draws: FeasibleDraws, point: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Populations to offer the predicates: spread evenly, and with most variables in their first or last state."""
    yield point[:, None]
    chains = draws.chains(None, rng).factors
    for _ in range(_PREDICATE_ROUNDS):
        points = chains.trace(point, _PREDICATE_DRAWS, 0.0, 1)
        point = points[:, -1]
        yield points
        yield lopsided_points(draws.feasible.space.variables, _PREDICATE_DRAWS, rng)


def _first_of(points: np.ndarray) -> Solution:
    """Of all feasible points."""
    return Solution(x=points[:, 0]) if points.shape[1] else Solution(bound=-math.inf)


def first_feasible(draws: FeasibleDraws, rng: np.random.Generator) -> Solution:
    """Its `x` is None if none was found, and then its `bound` is -inf if that is proved."""
    feasible = draws.feasible
    if feasible.space.size <= LARGEST_TABULATED:
        return _first_of(feasible.listed)
    points = ancestral.draw(Network.uniform(feasible.space.variables), _FIRST_DRAWS, rng)
    if (is_allowed := feasible.allows(points)).any():
        return Solution(x=points[:, is_allowed.argmax()])

    for found in _attempts(draws, rng):
        if found.bound == -math.inf:
            return found
        if found.x is None:
            continue
        for points in _candidates(draws, found.x, rng):
            if (is_allowed := feasible.allows(points)).any():
                return Solution(x=points[:, is_allowed.argmax()])
        break
    return _first_of(feasible.listed) if feasible.space.size <= LARGEST_LISTED else Solution()
