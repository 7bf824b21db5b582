"""Rows with missing cells: their likelihood, their draws, and learning from them."""

import math
from itertools import combinations

import numpy as np
import obvious
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgeda
from pgeda.inference import incomplete
from pgeda.inference.exact.elimination import TooWideError
from pgeda.inference.sampling.filling import redraw
from pgeda.learning.incomplete import any_learner, networks

pytestmark = pytest.mark.filterwarnings("ignore:many cells are missing")


def with_holes(frame, share, seed=0):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


def summed_by_hand(function, frame):
    points = np.array(obvious.all_points(function.cardinalities))
    probabilities = obvious.probabilities(function).ravel()
    agrees = [((points == row) | np.isnan(row)).all(axis=1) for row in frame.to_numpy(float)]
    with np.errstate(divide="ignore"):
        return np.log([probabilities[mask].sum() for mask in agrees])


@given(st.integers(0, 10**6), st.sampled_from([0.1, 0.5, 0.9]))
def test_the_likelihood_sums_over_missing_cells(seed, share):
    function = obvious.random_adf(seed, zeros=0.05)
    if pgeda.log_partition(function) == -math.inf:
        return
    whole = pgeda.sample(function, 30, seed)
    frame = with_holes(whole, share, seed)
    weights = np.random.default_rng(seed).integers(1, 5, 30)
    network = pgeda.learn_bayesian_network(
        whole, score="k2", states=dict(zip(function.names, function.variables.states))
    )
    for model in (function, network):
        expected = np.average(summed_by_hand(pgeda.as_adf(model), frame), weights=weights)
        assert pgeda.log_likelihood(model, frame, weights=weights) == pytest.approx(expected, abs=1e-9)


def test_a_long_clause_and_a_forbidden_row():
    function = pgeda.ADF([range(10), [0]], [pgeda.Indicator([1] * 10, 5.0), [-math.inf, 0]])
    frame = with_holes(pgeda.sample(function, 40, 1), 0.5)
    assert pgeda.log_likelihood(function, frame) == pytest.approx(summed_by_hand(function, frame).mean())
    frame.loc[0, "x0"] = 0
    assert pgeda.log_likelihood(function, frame) == -math.inf


def test_variables_without_an_observed_descendant_cost_nothing():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.integers(2, size=(50, 460))).add_prefix("x")
    arcs = [(f"x{cause}", f"x{child}") for child in range(60, 460) for cause in rng.choice(60, 3, replace=False)]
    network = pgeda.learn_bayesian_network(frame, required=arcs, candidates=[], kicks=0)
    row = pd.DataFrame(np.nan, [0], frame.columns).assign(x0=1)
    assert pgeda.log_likelihood(network, row) == pytest.approx(math.log(network.get_cpds("x0").values[1]))


def dense(n, spread):
    rng = np.random.default_rng(1)
    pairs = list(combinations(range(n), 2))
    return pgeda.ADF(pairs, rng.normal(0, spread, (len(pairs), 2, 2)))


def test_dear_rows_are_estimated(monkeypatch):
    function = dense(14, 0.4)
    frame = with_holes(pgeda.sample(function, 20, 1), 0.7)
    exact = pgeda.log_likelihood(function, frame)
    monkeypatch.setattr(incomplete, "_QUICK_ENTRIES", 64)
    monkeypatch.setattr(incomplete, "_QUICK_WIDTH", 4)
    assert pgeda.log_likelihood(function, frame) == pytest.approx(exact)
    estimate = pgeda.log_likelihood(function, frame, estimate=True, seed=1)
    assert abs(estimate.value - exact) < 3 * estimate.standard_error < 0.1


def test_a_row_that_is_too_wide_is_refused():
    function = dense(70, 0.01)
    row = pd.DataFrame(np.nan, [0], function.names).assign(x0=1)
    with pytest.raises(TooWideError, match="estimate=True"):
        pgeda.log_likelihood(function, row, log_z=0.0)


@pytest.mark.parametrize("seed", range(4))
def test_filled_cells_follow_the_conditional(seed):
    function = obvious.random_adf(seed)
    rows = np.zeros((4000, function.n), np.uint8)
    is_missing = np.ones(rows.shape, bool)
    is_missing[:, 2] = False
    redraw(function.terms, rows, is_missing, 30, np.random.default_rng(seed))
    assert obvious.fits(rows, obvious.probabilities(function.given({"x2": 0})), function.cardinalities)


def test_two_copies_of_a_column_change_together():
    function = pgeda.ADF([[0, 1], [0]], [[[0, -math.inf], [-math.inf, 0]], np.log([1, 3])])
    rows = np.zeros((2000, 2), np.uint8)
    redraw(function.terms, rows, np.ones(rows.shape, bool), 2, np.random.default_rng(1))
    assert rows.mean(axis=0) == pytest.approx([0.75, 0.75], abs=0.03)


@pytest.mark.parametrize(("learn", "loss"), [(pgeda.learn_bayesian_network, 0.15), (pgeda.learn_factor_graph, 0.3)])
def test_a_fifth_of_alarm_is_missing(data, learn, loss):
    truth = pgeda.load_model(data / "bif" / "alarm.bif")
    frame, test = pgeda.sample(truth, 5000, 11), pgeda.sample(truth, 10_000, 12)
    assert pgeda.log_likelihood(learn(with_holes(frame, 0.2)), test) > pgeda.log_likelihood(learn(frame), test) - loss


@pytest.mark.parametrize("seed", range(3))
def test_columns_that_are_only_missing_together_are_not_tied(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.choice(["yes", "no"], (2000, 2)), columns=["a", "b"])
    frame[rng.random(2000) < 0.4] = np.nan
    assert not pgeda.learn_bayesian_network(frame).edges
    assert not pgeda.as_adf(pgeda.learn_factor_graph(frame)).edges()


@pytest.mark.parametrize("learn", [pgeda.learn_bayesian_network, pgeda.learn_factor_graph])
def test_cells_that_are_missing_because_of_another_leave_no_bias(learn):
    truth = pgeda.ADF([[0, 1]], [np.log([[0.45, 0.05], [0.05, 0.45]])])
    frame = pgeda.sample(truth, 4000, 1).astype(float)
    frame.loc[(frame["x0"] == 1) & (np.arange(4000) % 10 < 8), "x1"] = np.nan
    assert frame["x1"].mean() < 0.3
    assert pgeda.marginals(learn(frame))["x1"][1] == pytest.approx(0.5, abs=0.03)


def weak_chain(seed):
    chain = pgeda.ADF([[i, i + 1] for i in range(11)], [np.eye(2) * 0.35] * 11)
    return chain, with_holes(pgeda.sample(chain, 2000, seed), 0.5, seed)


def test_the_bold_search_finds_weak_arcs_and_the_test_keeps_chance_out(monkeypatch):
    chain, frame = weak_chain(1)

    def accuracy():
        return pgeda.structure_accuracy(pgeda.learn_bayesian_network(frame), chain)

    usual = accuracy()
    assert usual.missed_edges <= 2 and usual.spurious_edges <= 1
    with monkeypatch.context() as patch:
        patch.setattr(networks, "_is_shown", lambda *_: True)
        assert accuracy().spurious_edges >= 3
    monkeypatch.setattr(networks, "_MOST_BOLDNESS", 1)
    assert accuracy().missed_edges >= 4


def test_later_rounds_restore_ties_that_the_network_lacks(monkeypatch):
    truth = pgeda.ADF([range(3)], [(np.indices([2] * 3).sum(axis=0) % 2) * 2.0])
    frame = with_holes(pgeda.sample(truth, 3000, 1), 0.2)
    assert pgeda.kl(truth, pgeda.learn_factor_graph(frame, [["x0", "x1", "x2"]])) < 0.015
    monkeypatch.setattr(any_learner, "_MOST_ROUNDS", 1)
    assert pgeda.kl(truth, pgeda.learn_factor_graph(frame, [["x0", "x1", "x2"]])) > 0.03


def test_rules_and_the_seed_hold_under_missing_cells():
    _, frame = weak_chain(2)
    rules = {"required": [("x0", "x7")], "forbidden": [("x3", "x4"), ("x4", "x3")]}
    network = pgeda.learn_bayesian_network(frame, 1, **rules)
    assert network.has_edge("x0", "x7") and not network.to_undirected().has_edge("x3", "x4")
    assert max(degree for _, degree in network.in_degree) == 1
    assert pgeda.kl(network, pgeda.learn_bayesian_network(frame[::-1], 1, **rules)) < 1e-12


def test_compare_takes_missing_cells_and_own_learners():
    frame = with_holes(pgeda.sample(pgeda.problems.ising(2), 600, 1), 0.2)
    learners = {
        "alone": "independent",
        "network": "network",
        "own": lambda rows: pgeda.learn_factor_graph(rows.iloc[:, ::-1]),
    }
    figures = pgeda.compare(frame, learners=learners).set_index("model")["log_likelihood"]
    assert figures["own"] == pytest.approx(figures["network"], abs=0.05)
    assert figures["network"] > figures["alone"] + 0.04


def test_what_needs_whole_rows_says_so():
    frame = pd.DataFrame({"x0": [0, 1, 1], "x1": [1, np.nan, 0]})
    for call in (pgeda.problems.onemax(2), pgeda.information_ranking):
        with pytest.raises(pgeda.InputError, match="column 'x1' at position 1"):
            call(frame)


@pytest.mark.parametrize("learn", [pgeda.learn_bayesian_network, pgeda.learn_factor_graph])
@pytest.mark.parametrize("agreement", [0.9, 0.62])
def test_a_column_that_is_mostly_missing_follows_its_observed_cells(learn, agreement):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(20_000, 10))).add_prefix("x")
    frame["b"] = np.where(rng.random(20_000) < agreement, frame["x0"], 1 - frame["x0"])
    frame["b"] = frame["b"].mask(rng.random(20_000) < 0.95)
    observed = frame["b"][frame["x0"] == 1].mean()
    assert pgeda.marginals(learn(frame), {"x0": 1})["b"][1] == pytest.approx(observed, abs=0.03)
