"""The Boltzmann distribution of any function of few variables, by listing every point."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pgeda._core.checks import real_number
from pgeda._core.limits import check_limit
from pgeda.inference.exact.boltzmann import Cumulants, Maximum
from pgeda.inference.exact.elimination import InfeasibleError
from pgeda.interop.functions import as_function

MOST_POINTS = 2**27
_CHUNK = 2**15


class Enumeration:
    """exp(beta * f) / Z for an ADF, a pgmpy model, or a callable of `n` variables. It answers as `Exact` does.

    `values` holds f at every point, with the last variable varying fastest.
    """

    def __init__(
        self,
        function: Any,
        n: int | None = None,
        cardinalities: Any = None,
        *,
        beta: float = 1.0,
        vectorized: bool = False,
    ) -> None:
        objective = as_function(function, n, cardinalities, vectorized)
        self.variables, self.beta = objective.variables, real_number("beta", beta)
        self.shape = self.variables.cardinalities.tolist()
        check_limit("points to enumerate", 2.0 ** min(np.log2(self.shape).sum() - 1e-9, 999), MOST_POINTS)
        self.values = np.empty(math.prod(self.shape))
        slow = len(self.shape) - max(int(np.searchsorted(np.cumsum(np.log2(self.shape[::-1])), 15, "right")), 1)
        points = self.variables.empty_population(math.prod(self.shape[slow:]))
        points[slow:] = _points(self.shape[slow:], np.arange(points.shape[1]))
        for number, block in enumerate(self.values.reshape(-1, points.shape[1])):
            points[:slow] = _points(self.shape[:slow], np.array([number]))
            block[:] = objective.evaluate(points)

    def _log_weights(self) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, len(self.values), _CHUNK):
            values = self.values[start : start + _CHUNK]
            yield (slice(start, start + _CHUNK), np.multiply(values, self.beta, values.copy(), where=values > -np.inf))

    @cached_property
    def log_partition(self) -> float:
        """ln Z, which is -inf if every point is forbidden."""
        top = max(logs.max() for _, logs in self._log_weights())
        if top == -np.inf:
            return -math.inf
        return float(top + math.log(sum(np.exp(logs - top).sum() for _, logs in self._log_weights())))

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The probability of every point, laid out like `values`."""
        if self.log_partition == -np.inf:
            raise InfeasibleError
        probabilities = np.empty_like(self.values)
        for chunk, logs in self._log_weights():
            probabilities[chunk] = np.exp(logs - self.log_partition)
        probabilities /= probabilities.sum()
        return probabilities

    def _expectation(self, quantity: Any) -> Any:
        total = 0.0
        for start in range(0, len(self.values), _CHUNK):
            probabilities, values = (self.probabilities[start : start + _CHUNK], self.values[start : start + _CHUNK])
            possible = probabilities > 0
            total += quantity(values[possible], probabilities[possible]) @ probabilities[possible]
        return total

    def joint_marginals(self, scopes: Sequence[Sequence[Hashable]]) -> list[np.ndarray]:
        """The joint probabilities of each group of variables, with one axis for each."""
        joint, axes = self.probabilities.reshape(self.shape), list(range(len(self.shape)))
        return [np.einsum(joint, axes, [self.variables.index(variable) for variable in scope]) for scope in scopes]

    @property
    def marginals(self) -> dict[Hashable, np.ndarray]:
        """Each variable's probabilities, by name."""
        marginals, rest = {}, self.probabilities
        for name, size in zip(self.variables.names, self.shape):
            marginals[name], rest = rest.reshape(size, -1).sum(axis=1), rest.reshape(size, -1).sum(axis=0)
        return marginals

    @property
    def entropy(self) -> float:
        """In nats."""
        return float(self._expectation(lambda _, probabilities: -np.log(probabilities)))

    @property
    def cumulants(self) -> Cumulants:
        """The mean, variance and next two cumulants of f."""
        mean = float(self._expectation(lambda values, _: values))
        moments = self._expectation(lambda values, _: np.cumprod(np.tile(values - mean, (4, 1)), axis=0)).tolist()
        return Cumulants(mean, moments[1], moments[2], moments[3] - 3 * moments[1] ** 2)

    @property
    def maximum(self) -> Maximum:
        """The maximum of f, with its assignment."""
        best = self.values.argmax()
        value = float(self.values[best])
        return Maximum(value, _points(self.shape, np.array([best]))[:, 0] if value > -np.inf else None)


def _points(shape: Sequence[int], numbers: np.ndarray) -> np.ndarray:
    points = np.empty((len(shape), len(numbers)), np.int64)
    for variable in reversed(range(len(shape))):
        numbers, points[variable] = np.divmod(numbers, shape[variable])
    return points
