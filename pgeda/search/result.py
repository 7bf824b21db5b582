"""What a run reports: each generation, and the result."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pgeda.interop.coerce import to_pgmpy
from pgeda.models.adf import ADF, Boltzmann, Convention
from pgeda.models.network import Network
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False)
class Generation:
    """One model and the points drawn from it. Generation 0 has the uniform model.

    `flat_model` is the model before it becomes a pgmpy object. pgeda's functions take it too, and faster.
    """

    number: int
    evaluations: int
    best_value: float
    best_x: np.ndarray | None
    values: np.ndarray = field(repr=False)
    flat_model: Network | ADF | Boltzmann = field(repr=False)
    points: np.ndarray = field(repr=False)

    @cached_property
    def model(self) -> Any:
        """The search distribution as a pgmpy network or factor graph."""
        return to_pgmpy(self.flat_model)

    @property
    def x(self) -> np.ndarray:
        """The points that were drawn and evaluated, as an (N, n) array."""
        return self.points.T.astype(np.int64)


@dataclass(eq=False, repr=False)
class Result:
    """The best point evaluated (`x`, as state indices), its `value`, and how the run went.

    `proved` is true only if no point can be better. `evaluations` counts the points evaluated in full, and
    `generations` the models built. `method` names what ran last, and `discovered` is the ADF found for a black box.
    """

    x: np.ndarray | None
    value: float
    proved: bool
    stop_reason: str
    evaluations: int
    seed: int
    seconds: float
    method: str
    discovered: ADF | None
    variables: Variables
    convention: Convention
    flat_model: Network | ADF | Boltzmann
    rows: list[dict[str, Any]]
    lowest_state: Any = 0

    @property
    def generations(self) -> int:
        """The number of models built."""
        return len(self.rows) - 1

    @property
    def feasible(self) -> bool:
        """Whether an allowed point was found."""
        return math.isfinite(self.value)

    @property
    def file_value(self) -> float:
        """The value as the problem's file means it."""
        return self.convention.file_value(self.value)

    @property
    def assignment(self) -> dict[Hashable, Hashable]:
        """The best point as {variable name: state name}."""
        if self.x is None:
            return {}
        # For an IOHexperimenter problem, x holds the states themselves.
        indices = (self.x - self.lowest_state).tolist()
        states = [labels[state] for labels, state in zip(self.variables.states, indices)]
        return dict(zip(self.variables.names, states))

    @property
    def beta(self) -> float | None:
        """If `model` is the Boltzmann distribution exp(beta * f) / Z, that beta. It is negative after `minimize`."""
        return self.flat_model.beta if isinstance(self.flat_model, Boltzmann) else None

    @cached_property
    def model(self) -> Any:
        """The last search distribution, as a pgmpy network or factor graph."""
        return to_pgmpy(self.flat_model)

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each generation."""
        import pandas as pd

        return pd.DataFrame(self.rows)

    def __repr__(self) -> str:
        x = None if self.x is None else np.array2string(self.x, threshold=60, edgeitems=12, max_line_width=200)
        return (
            f"Result(value={self.value:.12g}, proved={self.proved}, stop_reason={self.stop_reason!r}, "
            f"method={self.method!r},\n"
            f"       evaluations={self.evaluations}, generations={self.generations}, seed={self.seed},\n       x={x})"
        )
