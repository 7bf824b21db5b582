"""IOHexperimenter's problems, which bring their own space and sense. The package itself is never imported."""

from typing import Any

import numpy as np

from pgeda._core.errors import InputError
from pgeda.models.space import Space
from pgeda.models.variables import Variables


def is_problem(function: object) -> bool:
    return hasattr(function, "meta_data") and hasattr(function, "bounds")


def space_of(problem: Any) -> Space:
    lowest = np.asarray(problem.bounds.lb)
    if lowest.dtype.kind == "f":
        raise InputError("this IOHexperimenter problem is continuous; pgeda optimizes discrete ones")
    highest = np.asarray(problem.bounds.ub)
    sizes = highest - lowest + 1
    if not lowest.any():
        return Space(Variables(sizes))
    states = [range(low, high + 1) for low, high in zip(lowest.tolist(), highest.tolist())]
    return Space(Variables(sizes, states=states), lowest)


def check_sense(problem: Any, sense: str) -> None:
    own = problem.meta_data.optimization_type.name.lower()
    if own != sense:
        raise InputError(f"this IOHexperimenter problem needs {own}imize")
