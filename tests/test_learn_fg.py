"""The search for Markov blankets, the scaling of factors to counts, and LEARN-FG with pooled factors."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from obvious import adfs, all_points, probabilities

import pgeda
from pgeda import ADF, problems
from pgeda._core import pacing
from pgeda._core.deadline import OutOfTime, time_limit
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs import pooled
from pgeda.learning.factor_graphs.cliques import blanket_graph, covering_cliques
from pgeda.learning.factor_graphs.markov_blankets import markov_blankets
from pgeda.learning.factor_graphs.pooled import pooled_learn_fg
from pgeda.learning.factor_graphs.scaling import scaled_to_counts

SEEDS = st.integers(0, 9999)


def drawn(f, size, seed=1):
    return Sample.of_frame(pgeda.sample(f, size, seed=seed), dict(zip(f.names, f.variables.states)))


def random_tables(scopes, sizes, seed, spread=1.0):
    rng = np.random.default_rng(seed)
    return ADF(scopes, [spread * rng.normal(size=[sizes[member] for member in scope]) for scope in scopes], sizes)


def mixed_sample(seed, is_weighted):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, 7).tolist()
    scopes = [rng.choice(7, 3, replace=False).tolist() for _ in range(4)]
    sample = drawn(random_tables(scopes, sizes, seed), 600, seed)
    return Sample.selected(sample.variables, sample.points, rng.random(600)) if is_weighted else sample


def counts_of(sample, scope):
    counts = np.zeros(sample.variables.cardinalities[list(scope)])
    np.add.at(counts, tuple(sample.points[list(scope)]), 1 if sample.weights is None else sample.weights)
    return counts * sample.effective_share


def bic(sample, variable, blanket, alpha):
    counts = counts_of(sample, [variable, *blanket])
    totals = np.broadcast_to(counts.sum(axis=0), counts.shape)
    occurs = counts > 0
    parameters = counts.size - counts[0].size
    return counts[occurs] @ np.log(counts[occurs] / totals[occurs]) - alpha * math.log(counts.sum()) * parameters


@given(SEEDS, st.booleans(), st.integers(0, 4))
def test_no_move_and_no_offer_improves_a_blanket(seed, is_weighted, most):
    sample = mixed_sample(seed, is_weighted)
    blankets = markov_blankets(sample, most, 0.1)
    for variable, blanket in enumerate(map(set, blankets)):
        assert len(blanket) <= most
        assert variable not in blanket
        starts = [blanket, *(blanket - {member} for member in blanket)]
        starts += [{other, *own} - {variable} for other, own in enumerate(blankets) if variable in own]
        rivals = [start | {extra} for start in starts for extra in range(7) if extra != variable] + starts
        best = max(bic(sample, variable, rival, 0.1) for rival in rivals if len(rival) <= most)
        assert bic(sample, variable, blanket, 0.1) >= best - 1e-6


@given(SEEDS, st.booleans())
def test_each_member_that_stays_pays_the_toll(seed, is_weighted):
    sample = mixed_sample(seed, is_weighted)
    free = markov_blankets(sample, 4, 0.1)
    for variable, blanket in enumerate(map(set, markov_blankets(sample, 4, 0.1, toll=5))):
        assert blanket <= set(free[variable])
        score = bic(sample, variable, blanket, 0.1)
        assert all(score - bic(sample, variable, blanket - {member}, 0.1) > 5 - 1e-6 for member in blanket)
        dropped = len(free[variable]) - len(blanket)
        assert bic(sample, variable, free[variable], 0.1) - score < 5 * dropped + 1e-6


def test_a_blanket_keeps_to_the_limit_on_its_table():
    sample = drawn(random_tables([[0, 1, 2, 3]], [3] * 4, 1), 2000)
    assert {len(blanket) for blanket in markov_blankets(sample, 3, 0.0, most_entries=27)} == {2}


@given(SEEDS, st.integers(2, 5))
def test_cliques_cover_the_graph(seed, most):
    rng = np.random.default_rng(seed)
    pairs = [pair for pair in itertools.combinations(range(9), 2) if rng.random() < 0.5]
    cliques = covering_cliques(blanket_graph([()] * 10, pairs), [2] * 10, most)
    assert {pair for clique in cliques for pair in itertools.combinations(clique, 2)} == set(pairs)
    assert {member for clique in cliques for member in clique} == set(range(10))
    assert max(map(len, cliques)) <= most


def scaled(f, sample, passes, prior):
    return ADF.from_terms(f.variables, scaled_to_counts(f.terms, sample, np.full(len(f.scopes), prior), passes))


@given(SEEDS, st.booleans())
def test_a_step_is_the_ratio_of_observed_to_expected_counts(seed, is_weighted):
    sample = mixed_sample(seed, is_weighted)
    sizes = sample.variables.cardinalities
    f = random_tables([[0, 1], [2, 1, 3], [3, 0], [4]], sizes, seed)
    weights = sample.effective_share * (sample.weights if is_weighted else np.ones(len(sample)))
    tables = [table.copy() for table in f.tables]
    for scope, table in list(zip(f.scopes, tables)) * 2:
        present = ADF(f.scopes, tables, sizes)
        odds = np.empty((*table.shape, len(sample)))
        for states in np.ndindex(table.shape):
            x = sample.x
            x[:, scope] = states
            odds[states] = np.exp(present(x))
        expected = odds / odds.reshape(-1, len(sample)).sum(axis=0) @ weights
        table += np.log((counts_of(sample, scope) + 0.3) / (expected + 0.3))
    np.testing.assert_allclose(scaled(f, sample, 2, 0.3).terms.values, np.concatenate(tables, axis=None), atol=1e-9)


def test_one_pass_over_a_junction_tree_matches_the_marginals():
    f = random_tables([[0, 1, 2], [1, 2, 3], [3, 4]], [2, 3, 2, 3, 2], 1, 0.5)
    sample = drawn(f, 3000)
    joint = probabilities(scaled(f.scaled(0), sample, 1, 1e-9)).reshape(f.cardinalities)
    for scope in f.scopes:
        others = tuple(set(range(f.n)) - set(scope))
        np.testing.assert_allclose(joint.sum(others), counts_of(sample, scope) / 3000, atol=1e-8)


@given(adfs(zeros=0), SEEDS)
def test_it_is_exact_on_a_distribution(f, seed):
    base = np.random.default_rng(seed).integers(f.cardinalities)
    model = pgeda.learn_fg(f, k=f.n, b=f.n, base=base)
    assert pgeda.kl(f, model) < 1e-9


def test_a_distribution_may_be_large_and_k_still_holds():
    grid = problems.ising(7)
    assert pgeda.as_adf(pgeda.learn_fg(grid.boltzmann(), 2, 6)).edges() == grid.edges()
    assert max(len(factor.variables) for factor in pgeda.learn_fg(problems.nk(8), 2, 6).factors) == 2


def test_with_epsilon_it_is_the_printed_form():
    frame = pgeda.sample(problems.ising(3), 500, seed=1)
    printed = pgeda.LearnFG(frame, 2, 3, 0.1).model
    for model in (pgeda.learn_fg(frame, 2, 3, 0.1), pgeda.learn_fg(frame, 2, 3, epsilon=0.1)):
        assert model.factors == printed.factors


def test_the_pooled_factors_alone_recover_a_distribution_from_its_weighted_points(monkeypatch):
    monkeypatch.setattr(pooled, "_PASSES", 0)
    f = random_tables([[0, 1, 2], [2, 3], [3, 4], [4, 0]], [2, 3, 2, 3, 2], 2, 0.5)
    points = np.tile(all_points(f.cardinalities).T.astype(np.uint8), 500)
    sample = Sample.selected(f.variables, points, np.tile(probabilities(f), 500))
    learned = pooled_learn_fg(sample, 3, 4, np.array([1, 2, 0, 1, 0]), prior=1e-6)
    assert pgeda.kl(f, learned) < 1e-9
    assert learned.parameters == 11 + 4 + 3 + 1  # The triple, and what each pair adds to it.


@pytest.mark.parametrize(
    ("f", "k", "size", "most"),
    [
        (problems.ising(4, seed=1).scaled(0.5), 2, 10_000, 1.0),
        (problems.ising(4, seed=1).scaled(0.5), 2, 300, 1.5),
        (problems.ising(4, seed=1).scaled(3), 2, 1000, 15),
        (problems.nk(16, seed=1), 3, 10_000, 1.0),
        (problems.trap(15), 5, 10_000, 1.2),
        (random_tables(problems.ising(3).scopes, [4] * 9, 1, 0.7), 2, 10_000, 0.6),
    ],
    ids=["grid", "few points", "cold", "nk", "trap", "four states"],
)
def test_its_divergence_is_near_the_networks_or_below(f, k, size, most):
    frame = pgeda.sample(f, size, seed=1)
    assert pgeda.kl(f, pgeda.learn_fg(frame, k, 8)) < most * pgeda.kl(f, pgeda.learn_bayesian_network(frame))


def test_chance_adds_few_parameters():
    assert pooled_learn_fg(drawn(problems.onemax(30), 2000), 3, 6).parameters < 60
    assert pooled_learn_fg(drawn(problems.ising(5).scaled(0.5), 5000), 4, 6).parameters < 25 + 40 + 5


def test_copies_stay_tied_to_the_rest_and_constants_do_no_harm():
    f = ADF([[0, 1], [0]], [[[2, 0], [0, 2]], [0, 1]])
    frame = pgeda.sample(f, 2000, seed=1)
    wide = frame.assign(copy0=frame.x0, copy1=frame.x1, constant="same")
    assert pgeda.log_likelihood(pgeda.learn_fg(wide, 3, 4), wide) > pgeda.log_likelihood(f, frame) - 0.01


@pytest.mark.parametrize(("k", "b"), [(1, 4), (3, 0)])
def test_without_room_for_pairs_the_variables_are_independent(k, b):
    assert not pooled_learn_fg(drawn(problems.ising(3), 500), k, b).edges()


@pytest.mark.parametrize("columns", [{"a": [1]}, {"a": [0, 1]}, {"a": ["u", "u"], "b": [3, 3]}])
def test_the_smallest_tables(columns):
    frame = pd.DataFrame(columns)
    assert pgeda.log_likelihood(pgeda.learn_fg(frame, 2, 2), frame) == pytest.approx(-math.log(frame.a.nunique()))


def test_a_real_table_is_near_the_networks_fit(data):
    frame = pd.read_csv(data / "table" / "alarm.csv", dtype=str, keep_default_na=False)
    network = pgeda.log_likelihood(pgeda.learn_bayesian_network(frame), frame)
    assert pgeda.log_likelihood(pgeda.learn_fg(frame, 3, 6), frame) > 1.05 * network


def test_refusals(monkeypatch):
    frame = pgeda.sample(problems.trap(10), 1000, seed=1)
    for name, value in [("k", 0), ("b", -1), ("prior", 0), ("base", [0])]:
        with pytest.raises(pgeda.InputError, match=name):
            pgeda.learn_fg(frame, **{"k": 2, "b": 2, name: value})
    monkeypatch.setattr(pooled, "MOST_SCOPES", 30)
    with pytest.raises(pgeda.TooLargeError, match="lower k"):
        pgeda.learn_fg(frame, 5, 6)


def test_it_answers_the_time_limit_and_short_calls_change_nothing(monkeypatch):
    sample = drawn(problems.nk(10), 1500)
    whole = pooled_learn_fg(sample, 3, 6).terms.values
    with time_limit(-1), pytest.raises(OutOfTime):
        pooled_learn_fg(sample, 3, 6)
    monkeypatch.setattr(pacing, "WORK_PER_CALL", 2000)
    assert np.array_equal(pooled_learn_fg(sample, 3, 6).terms.values, whole)


def test_the_parts_of_a_kept_scope_are_kept():
    all_ones = ADF([range(4)], [2.0 * np.indices([2] * 4).all(axis=0)])  # From zeros, its parts' factors are 1.
    assert pooled_learn_fg(drawn(all_ones, 5000), 4, 3, np.zeros(4, np.int64)).parameters == 15


def test_assignments_that_never_occur_do_not_dilute_a_factor():
    pair = drawn(ADF([[0, 1]], [np.eye(2)]), 300)
    constants = np.zeros((6, 300), np.uint8)
    sample = Sample(problems.onemax(8).variables, np.concatenate([pair.points, constants]))
    blankets = [tuple(set(range(8)) - {variable}) for variable in range(8)]
    pooling = pooled._Pooling(sample, blankets, blanket_graph(blankets, []), np.zeros(8, np.int64), 0.5)
    logs = np.log(counts_of(pair, [0, 1]) + 0.5)
    assert pooling.estimate((0, 1)).logs[1, 1] == pytest.approx(logs[0, 0] + logs[1, 1] - logs[0, 1] - logs[1, 0])
