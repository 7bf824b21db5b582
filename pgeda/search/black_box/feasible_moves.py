"""The default search's moves under constraints: its factor graph times theirs, and climbs among feasible points."""

import math
from dataclasses import replace

import numpy as np

from pgeda._core.streams import random_stream
from pgeda.inference.sampling.constrained import ConstrainedChains
from pgeda.inference.sampling.feasible import FeasibleDraws
from pgeda.models.terms import join_terms
from pgeda.search.black_box.changes import ChangeModel
from pgeda.search.black_box.probing import Lookup
from pgeda.search.black_box.pyramid import MUTATION_TAIL, Pyramid, Scored
from pgeda.search.protocol import Steps

# Constraints make changes come together, and so seldom. A bonus for each change brings their number back.
_BONUS_RATE = 0.5  # A swap has two changes, and so answers a bonus twice over.
_LARGEST_BONUS_STEP = 1.5
_BONUS_RANGE = (-2.0, 6.0)  # Where the constraints allow fewer changes than are wanted, it would grow without end.
_SWEEPS_PER_DRAW = 1

_CLIMBING_PATIENCE = 3  # A climb ends after so many sweeps' worth of neighbours that are no better.
_LONGEST_MUTATION = 16  # In moves.


class FeasibleChanges:
    """Draws from each generation's model times the constraints."""

    def __init__(self, draws: FeasibleDraws) -> None:
        self._draws = draws
        self._bonus = 0.0

    def draw(self, model: ChangeModel, count: int, rng: np.random.Generator) -> tuple[ChangeModel, np.ndarray]:
        """The model with the bonus, and up to so many of its draws."""
        menu = model.menu
        wanted_changes = menu.chances(model.singles).sum()
        model = replace(model, singles=model.singles + self._bonus)
        terms = join_terms(model.to_adf().terms, self._draws.feasible.forbidding)
        chains = ConstrainedChains(self._draws.moves, terms, random_stream(rng), screen=model.single_logs())
        points = chains.trace(menu.base, count, 1.0, _SWEEPS_PER_DRAW)

        changes = (np.count_nonzero(points != menu.base[:, None]) + 1) / count
        step = np.clip(_BONUS_RATE * math.log(wanted_changes / changes), -_LARGEST_BONUS_STEP, _LARGEST_BONUS_STEP)
        self._bonus = float(np.clip(self._bonus + step, *_BONUS_RANGE))
        return model, menu.draws(points[:, self._draws.feasible.allows(points)])


class FeasiblePyramid(Pyramid):
    """It climbs and mutates by the moves that keep the constraints. Mixing that breaks one costs no evaluation."""

    def __init__(self, draws: FeasibleDraws, rng: np.random.Generator, lookup: Lookup) -> None:
        super().__init__(draws.feasible.space, rng, lookup)
        self._chains = draws.chains(None, rng).factors
        self._patience = _CLIMBING_PATIENCE * draws.moves.sweep

    def _tried(self, current: Scored, moves: int) -> Steps[Scored]:
        trial = self._chains.neighbour(current.point, moves)
        (outcome,) = yield from self._lookup([trial])
        return Scored(trial, outcome) if outcome >= current.value and outcome > -math.inf else current

    def climb(self, point: np.ndarray) -> Steps[Scored]:
        (value,) = yield from self._lookup([point])
        current = Scored(point, value)
        idle = 0
        while idle < self._patience:
            before = current.value
            current = yield from self._tried(current, 1)
            idle = 0 if current.value > before else idle + 1
        return current

    def wander(self, point: np.ndarray, steps: int) -> Steps[Scored]:
        (value,) = yield from self._lookup([point])
        current = Scored(point, value)
        for moves in np.minimum(self._rng.zipf(MUTATION_TAIL, steps), _LONGEST_MUTATION).tolist():
            current = yield from self._tried(current, moves)
        return current
