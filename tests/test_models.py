from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from obvious import adfs, all_points, pgmpy_probabilities, probabilities, values

import pgeda
from pgeda import ADF, problems


@given(adfs())
def test_evaluation_is_the_sum_of_the_terms(f):
    np.testing.assert_allclose(f(all_points(f.cardinalities)), values(f), atol=1e-12)


@given(adfs())
def test_export_is_the_same_distribution_and_reads_back(f):
    assume(values(f).max() > -np.inf)
    graph = f.boltzmann(0.7)
    assert graph.check_model()
    np.testing.assert_allclose(
        pgmpy_probabilities(graph, f.names, f.cardinalities), probabilities(f.scaled(0.7)), atol=1e-12
    )
    np.testing.assert_allclose(values(pgeda.as_adf(graph)), values(f.scaled(0.7)), atol=1e-12)


def test_export_keeps_what_underflows_until_it_is_changed():
    f = problems.ising(3).scaled(5000)
    with pytest.warns(pgeda.UnderflowWarning):
        graph = f.boltzmann()
    assert pgeda.log_partition(graph) == pytest.approx(pgeda.log_partition(f))
    graph.factors[0].values[:] = 1
    flattened = ADF(f.scopes[1:], f.tables[1:], constant=f.tables[0].max())
    assert pgeda.log_partition(graph) == pytest.approx(pgeda.log_partition(flattened))


def test_a_long_clause_has_no_table_in_any_form():
    f = problems.example2(200)
    graph = f.boltzmann(0.1)
    assert graph.check_model()
    assert max(factor.values.size for factor in graph.factors) <= 8
    assert pgeda.maximize(graph).x.tolist() == [1] * 200


def test_forbidden_stays_forbidden_when_negated():
    f = ADF([[0]], [[-np.inf, 1.0, 2.0]])
    assert f.scaled(-1)([0]) == f.scaled(0)([0]) == -np.inf
    assert pgeda.minimize(f).value == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ADF([[0, 0]], [np.zeros((2, 2))]), "twice"),
        (lambda: ADF([[-1]], [[0, 1]]), "outside"),
        (lambda: ADF([[0]], [[0, np.nan]]), "nan"),
        (lambda: ADF([[0]], [[0, 1, 2]], [2]), "does not fit"),
        (lambda: ADF([[10**12]], [[0, 1]]), "limit"),
        (lambda: problems.trap(10)([2] * 10), "states are 0 to 1"),
        (lambda: problems.trap(10)([0] * 9), "shape"),
        (lambda: problems.trap(12), "not filled"),
        (lambda: problems.trap(60, 60), "limit"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    "f",
    [
        problems.trap(10),
        problems.trap(9, 5, overlap=1, shuffle=True),
        problems.iso(9),
        problems.parity(9),
        problems.onemax(5),
        problems.example1(6),
        problems.example2(6),
        problems.example3(6),
        problems.shuffled(problems.iso(7), 3),
    ],
)
def test_stated_optima_are_the_maxima(f):
    assert values(f).max() == f.optimum


def test_the_papers_definitions():
    assert [problems.trap(5)([1] * ones + [0] * (5 - ones)) for ones in range(6)] == [4, 3, 2, 1, 0, 5]
    assert [
        len(f.interaction_graph().edges) for f in (problems.iso(49), problems.ising(7), problems.ising(4, torus=True))
    ] == [72, 84, 32]
    assert {len(set(scope)) for scope in problems.nk(30).scopes} == {3}


def test_a_table_is_evaluated_by_its_names():
    f = ADF([[0, 1]], [[[0, 1], [2, 3]]], states=[[1, 0], ["a", "b"]])
    assert f(pd.DataFrame({"x1": ["a"], "x0": [0]})).tolist() == [2]


def test_columns_named_by_numbers_hold_states_in_any_order():
    table = [[0, 1], [2, 3]]
    frame = pd.DataFrame({1: [0], 0: [0]})
    for names in (None, [0, 1], ["0", "1"]):
        f = ADF([[0, 1]], [table], names=names, states=[[1, 0], [0, 1]])
        assert f(frame).tolist() == [2]
        assert f(frame.iloc[0]) == f({1: 0, 0: 0}) == 2
    assert ADF([[0, 1]], [table])(pd.DataFrame({1: [1], 0: [0]})).tolist() == [1]


COMMITTEE = Path(__file__).parents[1] / "examples/committee.wcnf"


@pytest.mark.parametrize(
    ("copied", "value"),
    [
        (lambda f: f.scaled(1), 11),
        (lambda f: f.scaled(2), 22),
        (lambda f: f.scaled(-1).scaled(-1), 11),
        (lambda f: f.given({}), 11),
        (lambda f: problems.shuffled(f, 1), 11),
    ],
)
def test_a_copy_keeps_the_files_sense(copied, value):
    assert pgeda.maximize(copied(pgeda.read_problem(COMMITTEE))).file_value == value


def test_a_copy_keeps_each_attribute_that_still_holds():
    f = problems.ising(2)
    f.optimum = values(f).max()
    f.parameters = 4
    for copy in (f.scaled(3), f.scaled(0), f.scaled(-1), f.given({}), f.given({"x0": 1, "x1": 1, "x2": 0})):
        assert (copy.grid, copy.parameters) == ((2, 2), 4)
        assert copy.optimum in (None, pytest.approx(values(copy).max()))
    assert (f.scaled(3).optimum, f.given({}).optimum) == (3 * f.optimum, f.optimum)
    shuffled = problems.shuffled(f, 3)
    assert (shuffled.optimum, shuffled.parameters, shuffled.grid) == (f.optimum, 4, None)


def test_an_indicator_takes_an_array():
    f = ADF([np.array([0, 1]), [1, 2]], [pgeda.Indicator(np.array([1, 0]), 2), pgeda.Indicator(np.array([0, 1]))])
    assert values(f).tolist() == [0, 1, 0, 0, 2, 3, 0, 0]


@pytest.mark.parametrize("names", [["a", "b", "c"], [10, 20, 30], [(0, 0), (0, 1), (1, 0)]])
def test_scopes_take_names(names):
    f = ADF([[names[2], names[0]]], [[[0, 1], [2, 3]]], names=names)
    assert f.scopes == [(2, 0)]
    with pytest.raises(ValueError, match="no variable 'd'"):
        ADF([["d"]], [[0, 1]], names=names)
