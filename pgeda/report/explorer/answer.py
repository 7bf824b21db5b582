"""What a page says of a run apart from its models: the answer, the convergence and a black box's effects."""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np

from pgeda.models.convention import Convention
from pgeda.models.variables import Variables
from pgeda.report.explorer.page import Page
from pgeda.report.outcome import STOP_REASONS, file_bound, value_text
from pgeda.search.result import Result

_MOST_NAMES = 200_000  # With their states, about a megabyte.
_MOST_CHART_POINTS = 2000  # More than a chart has pixels.
_MOST_EFFECTS = 200  # In each of the two lists.
_LEAST_SHARE = 0.00005  # A smaller one would read 0.00%.
_GAP_DIGITS = 12  # Past these, a difference between two sums is rounding.


def add_names(page: Page, variables: Variables, convention: Convention) -> None:
    """Variables that a file only numbers keep the file's numbers."""
    first = convention.counted_from
    count = min(len(variables), _MOST_NAMES)
    page.names = [convention.label(variables, variable) for variable in range(count)]
    if first and variables.given_names is None:
        page.notes.append(f"Variables have their numbers in the file. Its variable #{first} is x0 in Python and JSON.")


def _goal(result: Result) -> str:
    is_maximized = (result.convention.sense == "max") == (result.course.sign > 0)
    objective = "what the function returns" if result.course.known is None else result.convention.description
    return f"{'maximize' if is_maximized else 'minimize'} {objective}"


def _gap_text(value: float, reference: float) -> str:
    if math.isclose(value, reference, rel_tol=10**-_GAP_DIGITS):
        return "0"
    gap = abs(reference - value)
    return f"{gap:.6g} ({100 * gap / abs(reference):.3g}%)" if reference else f"{gap:.6g}"


def _gaps(result: Result) -> dict[str, str]:
    """To the known optimum, or else to the best bound. A function's maximum only bounds it under constraints."""
    course = result.course
    optimum = None if course.known is None or course.sign < 0 else course.known.optimum
    if optimum is not None and course.feasible is None:
        name = "known optimum"
        reference = result.convention.file_value(optimum)
    elif result.proved or (optimum is None and file_bound(result) is None):
        return {}
    else:
        name = "bound"
        reference = result.convention.file_value(result.bound if optimum is None else min(optimum, result.bound))
    gap = {f"gap to the {name}": _gap_text(result.file_value, reference)} if result.feasible else {}
    return {name: f"{reference:.12g}", **gap}


def _facts(result: Result) -> dict[str, object]:
    facts = {
        "variables": f"{len(result.variables):,}",
        "method": result.method,
        "seed": str(result.seed),
        "evaluations": f"{result.evaluations:,}",
        "failed": result.failures,
        "restored": result.restored,
        "generations": 0 if result.method == "exact" else result.generations,
        "seconds": f"{result.seconds:.3g}",
        "stopped": STOP_REASONS.get(result.stop_reason, result.stop_reason),
        "probing": result.probing,
    }
    return {name: fact for name, fact in facts.items() if fact}


def _convergence(result: Result) -> dict[str, object] | None:
    """None if it would be one dot."""
    history = result.history
    if not result.feasible:
        return None
    series = {"best": history}
    if "mean" in history:
        series["mean"] = history[history["event"] == "generation"]
    chart: dict[str, object] = {"isThinned": False}
    for column, table in series.items():
        rows = table[np.isfinite(table[column])]
        if column == "best" and rows["evaluations"].nunique() < 2:
            return None
        if len(rows) > _MOST_CHART_POINTS:
            rows = rows.iloc[np.linspace(0, len(rows) - 1, _MOST_CHART_POINTS).astype(int)]
            chart["isThinned"] = True
        values = [result.convention.file_value(value) for value in rows[column].tolist()]
        chart[column] = {"x": rows["evaluations"].tolist(), "y": values}
    return chart


def _effect_list(rows: list[tuple[tuple[Hashable, ...], float]]) -> dict[str, object]:
    shown = [(" × ".join(map(str, scope)), share) for scope, share in rows[:_MOST_EFFECTS] if share >= _LEAST_SHARE]
    return {"rows": shown, "left": len(rows) - len(shown), "rest": sum(share for _, share in rows[len(shown) :])}


def _effects(result: Result) -> dict[str, object] | None:
    rows = list(result.effects.itertuples(index=False, name=None))
    if not rows:
        return None
    lists = {
        "Single variables": _effect_list([row for row in rows if len(row[0]) == 1]),
        "Interactions": _effect_list([row for row in rows if len(row[0]) > 1]),
    }
    return {"lists": lists, "largest": rows[0][1], "isFitted": result.discovered is None}


def run_page(result: Result, title: str, command: str | None) -> Page:
    """The page of a run, still without models."""
    answer = {"goal": _goal(result), "best value": value_text(result), **_gaps(result)}
    if answer.get("gap to the known optimum") == "0" and not result.proved and not result.standard_error:
        answer["best value"] = f"{result.file_value:.12g} (optimal)"
    page = Page(title, answer, _facts(result), command, convergence=_convergence(result))
    add_names(page, result.variables, result.convention)
    if result.feasible:
        page.point = list(map(str, list(result.assignment.values())[:_MOST_NAMES]))
        if len(result.variables) > _MOST_NAMES:
            page.notes.append(f"The best point stops at {_MOST_NAMES:,} variables; --json and result.x have all.")
    if result.course.known is None:
        page.effects = _effects(result)
    if result.stop_reason in ("time", "interrupted"):
        page.notes.append("The run was cut off, so with the same seed another may stop earlier or later.")
    if result.restored:
        page.notes.append("The run went on from a checkpoint. The page has only the models that were built since.")
    return page
