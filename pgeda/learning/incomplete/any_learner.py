"""Any model from rows with missing cells. A network fills them in first, and then the model itself."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from pgeda._core.sets import SetIndex
from pgeda.inference.sampling.filling import SETTLING_SWEEPS
from pgeda.interop.coerce import as_adf
from pgeda.learning.counts.sample import Sample
from pgeda.learning.incomplete.completion import Completion, complete_pairs
from pgeda.learning.incomplete.networks import network_from
from pgeda.learning.networks.search import learn_network
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.models.observations import Observations

_MOST_ROUNDS = 3  # Each costs as much as learning from whole rows does.
_TOLERATED_WEAKENING = 0.05  # Of a tie that the network lacks.

Outcome = TypeVar("Outcome", bound=tuple)


def filling_network(observations: Observations, rng: np.random.Generator) -> Network:
    return network_from(observations, partial(learn_network, max_parents=None), rng)


def learned_from(
    observations: Observations,
    learn: Callable[[Sample], Outcome],
    rng: np.random.Generator,
    network: Network | None = None,
) -> Outcome:
    """The outcome of a learner for whole rows, whether or not cells are missing. Its first item is the model.

    Several learners can share one `filling_network` as their `network`.
    """
    if observations.is_missing is None:
        return learn(Sample.of_observations(observations))
    if network is None:
        network = filling_network(observations, rng)
    is_in_network = SetIndex([[*parents, child] for child, parents in enumerate(network.parents)]).covers
    # One copy: a learner that holds rows out would find the other copies among them.
    completion = Completion(observations, 1, rng)
    # A tie that the network lacks shows only where both cells are observed. Each round repairs that share of the rest.
    model: ADF | Network = network
    incomplete_pairs = 1 - complete_pairs(observations)
    weakening = 1.0
    for _ in range(_MOST_ROUNDS):
        completion.redraw(model, SETTLING_SWEEPS)
        outcome = learn(completion.sample)
        model = as_adf(outcome[0]).aligned(observations.variables)
        weakening *= incomplete_pairs
        if weakening <= _TOLERATED_WEAKENING or all(map(is_in_network, model.scopes)):
            break
    return outcome
