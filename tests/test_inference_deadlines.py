"""Long work is cut into short calls: each may be interrupted, and the cuts change no result."""

from concurrent.futures import CancelledError
from threading import Event

import numpy as np
import pytest
from obvious import random_adf

import pgeda
from pgeda import problems
from pgeda._core import pacing
from pgeda._core.deadline import OutOfTime, time_limit
from pgeda._core.streams import random_stream
from pgeda.inference.exact import least_fill, passes
from pgeda.inference.exact.graphs import Hypergraph, graph_of
from pgeda.inference.sampling import ancestral
from pgeda.inference.sampling.chains import dispersed
from pgeda.inference.sampling.set_moves import set_moves
from pgeda.inference.sampling.updates import Updates, term_blocks
from pgeda.theory.factorization import fitting_population, junction_tree, merger
from pgeda.theory.verification import project

LITTLE_WORK = 2000
GRID = problems.ising(11, field=True)  # Its widest buckets have several blocks.
NK = problems.nk(60)
MIXED = random_adf(1, n=30, terms=30, states=15, order=2)
ZEROS = random_adf(3, n=12, terms=24, zeros=0.05)


def greedy_order():
    graph = graph_of(Hypergraph(NK.cardinalities, NK.terms.scope_start, NK.terms.scope))
    return least_fill.least_fill_order(graph, np.random.default_rng(0).random(NK.n))


def swept(function, chains, blocks=()):
    rng = np.random.default_rng(0)
    points = dispersed(function, chains, rng)
    Updates(function.terms, np.full(function.n, -1), blocks).run(points, 1.0, 3, random_stream(rng))
    return points


def drawn_from_network():
    network, _ = project(pgeda.Exact(MIXED), pgeda.factorize(MIXED))
    return ancestral.draw(network, 5001, np.random.default_rng(0))


WORK = {
    "order": greedy_order,
    "ln Z": lambda: pgeda.Exact(GRID).log_partition,
    "maximum": lambda: pgeda.Exact(GRID).maximum,
    "marginals": lambda: pgeda.Exact(GRID).marginals,
    "entropy": lambda: pgeda.Exact(GRID).entropy,
    "cumulants": lambda: pgeda.Exact(GRID).cumulants,
    "exact draws": lambda: pgeda.Exact(MIXED).draw(1500, np.random.default_rng(0)),
    "ancestral draws": drawn_from_network,
    "bit sweeps": lambda: swept(NK, 40),
    "sweeps of few chains": lambda: swept(NK, 3),
    "table sweeps": lambda: swept(MIXED, 40),
    "estimate on bits": lambda: pgeda.estimate_log_partition(problems.ising(5), 64, 20, seed=1, max_width=2),
    "estimate on tables": lambda: pgeda.estimate_log_partition(ZEROS, 64, 20, seed=1, max_width=1),
    "block sweeps": lambda: swept(NK, 40, term_blocks(NK, range(NK.n))),
}


@pytest.mark.parametrize("name", WORK)
def test_cutting_work_finer_changes_no_result(name, monkeypatch):
    whole = WORK[name]()
    monkeypatch.setattr(pacing, "WORK_PER_CALL", LITTLE_WORK)
    np.testing.assert_equal(WORK[name](), whole)


def recorded_calls(monkeypatch, module, name):
    calls = []
    kernel = getattr(module, name)

    def recording(*arguments):
        calls.append(arguments)
        return kernel(*arguments)

    monkeypatch.setattr(module, name, recording)
    return calls


def test_one_large_bucket_takes_several_calls(monkeypatch):
    monkeypatch.setattr(pacing, "WORK_PER_CALL", LITTLE_WORK)
    calls = recorded_calls(monkeypatch, passes, "pass_maxima")
    assert pgeda.Exact(problems.trap(14, 14)).maximum.value == 14
    assert sum(layout.steps["bucket"].tolist() == [0] for layout, *_ in calls) > 10


def test_the_greedy_order_is_resumed(monkeypatch):
    monkeypatch.setattr(pacing, "WORK_PER_CALL", LITTLE_WORK)
    calls = recorded_calls(monkeypatch, least_fill, "_eliminate")
    greedy_order()
    assert len(calls) > 10


def test_each_routine_stops_when_the_time_is_up():
    rng = np.random.default_rng(0)
    exact = pgeda.Exact(NK)
    network, _ = project(exact, pgeda.factorize(NK))
    free = np.full(NK.n, -1)
    by_bits = Updates(NK.terms, free)
    by_blocks = Updates(NK.terms, free, [(0, 1)])
    by_sets = set_moves(NK.terms, free, rng)[0]
    points = dispersed(NK, 16, rng)
    routines = [
        lambda: exact.maximum,
        lambda: exact.log_partition,
        lambda: exact.cumulants,
        lambda: exact.draw(1, rng),
        lambda: ancestral.draw(network, 1, rng),
        lambda: term_blocks(NK, range(NK.n)),
        lambda: Updates(NK.terms, free),
        lambda: by_bits.run(points, 1.0, 1, random_stream(rng)),
        lambda: by_bits.run(points[:, :1].copy(), 1.0, 1, random_stream(rng)),
        lambda: by_blocks.run(points, 1.0, 1, random_stream(rng)),
        lambda: pgeda.estimate_log_partition(NK, max_width=2),
        lambda: by_sets.draw(points, 1.0, random_stream(rng)),
        lambda: set_moves(NK.terms, free, rng),
        lambda: junction_tree(NK),
        lambda: merger(NK, 4),
        lambda: fitting_population(NK, 100),
    ]
    for routine in routines:
        with time_limit(-1), pytest.raises(OutOfTime):
            routine()


def test_the_threads_of_a_gibbs_run_keep_the_time_limit():
    run = pgeda.GibbsRun(NK, chains=600, sweeps=10, seed=1, threads=2)
    with time_limit(-1), pytest.raises(OutOfTime):
        run.points  # noqa: B018 - runs the chains
    assert run.points.shape == (NK.n, 600)


def test_an_interrupted_map_stops_its_other_threads():
    both_run = Event()
    stopped = Event()

    def work(item):
        if item == 0:
            both_run.wait()
            raise KeyboardInterrupt
        both_run.set()
        try:
            for _ in range(60_000):
                pacing.check_interruption()
                stopped.wait(0.001)
        except CancelledError:
            stopped.set()

    with pytest.raises(KeyboardInterrupt):
        pacing.map_in_threads(work, range(2), threads=2)
    assert stopped.is_set()
