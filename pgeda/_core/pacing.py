"""Long work in short calls, so that time limits and Ctrl-C are answered.

Work is estimated in table look-ups, about a nanosecond each, and never read off a clock. A kernel that is called
part by part does the same arithmetic in the same order, so no result depends on where the cuts fall.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from itertools import islice
from threading import Event
from typing import TypeVar

import numpy as np

from pgeda._core.deadline import check_deadline

WORK_PER_CALL = 2**25  # A fifth of a second even with cache misses, and far more than a call itself costs.
ITEMS_PER_CHECK = 256  # A check costs as much as a light step of a Python loop, so not every step makes one.

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_ABANDONED: ContextVar[Event | None] = ContextVar("abandoned", default=None)


def check_interruption() -> None:
    """Raise if the time is up, or if this is a thread of `map_in_threads` whose answer is no longer wanted."""
    check_deadline()
    abandoned = _ABANDONED.get()
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


def interruptible(items: Iterable[Item]) -> Iterator[Item]:
    """The items, with a check for interruption now and then. They are read a little ahead."""
    remaining = iter(items)
    while batch := list(islice(remaining, ITEMS_PER_CHECK)):
        check_interruption()
        yield from batch


def stretches(count: int, work_each: float) -> Iterator[slice]:
    """Cut so many items of equal cost into the parts that one call takes."""
    return slices(count, max(int(WORK_PER_CALL // max(work_each, 1)), 1))


def slices(count: int, length: int) -> Iterator[slice]:
    """Cut so many items into parts of a given length."""
    for first in range(0, count, length):
        check_interruption()
        yield slice(first, min(first + length, count))


def parts(work_start: np.ndarray, lanes: int = 1) -> Iterator[slice]:
    """The same where item i costs work_start[i + 1] - work_start[i] in each lane. A dear item is a part by itself."""
    count = len(work_start) - 1
    first = 0
    while first < count:
        check_interruption()
        limit = work_start[first] + WORK_PER_CALL // lanes
        end = count
        if work_start[count] > limit:
            last_within = int(work_start.searchsorted(limit, "right")) - 1
            end = max(last_within, first + 1)
        yield slice(first, end)
        first = end


def passes_in_parts(passes: int, work_start: np.ndarray, lanes: int) -> Iterator[tuple[range, slice]]:
    """Cut so many passes over the same items into calls: of several whole passes, or of a part of one."""
    work_per_pass = int(work_start[-1]) * lanes
    for chosen in stretches(passes, work_per_pass):
        for items in parts(work_start, lanes):
            yield range(chosen.start, chosen.stop), items


def calls_for(work: int) -> int:
    """How many calls so much work takes."""
    return max(-(-work // WORK_PER_CALL), 1)


def map_in_threads(function: Callable[[Item], Answer], items: Iterable[Item], threads: int) -> list[Answer]:
    """`map` under the caller's time limit. After an error or Ctrl-C, each thread stops at its next check."""
    abandoned = Event()
    context = copy_context()  # A pool's threads do not inherit it, and it holds the time limit.
    context.run(_ABANDONED.set, abandoned)

    def in_context(item: Item) -> Answer:
        return context.copy().run(function, item)

    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(in_context, items))
        finally:
            abandoned.set()
