"""Rows that a model has not seen, and files that can be read in two ways."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pgeda

pytestmark = pytest.mark.filterwarnings("ignore::pgeda.TableWarning")

MARKERS = [-99, "not -- known_x20_"]
NEW = pd.DataFrame({"height": [-99, 190.0, 150.0], "sport": ["yes", MARKERS[1], "no"], "pets": [1, 0, -99]})
WITH_NAN = NEW.mask(NEW.isin(MARKERS))


@pytest.fixture(scope="module")
def people():
    """No cell is missing here, and the markers must be kept all the same."""
    rng = np.random.default_rng(1)
    height = rng.normal(170, 10, 200).round(1)
    return pd.DataFrame({"height": height, "sport": np.where(height > 175, "yes", "no"), "pets": np.arange(200) % 3})


@pytest.fixture(scope="module")
def network(people):
    return pgeda.learn_bayesian_network(people, missing=MARKERS)


def test_a_network_keeps_its_markers(network):
    expected = pgeda.log_likelihood(network, WITH_NAN)
    assert pgeda.log_likelihood(network, NEW) == expected
    assert pgeda.log_likelihood(network.copy(), NEW, missing="other") == pytest.approx(expected)
    assert pgeda.log_likelihood(network, WITH_NAN.fillna({"height": -98})) != expected
    with pytest.raises(pgeda.InputError, match="-99 stands for a missing value"):
        pgeda.marginals(network, {"height": -99})


def test_a_factor_graph_keeps_its_markers(people, tmp_path):
    graph = pgeda.learn_factor_graph(people, missing=MARKERS)
    pgeda.save_model(graph, tmp_path / "graph.json")
    for model in (graph, graph.to_markov_model(), pgeda.load_model(tmp_path / "graph.json")):
        assert pgeda.log_likelihood(model, NEW) == pytest.approx(pgeda.log_likelihood(graph, WITH_NAN))


@pytest.mark.parametrize("name", ["model.json", "model.bif", "model.xmlbif"])
def test_a_file_keeps_the_markers(network, name, tmp_path):
    pgeda.save_model(network, tmp_path / name)
    loaded = pgeda.load_model(tmp_path / name)
    assert pgeda.log_likelihood(loaded, NEW) == pytest.approx(pgeda.log_likelihood(network, WITH_NAN))


def test_only_markers_need_the_second_version(network, tmp_path):
    for model, version in ((network, 2), (pgeda.problems.trap(5), 1)):
        pgeda.save_model(model, tmp_path / "model.json")
        assert json.loads((tmp_path / "model.json").read_text())["version"] == version


def test_the_commands_keep_the_markers(cli, people):
    people.to_csv("people.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    cli("learn", "people.csv", "--missing", MARKERS[0], "--missing", MARKERS[1], "-o", "model.json")
    assert json.loads(cli("score", "model.json", "new.csv", "--json")[1])["missing_cells"] == 3


@pytest.mark.parametrize("form", ["${}", "{}%", "{} cm", '"{},0"'])
def test_a_few_amounts_fall_into_a_models_bins(cli, network, form):
    pgeda.save_model(network, "model.json")
    with open("new.csv", "w") as file:
        print("height,sport,pets", *(f"{form.format(height)},no,1" for height in (150, 190)), sep="\n", file=file)
    expected = pgeda.log_likelihood(network, pd.DataFrame({"height": [150, 190], "sport": "no", "pets": 1}))
    assert pgeda.log_likelihood(network, pgeda.read_table("new.csv", model=network)) == expected
    assert json.loads(cli("score", "model.json", "new.csv", "--json")[1])["log_likelihood"] == pytest.approx(expected)
    with pytest.raises(pgeda.InputError, match="model=model"):
        pgeda.log_likelihood(network, pgeda.read_table("new.csv"))


@pytest.mark.parametrize("state", ["NA", "None"])
def test_a_state_that_became_nan_is_not_taken_for_a_missing_cell(people, state, tmp_path):
    frame = people.replace({"no": state})
    model = pgeda.learn_bayesian_network(frame, missing=[])
    frame.loc[0, "height"] = np.nan
    frame.to_csv(tmp_path / "t.csv", index=False, na_rep="NA")
    table = pgeda.read_table(tmp_path / "t.csv", model=model)
    table.attrs = {}
    assert pgeda.log_likelihood(model, table) == pgeda.log_likelihood(model, frame)
    lost = pd.read_csv(tmp_path / "t.csv")
    with pytest.raises(pgeda.InputError, match=f"missing cells or its state '{state}'"):
        pgeda.log_likelihood(model, lost)
    declared = lost.astype({"sport": pd.CategoricalDtype(model.states["sport"])})
    assert pgeda.log_likelihood(model, declared) > pgeda.log_likelihood(model, frame)


def test_an_unseen_state_is_named_with_its_row_and_a_remedy_that_works(network):
    rows = WITH_NAN.assign(pets=[1, 0, 7])
    with pytest.raises(pgeda.InputError, match=r"(?s)row 3 .*'pets' has no state 7.*`missing=`"):
        pgeda.log_likelihood(network, rows)
    assert pgeda.log_likelihood(network, rows, missing=7) == pgeda.log_likelihood(network, WITH_NAN)


def test_whole_weights_are_announced_unless_they_are_called_counts(people, recwarn):
    frame = people[["sport", "pets"]][:20].assign(count=range(1, 21))
    pgeda.learn_bayesian_network(frame, weights="count")
    assert not recwarn
    with pytest.warns(pgeda.TableWarning, match="count 210 rows: if they are survey weights"):
        pgeda.learn_bayesian_network(frame.rename(columns={"count": "weight"}), weights="weight")


@pytest.mark.parametrize("header", [None, False])
def test_decimal_commas_without_a_header_are_not_split(header, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("1,5\n2,5\n1,5\n3,25\n")
    with pytest.raises(pgeda.InputError, match="line 1, '1,5', can be one number or two"):
        pgeda.read_table(path, header)
    assert pgeda.read_table(path, header, decimal=",")["x0"].tolist() == [1.5, 2.5, 1.5, 3.25]
    assert pgeda.read_table(path, header, separator="comma").shape == (4, 2)
    path.write_text("1,1\n0,1\n1,0\n")
    assert pgeda.read_table(path, header).shape == (3, 2)


def test_a_header_without_evidence_is_noted(tmp_path):
    (tmp_path / "t.csv").write_text("Ada,Rome\nBo,Oslo\nCy,Bern\n")
    assert "--no-header" in pgeda.read_table(tmp_path / "t.csv").attrs["pgeda_notes"][0]


BY_PYAGRUM = (
    "BAYES\n3\n2 2 2 \n3\n1 0   # a\n1 1   # b\n3 0 1 2   # c\n\n\n2\n  0.5 0.5 \n\n2\n  0.5 0.5 \n\n"
    "8\n  0.1 0.9 \n  0.2 0.8 \n  0.3 0.7 \n  0.4 0.6 \n\n\n"
)


@pytest.mark.parametrize("stripped", ["#.*", " *#.*", "(?m) *(#.*)?$"])
def test_pyagrums_tables_are_known_without_its_comments(stripped, tmp_path):
    path = tmp_path / "model.uai"
    text = re.sub(stripped, "", BY_PYAGRUM)
    path.write_text(text)
    with pytest.raises(pgeda.InputError, match="pyAgrum"):
        pgeda.read_problem(path)
    path.write_text("# UAI\n" + text)
    assert np.exp(pgeda.read_problem(path)([0, 1, 0])) == pytest.approx(0.25 * 0.2)


def test_a_file_loads_only_its_own_parser(tmp_path):
    (tmp_path / "x.wcnf").write_text("h 1 2 0\n3 -1 0\n")
    code = "import sys, pgeda; pgeda.read_problem('x.wcnf'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert {"pgeda.io.dimacs", "pgeda.io.bif", "pgeda.io.xmlbif"}.intersection(modules) == {"pgeda.io.dimacs"}
