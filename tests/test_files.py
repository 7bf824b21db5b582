import csv
import gzip
import json
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from obvious import adfs, values

import pgeda
from pgeda.io.tables import format_csv

SMALL = {  # A text, and the file's own best value, worked out by hand.
    "uai": ("MARKOV\n2\n2 2\n1\n2 0 1\n4\n1 2 3 4\n", np.log(4)),
    "cnf": ("c note\np cnf 2 3\n1 2 0\n-1 0\n-2\n0\n%\n0\n", 2),
    "wcnf": ("p wcnf 2 3 10\n10 1 2 0\n3 -1 0\n4 -2 0\n", 3),
    "maxcut": ("3 3\n1 2 1\n2 3 2\n1 3 4\n", 6),
    "biqmac": ("2 3\n1 1 1\n2 2 1\n1 2 -3\n", -4),
    "orlib": ("1\n2 3\n1 1 1\n2 2 1\n1 2 3\n", 8),
    "qubo": ("p qubo 0 2 2 1\n0 0 1\n1 1 1\n0 1 -3\n", -1),
}
SAVED = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "blank rows": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "tabs": lambda text: text.replace(" ", " \t").rstrip().encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("format", SMALL)
def test_each_format_in_its_own_sense(format, saved, tmp_path):
    text, best = SMALL[format]
    (tmp_path / "file.gz").write_bytes(gzip.compress(SAVED[saved](text)))
    f = pgeda.read_problem(tmp_path / "file.gz", format)
    assert f.file_value(values(f).max()) == pytest.approx(best)


WORDS = st.sampled_from(
    ["0", "1", "2", "-1", "-7", "1.5", "1e400", "nan", "inf", "x", "", "\n", "p", "h", "%", "1000000000000", "9" * 30]
)


@settings(max_examples=400)
@given(st.sampled_from(list(SMALL)), st.lists(st.tuples(st.integers(0, 99), WORDS), min_size=1, max_size=3))
def test_a_damaged_file_is_read_or_named(tmp_path_factory, format, edits):
    words, path = re.split(r"(\s)", SMALL[format][0]), tmp_path_factory.getbasetemp() / "fuzzed"
    for place, word in edits:
        words[2 * place % (len(words) + 1)] = word
    path.write_text("".join(words))
    try:
        f = pgeda.read_problem(path, format)
    except pgeda.InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert f(np.zeros(f.n, int)) < np.inf


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"p cnf 2 1\n\n1 x 0\n", "line 3"),
        (b"p cnf 2 1\n1 3 0\n", "line 2"),
        (b"p cnf 1000000000000 1\n1 0\n", "to 10,000,000"),
        (
            b"MARKOV 60 " + b"2 " * 60 + b"1 60 " + " ".join(map(str, range(60))).encode() + b" 1152921504606846976 1",
            "limit",
        ),
        (b"3 2\n1 2 1\n2 3 1\n", "--format"),
        ("p cnf 1 1\n1 0\n".encode("utf-16"), "UTF-8"),
        (b"My problem\np cnf 1 1\n1 0\n", "title"),
        (b"", "empty"),
    ],
)
def test_a_broken_problem_names_the_cause(content, message, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        pgeda.read_problem(tmp_path / "file")


@given(adfs())
def test_json_reads_back_exactly_and_uai_to_rounding(tmp_path_factory, f):
    for name, tolerance in [("f.json", 0), ("f.uai", 1e-12)]:
        pgeda.save_model(f, path := tmp_path_factory.getbasetemp() / name)
        np.testing.assert_allclose(values(pgeda.read_problem(path)), values(f), rtol=0, atol=tolerance)


def test_a_later_json_version_is_refused(tmp_path):
    pgeda.save_model(pgeda.problems.loop(), path := tmp_path / "f.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 3}))
    with pytest.raises(ValueError, match="version"):
        pgeda.read_problem(path)


@pytest.mark.parametrize("suffix", [".bif", ".xmlbif", ".json"])
def test_awkward_names_survive_saving(suffix, tmp_path):
    rows = np.random.default_rng(0).integers(2, size=200)
    frame = pd.DataFrame({"blood type": np.array(["<5", "12+"])[rows], 'x,"y" <b>': np.array(["=1+1", "é {a}"])[rows]})
    network = pgeda.learn_bayesian_network(frame)
    pgeda.save_model(network, tmp_path / f"m{suffix}")
    assert pgeda.kl(network, pgeda.load_model(tmp_path / f"m{suffix}")) < 1e-12


TABLE = "size,état\nbig,None\nsmall,TRUE\nbig,TRUE\n"


@pytest.mark.parametrize(
    "content",
    [SAVED[name](TABLE) for name in SAVED]
    + [TABLE.replace(",", separator).encode() for separator in (";", "\t", " , ", "|")],
)
def test_a_table_reads_the_same_however_it_was_saved(content, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    assert pgeda.read_table(tmp_path / "t.csv").to_dict("list") == {
        "size": ["big", "small", "big"],
        "état": ["None", "TRUE", "TRUE"],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABLE.encode("latin-1"), "UTF-8"),
        ((TABLE + "big\n").encode(), "line 5 has 1 of 2 cells"),
        ((TABLE + "Big,TRUE\n").encode(), "letter case"),
        ((TABLE + "a,b,c\n" * 1).encode(), "line"),
    ],
)
def test_a_broken_table_names_the_cause(content, message, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        pgeda.read_table(tmp_path / "t.csv")


def test_a_formula_stays_text_in_csv_and_reads_back(tmp_path):
    frame = pd.DataFrame({"=a": ["=1+1", "@x", "-3"], "b": ["+", "u", "v"]})
    (tmp_path / "t.csv").write_text(text := format_csv(frame))
    assert text.startswith("'=a,b\n'=1+1,")
    assert pgeda.read_table(tmp_path / "t.csv").to_dict("list") == frame.to_dict("list")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "f.json").write_text("old")
    monkeypatch.setattr(type(path), "replace", lambda *_: 1 / 0)
    with suppress(ZeroDivisionError):
        pgeda.save_model(pgeda.problems.loop(), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("f.json", "old")]


def published_problems(data):
    """(name, ADF, reference value in the file's sense) for every problem of the manifest."""
    with (data / "MANIFEST.csv").open() as manifest:
        for row in (row for row in csv.DictReader(manifest) if row["format"] != "table"):
            sense = "min" if row["sense"].startswith("MIN") else "max"
            f = pgeda.read_problem(data / row["file"], row["format"], sense, 1 if row["format"] == "orlib" else None)
            yield row["file"], f, float(row["reference_value"].split(";")[0])


def test_published_solutions_have_their_values_and_are_reached(data):
    solutions = json.loads((data / "SOLUTIONS.json").read_text())
    for name, f, reference in published_problems(data):
        if reference == -np.inf:
            assert pgeda.maximize(f).stop_reason == "infeasible"
            continue
        if name in solutions:
            x = solutions[name][0] if "orlib" in name else solutions[name]
            assert f.file_value(f(x)) == pytest.approx(reference, rel=1e-8), name
        slack = 0.002 if name.endswith(("G14.txt", "G32.txt")) else 1e-8
        assert (
            pgeda.maximize(f, seed=0, target=f.file_value(reference) - slack * abs(reference)).stop_reason == "target"
        ), name


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("name;price\nx;2,5\ny;3,5\n", {"name": ["x", "y"], "price": [2.5, 3.5]}),
        ("eye colour\nlight blue\ndark brown\n", {"eye colour": ["light blue", "dark brown"]}),
        ("a b\n1 1.0\n2 1\n", {"a": [1, 2], "b": [1, 1]}),
    ],
)
def test_tables_whose_separator_is_not_obvious(text, columns, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    assert pgeda.read_table(tmp_path / "t.csv").to_dict("list") == columns


def test_tuples_as_names_survive_json(tmp_path):
    pgeda.save_model(pgeda.ADF([[0]], [[0, 1]], names=[(0, 1)]), tmp_path / "f.json")
    assert pgeda.read_problem(tmp_path / "f.json").names == [(0, 1)]


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("wcnf", f"{2**53 + 1} 1 0\n"),
        ("wcnf", f"{2**53} 1 0\n1 -1 0\n"),
        ("maxcut", f"2 1\n1 2 {2**53 + 1}\n"),
        ("qubo", f"p qubo 0 1 1 0\n0 0 {-(2**53) - 1}\n"),
    ],
)
def test_whole_weights_that_a_float_would_round_are_refused(format, text, tmp_path):
    (tmp_path / "file").write_text(text)
    with pytest.raises(ValueError, match=r"line \d.*2\^53"):
        pgeda.read_problem(tmp_path / "file", format)


@pytest.mark.parametrize(
    ("evidence", "fixed"),
    [
        ("2\n1 0 1\n0\n", None),
        ("2\n0\n1 1 1\n", None),
        ("2\n1 0 1\n1 1 0\n", None),
        ("2 1 0 1 1 1 0", None),
        ("2\n1 0\n0 0\n", [0, 0]),
        ("2 1 1 0 0\n", [0, 1]),
        ("1\n2 0 1 1 0\n", [1, 0]),
    ],
)
def test_evidence_of_several_samples_is_told_from_one(evidence, fixed, tmp_path):
    (tmp_path / "m.uai").write_text(SMALL["uai"][0])
    (tmp_path / "m.evid").write_text(evidence)
    if fixed is None:
        with pytest.raises(ValueError, match="2 samples"):
            pgeda.read_problem(tmp_path / "m.uai")
    else:
        assert pgeda.maximize(pgeda.read_problem(tmp_path / "m.uai")).x.tolist() == fixed


@settings(max_examples=300)
@given(st.lists(WORDS, max_size=8))
def test_damaged_evidence_is_read_or_named(tmp_path_factory, words):
    folder = tmp_path_factory.getbasetemp()
    (folder / "fuzzed.uai").write_text(SMALL["uai"][0])
    (folder / "fuzzed.evid").write_text(" ".join(words))
    try:
        assert pgeda.read_problem(folder / "fuzzed.uai").n == 2
    except pgeda.InputError as error:
        assert "fuzzed.evid" in str(error)
