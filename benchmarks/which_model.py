"""Which model should I use? The tables of docs/factor-graphs.md. Give the folder of the public tables to add them.

A table with the parts NAME.train.data and NAME.test.data is judged on the second, and any other on held-out fifths.
"""

import sys
from pathlib import Path

import timing  # isort: skip
import layout
import numpy as np
import pandas as pd

import pgeda

WHOLE_TABLES = ["asia.csv", "sachs.2005.discrete.txt", "insurance.csv", "alarm.csv"]
LEARNERS = {
    "Chow-Liu tree": lambda frame: pgeda.learn_bayesian_network(frame, max_parents=1),
    "Bayesian network": lambda frame: pgeda.learn_bayesian_network(frame, max_parents=None),
    "LEARN-FG": lambda frame: pgeda.learn_fg(frame, k=3, b=6),
    "factor graph, no network": lambda frame: pgeda.learn_factor_graph(frame, use_network=False),
    "factor graph": pgeda.learn_factor_graph,
}


def on_functions():
    runs = pgeda.reproduce("network-or-factor-graph", workers=1).runs
    runs["beta"] = runs["beta"].fillna(1.0)
    logs = runs.assign(kl=np.log(runs["kl"]))
    table = np.exp(logs.pivot_table("kl", ["problem", "beta", "size"], "model", sort=False))
    layout.header("problem", "rows", *table.columns)
    for (problem, beta, size), divergences in table.iterrows():
        name = problem.removesuffix(",seed={seed}")
        layout.row(f"`{name}`, beta {beta:g}", f"{size:,}", *map(layout.rounded, divergences))


def test_figure(learn, train, test):
    """The mean log-likelihood, with its error if it is estimated, and the time to learn."""
    model, seconds = timing.timed(lambda: learn(train))
    try:
        value, error, _ = pgeda.log_likelihood(model, test, estimate=True, seed=0)
    except pgeda.MixingError:
        return "no trustworthy ln Z", seconds
    return f"{value:.2f}" + (f" ± {error:.2f}" if error else ""), seconds


def table_row(path, figures):
    _, seconds = figures["factor graph"]
    layout.row(path.name.partition(".")[0], *(figures[name][0] for name in LEARNERS), layout.duration(seconds))


def on_tables(folder):
    layout.header("table", *LEARNERS, "its time")
    for path in (folder / name for name in WHOLE_TABLES):
        rows = pgeda.compare(pgeda.read_table(path), repeats=5, learners=LEARNERS).itertuples()
        table_row(path, {row.model: (f"{row.log_likelihood:.2f}", row.seconds) for row in rows})
    for path in sorted(folder.glob("*.train.data*")):
        parts = (pgeda.read_table(folder / path.name.replace("train", part)) for part in ("train", "test"))
        train, test = (part.astype(int).astype(pd.CategoricalDtype([0, 1])) for part in parts)
        table_row(path, {name: test_figure(learn, train, test) for name, learn in LEARNERS.items()})


if __name__ == "__main__":
    on_functions()
    for argument in sys.argv[1:]:
        on_tables(Path(argument))
