"""`maximize` and `minimize`: a whole run in one call."""

import sys
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec

import numpy as np

from pgeda._core.errors import InputError
from pgeda._core.notebook import progress_bar, shows_progress
from pgeda.interop import ioh
from pgeda.interop.functions import BlackBox, UserFunction, UserSpace, as_function, space_of
from pgeda.io.text import PathLike, naming
from pgeda.models.adf import ADF
from pgeda.models.feasible_set import Constraints, FeasibleSet
from pgeda.models.space import Cardinalities, UserPoints
from pgeda.search.archive import FOR_BLACK_BOX, FOR_KNOWN
from pgeda.search.checkpoint import Checkpoint
from pgeda.search.evaluation import Catch, Evaluator
from pgeda.search.history import Callback
from pgeda.search.named import named_algorithm
from pgeda.search.protocol import Algorithm
from pgeda.search.result import Result
from pgeda.search.resuming import Start, announce, begin, check_function, read_initial, with_checkpoint
from pgeda.search.rounds import run_black_box, run_known
from pgeda.search.rows import Origin
from pgeda.search.runner import Runner, Settings, fresh_seed
from pgeda.search.strategy import Proposal

_Arguments = ParamSpec("_Arguments")
_NAMES_FOR_WORKERS = {"workers", "n_workers", "num_workers", "max_workers", "n_jobs"}  # As other libraries have them.


def _naming_unknown_options(run: Callable[_Arguments, Result]) -> Callable[_Arguments, Result]:
    """Refuse an option in the name of the function that the user called."""

    @wraps(run)
    def checked(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Result:
        for name in options:
            if name not in _OPTIONS[run.__name__]:
                message = f"{run.__name__}() got an unexpected keyword argument {name!r}"
                if name in _NAMES_FOR_WORKERS:
                    message += "; for four workers, pass executor=concurrent.futures.ThreadPoolExecutor(4) and batch=4"
                raise TypeError(message)
        return run(*arguments, **options)

    return checked


@_naming_unknown_options
def maximize(
    function: UserFunction,
    n: int | None = None,
    cardinalities: Cardinalities = None,
    algorithm: Algorithm | str | None = None,
    seed: int | None = None,
    target: float | None = None,
    max_evaluations: int | None = None,
    max_seconds: float | None = None,
    vectorized: bool = False,
    callback: Callback | None = None,
    record: Mapping[str, Callback] | None = None,
    *,
    space: UserSpace | None = None,
    constraints: Constraints = None,
    batch: int | None = None,
    initial: "UserPoints | None" = None,
    catch: Catch = (),
    progress: bool | None = None,
    executor: Executor | None = None,
    checkpoint: PathLike | None = None,
    sense: str = "max",
) -> Result:
    """Find the point at which a function is largest.

    Parameters
    ----------
    function : callable, ADF, pgmpy model or IOHexperimenter problem
        A callable gets a dict of values by name if there is a `space`, and else an int64 array of state indices.
        It returns a number: -inf for a forbidden point, and NaN or None if the evaluation failed.
    n : int, optional
        The number of variables of a callable that has no `space`.
    cardinalities : int or sequence of int, optional
        Their numbers of states, one for all or one each. The default is 2.
    algorithm : object or str, optional
        Such as `LFDA()` or "lfda:population=500". The default is `Auto()`.
    seed : int, optional
        The same seed gives the same run, unless the clock stops it.
    target : float, optional
        Stop at this value.
    max_evaluations : int, optional
        Stop after so many evaluations, with the failed ones and those that the checkpoint holds.
    max_seconds : float, optional
        Stop after so long. A call of the function that has begun in this process is finished first.
    vectorized : bool
        Whether the callable takes many points, as a list of dicts or an (N, n) array, and returns as many values.
    callback : callable, optional
        Called with each `Generation`. It stops the run by returning True.
    record : mapping of str to callable, optional
        More columns for the history, each a function of the `Generation`.
    space : mapping, optional
        For each name: a list of categories, a `range`, `Ordered` levels, or a `Real` range.
    constraints : list, optional
        Each is a `Linear`, `Count` or `AllDifferent`, an ADF that forbids with -inf, or a cheap function that takes
        one point and returns whether it is allowed. The function never sees a point that breaks one.
    batch : int, optional
        The number of points in each round, such as the number of workers. By default the algorithm chooses, and
        on an executor the default search takes 8.
    initial : DataFrame or sequence of points, optional
        Points to try first. In a DataFrame with a column "value" they are measurements, and cost no evaluations.
    catch : exception class or tuple of them
        The exceptions of the callable that count as failed evaluations.
    progress : bool, optional
        Whether a long run shows a bar. By default a terminal or a notebook gets one.
    executor : concurrent.futures.Executor, optional
        Where the callable runs.
    checkpoint : path, optional
        A file that logs each evaluation of a callable, and from which a later call resumes.
    sense : {"max", "min"}
        `minimize` is this function with "min".

    Returns
    -------
    Result
        The best point as `assignment` or `x`, its `value`, and the `archive` of evaluations. After Ctrl-C it is the
        result so far. Any other exception carries that as its attribute `result`.

    Examples
    --------
    >>> import pgeda
    >>> def score(point):
    ...     return (point["solver"] == "sgd") - abs(point["layers"] - 3)
    >>> pgeda.maximize(score, space={"solver": ["lbfgs", "sgd"], "layers": range(1, 9)}, seed=1).assignment
    {'solver': 'sgd', 'layers': 3}
    >>> pgeda.maximize(pgeda.problems.trap(50)).proved
    True
    """
    if function is None:
        raise TypeError("there is no function; to supply the values yourself, use pgeda.Optimizer")
    settings = Settings(sense, seed, target, max_evaluations, max_seconds, batch, is_parallel=executor is not None)
    chosen = named_algorithm(algorithm)
    objective = as_function(function, n, cardinalities, vectorized, space)
    if ioh.is_problem(function):
        ioh.check_sense(function, sense)
    own_space = space_of(objective)
    feasible = FeasibleSet.of(own_space, constraints, is_known=isinstance(objective, ADF))
    start = read_initial(initial, own_space, settings.sign, feasible)
    with ExitStack() as stack:
        log = None
        if isinstance(objective, BlackBox):
            evaluator = Evaluator(objective, executor, catch)
            if checkpoint is not None:
                log = Checkpoint(checkpoint, own_space, sense, fresh_seed() if seed is None else int(seed))
                stack.callback(log.close)
                settings = replace(settings, seed=log.seed if seed is None else seed)
            runner = Runner(own_space, None, chosen, settings, FOR_BLACK_BOX, callback, record, feasible)
        else:
            if checkpoint is not None:
                raise InputError("a checkpoint logs the evaluations of a black box, and this function is an ADF")
            runner = Runner(own_space, objective, chosen, settings, FOR_KNOWN, callback, record, feasible)
        show = _progress_bar(runner, objective, stack) if shows_progress(progress) else None
        try:
            if log is None:
                begin(runner, start)
            else:
                _resume(runner, start, log, evaluator)
            if runner.context.known is None:
                run_black_box(runner, evaluator, log, show)
            else:
                run_known(runner, runner.context.known, show)
        except KeyboardInterrupt:
            runner.stop_reason = "interrupted"
            advice = "" if log is None else f"; the same call resumes from {log.path}"
            print(f"pgeda: interrupted after {runner.archive.evaluations:,} evaluations{advice}", file=sys.stderr)
        except (Exception, SystemExit) as error:
            runner.stop_reason = "error"
            error.result = runner.result()  # type: ignore[union-attr]
            if runner.archive.evaluations:
                error.add_note("pgeda: the best point so far is in this exception's attribute `result`.")
            raise
    return runner.result()


@_naming_unknown_options
def minimize(function: UserFunction, *arguments: Any, **options: Any) -> Result:
    """Find the point at which a function is smallest. Both -inf and inf mean forbidden.

    Parameters
    ----------
    function : callable, ADF, pgmpy model or IOHexperimenter problem
        As for `maximize`.
    *arguments, **options
        Those of `maximize`.

    Returns
    -------
    Result
        As from `maximize`, with the values as the function gave them.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.minimize(lambda x: abs(x.sum() - 2), n=5, seed=1).value
    0.0
    """
    return maximize(function, *arguments, **options, sense="min")


_OPTIONS = {"maximize": set(signature(maximize).parameters)}
_OPTIONS["minimize"] = _OPTIONS["maximize"] - {"sense"}


def _resume(runner: Runner, start: Start, log: Checkpoint, evaluator: Evaluator) -> None:
    """Check the function before anything is believed or written, and then bring the checkpoint's rows back."""
    start = with_checkpoint(start, log.rows)
    with naming(log.path):
        checks = check_function(start.logged, evaluator, runner)
    announce(log, start, len(checks))
    begin(runner, start)
    generation = runner.strategy.generation
    for point, reading, errors in checks:
        log.log(point, np.array([reading]), Origin.REPEAT, generation)
        runner.tell(Proposal(point, Origin.REPEAT, generation), np.array([reading]), errors)


def _progress_bar(runner: Runner, function: ADF | BlackBox, stack: ExitStack) -> Callable[[], None]:
    bar = stack.enter_context(progress_bar(True, runner.settings.max_evaluations, "evaluations"))

    def show() -> None:
        best = runner.sign * runner.archive.best_value
        if isinstance(function, ADF):
            best = function.file_value(best)
        bar.set_postfix_str(f"{runner.strategy.report.method}, best {best:.10g}", refresh=False)
        bar.update(runner.archive.evaluations - bar.n)

    return show
