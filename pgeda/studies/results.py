"""What a study gives: a row for each run, and the tables and figures made from them."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from pgeda._core.checks import one_of, whole_number
from pgeda._core.errors import InputError
from pgeda._core.notebook import html_form
from pgeda.io.text import PathLike
from pgeda.io.writing import check_destination, destination_suffix, write_text
from pgeda.report.tables import STYLES, View, format_table, format_view, readable
from pgeda.studies.budgets import FixedBudget, improvement_table, usual_budgets
from pgeda.studies.series import by_family
from pgeda.studies.summaries import Row, comparison_table, scaling_table, summary_table
from pgeda.studies.views import TABLE_NAMES, view, with_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

QUICK_NOTICE = "Quick run: at most three runs each, of part of the study. Not for publication."
FIGURE_SUFFIXES = (".pdf", ".png", ".svg")
_MOST_ERRORS_SHOWN = 20  # `runs` has them all.
_TEXT_WIDTH = 120


def output_suffix(path: PathLike) -> str:
    """The extension of a path, if `StudyResult.save` can write it."""
    check_destination(path)
    suffix = destination_suffix(path, ".txt")
    one_of(f"the extension of {path}", suffix, [*STYLES, ".html", *FIGURE_SUFFIXES])
    return suffix


def _curve_table(rows: list[Row], labels: list[str]) -> pd.DataFrame:
    """Takes the curves out of the rows."""
    curves = []
    for row in rows:
        names = {key: row.get(key) for key in [*labels, "seed"]}
        recorded = row.pop("curves", {})
        columns = [f"recorded_{name}" if name in (*names, "generation") else name for name in recorded]
        for generation, values in enumerate(zip(*recorded.values())):
            curves.append(names | {"generation": generation} | dict(zip(columns, values)))
    return pd.DataFrame(curves)


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """The outcome of `Study.run`. Printing it shows its tables.

    Attributes
    ----------
    runs : DataFrame
        A row for each run.
    curves : DataFrame
        A row for each generation of a run that had recorders: their columns, and the history's.
    improvements : DataFrame
        A row for each time that a run's `best` value changed, with its `evaluations`. `run` is the index in `runs`.
    labels : list of str
        The columns that say what was run.
    reused : int
        How many rows of `runs` came from the store.
    quick : bool
        Whether this was a quick run.
    budgets : dict
        By the number of a case, its `budgets`, or else its `max_evaluations`.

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
    improvements: pd.DataFrame
    labels: list[str]
    reused: int
    quick: bool
    budgets: Mapping[int, Sequence[int]]

    @classmethod
    def of_rows(
        cls,
        title: str,
        description: str,
        rows: list[Row],
        labels: list[str],
        quick: bool,
        budgets: Mapping[int, Sequence[int]],
    ) -> StudyResult:
        from_analyses = [key for key in ("size", "model") if any(key in row for row in rows)]
        labels = list(dict.fromkeys([*labels, *from_analyses]))
        reused = sum(row.pop("reused", False) for row in rows)
        curves = _curve_table(rows, labels)
        improvements = improvement_table([row.pop("improvements", None) for row in rows])
        runs = pd.DataFrame(rows).dropna(axis=1, how="all")
        runs = runs.drop(columns=["kl_low", "kl_high"], errors="ignore")  # One run has no interval.
        runs = runs[list(dict.fromkeys([*labels, *runs.columns]))]
        if quick:
            runs = runs.assign(quick=True)
        return cls(title, description, runs, curves, improvements, labels, reused, quick, budgets)

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(quick=True) if self.quick and len(table) else table

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each configuration, with 95% intervals. Costs are those of the runs that reach the target."""
        return self._marked(summary_table(self.runs, self.labels))

    @cached_property
    def _families(self) -> tuple[pd.DataFrame, list[str]]:
        family_of = dict(zip(zip(self.runs["case"], self.runs["problem"]), self.runs["family"]))
        families = [family_of[key] for key in zip(self.summary["case"], self.summary["problem"])]
        return by_family(self.summary, pd.Series(families), self.labels)

    @cached_property
    def scaling(self) -> pd.DataFrame:
        """For each series with three sizes or more, the exponent b of cost = a * n^b. `problem` is the family."""
        return self._marked(scaling_table(*self._families))

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Rank tests of the evaluations to the target, between the configurations of a case on each problem.

        `superiority` is the chance that the first needs fewer. Of more than four, each meets only the first.
        """
        return self._marked(comparison_table(self.runs, self.labels))

    @cached_property
    def _reader(self) -> FixedBudget:
        return FixedBudget(self.runs, self.labels, self.improvements)

    def _at_budgets(self, rows_of: Callable[[pd.DataFrame, Sequence[int]], list[Row]]) -> pd.DataFrame:
        rows = []
        for runs in self._reader.problems():
            budgets = self.budgets.get(runs["case"].iloc[0]) or usual_budgets(runs, self.labels)
            if budgets:
                rows += rows_of(runs, budgets)
        return self._marked(pd.DataFrame(rows))

    @cached_property
    def fixed_budget(self) -> pd.DataFrame:
        """For each configuration and `budget`, the `median` of the runs' best values, between their quartiles."""
        return self._at_budgets(self._reader.values)

    @cached_property
    def budget_comparisons(self) -> pd.DataFrame:
        """Rank tests of the best values at each budget. `superiority` is the chance that the first's is better."""
        return self._at_budgets(self._reader.tests)

    def figures(self) -> dict[str, Callable[..., Axes]]:
        """The figures of the report.

        Returns
        -------
        dict
            By caption, functions that each take axes (or None), draw on them and return them.
        """
        from pgeda.studies import plots

        if "kl" in self.summary:
            drawings = dict(plots.kl_figures(self.summary, self.labels))
        else:
            drawings = dict(plots.scaling_figures(*self._families))
        drawings |= plots.budget_figures(self._reader, self.labels, self.budgets)
        drawings |= plots.curve_figures(self.curves, self.labels)
        return {caption: partial(_as_quick, draw) if self.quick else draw for caption, draw in drawings.items()}

    def _views(self) -> list[View]:
        tables = {name: getattr(self, name) for name in TABLE_NAMES}
        if "error" in self.runs:
            failed = self.runs.dropna(subset="error")
            tables["errors"] = failed[[*self.labels, "seed", "error"]].head(_MOST_ERRORS_SHOWN)
        return [view(name, table, self.labels) for name, table in tables.items() if len(table)]

    def _notices(self) -> list[str]:
        notices = [QUICK_NOTICE] if self.quick else []
        if self._reader.without_history:
            notices.append(
                f"{self._reader.without_history:,} stored runs have no history, so their configurations have no "
                "fixed-budget results. With the key budgets, they run again."
            )
        return notices

    def format(self, style: str = "latex", table: str = "summary", columns: Sequence[str] | None = None) -> str:
        r"""One table as text, with a note on what its figures are.

        Parameters
        ----------
        style : {"latex", "markdown", "text", "csv"}
            LaTeX is a `tabular` that needs the package booktabs. CSV has every digit, and no note.
        table : {"summary", "scaling", "comparisons", "fixed_budget", "budget_comparisons"}
            Which table.
        columns : list of str, optional
            The columns to keep, in this order. Each brings its interval.

        Returns
        -------
        str
            The table in that style.

        Examples
        --------
        >>> from pgeda import Study
        >>> result = Study(problems={"50% ones": "onemax:10"}, runs=2).run(workers=1)
        >>> print(result.format("latex", columns=["problem", "value"]).splitlines()[-3])
        50\% ones & 10 (10 to 10) \\
        """
        one_of("table", table, TABLE_NAMES)
        frame = getattr(self, table)
        if not len(frame):
            raise InputError(f"this study has no rows in the table {table}")
        chosen = [columns] if isinstance(columns, str) else columns
        shown = view(table, frame, self.labels, chosen)
        if style != "csv":
            return format_view(shown, style, QUICK_NOTICE if self.quick else "")
        if chosen is not None:
            return format_table(self._marked(with_columns(frame, chosen)), style)
        return format_table(frame if "case" in shown.names else frame.drop(columns="case", errors="ignore"), style)

    def save(
        self,
        path: PathLike,
        *,
        table: str = "summary",
        columns: Sequence[str] | None = None,
        figure: int | str | None = None,
    ) -> None:
        """Write a table, the figures or the whole report.

        Parameters
        ----------
        path : str or path
            Ending in .csv, .md, .tex or .txt for a table, in .pdf, .png or .svg for figures, or in .html for the
            report. A PDF has a page for each figure, and a picture has them one below another.
        table, columns : optional
            For a table, as for `format`.
        figure : int or str, optional
            Only the figure with this number, from 1, or those with these words in their captions.
        """
        suffix = output_suffix(path)
        if suffix in STYLES:
            write_text(path, self.format(STYLES[suffix], table, columns))
            return
        from pgeda.report.pages import save_figures, write_page

        if suffix == ".html":
            facts = {"rows": f"{len(self.runs):,}", "reused": f"{self.reused:,}"}
            write_page(path, self.title, self.description, self._views(), self.figures(), facts, self._notices())
        else:
            save_figures(_chosen(self.figures(), figure), path)

    def _reuse(self) -> str:
        return f"{self.reused:,} of {len(self.runs):,} rows reused"

    def __repr__(self) -> str:
        notices = [textwrap.fill(notice, _TEXT_WIDTH) for notice in self._notices()]
        tables = [f"{own.title}\n{format_view(own)}" for own in self._views()]
        return "\n".join([self.title, *notices, self.description.strip() + "\n", *tables, self._reuse()])

    def _repr_html_(self) -> str:
        facts = {"description": self.description.strip() or None, "note": " ".join(self._notices()) or None}
        tables = {f"{own.title}. {own.note}": readable(own.table) for own in self._views()}
        return html_form(self.title, facts | {"store": self._reuse()}, tables)


def _as_quick(draw: Callable[..., Axes], axes: Axes | None = None) -> Axes:
    axes = draw(axes)
    axes.set_title("quick run", loc="right", fontsize="small", color="#b00020")
    return axes


def _chosen(drawings: dict[str, Any], figure: int | str | None) -> dict[str, Any]:
    if not drawings:
        raise InputError("this study has no figure; several sizes, `budgets` or `record` would give it some")
    if figure is None:
        return drawings
    if isinstance(figure, str):
        captions = [figure] if figure in drawings else [own for own in drawings if figure.lower() in own.lower()]
    else:
        captions = list(drawings)[whole_number("figure", figure) - 1 : figure]
    if not captions:
        listed = "; ".join(f"{number}. {caption}" for number, caption in enumerate(drawings, 1))
        raise InputError(f"there is no figure {figure!r}; the figures are {listed}")
    return {caption: drawings[caption] for caption in captions}
