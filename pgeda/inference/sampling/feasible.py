"""Draws that meet a run's constraints: by rejection while that is quick, and else from chains that keep them."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from pgeda._core.arrays import take
from pgeda._core.pacing import slices
from pgeda._core.streams import random_stream
from pgeda.inference.sampling import ancestral
from pgeda.inference.sampling.constrained import ConstrainedChains, Moves
from pgeda.models.adf import ADF
from pgeda.models.feasible_set import FeasibleSet
from pgeda.models.network import Network
from pgeda.models.terms import Terms, join_terms

_REJECTION_ROUNDS = 4
_LEAST_ACCEPTED_SHARE = 0.1  # Below it, chains are quicker than rejection.
_SWEEPS = 4  # From one feasible point to a draw that is nearly independent of it.
_BURN_IN = 20  # Sweeps from a point that a solver or a repair has left at an extreme.
_REPAIR_SWEEPS = 200
_MOST_FAILED_REPAIRS = 16  # In a row. After that, chains only go on from where the last one stopped.
_QUICK_PROPOSALS = 4e6
# A predicate cannot guide a chain, and a tight one rejects any long move. So short ones follow, each judged alone.
_SHORT_MOVES = 8
_SHORT_MOVE = 3  # Proposals.
_WORK_PER_VERDICT = 3000


class FeasibleChains:
    """Chains under exp(beta * terms), restricted to the feasible set. `work` counts in table look-ups."""

    def __init__(self, feasible: FeasibleSet, moves: Moves, terms: Terms, rng: np.random.Generator) -> None:
        self.factors = ConstrainedChains(moves, terms, random_stream(rng))
        self._feasible = feasible
        self._short_sweeps = _SHORT_MOVE / moves.sweep
        self._verdicts = 0

    @property
    def work(self) -> float:
        return self.factors.work + _WORK_PER_VERDICT * self._verdicts

    def advanced(self, points: np.ndarray, beta: float, sweeps: float) -> np.ndarray:
        if not self._feasible.predicates:
            return self.factors.advanced(points, beta, sweeps)
        points = points.copy()
        for length in [sweeps, *[self._short_sweeps] * _SHORT_MOVES]:
            proposed = self.factors.advanced(points, beta, length)
            moved = np.flatnonzero((proposed != points).any(axis=0))
            accepted = moved[self._feasible.allows(take(proposed, moved))]
            points[:, accepted] = proposed[:, accepted]
            self._verdicts += len(moved)
        return points


class FeasibleDraws:
    """The draws of one run. `point` is any feasible point, and must be set before the first."""

    point: np.ndarray

    def __init__(self, feasible: FeasibleSet) -> None:
        self.feasible = feasible
        self.moves = Moves(feasible.sums, feasible.forbidding)
        self._walkers: np.ndarray | None = None
        self._failed_repairs = 0

    def chains(self, terms: Terms | None, rng: np.random.Generator) -> FeasibleChains:
        """Under some terms times the constraints, or with None under the constraints alone."""
        forbidding = self.feasible.forbidding
        joined = forbidding if terms is None else join_terms(terms, forbidding)
        return FeasibleChains(self.feasible, self.moves, joined, rng)

    def _accepted(self, draw: Callable[[int], np.ndarray], count: int) -> np.ndarray:
        """Up to so many feasible points, by rejection."""
        found = []
        missing = count
        for _ in range(_REJECTION_ROUNDS):
            points = draw(count)
            accepted = np.flatnonzero(self.feasible.allows(points))
            found.append(take(points, accepted[:missing]))
            missing -= found[-1].shape[1]
            if not missing or len(accepted) < _LEAST_ACCEPTED_SHARE * count:
                break
        return np.concatenate(found, axis=1)

    def uniform(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """So many points, about uniform on the feasible set."""
        uniform = Network.uniform(self.feasible.space.variables)
        points = self._accepted(lambda size: ancestral.draw(uniform, size, rng), count)
        if points.shape[1] == count:
            return points
        chains = self.chains(None, rng)
        if self._walkers is None:
            self._walkers = chains.advanced(self.point[:, None], 0.0, _BURN_IN)
        traced = self._accepted(
            partial(self._traced, chains.factors, self._walkers[:, -1], rng), count - points.shape[1]
        )
        points = np.concatenate([points, traced], axis=1)
        if points.shape[1] < count:  # A predicate rejects nearly all.
            starts = take(self._walkers, rng.integers(self._walkers.shape[1], size=count - points.shape[1]))
            for _ in range(_SWEEPS):
                starts = chains.advanced(starts, 0.0, _SWEEPS)
            points = np.concatenate([points, starts], axis=1)
        self._walkers = points.copy()
        return points

    def _traced(self, chains: ConstrainedChains, start: np.ndarray, rng: np.random.Generator, count: int) -> np.ndarray:
        """Feasible points may lie on islands that no move joins. So each short chain starts afresh, if it can."""
        uniform = Network.uniform(self.feasible.space.variables)
        traces = []
        for part in slices(count, math.isqrt(count)):
            if self._failed_repairs < _MOST_FAILED_REPAIRS:
                fresh = chains.repaired(ancestral.draw(uniform, 1, rng)[:, 0], _REPAIR_SWEEPS * chains.work_per_sweep)
                self._failed_repairs = self._failed_repairs + 1 if fresh is None else 0
                start = start if fresh is None else chains.trace(fresh, 1, 0.0, _BURN_IN)[:, 0]
            traces.append(chains.trace(start, part.stop - part.start, 0.0, _SWEEPS))
            start = traces[-1][:, -1]
        return np.concatenate(traces, axis=1)

    @property
    def quick_draws(self) -> int:
        """How many uniform points take some tenths of a second."""
        return int(_QUICK_PROPOSALS / (_SWEEPS * self.moves.sweep * (1 + self.moves.detours_per_sweep)))

    def restricted(
        self,
        draw: Callable[[int, np.random.Generator], np.ndarray],
        model: ADF | Network,
        typical: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """So many points of a model times the constraints. `draw` gives its own, and chains start at `typical` ones."""
        points = self._accepted(lambda size: draw(size, rng), count)
        missing = count - points.shape[1]
        if not missing:
            return points
        feasible = np.flatnonzero(self.feasible.allows(typical))
        starts = take(typical, rng.choice(feasible, missing)) if len(feasible) else self.uniform(missing, rng)
        function = model.to_adf() if isinstance(model, Network) else model
        ends = self.chains(function.terms, rng).advanced(starts, 1.0, _SWEEPS)
        return np.concatenate([points, ends], axis=1)
