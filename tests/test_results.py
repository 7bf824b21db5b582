"""What a result says is true."""

import time

import numpy as np
import pytest
from obvious import Counted

import pgeda
from pgeda import ADF, problems
from pgeda._core import compiled


@pytest.mark.parametrize("algorithm", ["auto", "umda:20"])
@pytest.mark.parametrize("function", [lambda x: np.inf, ADF([[0, 1, 2]], [np.full((2, 2, 2), -np.inf)])])
def test_the_minimum_of_nothing_is_plus_infinity(function, algorithm):
    result = pgeda.minimize(function, 3, algorithm=algorithm, seed=1)
    assert (result.value, result.feasible) == (np.inf, False)
    assert (result.history["best"] == np.inf).all()


def test_a_forbidden_point_of_a_generation_costs_infinity():
    generations = []
    algorithm = pgeda.UMDA(200, prior=5, max_generations=2)
    pgeda.minimize(lambda x: np.inf if x[0] else x.sum(), 6, algorithm=algorithm, seed=1, callback=generations.append)
    first = generations[0]
    assert first.x[:, 0].any()
    assert first.values.tolist() == np.where(first.x[:, 0], np.inf, first.x.sum(axis=1)).tolist()


@pytest.mark.parametrize(
    "algorithm",
    [pgeda.FGEDA(200, max_generations=1), pgeda.EDA(200, learner=lambda *_: problems.onemax(10), max_generations=1)],
)
def test_a_learned_factor_graph_has_no_beta(algorithm):
    result = pgeda.maximize(problems.trap(10), algorithm=algorithm, seed=1)
    assert result.beta is None
    assert result.model.check_model()


@pytest.mark.parametrize("lowest", [-2, 1])
def test_the_assignment_of_an_ioh_problem_has_its_own_values(lowest):
    ioh = pytest.importorskip("ioh")
    problem = ioh.wrap_problem(
        lambda x: float(x[0] - x[1]),
        f"from_{lowest}",
        ioh.ProblemClass.INTEGER,
        dimension=2,
        optimization_type=ioh.OptimizationType.MAX,
        lb=lowest,
        ub=lowest + 3,
    )
    result = pgeda.maximize(problem, seed=1)
    assert result.assignment == {"x0": lowest + 3, "x1": lowest}
    assert problem(result.x) == result.value == 3


@pytest.mark.parametrize("part", [{"local_search": "hill"}, {"local_search": pgeda.HillClimber}, {"surrogate": ""}])
def test_a_part_that_would_be_ignored_is_refused(part):
    with pytest.raises(TypeError, match=next(iter(part))):
        pgeda.UMDA(**part)


@pytest.mark.parametrize("budget", [1, 10, 600, 2000])
def test_discover_keeps_to_its_budget(budget):
    counted = Counted(problems.trap(500))
    found = pgeda.discover(counted, 500, seed=1, max_evaluations=budget)
    assert found.evaluations == len(counted.points) <= budget
    assert found.adf is None and "budget" in found.reason


def test_compiling_is_not_charged_to_the_time_limit(monkeypatch):
    optimizer = pgeda.Optimizer(n=30, max_seconds=500)
    optimizer.ask(1)
    now = time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: now() + 1000)
    monkeypatch.setattr(compiled._COMPILING, "seconds", compiled.compile_seconds() + 1000)
    optimizer.tell([1.0])
    assert not optimizer.done
