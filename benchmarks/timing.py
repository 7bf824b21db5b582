"""Clocks for the benchmarks. Import it first: it holds every library to one thread."""

import os
import statistics
import time

for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[name] = "1"


def timed(job, clock=time.process_time):
    """What a job returns, and its seconds."""
    started = clock()
    outcome = job()
    return outcome, clock() - started


def seconds(job, repeats=5, warm=True):
    """The median CPU time of a job."""
    if warm:
        job()
    return statistics.median(timed(job)[1] for _ in range(repeats))


def keep_to_one_core():
    """For limits by the wall clock, under which a child process would else get a core for nothing. Needs Linux."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
