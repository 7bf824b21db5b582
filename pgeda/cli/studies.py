"""pgeda study and reproduce."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from pgeda.cli.processes import output_to_stderr
from pgeda.cli.shared import Json, check_outputs, print_fields, print_json

Outputs = Annotated[
    list[Path] | None, Option("--output", "-o", help="Save the summary as .csv, .md or .tex, or the report as .html.")
]
Runs = Annotated[Path | None, Option("--runs", help="Save a row for each run, as CSV.")]
Workers = Annotated[int | None, Option(min=1, help="Processes; all cores by default.")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler.")]
Quick = Annotated[bool, Option("--quick", help="Three runs each, of the small cases.")]


def _run(
    file: Path,
    outputs: list[Path],
    runs: Path | None,
    store: Path | None,
    workers: int | None,
    scheduler: str | None,
    quick: bool,
    as_json: bool,
) -> None:
    from pgeda.io.tables import format_csv
    from pgeda.io.writing import write_text
    from pgeda.studies.results import check_output
    from pgeda.studies.study import Study

    with output_to_stderr():
        study = Study.read(file)
    problems = [Path(study.folder, str(name)) for case in (study, *study.cases) for name in case.problems or []]
    check_outputs([file, *problems], runs, store, *outputs)
    for output in outputs:
        check_output(output)
    try:
        with output_to_stderr():
            result = study.run(store, workers=workers, scheduler=scheduler, progress=sys.stderr.isatty(), quick=quick)
    except KeyboardInterrupt:
        kept = f"the finished runs are in {store}" if store else "with --store, the finished runs would be kept"
        print(f"pgeda: stopped; {kept}", file=sys.stderr)
        raise
    if as_json:
        tables = {"summary": result.summary, "scaling": result.scaling, "comparisons": result.comparisons}
        print_json({"title": result.title, "rows": len(result.runs), "reused": result.reused} | tables)
    else:
        print(result, flush=True)
    for output in outputs:
        result.save(output)
    if runs:
        write_text(runs, format_csv(result.runs))
    if "error" in result.runs:
        failed = result.runs["error"].count()
        print(f"pgeda: {failed} runs ended in an error; the same command tries them again", file=sys.stderr)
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
    _run(file, output or [], runs, store or file.with_suffix(".sqlite"), workers, scheduler, quick, as_json)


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

    from pgeda.studies.reproduction import paper_studies, study_file

    if name is None:
        titles = {key: tomllib.loads(path.read_text("utf-8"))["title"] for key, path in paper_studies().items()}
        print_titles = print_json if as_json else print_fields
        print_titles(titles)
    elif show:
        print(study_file(name).read_text("utf-8"), end="")
    else:
        _run(study_file(name), output or [], runs, store, workers, scheduler, quick, as_json)
