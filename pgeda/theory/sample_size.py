"""Measured KL against sample size, beside the bounds of theorems 6 and 7."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pgeda._core.checks import random_generator, real_number, whole_number
from pgeda.inference.distributions import kl
from pgeda.inference.exact.boltzmann import Exact
from pgeda.interop.coerce import Model, as_adf
from pgeda.learning.counts.sample import Sample
from pgeda.learning.networks.parameters import conditionals, fit_network
from pgeda.models.network import Families, Network
from pgeda.theory import bounds
from pgeda.theory.factorization import factorize

_LEAST_EPSILON = 1e-300  # Clipping must leave no probability at 0.


def _free_parameters(families: Families) -> int:
    rows = np.diff(families.table_start) // families.cardinalities
    return int(rows @ (families.cardinalities - 1))


def _clipped_fit(sample: Sample, families: Families, least_probability: float) -> Network:
    network = fit_network(sample, families)
    clipped = network.probabilities.clip(least_probability, 1 - least_probability)
    return replace(network, probabilities=conditionals(families, clipped))


def kl_against_sample_size(
    functions: Model | Sequence[Model],
    sizes: Sequence[int] = (100, 1000, 10_000, 100_000),
    *,
    beta: float = 1.0,
    epsilon: float = 0.01,
    delta: float = 0.1,
    repeats: int = 10,
    seed: int | None = 0,
) -> pd.DataFrame:
    """Fit a function's exact factorization to samples of its Boltzmann distribution, and measure the KL.

    Parameters
    ----------
    functions : ADF or pgmpy model, or a list of them
        The functions.
    sizes : list of int
        The sample sizes.
    beta : float
        The inverse temperature.
    epsilon : float
        The tables are clipped to [epsilon / 4, 1 - epsilon / 4], as in theorem 7.
    delta : float
        The probability of failure, for the quantile and for theorem 6.
    repeats : int
        The samples of each size.
    seed : int or None
        The same seed gives the same table.

    Returns
    -------
    pandas.DataFrame
        A row for each function and size N, with `n` and `size`; the mean `kl` and its 1 - delta quantile
        `kl_quantile`; `theorem_6`, the KL that it promises with its constant set to 1; `expected`, which is
        parameters / 2N; and `clipping`, the n epsilon / 4 that clipping alone can cost.

    Examples
    --------
    >>> import pgeda
    >>> row = pgeda.kl_against_sample_size(pgeda.problems.trap(10), [10_000], repeats=3).iloc[0]
    >>> bool(row["expected"] / 2 < row["kl"] < row["theorem_6"])
    True
    """
    rng = random_generator(seed)
    least_probability = real_number("epsilon", epsilon, _LEAST_EPSILON, 1) / 4
    repeats = whole_number("repeats", repeats)
    models = functions if isinstance(functions, list | tuple) else [functions]
    rows = []
    for function in map(as_adf, models):
        exact = Exact(function, beta)
        truth = function.scaled(beta)
        factorization = factorize(function)
        families = factorization.families
        # The bound is inversely proportional to the KL, so the size for a KL of 1 is also the KL at a size of 1.
        promised_at_one = bounds.separable(len(factorization.sets), factorization.largest_clique, 1.0, delta)
        for size in sizes:
            divergences = []
            for _ in range(repeats):
                sample = Sample(function.variables, exact.draw(whole_number("a size", size), rng))
                divergences.append(kl(truth, _clipped_fit(sample, families, least_probability)))
            rows.append(
                {
                    "n": function.n,
                    "size": size,
                    "kl": np.mean(divergences),
                    "kl_quantile": np.quantile(divergences, 1 - delta),
                    "theorem_6": promised_at_one / size,
                    "expected": _free_parameters(families) / (2 * size),
                    "clipping": function.n * least_probability,
                }
            )
    return pd.DataFrame(rows)
