"""All the constraints of a run, in the three forms that a search needs: sums, forbidding terms, and predicates."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from pgeda._core.errors import InputError
from pgeda._core.limits import check_limit
from pgeda._core.pacing import interruptible, slices
from pgeda.models.adf import ADF, adf_over
from pgeda.models.constraints import MOST_LITERALS, AllDifferent, Count, Linear
from pgeda.models.running_sums import with_running_sums
from pgeda.models.space import Points, Space
from pgeda.models.sums import Sums
from pgeda.models.terms import Terms, evaluate, join_terms, scale_terms, select_terms, terms_with_zeros
from pgeda.models.variables import Variables

Predicate: TypeAlias = Callable[[Any], bool]
Constraint: TypeAlias = Linear | Count | AllDifferent | ADF | Predicate
Constraints: TypeAlias = Iterable[Constraint] | Constraint | None

LARGEST_TABULATED = 4096  # Points. In a space this small a predicate is asked once for each, and becomes a table.
_LARGEST_TABULATED_IF_KNOWN = 2**16  # There the table also allows a proof.
LARGEST_LISTED = 2**20
_POINTS_AT_ONCE = 4096


def _forbidding_part(function: ADF, space: Space) -> Terms:
    """Zeros and -inf, over the space's variables. Those of the function are matched by name, or else by position."""
    own = function.variables
    variables = space.variables
    by_name = own.given_names is not None
    positions = [variables.index(name if by_name else position) for position, name in enumerate(own.names)]
    states = [space.values(position) for position in positions]
    if own.given_states is not None:
        function = function.aligned(Variables([len(values) for values in states], own.names, states))
    for name, size, values in zip(own.names, function.cardinalities, states):
        if size != len(values):
            raise InputError(f"{name!r} has {len(values)} states, but {size} in a constraint")
    forbidding = select_terms(function.terms, terms_with_zeros(function.terms))
    if not len(forbidding.values) and function.terms.constant > -math.inf:
        raise InputError(f"the constraint {function!r} forbids nothing: give the assignments to forbid the value -inf")
    return scale_terms(forbidding, 0.0)._replace(
        cardinalities=variables.cardinalities,
        scope=np.array(positions, np.int64)[forbidding.scope],
        constant=-math.inf if function.terms.constant == -math.inf else 0.0,
    )


class FeasibleSet:
    """The points of a space that meet all constraints."""

    def __init__(self, space: Space, constraints: list[Constraint], is_known: bool = False) -> None:
        self.space = space
        self.predicates: list[Predicate] = []
        self._linear: dict[int, Linear] = {}  # By row.
        forbidding = [adf_over(space.variables, [], []).terms]
        rows = []
        row_count = 0
        for constraint in constraints:
            if isinstance(constraint, Linear | Count | AllDifferent):
                if isinstance(constraint, Linear):
                    self._linear[row_count] = constraint
                rows.append(constraint._sums(space))
                row_count += rows[-1].rows
            elif isinstance(constraint, ADF):
                forbidding.append(_forbidding_part(constraint, space))
            elif callable(constraint) and not isinstance(constraint, type):
                self.predicates.append(constraint)
            else:
                raise TypeError(
                    f"a constraint is a Linear, Count or AllDifferent, an ADF or a function to bool, not {constraint!r}"
                )
        check_limit("states in all constraints", sum(len(row.weight) for row in rows), MOST_LITERALS)
        self.sums = Sums.joined(rows)
        self.forbidding = join_terms(*forbidding)
        self._stated = (self.forbidding, self.predicates)
        if self.predicates and space.size <= (_LARGEST_TABULATED_IF_KNOWN if is_known else LARGEST_TABULATED):
            self._tabulate_predicates()

    @classmethod
    def of(cls, space: Space, constraints: Constraints, is_known: bool = False) -> FeasibleSet | None:
        """None if there is no constraint. `is_known` is about the function."""
        if constraints is None:
            return None
        is_single = isinstance(constraints, ADF | str) or not isinstance(constraints, Iterable)
        listed: list[Any] = [constraints] if is_single else list(constraints)  # type: ignore[arg-type]
        return cls(space, listed, is_known) if listed else None

    def _tabulate_predicates(self) -> None:
        variables = self.space.variables
        scope = np.flatnonzero(variables.cardinalities > 1).tolist() or [0]
        table = np.where(self.allows(self.space.all_points()), 0.0, -np.inf)
        own = adf_over(variables, [scope], [table.reshape(variables.cardinalities[scope], order="F")])
        self.forbidding = join_terms(self.forbidding, own.terms)
        self.predicates = []

    def allows(self, points: np.ndarray) -> np.ndarray:
        """For each point of a population."""
        return self._also_meet(self.sums.hold(points), Points(points), self.forbidding, self.predicates)

    def allows_given(self, points: Points) -> np.ndarray:
        """The same for a user's points. `Linear` and the predicates judge a value off its grid as it is."""
        if points.off_grid is None:
            return self.allows(points.states)
        totals = self.sums.totals(points.states)
        for row, constraint in self._linear.items():
            weights = constraint._by_position(self.space)
            for position, values in enumerate(points.off_grid):
                for variable, value in (values or {}).items():
                    step = self.space.values(variable)[points.states[variable, position]]
                    totals[row, position] += weights.get(variable, 0.0) * (value - step)
        return self._also_meet(self.sums.are_met_by(totals), points, *self._stated)

    def _also_meet(
        self, is_allowed: np.ndarray, points: Points, forbidding: Terms, predicates: list[Predicate]
    ) -> np.ndarray:
        """A predicate sees only the points that meet all before it."""
        if len(forbidding.values) or forbidding.constant:
            is_allowed &= evaluate(forbidding, points.states) > -np.inf
        for predicate in predicates:
            candidates = np.flatnonzero(is_allowed)
            for part in slices(len(candidates), _POINTS_AT_ONCE):
                arguments = self.space.arguments(points.part(candidates[part]))
                is_allowed[candidates[part]] = [_verdict(predicate, point) for point in interruptible(arguments)]
        return is_allowed

    @cached_property
    def listed(self) -> np.ndarray:
        """All feasible points, of a space no larger than LARGEST_LISTED."""
        points = self.space.all_points()
        return np.ascontiguousarray(points[:, self.allows(points)])

    def restricted(self, function: ADF) -> ADF:
        """A function of the same variables, with the forbidding terms."""
        restricted = ADF.from_terms(function.variables, join_terms(function.terms, self.forbidding))
        restricted.convention = function.convention
        return restricted

    def as_factors(self, function: ADF) -> ADF:
        """The same with the sums too, for which it gains auxiliary variables."""
        return with_running_sums(self.restricted(function), self.sums)


def _verdict(predicate: Predicate, point: object) -> bool:
    answer = predicate(point)
    if not isinstance(answer, bool | np.bool_):
        name = getattr(predicate, "__name__", predicate)
        raise InputError(f"the constraint {name} must return True or False, but gave {answer!r} at {point}")
    return bool(answer)
