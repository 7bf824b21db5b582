"""The default search on functions that are no exact sums: smooth, ordered, flat, failing and noisy ones."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from obvious import Counted, fits, pgmpy_probabilities

import pgeda
from pgeda import problems
from pgeda.models.space import Space
from pgeda.search.black_box import changes
from pgeda.search.black_box.pyramid import Pyramid

pytestmark = pytest.mark.filterwarnings("ignore::pgeda.FailedEvaluationWarning")


def smooth(seed, n=10, states=8):
    """Single effects under a sigmoid, and its maximum."""
    effects = np.random.default_rng(seed).normal(size=(n, states))
    return lambda x: np.tanh(effects[np.arange(n), x].sum() / n), np.tanh(effects.max(axis=1).sum() / n)


def with_noise(function, deviation, seed):
    rng = np.random.default_rng(seed)
    return lambda x: function(x) + deviation * rng.normal()


def repeats(counted):
    return len(counted.points) - len(set(counted.points))


@pytest.mark.parametrize("batch", [None, 8])
def test_a_smooth_function_is_climbed_by_draws_from_the_model(batch):
    gaps = []
    for seed in range(4):
        function, top = smooth(seed)
        counted = Counted(function)
        result = pgeda.maximize(counted, 10, 8, seed=seed, max_evaluations=160, batch=batch)
        gaps.append(top - result.value)
        assert (result.archive["origin"] == "model").mean() > 0.9
        assert (result.method, repeats(counted)) == ("fitted", 2)
        assert result.probing.startswith("not used")
    assert np.mean(gaps) < 0.01  # Random search is left with 0.25, and a hill climber with 0.04.


def test_the_candidates_follow_the_generations_model_and_the_picks_are_among_them(monkeypatch):
    candidates = {}
    draw = changes.ChangeModel.draw

    def watched(model, count, rng):
        draws = draw(model, 40 * count, rng)
        candidates[id(model)] = model, model.menu.points(draws).T
        return draws[:count]

    monkeypatch.setattr(changes.ChangeModel, "draw", watched)
    f = problems.nk(8)
    generations = []
    result = pgeda.maximize(lambda x: f(x) ** 2, 8, seed=1, max_evaluations=40, callback=generations.append)
    drawn = result.archive.query("origin == 'model'").groupby("generation")
    assert len(generations) == len(drawn) > 30
    for generation in generations[::5]:
        _, points = candidates[id(generation.search_model)]
        assert max(len(factor.variables) for factor in generation.model.factors) == 2
        assert fits(points[::3], pgmpy_probabilities(generation.model, f.names, f.cardinalities), f.cardinalities)
        assert (points[:192] == generation.x).all(axis=1).any()
        np.testing.assert_array_equal(drawn.get_group(generation.number)[f.names], generation.x)


def test_the_model_leans_towards_better_points():
    function, _ = smooth(0)
    result = pgeda.maximize(function, 10, 8, seed=1, max_evaluations=60)
    base = result.course.model.menu.base
    draws = pgeda.sample(result.model, 2000, seed=1).to_numpy()
    rng = np.random.default_rng(0)
    blind = np.where(rng.permuted(draws != base, axis=1), (base + rng.integers(1, 8, draws.shape)) % 8, base)
    assert np.mean([*map(function, draws)]) > np.mean([*map(function, blind)]) + 0.04  # Ten standard errors.


def test_ordered_variables_are_searched_as_ordered():
    def best(kind):
        space = dict.fromkeys("abcd", kind(range(200)))
        distance = lambda point: math.dist(point.values(), [20, 77, 140, 190])  # noqa: E731
        return np.mean(
            [pgeda.minimize(distance, space=space, seed=seed, max_evaluations=60).value for seed in range(6)]
        )

    assert 2 * best(pgeda.Ordered) < best(list)


def test_effects_say_which_variables_matter_and_which_interact():
    def function(point):
        return math.exp(0.2 * (2 * (point["a"] == point["b"]) + point["c"] + 0.01 * point["d"]))

    space = {name: [0, 1] for name in "abcdefgh"}
    effects = pgeda.maximize(function, space=space, seed=1, max_evaluations=80).effects
    assert effects["scope"][:2].tolist() == [("a", "b"), ("c",)]
    assert effects["share"][:2].tolist() == pytest.approx([0.79, 0.2], abs=0.06)
    exact = pgeda.maximize(lambda x: 2 * (x[0] == x[1]) + x[2], 30, seed=1).effects
    assert dict(exact.to_numpy()) == pytest.approx({("x0", "x1"): 0.8, ("x2",): 0.2})


TRAP = problems.shuffled(problems.trap(40), 1)


@pytest.mark.parametrize(
    ("function", "options", "reason"),
    [
        (TRAP, {}, "used: "),
        (TRAP, {"max_evaluations": 1000}, "used: "),
        (TRAP, {"max_evaluations": 400}, "not used: it needs a budget"),
        (lambda x: TRAP(x) ** 0.5, {"max_evaluations": 1000}, "pairs of changes interact"),
        (problems.nk(40, 5), {"max_evaluations": 700}, "not used|given up: it would take"),
    ],
)
def test_probing_needs_an_exact_sum_and_the_budget_to_finish(function, options, reason):
    result = pgeda.maximize(lambda x: function(x), 40, seed=1, **options)
    assert pd.Series(result.probing).str.contains(reason).item()
    assert (result.discovered is not None) == (reason == "used: ")
    assert (result.archive["origin"] == "probe").sum() < 150 or reason == "used: "


@pytest.mark.parametrize("bad", [None, -np.inf])
@pytest.mark.parametrize("call", [3, 12, 30, 45, 90, 150, 151, 300])
def test_one_bad_point_does_not_end_probing(call, bad):
    counted = Counted(lambda x: bad if counted.points[call - 1 : call] == [tuple(x)] else TRAP(x))
    result = pgeda.maximize(counted, 40, seed=1)
    assert result.discovered.edges() == TRAP.edges()
    assert (result.value, result.evaluations < 1400) == (40, True)


def test_terms_whose_errors_cancel_are_not_taken_for_one():
    f = problems.trap(200)
    assert all(pgeda.discover(f, seed=seed, max_order=5, checks=20).adf for seed in range(3))


def test_a_scan_that_is_stopped_early_has_combined_its_best_changes():
    effects = np.random.default_rng(0).normal(size=(10, 64))
    optimizer = pgeda.Optimizer(n=10, cardinalities=64, seed=1)
    while optimizer.result.evaluations < 300:
        optimizer.tell(effects[np.arange(10), optimizer.ask()].sum(axis=1))
    assert optimizer.result.method == "discovery"
    assert optimizer.result.value > 12  # The best of as many random points is near 9.


@pytest.mark.parametrize("seed", range(2))
def test_a_knapsack_that_gives_0_when_overfull(seed):
    worth, weight = np.random.default_rng(seed).integers(1, 100, (2, 60))
    capacity = weight.sum() // 10
    best = np.zeros(capacity + 1)
    for gain, cost in zip(worth, weight):
        best[cost:] = np.maximum(best[cost:], best[:-cost] + gain)
    options = {"seed": seed, "target": 0.98 * best[-1], "max_evaluations": 2000}
    assert pgeda.maximize(lambda x: worth @ x if weight @ x <= capacity else 0, 60, **options).stop_reason == "target"


@pytest.mark.parametrize("ones", [0, 1])
def test_a_start_where_every_random_point_is_forbidden(ones):
    weights = np.random.default_rng(0).random(50)
    options = {"seed": 1, "target": np.sort(weights)[-5:].sum(), "max_evaluations": 2000}
    result = pgeda.maximize(lambda x: weights @ (x == ones) if (x == ones).sum() <= 5 else -np.inf, 50, **options)
    assert result.stop_reason == "target"


def test_the_last_exchange_under_a_tight_constraint_is_found():
    weights = np.random.default_rng(0).random(150)
    options = {"seed": 0, "target": np.sort(weights)[-3:].sum(), "max_evaluations": 11_000}
    assert pgeda.maximize(lambda x: weights @ x if x.sum() <= 3 else -np.inf, 150, **options).stop_reason == "target"


def test_extreme_points_are_not_guessed_without_a_flat_start():
    f = problems.trap(50)
    counted = Counted(lambda x: f(x) ** 0.5)
    pgeda.maximize(counted, 50, seed=1, max_evaluations=300)
    assert np.sum(counted.points, axis=1).max() < 45


@pytest.mark.parametrize("n", [8, 11])
def test_a_small_space_is_finished(n):
    result = pgeda.maximize(lambda x: 100 * x.all() - x.sum(), n, seed=1)
    assert (result.value, result.stop_reason) == (100 - n, "converged")
    assert result.evaluations <= 2**n + 2


@pytest.mark.parametrize("seed", range(10))
def test_a_bonus_on_one_pair_of_many_states_is_found(seed):
    effects = np.random.default_rng(seed).random((6, 20))
    worst = effects.argmin(axis=1)
    result = pgeda.maximize(lambda x: effects[range(6), x].sum() + 5 * (x[1:3] == worst[1:3]).all(), 6, 20, seed=seed)
    assert (result.x[1:3] == worst[1:3]).all()


@pytest.mark.parametrize("is_penalized", [lambda x: x[0] > x[1], lambda x: x[:6].sum(axis=0) > 2])
def test_a_huge_penalty_does_not_hide_the_optimum(is_penalized):
    f = problems.nk(16)
    best = pgeda.Enumeration(lambda x: f(x) - 1e15 * is_penalized(x.T), 16, vectorized=True).maximum.value
    for seed in range(3):
        result = pgeda.maximize(lambda x: f(x) - 1e15 * is_penalized(x), 16, seed=seed, target=best)
        assert (result.stop_reason, result.evaluations < 1500) == ("target", True)


def test_a_region_that_fails_is_learned_and_avoided():
    def loss(point):
        return None if point["a"] + point["b"] > 100 else -point["a"] - 2 * point["b"] + abs(point["c"] - 30)

    results = [
        pgeda.minimize(loss, space=dict.fromkeys("abc", range(80)), seed=s, max_evaluations=100) for s in range(3)
    ]
    assert np.mean([result.value for result in results]) < -172  # The minimum is -179.
    assert np.mean([result.failures for result in results]) < 45


NOISES = {
    "gaussian": (20, lambda x, rng: x.sum() + rng.normal()),
    "few variables": (4, lambda x, rng: x.sum() + 0.3 * rng.normal()),
    "two decimals": (12, lambda x, rng: round(x.sum() + 0.2 * rng.normal(), 2)),
    "whole numbers": (12, lambda x, rng: round(x.sum() + rng.normal())),
    "accuracy": (10, lambda x, rng: rng.binomial(200, 0.5 + x.sum() / 25) / 8 - 12.5),
    "partly failing": (12, lambda x, rng: None if rng.random() < 0.2 else x.sum() + 0.5 * rng.normal()),
    "only near the top": (12, lambda x, rng: x.sum() + 1e-3 * np.pi + (0.5 * rng.normal() if x[:4].all() else 0)),
    "partly forbidden": (12, lambda x, rng: -np.inf if x[0] > x[1] else x.sum() + 0.5 * rng.normal()),
}


@pytest.mark.parametrize("name", NOISES)
def test_noise_is_noticed_and_the_value_is_honest(name):
    n, function = NOISES[name]
    errors = []
    for seed in range(8):
        result = pgeda.maximize(partial(function, rng=np.random.default_rng(seed)), n, seed=seed, max_evaluations=150)
        assert result.x.sum() >= n - 1 and result.standard_error > 0
        assert result.top(2)["value"].iloc[0] == result.value
        errors.append((result.value - result.x.sum()) / result.standard_error)
    assert abs(np.mean(errors)) < 1.2 and 0.3 < np.std(errors) < 2.5


@pytest.mark.parametrize("seed", range(6))
def test_a_lucky_reading_does_not_reach_the_target(seed):
    rng = np.random.default_rng(seed)
    result = pgeda.maximize(lambda x: x.sum() + rng.normal(), 20, seed=seed, target=20)
    assert (result.stop_reason, result.x.sum()) == ("target", 20)


def test_a_measurement_that_does_not_repeat_does_not_reach_the_target():
    initial = pd.DataFrame({"a": [1, 2], "value": [1, 60]})
    result = pgeda.maximize(
        lambda p: p["a"], space={"a": range(9)}, initial=initial, target=50, max_evaluations=40, seed=1
    )
    assert (result.stop_reason, result.value < 50) == ("evaluations", True)


def test_declared_noise_is_heeded_without_any_repeat():
    options = {"seed": 0, "batch": 96, "max_evaluations": 96, "target": 12.5, "algorithm": pgeda.Auto(noisy=True)}
    result = pgeda.maximize(with_noise(np.sum, 2, 0), 12, **options)
    assert result.stop_reason == "evaluations"
    assert result.value == pytest.approx(result.x.sum(), abs=3 * result.standard_error)
    assert pgeda.Optimizer(n=3, algorithm=pgeda.Auto(noisy=True)).result.x is None


@pytest.mark.parametrize(("offset", "scale", "budget"), [(0, 1, 8), (0, 1, 19), (1e10, 1, 60), (0, 1e-200, 60)])
def test_rounded_noise_is_noticed_at_any_scale_and_in_a_short_run(offset, scale, budget):
    noisy = with_noise(np.sum, 1, 0)
    result = pgeda.maximize(lambda x: offset + scale * round(noisy(x), 2), 12, seed=1, max_evaluations=budget)
    assert 0.05 < result.standard_error / scale < 3


def test_a_space_is_not_finished_while_its_points_are_out():
    optimizer = pgeda.Optimizer(n=3, seed=0)
    points = optimizer.ask(8)
    assert optimizer.ask(1).tolist()[0] in points.tolist() and not optimizer.done


def test_effects_count_a_variable_that_dwarfs_the_others():
    effects = pgeda.maximize(lambda x: 1e4 * x[3] + x[0] + x[1], 12, seed=1, max_evaluations=100).effects
    assert effects.iloc[0].tolist() == [("x3",), pytest.approx(1, abs=0.01)]


def test_noisy_false_forbids_repeats():
    rng = np.random.default_rng(0)
    counted = Counted(lambda x: x.sum() + rng.normal())
    result = pgeda.maximize(counted, 12, algorithm=pgeda.Auto(noisy=False), seed=1, max_evaluations=700)
    assert (repeats(counted), result.standard_error) == (0, 0)


def test_a_few_large_noisy_batches_end_with_the_point_believed_best():
    found = []
    for seed in range(4):
        function, top = smooth(seed)
        result = pgeda.maximize(with_noise(function, 0.1, seed), 10, 8, seed=seed, batch=64, max_evaluations=256)
        found.append([top - function(result.x), result.value - function(result.x), result.archive["value"].max() - top])
    gap, bias, luck = np.mean(found, axis=0)
    assert gap < 0.08 and abs(bias) < 0.06 < luck


def test_a_noisy_trap_is_solved():
    f = problems.trap(30)
    rng = np.random.default_rng(0)
    result = pgeda.maximize(lambda x: f(x) + 0.5 * rng.normal(), 30, seed=1, max_evaluations=20_000)
    assert f(result.x) == 30 == pytest.approx(result.value, abs=3 * result.standard_error)


def test_an_executor_gets_eight_points_at_a_time_in_every_phase():
    sizes = []
    f = problems.trap(40)
    with ThreadPoolExecutor(1) as pool:
        result = pgeda.maximize(
            lambda x: sizes.append(len(x)) or f(x) ** 0.5,
            40,
            vectorized=True,
            seed=1,
            executor=pool,
            max_evaluations=2000,
        )
    assert {"fitted", "local"} <= {*result.history["method"], *result.archive["origin"]}
    assert np.mean(sizes) > 7.5


def answered(steps):
    """The outcome of steps that need no evaluations."""
    with pytest.raises(StopIteration) as end:
        next(steps)
    return end.value.value


def pyramid_on(function, n):
    def lookup(points):
        yield from ()
        return [function(point) for point in points]

    return Pyramid(Space.of_size(n, 2), np.random.default_rng(0), lookup)


def test_wandering_crosses_a_valley_that_climbing_cannot():
    pyramid = pyramid_on(problems.trap(12, 2), 12)
    start = np.zeros(12, np.uint8)
    assert answered(pyramid.climb(start)).value == 6
    assert answered(pyramid.wander(start, 3000)).value == 12


def test_exchanges_move_along_a_constraint_that_stops_a_climb():
    pyramid = pyramid_on(lambda x: x @ np.arange(20) if x.sum() == 3 else -np.inf, 20)
    start = (np.arange(20) < 3).astype(np.uint8)
    assert answered(pyramid.climb(start)).value == 0 + 1 + 2
    assert answered(pyramid.exchange(start, 500)).value == 17 + 18 + 19


def test_a_long_run_owes_improvements_to_wandering(monkeypatch):
    gains = []
    wander = Pyramid.wander

    def watched(pyramid, point, steps):
        found = yield from wander(pyramid, point, steps)
        gains.append(found.value - rugged(point))
        return found

    def rugged(x):
        return f(x) ** 2

    f = problems.nk(150, 4)
    monkeypatch.setattr(Pyramid, "wander", watched)
    pgeda.maximize(rugged, 150, seed=1, max_evaluations=30_000)
    assert any(gain > 0 for gain in gains)


def test_a_gap_before_the_optimum_is_jumped():
    def jump(x):
        ones = int(x.sum())
        return math.sqrt(ones + 2 if ones <= 38 or ones == 40 else 0)

    results = [pgeda.maximize(jump, 40, seed=seed, target=42**0.5, max_evaluations=15_000) for seed in range(2)]
    assert [result.stop_reason for result in results] == ["target"] * 2


def test_mixing_puts_the_blocks_of_a_trap_together():
    pyramid = pyramid_on(problems.trap(40), 40)
    starts = np.random.default_rng(0).integers(2, size=(60, 40)).astype(np.uint8)
    assert max(answered(pyramid.climb(start)).value for start in starts) < 39
    assert max(answered(pyramid.raise_point(start)).value for start in starts) == 40
