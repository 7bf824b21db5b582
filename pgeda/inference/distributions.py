"""Questions that can be put to any distribution: an ADF, or a pgmpy network, Markov network or factor graph.

An ADF f stands for p(x) = exp(f(x)) / Z. With q = exp(g) / Z_q, KL(p || q) = ln Z_q - E_p[g] - H(p).
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pgeda._core.checks import random_generator, whole_number
from pgeda.inference.exact.boltzmann import Evidence, Exact, conditioned, forced_states
from pgeda.inference.exact.elimination import Elimination, InfeasibleError, TooWideError
from pgeda.inference.sampling import ancestral
from pgeda.inference.sampling.gibbs import GibbsRun, MixingError
from pgeda.interop.coerce import Model, as_adf, as_model
from pgeda.models.adf import ADF, adf_over
from pgeda.models.chains import tables_only
from pgeda.models.frames import decode, encode_as
from pgeda.models.network import Network
from pgeda.models.terms import evaluate, join_terms

if TYPE_CHECKING:
    import pandas as pd

LARGEST_R_HAT = 1.05  # The usual bar for chains that agree.
_PILOT_CHAINS = 256  # One group of chains.
_PILOT_SWEEPS = (200, 1000, 5000)  # Fivefold steps, so that the failed pilots cost little beside the last.
_BLOCK_SWEEPS = 300  # The last resort updates whole terms. Such sweeps are dear, so it gets few of them,
_MOST_TERMS_PER_VARIABLE = 3  # and is tried only on sparse models.


def _normalized(model: Model) -> ADF | Network:
    """A network's rows, which a file may hold rounded, made to sum to 1."""
    flat = as_model(model)
    if not isinstance(flat, Network):
        return flat
    starts, lengths = flat.row_spans()
    totals = np.add.reduceat(flat.probabilities, starts)
    return replace(flat, probabilities=flat.probabilities / np.repeat(totals, lengths))


def log_partition(model: Model, evidence: Evidence = None) -> float:
    """ln Z, exactly.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    evidence : dict, optional
        {variable: state}. The sum is over the points that agree, so for a Bayesian network this is ln P(evidence).

    Returns
    -------
    float
        It is -inf if all points are forbidden.

    Raises
    ------
    TooWideError
        If elimination is out of reach. `estimate_log_partition` has no such limit.

    Examples
    --------
    >>> import math, pgeda
    >>> math.isclose(pgeda.log_partition(pgeda.problems.onemax(10)), 10 * math.log(1 + math.e))
    True
    """
    flat = _normalized(model)
    if isinstance(flat, Network) and evidence is None:
        return 0.0
    return Exact(flat, evidence=evidence).log_partition


def marginals(model: Model, evidence: Evidence = None) -> dict[Hashable, np.ndarray]:
    """Each variable's exact probabilities.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    evidence : dict, optional
        {variable: state} to condition on.

    Returns
    -------
    dict
        For each variable's name, an array with the probability of each state.

    Raises
    ------
    TooWideError
        If elimination is out of reach.
    InfeasibleError
        If every point is forbidden, or disagrees with the evidence.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.marginals(pgeda.problems.parity(3), {"x0": 0, "x1": 0})["x2"].round(2).tolist()
    [0.27, 0.73]
    """
    return Exact(model, evidence=evidence).marginals


def entropy(model: Model) -> float:
    """The exact entropy.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.

    Returns
    -------
    float
        In nats.

    Raises
    ------
    TooWideError
        If elimination is out of reach.
    InfeasibleError
        If every point is forbidden.

    Examples
    --------
    >>> import math, pgeda
    >>> uniform = pgeda.problems.onemax(8).scaled(0)
    >>> round(pgeda.entropy(uniform) / math.log(2), 6)
    8.0
    """
    return Exact(model).entropy


def _annealed_chains(function: ADF, chains: int, sweeps: int, blocks: str, rng: np.random.Generator) -> GibbsRun:
    seed = int(rng.integers(2**63))
    return GibbsRun(function, chains, sweeps, seed, blocks=blocks, anneal=True)


def _draw_by_gibbs(function: ADF, size: int, rng: np.random.Generator) -> np.ndarray:
    """A pilot finds how long chains need to agree. Each point then ends a chain of its own, so all are independent."""
    function.variables.empty_population(size)  # Refuses too many points before the pilots have run.
    attempts = [(sweeps, "auto") for sweeps in _PILOT_SWEEPS]
    if len(function.terms.is_indicator) <= _MOST_TERMS_PER_VARIABLE * function.n:
        attempts.append((_BLOCK_SWEEPS, "terms"))
    for sweeps, blocks in attempts:
        r_hat, _ = _annealed_chains(function, _PILOT_CHAINS, sweeps, blocks, rng).diagnostics
        if r_hat.max() <= LARGEST_R_HAT:
            return _annealed_chains(function, max(size, 1), sweeps, blocks, rng).points[:, :size]
    worst = function.names[r_hat.argmax()]
    raise MixingError(
        f"the model is too wide to sample exactly, and Gibbs chains do not mix: R-hat of {worst} "
        f"stays at {r_hat.max():.3g}, above {LARGEST_R_HAT}. Try pgeda.gibbs with more sweeps or `temperatures`"
    )


def draw(model: ADF | Network, size: int, rng: np.random.Generator) -> np.ndarray:
    """A population of independent draws, exact where that is within reach."""
    if isinstance(model, Network):
        return ancestral.draw(model, size, rng)
    with contextlib.suppress(TooWideError):
        return Exact(model).draw(size, rng)
    return _draw_by_gibbs(model, size, rng)


def sample(model: Model, size: int, seed: int | None = None, *, evidence: Evidence = None) -> pd.DataFrame:
    """Independent draws, as a table of state names.

    They are exact for a Bayesian network and where the width allows. Otherwise each ends a Gibbs chain of its own.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    size : int
        The number of points.
    seed : int, optional
        The same seed gives the same points.
    evidence : dict, optional
        {variable: state} to condition on.

    Returns
    -------
    pandas.DataFrame
        A row for each point and a column for each variable.

    Raises
    ------
    MixingError
        If Gibbs chains are needed and their R-hat stays above 1.05.
    InfeasibleError
        If no allowed point is found.

    Examples
    --------
    >>> import pgeda
    >>> frame = pgeda.sample(pgeda.problems.onemax(3), 10_000, seed=1, evidence={"x0": 0})
    >>> frame.mean().round(1).tolist()
    [0.0, 0.7, 0.7]
    """
    flat = as_model(model) if evidence is None else conditioned(model, evidence)
    points = draw(flat, whole_number("size", size, 0), random_generator(seed))
    return decode(flat.variables, points)


def log_likelihood(model: Model, frame: pd.DataFrame, log_z: float | None = None) -> float:
    """The mean of ln P(row) over a table.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    frame : pandas.DataFrame
        A column of state names for each variable.
    log_z : float, optional
        An estimate of ln Z, for a model that is too wide for the exact one.

    Returns
    -------
    float
        In nats. It is -inf if the model forbids a row.

    Raises
    ------
    TooWideError
        If `log_z` is not given and elimination is out of reach.

    Examples
    --------
    >>> import math, pandas as pd, pgeda
    >>> uniform = pgeda.problems.onemax(2).scaled(0)
    >>> frame = pd.DataFrame({"x0": [0, 1], "x1": [1, 1]})
    >>> round(math.exp(pgeda.log_likelihood(uniform, frame)), 6)
    0.25
    """
    flat = _normalized(model)
    values = evaluate(as_adf(flat).terms, encode_as(frame, flat.variables))
    log_z = log_partition(flat) if log_z is None else float(log_z)
    if log_z == -math.inf:
        raise InfeasibleError
    return float(values.mean()) - log_z


def _mean_by_one_elimination(log_weights: ADF, observed: ADF) -> float:
    def joined(weight_values: np.ndarray, observed_values: np.ndarray) -> ADF:
        """The terms of both functions with other values, as tables."""
        first = log_weights.terms._replace(values=weight_values, constant=0.0)
        second = observed.terms._replace(values=observed_values, constant=0.0)
        return tables_only(ADF.from_terms(log_weights.variables, join_terms(first, second)))

    weight_values = log_weights.terms.values
    observed_values = observed.terms.values
    distribution = joined(weight_values, np.zeros_like(observed_values))
    plan = Elimination(distribution.terms, forced_states(distribution))
    probabilities = plan.marginals(distribution.terms.values).of_terms

    # A probability can underflow, so whether a forbidden entry can occur is settled by a maximum.
    forbidden = observed_values == -np.inf
    if forbidden.any():
        support = np.where(weight_values > -np.inf, 0.0, -np.inf)
        most_forbidden, _ = plan.maximum(joined(support, forbidden.astype(float)).terms.values)
        if most_forbidden > 0:
            return -math.inf

    values = joined(np.zeros_like(weight_values), observed_values).terms.values
    return math.fsum(probabilities * np.where(values > -np.inf, values, 0.0)) + observed.terms.constant


def _expected_value(log_weights: ADF, observed: ADF) -> float:
    """The mean of `observed` under exp(log_weights). Its terms go in halves if together they are too wide."""
    try:
        return _mean_by_one_elimination(log_weights, observed)
    except TooWideError:
        if len(observed.scopes) <= 1:
            raise
    half = len(observed.scopes) // 2
    first = adf_over(observed.variables, observed.scopes[:half], observed.tables[:half])
    second = adf_over(observed.variables, observed.scopes[half:], observed.tables[half:])
    return _expected_value(log_weights, first) + _expected_value(log_weights, second) + observed.terms.constant


def kl(p: Model, q: Model) -> float:
    """The Kullback-Leibler divergence KL(p || q), exactly, whatever the two structures.

    Parameters
    ----------
    p, q : ADF or pgmpy model
        The distributions. Variables and states are matched by name.

    Returns
    -------
    float
        In nats. It is infinite if q forbids a point that p allows.

    Raises
    ------
    TooWideError
        If elimination is out of reach. `estimate_kl` has no such limit.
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
    first = as_adf(_normalized(p))
    flat_q = _normalized(q)
    second = as_adf(flat_q).aligned(first.variables)
    log_z = log_partition(flat_q)
    if log_z == -math.inf:
        raise InfeasibleError
    own_entropy = Exact(first).entropy
    return max(log_z - _expected_value(first, second) - own_entropy, 0.0)
