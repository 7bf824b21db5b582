"""The Gaussian process and its companions, against slow and obvious versions."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from obvious import adfs, all_points, fits, pgmpy_probabilities, values
from scipy import integrate, stats

from pgeda.interop.coerce import to_pgmpy
from pgeda.learning.functions.covariance import Metric, as_coordinates, change_ratios, correlations
from pgeda.learning.functions.effects import shares_of_posterior, shares_of_terms
from pgeda.learning.functions.feasibility import Feasibility
from pgeda.learning.functions.gaussian_process import GaussianProcess, Prior, PriorFit
from pgeda.learning.functions.warping import cliff, warp
from pgeda.models.space import NamedSpace, Space
from pgeda.search.black_box.acquisition import Forecast, log_expected_improvement, most_promising
from pgeda.search.black_box.changes import NO_CHANGE, ChangeModel, Menu
from pgeda.search.black_box.discovery import covering_points

SPACE = NamedSpace({"a": [0, 1], "b": range(5), "c": ["x", "y", "z"], "d": [0, 1]})
SIZES = SPACE.variables.cardinalities
EVERY_POINT = as_coordinates(all_points(SIZES).T)
SEEDS = st.integers(0, 10**6)


def obvious_correlations(first, second, metric):
    gaps = first.T[:, None].astype(float) - second.T[None]
    return np.exp(-((gaps != 0) @ metric.mismatch) - gaps**2 @ metric.smoothness)


def random_case(seed, count=12):
    rng = np.random.default_rng(seed)
    metric = Metric(rng.random(4), rng.random(4) * [0, 0.2, 0, 0])
    return Prior(metric, 0.05), as_coordinates(rng.integers(SIZES, size=(count, 4)).T), rng.normal(size=count)


@given(SEEDS)
def test_a_process_that_was_extended_has_the_textbook_posterior(seed):
    prior, points, observed = random_case(seed)
    process = GaussianProcess(prior, points[:, :5].copy())
    process.extend(points[:, 5:6].copy())
    process.extend(points[:, 6:].copy())
    matrix = obvious_correlations(points, points, prior.metric)
    inverse = np.linalg.inv(matrix + prior.nugget * np.eye(12))
    rows = obvious_correlations(EVERY_POINT, points, prior.metric)
    np.testing.assert_allclose(correlations(EVERY_POINT, points, prior.metric), rows)
    posterior = process.posterior(observed)
    np.testing.assert_allclose(posterior.weights, inverse @ observed, atol=1e-9)
    np.testing.assert_allclose(posterior.fitted, matrix @ inverse @ observed, atol=1e-9)
    np.testing.assert_allclose(process.explained(rows) @ process.explained(rows).T, rows @ inverse @ rows.T, atol=1e-9)
    np.testing.assert_allclose(process.fitted_variances(), (matrix - matrix @ inverse @ matrix).diagonal(), atol=1e-9)


@given(SEEDS)
def test_the_ratios_of_changes_multiply(seed):
    prior, points, _ = random_case(seed)
    base = np.array([1, 3, 0, 0], np.float32)
    ratios = change_ratios(points, base, np.array([1, 2]), np.array([0, 2]), prior.metric)
    at_base, changed = obvious_correlations(np.array([base, [1, 0, 2, 0]]).T, points, prior.metric)
    np.testing.assert_allclose(at_base * ratios.prod(axis=0), changed)


def test_the_fitted_prior_is_a_maximum_of_the_marginal_likelihood_and_knows_what_matters():
    _, points, noise = random_case(1, count=60)
    observed = warp(np.sin(points[1]) + 2.0 * (points[2] == 1) + 0.05 * noise, squash=False).values
    fit = PriorFit(SPACE)
    prior = fit.improve(points, observed, 200)
    assert prior.metric.mismatch[2] > 10 * prior.metric.mismatch[[0, 3]].max()

    def log_posterior():
        matrix = obvious_correlations(points, points, fit.prior.metric) + fit.prior.nugget * np.eye(60)
        scale = observed @ np.linalg.solve(matrix, observed) / 60
        return stats.multivariate_normal(cov=scale * matrix).logpdf(observed) - fit._coordinates @ fit._coordinates / 2

    top = log_posterior()
    for step in np.concatenate([np.eye(10), -np.eye(10)]) * 0.02:
        fit._coordinates += step
        assert log_posterior() < top + 1e-4
        fit._coordinates -= step


def obvious_shares(table):
    """Each scope's share of the variance, from conditional means by inclusion and exclusion."""
    axes = range(table.ndim)
    parts = {}
    for scope in (scope for size in range(table.ndim + 1) for scope in combinations(axes, size)):
        mean = table.mean(axis=tuple(set(axes) - set(scope)), keepdims=True)
        parts[scope] = mean - sum(part for smaller, part in parts.items() if set(smaller) < set(scope))
    return {scope: np.mean(part**2) / table.var() for scope, part in parts.items() if scope}


@given(adfs(zeros=0, n=5))
def test_the_shares_of_an_adf(f):
    table = values(f).reshape(f.cardinalities)
    found = shares_of_terms(f)
    if table.var() > 1e-20:
        assert {scope: found.get(scope, 0) for scope in obvious_shares(table)} == pytest.approx(obvious_shares(table))


@given(SEEDS)
def test_the_shares_of_a_posterior_mean(seed):
    prior, points, weights = random_case(seed)
    expected = obvious_shares((obvious_correlations(EVERY_POINT, points, prior.metric) @ weights).reshape(SIZES))
    del expected[0, 1, 2, 3]
    assert shares_of_posterior(GaussianProcess(prior, points), weights, SIZES) == pytest.approx(expected)


@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=30))
def test_a_warp_keeps_the_order_and_is_linear_in_the_better_half(numbers):
    numbers = np.sort(numbers)
    warped = warp(numbers)
    assert (np.diff(warped.values) >= -1e-12).all()
    assert warped.offset + warped.unit * warped.values[-1] == pytest.approx(numbers[-1], abs=1e-9 * abs(numbers).max())


def test_a_cliff_is_found_and_a_slope_is_not():
    assert cliff(np.array([3.0, -1e15, 1, 2, -np.inf, -2e15, 2.5])) == -1e15
    assert cliff(-(2.0 ** np.arange(60))) == -np.inf


@pytest.mark.parametrize("z", [-30, -5, -0.5, 0, 2, 30])
def test_expected_improvement_against_its_integral(z):
    scaled, _ = integrate.quad(
        lambda gain: gain * np.exp(stats.norm.logpdf(gain, z) + min(z, 0) ** 2 / 2), 0, max(z, 0) + 9
    )
    found = log_expected_improvement(np.array([2.0 * z]), np.array([2.0]))
    assert found == pytest.approx(np.log(2 * scaled) - min(z, 0) ** 2 / 2)


def test_a_batch_spreads_out_and_keeps_away_from_pending_and_infeasible_points():
    process = GaussianProcess(Prior(Metric(np.zeros(1), np.full(1, 0.02)), 1e-6), as_coordinates([[50]]))
    points = as_coordinates([[0, 1, 99]])
    forecast = Forecast(points, np.array([0.1, 0.1, 0.0]), np.zeros((3, 1)), np.zeros(3))
    assert most_promising(process, forecast, 1.0, 0.0, pending=0, count=2) == [0, 2]
    assert most_promising(process, forecast, 1.0, 0.0, pending=1, count=1) == [2]
    tempting = forecast._replace(means=np.array([9.0, -9, -8]), log_chances=np.log([0.1, 0.9, 0.9]))
    assert most_promising(process, tempting, 1.0, 0.0, pending=0, count=1) == [2]


def test_feasibility_learns_a_boundary_and_ignores_chance():
    rng = np.random.default_rng(0)
    space = Space.of_size(20, 2)
    weights = rng.random(20)
    seen, fresh = rng.integers(2, size=(2, 20, 400))
    boundary = Feasibility(space)
    boundary.improve(seen, weights @ seen < 5, 30)
    assert np.mean((boundary.log_odds(fresh) > 0) == (weights @ fresh < 5)) > 0.93
    chance = Feasibility(space)
    chance.improve(seen[:, :100], rng.random(100) > 0.2, 30)
    assert np.exp(chance.log_chances(fresh)).min() > 0.6


@pytest.mark.parametrize("seed", range(3))
def test_gibbs_draws_follow_the_exported_factor_graph(seed):
    rng = np.random.default_rng(seed)
    menu = Menu.around(rng.integers(SIZES).astype(np.uint8), SPACE, rng)
    pairs = rng.normal(size=(6, 6))
    singles = menu.with_cost(rng.normal(size=8), 2)
    assert menu.chances(singles).sum() == pytest.approx(2, abs=0.01)
    model = ChangeModel.calibrated(SPACE.variables, menu, singles, np.array([0, 1, 2, 5, 6, 7]), pairs + pairs.T)
    draws = model.draw(60_000, rng)
    assert np.mean(draws != NO_CHANGE) * 4 == pytest.approx(2, abs=0.2)
    points = menu.points(draws[::3]).T
    assert fits(points, pgmpy_probabilities(to_pgmpy(model.to_adf()), SPACE.variables.names, SIZES), SIZES)
    independent = ChangeModel(SPACE.variables, menu, singles, model.paired, 0 * model.pairs)
    assert not fits(points, pgmpy_probabilities(to_pgmpy(independent.to_adf()), SPACE.variables.names, SIZES), SIZES)


@given(st.lists(st.integers(1, 9), min_size=2, max_size=30))
def test_the_covering_points_show_every_pair_of_states(sizes):
    rows = covering_points(np.array(sizes), np.random.default_rng(0))
    for first, second in combinations(range(len(sizes)), 2):
        assert len(np.unique(rows[:, first] * 9 + rows[:, second])) == sizes[first] * sizes[second]
