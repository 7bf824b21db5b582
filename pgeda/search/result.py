"""What a run returns."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pgeda._core.checks import whole_number
from pgeda._core.notebook import html_form
from pgeda.models.adf import ADF, Boltzmann
from pgeda.models.cache import keys_of
from pgeda.models.convention import Convention
from pgeda.models.feasible_set import FeasibleSet
from pgeda.models.space import Assignment, Points, Space
from pgeda.models.variables import Variables
from pgeda.search.archive import FOR_KNOWN, Improvement, Snapshot
from pgeda.search.history import Row, history_table, public_model
from pgeda.search.protocol import FlatModel, SearchModel, flattened
from pgeda.search.repeats import Estimate
from pgeda.search.rows import Rows

if TYPE_CHECKING:
    import pandas as pd
    from pgmpy.models import DiscreteBayesianNetwork, FactorGraph

_MOST_VARIABLES_SHOWN = 60
_LEAST_SHARE = 1e-12  # A smaller share of the variance is rounding.
_LEAST_FITTED_SHARE = 1e-3  # Of the largest. A fit gives every variable and pair some share, and less means nothing.


@dataclass(frozen=True)
class Course:
    """What a result's tables are made from, when they are first asked for. `measured` is None without noise."""

    space: Space
    sign: int
    best: Points | None
    best_value: float
    measured: list[Estimate] | None
    snapshot: Snapshot
    row_count: int
    known: ADF | None
    is_black_box: bool  # The user of an Optimizer tells the values even of a known function.
    model: SearchModel
    feasible: FeasibleSet | None
    generations: list[Row]
    improvements: list[Improvement]
    started: float


@dataclass(eq=False, repr=False)
class Result:
    """The best point that a run evaluated, and how the run went.

    Start with `value` and `assignment`, or `x` without a `space`. `top`, `archive` and `effects` give tables.

    Attributes
    ----------
    proved : bool
        True only if no point can be better by more than `tolerance`.
    bound : float
        No point is better than this. It is infinite if nothing is known, as for a black box.
    tolerance : float
        Of the proof. It is 0 unless CP-SAT or toulbar2 gave the proof, for values that had to be rounded.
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
        What ran last. For a known function, what gave the proof, or else the best point.
    discovered : ADF or None
        The sum of terms that a black box was found to be.
    probing : str or None
        Whether the default search probed a black box for that sum, and why.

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

    proved: bool
    bound: float
    tolerance: float
    stop_reason: str
    evaluations: int
    failures: int
    restored: int
    seed: int
    seconds: float
    method: str
    discovered: ADF | None
    probing: str | None
    course: Course

    @property
    def variables(self) -> Variables:
        return self.course.space.variables

    @property
    def convention(self) -> Convention:
        return Convention() if self.course.known is None else self.course.known.convention

    @cached_property
    def _ranking(self) -> list[Estimate]:
        """The points believed best. Under noise, repeats say which, or if there are few a fit to all the readings."""
        course = self.course
        if course.measured is None:
            return [] if course.best is None else [Estimate(course.best, course.best_value, 0.0, 1)]
        from pgeda.search.beliefs import ranking_under_noise

        return ranking_under_noise(course.measured, self._rows, course.row_count, course.space)

    @property
    def value(self) -> float:
        """Of the best point, or under noise an estimate of that. If none was allowed, -inf, or inf after `minimize`."""
        return self.course.sign * (self._ranking[0].value if self._ranking else -math.inf) + 0.0

    @property
    def standard_error(self) -> float:
        """Of `value`. It is 0 unless the function was seen to be noisy."""
        return self._ranking[0].standard_error if self._ranking else 0.0

    @cached_property
    def x(self) -> np.ndarray | None:
        """The best point as state indices, or None if there is none."""
        return self.course.space.rows(self._ranking[0].point)[0] if self._ranking else None

    @property
    def assignment(self) -> Assignment:
        """The best point as {variable name: state}."""
        return self.course.space.assignments(self._ranking[0].point)[0] if self._ranking else {}

    @cached_property
    def rows(self) -> list[Row]:
        """One for each generation. The last has the totals of the run."""
        *earlier, last = self.course.generations or [{"generation": 0}]
        return [*earlier, last | {"evaluations": self.evaluations, "best": self.value}]

    @cached_property
    def flat_model(self) -> FlatModel:
        """`model` before it becomes a pgmpy object, without the constraints. pgeda's functions take it too."""
        return flattened(self.course.model)

    @property
    def generations(self) -> int:
        """The number of models built."""
        return max(len(self.course.generations) - 1, 0)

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
        return self.course.model.beta if isinstance(self.course.model, Boltzmann) else None

    @cached_property
    def model(self) -> DiscreteBayesianNetwork | FactorGraph:
        """The last search distribution, as a pgmpy network or factor graph. Constraints are among its factors."""
        return public_model(self.flat_model, self.course.feasible)

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each generation and one for each improvement, told apart by the column `event`."""
        course = self.course
        return history_table(self.rows, course.improvements, course.sign, course.started)

    @cached_property
    def _rows(self) -> Rows:
        rows = self.course.snapshot.rows()
        return rows if self.course.is_black_box else rows.part(np.sort(rows.best_distinct(FOR_KNOWN.best)))

    @cached_property
    def archive(self) -> pd.DataFrame:
        """A row for each evaluation: the variables, `value`, `status`, `origin` and `generation`.

        Of a known function, or of a very long run, only the best points are kept. The index numbers all rows from 0.
        """
        course = self.course
        if self._rows.size < course.row_count and course.is_black_box:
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
            The variables and `value`, the best first, indexed as in `archive`. Failed and forbidden points are left
            out. Under noise they are the points believed best, and `value` is an estimate with a `standard_error`.
        """
        course = self.course
        rows = self._rows
        if course.measured is None:
            return self._points_and_values(rows.part(rows.best_distinct(whole_number("count", count))))
        row_of = dict(zip(reversed(keys_of(rows.points.states)), reversed(range(rows.size))))
        keys = [keys_of(estimate.point.states)[0] for estimate in self._ranking]
        kept = [(row_of[key], estimate) for key, estimate in zip(keys, self._ranking) if key in row_of]
        kept = kept[: whole_number("count", count)]
        best = rows.part([row for row, _ in kept])._replace(values=np.array([estimate.value for _, estimate in kept]))
        errors = [estimate.standard_error for _, estimate in kept]
        return self._points_and_values(best).assign(standard_error=errors)

    def _points_and_values(self, rows: Rows) -> pd.DataFrame:
        return rows.frame(self.course.space, self.course.sign).drop(columns=["status", "origin", "generation"])

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Which variables matter and which interact: each `scope` with its `share` of the variance, the largest first.

        The variance is over uniform points. The function is the known or discovered one, and else one fitted to the
        archive, which is only as good as the run has made it. Its shares below 0.1% of the largest are left out.
        """
        import pandas as pd

        from pgeda.learning.functions.effects import shares_of_terms
        from pgeda.search.beliefs import fitted_shares

        function = self.course.known or self.discovered
        if function is None:
            shares = fitted_shares(self._rows, self.course.space, is_noisy=self.course.measured is not None)
            least = _LEAST_FITTED_SHARE * max(shares.values(), default=0.0)
            shares = {scope: share for scope, share in shares.items() if share >= least}
        else:
            shares = shares_of_terms(function)
        names = self.variables.names
        rows = [(tuple(names[v] for v in scope), share) for scope, share in shares.items() if share > _LEAST_SHARE]
        table = pd.DataFrame(rows, columns=["scope", "share"])
        return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)

    def __repr__(self) -> str:
        if self.course.space.is_named and len(self.variables) <= _MOST_VARIABLES_SHOWN:
            point = f"assignment={self.assignment}"
        elif self.x is None:
            point = "x=None"
        else:
            point = "x=" + np.array2string(self.x, threshold=_MOST_VARIABLES_SHOWN, edgeitems=12, max_line_width=200)
        counts = {"evaluations": self.evaluations, "failures": self.failures, "restored": self.restored}
        shown = ", ".join(f"{name}={count}" for name, count in counts.items() if count or name == "evaluations")
        error = f", standard_error={self.standard_error:.2g}" if self.standard_error else ""
        return (
            f"Result(value={self.value:.12g}{error}, proved={self.proved}, stop_reason={self.stop_reason!r}, "
            f"method={self.method!r},\n"
            f"       {shown}, generations={self.generations}, seed={self.seed},\n"
            f"       {point})"
        )

    def _repr_html_(self) -> str:
        import pandas as pd

        value = f"{self.file_value:.12g}" if self.feasible else "no allowed point was found"
        if self.standard_error:
            value += f" ± {self.standard_error:.2g}"
        proof = " (proved optimal)" if self.feasible else ", and there is none"
        has_open_bound = math.isfinite(self.bound) and not self.proved
        facts = {
            "value": value + (proof if self.proved else ""),
            "which is": None if self.convention == Convention() else self.convention.description,
            "bound": f"{self.convention.file_value(self.bound):.12g}" if has_open_bound else None,
            "evaluations": f"{self.evaluations:,}",
            "failures": self.failures or None,
            "restored": self.restored or None,
            "generations": self.generations if self.generations > 1 else None,
            "method": self.method,
            "stopped by": self.stop_reason,
            "seed": self.seed,
        }
        point = pd.DataFrame(list(self.assignment.items()), columns=["variable", "state"], dtype=object)
        is_maximum = (self.course.sign > 0) == (self.convention.sense == "max")
        title = f"Result of seeking the {'maximum' if is_maximum else 'minimum'}"
        return html_form(title, facts, {"The best point": point} if self.feasible else {})
