"""What the cells of a table mean: a missing value, a number or a word. Files and DataFrames share these rules."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from pgeda._core.errors import InputError

Markers: TypeAlias = Hashable | Iterable[Any] | None  # The argument `missing`: a marker, or lists and dicts of them.

# What R, pandas, spreadsheets, databases and the UCI files write. "None" is a real state, and "Na" is sodium.
DEFAULT_MARKERS = ("NA", "N/A", "n/a", "?", "NaN", "nan", "#N/A", "<NA>", "NULL")
# The key in a DataFrame's `attrs` under which `read_table` lists, for each column, the markers that became NaN.
MARKERS_READ = "pgeda_markers"
# The key under which it keeps the `own_markers` that it was given, whether or not the file had them.
MARKERS_NAMED = "pgeda_missing"
NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)

MOST_WHOLE_LEVELS = 32  # Codes, ratings and the days of a month.
MOST_FRACTIONAL_LEVELS = 8  # Doses and settings. A measurement to one decimal has more.
_LONGEST_WHOLE_NUMBER = 18  # Digits that int64 holds.
_NUMBERS_PER_STRAY = 4  # With fewer distinct numbers for each word, the column holds codes of both kinds.


def composed(label: Hashable) -> Hashable:
    """Text in one Unicode form, so that the two ways to write "é" are equal."""
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


def number_of(label: Hashable) -> int | float | None:
    """The number that a cell is or spells, as an int if it is whole. None for a word, a bool and any other object."""
    if isinstance(label, str):
        label = label.strip()
        if not NUMBER.fullmatch(label) and label.lower() not in ("inf", "+inf", "-inf"):
            return None
        if label.lstrip("+-").isdigit():  # A longer run of digits is a code, and a float would merge two of them.
            return int(label) if len(label.lstrip("+-0")) <= _LONGEST_WHOLE_NUMBER else None
    elif isinstance(label, int | np.integer):
        return None if isinstance(label, bool) else int(label)
    elif not isinstance(label, Real | Decimal):
        return None
    number = float(label)
    return int(number) if number.is_integer() and abs(number) < 10**_LONGEST_WHOLE_NUMBER else number


def spelling_key(label: Hashable) -> Hashable:
    """What all spellings of one cell share: 1, "1.0" and "01" have the same key."""
    number = number_of(label)
    if number is not None:
        return number
    return composed(label.strip()) if isinstance(label, str) else label


def named_markers(missing: Markers, column: Hashable = None) -> Iterator[tuple[Hashable, Hashable]]:
    """Each marker after its column's name as text, or after None if it holds in all. `[]` gives the marker None."""
    if isinstance(missing, Mapping):
        for name, markers in missing.items():
            yield from named_markers(markers, composed(str(name)))
    elif isinstance(missing, Iterable) and not isinstance(missing, str):
        parts = list(missing)
        if not parts:
            yield column, None
        for part in parts:
            yield from named_markers(part, column)
    elif missing is not None:
        yield column, missing


def marker_keys(missing: Markers, column: Hashable = None) -> frozenset[Hashable]:
    """The `spelling_key` of each cell that stands for a missing value, in all columns or in the one named.

    An empty cell always does, and so do the usual markers unless there is an empty list.
    """
    scopes = (None,) if column is None else (None, composed(str(column)))
    named = {spelling_key(marker) for scope, marker in named_markers(missing) if scope in scopes}
    usual = () if None in named else DEFAULT_MARKERS
    return frozenset(["", *usual, *named]) - {None}


def own_markers(missing: Markers) -> tuple[str, ...]:
    """The markers besides the usual ones, as text. A model keeps them, since it cannot tell -99 from a measurement.

    One that holds in a single column is written COLUMN=MARKER.
    """
    texts = set()
    for column, marker in named_markers(missing):
        key = spelling_key(marker)
        if key not in (None, "", *DEFAULT_MARKERS):
            texts.add(str(key) if column is None else f"{column}={key}")
    return tuple(sorted(texts))


def kept_markers(own: Iterable[str], column: Hashable) -> list[str]:
    """What a model's `own_markers` mean in one column."""
    return [marker.removeprefix(f"{composed(str(column))}=") for marker in own]


def check_marked_columns(missing: Markers, columns: Iterable[Hashable]) -> None:
    marked = {column for column, _ in named_markers(missing) if column is not None}
    if marked and (unknown := marked.difference(composed(str(name)) for name in columns)):
        raise InputError(f"--missing names the column {min(map(str, unknown))!r}, which the table does not have")


def is_measurement(values: np.ndarray) -> bool:
    """Whether a column with these distinct numbers measures something, and does not list levels."""
    are_whole = bool((values == np.floor(values)).all())
    return len(values) > (MOST_WHOLE_LEVELS if are_whole else MOST_FRACTIONAL_LEVELS)


def stray_words(labels: Sequence[Hashable]) -> list[Hashable]:
    """Of a column's distinct cells, the few words among measurements, such as "12kg". Markers are already out."""
    numbers = [number_of(label) for label in labels]
    words = [label for label, number in zip(labels, numbers) if number is None]
    values = np.unique([number for number in numbers if number is not None])
    if is_measurement(values) and len(values) >= _NUMBERS_PER_STRAY * len(words):
        return words
    return []
