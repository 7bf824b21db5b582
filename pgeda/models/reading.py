"""How a learner reads a table: which columns are variables, and what their states are."""

from __future__ import annotations

import re
import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from pgeda._core.errors import InputError, TableWarning
from pgeda.models.cells import MARKERS_NAMED, MARKERS_READ, Markers, check_marked_columns, own_markers
from pgeda.models.columns import (
    MISSING,
    Binning,
    Column,
    as_variable,
    binned,
    in_states,
    is_off,
    numbers_of,
    with_markers_back,
    without_markers,
)
from pgeda.models.complaints import attempt_each, listed, naming_arguments, refuse_columns
from pgeda.models.frames import check_table, columns_of
from pgeda.models.observations import Observations, Weights, are_whole, split_weights
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd

Bins: TypeAlias = Binning | Mapping[Hashable, Binning]
States: TypeAlias = Mapping[Hashable, Sequence[Hashable]] | None

_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?")  # What pandas calls the index that it wrote, when it reads it again.
_NAMES_OF_COUNTS = {"freq", "frequency", "count", "counts", "n", "size", "0"}  # As R, pandas, SQL and dplyr call them.
_HEAVILY_MISSING = 0.25  # From this share of its cells on, what is filled in shapes a column.


class Reading(NamedTuple):
    """The rows, each variable's column, and remarks on the table as a whole."""

    observations: Observations
    columns: list[Column]
    remarks: list[str]

    def announced(self, stacklevel: int = 3) -> Observations:
        """The rows, after one warning with all that was decided for the user."""
        sentences = list(self.remarks)
        in_bins = [f"{column.name!r} ({len(column.labels)})" for column in self.columns if column.is_binned]
        if in_bins:
            sentences.append(f"measurements are put in bins, which `bins` overrides: {listed(in_bins)}")
        marked = [repr(column.name) for column in self.columns if column.markers]
        if marked:
            markers = dict.fromkeys(repr(marker) for column in self.columns for marker in column.markers)
            sentences.append(
                f"cells with {listed(markers)} count as missing, which `missing` overrides: in {listed(marked)}"
            )
        if sentences:
            warnings.warn("; ".join(sentences), TableWarning, stacklevel=stacklevel)
        return self.observations


def _require_columns(what: str, names: Mapping[Hashable, object], frame: pd.DataFrame) -> None:
    unknown = [name for name in names if name not in frame.columns]
    if unknown:
        raise InputError(f"{what} for {unknown}, which the table does not have")


def _is_saved_index(column: Column) -> bool:
    is_unnamed = isinstance(column.name, str) and _SAVED_INDEX.fullmatch(column.name)
    return bool(is_unnamed) and (
        len(column.labels) == len(column.codes) or not np.isnan(numbers_of(column.labels)).any()
    )


def _looks_like_counts(column: Column, frame: pd.DataFrame) -> bool:
    """Whether it has such a name and such numbers, and the rest of each row occurs only once."""
    if str(column.name).casefold() not in _NAMES_OF_COUNTS or frame.shape[1] == 1:
        return False
    numbers = numbers_of(column.labels)
    is_last = column.name == frame.columns[-1]
    may_count = are_whole(numbers) and numbers.min() >= 0 and numbers.max() > 1
    return is_last and may_count and not frame.drop(columns=[column.name]).duplicated().any()


def _remarks_on(weights: np.ndarray, given: Weights) -> list[str]:
    """Only the name of their column can tell counts from survey weights that are whole."""
    worth = f"{weights.sum():,.0f} rows"
    if not are_whole(weights):
        return [f"the weights are not whole counts, so only their ratios matter, and they are worth {worth}"]
    name = getattr(given, "name", given)  # A Series has that of its column.
    if weights.max() > 1 and not (isinstance(name, str) and name.casefold() in _NAMES_OF_COUNTS):
        return [f"the weights are whole, so they count {worth}: if they are survey weights, divide them by their mean"]
    return []


def _remarks_on_gaps(columns: list[Column], is_from_file: bool) -> list[str]:
    """A column with many gaps may have lost a state to pandas."""
    shares = {column.name: np.count_nonzero(column.codes == MISSING) / len(column.codes) for column in columns}
    heavy = [f"{name!r} ({share:.0%})" for name, share in shares.items() if share >= _HEAVILY_MISSING]
    if not heavy:
        return []
    remark = f"many cells are missing, and are inferred from the rest, in {listed(heavy)}"
    if not is_from_file:
        remark += (
            ". If they were a state: pandas reads the words None and NA as missing, "
            "while `pgeda.read_table` keeps None, and with `missing=[]` also NA"
        )
    return [remark]


def _remarks_on_case(columns: list[Column]) -> list[str]:
    """The user has chosen the categories of a categorical column, as in `read_table`."""
    mixed = []
    for column in columns:
        words = [] if column.is_categorical else [label for label in column.states if isinstance(label, str)]
        if len(set(map(str.casefold, words))) < len(words):
            mixed.append(repr(column.name))
    if not mixed:
        return []
    return [f"states differ only in letter case in {listed(mixed)}: `read_table(path, case='fold')` merges them"]


@naming_arguments()
def read_frame(
    frame: pd.DataFrame, states: States = None, weights: Weights = None, bins: Bins = None, missing: Markers = None
) -> Reading:
    """A table to learn from. The arguments are those of `learn_bayesian_network`."""
    check_table(frame)
    check_marked_columns(missing, frame.columns)
    is_from_file = MARKERS_READ in frame.attrs
    markers_read = frame.attrs.get(MARKERS_READ, {})
    markers = own_markers([missing, *frame.attrs.get(MARKERS_NAMED, ())])
    frame, row_weights = split_weights(frame, weights)
    states = states or {}
    bins_by_name = bins if isinstance(bins, Mapping) else {}
    usual_binning = None if isinstance(bins, Mapping) else bins
    _require_columns("states are declared", states, frame)
    _require_columns("bins are given", bins_by_name, frame)
    has_counts = row_weights is not None and are_whole(row_weights) and row_weights.max() > 1

    def variable_of(column: Column) -> Column:
        if column.name in states:
            declared = list(states[column.name])
            return in_states(column, Variables([len(declared)], [column.name], [declared]), 0)
        binning = bins_by_name.get(column.name, usual_binning)
        if bins_by_name.get(column.name) is not None and not is_off(binning):
            return binned(column, binning, row_weights)
        return as_variable(column, binning, row_weights, has_counts)

    columns = []
    remarks = [] if row_weights is None else _remarks_on(row_weights, weights)
    for column in columns_of(frame):
        if column.name in markers_read:
            column = with_markers_back(column, markers_read[column.name], missing, states.get(column.name, ()))
        if not column.is_categorical:
            column = without_markers(column, missing, states.get(column.name, ()))
        elif missing is not None:  # A category is a declared state, so the usual markers do not hold.
            column = without_markers(column, [[], missing], states.get(column.name, ()))
        if _is_saved_index(column):
            remarks.append(f"column {column.name!r} is a saved row index, and is left out")
        elif not len(column.labels) and column.name not in states:
            remarks.append(f"column {column.name!r} has no value, and is left out")
        else:
            if weights is None and len(column.labels) and _looks_like_counts(column, frame):
                remarks.append(f"column {column.name!r} is read as a variable: if it counts rows, give it as `weights`")
            columns.append(column)
    columns, errors = attempt_each(variable_of, columns)
    refuse_columns(errors)
    remarks += _remarks_on_gaps(columns, is_from_file)
    remarks += _remarks_on_case(columns)
    if not columns:
        raise InputError("no column has a value to learn from; if its variables are in its index, call `reset_index()`")
    all_states = [column.states for column in columns]
    names = [column.name for column in columns]
    variables = Variables([len(labels) for labels in all_states], names, all_states, markers)
    return Reading(Observations.of_columns(variables, columns, row_weights), columns, remarks)
