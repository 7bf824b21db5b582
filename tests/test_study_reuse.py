"""A study's rows are those of the code and data that it names, and stored rows are reused exactly then."""

import importlib
import json
import math
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import pgeda
from pgeda import Study

RELEASED = Path(__file__).parent / "released" / "study"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    """Write a file, and keep its time: an edit within the same second fools a cache that goes by time and size."""
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


def run(problems, store="store", workers=1, **keys):
    keys = {"n": 4, "runs": 2, "algorithms": "umda:population=100,max_generations=1"} | keys
    return Study(problems=problems, **keys).run(store, workers=workers)


def values(result):
    assert "error" not in result.runs, result.runs["error"].tolist()
    return result.runs["value"].tolist()


def define(source, **names):
    """`f` as a notebook's cell would define it."""
    namespace = {"__name__": "__main__"} | names
    exec(source, namespace)
    return namespace["f"]


def test_files_and_helpers_of_one_name_stay_apart():
    for folder, scale in (("v1", 1), ("v2", 10)):
        write(f"{folder}/helper.py", f"SCALE = {scale}")
        write(f"{folder}/late.py", f"SHIFT = {scale}")
        write(f"{folder}/obj.py", "import helper\ndef f(x):\n import late\n return helper.SCALE * x.sum() + late.SHIFT")
    assert values(run(["v1/obj.py:f", "v2/obj.py:f"])) == [5, 5, 50, 50]
    assert not {"obj", "helper", "late"} & set(sys.modules)


def test_two_studies_have_each_their_own_module():
    for folder, scale in (("a", 1), ("b", 10)):
        write(f"{folder}/objective.py", f"def f(x): return {scale} * x.sum()")
        assert values(run("objective:f", folder=folder)) == [4 * scale] * 2


def test_a_file_may_have_the_name_of_a_standard_module(cli):
    write("random.py", "import random\ndef f(x): return x.sum() + random.Random(0).randrange(1)")
    assert values(run(["random.py:f", "random:f"])) == [4] * 4
    assert json.loads(cli("solve", "random.py:f", "--n", 4, "--json")[1])["value"] == 4


def test_an_edit_in_a_live_interpreter_is_run_and_stored_as_new():
    write("obj.py", "from helper import SCALE\ndef f(x): return SCALE * x.sum()")
    for scale in (1, 2):
        write("helper.py", f"SCALE = {scale}")
        assert values(run("obj.py:f")) == [4 * scale] * 2
    write("helper.py", "# A comment changes nothing.\nSCALE = 1")
    result = run("obj.py:f")
    assert (values(result), result.reused) == ([4, 4], 2)


def test_a_module_that_was_edited_but_not_reloaded_is_stored_as_what_ran(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write("edited.py", "def f(x): return 1 * x.sum()")
    module = importlib.import_module("edited")
    write("edited.py", "def f(x): return 2 * x.sum()")
    assert values(run(module.f)) == [4, 4]
    assert values(run(importlib.reload(module).f)) == [8, 8]
    del sys.modules["edited"]


# The edit shows only at the optimum, which is not a check point.
BONUS = "def bonus(x, scale=1): return scale * x.sum() + EDIT * x.all()\n"
WRAPPINGS = {
    "partial": "import functools\nf = functools.partial(bonus, scale=1)",
    "global": "def f(x): return [bonus(y) for y in [x]][0]",
    "closure": "f = (lambda inner: lambda x: inner(x))(bonus)",
    "default": "def f(x, inner=bonus): return inner(x)",
    "method": "class A:\n def score(self, x): return bonus(x)\nf = A().score",
    "base class": "class A:\n def __call__(self, x): return bonus(x)\nclass B(A): pass\nf = B()",
    "slot": "class A:\n __slots__ = ['g']\n def __call__(self, x): return self.g(x)\nf = A()\nf.g = bonus",
    "table": "TABLE = {'a': [bonus]}\ndef f(x): return TABLE['a'][0](x)",
    "array": "import numpy\nW = numpy.array([0, EDIT])\ndef f(x): return x.sum() + W[int(x.all())]",
    "frame": "import pandas\nT = pandas.DataFrame({'w': [0, EDIT]})\ndef f(x): return x.sum() + T.w[int(x.all())]",
    "cache": "import functools, numpy\ng = functools.cache(lambda t: bonus(numpy.array(t)))\nf = lambda x: g(tuple(x))",
    "beside a counter": "S = {'calls': 0, 'w': EDIT}\ndef f(x):\n S['calls'] += 1\n return x.sum() + S['w'] * x.all()",
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_an_edit_is_seen_wherever_the_objective_keeps_it(wrapping):
    for edit, reused in ((1, 0), (2, 0), (1, 2)):
        result = run(define((BONUS + WRAPPINGS[wrapping]).replace("EDIT", str(edit))))
        assert (values(result), result.reused) == ([4 + edit] * 2, reused)


def test_an_edit_to_a_function_in_a_partial_of_a_module(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for edit in (1, 2):
        write("scores.py", BONUS.replace("EDIT", str(edit)))
        assert values(run(partial(importlib.import_module("scores").bonus, scale=1))) == [4 + edit] * 2
        del sys.modules["scores"]


LEARNER = """
import numpy, pgeda
CALLS = []
def learn(sample, rng):
    CALLS.append(len(sample))
    return pgeda.ADF([[i] for i in range(30)], [numpy.array([0, %s])] * 30)
"""


def test_an_edit_to_a_learner_is_seen_and_its_log_is_not(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for weight, success in ((-50, False), (50, True)):
        write("learners.py", LEARNER % weight)
        algorithm = pgeda.EDA(20, learner=importlib.import_module("learners").learn, max_generations=2)
        assert run("onemax:30", n=None, algorithms=algorithm).runs["success"].tolist() == [success] * 2
        again = run("onemax:30", n=None, algorithms=algorithm)
        del sys.modules["learners"]
    assert again.reused == 2


READERS = {
    "in each call": "def f(x): return x.sum() + int(open('data.txt').read()) * x.all()",
    "with numpy": "import numpy\ndef f(x): return x.sum() + numpy.loadtxt('data.txt') * x.all()",
    "once": "import functools\nw = functools.cache(lambda: int(open('data.txt').read()))\n"
    "def f(x): return x.sum() + w() * x.all()",
    "at the optimum only": "def f(x): return x.sum() + (int(open('data.txt').read()) if x.all() else 0)",
    "unseen by Python": "import os\ndef f(x): return x.sum() + os.path.getsize('data.txt')",
}


@pytest.mark.parametrize("reader", READERS)
def test_an_edit_to_a_data_file_is_seen(reader):
    for text in ("1", "2 "):
        write("data.txt", text)
        function = define(READERS[reader])
        assert values(run(function)) == [4 + int(text)] * 2
    assert run(function).reused == 2
    assert run(define(READERS[reader])).reused == 2


def test_a_copied_folder_resumes_until_the_data_read_on_import_is_edited():
    write("a/data.txt", "1")
    write(
        "a/obj.py",
        "from pathlib import Path\nW = int(Path(__file__).with_name('data.txt').read_text())\n"
        "def f(x): return x.sum() + W * x.all()",
    )
    run("obj.py:f", folder="a")
    shutil.copytree("a", "b")
    assert run("obj.py:f", folder="b").reused == 2
    write("b/data.txt", "2")
    assert values(run("obj.py:f", folder="b")) == [6, 6]


@pytest.mark.parametrize("file", ["data.txt", "obj.py"])
def test_a_file_that_changes_during_a_study_fails_the_runs_after_it(file):
    """The first run edits the file from outside and dies, so that another process makes the second."""
    write("data.txt", "1")
    write(
        "obj.py",
        "import os\nSHIFT = 1\ndef f(x):\n"
        " if x.all() and not os.path.exists('edited'):\n"
        f"  os.mkdir('edited'); os.system('cp new {file}'); os._exit(1)\n"
        " return x.sum() + SHIFT + int(open('data.txt').read())",
    )
    write("new", Path(file).read_text().replace("1", "2"))
    write("s.toml", 'problems = "obj.py:f"\nn = 4\nruns = 2\nalgorithms = "umda:100"')
    command = [sys.executable, "-m", "pgeda", "study", "s.toml", "--workers", "1"]
    assert f"{file} changed while the study ran" in subprocess.run(command, capture_output=True, text=True).stdout


STATEFUL = {
    "gaussian noise": "def f(x): return x.sum() + rng.normal()",
    "whole-number noise": "def f(x): return x.sum() + rng.integers(2)",
    "failures at random": "def f(x): return x.sum() if rng.random() < 0.7 else -float('inf')",
    "counter": "calls = 0\ndef f(x):\n global calls\n calls += 1\n return x.sum()",
    "log": "log = []\ndef f(x):\n log.append((x, rng.random()))\n return x.sum()",
    "memo": "memo = {}\ndef f(x): return memo.setdefault(str(x), x.sum())",
    "log file": "def f(x):\n with open('log', 'a') as log: log.write('.')\n return x.sum() * len(open('log').read(1))",
    "lock": "def f(x):\n with lock: return x.sum()",
    "njit": "import numba\n@numba.njit\ndef f(x): return x.sum()",
}


@pytest.mark.parametrize("kind", STATEFUL)
def test_noise_and_state_do_not_prevent_resuming(kind):
    first, second = (define(STATEFUL[kind], rng=np.random.default_rng(s), lock=threading.Lock()) for s in (1, 2))
    stored = values(run(first))
    for function in (first, second):
        result = run(function, runs=3)
        assert values(result)[:2] == stored
        assert result.reused >= 2


def test_an_edit_to_a_compiled_function_is_seen():
    for edit in (1, 2):
        source = f"import numba\n@numba.njit\ndef g(x): return {edit} * x.all()\nf = lambda x: x.sum() + g(x)"
        assert values(run(define(source))) == [4 + edit] * 2


def test_objects_that_differ_only_in_a_seed_have_rows_of_their_own():
    def functions():
        return [define(STATEFUL["gaussian noise"], rng=np.random.default_rng(seed)) for seed in (1, 2)]

    first = values(run(functions()))
    assert len(set(first)) == 4
    assert values(run(functions()[::-1])) == first[2:] + first[:2]


def test_what_cannot_be_pickled_runs_in_this_process():
    with pytest.warns(UserWarning, match="cannot be sent"):
        assert values(run(define(STATEFUL["lock"], lock=threading.Lock()), workers=2)) == [4, 4]


def test_the_check_points_are_evaluated_once_for_each_call():
    calls = []
    function = define("def f(x):\n calls.append(x)\n return x.sum()", calls=calls)
    assert run(function, runs=5).runs["evaluations"].sum() + 9 == len(calls)
    calls.clear()
    assert (run(function, runs=5).reused, len(calls)) == (5, 9)


@pytest.mark.filterwarnings("ignore::pgeda.FailedEvaluationWarning")
@pytest.mark.parametrize("value", [None, math.nan, math.inf, np.ones(1), np.ones(2), "text"])
def test_the_check_points_take_any_value(value):
    function = define("def f(x): return value", value=value)
    assert run(function).runs.filter(["error"]).equals(run(function, store=None).runs.filter(["error"]))


def test_another_process_resumes_and_says_how_many_rows_it_reused():
    write(
        "obj.py",
        "import dataclasses, logging, numba, numpy\nrng = numpy.random.default_rng()\nNAMES = {'a', 'b', 'c'}\n"
        "log = logging.getLogger('mine')\n@numba.njit\ndef g(x): return x.sum()\n"
        "@dataclasses.dataclass\nclass F:\n scale: int = 1\n def __call__(self, x):\n"
        "  log.debug(NAMES)\n  return self.scale * g(x) + rng.normal() / 9 + (log.name in {'p', 'q', 'r'})\nf = F()",
    )
    write("s.toml", 'problems = "obj.py:f"\nn = 4\nruns = 2\nmax_evaluations = 20\nalgorithms = "umda"')

    def study(hash_seed, *options):
        command = [sys.executable, "-m", "pgeda", "study", "s.toml", *options]
        return subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": hash_seed}, text=True)

    assert "0 of 2 rows reused" in study("1", "--workers", "2")
    assert json.loads(study("2", "--workers", "1", "--json"))["reused"] == 2


def test_workers_read_from_the_present_folder(tmp_path, monkeypatch):
    for n in (4, 6):
        (tmp_path / str(n)).mkdir()
        monkeypatch.chdir(tmp_path / str(n))
        pgeda.save_model(pgeda.problems.onemax(n), "p.json")
        write("data.txt", str(n))
        reader = define("def f(x): return int(open('data.txt').read())")
        assert values(run(["p.json", reader], n=n, workers=2)) == [n] * 4


def test_long_lived_dask_workers_run_the_present_code_and_survive_a_death(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        (tmp_path / "later").mkdir()
        monkeypatch.chdir(tmp_path / "later")
        write("data.txt", "4")
        for scale, problems in ((1, ["obj.py:f"]), (2, ["obj.py:f", "obj.py:dies"])):
            write(
                "obj.py",
                f"import os\ndef f(x): return {scale} * int(open('data.txt').read())\n"
                "def dies(x): return os._exit(3) if x.all() else 0",
            )
            study = Study(problems=problems, n=4, runs=1, algorithms="umda:100")
            runs = study.run("store", scheduler=cluster.scheduler_address).runs
            assert runs["value"][0] == 4 * scale
    assert runs["error"].fillna("").tolist() == ["", "the worker died with EXIT(3)"]


@pytest.mark.parametrize(
    ("old", "new", "differ"),
    [
        ([[1, 1], [2, 2]], [[1, 1], [2, 2 + 1e-15]], False),
        ([[1, 1], [2, 2]], [[1, 1], [2.001, 2.001]], True),
        ([[1, 1.1], [2, 2]], [[1, 1], [2.2, 2.2]], False),
        ([[1, 1.1], [2, 2]], [[1, 1], [3, 3]], True),
        ([[math.nan] * 2, [-math.inf] * 2], [[math.nan] * 2, [-math.inf] * 2], False),
        ([[math.nan] * 2], [[1, 1]], True),
        ([[math.nan] * 2, [2, math.nan]], [[1, 1], [2, 2]], False),
    ],
)
def test_readings_differ_only_beyond_their_noise(old, new, differ):
    from pgeda.studies.readings import differ_beyond_noise

    assert differ_beyond_noise(old, new) == differ_beyond_noise(new, old) == differ


def stored(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT settings, outcome FROM jobs").fetchall()


@pytest.mark.parametrize("with_log", [False, True])
def test_a_store_of_format_1_opens_whole(with_log, monkeypatch):
    """Version 0.1.0 wrote it, with Ctrl-C in the first run."""
    monkeypatch.setattr("pgeda.studies.store.version", lambda package: "0.1.0")
    shutil.copy(RELEASED / "study.db", "original")
    before = stored("original")
    with closing(sqlite3.connect("original")) as database:
        if with_log:  # As after a kill: the rows are only in the write-ahead log.
            database.executescript(
                "CREATE TEMP TABLE kept AS SELECT * FROM jobs; DELETE FROM jobs; PRAGMA wal_checkpoint;"
                "INSERT INTO jobs SELECT * FROM kept;"
            )
            shutil.copy("original-wal", "store-wal")
        shutil.copy("original", "store")
    result = Study.read(RELEASED / "study.toml").run("store", workers=1)
    assert "interrupted" not in result.runs["stop_reason"].tolist()
    assert (result.reused, len(result.runs)) == (13, 14)
    after = stored("store")
    assert set(before) <= set(after)
    assert len(after) == len(before) + 2  # The run that was cut short, and the population that may have been.
