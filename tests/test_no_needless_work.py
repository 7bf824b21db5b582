"""Shortcuts that save time: each gives the answer of the long way, and is taken."""

import math
import tracemalloc
from importlib import import_module

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from obvious import adfs, all_points, values
from scipy.special import softmax

import pgeda
from pgeda import ADF, Indicator, problems
from pgeda._core import pacing
from pgeda.inference.exact import buckets, elimination
from pgeda.inference.sampling.chains import ChainGroup
from pgeda.solvers import choice
from pgeda.solvers.annealing import Annealer, annealer
from pgeda.solvers.exact import Eliminator
from pgeda.solvers.outside.turns import Turns
from pgeda.solvers.progress import Solution

gibbs = import_module("pgeda.inference.sampling.gibbs")


@given(adfs(), st.sampled_from([1, 2, 6]), st.sampled_from([300, 2**25]), st.randoms())
def test_marginals_do_not_depend_on_the_blocks_or_the_calls(f, lanes, work, random):
    listed = values(f)
    assume(listed.max() > -np.inf)
    p = softmax(listed)
    points = all_points(f.cardinalities)
    scopes = [random.sample(range(f.n), random.randint(1, min(f.n, 4))) for _ in range(3)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(buckets, "_MOST_LANES", lanes)
        patch.setattr(pacing, "WORK_PER_CALL", work)
        exact = pgeda.Exact(f)
        assert exact.entropy == pytest.approx(-p[p > 0] @ np.log(p[p > 0]), abs=1e-9)
        assert exact.maximum.value == pytest.approx(listed.max())
        for scope, table in zip(scopes, exact.joint_marginals(scopes), strict=True):
            expected = np.zeros(f.cardinalities[scope])
            np.add.at(expected, tuple(points[:, scope].T), p)
            assert table == pytest.approx(expected, abs=1e-12)


def test_a_tie_among_huge_values_is_still_even():
    exact = pgeda.Exact(ADF([[0]], [[1e20, 1e20, 0.0]]))
    assert exact.marginals["x0"].tolist() == [0.5, 0.5, 0.0]
    assert exact.entropy == pytest.approx(math.log(2))


def test_joint_marginals_take_little_more_memory_than_themselves():
    exact = pgeda.Exact(problems.trap(15))
    exact.joint_marginals([[0]])
    tracemalloc.start()
    tables = exact.joint_marginals([range(15)] * 40)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * sum(table.nbytes for table in tables)


def test_a_group_with_a_variable_twice_is_refused():
    with pytest.raises(pgeda.InputError, match="group"):
        pgeda.Exact(problems.trap(5)).joint_marginals([[1, 1]])


def test_kl_takes_terms_apart_that_together_would_be_wide(monkeypatch):
    widths = []
    marginals = elimination.Elimination.marginals
    monkeypatch.setattr(
        elimination.Elimination, "marginals", lambda plan, v: widths.append(plan.tree.width) or marginals(plan, v)
    )
    uniform = problems.onemax(23).scaled(0)
    pairs = [(first, second) for first in range(23) for second in range(first)]
    q = ADF(pairs, [np.eye(2)] * len(pairs))
    by_ones = [math.comb(23, k) * math.exp(math.comb(k, 2) + math.comb(23 - k, 2)) for k in range(24)]
    assert pgeda.kl(uniform, q) == pytest.approx(math.log(sum(by_ones)) - len(pairs) / 2 - 23 * math.log(2))
    assert max(widths) < 22


def test_the_search_for_an_order_is_short_if_the_messages_cannot_fit(monkeypatch):
    asked = []
    best_tree = elimination.best_tree
    monkeypatch.setattr(elimination, "best_tree", lambda sets, *useful: asked.extend(useful) or best_tree(sets))
    pgeda.sample(problems.trap(10), 1, seed=1)
    assert asked == [2**32]


@pytest.mark.parametrize("f", [problems.nk(7), ADF([[0, 1], [1, 2]], [np.eye(3)] * 2)])
def test_gibbs_chains_run_once_and_a_repeat_gives_the_same(f, monkeypatch):
    settings = {"chains": 264, "sweeps": 600, "seed": 1, "burn_in": 20}
    with monkeypatch.context() as patch:
        patch.setattr(gibbs, "_MOST_SAMPLE_ENTRIES", 0)
        repeated = pgeda.gibbs(f, **settings)
        r_hat = repeated.r_hat
    run = pgeda.gibbs(f, **settings)
    monkeypatch.setattr(ChainGroup, "advance", None)
    assert run.r_hat.equals(r_hat)
    assert np.array_equal(run.points, repeated.points)
    assert np.array_equal(run.samples.xs(run.draws - 1, level="draw"), run.last)

    halves = (run.samples["x0"].to_numpy() == 0).reshape(2 * 264, -1)
    within = halves.var(axis=1).mean()
    length = halves.shape[1]
    of_first_state = math.sqrt((1 + halves.mean(axis=1).var(ddof=1) / within) * (length - 1) / length)
    assert of_first_state - 1e-12 <= r_hat["x0"] < of_first_state + 1e-3


def dense_qubo():
    return pgeda.from_qubo(np.random.default_rng(3).normal(size=(60, 60)))


def annealed(f, patience, **options):
    search = Annealer(f, np.random.default_rng(0))
    solution = Solution()
    list(choice.take_turns(f, lambda: search, patience, solution, may_eliminate=False, **options))
    return solution.value, search.work


def test_annealing_stops_when_its_runs_end_at_the_same_point():
    value, work = annealed(dense_qubo(), choice.Patience(4e8, 4e8), may_go_outside=False)
    early_value, early_work = annealed(dense_qubo(), choice.Patience(4e8, 4e8, True), may_go_outside=False)
    assert early_value == value
    assert early_work < 3e8 < work


def test_the_provers_lose_no_turn_by_an_early_stop_and_keep_their_order(monkeypatch):
    turns = []
    monkeypatch.setattr(Turns, "take_due", lambda _, work, solution: turns.append(("library", work)) or ())
    monkeypatch.setattr(Eliminator, "take_due", lambda _, work, solution: turns.append(("elimination", work)) or ())
    _, work = annealed(dense_qubo(), choice.Patience(1e9, 1e10, True))
    assert work < 3e8
    assert turns[-2:] == [("library", 1e9), ("elimination", 1e9)]


def test_a_narrow_function_under_a_count_is_eliminated():
    f = problems.nk(700, adjacent=True)
    assert pgeda.maximize(f, constraints=[pgeda.Count(1, upper=9)], seed=1, max_evaluations=5000).method == "exact"


def test_one_miss_keeps_runs_from_confirming_each_other():
    search = Annealer(dense_qubo(), np.random.default_rng(0))
    for _ in range(7):
        list(search.round())
    assert search.is_confirmed
    best, _ = search._ends[0]
    search._ends.append((best - 1, b""))
    assert not search.is_confirmed


def test_runs_that_tie_on_a_plateau_confirm_nothing():
    needle = ADF([range(60)], [Indicator([1] * 60)])
    search = Annealer(needle, np.random.default_rng(0))
    for _ in range(8):
        list(search.round())
    assert not search.is_confirmed


@pytest.mark.parametrize(("f", "runs_differ"), [(problems.nk(120, 6), True), (problems.onemax(100), False)])
def test_a_small_function_gets_further_moves_if_its_runs_differ(f, runs_differ, monkeypatch):
    opened = []
    monkeypatch.setattr(annealer, "_TRIAL_WORK", 0)
    monkeypatch.setattr(annealer, "_AGREEING_WORK", 0)
    monkeypatch.setattr(Annealer, "_open_further_kinds", lambda search: opened.append(search.work))
    search = Annealer(f, np.random.default_rng(0))
    for _ in range(3):
        list(search.round())
    assert bool(opened) == runs_differ
