import numpy as np
import obvious
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from obvious import adfs, all_points, fits, probabilities, random_adf, values
from scipy.special import logsumexp, rel_entr

import pgeda
from pgeda import ADF, problems


@given(adfs(), st.sampled_from([0.0, 1.0, 3000.0]), st.sampled_from([pgeda.Exact, pgeda.Enumeration]))
def test_exact_answers_match_a_list_of_all_points(f, beta, engine):
    found, listed = engine(f, beta=beta), values(f)
    assert found.maximum.value == pytest.approx(listed.max())
    if listed.max() == -np.inf:
        assert found.log_partition == -np.inf
        return
    p, points = probabilities(f.scaled(beta)), all_points(f.cardinalities)
    assert obvious.value(f, found.maximum.x) == pytest.approx(listed.max())
    assert found.log_partition == pytest.approx(logsumexp(values(f.scaled(beta))))
    assert found.entropy == pytest.approx(-p[p > 0] @ np.log(p[p > 0]), abs=1e-8)
    for column, marginal in zip(points.T, found.marginals.values()):
        np.testing.assert_allclose(marginal, np.bincount(column, p), atol=1e-9)
    mean = p[p > 0] @ listed[p > 0]
    second, third, fourth = (p[p > 0] @ (listed[p > 0] - mean) ** power for power in (2, 3, 4))
    assert found.cumulants == pytest.approx((mean, second, third, fourth - 3 * second**2), abs=1e-7)


def test_evidence_sums_over_the_points_that_agree():
    f = random_adf(1, states=2)
    assert pgeda.log_partition(f, {"x2": 1}) == pytest.approx(logsumexp(values(f)[all_points([2] * 6)[:, 2] == 1]))


@given(adfs(n=6, states=2), adfs(n=6, states=2))
def test_kl_between_any_structures(p, q):
    assume(min(values(p).max(), values(q).max()) > -np.inf)
    assert pgeda.kl(p, q.boltzmann()) == pytest.approx(rel_entr(probabilities(p), probabilities(q)).sum(), abs=1e-9)


def test_too_wide_is_refused_with_the_width():
    with pytest.raises(pgeda.TooWideError, match="width"):
        pgeda.log_partition(problems.ising(40))


@given(adfs())
def test_exact_samples_follow_the_distribution(f):
    assume(values(f).max() > -np.inf)
    assert fits(pgeda.sample(f, 5000, seed=1), probabilities(f), f.cardinalities)


@pytest.mark.parametrize(
    ("f", "options"),
    [
        (problems.ising(3, field=True).scaled(0.4), {}),
        (random_adf(2, states=2, order=5), {}),
        (random_adf(3, n=5, states=4), {}),
        (random_adf(4, states=3, zeros=0.15), {}),
        (ADF([[0, 1], [1, 2]], [np.where(np.eye(2), [0, 1], -np.inf), [[0, 1], [2, 0]]]), {}),
        (problems.trap(5).scaled(3), {"blocks": "terms"}),
        (problems.ising(3, field=True).scaled(3), {"blocks": "sets", "sweeps": 10}),
        (random_adf(4, states=3, zeros=0.15), {"blocks": "sets", "sweeps": 40}),
        (problems.ising(3, field=True).scaled(3), {"temperatures": 6}),
        (problems.ising(3, field=True), {"anneal": True, "sweeps": 2000}),
    ],
)
def test_gibbs_chains_follow_the_distribution(f, options):
    run = pgeda.gibbs(f, chains=4096, seed=1, **{"sweeps": 300} | options)
    assert fits(run.last, probabilities(f), f.cardinalities)


def test_the_fit_test_notices_a_slightly_wrong_beta():
    f = problems.ising(3, field=True).scaled(0.4)
    assert not fits(pgeda.gibbs(f.scaled(0.8), 4096, 300, seed=1).last, probabilities(f), f.cardinalities)


def test_one_chain_follows_the_distribution():
    f = random_adf(5, n=4, states=2)
    assert fits(pgeda.gibbs(f, 1, 40_000, seed=1, burn_in=100, thin=10).samples, probabilities(f), f.cardinalities)


def test_chains_are_independent_and_threads_change_nothing():
    f = problems.ising(2).scaled(0.3)
    one, two = (pgeda.gibbs(f, 8192, 30, seed=1, threads=threads).last.to_numpy() for threads in (1, 2))
    assert (one == two).all()
    for gap in (1, 2, 16, 256):
        first, second = one.reshape(-1, 2, gap, 4).transpose(1, 0, 2, 3).reshape(2, -1, 4)
        assert fits(np.hstack([first, second]), np.outer(probabilities(f), probabilities(f)).ravel(), [2] * 8)


def test_diagnostics_tell_mixing_from_stuck_chains():
    assert pgeda.gibbs(problems.ising(4).scaled(0.2), 64, 400, seed=1).r_hat.max() < 1.02
    stuck = pgeda.gibbs(problems.ising(4).scaled(20), 64, 400, seed=1)
    assert stuck.r_hat.max() > 2
    assert stuck.effective_sample_size.min() < 300


def complete_graph(n, coupling):
    pairs = [(a, b) for a in range(n) for b in range(a)]
    return ADF(pairs, [coupling * np.eye(2)] * len(pairs))


def test_a_wide_model_is_sampled_by_gibbs_or_refused():
    assert pgeda.sample(complete_graph(50, 0.005), 400, seed=1).to_numpy().mean() == pytest.approx(0.5, abs=0.03)
    with pytest.raises(pgeda.MixingError, match="R-hat"):
        pgeda.sample(complete_graph(45, 1.0), 10, seed=1)


def test_published_partition_functions_and_marginals(data):
    answers = [path for path in sorted((data / "uai").glob("*.PR")) if "sat-grid" not in path.name]
    assert answers
    for path in answers:
        exact, printed = pgeda.Exact(pgeda.read_problem(path.with_suffix(""))), path.read_text().split()[-1]
        assert exact.log_partition / np.log(10) == pytest.approx(
            float(printed), abs=10.0 ** -len(printed.partition(".")[2])
        ), path.name
        if path.with_suffix(".MAR").exists():
            found = [number for marginal in exact.marginals.values() for number in (len(marginal), *marginal)]
            assert found == pytest.approx(
                list(map(float, path.with_suffix(".MAR").read_text().split()[2:])), abs=2e-6
            ), path.name


def test_alarm_against_the_product_of_its_marginals(data):
    alarm = pgeda.load_model(data / "bif/alarm.bif")
    variables, marginals = pgeda.as_adf(alarm).variables, pgeda.marginals(alarm)
    product = ADF(
        [[v] for v in range(37)],
        [np.log(m) for m in marginals.values()],
        names=variables.names,
        states=variables.states,
    )
    assert pgeda.kl(alarm, product) == pytest.approx(10.059782, abs=1e-5)
    assert pgeda.kl(product, alarm) == np.inf


@pytest.mark.parametrize(
    "call",
    [
        lambda f, seed: pgeda.sample(f, 1, seed),
        lambda f, seed: pgeda.Exact(f).sample(1, seed),
        lambda f, seed: pgeda.gibbs(f, seed=seed),
        lambda f, seed: pgeda.estimate_log_partition(f, seed=seed),
        lambda f, seed: pgeda.estimate_kl(f, f, seed=seed),
        lambda f, seed: pgeda.kl_against_sample_size(f, seed=seed),
        lambda f, seed: pgeda.detect_linkage(f, k=3, seed=seed),
        lambda f, seed: pgeda.separable_blocks(f, k=3, seed=seed),
    ],
)
def test_a_bad_seed_is_named(call):
    with pytest.raises(pgeda.InputError, match="seed"):
        call(problems.trap(5), -1)
