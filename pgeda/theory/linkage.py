"""The published ways to find a function's structure by probing (section 7.3 of Mühlenbein's paper).

An order-j probe is the alternating sum of f over the 2^j ways to flip j bits of a background point. It is 0 on every
background unless the bits lie in one term. If they interact, and terms have at most k bits, it is not 0 on at least
a share 2^(j - k) of the backgrounds.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations, islice, product

import numpy as np

from pgeda._core.checks import random_generator, real_number, whole_number
from pgeda._core.deadline import check_deadline
from pgeda._core.limits import check_limit
from pgeda._core.sets import Sets, maximal_sets
from pgeda.interop.functions import BlackBox, UserFunction, as_function
from pgeda.models.adf import ADF
from pgeda.models.cache import ValueCache, keys_of
from pgeda.models.space import Cardinalities
from pgeda.models.variables import changed, random_points
from pgeda.theory.walsh import require_bits, require_finite

_MOST_PROBES = 10**8  # Every value is kept, so more would not fit in memory.
_SETS_PER_BATCH = 1024  # Enough to share the cost of a call, and few enough that their points take little memory.
_MOST_UNFORESEEN_ASSIGNMENTS = 2**12  # Of a block past k. Trying more would swamp the evaluations that were expected.
_ROUNDING_ULPS = 16  # Each value in a sum may be off by so many last places of the largest.

# The number of probes is only worked out up to these k: far past the limit, and still a float.
_MOST_BITS = 99
_MOST_VARIABLES = 60

# The number of probes has the logarithms of both success and failure.
_LEAST_SUCCESS = 1e-9
_MOST_SUCCESS = 1 - 1e-12


@dataclass(frozen=True)
class Linkage:
    """What `detect_linkage` found.

    Attributes
    ----------
    sets : list of tuples
        The variables that interact, by position.
    evaluations : int
        Those spent to find them.
    """

    sets: list[tuple[int, ...]]
    evaluations: int


@dataclass(frozen=True)
class Separation(Linkage):
    """What `separable_blocks` found.

    Attributes
    ----------
    sets : list of tuples
        The blocks, by position.
    evaluations : int
        Those spent on the blocks and on the best point.
    x : ndarray or None
        The best point as state indices, or None if a block was too large.
    value : float or None
        Its value.
    """

    x: np.ndarray | None = field(compare=False)
    value: float | None


class _Prober:
    """Draws points and finds their values, and evaluates each only once."""

    def __init__(self, objective: ADF | BlackBox, rng: np.random.Generator) -> None:
        self.n = len(objective.variables)
        self._objective = objective
        self._rng = rng
        self._cache = ValueCache()

    @property
    def evaluations(self) -> int:
        return len(self._cache)

    def random_points(self, count: int) -> list[np.ndarray]:
        return random_points(self._objective.variables, count, self._rng)

    def values(self, points: list[np.ndarray] | np.ndarray) -> list[float]:
        check_deadline()
        rows = np.asarray(points)
        keys = keys_of(rows.T)
        unknown = {key: row for row, key in enumerate(keys) if key not in self._cache}
        if unknown:
            population = rows[list(unknown.values())].T
            self._cache.update(zip(unknown, self._objective.evaluate(population).tolist()))
        return [self._cache[key] for key in keys]


def _sums_differ_from_zero(signed_values: np.ndarray) -> np.ndarray:
    """For each row."""
    largest = np.abs(signed_values).max(axis=1)
    require_finite(largest)
    rounding = _ROUNDING_ULPS * signed_values.shape[1] * np.spacing(largest + 1.0)
    return np.abs([math.fsum(row) for row in signed_values.tolist()]) > rounding


def _probe_sets(prober: _Prober, background: np.ndarray, sets: Sets) -> list[bool]:
    """For each of some sets of one size, whether its probe on this background is not 0."""
    members = np.array(sets)
    order = members.shape[1]
    flips = (np.arange(2**order)[:, None] >> np.arange(order)) & 1  # A row for each subset.
    points = np.tile(background, (len(sets), len(flips), 1))
    for place in range(order):
        points[np.arange(len(sets)), :, members[:, place]] ^= flips[:, place].astype(points.dtype)
    values = np.reshape(prober.values(points.reshape(-1, prober.n)), (len(sets), -1))
    return _sums_differ_from_zero(values * (-1) ** flips.sum(axis=1)).tolist()


def _interacting(prober: _Prober, candidates: Sets, backgrounds: int) -> Sets:
    """The candidates whose probe is not 0 on one of so many random backgrounds."""
    found = []
    for _ in range(backgrounds):
        (background,) = prober.random_points(1)
        undecided = []
        for first in range(0, len(candidates), _SETS_PER_BATCH):
            batch = candidates[first : first + _SETS_PER_BATCH]
            for members, interacts in zip(batch, _probe_sets(prober, background, batch)):
                if interacts:
                    found.append(members)
                else:
                    undecided.append(members)
        candidates = undecided
    return sorted(found)


def _backgrounds_needed(order: int, k: int, miss_probability: float) -> int:
    if order == k:
        return 1
    hit_probability = 2.0 ** (order - k)
    return math.ceil(math.log(miss_probability) / math.log1p(-hit_probability))


def _one_larger(level: Sets) -> Sets:
    """The sets with one more bit whose subsets are all in the sorted `level`. No others can interact."""
    endings = defaultdict(list)
    for members in level:
        endings[members[:-1]].append(members[-1])
    known = set(level)
    larger = []
    for start, ends in endings.items():
        for pair in combinations(ends, 2):
            members = start + pair
            if known.issuperset(combinations(members, len(members) - 1)):
                larger.append(members)
    return larger


def detect_linkage(
    function: UserFunction,
    n: int | None = None,
    *,
    k: int,
    success: float = 0.99,
    seed: int | None = None,
    vectorized: bool = False,
) -> Linkage:
    """DETECT-LINKAGE (theorem 8): find the largest sets of bits that interact, in O(2^k n^2 ln n) evaluations.

    It probes single bits, then pairs, and so on. A probe is the alternating sum of f over the flips of a set's bits
    on a random background.

    Parameters
    ----------
    function : callable, ADF or pgmpy model
        A function of bits.
    n : int, optional
        The number of bits of a callable.
    k : int
        The most bits in one term.
    success : float
        With at most n terms, all sets are found with this probability.
    seed : int, optional
        The same seed gives the same probes.
    vectorized : bool
        Whether the callable takes an array with a row for each of many points.

    Returns
    -------
    Linkage
        The `sets`, by position, and the `evaluations` spent.

    Raises
    ------
    InputError
        If a variable is not binary, a probed point is forbidden, or it would take more than 10^8 probes.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.detect_linkage(lambda x: x[0] * x[1] + x[1] * x[2] + x[3], 4, k=2, seed=1).sets
    [(0, 1), (1, 2), (3,)]
    """
    objective = as_function(function, n, None, vectorized)
    prober = _Prober(objective, random_generator(seed))
    require_bits(objective, "DETECT-LINKAGE")
    success = real_number("success", success, _LEAST_SUCCESS, _MOST_SUCCESS)
    k = whole_number("k", k)
    check_limit("probes", 2 ** min(k, _MOST_BITS) * prober.n**2, _MOST_PROBES)
    most_sets = prober.n * 2**k
    miss_probability = -math.expm1(math.log(success) / most_sets)  # Of one set: 1 - success^(1 / most_sets).

    found: Sets = []
    candidates: Sets = [(variable,) for variable in range(prober.n)]
    for order in range(1, k + 1):
        level = _interacting(prober, candidates, _backgrounds_needed(order, k, miss_probability))
        found += level
        candidates = _one_larger(level) if order < k else []
    return Linkage(sorted(maximal_sets(found)), prober.evaluations)


def _linked_variable(prober: _Prober, block: list[int]) -> int | None:
    """Try one random change of the block on two random backgrounds, and bisect if its effects differ."""
    first, second, before, after = prober.random_points(4)

    def differs_from_first(other: np.ndarray) -> bool:
        points = []
        for background in (first, other):
            points.append(changed(background, zip(block, before[block])))
            points.append(changed(background, zip(block, after[block])))
        first_before, first_after, other_before, other_after = prober.values(points)
        return _sums_differ_from_zero(np.array([[first_before, -first_after, -other_before, other_after]])).item()

    if not differs_from_first(second):
        return None
    # The effect is as on `first` with `same` leading variables taken from `second`, and is not with `different`.
    same = 0
    different = prober.n
    while different - same > 1:
        middle = (same + different) // 2
        if differs_from_first(np.concatenate([second[:middle], first[middle:]])):
            different = middle
        else:
            same = middle
    return same


def _grow_blocks(prober: _Prober, patience: float) -> Sets:
    """Each block grows, in the turn of its first variable, until `patience` tries in a row find nothing."""
    block_of = {variable: [variable] for variable in range(prober.n)}
    for variable in range(prober.n):
        block = block_of[variable]
        misses = 0
        while misses < patience and block[0] == variable:
            linked = _linked_variable(prober, block)
            if linked is None or linked in block:
                misses += 1
                continue
            block = sorted(block + block_of[linked])
            for member in block:
                block_of[member] = block
            misses = 0
    return sorted({tuple(block) for block in block_of.values()})


def _with_best_block(prober: _Prober, point: np.ndarray, block: tuple[int, ...], sizes: list[int]) -> np.ndarray:
    """The point with the block in the best of all its assignments."""
    best = point
    (best_value,) = prober.values([point])
    assignments = product(*(range(sizes[variable]) for variable in block))
    while batch := list(islice(assignments, _SETS_PER_BATCH)):
        points = [changed(point, zip(block, states)) for states in batch]
        values = prober.values(points)
        if max(values) > best_value:
            best_value = max(values)
            best = points[values.index(best_value)]
    return best


def _optimum(prober: _Prober, blocks: Sets, sizes: list[int]) -> np.ndarray:
    """The blocks do not interact, so each in turn can be set to its best."""
    (point,) = prober.random_points(1)
    for block in blocks:
        point = _with_best_block(prober, point, block, sizes)
    return point


def separable_blocks(
    function: UserFunction,
    n: int | None = None,
    cardinalities: Cardinalities = None,
    *,
    k: int,
    success: float = 0.99,
    seed: int | None = None,
    vectorized: bool = False,
) -> Separation:
    """Streeter's method (theorem 9): the blocks and the maximum of a separable function, in O(2^k n ln n) evaluations.

    Where a change within a block has different effects on two backgrounds, bisection between them finds a variable
    that belongs to the block. Then each block's assignments are all tried.

    Parameters
    ----------
    function : callable, ADF or pgmpy model
        A sum of terms over disjoint sets of variables.
    n : int, optional
        The number of variables of a callable.
    cardinalities : int or list of int, optional
        The number of states of each variable of a callable. They are bits unless told.
    k : int
        The most variables in one block.
    success : float
        The probability aimed at, of finding every block whole, and so the maximum.
    seed : int, optional
        The same seed gives the same probes.
    vectorized : bool
        Whether the callable takes an array with a row for each of many points.

    Returns
    -------
    Separation
        The `sets`, by position; the best point `x`, as state indices, and its `value`; and the `evaluations` spent on
        both. `x` and `value` are None if a block has more than `k` variables and more than 4,096 assignments.

    Raises
    ------
    InputError
        If a probed point is forbidden, or it would take more than 10^8 probes.

    Examples
    --------
    >>> import pgeda
    >>> found = pgeda.separable_blocks(lambda x: x[0] * x[2] + x[1] * (1 - x[3]), 4, k=2, seed=1)
    >>> found.sets, found.x.tolist(), found.value
    ([(0, 2), (1, 3)], [1, 1, 1, 0], 2.0)
    """
    objective = as_function(function, n, cardinalities, vectorized)
    prober = _Prober(objective, random_generator(seed))
    success = real_number("success", success, _LEAST_SUCCESS, _MOST_SUCCESS)
    most_states = float(objective.variables.cardinalities.max())
    block_states = most_states ** min(whole_number("k", k), _MOST_VARIABLES)
    patience = block_states * math.log(prober.n / (1 - success))
    check_limit("probes", patience * prober.n, _MOST_PROBES)
    blocks = _grow_blocks(prober, patience)

    sizes = objective.variables.cardinalities.tolist()
    oversized = (block for block in blocks if len(block) > k)
    if any(math.prod(sizes[variable] for variable in block) > _MOST_UNFORESEEN_ASSIGNMENTS for block in oversized):
        return Separation(blocks, prober.evaluations, None, None)
    best = _optimum(prober, blocks, sizes)
    (value,) = prober.values([best])
    return Separation(blocks, prober.evaluations, best.astype(np.int64), value)
