"""A sheet of a workbook as a grid of cells, and a table as a workbook."""

import datetime
import io
import warnings
import zipfile
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_FILE_CHARACTERS, check_limit
from pgeda.io.tables.grid import Column, Grid, is_blank
from pgeda.io.text import PathLike

_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
# What a sheet of Excel holds.
_MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_LEAST_ROUNDED = 10**15  # It keeps 15 digits of a number.


def is_workbook(path: PathLike) -> bool:
    return Path(path).suffix.lower() in _SUFFIXES


def check_sheet_size(rows: int, columns: int) -> None:
    check_limit("rows of a workbook under its header (a .csv file holds more)", rows, _MOST_ROWS - 1)
    check_limit("columns of a workbook (a .csv file holds more)", columns, _MOST_COLUMNS)


def format_workbook(frame: pd.DataFrame) -> bytes:
    """An .xlsx file in which text stays text."""
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    for name, cells in frame.items():
        for text in map(str, [name, *cells.unique()]):
            if len(text) > _LONGEST_TEXT or ILLEGAL_CHARACTERS_RE.search(text):
                raise InputError(f"a workbook cannot hold the text {text[:40]!r}: write a .csv file")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")

    def cell_of(value: object) -> object:
        if isinstance(value, float) and np.isnan(value):
            return None
        if isinstance(value, int | float) and abs(value) < _LEAST_ROUNDED:
            return value
        cell = WriteOnlyCell(sheet, str(value))
        cell.data_type = "s"  # openpyxl takes "=A1" for a formula, and "#N/A" for an error.
        return cell

    sheet.append([cell_of(name) for name in frame.columns])
    for row in frame.itertuples(index=False, name=None):
        sheet.append([cell_of(value) for value in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def split_workbook(path: PathLike, sheet: str | int | None, decimal: str | None) -> Grid:
    frame = _sheet(path, sheet)
    cells = np.array([[_text(cell, decimal or ".") for cell in row] for row in frame.to_numpy()], object)
    lines = [line for line, row in enumerate(cells, 1) if not is_blank(row)]
    return Grid.of([Column.of(column) for column in cells.T], lambda: lines)


def workbook_as_csv(path: PathLike, sheet: str | None) -> str:
    """A line for each row of the sheet, so that their numbers agree."""
    frame = _sheet(path, sheet).map(lambda cell: _text(cell, "."))
    return frame.to_csv(header=False, index=False, lineterminator="\n")


def _sheet(path: PathLike, sheet: str | int | None) -> pd.DataFrame:
    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles and other parts that are not read.
        try:
            if zipfile.is_zipfile(file):
                unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
                check_limit("characters in the file", unpacked, MAX_FILE_CHARACTERS)
            with pd.ExcelFile(file) as book:
                wanted = book.sheet_names if sheet is None else [_name_of(sheet, book.sheet_names)]
                sheets = book.parse(wanted, header=None, dtype=object, na_filter=False)
                if book.engine == "openpyxl":
                    _fill_merged_rows(file, sheets)
        except (InputError, MemoryError):
            raise
        except ImportError as error:
            raise InputError(f"save the sheet as .xlsx or CSV, or give pandas what it needs: {error}") from None
        except Exception as error:  # The readers of zip, XML and each format all have errors of their own.
            cause = " ".join(str(error).split())[:100]
            raise InputError(f"the workbook is damaged, has a password, or is not a workbook ({cause})") from None
    filled = [name for name, frame in sheets.items() if not frame.empty]
    if not filled:
        raise InputError("the table has no cells")
    if len(filled) > 1:
        raise InputError(f"the sheets {', '.join(map(repr, filled))} all have cells: choose one with --sheet")
    return sheets[filled[0]]


def _fill_merged_rows(file: BinaryIO, sheets: dict[str, pd.DataFrame]) -> None:
    """A cell that spans rows holds for each, as where pandas has written groups. pandas reads only the first."""
    archive = zipfile.ZipFile(file)
    if not any(b"mergeCell " in archive.read(name) for name in archive.namelist() if "worksheets/" in name):
        return
    import openpyxl

    book = openpyxl.load_workbook(file)
    for name, frame in sheets.items():
        has_cells = (frame != "").any(axis=1).to_numpy()  # A header or a title that is two rows high makes no row.
        for span in book[name].merged_cells.ranges:
            top = span.min_row - 1
            column = span.min_col - 1
            if top < len(frame) and column < frame.shape[1]:
                rows = top + np.flatnonzero(has_cells[top : span.max_row])
                frame.iloc[rows, column] = frame.iat[top, column]


def _name_of(sheet: str | int, names: list[str]) -> str:
    if str(sheet) in names:
        return str(sheet)
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    raise InputError(f"there is no sheet {sheet!r}; the sheets are {', '.join(map(repr, names))}")


def _text(cell: object, decimal: str) -> str:
    """A cell as a spreadsheet writes it to CSV."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):  # pandas makes NaN of an error such as #DIV/0!.
        return "#N/A" if np.isnan(cell) else str(cell).replace(".", decimal)
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)
