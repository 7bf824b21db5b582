"""The picture of a factorization: a chart of its sets in order, beside the graph that they make."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, combinations
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.typing import LineStyleType

from pgeda._core.errors import InputError
from pgeda._core.limits import check_limit
from pgeda._core.sets import first_containing
from pgeda.analysis.truth import Edges
from pgeda.io.text import PathLike, content_suffix
from pgeda.io.writing import write_text
from pgeda.report.colours import FILL_IN_COLOUR
from pgeda.report.drawing import axes_or_new, plain_text
from pgeda.report.figures.models import layout
from pgeda.theory.marginals import ROUNDING
from pgeda.theory.sets import Factorization, conditions, heading
from pgeda.theory.verification import Verification

# From Okabe and Ito's colours, which colour-blind readers tell apart too.
_RESIDUAL = "residual B"
_SEPARATOR = "separator C"
_BROKEN_SEPARATOR = "separator in no earlier set (14)"
_NOTHING_NEW = "set with no new variable (13)"
_LOST_TERM = "term in no set"
_CELL_COLOURS = {
    _RESIDUAL: "#0072b2",
    _SEPARATOR: "#a9d6f0",
    _BROKEN_SEPARATOR: "#e69f00",
    _NOTHING_NEW: "#cc79a7",
    _LOST_TERM: "#b2182b",
}
_INK = "#444444"
_RULE = "#e8e8e8"

_MOST_VARIABLES = 1000  # A cell of a larger chart is less than a dot.
_MOST_SETS = 2000
_MOST_TERM_ROWS = 12  # The graph shows the edges of the others.
_MOST_NAMED_NODES = 120
_LONGEST_NAME = 16

# Lengths in inches, and sizes of text in points.
_LARGEST_CELL = 0.4
_SMALLEST_CELL = 0.095  # With room for a label.
_CHART_SIDE = 4.5  # Unless the cells would then be too large or too small.
_LARGEST_CHART = 11.0
_SMALLEST_GRAPH = 3.0
_LARGEST_GRAPH = 7.0
_SMALLEST_FIGURE_WIDTH = 8.0  # For the title and the legend.
_TREE_WIDTH = 0.8
_ROW_LABELS = 0.8
_TITLES = 0.3
_LEGEND = 0.6
_HEADING = 0.9
_LARGEST_TEXT = 9.0
_SMALLEST_TEXT = 5.0
_TEXT_SHARE = 0.85  # Of the room that a label has.
_LETTER_WIDTH = 0.62  # As a share of the size of the text.
_POINTS_PER_INCH = 72
_DOTS_PER_INCH = 150
_CELL_CORNERS = 0.46 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


class _Row(NamedTuple):
    """A set or a term, with the kind of each of its variables."""

    label: str
    kinds: dict[int, str]
    colour: str = _INK


def _rows(sets: Factorization) -> list[_Row]:
    broken = set(sets.rip_violations)
    rows = []
    for position, (residual, separator) in enumerate(zip(sets.residuals, sets.separators)):
        kind = _SEPARATOR if residual else _NOTHING_NEW
        if position in broken:
            kind = _BROKEN_SEPARATOR
        kinds = dict.fromkeys(residual, _RESIDUAL) | dict.fromkeys(separator, kind)
        rows.append(_Row(f"set {position}", kinds, _INK if residual else _CELL_COLOURS[_NOTHING_NEW]))
    lost = sets.uncovered_terms
    for term in lost[:_MOST_TERM_ROWS]:
        kinds = dict.fromkeys(sets.function.scopes[term], _LOST_TERM)
        rows.append(_Row(f"term {term}", kinds, _CELL_COLOURS[_LOST_TERM]))
    if len(lost) > _MOST_TERM_ROWS:
        rows.append(_Row(f"{len(lost) - _MOST_TERM_ROWS} more", {}, _CELL_COLOURS[_LOST_TERM]))
    return rows


def _labels(sets: Factorization) -> list[str]:
    function = sets.function
    names = [function.convention.label(function.variables, variable) for variable in range(function.n)]
    return [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…" for name in names]


def _label_inches(sets: Factorization) -> float:
    """The room under the chart, for the names of the variables."""
    return (max(map(len, _labels(sets))) + 2) * _LETTER_WIDTH * _LARGEST_TEXT / _POINTS_PER_INCH


def _label_spacing(cell_inches: float) -> tuple[int, float]:
    """Every how many cells a label can stand, and its size."""
    points = cell_inches * _POINTS_PER_INCH
    step = math.ceil(_SMALLEST_TEXT / points)
    return step, min(_TEXT_SHARE * step * points, _LARGEST_TEXT)


def _draw_chart(chart: Axes, sets: Factorization, rows: list[_Row], width: float, height: float) -> list[Artist]:
    """A column for each variable, in the order in which they come. A cell is `width` x `height` inches."""
    variables = list(chain.from_iterable(sets.residuals))
    column_of = {variable: column for column, variable in enumerate(variables)}
    legend: list[Artist] = []
    for kind, colour in _CELL_COLOURS.items():
        cells = [
            np.add(_CELL_CORNERS, (column_of[variable], line))
            for line, row in enumerate(rows)
            for variable, own_kind in row.kinds.items()
            if own_kind == kind
        ]
        if cells:
            chart.add_collection(PolyCollection(cells, facecolors=colour, linewidths=0, label=kind))
            legend.append(Patch(color=colour, label=kind))
    if sets.uncovered_terms:
        chart.axhline(len(sets.sets) - 0.5, color=_INK, linewidth=0.6)

    labels = _labels(sets)
    step, size = _label_spacing(width)
    names = [plain_text(labels[variable]) for variable in variables[::step]]
    chart.set_xticks(range(0, len(variables), step), names, rotation=90, fontsize=size)
    step, size = _label_spacing(height)
    chart.yaxis.tick_right()
    chart.set_yticks(range(0, len(rows), step), [row.label for row in rows[::step]], fontsize=size)
    for text, row in zip(chart.get_yticklabels(), rows[::step]):
        text.set_color(row.colour)
    chart.tick_params(length=0)
    chart.set(xlim=(-0.5, len(variables) - 0.5), ylim=(len(rows) - 0.5, -0.5), axisbelow=True)
    chart.grid(color=_RULE, linewidth=0.4)
    chart.spines[:].set_color(_RULE)
    return legend


def _draw_tree(tree: Axes, sets: Factorization, row_count: int) -> list[Artist]:
    """An arc from each set to the first that has its separator. If all have one, they are a junction tree."""
    broken = set(sets.rip_violations)
    joined = [position for position, separator in enumerate(sets.separators) if separator and position not in broken]
    holders = first_containing(sets.sets, [sets.separators[position] for position in joined])
    angles = np.linspace(0, np.pi, 25)
    arcs = []
    for position, holder in zip(joined, holders):
        span = position - holder
        depth = math.sqrt(span / len(sets.sets))
        arcs.append(np.column_stack([-depth * np.sin(angles), holder + span * (1 - np.cos(angles)) / 2]))
    label = "to the set that has its separator"
    tree.add_collection(LineCollection(arcs, colors=_CELL_COLOURS[_RESIDUAL], linewidths=0.7, label=label))
    crosses = {"marker": "x", "linestyle": "", "markersize": 4, "color": _CELL_COLOURS[_BROKEN_SEPARATOR]}
    tree.add_line(Line2D([-0.1] * len(broken), sets.rip_violations, **crosses))  # type: ignore[arg-type]
    tree.set(xlim=(-1, 0), ylim=(row_count - 0.5, -0.5))
    tree.set_axis_off()
    return [Line2D([], [], color=_CELL_COLOURS[_RESIDUAL], linewidth=0.7, label=label)] if arcs else []


def _bent(ends: np.ndarray, bend: float) -> np.ndarray:
    """A curve between two places. A straight line on a lattice would hide among the edges that it passes."""
    along = np.linspace(0, 1, 13)[:, None]
    direction = ends[1] - ends[0]
    return ends[0] + along * direction + bend * along * (1 - along) * (-direction[1], direction[0])


def _draw_graph(graph: Axes, sets: Factorization, side_inches: float) -> list[Artist]:
    function = sets.function
    places = layout(function)
    in_sets = {pair for members in sets.sets for pair in combinations(sorted(members), 2)}
    own = function.edges()
    legend: list[Artist] = []
    kinds: list[tuple[str, Edges, str, LineStyleType, float, float]] = [
        ("edges of f in a set", own & in_sets, _INK, "solid", 1.0, 0.0),
        ("fill-in edges", sets.fill_in_edges, FILL_IN_COLOUR, "dashed", 0.7, 0.4),
        ("edges of f in no set", own - in_sets, _CELL_COLOURS[_LOST_TERM], "dotted", 1.8, 0.0),
    ]
    for kind, pairs, colour, style, width, bend in kinds:
        if pairs:
            label = f"{kind} ({len(pairs)})"
            curves = [_bent(places[list(pair)], bend) for pair in sorted(pairs)]
            graph.add_collection(LineCollection(curves, colors=colour, linestyles=style, linewidths=width, label=label))
            legend.append(Line2D([], [], color=colour, linestyle=style, linewidth=width, label=label))

    is_named = function.n <= _MOST_NAMED_NODES
    graph.scatter(places[:, 0], places[:, 1], s=4, c=_INK, zorder=3)
    if is_named:
        spacing = side_inches * _POINTS_PER_INCH / math.sqrt(function.n)
        size = min(max(spacing / 8, _SMALLEST_TEXT), _LARGEST_TEXT)
        box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": _INK, "linewidth": 0.4}
        for label, (x, y) in zip(_labels(sets), places):
            graph.text(x, y, plain_text(label), fontsize=size, ha="center", va="center", bbox=box, zorder=4)
    graph.margins(0.08)
    graph.set_aspect("equal", "datalim")
    graph.invert_yaxis()
    graph.set_axis_off()
    return legend


def _title(subject: Verification | Factorization, sets: Factorization) -> str:
    lines = [heading(sets)]
    if isinstance(subject, Verification):
        with suppress(InputError):  # The picture needs no inference, so it is drawn at any width.
            amount = f"{subject.kl:.3g}" if subject.kl > ROUNDING else f"below {ROUNDING:g}"
            lines[0] += f"; KL {amount} at beta {subject.betas[0]:g}"
    lines += [f"{condition}: {outcome}" for condition, outcome in conditions(sets).items() if outcome != "holds"]
    return plain_text("\n".join(lines))


def _sets_of(subject: Verification | Factorization) -> Factorization:
    sets = subject.factorization if isinstance(subject, Verification) else subject
    if not isinstance(sets, Factorization):
        raise InputError(f"give a result of verify or factorize, not a {type(subject).__name__}")
    check_limit("variables in the picture of a factorization", sets.function.n, _MOST_VARIABLES)
    check_limit("sets in the picture of a factorization", len(sets.sets), _MOST_SETS)
    return sets


def _figure_inches(sets: Factorization) -> tuple[float, float]:
    shape = np.array([sets.function.n, len(_rows(sets))])
    sides = np.clip(_CHART_SIDE, _SMALLEST_CELL * shape, _LARGEST_CELL * shape)
    width, height = np.minimum(sides, _LARGEST_CHART)
    graph = min(max(width, _SMALLEST_GRAPH), _LARGEST_GRAPH)
    return (
        max(_TREE_WIDTH + width + _ROW_LABELS + graph, _SMALLEST_FIGURE_WIDTH),
        _HEADING + _TITLES + max(height + _label_inches(sets), graph) + _LEGEND,
    )


def _panel(axes: Axes, inches: Sequence[float], left: float, top: float, width: float, height: float) -> Axes:
    """A part of axes whose size is `inches`. Its place is in inches too, from the top left."""
    across, down = inches
    return axes.inset_axes((left / across, 1 - (top + height) / down, width / across, height / down))


def factorization(subject: Verification | Factorization, axes: Axes | None = None) -> Axes:
    """The sets of a factorization in order, with what breaks the factorization theorem, and the graph that they make.

    The chart has a row for each set, with its residual and its separator, and a row for each term that lies in no set.
    Arcs join each set to the first that has its separator; for an exact factorization they are the junction tree. The
    graph tells the function's edges from the fill-in, which is the pairs that share a set and no term.

    Parameters
    ----------
    subject : Verification or Factorization
        What is drawn. A verification adds its KL to the title.
    axes : Axes, optional
        Where to draw. A new figure has a size that suits the sets.

    Returns
    -------
    Axes
        The panels are its `child_axes`: the chart, the arcs and the graph.

    Raises
    ------
    TooLargeError
        If there are more than 1,000 variables or 2,000 sets.

    Examples
    --------
    >>> import pgeda
    >>> axes = pgeda.figures.factorization(pgeda.verify(pgeda.problems.loop(), [[0, 1], [1, 2], [2, 3, 0]]))
    >>> axes.get_title("left").splitlines()[1]
    'running intersection (14): fails at the separator of set 2 {x2, x0}'
    """
    sets = _sets_of(subject)
    if axes is None:
        axes = axes_or_new(None)
        axes.figure.set(size_inches=_figure_inches(sets))
    axes.set_axis_off()
    axes.set_title(_title(subject, sets), loc="left", fontsize=_LARGEST_TEXT + 1)
    engine = axes.figure.figure.get_layout_engine()
    if engine is not None:  # The panels are measured in inches, so the axes must have their last size.
        engine.execute(axes.figure.figure)
    inches = (axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi)

    rows = _rows(sets)
    n = sets.function.n
    margin = min(1.0, inches[0] / (_SMALLEST_FIGURE_WIDTH - 1), inches[1] / _SMALLEST_GRAPH)  # Small axes get less.
    tree_width = margin * _TREE_WIDTH
    top = margin * _TITLES
    free_width = inches[0] - tree_width - margin * _ROW_LABELS
    free_height = inches[1] - top - margin * _LEGEND
    chart_width = max(free_width / 2, free_width - _LARGEST_GRAPH)
    chart_width = min(chart_width, _LARGEST_CELL * n)
    chart_height = min(free_height - min(margin * _label_inches(sets), free_height / 2), _LARGEST_CELL * len(rows))
    graph_width = free_width - chart_width

    chart = _panel(axes, inches, tree_width, top, chart_width, chart_height)
    tree = _panel(axes, inches, 0, top, tree_width, chart_height)
    graph_height = min(free_height, graph_width)
    graph = _panel(axes, inches, inches[0] - graph_width, top, graph_width, graph_height)
    chart.set_title("the sets in order", fontsize=_LARGEST_TEXT)
    graph.set_title("their graph", fontsize=_LARGEST_TEXT)
    legend = _draw_chart(chart, sets, rows, chart_width / n, chart_height / len(rows))
    legend += _draw_tree(tree, sets, len(rows))
    legend += _draw_graph(graph, sets, graph_height)
    size = margin * (_LARGEST_TEXT - 1)
    axes.legend(handles=legend, loc="lower center", ncols=3, frameon=False, fontsize=size, borderaxespad=0)
    return axes


def save_factorization(subject: Verification | Factorization, path: PathLike) -> None:
    figure = Figure(_figure_inches(_sets_of(subject)), layout="constrained")
    factorization(subject, figure.subplots())
    content = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # Publishers refuse the default fonts, of type 3.
        figure.savefig(content, format=content_suffix(path).removeprefix("."), dpi=_DOTS_PER_INCH)
    write_text(path, content.getvalue())
