"""The parts that the factor-graph learner and the surrogate share, against slow and obvious versions."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from obvious import all_points

from pgeda import problems
from pgeda._core.sets import maximal_sets
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs.conditionals import Conditional, centred_contrasts
from pgeda.learning.factor_graphs.corrections import Correction, Features, Indicators
from pgeda.learning.factor_graphs.rows import Rows
from pgeda.learning.functions.least_squares import StepwiseFit
from pgeda.learning.regression.contrasts import Contrasts, helmert, term_values
from pgeda.learning.regression.extensions import Residuals, extensions
from pgeda.learning.regression.stepwise import Estimates
from pgeda.models.terms import evaluate
from pgeda.models.variables import Variables

SEEDS = st.integers(0, 999)


def random_rows(rng, size=300):
    variables = Variables(rng.integers(2, 5, 5))
    points = (rng.random((5, size)) ** 2 * variables.cardinalities[:, None]).astype(np.uint8)
    return Rows.of_sample(Sample(variables, points))


def random_terms(contrasts, rng):
    scopes = [scope for order in (1, 2, 3) for scope in itertools.combinations(range(5), order)]
    terms = [term for scope in scopes for term in contrasts.terms_on(scope)]
    return [terms[position] for position in rng.permutation(len(terms))[:20]]


def obvious_values(contrasts, terms, points):
    values = np.ones((len(terms), points.shape[1]))
    for row, term in enumerate(terms):
        for contrast in term:
            variable = contrasts.variable[contrast]
            values[row] *= contrasts.tables[variable][contrast - contrasts.start[variable], points[variable]]
    return values


@pytest.mark.parametrize("states", [1, 2, 3, 7])
def test_helmert_contrasts_are_orthonormal_and_centred(states):
    table = helmert(states)
    np.testing.assert_allclose(table @ table.T / states, np.eye(states - 1), atol=1e-12)
    np.testing.assert_allclose(table.sum(axis=1), 0, atol=1e-12)


@given(SEEDS)
def test_tables_have_the_values_of_their_terms(seed):
    rng = np.random.default_rng(seed)
    rows = random_rows(rng)
    contrasts = centred_contrasts(rows)
    terms = random_terms(contrasts, rng)
    weights = rng.normal(size=len(terms))
    expected = obvious_values(contrasts, terms, rows.points)
    np.testing.assert_allclose(term_values(contrasts.at(rows.points), terms), expected)
    tables, to_tables = contrasts.table_map(terms, maximal_sets(set(map(contrasts.scope, terms))))
    found = evaluate(tables._replace(values=to_tables @ weights), rows.points)
    np.testing.assert_allclose(found, weights @ expected, atol=1e-9)


@given(SEEDS)
def test_the_kernels_of_a_correction_agree_with_numpy(seed):
    rng = np.random.default_rng(seed)
    rows = random_rows(rng, size=2000)
    indicators = Indicators(rows)
    terms = random_terms(indicators, rng)
    correction = Correction(Features(indicators, terms), rng.normal(size=len(terms)))
    points = np.tile(rows.points, 9)
    masses = rng.random(points.shape[1])
    values = obvious_values(indicators, terms, points)
    np.testing.assert_allclose(correction(points), correction.weights @ values, atol=1e-4)
    np.testing.assert_allclose(evaluate(correction.tables, points), correction.weights @ values, atol=1e-9)
    np.testing.assert_allclose(correction.features.moments(points, masses), values @ masses, atol=1e-2)
    np.testing.assert_allclose(correction.features.moments(points, masses, True), values**2 @ masses, rtol=1e-4)


@given(SEEDS)
def test_a_conditional_has_the_likelihood_and_the_derivatives_of_the_joint_model(seed):
    rng = np.random.default_rng(seed)
    rows = random_rows(rng)
    contrasts = centred_contrasts(rows)
    terms = [(0,), *(term for term in random_terms(contrasts, rng) if 0 in contrasts.scope(term) and term != (0,))]
    weights = rng.normal(size=len(terms)) / 3
    conditional = Conditional(rows, contrasts, 0, terms)

    def with_state(state):
        return weights @ obvious_values(contrasts, terms, np.vstack([0 * rows.points[:1] + state, rows.points[1:]]))

    logits = np.array([with_state(state) for state in range(contrasts.cardinalities[0])])
    expected = rows.counts @ (weights @ obvious_values(contrasts, terms, rows.points) - np.logaddexp.reduce(logits))
    likelihood, probabilities = conditional.evaluate(weights)
    assert likelihood == pytest.approx(expected)

    step = 1e-6 * rng.normal(size=len(terms))
    moved, moved_probabilities = conditional.evaluate(weights + step)
    gradient = conditional.gradient(probabilities)
    assert moved - likelihood == pytest.approx(gradient @ step, abs=1e-7)
    change = gradient - conditional.gradient(moved_probabilities)
    np.testing.assert_allclose(change, conditional.information(probabilities) @ step, atol=1e-6)


@given(SEEDS)
def test_dropping_a_term_equals_a_fit_without_it(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(30, 4))
    values = rng.normal(size=30)
    inverse = np.linalg.inv(features.T @ features)
    estimates = Estimates([(0,), (1,), (2,), (3,)], inverse @ features.T @ values, inverse)
    _, (whole_loss,), *_ = np.linalg.lstsq(features, values)
    weights, (loss,), *_ = np.linalg.lstsq(features[:, [0, 3]], values)
    assert estimates.joint_z2([(1,), (2,)]) == pytest.approx(loss - whole_loss)
    estimates.drop((2,))
    estimates.drop((1,))
    np.testing.assert_allclose([estimates.weight((0,)), estimates.weight((3,))], weights)


@given(SEEDS)
def test_the_extensions_are_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    rows = random_rows(rng)
    contrasts = Contrasts([helmert(states) for states in rows.variables.cardinalities])
    values = contrasts.at(rows.points)
    noise = rng.normal(size=values.shape[1])
    stems = [(), (0,), (0, len(contrasts) - 1)]
    expected = {}
    for stem, contrast in itertools.product(stems, range(len(contrasts))):
        if contrasts.variable[contrast] not in contrasts.scope(stem):
            term = tuple(sorted((*stem, contrast)))
            products = obvious_values(contrasts, [term], rows.points)[0] * noise
            expected[term] = products.sum() ** 2 / (products @ products)
    residuals = Residuals(values, values * noise, (values * noise) ** 2, 0.0)
    found = extensions(contrasts, stems, residuals, np.full(3, 1e-9), most=4)
    assert found == pytest.approx({term: expected[term] for term in sorted(expected, key=expected.get)[-4:]})


def test_stepwise_least_squares_finds_a_sum_of_terms_from_a_part_of_its_points():
    f = problems.nk(14, seed=3)
    points = np.ascontiguousarray(all_points(f.cardinalities).T.astype(np.uint8))
    seen = points[:, np.random.default_rng(0).permutation(points.shape[1])[:1500]]
    fit = StepwiseFit(f.cardinalities).fit(seen, f.evaluate(seen))
    np.testing.assert_allclose(fit(points), f.evaluate(points), atol=1e-4)
    assert len(fit.terms) < 100


@given(SEEDS)
def test_a_split_of_the_rows_loses_none(seed):
    rng = np.random.default_rng(seed)
    rows = random_rows(rng, size=4000)
    rest, held_out = rows.split(0.25, rng)
    assert held_out.total == pytest.approx(1000, abs=150)
    for variable in range(5):
        both = rest.shares(variable) * rest.total + held_out.shares(variable) * held_out.total
        np.testing.assert_allclose(both, rows.shares(variable) * 4000)
