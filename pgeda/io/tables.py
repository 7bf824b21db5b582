"""CSV files of categorical data."""

import csv
import io
import re
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from pgeda._core.checks import one_of, require_distinct
from pgeda._core.errors import InputError
from pgeda.io.text import PathLike, naming, read_text
from pgeda.models.frames import ADVICE_ON_EMPTY_CELLS

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_FORMULA = rf"(?!{_NUMBER}$)[-+=@\t\r]."


def read_table(path: PathLike, header: bool | None = None, case: str | None = None) -> pd.DataFrame:
    """Read a CSV file as categorical columns. Every cell is a state: `None`, `NA` and `TRUE` too.

    By default the first row is the header, unless it is numbers like the rest. Cells of a column that differ only
    in letter case are an error, unless `case` says to "keep" them apart or to "fold" them together.
    """
    one_of("case", case, [None, "keep", "fold"])
    with naming(path):
        cells = _cells(read_text(path))
        first_line, first_row = cells.index[0], cells.iloc[0].tolist()
        if _has_header(cells) if header is None else header:
            if "" in first_row:
                column = first_row.index("")
                line = cells.index[cells.iloc[:, column] != ""][0]
                raise InputError(
                    f"line {line} has a cell in column {column + 1}, which line {first_line} does not name"
                )
            require_distinct(f"line {first_line}: column names (give --no-header if these are data)", first_row)
            cells = cells.iloc[1:].set_axis(first_row, axis=1)
        else:
            cells = cells.set_axis([f"x{column}" for column in range(cells.shape[1])], axis=1)
        if cells.empty:
            raise InputError("there is a header but no rows")
        if len(empty := np.argwhere((cells == "").to_numpy())):
            places = "; ".join(
                f"line {cells.index[row]}, column {cells.columns[column]!r}" for row, column in empty[:3]
            )
            raise InputError(f"{len(empty)} empty cells, first at {places}: {ADVICE_ON_EMPTY_CELLS}")
        return pd.DataFrame({name: _states(column.array, name, case) for name, column in cells.items()})


def _separator(lines: list[str]) -> str:
    """From the rows after the first, which may be a title; but among the separators that it has, if it has any."""
    sample, choices = "".join(lines[1:] or lines)[:20_000], "".join(mark for mark in ",;\t|" if mark in lines[0])
    choices = "".join(mark for mark in choices if mark in sample) or ",;\t|"
    if not set(choices) & set(sample):  # Spaces separate numbers, but words may be one state.
        return " " if all(re.fullmatch(_NUMBER, word) for word in sample.split()) else ","
    try:
        return csv.Sniffer().sniff(sample, choices).delimiter
    except csv.Error:
        return max(choices, key=lines[0].count)


def _cells(text: str) -> pd.DataFrame:
    """Every cell as trimmed text, indexed by line, without blank rows and columns."""
    lines = list(islice(filter(lambda line: line.strip(" \t\n,;"), io.StringIO(text)), 20))
    if not lines:
        raise InputError("the table has no cells")
    separator = _separator(lines)
    try:
        opening = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        filled = [sum(bool(cell.strip()) for cell in row) for row in opening]
        if filled[0] == 1 < max(filled) and opening[0][0].strip():
            raise InputError(
                f"{lines[0].strip()[:40]!r} looks like a title row; delete it, so that the header is first"
            )
        skipped = text[: text.index(lines[0])].count("\n")
        raw = pd.read_csv(
            io.StringIO(text),
            sep=separator,
            header=None,
            names=range(max(map(len, opening))),
            skiprows=skipped,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(str(error).rpartition("C error: ")[2].strip()) from None
    cells = pd.DataFrame({key: _mapped(pd.Categorical(column), trimmed) for key, column in raw.items()})
    cells.index += skipped + 1
    is_filled = cells != ""
    return cells.loc[is_filled.any(axis=1), is_filled.any(axis=0)]


def trimmed(cell: str) -> str:
    return re.sub(rf"^'(?={_FORMULA})", "", cell.strip())


def _mapped(column: pd.Categorical, rename: Any) -> pd.Categorical:
    """Rename the categories, which may merge them."""
    codes, categories = pd.factorize(np.array([rename(label) for label in column.categories], object), sort=True)
    return pd.Categorical.from_codes(codes[column.codes], categories.tolist())


def _has_header(cells: pd.DataFrame) -> bool:
    first_row = cells.iloc[0].tolist()
    recurs = [(column.array[1:] == cell).any() for cell, (_, column) in zip(first_row, cells.items())]
    numeric = all(re.fullmatch(_NUMBER, cell) for cell in first_row if cell)
    if numeric and (all(recurs) or len(set(first_row)) < len(first_row)):
        return False
    if all(recurs) or (numeric and any(recurs) and first_row != [str(column) for column in range(len(first_row))]):
        raise InputError(f"line {cells.index[0]} can be the header or data: give --header or --no-header")
    return True


def _states(column: pd.Categorical, name: str, case: str | None) -> pd.Categorical:
    column = column.remove_unused_categories()
    if all(re.fullmatch(r"(0|-?[1-9]\d{0,17})(\.0+)?", label) for label in column.categories):
        return _mapped(column, lambda label: int(label.partition(".")[0]))
    spelling: dict[str, str] = {}
    for label in column.value_counts().sort_values(ascending=False, kind="stable").index:
        if spelling.setdefault(label.casefold(), label) != label and case is None:
            raise InputError(
                f"column {name!r} has {spelling[label.casefold()]!r} and {label!r}, which differ only in letter case: "
                "give --case fold if they are one state, or --case keep if they are two"
            )
    return _mapped(column, lambda label: spelling[label.casefold()]) if case == "fold" else column


def format_csv(frame: pd.DataFrame) -> str:
    """CSV in which a spreadsheet takes no text for a formula: an apostrophe goes before = + - and @."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell, re.DOTALL) else cell

    safe = frame.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(as_text))
    return safe.rename(columns=as_text).to_csv(index=False, lineterminator="\n")
