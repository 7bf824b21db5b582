"""Starting a run from what is already known: the user's `initial` points, and the rows of a checkpoint."""

from __future__ import annotations

import math
import statistics
import sys
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgeda._core.errors import InputError
from pgeda.interop.functions import read_values
from pgeda.models.cache import keys_of
from pgeda.models.feasible_set import FeasibleSet
from pgeda.models.frames import is_frame
from pgeda.models.space import Points, Space, UserPoints
from pgeda.search.checkpoint import BROUGHT_ALONG, Checkpoint
from pgeda.search.evaluation import Evaluator
from pgeda.search.rows import Block, Origin, Rows
from pgeda.search.runner import Runner, as_scores
from pgeda.search.strategy import Proposal

if TYPE_CHECKING:
    import pandas as pd

_SHARE_OF_TIME = 0.25  # Of `max_seconds`, for replaying. Past it, the remaining rows are a warm start.
_MOST_CHECKED_POINTS = 3
_RELATIVE_ROUNDING = 1e-9  # Sums differ in their last digits between processors.
_NOISE_DEVIATIONS = 6  # The best of thousands of noisy values is four deviations too high, and the estimate is rough.
_MOST_READINGS = 12  # Of one point, before a gap that the noise does not explain is believed.
_IDENTICAL_READINGS = 8  # Noise in whole numbers often repeats itself, but seldom so many times...
_READINGS_OF_A_WIDE_GAP = 3  # ...and no noise is wider than the range of all the logged values.


class Start(NamedTuple):
    """`to_try` are evaluated first. `measured` cost no evaluations. `logged` are a checkpoint's evaluations."""

    to_try: Points
    measured: Rows
    logged: Rows


def read_initial(initial: UserPoints | None, space: Space, sign: int, feasible: FeasibleSet | None = None) -> Start:
    nothing = Rows.none(space)
    if initial is None:
        return Start(space.no_points(), nothing, nothing)
    if isinstance(initial, list) and initial and all(isinstance(row, dict) and "value" in row for row in initial):
        import pandas as pd

        initial = pd.DataFrame(initial, dtype=object)
    try:
        points = space.encode(initial)
        if not is_frame(initial) or not points.size or _unmeasured(initial, space):
            if feasible is not None and not (is_allowed := feasible.allows_given(points)).all():
                raise InputError(f"{space.shown(points, int(is_allowed.argmin()))} breaks a constraint")
            return Start(points, nothing, nothing)
        scores = as_scores(read_values(initial["value"], points, space), sign, points, space)  # type: ignore[call-overload]
    except InputError as error:
        raise InputError(f"initial: {error}") from None
    measured = Rows.of_blocks([Block(points, scores, Origin.GIVEN, BROUGHT_ALONG, 0)])
    return Start(space.no_points(), measured, nothing)


def _unmeasured(table: pd.DataFrame, space: Space) -> bool:
    """Whether a table lists points to try. Measurements under another heading must not be paid for again."""
    if "value" in table.columns:
        return False
    others = [column for column in table.columns if column not in space.variables.names]
    if others and len(table.columns) > len(space.variables):
        raise InputError(f"the table has no column 'value'; rename {others[0]!r} if it holds the values, or drop it")
    return True


def _identities(rows: Rows) -> list[tuple[bytes, str]]:
    return list(zip(keys_of(rows.points.states), map(str, rows.values.tolist())))


def not_among(rows: Rows, others: Rows) -> Rows:
    """The rows that are left when each of the others has struck out one with its point and value."""
    available = Counter(_identities(others))
    left = []
    for position, identity in enumerate(_identities(rows)):
        if available[identity]:
            available[identity] -= 1
        else:
            left.append(position)
    return rows.part(left)


def with_checkpoint(start: Start, stored: Rows) -> Start:
    """Add a checkpoint's rows. Where `initial` has a measurement that the file has too, today's counts."""
    is_brought_along = stored.generations == BROUGHT_ALONG
    logged = stored.part(~is_brought_along)
    earlier = stored.part(is_brought_along)
    given_again = set(keys_of(start.measured.points.states))
    kept = earlier.part(np.flatnonzero([key not in given_again for key in keys_of(earlier.points.states)]))
    unconfirmed = not_among(start.measured, earlier)
    confirmed = not_among(start.measured, unconfirmed)
    # A user may pass the last run's whole archive, which also has the logged rows.
    new = not_among(unconfirmed, logged)
    return Start(start.to_try, kept.joined(confirmed).joined(new), logged)


def announce(checkpoint: Checkpoint, start: Start, checks: int = 0) -> None:
    """Say what was brought back, and bring the file's measurements up to date."""
    if start.logged.size:
        message = f"pgeda: {start.logged.size:,} evaluations were restored from {checkpoint.path}"
        if failed := np.isnan(start.logged.values).sum():
            message += f", {failed:,} of them failures"
        if checks:
            message += f"; {checks} more went to logged points, to check that the function is the same"
        print(message, file=sys.stderr)
    stored = checkpoint.rows.part(checkpoint.rows.generations == BROUGHT_ALONG)
    corrected = not_among(stored, start.measured).size
    if corrected:
        print(f"pgeda: `initial` replaces {corrected:,} of the checkpoint's earlier measurements", file=sys.stderr)
        checkpoint.replace_rows(start.measured.joined(start.logged))
    else:
        checkpoint.log_rows(not_among(start.measured, stored))


def begin(runner: Runner, start: Start) -> None:
    """Put what is known into a new run."""
    for proposal, scores in proposals_of(start.measured):
        runner.add(proposal, scores, counted=False)
    if start.to_try.size:
        runner.put_back(Proposal(start.to_try, Origin.GIVEN, 0))
    if start.logged.size:
        runner.restored = start.logged.size
        for proposal, scores in proposals_of(_replay(runner, start.logged)):
            runner.add(proposal, scores)


def proposals_of(rows: Rows) -> Iterator[tuple[Proposal, np.ndarray]]:
    """Rows as points that no search asked for, with their scores."""
    first = 0
    for (origin, generation), alike in groupby(zip(rows.origins.tolist(), rows.generations.tolist())):
        run = slice(first, first + len(list(alike)))
        yield Proposal(rows.points.part(run), Origin(origin), max(generation, 0)), rows.values[run]
        first = run.stop


def _replay(runner: Runner, logged: Rows) -> Rows:
    """Answer the search from the log for as long as it asks for logged points. Returns the rows that are left.

    With the same seed and algorithm, that is all the way, and the search is then in the state in which it stopped.
    """
    # A point's repeats answer only repeats: some were the checks of an earlier resuming, which no search asked for.
    unused: dict[tuple[bytes, bool], deque[int]] = defaultdict(deque)
    for position, (key, origin) in enumerate(zip(keys_of(logged.points.states), logged.origins.tolist())):
        unused[key, origin == Origin.REPEAT].append(position)
    until = runner.history.started + _SHARE_OF_TIME * (runner.deadline - runner.history.started)
    is_on_track = True
    while is_on_track and time.perf_counter() < until and (proposals := runner.ask(runner.settings.batch)):
        unanswered = []
        for proposal in proposals:
            keys = [(key, proposal.origin == Origin.REPEAT) for key in keys_of(proposal.points.states)]
            rows = np.array([unused[key].popleft() if unused[key] else -1 for key in keys])
            found = np.flatnonzero(rows >= 0)
            if len(found) < len(keys):
                unanswered.append(proposal.part(np.flatnonzero(rows < 0)))
            if len(found):
                answered = proposal.part(found)._replace(points=logged.points.part(rows[found]))
                runner.add(answered, logged.values[rows[found]])
        for proposal in reversed(unanswered):
            runner.put_back(proposal)
        is_on_track = not unanswered
    return logged.part(sorted(position for positions in unused.values() for position in positions))


class Check(NamedTuple):
    """A new reading of a logged point, with the exception if one made it fail."""

    point: Points
    reading: float
    errors: dict[int, BaseException]


def check_function(logged: Rows, evaluator: Evaluator, runner: Runner) -> list[Check]:
    """Evaluate a few logged points again, and refuse a function that has changed. Returns the new readings."""
    finite = np.flatnonzero(np.isfinite(logged.values))
    if runner.context.feasible is not None:
        finite = finite[runner.context.feasible.feasible.allows_given(logged.points.part(finite))]
    if not len(finite):
        return []
    room = runner.budget - logged.size
    values = logged.values[finite]
    candidates = finite[[int(values.argmax()), int(values.argmin()), len(finite) // 2, -1]].tolist()
    distinct = dict(reversed(list(zip(keys_of(logged.points.states[:, candidates]), candidates))))
    chosen = sorted(distinct.values(), key=candidates.index)[: int(min(max(room, 1), _MOST_CHECKED_POINTS))]
    checks: list[Check] = []
    for position in chosen:
        point = logged.points.part([position])
        readings = _readings(point, logged.values[position], float(np.ptp(values)), evaluator, runner)
        checks += [Check(point, reading, evaluator.errors) for reading in readings]
        if len(checks) >= len(chosen) or len(readings) != 1:
            break
    return checks


def _readings(point: Points, logged: float, logged_range: float, evaluator: Evaluator, runner: Runner) -> list[float]:
    """Evaluate a point until its readings agree with the logged value, to within the noise that they show."""
    space = evaluator.black_box.space
    sign = runner.sign
    readings: list[float] = []
    while True:
        arrived = list(evaluator.arrivals(point, runner.deadline))
        if not arrived:  # The time is up.
            return readings
        ((_, value),) = arrived
        readings.append(as_scores(np.array(value, ndmin=1), sign, point, space).item())
        if math.isnan(readings[-1]):  # A failure says nothing either way.
            return readings
        gap = abs(sum(readings) / len(readings) - logged)
        noise = statistics.stdev(readings) if len(readings) > 1 and math.isfinite(gap) else 0.0
        if gap <= _NOISE_DEVIATIONS * noise + _RELATIVE_ROUNDING * abs(logged):
            return readings
        if noise:
            enough = _MOST_READINGS
        elif gap > logged_range:
            enough = _READINGS_OF_A_WIDE_GAP
        else:
            enough = _IDENTICAL_READINGS
        if len(readings) >= enough:
            raise InputError(
                f"this is not the function that the checkpoint logged: at {space.shown(point)} that gave "
                f"{sign * logged:.12g}, and this gives {sign * readings[-1]:.12g}. Choose another file"
            )
