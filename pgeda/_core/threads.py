"""Linear algebra on one thread. More slow small matrices down, and their number would change the last digits."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 - it brings a BLAS of its own, and only loaded ones are found

    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """A context, or a decorator as `@one_thread()`."""
    with _controller().limit(limits=1, user_api="blas"):
        yield
