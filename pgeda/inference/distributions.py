"""Questions that can be put to any distribution: an ADF, or a pgmpy network, Markov network or factor graph.

An ADF f stands for p(x) = exp(f(x)) / Z. With q = exp(g) / Z_q, KL(p || q) = ln Z_q - E_p[g] - H(p).
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, TypeAlias, overload

import numpy as np

from pgeda._core.checks import random_generator, whole_number
from pgeda._core.errors import InputError
from pgeda.inference.exact.boltzmann import Evidence, Exact, conditioned, normalized
from pgeda.inference.exact.elimination import InfeasibleError, TooWideError
from pgeda.inference.exact.pieces import Means
from pgeda.inference.exact.propagation import forced_states
from pgeda.inference.exact.queries import Query
from pgeda.inference.exact.relevance import ancestors_given, ancestral_network
from pgeda.inference.sampling.estimation.pooling import Estimate
from pgeda.inference.sampling.estimation.whole import Probabilities
from pgeda.inference.sampling.importance import (
    estimate_entropy,
    estimate_kl,
    estimate_log_partition,
    estimate_marginals,
)
from pgeda.inference.sampling.independent import draw, draw_given, require_allowed_point
from pgeda.interop.ancestors import as_model_for
from pgeda.interop.coerce import Model, as_adf, as_model
from pgeda.models.adf import ADF
from pgeda.models.frames import decode
from pgeda.models.network import Network

if TYPE_CHECKING:
    import pandas as pd

Names: TypeAlias = Iterable[Hashable] | None


@contextmanager
def offering_an_estimate() -> Iterator[None]:
    try:
        yield
    except TooWideError as error:
        raise TooWideError(f"{error}. Pass estimate=True for an estimate with its standard error") from None


@overload
def log_partition(model: Model, evidence: Evidence = ..., *, estimate: Literal[False] = ...) -> float: ...
@overload
def log_partition(
    model: Model, evidence: Evidence = ..., *, estimate: Literal[True], seed: int | None = ...
) -> Estimate: ...
def log_partition(
    model: Model, evidence: Evidence = None, *, estimate: bool = False, seed: int | None = None
) -> float | Estimate:
    """ln Z, exactly or as an estimate.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    evidence : dict, optional
        {variable: state}. The sum is over the points that agree, so for a Bayesian network this is ln P(evidence).
    estimate : bool
        Whether to estimate what is too wide for elimination, as `estimate_log_partition` does.
    seed : int, optional
        The same seed gives the same estimate.

    Returns
    -------
    float or Estimate
        It is -inf if all points are forbidden.
        With `estimate`, a named tuple of `value`, `standard_error` and `reverse`.

    Raises
    ------
    TooWideError
        If elimination is out of reach, and `estimate` is not set.
    MixingError
        If there is no trustworthy estimate.

    Examples
    --------
    >>> import math, pgeda
    >>> math.isclose(pgeda.log_partition(pgeda.problems.onemax(10)), 10 * math.log(1 + math.e))
    True
    """
    if estimate:
        return estimate_log_partition(model, seed=seed, evidence=evidence)
    given = {} if evidence is None else dict(evidence)
    flat = normalized(as_model_for(model, given))
    with offering_an_estimate():
        if not isinstance(flat, Network):
            return Exact(flat, evidence=evidence).log_partition
        fixed = flat.variables.fixed_states(given)
        if fixed.max() < 0:
            return 0.0
        function, _ = ancestors_given(flat, fixed)
        return Exact(function).log_partition


def _listed(variables: Iterable[Hashable]) -> list[Hashable]:
    if isinstance(variables, str) or not isinstance(variables, Iterable):
        raise InputError(f"variables must be a list, such as [{variables!r}]")
    return list(variables)


def _query(flat: ADF | Network, fixed: np.ndarray, wanted: np.ndarray, means: Means) -> tuple[Query, np.ndarray]:
    """The query of a model without its barren variables, and the wanted variables' positions in that."""
    needed = np.concatenate([wanted, np.flatnonzero(fixed >= 0)])
    if isinstance(flat, Network) and len(needed):
        flat, kept = ancestral_network(flat, needed)
        fixed = fixed[kept]
        wanted = np.searchsorted(kept, wanted)
    query = Query(flat, fixed, means)
    zeros = query.separated_zeros(wanted)
    if zeros is not None:
        require_allowed_point(zeros)
    return query, wanted


@overload
def marginals(
    model: Model, evidence: Evidence = ..., *, variables: Names = ..., estimate: Literal[False] = ...
) -> dict[Hashable, np.ndarray]: ...
@overload
def marginals(
    model: Model, evidence: Evidence = ..., *, variables: Names = ..., estimate: Literal[True], seed: int | None = ...
) -> dict[Hashable, Probabilities]: ...
def marginals(
    model: Model, evidence: Evidence = None, *, variables: Names = None, estimate: bool = False, seed: int | None = None
) -> dict[Hashable, np.ndarray] | dict[Hashable, Probabilities]:
    """Each variable's probabilities, exactly or as estimates.

    In a Bayesian network, each is worked out from its own ancestors and those of the evidence, so the whole network
    may be of any width.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    evidence : dict, optional
        {variable: state} to condition on. A number stands for the whole bin that holds it, and NaN is unobserved.
    variables : list, optional
        The variables to answer for, by name or position; by default all. What the evidence separates from them is
        left out, in any kind of model.
    estimate : bool
        Whether to estimate what is too wide for elimination, as `estimate_log_partition` does.
    seed : int, optional
        The same seed gives the same estimate.

    Returns
    -------
    dict
        For each variable's name, an array with the probability of each state. With `estimate`, a named tuple of
        two such arrays, `value` and `standard_error`. The error is 0 in each component that is narrow enough.

    Raises
    ------
    TooWideError
        If elimination is out of reach, and `estimate` is not set.
    MixingError
        If there is no trustworthy estimate.
    InfeasibleError
        If every point is forbidden, or disagrees with the evidence.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.marginals(pgeda.problems.parity(3), {"x0": 0, "x1": 0})["x2"].round(2).tolist()
    [0.27, 0.73]
    >>> list(pgeda.marginals(pgeda.problems.trap(10), variables=["x7"]))
    ['x7']
    """
    given = {} if evidence is None else dict(evidence)
    if variables is None:
        flat = normalized(model)
        asked = np.arange(len(flat.variables))
    else:
        listed = _listed(variables)
        flat = normalized(as_model_for(model, [*listed, *given]))
        asked = np.array([flat.variables.index(variable) for variable in listed], np.int64)
    names = [flat.variables.names[variable] for variable in asked.tolist()]
    if isinstance(flat, Network):
        fixed = flat.variables.fixed_states(given)
    else:
        flat = conditioned(flat, evidence)
        fixed = forced_states(flat)

    query, wanted = _query(flat, fixed, asked, Means(is_optional=estimate))
    if estimate:
        value, error = estimate_marginals(query, wanted, random_generator(seed))
        return dict(zip(names, map(Probabilities, query.by_variable(value, wanted), query.by_variable(error, wanted))))
    with offering_an_estimate():
        return dict(zip(names, query.by_variable(query.marginals(wanted), wanted)))


@overload
def entropy(model: Model, *, estimate: Literal[False] = ...) -> float: ...
@overload
def entropy(model: Model, *, estimate: Literal[True], seed: int | None = ...) -> Estimate: ...
def entropy(model: Model, *, estimate: bool = False, seed: int | None = None) -> float | Estimate:
    """The entropy, exactly or as an estimate.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    estimate : bool
        Whether to estimate what is too wide for elimination, as `estimate_log_partition` does.
    seed : int, optional
        The same seed gives the same estimate.

    Returns
    -------
    float or Estimate
        In nats.
        With `estimate`, a named tuple of `value`, `standard_error` and `reverse`.

    Raises
    ------
    TooWideError
        If elimination is out of reach, and `estimate` is not set.
    MixingError
        If there is no trustworthy estimate.
    InfeasibleError
        If every point is forbidden.

    Examples
    --------
    >>> import math, pgeda
    >>> uniform = pgeda.problems.onemax(8).scaled(0)
    >>> round(pgeda.entropy(uniform) / math.log(2), 6)
    8.0
    """
    if estimate:
        return estimate_entropy(as_model(model), random_generator(seed))
    flat = normalized(model)
    with offering_an_estimate():
        return Query.without_evidence(flat, Means()).entropy() if isinstance(flat, Network) else Exact(flat).entropy


def sample(model: Model, size: int, seed: int | None = None, *, evidence: Evidence = None) -> pd.DataFrame:
    """Independent draws, as a table of state names.

    They are exact in each connected component whose width allows. In the others, each ends a Gibbs chain of its own.
    In a Bayesian network only the ancestors of the evidence count towards the width.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    size : int
        The number of points.
    seed : int, optional
        The same seed gives the same points.
    evidence : dict, optional
        {variable: state} to condition on. A number stands for the whole bin that holds it, and NaN is unobserved.

    Returns
    -------
    pandas.DataFrame
        A row for each point and a column for each variable.

    Raises
    ------
    MixingError
        If Gibbs chains are needed, and R-hat stays above 1.05 between those from random starts and those from the best
        point found.
    InfeasibleError
        If no allowed point is found.

    Examples
    --------
    >>> import pgeda
    >>> frame = pgeda.sample(pgeda.problems.onemax(3), 10_000, seed=1, evidence={"x0": 0})
    >>> frame.mean().round(1).tolist()
    [0.0, 0.7, 0.7]
    """
    flat = as_model(model)
    size = whole_number("size", size, 0)
    rng = random_generator(seed)
    if isinstance(flat, Network):
        points = draw_given(flat, flat.variables.fixed_states({} if evidence is None else evidence), size, rng)
    else:
        points = draw(conditioned(flat, evidence), size, rng)
    return decode(flat.variables, points)


@overload
def kl(p: Model, q: Model, *, estimate: Literal[False] = ...) -> float: ...
@overload
def kl(p: Model, q: Model, *, estimate: Literal[True], seed: int | None = ...) -> Estimate: ...
def kl(p: Model, q: Model, *, estimate: bool = False, seed: int | None = None) -> float | Estimate:
    """The Kullback-Leibler divergence KL(p || q), whatever the two structures.

    Parameters
    ----------
    p, q : ADF or pgmpy model
        The distributions. Variables and states are matched by name.
    estimate : bool
        Whether to estimate what is too wide for elimination, as `estimate_log_partition` does.
    seed : int, optional
        The same seed gives the same estimate.

    Returns
    -------
    float or Estimate
        In nats. It is infinite if q forbids a point that p allows.
        With `estimate`, a named tuple of `value`, `standard_error` and `reverse`.

    Raises
    ------
    TooWideError
        If elimination is out of reach, and `estimate` is not set.
    MixingError
        If there is no trustworthy estimate.
    InfeasibleError
        If p or q forbids every point.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.trap(50)
    >>> round(pgeda.kl(f, f.boltzmann()), 6)
    0.0
    >>> round(pgeda.kl(f, f.scaled(0)), 1)
    9.6
    """
    if estimate:
        return estimate_kl(p, q, seed=seed)
    flat_p = normalized(p)
    flat_q = normalized(q)
    second = as_adf(flat_q).aligned(flat_p.variables)
    log_z = log_partition(flat_q)
    if log_z == -math.inf:
        raise InfeasibleError
    own_entropy = entropy(flat_p)
    with offering_an_estimate():
        mean = Query.without_evidence(flat_p, Means()).mean(second)
    return max(log_z - mean - own_entropy, 0.0)
