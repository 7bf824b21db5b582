"""What the benchmarks share. Import it first: it holds every library to one thread."""

import os
import statistics
import time

for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[name] = "1"


def seconds(job, repeats=5, warm=True):
    """The median CPU time of a job."""
    if warm:
        job()
    times = []
    for _ in range(repeats):
        started = time.process_time()
        job()
        times.append(time.process_time() - started)
    return statistics.median(times)


def report(job, ours, peer, theirs, note=""):
    print(f"| {job} | {ours:.3g} s | {peer} {theirs:.3g} s | {theirs / ours:.1f}x | {note} |", flush=True)
