"""The one loop of every estimation-of-distribution algorithm: select, learn, sample, replace."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from pgeda._core.checks import whole_number
from pgeda._core.errors import InputError
from pgeda.inference.distributions import draw
from pgeda.inference.sampling import ancestral
from pgeda.interop.coerce import as_adf, as_model
from pgeda.learning.counts.sample import Sample
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.search.eda.replacement import Elitist
from pgeda.search.eda.selection import Truncation
from pgeda.search.eda.surrogate import Relaxation, Surrogate
from pgeda.search.task import Batch, Population, Search, Steps, Task

Learner = Callable[[Sample, np.random.Generator], Any]
_LARGEST_AUTOMATIC_ENTRIES = 2**28


@dataclass(frozen=True)
class Loop:
    """What the named algorithms share.

    With a `population` there is one run. Without, runs of doubling size follow each other. A run ends when all its
    points are equally good, after `patience` generations without a better one, or after `max_generations`.
    `local_search` is a `HillClimber`, a `SubstructuralSearch`, or a callable (x, rng) -> x that repairs the (N, n)
    offspring before they are evaluated.
    """

    population: int | None = None
    selection: Callable[[np.ndarray, np.random.Generator], Any] = Truncation(0.3)
    _: KW_ONLY
    replacement: Callable[[Population, Population, np.random.Generator], Any] = Elitist(1)
    local_search: Any = None
    surrogate: Surrogate | None = None
    patience: int | None = None
    max_generations: int | None = None

    def __post_init__(self) -> None:
        for name in ("population", "patience", "max_generations"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name))
        for name in ("selection", "replacement"):
            if not callable(part := getattr(self, name)) or isinstance(part, type):
                raise TypeError(f"{name} must be a callable such as {getattr(Loop, name)}, not {part!r}")
        self._check_optional_parts()

    def _check_optional_parts(self) -> None:
        search = self.local_search
        is_usable = callable(search) or hasattr(search, "improve")
        if search is not None and (isinstance(search, type) or not is_usable):
            raise TypeError(f"local_search must be an object such as pgeda.HillClimber() or a callable, not {search!r}")
        if not isinstance(self.surrogate, Surrogate | None):
            raise TypeError(f"surrogate must be an object such as pgeda.Surrogate(), not {self.surrogate!r}")

    def learner_for(self, task: Task, size: int) -> Learner:
        raise NotImplementedError

    def sample(self, model: ADF | Network, size: int, selected: Sample, rng: np.random.Generator) -> np.ndarray:
        return draw(model, size, rng)

    def has_converged(self, values: np.ndarray, before: np.ndarray | None) -> bool:
        return values.min() == values.max()

    def search(self, task: Task) -> Search:
        task.method = type(self).__name__.lower()
        if self.population is not None:
            return (yield from self.run(task, self.population))
        n, fruitless = len(task.variables), 0
        size, largest = 64, max(_LARGEST_AUTOMATIC_ENTRIES // n, 64)
        while True:
            best_before, evaluations_before = task.best_value, task.evaluations
            reason = yield from self.run(task, size)
            fruitless = fruitless + 1 if task.best_value <= best_before else 0
            # A small population fails on a deceptive function however often it is tried.
            is_large = size >= min(max(100 * n, 2000), largest)
            is_flat = reason == "converged" and task.evaluations - evaluations_before <= size
            if is_large and fruitless >= (3 if task.target is None else 5) and (is_flat or not task.has_budget):
                return reason
            size = min(2 * size, largest)

    def run(self, task: Task, size: int) -> Search:
        task.population, rng = size, task.rng
        learn, offspring_count = (self.learner_for(task, size), getattr(self.replacement, "offspring", int)(size))
        start = task.uniform()
        evaluated = partial(self._evaluated, task)
        relaxation = self.surrogate and Relaxation(self.surrogate, task, evaluated)
        population = yield from (relaxation.first_population if relaxation else evaluated)(
            ancestral.draw(start, size, rng)
        )
        before, best, idle, generation = None, population.values[~population.estimated].max(), 0, 0
        lavishness = 2 if self.population is None else 8 if task.has_budget else 3
        patience = self.patience or int(lavishness * (5 + math.sqrt(len(task.variables))))
        while not self.has_converged(population.values, before):
            if idle >= patience or generation == self.max_generations:
                return "stalled" if idle >= patience else "generations"
            selected = Sample.selected(task.variables, population.points, self._weights(population.values, rng))
            model = self._in_order(learn(selected, rng), task)
            points = self.sample(model, offspring_count, selected, rng)
            offspring = yield from (
                relaxation.offspring(points, model, population) if relaxation else evaluated(points, model)
            )
            if hasattr(self.local_search, "improve"):
                yield from self.local_search.improve(
                    task, offspring, model, relaxation.archive if relaxation else population
                )
            before, population = population.values, self._replaced(population, offspring, rng)
            top = offspring.values[~offspring.estimated].max()
            best, idle, generation = max(best, top), 0 if top > best else idle + 1, generation + 1
        return "converged"

    def _evaluated(self, task: Task, points: np.ndarray, model: Any = None) -> Steps[Population]:
        if callable(self.local_search):
            points = task.variables.population(self.local_search(points.T.astype(np.int64), task.rng))
        return Population.evaluated(points, (yield Batch(points, model)))

    def _weights(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        weights = np.asarray(self.selection(values.copy(), rng))
        if weights.shape != values.shape or not (weights.min() >= 0 and 0 < weights.max() < np.inf):
            raise InputError(
                f"the selection must give {len(values)} finite weights of at least 0, not all 0, but gave {weights}"
            )
        return weights

    def _in_order(self, model: Any, task: Task) -> ADF | Network:
        flat = as_model(model)
        if flat.variables is task.variables or (flat.variables.names, flat.variables.states) == (
            task.variables.names,
            task.variables.states,
        ):
            return flat
        return as_adf(flat).aligned(task.variables)

    def _replaced(self, population: Population, offspring: Population, rng: np.random.Generator) -> Population:
        survivors, total = (np.asarray(self.replacement(population, offspring, rng)), population.size + offspring.size)
        if (
            survivors.ndim != 1
            or survivors.dtype.kind not in "iu"
            or not survivors.size
            or not 0 <= survivors.min() <= survivors.max() < total
        ):
            raise InputError(f"the replacement must give positions from 0 to {total - 1}, but gave {survivors}")
        kept = len(survivors) - offspring.size
        if (
            kept >= 0
            and (survivors[kept:] == np.arange(population.size, total)).all()
            and survivors[:kept].max(initial=0) < population.size
        ):
            return population.subset(survivors[:kept]).joined(offspring)  # Copying runs beats picking points.
        return population.joined(offspring).subset(survivors)
