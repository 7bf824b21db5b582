"""The test functions of the two papers, as ADFs."""

from typing import Any

import numpy as np

from pgeda._core.checks import one_of, random_generator, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_TABLE_ENTRIES, MAX_VARIABLES, check_limit
from pgeda.interop.coerce import as_adf
from pgeda.models.adf import ADF, Indicator
from pgeda.models.terms import build_terms, join_terms
from pgeda.models.variables import Variables

__all__ = [
    "example1",
    "example2",
    "example3",
    "example4",
    "ising",
    "iso",
    "loop",
    "nk",
    "onemax",
    "parity",
    "shuffled",
    "trap",
]


def _size(n: int, least: int = 1) -> int:
    check_limit("variables", whole_number("n", n, least), MAX_VARIABLES)
    return int(n)


def _ones(k: int, terms: int) -> np.ndarray:
    """The number of ones in each assignment of k bits."""
    check_limit("entries in the tables", terms * 2 ** min(k, 99), MAX_TABLE_ENTRIES)
    return np.bitwise_count(np.arange(2**k)).astype(np.int64)


def _binary(n: int, scopes: np.ndarray, tables: Any, optimum: float | None = None) -> ADF:
    """Terms of one arity: a row of `scopes` each, and a row of `tables` each or one for all."""
    variables, (count, arity) = Variables.of_size(n), scopes.shape
    values = np.broadcast_to(tables, (count, 2**arity)).flatten()
    terms = build_terms(variables.cardinalities, np.full(count, arity), scopes.ravel(), values)
    function = ADF.from_terms(variables, terms)
    function.optimum = None if optimum is None else float(optimum)
    return function


def _blocks(n: int, k: int, overlap: int = 0) -> np.ndarray:
    step = whole_number("k", k) - whole_number("overlap", overlap, 0)
    if step < 1 or _size(n) < k or (n - k) % step:
        raise InputError(f"n = {n} is not filled by blocks of {k} that overlap by {overlap}")
    _ones(k, (n - overlap) // step)
    return np.arange(0, n - k + 1, step)[:, None] + np.arange(k)


def onemax(n: int) -> ADF:
    """The number of ones."""
    return _binary(n, _blocks(n, 1), [0.0, 1.0], n)


def trap(n: int, k: int = 5, *, overlap: int = 0, shuffle: bool = False, seed: int = 0) -> ADF:
    """Blocks of k bits, each worth k with k ones and k - 1 - u with u < k. Neighbours share `overlap` bits."""
    scopes, ones = _blocks(n, k, overlap), _ones(k, 1)
    if shuffle:
        scopes = random_generator(seed).permutation(n)[scopes]
    return _binary(n, scopes, np.where(ones == k, k, k - 1 - ones), k * len(scopes))


def parity(n: int, k: int = 3) -> ADF:
    """Blocks of k bits, each worth 1 if it has an odd number of ones. No two bits are dependent."""
    return _binary(n, _blocks(n, k), _ones(k, 1) % 2, n // k)


def iso(n: int) -> ADF:
    """A chain of m = (n - 1) / 2 triples whose optimum, all ones, is far from the runner-up, all zeros."""
    scopes = _blocks(n, 3, 1)
    m = len(scopes)
    tables = np.tile(np.array([m, 0, 0, m - 1])[_ones(3, m)], (m, 1))
    tables[-1] = np.array([0, 0, 0, m])[_ones(3, 1)]
    return _binary(n, scopes, tables, m * (m - 1) + 1)


def ising(side: int, seed: int = 0, *, couplings: str = "gaussian", field: bool = False, torus: bool = False) -> ADF:
    """The sum of J s s' over the bonds of a square grid, plus h s with `field`, for spins s = 2x - 1.

    `couplings` is "gaussian" or "pm1", which draws each J and h from -1 and +1.
    """
    one_of("couplings", couplings, ["gaussian", "pm1"])
    n, rng = _size(whole_number("side", side, 3 if torus else 1) ** 2), random_generator(seed)
    cell = np.arange(n).reshape(side, side)
    reach = side if torus else side - 1
    across = np.stack([cell, np.roll(cell, -1, 1)], -1)[:, :reach].reshape(-1, 2)
    down = np.stack([cell, np.roll(cell, -1, 0)], -1)[:reach].reshape(-1, 2)
    bonds = np.concatenate([across, down])
    bonds = bonds[np.argsort(bonds[:, 0], kind="stable")]
    strengths = rng.normal(size=(len(bonds) + n, 1))
    strengths = np.sign(strengths) if couplings == "pm1" else strengths
    function = _binary(n, bonds, strengths[: len(bonds)] * [1, -1, -1, 1])
    if field:
        fields = _binary(n, cell.reshape(-1, 1), strengths[len(bonds) :] * [-1, 1])
        function = ADF.from_terms(function.variables, join_terms(function.terms, fields.terms))
    function.grid = (side, side)
    return function


def nk(n: int, k: int = 3, seed: int = 0, *, adjacent: bool = False) -> ADF:
    """Kauffman's function: term i covers bit i and k - 1 others, with entries uniform on [0, 1).

    The others are random, or with `adjacent` the next ones round a ring.
    """
    _ones(whole_number("k", k), _size(n, k))
    rng = random_generator(seed)
    steps = np.tile(np.arange(k), (n, 1))
    for column in range(1, 1 if adjacent else k):  # Floyd's way to draw a subset, for all terms at once
        largest = n - k + column
        drawn = rng.integers(1, largest + 1, n)
        steps[:, column] = np.where((steps[:, :column] == drawn[:, None]).any(axis=1), largest, drawn)
    scopes = (np.arange(n)[:, None] + steps) % n
    return _binary(n, scopes, rng.random((n, 2**k)))


def loop(seed: int = 0) -> ADF:
    """Four bits in a ring with Gaussian tables: the function of equations 16 and 17."""
    tables = random_generator(seed).normal(size=(4, 4))
    return _binary(4, np.array([[0, 1], [1, 2], [2, 3], [3, 0]]), tables)


def _with_product(n: int, linear: list[float], weight: float) -> ADF:
    product = ADF([range(_size(n))], [Indicator([1] * n, weight)])
    function = ADF.from_terms(product.variables, join_terms(_binary(n, _blocks(n, 1), linear).terms, product.terms))
    function.optimum = float(n + 1)
    return function


def example1(n: int) -> ADF:
    """The sum of the bits plus their product: one term covers all, yet the function is easy."""
    return _with_product(n, [0.0, 1.0], 1.0)


def example2(n: int) -> ADF:
    """The number of zeros plus (n + 1) times the product of the bits: a needle."""
    return _with_product(n, [1.0, 0.0], n + 1.0)


def example3(n: int) -> ADF:
    """The sum of the products of disjoint triples."""
    return _binary(n, _blocks(n, 3), _ones(3, 1) == 3, n // 3)


def example4(seed: int = 0) -> ADF:
    """Gaussian tables on the seven bonds of a 2 x 3 grid."""
    bonds = np.array([[0, 1], [1, 2], [0, 3], [1, 4], [3, 4], [2, 5], [4, 5]])
    function = _binary(6, bonds, random_generator(seed).normal(size=(7, 4)))
    function.grid = (2, 3)
    return function


def shuffled(function: Any, seed: int = 0) -> ADF:
    """The same landscape with the variables, and each one's states, in a random order."""
    function, rng = as_adf(function), random_generator(seed)
    position = rng.permutation(function.n)
    sources = [rng.permutation(size).tolist() for size in function.cardinalities]
    renamed = function.renamed(Variables(function.cardinalities, [f"x{new}" for new in position], sources))
    return renamed.aligned(Variables(function.cardinalities[np.argsort(position)]))
