import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import pgeda


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_import_and_help_load_neither_pgmpy_nor_numba():
    code = "import sys, pgeda.cli.main as m; m.run(['--help']); print({'numba', 'pgmpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


def test_value_and_target_are_in_the_files_sense(cli):
    Path("p.wcnf").write_text("h 1 2 0\n3 -1 0\n4 -2 0\n")
    found = strict(cli("solve", "p.wcnf", "--json", "--target", 3)[1])
    assert [found[key] for key in ("value", "sense", "x", "feasible", "stop_reason")] == [
        3,
        "min",
        [1, 0],
        True,
        "target",
    ]
    assert strict(cli("solve", "p.wcnf", "--json", "--sense", "max")[1])["value"] == 7


def test_an_infeasible_problem_says_so(cli):
    Path("p.wcnf").write_text("h 1 0\nh -1 0\n")
    found = strict(cli("solve", "p.wcnf", "--json", "--report", "r.html")[1])
    assert (found["value"], found["feasible"], found["stop_reason"]) == (None, False, "infeasible")
    assert "infeasible" in cli("solve", "p.wcnf")[1]


def test_a_function_of_your_own(cli):
    Path("my_objective.py").write_text(
        "def f(x):\n    print('noise')\n    return x.sum()\n\ndef g(x):\n    return 1 / int(x.sum() < 5)\n"
    )
    assert (
        strict(cli("solve", "my_objective:f", "--n", 4, "--cardinalities", 3, "--json", "--report", "r.html")[1])[
            "value"
        ]
        == 8
    )
    status, _, errors = cli("solve", "my_objective.py:g", "--n", 30, "--seed", 1)
    assert status == 2 and "ZeroDivisionError" in errors


@pytest.mark.parametrize(("model", "file"), [("bn", "m.bif"), ("fg", "m.uai"), ("fg", "m.json")])
def test_sample_then_learn_then_sample(cli, model, file):
    assert cli("sample", "ising:2", "-n", 5000, "--seed", 1, "-o", "t.csv")[0] == 0
    assert strict(cli("learn", "t.csv", "--model", model, "-o", file, "--json")[1])["rows"] == 5000
    assert pgeda.kl(pgeda.problems.ising(2), pgeda.load_model(file)) < 0.01
    assert len(cli("sample", file, "-n", 7)[1].splitlines()) == 8


def test_verify_and_compare(cli):
    found = strict(cli("verify", "loop", "--factorization", "0,1;1,2;x2,x3,x0", "--beta", "1,2", "--json")[1])
    assert (found["is_exact"], len(found["by_beta"]), found["sets"][2]["condition 14"]) == (False, 2, False)
    assert "factor graph" in cli("compare", "loop", "--sizes", "100,1000", "--figure", "kl.png")[1]
    assert Path("kl.png").read_bytes().startswith(b"\x89PNG")
    cli("sample", "loop", "-o", "t.txt")
    Path("own.py").write_text("import pgeda\ndef tree(frame): return pgeda.learn_bayesian_network(frame, 1)")
    learners = ["--learner", "own.py:tree", "--learner", "network(max_parents=1)"]
    rows = strict(cli("compare", "t.txt", *learners, "--each", "--figure", "t.svg", "--json")[1])["rows"]
    assert [row["repeat"] for row in rows] == [0, 0, 1, 1, 2, 2]
    assert rows[0]["log_likelihood"] == pytest.approx(rows[1]["log_likelihood"])
    assert "<svg" in Path("t.svg").read_text()


def test_a_paper_study_can_be_copied_and_run(cli):
    assert "table3" in cli("reproduce")[1]
    Path("mine.toml").write_text(cli("reproduce", "sds", "--show")[1])
    assert (
        strict(cli("study", "mine.toml", "--quick", "--workers", 1, "--json", "--runs", "runs.csv")[1])["summary"][0][
            "runs"
        ]
        == 3
    )
    assert {"mine.sqlite", "runs.csv"} <= set(os.listdir())


@pytest.mark.parametrize(
    "command",
    [
        "solve missing.cnf",
        "solve trap:n=7",
        "solve trap:10 --algorithm lfda:alpha=x",
        "solve trap:10 --seed -1",
        "solve trap:10 --bogus",
        "solve ising:3,seed=-1",
        "solve trap:10 --algorithm umda:local_search=3",
        "solve trap:10 --report nowhere/r.html",
        "solve ising:50 --algorithm exact",
        "solve trap:10 --algorithm fda:10000000000",
        "solve math:nothing --n 3",
        "solve trap:10 --algorithm auto:noisy=no",
        "solve trap:10 --algorithm lfda:candidates=3",
        "sample loop --evidence e -o e",
        "reproduce sds --store s --runs s",
        "verify loop --beta x",
        "verify loop --factorization 0,9",
        "learn missing.csv",
        "learn t.csv -o t.csv",
        "sample loop -n 100000000000",
        "study missing.toml",
        "reproduce table9",
    ],
)
def test_bad_input_exits_2_with_one_line(cli, command):
    status, output, errors = cli(*command.split())
    assert (status, output, errors.count("\n")) == (2, "", 1)


def test_the_hash_seed_changes_nothing(cli):
    cli("sample", "nk:8", "--seed", 1, "-o", "t.csv")
    command = [sys.executable, "-m", "pgeda", "learn", "t.csv", "--json"]
    assert len({subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"}) == 1


def test_a_bug_is_not_reported_as_bad_input(cli, monkeypatch):
    monkeypatch.setattr(pgeda.ADF, "scaled", lambda *_: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        cli("sample", "loop")


def test_the_module_runs_beside_a_file_named_like_a_standard_module(tmp_path):
    (tmp_path / "random.py").write_text("def f(x):\n    return x.sum()\n")
    command = [sys.executable, "-m", "pgeda", "solve", "random.py:f", "--n", "3", "--json"]
    assert strict(subprocess.check_output(command, cwd=tmp_path))["value"] == 3
