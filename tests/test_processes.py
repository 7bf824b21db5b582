"""Signals, deaths, a full disk and the standard output, for studies and for `pgeda solve`."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import pgeda
from pgeda import Study
from pgeda._core.calls import call

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
PGEDA = [sys.executable, "-m", "pgeda"]
PATIENCE = 30  # Seconds, and only a failure takes them.


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outcomes(path):
    with closing(sqlite3.connect(path)) as database:
        return [json.loads(outcome) for (outcome,) in database.execute("SELECT outcome FROM jobs")]


def write_study(problems, runs=2):
    Path("s.toml").write_text(f'problems = {problems}\nn = 4\nruns = {runs}\nalgorithms = "umda:100"')


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def ctrl_c(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("population", [200, "minimal"])
def test_ctrl_c_ends_a_study_and_stores_nothing_cut_short(population):
    def interrupted(x):
        return ctrl_c() if x.all() else 0

    study = Study(problems=[sum, interrupted], n=4, target=4, runs=1, algorithms="umda", sizing_runs=2)
    study.settings = {"population": [population]}
    with pytest.raises(KeyboardInterrupt):
        study.run("store", workers=1)
    assert len(outcomes("store")) == 1


def test_ctrl_c_in_the_search_for_a_target(monkeypatch):
    def interrupted(function, **options):
        result = pgeda.maximize(function, **options)
        result.stop_reason = "interrupted"
        return result

    monkeypatch.setattr("pgeda.studies.jobs.maximize", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Study(problems="ising:3", runs=1).run("store", workers=1)
    assert outcomes("store") == []


def test_ctrl_c_in_minimal_population():
    with pytest.raises(KeyboardInterrupt):
        pgeda.minimal_population(ctrl_c, "umda", 4, n=4, largest=64)


def test_ctrl_c_that_the_objective_swallows():
    def careless(x):
        with suppress(BaseException):
            signal.raise_signal(signal.SIGINT)
        return 0

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores the signal.
    try:
        with pytest.raises(KeyboardInterrupt):
            Study(problems=careless, n=4, runs=1, max_evaluations=5).run(workers=1)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_sys_exit_in_an_objective_is_that_runs_error():
    runs = Study(problems=[lambda x: sys.exit(3), sum], n=4, runs=1).run("store", workers=1).runs
    assert (runs["error"][0], runs["value"][1]) == ("SystemExit: 3", 4)


@pytest.mark.parametrize(
    ("workers", "death", "status"),
    [(1, "os._exit(7)", "EXIT(7)"), (2, "os.kill(os.getpid(), 9) if x.all() else 0", "SIGKILL(-9)")],
)
def test_a_death_is_recorded_for_its_run_alone(workers, death, status):
    Path("obj.py").write_text(f"import os\ndef dies(x): return {death}\ndef f(x): return x.sum()")
    write_study(["obj.py:dies", "obj.py:f"], runs=1)
    process = subprocess.run([*PGEDA, "study", "s.toml", "--workers", str(workers)], capture_output=True)
    assert process.returncode == 1
    found = {outcome.get("error") or outcome["value"] for outcome in outcomes("s.sqlite")}
    assert found == {f"the worker died with {status}", 4}


HANGING = """
import os, subprocess
def f(x): return x.sum()
def hangs(x):
    if x.all():
        child = subprocess.Popen(["sleep", "100"])
        open("hanging", "w").close()
        child.wait()
    return 0
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def hanging(*arguments):
    """A command in a process group of its own, once its objective hangs, and its descendants."""
    Path("obj.py").write_text(HANGING)
    with open("output", "w") as output, open("errors", "w") as errors:
        process = subprocess.Popen(
            [*PGEDA, *arguments],
            stdout=output,
            stderr=errors,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        assert eventually(Path("hanging").exists)
        yield process, psutil.Process(process.pid).children(recursive=True)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def rows_in_a_copy():
    shutil.copy("s.sqlite", "copy.sqlite")
    with suppress(sqlite3.Error):
        return len(outcomes("copy.sqlite"))


@pytest.mark.parametrize(
    ("send", "number", "workers", "status"),
    [(os.killpg, signal.SIGINT, 1, 130), (os.kill, signal.SIGTERM, 2, 143), (os.kill, signal.SIGKILL, 1, -9)],
    ids=["Ctrl-C", "SIGTERM", "SIGKILL"],
)
def test_a_signal_ends_a_study_with_its_workers_and_the_file_alone_has_the_rows(send, number, workers, status):
    write_study(["obj.py:f", "obj.py:hangs"], runs=3)
    with hanging("study", "s.toml", "--workers", str(workers)) as (process, descendants):
        eventually(lambda: rows_in_a_copy() == 3)
        send(process.pid, number)
        assert process.wait(PATIENCE) == status
        assert eventually(lambda: not any(map(is_alive, descendants)))
    assert rows_in_a_copy() == 3
    assert "Traceback" not in Path("errors").read_text()


def test_sigterm_ends_solve_with_its_workers():
    arguments = ["obj.py:hangs", "--n", "4", "--algorithm", "umda:100", "--seed", "0", "--workers", "2", "--json"]
    with hanging("solve", *arguments) as (process, descendants):
        process.terminate()
        assert process.wait(PATIENCE) == 143
        assert eventually(lambda: not any(map(is_alive, descendants)))
    assert json.loads(Path("output").read_text())["stop_reason"] == "interrupted"
    assert "Traceback" not in Path("errors").read_text()


def test_a_full_disk_gets_one_line():
    import resource

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    Study(problems="onemax:4", algorithms="umda:100", runs=1).run(workers=1)  # The kernels are then in the cache.
    write_study(["onemax:4"], runs=400)
    command = [*PGEDA, "study", "s.toml", "--workers", "1"]
    process = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)
    assert "s.sqlite" in process.stderr
    assert outcomes("s.sqlite")


TALKATIVE = """
import atexit, ctypes, os, helper
print("on import")
atexit.register(print, "at exit")
def speak(x):
    print("from Python")
    os.system("echo from a child")
    ctypes.CDLL(None).puts(b"from C")
    return helper.SCALE * x.sum()
f = lambda x: speak(x)
"""


@pytest.mark.parametrize(
    ("start_method", "command"),
    [
        ("fork", "solve random.py:f --n 2"),
        ("fork", "solve random.py:f --n 2 --workers 2"),
        ("spawn", "solve random.py:f --n 2 --workers 2"),
        ("forkserver", "solve random.py:f --n 2 --workers 2"),
        ("fork", "study s.toml --workers 2"),
    ],
)
def test_json_is_alone_on_the_standard_output(start_method, command):
    Path("random.py").write_text(TALKATIVE)
    Path("helper.py").write_text("SCALE = 5")
    Path("s.toml").write_text('problems = "random.py:f"\nn = 2\nruns = 2')
    script = f"import multiprocessing as m, pgeda.cli.main as p; m.set_start_method({start_method!r}); p.main()"
    process = subprocess.run(
        [sys.executable, "-P", "-c", script, *command.split(), "--json"], capture_output=True, text=True
    )
    printed = json.loads(process.stdout)
    assert printed.get("summary", [printed])[0]["value"] == 10
    assert "from a child" in process.stderr


def test_solve_exits_with_1_without_a_point_or_a_proof(cli):
    Path("forbidding.py").write_text("def f(x): return -float('inf')")
    assert cli("solve", "forbidding.py:f", "--n", 30, "--max-evaluations", 10)[0] == 1
    Path("p.wcnf").write_text("h 1 0\nh -1 0\n")
    assert cli("solve", "p.wcnf")[0] == 0


def test_a_bug_is_not_reported_as_bad_input(cli, monkeypatch):
    def bug(*_):
        raise ValueError("a bug")

    Path("fine.py").write_text("def f(x): return x.sum()")
    monkeypatch.setattr(pgeda.UMDA, "learner_for", bug)
    for problem in (["onemax:9"], ["fine.py:f", "--n", 9]):
        with pytest.raises(ValueError, match="a bug"):
            cli("solve", *problem, "--algorithm", "umda")


def test_a_wrong_setting_is_bad_input_and_a_factorys_own_error_is_not():
    def factory(n: int, rate: float | None = None):
        return len(n)

    with pytest.raises(TypeError, match="len"):
        call("thing", factory, [3], {"rate": None})
    for arguments, settings, message in [
        ([], {}, "missing .* 'n'"),
        ([1, 2, 3], {}, "too many"),
        ([1], {"n": 1}, "multiple values"),
        ([1], {"rat": 1}, "no setting 'rat'"),
        ([1.5], {}, "n must be a whole number"),
        ([1], {"rate": "x"}, "rate must be a number"),
    ]:
        with pytest.raises(pgeda.InputError, match=message):
            call("thing", factory, arguments, settings)
    for key in ("alpa", "selection"):
        with pytest.raises(pgeda.InputError, match=key):
            Study(problems="trap:10", algorithms=pgeda.LFDA(), settings={key: 1}).run()
