"""The smallest population that is reliable, by bisection."""

from dataclasses import is_dataclass, replace
from typing import Any

from pgeda.models.errors import InputError
from pgeda.models.limits import real_number, whole_number
from pgeda.search.named import named_algorithm
from pgeda.search.optimize import maximize

_FIRST_SIZE = 32
_SIZING_SEEDS = 10**9  # Apart from a study's own seeds, whose failure rate is then an honest test.


def with_population(algorithm: Any, size: int) -> Any:
    if not (is_dataclass(algorithm := named_algorithm(algorithm)) and hasattr(algorithm, "population")):
        raise InputError(f"{algorithm!r} has no population to set")
    return replace(algorithm, population=size)


def minimal_population(
    function: Any,
    algorithm: Any,
    target: float,
    *,
    failure_rate: float = 0.1,
    runs: int = 20,
    tolerance: float = 0.1,
    largest: int = 2**18,
    seed: int = 0,
    **options: Any,
) -> int:
    """The smallest population, within `tolerance`, at which at most `failure_rate` of the runs miss the target.

    `options` go to `maximize`. It is an error if a population of `largest` is not enough.
    """
    allowed = int(real_number("failure_rate", failure_rate, 0, 0.999) * whole_number("runs", runs) + 1e-9)

    def is_enough(size: int) -> bool:
        failures, sized = 0, with_population(algorithm, size)
        for run in range(runs):
            result = maximize(function, algorithm=sized, seed=_SIZING_SEEDS + seed + run, target=target, **options)
            if (failures := failures + (result.stop_reason != "target")) > allowed:
                return False
        return True

    too_few, enough = 0, min(_FIRST_SIZE, whole_number("largest", largest))
    while not is_enough(enough):
        if enough == largest:
            raise InputError(f"even a population of {largest:,} fails too often")
        too_few, enough = enough, min(2 * enough, largest)
    while enough - too_few > max(real_number("tolerance", tolerance, 0) * enough, 1):
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough
