"""The default search on the landscapes of a folder, beside the curves that are stored there for its peers.

Usage: real_functions.py FOLDER [peers] [budgets] [noise]

The stored TPE pays for points that it repeats, so TPE is also run here with those free.
"""

import importlib.util
import sys
from pathlib import Path

import timing  # isort: skip
import layout
import numpy as np
import optuna
import pandas as pd
from scipy.stats import gmean

import pgeda

FOLDER = Path(sys.argv[1])
FIRST_SEED = 500  # No constant was chosen on the seeds from 500 to 599...
HELD_OUT = ["trpb", "splice", "ligase", "spam", "folding"]  # ...or on these landscapes.
SEEDS_BY_BUDGET = {30: 20, 300: 5, 1000: 3}
PEERS = {
    "random_search": "random",
    "climber": "hill climber",
    "nevergrad": "Nevergrad",
    "optuna_tpe": "Optuna's TPE",
    "free_tpe": "TPE, repeats free",
    "optuna_gp": "Optuna's GP",
}
OUR_SEEDS = 20
TPE_SEEDS = 6
TRIALS_A_POINT = 3  # Ends a run of TPE that only repeats itself.

specification = importlib.util.spec_from_file_location("real_landscapes", FOLDER / "landscapes.py")
real = importlib.util.module_from_spec(specification)
sys.modules[specification.name] = real
specification.loader.exec_module(real)


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + count)


def free_tpe(function, sizes, budget, seed):
    values = {}

    def objective(trial):
        point = tuple(trial.suggest_categorical(f"x{index}", range(size)) for index, size in enumerate(sizes))
        if point not in values:
            values[point] = function(point)
        if len(values) == budget:
            trial.study.stop()
        return values[point]

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, TRIALS_A_POINT * budget)


def curves_and_seconds(search, count):
    """The mean curve on each landscape, and the CPU time of an evaluation, the function's own included."""
    curves, seconds = timing.timed(
        lambda: {name: real.mean_curve(search, name, seeds(count)) for name in real.BUILDERS}
    )
    return curves, seconds / (len(curves) * count * real.BUDGET)


def leads(curves, tpe_curves):
    """A row for each landscape and a column for each peer."""
    table = real.speed_ups(curves, FOLDER / "peers.npz").loc[list(curves)]
    table["free_tpe"] = [real.speed_up(curves[name], tpe_curves[name]) for name in curves]
    return table[list(PEERS)]


def beside_peers():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for name in real.BUILDERS:
        real.mean_curve(real.pgeda_default(), name, seeds(1))  # Loads the landscapes and the kernels.
    tpe_curves, tpe_seconds = curves_and_seconds(free_tpe, TPE_SEEDS)
    curves, seconds = curves_and_seconds(real.pgeda_default(), OUR_SEEDS)
    batch_curves, batch_seconds = curves_and_seconds(real.pgeda_default(batch=8), OUR_SEEDS)
    table = leads(curves, tpe_curves)
    rows = {
        "all thirteen": gmean(table),
        "the five held out": gmean(table.loc[HELD_OUT]),
        "all, with `batch=8`": gmean(leads(batch_curves, tpe_curves)),
        "the worst for each peer": table.min(),
    }
    layout.header("landscapes", *PEERS.values())
    for name, ratios in rows.items():
        layout.row(name, *(layout.lead(1, ratio) for ratio in ratios))
    layout.row("how many pgeda loses", *(table < 1).sum())
    layout.header("pgeda", "with `batch=8`", "TPE, repeats free")
    layout.row(*map(layout.duration, (seconds, batch_seconds, tpe_seconds)))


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


def under_noise(title, **options):
    """Five rounds of 96 noisy readings: the true value of the point returned, and the bias of `value`."""
    rows = []
    for seed in seeds(40):
        function, sizes, _ = real.disguised("saturating", seed)
        rng = np.random.default_rng(seed)

        def noisy(x, function=function, rng=rng):
            return function(x) + 0.05 * rng.normal()

        result = pgeda.maximize(noisy, 12, sizes, seed=seed, max_evaluations=480, **options)
        rows.append({"true": function(result.x), "bias": result.value - function(result.x)})
    layout.row(title, *(f"{mean:.3f}" for mean in pd.DataFrame(rows).mean()))


parts = sys.argv[2:] or ["peers", "budgets", "noise"]
if "peers" in parts:
    beside_peers()
if "budgets" in parts:
    layout.header("budget", "ahead of random search on", "least lead, in standard errors")
    for budget in SEEDS_BY_BUDGET:
        ahead = pd.Series({name: lead_over_random(name, budget) for name in [*real.BUILDERS, "wide sum"]})
        layout.row(f"{budget:,}", f"{(ahead > 0).sum()} of {len(ahead)}", f"{ahead.min():.1f}, on {ahead.idxmin()}")
if "noise" in parts:
    layout.header("under noise", "true value of the point returned", "`value` is too high by")
    under_noise("the default, with `batch=96`", batch=96)
    under_noise("`UMDA(96)`", algorithm="umda:96")
