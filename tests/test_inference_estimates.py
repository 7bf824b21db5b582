"""Estimates with their errors, and each of the mechanisms that make them trustworthy."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from obvious import adfs, all_points, probabilities, random_adf, values
from scipy.special import gammaln, logsumexp

import pgeda
from pgeda import ADF, Indicator, problems
from pgeda.inference.exact import components
from pgeda.inference.exact.mini_buckets import mini_buckets
from pgeda.inference.exact.propagation import propagated
from pgeda.inference.sampling.estimation import estimator
from pgeda.inference.sampling.estimation.annealing import Weighted
from pgeda.inference.sampling.estimation.moves import Chains, Moves
from pgeda.inference.sampling.estimation.pooling import Pool, Run
from pgeda.inference.sampling.estimation.sequential import Guide, SequentialPath
from pgeda.models.chains import tables_only
from pgeda.models.terms import evaluate


def covers(estimate, truth, largest_error=1.0):
    return (
        abs(estimate.value - truth) <= 3 * estimate.standard_error + 1e-9 and estimate.standard_error <= largest_error
    )


def without_constant(f):
    return ADF.from_terms(f.variables, f.terms._replace(constant=0.0))


@st.composite
def constrained(draw):
    """Functions with zeros in their tables, clauses, and evidence."""
    f = draw(adfs(zeros=0.2))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    scopes = [rng.permutation(f.n)[: rng.integers(1, 4)].tolist() for _ in range(rng.integers(4))]
    states = [rng.integers(f.cardinalities[scope]).tolist() for scope in scopes]
    rules = [Indicator(own, *rng.permutation([-np.inf, 0.5]) if rng.random() < 0.3 else [-np.inf]) for own in states]
    return ADF([*f.scopes, *scopes], [*f.tables, *rules], f.cardinalities, constant=0.3)


@given(constrained())
def test_propagation_keeps_every_allowed_point_and_its_value(f):
    terms, fixed = propagated(f.terms)
    points = all_points(f.cardinalities)
    agrees = ((points == fixed) | (fixed < 0)).all(axis=1)
    np.testing.assert_allclose(np.where(agrees, evaluate(terms, points.T.astype(np.uint8)), -np.inf), values(f))


@given(constrained())
def test_what_is_narrow_is_exact(f):
    truth = logsumexp(values(f))
    assert pgeda.estimate_log_partition(f) == pytest.approx((truth, 0, truth))
    assume(truth > -np.inf)
    for column, (value, error) in zip(all_points(f.cardinalities).T, pgeda.marginals(f, estimate=True).values()):
        np.testing.assert_allclose(value, np.bincount(column, probabilities(f)), atol=1e-9)
        assert not error.any()
    assert pgeda.entropy(f, estimate=True)[:2] == pytest.approx((pgeda.entropy(f), 0), abs=1e-9)
    assert pgeda.kl(f, f.scaled(0.5), estimate=True)[:2] == pytest.approx((pgeda.kl(f, f.scaled(0.5)), 0), abs=1e-9)


def test_evidence_and_the_zeros_that_follow_from_it_make_a_wide_model_exact():
    grid = problems.ising(6)
    implications = [(bit, bit - 1) for bit in range(1, 30)]
    f = ADF([*grid.scopes, *implications], [*grid.tables, *[Indicator([1, 0], -np.inf)] * 29])
    estimate = pgeda.estimate_log_partition(f, evidence={"x29": 1}, max_width=2)
    assert estimate[:2] == pytest.approx((pgeda.log_partition(f, {"x29": 1}), 0))


def test_a_large_table_with_few_exceptions_is_narrow():
    table = np.full([2] * 12, 0.5)
    table.flat[[0, 77]] = [9.0, -np.inf]
    assert pgeda.estimate_log_partition(ADF([range(12)], [table]), max_width=6)[:2] == pytest.approx(
        (logsumexp(table), 0)
    )


@given(adfs(n=7, terms=12), st.integers(0, 3))
def test_mini_buckets_bound_ln_z_and_keep_their_width(f, width):
    f = without_constant(f)
    plan = mini_buckets(tables_only(f).terms, width)
    assert plan.upper_bound >= logsumexp(values(f)) - 1e-9
    assert np.diff(plan.factors.scope_start)[plan.buckets.first_message :].max() <= width


def test_further_passes_tighten_the_mini_buckets():
    f = without_constant(problems.ising(8, field=True))
    assert mini_buckets(f.terms, 3).upper_bound < pgeda.log_partition(f) + 6  # One pass leaves 8.6.


def test_short_sequential_runs_are_unbiased_in_both_directions():
    base = random_adf(2, n=10, terms=30, states=2)
    f = ADF([*base.scopes, range(10)], [*base.tables, Indicator([1] * 10, 4.0)])
    rng = np.random.default_rng(0)
    path = SequentialPath(Guide(f.terms, 2), 0, np.uint8, rng)
    exact = pgeda.Exact(f)
    points, log_weights = path.forward(3000)
    weights = np.exp(log_weights - exact.log_partition)
    assert weights.mean() == pytest.approx(1, abs=0.08)
    np.testing.assert_allclose(points @ weights / weights.sum(), [p[1] for p in exact.marginals.values()], atol=0.05)
    assert np.exp(exact.log_partition - path.backward(exact.draw(3000, rng))).mean() == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(("states", "zeros"), [(2, 0), (2, 0.05), (3, 0), (3, 0.05)])
def test_the_pooled_weights_are_unbiased_even_with_few_steps(states, zeros):
    f = random_adf(3, n=10, terms=24, states=states, zeros=zeros).scaled(1.5)
    estimate = pgeda.estimate_log_partition(f, chains=2048, steps=3, seed=1, max_width=1)
    assert covers(estimate, pgeda.log_partition(f), 0.1)
    assert estimate.standard_error > 0


def test_the_error_is_neither_too_small_nor_inflated():
    f = problems.ising(7, field=True)
    estimates = np.array([pgeda.estimate_log_partition(f, 128, 20, seed, max_width=1) for seed in range(25)])
    scores = (estimates[:, 0] - pgeda.log_partition(f)) / estimates[:, 1]
    assert 0.4 < np.sqrt(np.mean(scores**2)) < 1.2


def test_the_sequential_path_does_not_mind_a_cold_that_stops_the_chains():
    f = problems.ising(12, field=True).scaled(5)
    estimate = pgeda.estimate_log_partition(f, steps=4, seed=1, max_width=8)
    assert estimate.standard_error > 0
    assert covers(estimate, pgeda.log_partition(f), 0.5)


def test_sets_let_the_chains_weigh_many_independent_needles(monkeypatch):
    monkeypatch.setattr(components, "AFFORDABLE_ENTRIES", 0)
    monkeypatch.setattr(estimator, "Guide", lambda *arguments: None)
    scopes = [range(first, first + 20) for first in range(0, 200, 20)]
    ties = [(first - 1, first) for first in range(20, 200, 20)]
    f = ADF([*scopes, *ties], [*[Indicator([1] * 20, 14.0)] * 10, *[0.1 * np.eye(2)] * 9])
    assert covers(pgeda.estimate_log_partition(f, steps=300, seed=1), pgeda.log_partition(f), 0.5)


def test_pairs_of_flips_cross_a_one_hot_column():
    table = np.where(np.indices([2] * 5).sum(axis=0) == 1, 40.0, 0.0)
    rng = np.random.default_rng(0)
    points = np.zeros((5, 2000), np.uint8)
    points[0] = 1
    Chains(Moves(ADF([range(5)], [table]).terms, [], rng), points, rng).follow(np.ones(60))
    np.testing.assert_allclose(points.mean(axis=1), 0.2, atol=0.04)


@pytest.mark.parametrize("log_odds", [0, 6])
def test_a_narrow_mode_among_many_loose_variables_is_counted_once(log_odds, monkeypatch):
    monkeypatch.setattr(estimator, "set_moves", lambda *arguments: [])
    row = ADF([(bit, bit + 1) for bit in range(799)], [0.2 * np.eye(2)] * 799)
    held = dict.fromkeys(range(0, 800, 40), 1)
    outside = pgeda.log_partition(row)
    height = outside - pgeda.log_partition(row, held) + log_odds
    f = ADF([*row.scopes, list(held)], [*row.tables, Indicator([1] * 20, height)])
    estimate = pgeda.estimate_log_partition(f, steps=50, seed=1, max_width=0)
    assert covers(estimate, outside + np.logaddexp(0, log_odds), 0.3)


def test_a_phase_that_sets_in_abruptly_is_found():
    """A Potts model on a complete graph, whose ln Z is a sum over the counts of its states."""
    n = 80
    states = 12
    coupling = 5.7 / n
    counts = np.arange(n + 1)
    one_state = coupling * counts * (counts - 1) / 2 - gammaln(counts + 1)
    total = one_state
    for _ in range(states - 1):
        total = np.array([logsumexp(total[: count + 1] + one_state[count::-1]) for count in counts])
    pairs = list(itertools.combinations(range(n), 2))
    f = ADF(pairs, [coupling * np.eye(states)] * len(pairs))
    assert covers(pgeda.estimate_log_partition(f, steps=20, seed=1), total[n] + gammaln(n + 1), 0.4)


def many_needles(count):
    points = np.random.default_rng(0).integers(2, size=(count, 40))
    f = ADF([range(40)] * count, [Indicator(point.tolist(), 30.0) for point in points])
    return f, np.logaddexp(30 + math.log(count), 40 * math.log(2))


def test_modes_that_were_found_once_stand_for_others_that_were_not():
    f, truth = many_needles(40)
    estimate = pgeda.estimate_log_partition(f, steps=20, seed=1, max_width=0)
    assert estimate.standard_error > 0.4
    assert covers(estimate, truth)
    with pytest.raises(pgeda.MixingError, match=r"broad path.*in reverse.*found only once.*`steps` above 20"):
        pgeda.estimate_log_partition(many_needles(150)[0], steps=20, seed=1, max_width=0)


def test_rows_show_a_mode_that_no_search_finds(monkeypatch):
    monkeypatch.setattr(components, "AFFORDABLE_ENTRIES", 0)
    rng = np.random.default_rng(0)
    scopes = [rng.choice(60, 5, replace=False) for _ in range(400)]
    odd = np.indices([2] * 5).sum(axis=0) % 2
    f = ADF(scopes, [0.4 * odd] * 400)
    rows = pd.DataFrame(np.ones((4, 60), int), columns=f.names)
    assert pgeda.estimate_log_partition(f, steps=30, seed=1).value < 140  # The stated limit.
    assert covers(pgeda.estimate_log_partition(f, steps=30, seed=1, rows=rows), 160.0, 0.3)
    assert covers(pgeda.log_likelihood(f, rows, estimate=True, seed=1), 0.0, 0.3)


def test_a_reverse_run_that_finds_heavier_weights_widens_the_error():
    class Path:
        def backward(self, points):
            return np.where(np.arange(points.shape[1]) % 4, 30.0, 0.0)

    points = np.zeros((1, 64), np.uint8)
    pool = Pool([Run("only", Path(), Weighted(points, np.zeros(64)))])
    assert pool.log_partition([points]) == pytest.approx((0, math.log(4), math.log(4)), abs=0.01)


def test_answers_that_are_too_wide_name_the_argument():
    f = ADF(list(itertools.combinations(range(70), 2)), [0.01 * np.eye(2)] * 2415)
    frame = pd.DataFrame(np.zeros((1, 70), int), columns=f.names)
    calls = [(pgeda.log_partition,), (pgeda.marginals,), (pgeda.entropy,), (pgeda.kl, f), (pgeda.log_likelihood, frame)]
    for answer, *arguments in calls:
        with pytest.raises(pgeda.TooWideError, match=r"^[^=]*Pass estimate=True[^=]*$"):
            answer(f, *arguments)


def test_estimated_answers_cover_the_exact_ones(monkeypatch):
    grid = problems.ising(6, field=True).scaled(0.7)
    p = ADF([*grid.scopes, [36, 37]], [*grid.tables, [[0, 1], [2, 3]]])
    q = p.scaled(0.6)
    frame = pgeda.sample(p, 50, seed=1)
    monkeypatch.setattr(components, "AFFORDABLE_ENTRIES", 100)
    for answer, *arguments in [(pgeda.log_partition,), (pgeda.entropy,), (pgeda.kl, q), (pgeda.log_likelihood, frame)]:
        estimate = answer(p, *arguments, estimate=True, seed=1)
        assert estimate.standard_error > 0
        assert covers(estimate, answer(p, *arguments), 0.2)
    exact = pgeda.marginals(p, {"x0": 1})
    for name, (value, error) in pgeda.marginals(p, {"x0": 1}, estimate=True, seed=1).items():
        assert (np.abs(value - exact[name]) <= 3 * error + 1e-9).all()
        assert error.max() < 0.05
        assert error.any() == (name not in ("x0", "x36", "x37"))


@pytest.mark.parametrize("bad", [{"chains": 1}, {"chains": 10**9}, {"steps": 0}, {"steps": 10**12}, {"max_width": -1}])
def test_a_bad_setting_is_named(bad):
    with pytest.raises(pgeda.InputError, match=next(iter(bad))):
        pgeda.estimate_log_partition(problems.ising(4), **{"max_width": 1} | bad)


@pytest.mark.parametrize(
    ("name", "truth"),
    [("hard/Promedus_14.uai", -17.976), ("uai/Grids_11.uai", 390.077), ("uai/Pedigree_11.uai", -39.640)],
)
def test_published_partition_functions_at_width_8(data, name, truth):
    estimate = pgeda.estimate_log_partition(pgeda.read_problem(data / name), steps=100, seed=1, max_width=8)
    assert covers(estimate, truth)
