"""The choice among the solvers of a known function.

Annealing sets the pace, and each other solver steps in when annealing has done enough work to pay for it:

1. Elimination, as soon as it costs no more than all that has been spent. It is out if there are sums to keep.
2. After a short annealing, those of CP-SAT and toulbar2 that suit the problem's shape (`outside/shape.py`), in
   turns that grow while they pay (`outside/turns.py`).

All share one `Solution`, so each starts from the best point so far, and any one's bound can prove another's point.
Work is counted in table look-ups, about a nanosecond each, and not in seconds, so that a seed repeats a run.
"""

import math
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda.models.adf import ADF
from pgeda.models.sums import NO_SUMS, Sums
from pgeda.models.terms import upper_bound
from pgeda.solvers.exact import Eliminator
from pgeda.solvers.outside.turns import Turns
from pgeda.solvers.progress import LocalSearch, Solution, Solving

LEAST_WORK = 1.5e9  # A second or two: a user hardly notices a wait this short.
MOST_WORK = 2e10  # Some twenty seconds: the longest wait for someone who gave no time limit.
_PATIENCE_FACTOR = 20  # Annealing goes on for so many times the work at which it last improved.
_SHORT_ANNEALING = 1e8  # Less than it costs to load a library, which what is settled so soon never needs.
_RELATIVE_ROUNDING = 1e-12


class Patience(NamedTuple):
    """Annealing that no longer improves stops after at least `least` work. All solvers together stop after `most`.

    If it `trusts_agreement`, annealing stops sooner once its runs confirm each other. The others lose no turn by that.
    """

    least: float
    most: float
    trusts_agreement: bool = False


def new_annealer(function: ADF, rng: np.random.Generator, **settings: Any) -> LocalSearch:
    """The annealer is imported here, because a small problem is eliminated before it is needed."""
    from pgeda.solvers.annealing import Annealer

    return Annealer(function, rng, **settings)


def _worth_spending(patience: Patience, improved_at: float, eliminator: Eliminator) -> float:
    """The work after which annealing stops, unless it improves again."""
    work = max(patience.least, _PATIENCE_FACTOR * improved_at)
    is_proof_near = eliminator.work < 2 * patience.least
    return max(work, eliminator.work) if is_proof_near else work


def _last_turns(annealing_work: float, eliminator: Eliminator, outside: Turns | None, solution: Solution) -> Solving:
    """The chances of a proof that so much annealing would have paid for, without that annealing."""
    while outside is not None and not solution.proved:
        before = outside.work
        yield from outside.take_due(min(annealing_work, eliminator.work), solution)
        if outside.work == before:
            break
    if not solution.proved:
        yield from eliminator.take_due(annealing_work, solution)


def take_turns(
    function: ADF,
    start_annealer: Callable[[], LocalSearch],
    patience: Patience,
    solution: Solution,
    sums: Sums = NO_SUMS,
    *,
    may_eliminate: bool = True,
    may_go_outside: bool = True,
) -> Solving:
    """Improve `solution` step by step, until it is proved or patience runs out. The annealer must respect `sums`."""
    solution.method = solution.method or "annealing"
    solution.tighten(upper_bound(function.terms))
    eliminator = Eliminator(function, is_allowed=may_eliminate and not sums.rows)
    if not solution.proved:
        yield from eliminator.take_due(0, solution)
    if solution.proved:
        return

    annealer = start_annealer()
    improved_at = 0.0
    with closing(Turns(function, sums)) as outside:
        while not solution.proved:
            before = solution.value
            for step in annealer.round():
                yield solution.note(step)
                if may_go_outside and annealer.work >= _SHORT_ANNEALING:
                    yield from outside.take_due(annealer.work, solution)
                if solution.proved:
                    return
            is_settled = patience.trusts_agreement and annealer.is_confirmed
            if is_settled:
                spared = min(_worth_spending(patience, improved_at, eliminator), patience.most)
                yield from _last_turns(spared, eliminator, outside if may_go_outside else None, solution)
            if solution.value == -math.inf or solution.value > before + _RELATIVE_ROUNDING * abs(solution.value):
                improved_at = annealer.work
                if solution.method != "annealing":
                    assert solution.x is not None
                    annealer.offer(solution.x)
            elif is_settled:
                return

            spent = annealer.work + outside.work
            worth_spending = _worth_spending(patience, improved_at, eliminator)
            if (annealer.work > worth_spending or spent > patience.most) and spent < eliminator.work:
                return
            if not solution.proved:
                yield from eliminator.take_due(spent, solution)


def solve(function: ADF, work: float, rng: np.random.Generator) -> Solution:
    """The best point that about so much work finds, with a bound on the maximum.

    It serves functions that are still being discovered, which change too often to be worth a library's start,
    or on a small function the kernels of further kinds of move.
    """
    solution = Solution()
    start_annealer = partial(new_annealer, function, rng, is_thrifty=True)
    for _ in take_turns(function, start_annealer, Patience(work, work), solution, may_go_outside=False):
        check_deadline()
    return solution
