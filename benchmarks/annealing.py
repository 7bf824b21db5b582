"""`maximize` beside dwave-samplers' annealer, at equal time, on max-cut, QUBO or pairwise binary UAI files.

Usage: annealing.py FILE ...

Both start from the model in memory, on one core, and the limit is by the wall clock. dwave's sweeps are scaled to fill
the time with each of its schedules, and the schedule with the best median counts.
"""

import itertools
import sys
import time
from functools import partial
from pathlib import Path

import timing  # isort: skip
import layout
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler
from inference import energy_of

import pgeda

SECONDS = (0.1, 0.5)
SEEDS = range(5)
READS = (1, 8, 64)
SHAPES = ("geometric", "linear")
SAME_VALUE = 1e-6


def medians(run):
    """The value and the seconds."""
    return np.median([timing.timed(partial(run, seed=seed), time.perf_counter) for seed in SEEDS], axis=0)


def anneal(model, reads, shape, sweeps, seed):
    options = {"num_reads": reads, "num_sweeps": sweeps, "beta_schedule_type": shape, "seed": seed}
    return -SimulatedAnnealingSampler().sample(model, **options).first.energy


def filling(run, seconds):
    """The sweeps that take so long, or up to a little longer, by the secant method."""
    sweeps = 10
    set_up = timing.seconds(partial(run, 1, 0), 1)
    while (used := timing.seconds(partial(run, sweeps, 0), 1, False)) < seconds and set_up < seconds:
        factor = (seconds - set_up) / max(used - set_up, 1e-4)
        sweeps = int(sweeps * min(factor, 10)) + 1
        if factor < 2:
            break
    return sweeps


def best_schedule(model, seconds):
    results = {}
    for reads, shape in itertools.product(READS, SHAPES):
        run = partial(anneal, model, reads, shape)
        sweeps = filling(run, seconds)
        results[f"{reads} x {layout.rounded(sweeps)}, {shape}"] = medians(partial(run, sweeps))
    return max(results.items(), key=lambda item: item[1][0])


def search(f, seconds, seed):
    return pgeda.maximize(f, seed=seed, max_seconds=seconds).value


timing.keep_to_one_core()
layout.header("file", "limit", "pgeda", "dwave-samplers", "its reads x sweeps")
for path in map(Path, sys.argv[1:]):
    f = pgeda.read_problem(path)
    model = energy_of(f)
    medians(partial(search, f, max(SECONDS)))  # A run that has to compile gets only part of the way.
    name = path.stem + (", a minimum" if f.file_value(1) < f.file_value(0) else "")
    for seconds in SECONDS:
        ours = medians(partial(search, f, seconds))
        schedule, theirs = best_schedule(model, seconds)
        cells = [f"{f.file_value(value):,.0f} in {used:.2f} s" for value, used in (ours, theirs)]
        layout.row(name, f"{seconds:g} s", layout.bold(cells[0], ours[0] < theirs[0] + SAME_VALUE), cells[1], schedule)
