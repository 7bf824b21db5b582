"""Costs as a model of OR-Tools CP-SAT: a Boolean for each state, clauses for the terms, and the rows as they are."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from ortools.sat.python import cp_model

from pgeda.solvers.outside.messages import FORBIDDEN, Costs, Outcome, Request, Row, send_point

_WORK_PER_DETERMINISTIC_SECOND = 1e9  # Measured: CP-SAT's own unit takes from 0.4 to 2.5 seconds.
# The full presolve would take most of a short turn.
_LIGHT_PRESOLVE = {"max_presolve_iterations": 1, "cp_model_probing_level": 0, "symmetry_level": 0}
_STRATEGIES: dict[str, dict[str, Any]] = {
    # Raises the bound by sets of terms that cannot all be at their best. It suits clauses of which few must break.
    "cores": {"optimize_with_core": True, "linearization_level": 0, **_LIGHT_PRESOLVE},
    # Branch and cut with every clause in the linear relaxation from the start. It suits deterministic tables.
    "relaxation": {"linearization_level": 2, "add_lp_constraints_lazily": False, **_LIGHT_PRESOLVE},
    "default": {},
}


class Search:
    """A literal is the number of a Boolean, or ~number for its negation, as in CP-SAT's own model format."""

    def __init__(self, costs: Costs) -> None:
        self.model = cp_model.CpModel()
        self._proto = self.model.proto
        self._objective: Counter[int] = Counter()
        self._offset = 0
        self._literals = [self._state_literals(size) for size in costs.cardinalities.tolist()]
        for scope, states, values in costs.terms():
            if states is None:
                self._add_table(scope, values)
            else:
                self._add_indicator([self._literals[v][state] for v, state in zip(scope, states)], *values)
        for row in costs.rows:
            self._add_row(row)
        weights, constant = _over_booleans(self._objective)
        self._offset += constant
        if weights:
            self._proto.objective.vars.extend(list(weights))
            self._proto.objective.coeffs.extend(list(weights.values()))

    def _boolean(self) -> int:
        self._proto.variables.add().domain.extend([0, 1])
        return len(self._proto.variables) - 1

    def _state_literals(self, size: int) -> list[int]:
        if size == 2:
            boolean = self._boolean()
            return [~boolean, boolean]
        literals = [self._boolean() for _ in range(size)]
        self._proto.constraints.add().exactly_one.literals.extend(literals)
        return literals

    def _clause(self, literals: list[int]) -> None:
        self._proto.constraints.add().bool_or.literals.extend(literals)

    def _charge(self, literals: Sequence[int], cost: int) -> None:
        """Add a cost of either sign for the points at which all the literals hold."""
        if len(literals) == 1:
            self._objective[literals[0]] += cost
            return
        # Only the direction that the search would rather escape needs a clause.
        holds = self._boolean()
        self._objective[holds] += cost
        if cost > 0:
            self._clause([holds, *(~literal for literal in literals)])
        else:
            for literal in literals:
                self._clause([~holds, literal])

    def _add_indicator(self, literals: list[int], otherwise: int, matched: int) -> None:
        if matched == FORBIDDEN:
            self._clause([~literal for literal in literals])
        elif otherwise == FORBIDDEN:
            for literal in literals:
                self._clause([literal])
        elif matched != otherwise:
            self._offset += otherwise
            self._charge(literals, matched - otherwise)

    def _add_table(self, scope: list[int], costs: list[int]) -> None:
        """The commonest cost is paid anyway, so that a sparse table needs few Booleans."""
        counts = Counter(cost for cost in costs if cost != FORBIDDEN)
        usual = 0 if len(scope) == 1 else max(sorted(counts), key=counts.__getitem__)
        self._offset += usual
        for literals, cost in zip(product(*(self._literals[variable] for variable in scope)), costs):
            if cost == FORBIDDEN:
                self._clause([~literal for literal in literals])
            elif cost != usual:
                self._charge(literals, cost - usual)

    def _add_row(self, row: Row) -> None:
        literals = [self._literals[variable][state] for variable, state in zip(row.variables, row.states)]
        weights, constant = _over_booleans(dict(zip(literals, row.weights)))
        if row.lower > row.upper:
            self._clause([])
            return
        linear = self._proto.constraints.add().linear
        linear.vars.extend(list(weights))
        linear.coeffs.extend(list(weights.values()))
        linear.domain.extend([row.lower - constant, row.upper - constant])

    def _hint(self, point: np.ndarray) -> None:
        chosen = [literals[state] for literals, state in zip(self._literals, point.tolist())]
        self._proto.solution_hint.vars.extend([max(literal, ~literal) for literal in chosen])
        self._proto.solution_hint.values.extend([int(literal >= 0) for literal in chosen])

    def point(self, booleans: Sequence[int]) -> list[int]:
        values = list(booleans)
        return [
            values[literals[1]] if len(literals) == 2 else values.index(1, literals[0]) - literals[0]
            for literals in self._literals
        ]

    def run(self, request: Request) -> Outcome:
        solver = cp_model.CpSolver()
        solver.parameters.num_workers = 1
        solver.parameters.random_seed = request.seed
        solver.parameters.max_deterministic_time = request.work / _WORK_PER_DETERMINISTIC_SECOND
        solver.parameters.absolute_gap_limit = 0
        # In OR-Tools 9.15 this part of the presolve can lose the optimum of rows with large weights.
        solver.parameters.presolve_inclusion_work_limit = 0
        for name, value in _STRATEGIES[request.strategy].items():
            setattr(solver.parameters, name, value)
        self.model.clear_hints()
        if request.start is not None:
            self._hint(request.start)
        bounds = [-self._offset]
        solver.best_bound_callback = lambda bound: bounds.append(math.floor(bound))
        status = solver.solve(self.model, _Listener(lambda booleans: send_point(self.point(booleans))))
        if status == cp_model.MODEL_INVALID:
            raise ValueError(self.model.validate())
        response = solver.response_proto
        work = response.deterministic_time * _WORK_PER_DETERMINISTIC_SECOND
        if status == cp_model.INFEASIBLE:
            return Outcome(math.inf, True, work)
        if status == cp_model.UNKNOWN:  # The response's bound may then be a field that was never set.
            return Outcome(max(bounds) + self._offset, False, work)
        send_point(self.point(response.solution))
        return Outcome(response.inner_objective_lower_bound + self._offset, status == cp_model.OPTIMAL, work)


class _Listener(cp_model.CpSolverSolutionCallback):
    def __init__(self, listen: Callable[[Sequence[int]], None]) -> None:
        super().__init__()
        self._listen = listen

    def on_solution_callback(self) -> None:
        self._listen(self.response_proto.solution)


def _over_booleans(weight_of_literal: dict[int, int]) -> tuple[dict[int, int], int]:
    """A weighted sum of literals as one of Booleans, and a constant."""
    weights: Counter[int] = Counter()
    constant = 0
    for literal, weight in weight_of_literal.items():
        if literal >= 0:
            weights[literal] += weight
        else:
            weights[~literal] -= weight
            constant += weight
    return {boolean: weight for boolean, weight in weights.items() if weight}, constant
