"""`discover`: the probing of the default search, on its own."""

from dataclasses import dataclass

import numpy as np

from pgeda._core.checks import whole_number
from pgeda.interop.functions import BlackBox, UserFunction, as_function, space_of
from pgeda.models.adf import ADF
from pgeda.models.space import Cardinalities
from pgeda.models.variables import random_points
from pgeda.search.archive import FOR_BLACK_BOX
from pgeda.search.black_box.interactions import InteractionTest
from pgeda.search.black_box.prober import Prober
from pgeda.search.evaluation import Evaluator
from pgeda.search.protocol import Batch, Context, Report, Search, Steps
from pgeda.search.rounds import run_black_box, run_known
from pgeda.search.rows import Origin
from pgeda.search.runner import Runner, Settings

_TESTS_OF_ROUNDING = 2


@dataclass(frozen=True)
class Discovery:
    """What `discover` found.

    Attributes
    ----------
    adf : ADF or None
        The function.
    evaluations : int
        All that were made.
    checked : int
        The fresh random points in a row that the ADF predicted.
    reason : str or None
        Why there is no ADF.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.discover(lambda x: x.sum(), 50, seed=1, max_evaluations=10).reason
    'it needs more than the budget of 10 evaluations'
    """

    adf: ADF | None
    evaluations: int
    checked: int
    reason: str | None = None


class _Probing:
    """Both the algorithm and its one search."""

    draws_samples = False
    prober: Prober

    def __init__(self, max_order: int, checks: int) -> None:
        self.report = Report("discovery")
        self._max_order = max_order
        self._checks = checks

    def start(self, context: Context) -> Search:
        self._context = context
        return self

    def steps(self) -> Steps[str]:
        context = self._context
        (base,) = random_points(context.variables, 1, context.rng)
        # Only for the rounding error: asked for outright, a dense function is worth its n^2 evaluations.
        test = InteractionTest(context, base)
        for _ in range(_TESTS_OF_ROUNDING):
            yield from test.run()
        self.prober = Prober(context, base, test.error, self._max_order)
        yield from self.prober.scan()
        yield from self.prober.refine(self._checks)
        return "converged"

    def spare(self, count: int, pending: np.ndarray, rng: np.random.Generator) -> Batch:
        return Batch(pending[:, :0], Origin.PROBE)


def discover(
    function: UserFunction,
    n: int | None = None,
    cardinalities: Cardinalities = None,
    *,
    seed: int | None = None,
    vectorized: bool = False,
    checks: int = 1000,
    max_order: int = 8,
    max_evaluations: int | None = None,
) -> Discovery:
    """Recover a deterministic function as an ADF, in O(m log n) evaluations for m terms.

    Parameters
    ----------
    function, n, cardinalities, seed, vectorized
        As for `maximize`.
    checks : int
        The ADF must predict so many fresh points in a row. A term that shows at under 3 in `checks` can be missed.
    max_order : int
        The most variables in a term, and 10 at most.
    max_evaluations : int, optional
        Give up after so many.

    Returns
    -------
    Discovery
        The `adf`, or the `reason` why there is none, and the `evaluations` spent.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.discover(lambda x: x[0] * x[7] + x[3], 10, seed=1).adf.scopes
    [(3,), (0, 7)]
    """
    objective = as_function(function, n, cardinalities, vectorized)
    probing = _Probing(whole_number("max_order", max_order), whole_number("checks", checks))
    settings = Settings(seed=seed, max_evaluations=max_evaluations)
    runner = Runner(space_of(objective), None, probing, settings, FOR_BLACK_BOX)
    if isinstance(objective, BlackBox):
        run_black_box(runner, Evaluator(objective))
    else:
        run_known(runner, objective)
    evaluations = runner.archive.evaluations
    if runner.stop_reason == "failed":
        which = "every evaluation" if runner.archive.failures == evaluations else "too many evaluations"
        return Discovery(None, evaluations, 0, f"{which} failed, the first {runner.failures.first}")
    if runner.stop_reason == "evaluations":
        return Discovery(None, evaluations, 0, f"it needs more than the budget of {max_evaluations:,} evaluations")
    prober = probing.prober
    if prober.failure:
        return Discovery(None, evaluations, 0, prober.failure)
    return Discovery(prober.polynomial.to_adf(), evaluations, prober.streak)
