"""Measurements, markers and weights, as the learners read them."""

import math
import warnings
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgeda
from pgeda.models.bins import bin_names, bins_of, quantile_cuts

pytestmark = pytest.mark.filterwarnings("ignore::pgeda.TableWarning")
LEARNERS = [pgeda.learn_bayesian_network, pgeda.learn_factor_graph]


def people(size=500, seed=1):
    rng = np.random.default_rng(seed)
    height = rng.normal(170, 10, size)
    weight = height - 100 + rng.normal(0, 2, size)
    return pd.DataFrame({"height": height, "weight": weight, "children": rng.integers(4, size=size)})


def states(model):
    variables = pgeda.as_adf(model).variables
    return dict(zip(variables.names, variables.states))


def ties(model):
    function = pgeda.as_adf(model)
    return {frozenset(function.names[variable] for variable in edge) for edge in function.edges()}


def same(first, second):
    first, second = pgeda.as_adf(first), pgeda.as_adf(second)
    return first.scopes == second.scopes and np.array_equal(first.terms.values, second.terms.values)


@pytest.mark.parametrize("learn", LEARNERS)
def test_measurements_are_binned_and_tied(learn):
    model = learn(people())
    assert ties(model) == {frozenset(["height", "weight"])}
    assert [len(labels) for labels in states(model).values()] == [3, 3, 4]


@pytest.mark.parametrize("suffix", [".json", ".bif", ".xmlbif"])
def test_a_saved_model_scores_new_measurements(tmp_path, suffix):
    model = pgeda.learn_bayesian_network(people())
    new = pd.concat([people(50, 2), pd.DataFrame({"height": [1e6], "weight": [-np.inf], "children": [0]})])
    by_hand = new.copy()
    for name in ("height", "weight"):
        labels = states(model)[name]
        cuts = [float(label.split(", ")[1][:-1]) for label in labels[:-1]]
        by_hand[name] = [labels[sum(value > cut for cut in cuts)] for value in new[name]]
    pgeda.save_model(model, tmp_path / f"model{suffix}")
    loaded = pgeda.load_model(tmp_path / f"model{suffix}")
    assert pgeda.log_likelihood(loaded, new) == pytest.approx(pgeda.log_likelihood(model, by_hand))


def test_evidence_may_be_a_measurement():
    model = pgeda.learn_bayesian_network(people())
    assert pgeda.marginals(model, {"height": 195.5})["weight"][-1] > 0.8


def test_what_is_never_binned():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "day": np.arange(400) % 32,
            "as floats": np.arange(400) % 32.0,
            "dose": rng.choice([0.5, 1, 2.5], 400),
            "category": pd.Categorical(np.arange(400) % 40),
            "declared": np.arange(400) % 40,
            "age": np.arange(400) % 33,
        }
    )
    found = states(pgeda.learn_bayesian_network(frame, states={"declared": range(41)}))
    assert [len(labels) for labels in found.values()] == [32, 32, 3, 40, 41, 3]


def test_bins_override():
    frame = people().round()
    assert len(states(pgeda.learn_bayesian_network(frame, bins=5))["weight"]) == 5
    assert len(states(pgeda.learn_bayesian_network(frame, bins=False))["weight"]) == frame["weight"].nunique()
    found = states(pgeda.learn_factor_graph(frame, bins={"height": [160, 180.5], "children": 2}))
    assert found["height"] == ["(-inf, 160]", "(160, 180.5]", "(180.5, inf)"]
    assert (len(found["weight"]), found["children"]) == (3, ["(-inf, 1]", "(1, inf)"])


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=60), st.integers(1, 9))
def test_no_bin_is_empty_and_the_names_keep_the_edges(numbers, count):
    values, weights = np.unique(numbers, return_counts=True)
    cuts = quantile_cuts(values, weights, count)
    found = bins_of(values, bin_names(cuts))
    assert found.tolist() == [sum(value > cut for cut in cuts) for value in values]
    assert set(found) == set(range(len(cuts) + 1))
    assert len(cuts) < count


def test_a_common_value_costs_one_bin():
    values = np.arange(301.0)
    assert quantile_cuts(values, np.array([5000] + [1] * 300), 4) == [0.5, 100, 200]


def test_auto_mpg(data):
    frame = pgeda.read_table(data / "table" / "auto_mpg.csv")
    assert nx.is_weakly_connected(pgeda.learn_bayesian_network(frame))
    training, held_out = frame.iloc[::2], frame.iloc[1::2]
    alone = pgeda.log_likelihood(pgeda.learn_bayesian_network(training, 0), held_out)
    assert pgeda.log_likelihood(pgeda.learn_bayesian_network(training), held_out) > alone + 2


def test_spellings_are_one_state():
    frame = pd.DataFrame({"n": ["1", "1.0", "01", "2"], "drink": ["caf\u00e9", "cafe\u0301", "tea", "tea"]})
    model = pgeda.learn_bayesian_network(frame)
    assert states(model) == {"n": ["1", "2"], "drink": ["caf\u00e9", "tea"]}
    assert math.isfinite(pgeda.log_likelihood(model, frame))


def test_markers():
    frame = pd.DataFrame({"a": ["x", "None", "NA", "N/A", "?", "", None, " ?"], "b": [1, 2, -9, 1, 2, 1, 2, 1]})
    assert states(pgeda.learn_bayesian_network(frame)) == {"a": ["None", "x"], "b": [-9, 1, 2]}
    assert states(pgeda.learn_bayesian_network(frame, missing=["None", -9])) == {
        "a": ["x"],
        "b": [1, 2],
    }
    declared = pgeda.learn_bayesian_network(frame, states={"a": ["x", "None", "NA"]})
    assert declared.get_cpds("a").values == pytest.approx([1 / 3] * 3, abs=0.05)


def test_measurements_as_text_with_a_marker():
    frame = people().round(2).astype(str)
    frame.loc[3, "height"] = "?"
    assert ties(pgeda.learn_bayesian_network(frame)) == {frozenset(["height", "weight"])}


def test_a_marker_that_the_model_has_is_a_state(tmp_path):
    (tmp_path / "t.csv").write_text("region,sale\nNA,1\nEU,NA\nEU,0\nEU,1\n")
    model = pgeda.learn_bayesian_network(
        pd.DataFrame({"region": ["NA", "EU", "EU", "EU"], "sale": [0, 1] * 2}), 0, prior=0, missing=[]
    )
    expected = (math.log(0.25) + 3 * math.log(0.75) + 3 * math.log(0.5)) / 4
    assert pgeda.log_likelihood(model, pgeda.read_table(tmp_path / "t.csv")) == pytest.approx(expected)
    as_text = pd.read_csv(tmp_path / "t.csv", keep_default_na=False)
    assert pgeda.log_likelihood(model, as_text) == pytest.approx(expected)
    (tmp_path / "t.csv").write_text("region,sale\nNA,1\n?,0\nEU,1\n")
    with pytest.raises(pgeda.InputError, match=r"missing=\[\]"):
        pgeda.log_likelihood(model, pgeda.read_table(tmp_path / "t.csv"))


@pytest.mark.parametrize("call", [*LEARNERS, lambda frame: pgeda.compare(frame, learners=["network", "chow_liu"])])
def test_one_announcement(call):
    frame = people().assign(pet=["cat", "dog", "?", "cat"] * 125, empty=np.nan)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(frame)
    (warning,) = caught
    assert all(part in str(warning.message) for part in ("'height' (3)", "'?'", "'pet'", "'empty'"))
    assert warning.filename == __file__


def test_a_plain_table_is_not_announced():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = pgeda.learn_bayesian_network(pd.DataFrame({"a": [0, 1, 0, 1, np.nan], "b": list("xyxyx")}))
    assert len(model) == 2


def test_a_saved_index_is_no_variable():
    frame = people().reset_index(names="Unnamed: 0")
    assert list(pgeda.learn_bayesian_network(frame)) == ["height", "weight", "children"]


@pytest.mark.parametrize("learn", LEARNERS)
@pytest.mark.parametrize("missing_share", [0, 0.2])
def test_counts_give_the_model_of_their_rows(learn, missing_share):
    rows = pgeda.sample(pgeda.problems.ising(2), 1500, seed=1)
    rows["size"] = rows["x0"] * 20 + np.random.default_rng(1).integers(40, size=1500)
    rows = rows.mask(np.random.default_rng(2).random(rows.shape) < missing_share)
    counts = rows.value_counts(dropna=False).reset_index()
    counts.loc[len(counts)] = [7, 7, 7, 7, 7, 0]
    model = learn(rows)
    assert same(learn(counts, weights="count"), model)
    assert same(learn(counts.drop(columns="count"), weights=counts["count"][::-1]), model)
    assert pgeda.log_likelihood(model, counts, weights="count") == pytest.approx(pgeda.log_likelihood(model, rows))


@pytest.mark.parametrize("learn", LEARNERS)
def test_counts_too_large_to_write_out_count_in_full(learn):
    counts = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "n": [1001, 1000, 1000, 1001]})
    assert not ties(learn(counts, weights="n"))
    assert ties(learn(counts, weights=counts.pop("n") * 10**6))


def test_other_weights_are_relative():
    frame = pgeda.sample(pgeda.problems.ising(2), 400, seed=1)
    weights = np.random.default_rng(1).uniform(0.5, 2, 400)
    small, large = (pgeda.learn_bayesian_network(frame, weights=weights * scale) for scale in (1e-6, 1e6))
    assert ties(small) and pgeda.kl(small, large) < 1e-9
    alone = pgeda.learn_bayesian_network(frame, 0, weights=weights, prior=0)
    assert alone.get_cpds("x0").values[1] == pytest.approx(np.average(frame["x0"], weights=weights))


def test_a_column_of_counts_is_pointed_out(data):
    frame = pgeda.read_table(data / "cases" / "counts.csv")
    with pytest.warns(pgeda.TableWarning, match="'Freq'.*weights"):
        pgeda.learn_bayesian_network(frame)
    for learn in LEARNERS:
        assert ties(learn(frame, weights="Freq")) == {frozenset("ab"), frozenset("bc")}


def test_compare_divides_the_counted_rows():
    rows = pgeda.sample(pgeda.problems.ising(2), 1000, seed=1)
    counts = rows.value_counts().reset_index()
    table = pgeda.compare(counts, weights="count", repeats=5, learners=["network"])
    assert table["size"].tolist() == [800]
    written_out = pgeda.compare(rows, repeats=5, learners=["network"])
    assert table["log_likelihood"][0] == pytest.approx(written_out["log_likelihood"][0], abs=0.02)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"id": range(500)}, {}, "'id' differs in every row"),
        ({"height": ["12cm", *map(str, np.arange(499) / 7)]}, {}, "'height'.*12cm"),
        ({"pet": "cat"}, {"bins": {"pet": 2}}, "'cat' is not a number"),
        ({}, {"bins": {"age": 2}}, "age"),
        ({}, {"bins": [3, 1]}, "ascend"),
        ({}, {"bins": "many"}, "whole number"),
        ({}, {"weights": "w"}, "one of the columns"),
        ({}, {"weights": [1, 2]}, "500 rows but 2"),
        ({"w": [1] * 499 + [-1]}, {"weights": "w"}, "row 499 has -1"),
        ({"w": [1] * 499 + [None]}, {"weights": "w"}, "row 499"),
        ({"w": 0}, {"weights": "w"}, "all 0"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(pgeda.InputError, match=message):
        pgeda.learn_bayesian_network(people().assign(**change), **options)


def test_codes_that_spell_one_number_are_kept_as_text(cli):
    frame = pd.DataFrame({"version": pd.Categorical(["3.1", "3.10", "3.10", "3.9"]), "dose": ["0,5", "1,5"] * 2})
    frame.to_csv("t.csv", index=False, sep=";")
    model = pgeda.learn_bayesian_network(frame)
    expected = pgeda.log_likelihood(model, frame)
    with pytest.raises(pgeda.InputError, match="model=model"):
        pgeda.log_likelihood(model, pgeda.read_table("t.csv"))
    assert pgeda.log_likelihood(model, pgeda.read_table("t.csv", text=list(frame))) == pytest.approx(expected)
    assert cli("learn", "t.csv", "--text", "version", "--text", "dose", "-o", "model.json")[0] == 0
    assert f"{expected:.10f}"[:-1] in cli("score", "model.json", "t.csv")[1]


@pytest.mark.parametrize(
    "cells",
    [
        pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(500) % 90, "D"),
        pd.to_timedelta(np.arange(500) % 90, "s"),
        [f"{number % 90},5%" for number in range(500)],
    ],
)
def test_measurements_of_other_types_do_not_become_many_states(cells):
    with pytest.raises(pgeda.InputError, match="'other' has 90 values"):
        pgeda.learn_bayesian_network(people().assign(other=cells))


def test_decimals_and_float32_are_the_numbers_that_they_show(tmp_path):
    frame = people().round(1)
    model = pgeda.learn_bayesian_network(frame)
    assert same(pgeda.learn_bayesian_network(frame.astype(np.float32)), model)
    assert same(pgeda.learn_bayesian_network(frame.assign(height=frame["height"].map(str).map(Decimal))), model)


def test_a_learner_can_take_back_a_marker_that_the_file_had(tmp_path):
    (tmp_path / "t.csv").write_text("region\nNA\nEU\nEU\nEU\n")
    frame = pgeda.read_table(tmp_path / "t.csv")
    for options in ({"missing": []}, {"states": {"region": ["EU", "NA"]}}):
        model = pgeda.learn_bayesian_network(frame, prior=0, **options)
        assert model.get_cpds("region").values.tolist() == [0.75, 0.25]
    with pytest.raises(pgeda.InputError, match="missing cells or its state 'NA'"):
        pgeda.log_likelihood(model, pd.read_csv(tmp_path / "t.csv"))


def test_a_frame_and_its_file_have_the_same_states(tmp_path):
    days = pd.to_datetime(["2020-01-01", "2020-01-02"] * 4)
    frame = pd.DataFrame({"ok": [True, True, False, True] * 2, "day": days, "word": ["yes", " yes", "no", "no"] * 2})
    model = pgeda.learn_bayesian_network(frame)
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    assert states(model)["word"] == ["yes", "no"]
    assert pgeda.log_likelihood(model, pgeda.read_table(tmp_path / "t.xlsx")) == pgeda.log_likelihood(model, frame)


def test_grouped_counts_in_a_workbook(tmp_path):
    rows = pgeda.sample(pgeda.problems.ising(2), 500, seed=1)
    rows.groupby(list(rows)).size().rename("n").to_excel(tmp_path / "t.xlsx")
    model = pgeda.learn_bayesian_network(pgeda.read_table(tmp_path / "t.xlsx"), weights="n")
    assert same(model, pgeda.learn_bayesian_network(rows))


def test_whole_survey_weights_and_unscored_columns_are_announced():
    frame = pgeda.sample(pgeda.problems.ising(2), 200, seed=1)
    with pytest.warns(pgeda.TableWarning, match="survey weights"):
        pgeda.learn_bayesian_network(frame, weights=np.arange(500, 700))
    with pytest.warns(pgeda.TableWarning, match="'x2', 'x3'"):
        pgeda.network_score("[x0][x1|x0]", frame)


def test_a_model_file_is_no_table(cli):
    pgeda.save_model(pgeda.learn_bayesian_network(people()), "model.bif")
    status, _, errors = cli("learn", "model.bif")
    assert status == 2 and "no table" in errors
