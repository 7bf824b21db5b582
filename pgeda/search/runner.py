"""The runner: it passes a strategy's points on, records their values in the archive, and decides when to stop."""

import math
import secrets
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pgeda._core.checks import one_of, real_number, whole_number
from pgeda._core.compiled import compile_seconds
from pgeda._core.deadline import OutOfTime, time_limit
from pgeda.inference.sampling import ancestral
from pgeda.interop.functions import unusable_value
from pgeda.models.adf import ADF
from pgeda.models.feasible_set import FeasibleSet
from pgeda.models.space import Points, Space
from pgeda.search.archive import FOR_KNOWN, Archive, Capacity
from pgeda.search.failures import Failures
from pgeda.search.feasibility import AfterFeasibility, constrained
from pgeda.search.history import Callback, History
from pgeda.search.protocol import Algorithm, Context
from pgeda.search.result import Course, Result
from pgeda.search.rows import Origin
from pgeda.search.strategy import Proposal, Strategy

_PARALLEL_ROUND = 8  # On an executor of any size, so that its number of workers changes no result.
_MOST_REFUSED_BATCHES = 50_000  # In a row: some seconds in which a search has proposed nothing feasible.
_GRACE_SECONDS = 0.25  # A step that begins just before the time limit may take this long, and so small ones finish.
_RELATIVE_SLACK = 1e-9  # Sums round, and so do published optima, so a value this near the target reaches it...
_LARGEST_SLACK = 1e-6  # ...but never from further off than this, or than a few of the target's last bits.


@dataclass(frozen=True)
class Settings:
    """The checked arguments of a run."""

    sense: str = "max"
    seed: int | None = None
    target: float | None = None
    max_evaluations: int | None = None
    max_seconds: float | None = None
    batch: int | None = None
    is_parallel: bool = False

    def __post_init__(self) -> None:
        one_of("sense", self.sense, ["max", "min"])
        if self.seed is not None:
            whole_number("seed", self.seed, 0)
        if self.target is not None:
            real_number("target", self.target)
        if self.max_evaluations is not None:
            whole_number("max_evaluations", self.max_evaluations)
        if self.max_seconds is not None:
            real_number("max_seconds", self.max_seconds, 0)
        if self.batch is not None:
            whole_number("batch", self.batch)

    @property
    def round_size(self) -> int:
        return self.batch or (_PARALLEL_ROUND if self.is_parallel else 1)

    @property
    def sign(self) -> int:
        """Times this, the user's values are ones of which the larger is better."""
        return 1 if self.sense == "max" else -1


def fresh_seed() -> int:
    return secrets.randbits(32)


def as_scores(values: np.ndarray, sign: int, points: Points, space: Space) -> np.ndarray:
    """The user's values with the larger being better. Under `minimize` both infinities forbid."""
    if sign < 0:
        return np.where(np.isinf(values), -np.inf, 0.0 - values)
    is_unusable = values == np.inf
    if is_unusable.any():
        raise unusable_value(math.inf, points, int(is_unusable.argmax()), space)
    return values


def _reaching(target: float) -> float:
    """The least value that counts as the target."""
    slack = max(min(_RELATIVE_SLACK * abs(target), _LARGEST_SLACK), 4 * math.ulp(target))
    whole_numbers_merge = slack > 0.25
    return target if whole_numbers_merge else target - slack


class Runner:
    """One run. It never calls the objective: its user asks for points and tells their values."""

    def __init__(
        self,
        space: Space,
        known: ADF | None,
        algorithm: Algorithm,
        settings: Settings,
        capacity: Capacity,
        callback: Callback | None = None,
        record: Mapping[str, Callback] | None = None,
        feasible: FeasibleSet | None = None,
    ) -> None:
        self._feasible = feasible
        self.settings = settings
        self.sign = settings.sign
        self.seed = fresh_seed() if settings.seed is None else int(settings.seed)
        self.goal = math.inf if settings.target is None else _reaching(self.sign * float(settings.target))
        self.budget = settings.max_evaluations or math.inf
        self.archive = Archive(space, capacity)
        maximized = known.scaled(-1) if known is not None and self.sign < 0 else known
        self.context = Context(
            space=space,
            known=maximized,
            archive=self.archive,
            rng=np.random.default_rng(self.seed),
            target=None if settings.target is None else self.goal,
            max_evaluations=settings.max_evaluations,
            max_seconds=settings.max_seconds,
            batch=settings.batch,
            round_size=settings.round_size,
        )
        if feasible is not None:
            self.context = constrained(self.context, feasible)
        self.history = History(self.context, self.sign, callback, record or {})
        self.deadline = self.history.started + (math.inf if settings.max_seconds is None else settings.max_seconds)
        search = algorithm.start(self.context)
        if feasible is not None:
            search = AfterFeasibility(search, self.context)
        if not search.draws_samples:
            self.archive.remember()
        self.strategy = Strategy(search, self.context)
        self.stop_reason: str | None = None
        self.restored = 0
        self.failures = Failures()
        self._queue: deque[Proposal] = deque()
        self._known = known
        self._is_black_box = capacity is not FOR_KNOWN

    @property
    def deadline(self) -> float:
        """On the clock `perf_counter`. Compiling puts it off, so that a first run does as well as a later one."""
        return self._deadline_without_compiling + compile_seconds()

    @deadline.setter
    def deadline(self, moment: float) -> None:
        self._deadline_without_compiling = moment - compile_seconds()

    def ask(self, count: int | None = None, most: float = math.inf) -> list[Proposal]:
        """`count` points, or else those that the search needs next; never more than `most` or the budget allows."""
        room = min(count or math.inf, most, self.budget - self.archive.evaluations)
        proposals: list[Proposal] = []
        while room > 0:
            wanted = int(room if count else min(room, self.context.round_size))
            proposal = self._next(wanted)
            if proposal is None:
                # The space has nothing left but the points that are out, so the search must do without those.
                if not proposals and self.stop_reason is None and self.strategy.stop_waiting():
                    continue
                break
            if proposal.points.size > room:
                self.put_back(proposal.part(slice(int(room), None)))
                proposal = proposal.part(slice(int(room)))
            proposals.append(proposal)
            room -= proposal.points.size
            if count is None:
                break
        return proposals

    def look_ahead(self) -> None:
        """Let the search go on until it needs values, so that `stop_reason` says whether it has ended."""
        proposal = self._next(0)
        if proposal is not None:
            self.put_back(proposal)

    def put_back(self, proposal: Proposal) -> None:
        """Let some points be the next that `ask` gives."""
        self._queue.appendleft(proposal)

    def _next(self, count: int) -> Proposal | None:
        """Points that break a constraint go back to the search as forbidden."""
        refused = 0
        while (proposal := self._next_unchecked(count)) is not None and self._feasible is not None:
            is_allowed = self._feasible.allows_given(proposal.points)
            if is_allowed.all():
                break
            broken = proposal.part(np.flatnonzero(~is_allowed))
            if broken.request is not None:
                self.strategy.tell(np.full(broken.points.size, -np.inf), broken)
            if is_allowed.any():
                return proposal.part(np.flatnonzero(is_allowed))
            refused += 1
            if time.perf_counter() >= self.deadline:
                self.stop("time")
            elif refused > _MOST_REFUSED_BATCHES:
                self.stop("stalled")
        return proposal

    def _next_unchecked(self, count: int) -> Proposal | None:
        if self.stop_reason is not None:
            return None
        while self._queue:
            proposal = self._queue.popleft()
            if proposal.is_wanted:
                return proposal
        asked = self.strategy.ask(count) if self.deadline == math.inf else self._ask_in_time(count)
        if self.strategy.finished:
            self._take_generations()
        if self.stop_reason is None and self.strategy.stop_reason is not None and asked is None:
            self.stop(self.strategy.stop_reason)
        return asked if self.stop_reason is None else None

    def _ask_in_time(self, count: int) -> Proposal | None:
        try:
            with time_limit(max(self.deadline - time.perf_counter(), _GRACE_SECONDS)):
                return self.strategy.ask(count)
        except OutOfTime:
            self.deadline = -math.inf
        self.strategy.finish("time")
        if self.archive.size or self._feasible is not None:
            return None
        # Any point is a better answer than none.
        point = ancestral.draw(self.context.uniform(), 1, self.context.rng)
        return Proposal(Points(point), Origin.RANDOM, 0)

    def tell(self, proposal: Proposal, scores: np.ndarray, errors: Mapping[int, BaseException] | None = None) -> None:
        """Record new evaluations. `errors` has, by position, the exceptions that made some of them fail."""
        failures = self.failures
        failed_before = self.archive.failures
        self.add(proposal, scores)
        failures.count(scores, self.archive.failures - failed_before)
        if self.archive.failures > failed_before:
            failures.report(self.context.space, proposal.points, scores, errors or {})
            if failures.are_hopeless and self.stop_reason != "failed":
                self.stop("failed")
                failures.report_stop()

    def add(self, proposal: Proposal, scores: np.ndarray, counted: bool = True) -> None:
        """Record values, new or from an earlier run, and pass them on to the search."""
        if self._feasible is not None and proposal.request is None:  # The user's own may break a constraint.
            scores = np.where(self._feasible.allows_given(proposal.points), scores, -np.inf)
        seen = self.archive.record(proposal.points, scores, proposal.origin, proposal.generation, counted)
        # The search is not told of the points that only check the function, so that it goes on as it would have.
        is_check = proposal.request is None and proposal.origin == Origin.REPEAT
        if self.strategy.stop_reason is None and not is_check:
            self.strategy.tell(seen, proposal)
        if self.stop_reason is None:
            self.stop_reason = self._reason_to_stop()
            if self.stop_reason is not None:
                self.strategy.finish(self.stop_reason)
        if self.strategy.finished:
            self._take_generations()

    def stop(self, reason: str) -> None:
        self.stop_reason = reason
        self.strategy.finish(reason)
        self._take_generations()

    @property
    def _is_noisy(self) -> bool:
        return self.archive.repeats.is_noisy or self.strategy.report.declares_noise

    def _reason_to_stop(self) -> str | None:
        archive = self.archive
        is_last_chance = archive.evaluations >= self.budget and not self._is_noisy
        if archive.best_value >= self.goal and (is_last_chance or not self.strategy.report.doubts_values):
            return "target"
        if archive.best_value > -math.inf and self.strategy.report.proves(archive.best_value):
            return "proved"
        if archive.evaluations >= self.budget:
            return "evaluations"
        if archive.evaluations and time.perf_counter() >= self.deadline:
            return "time"
        return None

    def _take_generations(self) -> None:
        while self.strategy.finished:
            if self.history.add(self.strategy.finished.pop(0)):
                self.stop_reason = self.stop_reason or "callback"

    def result(self) -> Result:
        archive = self.archive
        report = self.strategy.report
        course = Course(
            space=archive.space,
            sign=self.sign,
            best=None if self.stop_reason == "infeasible" else archive.best,
            best_value=archive.best_value,
            measured=archive.repeats.estimates() if self._is_noisy else None,
            snapshot=archive.snapshot(),
            row_count=archive.size,
            known=self._known,
            is_black_box=self._is_black_box,
            model=self.history.model,
            feasible=self._feasible,
            generations=list(self.history.rows),
            improvements=list(archive.improvements),
            started=self.history.started,
        )
        return Result(
            proved=report.proves(archive.best_value),
            bound=self.sign * max(report.bound, archive.best_value) + 0.0,
            tolerance=report.tolerance,
            stop_reason=self.stop_reason or "running",
            evaluations=archive.evaluations,
            failures=archive.failures,
            restored=self.restored,
            seed=self.seed,
            seconds=time.perf_counter() - self.history.started,
            method=report.method,
            discovered=report.discovered and report.discovered.scaled(self.sign),
            probing=report.probing,
            course=course,
        )
