"""Structure from pairwise mutual information: a linkage tree of clusters, and a Chow-Liu network."""

import numpy as np

from pgeda._core.compiled import kernel
from pgeda._core.deadline import check_deadline
from pgeda._core.pacing import stretches
from pgeda.models.network import Families, flat_families

_LEAST_ENTROPY = 1e-12  # Two constant variables would give 0 / 0.
_DISTANCE_DIGITS = 9  # The rest is rounding, which would break ties and hide a distance of 0.
_WORK_PER_DISTANCE = 50  # Several passes of numpy, two of which may miss the cache.
_IN_TREE = -1.0  # In place of a mutual information, which is at least 0.


def _distances(information: np.ndarray, order: np.ndarray) -> np.ndarray:
    """1 - I(a, b) / H(a, b) for each pair of the variables in `order`, in SciPy's condensed form."""
    n = len(order)
    positions = np.arange(n)
    entropies = information.diagonal()[order]
    parts = []
    for rows in stretches(n, _WORK_PER_DISTANCE * n):
        is_above_diagonal = positions[rows, None] < positions
        shared = information[order[rows]][:, order][is_above_diagonal]
        joint = (entropies[rows, None] + entropies)[is_above_diagonal] - shared
        distances = 1 - shared / np.maximum(joint, _LEAST_ENTROPY)
        parts.append(np.maximum(distances.round(_DISTANCE_DIGITS), 0.0))
    return np.concatenate(parts)


def clusters(information: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The clusters of average linkage on 1 - I(a, b) / H(a, b), smallest first.

    The whole is left out, and so are the parts of a cluster whose variables always change together.
    """
    from scipy.cluster.hierarchy import linkage

    order = rng.permutation(len(information))  # It breaks the ties.
    if len(order) == 1:
        return [order]
    distances = _distances(information, order)
    check_deadline()
    merges = linkage(distances, "average")
    check_deadline()

    members = list(order[:, None])
    inseparable = set()
    for left, right, distance, _ in merges.tolist():
        members.append(np.concatenate([members[int(left)], members[int(right)]]))
        if distance == 0:
            inseparable |= {left, right}
    kept = [cluster for index, cluster in enumerate(members[:-1]) if index not in inseparable]
    return sorted(kept, key=len)


@kernel
def _spanning_tree(information: np.ndarray, order: np.ndarray, parent: np.ndarray, strongest: np.ndarray) -> None:
    """Prim's algorithm. `strongest` is each variable's greatest mutual information with one in the tree."""
    newest = 0
    for step in range(len(order)):
        order[step] = newest
        strongest[newest] = _IN_TREE
        following = newest
        for other in range(len(order)):
            if strongest[other] != _IN_TREE and strongest[other] < information[newest, other]:
                strongest[other] = information[newest, other]
                parent[other] = newest
            if strongest[other] > strongest[following]:
                following = other
        newest = following


def chow_liu(information: np.ndarray, cardinalities: np.ndarray) -> Families:
    """The forest of greatest mutual information."""
    n = len(information)
    order = np.empty(n, np.int64)
    parent = np.full(n, -1)
    _spanning_tree(information, order, parent, np.zeros(n))
    has_parent = parent >= 0
    return flat_families(cardinalities, order, has_parent.astype(np.int64), parent[has_parent])
