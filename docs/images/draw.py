"""Redraws the manual's pictures: `python docs/images/draw.py search factorization selection`.

The last one runs a study, which takes minutes.
"""

import re
import sys
from pathlib import Path

import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure

import pgeda

HERE = Path(__file__).parent
SEEDS = range(30)  # Enough for steady quartiles.
EFFECTS_SHOWN = 5


def search() -> Figure:
    """The README's first example: its progress over many seeds, and the effects that its own run prints."""
    readme = (HERE.parents[1] / "README.md").read_text("utf-8")
    example: dict = {}
    exec(re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[0], example)
    function = example["reaction_yield"]
    options = {"space": example["space"], "max_evaluations": example["result"].evaluations}

    figure, (progress, effects) = pyplot.subplots(1, 2, figsize=(9, 2.7), width_ratios=[3, 2], layout="constrained")
    for label, algorithm, colour in [("pgeda", "auto", "#0072B2"), ("random search", "random", "#777777")]:
        runs = [pgeda.maximize(function, algorithm=algorithm, seed=seed, **options) for seed in SEEDS]
        best = pd.concat([run.archive["value"].cummax() for run in runs], axis=1).ffill()
        low, median, high = best.quantile([0.25, 0.5, 0.75], axis=1).to_numpy()
        progress.plot(best.index + 1, median, color=colour, label=label)
        progress.fill_between(best.index + 1, low, high, color=colour, alpha=0.15, linewidth=0)
    progress.set(title="It finds good settings early", xlabel="evaluations", ylabel="best yield so far")
    progress.legend(title=f"median and quartiles of {len(SEEDS)} seeds", loc="lower right", frameon=False)

    largest = example["result"].effects.head(EFFECTS_SHOWN)[::-1]
    effects.barh(largest["scope"].map(" × ".join), largest["share"], color="#0072B2")
    effects.set(title="and says which ones matter", xlabel="estimated share of the variance")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def factorization() -> Figure:
    """The factorization of equation 16, as in verifying.md."""
    sixteen = pgeda.verify(pgeda.problems.loop(), [[0, 1], [1, 2], [2, 3, 0]])
    return pgeda.figures.factorization(sixteen).figure


def selection() -> Figure:
    """The share of correct groups under each selection, as in reproduction.md."""
    figures = pgeda.reproduce("selection").figures()
    draw = next(draw for caption, draw in figures.items() if "correct" in caption)
    return draw(None).figure


if __name__ == "__main__":
    pictures = {picture.__name__: picture for picture in (search, factorization, selection)}
    for name in sys.argv[1:] or pictures:
        pictures[name]().savefig(HERE / f"{name}.png", dpi=130, bbox_inches="tight")
