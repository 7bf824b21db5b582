import itertools

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from obvious import adfs, pgmpy_probabilities, probabilities, values
from scipy.special import rel_entr

import pgeda
from pgeda import ADF, problems


@given(st.integers(0, 10**6), st.floats(0.1, 5))
def test_the_three_conditions_make_a_factorization_exact(seed, beta):
    rng, sets, n = np.random.default_rng(seed), [[0, 1]], 2
    for _ in range(rng.integers(1, 12)):
        earlier, new = sets[rng.integers(len(sets))], int(rng.integers(1, 3))
        sets.append([*rng.permutation(earlier)[: rng.integers(3)].tolist(), *range(n, n := n + new)])
    sizes = rng.integers(2, 4, n)
    found = pgeda.verify(ADF(sets, [rng.normal(size=sizes[members]) for members in sets]), sets, beta)
    assert found.is_exact
    assert found.kl < 1e-10
    assert not found.missed_marginals


@given(adfs(), st.sampled_from(["junction_tree", "merger", "scopes"]))
def test_the_reported_kl_is_that_of_the_network(f, method):
    assume(values(f).max() > -np.inf)
    found = pgeda.verify(f, pgeda.factorize(f, method, 2 if method == "merger" else None))
    q = pgmpy_probabilities(found.network, f.names, f.cardinalities)
    assert found.kl == pytest.approx(rel_entr(probabilities(f), q).sum(), abs=1e-9)
    assert found.optimum_probability == pytest.approx(q[np.ravel_multi_index(found.optimum, f.cardinalities)])
    assert found.is_consistent and found.keeps_conditionals
    assert found.is_exact or method != "junction_tree"


def test_the_loop_of_equations_16_and_17():
    f = problems.loop()
    simplest, sixteen, seventeen = (
        pgeda.verify(f, sets)
        for sets in ([[0, 1], [1, 2], [2, 3]], [[0, 1], [1, 2], [2, 3, 0]], [[0, 1, 2], [0, 2, 3]])
    )
    assert [[reason.split(":")[0] for reason in found.reasons] for found in (simplest, sixteen, seventeen)] == [
        ["scope"],
        ["condition 14"],
        [],
    ]
    assert min(simplest.kl, sixteen.kl) > 1e-4 > 1e-12 > seventeen.kl
    assert list(sixteen.missed_marginals) == [("x2", "x3", "x0")]
    assert sixteen.rip_order is None


@given(st.lists(st.frozensets(st.integers(0, 5), min_size=2, max_size=3), min_size=1, max_size=5, unique=True))
def test_an_order_with_the_property_is_found_if_one_exists(sets):
    def has_property(order):
        return all(
            any(own & frozenset().union(*order[:i]) <= earlier for earlier in order[:i])
            for i, own in enumerate(order)
            if i
        )

    found = pgeda.verify(problems.onemax(6), [sorted(members) for members in sets]).rip_order
    assert (found is not None) == any(map(has_property, itertools.permutations(sets)))
    assert found is None or has_property([frozenset(members) for members in found])


def test_grids_and_caps():
    grid = problems.ising(6)
    assert pgeda.factorize(grid, "grid").largest_clique == 5
    assert not pgeda.factorize(grid, "grid").uncovered_terms
    assert pgeda.factorize(problems.shuffled(grid)).largest_clique == 7
    assert pgeda.factorize(problems.nk(60), "merger", 4).largest_clique == 4
    assert pgeda.verify(problems.iso(401), "scopes", 0.01).kl < 1e-10


def test_exact_fda_is_beda_and_both_converge():
    f = problems.iso(11)
    beda, fda = (
        pgeda.beda(f, pgeda.Boltzmann(0.5), 25),
        pgeda.infinite_fda(f, selection=pgeda.Boltzmann(0.5), generations=25),
    )
    np.testing.assert_allclose(fda[["mean", "optimum_probability"]], beda[["mean", "optimum_probability"]], atol=1e-8)
    assert beda["optimum_probability"].iloc[-1] > 0.999
    assert (
        pgeda.infinite_fda(problems.example2(12), [[v] for v in range(12)], generations=6)["optimum_probability"].iloc[
            -1
        ]
        < 1e-9
    )


def test_the_response_to_selection_follows_the_cumulants():
    table = pgeda.beda(problems.trap(20), pgeda.SDS(0.1), 10).dropna()
    np.testing.assert_allclose(table["response"], table["predicted_response"], rtol=1e-4)
    np.testing.assert_allclose(table["beta"].diff()[1:], 0.1 / table["std"][:-1])


def test_measured_kl_is_near_parameters_over_2n_and_under_theorem_6():
    row = pgeda.kl_against_sample_size(problems.trap(20), [20_000]).iloc[0]
    assert row["kl"] == pytest.approx(124 / 40_000, rel=0.2)
    assert row["kl_quantile"] < row["theorem_6"]


def test_bounds_by_hand():
    bounds, e = pgeda.bounds, np.e
    assert bounds.coin(0.1, 2 / e) == pytest.approx((20, 50))
    assert bounds.separable(4, 3, 0.5, 0.25) == pytest.approx(np.log(2) * 8 * 12)
    assert (
        bounds.detect_linkage(10, 2)
        == pytest.approx(10 * bounds.separable_linkage(10, 2))
        == pytest.approx(40 * bounds.learn_fg_points(10))
    )
    assert bounds.best_network(10, 1, 1 / e, 1 / e) == pytest.approx(20 * np.log(10) * e**2)
    assert (bounds.learn_fg_steps(5, 10, 2, 1), bounds.clipped(10, 3)) == (10_000, 30)
