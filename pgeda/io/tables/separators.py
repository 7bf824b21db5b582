"""Which mark separates the cells of a text, judged by its opening lines."""

import re
from collections import Counter
from itertools import dropwhile, zip_longest
from typing import NamedTuple

from pgeda._core.errors import InputError
from pgeda.io.tables.numerals import amount_of, count_up, loose_number

# Of two that fit alike the earlier wins, as the later is more often part of a name or a number.
SEPARATORS = "\t;|,"
OPENING_LINES = 200
LEAST_ROWS_OF_A_BARE_INDEX = 10  # Fewer numbers may count up by chance.
COMMENT = re.compile(r"(#+|%|//)(\s|$)|##")

_UNUSUAL_SEPARATORS = ":~^"
_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " "}
_OPENING = re.compile(rf"(?:\s*+[^\n]+){{0,{OPENING_LINES}}}")
_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"(?:[^"\\]|\\"(?![\s,;|])|\\|"")*+"(?![^\s,;|])')
_FILLED = re.compile(rf"[^\s{SEPARATORS}]")
_STAND_IN = '"'  # For a quoted cell, whatever is in it.
_SPACED_DECIMAL = re.compile(r"(?<!\S)[-+]?\d+,\d+(?:[eE][-+]?\d+)?(?!\S)")
_WIDE_GAP = re.compile(r" {2,}")
_LEAST_SHARE_OF_ROWS = 1 / 3  # The other lines may be titles.
_LEAST_SHARE_OF_SPACED_ROWS = 0.8  # Phrases often have the same number of words by chance.


class Dialect(NamedTuple):
    separator: str
    skips_spaces: bool = True  # Where spaces separate, this makes a run of them one separator.
    has_wide_gaps: bool = False  # Two or more spaces separate, and one does not.


def separator_named(separator: str) -> str:
    mark = _NAMES.get(separator, separator) if isinstance(separator, str) else ""
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\n\r\0':
        raise InputError(f"separator must be one ASCII mark such as ';', or 'tab' or 'space', not {separator!r}")
    return mark


def with_tabs_for_gaps(text: str) -> str:
    return "\n".join(_WIDE_GAP.sub("\t", line.strip()) for line in text.split("\n"))


def dialect_of(text: str, separator: str | None, decimal: str | None, notes: list[str]) -> Dialect:
    """A table of one column is said to have commas."""
    if separator not in (None, " "):
        return Dialect(str(separator))
    lines = _opening(text)
    if separator == " ":
        return _spaced_dialect(lines)
    fits = {mark: _fit([line.count(mark) + 1 for line in lines]) for mark in SEPARATORS}
    best = max(SEPARATORS, key=fits.__getitem__)
    if best == ",":
        for mark in filter(fits.get, SEPARATORS[:-1]):
            if _leaves_only_decimal_commas(mark, lines):
                return Dialect(mark)
        if _is_column_of_decimals(lines, decimal):
            return Dialect(";")
    spaced = _spaced_dialect(lines)
    has_spaces_only = best == "," and decimal != "." and not any("," in _SPACED_DECIMAL.sub("", line) for line in lines)
    # A mark that only some lines have may be part of a word, where spaces would give all lines one width.
    is_patchy = fits[best] < _LEAST_SHARE_OF_SPACED_ROWS * len(lines) and any(
        _STAND_IN in line.split() for line in lines
    )
    if (not fits[best] or has_spaces_only or is_patchy) and _is_spaced(lines, spaced, notes):
        return spaced
    if not fits[best]:
        _refuse_unusual_separator(lines)
        # If the first lines have a mark, the other rows are short, and reading them says so.
        return Dialect(next((mark for mark in SEPARATORS if all(mark in line for line in lines[:2])), ","))
    if list(fits.values()).count(fits[best]) > 1 and not _leaves_only_decimal_commas(best, lines):
        notes.append(f"the cells are taken to be separated by {best!r}, though another mark fits too")
    return Dialect(best)


def _refuse_unusual_separator(lines: list[str]) -> None:
    for mark in _UNUSUAL_SEPARATORS:
        if len(lines) > 1 and mark in lines[0] and len({line.count(mark) for line in lines}) == 1:
            raise InputError(f"every line has {mark!r}: give --separator {mark!r}, or --separator comma for one column")


def _opening(text: str) -> list[str]:
    """The first lines with something in them, without comments and without the insides of quoted cells."""
    start = 0
    lines: list[str] = []
    while not lines and (opening := _OPENING.match(text, start)) and opening[0]:
        start = opening.end()
        uncommented = "\n".join(line for line in opening[0].split("\n") if not COMMENT.match(line))
        lines = [line for line in _QUOTED_CELL.sub(_STAND_IN, uncommented).split("\n") if _FILLED.search(line)]
    return lines or [""]


def _fit(widths: list[int]) -> float:
    """How many lines have the usual width. R's header is one cell short, but a lone name is no sign of a mark."""
    tally = Counter(width for width in widths if width > 1)
    if not tally:
        return 0
    usual, count = tally.most_common(1)[0]
    if count < _LEAST_SHARE_OF_ROWS * len(widths) or (widths[0] == 1 and count == 1):
        return 0
    return count + 1 if widths[0] == usual - 1 > 1 else count


def _leaves_only_decimal_commas(mark: str, lines: list[str]) -> bool:
    """Whether, below a header with this mark, every line has it and all commas are in numbers."""
    header, *rows = dropwhile(lambda line: mark not in line, lines)
    cells = [cell.strip() for row in rows[len(rows) // 2 :] for cell in row.split(mark)]
    has_names = any(map(str.isalpha, header)) and len(rows) > 0
    return has_names and all(mark in row for row in rows) and all(amount_of(cell) for cell in cells if "," in cell)


def _is_column_of_decimals(lines: list[str], decimal: str | None) -> bool:
    """Whether lines such as 1,5 are one number each, and not two."""
    numbers = [line.strip() for line in lines[1:] if "," in line]
    if decimal == "." or not numbers or not all(map(_SPACED_DECIMAL.fullmatch, numbers)):
        return False
    if decimal == ",":
        return True
    wholes = [number.partition(",")[0] for number in numbers]
    return "," not in lines[0] and (len(wholes) < LEAST_ROWS_OF_A_BARE_INDEX or not count_up(wholes))


def may_be_decimals(text: str) -> bool:
    """Whether all lines are like 1,5, so that only a header could show that they are two cells. Bits are cells."""
    lines = [line.strip() for line in _opening(text)]
    return all(map(_SPACED_DECIMAL.fullmatch, lines)) and not set(lines) <= {"0,0", "0,1", "1,0", "1,1"}


def _is_even(widths: list[int]) -> bool:
    """Whether all lines have one width, but for a header that leaves out the row index."""
    return len(set(widths[1:])) <= 1 and widths[-1] - widths[0] in (0, 1)


def _count_aligned_columns(lines: list[str]) -> int:
    """How many stretches of text there are between the places at which every line has a space."""
    overlaid = "".join(max(marks) for marks in zip_longest(*lines, fillvalue=" "))
    return len(overlaid.split())


def _spaced_dialect(lines: list[str]) -> Dialect:
    words = [len(line.split()) for line in lines]
    phrases = [_WIDE_GAP.split(line.strip()) for line in lines]
    widths = list(map(len, phrases))
    has_phrases = any(" " in cell and loose_number(cell.split()[0]) is None for row in phrases for cell in row)
    are_words_aligned = _is_even(words) and _count_aligned_columns(lines) == words[-1]
    if has_phrases and widths[0] > 1 and _is_even(widths) and not are_words_aligned:
        return Dialect("\t", has_wide_gaps=True)
    has_empty_cells = not _is_even(words) and _is_even([line.count(" ") for line in lines])
    return Dialect(" ", skips_spaces=not has_empty_cells)


def _is_spaced(lines: list[str], dialect: Dialect, notes: list[str]) -> bool:
    """Whether the lines are cells with spaces between, and not the phrases of a single column."""
    if dialect.has_wide_gaps:
        return True
    header, *rows = (line.split() if dialect.skips_spaces else line.split(" ") for line in lines)
    if not rows:
        return len(header) > 1 and all(loose_number(word) is not None for word in header)
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width == 1:
        return False
    is_aligned = 2 * sum("  " in line.strip() for line in lines) > len(lines)
    if is_aligned or any(_STAND_IN in row for row in [header, *rows] if len(row) > 1):
        return True
    columns = [set(column) for column in zip(*(row for row in rows if len(row) == width))]
    are_numbers = [all(loose_number(word) is not None for word in column - {""}) for column in columns]
    if all(are_numbers) or (len(header) >= width - 1 and count_up([row[0] for row in rows])):
        return True
    if count < _LEAST_SHARE_OF_SPACED_ROWS * len(rows):
        return False
    if width > 2 and len(header) not in (width - 1, width):  # A title.
        header, *rows = dropwhile(lambda row: len(row) != width, rows)
    return bool(rows) and _are_words_cells(header, rows, columns, sum(are_numbers), notes)


def _are_words_cells(
    header: list[str], rows: list[list[str]], columns: list[set[str]], numeric: int, notes: list[str]
) -> bool:
    """For lines with equal numbers of bare words. The words of a phrase go together, and cells combine freely.

    `numeric` counts the columns of numbers.
    """
    width = len(columns)
    has_header = len(header) == width or (len(header) == width - 1 > 1 and len(columns[0]) == len(rows))
    combinations = len({tuple(row) for row in rows if len(row) == width})
    combine_freely = combinations > max(map(len, columns))
    share_states = len(set.union(*columns)) < sum(map(len, columns))
    constants = [next(iter(column)) for column in columns if len(column) == 1]
    # Such as the "kg" of "5 kg" and the "to" of "5 to 10".
    has_fixed_word = any(
        loose_number(word) is None and sum(word in column for column in columns) == 1 for word in constants
    )
    if has_header and not has_fixed_word and (share_states or numeric or (combine_freely and width > 2)):
        return True
    words_recur = min(map(len, columns)) < combinations
    if (has_header and (words_recur or width > 2)) or (combine_freely and (share_states or width > 2)):
        raise InputError(
            f"a line such as {' '.join(rows[0])[:40]!r} can be {width} cells or one: "
            "give --separator space, or --separator comma for a single column"
        )
    if has_header:
        notes.append("each line is taken as one cell, with the spaces in it")
    return False
