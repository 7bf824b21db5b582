"""Canonical factors, Markov blankets and the Hammersley-Clifford theorem (section 5 of Mühlenbein's paper)."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pgeda._core.checks import one_of, real_number, require_distinct, whole_number
from pgeda._core.compiled import kernel
from pgeda._core.errors import InputError, TooLargeError
from pgeda._core.limits import check_limit
from pgeda._core.sets import parts_of
from pgeda.inference.exact.boltzmann import Exact
from pgeda.inference.exact.enumeration import Enumeration
from pgeda.interop.coerce import as_adf
from pgeda.learning.counts.sample import Bits, Sample
from pgeda.learning.counts.scores import MOST_PARENTS, Scorer, family_score, scorer
from pgeda.models.adf import ADF, over
from pgeda.models.frames import is_frame
from pgeda.models.terms import evaluate

if TYPE_CHECKING:
    from pgmpy.factors.discrete import DiscreteFactor

_LARGEST_FACTOR = 2**16
_MOST_LISTED_POINTS = 2**18
_MOST_SETS, _MOST_SECONDS = 10**7, 600.0
_SETS_PER_CALL = 2048


@kernel
def _last_given_rest(bits: Bits, scoring: Scorer, sets: np.ndarray, nothing: np.ndarray, scores: np.ndarray) -> None:
    for row in range(len(sets)):
        scores[row] = family_score(bits, scoring, sets[row, -1], sets[row, :-1], nothing)


class Source:
    """A table or a distribution, as the frequencies or probabilities that canonical factors are made of."""

    def __init__(self, source: Any, prior: float = 0.5) -> None:
        self.prior = real_number("prior", prior, 0)
        self.function: ADF | None = None
        self.sample: Sample | None = None
        if isinstance(source, Sample) or is_frame(source):
            self.sample = source if isinstance(source, Sample) else Sample.of_frame(source)
            self.variables = self.sample.variables
        else:
            self.function = as_adf(source)
            self.variables = self.function.variables

    def positions(self, scope: Sequence[Hashable]) -> list[int]:
        positions = [
            self.variables.index(variable) for variable in ([scope] if isinstance(scope, str | int) else scope)
        ]
        require_distinct("the variables of a scope", positions)
        return positions

    def base(self, base: Any) -> np.ndarray:
        """State indices from states in order or by name. By default, a table's commonest and else the first."""
        n = len(self.variables)
        if base is None:
            return (
                np.zeros(n, np.int64)
                if self.sample is None
                else np.array([np.bincount(row).argmax() for row in self.sample.points])
            )
        if not isinstance(base, Mapping) and len(base) != n:
            raise InputError(f"the base assignment has {len(base)} states for {n} variables")
        states = self.variables.fixed_states(
            base if isinstance(base, Mapping) else dict(zip(self.variables.names, base))
        )
        if states.min() < 0:
            raise InputError(f"the base assignment has no state for {self.variables.names[states.argmin()]!r}")
        return states

    def _log_conditional(self, scope: list[int], base: np.ndarray, blanket: list[int]) -> np.ndarray:
        """ln p(scope | the blanket at its base states), up to a constant."""
        shape = self.variables.cardinalities[scope].tolist()
        check_limit("entries in a canonical factor", math.prod(shape), _LARGEST_FACTOR)
        if self.sample is not None:
            points = self.sample.points
            matching = points[scope][:, (points[blanket] == base[blanket, None].astype(points.dtype)).all(axis=0)]
            weights = (
                np.bincount(np.ravel_multi_index(matching, shape), minlength=math.prod(shape)).reshape(shape)
                + self.prior
            )
        elif self.true_blanket(scope) <= set(blanket):
            points = np.repeat(base[:, None].astype(self.variables.dtype), math.prod(shape), axis=1)
            points[scope] = np.indices(shape).reshape(len(scope), -1)
            return evaluate(self.function.terms, points).reshape(shape)  # type: ignore[union-attr]
        else:
            names, states = self.variables.names, self.variables.states
            exact = Exact(self.function, evidence={names[v]: states[v][base[v]] for v in blanket})
            (weights,) = exact.joint_marginals([[names[variable] for variable in scope]])
        with np.errstate(divide="ignore"):
            return np.log(weights)

    def true_blanket(self, scope: Sequence[int]) -> set[int]:
        """The Markov blanket by equation 37."""
        own = set(scope)
        return {variable for term in self.function.scopes if own.intersection(term) for variable in term} - own  # type: ignore[union-attr]

    def log_factor(self, scope: list[int], base: np.ndarray, blanket: list[int] | None) -> np.ndarray:
        """The logarithm of equation 41, or without a blanket of equation 38."""
        blanket = [v for v in range(len(base)) if v not in scope] if blanket is None else blanket
        if shared := set(scope) & set(blanket):
            raise InputError(f"{self.variables.names[min(shared)]!r} is in both the scope and the blanket")
        logs = self._log_conditional(scope, base, blanket)
        if logs.min() == -np.inf:
            names = [self.variables.names[variable] for variable in scope]
            raise InputError(f"canonical factors need positive probabilities, but an assignment of {names} has none")
        for axis, variable in enumerate(scope):  # The alternating sum over subsets is a difference along each axis.
            logs = logs - logs.take([base[variable]], axis)
        return logs

    @cached_property
    def _weighted(self) -> Sample | None:
        """The table; or every point with its probability, if there are few enough."""
        if self.function is None or np.log2(sizes := self.variables.cardinalities).sum() > math.log2(
            _MOST_LISTED_POINTS
        ):
            return self.sample
        probabilities = Enumeration(self.function).probabilities
        points = np.indices(sizes.tolist(), self.variables.dtype).reshape(len(sizes), -1)
        return Sample(self.variables, points, probabilities * len(probabilities))

    def seconds_per_entropy(self, size: int) -> float:
        if self._weighted is None:
            return 2e-3 + 2e-5 * len(self.variables)
        rows = len(self._weighted)
        cells = min(float(np.exp(np.log(self.variables.cardinalities).mean() * size)), rows * size)
        return 5e-7 + cells * (2e-8 + rows * 6e-12) + (3e-9 * rows if self.function is not None else 0)

    def _entropies(self, sets: np.ndarray, without_last: np.ndarray) -> np.ndarray:
        if (sample := self._weighted) is None:
            exact, names = Exact(self.function), self.variables.names
            joints = (exact.joint_marginals([[names[v] for v in members]])[0] for members in sets)
            return np.array([-joint[joint > 0] @ np.log(joint[joint > 0]) for joint in joints])
        scoring, scores = scorer(sample, "bic", 0.0), np.empty(len(sets))
        for first in range(0, len(sets), _SETS_PER_CALL):
            part = slice(first, first + _SETS_PER_CALL)
            _last_given_rest(sample.bits, scoring, sets[part].astype(np.int64), np.zeros(0), scores[part])
        return without_last - scores / len(sample)

    def entropy_tables(
        self, pool: Sequence[int], largest: int, given: Sequence[int] = ()
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each size from 0: all sets of positions in `pool`, in colexicographic order, and H(given, set)."""
        sets, entropies = np.zeros((1, 0), np.int16), np.zeros(1)
        for count in range(len(given)):
            entropies = self._entropies(np.array([given[: count + 1]]), entropies)
        yield sets, entropies
        for size in range(1, largest + 1):
            counts = [math.comb(last, size - 1) for last in range(len(pool))]
            shorter = np.concatenate([np.arange(count) for count in counts])
            sets = np.column_stack([sets[shorter], np.repeat(np.arange(len(pool), dtype=np.int16), counts)])
            members = np.column_stack(
                [np.tile(np.array(given, np.int32), (len(sets), 1)), np.array(pool, np.int32)[sets]]
            )
            entropies = self._entropies(members, entropies[shorter])
            yield sets, entropies

    def search_cost(self, pool: int, largest: int) -> tuple[int, float]:
        """The sets that `entropy_tables` scores, and a rough time in seconds. It refuses a hopeless search."""
        check_limit("variables in a scope and its blanket", largest, MOST_PARENTS)
        check_limit("variables in a blanket search", pool, 30_000)
        sets = sum(math.comb(pool, size) for size in range(largest + 1))
        seconds = sum(math.comb(pool, size) * self.seconds_per_entropy(size) for size in range(1, largest + 1))
        if sets > _MOST_SETS or seconds > _MOST_SECONDS:
            raise TooLargeError(
                f"the blanket search would score {sets:.3g} sets in about {seconds:.3g} s, past the limit of "
                f"{_MOST_SETS:.0e} sets or {_MOST_SECONDS:.0f} s: lower k or b, or use learn_factor_graph"
            )
        return sets, seconds


def canonical_factor(
    frame_or_distribution: Any,
    scope: Sequence[Hashable],
    base: Any,
    blanket: Sequence[Hashable] | None = None,
    *,
    prior: float = 0.5,
) -> DiscreteFactor:
    """The canonical factor of a scope: equation 41 given a `blanket`, and else equation 38.

    `base` has a state for each variable, in order or by name. From a table, `prior` is added to every count.
    """
    from pgmpy.factors.discrete import DiscreteFactor

    source = Source(frame_or_distribution, prior)
    if not (members := source.positions(scope)):
        raise InputError("the scope is empty")
    logs = source.log_factor(members, source.base(base), None if blanket is None else source.positions(blanket))
    if np.abs(logs).max() > 700:
        raise InputError(
            f"the factor has an entry of exp({logs.flat[np.abs(logs).argmax()]:.4g}), beyond a float; lower beta"
        )
    states = {source.variables.names[variable]: list(source.variables.states[variable]) for variable in members}
    return DiscreteFactor(list(states), logs.shape, np.exp(logs), states)


def markov_blanket(frame_or_distribution: Any, scope: Sequence[Hashable], b: int | None = None) -> list[Hashable]:
    """The smallest set of at most `b` variables that leaves the least entropy in the scope (equation 45).

    Without `b`, the blanket is read from a distribution's factors (equation 37).
    """
    source = Source(frame_or_distribution)
    members, names = source.positions(scope), source.variables.names
    if b is None and source.function is not None:
        return [names[variable] for variable in sorted(source.true_blanket(members))]
    pool = [variable for variable in range(len(names)) if variable not in members]
    check_limit(
        "variables in a scope and its blanket",
        len(members) + (largest := min(whole_number("b", b, 0), len(pool))),
        MOST_PARENTS,
    )
    source.search_cost(len(pool), largest)
    least, blanket = math.inf, []
    for (sets, alone), (_, joint) in zip(
        source.entropy_tables(pool, largest), source.entropy_tables(pool, largest, members)
    ):
        if (remaining := joint - alone).min() < least - 1e-12:
            least, blanket = remaining.min(), sets[remaining.argmin()].tolist()
    return [names[pool[position]] for position in blanket]


def hammersley_clifford(distribution: Any, base: Any = None, form: str = "local") -> ADF:
    """The right side of equation 39 ("global") or 40 ("local"), as an ADF of logs with ln p(base) as its constant.

    By theorem 4 and proposition 2 its value at x is ln p(x): its log partition is 0, and so is its KL from p.
    """
    one_of("form", form, ["global", "local"])
    source = Source(function := as_adf(distribution))
    states = source.base(base)
    check_limit("variables of one factor", max(map(len, function.scopes), default=0), 12)
    scopes = [list(part) for part in sorted({part for scope in function.scopes for part in parts_of(sorted(scope))})]
    tables = [
        source.log_factor(scope, states, sorted(source.true_blanket(scope)) if form == "local" else None)
        for scope in scopes
    ]
    return over(function.variables, scopes, tables, function(states) - Exact(function).log_partition)
