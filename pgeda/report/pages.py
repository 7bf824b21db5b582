"""Self-contained HTML pages for a run and for a study."""

import io
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import jinja2
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgeda.analysis.accuracy import Accuracy, accuracy_measure, model_edges
from pgeda.interop.coerce import as_adf
from pgeda.io.text import PathLike, content_suffix
from pgeda.io.writing import write_text
from pgeda.models.adf import ADF
from pgeda.report import figures
from pgeda.search.history import Generation
from pgeda.search.result import Result

_MOST_FRAMES, _MOST_EDGES, _MOST_SHOWN_STATES = 200, 50_000, 2000
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pgeda.report"), autoescape=True, undefined=jinja2.StrictUndefined
)


def _rendered(draw: Callable[[Axes], Any], format: str) -> bytes:
    figure, content = Figure((7, 3.8), layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    metadata = dict.fromkeys(["Date", "Creator", "Type", "Format"]) if format == "svg" else None
    figure.savefig(content, format=format, dpi=150, metadata=metadata)
    return content.getvalue()


def save_figure(draw: Callable[[Axes], Any], path: PathLike) -> None:
    write_text(path, _rendered(draw, content_suffix(path)[1:]))


def write_page(
    path: PathLike,
    title: str,
    text: str,
    tables: Mapping[str, pd.DataFrame],
    drawings: Mapping[str, Callable[[Axes], Any]],
    **more: Any,
) -> None:
    images = {
        caption: "data:image/svg+xml;base64," + b64encode(_rendered(draw, "svg")).decode()
        for caption, draw in drawings.items()
    }
    context = {"title": title, "text": text, "tables": tables, "images": images, "facts": {}, "models": None} | more
    write_text(path, _TEMPLATES.get_template("page.html").render(context))


class RunRecorder:
    """A callback that keeps the models of a run, for a page with a slider over them.

    `f` is the true structure; without it the discovered ADF serves, if there is one. Of a long run, up to 200
    evenly spaced generations are kept.
    """

    def __init__(self, f: Any = None) -> None:
        self.truth = None if f is None else as_adf(f)
        self._kept: list[tuple[int, int, float, Any]] = []
        self._step = 1

    def __call__(self, generation: Generation) -> None:
        if self._kept and (self._kept[-1][0] - 1) % self._step:
            self._kept.pop()  # It was there only as the latest.
        if len(self._kept) == _MOST_FRAMES:
            self._kept, self._step = self._kept[::2], 2 * self._step
        self._kept.append((generation.number, generation.evaluations, generation.best_value, generation.flat_model))

    def _models(self, result: Result) -> dict[str, Any] | None:
        truth = self.truth or result.discovered
        shape = truth or ADF([], [], result.variables.cardinalities, names=result.variables.names)
        if not self._kept or sum(len(scope) ** 2 for scope in shape.scopes) > 4 * _MOST_EDGES or shape.n > _MOST_EDGES:
            return None
        measure, structures, frames = accuracy_measure(shape), {}, []
        for number, evaluations, best, model in self._kept:
            if (key := id(getattr(model, "function", model))) not in structures:  # Annealing repeats one structure.
                found: Accuracy = measure(model)
                scores = {name: value for name, value in asdict(found).items() if value == value}
                structures[key] = {"edges": sorted(model_edges(model, shape.variables)), "accuracy": scores}
            label = f"generation {number}, {evaluations:,} evaluations, best {result.convention.file_value(best):.10g}"
            frames.append({"label": label, "structure": list(structures).index(key)})
        return {
            "places": figures.layout(shape).round(4).tolist(),
            "names": list(map(str, shape.names)),
            "truth": None if truth is None else sorted(truth.edges()),
            "structures": list(structures.values()),
            "frames": frames,
            "colours": figures.COLOURS,
        }

    def save(self, result: Result, path: PathLike, title: str = "pgeda run") -> None:
        """Write the page."""
        facts = {
            "value": f"{result.file_value:.12g}" if result.feasible else "no feasible point",
            "proved": "yes" if result.proved else "no",
            "method": result.method,
            "stopped by": result.stop_reason,
            "evaluations": f"{result.evaluations:,}",
            "generations": result.generations,
            "seconds": f"{result.seconds:.3g}",
            "seed": result.seed,
        }
        point = pd.DataFrame(
            list(result.assignment.items())[:_MOST_SHOWN_STATES], columns=["variable", "state"], dtype=object
        )
        drawings = {"Convergence": lambda axes: figures.convergence(result, axes)} if result.feasible else {}
        write_page(
            path,
            title,
            f"The value is {result.convention.description}.",
            {"Best point": point},
            drawings,
            facts=facts,
            models=self._models(result),
        )
