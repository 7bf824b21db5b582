import json
import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import pgeda

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_code_of_each_page_runs(page, capsys):
    shutil.copytree(ROOT / "examples", "examples")
    exec("\n".join(blocks(page, "python")), {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda script: script.name)
def test_each_example_runs(script, capsys):
    runpy.run_path(str(script))
    assert capsys.readouterr().out or list(Path().glob("*.png"))


def test_the_documented_files_are_read(cli):
    Path("f.json").write_text(*blocks(ROOT / "docs/formats.md", "json"))
    assert pgeda.maximize(pgeda.read_problem("f.json")).assignment == {"a": 1, "b": "high"}
    Path("space.toml").write_text(*blocks(ROOT / "docs/formats.md", "toml"))
    assert len(cli("suggest", "--space", "space.toml", "-n", 96)[1].splitlines()) == 97
    study = pgeda.Study.read(ROOT / "examples/traps.toml")
    assert study.problems == tomllib.loads(blocks(ROOT / "docs/studies.md", "toml")[0])["problems"]
    assert study.run(workers=1, quick=True).comparisons["superiority"].iloc[-1] > 0.5
    assert "11 (proved optimal)" in cli("solve", ROOT / "examples/committee.wcnf")[1]


def test_the_readme_prints_what_it_says():
    shutil.copytree(ROOT / "examples", "examples")
    readme = {}
    exec("\n".join(blocks(ROOT / "README.md", "python")), readme)
    best = readme["result"].assignment
    assert (best["solvent"], best["stirred"], best["hours"]) == ("ethanol", True, 9)
    assert (best["degrees"], readme["result"].value) == pytest.approx((70, 90), abs=1)


def test_the_test_command_is_the_one_that_ci_runs():
    assert blocks(ROOT / "README.md", "sh")[1] in (ROOT / ".ci/run").read_text("utf-8")


def test_the_commands_of_the_guide_run(cli):
    guide = ROOT / "docs/expensive.md"
    Path("space.toml").write_text(*blocks(guide, "toml"))
    Path("trial.py").write_text(blocks(guide, "python")[0])
    first_plate, next_plate, solve = [shlex.split(line)[1:] for line in "".join(blocks(guide, "sh")).splitlines()]

    assert cli(*first_plate)[0] == 0
    plate = pd.read_csv("results.csv")
    plate["value"] = plate.apply(runpy.run_path("trial.py")["growth"], axis=1)
    plate.to_csv("results.csv", index=False)
    assert "96 measured" in cli(*next_plate)[2]
    assert len(pd.read_csv("results.csv")) == 192

    solve[solve.index("--workers") + 1] = "1"  # Processes are slow to start, and have their own tests.
    assert "hepes" in cli(*solve)[1]
    assert Path("run.html").exists()


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
            assert not anchor or re.search(
                rf"(?im)^#+ {anchor.replace('-', '.')}\??$", (page.parent / target).read_text("utf-8")
            )


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.ipynb")), ids=lambda path: path.name)
def test_each_notebook_was_executed_and_still_runs(path):
    cells = [cell for cell in json.loads(path.read_text("utf-8"))["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert any("image/png" in output.get("data", {}) for cell in cells for output in cell["outputs"])
    exec("\n".join("".join(cell["source"]) for cell in cells), {})
