"""The maximum by variable elimination, which proves it."""

import math
from typing import NamedTuple

from pgeda.inference.exact.boltzmann import forced_states
from pgeda.inference.exact.elimination import Elimination, free_sets
from pgeda.inference.exact.orders import best_tree
from pgeda.models.adf import ADF
from pgeda.models.chains import tables_only
from pgeda.models.terms import finite_ranges
from pgeda.solvers.progress import Solution, Solving, Step

# At this beta times the widest term's range, the distribution gathers at the maximum and no weight underflows.
_COLD = 20


class Plan(NamedTuple):
    """`elimination` is None if the best order found, which has `entries` table entries, is too dear."""

    elimination: Elimination | None
    entries: float


def plan_within_memory(function: ADF, memory_limit: float) -> Elimination:
    expanded = tables_only(function)
    return Elimination(expanded.terms, forced_states(expanded), memory_limit)


def plan_within_work(function: ADF, most_entries: float) -> Plan:
    expanded = tables_only(function)
    fixed = forced_states(expanded)
    tree = best_tree(free_sets(expanded.terms, fixed), most_entries)
    if tree is None:
        return Plan(None, math.inf)
    if tree.entries > most_entries:
        return Plan(None, tree.entries)
    return Plan(Elimination(expanded.terms, fixed, tree=tree), tree.entries)


def _cold_beta(function: ADF) -> float:
    widest = float(finite_ranges(function.terms).max(initial=0))
    return _COLD / widest if widest > 1e-300 else 1.0


def eliminate(function: ADF, plan: Elimination, solution: Solution) -> Solving:
    """One step, to the maximum, or none if every point is forbidden."""
    _, states = plan.maximum(plan.terms.values)
    point = states[: function.n, None].astype(function.variables.dtype)
    values = function.evaluate(point)
    solution.method = "exact"
    solution.bound = float(values[0])
    if solution.bound > -math.inf:
        yield solution.note(Step(point, values, _cold_beta(function)), "exact")
