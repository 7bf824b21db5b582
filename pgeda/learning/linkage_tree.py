"""Structure from pairwise mutual information: a linkage tree of clusters, and a Chow-Liu network."""

import numpy as np

from pgeda.learning.sample import Bits, Sample
from pgeda.learning.scores import Scorer, family_score, scorer
from pgeda.models.compiled import kernel
from pgeda.models.limits import MAX_LEARNED_VARIABLES, check_limit
from pgeda.models.network import Families, flat_families


@kernel
def _pair_scores(bits: Bits, scoring: Scorer, no_parents: np.ndarray, alone: np.ndarray, given: np.ndarray) -> None:
    for child in range(len(alone)):
        alone[child] = family_score(bits, scoring, child, no_parents, given[child])


def information_matrix(sample: Sample) -> np.ndarray:
    """The mutual information of each pair in nats, with the entropies on the diagonal."""
    check_limit("variables whose structure is learned", n := len(sample.variables), MAX_LEARNED_VARIABLES)
    alone, given = np.empty(n), np.empty((n, n))
    _pair_scores(sample.bits, scorer(sample, "bic", 0.0), np.zeros(0, np.int64), alone, given)
    given -= alone[:, None]
    return np.maximum(given + given.T, 0.0) / (2 * len(sample))


def clusters(information: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The clusters of average linkage on 1 - I(a, b) / H(a, b), smallest first.

    The whole is left out, and so are the parts of a cluster whose variables always change together.
    """
    from scipy.cluster.hierarchy import linkage

    n, order = len(information), rng.permutation(len(information))
    if n == 1:
        return [order]
    first, second = (order[side] for side in np.triu_indices(n, 1))
    shared, entropies = information[first, second], information.diagonal()
    distances = 1 - shared / np.maximum(entropies[first] + entropies[second] - shared, 1e-12)
    members, inseparable = list(order[:, None]), set()
    for left, right, distance, _ in linkage(np.maximum(distances.round(9), 0.0), "average").tolist():
        members.append(np.concatenate([members[int(left)], members[int(right)]]))
        if distance == 0:
            inseparable |= {left, right}
    return sorted((cluster for index, cluster in enumerate(members[:-1]) if index not in inseparable), key=len)


@kernel
def _spanning_tree(information: np.ndarray, order: np.ndarray, parent: np.ndarray, strongest: np.ndarray) -> None:
    """Prim's algorithm. `strongest` is each variable's best tie to the tree, and -1 once it is in."""
    newest = 0
    for step in range(len(order)):
        order[step], strongest[newest], following = newest, -1.0, newest
        for other in range(len(order)):
            if 0 <= strongest[other] < information[newest, other]:
                strongest[other], parent[other] = information[newest, other], newest
            if strongest[other] > strongest[following]:
                following = other
        newest = following


def chow_liu(information: np.ndarray, cardinalities: np.ndarray) -> Families:
    """The forest of greatest mutual information."""
    order, parent = np.empty(len(information), np.int64), np.full(len(information), -1)
    _spanning_tree(information, order, parent, np.zeros(len(order)))
    return flat_families(cardinalities, order, (parent >= 0).astype(np.int64), parent[parent >= 0])
