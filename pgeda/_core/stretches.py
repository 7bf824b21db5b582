"""Long work in short stretches, with a look at the deadline between them.

Work is cut by its amount and never by the clock. What fits in one stretch runs without any check.
"""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from pgeda._core.deadline import check_deadline

# A unit of work is one entry that a kernel or numpy reads: a nanosecond or less, or several if it misses the cache.
# A stretch then takes a tenth of a second at worst, and the cost of starting one does not show.
WORK_PER_STRETCH = 2**24
# Between two checks in a Python loop, whose steps take from a microsecond to a millisecond.
ITEMS_PER_STRETCH = 256

Item = TypeVar("Item")


def stretches(count: int, work_each: float) -> Iterable[slice]:
    """Slices that cover `count` items in order. There is always at least one."""
    if count * work_each <= WORK_PER_STRETCH:
        return (slice(0, count),)
    return slices(count, max(int(WORK_PER_STRETCH / work_each), 1))


def slices(count: int, length: int) -> Iterator[slice]:
    """Slices of a given length that cover `count` items in order."""
    for start in range(0, count, length):
        if start:
            check_deadline()
        yield slice(start, min(start + length, count))


def with_deadline(items: Iterable[Item]) -> Iterator[Item]:
    """The same items, for a Python loop that may be long."""
    for count, item in enumerate(items, 1):
        yield item
        if count % ITEMS_PER_STRETCH == 0:
            check_deadline()
