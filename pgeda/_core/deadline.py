"""A time limit for pgeda's own work.

Every loop that can run for long calls `check_deadline` between short stretches. Python then also gets the chance to
answer Ctrl-C, which it cannot do inside a kernel.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pgeda._core.compiled import compile_seconds

_DEADLINE = ContextVar("deadline", default=math.inf)


class OutOfTime(BaseException):
    """The time limit has passed. Like KeyboardInterrupt, it is not for `except Exception` to catch."""


def _working_time() -> float:
    """A clock that stands still while kernels compile, so that a first run still gets something done."""
    return time.perf_counter() - compile_seconds()


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Let `check_deadline` raise once the code inside has worked for so long."""
    token = _DEADLINE.set(min(_working_time() + seconds, _DEADLINE.get()))
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def check_deadline() -> None:
    deadline = _DEADLINE.get()
    if deadline < math.inf and _working_time() > deadline:
        raise OutOfTime
