"""What a solver shows as it works, and what it ends with."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Step(NamedTuple):
    """A population with its values. It follows exp(beta * f) / Z, unless `beta` is None: then it is the start."""

    points: np.ndarray
    values: np.ndarray
    beta: float | None


@dataclass
class Solution:
    """The best point so far. No point is better than `bound`, so reaching that is a proof."""

    x: np.ndarray | None = None
    value: float = -math.inf
    bound: float = math.inf
    beta: float = 1.0
    method: str = ""

    @property
    def proved(self) -> bool:
        return self.value >= self.bound

    def note(self, step: Step) -> Step:
        best = step.values.argmax()
        if self.x is None or step.values[best] > self.value:
            self.x = step.points[:, best].copy()
            self.value = float(step.values[best])
        if step.beta is not None:
            self.beta = step.beta
        return step


Solving = Iterator[Step]
