"""Whatever a user passes as a distribution, in its flat form."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from pgeda.models.adf import ADF, Boltzmann
from pgeda.models.network import Network

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork, FactorGraph

Model: TypeAlias = "ADF | Network | Boltzmann | DiscreteBayesianNetwork | DiscreteMarkovNetwork | FactorGraph"


def as_model(model: Model) -> ADF | Network:
    """A Bayesian network as a `Network`, and any other distribution as an `ADF`."""
    if isinstance(model, ADF | Network):
        return model
    if isinstance(model, Boltzmann):
        return model.function.scaled(model.beta)
    from pgeda.interop import pgmpy_factors, pgmpy_networks

    if isinstance(model, pgmpy_networks.DiscreteBayesianNetwork):
        return pgmpy_networks.import_network(model)
    return pgmpy_factors.import_factors(model)


def as_adf(model: Model) -> ADF:
    """A distribution as an ADF: the sum of the logs of its factors.

    Parameters
    ----------
    model : ADF, or pgmpy Bayesian network, Markov network or factor graph
        A discrete model.

    Returns
    -------
    ADF
        It has the model's names and states. An ADF is returned as it is.

    Raises
    ------
    InputError
        If a weight is negative or not finite, or the model's edges disagree with its factors.

    Examples
    --------
    >>> import pgeda
    >>> graph = pgeda.problems.onemax(3).boltzmann(2.0)
    >>> pgeda.as_adf(graph)([1, 0, 1])
    4.0
    """
    flat = as_model(model)
    return flat.to_adf() if isinstance(flat, Network) else flat


def to_pgmpy(model: ADF | Network | Boltzmann) -> DiscreteBayesianNetwork | FactorGraph:
    """A flat model in its public form."""
    from pgeda.interop import pgmpy_factors, pgmpy_networks

    flat = as_model(model)
    if isinstance(flat, Network):
        return pgmpy_networks.export_network(flat)
    return pgmpy_factors.export_factor_graph(flat)
