"""A study on one worker and on two. Wall seconds, starting the workers included."""

import time

import pgeda

study = pgeda.Study(problems="trap:120", algorithms="lfda:12000", runs=200)
pgeda.maximize(pgeda.problems.trap(20), algorithm="lfda:100")
for workers in (1, 2):
    started = time.perf_counter()
    result = study.run(workers=workers)
    print(f"{workers} workers: {time.perf_counter() - started:.1f} s; failures {result.summary['failures'][0]}")
