"""From a file to a DataFrame."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from pgeda._core.checks import one_of
from pgeda._core.errors import InputError
from pgeda.interop.coerce import Model, as_model
from pgeda.io.tables.columns import Rules, read_columns
from pgeda.io.tables.delimited import split_text
from pgeda.io.tables.grid import Grid, tidied
from pgeda.io.tables.headers import names_and_rows
from pgeda.io.tables.separators import separator_named
from pgeda.io.tables.workbooks import is_workbook, split_workbook
from pgeda.io.text import PathLike, naming, read_text
from pgeda.models.cells import (
    MARKERS_NAMED,
    MARKERS_READ,
    Markers,
    check_marked_columns,
    kept_markers,
    marker_keys,
    own_markers,
)
from pgeda.models.complaints import listed, naming_arguments
from pgeda.models.frames import matching_labels

# The key in a DataFrame's `attrs` under which `read_table` lists its decisions about the file, as short sentences.
NOTES = "pgeda_notes"
_MOST_NAMES_SHOWN = 50


def read_table(
    path: PathLike,
    header: bool | None = None,
    case: str | None = None,
    *,
    missing: Markers = None,
    drop: str | Iterable[str] = (),
    text: str | Iterable[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    model: "Model | None" = None,
) -> pd.DataFrame:
    """Read a CSV file or an Excel workbook as words, levels and measurements, without titles and a row index.

    Parameters
    ----------
    path : str or path
        A workbook, or a text file, which may be compressed.
    header : bool, optional
        Whether the first row has the names. By default the rows below it decide.
    case : {"keep", "fold"}, optional
        Whether cells of a column that differ only in letter case are two states or one, and likewise `Y` and `N` among
        `Yes` and `No`. By default they are an error.
    missing : str, number, list or dict, optional
        The cells that stand for a missing value, besides an empty one and `NA`, `N/A`, `?` and the like. A dict names
        them by column, and may be an item of the list. An empty list makes states of the usual ones.
    drop : str or list of str, optional
        Columns to leave out, unchecked.
    text : str or list of str, optional
        Columns whose cells are states as they are written, such as dates, or the codes `3.1` and `3.10`.
    separator : str, optional
        The mark between cells, or "tab" or "space". By default a comma, semicolon, tab, bar or space, as fits.
    decimal : {".", ","}, optional
        The decimal mark, for numbers such as 1,234 that leave it open.
    sheet : str or int, optional
        A sheet's name, or its position from 0. It is needed if several have cells.
    model : pgmpy model or ADF, optional
        The model that is to score the rows. Its states then say which columns are words or measurements, and which
        cells are missing, where a few rows would not show that. Other columns are not checked.

    Returns
    -------
    DataFrame
        Measurements are int64 or float64, and all other columns are categorical. Missing cells are NaN.
        `attrs["pgeda_notes"]` says what was left out or decided, and `attrs["pgeda_markers"]` lists by column the
        cells that became NaN.

    Raises
    ------
    InputError
        If the file can be read in two ways, a row has too few or too many cells, or measurements have a word among
        them. The problems of all columns are listed together.

    Examples
    --------
    >>> import pathlib, pgeda
    >>> _ = pathlib.Path("days.csv").write_text("sky;wind;rain\\nsun;None;0\\n?;gale;2,5\\n")
    >>> pgeda.read_table("days.csv").to_dict("list")
    {'sky': ['sun', nan], 'wind': ['None', 'gale'], 'rain': [0.0, 2.5]}
    """
    one_of("header", header, [None, True, False])
    one_of("case", case, [None, "keep", "fold"])
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}")
    separator = None if separator is None else separator_named(separator)
    model_markers: tuple[str, ...] = ()
    states = {}
    if model is not None:
        variables = as_model(model).variables
        model_markers = variables.markers
        states = {tidied(str(name)): labels for name, labels in zip(variables.names, variables.states)}
    notes: list[str] = []
    with naming(path), naming_arguments():
        if is_workbook(path):
            grid = split_workbook(path, sheet, decimal)
        elif sheet is None:
            grid = split_text(read_text(path), separator, decimal, notes)
        else:
            raise InputError("--sheet is for a workbook, and this is a text file")
        # The usual markers are no names, even where the user keeps them as states.
        names, grid = names_and_rows(grid, header, marker_keys(missing) | marker_keys([None, *model_markers]), notes)
        check_marked_columns(missing, names)
        names, grid = _kept(names, grid, drop, needs_all=model is None)
        columns = matching_labels(list(states), names).items()
        kept = {column: kept_markers(model_markers, name) for name, column in columns}  # Not for counts and the like.
        states |= {str(column): states[str(name)] for name, column in columns}
        markers = {name: marker_keys([missing, *kept.get(name, [])], name) for name in names}
        rules = Rules(markers, decimal, case, _named(text, names, "to keep as text"), states)
        readings = read_columns(names, grid, rules, notes)
    frame = pd.DataFrame({name: reading.values for name, reading in readings.items()}, copy=False)
    frame.attrs[MARKERS_READ] = {name: reading.markers for name, reading in readings.items() if reading.markers}
    frame.attrs[NOTES] = notes
    if named := own_markers(missing):
        frame.attrs[MARKERS_NAMED] = named
    return frame


def _named(choice: str | Iterable[str], known: list[str], purpose: str) -> frozenset[str]:
    given = choice if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice]
    names = frozenset(tidied(str(name)) for name in given if name is not None)
    if unknown := names.difference(known):
        columns = listed(map(repr, known), _MOST_NAMES_SHOWN)
        raise InputError(f"there is no column {min(unknown)!r} {purpose}; the columns are {columns}")
    return names


def _kept(names: list[str], grid: Grid, drop: str | Iterable[str], needs_all: bool) -> tuple[list[str], Grid]:
    """Without the dropped columns. One that has no name goes by pandas' name for it.

    If the reader `needs_all` columns, such a one must be dropped by that name. Otherwise it is left out.
    """
    known = [name or f"Unnamed: {index}" for index, name in enumerate(names)]
    dropped = _named(drop, known, "to drop")
    kept = [index for index, name in enumerate(known) if name not in dropped and (needs_all or names[index])]
    for index in kept:
        if not names[index]:
            column = grid.columns[index]
            row = int(column.has("").argmin())
            raise InputError(
                f"line {grid.line(row)} has {column[row][:40]!r} in a column that the header does not name: name it, "
                f"give --drop {known[index]!r}, or give --no-header if the first row is data"
            )
    if not kept:
        raise InputError("no column is left")
    return [names[index] for index in kept], replace(grid, columns=[grid.columns[index] for index in kept])
