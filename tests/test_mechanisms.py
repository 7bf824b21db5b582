"""Each part of a search has an effect of its own, which is lost if the part is switched off."""

import numpy as np
import pytest

import pgeda
from pgeda import problems
from pgeda.search.eda.population import Population


def test_a_restricted_tournament_replaces_the_nearest_point_only_if_better():
    points = np.array([[0, 0, 0, 0, 0, 0], [1, 1, 1, 1, 1, 1]], np.uint8).T
    newcomers = np.array([[1, 1, 1, 1, 1, 0], [0, 0, 0, 0, 0, 1], [0, 1, 1, 1, 1, 1]], np.uint8).T
    population = Population.evaluated(points, np.array([1.0, 5.0]))
    offspring = Population.evaluated(newcomers, np.array([6.0, 0.0, 4.0]))
    survivors = pgeda.RestrictedTournament(window=50)(population, offspring, np.random.default_rng(0))
    assert survivors.tolist() == [0, 2]


def test_restricted_tournaments_keep_the_lower_of_two_peaks():
    def two_peaks(x):
        return np.maximum(x.sum(axis=1) + 0.5, 12 - x.sum(axis=1))

    def last_population(replacement):
        seen = []

        def watched(population, offspring, rng):
            seen.append(population.x.sum(axis=1))
            return replacement(population, offspring, rng)

        algorithm = pgeda.HBOA(400, replacement=watched, max_generations=40, patience=40)
        pgeda.maximize(two_peaks, 12, algorithm=algorithm, vectorized=True, seed=1)
        return seen[-1]

    assert {0, 12} <= set(last_population(pgeda.RestrictedTournament()))
    assert 0 not in last_population(pgeda.Elitist())


@pytest.mark.parametrize("evaluate_steps", [False, True])
def test_substructural_search_flips_whole_blocks_of_a_trap(evaluate_steps):
    f = problems.trap(50)

    def best(local_search):
        algorithm = pgeda.FDA(1000, local_search=local_search, max_generations=1)
        return pgeda.maximize(f, algorithm=algorithm, seed=1).value

    assert best(pgeda.SubstructuralSearch(0.01, evaluate_steps=evaluate_steps)) == 50
    assert best(None) < 42
    assert best(pgeda.HillClimber(0.01)) < 47


def test_a_hill_climber_reaches_local_optima_of_a_black_box():
    weights = np.arange(1, 41)
    algorithm = pgeda.UMDA(4, local_search=pgeda.HillClimber(), max_generations=1)
    result = pgeda.maximize(lambda x: weights @ x, 40, algorithm=algorithm, seed=1)
    assert result.x.all()
    assert set(result.archive["origin"]) == {"random", "model", "local"}


def test_a_surrogate_saves_evaluations():
    def evaluations(surrogate):
        algorithm = pgeda.UMDA(3000, surrogate=surrogate)
        return pgeda.maximize(problems.onemax(30), algorithm=algorithm, seed=1, target=30).evaluations

    assert 5 * evaluations(pgeda.Surrogate()) < evaluations(None)


def test_a_repair_sees_every_point_before_the_function():
    def repair(x, rng):
        return np.sort(x, axis=1)

    result = pgeda.maximize(
        lambda x: -abs(x.sum() - 3), 9, algorithm=pgeda.UMDA(30, local_search=repair), batch=7, seed=1
    )
    assert (np.diff(result.archive.iloc[:, :9].to_numpy()) >= 0).all()


def test_the_elite_outlives_worse_offspring():
    def bests(replacement):
        seen = []

        def selection(values, rng):
            seen.append(values.max())
            return np.ones(len(values), int)

        algorithm = pgeda.UMDA(20, selection, replacement=replacement, max_generations=15, patience=15)
        pgeda.maximize(problems.onemax(60), algorithm=algorithm, seed=1)
        return np.diff(seen)

    assert bests(pgeda.Elitist(1)).min() >= 0 > bests(pgeda.Elitist(0)).min()
