"""Short runs of the named algorithms beside pateda's, set-up included, and how the time of a generation grows."""

import contextlib
import io
import resource
from functools import partial

import timing  # isort: skip
import layout
import numpy as np
from landscapes import table_lookup

import pgeda
from pgeda.problems import trap

with contextlib.redirect_stdout(io.StringIO()):
    from pateda.algorithms import discrete

GENERATIONS = 5  # No run finds the optimum so soon.


def our_run(function, n, algorithm):
    result = pgeda.maximize(function, n, algorithm=algorithm, seed=1)
    assert result.generations == GENERATIONS


def beside_pateda(name, n, size, share, ours, theirs):
    """Both select by truncation, replace all points but the best, and use the same score and cap on parents."""
    f = trap(n)
    lookup = table_lookup(f)
    algorithm = ours(size, pgeda.Truncation(share), replacement=pgeda.Elitist(), max_generations=GENERATIONS)
    compiled = timing.seconds(lambda: our_run(trap(n), None, algorithm))
    called = timing.seconds(lambda: our_run(lookup, n, algorithm))

    peer = partial(theirs, n, 2, lookup, selection_ratio=share, random_seed=1)
    peer(pop_size=50, n_gen=1).run()
    # pateda learns one model more than it samples. It is not charged for that generation.
    peer_seconds = timing.timed(lambda: peer(pop_size=size, n_gen=GENERATIONS).run())[1]
    peer_seconds *= GENERATIONS / (GENERATIONS + 1)

    cells = [layout.duration(peer_seconds)]
    for seconds in (called, compiled):
        cells += [layout.duration(seconds), layout.lead(seconds, peer_seconds)]
    layout.row(f"{name}, trap-5 {n}, N = {size:,}", *cells)


def generation_seconds(n, algorithm, generations):
    """The median within a run, after a small run of the same algorithm has loaded its kernels."""
    name = algorithm.partition(":")[0]
    pgeda.maximize(trap(50), algorithm=f"{name}:500,max_generations=3", seed=1)
    result = pgeda.maximize(trap(n), algorithm=f"{algorithm},max_generations={generations}", seed=1)
    return np.median(np.diff([row["seconds"] for row in result.rows]))


layout.header("five generations of", "pateda", "pgeda, same callable", "lead", "pgeda, given the ADF", "lead")
blocks = trap(200).scopes
cliques = np.array([[0, len(block), *block] for block in blocks])
beside_pateda("FDA", 200, 800, 0.3, partial(pgeda.FDA, factorization=blocks), partial(discrete.FDA, cliques=cliques))
beside_pateda("LFDA", 50, 3500, 0.3, partial(pgeda.LFDA, alpha=0.5), partial(discrete.LFDA, max_parents=4))
beside_pateda("BOA", 50, 3500, 0.5, partial(pgeda.BOA, max_parents=4), partial(discrete.BOA, max_parents=4))
for name, ours, theirs in [
    ("PBIL", pgeda.PBIL, discrete.PBIL),
    ("MIMIC", pgeda.MIMIC, discrete.MIMIC),
    ("Chow-Liu", pgeda.ChowLiuEDA, discrete.TreeEDA),
]:
    beside_pateda(name, 100, 2000, 0.5, ours, theirs)

layout.header("a generation of", "n", "N", "time")
for name, n, size, generations in [
    ("FDA", 200, 2000, 20),
    ("FDA", 10_000, 2000, 20),
    ("hBOA", 120, 5000, 20),
    ("ECGA", 100, 8000, 4),
]:
    seconds = generation_seconds(n, f"{name.lower()}:{size}", generations)
    layout.row(name, f"{n:,}", f"{size:,}", layout.duration(seconds))
seconds = generation_seconds(1000, "lfda:100000", 3)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
layout.row("LFDA", "1,000", "100,000", f"{layout.duration(seconds)}, in {peak:.2f} GB")
