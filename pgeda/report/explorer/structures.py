"""The part of a page that shows models: their structures, their places and their accuracy."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from statistics import median_high

import numpy as np

from pgeda.analysis.accuracy import Accuracy, accuracy_measure, measured_fields
from pgeda.analysis.truth import Edges, Truth, model_edges
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.models.variables import Variables
from pgeda.report.explorer.page import Page
from pgeda.report.explorer.tables import Frame, packed_tables
from pgeda.report.placing import edge_bends, graph_places, structure_places

# These keep a page small and quick.
_MOST_VARIABLES = 50_000
_MOST_PAIRS = 200_000  # In one model.
_MOST_PAIRS_IN_ALL = 400_000
_MOST_STATES = 500_000
_PLACE_DIGITS = 2


def _pairs(model: ADF | Network) -> int:
    """At least the number of edges, found without listing them."""
    if isinstance(model, Network):
        return len(model.families.parents)
    arities = np.diff(model.terms.scope_start)
    return int((arities * (arities - 1) // 2).sum())


def _is_too_large(model: ADF | Network) -> bool:
    sizes = model.variables.cardinalities
    return len(sizes) > _MOST_VARIABLES or sizes.sum() > _MOST_STATES or _pairs(model) > _MOST_PAIRS


def _f1(accuracy: Accuracy) -> float:
    """The harmonic mean of precision and recall."""
    sizes = 2 * accuracy.correct_edges + accuracy.spurious_edges + accuracy.missed_edges
    return 2 * accuracy.correct_edges / sizes if sizes else 1.0


def _accuracy_fields(accuracy: Accuracy) -> dict[str, float]:
    """Without the shares of nothing, which `Accuracy` gives as NaN."""
    fields = {name: value for name, value in measured_fields(accuracy).items() if not math.isnan(value)}
    if accuracy.correct_edges + accuracy.missed_edges:
        fields["F1"] = _f1(accuracy)
    return fields


def _closest(accuracies: Sequence[Accuracy]) -> int | None:
    """The first with the highest F1, unless all are alike. By errors alone, a model without edges would often win."""
    merits = [(_f1(accuracy), -accuracy.spurious_edges) for accuracy in accuracies]
    return merits.index(max(merits)) if len(set(merits)) > 1 else None


def _last_typical(frames: Sequence[Frame], edges: Sequence[Edges]) -> int:
    """Where to open without a closest model. The very last one has often lost its edges to convergence."""
    usual_count = 0 if frames[-1].terms == "values" else median_high(map(len, edges))
    return max(position for position, own in enumerate(edges) if len(own) >= usual_count)


def _places(frames: Sequence[Frame], edges: Sequence[Edges], truth: Truth | None) -> np.ndarray:
    """One place for each variable in all frames: by the truth, by a function, or else by the edges that last."""
    last = frames[-1]
    variables = last.model.variables
    if truth is not None:
        return structure_places(truth.flat)[variables.positions_in(truth.variables)]
    if len(frames) == 1 or last.terms == "values":
        return structure_places(last.model)
    counts = Counter(edge for own in edges for edge in sorted(own))
    usual_count = max(median_high(map(len, edges)), len(edges[-1]))
    return graph_places(len(variables), {edge for edge, _ in counts.most_common(usual_count)})


def _true_pairs(truth: Truth, model: ADF | Network, variables: Variables) -> tuple[list[tuple[int, int]], bool]:
    """The edges that the model should have, as positions in `variables`, and whether they are arcs."""
    position = truth.variables.positions_in(variables)
    if isinstance(truth.flat, Network) and isinstance(model, Network):
        arcs = [(parent, child) for child, parents in enumerate(truth.flat.parents) for parent in parents]
        return [(position[parent], position[child]) for parent, child in arcs], True
    return [(position[first], position[second]) for first, second in sorted(truth.edges_for(model))], False


def _frame_data(frame: Frame) -> dict[str, object]:
    model = frame.model
    structure = {"parents": model.parents} if isinstance(model, Network) else {"scopes": model.scopes}
    course = {"generation": frame.generation, "evaluations": frame.evaluations}
    constant = frame.sign * model.terms.constant if isinstance(model, ADF) and frame.terms == "values" else 0
    return {
        "label": frame.label,
        "terms": frame.terms,
        "constant": f"{constant:.12g}" if constant else None,
        **structure,
        **course,
    }


def _fitting(frames: list[Frame], notes: list[str]) -> list[Frame]:
    """The frames that a page has room for."""
    kept = [frame for frame in frames if not _is_too_large(frame.model)]
    if len(kept) < len(frames):
        subject = f"{len(frames) - len(kept)} of the models are" if kept else "The model is"
        notes.append(
            f"{subject} too large to draw: the limits are {_MOST_VARIABLES:,} variables, {_MOST_STATES:,} states "
            f"and {_MOST_PAIRS:,} edges."
        )
    drawable = len(kept)
    while sum(_pairs(frame.model) for frame in kept) > _MOST_PAIRS_IN_ALL:
        kept = kept[::-2][::-1]
    if len(kept) < drawable:
        notes.append(f"The models have so many edges that the page holds {len(kept)} of {drawable}, evenly spaced.")
    return kept


def add_models(page: Page, heading: str, frames: list[Frame], truth: Truth | None) -> None:
    """Give a page its models, which all have the same variables, and its notes on what had to be cut."""
    frames = _fitting(frames, page.notes)
    if not frames:
        return
    if truth is not None and _is_too_large(truth.flat):
        page.notes.append("The true structure is too large to draw, so the model is not compared with it.")
        truth = None
    variables = frames[-1].model.variables
    edges = [model_edges(frame.model, variables) for frame in frames]
    frame_data = [_frame_data(frame) for frame in frames]
    all_edges: Edges = set().union(*edges)

    closest = None
    truths: dict[str, object] = {}  # A true network's edges differ for a network and for a factor graph.
    if truth is not None:
        measure = accuracy_measure(truth.flat)
        accuracies = [measure(frame.model) for frame in frames]
        closest = _closest(accuracies)
        if [len(variables)] == list(map(len, truth.blocks)):
            page.notes.append("One term has all variables, so every edge counts as correct: read the graph itself.")
        for frame, data, accuracy in zip(frames, frame_data, accuracies):
            kind = type(frame.model).__name__
            data.update(accuracy=_accuracy_fields(accuracy), truth=kind)
            if kind not in truths:
                pairs, are_arcs = _true_pairs(truth, frame.model, variables)
                truths[kind] = {"pairs": pairs, "areArcs": are_arcs}
                all_edges.update((min(pair), max(pair)) for pair in pairs)

    places = _places(frames, edges, truth).round(_PLACE_DIGITS)
    pairs = sorted(all_edges)
    bends: list[list[tuple[int, float]]] = [[] for _ in range(len(variables))]
    for (first, second), bend in zip(pairs, edge_bends(places, pairs).tolist()):
        if bend:
            bends[first].append((second, bend))
    opening = _last_typical(frames, edges) if closest is None else closest
    page.models = {
        "heading": heading,
        "states": [list(map(str, labels)) for labels in variables.states],
        "places": places.tolist(),
        "bends": bends,
        "frames": frame_data,
        "truths": truths,
        "hasFillIn": truth is not None and any(accuracy.fill_in_edges for accuracy in accuracies),
        "closest": closest,
        "opening": opening,
        "hasAccuracyChart": closest is not None and sum(frame.generation is not None for frame in frames) > 1,
    }
    page.tables = packed_tables(frames, opening)
    if None in page.tables:
        kept = len(frames) - page.tables.count(None)
        page.notes.append(f"To keep the page small, it holds the tables of {kept} of its {len(frames)} models.")
