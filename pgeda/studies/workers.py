"""Where a study's tasks run: in this process, in worker processes, or on a Dask cluster.

Worker processes are new for each call of a study, so none has old code or an old folder. Each has one task at a
time, so a death is that task's alone. A Dask worker's threads hand their tasks to such processes too.
"""

import asyncio
import multiprocessing
import os
import re
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import cloudpickle
import joblib
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from pgeda._core.errors import InputError
from pgeda.io.user_code import is_library_file
from pgeda.studies.interrupts import heeding_interrupts
from pgeda.studies.processes import SAFE_PATH, SAFE_PATH_MARK, prepare_worker, safe_path

Outcome = dict[str, Any]
Task = Callable[[], Outcome]

_IDLE_SECONDS = 300  # After this a process ends by itself, as it must on a cluster whose client was killed.
_FILES_PER_PROCESS = 16  # The pipes to one worker, with room to spare.
_THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS", "NUMEXPR_NUM_THREADS"),
)


class Workers(Protocol):
    """A place to run tasks."""

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Outcome]]:
        """Each task's position and outcome, as it finishes. That of a task which raised or died has an "error"."""

    def close(self, kill: bool) -> None:
        """End the processes; with `kill`, in the middle of their tasks."""


def _attempt(task: Task) -> Outcome:
    with heeding_interrupts():
        try:
            return task()
        except (Exception, SystemExit) as error:
            return {"error": f"{type(error).__name__}: {error}"}


class ThisProcess:
    """Runs the tasks here, one after another."""

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Outcome]]:
        return enumerate(map(_attempt, tasks))

    def close(self, kill: bool) -> None:
        pass


def _attempt_pickled(task: bytes) -> Outcome:
    """A module that the worker cannot import is the task's error too."""
    try:
        return _attempt(lambda: cloudpickle.loads(task)())
    finally:
        sys.stdout.flush()


@dataclass(frozen=True)
class _Caller:
    """What a worker takes over from the process that called the study."""

    folder: str = field(default_factory=os.getcwd)
    search_path: tuple[str, ...] = field(
        default_factory=lambda: tuple(os.path.abspath(entry) for entry in sys.path if not is_library_file(entry))
    )
    call: str = field(default_factory=lambda: uuid.uuid4().hex)


def _start_worker(parent: int, caller: _Caller) -> None:
    prepare_worker(parent)
    with suppress(OSError):  # Another machine need not have the folder.
        os.chdir(caller.folder)
    sys.path[:0] = [entry for entry in caller.search_path if entry not in sys.path]


class _Processes:
    """Worker processes that start as they are needed. Each thread that calls `attempt` borrows one."""

    _lock = threading.Lock()  # One for all, since starting a process changes the environment for a moment.

    def __init__(self, caller: _Caller, count: int) -> None:
        self._caller = caller
        self._idle: list[ProcessPoolExecutor] = []
        self._busy: set[ProcessPoolExecutor] = set()
        self._is_closed = False
        threads = str(max(joblib.cpu_count() // count, 1))
        self._environment = {name: os.environ.get(name, threads) for name in _THREAD_LIMITS}
        self._environment[SAFE_PATH] = os.environ.get(SAFE_PATH, SAFE_PATH_MARK)
        _allow_open_files(count * _FILES_PER_PROCESS)

    def attempt(self, task: bytes) -> Outcome:
        with self._lock:
            if self._is_closed:
                return {"error": "the study has ended"}
            process, future = self._submit(task)
            self._busy.add(process)
        try:
            outcome = future.result()
        except BrokenProcessPool as error:
            with self._lock:
                self._busy.discard(process)
            status = re.search(r"exit codes of the workers are \{(.+?)\}", str(error))
            return {"error": "the worker died" + (f" with {status[1]}" if status else "")}
        with self._lock:
            self._busy.discard(process)
            self._idle.append(process)
        return outcome

    def _submit(self, task: bytes) -> tuple[ProcessPoolExecutor, Future[Outcome]]:
        while self._idle:
            process = self._idle.pop()
            with suppress(BrokenProcessPool):  # It died between tasks, which is no task's fault.
                return process, process.submit(_attempt_pickled, task)
        with safe_path():
            process = ProcessPoolExecutor(
                max_workers=1,
                timeout=_IDLE_SECONDS,
                initializer=_start_worker,
                initargs=(os.getpid(), self._caller),
                env=self._environment,
            )
            return process, process.submit(_attempt_pickled, task)

    def close(self, kill: bool) -> None:
        with self._lock:
            self._is_closed = True
            processes = [*self._idle, *self._busy]
            self._idle.clear()
            self._busy.clear()
        for process in processes:
            # Left to end by itself, a worker flushes the files that the objective keeps open.
            process.shutdown(wait=True, kill_workers=kill)


def _allow_open_files(extra: int) -> None:
    """The usual limit of 1,024 open files is too low for a machine with hundreds of cores."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < 2 * extra:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (2 * extra, hard))


class LocalWorkers:
    """Up to `count` processes on this machine."""

    def __init__(self, count: int) -> None:
        self._processes = _Processes(_Caller(), count)
        self._threads = ThreadPoolExecutor(count)

    def _attempt(self, task: Task) -> Outcome:
        return self._processes.attempt(cloudpickle.dumps(task))

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Outcome]]:
        positions = {self._threads.submit(self._attempt, task): position for position, task in enumerate(tasks)}
        for future in as_completed(positions):
            yield positions[future], future.result()

    def close(self, kill: bool) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._processes.close(kill)
        self._threads.shutdown()


_ON_DASK_WORKER: dict[str, _Processes] = {}  # By call. A closed entry stays, to turn late tasks away.


def _processes_on_dask(caller: _Caller) -> _Processes:
    if caller.call not in _ON_DASK_WORKER:
        # Dask's workers are daemons, which may not have children because those could be orphaned. Ours cannot be.
        multiprocessing.current_process().daemon = False
        _ON_DASK_WORKER.setdefault(caller.call, _Processes(caller, joblib.cpu_count()))
    return _ON_DASK_WORKER[caller.call]


def _attempt_on_dask(caller: _Caller, task: bytes) -> Outcome | None:
    """None stands for KeyboardInterrupt, which would shut the Dask worker down."""
    try:
        return _processes_on_dask(caller).attempt(task)
    except KeyboardInterrupt:
        return None


async def _close_on_dask(caller: _Caller, kill: bool) -> None:
    await asyncio.to_thread(_processes_on_dask(caller).close, kill)


class DaskWorkers:
    """The workers of the Dask scheduler at `address`."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("a scheduler needs Dask: install pgeda with the extra [dask]") from None
        self._caller = _Caller()
        self._client = Client(address, set_as_default=False)

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Outcome]]:
        import distributed

        positions = {}
        for position, task in enumerate(tasks):
            future = self._client.submit(partial(_attempt_on_dask, self._caller, cloudpickle.dumps(task)), pure=False)
            positions[future] = position
        for future in distributed.as_completed(positions, loop=self._client.loop):
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = {"error": "the Dask worker died"}
            if outcome is None:
                raise KeyboardInterrupt
            yield positions[future], outcome

    def close(self, kill: bool) -> None:
        with self._client, suppress(OSError):  # If the cluster is gone, so are the processes.
            self._client.run(_close_on_dask, self._caller, kill, on_error="ignore")
