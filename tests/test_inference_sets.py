"""Moves of narrow sets, and the draws that rest on them."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from obvious import adfs, all_points, fits, values
from scipy.special import softmax

import pgeda
from pgeda import ADF, Indicator, problems
from pgeda._core.streams import random_stream
from pgeda.inference.exact import components
from pgeda.inference.sampling import independent
from pgeda.inference.sampling.set_choice import Narrow
from pgeda.inference.sampling.set_moves import set_moves


def with_long_indicators(seed):
    rng = np.random.default_rng(seed)
    scopes = [rng.permutation(10)[:size].tolist() for size in [9, 10, 9] + [2] * 12]
    clause = Indicator(rng.integers(2, size=9).tolist(), -np.inf)
    needles = [Indicator(rng.integers(2, size=len(scope)).tolist(), 5.0) for scope in scopes[1:3]]
    return ADF(scopes, [clause, *needles, *rng.normal(size=(12, 2, 2))])


@given(adfs() | st.builds(with_long_indicators, st.integers(0, 99)), st.integers(0, 4), st.sampled_from([0, 0.5, 2]))
def test_a_move_draws_or_maximizes_its_set_given_the_rest(f, width, beta):
    listed = values(f)
    assume(listed.max() > -np.inf)
    rng = np.random.default_rng(0)
    everything = all_points(f.cardinalities)
    start = everything[rng.choice(np.flatnonzero(listed > -np.inf))]
    for move in set_moves(f.terms, np.full(f.n, -1), rng, Narrow().within(width))[:2]:
        held = np.setdiff1d(np.arange(f.n), move.variables)
        is_possible = (everything[:, held] == start[held]).all(axis=1) & (listed > -np.inf)
        points = np.repeat(start[:, None], 2000, axis=1).astype(np.uint8)
        move.draw(points, beta, random_stream(rng))
        logs = np.full(len(listed), -np.inf)
        logs[is_possible] = beta * listed[is_possible]
        assert fits(points.T, softmax(logs), f.cardinalities)
        move.maximize(points, random_stream(rng))
        assert (start[held] == points[held].T).all()
        np.testing.assert_allclose(f.evaluate(points), listed[is_possible].max())


def test_sets_are_large_and_narrow_and_cover_the_free_variables():
    f = problems.ising(16)
    fixed = np.where(np.arange(f.n) % 50, -1, 0)
    moves = set_moves(f.terms, fixed, np.random.default_rng(0))
    assert set(np.concatenate([move.variables for move in moves])) == set(np.flatnonzero(fixed < 0))
    assert all(f.n / 2 < len(move.variables) < f.n and move.work_per_lane < 200 * f.n for move in moves)


def test_a_long_indicator_that_is_scattered_over_a_grid_lies_whole_in_one_set():
    rng = np.random.default_rng(1)
    grid = problems.ising(16).scaled(0.15)
    scope = rng.choice(grid.n, 40, replace=False)
    f = ADF([*grid.scopes, scope], [*grid.tables, Indicator([1] * 40, 26.0)])
    assert any(np.isin(scope, move.variables).all() for move in set_moves(f.terms, np.full(f.n, -1), rng))


def beside_a_grid(side, term, scope, ties=()):
    grid = problems.ising(side).scaled(0.15)
    return ADF([*grid.scopes, scope, *ties], [*grid.tables, term, *[0.1 * np.eye(2)] * len(ties)])


HEIGHT = math.log(2**24 * 19_999)


@pytest.fixture
def no_whole_elimination(monkeypatch):
    """Spares the search for an order of the whole model, which takes seconds and fails."""

    def refuse(*arguments, **options):
        raise pgeda.TooWideError

    monkeypatch.setattr(independent, "Elimination", refuse)


def test_a_separate_table_is_drawn_exactly(no_whole_elimination, monkeypatch):
    monkeypatch.setattr(independent, "_ATTEMPTS", [(100, "auto")])
    table = np.zeros([2] * 24)
    table[(1,) * 24] = HEIGHT
    frame = pgeda.sample(beside_a_grid(30, table, range(900, 924)), 200, seed=1)
    assert frame.iloc[:, 900:].all(axis=None)


def test_a_term_that_is_tied_to_the_grid_is_drawn_by_sets_or_refused(no_whole_elimination, monkeypatch):
    monkeypatch.setattr(components, "AFFORDABLE_ENTRIES", 0)
    ties = [(144 + bit, 6 * bit) for bit in range(24)]
    f = beside_a_grid(12, Indicator([1] * 24, HEIGHT), range(144, 168), ties)
    monkeypatch.setattr(independent, "_ATTEMPTS", [(100, "auto")])  # Then come sets of just the variables that stick.
    assert pgeda.sample(f, 100, seed=1).iloc[:, 144:].all(axis=None)
    monkeypatch.setattr(independent, "_LOCAL_SHARE", 0)
    monkeypatch.setattr(independent, "_ATTEMPTS", [(40, "auto"), (40, "sets")])
    assert pgeda.sample(f, 100, seed=1).iloc[:, 144:].all(axis=None)
    monkeypatch.setattr(independent, "_ATTEMPTS", [(100, "auto")])
    with pytest.raises(pgeda.MixingError, match="best point"):
        pgeda.sample(f, 100, seed=1)


def test_a_missed_mode_that_r_hat_overlooks_is_refused(monkeypatch):
    """Each of its bits is usually right anyway."""
    pairs = list(itertools.combinations(range(140), 2))
    scopes = [*pairs, *([bit] for bit in range(140)), range(140)]
    f = ADF(scopes, [1e-3 * np.eye(2)] * len(pairs) + [[0, 2]] * 140 + [Indicator([1] * 140, 30.0)])
    monkeypatch.setattr(independent, "_ATTEMPTS", [(100, "auto")])
    with pytest.raises(pgeda.MixingError, match=r"stays at 1\.0[0-4]"):
        pgeda.sample(f, 10, seed=1)
