"""Figures of one run, and of selection."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pgeda._core.errors import InputError
from pgeda.report.colours import COLOURS
from pgeda.report.drawing import axes_or_new, legend_beside, plain_text
from pgeda.search.eda.selection import Selection, Tournament, Truncation
from pgeda.search.result import Result
from pgeda.theory.schedules import SDS

# From so many points on, markers would hide their line.
_CROWDED_HISTORY = 30
_SELECTION_REPEATS = 200  # More would smooth the curves, and take longer.


def _generation_rows(history: pd.DataFrame) -> pd.DataFrame:
    """A history without its rows for improvements."""
    return history[history["event"] == "generation"] if "event" in history else history


def convergence(result: Result, axes: Axes | None = None) -> Axes:
    """The best value so far and each generation's mean, as the problem's file means them, against evaluations.

    Parameters
    ----------
    result : Result
        Each improvement is drawn at the evaluation where it happened.
    axes : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        Those drawn on.

    Examples
    --------
    >>> import pgeda
    >>> result = pgeda.maximize(pgeda.problems.onemax(30), algorithm="umda:100", seed=1)
    >>> means, best = pgeda.figures.convergence(result).lines
    >>> float(best.get_ydata()[-1])
    30.0
    """
    axes = axes_or_new(axes)
    history = result.history.replace([np.inf, -np.inf], np.nan)
    generations = _generation_rows(history)
    axes.plot(
        generations["evaluations"],
        result.convention.file_value(generations["mean"]),
        ".",
        markersize=4,
        color=COLOURS["spurious"],
        label="mean of a generation",
    )
    axes.plot(
        history["evaluations"],
        result.convention.file_value(history["best"]),
        drawstyle="steps-post",
        marker="o" if len(history) < _CROWDED_HISTORY else "",
        markersize=3,
        color=COLOURS["correct"],
        label="best so far",
    )
    axes.set(xlabel="evaluations", ylabel="value")
    legend_beside(axes)
    return axes


def accuracy(
    history: Result | pd.DataFrame,
    columns: Sequence[str] = ("correct_groups", "spurious_groups", "all_groups"),
    axes: Axes | None = None,
) -> Axes:
    """Columns that `accuracy_recorder` added to a history, against the generation.

    Parameters
    ----------
    history : Result or DataFrame
        A result, or its history.
    columns : list of str
        Fields of `Accuracy`.
    axes : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        Those drawn on.

    Raises
    ------
    InputError
        If the history lacks one of the columns.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.trap(10)
    >>> result = pgeda.maximize(f, algorithm="lfda:500", seed=1, record={"accuracy": pgeda.accuracy_recorder(f)})
    >>> [line.get_label() for line in pgeda.figures.accuracy(result, ["precision", "recall"]).lines]
    ['precision', 'recall']
    """
    table = _generation_rows(history.history if isinstance(history, Result) else history)
    for column in columns:
        if column not in table:
            raise InputError(
                f"the history has no column {column!r}; run with record={{'accuracy': pgeda.accuracy_recorder(f)}}"
            )
    axes = axes_or_new(axes)
    for column in columns:
        axes.plot(table["generation"], table[column], label=column.replace("_", " "))
    axes.set(xlabel="generation")
    legend_beside(axes)
    return axes


def selection_copies(selections: Sequence[Selection] | None = None, size: int = 1000, axes: Axes | None = None) -> Axes:
    """The mean number of copies against rank, for normally distributed values.

    Parameters
    ----------
    selections : list of callables, optional
        By default: tournaments of 2 and 4, the truncations that match them (66% and 36%), and `SDS`.
    size : int
        The number of points in the population.
    axes : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        Those drawn on.

    Examples
    --------
    >>> import pgeda
    >>> (line,) = pgeda.figures.selection_copies([pgeda.Truncation(0.5)], size=4).lines
    >>> line.get_ydata().tolist()
    [0.0, 0.0, 2.0, 2.0]
    """
    axes = axes_or_new(axes)
    rng = np.random.default_rng(0)
    ranks = np.linspace(0, 100, size)
    for selection in selections or [Tournament(2), Tournament(4), Truncation(0.66), Truncation(0.36), SDS()]:
        weights = np.array([selection(np.sort(rng.normal(size=size)), rng) for _ in range(_SELECTION_REPEATS)])
        copies = weights / weights.mean(axis=1, keepdims=True)
        axes.plot(ranks, copies.mean(axis=0), label=plain_text(selection))
    axes.set(xlabel="rank, from worst to best (%)", ylabel="copies")
    legend_beside(axes)
    return axes
