"""Figures. Each draws on the matplotlib axes that it is given, or on new ones, and returns them."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from pgeda._core.errors import InputError
from pgeda._core.sets import maximal_sets
from pgeda.analysis.accuracy import Edges, model_edges
from pgeda.interop.coerce import as_adf, as_model
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.search.eda.selection import Tournament, Truncation
from pgeda.search.history import Generation
from pgeda.search.result import Result
from pgeda.theory.schedules import SDS

COLOURS = {"correct": "#0072b2", "spurious": "#d55e00", "missed": "#b8b8b8"}  # Told apart by colour-blind readers too.
_MOST_LABELS = 60


def _axes(axes: Axes | None) -> Axes:
    if axes is not None:
        return axes
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _plain(text: Any) -> str:
    """Text that matplotlib takes neither for mathematics nor for a hidden label."""
    return str(text).replace("$", r"\$").replace("_", "\u200b_")


def _by_kind(edges: Edges, truth: Edges) -> dict[str, list[tuple[int, int]]]:
    return {"missed": sorted(truth - edges), "correct": sorted(edges & truth), "spurious": sorted(edges - truth)}


def layout(function: ADF) -> np.ndarray:
    """A place in the unit square for each variable: the lattice, or each connected part in a cell of its own."""
    import networkx as nx

    if function.grid is not None:
        rows, columns = np.divmod(np.arange(function.n), function.grid[1])
        return (np.column_stack([columns, rows]) + 0.5) / max(function.grid)
    graph = nx.empty_graph(function.n)
    graph.add_edges_from(sorted(function.edges()))
    parts, places = (
        sorted(map(sorted, nx.connected_components(graph)), key=len, reverse=True),
        np.zeros((function.n, 2)),
    )
    if 2 * len(parts[0]) > function.n:
        parts = [list(range(function.n))]
    side = int(np.ceil(np.sqrt(len(parts))))
    for cell, part in enumerate(parts):
        own = graph.subgraph(part)
        is_round = len(part) <= 6 or len(part) >= 500 or not nx.is_connected(own)
        found = nx.circular_layout(own) if is_round else nx.kamada_kawai_layout(own)
        places[part] = (0.5 + 0.4 * np.array([found[variable] for variable in part]) + divmod(cell, side)[::-1]) / side
    return places


def structure(model: Any, f: Any = None, axes: Axes | None = None) -> Axes:
    """A network with its arcs, or a factor graph with a square for each factor of three variables or more.

    With the function `f`, edges are marked as correct, spurious or missed.
    """
    axes, flat = _axes(axes), as_model(model)
    truth = as_adf(flat if f is None else f)
    edges, places, position = (
        model_edges(flat, truth.variables),
        layout(truth),
        flat.variables.positions_in(truth.variables),
    )
    kinds = _by_kind(edges, edges if f is None else truth.edges())
    for kind, pairs in kinds.items():
        style = "dashed" if kind == "missed" else "solid"
        lines = LineCollection(
            [places[list(pair)] for pair in pairs], colors=COLOURS[kind], linestyles=style, linewidths=1.1
        )
        axes.add_collection(lines).set_label(f"{kind} ({len(pairs)})")
    is_small, spurious = truth.n <= _MOST_LABELS, set(kinds["spurious"])
    if isinstance(flat, Network) and is_small:
        for child, parents in enumerate(flat.parents):
            for arc in ((position[parent], position[child]) for parent in parents):
                colour = COLOURS["spurious" if (min(arc), max(arc)) in spurious else "correct"]
                arrow = {"arrowstyle": "-|>", "color": colour, "shrinkB": 7, "linewidth": 0}
                axes.annotate("", places[arc[1]], places[arc[0]], arrowprops=arrow, zorder=2)
    elif isinstance(flat, ADF):
        for scope in (sorted(position[v] for v in scope) for scope in maximal_sets(flat.scopes) if len(scope) > 2):
            colour = COLOURS["correct" if spurious.isdisjoint(combinations(scope, 2)) else "spurious"]
            axes.plot(*places[scope].mean(axis=0), marker="s", markersize=5, color=colour)
    axes.scatter(
        places[:, 0],
        places[:, 1],
        s=170 if is_small else 8,
        c="white" if is_small else "#333333",
        edgecolors="#333333",
        linewidths=0.6,
        zorder=3,
    )
    for name, place in zip(truth.names if is_small else [], places):
        axes.text(place[0], place[1], _plain(name), fontsize=5.5, ha="center", va="center", zorder=4)
    axes.set(aspect="equal", xlim=(0, 1), ylim=(places[:, 1].max() + 0.06, 0))
    axes.set_axis_off()
    if f is not None:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False, fontsize="small")
    return axes


def edge_matrix(generations: Sequence[Generation], f: Any, axes: Axes | None = None) -> Axes:
    """A column for each generation and a row for each edge: the function's first, then the spurious ones.

    Collect the generations with `callback=generations.append`.
    """
    axes, function = _axes(axes), as_adf(f)
    truth, edges = (
        function.edges(),
        [model_edges(generation.flat_model, function.variables) for generation in generations],
    )
    row_of = {
        edge: row
        for row, edge in enumerate(dict.fromkeys([*sorted(truth), *(e for own in edges for e in sorted(own))]))
    }
    cells = np.zeros((max(len(row_of), 1), max(len(edges), 1)), np.uint8)
    cells[: len(truth)] = 3
    for column, own in enumerate(edges):
        cells[[row_of[edge] for edge in own], column] = [1 if edge in truth else 2 for edge in own]
    first = generations[0].number if generations else 1
    extent = (first - 0.5, first + cells.shape[1] - 0.5, len(cells), 0)
    colours = ListedColormap(["white", *COLOURS.values()])
    axes.imshow(cells, colours, vmin=0, vmax=3, aspect="auto", interpolation="nearest", extent=extent)
    axes.legend(handles=[Patch(color=colour, label=kind) for kind, colour in COLOURS.items()], loc="lower left")
    axes.set(xlabel="generation", ylabel="edge")
    return axes


def _generation_rows(history: pd.DataFrame) -> pd.DataFrame:
    return history[history["event"] == "generation"] if "event" in history else history


def convergence(result: Result, axes: Axes | None = None) -> Axes:
    """The best value so far and each generation's mean, as the problem's file means them, against evaluations."""
    axes, history = _axes(axes), result.history.replace([np.inf, -np.inf], np.nan)
    generations = _generation_rows(history)
    best = result.convention.file_value(history["best"])
    mean = result.convention.file_value(generations["mean"])
    axes.plot(
        generations["evaluations"], mean, ".", markersize=4, color=COLOURS["spurious"], label="mean of a generation"
    )
    marker = "o" if len(history) < 30 else ""
    axes.plot(
        history["evaluations"],
        best,
        drawstyle="steps-post",
        marker=marker,
        markersize=3,
        color=COLOURS["correct"],
        label="best so far",
    )
    axes.set(xlabel="evaluations", ylabel="value")
    axes.legend()
    return axes


def accuracy(
    history: Result | pd.DataFrame,
    columns: Sequence[str] = ("correct_groups", "spurious_groups", "all_groups"),
    axes: Axes | None = None,
) -> Axes:
    """Columns that `accuracy_recorder` added to a history, against the generation."""
    axes = _axes(axes)
    table = _generation_rows(history.history if isinstance(history, Result) else history)
    if missing := [column for column in columns if column not in table]:
        raise InputError(
            f"the history has no column {missing[0]!r}; run with record={{'accuracy': pgeda.accuracy_recorder(f)}}"
        )
    for column in columns:
        axes.plot(table["generation"], table[column], label=column.replace("_", " "))
    axes.set(xlabel="generation")
    axes.legend()
    return axes


def selection_copies(selections: Sequence[Any] | None = None, size: int = 1000, axes: Axes | None = None) -> Axes:
    """The mean number of copies against rank, for normally distributed values."""
    axes, rng = _axes(axes), np.random.default_rng(0)
    for selection in selections or [Tournament(2), Tournament(4), Truncation(0.66), Truncation(0.36), SDS()]:
        weights = np.array([selection(np.sort(rng.normal(size=size)), rng) for _ in range(200)])
        axes.plot(
            np.linspace(0, 100, size),
            (weights / weights.mean(axis=1, keepdims=True)).mean(axis=0),
            label=_plain(selection),
        )
    axes.set(xlabel="rank, from worst to best (%)", ylabel="copies")
    axes.legend()
    return axes


def lines(
    table: pd.DataFrame,
    x: str,
    y: str,
    by: Sequence[str] = (),
    axes: Axes | None = None,
    scales: Mapping[str, str] | None = None,
) -> Axes:
    """`y` against `x`, a line for each group of rows, with a band where there are columns `y`_low and `y`_high."""
    axes = _axes(axes)
    for key, rows in table.groupby(list(by), sort=False, dropna=False) if by else [((y,), table)]:
        rows = rows.sort_values(x)
        label = ", ".join(str(part) for part in key if pd.notna(part))
        (line,) = axes.plot(rows[x], rows[y], marker="o" if len(rows) < 15 else "", markersize=4, label=_plain(label))
        if f"{y}_low" in rows:
            low = rows[f"{y}_low"].where(rows[f"{y}_low"] > 0, rows[y] / 4) if scales else rows[f"{y}_low"]
            axes.fill_between(rows[x], low, rows[f"{y}_high"], color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel=_plain(x.replace("_", " ")), ylabel=_plain(y.replace("_", " ")), **(scales or {}))
    axes.legend(fontsize="small")
    return axes


def kl_against_size(table: pd.DataFrame, axes: Axes | None = None) -> Axes:
    """KL against the sample size, for a table from `compare` or `kl_against_sample_size`."""
    axes = lines(table, "size", "kl", ["model" if "model" in table else "n"], axes, {"xscale": "log", "yscale": "log"})
    axes.set(xlabel="sample size N", ylabel="KL (nats)")
    return axes
