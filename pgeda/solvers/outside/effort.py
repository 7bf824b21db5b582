"""What a function's tables will cost the libraries. Work is about a nanosecond a unit."""

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda.models.terms import Terms, terms_with_zeros

# Measured for a node of toulbar2's search, mostly within a factor of three.
_WORK_PER_NODE = 10_000
_NODE_WORK_PER_VARIABLE = 20  # The choice of the next variable looks at all of them.
_NODE_WORK_PER_ENTRY = 300  # Of the tables of an average variable.
_DENSE = 0.25  # A table with this share of unusual entries, as in a QUBO, passes on costs as often as any.


def unusual_entries(terms: Terms) -> np.ndarray:
    """For each term, about how many entries differ from its commonest, which is mostly its best or its worst."""
    starts = terms.table_start[:-1]
    sizes = np.diff(terms.table_start)
    allowed = np.where(terms.values > -np.inf, terms.values, np.inf)
    usual = np.zeros(len(sizes), np.int64)
    for extreme in (np.maximum.reduceat(terms.values, starts), np.minimum.reduceat(allowed, starts)):
        check_deadline()
        usual = np.maximum(usual, np.add.reduceat(terms.values == np.repeat(extreme, sizes), starts))
    return sizes - usual


def work_per_node(terms: Terms) -> float:
    """Of toulbar2's search. Costs spread through dense tables, over each about as often as a variable has tables."""
    n = len(terms.cardinalities)
    arities = np.diff(terms.scope_start)
    density = np.minimum(unusual_entries(terms) / np.diff(terms.table_start) / _DENSE, 1.0)
    density[terms_with_zeros(terms)] = 0.0
    slots = float(density[arities > 1] @ arities[arities > 1])
    spreading = slots * (slots / n)
    return _WORK_PER_NODE + _NODE_WORK_PER_VARIABLE * n + _NODE_WORK_PER_ENTRY * len(terms.values) / n + spreading
