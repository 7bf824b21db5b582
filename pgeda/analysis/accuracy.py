"""A model's structure against a function's: table 2 of Mühlenbein's paper, and the linkage groups of Lima's slides."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pgeda._core.sets import SetIndex, maximal_sets, most_overlapping_first
from pgeda.interop.coerce import as_adf, as_model
from pgeda.learning.counts.information import information_matrix
from pgeda.learning.counts.sample import Sample
from pgeda.models.adf import ADF, Boltzmann
from pgeda.models.frames import encode_as
from pgeda.models.network import Network
from pgeda.models.variables import Variables
from pgeda.search.history import Generation

if TYPE_CHECKING:
    import pandas as pd

Edges = set[tuple[int, int]]


@dataclass(frozen=True)
class Accuracy:
    """Edges are a network's arcs without direction, or the pairs that share a factor.

    A block is a largest scope of the function. It is a correct group if a family or factor is exactly that block,
    and else a spurious group if one is the block with outsiders, whose mean number is `spurious_size`. The three
    `_groups` are shares of the blocks. An RIP violation is a node whose parents lie within no other family that
    can come before it; in a factor graph, a factor whose separator lies in no earlier one.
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


def _flat(model: Any) -> ADF | Network:
    return model.function if isinstance(model, Boltzmann) else as_model(model)


def model_edges(model: Any, variables: Variables) -> Edges:
    """A model's edges, as positions in `variables`, the smaller first."""
    flat = _flat(model)
    position = flat.variables.positions_in(variables)
    pairs = (
        flat.edges() if isinstance(flat, ADF) else [(p, child) for child, own in enumerate(flat.parents) for p in own]
    )
    return {(min(position[a], position[b]), max(position[a], position[b])) for a, b in pairs}


def _sets_and_violations(flat: ADF | Network) -> tuple[list[tuple[int, ...]], int]:
    if isinstance(flat, Network):
        # Parents lie within an earlier family exactly if they lie within the family of the last of them.
        families = [(*parents, child) for child, parents in enumerate(flat.parents)]
        return families, sum(bool(own) and not any(set(own) <= set(families[p]) for p in own) for own in flat.parents)
    sets, earlier, covered, violations = maximal_sets(flat.scopes), SetIndex(), set[int](), 0
    for members in most_overlapping_first(sets):
        violations += not earlier.covers([variable for variable in members if variable in covered])
        earlier.add(members)
        covered.update(members)
    return sets, violations


def _accuracy(model: Any, variables: Variables, true_edges: Edges, blocks: list[tuple[int, ...]]) -> Accuracy:
    flat = _flat(model)
    edges, position = model_edges(flat, variables), flat.variables.positions_in(variables)
    (sets, violations), holding = _sets_and_violations(flat), defaultdict(list)
    for members in sets:
        for variable in (renamed := {position[variable] for variable in members}):
            # In the slides the child is in the block, and the rest of the block is among its parents.
            if isinstance(flat, ADF) or variable == position[members[-1]]:
                holding[variable].append(renamed)
    outsiders = [
        min((len(s) - len(block) for v in block for s in holding[v] if s.issuperset(block)), default=-1)
        for block in blocks
    ]
    extra, correct = [count for count in outsiders if count > 0], len(edges & true_edges)
    shares = [count / len(blocks) if blocks else math.nan for count in (outsiders.count(0), len(extra))]
    return Accuracy(
        correct_edges=correct,
        total_edges=len(edges),
        missed_edges=len(true_edges) - correct,
        spurious_edges=len(edges) - correct,
        precision=correct / len(edges) if edges else 1.0,
        recall=correct / len(true_edges) if true_edges else 1.0,
        rip_violations=violations,
        correct_groups=shares[0],
        spurious_groups=shares[1],
        all_groups=sum(shares),
        spurious_size=sum(extra) / len(extra) if extra else 0.0,
    )


def accuracy_measure(f: Any) -> Callable[[Any], Accuracy]:
    function = as_adf(f)
    true_edges, blocks = function.edges(), maximal_sets(filter(None, function.scopes))
    return lambda model: _accuracy(model, function.variables, true_edges, blocks)


def structure_accuracy(model: Any, f: Any) -> Accuracy:
    """Compare the structure of a network, factor graph or ADF with that of the function `f`."""
    return accuracy_measure(f)(model)


def accuracy_recorder(f: Any) -> Callable[[Generation], dict[str, float]]:
    """For `maximize(record={"accuracy": ...})`: it adds a history column for each field of `Accuracy`."""
    measure = accuracy_measure(f)
    return lambda generation: asdict(measure(generation.flat_model))


def information_ranking(frame: pd.DataFrame, f: Any = None) -> pd.DataFrame:
    """Every pair of columns by falling mutual information. With `f`, `is_edge` marks the pairs that share a term.

    The conjecture of section 4 is that the edges come first.
    """
    import pandas as pd

    function = None if f is None else as_adf(f)
    sample = (
        Sample.of_frame(frame) if function is None else Sample(function.variables, encode_as(frame, function.variables))
    )
    first, second = np.triu_indices(len(sample.variables), 1)
    names = pd.Index(sample.variables.names)
    table = pd.DataFrame(
        {"first": names[first], "second": names[second], "information": information_matrix(sample)[first, second]}
    )
    if function is not None:
        table["is_edge"] = np.isin(first * function.n + second, [a * function.n + b for a, b in function.edges()])
    return table.sort_values("information", ascending=False, kind="stable", ignore_index=True)


def decision_trees(model: Any) -> pd.DataFrame:
    """A row for each path of each variable's decision tree or graph: its tests, its leaf and the leaf's probabilities.

    A variable with a full table has a path for each assignment of its parents. Paths to one leaf were merged.
    """
    import pandas as pd

    network = as_model(model)
    if not isinstance(network, Network):
        raise TypeError("only a Bayesian network has decision trees")
    names, states, rows = network.variables.names, network.variables.states, []
    for child, parents in enumerate(network.parents):
        assignments = np.ndindex(*network.variables.cardinalities[parents])
        paths = (
            network.leaves(child)
            if network.moves(child)
            else [(dict(zip(parents, own)), row) for row, own in enumerate(assignments)]
        )
        for tests, leaf in paths:
            named: dict[Hashable, Hashable] = {
                names[variable]: states[variable][state] for variable, state in tests.items()
            }
            rows.append((names[child], named, leaf, dict(zip(states[child], network.rows(child)[leaf].tolist()))))
    return pd.DataFrame(rows, columns=["variable", "tests", "leaf", "probabilities"])
