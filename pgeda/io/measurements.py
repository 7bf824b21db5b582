"""A CSV file of measured points: a column for each variable of a space, and one named `value`."""

import csv
import io
import math
import re
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from pgeda._core.errors import InputError
from pgeda.io.tables import trimmed
from pgeda.io.text import PathLike, naming, read_text
from pgeda.models.options import Option, folded
from pgeda.models.space import NamedSpace, Points

_SEPARATORS = ",;\t|"
_FAILED = {"failed", "fail", "nan", "na", "n/a", "#n/a", "none", "null", "error"}
_FORBIDDEN = "forbidden"
_DECIMAL_COMMA = r"[-+]?\d+,\d+([eE][-+]?\d+)?"
_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"


class Measurements(NamedTuple):
    """`values` has NaN for a failure. `pending` are the rows whose value is still empty."""

    points: Points
    values: np.ndarray
    pending: Points


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_measurements(path: PathLike, space: NamedSpace) -> Measurements:
    """Lines above the header and other columns are ignored, as is a repeated header where files were joined."""
    wanted = [*space.variables.names, "value"]
    with naming(path):
        separator, header, rows = _table(read_text(path), wanted)
        columns = [_column_of(name, header) for name in wanted]
        rows = [row for row in rows if [*map(folded, row.cells)] != [*map(folded, header.cells)]]
        for row in rows:
            if any(row.cells[len(header.cells) :]):
                raise InputError(f"line {row.line} has more cells than the header; is there a comma in a number?")
        cells = [[row.cells[column] if column < len(row.cells) else "" for column in columns] for row in rows]
        has_decimal_commas = separator == ";" or any(_is_decimal_comma(cell) for row in cells for cell in row)
        points = []
        values = []
        for row, (*states, value) in zip(rows, cells):
            try:
                points.append(
                    {
                        option.name: _state(cell, option, has_decimal_commas)
                        for option, cell in zip(space.options, states)
                    }
                )
                values.append(_value(value, has_decimal_commas))
            except InputError as error:
                raise InputError(f"line {row.line}: {error}") from None
        encoded = space.encode_rows(points, (f"line {row.line}" for row in rows))
    is_measured = np.array([value is not None for value in values], bool)
    measured = np.array([value for value in values if value is not None], np.float64)
    return Measurements(encoded.part(is_measured), measured, encoded.part(~is_measured))


def _rows(text: str, separator: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any("\n" in cell and separator in cell.partition("\n")[2] for cell in cells):
                raise InputError(f"line {reader.line_num}: a quoted cell takes in other rows; is a quote not closed?")
            row = _Row(reader.line_num, [trimmed(cell) for cell in cells])
            if any(row.cells):
                yield row
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None


def _table(text: str, wanted: list[Hashable]) -> tuple[str, _Row, list[_Row]]:
    """The separator, the header and the rows below it. The header is the first row that has all the wanted names."""
    names = {folded(str(name)): name for name in wanted}
    fewest_missing = list(names)
    for separator in _SEPARATORS:
        rows = _rows(text, separator)
        for row in rows:
            missing = [name for name in names if name not in map(folded, row.cells)]
            if not missing:
                return separator, row, list(rows)
            fewest_missing = min(fewest_missing, missing, key=len)
    raise InputError(f"there is no column for {', '.join(repr(names[name]) for name in fewest_missing)}")


def _column_of(name: Hashable, header: _Row) -> int:
    exact = [column for column, cell in enumerate(header.cells) if cell == str(name)]
    found = exact or [column for column, cell in enumerate(header.cells) if folded(cell) == folded(str(name))]
    if len(found) > 1:
        raise InputError(f"line {header.line}: there are {len(found)} columns named {name!r}")
    return found[0]


def _is_decimal_comma(cell: str) -> bool:
    return bool(re.fullmatch(_DECIMAL_COMMA, cell)) and not re.fullmatch(_THOUSANDS, cell)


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
