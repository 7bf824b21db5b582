"""pgeda predict."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from pgeda.cli.given import model_argument, variable_named
from pgeda.cli.shared import Format, check_outputs
from pgeda.cli.tables import TableOptions, TableOutput, announce_notes, check_table_output, put_table, reads_a_table


@reads_a_table
def predict(
    model: Annotated[Path, Argument(help="A model file.")],
    table: Annotated[Path, Argument(help="A CSV file or a workbook, with a column for each other variable.")],
    column: Annotated[str, Argument(help="The column to predict.")],
    format: Format = None,
    output: TableOutput = None,
    *,
    options: TableOptions,
) -> None:
    """For each row of a table, in order: the likeliest state of a column, and the chance of each."""
    from pgeda.inference import prediction
    from pgeda.io.text import naming

    check_outputs([model, table], output)
    check_table_output(output)
    flat = model_argument(model, format)
    name = flat.variables.names[variable_named(column, flat.variables)]
    frame = options.read(table, flat)
    announce_notes(table, frame)
    with naming(table):
        chances = prediction.predict(flat, frame, name, missing=options.markers)
    likeliest = chances.dropna().idxmax(axis=1).astype("category")
    answers = chances.rename(columns=lambda state: f"P({name} = {state})")
    answers.insert(0, name, likeliest)
    put_table(answers, output)
