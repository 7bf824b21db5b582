"""A model's structure against a function's: table 2 of Mühlenbein's paper, and the linkage groups of Lima's slides."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np

from pgeda._core.sets import SetIndex, maximal_sets, most_overlapping_first
from pgeda.analysis.truth import Edges, Scopes, Truth, as_compared, flat_and_truth, model_edges, noted_fill_in
from pgeda.interop.coerce import Model, as_adf, as_model
from pgeda.interop.structures import Structure, as_structure, lists_arcs
from pgeda.learning.counts.information import information_matrix
from pgeda.learning.counts.sample import Sample
from pgeda.models.adf import ADF
from pgeda.models.frames import encode_as
from pgeda.models.network import Network
from pgeda.models.variables import Variables
from pgeda.search.history import Generation
from pgeda.theory.sets import Factorization
from pgeda.theory.verification import Verification

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Accuracy:
    """How well a model's structure matches a function's.

    Edges are a network's arcs without direction, or the pairs that share a factor. A block is a largest scope of the
    function. A true network has its families as scopes, and its arcs as edges if the model is a network too.

    Attributes
    ----------
    correct_edges : int
        The model's edges that the function has too.
    total_edges : int
        All of the model's edges.
    missed_edges : int
        The function's edges that the model lacks.
    spurious_edges : int
        The model's edges that the function lacks, but for fill-in.
    precision : float
        The share of the model's edges, without fill-in, that are correct, or NaN if it has none.
    recall : float
        The share of the function's edges that the model has, or NaN if there are none.
    rip_violations : int
        Of the running intersection property. They are the nodes whose parents lie within no other family that can
        come before; in a factor graph, the factors whose separator lies in no earlier one.
    correct_groups : float
        The share of the blocks that are exactly a family or a factor, but for fill-in.
    spurious_groups : float
        The share of the blocks that are not, but with outsiders added are one.
    all_groups : float
        The sum of these two shares.
    spurious_size : float
        The mean number of outsiders in a spurious group.
    hamming_distance : int or None
        The structural Hamming distance between the equivalence classes of two networks: the number of pairs that
        their CPDAGs join differently. It is None unless both sides have directions.
    fill_in_edges : int or None
        For a factorization, or the network of `verify` or FDA, the edges that it adds on purpose. Otherwise it is None.

    Examples
    --------
    >>> import pgeda
    >>> accuracy = pgeda.structure_accuracy(pgeda.problems.trap(10, k=10), pgeda.problems.trap(10, k=5))
    >>> accuracy.correct_edges, accuracy.spurious_edges, accuracy.spurious_groups, accuracy.spurious_size
    (20, 25, 1.0, 5.0)
    """

    correct_edges: int
    total_edges: int
    missed_edges: int
    spurious_edges: int
    precision: float
    recall: float
    rip_violations: int
    correct_groups: float
    spurious_groups: float
    all_groups: float
    spurious_size: float
    hamming_distance: int | None = None
    fill_in_edges: int | None = None


def _network_violations(network: Network) -> int:
    # Parents lie within an earlier family exactly if they lie within the family of the last of them.
    families = [{*parents, child} for child, parents in enumerate(network.parents)]
    violations = 0
    for parents in network.parents:
        if parents and not any(families[parent].issuperset(parents) for parent in parents):
            violations += 1
    return violations


def _factor_violations(scopes: Scopes) -> int:
    earlier = SetIndex()
    covered: set[int] = set()
    violations = 0
    for scope in most_overlapping_first(scopes):
        separator = [variable for variable in scope if variable in covered]
        if not earlier.covers(separator):
            violations += 1
        earlier.add(scope)
        covered.update(scope)
    return violations


def _groups_and_violations(flat: ADF | Network, variables: Variables) -> tuple[dict[int, list[set[int]]], int]:
    """The linkage groups of each variable, as positions in `variables`, and the model's violations of the RIP.

    In the slides the child is in the block, and the rest of the block is among its parents. So a family is a group
    of its child alone, while a factor is a group of each of its variables.
    """
    position = flat.variables.positions_in(variables)
    groups_of = defaultdict(list)
    if isinstance(flat, Network):
        for child, parents in enumerate(flat.parents):
            groups_of[position[child]].append({position[variable] for variable in (*parents, child)})
        return groups_of, _network_violations(flat)

    scopes = maximal_sets(flat.scopes)
    for scope in scopes:
        group = {position[variable] for variable in scope}
        for variable in group:
            groups_of[variable].append(group)
    return groups_of, _factor_violations(scopes)


def _outsiders(blocks: Scopes, groups_of: dict[int, list[set[int]]], fill_in: Edges) -> list[int]:
    """For each block that lies in a group, the fewest other variables in such a group that are not there as fill-in."""
    outsiders = []
    for block in blocks:
        counts = [
            sum((min(variable, other), max(variable, other)) not in fill_in for other in group.difference(block))
            for variable in block
            for group in groups_of[variable]
            if group.issuperset(block)
        ]
        if counts:
            outsiders.append(min(counts))
    return outsiders


def _accuracy(flat: ADF | Network, truth: Truth, fill_in: Edges | None = None) -> Accuracy:
    variables = truth.variables
    blocks = truth.blocks
    true_edges = truth.edges_for(flat)
    edges = model_edges(flat, variables)
    correct_edges = len(edges & true_edges)
    filled = len((edges - true_edges) & (fill_in or set()))
    judged = len(edges) - filled
    groups_of, violations = _groups_and_violations(flat, variables)
    outsiders = _outsiders(blocks, groups_of, fill_in or set())
    spurious_sizes = [count for count in outsiders if count > 0]
    correct_groups = outsiders.count(0) / len(blocks) if blocks else math.nan
    spurious_groups = len(spurious_sizes) / len(blocks) if blocks else math.nan
    return Accuracy(
        correct_edges=correct_edges,
        total_edges=len(edges),
        missed_edges=len(true_edges) - correct_edges,
        spurious_edges=judged - correct_edges,
        precision=correct_edges / judged if judged else math.nan,
        recall=correct_edges / len(true_edges) if true_edges else math.nan,
        rip_violations=violations,
        correct_groups=correct_groups,
        spurious_groups=spurious_groups,
        all_groups=correct_groups + spurious_groups,
        spurious_size=sum(spurious_sizes) / len(spurious_sizes) if spurious_sizes else 0.0,
        hamming_distance=truth.distance_to(flat),
        fill_in_edges=None if fill_in is None else filled,
    )


def accuracy_measure(f: Structure) -> Callable[[Structure], Accuracy]:
    """`structure_accuracy` for many models, with the structure of `f` worked out once if it names all variables."""
    if lists_arcs(f):
        return lambda model: structure_accuracy(model, f)
    truth = Truth(f)
    variables = truth.variables
    return lambda model: _accuracy(as_structure(model, variables.names), truth, noted_fill_in(model, variables))


def measured_fields(accuracy: Accuracy) -> dict[str, float]:
    """The fields that apply to the two kinds of structure compared."""
    return {name: value for name, value in asdict(accuracy).items() if value is not None}


def structure_accuracy(model: Structure | Factorization | Verification, f: Structure) -> Accuracy:
    """Compare the structure of a model with the true one.

    Two networks are compared by their skeletons and their equivalence classes. A factor graph is compared with a true
    network's moral graph.

    Parameters
    ----------
    model : pgmpy model, ADF, DAG, Factorization or Verification
        A network, a factor graph or a function, with the variables of `f`. A DAG needs no probabilities: it is a
        networkx or pgmpy graph, a list of (parent, child), or a model string such as "[a][b|a][c|a:b]".
    f : pgmpy model, ADF or DAG
        The true structure.

    Returns
    -------
    Accuracy
        The correct, missed and spurious edges and linkage groups, and the structural Hamming distance.

    Raises
    ------
    InputError
        If the arcs form a cycle, or the variables differ. A list of arcs may leave out those that have no arc.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.trap(10)
    >>> network = pgeda.learn_bayesian_network(pgeda.sample(f, 5000, seed=1))
    >>> accuracy = pgeda.structure_accuracy(network, f)
    >>> accuracy.recall, accuracy.spurious_edges
    (1.0, 0)
    >>> chain = [("a", "b"), ("b", "c")]
    >>> [pgeda.structure_accuracy(dag, chain).hamming_distance for dag in ("[c][b|c][a|b]", "[a][c][b|a:c]")]
    [0, 2]
    """
    compared = as_compared(model)
    flat, truth = flat_and_truth(compared, f)
    return _accuracy(flat, truth, noted_fill_in(compared, truth.variables))


def accuracy_recorder(f: Structure) -> Callable[[Generation], dict[str, float]]:
    """Record the accuracy of each generation's model in the history of a run.

    Parameters
    ----------
    f : ADF, pgmpy model or DAG
        The true structure.

    Returns
    -------
    callable
        For `maximize(record={"accuracy": ...})`. It adds a column for each field of `Accuracy` that is not None.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.trap(20)
    >>> result = pgeda.maximize(f, algorithm="lfda:2000", seed=1, record={"accuracy": pgeda.accuracy_recorder(f)})
    >>> bool(result.history["recall"].max() > 0.9)
    True
    """
    measure = accuracy_measure(f)
    return lambda generation: measured_fields(measure(generation.flat_model))


def information_ranking(frame: pd.DataFrame, f: Model | None = None) -> pd.DataFrame:
    """Every pair of columns by falling mutual information.

    The conjecture of section 4 of Mühlenbein's paper is that the pairs that share a term come first.

    Parameters
    ----------
    frame : DataFrame
        A column for each variable.
    f : ADF or pgmpy model, optional
        The true structure.

    Returns
    -------
    DataFrame
        The columns are `first`, `second` and `information`, in nats. With `f`, `is_edge` marks the pairs that share
        a term.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.trap(10)
    >>> ranking = pgeda.information_ranking(pgeda.sample(f, 5000, seed=1), f)
    >>> len(ranking), int(ranking["is_edge"].head(20).sum())
    (45, 20)
    """
    import pandas as pd

    function = None if f is None else as_adf(f)
    if function is None:
        sample = Sample.of_frame(frame)
    else:
        sample = Sample(function.variables, encode_as(frame, function.variables))
    information = information_matrix(sample)
    n = len(information)
    first, second = np.triu_indices(n, 1)
    names = pd.Index(sample.variables.names)
    table = pd.DataFrame({"first": names[first], "second": names[second], "information": information[first, second]})
    if function is not None:
        is_edge = np.zeros((n, n), bool)
        for edge in function.edges():
            is_edge[edge] = True
        table["is_edge"] = is_edge[first, second]
    return table.sort_values("information", ascending=False, kind="stable", ignore_index=True)


def _paths(network: Network, child: int) -> list[tuple[dict[int, int], int]]:
    """Each path to a row of the child's probabilities, as {variable: state}, with that row."""
    if network.moves(child):
        return network.leaves(child)
    parents = network.parents[child]
    assignments = np.ndindex(*network.variables.cardinalities[parents])
    return [(dict(zip(parents, states)), row) for row, states in enumerate(assignments)]


def decision_trees(model: Model) -> pd.DataFrame:
    """List the paths of each variable's decision tree or graph.

    Parameters
    ----------
    model : DiscreteBayesianNetwork
        A variable with a full table has a path for each assignment of its parents.

    Returns
    -------
    DataFrame
        A row for each path: the `variable`, the `tests` as {parent: state}, the number of the `leaf`, and its
        `probabilities` by state. Paths to one leaf were merged.

    Raises
    ------
    TypeError
        If the model is not a Bayesian network.

    Examples
    --------
    >>> import pandas as pd, pgeda
    >>> frame = pd.DataFrame({"rain": ["no", "no", "yes", "yes"], "wet": [0, 1, 1, 1]})
    >>> network = pgeda.learn_bayesian_network(frame, required=[("rain", "wet")], prior=0)
    >>> pgeda.decision_trees(network)[["variable", "tests", "probabilities"]].iloc[-1].tolist()
    ['wet', {'rain': 'yes'}, {0: 0.0, 1: 1.0}]
    """
    import pandas as pd

    network = as_model(model)
    if not isinstance(network, Network):
        raise TypeError("only a Bayesian network has decision trees")
    names = network.variables.names
    states = network.variables.states
    rows = []
    for child, name in enumerate(names):
        for tests, leaf in _paths(network, child):
            named_tests = {names[variable]: states[variable][state] for variable, state in tests.items()}
            probabilities = dict(zip(states[child], network.rows(child)[leaf].tolist()))
            rows.append((name, named_tests, leaf, probabilities))
    return pd.DataFrame(rows, columns=["variable", "tests", "leaf", "probabilities"])
