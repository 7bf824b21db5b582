"""A CSV file or a workbook of measured points: a column for each variable of a space, and one named `value`."""

import csv
import io
import math
import re
from collections.abc import Hashable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from pgeda._core.errors import InputError
from pgeda.io.tables import as_text, trimmed
from pgeda.io.tables.delimited import split_rows
from pgeda.io.tables.grid import Row
from pgeda.io.tables.separators import SEPARATORS, Dialect
from pgeda.io.tables.workbooks import is_workbook, workbook_as_csv
from pgeda.io.text import PathLike, naming, read_text
from pgeda.models.options import Option, folded
from pgeda.models.space import NamedSpace, Points

_FAILED = {"failed", "fail", "nan", "na", "n/a", "#n/a", "none", "null", "error"}
_FORBIDDEN = "forbidden"
_DECIMAL_COMMA = r"[-+]?\d+,\d+([eE][-+]?\d+)?"
_THOUSANDS = r"[-+]?[1-9]\d{0,2}[,.]\d{3}"


class Layout(NamedTuple):
    """How a file is written. `columns` has the position of each variable's, and last that of the value's."""

    separator: str
    width: int
    columns: list[int]
    has_decimal_commas: bool


class Measurements(NamedTuple):
    """`values` has NaN for a failure. `pending` are the rows whose value is still empty."""

    points: Points
    values: np.ndarray
    pending: Points
    layout: Layout


def read_measurements(path: PathLike, space: NamedSpace, sheet: str | None = None) -> Measurements:
    """Lines above the header and other columns are ignored, as is a repeated header where files were joined."""
    wanted = [*space.variables.names, "value"]
    with naming(path):
        text = workbook_as_csv(path, sheet) if is_workbook(path) else read_text(path)
        separator, header, rows = _table(text, wanted)
        columns = [_column_of(name, header) for name in wanted]
        statuses = _statuses(header, rows, columns)
        rows = [_picked(row, columns, len(header.cells)) for row in rows]
        layout = Layout(separator, len(header.cells), columns, _has_decimal_commas(rows, separator, space))
        points = []
        values = []
        for (line, (*cells, value)), status in zip(rows, statuses):
            try:
                states = [_state(cell, option, layout.has_decimal_commas) for option, cell in zip(space.options, cells)]
                points.append(dict(zip(space.variables.names, states)))
                values.append(_value(value or status, layout.has_decimal_commas))
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None
        encoded = space.encode_rows(points, (f"line {row.line}" for row in rows))
    is_measured = np.array([value is not None for value in values], bool)
    measured = np.array([value for value in values if value is not None], np.float64)
    return Measurements(encoded.part(is_measured), measured, encoded.part(~is_measured), layout)


def format_more_rows(points: Points, space: NamedSpace, layout: Layout) -> str:
    """Pending rows to go at the end of a file, in its own layout."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=layout.separator, lineterminator="\n")
    for point in space.assignments(points):
        cells = [""] * layout.width
        for column, state in zip(layout.columns, point.values()):
            is_decimal = isinstance(state, float) and layout.has_decimal_commas
            cells[column] = str(state).replace(".", ",") if is_decimal else str(as_text(state))
        writer.writerow(cells)
    return text.getvalue()


def _statuses(header: Row, rows: list[Row], taken: list[int]) -> list[str]:
    """For each row, what a column `status` says in place of a value. An archive leaves a failure's value empty."""
    columns = [column for column, cell in enumerate(header.cells) if folded(cell) == "status" and column not in taken]
    words = ([folded(row.cells[column]) for column in columns if column < len(row.cells)] for row in rows)
    return [next((word for word in own if word in ("failed", _FORBIDDEN)), "") for own in words]


def _picked(row: Row, columns: list[int], width: int) -> Row:
    if any(row.cells[width:]):
        raise InputError(f"line {row.line} has more cells than the header; is there a comma in a number?")
    return Row(row.line, [row.cells[column] if column < len(row.cells) else "" for column in columns])


def _has_decimal_commas(rows: list[Row], separator: str, space: NamedSpace) -> bool:
    """Only the values and the real variables say so. A file that has both marks could mean thousands by either."""
    are_numbers = [*(option.real is not None for option in space.options), True]
    numbers = [(row.line, cell) for row in rows for cell in compress(row.cells, are_numbers)]
    with_comma = [(line, cell) for line, cell in numbers if re.fullmatch(_DECIMAL_COMMA, cell)]
    with_point = [(line, cell) for line, cell in numbers if "." in cell]
    for line, cell in with_comma + with_point if with_comma and with_point else []:
        if re.fullmatch(_THOUSANDS, cell):
            raise InputError(f"line {line}: {cell!r} can be a decimal or have a thousands mark; write it without")
    if any(not re.fullmatch(_THOUSANDS, cell) for _, cell in with_comma):
        return True
    return separator == ";" and not with_point


def _rows(text: str, separator: str) -> Iterator[Row]:
    for line, cells in split_rows(text, Dialect(separator)):
        yield Row(line, [trimmed(cell) for cell in cells])


def _table(text: str, wanted: list[Hashable]) -> tuple[str, Row, list[Row]]:
    """The separator, the header and the rows below it. The header is the first line that has all the wanted names."""
    names = {folded(str(name)): name for name in wanted}
    headers: dict[int, str] = {}  # By line, the separator.
    fewest_missing = list(names)
    for number, line in enumerate(text.split("\n"), 1):
        might_be_header = any(name in folded(line) for name in names)
        for separator in SEPARATORS if might_be_header else "":
            cells = {folded(cell) for row in _rows(line, separator) for cell in row.cells}
            missing = [name for name in names if name not in cells]
            fewest_missing = min(fewest_missing, missing, key=len)
            if not missing:
                headers[number] = separator
    if not headers:
        raise InputError(f"there is no column for {', '.join(repr(names[name]) for name in fewest_missing)}")
    first_line, separator = next(iter(headers.items()))
    header, *rows = (row for row in _rows(text, separator) if row.line >= first_line)
    for row in rows:
        if row.line in headers and list(map(folded, row.cells)) != list(map(folded, header.cells)):
            raise InputError(f"line {row.line} is another header than line {first_line}; give all rows one layout")
    return separator, header, [row for row in rows if row.line not in headers]


def _column_of(name: Hashable, header: Row) -> int:
    exact = [column for column, cell in enumerate(header.cells) if cell == str(name)]
    found = exact or [column for column, cell in enumerate(header.cells) if folded(cell) == folded(str(name))]
    if len(found) > 1:
        raise InputError(f"line {header.line}: there are {len(found)} columns named {name!r}")
    return found[0]


def _with_point(cell: str, has_decimal_commas: bool) -> str:
    if not re.fullmatch(_DECIMAL_COMMA, cell):
        return cell
    if not has_decimal_commas:
        raise InputError(
            f"{cell!r} can be a decimal or have a thousands mark; write it with a point or without a comma"
        )
    return cell.replace(",", ".")


def _state(cell: str, option: Option, has_decimal_commas: bool) -> str:
    return cell if cell in option.states else _with_point(cell, has_decimal_commas)


def _value(cell: str, has_decimal_commas: bool) -> float | None:
    """None for an empty cell."""
    word = folded(cell)
    if not word:
        return None
    if word in _FAILED:
        return math.nan
    if word == _FORBIDDEN:
        return -math.inf
    try:
        return float(_with_point(cell, has_decimal_commas).replace("−", "-"))
    except InputError:
        raise
    except ValueError:
        raise InputError(f"the value {cell!r} is not a number, 'failed', 'forbidden', or empty") from None
