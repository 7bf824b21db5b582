"""A run in which pgeda calls the function itself, round after round."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from itertools import accumulate, pairwise
from typing import TypeAlias

import numpy as np

from pgeda._core.errors import InputError
from pgeda.models.adf import ADF
from pgeda.models.space import Points
from pgeda.search.checkpoint import Checkpoint
from pgeda.search.evaluation import Evaluator
from pgeda.search.rows import Origin
from pgeda.search.runner import Runner, as_scores
from pgeda.search.strategy import Proposal

_Late: TypeAlias = dict[Future, Callable[[Future], None]]  # Jobs that outlive the run, each with what logs its values.

_NOT_YET = math.inf  # Marks a point of a round that has no value. No score is ever this high.


def run_known(runner: Runner, function: ADF, after_round: Callable[[], None] | None = None) -> None:
    """Run to the end on a function whose larger values are better."""
    while proposals := runner.ask():
        (proposal,) = proposals
        values = proposal.known_values()
        runner.tell(proposal, function.evaluate(proposal.points.states) if values is None else values)
        if after_round is not None:
            after_round()


def run_black_box(
    runner: Runner,
    evaluator: Evaluator,
    checkpoint: Checkpoint | None = None,
    after_round: Callable[[], None] | None = None,
) -> None:
    """Run to the end. Whatever ends it, an exception too, the evaluations that were finished count."""
    batch = runner.settings.batch
    most = math.inf if batch else evaluator.largest_round
    late: _Late = {}
    try:
        while proposals := runner.ask(batch, most):
            _run_round(runner, evaluator, checkpoint, proposals, late)
            if runner.failures.are_suspect and runner.stop_reason is None:
                _check_for_outage(runner, evaluator, checkpoint, late)
            if after_round is not None:
                after_round()
    finally:
        if checkpoint is not None:
            if runner.stop_reason == "failed":  # That streak says nothing about its points.
                checkpoint.drop_last_failures(runner.failures.streak)
            checkpoint.leave()
            for future, log_values in late.items():
                future.add_done_callback(log_values)


def _check_for_outage(runner: Runner, evaluator: Evaluator, checkpoint: Checkpoint | None, late: _Late) -> None:
    """Stop if the best point fails too. Otherwise the search has only strayed to where the function always fails."""
    archive = runner.archive
    if archive.best is None or archive.best_value == -math.inf:
        return
    streak = runner.failures.streak
    repeat = Proposal(archive.best, Origin.REPEAT, runner.strategy.generation)
    for _ in range(runner.failures.repeats_to_be_sure):
        _run_round(runner, evaluator, checkpoint, [repeat], late)
        if not runner.failures.streak or runner.stop_reason is not None:
            break
    if runner.failures.streak > streak:
        runner.stop("failed")
        runner.failures.report_stop()


def _run_round(
    runner: Runner, evaluator: Evaluator, checkpoint: Checkpoint | None, proposals: list[Proposal], late: _Late
) -> None:
    points = Points.joined([proposal.points for proposal in proposals])
    scores = [_NOT_YET] * points.size
    try:
        _evaluate(runner, evaluator, checkpoint, proposals, points, scores)
    finally:
        while checkpoint is not None and evaluator.unfinished:
            future, job = evaluator.unfinished.popitem()
            late[future] = partial(_log_late, checkpoint, evaluator, runner.sign, proposals, points, job)
        _tell(runner, proposals, scores, evaluator.errors)
    if runner.stop_reason is None and _NOT_YET in scores and time.perf_counter() >= runner.deadline:
        runner.stop("time")


def _evaluate(
    runner: Runner,
    evaluator: Evaluator,
    checkpoint: Checkpoint | None,
    proposals: list[Proposal],
    points: Points,
    scores: list[float],
) -> None:
    """Fill in `scores`. A round of parallel evaluations is always finished, so that their timing decides nothing."""
    may_end_early = evaluator.is_serial and runner.settings.batch is None
    goal = runner.goal if may_end_early else math.inf
    streak = runner.failures.streak
    sign = runner.sign
    space = runner.context.space
    with closing(evaluator.arrivals(points, runner.deadline)) as arrivals:
        for where, found in arrivals:
            if isinstance(where, slice):
                scores[where] = as_scores(found, sign, points.part(where), space).tolist()  # type: ignore[arg-type]
                if checkpoint is not None:
                    _log(checkpoint.log, proposals, scores, where)
                continue
            score = sign * found + 0.0
            if score == math.inf:
                score = as_scores(np.array([found]), sign, points.part([where]), space).item()
            scores[where] = score  # type: ignore[assignment]
            if checkpoint is not None:
                _log(checkpoint.log, proposals, scores, slice(where, where + 1))
            streak = streak + 1 if math.isnan(score) else 0
            if score >= goal or (streak and may_end_early and runner.failures.is_suspect(streak)):
                return


def _spans(proposals: list[Proposal]) -> list[tuple[int, int]]:
    """Where each proposal stands in its round."""
    return list(pairwise(accumulate((proposal.points.size for proposal in proposals), initial=0)))


def _log(log: Callable[..., None], proposals: list[Proposal], scores: list[float], where: slice) -> None:
    for proposal, (start, stop) in zip(proposals, _spans(proposals)):
        first = max(where.start, start)
        last = min(where.stop, stop)
        if first < last:
            points = proposal.points.part(slice(first - start, last - start))
            log(points, np.array(scores[first:last]), proposal.origin, proposal.generation)


def _log_late(
    checkpoint: Checkpoint,
    evaluator: Evaluator,
    sign: int,
    proposals: list[Proposal],
    points: Points,
    job: slice,
    future: Future,
) -> None:
    """Log a job that ended after the run. Only numbers are believed, since Ctrl-C itself may have made it fail."""
    if future.cancelled() or future.exception() is not None:
        return
    with suppress(InputError):
        values = evaluator.read(future.result(), points.part(job))
        if np.isfinite(values).all():
            scores = [_NOT_YET] * points.size
            scores[job] = (sign * values).tolist()
            _log(checkpoint.log_late, proposals, scores, job)


def _tell(runner: Runner, proposals: list[Proposal], scores: list[float], errors: dict[int, BaseException]) -> None:
    """Tell the values in the order in which the points were asked for, and put back those that have none."""
    if len(proposals) == 1 and _NOT_YET not in scores:
        runner.tell(proposals[0], np.array(scores), errors)
        return
    for proposal, (start, stop) in zip(proposals, _spans(proposals)):
        own = np.array(scores[start:stop])
        done = np.flatnonzero(own != _NOT_YET)
        if len(done) < len(own):
            runner.put_back(proposal.part(np.flatnonzero(own == _NOT_YET)))
        if len(done):
            own_errors = {new: errors[start + old] for new, old in enumerate(done.tolist()) if start + old in errors}
            runner.tell(proposal.part(done), own[done], own_errors)
