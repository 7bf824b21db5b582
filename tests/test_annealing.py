"""The parts of the annealer against enumeration and slow obvious versions, and the whole on problems that need each."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgeda
from pgeda._core import pacing
from pgeda._core.deadline import OutOfTime, time_limit
from pgeda._core.streams import random_stream
from pgeda.inference.sampling.penalties import largest_gains, softened, strict_penalty
from pgeda.models.terms import evaluate, incidence
from pgeda.solvers.annealing import Annealer, annealer, crossover, walk
from pgeda.solvers.annealing.landscape import Landscape
from pgeda.solvers.annealing.moves import Sets, Sweeps, broken_terms
from pgeda.solvers.annealing.nogoods import decimated, literal_count, nogoods_of
from pgeda.solvers.annealing.population import Cooling, Schedule
from pgeda.solvers.annealing.refining import Refining
from pgeda.solvers.annealing.sharing import Account, next_account, share
from pgeda.solvers.annealing.weighting import Weighting
from pgeda.solvers.climbing import climb

seeds = st.integers(0, 10**6)


def mixed(seed, zeros=0.15):
    """Tables and indicators of both signs, on a few variables of up to three states."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, rng.integers(1, 7))
    scopes = []
    tables = []
    for _ in range(rng.integers(0, 9)):
        scope = rng.permutation(len(sizes))[: rng.integers(1, 4)]
        is_indicator = rng.random() < 0.4
        values = rng.integers(-4, 5, 2 if is_indicator else sizes[scope]).astype(float)
        values[rng.random(values.shape) < zeros] = -np.inf
        scopes.append(scope.tolist())
        tables.append(pgeda.Indicator(rng.integers(sizes[scope]).tolist(), *values) if is_indicator else values)
    return pgeda.ADF(scopes, tables, sizes)


def all_points(f):
    return np.array(list(itertools.product(*map(range, f.cardinalities))), np.uint8)


def clauses(literals, weights):
    scopes = [[abs(literal) - 1 for literal in clause] for clause in literals]
    falsifying = [[int(literal < 0) for literal in clause] for clause in literals]
    return pgeda.ADF(scopes, [pgeda.Indicator(states, -weight) for states, weight in zip(falsifying, weights)], 2)


def circuit(seed, inputs, gates, outputs):
    """Hard clauses for random gates and for the values that the last of them take at some input."""
    rng = np.random.default_rng(seed)
    bits = rng.integers(2, size=inputs).tolist()
    hard = []
    for out in range(inputs + 1, inputs + gates + 1):
        a, b = (rng.choice(np.arange(1, out), 2, replace=False) * rng.choice([-1, 1], 2)).tolist()
        hard += [[-out, a], [-out, b], [out, -a, -b]]
        bits.append(all(bits[abs(literal) - 1] == (literal > 0) for literal in (a, b)))
    hard += [[out if bits[out - 1] else -out] for out in range(len(bits) - outputs + 1, len(bits) + 1)]
    return clauses(hard, [np.inf] * len(hard))


def tied_chain(n):
    """Neighbours lose 50 if they differ. All ones is best, and all zeros is second."""
    ties = [[variable, variable + 1] for variable in range(n - 1)]
    return pgeda.ADF([*ties, [0]], [[[0, -50], [-50, 0]]] * (n - 1) + [[0, 1]])


def best_within(search, work, target=np.inf):
    best = -np.inf
    while search.work < work and best < target:
        for step in search.round():
            best = max(best, step.values.max())
            if best >= target:
                break
    return best


def searchable(f, seed=0):
    landscape = Landscape(f, np.random.default_rng(seed))
    return None if landscape.is_hopeless else landscape


def broken(nogoods, literals):
    runs = np.split(nogoods.literals, nogoods.start[1:-1])
    return np.array([np.isin(run, literals).all() for run in runs])


@given(seeds)
def test_nogoods_give_the_function_but_for_a_constant(seed):
    f = mixed(seed)
    if (landscape := searchable(f)) is None:
        return
    nogoods = nogoods_of(landscape.terms)
    assert literal_count(landscape.terms) == len(nogoods.literals)
    points = np.unique([landscape.point(point) for point in all_points(f)], axis=0)
    costs = np.array([nogoods.cost[broken(nogoods, nogoods.first_literal[:-1] + point)].sum() for point in points])
    values = f(points)
    allowed = values > -np.inf
    assert np.array_equal(costs < np.inf, allowed)
    assert len(set(values[allowed] + costs[allowed])) <= 1


@given(seeds, st.sampled_from([0.0, 1.0]))
def test_a_walk_keeps_its_books(seed, boldness):
    f = mixed(seed)
    if (landscape := searchable(f)) is None:
        return
    nogoods = nogoods_of(landscape.terms)
    state = walk.start_walk(nogoods, decimated(nogoods, landscape.rng), np.clip(nogoods.cost, -1, 1))
    for visits in range(100, 1000, 200):
        walk.advance(nogoods, state, landscape.stream, visits, 10**9, boldness)
        is_broken = broken(nogoods, state.chosen)
        listed = [*state.broken[walk.HARD, : state.counts[walk.HARD]], *state.broken[1, : state.counts[walk.SOFT]]]
        assert sorted(listed) == np.flatnonzero(is_broken).tolist()
        for literal, variable in enumerate(nogoods.variable):
            changed = state.chosen.copy()
            changed[variable] = literal
            gain = state.weight[is_broken].sum() - state.weight[broken(nogoods, changed)].sum()
            assert state.loss[state.chosen[variable]] - state.loss[literal] == pytest.approx(gain, abs=1e-9)
            assert gain < 1e-6 or variable in state.candidates[: state.counts[walk.CANDIDATES]]
        costs = nogoods.cost[broken(nogoods, state.best)]
        assert np.count_nonzero(costs == np.inf) == state.counts[walk.FEWEST_HARD]
        assert costs[costs < np.inf].sum() == state.costs[walk.LEAST]


def test_decimation_follows_a_chain_of_equalities():
    equal = [clause for bit in range(1, 200) for clause in ([bit, -bit - 1], [-bit, bit + 1])]
    for weight in (1.0, np.inf):
        f = clauses(equal, [weight] * len(equal))
        assert f(decimated(nogoods_of(f.terms), np.random.default_rng(0))) == 0


def test_decimation_serves_hard_nogoods_before_soft_ones():
    f = circuit(0, 20, 200, 0)
    wishes = clauses([[bit] for bit in range(1, 21)], [5.0] * 20)
    both = pgeda.ADF([*f.scopes, *wishes.scopes], [*f.tables, *wishes.tables])
    assert both(decimated(nogoods_of(both.terms), np.random.default_rng(0))) == 0


def test_weights_alone_lead_out_of_local_minima():
    rng = np.random.default_rng(0)
    planted = rng.choice([-1, 1], 150)
    literals = [(rng.choice(150, 3, replace=False) + 1) * rng.choice([-1, 1], 3) for _ in range(700)]
    literals = [clause for clause in literals if (np.sign(clause) == planted[abs(clause) - 1]).any()]
    for weight in (np.inf, 1.0):
        f = clauses(literals, [weight] * len(literals))
        nogoods = nogoods_of(f.terms)
        state = walk.start_walk(nogoods, np.zeros(150, int), np.ones(len(literals)))
        walk.advance(nogoods, state, random_stream(rng), 10**6, 10**9, 0.0)
        assert f(state.best - nogoods.first_literal[:-1]) == 0


def test_weights_fade():
    f = clauses([[1, 2], [1, -2], [-1, 2], [-1, -2]], [1.0] * 4)
    weighting = Weighting(searchable(f))
    state = walk.start_walk(nogoods_of(f.terms), np.zeros(2, int), np.ones(4))
    weighting._walk_on(state, SimpleNamespace(boldness=1.0, memory=10, inertia=1), 10**5)
    assert 4 < state.weight.sum() < 100


@given(seeds, st.sampled_from([1, 2**19]))
def test_crossover_gives_the_best_choice_of_groups(seed, slots_per_call):
    f = mixed(seed, zeros=0)
    rng = np.random.default_rng(seed)
    point, other = rng.integers(f.cardinalities, size=(2, f.n)).astype(np.uint8)
    group = np.arange(f.n)
    for scope in f.scopes:
        differing = [variable for variable in scope if point[variable] != other[variable]]
        group[np.isin(group, group[differing])] = group[differing].min(initial=f.n)
    choices = np.array(list(itertools.product([False, True], repeat=f.n)))
    best = f(np.where(choices[:, group], other, point)).max()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(crossover, "_SLOTS_PER_CALL", slots_per_call)
        crossover.cross(f.terms, incidence(f.terms), point, other)
    assert f(point) == best


@given(seeds, st.integers(1, 6))
def test_no_change_of_so_many_variables_outweighs_the_penalty(seed, changed):
    f = mixed(seed)
    points = all_points(f)
    allowed = f(points) > -np.inf
    for penalty in (strict_penalty(f.terms, 0.5, changed), largest_gains(f.terms, changed) + 0.5):
        values = evaluate(softened(f.terms, penalty), points.T)
        is_near = (points[allowed, None] != points[~allowed]).sum(axis=2) <= changed
        assert (values[allowed, None] - values[~allowed] >= 0.5)[is_near].all()


@given(seeds)
def test_a_climb_never_loses(seed):
    f = mixed(seed)
    points = all_points(f)
    assert (f(climb(f, points.T.copy(), np.random.default_rng(seed)).T) >= f(points)).all()


@given(seeds)
def test_broken_terms(seed):
    f = mixed(seed)
    point = np.random.default_rng(seed).integers(f.cardinalities)
    obvious = [pgeda.ADF([scope], [table], f.cardinalities)(point) == -np.inf for scope, table in f]
    assert broken_terms(f.terms, point).tolist() == obvious


def test_only_the_terms_that_stay_broken_get_larger_penalties():
    # Breaking the first clause frees a whole chain of wishes, which no single change shows.
    chain = [clause for bit in range(1, 4) for clause in ([bit, -bit - 1], [-bit, bit + 1])]
    f = clauses([[1], [2], [3], [4], [-1, 5], [-1, -5], *chain, [6, 7]], [1] * 4 + [np.inf] * 9)
    landscape = searchable(f)
    sweeps = Sweeps(landscape)
    cooling = Cooling(landscape, sweeps, 64, 1.0)
    ends = [list(cooling.run())[-1].values.max() for _ in range(10)]
    assert ends[0] == -np.inf
    assert -4 in ends
    assert sweeps._growth[-1] == 1


@given(seeds)
def test_small_functions_are_solved_and_every_step_is_true(seed):
    f = mixed(seed)
    search = Annealer(f, np.random.default_rng(seed))
    search.offer(np.zeros(f.n, int))
    steps = [step for _ in range(5) for step in search.round()]
    for step in steps[:: len(steps) // 10 + 1]:
        assert np.array_equal(step.values, f(step.points.T))
    assert max(step.values.max() for step in steps) == f(all_points(f)).max()


def test_most_moves_are_made_near_freezing():
    moves = [Schedule(100, 1.0, 20).moves_at(generation) for generation in range(150)]
    assert min(moves) == 1
    assert sum(moves[80:120]) > 2 * (sum(moves[:80]) + sum(moves[120:]))


def test_cooling_by_sets_crosses_what_sweeps_cannot():
    landscape = searchable(tied_chain(300))
    assert list(Cooling(landscape, Sets(landscape), 16, 1.0).run())[-1].values.max() == 1


def test_refining_turns_to_sets_once_it_has_paid_for_them():
    landscape = searchable(tied_chain(300))
    landscape.step_to(np.zeros(300, int))
    sets = Sets(landscape)
    price = sets.setup_work()
    refining = Refining(landscape, Sweeps(landscape), sets)
    while landscape.work < 3 * price and landscape.best.value < 1:
        list(refining.run())
    assert landscape.best.value == 1
    assert landscape.work > price
    assert refining._variations(np.zeros(300, np.uint8)).all()  # Even the warmest lane ends at the maximum.


def test_offers_are_joined_and_improved():
    f = pgeda.problems.trap(1000, 10)
    search = Annealer(f, np.random.default_rng(0))
    first_half = np.arange(1000) < 500
    search.offer(first_half.astype(int))
    search.offer((~first_half).astype(int))
    assert best_within(search, 1e8, f.optimum) == f.optimum


@pytest.mark.parametrize("point", [[0, 1], [0, 1, 2], [0, 0.5, 1]])
def test_a_bad_offer_is_refused(point):
    with pytest.raises(pgeda.InputError):
        Annealer(pgeda.problems.onemax(3), np.random.default_rng(0)).offer(np.array(point))


def account(spent, *records, cost=1.0, **options):
    return Account(SimpleNamespace(next_work=lambda: cost), 0.25, spent=spent, records=list(records), **options)


def test_shares_follow_what_pays():
    leader = account(100, (1, 1), (5, 40), (9, 80))
    accounts = [leader, account(70, (9, 70)), account(80, (4, 3)), account(80, (0, 3)), account(80), account(0)]
    accounts.append(account(80, (20, 1), is_judged=False))
    assert [share(one, accounts) for one in accounts] == [1, 1, 0.5, 1 / 16, 1 / 16, 0.25, 0.25]


def test_a_dear_kind_waits():
    cheap = account(1, (0, 1))
    dear = account(0, cost=10.0)
    assert next_account([dear, cheap]) is cheap
    cheap.clock = 40.0
    assert next_account([dear, cheap]) is dear


def test_improving_anothers_point_is_no_record():
    search = Annealer(tied_chain(300), np.random.default_rng(0))
    search.offer(np.zeros(300, int))
    list(search.round())
    landscape = search._landscape
    for borrows in (True, False):
        kind = SimpleNamespace(starts_from_best=lambda borrows=borrows: borrows)
        kind.run = lambda: [landscape.step_to(np.ones(300, int))]
        rival = Account(kind, 1.0)
        list(search._run(rival))
        assert rival.record == (-np.inf if borrows else 1)


def test_rounds_grow_steadily():
    search = Annealer(pgeda.problems.ising(30, seed=0), np.random.default_rng(0))
    totals = []
    while search.work < 1e9:
        assert list(search.round())
        totals.append(search.work)
    rounds = np.diff(totals)
    assert (rounds[2:] > rounds[:-2]).all()
    assert (rounds < 2 * np.array(totals[:-1])).all()


def test_a_thrifty_annealer_leaves_a_small_function_without_zeros_to_sweeps(monkeypatch):
    monkeypatch.setattr(annealer, "_TRIAL_WORK", 0)
    monkeypatch.setattr(annealer, "_AGREEING_WORK", 0)
    monkeypatch.setattr(annealer, "Weighting", None)
    assert best_within(Annealer(pgeda.problems.trap(100), np.random.default_rng(0), is_thrifty=True), 3e7) > 0


def test_a_seed_repeats_a_run_wherever_the_calls_are_cut(monkeypatch):
    def trace():
        search = Annealer(circuit(1, 30, 150, 10), np.random.default_rng(3))
        return [step.points.tobytes() for _ in range(6) for step in search.round()], search.work

    whole = trace()
    monkeypatch.setattr(pacing, "WORK_PER_CALL", 2**14)
    assert trace() == whole


def test_each_kind_answers_the_deadline():
    landscape = searchable(circuit(1, 30, 150, 10))
    landscape.step_to(np.zeros(180, int))
    sweeps = Sweeps(landscape)
    coolings = [Cooling(landscape, moves, 64, 1.0) for moves in (sweeps, Sets(landscape))]
    for kind in (*coolings, Weighting(landscape), Refining(landscape, sweeps, None)):
        list(kind.run())
        with pytest.raises(OutOfTime), time_limit(-1):
            list(kind.run())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("s3-3-3-1pb.wcnf", 36),
        ("c6288.cnf", 9284),
        ("linkage_21.uai", -123.856),
        ("wcsp_14.uai.xz", -9.4624),
        ("large_industrial.wcnf.xz", 70000),
        ("Promedas_11.uai", -60),
    ],
)
def test_public_files(data, name, value):
    f = pgeda.read_problem(data / "hard" / name)
    target = f.file_value(value)
    assert best_within(Annealer(f, np.random.default_rng(0)), 2e9, target) >= target
