"""pgeda suggest."""

import math
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pgeda._core.errors import InputError
from pgeda.cli.processes import STDOUT, output_to_stderr
from pgeda.cli.shared import Seed, check_outputs
from pgeda.cli.solve import Constraint, load_constraints
from pgeda.cli.tables import Sheet, TableOutput, check_table_output, put_table

if TYPE_CHECKING:
    from pgeda.search.result import Result


def suggest(
    space: Annotated[Path, Option(help="The variables, in TOML.")],
    results: Annotated[
        Path | None, Argument(help="CSV or a workbook, with the variables and a column 'value'. Leave it out at first.")
    ] = None,
    count: Annotated[int, Option("--count", "-n", min=1, help="The number of points.")] = 8,
    append: Annotated[bool, Option("--append", help="Add the points to the results, in their layout.")] = False,
    constraint: Constraint = None,
    sense: Annotated[str | None, Option(help="max or min, if the space file does not say. By default max.")] = None,
    algorithm: Annotated[str, Option(help="As for solve.")] = "auto",
    seed: Seed = None,
    sheet: Sheet = None,
    output: TableOutput = None,
) -> None:
    """Print the next points to measure, as CSV with an empty column for their values.

    The space file says what to seek, and has a line for each variable. Both ends of a range are included.

    \b
      sense = "min"
      buffer = ["tris", "hepes"]
      flask = { ordered = ["S", "M", "L"] }
      hours = { integers = [2, 24], step = 2 }
      dose = { real = [0.01, 10], log = true }
    """
    from pgeda.io.measurements import format_more_rows, read_measurements
    from pgeda.io.spaces import read_space_file
    from pgeda.io.tables.workbooks import is_workbook
    from pgeda.io.text import is_compressed
    from pgeda.io.writing import check_destination, is_stream
    from pgeda.models.space import NamedSpace
    from pgeda.search.suggesting import suggestions

    check_outputs([space, results], output)
    check_table_output(output)
    variables, sense = read_space_file(space, sense)
    named = NamedSpace(variables)
    if append:
        if results is None or output is not None:
            raise InputError("--append adds to the results, so name that file and no --output; -o starts a new one")
        if is_workbook(results):  # Writing it anew would lose its charts.
            raise InputError("--append needs a CSV file: write the points with -o, and paste them into the workbook")
        if is_compressed(results) or is_stream(results):
            raise InputError(f"--append needs a plain file, not {results}")
        check_destination(results)
    if results is not None and not results.exists():
        raise InputError(f"there is no file {results}; for the first batch, leave it out and write it with -o")
    measured = None if results is None else read_measurements(results, named, sheet)
    if output is not None and output.is_file() and output.stat().st_size:
        raise InputError(f"{output} exists, and may hold measurements; choose another file to write")
    with ExitStack() as stack:
        stack.enter_context(output_to_stderr())
        constraints = load_constraints(constraint, stack)
        points, result = suggestions(named, measured, count, algorithm, sense, seed, constraints)
    if output is None and results is not None and measured is not None and (append or _is_standard_output(results)):
        _append(results, format_more_rows(points, named, measured.layout))
        print(f"pgeda: {points.size} points were added to {results}", file=sys.stderr)
    else:
        put_table(named.frame(points).assign(value=math.nan), output)

    if measured is not None:
        counts = f"{len(measured.values)} measured, {result.failures} of them failed, "
        if ruled_out := int((result.course.snapshot.rows().values == -math.inf).sum()):
            counts += f"{ruled_out} forbidden or against a constraint, "
        counts += f"{measured.pending.size} pending"
        print(f"pgeda: {counts}{_best_text(result, sense)}", file=sys.stderr)
    if points.size < count:
        print(f"pgeda: the search has only {points.size} more points to suggest", file=sys.stderr)


def _append(path: Path, rows: str) -> None:
    content = path.read_bytes()
    lacks_newline = not content.endswith((b"\n", b"\r"))
    with path.open("a", encoding="utf-8", newline="\r\n" if b"\r\n" in content else "\n") as file:
        file.write("\n" + rows if lacks_newline else rows)


def _best_text(result: "Result", sense: str) -> str:
    if not result.feasible:
        return ""
    extreme = "the highest" if sense == "max" else "the lowest"
    point = ", ".join(f"{name}={state}" for name, state in result.assignment.items())
    if result.standard_error:
        estimate = f"{result.value:.4g} +- {result.standard_error:.2g}"
        return f"; replicates differ, and {extreme} is estimated at {estimate}, at {point}"
    return f"; {extreme} is {result.value:.12g}, at {point}"


def _is_standard_output(path: Path) -> bool:
    """Whether the shell appends to this file."""
    return os.path.samestat(os.fstat(STDOUT), path.stat())
