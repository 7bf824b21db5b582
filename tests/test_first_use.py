"""What a first-time user with a simulator meets: the sense, outages, Ctrl-C, and rounds of `suggest`."""

import io
import itertools
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pgeda

pytestmark = pytest.mark.filterwarnings("ignore::pgeda.FailedEvaluationWarning")

SPACE = {"a": range(30), "b": range(30)}
SPACE_FILE = 'sense = "min"\na = { integers = [0, 29] }\nb = { integers = [0, 29] }\n'


def cost(point):
    return point["a"] + 2 * point["b"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


def logged(path):
    return pgeda.Optimizer(space=SPACE, checkpoint=path).result


def test_a_checkpoint_keeps_its_sense(path):
    result = pgeda.minimize(cost, space=SPACE, max_evaluations=10, checkpoint=path, seed=1)
    assert logged(path).value == result.value == result.archive["value"].min()
    with pytest.raises(pgeda.InputError, match="minimized, and this one maximizes"):
        pgeda.maximize(cost, space=SPACE, checkpoint=path)
    with pytest.raises(pgeda.InputError, match="minimized"):
        pgeda.Optimizer(space=SPACE, checkpoint=path, sense="max")


def test_a_look_at_a_released_checkpoint_does_not_decide_its_sense(path):
    shutil.copy(Path(__file__).parent / "released/umda_minimum.jsonl", path)
    highest = pgeda.Optimizer(n=10, checkpoint=path).result.value
    lowest = pgeda.Optimizer(n=10, checkpoint=path, sense="min").result.value
    assert pgeda.Optimizer(n=10, checkpoint=path).result.value == lowest < highest


@pytest.mark.parametrize("options", [{"batch": 4}, {"algorithm": "umda:70"}])
def test_an_outage_stops_the_run_and_costs_no_budget_on_resuming(options, path, capsys):
    calls = itertools.count()

    def simulate(point):
        if next(calls) >= 12:
            raise RuntimeError("no licence")
        return cost(point)

    options = options | {"space": SPACE, "max_evaluations": 80, "seed": 1, "catch": RuntimeError, "checkpoint": path}
    with pytest.warns(pgeda.FailedEvaluationWarning) as caught:
        stopped = pgeda.minimize(simulate, **options)
    assert (stopped.stop_reason, stopped.evaluations) == ("failed", 33)
    assert "last 21 evaluations failed" in str(caught[-1].message) and "no licence" in str(caught[-1].message)
    assert pgeda.minimize(simulate, **options).stop_reason == "failed"
    resumed = pgeda.minimize(cost, **options)
    assert (resumed.restored, resumed.failures, resumed.evaluations) == (12, 0, 80)
    assert "3 more went to logged points" in capsys.readouterr().err


def test_a_streak_in_a_region_that_always_fails_is_no_outage(path, capsys):
    good = [{"a": 0, "b": b} for b in range(30)]
    bad = [{"a": 1, "b": b} for b in range(30)]
    options = {"space": SPACE, "initial": good + bad, "max_evaluations": 61, "checkpoint": path}
    result = pgeda.minimize(lambda point: None if point["a"] else cost(point), **options)
    assert (result.stop_reason, result.failures, logged(path).failures) == ("evaluations", 30, 30)
    assert "30 of them failures" in capsys.readouterr().err


def test_one_chance_failure_of_the_best_point_is_no_outage():
    seen = []

    def flaky(point):
        seen.append(point)
        is_first_repeat = point == best and seen.count(best) == 2
        return None if point["a"] or is_first_repeat or point["b"] == 5 else cost(point)

    best = {"a": 0, "b": 0}
    initial = [{"a": a, "b": b} for a in (0, 1) for b in range(30)]
    result = pgeda.minimize(flaky, space=SPACE, initial=initial, max_evaluations=62)
    assert (result.stop_reason, seen.count(best)) == ("evaluations", 3)


@pytest.mark.parametrize("refused", [{"initial": [[1, 2]]}, {"sense": "max"}, {"n": 6}])
def test_a_refused_optimizer_leaves_the_earlier_one_its_checkpoint(refused, path):
    options = {"n": 5, "checkpoint": path, "sense": "min"}
    optimizer = pgeda.Optimizer(**options)
    optimizer.tell([1, 2], optimizer.ask(2))
    points = optimizer.ask(2)
    with pytest.raises(pgeda.InputError):
        pgeda.Optimizer(**options | refused)
    optimizer.tell([3, 4], points)
    assert pgeda.Optimizer(**options).result.evaluations == 4


@pytest.mark.parametrize("seed", range(3))
def test_a_function_that_fails_nine_times_in_ten_goes_on(seed):
    rng = np.random.default_rng(seed)
    calls = itertools.count()

    def flaky(x):
        return x.sum() if next(calls) == 10 or rng.random() < 0.1 else None

    assert pgeda.maximize(flaky, 40, algorithm="random", max_evaluations=1000, seed=seed).evaluations == 1000


@pytest.mark.parametrize("meanwhile", ["nothing", "another run", "a new file", "a failure"])
def test_evaluations_that_outlive_ctrl_c_reach_the_checkpoint(meanwhile, path, capsys):
    release = threading.Event()
    all_begun = threading.Barrier(4)
    calls = itertools.count()

    def simulate(point):
        call = next(calls)
        if call >= 4:
            all_begun.wait(60)
            if call == 7:
                raise KeyboardInterrupt
            release.wait(60)
            if meanwhile == "a failure":
                return None
        return cost(point)

    with ThreadPoolExecutor(4) as pool:
        result = pgeda.minimize(simulate, space=SPACE, executor=pool, batch=4, checkpoint=path, seed=1)
        if meanwhile == "a new file":
            path.unlink()
            pgeda.Optimizer(space=SPACE, checkpoint=path).close()
        holder = pgeda.Optimizer(space=SPACE, checkpoint=path) if meanwhile == "another run" else None
        release.set()
    del holder
    assert f"interrupted after 4 evaluations; the same call resumes from {path}" in capsys.readouterr().err
    archive = logged(path).archive
    assert (result.evaluations, len(archive)) == (4, {"nothing": 7, "a new file": 0}.get(meanwhile, 4))
    assert archive["value"].tolist() == cost(archive).tolist()


@pytest.mark.parametrize("pair", [(0.1, 10), (0, 1), (np.int64(1), np.float32(2))])
def test_a_pair_of_numbers_is_ambiguous(pair):
    with pytest.raises(pgeda.InputError, match=r"pgeda\.Real.*range.*list"):
        pgeda.Optimizer(space={"a": pair})
    assert pgeda.Optimizer(space={"a": list(pair), "b": (False, True), "c": (1, 2, 3), "d": ("x", 1)}).ask(1)


@pytest.mark.parametrize("run", [pgeda.maximize, pgeda.minimize])
@pytest.mark.parametrize("name", ["workers", "n_jobs"])
def test_an_unknown_option_names_the_function_called(run, name):
    with pytest.raises(TypeError, match=rf"^{run.__name__}\(\).*'{name}'.*executor="):
        run(cost, space=SPACE, **{name: 4})


def test_the_tables_of_a_result_leave_out_what_says_nothing():
    result = pgeda.minimize(cost, space=SPACE | dict.fromkeys("cdef", range(3)), max_evaluations=40, seed=1)
    assert list(result.top(5)) == [*"abcdef", "value"]
    assert result.effects["scope"][:2].tolist() == [("b",), ("a",)]
    assert result.effects["share"].min() >= 1e-3 * result.effects["share"].max()


@pytest.fixture
def suggest(cli):
    Path("space.toml").write_text(SPACE_FILE)
    Path("results.csv").write_text("a,b,value\n1,2,5\n3,4,11")
    return lambda *arguments: cli("suggest", *arguments, "--space", "space.toml", "--seed", 1)


def test_the_space_file_gives_the_sense(suggest, cli):
    assert "the lowest is 5, at a=1, b=2" in suggest("results.csv")[2]
    assert 'has sense = "min"' in suggest("results.csv", "--sense", "max")[2]
    Path("lab.py").write_text("def f(p):\n    return p['a']\n")
    assert "minimize" in cli("solve", "lab.py:f", "--space", "space.toml", "--max-evaluations", 3)[1]
    assert pgeda.read_space("space.toml") == SPACE


def test_suggest_reads_the_failures_of_an_archive(suggest):
    result = pgeda.minimize(lambda p: None if p["a"] % 2 else cost(p), space=SPACE, max_evaluations=12, seed=1)
    result.archive.to_csv("results.csv")
    assert result.failures
    assert suggest("results.csv", "--append", "-n", 3)[0] == 0
    assert f"12 measured, {result.failures} of them failed, 3 pending" in suggest("results.csv")[2]


def test_append_keeps_what_the_file_has(suggest):
    before = Path("results.csv").read_text()
    assert suggest("results.csv", "--append", "-n", 3)[:2] == (0, "")
    assert Path("results.csv").read_text().startswith(before + "\n")
    assert pd.read_csv("results.csv")["value"].isna().tolist() == [False, False, True, True, True]
    assert suggest("--append")[0] == suggest("results.csv", "--append", "-o", "other.csv")[0] == 2


def test_append_keeps_the_line_ends_of_windows(suggest):
    Path("results.csv").write_bytes(b"a,b,value\r\n1,2,5\r\n")
    suggest("results.csv", "--append", "-n", 2)
    content = Path("results.csv").read_bytes()
    assert content.count(b"\r\n") == content.count(b"\n") == 4


def test_suggest_writes_and_reads_a_workbook(suggest):
    assert suggest("-n", 3, "-o", "plate.xlsx")[0] == 0
    plate = pd.read_excel("plate.xlsx")
    assert plate["value"].isna().all()
    plate.assign(value=[2.5, "failed", None]).to_excel("plate.xlsx", startrow=2)
    assert "2 measured, 1 of them failed, 1 pending; the lowest is 2.5," in suggest("plate.xlsx")[2]
    assert "needs a CSV file" in suggest("plate.xlsx", "--append")[2]


def test_suggest_counts_the_measurements_that_break_a_constraint(suggest):
    Path("rules.py").write_text("def high(p):\n    return p['a'] > 1\n")
    summary = suggest("results.csv", "--constraint", "rules.py:high")[2]
    assert "1 forbidden or against a constraint, 0 pending; the lowest is 11" in summary


def test_an_exception_in_the_check_of_a_resumed_run_is_named(tmp_path):
    def flaky(point):
        if errors:
            raise errors.pop()
        return cost(point)

    errors = []
    options = {"space": SPACE, "catch": RuntimeError, "checkpoint": tmp_path / "run.jsonl", "seed": 1}
    pgeda.minimize(flaky, max_evaluations=10, **options)
    errors.append(RuntimeError("node lost"))
    with pytest.warns(pgeda.FailedEvaluationWarning, match="RuntimeError: node lost"):
        pgeda.minimize(flaky, max_evaluations=20, **options)


def test_commands_take_constraints_from_a_python_file(suggest, cli):
    rules = "print('loaded')\ndef low(p):\n    return p['a'] < 5\ndef even(p):\n    return p['b'] % 2 == 0\n"
    Path("rules.py").write_text(rules + "def f(p):\n    assert low(p)\n    return p['b']\n")
    options = ["--constraint", "rules.py:low", "--constraint", "rules.py:even"]
    for results in ([], ["results.csv"]):
        plate = pd.read_csv(io.StringIO(suggest(*results, "-n", 20, *options)[1]))
        assert len(plate.query("a < 5 and b % 2 == 0")) == 20
    options += ["--space", "space.toml", "--max-evaluations", 9, "--report", "run.html"]
    assert cli("solve", "rules.py:f", *options)[0] == 0
    assert "--constraint rules.py:low --constraint rules.py:even" in Path("run.html").read_text("utf-8")
    Path("space.toml").write_text(SPACE_FILE + 'constraints = ["a < 5"]')
    assert "--constraint file.py:function" in suggest()[2]


def test_help_and_errors_show_the_forms_of_a_space(suggest):
    assert "  dose = { real = [0.01, 10], log = true }\n" in suggest("--help")[1]
    Path("space.toml").write_text("dose = { log = [1, 2] }")
    assert "log = true" in suggest()[2]
