"""The distribution that a factor graph is read from: the frequencies in a sample, or exp(f) / Z for an ADF f."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from pgeda._core.checks import require_distinct
from pgeda._core.errors import InputError
from pgeda._core.limits import check_limit
from pgeda.inference.exact.boltzmann import Exact
from pgeda.interop.coerce import Model, as_adf
from pgeda.learning.counts.sample import Sample
from pgeda.models.adf import ADF
from pgeda.models.frames import is_frame
from pgeda.models.terms import evaluate
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd

Distribution: TypeAlias = Sample | ADF
TableOrModel: TypeAlias = "pd.DataFrame | Sample | Model"
Assignment: TypeAlias = Mapping[Hashable, Hashable] | Sequence[Hashable] | np.ndarray

_LARGEST_FACTOR = 2**16  # An ADF is evaluated at a whole point for each entry.


def as_distribution(frame_or_distribution: TableOrModel) -> Distribution:
    if isinstance(frame_or_distribution, Sample):
        return frame_or_distribution
    if is_frame(frame_or_distribution):
        return Sample.of_frame(frame_or_distribution)
    return as_adf(frame_or_distribution)


def scope_positions(variables: Variables, scope: Sequence[Hashable]) -> list[int]:
    """The positions of a scope's variables. A single name or position counts as a scope."""
    members = [scope] if isinstance(scope, str | int) else scope
    positions = [variables.index(variable) for variable in members]
    require_distinct("the variables of a scope", positions)
    return positions


def base_assignment(distribution: Distribution, base: Assignment | None) -> np.ndarray:
    """State indices from states in order or by name. By default, a table's commonest and else the first."""
    variables = distribution.variables
    if base is None:
        if isinstance(distribution, Sample):
            return np.array([np.bincount(row).argmax() for row in distribution.points])
        return np.zeros(len(variables), np.int64)

    if not isinstance(base, Mapping):
        if len(base) != len(variables):
            raise InputError(f"the base assignment has {len(base)} states for {len(variables)} variables")
        base = dict(zip(variables.names, base))
    states = variables.fixed_states(base)
    if states.min() < 0:
        raise InputError(f"the base assignment has no state for {variables.names[states.argmin()]!r}")
    return states


def true_blanket(function: ADF, scope: Sequence[int]) -> list[int]:
    """The other variables of the terms that meet the scope (equation 37 of Mühlenbein's paper)."""
    members = set(scope)
    touching = [term for term in function.scopes if members.intersection(term)]
    return sorted({variable for term in touching for variable in term} - members)


def log_conditional(
    distribution: Distribution, scope: list[int], blanket: list[int], base: np.ndarray, prior: float
) -> np.ndarray:
    """ln p(scope | the blanket at its base states), up to a constant. `prior` is added to a sample's counts."""
    shape = distribution.variables.cardinalities[scope].tolist()
    check_limit("entries in a canonical factor", math.prod(shape), _LARGEST_FACTOR)
    if isinstance(distribution, Sample):
        weights = _counts_given(distribution.points, scope, shape, blanket, base) + prior
    elif set(true_blanket(distribution, scope)) <= set(blanket):  # No other variable matters, so nothing is summed.
        return _values_around(distribution, scope, shape, base)
    else:
        weights = _probabilities_given(distribution, scope, blanket, base)
    with np.errstate(divide="ignore"):
        return np.log(weights)


def _counts_given(
    points: np.ndarray, scope: list[int], shape: list[int], blanket: list[int], base: np.ndarray
) -> np.ndarray:
    wanted = base[blanket, None].astype(points.dtype)
    matches = (points[blanket] == wanted).all(axis=0)
    entries = np.ravel_multi_index(points[scope][:, matches], shape)
    return np.bincount(entries, minlength=math.prod(shape)).reshape(shape)


def _values_around(function: ADF, scope: list[int], shape: list[int], base: np.ndarray) -> np.ndarray:
    """The function at each assignment of the scope, with all other variables at the base."""
    points = np.repeat(base[:, None].astype(function.variables.dtype), math.prod(shape), axis=1)
    points[scope] = np.indices(shape).reshape(len(scope), -1)
    return evaluate(function.terms, points).reshape(shape)


def _probabilities_given(function: ADF, scope: list[int], blanket: list[int], base: np.ndarray) -> np.ndarray:
    names = function.variables.names
    states = function.variables.states
    evidence = {names[variable]: states[variable][base[variable]] for variable in blanket}
    (probabilities,) = Exact(function, evidence=evidence).joint_marginals([[names[variable] for variable in scope]])
    return probabilities
