"""Questions that can be put to any distribution: an ADF, or a pgmpy network, Markov network or factor graph."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pgeda._core.checks import whole_number
from pgeda.inference.exact.boltzmann import Exact, forced_states
from pgeda.inference.exact.elimination import Elimination, InfeasibleError, TooWideError
from pgeda.inference.sampling import ancestral
from pgeda.inference.sampling.gibbs import GibbsRun, MixingError
from pgeda.interop.coerce import as_adf, as_model
from pgeda.models.adf import ADF, over
from pgeda.models.chains import tables_only
from pgeda.models.frames import decode, encode_as
from pgeda.models.network import Network
from pgeda.models.terms import evaluate, join_terms

if TYPE_CHECKING:
    import pandas as pd

Evidence = Mapping[Any, Hashable] | None
LARGEST_R_HAT = 1.05
_PILOT_CHAINS = 256


def _normalized(model: Any) -> ADF | Network:
    """A network's rows, which a file may hold rounded, made to sum to 1."""
    if not isinstance(flat := as_model(model), Network):
        return flat
    starts, lengths = flat.row_spans()
    totals = np.add.reduceat(flat.probabilities, starts)
    return replace(flat, probabilities=flat.probabilities / np.repeat(totals, lengths))


def log_partition(model: Any, evidence: Evidence = None) -> float:
    """ln Z, exactly; with `evidence`, the sum is over the points that agree. It is -inf if all are forbidden."""
    flat = _normalized(model)
    return 0.0 if isinstance(flat, Network) and evidence is None else Exact(flat, evidence=evidence).log_partition


def marginals(model: Any, evidence: Evidence = None) -> dict[Hashable, np.ndarray]:
    """Each variable's exact probabilities, by name."""
    return Exact(model, evidence=evidence).marginals


def entropy(model: Any) -> float:
    """The exact entropy in nats."""
    return Exact(model).entropy


def draw(model: ADF | Network, size: int, rng: np.random.Generator) -> np.ndarray:
    if isinstance(model, Network):
        return ancestral.draw(model, size, rng)
    try:
        return Exact(model).draw(size, rng)
    except TooWideError:
        model.variables.empty_population(size)
    # A pilot finds how long chains need to agree. Each point then ends a chain of its own, so all are independent.
    attempts = [(200, "auto"), (1000, "auto"), (5000, "auto")]
    for sweeps, blocks in attempts + [(300, "terms")] * (len(model.scopes) <= 3 * model.n):
        options: dict[str, Any] = {"blocks": blocks, "anneal": True}
        r_hat = GibbsRun(model, _PILOT_CHAINS, sweeps, int(rng.integers(2**63)), **options).diagnostics[0]
        if r_hat.max() <= LARGEST_R_HAT:
            return GibbsRun(model, max(size, 1), sweeps, int(rng.integers(2**63)), **options).points[:, :size]
    raise MixingError(
        f"the model is too wide to sample exactly, and Gibbs chains do not mix: R-hat of {model.names[r_hat.argmax()]} "
        f"stays at {r_hat.max():.3g}, above {LARGEST_R_HAT}. Try pgeda.gibbs with more sweeps or `temperatures`"
    )


def sample(model: Any, size: int, seed: int | None = None, *, evidence: Evidence = None) -> pd.DataFrame:
    """Independent draws as a table of state names.

    They are exact for a network and where the width allows. Otherwise they come from Gibbs chains, and
    `MixingError` is raised if R-hat stays above 1.05.
    """
    flat = as_adf(model).given(evidence) if evidence is not None else as_model(model)
    return decode(flat.variables, draw(flat, whole_number("size", size, 0), np.random.default_rng(seed)))


def log_likelihood(model: Any, frame: pd.DataFrame, log_z: float | None = None) -> float:
    """The mean of ln P(row). For a model too wide for an exact ln Z, pass an estimate as `log_z`."""
    flat = _normalized(model)
    values = evaluate(as_adf(flat).terms, encode_as(frame, flat.variables))
    log_z = log_partition(flat) if log_z is None else float(log_z)
    if log_z == -math.inf:
        raise InfeasibleError
    return float(values.mean()) - log_z


def _expected_value(weights: ADF, observed: ADF) -> float:
    """The mean of `observed` under exp(weights). Its terms go in several batches if together they are too wide."""

    def joined(weight_values: np.ndarray, observed_values: np.ndarray) -> ADF:
        terms = join_terms(
            weights.terms._replace(values=weight_values), observed.terms._replace(values=observed_values)
        )
        return tables_only(ADF.from_terms(weights.variables, terms._replace(constant=0.0)))

    forbidden, unweighted = observed.terms.values == -np.inf, np.zeros(len(weights.terms.values))
    function = joined(weights.terms.values, np.zeros(len(forbidden)))
    try:
        plan = Elimination(function.terms, forced_states(function))
        probabilities = plan.marginals(function.terms.values).of_terms
        # A probability can underflow, so whether a forbidden entry can occur is settled by a maximum.
        support = np.where(weights.terms.values > -np.inf, 0.0, -np.inf)
        if forbidden.any() and plan.maximum(joined(support, forbidden * 1.0).terms.values)[0] > 0:
            return -math.inf
    except TooWideError:
        if len(observed.scopes) <= 1:
            raise
        half, scopes, tables = len(observed.scopes) // 2, observed.scopes, observed.tables
        parts = [over(observed.variables, scopes[part], tables[part]) for part in (slice(half), slice(half, None))]
        return sum(_expected_value(weights, part) for part in parts) + observed.terms.constant
    values = joined(unweighted, observed.terms.values).terms.values
    return math.fsum(probabilities * np.where(values > -np.inf, values, 0.0)) + observed.terms.constant


def kl(p: Any, q: Any) -> float:
    """KL(p || q) in nats, exactly, whatever the two structures. Variables and states are matched by name."""
    first, flat = as_adf(_normalized(p)), _normalized(q)
    second, log_z = as_adf(flat).aligned(first.variables), log_partition(flat)
    if log_z == -math.inf:
        raise InfeasibleError
    own_entropy = Exact(first).entropy
    return max(log_z - _expected_value(first, second) - own_entropy, 0.0)
