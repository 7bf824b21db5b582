"""pgeda compare."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pgeda._core.errors import InputError
from pgeda.cli.shared import Case, Header, Instance, Json, Seed, announce_evidence, check_outputs, numbers, print_json


def compare(
    source: Annotated[
        str, Argument(metavar="PROBLEM_OR_TABLE", help="A problem file, a built-in such as ising:4, or a table.")
    ],
    sizes: Annotated[str, Option(help="A problem's sample sizes, with commas.")] = "300,3000,30000",
    beta: Annotated[float, Option(help="A problem's beta.")] = 1.0,
    repeats: Annotated[int, Option(help="Samples of each size, or folds of a table.")] = 3,
    seed: Seed = 0,
    format: Annotated[str | None, Option("--format", help="table, or a problem's format.")] = None,
    instance: Instance = None,
    header: Header = None,
    case: Case = None,
    figure: Annotated[Path | None, Option(help="Draw a problem's KL against N, as .png, .svg or .pdf.")] = None,
    as_json: Json = False,
) -> None:
    """Compare Bayesian-network with factor-graph learning."""
    from pgeda.analysis import comparison
    from pgeda.io.tables import read_table
    from pgeda.report.tables import format_table
    from pgeda.studies.named_problems import named_problem

    check_outputs([source], figure)
    is_table = _is_table(source, format)
    if figure and (is_table or figure.suffix.lower() not in (".png", ".svg", ".pdf")):
        raise InputError("--figure draws a problem's KL, not a table's, and takes a .png, .svg or .pdf file")
    if is_table:
        subject = read_table(source, header, case)
    else:
        subject = named_problem(source, format, instance=instance)
        announce_evidence(subject.convention.description)
    table = comparison.compare(subject, numbers("--sizes", [sizes], int), beta=beta, repeats=repeats, seed=seed)
    if as_json:
        print_json({"rows": table})
    else:
        print(format_table(table), end="")
    if figure:
        from pgeda.report.figures import kl_against_size
        from pgeda.report.pages import save_figure

        save_figure(lambda axes: kl_against_size(table, axes), figure)


def _is_table(source: str, format: str | None) -> bool:
    from pgeda.io.files import looks_like_problem

    if format is not None:
        return format == "table"
    return Path(source).is_file() and not looks_like_problem(source)
