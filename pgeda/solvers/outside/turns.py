"""When the outside libraries get their turns: each approach has a trial, and then a share of the work by what it paid.

The gap lies between the best point and a bound. An approach pays if its last turn closed a good part of the gap: by a
better point, or by the tightest bound. A trial's bound must close most of the gap that the terms' own maxima leave.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from pgeda.models.adf import ADF
from pgeda.models.sums import Sums
from pgeda.models.terms import upper_bound
from pgeda.solvers.outside.shape import Approach, Hope, approaches
from pgeda.solvers.outside.solver import CP_SAT, TOULBAR2, OutsideSolver
from pgeda.solvers.progress import Solution, Solving

_ALLOWANCE = 2e9  # Work that trials may take before annealing has earned it: enough for one on a small problem.
_SLIGHT_ALLOWANCE = 3e8  # Enough for a glance at a small problem.
# Shares, as multiples of the annealer's work.
_TRIALS_SHARE = 1.5
_PAYING_SHARE = 3.0
_IDLE_SHARE = 0.1
_MOST_OF_THE_GAP = 0.75  # On a dense QUBO, where a proof is out of reach, the first bound closes over half.
_GOOD_PART = 0.25  # Any search gains a little by polishing a point that annealing has not finished with.
_FAR_CHEAPER = 2  # A trial may go ahead of a more hopeful one that costs so many times as much.
_GROWTH = 3  # Of an approach's turns. Each starts afresh, so all before the last are lost, and should be few.


@dataclass(eq=False)
class _Entrant:
    approach: Approach
    solver: OutsideSolver
    turns: int = 0
    work: float = 0.0
    bound: float = math.inf
    earlier_bound: float = math.inf
    has_improved: bool = False

    @property
    def next_turn(self) -> float:
        return self.approach.first_turn * _GROWTH**self.turns

    @property
    def overhead(self) -> float:
        return self.approach.set_up + (0.0 if self.solver.has_started else self.approach.start)

    @property
    def cost(self) -> float:
        return self.overhead + self.next_turn


class Turns:
    """The approaches that suit a problem and are installed. Nothing is loaded before its first turn."""

    def __init__(self, function: ADF, sums: Sums) -> None:
        self.work = 0.0
        self._trial_work = 0.0
        self._function = function
        self._sums = sums
        self._solvers = {library: OutsideSolver(library, function, sums) for library in (CP_SAT, TOULBAR2)}

    @cached_property
    def _entrants(self) -> list[_Entrant]:
        suitable = approaches(self._function.terms, self._sums)
        return [_Entrant(each, self._solvers[each.library]) for each in suitable if each.library.is_installed]

    @cached_property
    def _top(self) -> float:
        return upper_bound(self._function.terms)

    def close(self) -> None:
        for solver in self._solvers.values():
            solver.close()

    def take_due(self, annealing_work: float, solution: Solution) -> Solving:
        """The turns that so much annealing has paid for."""
        for entrant in self._entrants:
            if solution.proved or entrant.solver.has_failed or not self._is_due(entrant, annealing_work, solution):
                continue
            before = solution.value
            overhead = entrant.overhead
            turn = yield from entrant.solver.turn(entrant.approach.strategy, entrant.next_turn, solution, entrant.turns)
            self.work += overhead + turn.work
            entrant.work += overhead + turn.work
            if not entrant.turns and entrant.approach.hope is not Hope.BEST:
                self._trial_work += entrant.work
            entrant.turns += 1
            entrant.earlier_bound = min(entrant.bound, self._top)
            entrant.bound = min(entrant.bound, turn.bound)
            entrant.has_improved = solution.value - before >= _GOOD_PART * (solution.bound - before)

    def _is_due(self, entrant: _Entrant, annealing_work: float, solution: Solution) -> bool:
        if not entrant.turns:
            return self._is_trial_due(entrant, annealing_work)
        if solution.value == -math.inf and entrant is self._entrants[0]:
            # There is nothing to judge by and nothing to lose, so the most hopeful goes on, and pays afterwards.
            return entrant.work <= _PAYING_SHARE * annealing_work
        share = _PAYING_SHARE if self._pays(entrant, solution) else _IDLE_SHARE
        return entrant.work + entrant.cost <= share * annealing_work

    def _is_trial_due(self, entrant: _Entrant, annealing_work: float) -> bool:
        earlier = self._entrants[: self._entrants.index(entrant)]
        waiting = [other for other in earlier if not other.turns and not other.solver.has_failed]
        if any(other.cost < _FAR_CHEAPER * entrant.cost for other in waiting):
            return False
        hope = entrant.approach.hope
        cost = entrant.overhead if hope is Hope.BEST else entrant.cost
        if hope is Hope.SLIGHT:
            return cost <= _SLIGHT_ALLOWANCE + _IDLE_SHARE * annealing_work
        return self._trial_work + cost <= _ALLOWANCE + _TRIALS_SHARE * annealing_work

    def _pays(self, entrant: _Entrant, solution: Solution) -> bool:
        needed = _MOST_OF_THE_GAP if entrant.turns == 1 else _GOOD_PART
        has_closed_gap = entrant.earlier_bound - entrant.bound >= needed * (entrant.earlier_bound - solution.value)
        return entrant.has_improved or (has_closed_gap and entrant.bound <= solution.bound)
