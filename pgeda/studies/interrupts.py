"""Ctrl-C ends a study. It must never end just one run, whose half result would then count as whole."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType

from pgeda._core.errors import InputError
from pgeda.search.result import Result


def finished(result: Result) -> Result:
    """The result of a run, or an exception again if `maximize` returned early for Ctrl-C or a broken objective."""
    if result.stop_reason == "interrupted":
        raise KeyboardInterrupt
    if result.stop_reason == "failed":
        raise InputError(f"the objective gave NaN or None at each of the first {result.failures} points")
    return result


@contextmanager
def heeding_interrupts() -> Iterator[None]:
    """Raise at the end what a signal's handler raised within, whatever became of it.

    An objective with a bare `except` swallows KeyboardInterrupt, and numba can turn it into a SystemError.
    """
    raised: list[BaseException] = []

    def remember(handler: Callable[[int, FrameType | None], object], number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except BaseException as interrupt:
            raised.append(interrupt)
            raise

    handlers = {}
    if threading.current_thread() is threading.main_thread():  # No other gets signals.
        for number in (signal.SIGINT, signal.SIGTERM):
            handler = signal.getsignal(number)
            if callable(handler):
                handlers[number] = signal.signal(number, partial(remember, handler))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if raised:
            raise raised[0]
