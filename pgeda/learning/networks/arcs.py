"""Searching for the arcs of a network: greedy additions as in LFDA and BOA, or a full climb with kicks."""

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.limits import MAX_TABLE_ENTRIES
from pgeda._core.pacing import stretches
from pgeda.learning.counts.sample import Bits
from pgeda.learning.counts.scores import MOST_PARENTS, Scorer, begin_call
from pgeda.learning.networks.ancestry import ancestral_order, no_ancestors, note_arcs
from pgeda.learning.networks.climbing import Graph, climb
from pgeda.learning.networks.effort import kick_while_it_pays, make_kicks
from pgeda.learning.networks.greedy import FORBIDDEN, FREE, REQUIRED
from pgeda.learning.networks.kicks import Kicker
from pgeda.models.network import Families, flat_families

_LARGEST_TABLE = 2**20  # 8 MB. K2 and BDeu charge nothing for rows without points, so they need a cap.


def _empty_graph(
    n: int, rules: np.ndarray | None, max_parents: int | None, most_entries: int, can_remove: bool
) -> Graph:
    ancestors = no_ancestors(n)  # This refuses too many variables, before the square arrays are made.
    rules = np.full((n, n), FREE, np.uint8) if rules is None else rules.copy()
    np.fill_diagonal(rules, FORBIDDEN)
    slots = min(MOST_PARENTS, n - 1)
    if max_parents is not None:
        slots = min(slots, max_parents)
    return Graph(
        rules=rules,
        most_entries=most_entries,
        can_remove=can_remove,
        parents=np.zeros((n, slots), np.int64),
        parent_counts=np.zeros(n, np.int64),
        ancestors=ancestors,
        score=np.zeros(n),
        gain=np.zeros((n, n)),
        loss=np.zeros((n, slots)),
        top_gain=np.zeros(n),
        bound=np.zeros(n),
        is_stale=np.ones(n, bool),
        links=np.empty(2 * n + 1, np.int64),
    )


def _with_arcs(graph: Graph, children: np.ndarray, parents: np.ndarray) -> Graph:
    """`graph` with these arcs in place of its own. They come by rising child. Unchanged families keep their scores."""
    n = len(graph.score)
    counts = np.bincount(children, minlength=n)
    slots = np.arange(len(children)) - offsets(counts)[children]
    graph.is_stale[counts != graph.parent_counts] = True
    graph.is_stale[children[graph.parents[children, slots] != parents]] = True
    graph.parents[children, slots] = parents
    ancestors = no_ancestors(n)
    for arcs in stretches(len(children), ancestors.size):
        note_arcs(ancestors, parents[arcs], children[arcs])
    return graph._replace(parent_counts=counts, ancestors=ancestors, bound=graph.top_gain.copy())


def _climb(bits: Bits, scorer: Scorer, graph: Graph) -> int:
    """Take `graph` to a local optimum. Returns the work."""
    work = 0
    is_optimum = False
    while not is_optimum:
        begin_call(scorer)
        is_optimum = climb(bits, scorer, graph)
        work += int(scorer.work[0])
    return work


def search_arcs(
    bits: Bits,
    scorer: Scorer,
    rules: np.ndarray | None,
    max_parents: int | None,
    *,
    most_entries: int | None = None,
    can_remove: bool = False,
    kicks: int | None = 0,
    rng: np.random.Generator | None = None,
    start: Families | None = None,
) -> Families:
    """The structure found. `rules[child, parent]` is FORBIDDEN, FREE or REQUIRED, and the required arcs are acyclic.

    With `kicks` None the search chooses their number. It goes on from `start`, which must keep the rules and the cap.
    """
    n = len(bits.cardinalities)
    if most_entries is None:
        most_entries = min(_LARGEST_TABLE, MAX_TABLE_ENTRIES // n)
    graph = _empty_graph(n, rules, max_parents, most_entries, can_remove)
    if start is not None:
        graph = _with_arcs(graph, np.repeat(np.arange(n), np.diff(start.parent_start)), start.parents)
    elif rules is not None:
        graph = _with_arcs(graph, *np.nonzero(graph.rules == REQUIRED))
    work = _climb(bits, scorer, graph)

    if kicks != 0 and rng is not None:
        kicker = Kicker(bits, scorer, graph, rng)
        if kicks is None:
            kick_while_it_pays(kicker, n, work)
        else:
            make_kicks(kicker, n, kicks)
        graph = _with_arcs(graph, *kicker.arcs())
        _climb(bits, scorer, graph)  # The order may have ruled out an arc that makes no cycle.

    is_used = np.arange(graph.parents.shape[1]) < graph.parent_counts[:, None]
    order = ancestral_order(graph.ancestors)
    return flat_families(bits.cardinalities, order, graph.parent_counts, graph.parents[is_used])
