"""The choice between the solvers: anneal, and eliminate as soon as that costs no more than the annealing has.

Work is counted in table look-ups, about a nanosecond each, and not in seconds, so that a seed repeats a run.
"""

import math
from contextlib import closing
from typing import NamedTuple

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda.inference.exact.elimination import TooWideError
from pgeda.models.adf import ADF
from pgeda.models.sums import NO_SUMS, Sums
from pgeda.models.terms import upper_bound
from pgeda.solvers.annealing import Annealer
from pgeda.solvers.exact import eliminate, plan_within_work
from pgeda.solvers.outside.solver import CP_SAT, OutsideSolver
from pgeda.solvers.progress import LocalSearch, Solution, Solving

LEAST_WORK = 1.5e9  # A second or two: a user hardly notices a wait this short.
MOST_WORK = 2e10  # Some twenty seconds: the longest wait for someone who gave no time limit.
_PATIENCE_FACTOR = 20  # Annealing goes on for so many times the work at which it last improved.
_CHEAP_ELIMINATION = 2e7  # About what setting up the annealer costs.
_CHEAP_WORK_PER_ENTRY = 100  # Reading the function cost at least this much.
_ORDER_WORK_PER_SLOT = 500  # Measured, for each variable of each scope.
_ORDER_WORK_PER_CLAUSE = 20_000  # Measured: a clause must first become tables.
_EARLY_LOOK = 4  # A longer search for an order often finds one so many times cheaper, so look again before it is due.
_RELATIVE_ROUNDING = 1e-12


class Patience(NamedTuple):
    """Annealing that no longer improves stops after at least `least` work. Any stops after `most`."""

    least: float
    most: float


def _first_guess_of_elimination(function: ADF) -> float:
    """Zero, so that an order is looked for at once, unless even that search is long."""
    terms = function.terms
    planning = _ORDER_WORK_PER_SLOT * len(terms.scope) + _ORDER_WORK_PER_CLAUSE * float(terms.is_indicator.sum())
    return planning if planning > LEAST_WORK else 0.0


def take_turns(
    annealer: LocalSearch,
    patience: Patience,
    solution: Solution,
    sums: Sums = NO_SUMS,
    *,
    may_eliminate: bool = True,
    may_go_outside: bool = True,
) -> Solving:
    """Improve `solution` step by step, until it is proved or patience runs out."""
    function = annealer.function
    solution.method = "annealing"
    solution.bound = upper_bound(function.terms)
    elimination_work = _first_guess_of_elimination(function) if may_eliminate and not sums.rows else math.inf
    cheap_work = _CHEAP_ELIMINATION + _CHEAP_WORK_PER_ENTRY * len(function.terms.values)
    improved_at = 0.0
    if sums.rows and may_go_outside and CP_SAT.is_installed and not solution.proved:
        with closing(OutsideSolver(CP_SAT, function, sums)) as solver:
            yield from solver.turn("linear", LEAST_WORK, solution)
        if solution.proved:
            return
    while solution.bound > -math.inf:
        affordable = max(cheap_work, annealer.work)
        if elimination_work <= _EARLY_LOOK * affordable:
            plan, elimination_work = plan_within_work(function, affordable)
            if plan is not None:
                try:
                    yield from eliminate(function, plan, solution)
                    return
                except TooWideError:
                    elimination_work = math.inf

        before = solution.value
        for step in annealer.round():
            yield solution.note(step, "annealing")
        if solution.value == -math.inf or solution.value > before + _RELATIVE_ROUNDING * abs(solution.value):
            improved_at = annealer.work

        worth_spending = max(patience.least, _PATIENCE_FACTOR * improved_at)
        if elimination_work < 2 * patience.least:  # A proof is near.
            worth_spending = max(worth_spending, elimination_work)
        if min(worth_spending, patience.most) < annealer.work < elimination_work:
            return


def solve(function: ADF, work: float, rng: np.random.Generator) -> Solution:
    """The best point that about so much work finds, with a bound on the maximum."""
    solution = Solution()
    for _ in take_turns(Annealer(function, rng), Patience(work, work), solution, may_go_outside=False):
        if solution.proved:
            break
        check_deadline()
    return solution
