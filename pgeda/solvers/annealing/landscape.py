"""What all kinds of move share: the function with its zeros propagated, the best point and the count of work."""

import math
from collections import deque
from functools import cached_property
from typing import Protocol

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda._core.streams import random_stream
from pgeda.inference.exact.propagation import propagated
from pgeda.inference.sampling.penalties import softened, strict_penalty
from pgeda.models.adf import ADF
from pgeda.models.terms import Terms, evaluate, finite_ranges, terms_with_zeros
from pgeda.solvers.progress import Solution, Solving, Step

_RELATIVE_ROUNDING = 1e-12
_MOST_FINDS = 8  # More wait only while there is no refining, and the latest are the best.

# In table look-ups.
_WORK_PER_STEP = 1.5e5  # Python's share, here and in whoever reads the step.
_WORK_PER_SLOT = 0.3  # Of an evaluation, in each lane.
_OVERHEAD_LANES = 12  # Finding a term costs as much as so many lanes.
_PROPAGATION_WORK_PER_SLOT = 150
_LARGEST_SLOWDOWN = 8.0  # Of a look-up at a random place, in a function that is far larger than the cache.
_CACHED_SLOTS = 1e6  # With so many, half of such look-ups miss it.


class Kind(Protocol):
    """A kind of move, which works in runs. Each run is longer than the last."""

    def next_work(self) -> float:
        """About what the next run costs, with all that it must set up."""

    def starts_from_best(self) -> bool:
        """Whether the next run builds on the best point."""

    def run(self) -> Solving:
        """At least one step. The work is added to the landscape's."""


def exceeds(value: float, other: float) -> bool:
    """Whether a value is larger by more than rounding."""
    return value > other and not math.isclose(value, other, rel_tol=_RELATIVE_ROUNDING)


def slowdown(slots: int) -> float:
    """The factor on the cost of a look-up at a random place among so many, for misses of the cache."""
    return 1 + (_LARGEST_SLOWDOWN - 1) * slots / (slots + _CACHED_SLOTS)


class Landscape:
    """A function, made ready for local search.

    Attributes
    ----------
    terms : Terms
        The function of the free variables.
    fixed : ndarray
        The state of each variable that the zeros leave no choice, and -1 for the free.
    has_zeros : bool
        Whether `terms` forbid anything.
    is_hopeless : bool
        Whether there is nothing to search: no point is allowed, or all that are have one value.
    slowdown, lane_slowdown : float
        The factor on the cost of a look-up at a random place, and the smaller one for a row of lanes.
    typical_range : float
        The median of the terms' ranges, which is a natural temperature.
    best : Solution
        The best point of any kind or from outside.
    finds : deque of ndarray
        The latest points at which runs have ended, until they are refined.
    """

    def __init__(self, function: ADF, rng: np.random.Generator) -> None:
        self.function = function
        self.rng = rng
        self.work = 0.0
        self.best = Solution()
        self.finds: deque[np.ndarray] = deque(maxlen=_MOST_FINDS)
        self.terms = function.terms
        self.fixed = np.full(function.n, -1)
        if len(terms_with_zeros(self.terms)):
            self.work += _PROPAGATION_WORK_PER_SLOT * len(self.terms.scope)
            self.terms, self.fixed = propagated(self.terms)
        check_deadline()
        self.has_zeros = bool(len(terms_with_zeros(self.terms)))
        self.slowdown = slowdown(len(self.terms.scope))
        self.lane_slowdown = math.sqrt(self.slowdown)
        ranges = finite_ranges(self.terms)
        self.typical_range = float(np.median(ranges[ranges > 0])) if ranges.any() else 1.0
        self.is_hopeless = self.terms.constant == -np.inf or not (self.has_zeros or ranges.any())
        check_deadline()

    @cached_property
    def strict_terms(self) -> Terms:
        """Finite terms, under which no move of any size gains by breaking a constraint."""
        if not self.has_zeros:
            return self.terms
        return softened(self.terms, strict_penalty(self.terms, self.typical_range, self.function.n))

    @cached_property
    def stream(self) -> np.ndarray:
        return random_stream(self.rng)

    def point(self, states: np.ndarray) -> np.ndarray:
        """A copy in the type of a population, with the fixed variables put right."""
        return self.function.variables.population(np.where(self.fixed < 0, states, self.fixed)[None])[:, 0]

    def evaluation_work(self, lanes: int) -> float:
        slots = len(self.function.terms.scope) + self.function.n
        return _WORK_PER_STEP + _WORK_PER_SLOT * (self.lane_slowdown * lanes + _OVERHEAD_LANES) * slots

    def evaluate(self, terms: Terms, points: np.ndarray) -> np.ndarray:
        self.work += self.evaluation_work(points.shape[1])
        return evaluate(terms, points)

    def step(self, points: np.ndarray, beta: float | None) -> Step:
        """A population with its true values, of which the best is noted."""
        return self.best.note(Step(points, self.evaluate(self.function.terms, points), beta))

    def step_to(self, states: np.ndarray) -> Step:
        """The same for one point, which follows no distribution: it is shown at the latest beta."""
        return self.step(self.point(states)[:, None], self.best.beta or 1.0)
