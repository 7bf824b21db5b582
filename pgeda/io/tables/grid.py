"""A table's cells as text, before it is known what they mean."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from pgeda._core.errors import InputError
from pgeda.io.tables.formulas import trimmed

_BYTE_ORDER_MARK = "\ufeff"  # Files that were joined have one at each joint.


class Row(NamedTuple):
    line: int
    cells: list[str]


def tidied(cell: str) -> str:
    return unicodedata.normalize("NFC", trimmed(cell.lstrip(_BYTE_ORDER_MARK)))


@dataclass
class Column:
    """Each cell as an index into the distinct `labels`, so that text is looked at once however often it occurs."""

    codes: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray) -> Column:
        return cls(*pd.factorize(cells))

    def __getitem__(self, row: int) -> str:
        return self.labels[self.codes[row]]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.labels))

    def tidied(self) -> Column:
        text = "".join(self.labels.tolist())
        is_tidy = text.isascii() and text.isprintable() and " " not in text and "'" not in text
        return self if is_tidy else self.renamed([tidied(label) for label in self.labels])

    def renamed(self, labels: Sequence[str]) -> Column:
        """With a new text for each label, which may merge some."""
        merged = Column.of(np.array(labels, object))
        return Column(merged.codes[self.codes], merged.labels)

    def part(self, rows: np.ndarray | slice) -> Column:
        codes = self.codes[rows]
        occurs = np.bincount(codes, minlength=len(self.labels)) > 0
        return Column((np.cumsum(occurs) - 1)[codes], self.labels[occurs])

    def has(self, label: str) -> np.ndarray:
        """For each row, whether its cell is this."""
        return (self.labels == label)[self.codes]

    def first_row_of(self, label: str) -> int:
        return int(self.has(label).argmax())


@dataclass
class Grid:
    """Columns of equal length without blank rows. `above` has the lines before them, which are of another shape."""

    columns: list[Column]
    rows: np.ndarray  # The place of each among the rows that are not blank.
    lines: Callable[[], Sequence[int]]  # The line of each such place. It may be slow, so only an error asks.
    above: list[Row] = field(default_factory=list)
    separator: str | None = None
    is_quoted: bool = False  # Whether the text begins with a quote, as R's does.
    may_be_decimals: bool = False  # Whether the comma between its two columns may as well be a decimal mark.

    @classmethod
    def of(cls, columns: list[Column], lines: Callable[[], Sequence[int]]) -> Grid:
        columns = [column.tidied() for column in columns]
        is_filled = np.zeros(len(columns[0].codes) if columns else 0, bool)
        for column in columns:
            is_filled |= ~column.has("")
            if is_filled.all():
                return cls(columns, np.arange(len(is_filled)), lines)
        if not is_filled.any():
            raise InputError("the table has no cells")
        return cls([column.part(is_filled) for column in columns], np.arange(is_filled.sum()), lines)

    def __len__(self) -> int:
        return len(self.rows)

    def cells(self, row: int) -> list[str]:
        return [column[row] for column in self.columns]

    def line(self, row: int) -> int:
        return self.lines()[self.rows[row]]

    def part(self, rows: np.ndarray | slice) -> Grid:
        return replace(self, columns=[column.part(rows) for column in self.columns], rows=self.rows[rows])


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(tidied, cells))
