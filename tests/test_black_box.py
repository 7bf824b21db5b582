import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from obvious import Counted, adfs, all_points, random_adf, values

import pgeda
from pgeda import ADF, problems


@given(adfs(zeros=0))
def test_discovery_recovers_the_function(f):
    counted = Counted(f)
    found = pgeda.discover(counted, cardinalities=f.cardinalities, seed=1, checks=300)
    np.testing.assert_allclose(values(found.adf), values(f), atol=1e-9)
    assert found.evaluations == len(counted.points) == len(set(counted.points))


@pytest.mark.parametrize("rounded", [np.float32, lambda value: round(value, 4)])
def test_discovery_sees_through_rounding(rounded):
    f = problems.ising(6)
    found = pgeda.discover(lambda x: rounded(f(x)), 36, seed=1)
    assert found.adf.edges() <= f.edges()
    assert len(f.edges() - found.adf.edges()) <= 2


def test_discovery_finds_terms_of_very_different_scale():
    f = problems.nk(30)
    mixed = ADF(f.scopes, [table * 10.0 ** (4 - 4 * (term % 3)) for term, table in enumerate(f.tables)])
    assert pgeda.discover(lambda x: mixed(x), 30, seed=1).adf.edges() == f.edges()


def test_discovery_says_why_it_gives_up():
    assert "interact" in pgeda.discover(lambda x: np.sqrt(x.sum()), 30, seed=1).reason
    assert "forbidden" in pgeda.discover(lambda x: -np.inf if x[0] else 0, 5, seed=1).reason


@given(adfs(states=2, zeros=0))
def test_walsh_coefficients_rebuild_the_function(f):
    spins = 1 - 2 * all_points(f.cardinalities)
    for coefficients in (pgeda.walsh_coefficients(f), pgeda.walsh_coefficients(lambda x: f(x), f.n)):
        rebuilt = sum(weight * spins[:, list(members)].prod(axis=1) for members, weight in coefficients.items())
        np.testing.assert_allclose(rebuilt, values(f), atol=1e-9)


def test_the_published_probing_methods():
    iso, trap = problems.shuffled(problems.iso(15)), problems.shuffled(problems.trap(30))
    assert pgeda.detect_linkage(iso, k=3, seed=1).sets == sorted(tuple(sorted(scope)) for scope in iso.scopes)
    assert pgeda.separable_blocks(trap, k=5, seed=1).sets == sorted(tuple(sorted(scope)) for scope in trap.scopes)


@pytest.mark.parametrize(
    ("f", "budget"),
    [
        (problems.trap(120), 4000),
        (problems.iso(121), 3500),
        (problems.ising(10), 2500),
        (problems.nk(50), 2200),
        (random_adf(1, 40, 50, 4, 2), 4000),
    ],
)
def test_the_default_needs_few_evaluations_and_a_repeat_or_two(f, budget):
    f = problems.shuffled(f, 5)
    counted = Counted(f)
    result = pgeda.maximize(counted, cardinalities=f.cardinalities, seed=1, target=pgeda.Exact(f).maximum.value)
    assert (result.stop_reason, result.method, result.proved) == ("target", "discovery", False)
    assert result.evaluations == len(counted.points) <= min(len(set(counted.points)) + 2, budget)


def test_without_a_target_the_model_is_the_discovered_boltzmann_distribution():
    f = problems.ising(4)
    result = pgeda.minimize(lambda x: f(x), 16, seed=1)
    assert result.value == pytest.approx(pgeda.Enumeration(f).values.min())
    assert result.beta < 0
    assert pgeda.kl(f.scaled(result.beta), result.model) < 1e-9
    assert result.discovered.edges() == f.edges()


TRAP = problems.trap(30)


@pytest.mark.parametrize(
    ("function", "best"),
    [
        (lambda x: TRAP(x) ** 0.5, 30**0.5),
        (lambda x: np.argmin(np.append(x, 0)), 30),
        (lambda x: x.sum() if x[:10].sum() <= 3 else -np.inf, 23),
        (lambda x: x.sum() + 20 * (x[:9].sum() == 0), 41),
    ],
)
def test_functions_without_a_sparse_structure(function, best):
    counted = Counted(function)
    result = pgeda.maximize(counted, 30, seed=1, target=best, max_evaluations=50_000)
    assert result.stop_reason == "target"
    assert len(counted.points) <= len(set(counted.points)) + 2
    assert result.model.check_model()


def test_an_executor_changes_nothing_in_a_discovery():
    with ThreadPoolExecutor(3) as pool:
        alone, together = (
            pgeda.maximize(lambda x: TRAP(x), 30, seed=1, executor=executor) for executor in (None, pool)
        )
    assert (alone.evaluations, alone.value) == (together.evaluations, together.value)


def test_a_checkpoint_loses_no_evaluation(tmp_path):
    def fragile(x):
        return TRAP(x) / (len(first.points) <= 200)

    first, second, whole, path = Counted(fragile), Counted(TRAP), Counted(TRAP), tmp_path / "log"
    with pytest.raises(ZeroDivisionError):
        pgeda.maximize(first, 30, checkpoint=path, target=30)
    path.write_text(path.read_text() + "[[0,1,")
    resumed = pgeda.maximize(second, 30, checkpoint=path, target=30)
    pgeda.maximize(whole, 30, seed=resumed.seed, target=30)
    assert list(dict.fromkeys(first.points[:200] + second.points)) == list(dict.fromkeys(whole.points))
    assert json.loads(path.read_text().splitlines()[0])["version"] == 2
    with pytest.raises(ValueError, match="cardinalities"):
        pgeda.maximize(second, 31, checkpoint=path)


def test_an_ioh_problem_is_taken_as_it_is():
    ioh = pytest.importorskip("ioh")
    problem = ioh.get_problem(19, instance=2, dimension=36, problem_class=ioh.ProblemClass.PBO)
    result = pgeda.maximize(problem, seed=1, target=problem.optimum.y)
    assert (result.stop_reason, result.evaluations) == ("target", problem.state.evaluations)


def test_annealing_meets_constraints_that_random_points_break():
    rng = np.random.default_rng(0)
    pairs = [pair for pair in rng.integers(40, size=(120, 2)).tolist() if pair[0] != pair[1]]
    f = ADF(
        [*pairs, *[[v] for v in range(40)]], [[[0, 0], [0, -np.inf]]] * len(pairs) + [[0, w] for w in rng.random(40)]
    )
    result = pgeda.maximize(f, algorithm="annealing", seed=1, target=pgeda.Exact(f).maximum.value)
    assert (result.stop_reason, result.proved) == ("target", False)
