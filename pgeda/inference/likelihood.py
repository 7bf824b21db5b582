"""The likelihood of the rows of a table."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Literal, overload

import numpy as np

from pgeda._core.checks import random_generator
from pgeda._core.errors import InputError
from pgeda.inference.distributions import log_partition, offering_an_estimate
from pgeda.inference.exact.boltzmann import normalized
from pgeda.inference.exact.elimination import InfeasibleError
from pgeda.inference.incomplete import row_log_weights
from pgeda.inference.sampling.estimation.estimator import Effort
from pgeda.inference.sampling.estimation.pooling import Estimate
from pgeda.inference.sampling.estimation.whole import Estimated
from pgeda.inference.sampling.filling import filled_points
from pgeda.interop.coerce import Model
from pgeda.models.adf import ADF
from pgeda.models.cells import Markers
from pgeda.models.frames import observed_as
from pgeda.models.network import Network
from pgeda.models.observations import Observations, Weights

if TYPE_CHECKING:
    import pandas as pd


def _mean_less(log_z: Estimate, model: ADF | Network, rows: Observations, rng: np.random.Generator | None) -> Estimate:
    if log_z.value == -math.inf:
        raise InfeasibleError
    if rows.is_missing is not None:
        rows = rows.distinct()
    logs = row_log_weights(model, rows, rng)
    shares = np.full(rows.size, 1 / rows.size) if rows.weights is None else rows.weights / rows.total
    error = math.hypot(log_z.standard_error, np.linalg.norm(shares * logs.standard_error))
    return Estimate(float(shares @ logs.value) - log_z.value, error, float(shares @ logs.reverse) - log_z.reverse)


def estimate_likelihood(model: ADF | Network, rows: Observations, rng: np.random.Generator) -> Estimate:
    """`log_likelihood` with `estimate`, for a flat model."""
    flat = normalized(model)
    log_z = Estimate(0.0, 0.0, 0.0)
    if isinstance(flat, ADF):
        log_z = Estimated(flat, Effort(), rng, filled_points(flat, rows, rng)).log_partition
    return _mean_less(log_z, flat, rows, rng)


@overload
def log_likelihood(
    model: Model,
    frame: pd.DataFrame,
    log_z: float | None = ...,
    *,
    weights: Weights = ...,
    missing: Markers = ...,
    estimate: Literal[False] = ...,
) -> float: ...
@overload
def log_likelihood(
    model: Model,
    frame: pd.DataFrame,
    log_z: float | None = ...,
    *,
    weights: Weights = ...,
    missing: Markers = ...,
    estimate: Literal[True],
    seed: int | None = ...,
) -> Estimate: ...
def log_likelihood(
    model: Model,
    frame: pd.DataFrame,
    log_z: float | None = None,
    *,
    weights: Weights = None,
    missing: Markers = None,
    estimate: bool = False,
    seed: int | None = None,
) -> float | Estimate:
    """The mean of ln P(row) over a table. The probability of a row is summed over its missing cells.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    frame : pandas.DataFrame
        A column of state names for each variable. A number stands for the bin that holds it.
    log_z : float, optional
        ln Z, if it is known already.
    weights : column name or array, optional
        A count or a weight for each row.
    missing : list or dict, optional
        The cells that are missing besides NaN, as for `learn_bayesian_network`, and besides those that were named
        in learning. A state of the model never is.
    estimate : bool
        Whether to estimate what is too wide for elimination, as `estimate_log_partition` does.
    seed : int, optional
        The same seed gives the same estimate.

    Returns
    -------
    float or Estimate
        In nats. It is -inf if the model forbids a row.
        With `estimate`, a named tuple of `value`, `standard_error` and `reverse`. The error is that of the sums,
        and not the spread of the rows. The reverse run starts from the table's rows.

    Raises
    ------
    TooWideError
        If elimination is out of reach, and `estimate` is not set.
    MixingError
        If there is no trustworthy estimate.

    Examples
    --------
    >>> import math, pandas as pd, pgeda
    >>> uniform = pgeda.problems.onemax(2).scaled(0)
    >>> frame = pd.DataFrame({"x0": [0, 1], "x1": [1, 1]})
    >>> round(math.exp(pgeda.log_likelihood(uniform, frame)), 6)
    0.25
    """
    flat = normalized(model)
    rows = observed_as(frame, flat.variables, weights, missing)
    if estimate and log_z is not None:
        raise InputError("give either log_z or estimate=True, not both")
    if estimate:
        return estimate_likelihood(flat, rows, random_generator(seed))
    log_z = log_partition(flat) if log_z is None else float(log_z)
    with offering_an_estimate():
        return _mean_less(Estimate(log_z, 0.0, log_z), flat, rows, None).value
