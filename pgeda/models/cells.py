"""What the cells of a table mean: a missing value, a number or a word. Files and DataFrames share these rules."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import TypeAlias

import numpy as np

Markers: TypeAlias = Hashable | Iterable[Hashable] | None  # The argument `missing`.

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


def marker_keys(missing: Markers) -> frozenset[Hashable]:
    """The `spelling_key` of each cell that stands for a missing value. An empty cell always does."""
    if missing is None:
        missing = DEFAULT_MARKERS
    listed = list(missing) if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    return frozenset(["", *map(spelling_key, listed)])


def own_markers(missing: Markers) -> tuple[str, ...]:
    """The markers besides the usual ones, as text. A model keeps them, since it cannot tell -99 from a measurement."""
    return tuple(sorted(map(str, marker_keys(missing) - marker_keys(None))))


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
