"""LEARN-FG for samples: blankets by BIC, and canonical factors pooled over the blankets' assignments.

1. Choose each variable's Markov blanket by BIC. The candidate scopes are the cliques of up to k variables that result.
2. Take the scopes from the largest down. The factor of a scope S is part of each member's conditional table. So under
   every assignment y of a member's other neighbours, the alternating sum of equation 41 over the log counts, less the
   factors of the larger scopes, estimates ln g. Its variance is the sum of 1 / count over the same cells (Woolf 1955).
   Average these estimates over y and over the members, by inverse variance.
3. Keep the factor if it is significant by Wald's test, or if its scope lies in a kept one.
4. The logs of small counts are biased. So rescale the factors to the observed counts, as in `scaling.py`. Where the
   estimates are too uncertain to start from, as in a cold distribution, they only choose the scopes.

The printed form reads a factor off the few rows that have the base states on the whole blanket. This one uses them all.
"""

import math
from collections import defaultdict
from itertools import islice
from typing import NamedTuple

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda._core.limits import check_limit
from pgeda._core.sets import Sets, maximal_sets, most_overlapping_first
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs.canonical import alternating_sum
from pgeda.learning.factor_graphs.cliques import Graph, blanket_graph, gathered, larger_cliques, spread, tree_edges
from pgeda.learning.factor_graphs.distributions import base_assignment
from pgeda.learning.factor_graphs.markov_blankets import chance_toll, markov_blankets
from pgeda.learning.factor_graphs.scaling import scaled_to_counts
from pgeda.models.adf import ADF, adf_over

Scope = tuple[int, ...]

MOST_SCOPES = 500_000  # Each gets a table, and a pass over the sample from Python.

_BLANKET_PENALTY = 0.13  # Below BIC's usual 0.5: a false neighbour fails its test later, but a missed one is lost.
_TREE_PENALTY = 0.5  # BIC's usual one, since these edges are not tested again.
_FALSE_PAIRS = 3.0  # Among all pairs of variables, chance lets about so many pass.
_LARGEST_CHANCE = 0.1  # For a larger scope, whose variables are known to be neighbours. A miss costs more than a guess.
_SMALL_TABLE = 256  # A table of counts may have this many cells, or else as many as there are points.
# The log weight of a mode has a term for every variable. Past this variance of their sum, step 4 starts afresh from
# the marginals, which show how the modes share the points.
_LARGEST_VARIANCE = 1.0
_PASSES = 3  # The first mends most of the bias, and more gain little.


class _Estimate(NamedTuple):
    """ln g for each entry of a canonical factor, and the inverse of its variance."""

    logs: np.ndarray
    precisions: np.ndarray


class _Pooling:
    """Estimates canonical factors, given the kept ones of larger scopes."""

    def __init__(self, sample: Sample, blankets: Sets, graph: Graph, base: np.ndarray, prior: float) -> None:
        self.kept: dict[Scope, _Estimate] = {}
        self._kept_with: dict[int, set[Scope]] = defaultdict(set)
        self._sample = sample
        self._sizes = sample.variables.cardinalities.tolist()
        self._base = base
        self._prior = prior
        # The members of a variable's own blanket come first, since a table may have no room for all neighbours.
        self._neighbours = [[*own, *sorted(near.difference(own))] for own, near in zip(blankets, graph)]

    def keep(self, scope: Scope, estimate: _Estimate) -> None:
        self.kept[scope] = estimate
        for variable in scope:
            self._kept_with[variable].add(scope)

    def kept_around(self, scope: Scope) -> Sets:
        """The kept scopes that contain this one."""
        return sorted(set.intersection(*[self._kept_with[variable] for variable in scope]))

    def _with_neighbours(self, scope: Scope, member: int) -> Scope:
        """The scope, and then as many neighbours of a member as the sample can fill a table with."""
        axes = list(scope)
        room = max(len(self._sample), _SMALL_TABLE) // math.prod(self._sizes[variable] for variable in scope)
        for neighbour in self._neighbours[member]:
            if neighbour not in scope and self._sizes[neighbour] <= room:
                axes.append(neighbour)
                room //= self._sizes[neighbour]
        return tuple(axes)

    def _counts(self, axes: Scope) -> np.ndarray:
        sample = self._sample
        shape = [self._sizes[variable] for variable in axes]
        cells = np.ravel_multi_index(sample.points[list(axes)], shape)
        return sample.effective_share * np.bincount(cells, sample.weights, math.prod(shape)).reshape(shape)

    def _by_assignment(self, scope: Scope, axes: Scope) -> _Estimate:
        """An estimate for each assignment of the variables in `axes` after the scope. A last axis runs over these."""
        check_deadline()
        counts = self._counts(axes)
        logs = np.log(counts + self._prior)
        for larger in self.kept_around(scope):
            if set(larger).issubset(axes):
                logs -= spread(self.kept[larger].logs, larger, axes)

        base_states = self._base[list(scope)]
        variances = 1 / (counts + self._prior)
        for axis, state in enumerate(base_states):
            variances = variances + variances.take([state], axis)
        occurs = counts.sum(tuple(range(len(scope)))) > 0  # Elsewhere the prior alone would pull the mean to 0.
        precisions = occurs / variances
        shape = (*counts.shape[: len(scope)], -1)
        return _Estimate(alternating_sum(logs, base_states).reshape(shape), precisions.reshape(shape))

    def estimate(self, scope: Scope) -> _Estimate:
        """Step 2."""
        estimates = [self._by_assignment(scope, self._with_neighbours(scope, member)) for member in scope]
        logs = np.concatenate([estimate.logs for estimate in estimates], axis=-1)
        precisions = np.concatenate([estimate.precisions for estimate in estimates], axis=-1)
        total = precisions.sum(axis=-1)
        # The members count the same points, so together they are no more precise than one.
        return _Estimate((precisions * logs).sum(axis=-1) / total, total / len(scope))


def _candidate_scopes(graph: Graph, sizes: list[int], k: int) -> Sets:
    """The cliques of up to k variables, the largest first."""
    scopes: Sets = []
    cliques: Sets = [(variable,) for variable, size in enumerate(sizes) if size > 1]
    while cliques and len(cliques[0]) <= k:
        scopes = cliques + scopes
        check_limit("candidate scopes (lower k)", len(scopes), MOST_SCOPES)
        cliques = list(islice(larger_cliques(graph, sizes, cliques), MOST_SCOPES))
    return scopes


def _parameters(shape: tuple[int, ...]) -> int:
    """The entries of a canonical factor in which no variable has its base state."""
    return math.prod(size - 1 for size in shape)


def _is_significant(estimate: _Estimate, n: int) -> bool:
    """Wald's test, for a scope of two or more of the n variables."""
    from scipy.special import chdtrc

    statistic = (estimate.precisions * estimate.logs**2).sum()
    chance = chdtrc(_parameters(estimate.logs.shape), statistic)
    if estimate.logs.ndim == 2:
        return chance < min(_FALSE_PAIRS / math.comb(n, 2), _LARGEST_CHANCE)
    return chance < _LARGEST_CHANCE


def _product(sample: Sample, factors: dict[Scope, _Estimate]) -> ADF:
    """The factors, gathered in the tables of the maximal scopes. Those are in a good order for step 4."""
    variance = sum(1 / estimate.precisions.min() for scope, estimate in factors.items() if len(scope) == 1)
    trusted = factors if variance <= _LARGEST_VARIANCE else {}
    product = adf_over(sample.variables, list(trusted), [estimate.logs for estimate in trusted.values()])
    return gathered(product, list(most_overlapping_first(maximal_sets(factors))))


def pooled_learn_fg(sample: Sample, k: int, b: int, base: np.ndarray | None = None, prior: float = 0.5) -> ADF:
    """The log of the learned factor graph, with `parameters` set. `base` has state indices, and `prior` is positive."""
    variables = sample.variables
    n = len(variables)
    base = base_assignment(sample, None) if base is None else base
    toll = chance_toll(sample)
    blankets = markov_blankets(sample, b, _BLANKET_PENALTY, toll=toll)
    tree = tree_edges(sample, _TREE_PENALTY, toll) if b else []
    graph = blanket_graph(blankets, tree)

    pooling = _Pooling(sample, blankets, graph, base, prior)
    certain = set(tree)  # Wald's test has no power where a cell is empty, as it is for a copy.
    for scope in _candidate_scopes(graph, variables.cardinalities.tolist(), k):
        estimate = pooling.estimate(scope)
        if len(scope) == 1 or scope in certain or pooling.kept_around(scope) or _is_significant(estimate, n):
            pooling.keep(scope, estimate)

    start = _product(sample, pooling.kept).terms
    priors = np.full(len(start.is_indicator), prior)
    function = ADF.from_terms(variables, scaled_to_counts(start, sample, priors, _PASSES))
    function.parameters = sum(_parameters(estimate.logs.shape) for estimate in pooling.kept.values())
    return function
