"""Stated constraints: known problems beside a hand-written CP-SAT model, and black boxes beside random search.

Usage: constraints.py [FOLDER OF THE LANDSCAPES]. Each known problem runs in a fresh process, imports included.
"""

import itertools
import math
import subprocess
import sys
import time
from functools import partial

import timing  # isort: skip
import layout
import numpy as np

SEEDS = range(700, 705)
TITLES = {
    "knapsack": "knapsack of 200",
    "assignment": "assignment of 20",
    "roster": "roster",
    "colouring": "impossible 3-colouring",
}
PEOPLE, DAYS, SHIFTS = 8, 14, 4  # Shift 0 is a day off, and shift 3 the night.


def with_pgeda(name, rng):
    import pgeda

    if name == "knapsack":
        values, weights = rng.integers(10, 100, (2, 200))
        f = pgeda.ADF([[item] for item in range(200)], [[0, value] for value in values])
        constraints = [pgeda.Linear(weights, upper=weights.sum() // 3)]
    elif name == "assignment":
        f = pgeda.ADF([[worker] for worker in range(20)], rng.integers(100, size=(20, 20)))
        constraints = [pgeda.AllDifferent()]
    elif name == "roster":
        cells = np.arange(PEOPLE * DAYS).reshape(PEOPLE, DAYS)
        f = pgeda.ADF(cells.reshape(-1, 1), rng.integers(10, size=(PEOPLE * DAYS, SHIFTS)))
        constraints = [pgeda.Count(shift, day, 1, 2) for day in cells.T for shift in range(1, SHIFTS)]
        constraints += [pgeda.Count(0, person, lower=4, upper=6) for person in cells]
        constraints += [pgeda.Count(3, person, upper=3) for person in cells]
        pairs = [pair for person in cells for pair in itertools.pairwise(person)]
        constraints.append(pgeda.ADF(pairs, [pgeda.Indicator([3, 1], -np.inf)] * len(pairs), SHIFTS))
    else:
        f = pgeda.ADF([], [], [3] * 120)
        constraints = [pgeda.AllDifferent(edge) for edge in edges(rng)]
    result = pgeda.maximize(f, constraints=constraints, seed=0)
    return result.value, result.proved


def edges(rng):
    return [pair for pair in itertools.combinations(range(120), 2) if rng.random() < 0.05]


def with_cp_sat(name, rng):
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()

    def choices(count, states):
        flags = np.array([[model.new_bool_var("") for _ in range(states)] for _ in range(count)])
        for own in flags:
            model.add_exactly_one(own)
        return flags

    if name == "knapsack":
        values, weights = rng.integers(10, 100, (2, 200))
        taken = np.array([model.new_bool_var("") for _ in values])
        model.add(taken @ weights <= weights.sum() // 3)
        model.maximize(taken @ values)
    elif name == "assignment":
        flags = choices(20, 20)
        for job in flags.T:
            model.add_exactly_one(job)
        model.maximize((flags * rng.integers(100, size=(20, 20))).sum())
    elif name == "roster":
        flags = choices(PEOPLE * DAYS, SHIFTS)
        model.maximize((flags * rng.integers(10, size=flags.shape)).sum())
        flags = flags.reshape(PEOPLE, DAYS, SHIFTS)
        for day, shift in itertools.product(range(DAYS), range(1, SHIFTS)):
            model.add_linear_constraint(flags[:, day, shift].sum(), 1, 2)
        for person in flags:
            model.add_linear_constraint(person[:, 0].sum(), 4, 6)
            model.add(person[:, 3].sum() <= 3)
            for today, tomorrow in itertools.pairwise(person):
                model.add_at_most_one(today[3], tomorrow[1])
    else:
        flags = choices(120, 3)
        for (first, second), colour in itertools.product(edges(rng), range(3)):
            model.add_at_most_one(flags[first, colour], flags[second, colour])
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.linearization_level = 2
    status = solver.solve(model)
    return -np.inf if status == cp_model.INFEASIBLE else solver.objective_value, status != cp_model.FEASIBLE


def known_problems():
    layout.header("known problem", "pgeda", "CP-SAT", "lead")
    for name, title in TITLES.items():
        answers = []
        medians = []
        for solver in ("with_pgeda", "with_cp_sat"):
            commands = [[sys.executable, __file__, "one", solver, name, str(seed)] for seed in SEEDS]
            runs = [timing.timed(partial(subprocess.check_output, command), time.perf_counter) for command in commands]
            answers.append([answer for answer, _ in runs])
            medians.append(np.median([seconds for _, seconds in runs]))
        assert answers[0] == answers[1], "the values differ"
        assert all(b"True" in answer for answer in answers[0]), "a value is not proved"
        layout.row(title, *map(layout.duration, medians), layout.lead(*medians))


def five_of_fifty():
    import pgeda

    counts = []
    for seed in range(700, 720):
        weights = np.random.default_rng(seed).normal(size=50)
        options = {"max_evaluations": 500, "target": np.sort(weights)[-5:].sum(), "seed": seed}
        result = pgeda.maximize(weights.__matmul__, 50, constraints=[pgeda.Count(1, lower=5, upper=5)], **options)
        counts.append(result.evaluations if result.stop_reason == "target" else np.inf)
    layout.row("exactly 5 of 50, linear: median evaluations to the optimum", f"{np.median(counts):.0f}", "")


def sonar(folder):
    sys.path.insert(0, folder)
    import landscapes

    import pgeda

    function = landscapes.BUILDERS["sonar"]().function
    ours = []
    theirs = {"uniform on the subsets": [], "uniform in size": []}
    for seed in range(700, 710):
        result = pgeda.maximize(function, 60, constraints=[pgeda.Count(1, upper=10)], max_evaluations=500, seed=seed)
        assert result.archive.iloc[:, :60].sum(axis=1).max() <= 10
        ours.append(result.value)
        rng = np.random.default_rng(seed)
        subsets = np.array([math.comb(60, size) for size in range(1, 11)], float)
        for values, chances in zip(theirs.values(), (subsets / subsets.sum(), None)):
            sizes = rng.choice(range(1, 11), 5000, p=chances)
            values.append(max(function((rng.permutation(60) < size).astype(int)) for size in sizes))
    best_random = max(np.mean(values) for values in theirs.values())
    cells = [f"{np.mean(ours):.3f} after 500", f"{best_random:.3f} after 5,000"]
    layout.row("at most 10 of sonar's features: mean best value", *cells)


if sys.argv[1:2] == ["one"]:
    solver, name, seed = sys.argv[2:]
    value, proved = globals()[solver](name, np.random.default_rng(int(seed)))
    print(round(value, 6), proved)
elif __name__ == "__main__":
    timing.keep_to_one_core()
    known_problems()
    layout.header("black box", "pgeda", "random feasible points")
    five_of_fifty()
    for argument in sys.argv[1:]:
        sonar(argument)
