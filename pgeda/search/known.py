"""Maximizing a known ADF: by elimination where that is cheap, and otherwise by annealing."""

import math
from dataclasses import dataclass

import numpy as np

from pgeda._core.checks import real_number, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MEMORY_LIMIT
from pgeda.inference.exact.boltzmann import forced_states
from pgeda.inference.exact.elimination import Elimination, TooWideError, free_sets
from pgeda.inference.exact.orders import best_tree
from pgeda.models.adf import ADF, Boltzmann
from pgeda.models.chains import tables_only
from pgeda.models.terms import evaluate, finite_ranges, upper_bound
from pgeda.search.annealing import Annealer
from pgeda.search.task import Batch, Search, Steps, Task

# Work is in table look-ups, about a nanosecond each.
_CHEAP_ELIMINATION = 2e7
_LEAST_PATIENCE, _MOST_WORK = 1.5e9, 2e10
_PATIENCE_FACTOR = 20


def stated_beta(function: ADF) -> float:
    """A beta at which the distribution gathers at the maximum, and no weight of a factor underflows."""
    return 20 / max(float(finite_ranges(function.terms).max(initial=0)), 1e-300) if function.terms.values.any() else 1.0


def _known(task: Task, name: str) -> ADF:
    if task.known is None:
        raise InputError(f"{name} needs an ADF or a pgmpy model, not a black box")
    return task.known


def _eliminate(task: Task, function: ADF, plan: Elimination) -> Search:
    for outcome in plan.maximum_in_stages(plan.terms.values):
        if outcome is None:
            yield task.pause()
            continue
        point = outcome[1][: function.n, None].astype(function.variables.dtype)
    task.method = "exact"
    task.bound = float(evaluate(function.terms, point)[0])
    if task.bound == -math.inf:
        task.best_point = None
        return "infeasible"
    yield Batch(point, Boltzmann(function, stated_beta(function)))
    return "proved"


@dataclass(frozen=True)
class ExactSearch:
    """Variable elimination, which proves the maximum. It refuses a problem that needs over `memory_limit` bytes."""

    memory_limit: float = MEMORY_LIMIT

    def search(self, task: Task) -> Search:
        task.method, function = "exact", _known(task, "the exact algorithm")
        expanded = tables_only(function)
        limit = real_number("memory_limit", self.memory_limit, 0)
        return (yield from _eliminate(task, function, Elimination(expanded.terms, forced_states(expanded), limit)))


def _affordable_plan(function: ADF, entries: float) -> tuple[Elimination | None, float]:
    """A plan of at most so many entries if one is found, and the entries of the best one."""
    expanded = tables_only(function)
    fixed = forced_states(expanded)
    tree = best_tree(free_sets(expanded.terms, fixed), entries)
    if tree is None or tree.entries > entries:
        return None, math.inf if tree is None else tree.entries
    return Elimination(expanded.terms, fixed, tree=tree), tree.entries


@dataclass(frozen=True)
class Annealing:
    """Population annealing of a known ADF, with SDS constant `c`. Each round is slower than the last.

    With `eliminate`, exact elimination takes over as soon as it costs no more than the annealing has.
    """

    population: int = 64
    c: float = 1.0
    eliminate: bool = False

    def __post_init__(self) -> None:
        whole_number("population", self.population, 2)
        real_number("c", self.c, 1e-3)

    def search(self, task: Task) -> Search:
        patience = math.inf if task.max_seconds is not None else 1 if task.target is None else 2
        return self.search_for(task, patience * _LEAST_PATIENCE, patience * _MOST_WORK)

    def search_for(self, task: Task, least_work: float, most_work: float) -> Search:
        function = _known(task, "annealing")
        task.method, task.bound, task.population = "annealing", upper_bound(function.terms), self.population
        if task.bound == -math.inf:
            return "infeasible"
        annealer, improved_at = None, 0.0
        # Finding an order is work too, most of all where clauses must first become tables.
        planning = 500.0 * len(function.terms.scope) + 20_000.0 * function.terms.is_indicator.sum()
        elimination_work = (planning if planning > _LEAST_PATIENCE else 0.0) if self.eliminate else math.inf
        while True:
            affordable = max(_CHEAP_ELIMINATION + 100 * len(function.terms.values), annealer.work if annealer else 0)
            # A longer search for an order often finds one many times cheaper, so look again before it is due.
            if elimination_work <= 4 * affordable:
                plan, elimination_work = _affordable_plan(function, affordable)
                try:
                    if plan is not None:
                        return (yield from _eliminate(task, function, plan))
                except TooWideError:
                    elimination_work = math.inf
            annealer, best_before = annealer or Annealer(function, self.population, self.c), task.best_value
            yield from annealer.round(task)
            if task.best_value > best_before + 1e-12 * abs(task.best_value) or task.best_value == -math.inf:
                improved_at = annealer.work
            patience = max(
                least_work, _PATIENCE_FACTOR * improved_at, elimination_work * (elimination_work < least_work * 2)
            )
            if annealer.work > min(patience, most_work) and not elimination_work <= annealer.work:
                return "stalled"


def optimum_of(function: ADF, task: Task, work: float) -> Steps[tuple[np.ndarray, Boltzmann, bool]]:
    """The best point found for a model of the objective, its distribution, and whether it is the model's maximum."""
    inner, model = Task(function.variables, function, task.rng), Boltzmann(function)
    search, values = Annealing(eliminate=True).search_for(inner, work, work), None
    while inner.best_value < inner.bound:
        try:
            batch = search.send(values)  # type: ignore[arg-type]
        except StopIteration:
            break
        inner.note(batch.points, values := evaluate(function.terms, batch.points))
        model = batch.model or model
        yield task.pause()
    assert inner.best_point is not None
    return inner.best_point, model, inner.best_value >= inner.bound
