"""A saved model comes back as it was, and saving keeps what is at the path."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from obvious import all_points, values
from pgmpy.models import DiscreteBayesianNetwork

import pgeda
from pgeda import ADF, problems

NETWORK_SUFFIXES = [".json", ".bif", ".xmlbif", ".uai"]


@pytest.mark.parametrize("suffix", NETWORK_SUFFIXES)
def test_a_network_comes_back_as_a_network_in_the_same_order(suffix, tmp_path):
    network = pgeda.verify(problems.nk(12)).network
    pgeda.save_model(network, tmp_path / f"m{suffix}")
    loaded = pgeda.load_model(tmp_path / f"m{suffix}")
    assert isinstance(loaded, DiscreteBayesianNetwork)
    assert list(loaded.nodes) == list(network.nodes)
    assert set(loaded.edges) == set(network.edges)
    points = all_points([2] * 12)
    np.testing.assert_allclose(pgeda.as_adf(loaded)(points), pgeda.as_adf(network)(points), atol=1e-12)


@pytest.mark.parametrize("suffix", NETWORK_SUFFIXES)
def test_a_tree_too_large_for_a_table_comes_back_whole(suffix, tmp_path):
    n = 15
    variables = [{"name": f"x{v}", "states": [0, 1]} for v in range(n)]
    tree = {
        "parents": list(range(1, n)),
        "moves": [[v - 1, v, 1, v] for v in range(1, n)],
        "rows": [[row / n, 1 - row / n] for row in range(n)],
    }
    families = [tree] + [{"parents": [], "rows": [[0.2, 0.8]]}] * (n - 1)
    document = {"format": "pgeda-network", "version": 1, "variables": variables, "families": families}
    (tmp_path / "tree.json").write_text(json.dumps(document))
    network = pgeda.load_model(tmp_path / "tree.json")
    pgeda.save_model(network, tmp_path / f"m{suffix}")
    points = all_points([2] * n)
    for loaded in (pgeda.load_model(tmp_path / f"m{suffix}"), pgeda.read_problem(tmp_path / f"m{suffix}")):
        np.testing.assert_allclose(pgeda.as_adf(loaded)(points), pgeda.as_adf(network)(points), atol=1e-12)


def test_a_long_clause_comes_back_from_uai_without_extra_variables(tmp_path):
    f = problems.example2(10)
    pgeda.save_model(f, tmp_path / "f.uai")
    np.testing.assert_allclose(values(pgeda.read_problem(tmp_path / "f.uai")), values(f))


@given(st.floats(-1e300, 1e300))
def test_any_entry_comes_back_from_uai(tmp_path_factory, entry):
    path = tmp_path_factory.getbasetemp() / "entry.uai"
    pgeda.save_model(ADF([[0]], [[entry, -np.inf]]), path)
    np.testing.assert_allclose(pgeda.read_problem(path).tables[0], [entry, -np.inf], rtol=1e-15, atol=1e-15)


@pytest.mark.parametrize("entry", [701.0, -1e7, 3e18, -1e30, 1e300])
def test_a_huge_entry_comes_back_from_uai(entry, tmp_path):
    pgeda.save_model(ADF([[0]], [[entry, 0]]), tmp_path / "f.uai")
    assert pgeda.read_problem(tmp_path / "f.uai").tables[0].tolist() == [entry, 0]


def test_bayes_tables_that_are_no_distributions_stay_weights(tmp_path):
    (tmp_path / "m.uai").write_text("BAYES 1 2 1 1 0 2 0.3 0.9")
    assert pgeda.log_partition(pgeda.load_model(tmp_path / "m.uai")) == pytest.approx(np.log(1.2))


def test_evidence_beside_a_model_applies_only_to_a_problem_and_is_announced(cli):
    Path("m.uai").write_text("MARKOV 2 2 2 1 2 0 1 4 1 1 1 1")
    Path("m.uai.evid").write_text("1 0 1")
    assert pgeda.marginals(pgeda.load_model("m.uai"))["x0"].tolist() == [0.5, 0.5]
    for options in ([], ["--beta", 2]):
        assert "\n0," in cli("sample", "m.uai", "--seed", 1, *options)[1]
    assert "\n0," not in cli("sample", "m.uai", "--seed", 1, "--evidence", "m.uai.evid")[1]
    assert "m.uai.evid" in cli("solve", "m.uai")[1]
    assert "m.uai.evid" in cli("verify", "m.uai")[2]


def test_a_fifo_stays_a_fifo_and_gets_the_rows(cli):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert cli("sample", "loop", "-n", 3, "-o", "pipe")[0] == 0
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)
    assert os.read(reader, 1000).startswith(b"x0,x1,x2,x3\n")
    os.close(reader)


def test_a_file_keeps_its_mode_and_its_links(cli):
    Path("private.csv").touch(mode=0o600)
    Path("linked.csv").touch()
    os.link("linked.csv", "other.csv")
    for name in ("private.csv", "linked.csv"):
        assert cli("sample", "loop", "-n", 3, "--seed", 1, "-o", name)[0] == 0
    assert stat.S_IMODE(os.stat("private.csv").st_mode) == 0o600
    assert Path("other.csv").read_text() == Path("private.csv").read_text() != ""


def test_dev_stdout_is_written_to_as_a_pipe_and_as_a_file_to_append_to(tmp_path):
    command = [sys.executable, "-m", "pgeda", "sample", "loop", "-n", "3", "--seed", "1", "-o", "/dev/stdout"]
    rows = subprocess.check_output(command, text=True)
    assert len(rows.splitlines()) == 4
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run(command, stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "earlier\n" + rows


def test_a_model_goes_to_a_stream_as_json(tmp_path):
    reader, writer = os.pipe()
    pgeda.save_model(problems.loop(), f"/dev/fd/{writer}")
    os.close(writer)
    with open(reader) as stream:
        assert json.load(stream)["format"] == "pgeda-adf"
