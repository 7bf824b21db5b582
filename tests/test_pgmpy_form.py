"""An exported model behaves in pgmpy like one made there, and an edit changes only what was edited."""

import copy
import os
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from obvious import adfs, all_points, pgmpy_probabilities, values
from pgmpy import config
from pgmpy.factors.discrete import DiscreteFactor, TabularCPD
from pgmpy.models import DiscreteMarkovNetwork

import pgeda
from pgeda import ADF, problems

with warnings.catch_warnings(action="ignore"):
    from pgmpy.inference import BeliefPropagation, VariableElimination


def scale_in_place(graph):
    graph.factors[0].values *= 1.0000001


def scale_by_product(graph):
    graph.factors[0].product(1.0000001)


def replace_by_a_multiple(graph):
    old = graph.factors[0]
    new = old * 1.0000001
    graph.remove_factors(old)
    graph.add_factors(new)
    graph.add_edges_from((name, new) for name in new.variables)


@pytest.mark.parametrize("edit", [scale_in_place, scale_by_product, replace_by_a_multiple])
@pytest.mark.parametrize("passed_on", [lambda g: g, lambda g: g.copy(), copy.deepcopy, lambda g: g.to_markov_model()])
def test_an_edited_factor_keeps_its_scale(edit, passed_on):
    graph = problems.trap(10).boltzmann()
    edit(graph)
    assert pgeda.maximize(passed_on(graph)).value == pytest.approx(10 + 1e-7, abs=1e-12)


@given(adfs(zeros=0, n=4))
def test_an_edit_of_one_entry_changes_only_its_points(f):
    with warnings.catch_warnings(action="ignore"):
        graph = f.boltzmann(900)
    factor = graph.factors[-1]
    entry = np.unravel_index(factor.values.argmax(), factor.values.shape)
    factor.values[entry] *= 0.5
    points = all_points(f.cardinalities)
    is_edited = (points[:, [f.names.index(name) for name in factor.variables]] == entry).all(axis=1)
    np.testing.assert_allclose(values(pgeda.as_adf(graph)), 900 * values(f) + np.log(0.5) * is_edited, atol=1e-9)


def test_a_product_of_exported_factors_has_both_scales():
    f = ADF([[0, 1], [1]], [[[0, 1], [2, 5]], [0, 3]])
    graph = f.boltzmann()
    pair, single = graph.factors
    graph.remove_factors(single)
    pair.product(single)
    np.testing.assert_allclose(values(pgeda.as_adf(graph)), values(f))


def test_an_exported_graph_pickles_with_its_scale():
    markov = problems.trap(10).boltzmann().to_markov_model()
    assert pgeda.maximize(pickle.loads(pickle.dumps(markov))).value == 10


@pytest.fixture
def float32():
    config.set_dtype("float32")
    yield
    config.set_dtype("float64")


def test_float32_changes_none_of_pgedas_answers(float32):
    f = ADF([[0], [0, 1]], [[0.3, 1], [[0, 0.1], [0.2, 100]]])
    np.testing.assert_array_equal(values(pgeda.as_adf(f.boltzmann())), values(f))
    with pytest.warns(pgeda.UnderflowWarning):
        cold = f.boltzmann(2)
    np.testing.assert_array_equal(values(pgeda.as_adf(cold)), 2 * values(f))
    assert pgeda.kl(f.scaled(2), pgeda.verify(f, beta=2).network) < 1e-12


@pytest.mark.parametrize("inference", [VariableElimination, BeliefPropagation])
def test_a_plain_factor_can_join_an_exported_graph(inference):
    f = problems.loop()
    graph = f.boltzmann()
    plain = DiscreteFactor(["x1"], [2], [1, 9])
    graph.add_factors(plain)
    graph.add_edge("x1", plain)
    expected = pgmpy_probabilities(graph, f.names, f.cardinalities).reshape(2, -1).sum(axis=1)
    found = inference(graph.to_markov_model()).query(["x0"], show_progress=False).values
    np.testing.assert_allclose(found / found.sum(), expected, atol=1e-6)
    np.testing.assert_allclose(pgeda.marginals(graph)["x0"], expected)
    assert graph.get_partition_function() > 0


def test_the_order_of_x_outlives_conversion_under_any_hash_seed():
    code = (
        "import pgeda; f = pgeda.problems.nk(12); g = f.boltzmann(); n = pgeda.verify(f).network\n"
        "models = [g.to_markov_model(), g.to_markov_model().copy(), g.copy(), n.to_markov_model(), n.copy()]\n"
        "print([pgeda.as_adf(model).names == f.names for model in models])"
    )
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "1"}, text=True)
    assert output.strip() == str([True] * 5)


def test_an_arc_that_was_taken_out_is_not_used():
    network = pgeda.verify(ADF([[0, 1]], [[[2, 0], [0, 2]]])).network
    ((parent, child),) = network.edges
    network.remove_edge(parent, child)
    with pytest.raises(pgeda.InputError, match=f"no arc {parent} -> {child}"):
        pgeda.sample(network, 10)
    network.get_cpds(child).marginalize([parent])
    assert pgeda.entropy(network) == pytest.approx(2 * np.log(2))


def test_a_factor_whose_edge_was_taken_out_is_not_used():
    graph = problems.loop().boltzmann()
    markov = graph.to_markov_model()
    markov.remove_edge("x0", "x1")
    graph.remove_node(graph.factors[0])
    for model in (graph, markov):
        with pytest.raises(pgeda.InputError, match="remove_factors"):
            pgeda.log_partition(model)


@pytest.fixture
def trees():
    return pgeda.maximize(problems.trap(20), algorithm=pgeda.HBOA(1500, max_generations=3), seed=1).model


def test_decision_trees_shows_an_edited_cpd(trees):
    before = pgeda.decision_trees(trees)
    paths = before.groupby("variable").size()
    name = next(cpd.variable for cpd in trees.cpds if paths[cpd.variable] < cpd.values.size // 2)
    old = trees.get_cpds(name)
    ones = np.linspace(0.1, 0.9, old.values.size // 2)
    trees.add_cpds(TabularCPD(name, 2, [1 - ones, ones], old.variables[1:], old.cardinality[1:], old.state_names))
    after = pgeda.decision_trees(trees)
    assert [row[1] for row in after.query("variable == @name")["probabilities"]] == ones.tolist()
    others = [table.query("variable != @name", local_dict={"name": name}) for table in (before, after)]
    pd.testing.assert_frame_equal(*(table.reset_index(drop=True) for table in others))


def test_json_keeps_the_trees_of_a_pgmpy_network(trees, tmp_path):
    pgeda.save_model(trees, tmp_path / "m.json")
    assert '"moves"' in (tmp_path / "m.json").read_text()
    pd.testing.assert_frame_equal(
        pgeda.decision_trees(pgeda.load_model(tmp_path / "m.json")), pgeda.decision_trees(trees)
    )


def test_an_added_variable_comes_after_the_exported_ones_that_remain():
    last = pgeda.problems.onemax(10).boltzmann().factors[-1]
    added = DiscreteFactor(["new"], [2], [1, 2])
    model = DiscreteMarkovNetwork()
    model.add_nodes_from(["new", "x9"])
    model.add_factors(added, last)
    assert pgeda.as_adf(model).names == ["x9", "new"]
