"""Figures and labels that would mislead: shares of nothing, fill-in, a curve's end, a file's numbers."""

import math

import pytest

import pgeda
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
