"""Learning beside pybnesian and pyAgrum. All start from the same DataFrame of categories, and pgeda scores all.

Usage: learning.py [FOLDER ...]. Folders add their alarm.csv and insurance.csv, and samples of their `.bif` networks.
"""

import sys
from functools import partial
from pathlib import Path

import timing  # isort: skip
import layout
import numpy as np
import pandas as pd
import pyagrum
import pybnesian
from scipy.stats import gmean

import pgeda
from pgeda import problems

CAP = 4  # On the parents.
TABU_SIZE = 100
TABU_DECREASES = 100  # pyAgrum's default of 2 hardly leaves a local optimum.
SAME_SCORE = 0.5


def pybnesian_arcs(frame, cap):
    options = {"score": "bic", "operators": ["arcs"], "max_indegree": cap or 0}
    return pybnesian.hc(frame, bn_type=pybnesian.DiscreteBNType(), **options).arcs()


def agrum_arcs(frame, cap, tabu=True):
    learner = pyagrum.BNLearner(frame)
    learner.setNumberOfThreads(1)
    if tabu:
        learner.useLocalSearchWithTabuList(TABU_SIZE, TABU_DECREASES)
    else:
        learner.useGreedyHillClimbing()
    learner.useScoreBIC()
    learner.useNoPrior()
    if cap:
        learner.setMaxIndegree(cap)
    return [(learner.nameFromId(parent), learner.nameFromId(child)) for parent, child in learner.learnDAG().arcs()]


def our_arcs(frame, cap):
    return list(pgeda.learn_bayesian_network(frame, cap).edges)


LEARNERS = {
    "pgeda": our_arcs,
    "pybnesian": pybnesian_arcs,
    "pyAgrum, greedy": partial(agrum_arcs, tabu=False),
    "pyAgrum, tabu": agrum_arcs,
}


def score_and_seconds(learn, frame, cap):
    arcs, seconds = timing.timed(partial(learn, frame, cap))
    if seconds < 1:
        seconds = timing.seconds(partial(learn, frame, cap), warm=False)
    return pgeda.network_score(arcs, frame), seconds


def networks(folders):
    tables = {f"{n} x {size:,}": pgeda.sample(problems.trap(n), size, 1) for n, size in [(120, 3000), (240, 7000)]}
    paths = [folder / name for folder in folders for name in ("alarm.csv", "insurance.csv")]
    tables |= {path.name: pgeda.read_table(path) for path in paths if path.exists()}
    tables = {name: frame.astype(str).astype("category") for name, frame in tables.items()}
    for learn in LEARNERS.values():
        for cap in (CAP, None):
            learn(tables["120 x 3,000"].iloc[:, :30], cap)

    layout.header("table", "parents", *LEARNERS, "lead over the fastest")
    for name, frame in tables.items():
        for cap in (CAP, None):
            scores, times = zip(*(score_and_seconds(learn, frame, cap) for learn in LEARNERS.values()))
            cells = [f"{score:,.0f} in {layout.duration(seconds)}" for score, seconds in zip(scores, times)]
            cells[0] = layout.bold(cells[0], scores[0] < max(scores) - SAME_SCORE)
            layout.row(name, cap or "any", *cells, layout.lead(times[0], min(times[1:])))


def known_networks(folders):
    layout.header("20,000 rows of", "BIC above the true network's, least", "most", "median time")
    for path in sorted(path for folder in folders for path in folder.glob("*.bif")):
        truth = pgeda.load_model(path)
        leads = []
        times = []
        for seed in range(3):
            frame = pgeda.sample(truth, 20_000, seed)
            score, seconds = score_and_seconds(our_arcs, frame, None)
            leads.append(round(score - pgeda.network_score(list(truth.edges), frame)))
            times.append(seconds)
        least = layout.bold(f"{min(leads):,}", min(leads) < 0)
        layout.row(path.stem, least, f"{max(leads):,}", layout.duration(np.median(times)))


def factor_graphs():
    rng = np.random.default_rng(100)
    chances = np.where(rng.random((2000, 1)) < 0.5, 0.3, 0.7)
    tables = {
        "trap-5, 200 x 10,000": pgeda.sample(problems.trap(200), 10_000, 1),
        "adjacent NK, 200 x 10,000": pgeda.sample(problems.nk(200, adjacent=True), 10_000, 1),
        "two clusters, 300 x 2,000": pd.DataFrame(rng.random((2000, 300)) < chances).add_prefix("x"),
    }
    layout.header("a factor graph from", "time")
    for name, frame in tables.items():
        layout.row(name, layout.duration(timing.seconds(partial(pgeda.learn_factor_graph, frame), 1)))
    grid = pgeda.sample(problems.ising(10, 100).scaled(0.5), 10_000, 100)
    seconds = timing.seconds(partial(pgeda.learn_fg, grid, k=2, b=6))
    layout.row("a 10x10 grid, 10,000 rows, by LEARN-FG", layout.duration(seconds))


def divergences(side, seed):
    f = problems.ising(side, seed).scaled(0.5)
    frame = pgeda.sample(f, 10_000, seed)
    theirs = pgeda.learn_bayesian_network(frame, required=agrum_arcs(frame, None), candidates=[], kicks=0)
    return [
        pgeda.kl(f, model) for model in (pgeda.learn_factor_graph(frame), pgeda.learn_bayesian_network(frame), theirs)
    ]


def grids():
    layout.header("grid", "factor graph", "network", "pyAgrum's tabu network")
    for side in (4, 5, 6):
        means = gmean([divergences(side, seed) for seed in range(100, 110)])
        layout.row(f"{side}x{side}", *map(layout.rounded, means))


if __name__ == "__main__":
    pyagrum.setNumberOfThreads(1)
    given = [Path(folder) for folder in sys.argv[1:]]
    networks(given)
    known_networks(given)
    factor_graphs()
    grids()
