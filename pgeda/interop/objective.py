"""A function to maximize, known or a black box, behind one checked interface."""

import math
from typing import Any

import numpy as np

from pgeda._core.checks import whole_number
from pgeda._core.errors import InputError
from pgeda.interop.coerce import as_adf
from pgeda.models.adf import ADF
from pgeda.models.terms import evaluate
from pgeda.models.variables import Variables

_PLAIN_NUMBERS = (float, int, np.integer)
_ENTRIES_PER_CALL = 2**22  # A vectorized objective gets at most this many int64 at once.


def _shown(x: np.ndarray) -> str:
    return str(x.tolist()) if len(x) <= 400 else np.array2string(x, threshold=0, edgeitems=20)


class Objective:
    """An ADF, a pgmpy model, an IOHexperimenter problem, a callable, or None where the user tells the values.

    Values come out with larger being better: `sign` is -1 to minimize, and -inf stays forbidden.
    """

    def __init__(
        self, function: Any, n: int | None = None, cardinalities: Any = None, vectorized: bool = False, sign: int = 1
    ) -> None:
        self.function, self.vectorized, self.sign = function, vectorized, sign
        self.known: ADF | None = None
        self.lowest_state: Any = 0
        if isinstance(function, ADF) or not (function is None or callable(function)):
            self.function = as_adf(function)
            self.known = self.function if sign > 0 else self.function.scaled(-1)
            self.variables: Variables = self.function.variables
            if n not in (None, len(self.variables)):
                raise InputError(f"n is {n}, but the function has {len(self.variables)} variables")
            if (
                cardinalities is not None
                and (
                    Variables.of_size(len(self.variables), cardinalities).cardinalities != self.variables.cardinalities
                ).any()
            ):
                raise InputError(f"cardinalities is {cardinalities}, but the function has other numbers of states")
            return
        if hasattr(function, "meta_data") and hasattr(function, "bounds"):  # IOHexperimenter
            self.lowest_state = np.asarray(function.bounds.lb)
            n, cardinalities = function.meta_data.n_variables, function.bounds.ub - self.lowest_state + 1
            if self.lowest_state.dtype.kind == "f":
                raise InputError("this IOHexperimenter problem is continuous; pgeda optimizes discrete ones")
            if function.meta_data.optimization_type.name != ("MAX" if sign > 0 else "MIN"):
                raise InputError(f"this IOHexperimenter problem needs {'minimize' if sign > 0 else 'maximize'}")
        if n is None and np.ndim(cardinalities) == 0:
            raise InputError("a callable needs n, its number of variables")
        self.variables = Variables.of_size(whole_number("n", len(cardinalities) if n is None else n), cardinalities)
        if np.any(self.lowest_state):
            sizes = self.variables.cardinalities.tolist()
            states = [range(lowest, lowest + size) for lowest, size in zip(self.lowest_state.tolist(), sizes)]
            self.variables = Variables(sizes, states=states)

    def arguments(self, points: np.ndarray) -> np.ndarray:
        """The points as fresh int64 rows, which the function may do with as it likes."""
        rows = points.T.astype(np.int64, order="C")
        if np.ndim(self.lowest_state):
            rows += self.lowest_state
        return rows

    @property
    def points_per_call(self) -> int:
        return max(_ENTRIES_PER_CALL // len(self.variables), 1)

    def checked_value(self, returned: Any, point: np.ndarray) -> float:
        """What the function returned for one point, with larger being better."""
        if not isinstance(returned, _PLAIN_NUMBERS) and (
            isinstance(returned, str | bytes | complex | np.complexfloating)
            or np.ndim(returned)
            or not hasattr(returned, "__float__")
        ):
            raise InputError(f"the objective must return one number, but gave {returned!r} at {_shown(point)}")
        try:
            value = float(returned)
        except OverflowError:
            raise InputError(f"the objective gave a number too large for a float at {_shown(point)}") from None
        if math.isfinite(value):
            return value * self.sign
        if value == -math.inf or (value == math.inf and self.sign < 0):
            return -math.inf
        raise InputError(f"the objective gave {value} at {_shown(point)}; it must be finite, or -inf for forbidden")

    def checked_values(self, returned: Any, points: np.ndarray) -> np.ndarray:
        values = np.asarray(returned)
        if values.shape != (points.shape[1],):
            raise InputError(
                f"the objective must give shape ({points.shape[1]},) for as many points, but gave {values.shape} "
                f"for the batch that starts with {_shown(points[:, 0])}"
            )
        if values.dtype.kind in "fiub" and np.isfinite(values).all():
            return values * float(self.sign) if values.dtype == np.float64 else values.astype(float) * self.sign
        return np.array([self.checked_value(value, point) for value, point in zip(values.tolist(), points.T)])

    def evaluate(self, points: np.ndarray) -> np.ndarray:
        """The value of each point of a population."""
        if self.known is not None:
            return evaluate(self.known.terms, points)
        values = np.empty(points.shape[1])
        for first in range(0, len(values), self.points_per_call):
            part = points[:, first : first + self.points_per_call]
            rows = self.arguments(part)
            if self.vectorized:
                values[first : first + len(rows)] = self.checked_values(self.function(rows), part)
            else:
                values[first : first + len(rows)] = [
                    self.checked_value(self.function(x), p) for x, p in zip(rows, part.T)
                ]
        return values
