"""Telling the names and the rows of data from what surrounds them: titles, a row index, repeated headers, totals."""

import re
from collections.abc import Hashable
from dataclasses import replace
from itertools import takewhile

import numpy as np

from pgeda._core.checks import require_distinct
from pgeda._core.errors import InputError
from pgeda.io.tables.first_row import copies_of_first_row, is_repeated_header, is_surely_names, judge_first_row
from pgeda.io.tables.grid import Column, Grid, Row
from pgeda.io.tables.numerals import count_up, loose_number
from pgeda.io.tables.separators import COMMENT, LEAST_ROWS_OF_A_BARE_INDEX, OPENING_LINES
from pgeda.models.cells import spelling_key

_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|\.\.\.1")  # What pandas and readr call an index that they read back.
_SAVED_R_INDEX = re.compile(r"X(\.\d+)?")
_RULE = re.compile(r":?[-=]{2,}:?")
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_ROWS_SEARCHED_FOR_NAMES = 8


def names_and_rows(
    grid: Grid, header: bool | None, markers: frozenset[Hashable], notes: list[str]
) -> tuple[list[str], Grid]:
    """The name of each column, "" where the header has none, and the rows of data."""
    grid = replace(grid, columns=[column for column in grid.columns if any(column.labels)])
    names = _names_above(grid, markers) if header is not False else None
    if names:
        grid = replace(grid, above=grid.above[:-1])
        _note_titles(grid.above, notes)
    else:
        grid = _without_titles(grid, header, markers, notes)
        if _has_header(grid, header, markers, notes):
            names = grid.cells(0)
            hint = "column names (give --no-header if these are data)"
            if len(set(names)) < len(names):
                require_distinct(f"line {grid.line(0)}: {hint}", filter(None, names))
            grid = _below_header(grid, notes)
    if not len(grid):
        raise InputError("there is a header but no rows")
    if names and header is None:
        _refuse_second_header(grid, markers)
    if names:
        _refuse_reordered_header(names, grid)
    _refuse_footer(grid, markers)
    indices = _index_columns(names, grid)
    if indices:
        notes.append(
            "the first column is a row index and is left out"
            if indices == [0]
            else f"a row index is left out: column {' and '.join(str(index + 1) for index in indices)}"
        )
    kept = [index for index in range(len(grid.columns)) if index not in indices]
    grid = replace(grid, columns=[grid.columns[index] for index in kept])
    if not names:
        notes.append("there is no header, so the columns are x0, x1, ...")
    return [names[index] if names else f"x{place}" for place, index in enumerate(kept)], grid


def _counts_rows(column: Column) -> bool:
    return _is_distinct(column) and count_up(column.labels[column.codes])


def _is_distinct(column: Column) -> bool:
    return len(column.labels) == len(column.codes)


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#") or COMMENT.match(row.cells[0]) is not None


def _names_above(grid: Grid, markers: frozenset[Hashable]) -> list[str] | None:
    """A header of another shape than the rows: numpy's is a comment, and R's lacks a cell for the row names."""
    if not grid.above:
        return None
    line, names = grid.above[-1]
    width = len(grid.columns)
    first = grid.columns[0]
    if _is_comment(grid.above[-1]):
        names = names[1:] if names[0] == "#" and len(names) > width else names
        is_header = len(names) == width and judge_first_row(grid, markers) != "header"
    elif len(names) == width - 1 and _is_distinct(first) and all(names):
        # Between bare commas, the extra cell may as well be half of a number or of a name.
        is_plausible = width > 2 and (grid.separator != "," or loose_number(first[0]) is None)
        is_alone = grid.is_quoted and len(grid.above) == 1
        is_header = _counts_rows(first) or ((is_plausible or is_alone) and judge_first_row(grid, markers) != "header")
        names = ["", *names]
    else:
        return None
    if is_header:
        require_distinct(f"line {line}: column names", filter(None, names))
    return names if is_header else None


def _note_titles(titles: list[Row], notes: list[str]) -> None:
    if titles:
        more = f" and {len(titles) - 1} more" if len(titles) > 1 else ""
        notes.append(f"above the table, the line {_shown(titles[0].cells)}{more} is left out")


def _shown(cells: list[str]) -> str:
    return repr(" ".join(cells).strip()[:40])


def _is_lone_text(grid: Grid, row: int, markers: frozenset[Hashable]) -> bool:
    """Whether a row has a single cell, with words that its column does not have again."""
    filled = [column for column in grid.columns if column[row]]
    if len(filled) > 1 or len(grid.columns) == 1:
        return False
    column = filled[0]
    is_value = loose_number(column[row]) is not None or spelling_key(column[row]) in markers
    return column.counts[column.codes[row]] == 1 and not is_value


def _count_padded_titles(grid: Grid, markers: frozenset[Hashable]) -> int:
    """A spreadsheet fills a title's row with empty cells."""
    if grid.columns[0][0] == "" and len(grid.columns) == 2 and _is_distinct(grid.columns[0]):
        return 0  # An index and one name.
    rows = range(min(len(grid) - 1, OPENING_LINES))
    return len(list(takewhile(lambda row: _is_lone_text(grid, row, markers), rows)))


def _without_titles(grid: Grid, header: bool | None, markers: frozenset[Hashable], notes: list[str]) -> Grid:
    """A line is left out only if it is a comment, or if a header follows it."""
    titles = list(grid.above)
    table = grid
    if padded := 0 if header is False else _count_padded_titles(grid, markers):
        below = grid.part(slice(padded, None))
        below = replace(below, columns=[column for column in below.columns if any(column.labels)])
        if _begins_with_header(below, header, markers):
            titles += [Row(0, grid.cells(row)) for row in range(padded)]
            table = below
        elif not header:
            raise InputError(
                f"line {grid.line(0)}, {_shown(grid.cells(0))}, can be a title, the header or data: "
                "delete it if it is a title, or give --header or --no-header"
            )
    doubtful = [row for row in grid.above if not _is_comment(row)]
    if doubtful and (header is False or not _begins_with_header(table, header, markers)):
        line, cells = doubtful[0]
        raise InputError(
            f"line {line}, {_shown(cells)}, has {len(cells)} cells where line {table.line(0)} has "
            f"{len(table.columns)}: delete it if it is a title, name every column if it is the header, "
            "or give --separator"
        )
    _note_titles(titles, notes)
    return table


def _begins_with_header(grid: Grid, header: bool | None, markers: frozenset[Hashable]) -> bool:
    verdict = "header" if _has_index_corner(grid) else judge_first_row(grid, markers)
    return verdict in ("header", "disputed header") or (verdict == "likely header" and bool(header))


def _has_index_corner(grid: Grid) -> bool:
    first = grid.columns[0]
    return first[0] == "" and len(grid) > 2 and _counts_rows(first.part(slice(1, None)))


def _has_header(grid: Grid, header: bool | None, markers: frozenset[Hashable], notes: list[str]) -> bool:
    if grid.may_be_decimals and (header is False or not (header or _begins_with_header(grid, header, markers))):
        cell = ",".join(grid.cells(0))
        raise InputError(
            f"line {grid.line(0)}, {cell!r}, can be one number or two: give --decimal , or --separator comma"
        )
    if header is not None:
        return header
    if _has_index_corner(grid):
        return True
    verdict = judge_first_row(grid, markers)
    if verdict == "unclear":
        raise InputError(f"line {grid.line(0)} can be the header or data: give --header or --no-header")
    if verdict == "disputed header":
        notes.append("the first row is taken as the header, though some of it is like data (--no-header if it is)")
    if verdict == "likely header":
        notes.append("the first row is taken as the header, though nothing tells it from data (--no-header if it is)")
    return verdict != "data"


def _below_header(grid: Grid, notes: list[str]) -> Grid:
    is_data = np.arange(len(grid)) > 0
    copies = copies_of_first_row(grid)
    if is_repeated_header(grid, copies):
        is_data[copies] = False
        notes.append(f"the header is there {len(copies)} times, and its repeats are left out")
    if len(grid) > 1 and len(grid.columns) > 1 and all(map(_RULE.fullmatch, grid.cells(1))):
        is_data[1] = False
    return grid.part(is_data)


def _refuse_second_header(grid: Grid, markers: frozenset[Hashable]) -> None:
    for row in range(min(len(grid), _ROWS_SEARCHED_FOR_NAMES)):
        if is_surely_names(grid, row, markers):
            raise InputError(
                f"line {grid.line(row)}, {_shown(grid.cells(row))}, looks like names or units: "
                "delete titles and all but one header, or give --header if it is data"
            )


def _refuse_reordered_header(names: list[str], grid: Grid) -> None:
    """Files that were joined may have their columns in different orders."""
    known = set(names)
    rows = np.arange(len(grid))
    for column in grid.columns:
        is_name = np.fromiter(map(known.__contains__, column.labels), bool) & (column.counts == 1)
        rows = rows[is_name[column.codes[rows]]]
        if not len(rows):
            return
    cells = grid.cells(rows[0])
    if set(cells) == known and cells != names and all(loose_number(name) is None for name in names):
        raise InputError(f"line {grid.line(rows[0])} is the header in another order: give all rows one order")


def _refuse_footer(grid: Grid, markers: frozenset[Hashable]) -> None:
    first = grid.columns[0]
    if first.counts[first.codes[-1]] > 1 or len(grid.columns) == 1 or len(grid) < 2:
        return
    cells = grid.cells(-1)
    # Totals leave the columns of words empty.
    is_total = _TOTAL.fullmatch(cells[0]) and all(not cell or loose_number(cell) is not None for cell in cells[1:])
    others = [label for label in first.labels[:OPENING_LINES] if label != cells[0]]
    is_longest = cells[0].count(" ") > 1 + max(label.count(" ") for label in others)
    is_note = cells[0] and _is_lone_text(grid, -1, markers) and (is_longest or grid.line(-1) > grid.line(-2) + 1)
    if is_total:
        raise InputError(f"line {grid.line(-1)}, {_shown(cells)}, looks like a total and not data: delete it")
    if is_note:
        raise InputError(
            f"line {grid.line(-1)}, {_shown(cells)}, looks like a note: "
            "delete it, or write NA in its empty cells if it is data"
        )


def _index_columns(names: list[str] | None, grid: Grid) -> list[int]:
    first = grid.columns[0]
    if len(grid.columns) == 1:
        return []
    if names is None:
        return [0] if len(grid) >= LEAST_ROWS_OF_A_BARE_INDEX and _counts_rows(first) else []
    unnamed = names.index(next(filter(None, names)))
    # Joined frames repeat their numbers, but words that repeat are a variable that lacks its name.
    if unnamed == 1 and not _is_distinct(first) and not all(map(str.isdigit, first.labels)):
        unnamed = 0
    indices = list(range(unnamed))
    for index, name in enumerate(names):
        follows_index = bool(indices) and indices[-1] == index - 1
        is_from_r = follows_index and _SAVED_R_INDEX.fullmatch(name) and _counts_rows(grid.columns[index])
        if _SAVED_INDEX.fullmatch(name) or is_from_r:
            indices.append(index)
    return indices
