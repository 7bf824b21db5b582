"""The program of a library's process: it reads requests from standard input and answers on standard output."""

import importlib
import os
import pickle
import sys

from pgeda.solvers.outside.messages import send_outcome


def _end_with_parent(lifeline: int) -> None:
    """If the parent is killed, its end of this pipe closes, and Linux then ends this process with SIGIO.

    A watching thread would not do, since toulbar2 lets none run. On other systems the process ends with its turn.
    """
    import fcntl

    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def serve(module: str) -> None:
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        if request.costs is not None:
            search = importlib.import_module(f"{__package__}.{module}").Search(request.costs)
        send_outcome(search.run(request))


if __name__ == "__main__":
    if len(sys.argv) > 2:
        _end_with_parent(int(sys.argv[2]))
    serve(sys.argv[1])
