"""Which model should I use? The tables of docs/factor-graphs.md. Give the folder of the public tables to add them.

A table with the parts NAME.train.data and NAME.test.data is judged on the second, and any other on held-out fifths.
"""

import sys
import time
from pathlib import Path

import timing  # noqa: F401  # isort: skip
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
    print(table.reset_index().to_markdown(index=False, floatfmt=".2g"), end="\n\n")


def test_figure(learn, train, test):
    """The mean log-likelihood, with its error, the reverse run's figure from the rows, and the time to learn."""
    started = time.process_time()
    model = learn(train)
    seconds = time.process_time() - started
    try:
        value, error, reverse = pgeda.log_likelihood(model, test, estimate=True, seed=0)
    except pgeda.MixingError:
        return "no trustworthy ln Z"
    estimate = f" ± {error:.2f}, reverse {reverse:.2f}" if error else ""
    return f"{value:.3f}{estimate} ({seconds:.1f} s)"


def on_tables(folder):
    rows = {}
    for name in WHOLE_TABLES:
        table = pgeda.compare(pgeda.read_table(folder / name), repeats=5, learners=LEARNERS)
        rows[name] = {row.model: f"{row.log_likelihood:.3f} ({row.seconds:.1f} s)" for row in table.itertuples()}
    for path in sorted(folder.glob("*.train.data*")):
        parts = (pgeda.read_table(folder / path.name.replace("train", part)) for part in ("train", "test"))
        train, test = (part.astype(int).astype(pd.CategoricalDtype([0, 1])) for part in parts)
        rows[path.name] = {label: test_figure(learn, train, test) for label, learn in LEARNERS.items()}
    print(pd.DataFrame(rows).T.to_markdown())


if __name__ == "__main__":
    on_functions()
    for argument in sys.argv[1:]:
        on_tables(Path(argument))
