"""pgeda study and reproduce."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from pgeda.cli.shared import Json, check_outputs, print_json

Outputs = Annotated[
    list[Path] | None, Option("--output", "-o", help="Save the summary as .csv, .md or .tex, or the report as .html.")
]
Runs = Annotated[Path | None, Option("--runs", help="Save a row for each run, as CSV.")]
Workers = Annotated[int | None, Option(min=1, help="Processes; all cores by default.")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler.")]
Quick = Annotated[bool, Option("--quick", help="Three runs each, of the small cases.")]


def _run(file: Path, outputs: list[Path] | None, runs: Path | None, as_json: bool, **options: Any) -> None:
    from pgeda.problems.tables import format_csv
    from pgeda.problems.text import write_text
    from pgeda.studies.results import check_output
    from pgeda.studies.study import Study

    study = Study.read(file)
    problems = [Path(study.folder, name) for case in (study, *study.cases) for name in case.problems or []]
    check_outputs([file, *problems], runs, options["store"], *outputs or [])
    for output in outputs or []:
        check_output(output)
    result = study.run(progress=sys.stderr.isatty(), **options)
    print_json(
        {name: getattr(result, name) for name in ("title", "summary", "scaling", "comparisons")}
    ) if as_json else print(result)
    for output in outputs or []:
        result.save(output)
    if runs:
        write_text(runs, format_csv(result.runs))
    if "error" in result.runs:
        print(
            f"pgeda: {result.runs['error'].count()} runs raised an error; the same command tries them again",
            file=sys.stderr,
        )
        raise Exit(1)


def study(
    file: Annotated[Path, Argument(help="A study in TOML.")],
    output: Outputs = None,
    runs: Runs = None,
    store: Annotated[
        Path | None, Option(help="Where finished runs are kept; by default beside the file, as .sqlite.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    quick: Quick = False,
    as_json: Json = False,
) -> None:
    """Run a study, or resume it."""
    _run(
        file,
        output,
        runs,
        as_json,
        store=store or file.with_suffix(".sqlite"),
        workers=workers,
        scheduler=scheduler,
        quick=quick,
    )


def reproduce(
    name: Annotated[str | None, Argument(help="An experiment, such as table3. Without one, they are listed.")] = None,
    output: Outputs = None,
    runs: Runs = None,
    store: Annotated[Path | None, Option(help="Keep finished runs in this SQLite file, and resume from it.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    quick: Quick = False,
    show: Annotated[bool, Option("--show", help="Print the study file, to copy and change it.")] = False,
    as_json: Json = False,
) -> None:
    """Run one of the papers' experiments."""
    import tomllib

    from pgeda.cli.shared import print_fields
    from pgeda.studies.reproduction import paper_studies, study_file

    if name is None:
        titles = {key: tomllib.loads(path.read_text("utf-8"))["title"] for key, path in paper_studies().items()}
        (print_json if as_json else print_fields)(titles)
    elif show:
        print(study_file(name).read_text("utf-8"), end="")
    else:
        _run(study_file(name), output, runs, as_json, store=store, workers=workers, scheduler=scheduler, quick=quick)
