"""pgeda solve."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

from pgeda._core.errors import InputError
from pgeda.cli.processes import INTERRUPTED, evaluation_pool, output_to_stderr
from pgeda.cli.reports import check_report_name, repeating_command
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
from pgeda.report.outcome import STOP_REASONS, file_bound, value_text

if TYPE_CHECKING:
    from pgeda.models.convention import Convention
    from pgeda.search.result import Result

_NO_ANSWER = 1  # The exit status when there is neither a point nor a proof that there is none.
_MOST_STATES_SHOWN = 2000  # About a screenful.
_ADVICE = {"stalled": "; --max-seconds searches on"}

Constraint = Annotated[
    list[str] | None,
    Option(help="file.py:function, which takes a point and returns whether it is allowed. It may be repeated."),
]


def solve(
    context: Context,
    problem: Annotated[
        str, Argument(help="A file, a built-in such as trap:n=50,k=5, or module:function with --space or --n.")
    ],
    format: Format = None,
    algorithm: Annotated[
        str,
        Option(
            help="auto, exact, annealing, umda, fda, lfda, boa, hboa, fgeda, pbil, mimic, chow_liu, ecga, random or "
            "hill_climbing; or as in lfda:population=3500."
        ),
    ] = "auto",
    seed: Seed = None,
    target: Annotated[float | None, Option(help="Stop at this value, in the problem's own sense.")] = None,
    max_seconds: Annotated[float | None, Option(help="Stop after this time.")] = None,
    max_evaluations: Annotated[int | None, Option(help="Stop after this many evaluations.")] = None,
    sense: Sense = None,
    instance: Instance = None,
    evidence: Evidence = None,
    space: Annotated[Path | None, Option(help="A function's variables, in TOML. It then gets a dict.")] = None,
    constraint: Constraint = None,
    n: Annotated[int | None, Option("--n", help="The number of variables of a function.")] = None,
    cardinalities: Annotated[
        str | None, Option(help="A function's number of states: one for all, or a list with commas.")
    ] = None,
    vectorized: Annotated[bool, Option("--vectorized", help="The function takes an (N, n) array.")] = False,
    workers: Annotated[int, Option(min=1, help="Processes that evaluate a function.")] = 1,
    batch: Annotated[int | None, Option(min=1, help="Points in each round; by default the algorithm chooses.")] = None,
    checkpoint: Annotated[Path | None, Option(help="Log a function's evaluations here, and resume from them.")] = None,
    report: Annotated[Path | None, Option(help="Write the explorer, an HTML page of the run and its models.")] = None,
    as_json: Json = False,
) -> None:
    """Find the best point of a problem."""
    from concurrent.futures import BrokenExecutor

    from pgeda.io.spaces import read_space_file
    from pgeda.io.user_code import named_function
    from pgeda.models.adf import ADF
    from pgeda.models.convention import Convention
    from pgeda.search.optimize import maximize
    from pgeda.studies.named_problems import is_function_name, named_problem

    check_outputs([problem, evidence, space], report, checkpoint)
    check_report_name(report)
    options: dict[str, Any] = {"n": n, "batch": batch, "checkpoint": checkpoint, "progress": sys.stderr.isatty()}
    failure = None
    with ExitStack() as stack:
        stack.enter_context(output_to_stderr())
        function: Callable[..., object]
        if is_function_name(problem):
            if evidence or format or instance is not None:
                raise InputError(f"{problem} is a function, and --evidence, --format and --instance apply to files")
            if space is None and n is None and "," not in (cardinalities or ""):
                raise InputError(
                    f"{problem} is a function, so give its variables with --space, or their number with --n"
                )
            named = stack.enter_context(named_function(problem))
            function = named.code.function if isinstance(named.code.function, ADF) else named
            options["cardinalities"] = _cardinalities(cardinalities)
            options["vectorized"] = vectorized
            options["sense"] = (sense or "max").lower()
            if space is not None:
                options["space"], options["sense"] = read_space_file(space, sense)
            convention = Convention(options["sense"], f"what {problem} returns")
        else:
            if space or cardinalities or vectorized:
                raise InputError(
                    f"--space, --cardinalities and --vectorized apply to a function, and {problem} is not one"
                )
            function = named_problem(problem, format, sense, instance, evidence)
            convention = function.convention
            if target is not None:
                target = function.file_value(target)
        options["constraints"] = load_constraints(constraint, stack)
        if report:
            from pgeda.report.explorer.recorder import RunRecorder

            options["callback"] = RunRecorder()
        if workers > 1:
            options["executor"] = stack.enter_context(evaluation_pool(workers))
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
        except (InputError, BrokenExecutor) as error:  # The function failed, or it killed its worker.
            if isinstance(function, ADF) or not hasattr(error, "result"):
                raise
            result = error.result
            cause = "a worker died" if isinstance(error, BrokenExecutor) else error
            failure = InputError(f"while solving {problem}: {cause}")
    if result.evaluations or not failure:
        print_result = _print_json if as_json else _print_text
        print_result(problem, result, convention)
        if report:
            options["callback"].save(result, report, problem, command=repeating_command(context, result.seed))
    if failure:
        raise failure
    if result.stop_reason == "interrupted":
        raise Exit(INTERRUPTED)
    if not result.feasible and result.stop_reason != "infeasible":
        raise Exit(_NO_ANSWER)


def load_constraints(specs: list[str] | None, stack: ExitStack) -> list[Callable[..., Any]]:
    """The functions that --constraint names. They can be called until `stack` is closed."""
    from pgeda.io.user_code import named_function

    for spec in specs or []:
        if ":" not in spec:
            raise InputError(f"--constraint names a function, as in rules.py:is_allowed, and {spec!r} does not")
    return [stack.enter_context(named_function(spec)) for spec in specs or []]


def _cardinalities(text: str | None) -> int | list[int] | None:
    if not text:
        return None
    sizes = numbers("--cardinalities", [text], int)
    return sizes[0] if len(sizes) == 1 else sizes


def _print_json(problem: str, result: "Result", convention: "Convention") -> None:
    fields = {
        "problem": problem,
        "value": result.file_value,
        "bound": file_bound(result),
        "sense": convention.sense,
        "convention": convention.description,
        "x": result.x if result.feasible else None,
        "assignment": result.assignment if result.feasible else None,
    }
    names = [
        "standard_error",
        "feasible",
        "proved",
        "tolerance",
        "evaluations",
        "failures",
        "restored",
        "generations",
        "stop_reason",
        "method",
        "probing",
        "seed",
        "seconds",
    ]
    print_json(fields | {name: getattr(result, name) for name in names})


def _point_text(result: "Result") -> str:
    variables = result.variables
    is_named = variables.given_names or variables.given_states
    states = [f"{name}={state}" if is_named else str(state) for name, state in result.assignment.items()]
    is_bit_string = not is_named and variables.cardinalities.max() <= 2
    separator = "" if is_bit_string else " "
    text = separator.join(states[:_MOST_STATES_SHOWN])
    return text if len(states) <= _MOST_STATES_SHOWN else f"{text} ... (--json has all)"


def _print_text(problem: str, result: "Result", convention: "Convention") -> None:
    bound = file_bound(result)
    print_fields(
        {
            "problem": f"{problem}, {len(result.variables):,} variables",
            "goal": f"{convention.sense}imize {convention.description}",
            "value": value_text(result),
            "bound": None if bound is None or result.proved else f"{bound:.12g} (no point is better)",
            "x": _point_text(result) if result.feasible else None,
            "stopped": f"{result.stop_reason}: {STOP_REASONS[result.stop_reason]}{_ADVICE.get(result.stop_reason, '')}",
            "method": f"{result.method}, seed {result.seed}",
            "probing": result.probing or None,
            "evaluations": f"{result.evaluations:,} in {result.seconds:.2f} s",
            "failed": result.failures or None,
            "restored": result.restored or None,
        }
    )
