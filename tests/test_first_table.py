"""A newcomer's way from a spreadsheet to an answer."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import pgeda

pytestmark = pytest.mark.filterwarnings("ignore::pgeda.TableWarning")

ROWS = 200


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(1)
    age = rng.integers(18, 80, ROWS)
    return pd.DataFrame(
        {
            "Age": age,
            "Plan": rng.choice(["None", "=1+1", "#REF!"], ROWS, p=[0.7, 0.2, 0.1]),
            "Tickets": rng.choice([0, 1, 7], ROWS),
            "Visits": rng.choice([1, 7], ROWS),
            "Churned": np.where(rng.random(ROWS) < np.where(age > 50, 0.9, 0.1), "Yes", "No"),
        }
    )


@pytest.fixture(scope="module")
def network(customers):
    return pgeda.learn_bayesian_network(customers, bins={"Age": [30, 50]})


@pytest.fixture(autouse=True)
def files(customers, network, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    customers.to_csv("train.csv", index=False)
    export = customers.assign(Date=pd.date_range("2025-01-01", periods=ROWS), ID=[f"C{row}" for row in range(ROWS)])
    export.to_csv("export.csv", index=False)
    pgeda.save_model(network, "m.json")


def test_columns_that_the_model_lacks_are_not_checked(cli, customers, network):
    expected = pgeda.log_likelihood(network, customers)
    assert pgeda.log_likelihood(network, pgeda.read_table("export.csv", model=network)) == pytest.approx(expected)
    assert "mean per row" in cli("score", "m.json", "export.csv")[1]
    customers.assign(count=range(ROWS), note=["a", "A"] * 100, **{"": "x"}).to_csv("t.csv", index=False)
    scored = json.loads(cli("score", "m.json", "t.csv", "--weights", "count", "--json")[1])
    assert scored["log_likelihood"] == pytest.approx(pgeda.log_likelihood(network, customers, weights=np.arange(ROWS)))


def test_a_state_that_pandas_lost_is_pointed_out():
    with pytest.warns(pgeda.TableWarning, match=r"'Plan' \(\d\d%\).*pandas reads the words None and NA.*read_table"):
        pgeda.learn_bayesian_network(pd.read_csv("train.csv")[["Plan", "Churned"]])
    with pytest.warns(pgeda.TableWarning, match=r"'Plan' \(\d\d%\)") as caught:
        pgeda.learn_bayesian_network(pgeda.read_table("train.csv", missing="None")[["Plan", "Churned"]])
    assert "pandas" not in str(caught[0].message)


@pytest.mark.parametrize(
    ("options", "missing", "first", "second"),
    [
        (["unknown"], "unknown", ["x"], ["x"]),
        (["a=unknown"], {"a": "unknown"}, ["x"], ["unknown", "x"]),
        ([""], [], ["NA", "unknown", "x"], ["NA", "unknown", "x"]),
        (["", "unknown"], [[], "unknown"], ["NA", "x"], ["NA", "x"]),
        (["unknown", "b="], ["unknown", {"b": []}], ["x"], ["NA", "x"]),
        (["<=5"], ["", "<=5"], ["unknown", "x"], ["unknown", "x"]),
    ],
)
def test_named_markers_add_to_the_usual_ones(cli, options, missing, first, second):
    frame = pd.DataFrame({"a": ["x", "NA", "unknown", "x"] * 5, "b": ["x", "x", "NA", "unknown"] * 5})
    frame.to_csv("t.csv", index=False)
    output = cli("learn", "t.csv", "--json", *[f"--missing={option}" for option in options])[1]
    assert [column["states"] for column in json.loads(output)["columns"]] == [first, second]
    assert pgeda.learn_bayesian_network(frame, missing=missing).states == {"a": first, "b": second}


def test_markers_of_the_reader_and_the_learner_add_up():
    table = pgeda.read_table("train.csv", missing={"Tickets": 7})
    table["Region"] = pd.Categorical(["NA", "EU"] * 100)
    states = pgeda.learn_bayesian_network(table, missing="#REF!").states
    assert (states["Tickets"], states["Plan"], states["Region"]) == ([0, 1], ["=1+1", "None"], ["EU", "NA"])


@pytest.mark.parametrize("name", ["own.json", "own.bif", "own.xmlbif"])
def test_a_model_keeps_a_marker_to_its_column(cli, customers, name):
    assert cli("learn", "train.csv", "--missing", "Tickets=7", "-o", name)[0] == 0
    customers.assign(Age=7).to_csv("t.csv", index=False)
    assert json.loads(cli("score", name, "t.csv", "--json")[1])["missing_cells"] == (customers["Tickets"] == 7).sum()
    model = pgeda.load_model(name)
    blanked = customers.assign(Tickets=customers["Tickets"].replace(7, np.nan))
    assert pgeda.log_likelihood(model, customers) == pytest.approx(pgeda.log_likelihood(model, blanked))


def test_short_answers_are_flagged():
    Path("t.csv").write_text("answer,n\nYes,1\nNo,1\nYes,2\nNo,2\nY,1\nn,2\n")
    with pytest.raises(pgeda.InputError, match="line 6, column 'answer': 'Y' and 'Yes'"):
        pgeda.read_table("t.csv")
    assert pgeda.read_table("t.csv", case="fold")["answer"].tolist() == ["Yes", "No"] * 3
    assert pgeda.read_table("t.csv", case="keep")["answer"].nunique() == 4
    Path("t.csv").write_text("wind,n\nN,1\nNO,1\nO,2\nN,2\n")
    assert pgeda.read_table("t.csv")["wind"].nunique() == 3


def test_a_sampled_workbook_has_text_as_text(cli):
    errors = cli("sample", "m.json", "-n", 100, "--seed", 1, "--given", "Age=40", "-o", "s.xlsx")[2]
    assert "wrote 100 rows to s.xlsx, as a workbook" in errors
    rows = list(openpyxl.load_workbook("s.xlsx").active.rows)
    assert {(row[1].value, row[1].data_type) for row in rows[1:]} == {("None", "s"), ("=1+1", "s"), ("#REF!", "s")}
    assert {row[0].value for row in rows} == {"Age", "(30, 50]"}
    assert "as CSV" in cli("sample", "m.json", "-n", 100, "--seed", 1, "--given", "Age=40", "-o", "s.csv")[2]
    pd.testing.assert_frame_equal(pgeda.read_table("s.xlsx"), pgeda.read_table("s.csv"))


def test_query_agrees_with_the_tables(cli, network):
    joint = np.prod([cpd.to_factor() for cpd in network.cpds])
    joint.reduce([("Age", "(50, inf)"), ("Tickets", 7)])
    joint.marginalize(["Plan", "Visits"])
    expected = dict(zip(["No", "Yes"], joint.values / joint.values.sum()))
    given = ["--given", "Age=61", "--given", "Tickets=7"]
    answer = json.loads(cli("query", "m.json", *given, "--json")[1])
    assert answer["given"] == {"Age": "(50, inf)", "Tickets": 7}
    assert list(answer["probabilities"]) == ["Plan", "Visits", "Churned"]
    assert answer["probabilities"]["Churned"] == pytest.approx(expected)
    output = cli("query", "m.json", "Churned", *given)[1]
    assert "Age in (50, inf), the bin that holds 61" in output
    assert f"Yes  {expected['Yes']:.4g}" in output and "Plan" not in output


@pytest.mark.parametrize("blank", [np.nan, np.float32("nan"), pd.NA, None])
def test_blank_evidence_is_unobserved(network, blank):
    expected = pgeda.marginals(network, {"Churned": "Yes"})["Age"]
    assert pgeda.marginals(network, {"Churned": "Yes", "Age": blank})["Age"] == pytest.approx(expected)
    assert pgeda.log_partition(network, {"Age": blank}) == 0
    assert pgeda.sample(network, 50, 1, evidence={"Age": blank}).equals(pgeda.sample(network, 50, 1))


def test_learn_says_what_arrows_mean(cli):
    assert "dependence, and not cause. --require" in cli("learn", "train.csv")[1]


def test_all_columns_problems_come_at_once(cli):
    messy = pd.read_csv("export.csv", dtype=str, keep_default_na=False)
    messy.loc[[3, 4], "Age"] = ["unknown", "<1"]
    messy.loc[5, "Churned"] = "no"
    messy.to_csv("t.csv", index=False)
    errors = cli("learn", "t.csv")[2]
    _, age, churned, date, identifier = errors.splitlines()
    assert "'unknown'" in age and "'<1'" in age and "--case" in churned and "'Date'" in date and "--drop" in identifier
    with pytest.raises(pgeda.InputError, match=r"(?s)4 columns.*read_table\(drop=\).*read_table\(case=\)"):
        pgeda.read_table("t.csv")
    with pytest.raises(pgeda.InputError, match=r"(?s)'Age'.*'Date'.*'ID'.*read_table\(drop=\)"):
        pgeda.learn_bayesian_network(messy)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("learn old.csv", '"CSV UTF-8"'),
        ("learn train.csv --missing tickets=7", "the column 'tickets', which the table does not have"),
        ("score train.csv m.json", "the model comes first"),
        ("score m.json gold.csv", "in row 2 of the data, counting from 1, 'Plan' has no state 'Gold'"),
        ("query m.json --given Plans=None", "did you mean 'Plan'?"),
        ("query m.json Churn", "did you mean 'Churned'?"),
        ("query m.json --given Age=40,5", "a point as its decimal mark"),
        ("query m.json --given Plan", "COLUMN=VALUE"),
        ("query m.json --given Age=1 --given Age=2", "twice"),
        ("sample m.json -o s.xls", "must end in .xlsx"),
        ("sample m.json -n 2000000 -o s.xlsx", "rows of a workbook"),
    ],
)
def test_a_mistake_is_named_in_the_words_of_the_command_line(cli, customers, command, message):
    Path("old.csv").write_bytes("city\nZürich\n".encode("cp1252"))
    customers[:2].assign(Plan=["None", "Gold"]).to_csv("gold.csv", index=False)
    status, _, errors = cli(*command.split())
    assert status == 2 and message in errors and "Python" not in errors


def test_a_path_in_place_of_a_table():
    with pytest.raises(TypeError, match="read_table"):
        pgeda.learn_bayesian_network("train.csv")


def test_the_markers_of_a_model_do_not_hold_for_weights(cli, customers):
    assert cli("learn", "train.csv", "--missing", 9, "-o", "marked.json")[0] == 0
    customers.assign(count=9).to_csv("counted.csv", index=False)
    plain = json.loads(cli("score", "marked.json", "train.csv", "--json")[1])
    counted = json.loads(cli("score", "marked.json", "counted.csv", "--weights", "count", "--json")[1])
    assert counted["log_likelihood"] == pytest.approx(plain["log_likelihood"])


def test_a_title_and_a_header_that_are_two_rows_high():
    book = openpyxl.Workbook()
    rows = [["mf"[row % 2], 20 + row % 5] for row in range(30)]
    for row in [["Survey"], [None], ["sex", "age"], [None], *rows]:
        book.active.append(row)
    for span in ("A1:B2", "A3:A4", "B3:B4"):
        book.active.merge_cells(span)
    book.save("tall.xlsx")
    assert pgeda.read_table("tall.xlsx").to_dict("split", index=False) == {"columns": ["sex", "age"], "data": rows}


def test_sample_says_that_a_table_is_no_model(cli):
    assert "is a table" in cli("sample", "train.csv")[2]
