"""What a search sees and says.

A search is a generator. It yields batches of points, receives their values, and returns why it ended. It never
calls the objective, and for one seed and the same values it asks for the same points.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from pgeda._core.arrays import take
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.models.variables import Variables


class Batch(NamedTuple):
    """A population to evaluate. One that comes with the model it was drawn from opens a new generation.

    An empty batch only lets the driver look at the clock.
    """

    points: np.ndarray
    model: Any = None


Outcome = TypeVar("Outcome")
Steps = Generator[Batch, np.ndarray, Outcome]
Search = Steps[str]


@dataclass
class Task:
    """The problem, with larger values better. The driver keeps the counts; the search sets the last five."""

    variables: Variables
    known: ADF | None
    rng: np.random.Generator
    target: float | None = None
    max_evaluations: int | None = None
    max_seconds: float | None = None

    evaluations: int = 0
    best_value: float = -math.inf
    best_point: np.ndarray | None = None

    method: str = ""
    population: int | None = None
    discovered: ADF | None = None
    bound: float = math.inf  # No point is better than this: reaching it is a proof.
    keeps_best: bool = False  # Under noise the search says which point is best: the highest value is only lucky.

    @property
    def has_budget(self) -> bool:
        return self.max_evaluations is not None or self.max_seconds is not None

    def note(self, points: np.ndarray, values: np.ndarray) -> None:
        """Count evaluations, and keep the best point."""
        if len(values):
            best = values.argmax()
            if self.best_point is None or (values[best] > self.best_value and not self.keeps_best):
                self.best_value, self.best_point = float(values[best]), points[:, best].copy()
            self.evaluations += len(values)

    def uniform(self) -> Network:
        """The distribution of generation 0."""
        return Network.uniform(self.variables, None if self.known is None else self.known.allowed_states())

    def pause(self) -> Batch:
        return Batch(self.variables.empty_population(0))


class Algorithm(Protocol):
    def search(self, task: Task) -> Search: ...


class Population(NamedTuple):
    """Points, variable-major, with their values. `estimated` marks the values that came from a surrogate."""

    points: np.ndarray
    values: np.ndarray
    estimated: np.ndarray

    @classmethod
    def evaluated(cls, points: np.ndarray, values: np.ndarray) -> "Population":
        return cls(points, values, np.zeros(len(values), bool))

    @classmethod
    def guessed(cls, points: np.ndarray, values: np.ndarray) -> "Population":
        return cls(points, values, np.ones(len(values), bool))

    def joined(self, other: "Population") -> "Population":
        return Population(*(np.concatenate(parts, axis=-1) for parts in zip(self, other)))

    def subset(self, chosen: np.ndarray) -> "Population":
        return Population(take(self.points, chosen), self.values[chosen], self.estimated[chosen])

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def x(self) -> np.ndarray:
        """The points as an (N, n) int64 array."""
        return self.points.T.astype(np.int64)
