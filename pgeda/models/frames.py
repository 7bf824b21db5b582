"""Tables of categorical data as populations, and back."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgeda._core.checks import require_distinct
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_COLUMN_STATES, check_limit
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd

ADVICE_ON_EMPTY_CELLS = "drop those rows, or fill the cells with a state of their own such as 'unknown'"
# Below this many rows, a column in which no value repeats can be honest data.
_FEWEST_ROWS_OF_AN_IDENTIFIER = 50


class _Columns(NamedTuple):
    """A table's cells as indices into the states of their column."""

    codes: Sequence[np.ndarray] | np.ndarray
    states: list[list[Hashable]]


def is_frame(candidate: object) -> bool:
    return hasattr(candidate, "columns") and hasattr(candidate, "iloc")


def _column_codes(column: pd.Series) -> tuple[np.ndarray, list[Hashable]]:
    """State indices, -1 for an empty cell, and the states: declared ones, or else those seen, sorted."""
    import pandas as pd

    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.dtype.categories.tolist()
    codes, seen = pd.factorize(column, sort=True)
    return codes, seen.tolist()


def _columns(frame: pd.DataFrame) -> _Columns:
    if not is_frame(frame):
        raise TypeError(f"expected a pandas DataFrame, not {type(frame).__name__}")
    if frame.empty:
        raise InputError(f"the table is empty: it has {len(frame)} rows and {frame.shape[1]} columns")
    require_distinct("column names", frame.columns)
    bits = _bit_columns(frame)
    if bits is not None:
        return bits
    codes, states = zip(*(_column_codes(column) for _, column in frame.items()))
    _refuse_empty_cells(frame, codes)
    return _Columns(codes, list(states))


def _bit_columns(frame: pd.DataFrame) -> _Columns | None:
    """A table of the integers 0 and 1, coded all at once, which is faster. None for any other table."""
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "iu" for dtype in frame.dtypes):
        return None
    numbers = frame.to_numpy().T
    if numbers.min() != 0 or numbers.max() != 1:
        return None
    bits = np.ascontiguousarray(numbers.astype(np.uint8))
    lows = bits.min(axis=1)
    highs = bits.max(axis=1)
    states = [sorted({low, high}) for low, high in zip(lows.tolist(), highs.tolist())]
    return _Columns(bits - lows[:, None], states)


def _refuse_empty_cells(frame: pd.DataFrame, codes: Sequence[np.ndarray]) -> None:
    empty = [(name, np.flatnonzero(column < 0)) for name, column in zip(frame.columns, codes) if column.min() < 0]
    if empty:
        places = "; ".join(f"column {name!r}, rows {frame.index[rows[:3]].tolist()}" for name, rows in empty[:3])
        total = sum(len(rows) for _, rows in empty)
        raise InputError(f"the table has {total} empty cells, first in {places}: {ADVICE_ON_EMPTY_CELLS}")


def _population(columns: _Columns, variables: Variables) -> np.ndarray:
    """The columns, one for each variable, with their states numbered as the variables number them."""
    points = variables.empty_population(len(columns.codes[0]))
    for variable, (codes, labels) in enumerate(zip(columns.codes, columns.states)):
        if labels == variables.states[variable]:
            points[variable] = codes
            continue
        # A category that no cell has need not be a state of the variable.
        occurring = np.flatnonzero(np.bincount(codes, minlength=len(labels)))
        state_of_code = np.zeros(len(labels), np.int64)
        state_of_code[occurring] = [variables.state_index(variable, labels[code]) for code in occurring]
        points[variable] = state_of_code[codes]
    return points


def encode(
    frame: pd.DataFrame, states: Mapping[Hashable, Sequence[Hashable]] | None = None
) -> tuple[Variables, np.ndarray]:
    """The variables of a table and its rows as a population. `states` declares states that may not occur."""
    columns = _columns(frame)
    names = list(frame.columns)
    states = states or {}
    unknown = [name for name in states if name not in names]
    if unknown:
        raise InputError(f"states are declared for {unknown}, which the table does not have")
    for name, labels in zip(names, columns.states):
        if len(labels) == len(frame) >= _FEWEST_ROWS_OF_AN_IDENTIFIER:
            raise InputError(f"column {name!r} differs in every row, like an identifier: drop it or group its values")
        check_limit(f"states of column {name!r} (drop it or group its values)", len(labels), MAX_COLUMN_STATES)
    declared = [list(states.get(name, labels)) for name, labels in zip(names, columns.states)]
    variables = Variables([len(labels) for labels in declared], names, declared)
    return variables, _population(columns, variables)


def _labels_of(variables: Variables, labels: Sequence[Hashable], complaint: str) -> list[Hashable]:
    """The label that stands for each variable: its name, which a file may have made text, or else its position."""
    by_text = {str(label): label for label in labels}
    available = set(labels)
    missing = [name for name in variables.names if name not in available and str(name) not in by_text]
    if not missing:
        return [name if name in available else by_text[str(name)] for name in variables.names]
    positions: list[Hashable] = list(range(len(variables)))
    if available == set(positions) and available.isdisjoint(variables.names):
        return positions
    raise InputError(f"{complaint} for {missing[:5]}")


def encode_as(frame: pd.DataFrame, variables: Variables) -> np.ndarray:
    """The rows of a table of state names as a population of a model's variables. Other columns are ignored."""
    if is_frame(frame):
        frame = frame[_labels_of(variables, list(frame.columns), "the table has no column")]
    return _population(_columns(frame), variables)


def encode_assignment(assignment: Mapping[Hashable, Hashable], variables: Variables) -> np.ndarray:
    """{variable: state} as a population of one point."""
    states = dict(assignment.items())  # A pandas Series, too.
    labels = _labels_of(variables, list(states), "the point has no state")
    point = [variables.state_index(variable, states[label]) for variable, label in enumerate(labels)]
    return variables.population([point])


def decode(variables: Variables, points: np.ndarray) -> pd.DataFrame:
    """A population as a table of state names: integer columns where they are integers, else categorical."""
    import pandas as pd

    if all(_are_positions(labels) for labels in variables.states):
        return pd.DataFrame(points.astype(np.int64).T, columns=variables.names, copy=False)
    columns = {}
    for name, labels, codes in zip(variables.names, variables.states, points):
        columns[name] = _decoded_column(labels, codes)
    return pd.DataFrame(columns, copy=False)


def _are_positions(labels: list[Hashable]) -> bool:
    """Whether the states are 0, 1, ... The list [False, True] equals that too, but does not count."""
    return labels == list(range(len(labels))) and type(labels[0]) is int


def _decoded_column(labels: list[Hashable], codes: np.ndarray) -> np.ndarray | pd.Categorical:
    import pandas as pd

    if all(isinstance(label, int | np.integer) and not isinstance(label, bool) for label in labels):
        return np.array(labels, np.int64)[codes]
    categories = ["None" if label is None else label for label in labels]  # pandas allows no None as a category.
    return pd.Categorical.from_codes(codes, categories, validate=False)
