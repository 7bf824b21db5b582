"""Random instances: spin glasses, NK landscapes, and any function in a random order."""

from __future__ import annotations

import numpy as np

from pgeda._core.checks import one_of, random_generator, whole_number
from pgeda.interop.coerce import Model, as_adf
from pgeda.models.adf import ADF
from pgeda.models.variables import Variables
from pgeda.problems.building import added, binary_function, block_scopes, check_tables, checked_size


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
    n = checked_size(side**2)
    bonds = _grid_bonds(side, torus)
    strengths = random_generator(seed).normal(size=(len(bonds) + n, 1))
    if couplings == "pm1":
        strengths = np.sign(strengths)
    of_bonds, of_spins = np.split(strengths, [len(bonds)])
    function = binary_function(n, bonds, of_bonds * [1, -1, -1, 1])
    if field:
        function = added(function, binary_function(n, block_scopes(n, 1), of_spins * [-1, 1]))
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
    n = checked_size(n, least=k)
    check_tables(n, k)
    rng = random_generator(seed)
    steps = np.arange(k) if adjacent else _random_steps(n, k, rng)
    scopes = (np.arange(n)[:, None] + steps) % n
    return binary_function(n, scopes, rng.random((n, 2**k)))


def _random_steps(n: int, k: int, rng: np.random.Generator) -> np.ndarray:
    """n rows, each of 0 and then k - 1 distinct numbers from 1 to n - 1, by Floyd's way to draw a subset."""
    steps = np.zeros((n, k), np.int64)
    for column in range(1, k):
        largest = n - k + column
        drawn = rng.integers(1, largest + 1, n)
        is_taken = (steps[:, :column] == drawn[:, None]).any(axis=1)
        steps[:, column] = np.where(is_taken, largest, drawn)
    return steps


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
