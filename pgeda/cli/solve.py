"""pgeda solve."""

import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from pgeda.cli.shared import (
    Evidence,
    Format,
    Instance,
    Json,
    Seed,
    Sense,
    check_outputs,
    numbers,
    print_fields,
    print_json,
)
from pgeda.models.errors import InputError

_REASONS = {
    "target": "the target was reached",
    "proved": "no point is better",
    "infeasible": "every point is forbidden",
    "evaluations": "the evaluations were used up",
    "time": "the time was used up",
    "converged": "the search has nothing left to try",
    "stalled": "no improvement for long; --max-seconds searches on",
    "generations": "the generations were used up",
    "interrupted": "by Ctrl-C",
    "error": "the objective failed",
}


def solve(
    problem: Annotated[str, Argument(help="A file, a built-in such as trap:n=50,k=5, or module:function with --n.")],
    format: Format = None,
    algorithm: Annotated[
        str,
        Option(help="auto, exact, annealing, umda, fda, lfda, boa, hboa or fgeda; or as in lfda:population=3500."),
    ] = "auto",
    seed: Seed = None,
    target: Annotated[float | None, Option(help="Stop at this value, in the problem's own sense.")] = None,
    max_seconds: Annotated[float | None, Option(help="Stop after this time.")] = None,
    max_evaluations: Annotated[int | None, Option(help="Stop after this many evaluations.")] = None,
    sense: Sense = None,
    instance: Instance = None,
    evidence: Evidence = None,
    n: Annotated[int | None, Option("--n", help="The number of variables of a function.")] = None,
    cardinalities: Annotated[
        str | None, Option(help="A function's number of states: one for all, or a list with commas.")
    ] = None,
    vectorized: Annotated[bool, Option("--vectorized", help="The function takes an (N, n) array.")] = False,
    workers: Annotated[int, Option(min=1, help="Processes that evaluate a function.")] = 1,
    checkpoint: Annotated[Path | None, Option(help="Log a function's evaluations here, and resume from them.")] = None,
    report: Annotated[Path | None, Option(help="Write an HTML page of the run.")] = None,
    as_json: Json = False,
) -> None:
    """Find the best point of a problem."""
    from pgeda.models.adf import ADF, Convention
    from pgeda.problems.named import imported_function, is_function_name, named_problem
    from pgeda.search.optimize import maximize

    check_outputs([problem, evidence], report, checkpoint)
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a page, so its name must end in .html, not {report}")
    options: dict[str, Any] = {"n": n, "checkpoint": checkpoint, "progress": sys.stderr.isatty()}
    if is_function_name(problem):
        if evidence or format or instance is not None:
            raise InputError(f"{problem} is a function, and --evidence, --format and --instance apply to files")
        if n is None and "," not in (cardinalities or ""):
            raise InputError(f"{problem} is a function, so give its number of variables with --n")
        with redirect_stdout(sys.stderr):
            function = imported_function(problem)
        sizes = numbers("--cardinalities", [cardinalities], int) if cardinalities else [None]
        options |= {
            "cardinalities": sizes[0] if len(sizes) == 1 else sizes,
            "vectorized": vectorized,
            "sense": (sense or "max").lower(),
        }
        convention = Convention(options["sense"], f"what {problem} returns")
    else:
        if cardinalities or vectorized:
            raise InputError(f"--cardinalities and --vectorized apply to a function, and {problem} is not one")
        function = named_problem(problem, format, sense, instance, evidence)
        convention, target = function.convention, target and function.file_value(target)
    if report:
        from pgeda.report.pages import RunRecorder

        options["callback"] = RunRecorder(function if isinstance(function, ADF) else None)
    failure = None
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # What a function prints must not spoil the JSON.
        if workers > 1:
            from concurrent.futures import ProcessPoolExecutor

            options["executor"] = stack.enter_context(ProcessPoolExecutor(workers))
        try:
            result = maximize(
                function,
                algorithm=algorithm,
                seed=seed,
                target=target,
                max_evaluations=max_evaluations,
                max_seconds=max_seconds,
                **options,
            )
        except (Exception, SystemExit) as error:
            if isinstance(function, ADF) or not hasattr(error, "result"):
                raise
            result, failure = error.result, InputError(f"while solving {problem}: {type(error).__name__}: {error}")
    if result.evaluations or not failure:
        (_print_json if as_json else _print_text)(problem, result, convention)
        if report:
            options["callback"].save(result, report, problem)
    if failure:
        raise failure
    if result.stop_reason == "interrupted":
        raise Exit(130)


def _print_json(problem: str, result: Any, convention: Any) -> None:
    fields = {
        "problem": problem,
        "value": result.file_value,
        "sense": convention.sense,
        "convention": convention.description,
    }
    fields |= {"x": result.x if result.feasible else None, "assignment": result.assignment if result.feasible else None}
    names = ["feasible", "proved", "evaluations", "generations", "stop_reason", "method", "seed", "seconds"]
    print_json(fields | {name: getattr(result, name) for name in names})


def _print_text(problem: str, result: Any, convention: Any) -> None:
    variables, point = result.variables, None
    if result.feasible:
        is_named = variables.given_names or variables.given_states
        states = [f"{name}={state}" if is_named else str(state) for name, state in result.assignment.items()]
        point = ("" if not is_named and variables.cardinalities.max() <= 2 else " ").join(states[:2000])
        point += " ... (--json has all)" * (len(states) > 2000)
    absent = (
        "none: the problem is infeasible" if result.stop_reason == "infeasible" else "none: no feasible point was found"
    )
    print_fields(
        {
            "problem": f"{problem}, {len(variables):,} variables",
            "goal": f"{convention.sense}imize {convention.description}",
            "value": f"{result.file_value:.12g} ({'proved optimal' if result.proved else 'not proved optimal'})"
            if result.feasible
            else absent,
            "x": point,
            "stopped": f"{result.stop_reason}: {_REASONS[result.stop_reason]}",
            "method": f"{result.method}, seed {result.seed}",
            "evaluations": f"{result.evaluations:,} in {result.seconds:.2f} s",
        }
    )
