"""CSV files of categorical data."""

import csv
import io
import re
from collections.abc import Callable
from itertools import islice

import numpy as np
import pandas as pd

from pgeda._core.checks import one_of, require_distinct
from pgeda._core.errors import InputError
from pgeda.io.text import PathLike, naming, read_text
from pgeda.models.frames import ADVICE_ON_EMPTY_CELLS

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_WHOLE_NUMBER = r"(0|-?[1-9]\d{0,17})(\.0+)?"  # At most 18 digits, which int64 holds.
_FORMULA = rf"(?!{_NUMBER}$)[-+=@\t\r]."
_SEPARATORS = ",;\t|"
# The layout is guessed from the opening alone: more would be surer, but the csv module's sniffer is slow.
_OPENING_LINES = 20
_OPENING_CHARACTERS = 20_000


def read_table(path: PathLike, header: bool | None = None, case: str | None = None) -> pd.DataFrame:
    """Read a CSV file as categorical columns. Every cell is a state: `None`, `NA` and `TRUE` too.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed. Commas, semicolons, tabs or bars separate its cells.
    header : bool, optional
        Whether the first row has the names. By default it does, unless it is numbers like the rest.
    case : {"keep", "fold"}, optional
        Whether cells of a column that differ only in letter case are two states or one. By default they are an error.

    Returns
    -------
    DataFrame
        Its columns are categorical, and its states are integers where a whole column is.

    Raises
    ------
    InputError
        For an empty cell, a title row, or a first row that could be the header or data.

    Examples
    --------
    >>> import pathlib, pgeda
    >>> _ = pathlib.Path("days.csv").write_text("sky;wind\\nsun;None\\nrain;gale\\n")
    >>> pgeda.read_table("days.csv")["wind"].tolist()
    ['None', 'gale']
    """
    one_of("case", case, [None, "keep", "fold"])
    with naming(path):
        cells = _cells(read_text(path))
        if header is None:
            header = _has_header(cells)
        names = _header(cells) if header else [f"x{column}" for column in range(cells.shape[1])]
        rows = cells.iloc[1:] if header else cells
        rows = rows.set_axis(names, axis=1)
        if rows.empty:
            raise InputError("there is a header but no rows")
        _refuse_empty_cells(rows)
        return pd.DataFrame({name: _states(column.array, name, case) for name, column in rows.items()})


def _header(cells: pd.DataFrame) -> list[str]:
    """The first row, checked for use as the columns' names."""
    first_line = cells.index[0]
    names = cells.iloc[0].tolist()
    if "" in names:
        column = names.index("")
        line = cells.index[cells.iloc[:, column] != ""][0]
        raise InputError(f"line {line} has a cell in column {column + 1}, which line {first_line} does not name")
    require_distinct(f"line {first_line}: column names (give --no-header if these are data)", names)
    return names


def _refuse_empty_cells(cells: pd.DataFrame) -> None:
    empty = np.argwhere((cells == "").to_numpy())
    if len(empty):
        places = "; ".join(f"line {cells.index[row]}, column {cells.columns[column]!r}" for row, column in empty[:3])
        raise InputError(f"{len(empty)} empty cells, first at {places}: {ADVICE_ON_EMPTY_CELLS}")


def _separator(lines: list[str]) -> str:
    """From the rows after the first, which may be a title; but among the separators that it has, if it has any."""
    sample = "".join(lines[1:] or lines)[:_OPENING_CHARACTERS]
    choices = "".join(mark for mark in _SEPARATORS if mark in lines[0] and mark in sample) or _SEPARATORS
    if not set(choices) & set(sample):  # Spaces separate numbers, but words may be one state.
        return " " if all(re.fullmatch(_NUMBER, word) for word in sample.split()) else ","
    try:
        return csv.Sniffer().sniff(sample, choices).delimiter
    except csv.Error:
        return max(choices, key=lines[0].count)


def _cells(text: str) -> pd.DataFrame:
    """Every cell as trimmed text, indexed by line, without blank rows and columns."""
    filled_lines = (line for line in io.StringIO(text) if line.strip(" \t\n,;"))
    lines = list(islice(filled_lines, _OPENING_LINES))
    if not lines:
        raise InputError("the table has no cells")
    separator = _separator(lines)
    skipped = text[: text.index(lines[0])].count("\n")
    try:
        opening = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        if _begins_with_title(opening):
            title = lines[0].strip()[:40]
            raise InputError(f"{title!r} looks like a title row; delete it, so that the header is first")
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


def _begins_with_title(rows: list[list[str]]) -> bool:
    """Whether the first row fills only its first cell, where a later one fills several."""
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    return filled[0] == 1 and max(filled) > 1 and rows[0][0].strip() != ""


def trimmed(cell: str) -> str:
    """A cell without the spaces round it, and without the apostrophe that `format_csv` puts before a formula."""
    return re.sub(rf"^'(?={_FORMULA})", "", cell.strip())


def _mapped(column: pd.Categorical, rename: Callable[[str], str | int]) -> pd.Categorical:
    """Rename the categories, which may merge them."""
    codes, categories = pd.factorize(np.array([rename(label) for label in column.categories], object), sort=True)
    return pd.Categorical.from_codes(codes[column.codes], categories.tolist())


def _has_header(cells: pd.DataFrame) -> bool:
    first_row = cells.iloc[0].tolist()
    recurs = [(column.array[1:] == cell).any() for cell, (_, column) in zip(first_row, cells.items())]
    is_numeric = all(re.fullmatch(_NUMBER, cell) for cell in first_row if cell)
    has_repeats = len(set(first_row)) < len(first_row)
    if is_numeric and (all(recurs) or has_repeats):
        return False
    counts_the_columns = first_row == [str(column) for column in range(len(first_row))]
    if all(recurs) or (is_numeric and any(recurs) and not counts_the_columns):
        raise InputError(f"line {cells.index[0]} can be the header or data: give --header or --no-header")
    return True


def _states(column: pd.Categorical, name: str, case: str | None) -> pd.Categorical:
    column = column.remove_unused_categories()
    if all(re.fullmatch(_WHOLE_NUMBER, label) for label in column.categories):
        return _mapped(column, lambda label: int(label.partition(".")[0]))
    spelling: dict[str, str] = {}
    commonest_first = column.value_counts().sort_values(ascending=False, kind="stable").index
    for label in commonest_first:
        usual = spelling.setdefault(label.casefold(), label)
        if usual != label and case is None:
            raise InputError(
                f"column {name!r} has {usual!r} and {label!r}, which differ only in letter case: "
                "give --case fold if they are one state, or --case keep if they are two"
            )
    return _mapped(column, lambda label: spelling[label.casefold()]) if case == "fold" else column


def as_text(cell: object) -> object:
    """A cell that a spreadsheet does not take for a formula: an apostrophe goes before = + - and @."""
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell, re.DOTALL) else cell


def format_csv(frame: pd.DataFrame) -> str:
    """CSV in which text stays text."""
    safe = frame.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(as_text))
    return safe.rename(columns=as_text).to_csv(index=False, lineterminator="\n")
