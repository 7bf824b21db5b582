"""pgeda compare."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pgeda._core.errors import InputError
from pgeda.cli.shared import Instance, Json, Seed, announce_evidence, check_outputs, numbers, print_json
from pgeda.cli.tables import BinChoices, TableOptions, Weights, announce_notes, bins_option, reads_a_table


@reads_a_table
def compare(
    source: Annotated[
        str, Argument(metavar="PROBLEM_OR_TABLE", help="A problem file, a built-in such as ising:4, or a table.")
    ],
    sizes: Annotated[
        str | None, Option(help="The rows to learn from, with commas. By default 300,3000,30000, or a whole table.")
    ] = None,
    beta: Annotated[float, Option(help="A problem's beta.")] = 1.0,
    repeats: Annotated[int, Option(help="Samples of each size, or folds of a table.")] = 3,
    learner: Annotated[
        list[str] | None,
        Option(help="A learner such as 'network(score=k2)' or file.py:function; may be repeated. By default all."),
    ] = None,
    each: Annotated[bool, Option("--each", help="A row for each repeat, and not their means.")] = False,
    seed: Seed = 0,
    format: Annotated[str | None, Option("--format", help="table, or a problem's format.")] = None,
    instance: Instance = None,
    weights: Weights = None,
    bins: BinChoices = None,
    figure: Annotated[Path | None, Option(help="Draw the main figure, as .png, .svg or .pdf.")] = None,
    as_json: Json = False,
    *,
    options: TableOptions,
) -> None:
    """Compare Bayesian-network with factor-graph learning."""
    from pgeda.analysis import comparison
    from pgeda.io.user_code import named_function
    from pgeda.report.tables import format_table
    from pgeda.studies.named_problems import named_problem

    check_outputs([source], figure)
    if figure and figure.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--figure takes a .png, .svg or .pdf file, not {figure}")
    if _is_table(source, format):
        subject = options.read(source)
        announce_notes(source, subject)
    else:
        subject = named_problem(source, format, instance=instance)
        announce_evidence(subject.convention.description)
    chosen_sizes = None if sizes is None else numbers("--sizes", [sizes], int)
    with ExitStack() as stack:
        learners = {
            spec: stack.enter_context(named_function(spec)) if ".py:" in spec else spec for spec in learner or []
        }
        runs = comparison.compare(
            subject,
            chosen_sizes,
            beta=beta,
            repeats=repeats,
            seed=seed,
            learners=learners or None,
            each=True,
            weights=weights,
            bins=bins_option(bins),
        )
    means = comparison.summarized(runs)
    table = runs if each else means
    if as_json:
        print_json({"rows": table})
    else:
        print(format_table(table), end="")
    if figure:
        from pgeda.report.figures import learners as draw_learners
        from pgeda.report.pages import save_figure

        save_figure(lambda axes: draw_learners(means, axes), figure)


def _is_table(source: str, format: str | None) -> bool:
    from pgeda.io.files import looks_like_problem

    if format is not None:
        return format == "table"
    return Path(source).is_file() and not looks_like_problem(source)
