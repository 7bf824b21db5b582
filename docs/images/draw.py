"""Redraws the manual's pictures: `python docs/images/draw.py`, or with some of their names.

`selection` runs a study, which takes minutes.
"""

import itertools
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import pgeda

HERE = Path(__file__).parent
SEEDS = range(30)  # Enough for steady quartiles.
EFFECTS_SHOWN = 6
BLUE = "#0072B2"
GREY = "#888888"


def search() -> Figure:
    """The README's first example: its progress over many seeds, and the effects that its own run prints."""
    readme = (HERE.parents[1] / "README.md").read_text("utf-8")
    example: dict = {}
    exec(re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[0], example)
    job = (example["reaction_yield"], example["space"], example["result"])

    figure, panels = pyplot.subplots(1, 2, figsize=(9, 2.7), layout="constrained")
    draw_progress(*job, panels[0])
    draw_effects(*job, panels[1])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def draw_progress(function: Callable, space: dict, result: pgeda.Result, axes: Axes) -> None:
    for label, algorithm, colour in [("pgeda", "auto", BLUE), ("random search", "random", GREY)]:
        options = {"space": space, "algorithm": algorithm, "max_evaluations": result.evaluations}
        runs = [pgeda.maximize(function, seed=seed, **options) for seed in SEEDS]
        best = pd.concat([run.archive["value"].cummax() for run in runs], axis=1).ffill()
        low, median, high = best.quantile([0.25, 0.5, 0.75], axis=1).to_numpy()
        axes.plot(best.index + 1, median, color=colour, label=label)
        axes.fill_between(best.index + 1, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set(title="The search on this example", xlabel="evaluations", ylabel="best yield so far")
    axes.legend(title=f"quartiles of {len(SEEDS)} seeds", loc="lower right", frameon=False)


def draw_effects(function: Callable, space: dict, result: pgeda.Result, axes: Axes) -> None:
    states = [getattr(option, "grid", option) for option in space.values()]
    values = np.array([function(dict(zip(space, point))) for point in itertools.product(*states)])
    whole = pgeda.ADF([list(space)], [values.reshape([len(each) for each in states])], names=list(space))
    results = {
        f"from {result.evaluations} evaluations": result,
        f"exact, from all {len(values):,}": pgeda.maximize(whole),
    }
    shares = pd.DataFrame(
        {label: dict(zip(run.effects["scope"].map(" × ".join), run.effects["share"])) for label, run in results.items()}
    )
    largest = shares.max(axis=1).nlargest(EFFECTS_SHOWN).index
    shares.loc[largest].plot.barh(ax=axes, color=[BLUE, GREY], width=0.75)
    axes.invert_yaxis()
    axes.set(title="Which settings matter", xlabel="share of the variance")
    axes.legend(loc="lower right", frameon=False)


def factorization() -> Figure:
    """The factorization of equation 16, as in verifying.md."""
    sixteen = pgeda.verify(pgeda.problems.loop(), [[0, 1], [1, 2], [2, 3, 0]])
    return pgeda.figures.factorization(sixteen).figure


def selection() -> Figure:
    """The share of correct groups under each selection, as in reproduction.md."""
    figures = pgeda.reproduce("selection").figures()
    draw = next(draw for caption, draw in figures.items() if "correct groups" in caption.lower())
    return draw(None).figure


if __name__ == "__main__":
    pictures = {picture.__name__: picture for picture in (search, factorization, selection)}
    for name in sys.argv[1:] or pictures:
        pictures[name]().savefig(HERE / f"{name}.png", dpi=130, bbox_inches="tight")
