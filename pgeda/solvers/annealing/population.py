"""BEDA made practical: a population follows exp(beta * f) / Z as beta rises on the standard deviation schedule.

Selection reweights the population to the next beta, and moves on the factor graph replace the sampling. Beta rises by
c over the standard deviation of the values, so a population freezes after about sqrt(n) / c generations.
"""

import math
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import take
from pgeda._core.streams import random_stream
from pgeda._core.values import boltzmann_weights, mean_and_spread, resampled
from pgeda.inference.sampling.chains import dispersed
from pgeda.inference.sampling.penalties import local_ranges
from pgeda.solvers.annealing.landscape import Landscape
from pgeda.solvers.annealing.moves import Moves
from pgeda.solvers.progress import Solving, Step

_FIRST_EVALUATIONS = 40  # The first run costs as much as evaluating the population so many times.
_GROWTH = 1.6  # Of a run's work. The last run that ends in time then has a good part of all the work.
_LARGEST_BETA_STEP = 0.25  # Of beta. A population of copies has no spread, which would send beta to infinity.
_FREE_GENERATIONS = 4  # At first beta is too near 0 for that limit.
_SPARE_GENERATIONS = 10  # For the start and the end, where the limit slows beta.
_FEWEST_GENERATIONS = 20
_USUAL_OVERRUN = 1.5  # Of the planned generations and work, because of that limit.
_OVERRUN = 3  # A population that has not frozen in so many times its generations has only ties left.
_RELATIVE_ROUNDING = 1e-12
# Factors on a generation's moves. On spin glasses and random formulas they are worth twice the work or more.
_RAMP = 3.0
_PEAK_MOVES = 2.5
_FROZEN_MOVES = 0.5
_FROZEN_PROGRESS = 1.2  # Of the planned generations.
# Where an evaluation costs more, selection among whole points does little, and more sweeps of fewer points do more.
_DEAR_EVALUATION = 1e7
_FEWER_POINTS = 16  # They still fill a vector.


class Schedule(NamedTuple):
    generations: float
    c: float
    moves_each: int
    is_even: bool = False  # For a first run: an easy function is solved while the population is still warm.

    def moves_at(self, generation: int) -> int:
        """Warm chains mix at once and frozen ones not at all, so most moves are made just before the end."""
        if self.is_even:
            return self.moves_each
        progress = generation / self.generations
        factor = min(_RAMP * progress**3, _PEAK_MOVES) if progress < _FROZEN_PROGRESS else _FROZEN_MOVES
        return max(round(factor * self.moves_each), 1)


class Population(NamedTuple):
    """`energies` are the values under penalties, which selection follows."""

    points: np.ndarray
    values: np.ndarray
    energies: np.ndarray
    beta: float
    generation: int

    @property
    def spread(self) -> float:
        return mean_and_spread(self.energies)[1]

    @property
    def is_frozen(self) -> bool:
        return self.generation > 0 and not self.spread > _RELATIVE_ROUNDING * abs(self.energies[0])


def schedule_within(work: float, n: int, c: float, evaluation_work: float, move_work: float) -> Schedule:
    """A run that cannot afford the generations that c asks for takes longer steps."""
    root = math.sqrt(n)
    affordable = max(work / (2 * evaluation_work + move_work), _FEWEST_GENERATIONS)
    generations = min(root / c + _SPARE_GENERATIONS, affordable)
    moves_each = max(int((work / generations - evaluation_work) / move_work), 1)
    return Schedule(generations, max(c, root / (generations - _SPARE_GENERATIONS)), moves_each)


def _evaluated(landscape: Landscape, moves: Moves, points: np.ndarray, beta: float, generation: int) -> Population:
    values = landscape.step(points, beta).values
    energies = values if values.min() > -np.inf else landscape.evaluate(moves.terms, points)
    return Population(points, values, energies, beta, generation)


def _rise(population: Population, moves: Moves, c: float) -> float:
    """The step of beta."""
    spread = population.spread
    rise = c / spread if spread > 0 else 1 / (local_ranges(moves.terms).max() or 1.0)
    if population.generation < _FREE_GENERATIONS:
        return rise
    return min(rise, _LARGEST_BETA_STEP * max(c, 1) * population.beta)


def cooled(
    population: Population, landscape: Landscape, moves: Moves, schedule: Schedule, stream: np.ndarray
) -> Population:
    """The next generation: select for a higher beta, and move at that beta."""
    rise = _rise(population, moves, schedule.c)
    weights = boltzmann_weights(population.energies, 1 / rise)
    points = take(population.points, resampled(weights, len(weights), landscape.rng))
    beta = population.beta + rise
    moves.draw(points, beta, schedule.moves_at(population.generation), stream)
    return _evaluated(landscape, moves, points, beta, population.generation + 1)


class Cooling:
    """Runs from beta = 0 until the population freezes, by one sort of moves."""

    def __init__(self, landscape: Landscape, moves: Moves, size: int, c: float) -> None:
        self._landscape = landscape
        self._moves = moves
        self._size = size if landscape.evaluation_work(size) < _DEAR_EVALUATION else min(size, _FEWER_POINTS)
        self._c = c
        self._evaluation_work = landscape.evaluation_work(self._size)
        self._work = _FIRST_EVALUATIONS * self._evaluation_work

    def _affordable_work(self) -> float:
        return max(self._work, _FEWEST_GENERATIONS * (self._evaluation_work + self._moves.work(self._size)))

    def next_work(self) -> float:
        return self._moves.setup_work() + _USUAL_OVERRUN * self._affordable_work()

    def starts_from_best(self) -> bool:
        return False

    def run(self) -> Solving:
        landscape = self._landscape
        moves = self._moves
        is_first = landscape.best.x is None
        points = dispersed(landscape.function, self._size, landscape.rng)
        is_fixed = landscape.fixed >= 0
        points[is_fixed] = landscape.fixed[is_fixed, None]
        stream = random_stream(landscape.rng)
        moves.prepare()
        work = self._affordable_work()
        self._work = _GROWTH * work
        schedule = schedule_within(work, len(points), self._c, self._evaluation_work, moves.work(self._size))
        schedule = schedule._replace(is_even=is_first)

        population = _evaluated(landscape, moves, points, 0.0, 0)
        yield Step(points, population.values, None if is_first else 0.0)
        while not population.is_frozen and population.generation < _OVERRUN * schedule.generations:
            population = cooled(population, landscape, moves, schedule, stream)
            yield Step(population.points, population.values, population.beta)

        fittest = population.points[:, population.energies.argmax()].copy()
        landscape.finds.append(fittest)
        if population.values.max() == -np.inf:
            moves.stiffen(fittest)
