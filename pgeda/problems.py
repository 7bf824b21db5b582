"""The test functions of the two papers, as ADFs.

Equation and example numbers are those of Muehlenbein's paper on the convergence of EDAs.
"""

import numpy as np
from numpy.typing import ArrayLike

from pgeda._core.checks import one_of, random_generator, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_TABLE_ENTRIES, MAX_VARIABLES, check_limit
from pgeda.interop.coerce import Model, as_adf
from pgeda.interop.quadratic import maxcut
from pgeda.models.adf import ADF
from pgeda.models.tables import Indicator
from pgeda.models.terms import binary_terms, join_terms
from pgeda.models.variables import Variables

__all__ = [
    "example1",
    "example2",
    "example3",
    "example4",
    "ising",
    "iso",
    "loop",
    "maxcut",
    "nk",
    "onemax",
    "parity",
    "shuffled",
    "trap",
]

# A block of so many bits is far past the limit already, and 2^k of a huge k would take long to compute.
_MOST_BITS_COUNTED = 99


def _checked_size(n: int, least: int = 1) -> int:
    check_limit("variables", whole_number("n", n, least), MAX_VARIABLES)
    return int(n)


def _check_tables(count: int, k: int) -> None:
    check_limit("entries in the tables", count * 2 ** min(k, _MOST_BITS_COUNTED), MAX_TABLE_ENTRIES)


def _ones(k: int) -> np.ndarray:
    """The number of ones in each assignment of k bits."""
    return np.bitwise_count(np.arange(2**k)).astype(np.int64)


def _blocks(n: int, k: int, overlap: int = 0) -> np.ndarray:
    """Scopes of k consecutive bits that fill n, as rows."""
    step = whole_number("k", k) - whole_number("overlap", overlap, 0)
    if step < 1 or _checked_size(n) < k or (n - k) % step:
        raise InputError(f"n = {n} is not filled by blocks of {k} that overlap by {overlap}")
    _check_tables((n - overlap) // step, k)
    starts = np.arange(0, n - k + 1, step)
    return starts[:, None] + np.arange(k)


def _binary(n: int, scopes: np.ndarray, tables: ArrayLike, optimum: float | None = None) -> ADF:
    """A function of n bits, from the arguments of `binary_terms`."""
    variables = Variables.of_size(n)
    function = ADF.from_terms(variables, binary_terms(variables.cardinalities, scopes, tables))
    function.optimum = None if optimum is None else float(optimum)
    return function


def _sum(first: ADF, second: ADF) -> ADF:
    return ADF.from_terms(first.variables, join_terms(first.terms, second.terms))


def onemax(n: int) -> ADF:
    """The number of ones.

    Parameters
    ----------
    n : int
        The number of bits.

    Returns
    -------
    ADF
        Its optimum is n.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.problems.onemax(4)([1, 0, 1, 1])
    3.0
    """
    return _binary(n, _blocks(n, 1), [0.0, 1.0], optimum=n)


def trap(n: int, k: int = 5, *, overlap: int = 0, shuffle: bool = False, seed: int = 0) -> ADF:
    """Deceptive blocks of k bits, each worth k with k ones and k - 1 - u with u < k ones.

    Parameters
    ----------
    n : int
        The number of bits, which the blocks must fill.
    k : int
        The bits in a block.
    overlap : int
        The bits that neighbouring blocks share.
    shuffle : bool
        Whether a block's bits lie at random positions.
    seed : int
        Chooses those positions.

    Returns
    -------
    ADF
        Its optimum is all ones.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.trap(5)
    >>> f([0, 0, 0, 0, 0]), f([1, 1, 1, 1, 0]), f([1, 1, 1, 1, 1])
    (4.0, 0.0, 5.0)
    """
    scopes = _blocks(n, k, overlap)
    if shuffle:
        scopes = random_generator(seed).permutation(n)[scopes]
    ones = _ones(k)
    table = np.where(ones == k, k, k - 1 - ones)
    return _binary(n, scopes, table, optimum=k * len(scopes))


def parity(n: int, k: int = 3) -> ADF:
    """Blocks of k bits, each worth 1 if it has an odd number of ones. For k > 2, no two bits are dependent.

    Parameters
    ----------
    n : int
        The number of bits, a multiple of k.
    k : int
        The bits in a block.

    Returns
    -------
    ADF
        Its optimum is n / k.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.problems.parity(6)([1, 0, 0, 1, 1, 0])
    1.0
    """
    scopes = _blocks(n, k)
    return _binary(n, scopes, _ones(k) % 2, optimum=n // k)


def iso(n: int) -> ADF:
    """A chain of m = (n - 1) / 2 triples whose optimum, all ones, is far from the runner-up, all zeros.

    Parameters
    ----------
    n : int
        The number of bits, which is odd.

    Returns
    -------
    ADF
        Its optimum is m (m - 1) + 1.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.iso(7)
    >>> f([1] * 7), f([0] * 7)
    (7.0, 6.0)
    """
    scopes = _blocks(n, 3, overlap=1)
    m = len(scopes)
    by_ones = np.tile([m, 0, 0, m - 1], (m, 1))
    by_ones[-1] = [0, 0, 0, m]
    return _binary(n, scopes, by_ones[:, _ones(3)], optimum=m * (m - 1) + 1)


def ising(side: int, seed: int = 0, *, couplings: str = "gaussian", field: bool = False, torus: bool = False) -> ADF:
    """A spin glass: the sum of J s s' over the bonds of a square grid, for spins s = 2x - 1.

    Parameters
    ----------
    side : int
        The grid has side x side spins.
    seed : int
        Chooses each J and h.
    couplings : {"gaussian", "pm1"}
        Whether each J and h is standard normal, or -1 or +1.
    field : bool
        Whether to add h s for each spin.
    torus : bool
        Whether opposite edges of the grid are joined. The side must then be at least 3.

    Returns
    -------
    ADF
        Its variables run along the rows of its `grid`.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.ising(7)
    >>> f.n, len(f.edges())
    (49, 84)
    """
    one_of("couplings", couplings, ["gaussian", "pm1"])
    side = whole_number("side", side, 3 if torus else 1)
    n = _checked_size(side**2)
    bonds = _grid_bonds(side, torus)
    strengths = random_generator(seed).normal(size=(len(bonds) + n, 1))
    if couplings == "pm1":
        strengths = np.sign(strengths)
    of_bonds, of_spins = np.split(strengths, [len(bonds)])
    function = _binary(n, bonds, of_bonds * [1, -1, -1, 1])
    if field:
        function = _sum(function, _binary(n, _blocks(n, 1), of_spins * [-1, 1]))
    function.grid = (side, side)
    return function


def _grid_bonds(side: int, torus: bool) -> np.ndarray:
    """Each cell in turn with its neighbour to the right, and with the one below."""
    cell = np.arange(side * side).reshape(side, side)
    right = np.roll(cell, -1, axis=1)
    below = np.roll(cell, -1, axis=0)
    reach = side if torus else side - 1
    across = np.stack([cell, right], axis=-1)[:, :reach]
    down = np.stack([cell, below], axis=-1)[:reach]
    bonds = np.concatenate([across.reshape(-1, 2), down.reshape(-1, 2)])
    return bonds[np.argsort(bonds[:, 0], kind="stable")]


def nk(n: int, k: int = 3, seed: int = 0, *, adjacent: bool = False) -> ADF:
    """Kauffman's function: term i covers bit i and k - 1 others, with entries uniform on [0, 1).

    Parameters
    ----------
    n : int
        The number of bits, and of terms.
    k : int
        The bits in a term, its own included.
    seed : int
        Chooses the scopes and the entries.
    adjacent : bool
        Whether the others are the next ones round a ring, and not random.

    Returns
    -------
    ADF
        Its optimum is not known.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.problems.nk(4, 2, adjacent=True).scopes
    [(0, 1), (1, 2), (2, 3), (3, 0)]
    """
    k = whole_number("k", k)
    n = _checked_size(n, least=k)
    _check_tables(n, k)
    rng = random_generator(seed)
    steps = np.arange(k) if adjacent else _random_steps(n, k, rng)
    scopes = (np.arange(n)[:, None] + steps) % n
    return _binary(n, scopes, rng.random((n, 2**k)))


def _random_steps(n: int, k: int, rng: np.random.Generator) -> np.ndarray:
    """n rows, each of 0 and then k - 1 distinct numbers from 1 to n - 1, by Floyd's way to draw a subset."""
    steps = np.zeros((n, k), np.int64)
    for column in range(1, k):
        largest = n - k + column
        drawn = rng.integers(1, largest + 1, n)
        is_taken = (steps[:, :column] == drawn[:, None]).any(axis=1)
        steps[:, column] = np.where(is_taken, largest, drawn)
    return steps


def loop(seed: int = 0) -> ADF:
    """Four bits in a ring with Gaussian tables: the function that equations 16 and 17 factorize.

    Parameters
    ----------
    seed : int
        Chooses the tables.

    Returns
    -------
    ADF
        It has a term for each pair of neighbours.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.problems.loop().scopes
    [(0, 1), (1, 2), (2, 3), (3, 0)]
    """
    bonds = np.array([[0, 1], [1, 2], [2, 3], [3, 0]])
    return _binary(4, bonds, random_generator(seed).normal(size=(4, 4)))


def _with_product(n: int, linear: list[float], weight: float) -> ADF:
    """The table `linear` for each bit, plus `weight` times the product of all. Both uses have the optimum n + 1."""
    product = ADF([range(_checked_size(n))], [Indicator([1] * n, weight)])
    function = _sum(_binary(n, _blocks(n, 1), linear), product)
    function.optimum = float(n + 1)
    return function


def example1(n: int) -> ADF:
    """The sum of the bits plus their product (equation 18): one term covers all, yet the function is easy.

    Parameters
    ----------
    n : int
        The number of bits.

    Returns
    -------
    ADF
        Its optimum is n + 1.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.problems.example1(3)([1, 1, 1])
    4.0
    """
    return _with_product(n, [0.0, 1.0], 1.0)


def example2(n: int) -> ADF:
    """The number of zeros plus (n + 1) times the product of the bits (equation 20): a needle.

    Parameters
    ----------
    n : int
        The number of bits.

    Returns
    -------
    ADF
        Its optimum is n + 1, at all ones.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.example2(3)
    >>> f([0, 0, 0]), f([1, 1, 0]), f([1, 1, 1])
    (3.0, 1.0, 4.0)
    """
    return _with_product(n, [1.0, 0.0], n + 1.0)


def example3(n: int) -> ADF:
    """The sum of the products of disjoint triples (equation 21).

    Parameters
    ----------
    n : int
        The number of bits, a multiple of 3.

    Returns
    -------
    ADF
        Its optimum is n / 3.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.problems.example3(6)([1, 1, 1, 1, 1, 0])
    1.0
    """
    product = np.where(_ones(3) == 3, 1.0, 0.0)
    return _binary(n, _blocks(n, 3), product, optimum=n // 3)


def example4(seed: int = 0) -> ADF:
    """Gaussian tables on the seven bonds of a 2 x 3 grid.

    Parameters
    ----------
    seed : int
        Chooses the tables.

    Returns
    -------
    ADF
        Its variables run along the rows of its `grid`.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.problems.example4()
    <ADF of 6 variables and 7 terms of up to 2>
    """
    bonds = np.array([[0, 1], [1, 2], [0, 3], [1, 4], [3, 4], [2, 5], [4, 5]])
    function = _binary(6, bonds, random_generator(seed).normal(size=(7, 4)))
    function.grid = (2, 3)
    return function


def shuffled(function: Model, seed: int = 0) -> ADF:
    """The same landscape with the variables, and each one's states, in a random order.

    Parameters
    ----------
    function : ADF or pgmpy model
        The landscape.
    seed : int
        Chooses the orders.

    Returns
    -------
    ADF
        It has the same optimum, at another point.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.shuffled(pgeda.problems.onemax(20))
    >>> f.optimum, f([1] * 20) < f.optimum
    (20.0, True)
    """
    function = as_adf(function)
    rng = random_generator(seed)
    sizes = function.cardinalities
    # Name each variable and state after its new place, and then put them in the order of their names.
    position = rng.permutation(function.n)
    names = [f"x{new}" for new in position]
    states = [rng.permutation(size).tolist() for size in sizes]
    renamed = function.renamed(Variables(sizes, names, states))
    return renamed.aligned(Variables(sizes[np.argsort(position)]))
