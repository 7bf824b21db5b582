"""One column of a table as the states of a variable."""

from __future__ import annotations

import datetime
import re
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from pgeda._core.checks import real_number, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_COLUMN_STATES, check_limit
from pgeda.models.bins import bin_names, bins_of, is_bin, quantile_cuts, usual_bin_count
from pgeda.models.cells import (
    DEFAULT_MARKERS,
    MOST_FRACTIONAL_LEVELS,
    MOST_WHOLE_LEVELS,
    Markers,
    composed,
    is_measurement,
    marker_keys,
    number_of,
    spelling_key,
    stray_words,
)
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd

MISSING = -1  # In place of a cell's code.
Binning: TypeAlias = int | Sequence[float] | bool | None  # So many bins, the edges between them, none, or the usual.

# Below this many rows, a column in which no value repeats can be honest data.
_FEWEST_ROWS_OF_AN_IDENTIFIER = 50
_AMOUNT = re.compile(r"[^\w]{0,3}\d[\d\W]*")  # Digits and signs without a letter: "$1,250", "104%", "2020-01-31".
_LABELS_SAMPLED = 200
_REMEDY_FOR_BINS = "Correct it, or name it in --missing. An amount in a DataFrame needs `read_table(path, model=model)`"
_REMEDY_FOR_STATES = "Correct it, name it in --missing to sum over the states, or learn again with that state"


class Column(NamedTuple):
    """Each cell as a position among the `labels`, or MISSING. `markers` are the texts that stood for missing cells."""

    name: Hashable
    codes: np.ndarray
    labels: Sequence[Hashable] | np.ndarray  # An array holds the distinct numbers of a numeric column, ascending.
    is_categorical: bool = False
    is_binned: bool = False
    markers: tuple[Hashable, ...] = ()

    @classmethod
    def of_series(cls, name: Hashable, cells: pd.Series) -> Column:
        import pandas as pd

        if isinstance(cells.dtype, pd.CategoricalDtype):
            return cls(name, cells.array.codes, cells.dtype.categories.tolist(), is_categorical=True)
        try:
            codes, seen = pd.factorize(cells, sort=True)
        except TypeError as error:
            raise InputError(f"column {name!r} holds values that cannot be states ({error})") from None
        if seen.dtype.kind not in "iuf":
            return cls(name, codes, seen.tolist())
        numbers = seen.to_numpy()
        if numbers.dtype == np.float32:  # By way of its digits, so that 0.1 stays 0.1, as it does in a file.
            numbers = numbers.astype(str).astype(float)
        return cls(name, codes, numbers)

    @property
    def states(self) -> list[Hashable]:
        return self.labels.tolist() if isinstance(self.labels, np.ndarray) else list(self.labels)

    def recoded(self, new_code_of: Sequence[int] | np.ndarray, labels: Sequence[Hashable] | np.ndarray) -> Column:
        with_missing = np.append(np.asarray(new_code_of, np.int32), np.int32(MISSING))  # Index -1 finds the last.
        return self._replace(codes=with_missing[self.codes], labels=labels)

    def label_weights(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The weight of the rows that have each label."""
        return np.bincount(self.codes.astype(np.int64) + 1, weights, len(self.labels) + 1)[1:]


def numbers_of(labels: Sequence[Hashable] | np.ndarray) -> np.ndarray:
    """The labels as floats, with NaN for those that are no numbers."""
    if isinstance(labels, np.ndarray):
        return labels.astype(float)
    return np.array([number_of(label) for label in labels], float)


def without_markers(column: Column, missing: Markers, states: Sequence[Hashable] = ()) -> Column:
    """The column with its markers as missing cells. One that is among the `states` stays."""
    is_numeric = isinstance(column.labels, np.ndarray)
    if is_numeric and missing is None:  # The usual markers are all words.
        return column
    keys = marker_keys(missing, column.name) - set(map(spelling_key, states))
    if is_numeric:
        is_marker = np.isin(np.asarray(column.labels), [key for key in keys if isinstance(key, int | float)])
    else:
        is_marker = np.array([spelling_key(label) in keys for label in column.labels], bool)
    if not is_marker.any():
        return column
    labels = column.states
    markers = tuple(labels[code] for code in np.flatnonzero(is_marker & (column.label_weights() > 0)))
    kept = np.flatnonzero(~is_marker)
    kept_labels = np.asarray(column.labels)[kept] if is_numeric else [labels[code] for code in kept]
    new_code_of = np.where(is_marker, MISSING, np.cumsum(~is_marker) - 1)
    return column.recoded(new_code_of, kept_labels)._replace(markers=column.markers + markers)


def with_markers_back(column: Column, markers: Sequence[str], missing: Markers, states: Sequence[Hashable]) -> Column:
    """Undo what `read_table` made of the `markers`, if one is among the `states` or `missing` turns them off."""
    keys = marker_keys(missing, column.name)
    are_off = not keys.issuperset(DEFAULT_MARKERS)
    is_state = [marker in states or (are_off and spelling_key(marker) not in keys) for marker in markers]
    if not any(is_state):
        return column._replace(markers=tuple(filter(None, markers)))
    if len(markers) > 1:
        raise InputError(
            f"{markers[is_state.index(True)]!r} is a state of {column.name!r}, but the file's {list(markers)} were all "
            "read as missing: give `read_table` the `model` that is to score it, or `missing=[]`"
        )
    codes = np.where(column.codes == MISSING, len(column.labels), column.codes.astype(np.int64))
    return column._replace(codes=codes, labels=[*column.states, *markers])


def _refuse_merged_codes(column: Column, states: list[Hashable]) -> None:
    """A number cannot tell which of the states "1" and "01" it was."""
    numbers = [number for number in map(number_of, states) if number is not None]
    if len(set(numbers)) < len(numbers) and not any(isinstance(label, str) for label in column.labels):
        raise InputError(
            f"{column.name!r} has states that spell the same number, among {states[:20]}, but its cells were read as "
            "numbers: read the file with `read_table(path, model=model)`, or the column as text"
        )


def in_states(column: Column, variables: Variables, variable: int) -> Column:
    """The column with the states of a given variable. A category that no cell has need not be one of them."""
    states = variables.states[variable]
    if len(column.labels) == len(states) and column.states == states:
        return column._replace(labels=states)
    _refuse_merged_codes(column, states)
    state_of_code = bins_of(numbers_of(column.labels), states)
    labels = column.states
    for code in np.flatnonzero((state_of_code < 0) & (column.label_weights() > 0)):
        try:
            state_of_code[code] = variables.state_index(variable, labels[code])
        except InputError as error:
            row = int((column.codes == code).argmax())
            remedy = _REMEDY_FOR_BINS if is_bin(states[0]) else _REMEDY_FOR_STATES
            raise InputError(f"in row {row + 1} of the data, counting from 1, {error}. {remedy}") from None
    return column.recoded(state_of_code, states)


def _with_one_spelling(column: Column) -> Column:
    """Labels that spell the same thing become one state, under the shortest. Categories such as "01" stay apart."""
    if isinstance(column.labels, np.ndarray):
        return column
    key_of = composed if column.is_categorical else spelling_key
    spellings: dict[Hashable, list[Hashable]] = {}
    for label in column.labels:
        spellings.setdefault(key_of(label), []).append(composed(label))
    states = [min(group, key=lambda label: len(str(label))) for group in spellings.values()]
    if len(states) == len(column.labels):
        return column._replace(labels=states)
    position = {key: state for state, key in enumerate(spellings)}
    return column.recoded([position[key_of(label)] for label in column.labels], states)


def _cuts(column: Column, binning: Binning, weights: np.ndarray | None) -> list[float]:
    what = f"the bins of {column.name!r}"
    if isinstance(binning, Iterable) and not isinstance(binning, str):
        edges = [real_number(f"an edge of {what}", edge) for edge in binning if edge not in (-np.inf, np.inf)]
        if any(np.diff(edges) <= 0):
            raise InputError(f"the edges of {what} must ascend, but they are {edges}")
        return edges
    values, value_of_label = np.unique(numbers_of(column.labels), return_inverse=True)
    value_weights = np.bincount(value_of_label, column.label_weights(weights))
    is_usual = binning is None or binning is True
    count = usual_bin_count(value_weights.sum()) if is_usual else whole_number(what, binning)
    check_limit(what, count, MAX_COLUMN_STATES)
    return quantile_cuts(values, value_weights, count)


def binned(column: Column, binning: Binning, weights: np.ndarray | None) -> Column:
    numbers = numbers_of(column.labels)
    if np.isnan(numbers).any():
        word = column.labels[np.isnan(numbers).argmax()]
        raise InputError(f"column {column.name!r} cannot be binned: {word!r} is not a number")
    cuts = _cuts(column, binning, weights)
    return column.recoded(np.searchsorted(cuts, numbers), bin_names(cuts))._replace(is_binned=True)


def is_off(binning: Binning) -> bool:
    return isinstance(binning, Integral) and not binning


def _refuse_identifier(column: Column, numbers: np.ndarray, is_binned: bool) -> None:
    """Measurements may all differ too, but they are not a run of whole numbers."""
    rows = len(column.codes)
    if len(column.labels) < max(rows, _FEWEST_ROWS_OF_AN_IDENTIFIER) or column.label_weights().min() != 1:
        return
    is_a_run = bool((np.diff(np.sort(numbers)) == 1).all())
    if is_a_run or not is_binned:
        remedy = "name it in --bins" if is_a_run else "group its values"
        raise InputError(
            f"column {column.name!r} differs in every row, like an identifier: drop it (--drop) or {remedy}"
        )


def _refuse_hidden_measurements(column: Column) -> None:
    """Many dates, durations or amounts such as "1,25" would each be a state, and no tie would be found."""
    texts = [str(label) for label in column.labels[:_LABELS_SAMPLED]]
    is_time = isinstance(column.labels[0], datetime.date | datetime.time | datetime.timedelta)
    if len(column.labels) > MOST_WHOLE_LEVELS and (is_time or all(map(_AMOUNT.fullmatch, texts))):
        raise InputError(
            f"column {column.name!r} has {len(column.labels):,} values such as {texts[0]!r}, which would each be a "
            "state: make numbers of them, drop the column (--drop), or make it categorical to keep them"
        )


def as_variable(column: Column, binning: Binning, weights: np.ndarray | None, has_counts: bool) -> Column:
    """A column without declared states: in bins if it holds measurements, and else with the states that occur."""
    if len(column.labels) <= MOST_FRACTIONAL_LEVELS:  # Too few for measurements, or for an identifier.
        return _with_one_spelling(column)
    numbers = numbers_of(column.labels)
    may_bin = not column.is_categorical and not is_off(binning)
    has_words = bool(np.isnan(numbers).any())
    if may_bin and has_words and (strays := stray_words(column.states)):
        raise InputError(
            f"column {column.name!r} holds measurements, but also {strays[:3]}: "
            "correct those cells, name them in --missing, or drop the column (--drop)"
        )
    if may_bin and has_words:
        _refuse_hidden_measurements(column)
    is_binned = may_bin and not has_words and is_measurement(np.unique(numbers))
    if not has_counts:
        _refuse_identifier(column, numbers, is_binned)
    if is_binned:
        return binned(column, binning, weights)
    check_limit(
        f"states of column {column.name!r} (drop it with --drop, or group its values)", len(numbers), MAX_COLUMN_STATES
    )
    return _with_one_spelling(column)
