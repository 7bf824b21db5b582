"""Measured KL against sample size, beside the bounds of theorems 6 and 7."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgeda._core.checks import real_number, whole_number
from pgeda.inference.distributions import kl
from pgeda.inference.exact.boltzmann import Exact
from pgeda.interop.coerce import as_adf
from pgeda.learning.counts.sample import Sample
from pgeda.learning.networks.parameters import conditionals, fit_network
from pgeda.theory import bounds
from pgeda.theory.factorization import factorize


def kl_against_sample_size(
    functions: Any,
    sizes: Sequence[int] = (100, 1000, 10_000, 100_000),
    *,
    beta: float = 1.0,
    epsilon: float = 0.01,
    delta: float = 0.1,
    repeats: int = 10,
    seed: int | None = 0,
) -> pd.DataFrame:
    """Fit the exact factorization of a function, or of each in a list, to samples of its Boltzmann distribution.

    The tables are clipped to [epsilon / 4, 1 - epsilon / 4], as in theorem 7. A row has the mean `kl` and its
    1 - delta quantile; the KL that theorem 6 promises at that size with its constant set to 1; `expected`, which
    is parameters / 2N; and `clipping`, the n epsilon / 4 that clipping alone can cost.
    """
    rng, low, rows = np.random.default_rng(seed), real_number("epsilon", epsilon, 1e-300, 1) / 4, []
    for function in map(as_adf, functions if isinstance(functions, list | tuple) else [functions]):
        exact, factorization, truth = Exact(function, beta), factorize(function), function.scaled(beta)
        families = factorization.families
        parameters = int((np.diff(families.table_start) // families.cardinalities) @ (families.cardinalities - 1))
        for size in sizes:
            divergences = []
            for _ in range(whole_number("repeats", repeats)):
                network = fit_network(
                    Sample(function.variables, exact.draw(whole_number("a size", size), rng)), families
                )
                clipped = conditionals(families, network.probabilities.clip(low, 1 - low))
                divergences.append(kl(truth, replace(network, probabilities=clipped)))
            promised = bounds.separable(len(factorization.sets), factorization.largest_clique, 1.0, delta) / size
            row = {
                "n": function.n,
                "size": size,
                "kl": np.mean(divergences),
                "kl_quantile": np.quantile(divergences, 1 - delta),
            }
            rows.append(
                row | {"theorem_6": promised, "expected": parameters / (2 * size), "clipping": function.n * low}
            )
    return pd.DataFrame(rows)
