"""How a search is written.

An `Algorithm` holds settings, and starts a `Search` for one run. The search's `steps` is a generator that yields a
`Batch` of points and receives the `Answer`, and in the end returns why it stopped. It never calls the objective and
never writes to the archive. Larger values are better, and a failed evaluation counts as -inf.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from pgeda.models.adf import ADF, Boltzmann
from pgeda.models.network import Network
from pgeda.models.space import Space
from pgeda.models.variables import Variables
from pgeda.search.archive import Archive
from pgeda.search.rows import Origin

FlatModel: TypeAlias = Network | ADF | Boltzmann


@dataclass(frozen=True)
class Context:
    """What a search may read. `known` is the function if it is not a black box, negated if it is to be minimized."""

    space: Space
    known: ADF | None
    archive: Archive
    rng: np.random.Generator
    target: float | None
    max_evaluations: int | None
    max_seconds: float | None

    @property
    def variables(self) -> Variables:
        return self.space.variables

    @property
    def has_budget(self) -> bool:
        return self.max_evaluations is not None or self.max_seconds is not None

    def uniform(self) -> Network:
        """The distribution of generation 0."""
        allowed = None if self.known is None else self.known.allowed_states()
        return Network.uniform(self.variables, allowed)


class Batch(NamedTuple):
    """A population to evaluate. One that comes with the `model` it was drawn from opens a new generation.

    A `sample` needs as many values as it has points, but any points will do, so one that never comes back holds
    nothing up. Any other batch needs the values of its own points. A solver knows the `values` already.
    """

    points: np.ndarray
    origin: Origin
    model: FlatModel | None = None
    is_sample: bool = False
    values: np.ndarray | None = None


class Answer(NamedTuple):
    """The values of a batch. For a sample, `points` may hold others than were asked for."""

    points: np.ndarray
    values: np.ndarray


@dataclass
class Report:
    """What a search says of itself. No point is better than `bound`, so reaching that is a proof."""

    method: str = ""
    population: int | None = None
    discovered: ADF | None = None
    bound: float = math.inf


Outcome = TypeVar("Outcome")
Steps: TypeAlias = Generator[Batch, Answer, Outcome]


class Search(Protocol):
    """One run of an algorithm."""

    report: Report
    draws_samples: bool  # Whether any of its batches is a sample.

    def steps(self) -> Steps[str]: ...

    def spare(self, count: int, pending: np.ndarray, rng: np.random.Generator) -> Batch:
        """Up to `count` more points that are worth evaluating while the population `pending` is still out."""


class Algorithm(Protocol):
    def start(self, context: Context) -> Search: ...
