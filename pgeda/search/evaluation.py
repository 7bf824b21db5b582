"""Calling a black box on the points of a round: one by one, all at once, or on an executor."""

import math
import queue
import time
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from pgeda._core.errors import InputError
from pgeda.interop.functions import BlackBox, read_value, read_values
from pgeda.models.space import Points

Catch: TypeAlias = type[Exception] | tuple[type[Exception], ...]
Arrival: TypeAlias = tuple[int, float] | tuple[slice, np.ndarray]

_POINTS_PER_VECTORIZED_JOB = 64  # Enough to pay for sending a job, and few enough to share a population out.
_MOST_JOBS_PER_ROUND = 1024  # A run that reaches its target still finishes its round, so a round is not endless.
_POLL_SECONDS = 0.05  # How often the clock is read while waiting. Some systems deliver Ctrl-C only then.


@dataclass
class Evaluator:
    """`errors` has, by position, the exceptions among `catch` that the last round met.

    `unfinished` has the jobs that it left on the executor, each with its positions.
    """

    black_box: BlackBox
    executor: Executor | None = None
    catch: Catch = ()
    errors: dict[int, BaseException] = field(default_factory=dict)
    unfinished: dict[Future, slice] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.catch = tuple(self.catch) if isinstance(self.catch, list | tuple) else (self.catch,)
        for kind in self.catch:
            if not (isinstance(kind, type) and issubclass(kind, Exception)):
                raise InputError(f"catch must list classes of exception, such as RuntimeError, not {kind!r}")
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError(f"executor must be one of concurrent.futures, or like one, not {self.executor!r}")

    @property
    def is_serial(self) -> bool:
        return self.executor is None and not self.black_box.vectorized

    @property
    def largest_round(self) -> float:
        return math.inf if self.executor is None else _MOST_JOBS_PER_ROUND * self._points_per_job

    @property
    def _points_per_job(self) -> int:
        return _POINTS_PER_VECTORIZED_JOB if self.black_box.vectorized else 1

    def arrivals(self, points: Points, deadline: float = math.inf) -> Generator[Arrival, None, None]:
        """Positions with their values, as they become known, until all are or the deadline has passed."""
        self.errors = {}
        if self.executor is not None:
            return self._on_executor(points, self.executor, deadline)
        return self._all_at_once(points, deadline) if self.black_box.vectorized else self._one_by_one(points, deadline)

    def _one_by_one(self, points: Points, deadline: float) -> Generator[Arrival, None, None]:
        function = self.black_box.function
        space = self.black_box.space
        for call in self.black_box.calls(points.size):
            part = points if call.stop - call.start == points.size else points.part(call)
            for position, argument in enumerate(space.arguments(part), call.start):
                try:
                    returned = function(argument)
                except self.catch as error:
                    self.errors[position] = error
                    returned = None
                yield position, returned if type(returned) is float else read_value(returned, points, position, space)
                if time.perf_counter() >= deadline:
                    return

    def _all_at_once(self, points: Points, deadline: float) -> Generator[Arrival, None, None]:
        for call in self.black_box.calls(points.size):
            arguments = self.black_box.space.arguments(points.part(call))
            yield call, self._values(partial(self.black_box.function, arguments), points, call)
            if time.perf_counter() >= deadline:
                return

    def _values(self, outcome: Callable[[], object], points: Points, job: slice) -> np.ndarray:
        """The values of one call. If it raises an exception among `catch`, all its points have failed."""
        part = points.part(job)
        try:
            returned = outcome()
        except (BrokenExecutor, CancelledError):  # These are the executor's, and no later point would do better.
            raise
        except self.catch as error:
            self.errors.update(dict.fromkeys(range(job.start, job.stop), error))
            return np.full(part.size, np.nan)
        return self.read(returned, part)

    def read(self, returned: object, points: Points) -> np.ndarray:
        """The values in what one call returned."""
        return read_values(returned if self.black_box.vectorized else [returned], points, self.black_box.space)

    def _on_executor(self, points: Points, executor: Executor, deadline: float) -> Generator[Arrival, None, None]:
        running = self.unfinished = {}
        done: queue.SimpleQueue[Future] = queue.SimpleQueue()
        first_error: Exception | None = None
        try:
            for first in range(0, points.size, self._points_per_job):
                job = slice(first, min(first + self._points_per_job, points.size))
                future = self._submit(executor, points.part(job))
                running[future] = job
                future.add_done_callback(done.put)
                if time.perf_counter() >= deadline:
                    break
            while running and (time.perf_counter() < deadline or not done.empty()):
                try:
                    future = done.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
                job = running.pop(future)
                try:
                    values = self._values(partial(_outcome, future), points, job)
                except Exception as error:
                    # The evaluations that have begun are paid for, so they are still collected.
                    first_error = first_error or error
                    _cancel(running)
                    if isinstance(error, BrokenExecutor | CancelledError) and first_error is error:
                        deadline = min(deadline, time.perf_counter() + _POLL_SECONDS)
                    continue
                yield job, values
        finally:
            _cancel(running)
        if first_error is not None:
            raise first_error

    def _submit(self, executor: Executor, points: Points) -> Future:
        arguments = self.black_box.space.arguments(points)
        argument = arguments if self.black_box.vectorized else arguments[0]
        # Dask would run equal calls only once, and hide the noise of a repeated point.
        options: dict[str, Any] = {"pure": False} if type(executor).__module__.startswith("distributed.") else {}
        return executor.submit(self.black_box.function, argument, **options)


def _outcome(future: Future) -> object:
    if future.cancelled():
        raise BrokenExecutor("the executor cancelled an evaluation; it was probably shut down")
    return future.result()


def _cancel(running: dict[Future, slice]) -> None:
    for future in running:
        future.cancel()
