import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from obvious import adfs, all_points, probabilities, random_adf

import pgeda
from pgeda import ADF, problems
from pgeda._core.sets import maximal_sets


def largest_scopes(model):
    return {frozenset(scope) for scope in maximal_sets(pgeda.as_adf(model).scopes)}


@given(st.integers(0, 999))
def test_a_canonical_factor_is_the_alternating_sum(seed):
    f, base = random_adf(seed, n=4, states=2), np.random.default_rng(seed).integers(2, size=4)
    joint = probabilities(f).reshape([2] * 4)
    for blanket, given_base in [(None, joint[:, base[1], :, base[3]]), (["x1"], joint[:, base[1]].sum(axis=2))]:
        factor = pgeda.canonical_factor(f, ["x0", "x2"], base, blanket)
        for a, c in itertools.product(range(2), repeat=2):
            ratio = given_base[a, c] * given_base[base[0], base[2]] / (given_base[a, base[2]] * given_base[base[0], c])
            assert factor.values[a, c] == pytest.approx(ratio)


@given(adfs(zeros=0), st.sampled_from(["global", "local"]))
def test_hammersley_clifford_gives_the_probabilities(f, form):
    product = pgeda.hammersley_clifford(f, f.cardinalities - 1, form)
    np.testing.assert_allclose(np.exp(product(all_points(f.cardinalities))), probabilities(f), atol=1e-10)


@given(st.integers(0, 999), st.sampled_from([problems.ising(3), problems.iso(7).scaled(0.3), problems.parity(6)]))
def test_learn_fg_is_exact_on_a_distribution(seed, f):
    model = pgeda.learn_fg(f, 3, 6, 1e-6, np.random.default_rng(seed).integers(2, size=f.n))
    assert largest_scopes(model) == largest_scopes(f)
    assert pgeda.kl(f, model) < 1e-9


def test_learn_fg_on_samples_improves_and_shows_its_steps():
    f = problems.ising(3).scaled(0.5)
    small, large = (pgeda.LearnFG(pgeda.sample(f, size, 1), 2, 6, 0.1) for size in (3000, 300_000))
    assert pgeda.kl(f, large.model) < pgeda.kl(f, small.model) / 10
    frame = pgeda.sample(f, 3000, 1)

    def entropy(names):
        shares = frame[list(names)].value_counts(normalize=True)
        return -shares @ np.log(shares)

    least = min(entropy(["x0", *others]) - entropy(others) for others in itertools.combinations(f.names[1:], 6))
    assert small.entropies["x0",] == pytest.approx(least)
    assert len(small.table()) == small.cost.scopes == 45


def test_blankets_and_refusals():
    f = problems.ising(3)
    assert pgeda.markov_blanket(f, ["x4"], 6) == pgeda.markov_blanket(f, ["x4"]) == ["x1", "x3", "x5", "x7"]
    assert pgeda.markov_blanket(problems.iso(21).scaled(0.1), ["x1"], 2) == ["x0", "x2"]
    with pytest.raises(pgeda.TooLargeError, match="lower k or b"):
        pgeda.learn_fg(pgeda.sample(problems.onemax(100), 100, 1), 3, 6, 0.1)
    with pytest.raises(ValueError, match="positive"):
        pgeda.canonical_factor(ADF([[0]], [[0, -np.inf]]), ["x0"], [0])


def sum_modulo_three():
    return ADF([[0, 1, 2], [3, 4, 5]], [1.0 * (np.indices([3] * 3).sum(axis=0) % 3 == 0)] * 2)


@pytest.mark.parametrize("f", [problems.parity(30), problems.parity(20, 5), problems.trap(30), sum_modulo_three()])
def test_the_default_learner_recovers_blocks(f):
    model = pgeda.learn_factor_graph(pgeda.sample(f, 10_000, 1))
    assert model.check_model()
    assert largest_scopes(model) == largest_scopes(f)
    assert pgeda.kl(f, model) < 0.02


def test_copies_of_one_column_stay_tied_together():
    frame = pgeda.sample(problems.onemax(1).scaled(0), 2000, 1)[["x0"] * 20].set_axis(
        list("abcdefghijklmnopqrst"), axis=1
    )
    assert pgeda.log_likelihood(pgeda.learn_factor_graph(frame), frame) == pytest.approx(-np.log(2), abs=0.05)


def test_on_a_grid_the_factor_graph_has_under_half_the_networks_kl():
    table = pgeda.compare(problems.ising(5), [10_000], beta=0.5, b=1).set_index("model")
    assert table["kl"]["factor graph"] < table["kl"]["Bayesian network"] / 2 < table["kl"]["LEARN-FG"]
    assert (table["correct_edges"] + table["missed_edges"]).tolist() == pytest.approx([40] * 4)


def test_an_exact_fit_reproduces_the_marginals_and_a_pseudo_fit_comes_close():
    f = random_adf(5, states=3, indicators=False)
    frame, scopes = pgeda.sample(f, 20_000, 1), [[f"x{v}" for v in scope] for scope in f.scopes]
    exact, pseudo = (pgeda.learn_factor_graph(frame, scopes, fit=fit, ridge=0.001) for fit in ("exact", "pseudo"))
    for scope, table in zip(scopes, pgeda.Exact(exact).joint_marginals(scopes)):
        for states, share in frame[scope].value_counts(normalize=True).items():
            assert table[states] == pytest.approx(share, abs=5e-4)
    assert pgeda.kl(exact, pseudo) < 0.002


def test_comparing_on_a_table_gives_held_out_likelihoods():
    f = problems.parity(9).scaled(2)
    table = pgeda.compare(pgeda.sample(f, 3000, 1), b=2).set_index("model")
    assert table["log_likelihood"]["factor graph"] == pytest.approx(-pgeda.entropy(f), abs=0.08)


@pytest.mark.parametrize(("name", "to_beat"), [("nltcs", -6.038), ("dna", -80.53)])
def test_held_out_likelihood_on_public_tables(data, name, to_beat):
    train, test = (pgeda.read_table(data / f"table/{name}.{part}.data") for part in ("train", "test"))
    assert pgeda.log_likelihood(pgeda.learn_factor_graph(train), test) > to_beat
