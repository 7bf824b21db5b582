"""Figures of studies and comparisons."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from pgeda.report.drawing import axes_or_new, plain_text
from pgeda.report.tables import exact_text, heading, series_name

# Series differ in marker and dashes as well as in colour, for print in grey and for more series than colours.
_MARKERS = "os^DvP*X<>h"
_DASHES = ("solid", "dashed", "dashdot", "dotted")
_COLOURS = 10
_MARKERS_ON_A_LINE = 12  # More would hide it.
_MOST_TICKS = 8  # Up to so many sizes are the ticks of a log axis, which may else have none with a number.
_FEW_DECADES = 2.2  # Over these, the ticks are at 1, 2 and 5, since matplotlib's own would overlap.
_LEGEND_WIDTH = 36  # Characters. A longer label wraps.
_OPEN_BAND_DIVISOR = 4  # A log axis cannot show a band that reaches 0, so it ends at the value over this.


def lines(
    table: pd.DataFrame,
    x: str,
    y: str,
    by: Sequence[str] = (),
    axes: Axes | None = None,
    scales: Mapping[str, str] | None = None,
    steps: bool = False,
) -> Axes:
    """One column of a table against another, with a line for each group of rows and the legend beside them.

    Parameters
    ----------
    table : DataFrame
        If it has the columns `<y>_low` and `<y>_high`, each line gets a band between them.
    x, y : str
        The columns to draw.
    by : list of str
        The columns whose values make the groups.
    axes : Axes, optional
        Where to draw.
    scales : dict, optional
        Such as {"xscale": "log", "yscale": "log"}.
    steps : bool
        Whether each value holds until the next.

    Returns
    -------
    Axes
        Those drawn on.

    Examples
    --------
    >>> import pandas as pd, pgeda
    >>> table = pd.DataFrame({"n": [10, 20, 10, 20], "cost": [1, 4, 2, 3], "method": ["a", "a", "b", "b"]})
    >>> [line.get_label() for line in pgeda.figures.lines(table, "n", "cost", by=["method"]).lines]
    ['a', 'b']
    """
    axes = axes_or_new(axes)
    groups = table.groupby(list(by), sort=False, dropna=False) if by else [((y,), table)]
    for number, (key, group) in enumerate(groups):
        rows = group.sort_values(x)
        label = _wrapped(series_name(by or [y], key))
        spacing = max(len(rows) // _MARKERS_ON_A_LINE, 1)
        (line,) = axes.plot(
            rows[x],
            _drawable(rows[y]),
            label=plain_text(label),
            drawstyle="steps-post" if steps else "default",
            linestyle=_DASHES[number // _COLOURS % len(_DASHES)],
            marker=_MARKERS[number % len(_MARKERS)],
            markersize=4,
            markevery=slice((len(rows) - 1 - number) % spacing, None, spacing),
        )
        if f"{y}_low" in rows:
            low = _drawable(rows[f"{y}_low"])
            if scales and scales.get("yscale") == "log":
                low = low.mask(low <= 0, rows[y] / _OPEN_BAND_DIVISOR)
            band: dict[str, Any] = {"color": line.get_color(), "alpha": 0.15, "linewidth": 0}
            axes.fill_between(rows[x], low, _drawable(rows[f"{y}_high"]), step="post" if steps else None, **band)
    axes.set(xlabel=plain_text(heading(x)), ylabel=plain_text(heading(y)), **(scales or {}))
    _set_ticks(axes, table[x])
    axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return axes


def _wrapped(label: str) -> str:
    """An algorithm's text has no spaces, and is best broken after a comma."""
    if len(label) <= _LEGEND_WIDTH:
        return label
    return textwrap.fill(re.sub(r",(?=[^\W\d])", ", ", label), _LEGEND_WIDTH)


def _drawable(values: pd.Series) -> pd.Series:
    return values.astype(float).replace([np.inf, -np.inf], np.nan)


def _set_ticks(axes: Axes, values: pd.Series) -> None:
    if axes.get_xscale() != "log":
        if pd.api.types.is_integer_dtype(values):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return
    places = np.unique(values)
    decades = np.diff(np.log10(places))
    if len(places) <= _MOST_TICKS and (decades >= decades.sum() / (2 * _MOST_TICKS)).all():
        axes.set_xticks(places, [exact_text(place) for place in places.tolist()])
        axes.set_xticks([], minor=True)
    elif decades.sum() < _FEW_DECADES:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda place, _: exact_text(place)))
        axes.xaxis.set_minor_formatter(NullFormatter())


def kl_against_size(table: pd.DataFrame, axes: Axes | None = None, by: Sequence[str] = ()) -> Axes:
    """KL against the sample size, on log scales.

    Parameters
    ----------
    table : DataFrame
        From `compare`, with a line for each model, or from `kl_against_sample_size`, with one for each n.
    axes : Axes, optional
        Where to draw.
    by : list of str
        Other columns to make the lines by.

    Returns
    -------
    Axes
        Those drawn on.

    Examples
    --------
    >>> import pgeda
    >>> table = pgeda.kl_against_sample_size(pgeda.problems.trap(10), [100, 1000], repeats=2)
    >>> pgeda.figures.kl_against_size(table).get_yscale()
    'log'
    """
    group = "model" if "model" in table else "n"
    axes = lines(table, "size", "kl", by or [group], axes, {"xscale": "log", "yscale": "log"})
    axes.set(xlabel="sample size N", ylabel="KL (nats)")
    return axes


def learners(table: pd.DataFrame, axes: Axes | None = None) -> Axes:
    """The main figure of a comparison: against the sample size, or for a single size as a dot for each learner.

    Parameters
    ----------
    table : DataFrame
        From `compare`, of a function or of a table.
    axes : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        Those drawn on.

    Examples
    --------
    >>> import pgeda
    >>> frame = pgeda.sample(pgeda.problems.ising(2), 200, seed=1)
    >>> pgeda.figures.learners(pgeda.compare(frame, learners=["independent", "network"])).get_xlabel()
    'held-out log-likelihood of a row (nats)'
    """
    is_kl = "kl" in table
    name = "kl" if is_kl else "log_likelihood"
    label = "KL (nats)" if is_kl else "held-out log-likelihood of a row (nats)"
    scale = "log" if is_kl else "linear"
    if table["size"].nunique() > 1:
        axes = lines(table, "size", name, ["model"], axes, {"xscale": "log", "yscale": scale})
        axes.set(xlabel="sample size N", ylabel=label)
        return axes
    axes = axes_or_new(axes)
    places = np.arange(len(table))
    if f"{name}_low" in table:
        axes.hlines(places, table[f"{name}_low"], table[f"{name}_high"])
    axes.plot(table[name], places, "o")
    axes.set_yticks(places, [plain_text(str(model)) for model in table["model"]])
    axes.invert_yaxis()
    axes.set(xlabel=label, xscale=scale)
    return axes
