"""The factor-graph EDA.

A generation finds Markov blankets as LEARN-FG does, puts a factor on each of some cliques that cover their graph, and
scales the factors to the selected points' counts. Each offspring ends a Gibbs chain that starts at a selected point.

One round of selection leaves only a faint trace of an interaction, but each round leaves the same trace. So the
blankets are chosen on the selected points of several generations. The factors see only the present ones.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import chain

import numpy as np

from pgeda._core.arrays import take
from pgeda._core.checks import real_number, whole_number
from pgeda._core.limits import check_limit
from pgeda._core.pacing import slices
from pgeda._core.sets import Sets, most_overlapping_first
from pgeda._core.streams import random_stream
from pgeda._core.values import mean_and_spread, resampled
from pgeda.inference.sampling.updates import Updates
from pgeda.interop.coerce import as_adf
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs.cliques import LARGEST_CLIQUE_TABLE, blanket_graph, covering_cliques, tree_edges
from pgeda.learning.factor_graphs.markov_blankets import chance_toll, markov_blankets
from pgeda.learning.factor_graphs.scaling import LEAST_PRIOR, scaled_to_counts
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.models.terms import build_terms
from pgeda.search.eda.loop import Learner, Loop
from pgeda.search.protocol import Context

_LARGEST_BLANKET = 10  # A factor of bits may then have 2^11 entries, each of which is visited for each offspring.
_GENERATIONS_POOLED = 5  # Fewer miss weak interactions. More keep those that no longer matter, and take longer.
_PASSES = 4  # After the first they correct the factors on loops, whose errors would add to the drift of the alleles.
_CHAINS_AT_ONCE = 1024  # Their conditional tables stay in the cache.
_LEAST_RESPONSE = 0.1  # In standard deviations of the population. Truncation at 30% would give 1.16.


def _joined(samples: Sequence[Sample]) -> Sample:
    """The points of several generations as one sample."""
    points = np.concatenate([sample.points for sample in samples], axis=1)
    squared_weights = sum(len(sample) / sample.effective_share for sample in samples)
    weights = None
    if any(sample.weights is not None for sample in samples):
        each = [np.ones(len(sample)) if sample.weights is None else sample.weights for sample in samples]
        weights = np.concatenate(each)
    return Sample(samples[0].variables, points, weights, points.shape[1] / squared_weights)


def _starts(selected: Sample, size: int, rng: np.random.Generator) -> np.ndarray:
    """Where the chains start. Systematic sampling gives each point its share, so that no alleles drift by chance."""
    order = rng.permutation(len(selected))
    weights = np.ones(len(selected)) if selected.weights is None else selected.weights[order]
    return rng.permutation(order[resampled(weights, size, rng)])


@dataclass(frozen=True)
class FGEDA(Loop):
    """The factor-graph EDA. It learns Markov blankets, fits factors on their cliques, and samples them by Gibbs.

    Parameters
    ----------
    population, selection, replacement, local_search, surrogate, patience, max_generations
        As for `EDA`.
    alpha : float
        The penalty of BIC, under which the blankets are chosen. A larger one gives fewer and smaller factors.
    max_blanket : int
        The most variables that a variable chooses for its blanket. A factor has at most one more.
    ridge : float
        The strength of the prior that pulls each factor towards 1, in points spread over its table.
    sweeps : int
        Each offspring ends a Gibbs chain of so many, which starts at a selected point and updates whole scopes.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.maximize(pgeda.problems.trap(20), algorithm=pgeda.FGEDA(1000), seed=1, target=20).value
    20.0
    """

    _: KW_ONLY
    alpha: float = 0.2
    max_blanket: int = 5
    ridge: float = 1.0
    sweeps: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        real_number("alpha", self.alpha, 0)
        check_limit("max_blanket", whole_number("max_blanket", self.max_blanket, 0), _LARGEST_BLANKET)
        real_number("ridge", self.ridge, LEAST_PRIOR)
        whole_number("sweeps", self.sweeps)

    def _scopes(self, sample: Sample) -> Sets:
        toll = chance_toll(sample)
        blankets = markov_blankets(sample, self.max_blanket, self.alpha, toll=toll, most_entries=LARGEST_CLIQUE_TABLE)
        tree = tree_edges(sample, self.alpha, toll) if self.max_blanket else []
        sizes = sample.variables.cardinalities.tolist()
        cliques = covering_cliques(blanket_graph(blankets, tree), sizes, self.max_blanket + 1)
        return list(most_overlapping_first(cliques))

    def _fitted(self, scopes: Sets, sample: Sample) -> ADF:
        sizes = sample.variables.cardinalities
        arities = np.array([len(scope) for scope in scopes])
        members = np.fromiter(chain.from_iterable(scopes), np.int64)
        entries = np.multiply.reduceat(sizes[members], arities.cumsum() - arities)
        flat = build_terms(sizes, arities, members, np.zeros(entries.sum()))
        return ADF.from_terms(sample.variables, scaled_to_counts(flat, sample, self.ridge / entries, _PASSES))

    def learner_for(self, context: Context, size: int) -> Learner:
        recent: deque[Sample] = deque(maxlen=_GENERATIONS_POOLED)

        def learn(sample: Sample, rng: np.random.Generator) -> ADF:
            recent.append(sample)
            return self._fitted(self._scopes(_joined(recent)), sample)

        return learn

    def has_converged(self, values: np.ndarray, before: np.ndarray | None) -> bool:
        if before is None:
            return super().has_converged(values, before)
        # The prior keeps mutants in every population, so the points never become all equal.
        if 2 * np.count_nonzero(values == values.max()) > len(values):
            return True
        mean, spread = mean_and_spread(values)
        mean_before, _ = mean_and_spread(before)
        return mean - mean_before < _LEAST_RESPONSE * spread

    def sample(self, model: ADF | Network, selected: Sample, size: int, rng: np.random.Generator) -> np.ndarray:
        function = as_adf(model)
        none_fixed = np.full(function.n, -1)
        updates = Updates(function.terms, none_fixed, function.scopes)
        stream = random_stream(rng)
        starts = _starts(selected, size, rng)
        offspring = np.empty((function.n, size), selected.points.dtype)
        for part in slices(size, _CHAINS_AT_ONCE):
            points = take(selected.points, starts[part])
            updates.run(points, 1.0, self.sweeps, stream)
            offspring[:, part] = points
        return offspring
