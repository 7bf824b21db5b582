"""Tuning a made-up model, beside Optuna's default: ordered variables, log ranges and three kinds of failing trials."""

import math
import warnings
from functools import partial

import timing  # noqa: F401  # isort: skip
import layout
import numpy as np
import optuna

import pgeda

SEEDS = range(500, 518)
BUDGETS = [25, 50, 100, 200]
SOLVERS = ["sgd", "adam", "rms", "lion"]
ACTIVATIONS = ["relu", "tanh", "gelu"]
SIZES = ["XS", "S", "M", "L", "XL"]
SPACE = {
    "solver": SOLVERS,
    "activation": ACTIVATIONS,
    "bias": [False, True],
    "layers": range(1, 65),
    "size": pgeda.Ordered(SIZES),
    "rate": pgeda.Real(1e-5, 1e-1, log=True),
    "decay": pgeda.Real(1e-6, 1e-1, log=True),
    "dropout": pgeda.Real(0, 0.7),
}


def fails(point, seed):
    """A limit on memory and rate, a conjunction, or one trial in eight with no cause."""
    if seed % 3 == 0:
        return point["rate"] > 0.03 or point["layers"] * (SIZES.index(point["size"]) + 1) > 240
    if seed % 3 == 1:
        return point["solver"] == "sgd" and point["rate"] > 0.003
    return hash((round(math.log(point["rate"]), 3), point["layers"])) % 8 == 0


def instance(seed):
    """A loss that is 0 at its minimum. The best rate depends on the solver and the depth."""
    rng = np.random.default_rng(seed)
    rate, layers, decay, dropout = rng.uniform([-4.3, 4, -5, 0.05], [-1.8, 50, -2, 0.5])
    size = rng.integers(len(SIZES))
    rate_shifts = dict(zip(SOLVERS, 0.5 * rng.normal(size=4)))
    solver_costs = 0.3 * rng.normal(size=4)
    activation_costs = 0.15 * rng.normal(size=3)

    def loss(point):
        if fails(point, seed):
            return math.nan
        depth = math.log(point["layers"] / layers)
        total = 0.4 * (math.log10(point["rate"]) - rate - rate_shifts[point["solver"]] + 0.3 * depth) ** 2
        total += 0.5 * depth**2 + 0.05 * (math.log10(point["decay"]) - decay) ** 2
        total += 3 * (point["dropout"] - dropout) ** 2 + 0.1 * abs(SIZES.index(point["size"]) - size)
        total += solver_costs[SOLVERS.index(point["solver"])] - solver_costs.min()
        total += activation_costs[ACTIVATIONS.index(point["activation"])] - activation_costs.min()
        total += 0.1 * point["bias"]
        return math.log1p(total) if seed % 2 else total

    return loss


def run_pgeda(seed):
    return pgeda.minimize(instance(seed), space=SPACE, seed=seed, max_evaluations=BUDGETS[-1]).archive["value"]


def suggested(trial):
    return {
        "solver": trial.suggest_categorical("solver", SOLVERS),
        "activation": trial.suggest_categorical("activation", ACTIVATIONS),
        "bias": trial.suggest_categorical("bias", [False, True]),
        "layers": trial.suggest_int("layers", 1, 64),
        "size": SIZES[trial.suggest_int("size", 0, len(SIZES) - 1)],
        "rate": trial.suggest_float("rate", 1e-5, 1e-1, log=True),
        "decay": trial.suggest_float("decay", 1e-6, 1e-1, log=True),
        "dropout": trial.suggest_float("dropout", 0, 0.7),
    }


def run_optuna(seed, failure):
    """TPE learns nothing from a trial that gives NaN, and avoids those that give infinity."""
    loss = instance(seed)

    def objective(trial):
        value = loss(suggested(trial))
        return failure if math.isnan(value) else value

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, BUDGETS[-1])
    return [trial.value for trial in study.trials]


RUNS = {
    "pgeda": run_pgeda,
    "Optuna's TPE, a failure as NaN": partial(run_optuna, failure=math.nan),
    "Optuna's TPE, a failure as infinity": partial(run_optuna, failure=math.inf),
}
warnings.simplefilter("ignore", pgeda.FailedEvaluationWarning)
optuna.logging.set_verbosity(optuna.logging.CRITICAL)
layout.header("evaluations", *BUDGETS)
for name, run in RUNS.items():
    bests = np.fmin.accumulate(np.array([run(seed) for seed in SEEDS], float), axis=1)
    geometric_means = np.exp(np.log(bests[:, np.array(BUDGETS) - 1]).mean(axis=0))
    layout.row(name, *map(layout.rounded, geometric_means))
