"""A command as a process: its standard output, its signals and its workers."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, InvalidStateError
from contextlib import contextmanager, redirect_stdout
from types import FrameType

# A shell reports an end by a signal as 128 plus its number.
INTERRUPTED = 128 + signal.SIGINT
TERMINATED = 128 + signal.SIGTERM
STDOUT = 1
STDERR = 2


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """Keep the standard output for the result: what Python, C code or a child process prints goes to stderr."""
    stream = sys.stdout
    stream.flush()
    saved = os.dup(STDOUT)
    os.dup2(STDERR, STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        stream.flush()
        os.dup2(saved, STDOUT)
        os.close(saved)


@contextmanager
def stopping_on_sigterm(first: Callable[[], object]) -> Iterator[None]:
    """Let SIGTERM call `first` and then act as Ctrl-C does, so that the work so far is kept."""
    if threading.current_thread() is not threading.main_thread():  # No other gets signals.
        yield
        return
    owner = os.getpid()

    def stop(number: int, frame: FrameType | None) -> None:
        if os.getpid() != owner:  # A forked child has inherited this handler.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        first()
        raise KeyboardInterrupt

    outer = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, outer)


@contextmanager
def evaluation_pool(workers: int) -> Iterator[Executor]:
    """Processes that evaluate a function, and that end with this one."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import active_children

    from pgeda.studies.processes import kill_with_descendants, prepare_worker, safe_path

    def report_thread_error(failure: threading.ExceptHookArgs) -> None:
        """When its workers are killed, the pool of Python 3.11 stumbles over the futures that were cancelled."""
        if failure.exc_type is not InvalidStateError:
            usual_report(failure)

    others = active_children()
    usual_report = threading.excepthook
    threading.excepthook = report_thread_error
    with safe_path(), ProcessPoolExecutor(workers, initializer=prepare_worker, initargs=(os.getpid(),)) as pool:
        try:
            yield pool
        finally:  # A search that was stopped has left evaluations running, and the pool would wait for them.
            for child in active_children():
                if child not in others and child.pid is not None:
                    kill_with_descendants(child.pid)
