"""Evaluating the driver's pending points: at once, one by one, or on an executor."""

import time
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait

import numpy as np

from pgeda.search.checkpoint import Checkpoint
from pgeda.search.driver import Driver

_POINTS_PER_VECTORIZED_JOB = 64
_JOBS_IN_FLIGHT = 1024


def evaluate_pending(driver: Driver, executor: Executor | None, checkpoint: Checkpoint | None) -> np.ndarray:
    """The pending points' values. If the run ends on the way, by an exception too, what was finished still counts."""
    objective, points = driver.objective, driver.pending
    if objective.known is not None:
        return objective.evaluate(points)
    values = np.empty(points.shape[1])
    values.fill(np.nan)
    try:
        if executor is None and not objective.vectorized:
            return values[: _one_by_one(driver, values, checkpoint)]
        _in_jobs(driver, values, executor, checkpoint)
    except BaseException:
        driver.task.note(points[:, ~np.isnan(values)], values[~np.isnan(values)])
        raise
    if (missing := np.isnan(values)).any():
        driver.pending = points[:, ~missing]
    return values[~missing]


def _one_by_one(driver: Driver, values: np.ndarray, checkpoint: Checkpoint | None) -> int:
    objective, done = driver.objective, 0
    while done < len(values):
        part = driver.pending[:, done : done + objective.points_per_call]
        for x, point in zip(objective.arguments(part), part.T):
            if checkpoint is None or (value := checkpoint.recall(point)) is None:
                value = objective.checked_value(objective.function(x), point)
                if checkpoint is not None:
                    checkpoint.log(point, value)
            values[done] = value
            done += 1
            if value >= driver.goal or time.perf_counter() >= driver.deadline:
                return done
    return done


def _in_jobs(driver: Driver, values: np.ndarray, executor: Executor | None, checkpoint: Checkpoint | None) -> None:
    objective, points = driver.objective, driver.pending
    if checkpoint is not None:
        values[:] = np.array([checkpoint.recall(point) for point in points.T], float)

    def finish(chosen: np.ndarray, returned: object) -> None:
        part = points[:, chosen]
        values[chosen] = (
            objective.checked_values(returned, part)
            if objective.vectorized
            else objective.checked_value(returned, part[:, 0])
        )
        if checkpoint is not None:
            for point, value in zip(part.T, values[chosen].tolist()):
                checkpoint.log(point, value)

    size = objective.points_per_call if executor is None else _POINTS_PER_VECTORIZED_JOB if objective.vectorized else 1
    unknown = np.flatnonzero(np.isnan(values))
    jobs = [unknown[first : first + size] for first in range(0, len(unknown), size)][::-1]
    if executor is None:
        for chosen in reversed(jobs):
            finish(chosen, objective.function(objective.arguments(points[:, chosen])))
        return
    running: dict[Future, np.ndarray] = {}
    try:
        while jobs or running:
            while jobs and len(running) < _JOBS_IN_FLIGHT:
                rows = objective.arguments(points[:, jobs[-1]])
                running[executor.submit(objective.function, rows if objective.vectorized else rows[0])] = jobs.pop()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                finish(running.pop(future), future.result())
            if time.perf_counter() >= driver.deadline or (values >= driver.goal).any():
                break
    finally:
        # Evaluations that have begun are paid for, so wait for them.
        for future, chosen in [(future, chosen) for future, chosen in running.items() if not future.cancel()]:
            if future.exception() is None:
                finish(chosen, future.result())
