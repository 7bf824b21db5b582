"""What each column holds: words, levels or measurements, and which of its cells are missing."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from pgeda._core.errors import InputError
from pgeda.io.tables.grid import Column, Grid
from pgeda.io.tables.numerals import DATE, Numerals, amount_of, is_numeral, plain
from pgeda.models import columns as learned
from pgeda.models.bins import is_bin
from pgeda.models.cells import MOST_WHOLE_LEVELS, is_measurement, number_of, spelling_key, stray_words
from pgeda.models.complaints import attempt_each, listed, refuse_columns

_EXACT_IN_FLOAT = 2**53
_NUMBERS_PER_UNIT = 4  # With fewer, cells such as 1A and 2B are codes.
_WORDS_SAMPLED = 200
_STRAYS_SHOWN = 5
_ANSWERS = (("yes", "no"), ("true", "false"))  # Beside both words of a pair, a first letter is short for its word.


class Rules(NamedTuple):
    """The user's choices. `markers`, and the `states` of the model that is to score the rows, are by column."""

    markers: Mapping[str, frozenset[Hashable]]
    decimal: str | None
    case: str | None
    text: frozenset[str]
    states: Mapping[str, list[Hashable]]


class Reading(NamedTuple):
    values: pd.Categorical | np.ndarray
    markers: list[str]


def read_columns(names: list[str], grid: Grid, rules: Rules, notes: list[str]) -> dict[str, Reading]:
    readers = [_ColumnReader(name, column, grid, rules) for name, column in zip(names, grid.columns)]
    shown = {reader.numerals.decimals[0] for reader in readers if len(reader.numerals.decimals) == 1}
    passed, errors = attempt_each(lambda reader: (reader.name, reader.read(shown)), readers)
    readings = dict(passed)
    if errors and not rules.states:
        errors += _errors_in_learning(readings)
    refuse_columns(errors)
    by_remark: dict[str, list[str]] = {}
    for reader in readers:
        for remark in reader.remarks:
            by_remark.setdefault(remark, []).append(reader.name)
    notes.extend(f"{remark} in {listed(map(repr, remarked), 3)}" for remark, remarked in by_remark.items())
    return readings


def _errors_in_learning(readings: dict[str, Reading]) -> list[InputError]:
    """What a learner would refuse next, such as an identifier, so that one run shows all there is to mend."""
    columns = [learned.Column.of_series(name, pd.Series(reading.values)) for name, reading in readings.items()]
    _, errors = attempt_each(lambda column: learned.as_variable(column, None, None, has_counts=False), columns)
    return errors


class _ColumnReader:
    """`cells` are the column's labels that are not missing, and `numerals` the same without a unit that all have."""

    def __init__(self, name: str, column: Column, grid: Grid, rules: Rules) -> None:
        self.name = name
        self.column = column
        self.grid = grid
        self.rules = rules
        self.remarks: list[str] = []
        states = rules.states.get(name, [])
        are_numbers = len(set(map(number_of, states)) - {None}) == len(states)  # And no two spell the same one.
        self.is_unused = bool(rules.states) and name not in rules.states
        self.is_binned = any(map(is_bin, states))
        self.is_text = name in rules.text or not (self.is_binned or are_numbers)
        markers = rules.markers[name].difference(map(spelling_key, states))
        self.is_missing = np.fromiter(map(markers.__contains__, column.labels), bool, len(column.labels))
        self.numeric_markers = [marker for marker in markers if isinstance(marker, int | float)]
        self.numerals = Numerals(self.cells)
        self.unit = ""
        if self.is_text or not self.numerals.decimals:
            if self.numeric_markers:
                self.is_missing |= [spelling_key(label) in markers for label in column.labels]
            self._take_off_unit()

    @property
    def cells(self) -> list[str]:
        return self.column.labels[~self.is_missing].tolist()

    def _take_off_unit(self) -> None:
        cells = self.cells
        if not cells or not amount_of(cells[0]):
            return
        amounts = [amount for amount in map(amount_of, cells) if amount]
        units = {amount.unit for amount in amounts}
        if len(amounts) == len(cells) and len(units) == 1:
            self.numerals = Numerals([amount.numeral for amount in amounts])
            self.unit = units.pop()

    def read(self, shown: set[str]) -> Reading:
        """`shown` has the decimal marks that the file's columns leave no doubt about."""
        try:
            values = self._checked_values(shown)
        except InputError:
            if not self.is_unused:
                raise
            values = self._words(self.cells)  # It is kept, as it may identify the rows.
        return Reading(values, self.column.labels[self.is_missing].tolist())

    def _checked_values(self, shown: set[str]) -> pd.Categorical | np.ndarray:
        values = self._numbers(shown) if self.numerals.decimals and not self.is_text else None
        if values is None:
            if not self.is_text:
                self._refuse_hidden_numbers()
            values = self._words(self._in_usual_spelling())
        return values

    def _refuse(self, cell: str, complaint: str) -> NoReturn:
        line = self.grid.line(self.column.first_row_of(cell))
        raise InputError(f"line {line}, column {self.name!r}: {cell[:40]!r} {complaint}")

    def _decimal(self, shown: set[str]) -> str | None:
        """The column's decimal mark, or None if nothing settles it."""
        numerals = self.numerals
        if not numerals.is_ambiguous:
            return numerals.decimals[0]
        if self.rules.decimal:
            return self.rules.decimal
        if "," in numerals.text:
            return next(iter(shown)) if len(shown) == 1 else None
        # 1.234 beside 987, in a file as a German spreadsheet saves it.
        has_hundreds = self.grid.separator == ";" and any(len(cell) == 3 for cell in self.cells)
        return None if shown == {","} or (has_hundreds and not shown) else "."

    def _numbers(self, shown: set[str]) -> pd.Categorical | np.ndarray | None:
        """None if the cells are better kept as words."""
        settled = self._decimal(shown)
        decimal = settled or "."
        numbers = _parsed(self.numerals.plain(decimal))
        if numbers is None:
            return None
        is_marker = np.isin(numbers, self.numeric_markers)
        numbers = _narrowed(numbers[~is_marker])
        levels = np.unique(numbers)
        is_measured = self.is_binned or is_measurement(levels[np.isfinite(levels)])
        is_grouped = self.numerals.is_grouped(decimal)
        # A few states such as "10%" are names, and "1,2" between quotes may be a list.
        may_be_list = decimal == "," and self.grid.separator == "," and self.rules.decimal is None
        if not is_measured and (self.unit or not settled or may_be_list or not np.isfinite(levels).all()):
            return None
        if not settled:
            cell = next(cell for cell in self.cells if "," in cell or "." in cell)
            self._refuse(cell, "can be a decimal or have a thousands mark: give --decimal . or --decimal ,")
        remarks = {
            "decimal commas": decimal == ",",
            "marks between thousands": is_grouped,
            f"numbers are read without their {self.unit!r}": bool(self.unit),
        }
        self.remarks = [remark for remark, holds in remarks.items() if holds]
        self.is_missing[~self.is_missing] = is_marker
        if not is_measured:
            return self._categorical(np.searchsorted(levels, numbers), levels)
        return self._for_each_row(numbers, np.nan)

    def _for_each_row(self, values: np.ndarray, missing: float) -> np.ndarray:
        """From a value for each of `cells`."""
        if not self.is_missing.any():
            return values[self.column.codes]
        by_label = np.full(len(self.is_missing), missing)
        by_label[~self.is_missing] = values
        return by_label[self.column.codes]

    def _categorical(self, codes: np.ndarray, states: np.ndarray | list[str]) -> pd.Categorical:
        return pd.Categorical.from_codes(self._for_each_row(codes, -1), states, validate=False)

    def _refuse_hidden_numbers(self) -> None:
        """Measurements or dates must not become a state each because some cells are not plain numbers."""
        cells = self.cells
        sample = cells[:: len(cells) // _WORDS_SAMPLED + 1]
        if not any(map(str.isdigit, "".join(sample))):
            return
        dates = list(filter(DATE.match, sample))
        if len(cells) > MOST_WHOLE_LEVELS and 2 * len(dates) > len(sample):
            self._refuse(
                dates[0],
                f"is one of {len(cells):,} dates or times, which would each be a state: "
                "make a number or a month of them, keep them as states with --text, or use --drop",
            )
        if not any(map(amount_of, sample)):
            return
        if stray := _stray_cells(cells):
            others = f" (nor {listed([repr(cell[:40]) for cell in stray[1:]], _STRAYS_SHOWN)})" if stray[1:] else ""
            self._refuse(
                stray[0],
                f"is not a number like the rest of its column{others}: correct it, give --missing if it stands for a "
                "missing value, keep the cells as states with --text, or use --drop",
            )

    def _words(self, cells: list[str]) -> pd.Categorical:
        codes, states = pd.factorize(np.array(cells, object), sort=True)
        return self._categorical(codes, states.tolist())

    def _in_usual_spelling(self) -> list[str]:
        """The cells, each as the model's state that means the same, or else as the commonest such cell."""
        cells = self.cells
        if self.rules.case == "keep":
            return cells
        known = [state for state in self.rules.states.get(self.name, []) if isinstance(state, str)]
        spellings = list(dict.fromkeys([*known, *cells]))
        meaning_of = dict(zip(spellings, _meanings(spellings)))
        if len(set(meaning_of.values())) == len(spellings):
            return cells
        spelling = {meaning_of[state]: state for state in known}
        if len(spelling) < len(known):  # To this model, letter case matters.
            return cells
        for _, cell in sorted(zip(-self.column.counts[~self.is_missing], cells)):
            usual = spelling.setdefault(meaning_of[cell], cell)
            if usual != cell and self.rules.case is None:
                likeness = (
                    "differ only in letter case" if usual.casefold() == cell.casefold() else "look like one answer"
                )
                self._refuse(
                    cell,
                    f"and {usual!r} {likeness}: give --case fold if they are one state, or --case keep if they are two",
                )
        return [spelling[meaning_of[cell]] for cell in cells]


def _meanings(cells: list[str]) -> list[str]:
    """The cells without letter case, and with short answers such as Y written out."""
    folded = list(map(str.casefold, cells))
    written_out = {word[0]: word for pair in _ANSWERS if all(word in folded for word in pair) for word in pair}
    return [written_out.get(cell, cell) for cell in folded] if written_out else folded


def _parsed(numerals: np.ndarray) -> np.ndarray | None:
    """Plain numerals as numbers. None if some are runs of digits too long to be anything but codes."""
    numbers = numerals.astype(np.float64)
    is_large = np.isfinite(numbers) & (np.abs(numbers) >= _EXACT_IN_FLOAT)
    exact = [number_of(numeral) for numeral in numerals[is_large]]
    if None in exact:
        return None
    if exact and all(isinstance(number, int) for number in exact):
        numbers = _narrowed(np.where(is_large, 0, numbers))
        numbers[is_large] = exact
    return numbers


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    """As integers if all are whole."""
    are_whole = ((numbers == np.floor(numbers)) & (np.abs(numbers) < _EXACT_IN_FLOAT)).all()
    return numbers.astype(np.int64) if are_whole else numbers


def _stray_cells(cells: list[str]) -> list[str]:
    """If the distinct cells are mostly measurements, those that are not written like most. Else nothing."""
    amounts = {cell: amount for cell in cells if (amount := amount_of(cell))}
    units = Counter(amount.unit for amount in amounts.values())
    usual_unit = units.most_common(1)[0][0]
    numerals = {cell: amount.numeral for cell, amount in amounts.items() if amount.unit == usual_unit}
    if not usual_unit:
        numerals |= {cell: cell for cell in cells if is_numeral(cell, ".")}
    decimal = max(".,", key=lambda mark: sum(is_numeral(numeral, mark) for numeral in numerals.values()))
    numbers = {cell: plain(numeral, decimal) for cell, numeral in numerals.items() if is_numeral(numeral, decimal)}
    others = [cell for cell in cells if cell not in numbers]
    # Without their text, since `stray_words` would take "1.5" among decimal commas for a number.
    are_few = bool(stray_words([*map(float, numbers.values()), *[""] * len(others)]))
    distinct = len({amount.numeral for amount in amounts.values()})
    are_amounts = distinct > max(MOST_WHOLE_LEVELS, _NUMBERS_PER_UNIT * len(units), len(cells) - len(amounts))
    return others if are_few or are_amounts else []
