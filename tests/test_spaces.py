"""Named spaces, in Python and in files, and the command that suggests points."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgeda
from pgeda import Ordered, Real

SPACE_FILE = """
buffer = ["Tris", "=HEPES"]
stirred = [false, true]
hours = { integers = [2, 12], step = 2 }
size = { ordered = ["S", "M", "L"] }
dose = { real = [0.01, 10], log = true, steps = 13 }
"""
RESULTS = """\
buffer,stirred,hours,size,dose,value
Tris,True,4,M,0.1,1.5
'=HEPES,False,12,S,0.25,2.75
Tris,False,2,L,10,failed
"""


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (lambda: {"a", "b"}, "must be a list"),
        (lambda: "abc", "must be a list"),
        (lambda: [], "no states"),
        (lambda: [1, 2, 1.0], "2 times"),
        (lambda: [[1], [2]], "tuples"),
        (lambda: range(10**30), "limit"),
        (lambda: Real(1, 1), "low < high"),
        (lambda: Real(0, 1, log=True), "low > 0"),
        (lambda: Real(0, 1, 11), "steps="),
        (lambda: Real(0, 1, steps=10**9), "limit"),
        (lambda: Ordered({1, 2}), "list of levels"),
    ],
)
def test_a_wrong_variable_is_named(kind, message):
    with pytest.raises(pgeda.InputError, match=message):
        pgeda.Optimizer(space={"a": kind()})


@pytest.mark.parametrize("name", ["value", "status", "origin", "generation"])
def test_the_archives_columns_are_reserved(name):
    with pytest.raises(pgeda.InputError, match=name):
        pgeda.maximize(len, space={name: [1, 2]})


@given(st.floats(1e-9, 1e3), st.floats(1e-9, 1e6), st.booleans(), st.integers(2, 200))
def test_a_grid_is_even_and_each_step_is_its_own_nearest(low, span, log, steps):
    real = Real(low, low * (1 + span), log, steps)
    np.testing.assert_allclose(
        real.grid, (np.geomspace if log else np.linspace)(real.low, real.high, steps), rtol=1e-11
    )
    assert (real.grid[0], real.grid[-1]) == (real.low, real.high)
    if span > 1e-6:
        assert [real.nearest(value) for value in real.grid] == list(range(steps))


def test_a_function_gets_plain_python_values():
    seen = []
    space = {"a": np.arange(2), "b": range(3), "c": Real(-1, 1, steps=3), "d": [True]}
    pgeda.maximize(lambda point: seen.append(point) or 0, space=space, seed=1)
    assert {tuple(map(type, point.values())) for point in seen} == {(int, int, float, bool)}


def test_a_measurement_between_two_steps_stays_as_it_was_made():
    initial = pd.DataFrame({"rate": [0.123], "value": [99]})
    result = pgeda.maximize(lambda point: point["rate"], space={"rate": Real(0, 1, steps=5)}, initial=initial, seed=1)
    assert (result.assignment, result.archive["rate"][0]) == ({"rate": 0.123}, 0.123)


@pytest.mark.parametrize(
    ("initial", "message"),
    [
        (pd.DataFrame({"a": [1, 7], "value": [0, 0]}), "row 1: 'a' is 7"),
        (pd.DataFrame({"b": [1], "value": [0]}), "no value for 'a'"),
        (pd.DataFrame({"a": [1], "score": [0]}), "rename 'score'"),
        (pd.DataFrame({"a": [1], "value": ["high"]}), "'high'"),
        ([[1]], "is a dict"),
    ],
)
def test_a_wrong_initial_point_is_named(initial, message):
    with pytest.raises(pgeda.InputError, match=message):
        pgeda.maximize(len, space={"a": range(3)}, initial=initial)


def test_a_wrong_tell_changes_nothing():
    optimizer = pgeda.Optimizer(space={"a": range(99)}, seed=1)
    points = optimizer.ask(2) + optimizer.ask(2)
    for values, told, message in [([1, 2], None, "give points="), ([1, 2], [points[0], {"a": 99}], "'a' is 99")]:
        with pytest.raises(pgeda.InputError, match=message):
            optimizer.tell(values, told)
    assert (optimizer.ask(), optimizer.result.evaluations) == (points, 0)


def test_an_archive_of_arrays_starts_a_run_after_a_trip_through_csv():
    earlier = pgeda.minimize(lambda x: np.inf if x[0] else x.sum(), 6, 3, algorithm="umda:30", seed=1)
    table = pd.read_csv(io.StringIO(earlier.archive.to_csv()))
    result = pgeda.Optimizer(n=6, cardinalities=3, initial=table, sense="min").result
    assert (result.value, result.evaluations) == (earlier.value, 0)
    assert result.archive["status"].equals(earlier.archive["status"])


@pytest.fixture
def suggest(cli):
    Path("space.toml").write_text(SPACE_FILE)
    return lambda *arguments: cli("suggest", *arguments, "--space", "space.toml", "--seed", 1)


def test_rounds_of_suggestions_climb_and_repeat_only_to_find_noise(suggest):
    def measure(row):
        return (row.buffer == "Tris") + row.stirred + row.hours / 12 + (row.size == "M") - abs(np.log10(row.dose))

    table = pd.DataFrame()
    for turn in range(5):
        plate = pd.read_csv(io.StringIO(suggest(*["results.csv"][:turn], "-n", 24)[1]))
        assert len(plate) == 24 and plate["value"].isna().all()
        plate["value"] = [measure(row) for row in plate.itertuples()]
        table = pd.concat([table, plate])
        table.to_csv("results.csv", index=False)
    assert table.duplicated().sum() <= 2
    assert table["value"].max() == 4


def test_points_that_wait_for_a_value_are_not_suggested_again(suggest):
    assert suggest("-n", 30, "-o", "results.csv")[0] == 0
    _, second, errors = suggest("results.csv", "-n", 30)
    assert len({*Path("results.csv").read_text().splitlines(), *second.splitlines()}) == 61
    assert "30 pending" in errors
    assert suggest("-o", "results.csv")[0] == 2


@pytest.mark.parametrize(
    "text",
    [
        RESULTS.replace(",", ";").replace(".", ","),
        RESULTS.replace(",", "\t").replace("\n", "\r\n"),
        RESULTS.upper(),
        "Plate 1, Tuesday\n\n" + RESULTS.replace("\n", "\n,,,\n"),
        "\ufeff" + RESULTS.replace("\n", ",a note\n").replace(",4,", ", 4.0 ,"),
        RESULTS + RESULTS.splitlines()[0],
    ],
)
def test_results_read_the_same_however_they_were_saved(suggest, text):
    Path("clean.csv").write_text(RESULTS)
    Path("saved.csv").write_text(text, newline="")
    assert suggest("saved.csv") == suggest("clean.csv")
    assert "3 measured, 1 of them failed, 0 pending; the highest is 2.75" in suggest("saved.csv")[2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("value", "yield", "no column for 'value'"),
        (",M,", ",XL,", "line 2: 'size' is 'XL'"),
        ("0.25", "25", "line 3: 'dose' is '25', but its range"),
        ("1.5", "1,5", "line 2 has more cells"),
        ("1.5", '"1,500"', "line 2: '1,500' can be"),
        ("1.5", '"980,5"\nTris,True,2,S,1,1.500', "line 3: '1.500' can be"),
        ("failed", "3\nbuffer;stirred;hours;size;dose;value", "line 5 is another header"),
        ("1.5", "good", "line 2: the value 'good'"),
        ("1.5", '"1.5', "quote"),
    ],
)
def test_wrong_results_are_named(suggest, old, new, message):
    Path("results.csv").write_text(RESULTS.replace(old, new))
    status, output, errors = suggest("results.csv")
    assert (status, output) == (2, "")
    assert "results.csv" in errors and message in errors


WORDS = st.sampled_from([*'",;\n[]{}=', "", "1", "-1", "1e999", "nan", "inf", "true", "0.5", "[[1]]", "9" * 30, "\r"])
EDITS = st.lists(st.tuples(st.integers(0, 400), st.integers(0, 4), WORDS), min_size=1, max_size=3)


def damaged(text, edits):
    for place, length, word in edits:
        text = text[: place % len(text)] + word + text[place % len(text) + length :]
    return text


@settings(max_examples=300)
@given(EDITS, EDITS)
def test_damaged_files_are_read_or_named(tmp_path_factory, space_edits, result_edits):
    from pgeda.io.measurements import read_measurements
    from pgeda.models.space import NamedSpace

    folder = tmp_path_factory.getbasetemp()
    (folder / "whole.toml").write_text(SPACE_FILE)
    (folder / "fuzzed.toml").write_text(damaged(SPACE_FILE, space_edits))
    (folder / "fuzzed.csv").write_text(damaged(RESULTS, result_edits))
    for read in (
        lambda: pgeda.read_space(folder / "fuzzed.toml"),
        lambda: read_measurements(folder / "fuzzed.csv", NamedSpace(pgeda.read_space(folder / "whole.toml"))),
    ):
        try:
            assert len(read()) <= 5
        except pgeda.InputError as error:
            assert "fuzzed" in str(error)


def test_solve_gives_a_function_a_dict(cli):
    Path("space.toml").write_text(SPACE_FILE)
    Path("lab.py").write_text("def f(p):\n    return p['hours'] * p['stirred'] - p['dose'] - (p['size'] != 'L')\n")
    status, output, _ = cli("solve", "lab:f", "--space", "space.toml", "--seed", 1, "--json", "--report", "r.html")
    assignment = json.loads(output)["assignment"]
    assert status == 0
    assert assignment.items() >= {"stirred": True, "hours": 12, "size": "L", "dose": 0.01}.items()


def test_appended_suggestions_take_the_files_own_layout(suggest):
    Path("results.csv").write_text("note;value;dose;size;hours;stirred;buffer\nfirst;1,5;0,1;M;4;True;Tris")
    command = [sys.executable, "-m", "pgeda", "suggest", "results.csv", "--space", "space.toml", "-n", "5"]
    with Path("results.csv").open("a") as results:
        subprocess.run(command, stdout=results, check=True)
    assert "1 measured, 0 of them failed, 5 pending; the highest is 1.5" in suggest("results.csv")[2]
    assert "." not in Path("results.csv").read_text()


def test_too_many_states_to_learn_from_are_refused():
    with pytest.raises(pgeda.TooLargeError, match="to learn structure"):
        pgeda.maximize(lambda point: point["a"], space=dict.fromkeys("abc", range(60_000)), algorithm="lfda:10")
