"""A function and its constraints in whole numbers, rounded so that a bound on the costs is one on the function.

An entry's loss is how far it lies below the best entry of its term, and its cost is that loss in whole units. So

    f(x) <= top - unit * cost(x),

where `top` is the sum of the best entries plus all that rounding can have added to the losses. Rows are widened by
what rounding can do to their sums. No allowed point is lost, but a point that is found must be checked.
"""

import math
from typing import NamedTuple

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda._core.pacing import interruptible
from pgeda.models.sums import Sums
from pgeda.models.terms import Terms, evaluate
from pgeda.solvers.outside.messages import FORBIDDEN, Costs, Row

_COST_BITS = 36  # Of the largest loss. Eleven digits, and room for the libraries to add up millions of such costs.
_WEIGHT_BITS = 30  # Of a row's largest weight. CP-SAT multiplies weights with each other, in 64 bits.
_SUM_BITS = 52  # Of the sum of all costs, which must be exact as a float.
_MOST_DECIMALS = 6
_DECIMAL_ROUNDING = 2.0**-44  # Of the largest number: what a few operations on decimal fractions leave.
_EPSILON = 2.0**-52


class Rounded(NamedTuple):
    """`reach` is the largest loss that was told apart from larger ones. If `is_exact`, no loss was changed."""

    costs: Costs
    top: float
    unit: float
    reach: float
    is_exact: bool

    def bound(self, least_cost: float) -> float:
        """On the function, if no point costs less."""
        loss = self.unit * least_cost
        return self.top - (loss if self.is_exact else loss * (1 - _EPSILON * (len(self.costs.is_indicator) + 4)))

    def cost(self, point: np.ndarray) -> int:
        """Of an allowed point."""
        costs = self.costs
        terms = Terms(*costs[:5], costs.values.astype(float), costs.is_indicator, 0.0)
        return int(evaluate(terms, point[:, None])[0])


def _unit(sizes: np.ndarray, finest: float) -> float:
    """The largest decimal of which all sizes are multiples, since small costs prove sooner; or else about `finest`."""
    largest = sizes.max(initial=0.0)
    if largest == 0:
        return 1.0
    for decimals in range(_MOST_DECIMALS + 1):
        check_deadline()
        scale = 10.0**decimals
        if largest >= 2.0**_SUM_BITS / scale:
            break
        whole = np.rint(sizes * scale)
        if np.abs(sizes - whole / scale).max() <= _DECIMAL_ROUNDING * largest:
            unit = int(np.gcd.reduce(whole.astype(np.int64))) / scale
            if unit >= finest:
                return unit
    return 2.0 ** math.ceil(math.log2(max(finest, math.ulp(0.0))))


def rounded(terms: Terms, sums: Sums, value: float) -> Rounded:
    """The costs of terms of which each allows something. Losses count only as far as needed to beat `value`.

    So a huge penalty that a known point avoids does not blur the small terms.
    """
    starts = terms.table_start[:-1]
    is_allowed = terms.values > -np.inf
    best = np.maximum.reduceat(terms.values, starts)
    top = terms.constant + float(best.sum())
    size = abs(terms.constant) + float(np.abs(best).sum())
    summing_error = _EPSILON * (len(starts) + 4) * size
    losses = np.where(is_allowed, np.repeat(best, np.diff(terms.table_start)) - terms.values, 0.0)
    check_deadline()
    is_whole = bool((terms.values == np.rint(terms.values)).all()) and float(terms.constant).is_integer()
    reach = min(float(losses.max(initial=0.0)), 2 * (top - value + summing_error))
    reach = float(math.ceil(reach)) if is_whole else reach
    losses = np.minimum(losses, reach)
    total = float(np.maximum.reduceat(losses, starts).sum())
    finest = total / 2.0**_SUM_BITS
    unit = _unit(losses, finest if is_whole else max(finest, reach / 2.0**_COST_BITS))
    costs = np.rint(losses / unit)
    check_deadline()
    errors = costs * unit - losses
    is_exact = is_whole and size + total < 2.0**_SUM_BITS and not errors.any()
    if not is_exact:
        top += float(np.maximum.reduceat(errors, starts).sum()) + summing_error
    values = np.where(is_allowed, costs.astype(np.int64), FORBIDDEN)
    return Rounded(Costs(*terms[:5], values, terms.is_indicator, _whole_rows(sums)), top, unit, reach, is_exact)


def _whole_rows(sums: Sums) -> list[Row]:
    rows = []
    slack = sums.slack
    for row in interruptible(range(sums.rows)):
        literals = slice(sums.start[row], sums.start[row + 1])
        weights = sums.weight[literals]
        sizes = np.abs(weights)
        unit = _unit(sizes, sizes.max(initial=0.0) / 2.0**_WEIGHT_BITS)
        whole = np.rint(weights / unit)
        errors = whole - weights / unit
        summing_error = _EPSILON * (len(weights) + 4) * np.abs(whole).sum()
        with np.errstate(over="ignore"):
            lower = (sums.lower[row] - slack[row]) / unit + errors[errors < 0].sum() - summing_error
            upper = (sums.upper[row] + slack[row]) / unit + errors[errors > 0].sum() + summing_error
        beyond = np.abs(whole).sum() + 1  # No sum gets so far, so this stands for any larger bound.
        rows.append(
            Row(
                variables=sums.variable[literals].tolist(),
                states=sums.state[literals].tolist(),
                weights=whole.astype(np.int64).tolist(),
                lower=math.ceil(np.clip(lower, -beyond, beyond)),
                upper=math.floor(np.clip(upper, -beyond, beyond)),
            )
        )
    return rows
