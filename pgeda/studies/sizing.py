"""The smallest population that is reliable, by bisection."""

from dataclasses import is_dataclass, replace
from typing import Any

from pgeda._core.checks import real_number, whole_number
from pgeda._core.errors import InputError
from pgeda.interop.functions import UserFunction
from pgeda.search.named import named_algorithm
from pgeda.search.optimize import maximize
from pgeda.search.protocol import Algorithm
from pgeda.studies.interrupts import finished, heeding_interrupts

_FIRST_SIZE = 32  # It doubles from here until it is enough.
_SIZING_SEEDS = 10**9  # Apart from a study's own seeds, whose failure rate is then an honest test.
_HIGHEST_FAILURE_RATE = 0.999  # At 1, any population would do.
_ROUNDING = 1e-9  # 0.29 * 100 falls just short of 29.


def with_population(algorithm: Algorithm | str, size: int) -> Algorithm:
    """A copy of an algorithm, or the one that a text names, with this population."""
    built = named_algorithm(algorithm)
    if not (is_dataclass(built) and hasattr(built, "population")):
        raise InputError(f"{built!r} has no population to set")
    return replace(built, population=size)


def minimal_population(
    function: UserFunction,
    algorithm: Algorithm | str,
    target: float,
    *,
    failure_rate: float = 0.1,
    runs: int = 20,
    tolerance: float = 0.1,
    largest: int = 2**18,
    seed: int = 0,
    **options: Any,
) -> int:
    """The smallest population at which at most `failure_rate` of the runs miss the target.

    Ctrl-C raises KeyboardInterrupt, since half a bisection has no answer.

    Parameters
    ----------
    function : ADF, pgmpy model or callable
        As for `maximize`.
    algorithm : str or algorithm
        One that has a population.
    target : float
        The value that a run must reach.
    failure_rate : float
        The share of the runs that may miss it.
    runs : int
        The number of runs for each size that is tried.
    tolerance : float
        The bisection ends when its interval is this share of the answer.
    largest : int
        It is an error if this population is not enough.
    seed : int
        The first of the seeds, which are the same for each size.
    **options
        For `maximize`.

    Returns
    -------
    int
        The number of points in that population.

    Examples
    --------
    >>> from pgeda import minimal_population, problems
    >>> 2 < minimal_population(problems.onemax(20), "umda", 20, runs=5) < 200
    True
    """
    real_number("failure_rate", failure_rate, 0, _HIGHEST_FAILURE_RATE)
    real_number("tolerance", tolerance, 0)
    whole_number("runs", runs)
    whole_number("largest", largest)
    allowed_failures = int(failure_rate * runs + _ROUNDING)

    def is_enough(size: int) -> bool:
        sized = with_population(algorithm, size)
        failures = 0
        for run in range(runs):
            with heeding_interrupts():
                result = maximize(function, algorithm=sized, seed=_SIZING_SEEDS + seed + run, target=target, **options)
            if finished(result).stop_reason != "target":
                failures += 1
            if failures > allowed_failures:
                return False
        return True

    too_few = 0
    enough = min(_FIRST_SIZE, largest)
    while not is_enough(enough):
        if enough == largest:
            raise InputError(f"even a population of {largest:,} fails too often")
        too_few = enough
        enough = min(2 * enough, largest)
    while enough - too_few > max(tolerance * enough, 1):
        middle = (too_few + enough) // 2
        if is_enough(middle):
            enough = middle
        else:
            too_few = middle
    return enough
