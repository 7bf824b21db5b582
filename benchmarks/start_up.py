"""The first run of each main job, with an empty cache, and later runs. Median wall seconds.

Usage: start_up.py [CHECKOUT]. With a checkout of version 0.1.0, the two take turns.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parents[1]
FIRST_RUNS = 3
LATER_RUNS = 3  # After each first one.

BLACK_BOX = """
import pgeda

def trap(x):
    ones = x.reshape(-1, 5).sum(axis=1)
    return (4 - ones + 6 * (ones == 5)).sum()

pgeda.maximize(trap, n=50, target=50, seed=1)
"""
JOBS = {
    "`pgeda solve examples/committee.wcnf`": ["-m", "pgeda", "solve", HERE / "examples" / "committee.wcnf"],
    "`pgeda verify ising:4`": ["-m", "pgeda", "verify", "ising:4"],
    "`pgeda solve trap:20 --algorithm lfda`": ["-m", "pgeda", "solve", "trap:20", "--algorithm", "lfda", "--seed", 1],
    "`pgeda learn`, 25 x 1,000": ["-m", "pgeda", "learn", "table.csv"],
    "`pgeda compare ising:4 --beta 0.5`": ["-m", "pgeda", "compare", "ising:4", "--beta", 0.5],
    "`maximize` of a Python trap-5 50": ["-c", BLACK_BOX],
}


def seconds(arguments, checkout, folder, cache):
    environment = os.environ | {"PYTHONPATH": str(checkout), "NUMBA_CACHE_DIR": cache}
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def first_and_later(arguments, checkouts, folder):
    first = {checkout: [] for checkout in checkouts}
    later = {checkout: [] for checkout in checkouts}
    for checkout in checkouts * FIRST_RUNS:
        with tempfile.TemporaryDirectory() as cache:
            first[checkout].append(seconds(arguments, checkout, folder, cache))
            later[checkout] += [seconds(arguments, checkout, folder, cache) for _ in range(LATER_RUNS)]
    first_cells = [f"{statistics.median(times):.1f} s" for times in first.values()]
    later_cells = [f"{statistics.median(times):.2f} s" for times in later.values()]
    return first_cells + later_cells


def main(*others):
    checkouts = [HERE, *(Path(other).resolve() for other in others)]
    with tempfile.TemporaryDirectory() as folder:
        seconds(["-m", "pgeda", "sample", "ising:5", "--seed", 1, "-o", "table.csv"], HERE, folder, folder)
        titles = ["job", "first run", *["0.1.0"] * len(others), "later runs", *["0.1.0"] * len(others)]
        print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")
        for job, arguments in JOBS.items():
            print("|", " | ".join([job, *first_and_later(arguments, checkouts, folder)]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
