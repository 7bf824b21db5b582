"""The published ways to find a function's structure by probing (section 7.3 of Mühlenbein's paper)."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, compress
from typing import Any

import numpy as np

from pgeda._core.checks import real_number, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import check_limit
from pgeda._core.sets import maximal_sets
from pgeda.inference.exact.enumeration import Enumeration
from pgeda.interop.functions import BlackBox, as_function
from pgeda.learning.functions.polynomial import subsets_of
from pgeda.models.adf import ADF, as_table
from pgeda.models.cache import ValueCache, key_of
from pgeda.models.variables import changed, random_points

_MOST_PROBES = 10**8
_SETS_PER_BATCH = 1024


@dataclass(frozen=True)
class Linkage:
    """Sets of variables, by position, and the evaluations spent to find them."""

    sets: list[tuple[int, ...]]
    evaluations: int


class _Probe:
    """The values of points, of which each is evaluated only once."""

    def __init__(self, objective: ADF | BlackBox) -> None:
        self.objective = objective
        self.cache = ValueCache()

    def __call__(self, points: list[np.ndarray]) -> list[float]:
        keys = [key_of(point) for point in points]
        unknown = self.cache.unknown(keys, points)
        if unknown:
            values = self.objective.evaluate(np.array(list(unknown.values())).T)
            self.cache.update(zip(unknown, values.tolist()))
        return [self.cache[key] for key in keys]


def _require_bits(objective: ADF | BlackBox, method: str) -> None:
    if (objective.variables.cardinalities != 2).any():
        raise InputError(f"{method} needs binary variables; pgeda.discover takes any")


def _require_finite(values: Any) -> None:
    if np.min(values) == -np.inf:
        raise InputError("the function forbids some points, so its differences are undefined")


def walsh_transform(values: np.ndarray) -> np.ndarray:
    """Entry s is the mean over x of values[x] * (-1) ** (the number of bits set in both s and x)."""
    coefficients = np.array(values, np.float64).ravel()
    for level in range(len(coefficients).bit_length() - 1):
        halves = coefficients.reshape(2**level, 2, -1) / 2
        coefficients = np.stack([halves[:, 0] + halves[:, 1], halves[:, 0] - halves[:, 1]], axis=1).ravel()
    return coefficients


def walsh_coefficients(
    function: Any, n: int | None = None, *, vectorized: bool = False
) -> dict[tuple[int, ...], float]:
    """The nonzero w_S of f(x) = sum of w_S * prod over i in S of (-1) ** x_i.

    An ADF is transformed term by term, at any size. A callable is enumerated, up to n = 22.
    """
    objective = as_function(function, n, None, vectorized)
    _require_bits(objective, "the Walsh transform")
    totals: dict[tuple[int, ...], float] = defaultdict(float)
    if isinstance(objective, BlackBox):
        check_limit("variables of a callable", n := len(objective.variables), 22)
        terms = [(tuple(range(n)), Enumeration(function, n, vectorized=vectorized).values)]
    else:
        terms, totals[()] = list(objective), objective.terms.constant
    sizes: dict[tuple[int, ...], float] = defaultdict(float)
    for scope, table in terms:
        check_limit("variables of one term", len(scope), 22)
        _require_finite(values := table if isinstance(objective, BlackBox) else as_table(table, [2] * len(scope)))
        coefficients, rounding = walsh_transform(values), 8 * math.ulp(np.abs(values).max())
        for index in np.flatnonzero(np.abs(coefficients) > rounding).tolist():
            members = tuple(sorted(v for axis, v in enumerate(reversed(scope)) if index >> axis & 1))
            totals[members] += float(coefficients[index])
            sizes[members] += rounding
    return {
        key: totals[key] for key in sorted(totals, key=lambda key: (len(key), key)) if abs(totals[key]) > sizes[key]
    }


def _differs_from_zero(signed_values: list[float]) -> bool:
    _require_finite([-abs(value) for value in signed_values])
    return abs(math.fsum(signed_values)) > 16 * len(signed_values) * math.ulp(max(map(abs, signed_values)) + 1.0)


def detect_linkage(
    function: Any,
    n: int | None = None,
    *,
    k: int,
    success: float = 0.99,
    seed: int | None = None,
    vectorized: bool = False,
) -> Linkage:
    """DETECT-LINKAGE (theorem 8): the largest sets of bits that interact, for terms of at most `k` bits.

    An order-j probe is the alternating sum of f over the flips of j bits on a random background. With at most
    n terms, all sets are found with probability `success`. It takes O(2^k n^2 ln n) evaluations.
    """
    objective, rng = as_function(function, n, None, vectorized), np.random.default_rng(seed)
    probe = _Probe(objective)
    _require_bits(objective, "DETECT-LINKAGE")
    n, success = len(objective.variables), real_number("success", success, 1e-9, 1 - 1e-12)
    check_limit("probes", 2 ** min(whole_number("k", k), 99) * n**2, _MOST_PROBES)
    miss = -math.expm1(math.log(success) / (n * 2**k))

    def interacting(candidates: list[tuple[int, ...]], order: int) -> list[tuple[int, ...]]:
        found: list[tuple[int, ...]] = []
        for _ in range(1 if order == k else math.ceil(math.log(miss) / math.log1p(-(2.0 ** (order - k))))):
            (background,), hits = random_points(objective.variables, 1, rng), list[bool]()
            signs = [(-1) ** index.bit_count() for index in range(2**order)]
            for first in range(0, len(candidates), _SETS_PER_BATCH):
                flips = [
                    tuple((v, 1 - background[v]) for v in members)
                    for members in candidates[first : first + _SETS_PER_BATCH]
                ]
                values = probe([changed(background, subset) for changes in flips for subset in subsets_of(changes)])
                hits += map(_differs_from_zero, (np.reshape(values, (len(flips), -1)) * signs).tolist())
            found += compress(candidates, hits)
            candidates = [members for members, hit in zip(candidates, hits) if not hit]
        return sorted(found)

    def steps() -> list[tuple[int, ...]]:
        level = interacting([(variable,) for variable in range(n)], 1)
        found = list(level)
        for order in range(2, k + 1):  # A set can interact only if all its subsets do.
            known, endings = set(level), defaultdict(list)
            for members in level:
                endings[members[:-1]].append(members[-1])
            joined = [(*start, *pair) for start, ends in endings.items() for pair in combinations(ends, 2)]
            level = interacting([s for s in joined if known.issuperset(combinations(s, order - 1))], order)
            found += level
        return sorted(maximal_sets(found))

    return Linkage(steps(), len(probe.cache))


def separable_blocks(
    function: Any,
    n: int | None = None,
    cardinalities: Any = None,
    *,
    k: int,
    success: float = 0.99,
    seed: int | None = None,
    vectorized: bool = False,
) -> Linkage:
    """Streeter's method (theorem 9): the blocks of a function that is a sum over disjoint sets of at most `k`.

    Where a change within a block has different effects on two backgrounds, bisection between them finds a variable
    that belongs to the block. It takes O(2^k n ln n) evaluations.
    """
    objective, rng = as_function(function, n, cardinalities, vectorized), np.random.default_rng(seed)
    probe = _Probe(objective)
    variables, success = objective.variables, real_number("success", success, 1e-9, 1 - 1e-12)
    patience = float(variables.cardinalities.max()) ** min(whole_number("k", k), 60) * math.log(
        len(variables) / (1 - success)
    )
    check_limit("probes", patience * len(variables), _MOST_PROBES)

    def effects_differ(block: list[int], settings: list[np.ndarray], first: np.ndarray, second: np.ndarray) -> bool:
        values = probe(
            [changed(around, zip(block, setting[block])) for around in (first, second) for setting in settings]
        )
        return _differs_from_zero([values[0], -values[1], -values[2], values[3]])

    def steps() -> list[tuple[int, ...]]:
        block_of = {variable: [variable] for variable in range(len(variables))}
        for variable in range(len(variables)):
            block, misses = block_of[variable], 0
            while misses < patience and block[0] == variable:
                first, second, *settings = random_points(variables, 4, rng)
                misses += 1
                if not effects_differ(block, settings, first, second):
                    continue
                same, different = 0, len(variables)
                while different - same > 1:
                    middle = (same + different) // 2
                    between = np.concatenate([second[:middle], first[middle:]])
                    differs = effects_differ(block, settings, first, between)
                    same, different = (same, middle) if differs else (middle, different)
                if same not in block:
                    block, misses = sorted(block + block_of[same]), 0
                    block_of |= dict.fromkeys(block, block)
        return sorted({tuple(block) for block in block_of.values()})

    return Linkage(steps(), len(probe.cache))
