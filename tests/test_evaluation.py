"""Calling the function: failures, executors, time limits, and what the archive and the history keep."""

import itertools
import math
import os
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from obvious import Counted

import pgeda
from pgeda import problems
from pgeda.search import optimize
from pgeda.search.archive import Capacity


def flaky(x):
    if x[0] and x[1]:
        raise RuntimeError("out of memory")
    return x.sum()


@pytest.mark.parametrize("threads", [0, 3])
def test_a_caught_exception_is_a_failure_and_is_reported_once(threads):
    with ThreadPoolExecutor(3) as pool, pytest.warns(pgeda.FailedEvaluationWarning, match="out of memory") as caught:
        options = {"algorithm": "umda:50", "seed": 1, "executor": pool if threads else None}
        result = pgeda.maximize(flaky, 8, catch=(RuntimeError,), **options)
    assert [warning.filename for warning in caught] == [__file__]
    assert result.value == 7
    assert result.failures == len(result.archive.query("x0 == 1 and x1 == 1")) > 1
    with pytest.raises(RuntimeError):
        pgeda.maximize(flaky, 8, catch=KeyError, algorithm="umda:50", seed=1)


@pytest.mark.parametrize("algorithm", ["auto", "lfda:500"])
def test_twenty_first_failures_stop_the_run(algorithm):
    with pytest.warns(pgeda.FailedEvaluationWarning) as caught:
        result = pgeda.minimize(lambda x: 1 / 0, 30, algorithm=algorithm, catch=ZeroDivisionError)
    assert (result.stop_reason, result.evaluations, result.value, result.x) == ("failed", 20, math.inf, None)
    assert "all its 20 evaluations failed" in str(caught[-1].message) and "ZeroDivisionError" in str(caught[-1].message)


@pytest.mark.filterwarnings("ignore::pgeda.FailedEvaluationWarning")
@pytest.mark.parametrize("seed", range(8))
def test_a_region_of_failures_does_not_end_the_default_search(seed):
    result = pgeda.maximize(lambda x: None if x[0] else x.sum(), 60, seed=seed, max_evaluations=60)
    assert result.stop_reason == "evaluations"


@pytest.mark.parametrize("wrapped", [lambda v: (v,), lambda v: [v], np.atleast_1d, np.atleast_2d, np.array, pd.Series])
def test_one_number_in_a_container_is_a_number(wrapped):
    assert pgeda.maximize(lambda x: wrapped(x.sum()), 4, seed=1).value == 4
    assert pgeda.maximize(lambda x: x.sum(axis=1, keepdims=True), 4, vectorized=True, seed=1).value == 4


@pytest.mark.parametrize("algorithm", ["auto", "umda:60"])
@pytest.mark.parametrize("batch", [None, 8])
def test_a_run_to_a_target_does_not_depend_on_timing(algorithm, batch):
    def slow(x):
        time.sleep(np.random.default_rng().random() * 3e-4)
        return x.sum()

    archives = []
    for threads in (1, 2, 9):
        counted = Counted(slow)
        with ThreadPoolExecutor(threads) as pool:
            result = pgeda.maximize(counted, 20, algorithm=algorithm, seed=1, target=17, executor=pool, batch=batch)
        assert result.evaluations == len(counted.points)
        archives.append(result.archive)
    assert archives[0].equals(archives[1]) and archives[0].equals(archives[2])


@pytest.fixture
def stuck():
    """A pool, and a function whose sixth call does not return until the test is over."""
    release = threading.Event()
    calls = itertools.count()
    with ThreadPoolExecutor(1) as pool:
        yield pool, lambda x: x.sum() if next(calls) < 5 else release.wait(60)
        release.set()


def test_the_time_limit_does_not_wait_for_an_executor(stuck):
    pool, function = stuck
    result = pgeda.maximize(function, 30, algorithm="umda:50", executor=pool, max_seconds=0.5)
    assert (result.stop_reason, result.evaluations) == ("time", 5)


def test_ctrl_c_does_not_wait_for_an_executor(stuck):
    pool, function = stuck

    def interrupting(x):
        if len(counted.points) == 6:
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        return function(x)

    counted = Counted(interrupting)
    result = pgeda.maximize(counted, 30, algorithm="umda:50", executor=pool)
    assert (result.stop_reason, result.evaluations) == ("interrupted", 5)


def test_an_executor_that_is_shut_down_ends_the_run(stuck):
    pool, function = stuck

    def shutting_down(x):
        if len(counted.points) == 6:
            threading.Timer(0.2, pool.shutdown, kwargs={"wait": False, "cancel_futures": True}).start()
        return function(x)

    counted = Counted(shutting_down)
    with pytest.raises(BrokenExecutor, match="shut down") as caught:
        pgeda.maximize(counted, 30, algorithm="umda:50", executor=pool, catch=RuntimeError)
    assert caught.value.result.evaluations == 5


def test_the_time_limit_interrupts_a_search_between_evaluations():
    def endless(sample, rng):
        while True:
            pgeda.Exact(problems.ising(3)).maximum  # noqa: B018

    result = pgeda.maximize(problems.onemax(9), algorithm=pgeda.EDA(20, learner=endless), max_seconds=0.2, seed=1)
    assert (result.stop_reason, result.evaluations) == ("time", 20)


def test_dask_really_repeats_a_point():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        result = pgeda.maximize(
            lambda x: np.random.default_rng().random(),
            1,
            algorithm="umda:9",
            max_evaluations=9,
            executor=client.get_executor(),
        )
    assert result.archive["value"].nunique() == 9


@pytest.mark.parametrize("sense", ["max", "min"])
@pytest.mark.parametrize("algorithm", ["auto", "lfda:200,local_search=hill(0.01)"])
def test_the_history_has_each_improvement_at_its_evaluation(algorithm, sense):
    f = problems.nk(25)
    counted = Counted(f)
    result = pgeda.maximize(counted, 25, algorithm=algorithm, seed=1, max_evaluations=900, sense=sense)
    best = (np.maximum if sense == "max" else np.minimum).accumulate(f(np.array(counted.points)))
    improving = np.flatnonzero(np.diff(best, prepend=np.inf))
    history = result.history
    assert history.query("event == 'improvement'")["evaluations"].tolist() == (improving + 1).tolist()
    assert history["best"].tolist() == best[history["evaluations"] - 1].tolist()
    assert history.query("event == 'generation'")["generation"].tolist() == list(range(result.generations + 1))
    drawn = pgeda.figures.convergence(result).lines[-1]
    assert drawn.get_xdata()[np.argmax(drawn.get_ydata() == result.value)] == improving[-1] + 1


def distinct_best(points, f, count):
    distinct = np.unique(np.array(points), axis=0)
    return np.sort(f(distinct))[::-1][:count].tolist()


def test_a_long_run_keeps_its_best_points_and_its_file_keeps_all(monkeypatch, tmp_path):
    monkeypatch.setattr(optimize, "FOR_BLACK_BOX", Capacity(entries=4000, best=30))
    f = problems.nk(20)
    for algorithm in ("auto", "umda:100"):
        counted = Counted(f)
        path = tmp_path / algorithm[:4]
        result = pgeda.maximize(counted, 20, algorithm=algorithm, seed=1, max_evaluations=900, checkpoint=path)
        assert result.top(30)["value"].tolist() == distinct_best(counted.points, f, 30)
        with pytest.warns(UserWarning, match="too long to keep"):
            assert len(result.archive) <= 230
        assert [counted.points[row] for row in result.archive.index] == [
            *map(tuple, result.archive.iloc[:, :20].values)
        ]
        assert len(path.read_text().splitlines()) == 1 + len(counted.points)
        assert algorithm != "auto" or len(set(counted.points)) >= len(counted.points) - 2


def test_a_known_function_keeps_its_hundred_best_points():
    f = problems.nk(200)
    points = []
    result = pgeda.maximize(
        f, algorithm="umda:2000,max_generations=25", seed=1, record={"": lambda generation: points.extend(generation.x)}
    )
    assert result.top(500)["value"].tolist() == distinct_best(points, f, 100)


def test_a_models_variable_may_be_named_like_a_column():
    result = pgeda.maximize(pgeda.ADF([[0]], [[0, 7]], names=["value"]))
    assert result.archive[["value_", "value"]].values.tolist() == [[1, 7]]
