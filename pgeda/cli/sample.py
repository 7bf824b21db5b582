"""pgeda sample."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pgeda._core.errors import InputError
from pgeda.cli.given import Given, given_lines, given_states
from pgeda.cli.shared import Evidence, Format, Instance, Seed, check_outputs


def sample(
    model: Annotated[str, Argument(help="A model or problem file, or a built-in such as ising:5.")],
    size: Annotated[int, Option("--size", "-n", min=0, help="The number of rows.")] = 1000,
    seed: Seed = None,
    beta: Annotated[float, Option(help="Draw from the distribution to this power.")] = 1.0,
    format: Format = None,
    instance: Instance = None,
    evidence: Evidence = None,
    given: Given = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A CSV or .xlsx file; by default CSV is printed.")
    ] = None,
) -> None:
    """Draw rows from a model.

    A column that was put in bins has intervals such as (17.5, 23], and not numbers.
    """
    from pgeda.inference import distributions
    from pgeda.io.files import read_evidence, read_model
    from pgeda.io.tables import format_csv
    from pgeda.io.tables.workbooks import check_sheet_size, format_workbook, is_workbook
    from pgeda.io.writing import write_text
    from pgeda.studies.named_problems import named_problem

    check_outputs([model, evidence], output)
    as_workbook = output is not None and is_workbook(output)
    if output and as_workbook and output.suffix.lower() != ".xlsx":
        raise InputError(f"cannot write {output}: a workbook's name must end in .xlsx")
    is_plain_file = Path(model).is_file() and beta == 1 and instance is None
    observed = {}
    if is_plain_file:
        distribution = read_model(model, format)
        if evidence is not None:
            observed = read_evidence(evidence, distribution.variables)
    else:  # Empty evidence keeps a neighbouring .evid file out.
        distribution = named_problem(model, format, None, instance, evidence or {}).scaled(beta)
    if as_workbook:
        check_sheet_size(size, len(distribution.variables))
    cells = given_states(given, distribution.variables)
    for name, cell in cells.items():
        if observed.setdefault(name, cell.state) != cell.state:
            raise InputError(f"--given and --evidence disagree about {name!r}")
    for line in given_lines(cells):
        print(f"pgeda: {line}", file=sys.stderr)
    frame = distributions.sample(distribution, size, seed, evidence=observed or None)
    if output:
        write_text(output, format_workbook(frame) if as_workbook else format_csv(frame))
        print(f"pgeda: wrote {size:,} rows to {output}, as {'a workbook' if as_workbook else 'CSV'}", file=sys.stderr)
    else:
        sys.stdout.write(format_csv(frame))
