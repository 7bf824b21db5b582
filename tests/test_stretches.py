"""Long work on models is cut into stretches: the deadline is seen, and no result changes."""

import itertools

import numpy as np
import pytest

import pgeda
from pgeda._core.arrays import packed, take
from pgeda._core.deadline import OutOfTime, time_limit
from pgeda._core.sets import first_containing, maximal_sets, most_overlapping_first
from pgeda.models.chains import tables_only, without_chains
from pgeda.models.network import build_families
from pgeda.models.tables import as_table
from pgeda.models.terms import LANES


def shorten_stretches(monkeypatch):
    monkeypatch.setattr("pgeda._core.pacing.WORK_PER_CALL", 5000)
    monkeypatch.setattr("pgeda.models.terms.WORK_PER_CALL", 5000)


def mixed_function(seed):
    """Tables, short indicators and long ones in a random order, over variables of several sizes."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 5, 12)
    scopes = [rng.permutation(12)[: rng.integers(1, 11)] for _ in range(40)]
    tables = []
    for scope in scopes:
        if len(scope) < 4 and rng.random() < 0.5:
            tables.append(rng.normal(size=sizes[scope]))
        else:
            tables.append(pgeda.Indicator(rng.integers(sizes[scope]).tolist(), rng.normal(), rng.normal()))
    return pgeda.ADF(scopes, tables, sizes, constant=1.5)


def population(function, size):
    rows = np.random.default_rng(0).integers(function.cardinalities, size=(size, function.n))
    return function.variables.population(rows)


@pytest.mark.parametrize("seed", range(3))
def test_short_stretches_change_no_result(seed, monkeypatch):
    f = mixed_function(seed)
    points = population(f, 2 * LANES + 7)
    chosen = np.arange(points.shape[1])[::-2]

    def results():
        return [f.evaluate(points), take(points, chosen), packed(points == 1), *tables_only(f).terms]

    whole = results()
    shorten_stretches(monkeypatch)
    for at_once, in_stretches in zip(whole, results()):
        assert np.array_equal(at_once, in_stretches)


@pytest.mark.parametrize("seed", range(3))
def test_chains_fold_back_into_the_same_function(seed):
    f = mixed_function(seed)
    expanded = tables_only(f)
    assert expanded.n > f.n and not expanded.terms.is_indicator.any()
    points = population(f, 500)
    assert without_chains(expanded).evaluate(points) == pytest.approx(f.evaluate(points))


def test_allowed_states_follow_tables_and_indicators():
    tables = [[0, -np.inf, 0], pgeda.Indicator([2], -np.inf), pgeda.Indicator([1], 0, -np.inf), [[-np.inf] * 2] * 3]
    f = pgeda.ADF([[0], [0], [1], [0, 2]], tables, [3, 4, 2])
    expected = [[True, False, False], as_table(tables[2], [4]) == 0, [True, True]]
    assert f.allowed_states().tolist() == list(itertools.chain(*expected))


SETS = [(variable, variable + 1) for variable in range(1000)]
LONG_WORK = {
    "evaluate": lambda f: f.evaluate(np.zeros((f.n, 50), np.uint8)),
    "take": lambda f: take(np.zeros((f.n, 50), np.uint8), np.arange(50)),
    "packed": lambda f: packed(np.zeros((f.n, 50), bool)),
    "tables_only": tables_only,
    "scopes": lambda f: f.scopes,
    "tables": lambda f: f.tables,
    "scaled": lambda f: f.scaled(2),
    "edges": lambda f: f.edges(),
    "maximal_sets": lambda f: maximal_sets(SETS),
    "first_containing": lambda f: first_containing(SETS, SETS),
    "most_overlapping_first": lambda f: list(most_overlapping_first(SETS)),
    "build_families": lambda f: build_families(f.cardinalities, [[]] * f.n),
}


@pytest.mark.parametrize("name", LONG_WORK)
def test_long_work_sees_the_deadline(name, monkeypatch):
    f = pgeda.ADF(SETS, [pgeda.Indicator([0, 1])] * len(SETS))
    shorten_stretches(monkeypatch)
    with time_limit(-1), pytest.raises(OutOfTime):
        LONG_WORK[name](f)


def test_a_small_evaluation_is_finished_after_the_deadline():
    f = pgeda.problems.onemax(5)
    with time_limit(-1):
        assert f([1] * 5) == 5
