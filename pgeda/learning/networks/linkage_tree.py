"""Structure from pairwise mutual information: a linkage tree of clusters, and a Chow-Liu network."""

import numpy as np

from pgeda._core.compiled import kernel
from pgeda.models.network import Families, flat_families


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
