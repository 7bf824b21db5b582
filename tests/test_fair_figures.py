"""Figures and labels that would mislead: shares of nothing, fill-in, a curve's end, a file's numbers."""

import math
from unittest.mock import Mock

import pytest

import pgeda
from pgeda.learning.incomplete import any_learner
from pgeda.report.explorer.model_page import model_page


def test_a_model_without_edges_has_no_precision():
    study = pgeda.Study(problems="trap:10", algorithms="umda:20", accuracy=True, runs=1, max_evaluations=60)
    curves = study.run(workers=1).curves
    assert curves["precision"].isna().all() and (curves["recall"] == 0).all()
    assert math.isnan(pgeda.structure_accuracy(pgeda.problems.trap(10), pgeda.problems.onemax(10)).recall)


def test_fill_in_makes_no_group_spurious():
    f = pgeda.problems.ising(3)
    exact = pgeda.factorize(f)
    accuracy = pgeda.structure_accuracy(exact, f)
    assert (accuracy.correct_groups, accuracy.spurious_groups, accuracy.spurious_size) == (1, 0, 0)
    arcs = [(f"x{parent}", f"x{child}") for child, parents in enumerate(exact.parents) for parent in parents]
    assert pgeda.structure_accuracy(arcs, f).spurious_groups > 0


def test_a_curve_ends_where_its_run_does():
    study = pgeda.Study(problems="onemax:30", algorithms="hill_climbing", accuracy=True, runs=2)
    result = study.run(workers=1)
    ends = result.curves.groupby("seed").last()
    assert ends["best"].tolist() == [30, 30]
    assert ends["evaluations"].tolist() == result.runs["evaluations"].tolist()


def test_a_setting_goes_to_the_algorithms_that_have_it():
    keys = {"problems": "trap:10", "runs": 2, "max_evaluations": 100}
    settings = {"population": [20, 40], "selection": "tournament(2)"}
    result = pgeda.Study(algorithms=["random", "umda"], settings=settings, **keys).run(workers=1)
    assert result.summary["algorithm"].tolist() == ["random", "umda", "umda"]
    alone = pgeda.Study(algorithms="random", **keys).run(workers=1)
    assert result.runs.query("algorithm == 'random'")["value"].tolist() == alone.runs["value"].tolist()
    with pytest.raises(pgeda.InputError, match="populaton"):
        pgeda.Study(algorithms=["umda", "random"], settings={"populaton": 20}, **keys).run(workers=1)


def test_the_explorer_has_a_functions_constant(tmp_path):
    (tmp_path / "x.wcnf").write_text("3 1 2 0\n7 0\n")
    f = pgeda.read_problem(tmp_path / "x.wcnf")
    assert model_page(f, "", is_function=True).models["frames"][0]["constant"] == "7"


def test_forms_and_figures_have_a_files_numbers(tmp_path):
    (tmp_path / "x.wcnf").write_text("3 1 2 0\n2 2 3 0\n")
    f = pgeda.read_problem(tmp_path / "x.wcnf")
    assert "#2, #3" in f._repr_html_()
    assert {text.get_text() for text in pgeda.figures.structure(f).texts} == {"#1", "#2", "#3"}


def test_verify_shows_and_takes_a_files_numbers(cli, tmp_path):
    (tmp_path / "x.wcnf").write_text("3 1 2 0\n2 2 3 0\n")
    _, output, _ = cli("verify", "x.wcnf", "--factorization", "#1,#2;#3")
    assert "term 1 {#2, #3} lies in no set" in output and "x0" not in output
    assert cli("verify", "x.wcnf", "--factorization", "0,1;2")[1] == output


def test_the_network_of_verify_has_the_accuracy_of_its_factorization():
    f = pgeda.problems.ising(3)
    found = pgeda.verify(f)
    assert pgeda.structure_accuracy(found.network, f) == pgeda.structure_accuracy(found.factorization, f)


def test_the_learners_of_a_comparison_share_one_em(monkeypatch):
    frame = pgeda.sample(pgeda.problems.ising(2), 100, seed=1).astype(float)
    frame.iloc[::5, 0] = math.nan
    em = Mock(wraps=any_learner.network_from)
    monkeypatch.setattr(any_learner, "network_from", em)
    pgeda.compare(frame, repeats=2, learners=["independent", "chow_liu"])
    assert em.call_count == 2
