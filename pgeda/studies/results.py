"""What a study gives: a row for each run, and the tables and figures made from them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pgeda.models.limits import one_of
from pgeda.problems.text import PathLike, check_destination, content_suffix, write_text
from pgeda.report.tables import STYLES, format_table, readable
from pgeda.studies.jobs import CURVES
from pgeda.studies.statistics import Interval, bootstrap_interval, rank_test, scaling_exponent, wilson_interval

_WITH_INTERVAL = ("generations", "evaluations", "peak_correct_groups", "kl")
_AVERAGED = (
    *(
        "population_used",
        "correct_edges",
        "total_edges",
        "spurious_edges",
        "missed_edges",
        "rip_violations",
        "peak_all_groups",
        "spurious_size",
    ),
    *("parameters", "theorem_6", "expected", "clipping", "entropies", "seconds_per_generation", "seconds"),
)
_SCALED = ("population_used", "evaluations", "kl", "entropies")
_MOST_COMPARED = 4


def _columns(name: str, interval: Interval) -> dict[str, float]:
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def check_output(path: PathLike) -> None:
    check_destination(path)
    one_of(f"the extension of {path}", content_suffix(path), [*STYLES, ".html"])


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """`runs` has a row for each run, and `curves` one for each generation of a run whose accuracy was recorded.

    `labels` names the columns that say what was run.
    """

    title: str
    description: str
    runs: pd.DataFrame
    curves: pd.DataFrame
    labels: list[str]

    @classmethod
    def of_rows(cls, title: str, description: str, rows: list[dict[str, Any]], labels: list[str]) -> StudyResult:
        labels = list(dict.fromkeys([*labels, *(key for key in ("size", "model") if any(key in row for row in rows))]))
        curves = [
            {key: row.get(key) for key in [*labels, "seed"]} | {"generation": generation} | dict(zip(CURVES, values))
            for row in rows
            for generation, values in enumerate(zip(*row.pop("curves", {}).values()))
        ]
        runs = pd.DataFrame(rows).dropna(axis=1, how="all").filter(regex="^(?!kl_(low|high)$)")
        runs = runs[list(dict.fromkeys([*labels, *runs.columns]))]
        return cls(title, description, runs, pd.DataFrame(curves), labels)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each configuration, with 95% intervals. Costs are those of the runs that reach the target."""
        rows = []
        for key, group in self.runs.groupby(self.labels, sort=False, dropna=False):
            done = group[group["error"].isna()] if "error" in group else group
            row: dict[str, Any] = dict(zip(self.labels, key)) | {
                "runs": len(group),
                "errors": len(group) - len(done) or None,
            }
            counted = done
            if "success" in done and done["success"].notna().any():
                counted = done[done["success"].astype(bool)]
                row |= _columns("failures", wilson_interval(len(done) - len(counted), len(done)))
            elif "value" in done:
                row |= _columns("value", bootstrap_interval(done["value"].dropna()))
            for name in (name for name in _WITH_INTERVAL if name in done):
                row |= _columns(
                    name, bootstrap_interval((counted if name in _WITH_INTERVAL[:2] else done)[name].dropna())
                )
            row |= {name: done[name].mean() for name in _AVERAGED if name in done}
            rows.append(row | {name: group[name].iloc[0] for name in group if re.match("paper_|optimum$|note$", name)})
        table = pd.DataFrame(rows).dropna(axis=1, how="all")
        own = [name for name in table if not name.startswith("paper_") or name[6:] not in table]
        return table[[column for name in own for column in (name, f"paper_{name}") if column in table]]

    @cached_property
    def _families(self) -> tuple[pd.DataFrame, list[str]]:
        """The summary with each problem's size left out of its name, and the columns that tell the series apart."""
        names = (
            self.summary["problem"].str.replace(r"(?<=[:(,])((n|side)=)?\d+\b,?", "", n=1, regex=True).str.rstrip(":,")
        )
        varying = [
            key
            for key in self.labels
            if key not in ("case", "n", "population") and self.summary[key].nunique(dropna=False) > 1
        ]
        return self.summary.assign(problem=names), list(dict.fromkeys(["problem", *varying]))

    @cached_property
    def scaling(self) -> pd.DataFrame:
        """For each series with three sizes or more, the exponent b of cost = a * n^b."""
        (table, by), rows = self._families, []
        for key, group in table.groupby(by, sort=False, dropna=False):
            for name in (name for name in (*_SCALED, *["seconds"] * ("entropies" in table)) if name in group):
                known = group[pd.to_numeric(group[name], errors="coerce") > 0]
                if known["n"].nunique() >= 3 and known[name].nunique() > 1:
                    exponent = scaling_exponent(known["n"].tolist(), known[name].tolist())
                    rows.append(dict(zip(by, key)) | {"cost": name} | _columns("exponent", exponent))
        return pd.DataFrame(rows)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Rank tests of the evaluations to the target, between the configurations of a case on each problem.

        `superiority` is the chance that the first needs fewer. Of more than four, each meets only the first.
        """
        rows, runs = [], self.runs[self.runs["success"].notna()] if "success" in self.runs else self.runs[:0]
        for (_, problem), group in runs.groupby(["case", "problem"], sort=False):
            if by := [key for key in self.labels if group[key].nunique(dropna=False) > 1]:
                costs = {
                    ", ".join(map(str, key)): np.where(own["success"].astype(bool), own["evaluations"], np.inf).tolist()
                    for key, own in group.groupby(by, sort=False, dropna=False)
                }
                pairs = list(combinations(costs, 2))[: None if len(costs) <= _MOST_COMPARED else len(costs) - 1]
                rows += [
                    {"problem": problem, "first": a, "second": b} | rank_test(costs[a], costs[b])._asdict()
                    for a, b in pairs
                ]
        return pd.DataFrame(rows)

    def figures(self) -> dict[str, Callable[..., Any]]:
        """By caption, functions that each take axes (or None), draw on them and return them."""
        from pgeda.report.figures import kl_against_size, lines

        (table, by), logs = self._families, {"xscale": "log", "yscale": "log"}
        drawings: dict[str, Callable[..., Any]] = {}
        if "kl" in table:
            for problem, own in (
                self.summary.groupby("problem", sort=False) if "model" in table else [("each n", table)]
            ):
                drawings[f"KL against sample size: {problem}"] = partial(kl_against_size, own)
        elif table["n"].nunique() > 1:
            for name in (name for name in ("evaluations", "population_used", "entropies") if name in table):
                if (known := table[pd.to_numeric(table[name], errors="coerce") > 0]).size:
                    drawings[f"{name.replace('_', ' ').capitalize()} against n"] = partial(
                        lines, known.infer_objects(), "n", name, by, scales=logs
                    )
        if len(self.curves):
            by = [
                key for key in self.labels if key not in ("case", "n") and self.curves[key].nunique(dropna=False) > 1
            ] or ["problem"]
            grouped = self.curves.groupby([*by, "generation"], sort=False, dropna=False)
            means = grouped[list(CURVES)].mean()[grouped.size() >= grouped.size().max() / 2].reset_index()
            if means.groupby(by, dropna=False).ngroups <= 10:
                drawings |= {
                    f"{name.replace('_', ' ').capitalize()} over the generations": partial(
                        lines, means, "generation", name, by
                    )
                    for name in CURVES
                }
        return drawings

    def _tables(self) -> dict[str, pd.DataFrame]:
        errors = (
            self.runs.dropna(subset="error")[[*self.labels, "seed", "error"]].head(20)
            if "error" in self.runs
            else pd.DataFrame()
        )
        tables = {
            "Summary": self.summary.drop(columns="case"),
            "Scaling with n": self.scaling,
            "Rank tests": self.comparisons,
            "Errors": errors,
        }
        return {caption: table for caption, table in tables.items() if len(table)}

    def save(self, path: PathLike) -> None:
        """Write the summary as .csv, .md, .tex or .txt, or the whole report as .html."""
        check_output(path)
        if content_suffix(path) != ".html":
            return write_text(path, format_table(self.summary.drop(columns="case"), STYLES[content_suffix(path)]))
        from pgeda.report.pages import write_page

        write_page(
            path,
            self.title,
            self.description,
            {caption: readable(table) for caption, table in self._tables().items()},
            self.figures(),
        )

    def __repr__(self) -> str:
        tables = [f"{caption}\n{format_table(table)}" for caption, table in self._tables().items()]
        return "\n".join([self.title, self.description.strip() + "\n", *tables])
