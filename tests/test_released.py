"""What release 0.1.0 wrote opens whole, and its seeded runs repeat. The folder `released` is its output."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from obvious import Counted

import pgeda
from pgeda import problems

RELEASED = Path(__file__).with_name("released")
TRAP = problems.trap(10)


def logged_function(x):
    return -np.inf if x[0] and not x[1] else TRAP(x)


@pytest.mark.parametrize(("algorithm", "expected"), json.loads((RELEASED / "seeded.json").read_text()).items())
def test_the_named_algorithms_give_the_released_results(algorithm, expected):
    result = pgeda.maximize(problems.trap(30), algorithm=algorithm, seed=1, max_evaluations=1500)
    means = result.history.query("event == 'generation'")["mean"]
    found = [result.value, "".join(map(str, result.x)), result.evaluations, result.generations, result.stop_reason]
    assert [*found, pytest.approx(means.sum())] == expected


@pytest.mark.parametrize(
    ("name", "algorithm", "sense"), [("default", "auto", "max"), ("umda_minimum", "umda:16", "min")]
)
def test_a_released_checkpoint_resumes_with_only_the_checks_repeated(name, algorithm, sense, tmp_path):
    path = Path(shutil.copy(RELEASED / f"{name}.jsonl", tmp_path))
    logged = [tuple(json.loads(line)[0]) for line in path.read_text().splitlines()[1:]]
    counted = Counted(logged_function)
    options = {"algorithm": algorithm, "sense": sense, "max_evaluations": 63}
    result = pgeda.maximize(counted, 10, checkpoint=path, **options)
    assert (result.seed, result.restored, result.evaluations) == (5, 40, 40 + len(counted.points))
    assert sorted(map(tuple, result.archive.iloc[:, :10].to_numpy())) == sorted(logged + counted.points)
    assert set(counted.points[:3]) <= set(logged)
    if algorithm == "auto":
        assert set(counted.points[3:]).isdisjoint(logged)
    else:
        whole = Counted(logged_function)
        pgeda.maximize(whole, 10, seed=5, **options)
        assert logged + counted.points[3:] == whole.points[:60]
    assert pgeda.Optimizer(n=10, checkpoint=path).result.restored == result.evaluations


def test_released_models_open_whole():
    f = pgeda.read_problem(RELEASED / "adf.json")
    assert f.names == ["a", "b", (0, 1)]
    assert [f({"a": 1, "b": state, (0, 1): 0}) for state in ("low", "high")] == [-np.inf, 5.25]
    network = pgeda.load_model(RELEASED / "trees.json")
    families = json.loads((RELEASED / "trees.json").read_text())["families"]
    leaves = pgeda.decision_trees(network).drop_duplicates(["variable", "leaf"]).sort_values(["variable", "leaf"])
    assert [list(row.values()) for row in leaves["probabilities"]] == [row for own in families for row in own["rows"]]
