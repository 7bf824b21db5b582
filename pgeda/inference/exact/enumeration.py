"""The Boltzmann distribution of any function of few variables, by listing every point."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

import numpy as np

from pgeda._core.checks import real_number
from pgeda._core.deadline import check_deadline
from pgeda._core.limits import check_limit
from pgeda.inference.exact.boltzmann import Cumulants, Maximum
from pgeda.inference.exact.elimination import InfeasibleError
from pgeda.interop.functions import BlackBox, UserFunction, as_function
from pgeda.models.adf import ADF
from pgeda.models.space import Cardinalities

MOST_POINTS = 2**27  # Their values take 1 GiB, and so do their probabilities.
_CHUNK_BITS = 15  # Points are handled 2^15 at a time, so that temporary arrays stay in the cache.
_CHUNK = 2**_CHUNK_BITS
_LOG_ROUNDING = 1e-9  # Lets exactly MOST_POINTS pass, even if the sum of the logarithms rounds up.
_LARGEST_LOG2 = 999  # A float holds 2 to this power.


def _numbered_points(shape: Sequence[int], numbers: np.ndarray) -> np.ndarray:
    """The points at these places of the list in which the last variable varies fastest."""
    points = np.empty((len(shape), len(numbers)), np.int64)
    for variable in reversed(range(len(shape))):
        numbers, points[variable] = np.divmod(numbers, shape[variable])
    return points


def _all_values(objective: ADF | BlackBox) -> np.ndarray:
    """The last few variables run through all of their states in each batch, and the others are constant."""
    shape = objective.variables.cardinalities.tolist()
    log_points = np.log2(shape).sum() - _LOG_ROUNDING
    check_limit("points to enumerate", 2.0 ** min(log_points, _LARGEST_LOG2), MOST_POINTS)
    bits_from_end = np.cumsum(np.log2(shape[::-1]))
    fast = max(int(np.searchsorted(bits_from_end, _CHUNK_BITS, "right")), 1)
    slow = len(shape) - fast
    batch_size = math.prod(shape[slow:])

    values = np.empty(math.prod(shape))
    points = objective.variables.empty_population(batch_size)
    points[slow:] = _numbered_points(shape[slow:], np.arange(batch_size))
    for number, batch in enumerate(values.reshape(-1, batch_size)):
        check_deadline()
        points[:slow] = _numbered_points(shape[:slow], np.array([number]))
        batch[:] = objective.evaluate(points)
    return values


class Enumeration:
    """The distribution exp(beta * f) / Z, from the value of every point. It answers as `Exact` does.

    Parameters
    ----------
    function : callable, ADF or pgmpy model
        The function f.
    n : int, optional
        The number of variables of a callable.
    cardinalities : int or list of int, optional
        The number of states of each variable of a callable. They are bits unless told.
    beta : float
        The inverse temperature.
    vectorized : bool
        Whether the callable takes an array with a row for each of many points.

    Attributes
    ----------
    values : numpy.ndarray
        f at every point, with the last variable varying fastest.

    Raises
    ------
    TooLargeError
        If there are more than 2^27 points.

    Examples
    --------
    >>> import pgeda
    >>> listed = pgeda.Enumeration(lambda x: x[0] - 2 * x[1], 2)
    >>> listed.values.tolist()
    [0.0, -2.0, 1.0, -1.0]
    >>> listed.maximum.x.tolist()
    [1, 0]
    """

    def __init__(
        self,
        function: UserFunction,
        n: int | None = None,
        cardinalities: Cardinalities = None,
        *,
        beta: float = 1.0,
        vectorized: bool = False,
    ) -> None:
        objective = as_function(function, n, cardinalities, vectorized)
        self.variables = objective.variables
        self.beta = real_number("beta", beta)
        self.shape = self.variables.cardinalities.tolist()
        self.values = _all_values(objective)

    def _chunks(self) -> Iterator[slice]:
        for start in range(0, len(self.values), _CHUNK):
            check_deadline()
            yield slice(start, start + _CHUNK)

    def _log_weights(self, chunk: slice) -> np.ndarray:
        """beta * f. What is forbidden stays forbidden, whatever the sign of beta."""
        logs = self.values[chunk].copy()
        return np.multiply(logs, self.beta, out=logs, where=logs > -np.inf)

    def _possible_points(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Chunk by chunk, the values and probabilities of the points that can occur."""
        for chunk in self._chunks():
            probabilities = self.probabilities[chunk]
            possible = probabilities > 0
            yield self.values[chunk][possible], probabilities[possible]

    @cached_property
    def log_partition(self) -> float:
        """ln Z, which is -inf if every point is forbidden."""
        top = max(self._log_weights(chunk).max() for chunk in self._chunks())
        if top == -np.inf:
            return -math.inf
        total = sum(np.exp(self._log_weights(chunk) - top).sum() for chunk in self._chunks())
        return float(top + math.log(total))

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The probability of every point, laid out like `values`."""
        if self.log_partition == -np.inf:
            raise InfeasibleError
        probabilities = np.empty_like(self.values)
        for chunk in self._chunks():
            probabilities[chunk] = np.exp(self._log_weights(chunk) - self.log_partition)
        probabilities /= probabilities.sum()
        return probabilities

    def joint_marginals(self, scopes: Sequence[Sequence[Hashable]]) -> list[np.ndarray]:
        """The joint probabilities of some groups of variables.

        Parameters
        ----------
        scopes : list of lists
            The variables of each group, by name or position.

        Returns
        -------
        list of numpy.ndarray
            A table for each group, with an axis for each of its variables.

        Examples
        --------
        >>> import pgeda
        >>> (table,) = pgeda.Enumeration(lambda x: 50 * (x[0] == x[2]), 3).joint_marginals([[0, 2]])
        >>> table.round(6).tolist()
        [[0.5, 0.0], [0.0, 0.5]]
        """
        joint = self.probabilities.reshape(self.shape)
        all_axes = list(range(len(self.shape)))
        tables = []
        for scope in scopes:
            kept_axes = [self.variables.index(variable) for variable in scope]
            tables.append(np.einsum(joint, all_axes, kept_axes))
        return tables

    @property
    def marginals(self) -> dict[Hashable, np.ndarray]:
        """Each variable's probabilities, by name."""
        marginals = {}
        of_the_rest = self.probabilities
        for name, size in zip(self.variables.names, self.shape):
            by_state = of_the_rest.reshape(size, -1)
            marginals[name] = by_state.sum(axis=1)
            of_the_rest = by_state.sum(axis=0)
        return marginals

    @property
    def entropy(self) -> float:
        """The entropy in nats."""
        return float(sum(-np.log(probabilities) @ probabilities for _, probabilities in self._possible_points()))

    @property
    def cumulants(self) -> Cumulants:
        """The mean, variance and next two cumulants of f."""
        mean = float(sum(values @ probabilities for values, probabilities in self._possible_points()))
        central_moments = np.zeros(4)
        for values, probabilities in self._possible_points():
            powers = np.cumprod(np.tile(values - mean, (4, 1)), axis=0)
            central_moments += powers @ probabilities
        _, variance, third, fourth = central_moments.tolist()
        return Cumulants(mean, variance, third, fourth - 3 * variance**2)

    @property
    def maximum(self) -> Maximum:
        """The maximum of f, with its assignment."""
        best = self.values.argmax()
        value = float(self.values[best])
        if value == -np.inf:
            return Maximum(value, None)
        return Maximum(value, _numbered_points(self.shape, np.array([best]))[:, 0])
