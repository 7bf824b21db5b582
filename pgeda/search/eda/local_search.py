"""Local search on the offspring. `improve` is a search step that returns the improved population."""

from dataclasses import dataclass

import numpy as np

from pgeda._core.arrays import take
from pgeda._core.checks import one_of, real_number
from pgeda._core.compiled import inner, kernel
from pgeda._core.errors import InputError
from pgeda.inference.sampling.updates import local_ranges, softened
from pgeda.learning.functions.families import METHODS, fit_fitness
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.models.terms import Incidence, Terms, incidence
from pgeda.search.task import Batch, Population, Steps, Task


@inner
def _local_value(terms: Terms, near: Incidence, variable: int, point: np.ndarray) -> float:
    total = 0.0
    for term in near.term[near.start[variable] : near.start[variable + 1]]:
        entry, matched = 0, 1
        for slot in range(terms.scope_start[term], terms.scope_start[term + 1]):
            entry += point[terms.scope[slot]] * terms.stride[slot]
            matched &= point[terms.scope[slot]] == terms.stride[slot]
        total += terms.values[terms.table_start[term] + (matched if terms.is_indicator[term] else entry)]
    return total


@kernel
def _climb(terms: Terms, near: Incidence, order: np.ndarray, rows: np.ndarray) -> None:
    for point in rows:
        improved = True
        while improved:
            improved = False
            for variable in order:
                first_state = best_state = point[variable]
                best = _local_value(terms, near, variable, point)
                for state in range(terms.cardinalities[variable]):
                    point[variable] = state
                    value = best if state == first_state else _local_value(terms, near, variable, point)
                    if value > best + 1e-12 * abs(best):
                        best_state, best, improved = state, value, True
                point[variable] = best_state


def climb_known(function: ADF, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Change single variables while that helps, looking only at their terms. Broken constraints count first."""
    terms, rows = softened(function.terms, 2 * local_ranges(function.terms).max() + 1.0), points.T.copy()
    _climb(terms, incidence(terms), rng.permutation(function.n), rows)
    return np.ascontiguousarray(rows.T)


def _keep_improvements(offspring: Population, chosen: np.ndarray, trials: np.ndarray) -> Steps[np.ndarray]:
    values = yield Batch(trials)
    better = (values > offspring.values[chosen]) | offspring.estimated[chosen]
    offspring.points[:, chosen[better]], offspring.values[chosen[better]] = trials[:, better], values[better]
    offspring.estimated[chosen] = False
    return chosen[better]


@dataclass(frozen=True)
class HillClimber:
    """With this `probability`, an offspring climbs by changes of single variables to a local optimum.

    On an ADF a change looks only at its own terms; on a black box each is an evaluation.
    """

    probability: float = 1.0

    def __post_init__(self) -> None:
        real_number("probability", self.probability, 0, 1)

    def improve(self, task: Task, offspring: Population, model: object, evaluated: Population) -> Steps[None]:
        climbing = np.flatnonzero(task.rng.random(offspring.size) < self.probability)
        if task.known is not None:
            trials = climb_known(task.known, take(offspring.points, climbing), task.rng)
            moved = (trials != offspring.points[:, climbing]).any(axis=0)
            yield from _keep_improvements(offspring, climbing[moved], np.ascontiguousarray(trials[:, moved]))
            return
        sizes = task.variables.cardinalities
        moves = [
            (variable, shift) for variable in task.rng.permutation(len(sizes)) for shift in range(1, sizes[variable])
        ]
        failures, step = np.zeros(offspring.size, np.int64), 0
        while len(climbing := climbing[failures[climbing] < len(moves)]):
            (variable, shift), trials = moves[step % len(moves)], take(offspring.points, climbing)
            trials[variable] = (trials[variable].astype(np.int64) + shift) % sizes[variable]
            failures[climbing] += 1
            failures[(yield from _keep_improvements(offspring, climbing, trials))] = 0
            step += 1


@dataclass(frozen=True)
class SubstructuralSearch:
    """With this `probability` (p_ls), an offspring climbs in the neighbourhoods that the network's families define.

    In reverse ancestral order, a variable and its parents take their jointly best states under the surrogate, if
    that raises the estimate. One evaluation then checks the outcome. With `evaluate_steps`, each step is evaluated.
    """

    probability: float = 5e-4
    method: str = "least_squares"
    evaluate_steps: bool = False

    def __post_init__(self) -> None:
        real_number("probability", self.probability, 0, 1)
        one_of("method", self.method, METHODS)

    def improve(self, task: Task, offspring: Population, model: object, evaluated: Population) -> Steps[None]:
        if not isinstance(model, Network):
            raise InputError("substructural search needs an algorithm that learns a Bayesian network")
        chosen = np.flatnonzero(task.rng.random(offspring.size) < self.probability)
        if not len(chosen):
            return
        fitness = fit_fitness(model, evaluated.points, evaluated.values, self.method)
        points = take(offspring.points, chosen)
        for child in model.families.order[::-1].tolist():
            family = [*model.parents[child], child]
            shape = model.families.cardinalities[family]
            if shape.prod(dtype=float) > 1024:
                continue
            settings = np.indices(shape.tolist()).reshape(len(family), -1)
            trials = np.repeat(points, settings.shape[1], axis=1)
            trials[family] = np.tile(settings, len(chosen))
            points[family] = settings[:, fitness(trials).reshape(len(chosen), -1).argmax(axis=1)]
            if self.evaluate_steps and (moved := (points != offspring.points[:, chosen]).any(axis=0)).any():
                yield from _keep_improvements(offspring, chosen[moved], np.ascontiguousarray(points[:, moved]))
                points = take(offspring.points, chosen)
        if not self.evaluate_steps:
            yield from _keep_improvements(offspring, chosen, points)
