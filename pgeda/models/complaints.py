"""Errors about a table: those of all its columns at once, with remedies for the command line and for Python."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from pgeda._core.errors import InputError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_NAMED = 6  # Columns in one sentence.
_MOST_LISTED = 20  # More would push the first off the screen.
_BULLET = "\n  - "
_IN_PYTHON = "\nIn Python, "
_ARGUMENTS = {
    "--bins": "bins=",
    "--missing": "missing=",
    "--no-header": "read_table(header=False)",
    "--header": "read_table(header=True)",
    **{f"--{name}": f"read_table({name}=)" for name in ("drop", "text", "case", "separator", "decimal", "sheet")},
}


def attempt_each(step: Callable[[_Item], _Result], items: Iterable[_Item]) -> tuple[list[_Result], list[InputError]]:
    """The results for the items that pass a step, and the errors of the others."""
    results = []
    errors = []
    for item in items:
        try:
            results.append(step(item))
        except InputError as error:
            errors.append(error)
    return results, errors


def refuse_columns(errors: Sequence[InputError]) -> None:
    """Raise the errors of the columns as one, if there are any."""
    if len(errors) == 1:
        raise errors[0]
    if errors:
        first = f", of which these are the first {_MOST_LISTED}" if len(errors) > _MOST_LISTED else ""
        raise InputError(
            _BULLET.join([f"{len(errors)} columns have problems{first}:", *map(str, errors[:_MOST_LISTED])])
        )


@contextmanager
def naming_arguments() -> Iterator[None]:
    """End an error with Python's arguments for the options that it names."""
    try:
        yield
    except InputError as error:
        options = dict.fromkeys(re.findall(r"--[a-z-]+", str(error)))
        pairs = [f"{option} is `{_ARGUMENTS[option]}`" for option in options if option in _ARGUMENTS]
        if pairs:
            error.args = (f"{error}{_IN_PYTHON}{', '.join(pairs)}",)
        raise


def for_the_shell(message: str) -> str:
    """One line for each problem, without Python's arguments."""
    problems = message.partition(_IN_PYTHON)[0].split(_BULLET)
    return _BULLET.join(" ".join(problem.split()) for problem in problems)


def listed(items: Iterable[str], most: int = _MOST_NAMED) -> str:
    """The first few, and the number of the others."""
    texts = list(items)
    more = len(texts) - most
    return ", ".join(texts[:most]) + (f" and {more} more" if more > 0 else "")
