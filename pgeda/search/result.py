"""What a run returns."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pgeda._core.checks import whole_number
from pgeda.interop.coerce import to_pgmpy
from pgeda.models.adf import ADF, Boltzmann
from pgeda.models.convention import Convention
from pgeda.models.space import Assignment, Points, Space
from pgeda.models.variables import Variables
from pgeda.search.archive import FOR_KNOWN, Improvement, Snapshot
from pgeda.search.history import Row, history_table
from pgeda.search.protocol import FlatModel
from pgeda.search.rows import Rows

if TYPE_CHECKING:
    import pandas as pd
    from pgmpy.models import DiscreteBayesianNetwork, FactorGraph

_MOST_VARIABLES_SHOWN = 60


@dataclass(frozen=True)
class Course:
    """What a result's tables are made from, when they are first asked for."""

    space: Space
    sign: int
    best: Points | None
    snapshot: Snapshot
    row_count: int
    is_known: bool
    improvements: list[Improvement]
    started: float


@dataclass(eq=False, repr=False)
class Result:
    """The best point that a run evaluated, and how the run went.

    Attributes
    ----------
    value : float
        Of the best point. If none was allowed it is the worst there is: -inf, or inf after `minimize`.
    proved : bool
        True only if no point can be better.
    stop_reason : str
        Why the run ended, or "running".
    evaluations : int
        The points evaluated in full, with the failures and with those that a checkpoint brought back.
    failures : int
        The rows of the archive that failed.
    restored : int
        The evaluations that a checkpoint brought back.
    seed : int
        It repeats the run.
    seconds : float
        By the wall clock.
    method : str
        What ran last.
    discovered : ADF or None
        The sum of terms that a black box was found to be.

    Examples
    --------
    >>> import pgeda
    >>> space = {"layers": range(1, 5), "bias": [False, True]}
    >>> result = pgeda.maximize(lambda point: point["layers"] - point["bias"] / 2, space=space, seed=1)
    >>> result.value, result.assignment
    (4.0, {'layers': 4, 'bias': False})
    >>> result.top(2)["value"].tolist()
    [4.0, 3.5]
    """

    value: float
    proved: bool
    stop_reason: str
    evaluations: int
    failures: int
    restored: int
    seed: int
    seconds: float
    method: str
    discovered: ADF | None
    convention: Convention
    flat_model: FlatModel
    rows: list[Row]
    course: Course

    @property
    def variables(self) -> Variables:
        return self.course.space.variables

    @cached_property
    def x(self) -> np.ndarray | None:
        """The best point as state indices, or None if there is none."""
        best = self.course.best
        return None if best is None else self.course.space.rows(best)[0]

    @property
    def assignment(self) -> Assignment:
        """The best point as {variable name: state}."""
        best = self.course.best
        return {} if best is None else self.course.space.assignments(best)[0]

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
    def beta(self) -> float | None:
        """If `model` is the Boltzmann distribution exp(beta * f) / Z, that beta. It is negative after `minimize`."""
        return self.flat_model.beta if isinstance(self.flat_model, Boltzmann) else None

    @cached_property
    def model(self) -> DiscreteBayesianNetwork | FactorGraph:
        """The last search distribution, as a pgmpy network or factor graph."""
        return to_pgmpy(self.flat_model)

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each generation and one for each improvement, told apart by the column `event`."""
        course = self.course
        return history_table(self.rows, course.improvements, course.sign, course.started)

    @cached_property
    def _rows(self) -> Rows:
        rows = self.course.snapshot.rows()
        return rows.part(np.sort(rows.best_distinct(FOR_KNOWN.best))) if self.course.is_known else rows

    @cached_property
    def archive(self) -> pd.DataFrame:
        """A row for each evaluation: the variables, `value`, `status`, `origin` and `generation`.

        Of a known function, or of a very long run, only the best points are kept. The index numbers all rows from 0.
        """
        course = self.course
        if self._rows.size < course.row_count and not course.is_known:
            warnings.warn(
                f"the run was too long to keep in memory, so the archive has {self._rows.size:,} of its "
                f"{course.row_count:,} rows, the best among them; a checkpoint keeps them all",
                stacklevel=3,
            )
        return self._rows.frame(course.space, course.sign)

    def top(self, count: int = 10) -> pd.DataFrame:
        """The best distinct points.

        Parameters
        ----------
        count : int
            How many at most.

        Returns
        -------
        DataFrame
            Rows of `archive`, the best first. Failed and forbidden points are left out.
        """
        best = self._rows.best_distinct(whole_number("count", count))
        return self._rows.part(best).frame(self.course.space, self.course.sign)

    def __repr__(self) -> str:
        if self.course.space.is_named and len(self.variables) <= _MOST_VARIABLES_SHOWN:
            point = f"assignment={self.assignment}"
        elif self.x is None:
            point = "x=None"
        else:
            point = "x=" + np.array2string(self.x, threshold=_MOST_VARIABLES_SHOWN, edgeitems=12, max_line_width=200)
        counts = {"evaluations": self.evaluations, "failures": self.failures, "restored": self.restored}
        shown = ", ".join(f"{name}={count}" for name, count in counts.items() if count or name == "evaluations")
        return (
            f"Result(value={self.value:.12g}, proved={self.proved}, stop_reason={self.stop_reason!r}, "
            f"method={self.method!r},\n"
            f"       {shown}, generations={self.generations}, seed={self.seed},\n"
            f"       {point})"
        )
