"""Markov chains that keep bounds on sums, and the zeros of some terms.

Constraints that cross, such as those on a roster's days and on its people, can block every move. A chain then also
takes detours, in which it may break the constraints a little. A detour that is not back in time is undone. The chain is
reversible on the larger set, so its returns to the feasible points keep their distribution.
"""

import math

import numpy as np

from pgeda._core import pacing
from pgeda._core.compiled import inner, kernel
from pgeda._core.streams import random_below
from pgeda.inference.sampling.constrained_moves import (
    AFTER_A_MOVE,
    NEVER,
    WHEN_FEASIBLE,
    Chain,
    Target,
    build_rules,
    is_feasible,
    row_excess,
    take_steps,
    tally,
)
from pgeda.models.sums import Sums
from pgeda.models.terms import Terms, incidence, terms_with_zeros

_PROPOSALS_PER_VARIABLE = 16  # In a sweep: one for each state, up to this.
_DETOURS_PER_SWEEP = 2  # Each may last a sweep's proposals.
_WIDEST_DETOUR = 4  # In violations. One change in a roster breaks two counts of a day and two of a person.
_REPAIR_PENALTY = 5.0  # For each violation. A broken row's penalty grows by this with each sweep.
_PENALTY_DECAY = 0.1  # A row that holds loses this share of what it has gained.

_WORK_PER_PROPOSAL = 40
_WORK_PER_READING = 2  # Of a slot of a term, or of a literal.


@inner
def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    for variable in range(len(source)):
        destination[variable] = source[variable]


@inner
def _detour(target: Target, chain: Chain, beta: float, length: int, saved: np.ndarray, stream: np.ndarray) -> None:
    # The half is room for rounding, and for steps that are larger than a row's typical one.
    most_violation = random_below(stream, _WIDEST_DETOUR) + 1.5
    _copy(chain.point, saved)
    if not take_steps(target, chain, beta, 0.0, most_violation, length, WHEN_FEASIBLE, stream):
        _copy(saved, chain.point)
        tally(target, chain)


@kernel
def _advance(
    target: Target,
    chain: Chain,
    rows: np.ndarray,
    is_one_chain: bool,
    beta: float,
    proposals: int,
    detours: int,
    sweep: int,
    stop: int,
    stream: np.ndarray,
) -> None:
    """Advance each row in place. As one chain, each row goes on from where `chain` stands.

    Runs of so many proposals alternate with the detours, and come first and last, so that the whole is reversible.
    """
    for row in rows:
        if not is_one_chain:
            _copy(row, chain.point)
        tally(target, chain)
        for run in range(detours + 1):
            if take_steps(target, chain, beta, 0.0, 0.0, proposals, stop, stream):
                break
            if run < detours:
                _detour(target, chain, beta, sweep, row, stream)
        _copy(chain.point, row)


@kernel
def _repair(target: Target, chain: Chain, sweeps: int, sweep: int, stream: np.ndarray) -> bool:
    """Returns whether the point has become feasible. A row that stays broken gains weight (Morris 1993)."""
    for _ in range(sweeps):
        tally(target, chain)
        if is_feasible(chain):
            return True
        if take_steps(target, chain, 0.0, _REPAIR_PENALTY, np.inf, sweep, WHEN_FEASIBLE, stream):
            return True
        for row in range(len(chain.totals)):
            is_broken = row_excess(target.rules, row, chain.totals[row]) > 0
            chain.penalties[row] += 1.0 if is_broken else _PENALTY_DECAY * (1 - chain.penalties[row])
    return False


def _can_block_all_moves(sums: Sums, forbidding: Terms) -> bool:
    """Not if the rows share no literal, and each bounds its sum from one side or counts one state."""
    row = sums.row
    first = sums.start[row]
    is_uneven = (sums.weight != sums.weight[first]) | (sums.state != sums.state[first])
    is_two_sided = np.isfinite(sums.lower) & np.isfinite(sums.upper)
    literals = sums.variable * forbidding.cardinalities.max() + sums.state
    do_cross = len(np.unique(literals)) < len(literals)
    return do_cross or bool((is_uneven & is_two_sided[row]).any()) or len(forbidding.values) > 0


class Moves:
    """What the chains of some constraints share, whichever distribution they follow. `sweep` is in proposals."""

    def __init__(self, sums: Sums, forbidding: Terms) -> None:
        self.rules = build_rules(forbidding.cardinalities, sums, forbidding)
        self.sweep = int(np.minimum(forbidding.cardinalities, _PROPOSALS_PER_VARIABLE).sum())
        self.detours_per_sweep = _DETOURS_PER_SWEEP if _can_block_all_moves(sums, forbidding) else 0


class ConstrainedChains:
    """Chains under exp(beta * terms). The terms include those that forbid. `work` counts in table look-ups."""

    def __init__(self, moves: Moves, terms: Terms, stream: np.ndarray, screen: np.ndarray | None = None) -> None:
        self.work = 0.0
        self._moves = moves
        self._stream = stream
        screen = np.zeros(terms.cardinalities.sum()) if screen is None else screen
        self._target = Target(terms, incidence(terms), terms_with_zeros(terms), moves.rules, screen)
        n = len(terms.cardinalities)
        slots_read = (np.diff(terms.scope_start) ** 2).sum() / n
        entries_read = len(moves.rules.entry_row) / terms.cardinalities.sum()
        self._work_per_proposal = _WORK_PER_PROPOSAL + _WORK_PER_READING * (slots_read + entries_read)
        self._work_per_tally = _WORK_PER_READING * (len(terms.scope) + n * (1 + entries_read))
        self.work_per_sweep = self._work_per_tally + self._work_per_proposal * moves.sweep

    def _chain(self, point: np.ndarray) -> Chain:
        rows = len(self._moves.rules.unit)
        return Chain(point.copy(), np.zeros(rows), np.ones(rows), np.zeros(1, int), np.zeros(1), np.zeros(1, int))

    def _run(self, rows: np.ndarray, start: np.ndarray | None, beta: float, sweeps: float, stop: int = NEVER) -> None:
        chain = self._chain(rows[0] if start is None else start)
        sweep = self._moves.sweep
        detours = round(self._moves.detours_per_sweep * sweeps)
        proposals = math.ceil(sweeps * sweep / (detours + 1))
        work = self._work_per_tally + self.work_per_sweep * (sweeps + detours / 2)
        is_one_chain = start is not None
        for part in pacing.stretches(len(rows), work):
            _advance(self._target, chain, rows[part], is_one_chain, beta, proposals, detours, sweep, stop, self._stream)
        self.work += len(rows) * work

    def advanced(self, points: np.ndarray, beta: float, sweeps: float) -> np.ndarray:
        """A population of feasible points after so many sweeps of each."""
        rows = points.T.copy()
        calls = pacing.calls_for(int(sweeps * self.work_per_sweep))
        for _ in range(calls if len(rows) else 0):
            self._run(rows, None, float(beta), sweeps / calls)
        return np.ascontiguousarray(rows.T)

    def trace(self, start: np.ndarray, count: int, beta: float, sweeps: float) -> np.ndarray:
        """The population that one chain passes through from a feasible point, so many sweeps apart."""
        rows = np.empty((count, len(start)), start.dtype)
        self._run(rows, start, float(beta), sweeps)
        return np.ascontiguousarray(rows.T)

    def neighbour(self, point: np.ndarray, moves: int) -> np.ndarray:
        """A feasible point so many moves from another. Where a sweep's proposals find no move, detours stand in."""
        rows = np.empty((moves, len(point)), point.dtype)
        self._run(rows, point, 0.0, 1, AFTER_A_MOVE)
        return rows[-1]

    def repaired(self, point: np.ndarray, work: float) -> np.ndarray | None:
        """A feasible point near this one, if so much work finds one."""
        chain = self._chain(point)
        for part in pacing.stretches(math.ceil(work / self.work_per_sweep), self.work_per_sweep):
            sweeps = part.stop - part.start
            self.work += sweeps * self.work_per_sweep
            if _repair(self._target, chain, sweeps, self._moves.sweep, self._stream):
                return chain.point
        return None
