"""What a solver shows as it works, and what it ends with."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from pgeda.models.adf import ADF


class Step(NamedTuple):
    """A population with its values. It follows exp(beta * f) / Z, unless `beta` is None: then it is the start."""

    points: np.ndarray
    values: np.ndarray
    beta: float | None


@dataclass
class Solution:
    """The best point so far. No point is better than `bound`, so coming within `tolerance` of that is a proof.

    Only a search that has finished on rounded values sets a tolerance. `method` is what found the point or the proof.
    """

    x: np.ndarray | None = None
    value: float = -math.inf
    bound: float = math.inf
    beta: float = 1.0
    method: str = ""
    tolerance: float = 0.0

    @property
    def proved(self) -> bool:
        return self.value >= self.bound or self.bound - self.value <= self.tolerance

    def tighten(self, bound: float) -> None:
        self.bound = max(min(self.bound, bound), self.value)

    def note(self, step: Step, method: str = "annealing") -> Step:
        best = step.values.argmax()
        if self.x is None or step.values[best] > self.value:
            self.x = step.points[:, best].copy()
            self.value = float(step.values[best])
            self.method = method
        if step.beta is not None:
            self.beta = step.beta
        return step


Solving = Iterator[Step]


class LocalSearch(Protocol):
    """What the choice among the solvers needs of an annealer. A point that breaks a constraint has the value -inf."""

    @property
    def function(self) -> ADF: ...

    @property
    def work(self) -> float: ...

    @property
    def is_confirmed(self) -> bool:
        """Whether independent runs agree so well on the best point that a better one is unlikely."""

    def round(self) -> Solving: ...

    def offer(self, point: np.ndarray) -> None:
        """Take note of a better point that another solver has found."""
