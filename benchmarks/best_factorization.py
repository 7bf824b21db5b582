"""The best factorization against the merger: geometric means of the exact KL over instances, and CPU time.

python benchmarks/best_factorization.py [--instances 10] [--first-seed 0] [--max-clique 4] [--beta 1] [FAMILY ...]
"""

import argparse
import time

import timing  # noqa: F401 - holds the libraries to one thread  # isort: skip
import layout
from scipy.stats import gmean

import pgeda
from pgeda import problems

FAMILIES = {
    "ising-6": lambda seed: problems.ising(6, seed),
    "nk-30": lambda seed: problems.nk(30, seed=seed),
    "adjacent-nk-30": lambda seed: problems.nk(30, seed=seed, adjacent=True),
    "pm1-torus-5": lambda seed: problems.ising(5, seed, couplings="pm1", field=True, torus=True),
    "nk-30-k4": lambda seed: problems.nk(30, 4, seed),
}


def measure(f, max_clique, beta):
    started = time.process_time()
    best = pgeda.factorize(f, "best", max_clique, beta)
    seconds = time.process_time() - started
    return pgeda.verify(f, "merger", beta, max_clique).kl, pgeda.verify(f, best, beta).kl, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--instances", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--max-clique", type=int, default=4)
    parser.add_argument("--beta", type=float, default=1.0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.instances)

    pgeda.factorize(problems.ising(5), "best", 3)  # Compiling is not timed.
    layout.header("family", "merger's KL", "best KL", "ratio", "worst ratio", "longest")
    for name in options.families:
        runs = [measure(FAMILIES[name](seed), options.max_clique, options.beta) for seed in seeds]
        merger, best, seconds = zip(*runs)
        ratios = [ours / theirs for ours, theirs in zip(best, merger)]
        figures = [gmean(merger), gmean(best), gmean(ratios), max(ratios)]
        layout.row(f"`{name}`", *map(layout.rounded, figures), layout.duration(max(seconds)))


if __name__ == "__main__":
    main()
