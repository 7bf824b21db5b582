"""A library in a process of its own, which can be ended at any moment.

Neither library is fit to run in the user's process. toulbar2 keeps Python's lock while it searches, has global state,
prints, and crashes on some valid input. CP-SAT takes over Ctrl-C, and a large model takes seconds to build.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO

import numpy as np

from pgeda._core.pacing import check_interruption
from pgeda.solvers.outside.messages import Outcome, Request, read_answer

_POLL_SECONDS = 0.02  # Between looks at the time limit. No result depends on it.
_LAST_WORDS = 300  # Characters of a failed process's output.


class LibraryError(Exception):
    """The library's process did not start, or ended without an answer."""


def _start(module: str, log: IO[bytes], stack: ExitStack) -> subprocess.Popen:
    """Start the process, and leave on the stack what ends it."""
    lifeline: tuple[int, ...] = ()
    if sys.platform == "linux":  # A pipe that is never written to. See `serving.py`.
        theirs, ours = os.pipe()
        stack.callback(os.close, theirs)
        stack.callback(os.close, ours)
        lifeline = (theirs,)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path),
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    process = subprocess.Popen(
        [sys.executable or "", "-P", "-m", f"{__package__}.serving", module, *map(str, lifeline)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        pass_fds=lifeline,
        env=environment,
        start_new_session=True,  # Ctrl-C is for the user's process, which then ends this one.
    )
    stack.callback(process.wait)
    stack.callback(process.kill)  # In a fork of the user's process this does nothing, since it is no child of that.
    return process


class LibraryProcess:
    """Serves requests with the class `Search` of a module of this package, until it is closed or dropped."""

    def __init__(self, module: str) -> None:
        self._requests: SimpleQueue[Request | None] = SimpleQueue()
        self._answers: SimpleQueue[np.ndarray | Outcome | None] = SimpleQueue()
        stack = ExitStack()
        stack.callback(self._requests.put, None)
        self.close = weakref.finalize(self, stack.close)
        try:
            self._log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            process = _start(module, self._log, stack)
        except OSError as error:
            raise LibraryError(str(error)) from error
        Thread(target=_relay, args=(process, self._requests, self._answers), daemon=True).start()

    def ask(self, request: Request) -> Iterator[np.ndarray | Outcome]:
        """Each point as it is found, and then the outcome."""
        self._requests.put(request)
        answer = None
        while not isinstance(answer, Outcome):
            check_interruption()
            try:
                answer = self._answers.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            if answer is None:
                self._answers.put(None)  # For any later request.
                raise LibraryError(self._last_words())
            yield answer

    def _last_words(self) -> str:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return lines[-1][-_LAST_WORDS:] if lines else "its process ended"


def _relay(process: subprocess.Popen, requests: SimpleQueue, answers: SimpleQueue) -> None:
    """Pipes block, so a thread of their own writes and reads them. In either queue, None is the end."""
    assert process.stdin is not None and process.stdout is not None
    try:
        with suppress(OSError), process.stdin, process.stdout:
            while (request := requests.get()) is not None:
                pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
                process.stdin.flush()
                for line in process.stdout:
                    answer = read_answer(line)
                    if answer is not None:
                        answers.put(answer)
                    if isinstance(answer, Outcome):
                        break
                else:
                    return
    finally:
        answers.put(None)
