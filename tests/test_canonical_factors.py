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
