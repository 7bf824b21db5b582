"""The default for a black box.

After a few scattered points it checks for noise, and probes the function if that looks like an exact sparse sum.
Otherwise the fitted search runs, for as long as it improves. In a long run the pyramid, which takes far less
time for each evaluation, then takes turns with it. A fitted generation also fills a round that the others leave short.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from pgeda.models.feasible_set import LARGEST_LISTED
from pgeda.models.variables import lopsided_points, random_points
from pgeda.search.black_box.discovery import Discovery
from pgeda.search.black_box.mixing import Mixing
from pgeda.search.black_box.noise import Noise, could_recur
from pgeda.search.black_box.scatter import FLAT_START, SMALL_SPACE, Scatter
from pgeda.search.black_box.supervision import Supervisor
from pgeda.search.protocol import ON_DEMAND, Batch, Context, Report, Steps

if TYPE_CHECKING:
    from pgeda.search.black_box.fitted import FittedSearch

_FIRST_POINTS = 6  # From 2 to 14 made no difference on the tuning landscapes.
_FLAT_GROWTH = 8  # While all is flat, a batch is this part of the points so far.
_FIRST_FITTED_TURN = 300  # The pyramid needs about so many evaluations before it has anything to mix.
_FITTED_PATIENCE = 100  # A turn of the fitted search goes on for so many points after its last improvement, at least.
_IDLE_BEFORE_A_CHECK = 20  # After so many points without an improvement, a noisy function's best value is a lucky one.
_SMALL_BUDGET = 10_000  # Up to it, the function is taken to cost more than the fitted search's few milliseconds.
_MOST_FITTED = 1000  # With a larger budget or none. That is two or three seconds.
_MOST_IDLE_CYCLES = 200  # Of the pyramid, in which it meets only known points.

# Without a budget, the run stalls after this multiple of the evaluations at its last improvement...
_PATIENCE = 3
_PATIENCE_WITH_TARGET = 10
# ...and so many more: some hundred climbs.
_PATIENCE_PER_VARIABLE = 400
_LEAST_PATIENCE = 20_000
_FRUITLESS_NOISY_PYRAMIDS = 2


class BlackBoxSearch:
    draws_samples = False

    def __init__(self, context: Context, discover: bool, noisy: bool | None) -> None:
        self.report = Report("fitted", doubts_values=noisy is not False, declares_noise=noisy is True)
        self.report.probing = "not used: the run ended before the test for it"
        self._context = context
        self._archive = context.archive
        self._may_probe = discover
        self._scatter = Scatter(context)
        self._noise = Noise(context, noisy)
        self._mixing = Mixing(context, self._noise, self._fresh_point)
        self._discovery = Discovery(context, self.report, self._noise, self._mixing.pyramid)
        self._mixing_steps: Steps[None] | None = None
        self._fitted: FittedSearch | None = None
        self._fitted_points = 0
        self._started_flat = False
        self._has_no_spare = False

    def steps(self) -> Steps[str]:
        supervisor = Supervisor(self._context, self.report, self._noise, self._believed_best)
        return supervisor.run(self._search())

    def spare(self, count: int, pending: np.ndarray, rng: np.random.Generator) -> Batch:
        batch = None
        if self._archive.size >= _FIRST_POINTS // 2 and not self._scatter.is_flat:
            batch = self._fitted_search().propose(count, pending, rng)
        batch = batch or self._scatter.new_points(count, pending, rng)
        self._has_no_spare = not batch.points.shape[1]
        return batch

    def _fitted_search(self) -> FittedSearch:
        if self._fitted is None:
            from pgeda.search.black_box.fitted import FittedSearch  # It loads SciPy, which probing does not need.

            self._fitted = FittedSearch(self._context)
        return self._fitted

    def _believed_best(self) -> np.ndarray:
        if self.report.method == "fitted" and not self._scatter.is_flat:
            return self._fitted_search().believed_best()
        return self._archive.best_point

    def _fresh_point(self) -> np.ndarray:
        context = self._context
        if context.feasible is not None:
            return context.feasible.uniform(1, context.rng)[:, 0]
        if self._started_flat:
            return lopsided_points(context.variables, 1, context.rng)[:, 0]
        return random_points(context.variables, 1, context.rng)[0]

    def _search(self) -> Steps[str]:
        reason = yield from self._start()
        if reason == "converged":
            yield from self._finish_space()
        if reason is not None:
            return reason
        # A value that could come twice by chance is better checked later, once it is a lucky one.
        if not could_recur(self._archive.best_value):
            yield from self._noise.check()
        yield from self._probe()
        context = self._context
        discovery = self._discovery
        if discovery.holds and context.target is None and not context.has_budget:
            yield from discovery.solve_in_full()
            if discovery.is_unbeaten:
                reason = "converged"
        if reason is None:
            reason = yield from self._take_turns()
        if self._scatter.size <= SMALL_SPACE and not self._noise.is_present:
            yield from self._finish_space()
            reason = "converged"
        yield from discovery.conclude()
        return reason

    def _scattered(self, count: int) -> Batch:
        batch = self._scatter.new_points(count, self._context.variables.empty_population(0), self._context.rng)
        self._has_no_spare |= count > 0 and not batch.points.shape[1]
        return batch

    def _finish_space(self) -> Steps[None]:
        """Ask for all points without a value. Those that are out are asked for again, as they may never come back."""
        while (batch := self._scattered(SMALL_SPACE)).points.shape[1]:
            yield batch

    def _start(self) -> Steps[str | None]:
        """Scatter points until two values differ. Returns why the run should end, if it should."""
        archive = self._archive
        if archive.size < _FIRST_POINTS:
            yield self._scattered(max(_FIRST_POINTS, self._context.batch or 0) - archive.size)
        while self._scatter.is_flat:
            if self._is_exhausted():
                return self._reason_of_exhaustion()
            if self._is_stalled():
                return "stalled"
            self._started_flat = archive.size >= FLAT_START
            yield self._scattered(max(archive.size // _FLAT_GROWTH, self._context.round_size, 2))
        return None

    def _probe(self) -> Steps[None]:
        if not self._may_probe:
            self.report.probing = "not used: discover=False"
        elif self._context.feasible is not None:
            self.report.probing = "not used: its points would break the constraints"
        elif self._noise.is_present:
            self.report.probing = "not used: the function is noisy"
        elif self._started_flat:
            self.report.probing = "not used: random points show no differences"
        else:
            yield from self._discovery.start()
            if self._discovery.holds:
                self._noise.rule_out()

    def _take_turns(self) -> Steps[str]:
        """The ADF while it holds, or else the fitted search, in turn with the pyramid, whose turns double."""
        discovery = self._discovery
        is_first_turn = True
        while True:
            if discovery.holds:
                yield from discovery.go_deeper(self._archive.evaluations // 2)
            else:
                yield from self._fitted_turn(_FIRST_FITTED_TURN if is_first_turn else 0)
            turn_length = max(self._archive.evaluations // (2 if discovery.holds else 1), _FITTED_PATIENCE)
            if self._started_flat:  # That suggests a tight constraint.
                self.report.method = "pyramid"
                yield from self._mixing.pyramid.exchange(self._archive.best_point, turn_length)
            reason = yield from self._pyramid_turn(turn_length)
            if reason is not None:
                return reason
            if discovery.is_settled and discovery.is_unbeaten and not is_first_turn and self._context.target is None:
                return "converged"
            is_first_turn = False

    def _fitted_turn(self, least: int) -> Steps[None]:
        archive = self._archive
        is_budget_small = (self._context.max_evaluations or math.inf) <= _SMALL_BUDGET
        allowed = math.inf if is_budget_small else _MOST_FITTED - self._fitted_points
        started = archive.distinct_points
        improved_after = 0
        highest = archive.highest
        spent = 0
        while spent < min(max(least, improved_after + max(_FITTED_PATIENCE, improved_after)), allowed):
            if self._is_exhausted():
                break
            self.report.method = "fitted"
            yield ON_DEMAND
            spent = archive.distinct_points - started
            if archive.highest > highest:
                highest = archive.highest
                improved_after = spent
            if spent - improved_after >= _IDLE_BEFORE_A_CHECK * (1 + self._noise.checks):
                yield from self._noise.check()
        self._fitted_points += spent

    def _pyramid_turn(self, length: int) -> Steps[str | None]:
        archive = self._archive
        if self._mixing_steps is None:
            prober = self._discovery.prober
            scopes = [] if prober is None else prober.polynomial.scopes()
            self._mixing.pyramid.known_sets = [np.array(scope) for scope in scopes if len(scope) > 2]
            self._mixing_steps = self._mixing.steps()
        until = archive.evaluations + length
        while archive.evaluations < until:
            while self._noise.can_check:
                yield from self._noise.check()
            if self._is_exhausted() and not self._noise.is_present:
                return self._reason_of_exhaustion()
            if self._is_stalled():
                return "stalled"
            if self._mixing.idle_cycles > _MOST_IDLE_CYCLES:
                self._mixing.idle_cycles = 0
                yield self._scattered(length)
            self.report.method = "pyramid"
            yield next(self._mixing_steps)
        return None

    def _is_exhausted(self) -> bool:
        """Whether every point has been evaluated or is out."""
        return self._has_no_spare or self._archive.distinct_points >= self._scatter.size

    def _reason_of_exhaustion(self) -> str:
        """Under constraints a large space may hold feasible points that no draw has met."""
        context = self._context
        return "stalled" if context.feasible is not None and context.space.size > LARGEST_LISTED else "converged"

    def _is_stalled(self) -> bool:
        context = self._context
        if context.has_budget:
            return False
        if self._noise.is_present:
            return self._mixing.fruitless_pyramids >= _FRUITLESS_NOISY_PYRAMIDS
        improvements = self._archive.improvements
        improved_at = improvements[-1].evaluation if improvements else 0
        multiple = _PATIENCE if context.target is None else _PATIENCE_WITH_TARGET
        patience = multiple * improved_at + _PATIENCE_PER_VARIABLE * len(context.variables) + _LEAST_PATIENCE
        return self._archive.evaluations > patience
