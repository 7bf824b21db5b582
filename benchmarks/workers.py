"""A study on one worker and on two, and a slow function on one thread and on eight. Wall seconds, all included."""

import time
from concurrent.futures import ThreadPoolExecutor

import pgeda

study = pgeda.Study(problems="trap:120", algorithms="lfda:12000", runs=200)
pgeda.maximize(pgeda.problems.trap(20), algorithm="lfda:100")
for workers in (1, 2):
    started = time.perf_counter()
    result = study.run(workers=workers)
    print(f"{workers} workers: {time.perf_counter() - started:.1f} s; failures {result.summary['failures'][0]}")

landscape = pgeda.problems.nk(40)


def slow(x):
    time.sleep(0.02)
    return landscape(x) ** 2


pgeda.maximize(slow, 40, seed=0, max_evaluations=20)
for threads in (1, 8):
    with ThreadPoolExecutor(threads) as pool:
        started = time.perf_counter()
        pgeda.maximize(slow, 40, seed=1, max_evaluations=1000, executor=pool)
    print(f"{threads} threads: {time.perf_counter() - started:.2f} s")
