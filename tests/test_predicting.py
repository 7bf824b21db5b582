"""The chances of one column for many rows."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgeda


@settings(deadline=None, derandomize=True, max_examples=25)
@given(st.lists(st.integers(1, 3), min_size=2, max_size=5), st.integers(0, 999))
def test_predictions_agree_with_the_whole_table(sizes, seed):
    rng = np.random.default_rng(seed)
    n = len(sizes)
    scopes = [rng.permutation(n)[:2] for _ in range(n)]
    function = pgeda.ADF(scopes, [rng.normal(size=np.take(sizes, scope)) for scope in scopes], sizes)
    points = np.indices(sizes).reshape(n, -1).T
    weights = np.exp(function(points))
    target = int(rng.integers(n))
    frame = pd.DataFrame(rng.integers(sizes, size=(6, n)), list("uvwxyz"), function.names)
    frame = frame.mask(rng.random(frame.shape) < 0.3)
    before = frame.copy()

    found = pgeda.predict(function, frame, f"x{target}")
    pd.testing.assert_frame_equal(frame, before)
    for label, row in zip(frame.index, frame.to_numpy()):
        agrees = np.delete((points == row) | np.isnan(row), target, axis=1).all(axis=1)
        expected = np.bincount(points[agrees, target], weights[agrees])
        assert found.loc[label].tolist() == pytest.approx(expected / expected.sum())


def test_a_wide_model_needs_no_partition_function():
    grid = pgeda.problems.ising(60)
    points = np.zeros((2, grid.n), int)
    points[1, 70] = 1
    found = pgeda.predict(grid, pd.DataFrame(points, columns=grid.names), "x70")
    assert np.log(found[1] / found[0]).tolist() == pytest.approx([np.diff(grid(points))[0]] * 2)


@pytest.fixture
def smokers(cli):
    rows = pd.DataFrame({"Smoker": ["Yes"] * 50 + ["No"] * 50, "Cough": ["=wet"] * 45 + ["dry"] * 55})
    network = pgeda.learn_bayesian_network(rows)
    pgeda.save_model(network, "m.json")
    return network


def test_the_command_needs_no_column_for_what_it_predicts(cli, smokers):
    Path("new.csv").write_text("ID;Smoker\nA;No\nB;Yes\nC;\n")
    printed = pd.read_csv(io.StringIO(cli("predict", "m.json", "new.csv", "Cough")[1]))
    assert printed["Cough"].tolist() == ["dry", "'=wet", "dry"]
    expected = [pgeda.marginals(smokers, seen)["Cough"][1] for seen in ({"Smoker": "No"}, {"Smoker": "Yes"}, {})]
    assert printed["P(Cough = dry)"].tolist() == pytest.approx(expected)
    assert cli("predict", "m.json", "new.csv", "Cough", "-o", "out.xlsx")[0] == 0
    assert pd.read_excel("out.xlsx")["Cough"].tolist() == ["dry", "=wet", "dry"]
    assert "Cough" in cli("predict", "m.json", "new.csv", "Coughs")[2]


def test_a_forbidden_row_has_no_prediction(cli):
    function = pgeda.ADF([[0, 1]], [[[0, 1], [-np.inf, -np.inf]]])
    pgeda.save_model(function, "m.json")
    Path("new.csv").write_text("x0,x1\n1,0\n0,0\n")
    _, forbidden, allowed = cli("predict", "m.json", "new.csv", "x1")[1].splitlines()
    assert forbidden == ",,"
    assert allowed.startswith("1,0.2689")
    Path("new.csv").write_text("x0,x1\n1,0\n")
    assert cli("predict", "m.json", "new.csv", "x1")[1].splitlines()[1:] == [",,"]


def test_new_rows_take_the_spelling_of_the_model(cli, smokers):
    Path("new.csv").write_text("Smoker,Cough\nyes,dry\nyes,DRY\nN,dry\n")
    assert "'yes' and 'Yes' differ only in letter case" in cli("score", "m.json", "new.csv")[2]
    folded = pgeda.read_table("new.csv", model=smokers, case="fold")
    assert folded.to_dict("list") == {"Smoker": ["Yes", "Yes", "No"], "Cough": ["dry"] * 3}


def test_columns_are_found_in_another_letter_case(cli):
    rows = pd.DataFrame({"Code": ["1", "01"] * 20, "t": [0, 1] * 20, "T": [0, 0, 1, 1] * 10}).astype("category")
    network = pgeda.learn_bayesian_network(rows)
    Path("new.csv").write_text("CODE,T\n01,0\n")
    new = pgeda.read_table("new.csv", model=network)
    assert pgeda.predict(network, new, "t").idxmax(axis=1).tolist() == [1]
    with pytest.raises(pgeda.InputError, match=r"no column for \['t'\]"):
        pgeda.log_likelihood(network, new)


def test_states_that_a_model_keeps_apart_stay_apart(cli):
    rows = pd.DataFrame({"gene": ["AA", "Aa", "aa"] * 5, "tall": [1, 1, 0] * 5})
    with pytest.warns(pgeda.TableWarning, match="only in letter case in 'gene'"):
        network = pgeda.learn_bayesian_network(rows)
    rows.to_csv("new.csv", index=False)
    assert pgeda.read_table("new.csv", model=network)["gene"].tolist() == rows["gene"].tolist()
