"""The ways to run a search: `maximize`, `minimize`, and ask and tell."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from typing import Any

import numpy as np

from pgeda._core.checks import one_of
from pgeda._core.errors import InputError
from pgeda.interop.objective import Objective
from pgeda.io.text import PathLike
from pgeda.search.checkpoint import Checkpoint
from pgeda.search.driver import Callback, Driver
from pgeda.search.evaluation import evaluate_pending
from pgeda.search.named import named_algorithm
from pgeda.search.result import Result


def _objective(function: Any, n: int | None, cardinalities: Any, vectorized: bool, sense: str) -> Objective:
    one_of("sense", sense, ["max", "min"])
    return Objective(function, n, cardinalities, vectorized, 1 if sense == "max" else -1)


def maximize(
    function: Any,
    n: int | None = None,
    cardinalities: Any = None,
    algorithm: Any = None,
    seed: int | None = None,
    target: float | None = None,
    max_evaluations: int | None = None,
    max_seconds: float | None = None,
    vectorized: bool = False,
    callback: Callback | None = None,
    record: Mapping[str, Callback] | None = None,
    *,
    progress: bool = False,
    executor: Executor | None = None,
    checkpoint: PathLike | None = None,
    sense: str = "max",
) -> Result:
    """Find the largest value of an ADF, a pgmpy model, an IOHexperimenter problem or a callable of `n` variables.

    A callable gets an int64 array of state indices, (n,) or if `vectorized` (N, n), and returns -inf for a
    forbidden point. `cardinalities` is the number of states, one for all or one each; 2 by default. `algorithm` is
    an object such as `LFDA()` or its name. `callback(generation)` is called for each model, and stops the run by
    returning True; `record` maps history columns to such functions. A callable runs on `executor` if there is one.
    `checkpoint` names a file that logs each evaluation of a callable, and from which the same call resumes.

    Ctrl-C returns the result so far. Any other exception carries it as its attribute `result`.
    """
    if function is None:
        raise TypeError("there is no function; to supply the values yourself, use pgeda.Optimizer")
    objective, log = _objective(function, n, cardinalities, vectorized, sense), None
    with ExitStack() as stack:
        if checkpoint is not None:
            if objective.known is not None:
                raise InputError("a checkpoint logs the evaluations of a black box, and this function is an ADF")
            log = Checkpoint(checkpoint, objective, seed)
            seed = log.seed
            stack.enter_context(log.file)
        driver = Driver(
            objective, named_algorithm(algorithm), seed, target, max_evaluations, max_seconds, callback, record
        )
        show = _progress_bar(driver, stack) if progress else None
        try:
            driver.advance()
            while driver.stop_reason is None:
                driver.receive(values := evaluate_pending(driver, executor, log))
                driver.advance(values)
                if show:
                    show()
        except KeyboardInterrupt:
            driver.stop_reason = "interrupted"
        except (Exception, SystemExit) as error:
            driver.stop_reason = "error"
            error.result = driver.result()  # type: ignore[union-attr]
            if driver.task.evaluations:
                error.add_note("pgeda: the best point so far is in this exception's attribute `result`.")
            raise
    return driver.result()


def minimize(function: Any, *arguments: Any, **options: Any) -> Result:
    """Find the smallest value, with the arguments of `maximize`. Both -inf and inf mean forbidden."""
    return maximize(function, *arguments, **options, sense="min")


def _progress_bar(driver: Driver, stack: ExitStack) -> Callable[[], None]:
    from tqdm.auto import tqdm

    bar = stack.enter_context(tqdm(total=driver.task.max_evaluations, unit=" evaluations", leave=False, delay=0.5))
    task, function = driver.task, driver.objective.function

    def show() -> None:
        best = getattr(function, "file_value", float)(task.best_value * driver.objective.sign)
        bar.set_postfix_str(f"{task.method}, best {best:.10g}", refresh=False)
        bar.update(task.evaluations - bar.n)

    return show


class Optimizer:
    """Ask for points and tell their values, until `done`. The arguments are those of `maximize`.

    `function`, an ADF or a pgmpy model, gives FDA its structure; for a black box leave it out.
    """

    def __init__(
        self,
        function: Any = None,
        n: int | None = None,
        cardinalities: Any = None,
        algorithm: Any = None,
        seed: int | None = None,
        target: float | None = None,
        max_evaluations: int | None = None,
        max_seconds: float | None = None,
        callback: Callback | None = None,
        record: Mapping[str, Callback] | None = None,
        *,
        sense: str = "max",
    ) -> None:
        objective = _objective(function, n, cardinalities, True, sense)
        self._driver = Driver(
            objective, named_algorithm(algorithm), seed, target, max_evaluations, max_seconds, callback, record
        )
        self._driver.advance()

    @property
    def done(self) -> bool:
        """Whether the run has stopped."""
        return self._driver.stop_reason is not None

    def _pending(self) -> np.ndarray:
        if self.done:
            raise InputError(f"the run has stopped ({self._driver.stop_reason}); see `result`")
        return self._driver.pending

    def ask(self) -> np.ndarray:
        """The (N, n) points to evaluate. They stay the same until `tell`."""
        return self._driver.objective.arguments(self._pending())

    def tell(self, values: Any) -> None:
        """Give the values of the points asked for, in their order."""
        checked = self._driver.objective.checked_values(values, self._pending())
        self._driver.receive(checked)
        self._driver.advance(checked)

    @property
    def result(self) -> Result:
        """The result so far."""
        return self._driver.result()
