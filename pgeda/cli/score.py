"""pgeda score."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from pgeda.cli.given import model_argument
from pgeda.cli.shared import Format, Json, Seed, print_fields, print_json
from pgeda.cli.tables import TableOptions, Weights, announce_notes, reads_a_table


@reads_a_table
def score(
    model: Annotated[Path, Argument(help="A model file.")],
    table: Annotated[Path, Argument(help="A CSV file or a workbook, with a column for each of its variables.")],
    weights: Weights = None,
    seed: Seed = 0,
    format: Format = None,
    as_json: Json = False,
    *,
    options: TableOptions,
) -> None:
    """The log-likelihood of a table under a model, as a mean per row."""
    from pgeda._core.checks import random_generator
    from pgeda.inference.likelihood import estimate_likelihood
    from pgeda.io.text import naming
    from pgeda.models.frames import observed_as

    flat = model_argument(model, format)
    frame = options.read(table, flat)
    announce_notes(table, frame)
    with naming(table):
        rows = observed_as(frame, flat.variables, weights, options.markers)
    estimate = estimate_likelihood(flat, rows, random_generator(seed))
    fields: dict[str, object] = {
        "rows": rows.size,
        "missing_cells": 0 if rows.is_missing is None else int(rows.is_missing.sum()),
        "log_likelihood": estimate.value,
        "standard_error": estimate.standard_error or None,
    }
    if as_json:
        print_json(fields)
    else:
        fields["log_likelihood"] = f"{estimate.value} (mean per row, in nats)"
        print_fields({name.replace("_", " "): value for name, value in fields.items()})
