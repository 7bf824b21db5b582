"""A study on one worker and on two, and a slow function on one thread and on eight. Wall seconds, all included."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import timing  # isort: skip
import layout

import pgeda

LANDSCAPE = pgeda.problems.nk(40)


def slow(x):
    time.sleep(0.02)
    return LANDSCAPE(x) ** 2


def study(workers):
    pgeda.Study(problems="trap:120", algorithms="lfda:12000", runs=200).run(workers=workers)


def search(threads):
    with ThreadPoolExecutor(threads) as pool:
        pgeda.maximize(slow, 40, seed=1, max_evaluations=500, executor=pool)


def wall(job, workers):
    return layout.duration(timing.timed(partial(job, workers), time.perf_counter)[1])


if __name__ == "__main__":
    pgeda.Study(problems="trap:20", algorithms="lfda:100", runs=2).run(workers=1)
    search(8)
    layout.header("job", "one worker", "several")
    layout.row("a study of 200 LFDA runs", wall(study, 1), f"{wall(study, 2)} on two processes")
    layout.row("500 evaluations of a function that waits 20 ms", wall(search, 1), f"{wall(search, 8)} on eight threads")
