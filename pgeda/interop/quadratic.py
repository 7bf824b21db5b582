"""Quadratic functions of bits as other libraries hold them: matrices, dicts of pairs, dimod models and graphs."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from pgeda._core.checks import real_number
from pgeda._core.errors import InputError
from pgeda._core.pacing import interruptible
from pgeda.models.adf import ADF
from pgeda.models.frames import is_frame
from pgeda.models.terms import binary_terms, join_terms
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import networkx as nx

Entry = tuple[Hashable, Hashable, float]

_BITS = [0, 1]
_SPINS = [-1, 1]


def _variables(labels: list[Hashable], states: list[int]) -> Variables:
    """Labels that are all whole numbers are sorted, so that for 0 to n - 1 each is its own position."""
    if not labels:
        raise InputError("there must be at least one variable")
    if all(isinstance(label, Integral) for label in labels):
        labels = [*sorted(map(int, labels))]  # type: ignore[arg-type]
    return Variables([2] * len(labels), labels, None if states == _BITS else [states] * len(labels))


def _arrays(variables: Variables, entries: Iterable[Entry]) -> tuple[np.ndarray, np.ndarray]:
    """The positions of each entry's two variables, and its weight."""
    pairs = []
    weights = []
    for first, second, weight in interruptible(entries):
        pairs.append((variables.index(first), variables.index(second)))
        weights.append(real_number(f"the weight of ({first!r}, {second!r})", weight))
    return np.array(pairs, np.int64).reshape(-1, 2), np.array(weights)


def quadratic_function(
    variables: Variables, pairs: np.ndarray, weights: np.ndarray, diagonal: Sequence[float], pair: Sequence[float]
) -> ADF:
    """A term for each entry: its weight times the table `pair`, or on the diagonal times the table `diagonal`."""
    is_single = pairs[:, 0] == pairs[:, 1]
    singles = binary_terms(variables.cardinalities, pairs[is_single, :1], np.outer(weights[is_single], diagonal))
    others = binary_terms(variables.cardinalities, pairs[~is_single], np.outer(weights[~is_single], pair))
    return ADF.from_terms(variables, join_terms(singles, others))


def _products(variables: Variables, pairs: np.ndarray, weights: np.ndarray, offset: float) -> ADF:
    values = _BITS if variables.given_states is None else _SPINS
    products = [first * second for first in values for second in values]
    function = quadratic_function(variables, pairs, weights, values, products)
    return ADF.from_terms(variables, function.terms._replace(constant=real_number("the offset", offset)))


def _from_dimod(model: Any, offset: float) -> ADF:
    kind = getattr(getattr(model, "vartype", None), "name", None)
    if kind not in ("BINARY", "SPIN"):
        raise InputError(f"from_qubo takes dimod's BinaryQuadraticModel, not its {type(model).__name__}")
    variables = _variables(list(model.variables), _BITS if kind == "BINARY" else _SPINS)
    entries = [(label, label, weight) for label, weight in model.linear.items()]
    entries += [(first, second, weight) for (first, second), weight in model.quadratic.items()]
    return _products(variables, *_arrays(variables, entries), offset + model.offset)


def _from_pairs(weights: Mapping[Any, float], offset: float) -> ADF:
    for key in weights:
        if not isinstance(key, tuple) or len(key) != 2:
            raise InputError(f"each key must be a pair of variables, such as ('a', 'a') for one alone, not {key!r}")
    variables = _variables(list(dict.fromkeys(label for pair in weights for label in pair)), _BITS)
    entries = [(first, second, weight) for (first, second), weight in weights.items()]
    return _products(variables, *_arrays(variables, entries), offset)


def _from_matrix(matrix: Any, offset: float) -> ADF:
    from scipy import sparse

    names = None
    if is_frame(matrix):
        names = list(matrix.columns)
        if set(matrix.index) == set(names):
            matrix = matrix.loc[names]
        elif list(matrix.index) != list(range(len(matrix))):
            raise InputError("the rows and the columns of the table must have the same labels")
    try:
        entries = sparse.coo_array(matrix if sparse.issparse(matrix) else np.asarray(matrix, float), dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"from_qubo takes a matrix of numbers, a dict of pairs or a dimod model: {error}") from None
    if entries.ndim != 2 or entries.shape[0] != entries.shape[1]:
        raise InputError(f"the matrix must be square, but has the shape {entries.shape}")
    if not np.isfinite(entries.data).all():
        position = np.isfinite(entries.data).argmin()
        raise InputError(f"the entry ({entries.row[position]}, {entries.col[position]}) is {entries.data[position]}")
    folded = sparse.coo_array(sparse.triu(entries) + sparse.tril(entries, -1).T)
    variables = Variables(Variables.of_size(entries.shape[0]).cardinalities, names)
    return _products(variables, np.column_stack([folded.row, folded.col]), folded.data, offset)


def from_qubo(q: Any, offset: float = 0.0) -> ADF:
    """The function x'Qx + offset of some bits. A QUBO asks for its minimum, so pass it to `minimize`.

    Parameters
    ----------
    q : matrix, dict or dimod.BinaryQuadraticModel
        A matrix may be dense, sparse or a DataFrame with labels. A dict maps pairs of labels to weights. In both,
        (i, j) and (j, i) add up. A dimod model keeps its labels and its offset, and one of spins has the states -1, 1.
    offset : float
        Added to every value.

    Returns
    -------
    ADF
        Its values are the energies. Labels that are all whole numbers stand in rising order.

    Examples
    --------
    >>> import pgeda
    >>> result = pgeda.minimize(pgeda.from_qubo({("a", "a"): -1, ("b", "b"): -2, ("a", "b"): 4}))
    >>> result.value, result.assignment
    (-2.0, {'a': 0, 'b': 1})
    """
    if type(q).__module__.startswith("dimod."):
        return _from_dimod(q, offset)
    if isinstance(q, Mapping):
        return _from_pairs(q, offset)
    return _from_matrix(q, offset)


def maxcut(graph: nx.Graph, weight: str | None = "weight") -> ADF:
    """The weight of the edges between the nodes in state 0 and those in state 1.

    Parameters
    ----------
    graph : networkx graph
        Its nodes name the variables. Parallel and opposite edges add up.
    weight : str or None
        The edges' attribute. An edge without it weighs 1.

    Returns
    -------
    ADF
        A bit for each node, and a term for each edge.

    Examples
    --------
    >>> import networkx as nx, pgeda
    >>> pgeda.maximize(pgeda.problems.maxcut(nx.petersen_graph())).value
    12.0
    """
    if not hasattr(graph, "edges") or not hasattr(graph, "nodes"):
        raise TypeError(f"maxcut takes a networkx graph, not {graph!r}; read_problem reads a file")
    variables = _variables(list(graph.nodes), _BITS)
    edges = graph.edges(data=weight, default=1) if weight else [(first, second, 1) for first, second in graph.edges()]
    return quadratic_function(variables, *_arrays(variables, edges), diagonal=[0, 0], pair=[0, 1, 1, 0])
