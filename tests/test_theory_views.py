"""The picture and the HTML of a verification, Streeter's optimum, and the experiment for theorem 12."""

import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import pgeda
from pgeda import problems
from pgeda.theory import marginals, sample_size


def drawn(subject):
    return pgeda.figures.factorization(subject, Figure((9, 6), layout="constrained").subplots())


def cells_by_kind(axes):
    """Each cell as its row's and its column's label."""
    chart = axes.child_axes[0]
    rows = [text.get_text() for text in chart.get_yticklabels()]
    columns = [text.get_text() for text in chart.get_xticklabels()]
    cells = {}
    for collection in chart.collections:
        centres = [np.rint(path.vertices[:4].mean(axis=0)).astype(int) for path in collection.get_paths()]
        cells[collection.get_label()] = {(rows[y], columns[x]) for x, y in centres}
    return cells


def test_the_picture_marks_what_breaks_the_theorem():
    assert cells_by_kind(drawn(pgeda.verify(problems.loop(), [[2, 1], [1, 0], [2, 3, 0]]))) == {
        "residual B": {("set 0", "x2"), ("set 0", "x1"), ("set 1", "x0"), ("set 2", "x3")},
        "separator C": {("set 1", "x1")},
        "separator in no earlier set (14)": {("set 2", "x2"), ("set 2", "x0")},
    }
    cells = cells_by_kind(drawn(pgeda.factorize(problems.loop(), [[0, 1], [1, 2], [1], [2, 3]])))
    assert cells["term in no set"] == {("term 3", "x3"), ("term 3", "x0")}
    assert cells["set with no new variable (13)"] == {("set 2", "x1")}


def test_a_junction_tree_has_fill_in_and_nothing_wrong():
    found = pgeda.verify(problems.ising(4))
    axes = drawn(found)
    fill_in = len(found.network.edges()) - 24
    legend = [text.get_text() for text in axes.get_legend().get_texts()]
    assert legend[-2:] == ["edges of f in a set (24)", f"fill-in edges ({fill_in})"]
    assert set(cells_by_kind(axes)) == {"residual B", "separator C"}
    assert len(axes.child_axes[1].collections[0].get_segments()) == len(found.factorization.sets) - 1


def test_names_stay_text():
    f = pgeda.ADF([[0, 1], [1, 2], [2, 0]], [np.eye(2)] * 3, names=["<b>", r"$\nope$", "_" + "long" * 20])
    found = pgeda.verify(f, [[0, 1], [1, 2]])
    drawn(found).figure.draw_without_rendering()
    for html in (found._repr_html_(), found.factorization._repr_html_()):
        assert "<b>" not in html and "&lt;b&gt;" in html and "fails at term 2" in html
    assert f"{found.kl:.6f}" in found._repr_html_()


def test_what_is_too_wide_to_measure_is_still_shown():
    found = pgeda.verify(pgeda.ADF([[v, w] for v in range(45) for w in range(v)], [np.eye(2)] * 990), [[0, 1]])
    assert "not measured" in found._repr_html_() and "Not measured" in repr(found)
    assert "KL" not in drawn(found).get_title("left")
    with pytest.raises(pgeda.InputError, match="variables in the picture"):
        drawn(pgeda.factorize(problems.trap(2000)))
    with pytest.raises(pgeda.InputError, match="verify or factorize"):
        drawn(problems.loop())


def test_the_command_saves_the_picture(cli):
    for name, start in [("a.pdf", b"%PDF"), ("a.png", b"\x89PNG"), ("a.svg", b"<?xml")]:
        assert cli("verify", "loop", "--figure", name)[0] == 0
        assert Path(name).read_bytes().startswith(start)
    status, _, errors = cli("verify", "loop", "--figure", "a.txt")
    assert status and ".pdf, .png, .svg" in errors


def test_the_json_grows_in_step_with_n(cli):
    small, large = (cli("verify", f"trap:{n}", "--json")[1] for n in (200, 800))
    assert len(large) < 5 * len(small) and json.loads(large)["sets"][1]["B"]


def test_the_figures_do_not_depend_on_how_many_sets_share_an_elimination(monkeypatch):
    sets = [[0, 1, 3], [1, 2], [3, 1], [4, 3, 2], [5, 0, 4]]
    together = pgeda.verify(problems.nk(6), sets)
    true, reproduced = (pgeda.Exact(model).joint_marginals(sets) for model in (problems.nk(6), together.network))
    assert together.errors["equation 12"].tolist() == pytest.approx(
        [abs(p - q).max() for p, q in zip(true, reproduced)]
    )
    monkeypatch.setattr(marginals, "_MOST_SHARED_ENTRIES", 8)
    apart = pgeda.verify(problems.nk(6), sets)
    assert apart.kl == pytest.approx(pgeda.kl(problems.nk(6), together.network))
    assert np.allclose(apart.errors, together.errors)


@pytest.mark.parametrize("seed", range(4))
def test_streeters_method_gives_the_optimum_and_counts_every_call(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, 12)
    blocks = np.split(rng.permutation(12), [3, 6, 8, 11])
    tables = [rng.normal(size=sizes[block]) for block in blocks]
    calls = []

    def f(x):
        calls.append(tuple(x))
        return sum(table[tuple(x[block])] for block, table in zip(blocks, tables))

    found = pgeda.separable_blocks(f, 12, sizes.tolist(), k=3, seed=seed)
    assert found.evaluations == len(calls) == len(set(calls))
    assert found.value == f(found.x) == pytest.approx(sum(table.max() for table in tables))


def test_a_block_far_past_k_has_no_optimum():
    found = pgeda.separable_blocks(problems.ising(5), k=2, seed=1)
    assert (found.sets, found.x, found.value) == ([tuple(range(25))], None, None)
    assert pgeda.separable_blocks(problems.trap(10), k=4, seed=1).value == 10


@pytest.mark.parametrize("needed", [17, 100, 1024, 3000])
def test_the_least_size_is_found_within_a_step(needed):
    assert needed <= sample_size._least_size(lambda size: size >= needed, 5000) < 1.2 * needed
    assert sample_size._least_size(lambda size: size >= needed, needed - 1) is None


def test_the_size_for_theorem_12_holds_on_fresh_samples():
    f = problems.trap(6, k=2)
    total, each = pgeda.learn_fg_sample_size(f, 2, 2).to_dict("records")
    assert (total["target"], each["target"]) == pytest.approx((0.1, 0.6))
    assert total["constant"] == pytest.approx(total["size"] / (6 * np.log(6)))

    def median_kl(size):
        samples = [pgeda.sample(f, int(size), seed=seed) for seed in range(5)]
        return np.median([pgeda.kl(f, pgeda.learn_fg(sample, 2, 2, 0.1)) for sample in samples])

    assert median_kl(total["size"]) < 0.1 < median_kl(total["size"] / 6)
    assert pgeda.learn_fg_sample_size(f, 2, 2, as_printed=False)["size"][0] < total["size"] / 4
    assert pgeda.learn_fg_sample_size(f, 2, 2, max_size=20)["size"].isna().all()


def test_fill_in_is_not_spurious():
    f = problems.ising(4)
    found = pgeda.verify(f)
    filled = len(found.network.edges()) - 24
    for model in (found, found.factorization, found.network):
        accuracy = pgeda.structure_accuracy(model, f)
        assert (accuracy.spurious_edges, accuracy.fill_in_edges, accuracy.precision) == (0, filled, 1)
        legend = pgeda.figures.structure(model, f, Figure().subplots()).get_legend().get_texts()
        assert [text.get_text() for text in legend[2:]] == ["spurious (0)", f"fill-in ({filled})"]
    plain = pgeda.structure_accuracy(list(found.network.edges()), f)
    assert (plain.spurious_edges, plain.fill_in_edges) == (filled, None)
