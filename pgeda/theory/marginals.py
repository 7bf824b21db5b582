"""The exact marginals of a factorization's families, and their entropies."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pgeda._core.limits import MAX_TABLE_ENTRIES
from pgeda.inference.exact.boltzmann import Exact
from pgeda.inference.exact.elimination import Elimination, TooWideError
from pgeda.inference.exact.propagation import forced_states
from pgeda.models.network import Network

ROUNDING = 1e-12  # In nats. A smaller difference between entropies counts as none.
_MOST_SHARED_ENTRIES = MAX_TABLE_ENTRIES  # Of the marginals from one elimination.


def joint_tables(distribution: Exact, sets: Sequence[Sequence[int]]) -> Iterator[np.ndarray]:
    """The marginal of each set of positions. Sets widen an elimination, so they share one only as far as it fits."""
    distribution.plan.require_room_for_marginals()
    sizes = distribution.function.cardinalities.tolist()
    names = distribution.function.variables.names

    def of_part(part: Sequence[Sequence[int]]) -> Iterator[np.ndarray]:
        entries = sum(math.prod(sizes[variable] for variable in members) for members in part)
        if entries <= _MOST_SHARED_ENTRIES or len(part) == 1:
            try:
                yield from distribution.joint_marginals([[names[variable] for variable in members] for members in part])
                return
            except TooWideError:
                if len(part) == 1:
                    raise
        yield from of_part(part[: len(part) // 2])
        yield from of_part(part[len(part) // 2 :])

    return of_part(sets)


def own_family_tables(network: Network) -> list[np.ndarray]:
    """The network's own marginal of each family, flat. They are those of its terms, so they need no second table."""
    log_p = network.to_adf()
    terms = log_p.terms
    marginals = Elimination(terms, forced_states(log_p)).marginals(terms.values)
    return np.split(marginals.of_terms, terms.table_start[1:-1])


def row_sums(table: np.ndarray) -> np.ndarray:
    """The sum over the last axis. Where that is short, a product is ten times as fast as `sum`."""
    states = table.shape[-1]
    return table.reshape(-1, states) @ np.ones(states)


def conditional_entropy(joint: np.ndarray) -> float:
    """Of the last axis, given the others."""
    return float(surprises(joint).sum() - surprises(row_sums(joint)).sum())


def surprises(probabilities: np.ndarray) -> np.ndarray:
    """-p ln p for each entry. Their sum is the entropy."""
    return -probabilities * np.log(probabilities, where=probabilities > 0, out=np.zeros_like(probabilities))


def conditional_entropies(distribution: Exact, parents: Sequence[Sequence[int]]) -> np.ndarray:
    """H(variable | its parents), for each variable."""
    tables = joint_tables(distribution, [(*own, child) for child, own in enumerate(parents)])
    return np.array([conditional_entropy(table) for table in tables])
