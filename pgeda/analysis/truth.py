"""The edges of a model, and those that it should have."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import combinations
from typing import TypeAlias

import numpy as np

from pgeda._core.sets import maximal_sets
from pgeda.analysis.equivalence import class_marks, hamming_distance
from pgeda.interop.structures import Structure, as_structure, lists_arcs
from pgeda.models.adf import ADF, Boltzmann
from pgeda.models.network import SOURCE_KEY, Network, build_families
from pgeda.models.variables import Variables
from pgeda.theory.sets import Factorization
from pgeda.theory.verification import Verification

Edges: TypeAlias = set[tuple[int, int]]
Scopes: TypeAlias = list[tuple[int, ...]]


def model_edges(model: Structure, variables: Variables) -> Edges:
    """A model's edges, as positions in `variables`, the smaller first."""
    flat = as_structure(model, variables.names)
    position = flat.variables.positions_in(variables)
    pairs: Iterable[tuple[int, int]]
    if isinstance(flat, ADF):
        pairs = flat.edges()
    else:
        pairs = [(parent, child) for child, parents in enumerate(flat.parents) for parent in parents]
    placed = ((position[first], position[second]) for first, second in pairs)
    return {(min(pair), max(pair)) for pair in placed}


def as_compared(model: Structure | Factorization | Verification) -> Structure:
    """A factorization becomes the arcs of its network. With one state for each variable, any width fits."""
    sets = model.factorization if isinstance(model, Verification) else model
    if not isinstance(sets, Factorization):
        return sets
    variables = Variables(np.ones(sets.function.n, np.int64), sets.function.names)
    families = build_families(variables.cardinalities, sets.parents)
    return Network(variables, families, np.ones(len(variables)), is_factorization=True)


def noted_fill_in(model: Structure, variables: Variables) -> Edges | None:
    """Edges that a factorization has on purpose, so that none is spurious. None for any other model."""
    source = model if isinstance(model, Network) else getattr(model, "graph", {}).get(SOURCE_KEY)
    return model_edges(source, variables) if source is not None and source.is_factorization else None


class Truth:
    """A true structure, worked out once for many models."""

    def __init__(self, structure: Structure, names: Iterable[Hashable] = ()) -> None:
        self.flat = as_structure(structure, names)
        self.variables = self.flat.variables

    @cached_property
    def _scopes(self) -> Scopes:
        if isinstance(self.flat, ADF):
            return [scope for scope in self.flat.scopes if scope]
        return [(*parents, child) for child, parents in enumerate(self.flat.parents)]

    @cached_property
    def blocks(self) -> Scopes:
        return maximal_sets(self._scopes)

    @cached_property
    def _own_edges(self) -> Edges:
        return model_edges(self.flat, self.variables)

    @cached_property
    def _moral_edges(self) -> Edges:
        return {pair for scope in self._scopes for pair in combinations(sorted(scope), 2)}

    def edges_for(self, model: ADF | Network | Boltzmann) -> Edges:
        """The edges that the model should have. Only a network can leave the parents of a child unjoined."""
        needs_moral_graph = isinstance(self.flat, Network) and not isinstance(model, Network)
        return self._moral_edges if needs_moral_graph else self._own_edges

    def distance_to(self, model: ADF | Network) -> int | None:
        if not isinstance(model, Network) or not isinstance(self.flat, Network):
            return None
        marks = class_marks(model, model.variables.positions_in(self.variables))
        return hamming_distance(marks, class_marks(self.flat, range(len(self.variables))))


def flat_and_truth(model: Structure, f: Structure) -> tuple[ADF | Network, Truth]:
    """Both sides in flat form. A list of arcs takes the variables that it lacks from the other side."""
    if not lists_arcs(f):
        truth = Truth(f)
        return as_structure(model, truth.variables.names), truth
    if lists_arcs(model) and f:
        model = as_structure(model, as_structure(f).variables.names)
    flat = as_structure(model)
    return flat, Truth(f, flat.variables.names)
