"""The options of the commands that read or write a table, and the account of how it was read."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from pgeda._core.errors import InputError
from pgeda.cli.shared import numbers

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from pgeda.interop.coerce import Model
    from pgeda.models.cells import Markers
    from pgeda.models.columns import Column
    from pgeda.models.reading import Bins, Reading

Weights = Annotated[str | None, Option(metavar="COLUMN", help="The column with each row's count or weight.")]
BinChoices = Annotated[
    list[str] | None,
    Option("--bins", help="N bins for all measurements (0 for none), COLUMN=N, or edges as in COLUMN=18,65."),
]
Sheet = Annotated[str | None, Option(help="Which sheet of a workbook.")]
TableOutput = Annotated[Path | None, Option("--output", "-o", help="A CSV or .xlsx file; by default CSV is printed.")]

_MOST_STATES_SHOWN = 8
_MOST_PLAIN_COLUMNS = 60  # Past so many, only those with bins, missing cells or many states are listed.


class TableOptions(NamedTuple):
    """The arguments of `read_table`, as options."""

    missing: Annotated[
        list[str] | None,
        Option(
            help="A marker of missing cells besides NA, N/A, ? and the like, or COLUMN=MARKER for one column; may be "
            "repeated. '' or COLUMN= makes states of the usual ones."
        ),
    ] = None
    drop: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to leave out; may be repeated.")] = None
    text: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column whose cells are states as written; may be repeated.")
    ] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the table's first row has the names.")
    ] = None
    case: Annotated[
        str | None, Option(help="keep or fold states that differ only in letter case, or as Y and Yes do.")
    ] = None
    separator: Annotated[str | None, Option(help="The mark between cells, where the file does not settle it.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark, where the file does not settle it.")] = None
    sheet: Sheet = None

    @property
    def markers(self) -> "Markers":
        """The argument `missing`."""
        return [_marker(choice) for choice in self.missing] if self.missing else None

    def read(self, path: Path | str, model: "Model | None" = None) -> "pd.DataFrame":
        from pgeda.io.tables import read_table

        given = {name: value for name, value in self._asdict().items() if value is not None}
        given["missing"] = self.markers
        return read_table(path, model=model, **given)


def _marker(choice: str) -> "Markers":
    """A column's name has a letter or a digit, so "<=5" is a marker for all columns."""
    column, equals, marker = choice.partition("=")
    if equals and any(map(str.isalnum, column)):
        return {column.strip(): marker or []}
    return choice or []


def reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of `TableOptions` in place of a command's last parameter, `options`."""
    *own, _ = inspect.signature(command).parameters.values()
    parameters = [*own, *inspect.signature(TableOptions).parameters.values()]

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        options = TableOptions(*(arguments.pop(name) for name in TableOptions._fields))
        command(**arguments, options=options)

    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options


def announce_notes(path: Path | str, frame: "pd.DataFrame") -> None:
    """What was left out or decided in reading a table."""
    from pgeda.io.tables import NOTES

    for note in frame.attrs[NOTES]:
        print(f"pgeda: {path}: {note}", file=sys.stderr)


def check_table_output(output: Path | None, rows: int = 0, columns: int = 0) -> None:
    """Refuse, before the work, a workbook that cannot be written."""
    from pgeda.io.tables.workbooks import check_sheet_size, is_workbook

    if output is not None and is_workbook(output):
        if output.suffix.lower() != ".xlsx":
            raise InputError(f"cannot write {output}: a workbook's name must end in .xlsx")
        check_sheet_size(rows, columns)


def put_table(frame: "pd.DataFrame", output: Path | None) -> None:
    """Print a table as CSV, or write it as its file's name says."""
    from pgeda.io.tables import format_csv
    from pgeda.io.tables.workbooks import format_workbook, is_workbook
    from pgeda.io.writing import write_text

    if output is None:
        sys.stdout.write(format_csv(frame))
        return
    check_table_output(output, *frame.shape)
    as_workbook = is_workbook(output)
    write_text(output, format_workbook(frame) if as_workbook else format_csv(frame))
    print(f"pgeda: wrote {len(frame):,} rows to {output}, as {'a workbook' if as_workbook else 'CSV'}", file=sys.stderr)


def _binning(text: str) -> int | list[float]:
    """One edge alone is written with a comma or a point, as in "18," or "18.0"."""
    text = text.strip()
    return int(text) if text.lstrip("-").isdecimal() else numbers("--bins", [text.rstrip(",")])


def bins_option(choices: list[str] | None) -> "Bins":
    """The learners' argument `bins`."""
    if not choices:
        return None
    if len(choices) == 1 and "=" not in choices[0]:
        return _binning(choices[0])
    if not all("=" in choice for choice in choices):
        raise InputError(f"give --bins either once for all measurements, or as COLUMN=... for each, not {choices}")
    parts = [choice.rpartition("=") for choice in choices]
    return {name.strip(): _binning(binning) for name, _, binning in parts}


def _rows(column: "Column", weights: "np.ndarray | None") -> list[int]:
    return [round(rows) for rows in column.label_weights(weights).tolist()]


def column_facts(column: "Column", weights: "np.ndarray | None") -> dict[str, object]:
    return {
        "name": column.name,
        "states": column.states,
        "rows": _rows(column, weights),
        "binned": column.is_binned,
        "missing": int((column.codes < 0).sum()),
        "markers": column.markers,
    }


def _described(column: "Column", weights: "np.ndarray | None") -> str:
    """The states with their rows. Of many, the commonest and the rarest, among which a stray cell would be."""
    rows = _rows(column, weights)
    entries = [f"{state}: {count}" for state, count in zip(column.states, rows)]
    if len(entries) > _MOST_STATES_SHOWN:
        half = _MOST_STATES_SHOWN // 2
        commonest_first = [entries[state] for state in sorted(range(len(rows)), key=lambda state: -rows[state])]
        entries = [*commonest_first[:half], "...", *commonest_first[-half:]]
    kind = "bin" if column.is_binned else "state"
    text = f"{len(rows)} {kind}{'' if len(rows) == 1 else 's'}"
    if missing := int((column.codes < 0).sum()):
        markers = f" ({', '.join(map(str, column.markers))})" if column.markers else ""
        text += f", {missing} missing{markers}"
    return f"{text} | {' | '.join(entries)}"


def _is_plain(column: "Column") -> bool:
    return not column.is_binned and column.codes.min() >= 0 and len(column.labels) == 2


def column_lines(reading: "Reading") -> list[str]:
    """How each column was read."""
    shown = reading.columns
    if len(shown) > _MOST_PLAIN_COLUMNS:
        shown = [column for column in shown if not _is_plain(column)]
    width = max((len(str(column.name)) for column in shown), default=0)
    weights = reading.observations.weights
    lines = [f"{column.name!s:<{width}}  {_described(column, weights)}" for column in shown]
    if len(shown) < len(reading.columns):
        lines.append(f"{len(reading.columns) - len(shown)} columns have two states and no missing cell")
    return lines
