"""The default search on black boxes beside gomea: medians over ten disguised instances, through the same callable."""

import sys
import time

import timing  # noqa: F401  # isort: skip
import numpy as np
from landscapes import Counter, run_gomea, run_pgeda, structured, unstructured

SEEDS = range(100, 110)
SIZES = {"trap": (50, 120, 240), "iso": (49, 121, 401), "ising": (10, 15), "nk": (50, 100)}


def medians(run, instances, budget):
    """Evaluations to the optimum, best value, and CPU seconds."""
    rows = []
    for seed, (function, n, optimum) in zip(SEEDS, instances):
        counter, started = Counter(function, optimum, budget), time.process_time()
        run(counter, n, seed)
        rows.append((counter.first_hit, counter.best, time.process_time() - started))
    return np.median(rows, axis=0)


if "unstructured" not in sys.argv:
    for name, size in [(family, size) for family, sizes in SIZES.items() for size in sizes]:
        instances = [structured(name, size, seed) for seed in SEEDS]
        results = [medians(run_pgeda, instances, 10**6)]
        if (name, size) not in [("iso", 121), ("iso", 401)]:  # gomea does not solve these in 10^6 evaluations.
            results.append(medians(run_gomea, instances, 10**6))
        print(f"| {name} {size} |", *(f"{hit:,.0f} | {seconds:.2f} s |" for hit, _, seconds in results), flush=True)
if "structured" not in sys.argv:
    for name in ["hiff", "leading_ones", "root_trap", *(f"pbo{number}" for number in range(1, 26))]:
        instances = [unstructured(name, seed) for seed in SEEDS]
        results = [medians(run, instances, 100_000) for run in (run_pgeda, run_gomea)]
        print(
            f"| {name} |",
            *(f"{hit:,.0f} |" if hit < np.inf else f"best {best:.4g} |" for hit, best, _ in results),
            flush=True,
        )
