"""Gibbs sweeps over a population, by whichever kernel suits the function."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pgeda._core import pacing
from pgeda._core.deadline import check_deadline
from pgeda.inference.sampling.binary_updates import BinarySweeper
from pgeda.inference.sampling.fields import build_fields, has_fields
from pgeda.inference.sampling.penalties import local_ranges
from pgeda.inference.sampling.table_updates import TableSweeper, free_blocks
from pgeda.models.adf import ADF
from pgeda.models.terms import Terms, term_of_slot, terms_with_zeros

LARGEST_TERM_BLOCK = 64  # Joint states. A block's update costs in proportion to them.
_LARGEST_FLOAT32_FIELD = 300.0  # Up to here float32 gets a field right to about 1e-4.

# What `work_per_lane` leaves out, in table look-ups.
_FULL_LANES = 64  # It was measured with so many. Fewer save less than their share,
_OVERHEAD_LANES = 32  # as if there were always so many more.
_WORK_PER_SLOT_READ = 5  # Tables read a term's other variables one by one, which tells where scopes are long.


def forbidding_terms(terms: Terms, fixed: np.ndarray) -> np.ndarray:
    """The terms with a free variable that forbid something."""
    forbidding = terms_with_zeros(terms)
    free_variables = np.bincount(term_of_slot(terms), fixed[terms.scope] < 0, len(terms.is_indicator))
    return forbidding[free_variables[forbidding] > 0]


def term_blocks(function: ADF, chosen: Sequence[int] | np.ndarray) -> list[tuple[int, ...]]:
    """The distinct scopes of the chosen terms that are small enough to update jointly, the largest first."""
    sizes = function.cardinalities.tolist()
    blocks: dict[tuple[int, ...], None] = {}  # A set that keeps its order.
    for term in pacing.interruptible(chosen):
        scope = function.scopes[term]
        if not 1 < len(scope) <= LARGEST_TERM_BLOCK:
            continue
        if math.prod([sizes[variable] for variable in scope]) <= LARGEST_TERM_BLOCK:
            blocks[tuple(sorted(scope))] = None
    return sorted(blocks, key=len, reverse=True)


def _single_variables(fixed: np.ndarray, in_blocks: np.ndarray) -> np.ndarray:
    """The free variables outside the blocks, in the order of their updates."""
    is_single = fixed < 0
    is_single[in_blocks] = False
    singles = np.flatnonzero(is_single)
    return np.concatenate([singles[::2], singles[1::2]])  # Neighbours in a row would wait for each other.


class Updates:
    """Sweeps for finite terms. Each updates every block, and then singly the free variables that are in none.

    With `precise` False float32 serves for any size of field, which is good enough to optimize but not to sample.

    Attributes
    ----------
    unit : float
        The most that one free variable can change the function, or 1 if none does.
    work_per_lane : float
        The measured cost of a sweep for each point, in table look-ups.
    lookups_per_sweep : int
        The slots that a sweep reads if each variable reads all of its terms.
    """

    def __init__(
        self, terms: Terms, fixed: np.ndarray, blocks: Sequence[Sequence[int]] = (), precise: bool = True
    ) -> None:
        self.terms = terms
        self.unit = float(local_ranges(terms)[fixed < 0].max(initial=0)) or 1.0
        self.lookups_per_sweep = int((np.diff(terms.scope_start) ** 2).sum()) + len(fixed)
        check_deadline()
        joint = free_blocks(blocks, fixed)
        singles = _single_variables(fixed, joint.members)
        fits_float32 = not precise or self.unit <= _LARGEST_FLOAT32_FIELD
        self._sweeper: BinarySweeper | TableSweeper
        if not len(joint.members) and has_fields(terms) and fits_float32:
            fields = build_fields(terms, self.unit)
            self._sweeper = BinarySweeper(fields, singles, self.unit, self.lookups_per_sweep)
        else:
            self._sweeper = TableSweeper(terms, joint.followed_by(singles))
        self.work_per_lane = self._sweeper.work_per_lane

    def work(self, lanes: int) -> float:
        """The cost of a sweep for so many points, in table look-ups."""
        per_lane = self.work_per_lane
        if isinstance(self._sweeper, TableSweeper):
            per_lane += _WORK_PER_SLOT_READ * self.lookups_per_sweep / _FULL_LANES
        return per_lane * _FULL_LANES * (lanes + _OVERHEAD_LANES) / (_FULL_LANES + _OVERHEAD_LANES)

    def run(self, points: np.ndarray, betas: float | np.ndarray, sweeps: int, stream: np.ndarray) -> None:
        """Advance each point of a population in place, at its own beta."""
        self._sweeper.run(points, np.full(points.shape[1], betas, np.float64), sweeps, stream)

    def shared_runs(
        self, points: np.ndarray, betas: np.ndarray, sweeps: int, stream: np.ndarray
    ) -> Iterator[None] | None:
        """Endless runs of so many sweeps that share one set-up, or None if there is none to share."""
        return self._sweeper.runs(points, betas, sweeps, stream) if isinstance(self._sweeper, BinarySweeper) else None
