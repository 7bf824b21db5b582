"""Cutting a long loop into stretches, between which the time limit and Ctrl-C are answered."""

from collections.abc import Iterator

from pgeda._core.deadline import check_deadline

# In steps of an inner loop, which take about a nanosecond each. It dwarfs the cost of a call from Python.
WORK_PER_CALL = 5e7


def stretches(count: int, work_each: float) -> Iterator[slice]:
    """Consecutive slices of `range(count)`, each with about `WORK_PER_CALL`. The deadline is checked before each."""
    length = max(int(WORK_PER_CALL / max(work_each, 1)), 1)
    for start in range(0, count, length):
        check_deadline()
        yield slice(start, min(start + length, count))
