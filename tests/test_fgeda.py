"""FGEDA's model, its offspring and its settings."""

import numpy as np
import pytest
from obvious import probabilities

import pgeda
from pgeda import ADF, FGEDA, problems
from pgeda.learning.counts.sample import Sample

RING = [[0, 1, 2], [2, 3], [3, 4], [4, 0]]


def ring(seed=1, sizes=(2, 3, 2, 3, 2)):
    rng = np.random.default_rng(seed)
    return ADF(RING, [rng.normal(size=[sizes[member] for member in scope]) for scope in RING])


def drawn(f, size, seed=1):
    return Sample.of_frame(pgeda.sample(f, size, seed=seed), dict(zip(f.names, f.variables.states)))


def learned(algorithm, *generations):
    learn = algorithm.learner_for(None, 0)
    return [learn(sample, np.random.default_rng(0)) for sample in generations][-1]


def chi_square_per_cell(model, points):
    expected = probabilities(model) * points.shape[1]
    observed = np.bincount(np.ravel_multi_index(points, model.cardinalities), minlength=len(expected))
    return np.mean((observed - expected) ** 2 / expected)


def test_the_model_is_the_stationary_distribution_of_the_chains():
    model = learned(FGEDA(), drawn(ring().scaled(0.7), 5000))
    assert isinstance(model, ADF)
    rng = np.random.default_rng(0)
    assert chi_square_per_cell(model, FGEDA().sample(model, drawn(model, 60_000), 50_000, rng)) < 1.6
    one_point = Sample(model.variables, np.zeros((5, 1), np.uint8))
    assert chi_square_per_cell(model, FGEDA(sweeps=1).sample(model, one_point, 50_000, rng)) > 3
    assert chi_square_per_cell(model, FGEDA(sweeps=12).sample(model, one_point, 50_000, rng)) < 1.6


def test_a_factor_moves_as_a_whole_between_modes_that_no_single_change_joins():
    table = np.full([2] * 7, -40.0)
    table[(0,) * 7] = 0
    table[(1,) * 7] = np.log(3)
    model = ADF([range(7)], [table])
    zeros = Sample(model.variables, np.zeros((7, 1), np.uint8))
    assert FGEDA().sample(model, zeros, 4000, np.random.default_rng(0)).mean() == pytest.approx(0.75, abs=0.03)


def test_each_selected_point_starts_its_share_of_the_chains():
    frozen = ADF([[0, 1], [1, 2]], [50 * np.eye(3)] * 2)
    points = np.tile(np.arange(3, dtype=np.uint8), (3, 1))
    selected = Sample.selected(frozen.variables, points, np.array([0.1, 0.3, 0.6]))
    offspring = FGEDA().sample(frozen, selected, 3000, np.random.default_rng(0))
    assert np.bincount(offspring[0]).tolist() == [300, 900, 1800]


def test_the_model_fits_loops_and_weights():
    f = problems.ising(3, seed=2).scaled(0.6)
    assert pgeda.kl(f, learned(FGEDA(), drawn(f, 20_000))) < 0.003
    uniform = drawn(f.scaled(0), 50_000)
    weighted = Sample.selected(f.variables, uniform.points, np.exp(f.evaluate(uniform.points)))
    assert pgeda.kl(f, learned(FGEDA(), uniform, weighted, weighted)) < 0.01


def test_groups_of_copies_stay_tied():
    copy = 30 * np.eye(2)
    f = ADF([[0, 1], [2, 3], [1, 2]], [copy, copy, 2 * np.eye(2)])
    assert pgeda.kl(f, learned(FGEDA(), drawn(f, 2000))) < 0.01


def test_earlier_generations_inform_the_scopes_but_not_the_factors():
    weak = ADF([[bit, bit + 1] for bit in range(0, 40, 2)], [0.25 * np.eye(2)] * 20)
    generations = [drawn(weak, 300, seed) for seed in range(5)]
    found_at_once = learned(FGEDA(), generations[-1]).edges() & weak.edges()
    assert len(learned(FGEDA(), *generations).edges() & weak.edges()) > len(found_at_once) + 8
    f = problems.onemax(4)
    assert pgeda.kl(f, learned(FGEDA(), drawn(f.scaled(-1), 2000), drawn(f, 2000))) < 0.02


def test_chance_adds_few_edges():
    assert len(learned(FGEDA(), drawn(problems.onemax(60).scaled(0), 2000)).edges()) < 30


def test_the_settings_shape_the_model():
    f = problems.trap(10)
    sample = drawn(f, 5000)
    assert sorted(learned(FGEDA(), sample).scopes) == f.scopes
    for most in (0, 1, 2):
        assert max(map(len, learned(FGEDA(max_blanket=most), sample).scopes)) == most + 1
    assert not learned(FGEDA(alpha=100), sample).edges()
    assert pgeda.kl(f.scaled(0), learned(FGEDA(ridge=1e9), sample)) < 1e-6


@pytest.mark.parametrize(("name", "value"), [("alpha", -1), ("max_blanket", 11), ("ridge", 0), ("sweeps", 0)])
def test_a_bad_setting_is_named(name, value):
    with pytest.raises((pgeda.InputError, pgeda.TooLargeError), match=name):
        FGEDA(**{name: value})


def test_a_run_ends_when_most_points_are_best_or_selection_gets_no_response():
    before = np.zeros(5)
    assert FGEDA().has_converged(np.array([5.0, 5, 5, 4, 3]), before)
    assert not FGEDA().has_converged(np.array([5.0, 5, 5, 4, 3]), None)
    assert not FGEDA().has_converged(np.array([5.0, 5, 4, 4, 3]), before)
    assert FGEDA().has_converged(np.array([5.0, 5, 4, 4, 3]), before + 4.2)


@pytest.mark.parametrize("selection", [pgeda.Truncation(0.3), pgeda.Tournament(4), pgeda.SDS(1.0)], ids=repr)
@pytest.mark.parametrize("f", [problems.trap(30), ring(sizes=(5, 4, 1, 7, 3)), problems.iso(15).given({"x3": 0})])
def test_it_finds_the_optimum(f, selection):
    best = pgeda.maximize(f, algorithm="exact").value
    result = pgeda.maximize(f, algorithm=FGEDA(selection=selection), seed=1, target=best - 1e-9, max_evaluations=60_000)
    assert result.stop_reason == "target"


def test_a_cold_chain_in_any_order_keeps_the_weights_of_its_modes():
    path = np.random.default_rng(0).permutation(12).tolist()
    links = [path[step : step + 2] for step in range(11)]
    f = ADF([*links, path[:1]], [*[4 * np.eye(2)] * 11, [0, 1.5]])
    assert pgeda.kl(f, learned(FGEDA(), drawn(f, 5000))) < 0.01
