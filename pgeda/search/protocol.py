"""How a search is written.

An `Algorithm` holds settings, and starts a `Search` for one run. The search's `steps` is a generator that yields a
`Batch` of points and receives the `Answer`, and in the end returns why it stopped. It never calls the objective and
never writes to the archive. Larger values are better, and a failed evaluation counts as -inf.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from pgeda.inference.sampling import ancestral
from pgeda.models.adf import ADF, Boltzmann
from pgeda.models.network import Network
from pgeda.models.space import Space
from pgeda.models.variables import Variables
from pgeda.search.archive import Archive
from pgeda.search.rows import Origin

if TYPE_CHECKING:
    from pgeda.inference.sampling.feasible import FeasibleDraws

FlatModel: TypeAlias = Network | ADF | Boltzmann


class CompactModel(Protocol):
    """A search's own form of a factor graph. Most are never looked at, so the ADF is made only on demand."""

    def to_adf(self) -> ADF: ...


SearchModel: TypeAlias = FlatModel | CompactModel


def flattened(model: SearchModel) -> FlatModel:
    return model if isinstance(model, Network | ADF | Boltzmann) else model.to_adf()


@dataclass(frozen=True)
class Context:
    """What a search may read. `known` is the function if it is not a black box, negated if it is to be minimized.

    `batch` is the user's, to which every round is filled. `round_size` is how many points can be evaluated at once.
    Under constraints, `feasible` draws points that meet them. Any other is answered with -inf, and never evaluated.
    """

    space: Space
    known: ADF | None
    archive: Archive
    rng: np.random.Generator
    target: float | None
    max_evaluations: int | None
    max_seconds: float | None
    batch: int | None
    round_size: int
    feasible: FeasibleDraws | None = None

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

    def draw_uniform(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """From that distribution, or under constraints from the feasible points."""
        if self.feasible is not None:
            return self.feasible.uniform(count, rng)
        return ancestral.draw(self.uniform(), count, rng)


class Selected(NamedTuple):
    """The points that a model was learned from. Without `weights`, each counts once."""

    points: np.ndarray
    weights: np.ndarray | None


class Batch(NamedTuple):
    """A population to evaluate. One that comes with the `model` it was drawn from opens a new generation.

    A `sample` needs as many values as it has points, but any points will do, so one that never comes back holds
    nothing up. Any other batch needs the values of its own points. A solver knows the `values` already.

    Where selection raises a beta, `beta` is the one that it has reached for the model.
    """

    points: np.ndarray
    origin: Origin
    model: SearchModel | None = None
    is_sample: bool = False
    values: np.ndarray | None = None
    beta: float | None = None
    selected: Selected | None = None


# A search that yields this needs no particular points. It gives spare ones, and goes on when any value has come.
ON_DEMAND = Batch(np.empty((0, 0), np.uint8), Origin.MODEL)


class Answer(NamedTuple):
    """The values of a batch. For a sample, `points` may hold others than were asked for."""

    points: np.ndarray
    values: np.ndarray


@dataclass
class Report:
    """What a search says of itself. No point is better than `bound`, so coming within `tolerance` is a proof.

    While it `doubts_values`, one could be a lucky reading, and the search itself says when the target is reached.
    If it `declares_noise`, the values are taken as noisy even before a repeat has shown that.
    """

    method: str = ""
    population: int | None = None
    discovered: ADF | None = None
    bound: float = math.inf
    doubts_values: bool = False
    declares_noise: bool = False
    probing: str | None = None
    tolerance: float = 0.0

    def proves(self, value: float) -> bool:
        return value >= self.bound or self.bound - value <= self.tolerance


Outcome = TypeVar("Outcome")
Steps: TypeAlias = Generator[Batch, Answer, Outcome]


class Search(Protocol):
    """One run of an algorithm."""

    report: Report
    draws_samples: bool  # A search that draws none looks the values of its points up in the archive's cache.

    def steps(self) -> Steps[str]: ...

    def spare(self, count: int, pending: np.ndarray, rng: np.random.Generator) -> Batch:
        """Up to `count` more points that are worth evaluating while the population `pending` is still out."""


class Algorithm(Protocol):
    """What `maximize` takes as `algorithm`, such as `Auto` or `LFDA`. It holds settings, and serves for many runs.

    For an algorithm of your own, give `EDA` your learner, selection or replacement.
    """

    def start(self, context: Context) -> Search: ...
