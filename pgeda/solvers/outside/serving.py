"""The program of a library's process: it reads requests from standard input and answers on standard output."""

import importlib
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pgeda.solvers.outside.messages import send_outcome


@contextmanager
def _ending_with_parent() -> Iterator[None]:
    """If the parent is killed, its pipe closes, and Linux then ends this process with SIGIO.

    A watching thread would not do, since toulbar2 lets none run. Elsewhere the process ends with its turn.
    """
    if sys.platform != "linux":
        yield
        return
    import fcntl

    flags = fcntl.fcntl(sys.stdin, fcntl.F_GETFL)
    fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(sys.stdin, fcntl.F_SETFL, flags | os.O_ASYNC)
    yield
    fcntl.fcntl(sys.stdin, fcntl.F_SETFL, flags)


def serve(module: str) -> None:
    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        with _ending_with_parent():
            if request.costs is not None:
                search = importlib.import_module(f"{__package__}.{module}").Search(request.costs)
            outcome = search.run(request)
        send_outcome(outcome)


if __name__ == "__main__":
    serve(sys.argv[1])
