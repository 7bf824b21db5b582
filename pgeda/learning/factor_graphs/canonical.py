"""Canonical factors, Markov blankets and the Hammersley-Clifford theorem (section 5 of Mühlenbein's paper).

Fix a base assignment. For a scope D with states d, let d_U keep d on U and take the base elsewhere in D. Given a
blanket Y at its base states y, the canonical factor g has

    ln g(d) = sum over the subsets U of D of (-1)^|D - U| ln p(d_U | Y = y)        (equation 41)

If Y is all the other variables, this is equation 38. The product of the canonical factors of all parts of a
distribution's scopes is p(x) / p(base) (equations 39 and 40).
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pgeda._core.checks import one_of, real_number, whole_number
from pgeda._core.deadline import check_deadline
from pgeda._core.errors import InputError
from pgeda._core.limits import check_limit
from pgeda._core.sets import parts_of
from pgeda.inference.exact.boltzmann import Exact
from pgeda.interop.coerce import Model, as_adf
from pgeda.learning.counts.scores import MOST_PARENTS
from pgeda.learning.factor_graphs.distributions import (
    Assignment,
    Distribution,
    TableOrModel,
    as_distribution,
    base_assignment,
    log_conditional,
    scope_positions,
    true_blanket,
)
from pgeda.learning.factor_graphs.entropies import JointEntropies
from pgeda.models.adf import ADF, adf_over
from pgeda.models.terms import incidence, select_terms

if TYPE_CHECKING:
    from pgmpy.factors.discrete import DiscreteFactor

_LARGEST_LOG = 700  # A float ends near exp(709).
_LEAST_ENTROPY_DROP = 1e-12  # Anything less is rounding, and does not justify a larger blanket.
_LARGEST_EXPANDED_SCOPE = 12  # Each of its 2^12 - 1 parts gets a factor.


def alternating_sum(logs: np.ndarray, base_states: np.ndarray) -> np.ndarray:
    """The sum over subsets in equation 41, which is a difference from the base along each of the first axes."""
    for axis, state in enumerate(base_states):
        logs = logs - logs.take([state], axis)
    return logs


def log_canonical_factor(
    distribution: Distribution, scope: list[int], base: np.ndarray, blanket: list[int] | None, prior: float = 0.0
) -> np.ndarray:
    """The logarithm of equation 41, or without a blanket of equation 38."""
    names = distribution.variables.names
    if blanket is None:
        blanket = [variable for variable in range(len(names)) if variable not in scope]
    shared = set(scope) & set(blanket)
    if shared:
        raise InputError(f"{names[min(shared)]!r} is in both the scope and the blanket")

    check_deadline()
    logs = log_conditional(distribution, scope, blanket, base, prior)
    if logs.min() == -np.inf:
        members = [names[variable] for variable in scope]
        raise InputError(f"canonical factors need positive probabilities, but an assignment of {members} has none")
    return alternating_sum(logs, base[scope])


def canonical_factor(
    frame_or_distribution: TableOrModel,
    scope: Sequence[Hashable],
    base: Assignment | None,
    blanket: Sequence[Hashable] | None = None,
    *,
    prior: float = 0.5,
) -> DiscreteFactor:
    """The canonical factor of a scope: equation 41 given a `blanket`, and else equation 38.

    Parameters
    ----------
    frame_or_distribution : DataFrame, ADF or pgmpy model
        A table stands for its frequencies, and an ADF f for exp(f) / Z.
    scope : list of variables
        By name or position.
    base : list or dict or None
        A state for each variable, in order or by name. None is a table's commonest states, and else the first.
    blanket : list of variables, optional
        The variables that are held at the base. By default they are all outside the scope.
    prior : float
        Added to every count of a table.

    Returns
    -------
    DiscreteFactor
        It is 1 wherever a variable has its base state.

    Raises
    ------
    InputError
        If an assignment of the scope has probability 0, or an entry is beyond a float.

    Examples
    --------
    >>> import numpy as np, pgeda
    >>> f = pgeda.ADF([[0, 1]], [[[0, 1], [1, 5]]])
    >>> np.log(pgeda.canonical_factor(f, [0, 1], base=[0, 0]).values).round(6).tolist()
    [[0.0, 0.0], [0.0, 3.0]]
    """
    from pgmpy.factors.discrete import DiscreteFactor

    prior = real_number("prior", prior, 0)
    distribution = as_distribution(frame_or_distribution)
    variables = distribution.variables
    members = scope_positions(variables, scope)
    if not members:
        raise InputError("the scope is empty")
    base_states = base_assignment(distribution, base)
    held = None if blanket is None else scope_positions(variables, blanket)

    logs = log_canonical_factor(distribution, members, base_states, held, prior)
    extreme = logs.flat[np.abs(logs).argmax()]
    if abs(extreme) > _LARGEST_LOG:
        raise InputError(f"the factor has an entry of exp({extreme:.4g}), beyond a float; lower beta")
    states = {variables.names[variable]: list(variables.states[variable]) for variable in members}
    return DiscreteFactor(list(states), logs.shape, np.exp(logs), states)


def _blanket_of_least_entropy(distribution: Distribution, scope: list[int], most_members: int) -> list[int]:
    pool = [variable for variable in range(len(distribution.variables)) if variable not in scope]
    largest = min(most_members, len(pool))
    check_limit("variables in a scope and its blanket", len(scope) + largest, MOST_PARENTS)
    entropies = JointEntropies(distribution)
    entropies.checked_cost(pool, largest, given=scope)

    least = math.inf
    best = []
    without_scope = entropies.by_size(pool, largest)
    with_scope = entropies.by_size(pool, largest, given=scope)
    for (blankets, alone), (_, joint) in zip(without_scope, with_scope):
        conditional = joint - alone
        if conditional.min() < least - _LEAST_ENTROPY_DROP:
            least = conditional.min()
            best = blankets[conditional.argmin()].tolist()
    return [pool[position] for position in best]


def markov_blanket(
    frame_or_distribution: TableOrModel, scope: Sequence[Hashable], b: int | None = None
) -> list[Hashable]:
    """The smallest set of at most `b` variables that leaves the least entropy in the scope (equation 45).

    Parameters
    ----------
    frame_or_distribution : DataFrame, ADF or pgmpy model
        A table stands for its frequencies, and an ADF f for exp(f) / Z.
    scope : list of variables
        By name or position.
    b : int, optional
        A table needs it. Without it, the blanket is read from a distribution's factors (equation 37).

    Returns
    -------
    list
        The names of the blanket's variables.

    Raises
    ------
    TooLargeError
        If there are too many sets of `b` variables to try.

    Examples
    --------
    >>> import pgeda
    >>> grid = pgeda.problems.ising(3)
    >>> pgeda.markov_blanket(grid, ["x0"])
    ['x1', 'x3']
    >>> pgeda.markov_blanket(grid, ["x0"], b=4)
    ['x1', 'x3']
    """
    distribution = as_distribution(frame_or_distribution)
    members = scope_positions(distribution.variables, scope)
    if b is None and isinstance(distribution, ADF):
        blanket = true_blanket(distribution, members)
    else:
        blanket = _blanket_of_least_entropy(distribution, members, whole_number("b", b, 0))
    return [distribution.variables.names[variable] for variable in blanket]


def hammersley_clifford(distribution: Model, base: Assignment | None = None, form: str = "local") -> ADF:
    """A distribution as the product of its canonical factors (theorem 4 and proposition 2).

    Parameters
    ----------
    distribution : ADF or pgmpy model
        An ADF f stands for exp(f) / Z.
    base : list or dict, optional
        A state for each variable, in order or by name. By default it is the first state of each.
    form : {"local", "global"}
        The right side of equation 40, with each factor given its Markov blanket, or that of equation 39.

    Returns
    -------
    ADF
        The logs of the factors, with ln p(base) as its constant. Its value at x is ln p(x), so its log partition is
        0, and so is its KL from p.

    Raises
    ------
    InputError
        If the distribution is not positive.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.ising(3)
    >>> product = pgeda.hammersley_clifford(f)
    >>> abs(pgeda.log_partition(product)) < 1e-9, abs(pgeda.kl(f, product)) < 1e-9
    (True, True)
    """
    one_of("form", form, ["global", "local"])
    function = as_adf(distribution)
    base_states = base_assignment(function, base)
    check_limit("variables of one factor", max(map(len, function.scopes), default=0), _LARGEST_EXPANDED_SCOPE)

    parts = {part for scope in function.scopes for part in parts_of(sorted(scope))}
    scopes = [list(part) for part in sorted(parts)]
    tables = []
    near = incidence(function.terms)
    for scope in scopes:
        if form == "global":
            tables.append(log_canonical_factor(function, scope, base_states, None))
            continue
        # Given the blanket, only the terms that meet the scope matter.
        meeting = np.unique(
            np.concatenate([near.term[near.start[member] : near.start[member + 1]] for member in scope])
        )
        local = ADF.from_terms(function.variables, select_terms(function.terms, meeting))
        tables.append(log_canonical_factor(local, scope, base_states, true_blanket(local, scope)))
    log_base_probability = function(base_states) - Exact(function).log_partition
    return adf_over(function.variables, scopes, tables, log_base_probability)
