"""Which arcs keep a graph acyclic: row v of `ancestors` has a bit for v and for each of its ancestors.

The bit of variable u is number u & 63 of word u >> 6.
"""

import math

import numpy as np

from pgeda._core.compiled import inlined, inner, kernel, popcount
from pgeda._core.limits import MAX_LEARNED_VARIABLES, check_limit


def no_ancestors(n: int) -> np.ndarray:
    check_limit("variables whose structure is learned", n, MAX_LEARNED_VARIABLES)
    ancestors = np.zeros((n, math.ceil(n / 64)), np.uint64)
    variables = np.arange(n, dtype=np.uint64)
    ancestors[variables, variables >> 6] = np.uint64(1) << (variables & 63)
    return ancestors


def ancestral_order(ancestors: np.ndarray) -> np.ndarray:
    """Every variable after its parents, which have fewer ancestors than it has."""
    return np.argsort(np.bitwise_count(ancestors).sum(axis=1), kind="stable")


@inlined
def descends_from(ancestors: np.ndarray, variable: int, ancestor: int) -> bool:
    word = ancestors[variable, ancestor >> 6]
    return (word >> np.uint64(ancestor & 63)) & np.uint64(1) != 0


@inner
def note_arc(ancestors: np.ndarray, parent: int, child: int) -> None:
    if descends_from(ancestors, child, parent):
        return
    for variable in range(len(ancestors)):
        if descends_from(ancestors, variable, child):
            for word in range(ancestors.shape[1]):
                ancestors[variable, word] |= ancestors[parent, word]


@kernel
def note_arcs(ancestors: np.ndarray, parents: np.ndarray, children: np.ndarray) -> None:
    for arc in range(len(parents)):
        note_arc(ancestors, parents[arc], children[arc])


@inner
def note_lost_arcs(
    ancestors: np.ndarray, child: int, parents: np.ndarray, parent_counts: np.ndarray, links: np.ndarray
) -> None:
    """Work out again the ancestors of `child` and its descendants, in their old order. `links` has room for 2n + 1."""
    n, words = ancestors.shape
    # A bucket sort by the old number of ancestors. Each bucket is a linked list that ends in -1.
    following = links[:n]
    first_in_bucket = links[n:]
    for bucket in range(n + 1):
        first_in_bucket[bucket] = -1
    for variable in range(n):
        if descends_from(ancestors, variable, child):
            bucket = 0
            for word in range(words):
                bucket += popcount(ancestors[variable, word])
                ancestors[variable, word] = 0
            ancestors[variable, variable >> 6] = np.uint64(1) << np.uint64(variable & 63)
            following[variable] = first_in_bucket[bucket]
            first_in_bucket[bucket] = variable

    for variable in first_in_bucket:
        while variable >= 0:
            for slot in range(parent_counts[variable]):
                for word in range(words):
                    ancestors[variable, word] |= ancestors[parents[variable, slot], word]
            variable = following[variable]
