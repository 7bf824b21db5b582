"""Evaluations to the optimum of black boxes beside gomea: medians over disguised instances, through the same callable.

Usage: black_box.py [sums] [pbo] [fgeda]
"""

import sys
from functools import partial
from typing import NamedTuple

import timing  # isort: skip
import layout
import numpy as np
from landscapes import Counter, run_gomea, run_mn_fda, run_pgeda, structured, unstructured

FIRST_SEED = 100
NAMES = {"trap": "trap-5 {0}", "iso": "Iso {0}", "ising": "Ising {0}x{0}", "nk": "NK {0}"}
SIZES = {"trap": (50, 120, 240), "iso": (49, 121, 401), "ising": (10, 15), "nk": (50, 100)}
GOMEA_SETTINGS = {
    "invariant": {"filtered": True, "gene_invariant": True},
    "filtered": {"filtered": True, "base_population_size": 16},
    "default": {},
}
# By their definitions, these are sums of terms of at most five bits. A term of N-queens has a whole row, of ten.
LOW_ORDER_PBO = [1, 3, 4, 5, 6, 7, 19, 20, 21, 22, 24, 25]


class Medians(NamedTuple):
    evaluations: float
    value: float
    seconds: float

    @property
    def rank(self):
        """The less, the better."""
        return self.evaluations, -self.value

    def __str__(self):
        return f"{self.evaluations:,.0f}" if self.evaluations < np.inf else f"best {self.value:.4g}"


def medians(run, instances, budget):
    runs = []
    for seed, (function, n, optimum) in enumerate(instances, FIRST_SEED):
        counter = Counter(function, optimum, budget)
        _, seconds = timing.timed(partial(run, counter, n, seed))
        runs.append((counter.first_hit, counter.best, seconds))
    return Medians(*np.median(runs, axis=0))


def best_gomea(instances, budget):
    """The best of its settings on these very instances. A run is cut short once it cannot improve on that."""
    results = {}
    for name, settings in GOMEA_SETTINGS.items():
        results[name] = medians(partial(run_gomea, **settings), instances, budget)
        budget = int(min(budget, results[name].evaluations))
    return min(results.items(), key=lambda item: item[1].rank)


def marked(ours, theirs):
    is_ahead = ours.rank < theirs.rank and layout.CLEAR_LEAD * ours.evaluations <= theirs.evaluations
    return layout.bold(str(ours), not is_ahead)


def seeds(count):
    """An odd count makes each median the figure of one run."""
    return range(FIRST_SEED, FIRST_SEED + count)


def sums(budget=300_000):
    layout.header("exact sum", "pgeda", "time", "gomea", "time", "its setting")
    for family, sizes in SIZES.items():
        for size in sizes:
            instances = [structured(family, size, seed) for seed in seeds(9)]
            ours = medians(run_pgeda, instances, budget)
            setting, theirs = best_gomea(instances, budget)
            time = layout.bold(layout.duration(ours.seconds), theirs.seconds < layout.CLEAR_LEAD * ours.seconds)
            name = NAMES[family].format(size)
            layout.row(name, marked(ours, theirs), time, theirs, layout.duration(theirs.seconds), setting)


def pbo(budget=100_000):
    import ioh

    titles = {f"pbo{number}": f"PBO {number}, {name}" for number, name in ioh.problem.PBO.problems.items()}
    low_order = {key: titles.pop(key) for key in (f"pbo{number}" for number in LOW_ORDER_PBO)}
    others = {"hiff": "HIFF 64", "root_trap": "square root of trap-5 50"} | titles
    for kind, problems in [("low-order sum", low_order), ("no low-order sum", others)]:
        layout.header(kind, "pgeda", "gomea", "its setting")
        for key, title in problems.items():
            instances = [unstructured(key, seed) for seed in seeds(5)]
            ours = medians(run_pgeda, instances, budget)
            setting, theirs = best_gomea(instances, budget)
            layout.row(title, marked(ours, theirs), theirs, setting)


def fgeda(budget=100_000):
    runs = {name: partial(run_pgeda, algorithm=name.lower()) for name in ("FGEDA", "LFDA", "BOA")}
    runs["pateda's MN-FDA"] = run_mn_fda
    for run in runs.values():
        medians(run, [structured("trap", 30, 0)], 3000)
    layout.header("problem", *runs, "gomea")
    for family, size in [("trap", 50), ("iso", 49), ("ising", 7), ("nk", 50)]:
        instances = [structured(family, size, seed) for seed in seeds(5)]
        *ours, mn_fda = [medians(run, instances, budget) for run in runs.values()]
        peers = [mn_fda, best_gomea(instances, budget)[1]]
        best_peer = min(peers, key=lambda result: result.rank)
        cells = [f"{marked(result, best_peer)} ({layout.duration(result.seconds)})" for result in ours]
        cells += [f"{result} ({layout.duration(result.seconds)})" for result in peers]
        layout.row(NAMES[family].format(size), *cells)


if __name__ == "__main__":
    for run in (run_pgeda, run_gomea):
        medians(run, [structured("nk", 30, 0)], 10_000)
    parts = {part.__name__: part for part in (sums, pbo, fgeda)}
    for name in sys.argv[1:] or parts:
        parts[name]()
