"""Walsh coefficients: f(x) = sum over sets S of w_S * prod over i in S of (-1)^x_i.

Some bits interact exactly if they lie in a set whose coefficient is not 0.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from pgeda._core.errors import InputError
from pgeda._core.limits import check_limit
from pgeda.inference.exact.enumeration import Enumeration
from pgeda.interop.functions import BlackBox, UserFunction, as_function
from pgeda.models.adf import ADF
from pgeda.models.tables import as_table

_MOST_BITS = 22  # Four million values, and as many coefficients in a dict at worst.
_ROUNDING_ULPS = 8  # A coefficient within so many last places of its table's largest value counts as 0.


def require_bits(objective: ADF | BlackBox, method: str) -> None:
    if (objective.variables.cardinalities != 2).any():
        raise InputError(f"{method} needs binary variables; pgeda.discover takes any")


def require_finite(values: ArrayLike) -> None:
    if np.isinf(values).any():
        raise InputError("the function forbids some points, so its differences are undefined")


def walsh_transform(values: np.ndarray) -> np.ndarray:
    """Entry s is the mean over x of values[x] * (-1) ** (the number of bits set in both s and x)."""
    coefficients = np.array(values, np.float64).ravel()
    for level in range(len(coefficients).bit_length() - 1):
        halves = coefficients.reshape(2**level, 2, -1) / 2
        sums = halves[:, 0] + halves[:, 1]
        differences = halves[:, 0] - halves[:, 1]
        coefficients = np.stack([sums, differences], axis=1).ravel()
    return coefficients


def _full_tables(objective: ADF | BlackBox) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """Each scope with all of its values. A black box is one term of all bits."""
    if isinstance(objective, BlackBox):
        n = len(objective.variables)
        check_limit("variables of a callable", n, _MOST_BITS)
        yield tuple(range(n)), Enumeration(objective.function, n, vectorized=objective.vectorized).values
        return
    for scope, table in objective:
        check_limit("variables of one term", len(scope), _MOST_BITS)
        yield scope, as_table(table, [2] * len(scope))


def _members(scope: tuple[int, ...], index: int) -> tuple[int, ...]:
    """The variables whose bits are set in a table's index, in which the last variable is the lowest bit."""
    members = [variable for bit, variable in enumerate(reversed(scope)) if index >> bit & 1]
    return tuple(sorted(members))


def walsh_coefficients(
    function: UserFunction, n: int | None = None, *, vectorized: bool = False
) -> dict[tuple[int, ...], float]:
    """The nonzero w_S of f(x) = sum of w_S * prod over i in S of (-1) ** x_i.

    Parameters
    ----------
    function : callable, ADF or pgmpy model
        A function of bits. An ADF is transformed term by term, at any size, and a callable is enumerated.
    n : int, optional
        The number of bits of a callable.
    vectorized : bool
        Whether the callable takes an array with a row for each of many points.

    Returns
    -------
    dict
        The coefficient of each set of positions, the smallest sets first.

    Raises
    ------
    TooLargeError
        If a callable or a term has more than 22 bits.
    InputError
        If a variable is not binary, or a point is forbidden.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.walsh_coefficients(lambda x: x[0] ^ x[2], 3)
    {(): 0.5, (0, 2): -0.5}
    """
    objective = as_function(function, n, None, vectorized)
    require_bits(objective, "the Walsh transform")
    totals: dict[tuple[int, ...], float] = defaultdict(float)
    total_rounding: dict[tuple[int, ...], float] = defaultdict(float)  # The terms' coefficients can cancel.
    if isinstance(objective, ADF):
        totals[()] = objective.terms.constant
    for scope, values in _full_tables(objective):
        require_finite(values)
        coefficients = walsh_transform(values)
        rounding = _ROUNDING_ULPS * math.ulp(np.abs(values).max())
        for index in np.flatnonzero(np.abs(coefficients) > rounding).tolist():
            members = _members(scope, index)
            totals[members] += float(coefficients[index])
            total_rounding[members] += rounding
    nonzero = [members for members, total in totals.items() if abs(total) > total_rounding[members]]
    nonzero.sort(key=lambda members: (len(members), members))
    return {members: totals[members] for members in nonzero}
