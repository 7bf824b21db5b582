"""Mending a model where its own draws differ from the data.

The bar that a misfit must pass starts where chance would not reach it, and falls with each step that succeeds. Rows
that the steps do not see decide which of the models on the way is the answer.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from pgeda.learning.factor_graphs.checking import Checked, Checker
from pgeda.learning.factor_graphs.conditionals import z2_of_chance
from pgeda.learning.factor_graphs.corrections import Correction
from pgeda.learning.factor_graphs.lasso import Lasso
from pgeda.learning.factor_graphs.narrowness import (
    EXACT_ENTRIES,
    WORTH_OF_EXACT_ANSWERS,
    is_narrow,
    while_narrow,
)
from pgeda.learning.regression.contrasts import Scope
from pgeda.models.terms import join_terms

ScopeTest: TypeAlias = Callable[[Scope], bool]

_FALSE_ALARM = 0.02  # The chance that a right model shows a misfit at the first bar.
_HELD_OUT_SHARE = 1 / 8
_FEWEST_HELD_OUT = 10  # Rows. Fewer could decide nothing.

_LEAST_GAIN_IN_ERRORS = 1.5  # The best of several models leads by about one through luck.

_BAR_DECAY = 0.5  # Of z^2.
_LOWEST_BAR = 0.25  # By then nearly every pair has a weight.
_STEP_SLACK = 0.02  # In nats for each row: the noise of ln Z. A step that loses more is taken back.
_MOST_ROUNDS = 30
_PATIENCE = 2  # Successful steps without progress on the held-out rows,
_LEAST_PROGRESS = 1e-3  # which is this share of the log-likelihood.

# Mending gets some seconds, and more for a larger table. Work is in table look-ups of about a nanosecond.
_LEAST_WORK = 3e9
_WORK_PER_CELL = 5000
_MOST_WORK = 3e10
_OVERTIME = 4  # It gets so many times as much while its last steps gained
_FAST_PROGRESS = 0.015  # this share of the log-likelihood.


class _Step(NamedTuple):
    """A model, the bar that led to it, and its gain over the start for each held-out row."""

    model: Checked
    z2: float
    gain: float
    gain_error: float


def _first_bar(checker: Checker) -> float:
    return z2_of_chance(_FALSE_ALARM / math.comb(len(checker.indicators) + 1, 2))


def misfit(checker: Checker, is_allowed: ScopeTest, rng: np.random.Generator) -> float:
    """The sum of z^2 over the variables and pairs in which the start's draws differ from the rows beyond chance."""
    lasso = Lasso(checker.rows, checker.indicators, is_allowed, rng)
    return sum(lasso.misfits(checker.unmended.correction, checker.pool.weighted(), _first_bar(checker)).values())


class Mender:
    """Finds a correction to the checker's start, on the scopes that are allowed."""

    def __init__(self, checker: Checker, is_allowed: ScopeTest, rng: np.random.Generator) -> None:
        self._checker = checker
        fitted_rows, self._held_out = checker.rows.split(_HELD_OUT_SHARE, rng)
        self._lasso = Lasso(fitted_rows, checker.indicators, is_allowed, rng)
        self._start = _Step(checker.unmended, math.inf, 0.0, 0.0)
        self._scale = abs(checker.unmended.likelihood)

    def correction(self) -> Correction:
        if self._held_out.total < _FEWEST_HELD_OUT:
            return self._start.model.correction
        best = max(self._path(), key=lambda step: step.gain)
        gains_little = best.gain < WORTH_OF_EXACT_ANSWERS * self._scale
        if gains_little and self._is_narrow(self._start) and not self._is_narrow(best):
            best = self._step(self._start, best.z2, stays_narrow=True)
        # The terms of single variables have seen the held-out rows.
        flattery = len(self._checker.indicators) / (2 * self._checker.rows.total)
        return (
            best if best.gain > flattery + _LEAST_GAIN_IN_ERRORS * best.gain_error else self._start
        ).model.correction

    def _step(self, current: _Step, z2: float, stays_narrow: bool = False) -> _Step:
        draws = self._checker.pool.weighted()
        misfits = list(self._lasso.misfits(current.model.correction, draws, z2))
        if stays_narrow:
            misfits = while_narrow(self._checker.sampler.start, self._checker.indicators, misfits, EXACT_ENTRIES)
        correction = self._lasso.fitted(current.model.correction, misfits, draws, z2)
        model = self._checker.check(correction, current.model.likelihood)
        if model.likelihood == -math.inf:
            return _Step(model, z2, -math.inf, 0.0)
        gains = self._checker.gains(model, self._held_out.points)
        gain = self._held_out.mean(gains)
        variance = self._held_out.mean((gains - gain) ** 2)
        return _Step(
            model,
            z2,
            gain,
            math.hypot(math.sqrt(variance / self._held_out.total), model.error, self._start.model.error),
        )

    def _path(self) -> list[_Step]:
        """The start, and the models that the successful steps lead to."""
        checker = self._checker
        cells = len(checker.rows.counts) * len(checker.indicators)
        most_work = np.clip(_WORK_PER_CELL * cells, _LEAST_WORK, _MOST_WORK)
        path = [self._start]
        z2 = _first_bar(checker)
        for _ in range(_MOST_ROUNDS):
            step = self._step(path[-1], z2)
            if step.model.likelihood > path[-1].model.likelihood - _STEP_SLACK:
                path.append(step)
                z2 = max(_BAR_DECAY * z2, _LOWEST_BAR)
            is_gaining_fast = path[-1].gain - path[-_PATIENCE - 1 :][0].gain > _FAST_PROGRESS * self._scale
            allowed_work = _OVERTIME * most_work if is_gaining_fast else most_work
            if self._has_stalled(path) or self._lasso.work + checker.sampler.work > allowed_work:
                break
        return path

    def _has_stalled(self, path: list[_Step]) -> bool:
        if len(path) <= _PATIENCE:
            return False
        margin = _LEAST_PROGRESS * self._scale
        earlier = max(step.gain for step in path[:-_PATIENCE])
        recent = max(step.gain for step in path[-_PATIENCE:])
        is_overfitted = recent < earlier - margin
        return is_overfitted or (path[-1].z2 == _LOWEST_BAR and recent < earlier + margin)

    def _is_narrow(self, step: _Step) -> bool:
        return is_narrow(join_terms(self._checker.sampler.start, step.model.correction.tables), EXACT_ENTRIES)
