"""Tables of state names as populations of given variables, and back."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pgeda._core.checks import require_distinct
from pgeda._core.errors import InputError
from pgeda.models.cells import DEFAULT_MARKERS, MARKERS_READ, Markers, check_marked_columns, composed, kept_markers
from pgeda.models.columns import MISSING, Column, in_states, with_markers_back, without_markers
from pgeda.models.complaints import attempt_each, naming_arguments, refuse_columns
from pgeda.models.observations import Observations, Weights, split_weights
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd

_READ_AS_NAN = {*DEFAULT_MARKERS, "None", "null"}  # By `read_table` or by pandas.


def is_frame(candidate: object) -> bool:
    return hasattr(candidate, "columns") and hasattr(candidate, "iloc")


def check_table(frame: pd.DataFrame) -> None:
    if not is_frame(frame):
        advice = ": read a file with `pgeda.read_table(path)`" if isinstance(frame, str | os.PathLike) else ""
        raise TypeError(f"expected a pandas DataFrame, not {type(frame).__name__}{advice}")
    if frame.empty:
        raise InputError(f"the table is empty: it has {len(frame)} rows and {frame.shape[1]} columns")
    require_distinct("column names", frame.columns)


def _bit_columns(frame: pd.DataFrame) -> list[Column] | None:
    """A table of the integers 0 and 1, coded all at once, which is faster. None for any other table."""
    if frame.empty or not all(isinstance(dtype, np.dtype) and dtype.kind in "iu" for dtype in frame.dtypes):
        return None
    numbers = frame.to_numpy().T
    if numbers.min() != 0 or numbers.max() != 1:
        return None
    bits = np.ascontiguousarray(numbers.astype(np.int8))
    lows = bits.min(axis=1)
    highs = bits.max(axis=1)
    labels = [np.arange(low, high + 1) for low, high in zip(lows.tolist(), highs.tolist())]
    return list(map(Column, frame.columns, bits - lows[:, None], labels))


def columns_of(frame: pd.DataFrame) -> list[Column]:
    plain = frame.copy(deep=False)
    plain.attrs = {}  # pandas would copy them for each column.
    return _bit_columns(plain) or [Column.of_series(name, cells) for name, cells in plain.items()]


def matching_labels(names: Sequence[Hashable], labels: Sequence[Hashable]) -> dict[Hashable, Hashable]:
    """The label of each name that has one: the name itself, or its text, if need be in another letter case."""
    available = set(labels)
    matched = {name: name for name in names if name in available}
    for spelling in (_as_text, lambda label: _as_text(label).casefold()):
        if len(matched) == len(names):
            break
        taken = set(matched.values())
        free_labels = _unambiguous([label for label in labels if label not in taken], spelling)
        free_names = _unambiguous([name for name in names if name not in matched], spelling)
        matched |= {name: free_labels[text] for text, name in free_names.items() if text in free_labels}
    return matched


def _as_text(label: Hashable) -> str:
    return str(composed(str(label)))


def _unambiguous(labels: list[Hashable], spelling: Callable[[Hashable], str]) -> dict[str, Hashable]:
    counts = Counter(map(spelling, labels))
    return {text: label for label in labels if counts[text := spelling(label)] == 1}


def labels_of(variables: Variables, labels: Sequence[Hashable], complaint: str) -> list[Hashable]:
    """The label that stands for each variable: its name, which a file may have made text, or else its position."""
    matched = matching_labels(variables.names, labels)
    missing = [name for name in variables.names if name not in matched]
    if not missing:
        return [matched[name] for name in variables.names]
    available = set(labels)
    positions: list[Hashable] = list(range(len(variables)))
    if available == set(positions) and available.isdisjoint(variables.names):
        return positions
    raise InputError(f"{complaint} for {missing[:5]}")


def _refuse_lost_state(column: Column, states: list[Hashable]) -> None:
    """Unless `read_table` has noted what a column's NaN were, they may be a state such as "NA"."""
    lost = [state for state in states if state in _READ_AS_NAN and state not in column.states]
    if lost and column.codes.min() == MISSING:
        raise InputError(
            f"the NaN in {column.name!r} can be missing cells or its state {lost[0]!r}: read the file with "
            "`read_table(path, model=model)`, or if they are missing, give the column the model's states as categories"
        )


@naming_arguments()
def observed_as(
    frame: pd.DataFrame,
    variables: Variables,
    weights: Weights = None,
    missing: Markers = None,
    unread: int | None = None,
) -> Observations:
    """The rows of a table as points of a model's variables. Other columns are ignored.

    The variable `unread` needs no column, and gets its first state.
    """
    check_table(frame)
    check_marked_columns(missing, frame.columns)
    markers_read = frame.attrs.get(MARKERS_READ, {})
    frame, row_weights = split_weights(frame, weights)
    if unread is not None:
        frame = frame.copy(deep=False)
        frame[variables.names[unread]] = 0
    frame = frame[labels_of(variables, list(frame.columns), "the table has no column")]
    cells = columns_of(frame)

    def in_model_states(variable: int) -> Column:
        column = cells[variable]
        states = variables.states[variable]
        if variable == unread:
            return column._replace(labels=states)
        if column.name in markers_read:
            column = with_markers_back(column, markers_read[column.name], None, states)
        else:
            _refuse_lost_state(column, states)
        markers = (
            [missing, *kept_markers(variables.markers, variables.names[variable])] if variables.markers else missing
        )
        return in_states(without_markers(column, markers, states), variables, variable)

    columns, errors = attempt_each(in_model_states, range(len(variables)))
    refuse_columns(errors)
    return Observations.of_columns(variables, columns, row_weights)


def encode_as(frame: pd.DataFrame, variables: Variables) -> np.ndarray:
    """The population of a table in which no cell is missing."""
    return observed_as(frame, variables).complete_points("a point needs a state for each variable")


def encode_assignment(assignment: Mapping[Hashable, Hashable], variables: Variables) -> np.ndarray:
    """{variable: state} as a population of one point."""
    states = dict(assignment.items())  # A pandas Series, too.
    labels = labels_of(variables, list(states), "the point has no state")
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


def decode_rows(rows: Observations) -> pd.DataFrame:
    """With NaN for the missing cells."""
    frame = decode(rows.variables, rows.points)
    return frame if rows.is_missing is None else frame.mask(rows.is_missing.T)


def _are_positions(labels: list[Hashable]) -> bool:
    """Whether the states are 0, 1, ... The list [False, True] equals that too, but does not count."""
    return labels == list(range(len(labels))) and type(labels[0]) is int


def _decoded_column(labels: list[Hashable], codes: np.ndarray) -> np.ndarray | pd.Categorical:
    import pandas as pd

    if all(isinstance(label, int | np.integer) and not isinstance(label, bool) for label in labels):
        return np.array(labels, np.int64)[codes]
    categories = ["None" if label is None else label for label in labels]  # pandas allows no None as a category.
    return pd.Categorical.from_codes(codes, categories, validate=False)
