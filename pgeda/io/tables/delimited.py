"""Splitting a text into a grid of cells, so that no row is lost or shifted."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from pgeda._core.errors import InputError
from pgeda.io.tables.grid import Column, Grid, Row, is_blank, tidied
from pgeda.io.tables.separators import COMMENT, OPENING_LINES, Dialect, dialect_of, may_be_decimals, with_tabs_for_gaps

_EXCEL_HINT = re.compile(r'"?sep=(.)"?[^\w\n]*$', re.IGNORECASE | re.MULTILINE)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_ESCAPED_QUOTE = re.compile(r'\\"(?![\t\n]| ")')  # R's `write.table` does not double a quote.


def split_text(text: str, separator: str | None, decimal: str | None, notes: list[str]) -> Grid:
    if hint := _EXCEL_HINT.match(text):
        separator = separator or hint[1]
        text = text[hint.end() :]
    dialect = dialect_of(text, separator, decimal, notes)
    is_quoted = text.lstrip().startswith('"')
    if dialect.has_wide_gaps:
        text = with_tabs_for_gaps(text)
    if is_quoted and dialect.separator.isspace():
        text = _ESCAPED_QUOTE.sub('""', text)
    above, first, width = _start(text, dialect)
    body = text[sum(map(len, islice(_lines(text), first.line - 1))) :]

    def rows() -> Iterator[Row]:
        return split_rows(body, dialect, first.line)

    columns = _regular_columns(body, dialect, len(first.cells)) or _checked_columns(list(rows()), width)
    grid = Grid.of(columns, lambda: [row.line for row in rows()])
    is_open = separator is None and decimal is None and dialect.separator == "," and may_be_decimals(body)
    return replace(grid, above=above, separator=dialect.separator, is_quoted=is_quoted, may_be_decimals=is_open)


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def split_rows(text: str, dialect: Dialect, first_line: int = 1) -> Iterator[Row]:
    """The rows that are not blank, each with the line on which it begins."""
    reader = csv.reader(_lines(text), delimiter=dialect.separator, skipinitialspace=dialect.skips_spaces)
    line = first_line
    try:
        for cells in reader:
            next_line = first_line + reader.line_num
            if next_line > line + 1 and _takes_in_rows(cells, dialect.separator):
                raise InputError(
                    f"line {line}: a quoted cell takes in other rows, up to line {next_line - 1}; is a quote not "
                    'closed? Remove a stray quote, or write it twice in a quoted cell, as in "12"""'
                )
            if not is_blank(cells):
                yield Row(line, cells)
            line = next_line
    except csv.Error as error:
        raise InputError(f"line {line}: {error}; is a quote not closed?") from None


def _takes_in_rows(cells: list[str], separator: str) -> bool:
    """Whether most lines of a row would be whole rows but for the quotes, which are then stray ones."""
    lines = [line for line in separator.join(cells).split("\n") if line.strip()]
    return 2 * sum(line.count(separator) + 1 >= len(cells) for line in lines) > len(lines)


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last filled one."""
    return next((count for count in range(len(cells), 0, -1) if tidied(cells[count - 1])), 0)


def _start(text: str, dialect: Dialect) -> tuple[list[Row], Row, int]:
    """The lines above the table, its first row, and how many cells each of its rows must have."""
    above = []
    start = 0
    for number, line in enumerate(_lines(text), 1):
        if COMMENT.match(line):
            cells = line.split() if dialect.separator == " " else line.split(dialect.separator)
            above.append(Row(number, cells))
        elif line.strip():
            break
        start += len(line)
    opening = list(islice(split_rows(text[start:], dialect, text.count("\n", 0, start) + 1), OPENING_LINES))
    if not opening:
        raise InputError("the table has no cells")
    widths = Counter(len(row.cells) for row in opening)
    if widths.total() - widths[1] > 1 and len(opening[-1].cells) > 1:
        del widths[1]  # Titles may outnumber the rows.
    usual = widths.most_common(1)[0][0]
    # Some lines may end in a separator and others not.
    filled = max(_extent(row.cells) for row in opening if len(row.cells) == usual)
    first = next(row for row in opening if len(row.cells) >= filled and _extent(row.cells) <= usual)
    above += [row for row in opening if row.line < first.line]
    above = [Row(row.line, [tidied(cell) for cell in row.cells[: _extent(row.cells)]]) for row in above]
    return above, first, max(filled, _extent(first.cells))


def _regular_columns(text: str, dialect: Dialect, width: int) -> list[Column] | None:
    """The columns, split quickly, if each row is one line of `width` cells. Otherwise None."""
    try:
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=dialect.separator,
            skipinitialspace=dialect.skips_spaces,
            header=None,
            dtype=object,
            na_filter=False,
            engine="c",
            low_memory=False,  # In chunks, a row that is too long can pass.
        )
    except ValueError:
        return None
    columns = [Column.of(cells.to_numpy()) for _, cells in frame.items()]
    if len(columns) != width:
        return None
    separators = len(frame) * (width - 1)
    for column in columns if '"' in text else []:
        labels = "".join(column.labels.tolist())
        if "\n" in labels:
            return None
        if dialect.separator in labels:
            separators += column.counts @ [label.count(dialect.separator) for label in column.labels]
    # pandas fills a short row with empty cells, so that only the number of separators gives it away.
    is_full = "" not in columns[-1].labels or (dialect != Dialect(" ") and separators == text.count(dialect.separator))
    return columns if is_full else None


def _checked_columns(rows: list[Row], width: int) -> list[Column]:
    for line, cells in rows:
        if len(cells) < width:
            raise InputError(
                f"line {line} has {len(cells)} of {width} cells: {' '.join(cells)[:40]!r}. "
                "Delete it if it is a note, and write a missing cell as NA"
            )
        if not is_blank(cells[width:]):
            raise InputError(
                f"line {line} has {_extent(cells)} cells where line {rows[0].line} has {width}: "
                "put quotes round a cell that has the separator in it, or give --separator"
            )
    return [Column.of(np.array([row.cells[column] for row in rows], object)) for column in range(width)]
