"""pgeda sample."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pgeda._core.errors import InputError
from pgeda.cli.given import Given, given_lines, given_states, model_argument
from pgeda.cli.shared import Evidence, Format, Instance, Seed, check_outputs
from pgeda.cli.tables import TableOutput, check_table_output, put_table


def sample(
    model: Annotated[str, Argument(help="A model or problem file, or a built-in such as ising:5.")],
    size: Annotated[int, Option("--size", "-n", min=0, help="The number of rows.")] = 1000,
    seed: Seed = None,
    beta: Annotated[float, Option(help="Draw from the distribution to this power.")] = 1.0,
    format: Format = None,
    instance: Instance = None,
    evidence: Evidence = None,
    given: Given = None,
    output: TableOutput = None,
) -> None:
    """Draw rows from a model.

    A column that was put in bins has intervals such as (17.5, 23], and not numbers.
    """
    from pgeda.inference import distributions
    from pgeda.io.files import read_evidence
    from pgeda.studies.named_problems import named_problem

    check_outputs([model, evidence], output)
    is_plain_file = Path(model).is_file() and beta == 1 and instance is None
    observed = {}
    if is_plain_file:
        distribution = model_argument(Path(model), format)
        if evidence is not None:
            observed = read_evidence(evidence, distribution.variables)
    else:  # Empty evidence keeps a neighbouring .evid file out.
        distribution = named_problem(model, format, None, instance, evidence or {}).scaled(beta)
    check_table_output(output, size, len(distribution.variables))
    cells = given_states(given, distribution.variables)
    for name, cell in cells.items():
        if observed.setdefault(name, cell.state) != cell.state:
            raise InputError(f"--given and --evidence disagree about {name!r}")
    for line in given_lines(cells):
        print(f"pgeda: {line}", file=sys.stderr)
    put_table(distributions.sample(distribution, size, seed, evidence=observed or None), output)
