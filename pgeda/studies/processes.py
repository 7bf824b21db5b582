"""Starting worker processes, and seeing to it that none outlives its parent."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

# Python starts a worker with the current folder first on its path, where a user's random.py would break it.
SAFE_PATH = "PYTHONSAFEPATH"
SAFE_PATH_MARK = "pgeda"  # Any text turns the setting on. This one shows that it is not the user's own.
_WATCH_SECONDS = 0.25  # How soon a worker notices that its parent is gone.


@contextmanager
def safe_path() -> Iterator[None]:
    """Keep the current folder off the initial path of the Python processes that start within."""
    os.environ.setdefault(SAFE_PATH, SAFE_PATH_MARK)
    try:
        yield
    finally:
        _unset_safe_path()


def _unset_safe_path() -> None:
    if os.environ.get(SAFE_PATH) == SAFE_PATH_MARK:
        del os.environ[SAFE_PATH]


def kill_with_descendants(pid: int) -> None:
    """Kill a worker, and the programs that its objective has started."""
    with suppress(psutil.Error):
        worker = psutil.Process(pid)
        if pid != os.getpid():
            worker.suspend()  # Or it could start a program after they have been listed.
        family = [worker, *worker.children(recursive=True)]
        # The worker goes first, lest it report a killed program's result. It cannot if it is this process.
        for process in reversed(family) if pid == os.getpid() else family:
            with suppress(psutil.Error):
                process.kill()


def prepare_worker(parent: int) -> None:
    """Run first in each worker, with the id of the process that it works for."""
    _unset_safe_path()  # The scripts that an objective runs must find their neighbours.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    kill_with_descendants(os.getpid())
