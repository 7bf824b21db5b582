"""The default search on the landscapes of a folder, beside the curves that are stored there for its peers.

Usage: real_functions.py FOLDER [peers] [budgets] [noise]
"""

import importlib.util
import sys
import time
from pathlib import Path

import timing  # noqa: F401  # isort: skip
import numpy as np
import pandas as pd

import pgeda

FOLDER = Path(sys.argv[1])
FIRST_SEED = 500  # No constant was chosen on the seeds from 500 to 599...
HELD_OUT = ["trpb", "splice", "ligase", "spam", "folding"]  # ...or on these landscapes.
SEEDS_BY_BUDGET = {30: 20, 100: 10, 300: 6, 1000: 3, 3000: 3}

specification = importlib.util.spec_from_file_location("real_landscapes", FOLDER / "landscapes.py")
real = importlib.util.module_from_spec(specification)
sys.modules[specification.name] = real
specification.loader.exec_module(real)


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + count)


def beside_peers(batch):
    origins = []

    def search(function, sizes, budget, seed):
        result = pgeda.maximize(function, len(sizes), sizes, seed=seed, max_evaluations=budget, batch=batch)
        origins.extend(result.archive["origin"])

    started = time.process_time()
    curves = {name: real.mean_curve(search, name, seeds(20)) for name in real.BUILDERS}
    milliseconds = 1000 * (time.process_time() - started) / len(origins)
    table = real.speed_ups(curves, FOLDER / "peers.npz")
    table.loc["held out"] = np.exp(np.log(table.loc[HELD_OUT]).mean())
    print(table.round(2).to_string())
    print(f"batch={batch}: {milliseconds:.2f} ms an evaluation, {origins.count('model') / len(origins):.1%} model")


def landscape(name, seed):
    if name != "wide sum":
        return real.disguised(name, seed)
    effects = np.random.default_rng(seed).normal(size=(10, 64))
    return (lambda x: effects[np.arange(10), x].sum()), [64] * 10, float


def lead_over_random(name, budget):
    """Of the mean best score, in standard errors."""
    leads = []
    for seed in seeds(SEEDS_BY_BUDGET[budget]):
        function, sizes, score = landscape(name, seed)
        ours = pgeda.maximize(function, len(sizes), sizes, seed=seed, max_evaluations=budget).value
        theirs = max(map(function, np.random.default_rng(seed).integers(sizes, size=(budget, len(sizes)))))
        leads.append(score(np.array(ours)) - score(np.array(theirs)))
    return np.mean(leads) / max(pd.Series(leads).sem(), 1e-12)


def under_noise(algorithm, **options):
    """Five rounds of 96 noisy readings: the true value of the point returned, and the bias of `value`."""
    rows = []
    for seed in seeds(40):
        function, sizes, _ = real.disguised("saturating", seed)
        rng = np.random.default_rng(seed)

        def noisy(x, function=function, rng=rng):
            return function(x) + 0.05 * rng.normal()

        result = pgeda.maximize(noisy, 12, sizes, algorithm=algorithm, seed=seed, max_evaluations=480, **options)
        rows.append({"true": function(result.x), "bias": result.value - function(result.x)})
    print(algorithm, pd.DataFrame(rows).agg(["mean", "sem"]).round(3), sep="\n")


parts = sys.argv[2:] or ["peers", "budgets", "noise"]
if "peers" in parts:
    beside_peers(batch=None)
    beside_peers(batch=8)
if "budgets" in parts:
    for name in [*real.BUILDERS, "wide sum"]:
        print(name, {budget: round(float(lead_over_random(name, budget)), 1) for budget in SEEDS_BY_BUDGET}, flush=True)
if "noise" in parts:
    under_noise("auto", batch=96)
    under_noise("umda:96")
