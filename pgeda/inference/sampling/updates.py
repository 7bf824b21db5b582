"""Gibbs sweeps over a population, by whichever kernel suits the function."""

import math
from collections.abc import Sequence

import numpy as np

from pgeda.inference.sampling import binary_updates, table_updates
from pgeda.models.adf import ADF
from pgeda.models.terms import Terms, finite_ranges, term_of_slot, terms_with_zeros

LARGEST_TERM_BLOCK = 64
_LOOKUPS_PER_CALL = 2**28  # Python gets control back this often, for Ctrl-C.
_LARGEST_FLOAT32_FIELD = 300.0  # Up to here float32 gets a field right to about 1e-4.


def local_ranges(terms: Terms) -> np.ndarray:
    """For each variable, the most that changing it can do to the terms, forbidden entries aside."""
    return np.bincount(terms.scope, finite_ranges(terms)[term_of_slot(terms)], len(terms.cardinalities))


def softened(terms: Terms, penalty: float | np.ndarray) -> Terms:
    """The terms with each forbidden entry `penalty` below the term's lowest allowed one."""
    if not (forbidden := terms.values == -np.inf).any():
        return terms
    lowest = np.minimum.reduceat(np.where(forbidden, np.inf, terms.values), terms.table_start[:-1])
    floor = np.repeat(np.where(lowest < np.inf, lowest, 0.0) - penalty, np.diff(terms.table_start))
    return terms._replace(values=np.where(forbidden, floor, terms.values))


def forbidding_terms(terms: Terms, fixed: np.ndarray) -> np.ndarray:
    """The terms with a free variable that forbid something."""
    forbidding = terms_with_zeros(terms)
    free_variables = np.bincount(term_of_slot(terms), fixed[terms.scope] < 0, len(terms.is_indicator))
    return forbidding[free_variables[forbidding] > 0]


def term_blocks(function: ADF, chosen: Sequence[int] | np.ndarray) -> list[tuple[int, ...]]:
    """The distinct scopes of the chosen terms that are small enough to update jointly, the largest first."""
    sizes = function.cardinalities.tolist()
    scopes = dict.fromkeys(tuple(sorted(function.scopes[term])) for term in chosen)
    small = [
        scope for scope in scopes if 1 < len(scope) <= 64 and math.prod(sizes[v] for v in scope) <= LARGEST_TERM_BLOCK
    ]
    return sorted(small, key=len, reverse=True)


class Updates:
    """Sweeps for finite terms. Each updates every block, and then singly the free variables that are in none.

    `work_per_lane` is the cost of a sweep in table look-ups.
    With `precise` False float32 serves for any size of field, which is good enough to optimize but not to sample.
    """

    def __init__(
        self, terms: Terms, fixed: np.ndarray, blocks: Sequence[Sequence[int]] = (), precise: bool = True
    ) -> None:
        self.terms, self.fields = terms, None
        blocks = [members for block in blocks if (members := [variable for variable in block if fixed[variable] < 0])]
        is_single = fixed < 0
        is_single[[variable for block in blocks for variable in block]] = False
        singles = np.flatnonzero(is_single)
        singles = np.concatenate([singles[::2], singles[1::2]])  # Neighbours in a row would wait for each other.
        self.unit = float(local_ranges(terms)[fixed < 0].max(initial=0)) or 1.0
        if not blocks and binary_updates.suits(terms) and (not precise or self.unit <= _LARGEST_FLOAT32_FIELD):
            self.fields = fields = binary_updates.build_fields(terms, singles, self.unit)
            self.work_per_lane = 0.5 * len(singles) + 0.035 * len(fields.neighbours) + 0.12 * len(fields.literals) + 1
        else:
            self.blocks = table_updates.build_blocks(terms, [*blocks, *singles[:, None].tolist()])
            starts, updated = self.blocks.start[:-1], self.blocks.members
            states = np.multiply.reduceat(terms.cardinalities[updated], starts)
            degrees = np.add.reduceat(np.diff(self.blocks.incidence.start)[updated], starts)
            self.work_per_lane = float(states @ (0.6 * degrees + 3)) + 1
        self.lookups_per_sweep = int((np.diff(terms.scope_start) ** 2).sum()) + len(fixed)

    def run(self, points: np.ndarray, betas: float | np.ndarray, sweeps: int, stream: np.ndarray) -> None:
        """Advance each point of a population in place, at its own beta."""
        betas = np.full(points.shape[1], betas, np.float64)
        lookups = self.lookups_per_sweep * max(points.shape[1], 16) * (1 if self.fields else 16)
        for done in range(0, sweeps, step := max(_LOOKUPS_PER_CALL // lookups, 1)):
            if self.fields:
                binary_updates.sweep(
                    self.fields, points, np.minimum(betas * self.unit, 1e30), min(step, sweeps - done), stream
                )
            else:
                table_updates.sweep(self.terms, self.blocks, points, betas, min(step, sweeps - done), stream)
