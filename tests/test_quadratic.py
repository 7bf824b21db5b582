"""QUBOs and cuts from other libraries' objects."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from obvious import all_points
from scipy import sparse

import pgeda


@given(st.integers(0, 999), st.integers(1, 5))
def test_every_form_of_a_matrix_gives_its_quadratic_form(seed, n):
    rng = np.random.default_rng(seed)
    q = rng.integers(-2, 3, (n, n)) * rng.random()
    x = all_points([2] * n)
    pairs = {(row, column): q[row, column] for row in reversed(range(n)) for column in range(n)}
    labels = list("abcde"[:n])
    frame = pd.DataFrame(q, labels, labels).iloc[::-1]
    for form in (q, q.tolist(), sparse.csr_matrix(q), pairs, frame):
        np.testing.assert_allclose(pgeda.from_qubo(form, 1.5)(x), np.einsum("ai,ij,aj->a", x, q, x) + 1.5, atol=1e-12)
    assert pgeda.from_qubo(frame).names == labels


@pytest.mark.parametrize("kind", ["BINARY", "SPIN"])
def test_a_dimod_model_keeps_its_labels_states_and_offset(kind):
    dimod = pytest.importorskip("dimod")
    model = dimod.generators.gnp_random_bqm(["a", ("b", 1), 7, "d", "e"], 0.6, kind, random_state=1)
    model.offset = 3.25
    result = pgeda.minimize(pgeda.from_qubo(model))
    best = dimod.ExactSolver().sample(model).first
    assert (result.value, result.assignment) == (pytest.approx(best.energy), best.sample)
    with pytest.raises(pgeda.InputError, match="ConstrainedQuadraticModel"):
        pgeda.from_qubo(dimod.ConstrainedQuadraticModel())


def test_a_cut_has_the_weight_that_networkx_gives():
    graph = nx.MultiGraph([("a", "b"), ("a", "b"), ("c", "c")])
    graph.add_weighted_edges_from([("b", "c", -2.5), ("c", "d", 4)])
    graph.add_node("alone")
    for weight in ("weight", None):
        f = pgeda.problems.maxcut(graph, weight)
        for x in all_points(f.cardinalities):
            assert f(x) == nx.cut_size(graph, [name for name, side in zip(f.names, x) if side], weight=weight)


@pytest.mark.parametrize(
    ("q", "message"),
    [
        (np.ones((2, 3)), "square"),
        ([[0, np.nan], [0, 0]], r"\(0, 1\) is nan"),
        ({"a": 1}, "pair of variables"),
        ({("a", "b"): "x"}, r"\('a', 'b'\)"),
        ({}, "at least one variable"),
        ("file.qubo", "matrix of numbers"),
        (pd.DataFrame(np.eye(2), ["a", "b"], ["a", "c"]), "same labels"),
    ],
)
def test_a_bad_qubo_is_named(q, message):
    with pytest.raises(pgeda.InputError, match=message):
        pgeda.from_qubo(q)
