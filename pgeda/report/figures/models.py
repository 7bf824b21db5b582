"""Figures of a model's structure."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from pgeda.analysis.truth import Edges, Truth, as_compared, flat_and_truth, model_edges, noted_fill_in
from pgeda.interop.structures import Structure
from pgeda.models.adf import ADF
from pgeda.models.convention import Convention
from pgeda.report.colours import COLOURS
from pgeda.report.drawing import GraphDrawing, axes_or_new, legend_beside
from pgeda.report.placing import EDGE_LENGTH, structure_places
from pgeda.search.history import Generation
from pgeda.theory.sets import Factorization
from pgeda.theory.verification import Verification

_CELL_KINDS = ("absent", "correct", "spurious", "missed")


def layout(function: ADF) -> np.ndarray:
    """A place for each variable: on the lattice, or with each connected part in the room that it needs.

    Parameters
    ----------
    function : ADF
        Its `grid` or its edges decide.

    Returns
    -------
    ndarray of shape (n, 2)
        Places in the unit square.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.figures.layout(pgeda.problems.ising(2)).tolist()
    [[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]]
    """
    places = structure_places(function) / EDGE_LENGTH + 0.5
    return places / (places.max() + 0.5)


def structure(
    model: Structure | Factorization | Verification, f: Structure | None = None, axes: Axes | None = None
) -> Axes:
    """A network with its arcs, or a factor graph with a square for each factor of three variables or more.

    Edges bend round the variables that they do not join. Names are left out if the axes have no room for them.

    Parameters
    ----------
    model : pgmpy model, ADF, Factorization or Verification
        What is drawn. The edges that a factorization adds on purpose are marked as fill-in.
    f : ADF or pgmpy model, optional
        The true structure. With it, edges are marked as correct, spurious or missed.
    axes : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        Those drawn on.

    Examples
    --------
    >>> import pgeda
    >>> axes = pgeda.figures.structure(pgeda.problems.trap(6, k=3), pgeda.problems.trap(6, k=2))
    >>> [text.get_text() for text in axes.get_legend().get_texts()]
    ['missed (1)', 'correct (2)', 'spurious (4)']
    """
    axes = axes_or_new(axes)
    model = as_compared(model)
    flat, reference = flat_and_truth(model, model if f is None else f)
    variables = reference.variables
    position = flat.variables.positions_in(variables)
    edges = model_edges(flat, variables)
    true_edges = reference.edges_for(flat)

    fill_in = (noted_fill_in(model, variables) or set()) & (edges - true_edges)
    graph = GraphDrawing(axes, structure_places(reference.flat), edges | true_edges, fill_in)
    graph.edges(edges, true_edges)
    if isinstance(flat, ADF):
        graph.factors(flat, position, edges - true_edges)
    else:
        graph.arrowheads(flat, position, edges - true_edges)
    convention = reference.flat.convention if isinstance(reference.flat, ADF) else Convention()
    graph.nodes([convention.label(variables, variable) for variable in range(len(variables))])
    if f is not None:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, frameon=False, fontsize="small")
    return axes


def _edge_cells(models: list[Edges], true_edges: Edges) -> np.ndarray:
    """A row for each edge and a column for each model, as positions in `_CELL_KINDS`."""
    row_of = {edge: row for row, edge in enumerate(sorted(true_edges))}
    for edges in models:
        for edge in sorted(edges):
            row_of.setdefault(edge, len(row_of))
    cells = np.zeros((max(len(row_of), 1), max(len(models), 1)), np.uint8)
    cells[: len(true_edges)] = _CELL_KINDS.index("missed")
    for column, edges in enumerate(models):
        cells[[row_of[edge] for edge in edges & true_edges], column] = _CELL_KINDS.index("correct")
        cells[[row_of[edge] for edge in edges - true_edges], column] = _CELL_KINDS.index("spurious")
    return cells


def edge_matrix(generations: Sequence[Generation], f: Structure, axes: Axes | None = None) -> Axes:
    """A column for each generation and a row for each edge: the function's first, then the spurious ones.

    Parameters
    ----------
    generations : list of Generation
        Collect them with `callback=generations.append`.
    f : ADF or pgmpy model
        The true structure.
    axes : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        Those drawn on.

    Examples
    --------
    >>> import pgeda
    >>> f = pgeda.problems.trap(10)
    >>> generations = []
    >>> result = pgeda.maximize(f, algorithm="lfda:500", seed=1, callback=generations.append)
    >>> pgeda.figures.edge_matrix(generations, f).figure.savefig("edges.png")
    """
    axes = axes_or_new(axes)
    flats = [generation.flat_model for generation in generations]
    truth = flat_and_truth(flats[-1], f)[1] if flats else Truth(f)
    models = [model_edges(flat, truth.variables) for flat in flats]
    cells = _edge_cells(models, truth.edges_for(flats[-1] if flats else truth.flat))

    rows, columns = cells.shape
    left = (generations[0].number if generations else 1) - 0.5
    extent = (left, left + columns, rows, 0)
    colours = ListedColormap([COLOURS.get(kind, "white") for kind in _CELL_KINDS])
    axes.imshow(cells, colours, vmin=0, vmax=colours.N - 1, aspect="auto", interpolation="nearest", extent=extent)
    legend_beside(axes, [Patch(color=colour, label=kind) for kind, colour in COLOURS.items()])
    axes.set(xlabel="generation", ylabel="edge")
    return axes
