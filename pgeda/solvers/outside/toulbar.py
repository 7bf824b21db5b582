"""Costs as a cost function network of toulbar2, whose branch and bound moves costs between tables for its bounds.

This uses the compiled module itself. Its wrapper, `CFN`, rounds costs again and would start MPI if that is installed.
"""

import math
from collections import Counter
from itertools import product

import numpy as np
from pytoulbar2 import pytb2

from pgeda.solvers.outside.messages import FORBIDDEN, Costs, Outcome, Request, Term

_NODES_PER_BACKTRACK = 2.5  # Measured. toulbar2 can limit only its backtracks.
_LARGEST_FULL_TABLE = 3  # In variables. Wider terms are lists of the assignments whose cost is not the usual one.


class Search:
    """Each turn builds the network anew, since a search changes it, and a better point to beat shrinks it."""

    def __init__(self, costs: Costs) -> None:
        self._costs = costs
        self._sizes = costs.cardinalities.tolist()

    def run(self, request: Request) -> Outcome:
        costs = self._costs
        pytb2.reinit()
        option = pytb2.option
        option.verbose = -1
        option.showSolutions = 1  # It prints each point as a line of states, which is just how points are sent.
        option.seed = request.seed
        option.vac = 0  # No limit of work stops virtual arc consistency, and on random tables it takes very long.
        option.backtrackLimit = math.ceil(request.work / (_NODES_PER_BACKTRACK * request.work_per_node))
        solver = pytb2.Solver()
        pytb2.check()

        # Only points that cost less than the ceiling are looked for. The start is no hint: a poor one misleads it.
        ceiling = request.start_cost
        if ceiling is None:
            ceiling = int(np.maximum.reduceat(costs.values, costs.table_start[:-1]).sum()) + 1
        none_cheaper = math.inf if request.start_cost is None else ceiling
        if ceiling == 0:
            return Outcome(0, True, 0.0)
        try:
            self._build(solver.wcsp, ceiling)
        except pytb2.Contradiction:
            return Outcome(none_cheaper, True, 0.0)
        has_found = solver.solve()
        work = solver.getNbNodes() * request.work_per_node
        best = solver.wcsp.getSolutionCost() if has_found else none_cheaper
        # A search that was cut short returns as any other does. Either of these signs shows it.
        if option.limited or solver.getNbBacktracks() > option.backtrackLimit:
            return Outcome(min(math.floor(solver.getDDualBound()), best), False, work)
        return Outcome(best, True, work)

    def _build(self, network: pytb2.WCSP, ceiling: int) -> None:
        for variable, size in enumerate(self._sizes):
            network.makeEnumeratedVariable(f"x{variable}", 0, size - 1)
        network.updateUb(ceiling)
        values = self._costs.values
        capped = self._costs._replace(values=np.where(values == FORBIDDEN, ceiling, np.minimum(values, ceiling)))
        terms = [self._without_constants(*term) for term in capped.terms() if any(term[2])]
        # Terms of one variable come last, so that none is down to a single state while wider terms are posted.
        for scope, states, costs in sorted(terms, key=lambda term: len(term[0]) <= 1):
            if not scope:
                network.increaseLb(costs[-1])
            elif len(scope) > _LARGEST_FULL_TABLE:
                self._post_list(network, scope, states, costs)
            else:
                self._post_table(network, scope, states, costs)
        network.sortConstraints()

    def _without_constants(self, scope: list[int], states: list[int] | None, costs: list[int]) -> Term:
        """The term without its variables of a single state, with which toulbar2 can crash or go wrong."""
        kept = [slot for slot, variable in enumerate(scope) if self._sizes[variable] > 1]
        return [scope[slot] for slot in kept], None if states is None else [states[slot] for slot in kept], costs

    def _post_table(self, network: pytb2.WCSP, scope: list[int], states: list[int] | None, costs: list[int]) -> None:
        if states is not None:
            table = np.full([self._sizes[variable] for variable in scope], costs[0])
            table[tuple(states)] = costs[1]
            costs = table.ravel().tolist()
        posts = {1: network.postUnaryConstraint, 2: network.postBinaryConstraint, 3: network.postTernaryConstraint}
        posts[len(scope)](*scope, costs)

    def _post_list(self, network: pytb2.WCSP, scope: list[int], states: list[int] | None, costs: list[int]) -> None:
        if states is None:
            usual = Counter(costs).most_common(1)[0][0]
            assignments = product(*(range(self._sizes[variable]) for variable in scope))
            listed = [(list(assignment), cost) for assignment, cost in zip(assignments, costs) if cost != usual]
        else:
            usual = costs[0]
            listed = [(states, costs[1])]
        term = network.postNaryConstraintBegin(scope, usual, len(listed))
        for assignment, cost in listed:
            network.postNaryConstraintTuple(term, assignment, cost)
        network.postNaryConstraintEnd(term)
