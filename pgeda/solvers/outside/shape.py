"""Which complete searches suit a problem, and what it costs to set each up. Work is about a nanosecond a unit."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from pgeda.models.sums import Sums
from pgeda.models.terms import Terms, finite_ranges, term_of_slot, terms_with_zeros
from pgeda.solvers.outside.effort import unusual_entries, work_per_node
from pgeda.solvers.outside.solver import CP_SAT, TOULBAR2, Library

# Measured: to start a process and import the library, and to round, send, build and presolve a model.
_CP_SAT_START = 5e8
_CP_SAT_PER_CLAUSE = 20_000
_CP_SAT_PER_ROW = 100_000
_CP_SAT_PER_LITERAL = 2000
_CP_SAT_PER_ENTRY = 400
_TOULBAR2_START = 1.5e8
_TOULBAR2_PER_TERM = 5000
_TOULBAR2_PER_ENTRY = 600

_SPARSE = 0.2  # Tables are clauses in disguise if so few entries are unusual. In a QUBO a quarter are.
_SHORT_TURN = 5e8  # Enough for most proofs that come easily.
_GLANCE = 1e8  # Where there is little hope. It still finds out the problems that a bound settles almost at once.
_LONG_TURN = 5e9  # Where only CP-SAT can end the run. It forgets all between turns, so it should seldom need two.


class Hope(Enum):
    """What an approach promises before it is tried. The less, the longer it waits for its trial."""

    SLIGHT = auto()
    FAIR = auto()
    BEST = auto()


class Approach(NamedTuple):
    """A library with one of its strategies. `start` is paid once for each library, and `set_up` in each turn."""

    library: Library
    strategy: str
    start: float
    set_up: float
    first_turn: float
    hope: Hope = Hope.FAIR


def _toulbar2_set_up(terms: Terms) -> float:
    """It writes short indicators out as tables, and its first descent, which no limit stops, has n nodes."""
    n = len(terms.cardinalities)
    arities = np.diff(terms.scope_start)
    log_sizes = np.bincount(term_of_slot(terms), np.log(terms.cardinalities)[terms.scope], len(arities))
    entries = len(terms.values) + np.exp(log_sizes[terms.is_indicator & (arities <= 3)]).sum()
    descent = n * work_per_node(terms)
    return _TOULBAR2_PER_TERM * len(arities) + _TOULBAR2_PER_ENTRY * entries + descent


def approaches(terms: Terms, sums: Sums) -> list[Approach]:
    """Those that are worth a try, the most hopeful first."""
    arities = np.diff(terms.scope_start)
    joins = arities > 1
    unusual = unusual_entries(terms)[joins]
    literals = unusual @ arities[joins] + len(sums.weight) + terms.cardinalities.sum()
    set_up = _CP_SAT_PER_CLAUSE * unusual.sum() + _CP_SAT_PER_LITERAL * literals + _CP_SAT_PER_ENTRY * len(terms.values)
    set_up += _CP_SAT_PER_ROW * sums.rows
    cores = Approach(CP_SAT, "cores", _CP_SAT_START, set_up, _SHORT_TURN + set_up)
    relaxation = cores._replace(strategy="relaxation")
    default = cores._replace(strategy="default")
    has_values = finite_ranges(terms) > 0
    if not has_values.any():  # Any allowed point will do, and annealing may well find one, so its wait is shorter.
        return [default._replace(first_turn=_LONG_TURN / 2 + set_up, hope=Hope.BEST)]
    if sums.rows:
        # By default CP-SAT's relaxation leaves out clauses, and with them all that ties a product to its variables.
        first, second = (relaxation, default) if has_values[joins].any() else (default, relaxation)
        return [first._replace(first_turn=_LONG_TURN + set_up, hope=Hope.BEST), second, cores]

    tables = Approach(TOULBAR2, "branch and bound", _TOULBAR2_START, _toulbar2_set_up(terms), _SHORT_TURN)
    if joins[terms_with_zeros(terms)].any() or joins[terms.is_indicator].any():
        return [cores, relaxation, tables]
    if unusual.sum() < _SPARSE * np.diff(terms.table_start)[joins].sum():
        return [tables, cores]
    if terms.cardinalities.max() > 2:
        return [tables]
    # Such as a spin glass or a cut, where annealing is at its best.
    return [tables._replace(first_turn=_GLANCE, hope=Hope.SLIGHT)]
