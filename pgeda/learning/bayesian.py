"""Learning a Bayesian network from a table."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from pgeda._core.checks import random_generator
from pgeda._core.notebook import ticking
from pgeda.interop.coerce import to_pgmpy
from pgeda.learning.incomplete.networks import network_from
from pgeda.learning.networks.search import Arcs, arc_rules, learn_network
from pgeda.models.cells import Markers
from pgeda.models.observations import Weights
from pgeda.models.reading import Bins, States, read_frame

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from pgmpy.models import DiscreteBayesianNetwork


def learn_bayesian_network(
    frame: pd.DataFrame,
    max_parents: int | None = None,
    *,
    score: str = "bic",
    alpha: float | None = None,
    equivalent_sample_size: float = 1.0,
    prior: float = 0.5,
    required: Arcs = (),
    forbidden: Arcs = (),
    candidates: nx.Graph | Arcs | None = None,
    states: States = None,
    weights: Weights = None,
    bins: Bins = None,
    missing: Markers = None,
    kicks: int | None = None,
    seed: int | None = 0,
    progress: bool | None = None,
) -> DiscreteBayesianNetwork:
    """Learn a pgmpy network from a table.

    The search adds, removes and reverses arcs until no such move improves the score, and then searches over orders
    of the variables to leave that local optimum.

    Parameters
    ----------
    frame : DataFrame
        A column for each variable. NaN is a missing cell, and such rows are learned from by structural EM.
    max_parents : int or None
        A cap on a variable's parents. By default the score alone bounds them. A cap also selects a quick search.
    score : {"bic", "k2", "bdeu"}
        What the arcs are chosen by.
    alpha : float, optional
        A free parameter costs alpha ln N. By default it is 0.5 for BIC, and else 0.
    equivalent_sample_size : float
        The weight of BDeu's prior.
    prior : float
        Added to every count, when the probabilities are fitted.
    required, forbidden : pairs of (parent, child)
        Arcs that the network must have, and must not have.
    candidates : networkx graph or pairs of variables, optional
        The only other arcs that may be added. They count both ways, unless the graph is directed.
    states : dict, optional
        The states of a column by its name, with any that do not occur. A categorical dtype declares them too.
    weights : column name or array, optional
        Whole numbers count rows. Other weights are relative, and together are worth their effective number of rows.
    bins : int, list of edges, False or dict, optional
        For the columns of measurements, or by name for any column of numbers. By default the bins hold equal shares,
        and their number is the fifth root of the rows, from 2 to 8. Their names, such as "(17.5, 23]", are the states.
    missing : list or dict, optional
        The cells that are missing besides NaN, "" and the usual "NA", "N/A", "?" and the like, unless they are declared
        states. A dict names them by column, and an empty list makes states of the usual ones. The model keeps those
        that you name, for new rows.
    kicks : int, optional
        The attempts to leave the local optimum; 0 gives a plain climb. By default they go on while they gain, up to a
        limit on work that is a few seconds for most tables. With `max_parents` there are 140 + n/2.
    seed : int or None
        For the search, and the draws of missing cells.
    progress : bool, optional
        Whether a long call shows a clock. By default a terminal or a notebook gets one.

    Returns
    -------
    DiscreteBayesianNetwork
        With the table's names for the variables and their states. Its arcs show dependence, and not cause.

    Raises
    ------
    InputError
        If a column cannot be read, or the required arcs form a cycle, are forbidden or exceed `max_parents`.

    Warns
    -----
    TableWarning
        Once, with the columns that were binned, left out or heavily missing, and the markers taken as missing.

    Examples
    --------
    >>> import pandas as pd, pgeda
    >>> frame = pd.DataFrame({"rain": [0, 0, 1, 1] * 20, "wet": [0, 0, 1, 1] * 20, "coin": [0, 1] * 40})
    >>> list(pgeda.learn_bayesian_network(frame, forbidden=[("wet", "rain")]).edges)
    [('rain', 'wet')]
    """
    rows = read_frame(frame, states, weights, bins, missing).announced()
    search = partial(
        learn_network,
        max_parents=max_parents,
        score=score,
        alpha=alpha,
        equivalent_sample_size=equivalent_sample_size,
        prior=prior,
        rules=arc_rules(rows.variables, candidates, required, forbidden),
        kicks=kicks,
        seed=seed,
    )
    with ticking(progress, "learning a network"):
        return to_pgmpy(network_from(rows, search, random_generator(seed), prior))
