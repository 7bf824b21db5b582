"""Local search on the offspring. `improve` is a step of the search, and returns the improved offspring."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np

from pgeda._core.arrays import take
from pgeda._core.checks import one_of, real_number
from pgeda._core.deadline import check_deadline
from pgeda._core.errors import InputError
from pgeda.learning.functions.families import FITNESS_METHODS, fit_fitness
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.search.eda.population import Population
from pgeda.search.protocol import Batch, Context, Steps
from pgeda.search.rows import Origin
from pgeda.solvers.climbing import climb

_LARGEST_NEIGHBOURHOOD = 1024  # Every setting of a family is estimated for every climber.


def _keep_improvements(offspring: Population, chosen: np.ndarray, trials: np.ndarray) -> Steps[np.ndarray]:
    """Evaluate a trial for each chosen offspring, and put it in that one's place if better. Returns those replaced."""
    values = (yield Batch(trials, Origin.LOCAL)).values
    is_better = (values > offspring.values[chosen]) | offspring.estimated[chosen]
    replaced = chosen[is_better]
    offspring.points[:, replaced] = trials[:, is_better]
    offspring.values[replaced] = values[is_better]
    offspring.estimated[chosen] = False
    return replaced


def _keep_moved(offspring: Population, chosen: np.ndarray, trials: np.ndarray) -> Steps[None]:
    """The same for only those trials that differ from their offspring."""
    has_moved = (trials != offspring.points[:, chosen]).any(axis=0)
    yield from _keep_improvements(offspring, chosen[has_moved], np.ascontiguousarray(trials[:, has_moved]))


@dataclass(frozen=True)
class HillClimber:
    """Offspring climb by changes of single variables to a local optimum.

    On an ADF a change looks only at its own terms; on a black box each is an evaluation.

    Parameters
    ----------
    probability : float
        The chance that an offspring climbs.

    Examples
    --------
    >>> import pgeda
    >>> algorithm = pgeda.UMDA(10, local_search=pgeda.HillClimber(), max_generations=1)
    >>> pgeda.maximize(pgeda.problems.onemax(99), algorithm=algorithm, seed=1).value
    99.0
    """

    probability: float = 1.0

    def __post_init__(self) -> None:
        real_number("probability", self.probability, 0, 1)

    def improve(
        self, context: Context, offspring: Population, model: ADF | Network, evaluated: Population
    ) -> Steps[Population]:
        offspring = offspring.copy()
        climbing = np.flatnonzero(context.rng.random(offspring.size) < self.probability)
        if context.known is not None:
            summits = climb(context.known, take(offspring.points, climbing), context.rng)
            yield from _keep_moved(offspring, climbing, summits)
            return offspring

        sizes = context.variables.cardinalities
        order = context.rng.permutation(len(sizes))
        moves = [(variable, shift) for variable in order for shift in range(1, sizes[variable])]
        failed_in_a_row = np.zeros(offspring.size, np.int64)
        for variable, shift in cycle(moves):
            climbing = climbing[failed_in_a_row[climbing] < len(moves)]
            if not len(climbing):
                break
            trials = take(offspring.points, climbing)
            trials[variable] = (trials[variable].astype(np.int64) + shift) % sizes[variable]
            improved = yield from _keep_improvements(offspring, climbing, trials)
            failed_in_a_row[climbing] += 1
            failed_in_a_row[improved] = 0
        return offspring


@dataclass(frozen=True)
class SubstructuralSearch:
    """Offspring climb in the neighbourhoods that the network's families define (Lima's slides).

    In reverse ancestral order, a variable and its parents take their jointly best states under a fitness model on the
    network. One evaluation then checks the outcome.

    Parameters
    ----------
    probability : float
        The chance that an offspring climbs, p_ls in the slides.
    method : {"least_squares", "schema"}
        How the fitness model is fitted, as in `fitness_surrogate`.
    evaluate_steps : bool
        Whether each step is evaluated, and undone if it is no better.

    Examples
    --------
    >>> import pgeda
    >>> algorithm = pgeda.BOA(2000, local_search=pgeda.SubstructuralSearch(0.01))
    >>> pgeda.maximize(pgeda.problems.trap(20), algorithm=algorithm, seed=1, target=20).value
    20.0
    """

    probability: float = 5e-4
    method: str = "least_squares"
    evaluate_steps: bool = False

    def __post_init__(self) -> None:
        real_number("probability", self.probability, 0, 1)
        one_of("method", self.method, FITNESS_METHODS)

    def improve(
        self, context: Context, offspring: Population, model: ADF | Network, evaluated: Population
    ) -> Steps[Population]:
        if not isinstance(model, Network):
            raise InputError("substructural search needs an algorithm that learns a Bayesian network")
        climbing = np.flatnonzero(context.rng.random(offspring.size) < self.probability)
        if not len(climbing):
            return offspring
        offspring = offspring.copy()
        fitness = fit_fitness(model, evaluated.points, evaluated.values, self.method)
        points = take(offspring.points, climbing)
        for child in model.families.order[::-1].tolist():
            check_deadline()
            family = [*model.parents[child], child]
            shape = model.families.cardinalities[family]
            if shape.prod(dtype=float) > _LARGEST_NEIGHBOURHOOD:
                continue
            settings = np.indices(shape.tolist()).reshape(len(family), -1)
            trials = np.repeat(points, settings.shape[1], axis=1)
            trials[family] = np.tile(settings, len(climbing))
            estimates = fitness(trials).reshape(len(climbing), -1)
            points[family] = settings[:, estimates.argmax(axis=1)]
            if self.evaluate_steps:
                yield from _keep_moved(offspring, climbing, points)
                points = take(offspring.points, climbing)
        if not self.evaluate_steps:
            yield from _keep_improvements(offspring, climbing, points)
        return offspring
