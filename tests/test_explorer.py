"""The explorer in Chromium, against the API."""

import json
import os
import shlex
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import pgeda
from pgeda import ADF, problems
from pgeda.report.explorer import tables

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="there is no Chromium")

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = ["</script><img src=x onerror=\"document.title='run'\">", "$$a_b$$", "<!-- {{ 1 }} &amp;"]


class Shown:
    """A page, with what its reader sees."""

    def __init__(self, page):
        self.page = page

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def facts(self, name):
        return dict(zip(self.texts(f"#{name} dt"), self.texts(f"#{name} dd")))

    def drawn(self, name):
        """The rows of a data source in the library's own documents."""
        script = """(name) => {
          const { data } = Bokeh.documents.map((own) => own.get_model_by_name(name)).find(Boolean);
          return Object.fromEntries(Object.entries(data).map(([key, column]) => [key, Array.from(column)]));
        }"""
        return self.page.evaluate(script, name)

    def edges(self, kind):
        columns = self.drawn(kind)
        return set(zip(columns["tail"], columns["head"]))

    def choose(self, name):
        self.page.fill("#search", name)
        self.page.press("#search", "Enter")
        self.page.wait_for_function(
            "(name) => document.querySelector('#variable h3 span')?.textContent === name", arg=name
        )

    def rows(self, selector="#variable tbody tr"):
        script = "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
        return self.page.eval_on_selector_all(selector, script)

    def point_at(self, variable):
        self.page.locator("#graph").scroll_into_view_if_needed()
        box = self.page.locator("#graph").bounding_box()
        pixel = self.page.evaluate("(variable) => explorer.graph.pixelOf(explorer.graph.nodes[variable])", variable)
        self.page.mouse.move(box["x"] + pixel["left"], box["y"] + pixel["top"])


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as browsers:
        chromium = shutil.which("chromium")
        yield browsers.chromium.launch(executable_path=chromium, args=FLAGS, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 1200, "height": 800})


@pytest.fixture
def show(tab, tmp_path, monkeypatch):
    """Opens a page. None may write to the console or ask for anything but itself."""
    monkeypatch.chdir(tmp_path)
    faults = []
    opened = set()
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
        "request": lambda request: request.url.partition("#")[0] in opened or faults.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(path="page.html"):
        opened.add(Path(path).resolve().as_uri())
        tab.goto(Path(path).resolve().as_uri())
        tab.wait_for_selector("body.ready")
        return Shown(tab)

    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []


def recorded(function, truth=None, optimize=pgeda.maximize, title="a run", **options):
    recorder = pgeda.RunRecorder(truth)
    generations = []
    result = optimize(function, seed=1, callback=lambda g: recorder(g) or generations.append(g), **options)
    recorder.save(result, "page.html", title)
    return result, generations


def undirected(pairs):
    return {tuple(sorted(pair)) for pair in pairs}


def test_edges_scores_and_tables_follow_the_slider(show):
    trap = problems.trap(15)
    names = [*MARKUP, *trap.names[3:]]
    f = ADF(trap.scopes, trap.tables, names=names, states=[["<b>off", "on"]] * 15)
    result, generations = recorded(f, f, title=MARKUP[0], algorithm="boa:400")
    shown = show()
    assert shown.page.title() == shown.page.inner_text("h1") == MARKUP[0]
    assert shown.texts("#point button") == [f"{name} = {state}" for name, state in result.assignment.items()]
    assert set(shown.drawn("names")["text"]) >= set(names[1:])
    assert shown.drawn("best")["y"][-1] == result.value
    assert not shown.texts("#command") and not shown.page.locator("img").count()

    accuracies = [pgeda.structure_accuracy(generation.model, f) for generation in generations]
    assert shown.drawn("recall")["y"] == [accuracy.recall for accuracy in accuracies]
    closest = np.nanargmax([2 * a.precision * a.recall / (a.precision + a.recall) for a in accuracies])
    assert shown.drawn("closest")["x"] == [generations[closest].number]
    assert shown.page.input_value("#slider") == str(closest)

    pictures = set()
    for position in (0, 3):
        shown.page.fill("#slider", str(position))
        model = generations[position].model
        arcs = {(names.index(parent), names.index(child)) for parent, child in model.edges()}
        spurious = {arc for arc in arcs if tuple(sorted(arc)) not in f.edges()}
        assert shown.edges("spurious") == spurious and spurious
        assert shown.edges("correct") == arcs - spurious
        assert shown.edges("missed") == f.edges() - undirected(arcs)
        assert len(shown.drawn("correct heads")["x"]) == len(arcs - spurious)
        assert set(shown.texts("#spurious .chips button")) == {f"{names[a]} → {names[b]}" for a, b in spurious}
        scores = shown.facts("scores")
        assert len(shown.texts("#missed .chips button")) == int(scores["missed edges"])
        for kind in ("correct", "spurious", "missed"):
            assert int(scores[f"{kind} edges"]) == getattr(accuracies[position], f"{kind}_edges")

        cpd = max(model.cpds, key=lambda cpd: len(cpd.variables))
        shown.choose(cpd.variable)
        *parents, _, _ = shown.texts("#variable thead th")
        assert set(parents) == set(shown.texts("#variable .parents button")) == set(cpd.variables[1:])
        assert len(shown.rows()) == min(2 ** len(parents), 32)
        for *states, _, on in shown.rows():
            assert float(on) == pytest.approx(cpd.get_value(**dict(zip(parents, states)), **{cpd.variable: "on"}), 1e-3)
        shown.page.click("#variable h3 button")
        pictures.add(shown.page.locator("#graph").screenshot())
    assert len(pictures) == 2


def test_hover_click_filters_zoom_and_back(show):
    f = problems.ising(18)
    _, generations = recorded(f, algorithm="lfda:300", max_evaluations=1200)
    shown = show()
    page = shown.page
    page.fill("#slider", "1")
    assert shown.drawn("names")["text"] == [] and "Zoom in" in page.inner_text("#graph-note")

    shown.point_at(100)
    assert page.inner_text("#tip b") == "x100" and "x100" in shown.drawn("names")["text"]
    lit = undirected(set().union(*(shown.edges(f"focus {kind}") for kind in ("correct", "spurious"))))
    assert {f"x{sum(pair) - 100}" for pair in lit} == set(generations[1].model.to_undirected()["x100"])
    page.mouse.down()
    page.mouse.up()
    page.wait_for_selector("#variable table")
    assert shown.texts("#variable h3 span") == ["x100"]
    page.mouse.wheel(0, -300)
    page.wait_for_function("explorer.graph.nameSource.data.text.length > 30")

    page.check("#only-near")
    assert undirected(shown.edges("correct") | shown.edges("spurious")) == lit
    page.uncheck("#show-missed")
    page.uncheck("#show-free")
    page.click("#zoom-fit")
    assert not shown.edges("missed") and set(shown.drawn("nodes")["variable"]) == {100}.union(*lit)

    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("body.ready")
    assert page.input_value("#slider") == "1" and page.inner_text("#frame").startswith("Generation 2:")
    assert shown.texts("#variable h3 span") == ["x100"]
    assert bool(shown.edges("missed")) == page.is_checked("#show-missed")
    assert (
        int(shown.facts("scores")["spurious edges"]) == pgeda.structure_accuracy(generations[1].model, f).spurious_edges
    )

    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_function("explorer.graph.width < 380 && document.documentElement.scrollWidth <= 380")
    page.set_viewport_size({"width": 1200, "height": 800})


def test_a_decision_tree_and_tables_that_did_not_fit(show, monkeypatch):
    monkeypatch.setattr(tables, "_MOST_BYTES", 2500)
    _, generations = recorded(problems.trap(10), algorithm="hboa:600")
    shown = show()
    paths = pgeda.decision_trees(generations[int(shown.page.input_value("#slider"))].flat_model)
    name = paths["variable"].value_counts().idxmax()
    shown.choose(name)
    depths = shown.page.eval_on_selector_all("#variable tbody span", "(all) => all.map((s) => s.style.marginLeft)")
    path = []
    leaves = []
    for depth, (test, *rest) in zip(depths, shown.rows()):
        path = [*path[: int(depth.removesuffix("em"))], test]
        if rest:
            leaves.append((path, int(rest[0]), pytest.approx(float(rest[2]), 1e-3)))
    own = paths[paths["variable"] == name]
    tests = [[f"{parent} = {state}" for parent, state in tests.items()] for tests in own["tests"]]
    assert leaves == list(zip(tests, own["leaf"], [row[1] for row in own["probabilities"]])) and len(leaves) > 2

    assert "holds the tables of" in shown.page.inner_text("#notes")
    shown.page.fill(
        "#slider", str(shown.page.evaluate("explorer.models.frames.findIndex((_, i) => !byId(`tables-${i}`))"))
    )
    shown.page.get_by_text("Go to the nearest").click()
    shown.page.wait_for_selector("#variable table")


def test_an_exact_run_of_a_file_has_its_numbers_and_no_empty_parts(show, cli):
    Path("it's here.wcnf").write_text("p wcnf 2500 3 99\n99 1 2500 0\n3 -1 0\n5 -2500 0\n")
    cli("solve", "it's here.wcnf", "--algorithm", "exact", "--report", "page.html")
    shown = show()
    assert shown.facts("answer")["goal"].startswith("minimize the weight")
    assert shown.facts("answer")["best value"] == "3 (proved optimal)"
    assert shown.texts("#point button")[:2] == ["#1 = 1", "#2 = 0"]
    assert not shown.page.locator("#slider, #convergence, #accuracy, #effects").count()
    assert shown.facts("scores") == {"edges": "1"}
    shown.page.evaluate("for (let turn = 0; turn < 12; turn++) byId('point-pages').lastChild.click()")
    assert shown.texts("#point button")[-1] == "#2500 = 0"
    shown.choose("#1")
    assert shown.rows() == [
        ["#1 = 0, #2500 = 0", "forbidden"],
        ["all others", "0"],
        ["#1 = 1", "3"],
        ["all others", "0"],
    ]
    assert pgeda.read_problem("it's here.wcnf").names[0] == "x0"
    assert shlex.split(shown.texts("#command")[0])[:3] == ["pgeda", "solve", "it's here.wcnf"]


def test_the_command_repeats_the_run_and_the_gap_is_right(show, cli):
    first = json.loads(cli("solve", "trap:n=30,k=5", "--algorithm", "umda:20", "--json", "--report", "page.html")[1])
    shown = show()
    again = json.loads(cli(*shlex.split(shown.texts("#command")[0])[1:])[1])
    assert first | {"seconds": 0} == again | {"seconds": 0}
    assert shown.facts("answer")["known optimum"] == "30"
    assert float(shown.facts("answer")["gap to the known optimum"].split()[0]) == 30 - first["value"]


def test_a_black_box_has_effects_and_no_accuracy(show):
    f = problems.nk(12, 2)
    result, _ = recorded(lambda x: f(x), optimize=pgeda.minimize, n=12, max_evaluations=1500)
    assert result.discovered is not None
    shown = show()
    assert shown.facts("answer")["goal"].startswith("minimize")
    assert list(shown.facts("scores")) == ["edges", "constant"]
    assert not shown.page.locator("#accuracy, #show-missed").count()
    assert shown.edges("plain") == f.edges()
    shares = {scope: share for scope, share, _ in shown.rows("#effects tr")}
    effects = result.effects[result.effects["share"] > 1e-4]
    assert shares.items() >= {" × ".join(scope): f"{share:.2%}" for scope, share in effects.to_numpy()}.items()
    shown.choose("x3")
    values = [float(row[-1]) for row in shown.rows()]
    assert values == pytest.approx([value for scope, table in result.discovered if 3 in scope for value in table.flat])


def test_a_model_against_a_true_network_in_another_order(show):
    f = ADF([["c", "a"], ["a", "b", "d"]], [np.arange(6).reshape(3, 2), np.ones((2, 2, 2))], names=list("abcd"))
    pgeda.explore(f, "page.html", truth="[d][c][b|c:d][a|b]")
    shown = show()
    assert undirected(shown.edges("missed")) == {(1, 2), (2, 3)}  # A factor graph should join c and d too.
    assert shown.edges("spurious") == {(0, 2), (0, 3)}
    shown.choose("c")
    assert shown.rows() == [[str(c), str(a), str(2 * c + a)] for c, a in product(range(3), range(2))]


def test_zoom_brings_the_edges_that_were_too_many(show):
    f = problems.trap(1500)
    pgeda.explore(f, "page.html")
    shown = show()
    assert len(shown.edges("plain")) < len(f.edges()) and "too many edges" in shown.page.inner_text("#graph-note")
    shown.choose("x750")
    visible = set(shown.drawn("nodes")["variable"])
    assert shown.edges("plain") >= {edge for edge in f.edges() if visible.intersection(edge)} and len(visible) > 20
    assert "too many edges" not in shown.page.inner_text("#graph-note")


def test_a_long_table_has_pages_and_says_where_it_stops(show):
    pgeda.explore(ADF([range(9)], [np.arange(512).reshape([2] * 9)]), "page.html")
    shown = show()
    shown.choose("x0")
    shown.page.click("#variable .scroll button:last-child")
    assert shown.rows() == [[*f"{row:09b}", str(row)] for row in range(32, 64)]
    assert "first 256 of 512 rows" in shown.page.inner_text("#variable")


def test_no_drawn_edge_runs_through_a_node(show):
    f = problems.nk(25, 2)
    arcs = [(f"x{tail}", f"x{head}") for tail in range(24, 0, -1) for head in range(0, tail, 7)]
    pgeda.explore(pgeda.learn_bayesian_network(pgeda.sample(f, 50, seed=1), required=arcs[::3]), "page.html", f)
    shown = show()
    nodes = shown.drawn("nodes")
    places = np.column_stack([nodes["x"], nodes["y"]])
    curves = shown.drawn("spurious")
    share = np.linspace(0, 1, 100)[:, None]
    assert len(curves["tail"]) > 10
    for tail, head, *control in zip(curves["tail"], curves["head"], curves["cx"], curves["cy"]):
        curve = (1 - share) ** 2 * places[tail] + 2 * share * (1 - share) * control + share**2 * places[head]
        assert cdist(curve, np.delete(places, [tail, head], axis=0)).min() > 0.2


def test_learn_writes_the_explorer(show, cli):
    rows = "".join(f"{row % 2},{'<i>no' if row % 2 else 'yes'},{row / 7}\n" for row in range(200))
    Path("t.csv").write_text("rain,wet,level\n" + rows)
    arcs = json.loads(cli("learn", "t.csv", "--bins", "level=4", "--json", "--report", "page.html")[1])["arcs"]
    shown = show()
    names = ["rain", "wet", "level"]
    assert [[names[tail], names[head]] for tail, head in shown.edges("plain")] == arcs and arcs
    assert "4 bins" in shown.page.inner_text(".listing") and "<i>no: 100" in shown.page.inner_text(".listing")
    assert shown.texts("#command") == ["pgeda learn t.csv --seed 0 --bins level=4 --report page.html --json"]
