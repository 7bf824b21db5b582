import json
import multiprocessing
import pickle
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from obvious import Counted

import pgeda

SPACE = {"act": [np.tanh, abs], "layers": range(1, 9), "rate": pgeda.Real(0.1, 1)}


def score(point):
    return point["act"](point["rate"]) * point["layers"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.mark.parametrize("changed", [lambda x: -x.sum(), lambda x: x.sum() + 1e-4, lambda x: -np.inf])
def test_another_function_is_refused_and_the_file_is_left_alone(changed, path):
    pgeda.maximize(lambda x: x.sum(), 20, checkpoint=path, max_evaluations=50)
    content = path.read_bytes()
    with pytest.raises(pgeda.InputError, match=r"run\.jsonl: this is not the function"):
        pgeda.maximize(changed, 20, checkpoint=path, max_evaluations=50)
    assert path.read_bytes() == content


@pytest.mark.parametrize("rounded", [float, round])
@pytest.mark.parametrize("seed", range(15))
def test_a_noisy_function_resumes_and_a_changed_one_does_not(seed, rounded, path):
    rng = np.random.default_rng(seed)
    options = {"n": 20, "algorithm": "umda:50", "seed": seed, "checkpoint": path}
    pgeda.maximize(lambda x: rounded(x.sum() + rng.normal()), max_evaluations=200, **options)
    with pytest.raises(pgeda.InputError, match="not the function"):
        pgeda.maximize(lambda x: rounded(-99 * x.sum() + rng.normal()), **options)
    assert pgeda.maximize(lambda x: rounded(x.sum() + rng.normal()), max_evaluations=250, **options).restored == 200


def test_another_algorithm_and_seed_start_from_the_logged_rows(path):
    f = pgeda.problems.nk(20)
    earlier = pgeda.maximize(lambda x: f(x), 20, algorithm="umda:50", seed=1, max_evaluations=300, checkpoint=path)
    counted = Counted(f)
    result = pgeda.maximize(counted, 20, seed=2, max_evaluations=400, checkpoint=path)
    assert (result.restored, len(counted.points)) == (300, 100)
    assert set(counted.points[3:]).isdisjoint(map(tuple, earlier.archive.iloc[:, :20].to_numpy()))
    assert result.value >= earlier.value


def test_a_space_may_be_reordered_and_widened(path):
    earlier = pgeda.maximize(score, space=SPACE, seed=1, max_evaluations=30, checkpoint=path)
    wider = {"rate": pgeda.Real(0.01, 2, steps=9), "layers": range(20), "act": [abs, np.exp, np.tanh]}
    for _ in range(2):
        restored = pgeda.Optimizer(space=wider, checkpoint=path).result
        assert (restored.value, restored.assignment) == (earlier.value, earlier.assignment)
    with pytest.raises(pgeda.InputError, match=r"line \d+: 'layers' is"):
        pgeda.Optimizer(space=SPACE | {"layers": [99]}, checkpoint=path)
    with pytest.raises(pgeda.InputError, match="has the variables"):
        pgeda.Optimizer(space={"other": [1]}, checkpoint=path)


def test_measurements_given_again_count_once_and_cost_nothing(path):
    initial = pd.DataFrame({"act": [abs, abs], "layers": [1, 2], "rate": [0.5, 0.5], "value": [0.5, 1.0]})
    pgeda.maximize(score, space=SPACE, initial=initial, max_evaluations=10, checkpoint=path)
    for given_again in (initial, None):
        result = pgeda.Optimizer(space=SPACE, initial=given_again, checkpoint=path).result
        assert (result.evaluations, len(result.archive)) == (10, 12)


@pytest.mark.parametrize("name", ["run.jsonl.gz", "run.XZ"])
def test_a_compressed_name_is_refused_before_anything_is_written(name, tmp_path):
    with pytest.raises(pgeda.InputError, match="plain file"):
        pgeda.maximize(lambda x: 1 / 0, 3, checkpoint=tmp_path / name)
    assert not list(tmp_path.iterdir())


def opens_elsewhere(path):
    code = f"import pgeda; pgeda.Optimizer(n=5, checkpoint={str(path)!r})"
    other = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert other.returncode == 0 or "another run is using" in other.stderr
    return other.returncode == 0


def test_one_process_holds_the_file_and_its_forked_workers_do_not(path):
    optimizer = pgeda.Optimizer(n=5, checkpoint=path)
    worker = multiprocessing.get_context("fork").Process(target=time.sleep, args=[60], daemon=True)
    worker.start()
    assert not opens_elsewhere(path)
    optimizer.close()
    assert opens_elsewhere(path)
    worker.kill()


def test_a_later_optimizer_takes_the_file_over(path):
    first = pgeda.Optimizer(n=5, checkpoint=path)
    points = first.ask(3)
    first.tell(1, points=points[0])
    second = pgeda.Optimizer(n=5, checkpoint=path)
    with pytest.raises(pgeda.InputError, match="taken it over"):
        first.tell(2, points=points[1])
    assert second.result.restored == 1


def test_an_old_pickle_takes_in_what_the_file_has_since_gained(path):
    optimizer = pgeda.Optimizer(space=SPACE, checkpoint=path, seed=1)
    points = optimizer.ask(4)
    optimizer.tell(1, points=points[0])
    saved = pickle.dumps(optimizer)
    optimizer.tell(2, points=points[1])
    loaded = pickle.loads(saved)
    loaded.tell(3, points=points[2])
    assert loaded.ask() == points[3:]
    assert loaded.result.archive["value"].tolist() == [1, 2, 3]
    assert [json.loads(line)[1] for line in path.read_text().splitlines()[1:]] == [1, 2, 3]


WORDS = st.sampled_from(
    ["[", "]", ",", '"', "null", "-1", "9", "1.5", "1e999", "true", "{}", "[[]]", "\n", "", "9" * 400]
)


@settings(max_examples=300)
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 3), WORDS), min_size=1, max_size=3))
def test_a_damaged_checkpoint_is_read_or_named(tmp_path_factory, is_named, edits):
    variables = '"names":["a","b"]' if is_named else '"cardinalities":[2,2]'
    text = f'{{"format":"pgeda-checkpoint","version":2,"seed":1,{variables}}}\n'
    text += '[[0,1],2.5,"model",1]\n[[1,1],"failed","given",null]\n[[1,0],"forbidden","probe",0]\n'
    for place, length, word in edits:
        text = text[: place % len(text)] + word + text[place % len(text) + length :]
    path = tmp_path_factory.getbasetemp() / "fuzzed.jsonl"
    path.write_text(text)
    try:
        optimizer = pgeda.Optimizer(checkpoint=path, **{"space": {"a": [0, 1], "b": [0, 1]}} if is_named else {"n": 2})
    except pgeda.InputError as error:
        assert str(error).startswith(str(path))
        assert path.read_text() == text
    else:
        assert len(optimizer.result.archive) <= 3


def test_states_with_the_same_text_stay_apart(path):
    space = {"act": [lambda v: v, lambda v: -v], "size": range(1, 6)}
    pgeda.Optimizer(space=space, checkpoint=path).tell(5, points={"act": space["act"][0], "size": 5})
    assert pgeda.Optimizer(space=space, checkpoint=path).result.assignment["act"] is space["act"][0]


def test_a_corrected_measurement_replaces_the_wrong_one(path):
    for measured in (600, 6):
        initial = pd.DataFrame({"x0": [0, 1], "value": [4, measured]})
        pgeda.Optimizer(n=1, initial=initial, checkpoint=path).tell(4, points=[0])
    assert pgeda.Optimizer(n=1, checkpoint=path).result.archive["value"].tolist() == [4, 6, 4, 4]


def test_a_run_that_is_stopped_twice_still_goes_on_as_it_would_have(path):
    f = pgeda.problems.nk(8)
    options = {"n": 8, "algorithm": "lfda:20,prior=1", "seed": 4}
    whole = Counted(f)
    pgeda.maximize(whole, max_evaluations=100, **options)
    new = []
    for budget in (30, 60, 106):
        counted = Counted(f)
        resumed = pgeda.maximize(counted, max_evaluations=budget, checkpoint=path, **options)
        new += counted.points[3:] if resumed.restored else counted.points
    assert new == whole.points


@pytest.mark.filterwarnings("ignore::pgeda.FailedEvaluationWarning")
def test_a_function_that_broke_since_the_last_run_stops_the_next(path):
    pgeda.maximize(lambda x: x.sum(), 30, max_evaluations=20, checkpoint=path)
    assert pgeda.maximize(lambda x: None, 30, max_evaluations=300, checkpoint=path).stop_reason == "failed"
