import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pandas as pd
import pytest

import pgeda
from pgeda import Study, problems
from pgeda.studies.reproduction import paper_studies

TOML = """
problems = ["trap:20", "ising:4,seed={seed}"]
algorithms = ["fda", "lfda"]
runs = %d
settings = { population = [100, 400] }
"""


def untimed(result):
    return result.runs.filter(regex="^(?!seconds)")


@pytest.fixture
def study(tmp_path):
    (tmp_path / "s.toml").write_text(TOML % 3)
    return Study.read(tmp_path / "s.toml")


def test_a_row_is_the_run_of_that_seed(study):
    result = study.run(workers=1)
    row = result.runs.query("problem == 'trap:20' and algorithm == 'fda' and population == 400 and seed == 2").iloc[0]
    assert row["evaluations"] == pgeda.maximize(problems.trap(20), algorithm="fda:400", seed=2, target=20).evaluations
    assert (len(result.runs), len(result.summary), len(result.comparisons)) == (24, 8, 12)


def test_workers_and_dask_change_nothing(study):
    distributed = pytest.importorskip("distributed")
    alone = untimed(study.run(workers=1))
    pd.testing.assert_frame_equal(untimed(study.run(workers=2)), alone)
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        pd.testing.assert_frame_equal(untimed(study.run(scheduler=cluster.scheduler_address)), alone)


def stored_runs(path):
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{path}?mode=rw", uri=True)) as database:
        return dict(database.execute("SELECT key, outcome FROM jobs WHERE settings LIKE '%optimize%'"))
    return {}


def test_a_killed_study_resumes(tmp_path):
    (path := tmp_path / "s.toml").write_text(TOML % 60)
    with subprocess.Popen([sys.executable, "-m", "pgeda", "study", path, "--workers", "1"]) as process:
        while len(stored_runs(tmp_path / "s.sqlite")) < 10 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    before = stored_runs(tmp_path / "s.sqlite")
    assert 10 <= len(before) < 480
    resumed = Study.read(path).run(tmp_path / "s.sqlite", workers=1)
    assert before.items() <= stored_runs(tmp_path / "s.sqlite").items()
    pd.testing.assert_frame_equal(untimed(resumed), untimed(Study.read(path).run(workers=1)))


def test_a_changed_problem_file_is_run_again(tmp_path):
    for n in (4, 6):
        pgeda.save_model(problems.onemax(n), tmp_path / "p.json")
        assert (
            Study(problems="p.json", folder=str(tmp_path), runs=1).run(tmp_path / "store", workers=1).runs["value"][0]
            == n
        )


def test_a_failed_run_is_recorded_and_the_rest_go_on():
    runs = Study(problems=[lambda x: 1 / 0, lambda x: x.sum()], n=5, target=5, runs=2).run(workers=1).runs
    assert runs["error"].fillna("").str[:17].tolist() == ["ZeroDivisionError"] * 2 + [""] * 2
    assert runs["value"].tolist()[2:] == [5, 5]


def test_another_file_is_never_taken_for_a_store(study, tmp_path):
    with closing(sqlite3.connect(tmp_path / "other")) as database:
        database.execute("CREATE TABLE mine (a)")
    for name in ("other", "s.toml"):
        content = (tmp_path / name).read_bytes()
        with pytest.raises(ValueError, match=name):
            study.run(tmp_path / name)
        assert (tmp_path / name).read_bytes() == content


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rnus = 3", "rnus"),
        ("runs = 0", "runs"),
        ('algorithms = "lfdb"', "lfdb"),
        ('algorithms = "lfda"\nsettings = { alpha = -1 }', "alpha"),
        ('algorithms = "fda"\nsettings = { populaton = 5 }', "populaton"),
        ("settings = { population = 5 }", "no population"),
        ('[[cases]]\nproblems = "trap:7"', "not filled"),
        ("runs = ", "line 2"),
    ],
)
def test_a_wrong_key_or_value_is_named_before_anything_runs(line, message, tmp_path):
    (tmp_path / "s.toml").write_text(f'problems = "trap:10"\n{line}\n')
    with pytest.raises(ValueError, match=message):
        Study.read(tmp_path / "s.toml")


def test_the_minimal_population_is_enough_and_a_third_is_not():
    f = problems.trap(30)
    size = pgeda.minimal_population(f, "fda", 30)
    solved = [
        sum(pgeda.maximize(f, algorithm=f"fda:{n}", seed=seed, target=30).value == 30 for seed in range(40))
        for n in (size // 3, size)
    ]
    assert solved[0] < 20 < 28 < solved[1]


def test_statistics_against_known_values():
    assert pgeda.wilson_interval(81, 263) == pytest.approx((0.308, 0.2553, 0.3662), abs=1e-4)  # Newcombe 1998
    assert pgeda.bootstrap_interval(range(100)) == pytest.approx((49.5, 43.84, 55.16), abs=0.5)
    assert pgeda.scaling_exponent([2, 4, 8], [12, 48, 192]) == pytest.approx((2, 2, 2), abs=1e-6)
    assert pgeda.rank_test([1, 2, 3], [4, 5, float("inf")]) == pytest.approx((1, 0.1))


@pytest.mark.parametrize("name", paper_studies())
def test_each_experiment_is_a_valid_study(name):
    assert Study.read(paper_studies()[name]).title != name


@pytest.mark.parametrize("name", ["table3", "population", "sample-size", "learn-fg-time"])
def test_a_quick_reproduction_in_every_format(name, tmp_path):
    result = pgeda.reproduce(name, quick=True, workers=1)
    assert "error" not in result.runs and result.figures()
    for suffix in (".html", ".md", ".csv", ".tex"):
        result.save(tmp_path / f"r{suffix}")
        assert result.summary["problem"][0] in (tmp_path / f"r{suffix}").read_text()


def test_functions_of_one_name_stay_apart():
    functions = [lambda x, k=k: k * x.sum() for k in (1, 10)]
    assert Study(problems=functions, n=5, runs=2).run(workers=1).summary["value"].tolist() == [5, 50]
