"""pgeda suggest."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pgeda._core.errors import InputError
from pgeda.cli.processes import STDOUT
from pgeda.cli.shared import Seed, check_outputs


def suggest(
    space: Annotated[Path, Option(help="The variables, in TOML.")],
    results: Annotated[
        Path | None, Argument(help="A CSV file with the variables and a column 'value'. Leave it out at first.")
    ] = None,
    count: Annotated[int, Option("--count", "-n", min=1, help="The number of points.")] = 8,
    sense: Annotated[str, Option(help="max or min.")] = "max",
    algorithm: Annotated[str, Option(help="As for solve.")] = "auto",
    seed: Seed = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A new CSV file; by default it is printed.")] = None,
) -> None:
    """Print the next points to measure, as CSV with an empty column for their values."""
    from pgeda.io.measurements import format_more_rows, read_measurements
    from pgeda.io.spaces import read_space
    from pgeda.io.tables import format_csv
    from pgeda.io.writing import write_text
    from pgeda.models.space import NamedSpace
    from pgeda.search.suggesting import suggestions

    check_outputs([space, results], output)
    named = NamedSpace(read_space(space))
    if results is not None and not results.exists():
        raise InputError(f"there is no file {results}; for the first batch, leave it out")
    measured = None if results is None else read_measurements(results, named)
    if output is not None and output.is_file() and output.stat().st_size:
        raise InputError(f"{output} exists, and may hold measurements; choose another file to write")
    points, result = suggestions(named, measured, count, algorithm, sense.lower(), seed)
    text = format_csv(named.frame(points).assign(value=""))
    if output is None and results is not None and measured is not None and _is_standard_output(results):
        ends_in_a_line = not results.read_bytes().endswith((b"\n", b"\r"))
        print("\n" if ends_in_a_line else "", format_more_rows(points, named, measured.layout), sep="", end="")
    elif output is None:
        sys.stdout.write(text)
    else:
        write_text(output, text)

    if measured is not None:
        best = f"; the best is {result.value:.12g}" if result.feasible else ""
        if result.standard_error:
            best = (
                f"; replicates differ, and the best is estimated at {result.value:.4g} +- {result.standard_error:.2g}"
            )
        counts = f"{len(measured.values)} measured, {result.failures} of them failed, {measured.pending.size} pending"
        print(f"pgeda: {counts}{best}", file=sys.stderr)
    if points.size < count:
        print(f"pgeda: the search has only {points.size} more points to suggest", file=sys.stderr)


def _is_standard_output(path: Path) -> bool:
    """Whether the shell appends to this file."""
    return os.path.samestat(os.fstat(STDOUT), path.stat())
