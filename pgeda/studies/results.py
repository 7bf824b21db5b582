"""What a study gives: a row for each run, and the tables and figures made from them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgeda._core.checks import one_of
from pgeda.io.text import PathLike
from pgeda.io.writing import check_destination, destination_suffix, write_text
from pgeda.report.tables import STYLES, format_table, readable
from pgeda.studies.jobs import CURVES
from pgeda.studies.statistics import Interval, bootstrap_interval, rank_test, scaling_exponent, wilson_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Row = dict[str, Any]
Drawings = dict[str, Callable[..., "Axes"]]

_COSTS_TO_TARGET = ("generations", "evaluations")
_WITH_INTERVAL = (*_COSTS_TO_TARGET, "peak_correct_groups", "kl")
_AVERAGED = (
    "population_used",
    "correct_edges",
    "total_edges",
    "spurious_edges",
    "missed_edges",
    "rip_violations",
    "peak_all_groups",
    "spurious_size",
    "parameters",
    "theorem_6",
    "expected",
    "clipping",
    "entropies",
    "seconds_per_generation",
    "seconds",
)
_SCALED = ("population_used", "evaluations", "kl", "entropies")
_DRAWN_AGAINST_N = ("evaluations", "population_used", "entropies")
_SIZE_IN_NAME = r"(?<=[:(,])((n|side)=)?\d+\b,?"

_FEWEST_SIZES = 3  # A line through two points has no interval.
_MOST_COMPARED = 4  # All pairs of more would fill a page.
_MOST_CURVES = 10  # There are no more colours.
_MOST_ERRORS_SHOWN = 20  # `runs` has them all.


def check_output(path: PathLike) -> None:
    """Refuse a path that `StudyResult.save` cannot write."""
    check_destination(path)
    one_of(f"the extension of {path}", destination_suffix(path, ".txt"), [*STYLES, ".html"])


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """The outcome of `Study.run`. Printing it shows its tables.

    Attributes
    ----------
    runs : DataFrame
        A row for each run.
    curves : DataFrame
        A row for each generation of a run whose accuracy was recorded.
    labels : list of str
        The columns that say what was run.
    reused : int
        How many rows of `runs` came from the store.

    Examples
    --------
    >>> from pgeda import Study
    >>> result = Study(problems="onemax:10", runs=4).run(workers=1)
    >>> result.summary[["problem", "runs", "failures"]].values.tolist()
    [['onemax:10', 4, 0.0]]
    """

    title: str
    description: str
    runs: pd.DataFrame
    curves: pd.DataFrame
    labels: list[str]
    reused: int

    @classmethod
    def of_rows(cls, title: str, description: str, rows: list[Row], labels: list[str], reused: int) -> StudyResult:
        from_analyses = [key for key in ("size", "model") if any(key in row for row in rows)]
        labels = list(dict.fromkeys([*labels, *from_analyses]))
        curves = []
        for row in rows:
            names = {key: row.get(key) for key in [*labels, "seed"]}
            by_generation = zip(*row.pop("curves", {}).values())
            for generation, values in enumerate(by_generation):
                curves.append(names | {"generation": generation} | dict(zip(CURVES, values)))
        runs = pd.DataFrame(rows).dropna(axis=1, how="all")
        runs = runs.drop(columns=["kl_low", "kl_high"], errors="ignore")  # One run has no interval.
        labels_first = list(dict.fromkeys([*labels, *runs.columns]))
        return cls(title, description, runs[labels_first], pd.DataFrame(curves), labels, reused)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each configuration, with 95% intervals. Costs are those of the runs that reach the target."""
        groups = self.runs.groupby(self.labels, sort=False, dropna=False)
        rows = [dict(zip(self.labels, key)) | _summarize(group) for key, group in groups]
        table = pd.DataFrame(rows).dropna(axis=1, how="all")
        # A published figure stands beside the measured one, where there is one.
        columns = []
        for name in table:
            if not name.startswith("paper_") or name.removeprefix("paper_") not in table:
                columns += [column for column in (name, f"paper_{name}") if column in table]
        return table[columns]

    @cached_property
    def _families(self) -> tuple[pd.DataFrame, list[str]]:
        """The summary with each problem's size left out of its name, and the columns that tell the series apart."""
        names = self.summary["problem"].str.replace(_SIZE_IN_NAME, "", n=1, regex=True).str.rstrip(":,")
        varying = self._varying(self.summary, apart_from=("case", "n", "population", "problem"))
        return self.summary.assign(problem=names), ["problem", *varying]

    def _varying(self, table: pd.DataFrame, apart_from: tuple[str, ...] = ()) -> list[str]:
        """The labels that have several values in a table."""
        return [key for key in self.labels if key not in apart_from and table[key].nunique(dropna=False) > 1]

    @cached_property
    def scaling(self) -> pd.DataFrame:
        """For each series with three sizes or more, the exponent b of cost = a * n^b."""
        table, series = self._families
        costs = [name for name in _SCALED if name in table]
        if "entropies" in table:  # The study times LEARN-FG.
            costs.append("seconds")
        rows = []
        for key, group in table.groupby(series, sort=False, dropna=False):
            for cost in costs:
                known = _where_positive(group, cost)
                if known["n"].nunique() >= _FEWEST_SIZES and known[cost].nunique() > 1:
                    exponent = scaling_exponent(known["n"].tolist(), known[cost].tolist())
                    rows.append(dict(zip(series, key)) | {"cost": cost} | _columns("exponent", exponent))
        return pd.DataFrame(rows)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Rank tests of the evaluations to the target, between the configurations of a case on each problem.

        `superiority` is the chance that the first needs fewer. Of more than four, each meets only the first.
        """
        if "success" not in self.runs:
            return pd.DataFrame()
        with_target = self.runs[self.runs["success"].notna()]
        rows = []
        for (_, problem), group in with_target.groupby(["case", "problem"], sort=False):
            varying = self._varying(group)
            if not varying:
                continue
            costs = {}
            for key, own in group.groupby(varying, sort=False, dropna=False):
                name = ", ".join(map(str, key))
                costs[name] = np.where(own["success"].astype(bool), own["evaluations"], np.inf).tolist()
            pairs = list(combinations(costs, 2))
            if len(costs) > _MOST_COMPARED:
                pairs = pairs[: len(costs) - 1]
            for first, second in pairs:
                test = rank_test(costs[first], costs[second])
                rows.append({"problem": problem, "first": first, "second": second} | test._asdict())
        return pd.DataFrame(rows)

    def figures(self) -> Drawings:
        """The figures of the report.

        Returns
        -------
        dict
            By caption, functions that each take axes (or None), draw on them and return them.
        """
        drawings = self._kl_figures() if "kl" in self.summary else self._scaling_figures()
        return drawings | self._curve_figures()

    def _kl_figures(self) -> Drawings:
        from pgeda.report.figures import kl_against_size

        table, _ = self._families
        if "model" not in table:
            return {"KL against sample size: each n": partial(kl_against_size, table)}
        keys = ["problem", *self._varying(self.summary, apart_from=("case", "n", "problem", "size", "model"))]
        drawings: Drawings = {}
        for (problem, *values), own in self.summary.groupby(keys, sort=False, dropna=False):
            settings = [f"{key} {value}" for key, value in zip(keys[1:], values) if pd.notna(value)]
            drawings[f"KL against sample size: {', '.join([str(problem), *settings])}"] = partial(kl_against_size, own)
        return drawings

    def _scaling_figures(self) -> Drawings:
        from pgeda.report.figures import lines

        table, series = self._families
        if table["n"].nunique() < 2:
            return {}
        scales = {"xscale": "log", "yscale": "log"}
        drawings: Drawings = {}
        for cost in _DRAWN_AGAINST_N:
            if cost not in table:
                continue
            known = _where_positive(table, cost).infer_objects()
            if len(known):
                drawings[f"{_caption(cost)} against n"] = partial(lines, known, "n", cost, series, scales=scales)
        return drawings

    def _curve_figures(self) -> Drawings:
        from pgeda.report.figures import lines

        if not len(self.curves):
            return {}
        series = self._varying(self.curves, apart_from=("case", "n")) or ["problem"]
        grouped = self.curves.groupby([*series, "generation"], sort=False, dropna=False)
        # A curve ends where half of the runs have ended, since a mean of the last few would jump about.
        is_typical = grouped.size() >= grouped.size().max() / 2
        means = grouped[list(CURVES)].mean()[is_typical].reset_index()
        if means.groupby(series, dropna=False).ngroups > _MOST_CURVES:
            return {}
        return {
            f"{_caption(name)} over the generations": partial(lines, means, "generation", name, series)
            for name in CURVES
        }

    def _tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "Summary": self.summary.drop(columns="case"),
            "Scaling with n": self.scaling,
            "Rank tests": self.comparisons,
        }
        if "error" in self.runs:
            failed = self.runs.dropna(subset="error")
            tables["Errors"] = failed[[*self.labels, "seed", "error"]].head(_MOST_ERRORS_SHOWN)
        return {caption: table for caption, table in tables.items() if len(table)}

    def save(self, path: PathLike) -> None:
        """Write the summary or the whole report.

        Parameters
        ----------
        path : str or path
            Ending in .csv, .md, .tex or .txt for the summary, or in .html for the report.
        """
        check_output(path)
        suffix = destination_suffix(path, ".txt")
        if suffix != ".html":
            write_text(path, format_table(self.summary.drop(columns="case"), STYLES[suffix]))
            return
        from pgeda.report.pages import write_page

        tables = {caption: readable(table) for caption, table in self._tables().items()}
        facts = {"rows": f"{len(self.runs):,}", "reused": f"{self.reused:,}"}
        write_page(path, self.title, self.description, tables, self.figures(), facts=facts)

    def __repr__(self) -> str:
        tables = [f"{caption}\n{format_table(table)}" for caption, table in self._tables().items()]
        reuse = f"{self.reused:,} of {len(self.runs):,} rows reused"
        return "\n".join([self.title, self.description.strip() + "\n", *tables, reuse])


def _summarize(runs: pd.DataFrame) -> Row:
    """The statistics of one configuration's runs."""
    done = runs[runs["error"].isna()] if "error" in runs else runs
    errors = len(runs) - len(done)
    row: Row = {"runs": len(runs), "errors": errors or None}
    successes = done
    if "success" in done and done["success"].notna().any():
        successes = done[done["success"].astype(bool)]
        row |= _columns("failures", wilson_interval(len(done) - len(successes), len(done)))
    elif "value" in done:
        row |= _columns("value", bootstrap_interval(done["value"].dropna()))
    for name in _WITH_INTERVAL:
        if name in done:
            counted = successes if name in _COSTS_TO_TARGET else done
            row |= _columns(name, bootstrap_interval(counted[name].dropna()))
    row |= {name: done[name].mean() for name in _AVERAGED if name in done}
    return row | {name: runs[name].iloc[0] for name in runs if re.match("paper_|optimum$|note$", name)}


def _columns(name: str, interval: Interval) -> dict[str, float]:
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def _where_positive(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table[pd.to_numeric(table[column], errors="coerce") > 0]


def _caption(column: str) -> str:
    return column.replace("_", " ").capitalize()
