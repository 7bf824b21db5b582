"""Learning with a fifth of the cells missing at random, beside pyAgrum. Give the folder of the .bif files.

pyAgrum's structure searches refuse missing cells, and hardly a row is whole. So its tabu search gets the table filled
with each column's commonest state, which did better than random states or a state of their own. Its EM then fits that
structure to the table as it is.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import timing  # isort: skip
import layout
import numpy as np
import pyagrum
from learning import agrum_arcs

import pgeda

ROWS = 2000
SEEDS = range(200, 203)
TEST_ROWS = 20_000
TEST_SEED = 199
MISSING_SHARE = 0.2
EM_STEPS = 3  # They start from the counts of the observed cells, and each takes seconds.


def plain_sample(truth, size, seed):
    """With the states renamed, since pyAgrum's files refuse names such as `<5`."""
    frame = pgeda.sample(truth, size, seed)
    return frame.apply(
        lambda column: column.cat.rename_categories([f"s{i}" for i in range(len(column.cat.categories))])
    )


def by_agrum(holed):
    structure = pyagrum.BayesNet()
    for name, column in holed.items():
        structure.add(pyagrum.LabelizedVariable(name, name, list(column.cat.categories)))
    structure.addArcs(agrum_arcs(holed.fillna(holed.mode().iloc[0]), None))
    learner = pyagrum.BNLearner(holed.astype(object).fillna("?"), structure, ["?"])
    learner.setNumberOfThreads(1)
    learner.useSmoothingPrior(0.5)
    learner.useEM(1e-4, 0.0)
    learner.EMsetMaxIter(EM_STEPS)
    network = learner.learnParameters(structure.dag())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.bifxml")
        pyagrum.saveBN(network, str(path))
        return pgeda.load_model(path)


def losses_and_seconds(path):
    """For each learner, the test log-likelihood of the true network less that of its model, and its time."""
    truth = pgeda.load_model(path)
    best = pgeda.log_likelihood(truth, pgeda.sample(truth, TEST_ROWS, TEST_SEED))
    test = plain_sample(truth, TEST_ROWS, TEST_SEED)
    for seed in SEEDS:
        whole = plain_sample(truth, ROWS, seed)
        holed = whole.mask(np.random.default_rng(seed).random(whole.shape) < MISSING_SHARE)
        jobs = [
            partial(pgeda.learn_bayesian_network, whole),
            partial(pgeda.learn_bayesian_network, holed),
            partial(pgeda.learn_factor_graph, holed),
            partial(by_agrum, holed),
        ]
        yield [
            (best - pgeda.log_likelihood(model, test, estimate=True, seed=seed).value, seconds)
            for model, seconds in map(timing.timed, jobs)
        ]


if __name__ == "__main__":
    pyagrum.setNumberOfThreads(1)
    layout.header("source", "network, no cell missing", "network", "factor graph", "pyAgrum")
    for name in ("alarm", "insurance", "child"):
        # The median also leaves out the run that loads the kernels.
        medians = np.median(list(losses_and_seconds(Path(sys.argv[1], f"{name}.bif"))), axis=0)
        cells = [f"{loss:.3f} in {layout.duration(seconds)}" for loss, seconds in medians]
        for column in (1, 2):
            cells[column] = layout.bold(cells[column], medians[column, 0] >= medians[-1, 0])
        layout.row(name, *cells)
