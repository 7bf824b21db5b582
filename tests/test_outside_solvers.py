"""CP-SAT and toulbar2: their bounds against enumeration, their processes, and their turns."""

import gc
import itertools
import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgeda
from pgeda._core.deadline import OutOfTime, time_limit
from pgeda.models.sums import NO_SUMS, Sums
from pgeda.models.terms import upper_bound
from pgeda.solvers import choice
from pgeda.solvers.outside import process, solver
from pgeda.solvers.outside.rounding import rounded
from pgeda.solvers.outside.shape import approaches
from pgeda.solvers.outside.solver import CP_SAT, TOULBAR2, OutsideSolver, Turn, feasible_point
from pgeda.solvers.outside.turns import Turns
from pgeda.solvers.progress import Solution, Step

needs_extra = pytest.mark.skipif(not (CP_SAT.is_installed and TOULBAR2.is_installed), reason="needs pgeda[solvers]")
BOTH = [(CP_SAT, "cores"), (TOULBAR2, "branch and bound")]
SCALES = [[1.0], [1e-300], [1e290], [1e-9, 1.0, 1e15], [1e-3, 1e6], [5e-324]]


def numbers(rng, size, scales, decimals):
    drawn = rng.normal(0, 5, size)
    return (drawn if decimals is None else drawn.round(decimals)) * rng.choice(scales, size)


@st.composite
def problems(draw, with_sums):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    style = draw(st.sampled_from(SCALES)), draw(st.sampled_from([None, 0, 1]))
    forbidden_share = draw(st.sampled_from([0, 0.1, 0.4]))
    sizes = rng.choice([1, 2, 2, 3, 4], rng.integers(1, 7))
    sizes[0] = draw(st.sampled_from([2, 2, 17]))
    scopes = [rng.permutation(len(sizes))[: rng.integers(1, 6)].tolist() for _ in range(rng.integers(0, 8))]
    tables = []
    for scope in scopes:
        is_indicator = rng.random() < 0.4
        values = numbers(rng, 2 if is_indicator else sizes[scope], *style)
        values[rng.random(values.shape) < forbidden_share] = -np.inf
        tables.append(pgeda.Indicator(rng.integers(sizes[scope]).tolist(), *values) if is_indicator else values)
    function = pgeda.ADF(scopes, tables, sizes, constant=draw(st.sampled_from([0, 0, 7, -0.1, 1e12])))
    literals = np.array([(variable, state) for variable, size in enumerate(sizes) for state in range(size)])
    rows = []
    for _ in range(rng.integers(0, 3) if with_sums else 0):
        weights = numbers(rng, len(literals), *style) * (rng.random(len(literals)) < 0.6)
        total = weights[literals[:, 1] == rng.integers(sizes)[literals[:, 0]]].sum()  # Some point is on the edge.
        bounds = [(total, total), (-np.inf, total), (total, np.inf), (total + 0.25, total + 0.5)][rng.integers(4)]
        rows.append(row(*literals[weights != 0].T, weights[weights != 0], *bounds))
    return function, Sums.joined(rows)


def row(variables, states, weights, lower, upper):
    arrays = np.broadcast_arrays(np.asarray(variables), states, np.asarray(weights, float))
    return Sums(np.array([0, len(variables)]), *arrays, np.array([lower], float), np.array([upper], float))


def enumerated(function, sums):
    points = np.array(list(itertools.product(*map(range, function.cardinalities))), np.uint8).T.copy()
    return points, np.where(sums.hold(points), function.evaluate(points), -np.inf)


def after_a_turn(library, strategy, function, sums=NO_SUMS, work=1e9, solution=None):
    solution = solution or Solution()
    with closing(OutsideSolver(library, function, sums)) as outside:
        for _ in outside.turn(strategy, work, solution):
            pass
    return solution


def colouring(n, edges_each):
    rng = np.random.default_rng(0)
    edges = [rng.choice(n, 2, replace=False).tolist() for _ in range(int(edges_each * n))]
    return pgeda.ADF(edges, [np.where(np.eye(3), -np.inf, 0)] * len(edges), [3] * n)


def pairs(n, states, attraction):
    """A complete graph. With attraction the bounds are tight, and without it nothing is proved."""
    rng = np.random.default_rng(0)
    edges = list(itertools.combinations(range(n), 2))
    tables = [rng.random((states, states)) + attraction * np.eye(states) for _ in edges]
    return pgeda.ADF(edges, tables)


@pytest.fixture(scope="module")
def one_process_each():
    """Starting a process would take most of an example's time."""
    processes = {library.module: process.LibraryProcess(library.module) for library in (CP_SAT, TOULBAR2)}
    ends = [each.close for each in processes.values()]
    for each in processes.values():
        each.close = lambda: None
    yield processes
    for end in ends:
        end()


@pytest.fixture
def reused(one_process_each, monkeypatch):
    monkeypatch.setattr(solver, "LibraryProcess", one_process_each.get)


@pytest.fixture
def children():
    """Lists the processes that the test has started, and that still run."""
    before = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - before


@settings(max_examples=300)
@given(problems(with_sums=True), st.integers(0, 10**6))
def test_rounding_loses_no_point_and_understates_no_value(problem, pick):
    function, sums = problem
    if upper_bound(function.terms) == -math.inf:
        return
    points, values = enumerated(function, sums)
    whole = rounded(function.terms, sums, values[pick % len(values)])
    for index in np.flatnonzero(values > -np.inf)[:40]:
        point = points[:, index]
        assert values[index] <= whole.bound(whole.cost(point))
        for each in whole.costs.rows:
            assert each.lower <= np.dot(point[each.variables] == each.states, each.weights) <= each.upper


@needs_extra
@pytest.mark.parametrize(("library", "strategy"), [*BOTH, (CP_SAT, "relaxation"), (CP_SAT, "default")])
@settings(max_examples=100)
@given(data=st.data())
def test_a_proof_agrees_with_enumeration(reused, library, strategy, data):
    function, sums = data.draw(problems(with_sums=library is CP_SAT))
    points, values = enumerated(function, sums)
    start = Solution()
    if data.draw(st.booleans()):
        pick = [data.draw(st.integers(0, len(values) - 1))]
        start.note(Step(points[:, pick], values[pick], None))
    solution = after_a_turn(library, strategy, function, sums, 1e11, start)
    assert solution.proved
    if values.max() == -np.inf:
        assert solution.bound == -np.inf
        return
    assert function(solution.x) == solution.value and sums.hold(solution.x[:, None])[0]
    assert values.max() <= solution.bound or values.max() - solution.bound <= 1e-15 * abs(values.max())
    at_best = [np.max(table) if isinstance(table, np.ndarray) else max(table[1:]) for table in function.tables]
    size = np.abs(at_best).sum() + abs(function.terms.constant)
    assert solution.tolerance <= 1e-8 * (upper_bound(function.terms) - solution.value) + 1e-13 * size + 1e-320


@needs_extra
@pytest.mark.parametrize(("library", "strategy"), BOTH)
def test_a_search_that_is_cut_short_proves_nothing_and_repeats(reused, library, strategy):
    function = pairs(22, 2, attraction=0).scaled(7)
    best = pgeda.Exact(function).maximum.value
    for work in [1e4, 1e5, 3e5]:
        first = after_a_turn(library, strategy, function, work=work)
        assert not first.proved and first.value <= best < first.bound
        again = after_a_turn(library, strategy, function, work=work)
        assert (again.value, again.bound) == (first.value, first.bound)


@needs_extra
@pytest.mark.parametrize(("library", "strategy"), BOTH)
def test_a_huge_penalty_does_not_blur_small_terms(reused, library, strategy):
    function = pgeda.ADF([[0, 1], [0], [1]], [[[-1e18, 0], [0, -1e18]], [0, 1e-7], [0, 1.1e-7]])
    solution = after_a_turn(library, strategy, function)
    assert solution.proved and solution.x.tolist() == [0, 1] and solution.tolerance < 1e-15


@needs_extra
@pytest.mark.parametrize(("library", "strategy"), BOTH)
def test_whole_numbers_are_proved_without_a_tolerance(reused, library, strategy):
    function = pgeda.ADF([[0, 1], [0], [1]], [[[0, 0], [0, -(2**45)]], [0, 2**44], [0, 2**44 + 1]])
    solution = after_a_turn(library, strategy, function)
    assert (solution.value, solution.bound, solution.tolerance) == (2**44 + 1, 2**44 + 1, 0)


@needs_extra
def test_a_point_that_only_the_rounded_row_allows_is_refused(reused):
    weights = [1 / 3, math.pi / 7]
    solution = after_a_turn(
        CP_SAT, "default", pgeda.problems.onemax(2), row([0, 1], 1, weights, 0, sum(weights) - 1e-10)
    )
    assert solution.proved and solution.value == 1


@needs_extra
def test_a_feasible_point_is_found_or_refuted_or_unknown(reused):
    function = colouring(60, 1.5)
    half = row(np.arange(60), 0, 1, 25, 25)
    found = feasible_point(function, half, 1e9)
    assert function(found.x) == 0 and (found.x == 0).sum() == 25
    refuted = feasible_point(function, row(np.arange(60), 0, 1, 59, 60), 1e9)
    assert refuted.x is None and refuted.proved
    unknown = feasible_point(colouring(300, 2.4), NO_SUMS, 1e3)
    assert unknown.x is None and not unknown.proved


@needs_extra
def test_the_default_refutes_a_colouring_that_is_too_wide_to_eliminate(children):
    result = pgeda.maximize(colouring(200, 3), seed=1)
    assert (result.stop_reason, result.method, result.proved) == ("infeasible", "cp-sat", True)
    assert not children()


@needs_extra
def test_solve_shows_the_method_and_the_tolerance(cli):
    pgeda.save_model(pairs(30, 4, attraction=3), "potts.json")
    _, output, errors = cli("solve", "potts.json", "--seed", 1)
    assert "proved optimal to within" in output and "toulbar2" in output and not errors
    fields = json.loads(cli("solve", "potts.json", "--seed", 1, "--json")[1])
    assert fields["stop_reason"] == "proved"
    assert 0 < fields["bound"] - fields["value"] <= fields["tolerance"] < 1e-7


def test_the_bound_is_in_the_problems_own_sense(cli):
    function = pairs(40, 3, attraction=0)
    result = pgeda.minimize(function, seed=1, max_evaluations=100)
    assert result.bound == pytest.approx(sum(table.min() for table in function.tables))
    assert not result.proved and result.tolerance == 0
    assert pgeda.maximize(lambda x: x.sum(), n=30, seed=1, max_evaluations=5).bound == math.inf
    pgeda.save_model(function, "pairs.json")
    output = cli("solve", "pairs.json", "--sense", "min", "--max-evaluations", 100)[1]
    assert f"{result.bound:.12g} (no point is better)" in output


def test_without_the_extra_annealing_goes_on_alone(monkeypatch):
    monkeypatch.setattr(solver, "find_spec", lambda package: None)
    monkeypatch.setattr(solver, "LibraryProcess", None)
    solution = Solution()
    annealer = choice.new_annealer(pairs(30, 4, attraction=3), np.random.default_rng(0))
    for _ in choice.take_turns(annealer.function, lambda: annealer, choice.Patience(2e8, 2e8), solution):
        pass
    assert solution.method == "annealing" and solution.value < solution.bound
    assert not feasible_point(colouring(200, 3), NO_SUMS, 1e9).proved


def test_easy_problems_and_discovery_load_no_library(monkeypatch):
    monkeypatch.setattr(solver, "LibraryProcess", None)
    assert pgeda.maximize(pgeda.problems.trap(100), seed=1).method == "exact"
    result = pgeda.maximize(colouring(300, 1.8), seed=1)
    assert result.proved and result.method == "annealing"
    assert not choice.solve(pairs(30, 4, attraction=3), 2e8, np.random.default_rng(0)).proved


@needs_extra
def test_a_library_that_fails_is_left_out_with_a_warning():
    broken = TOULBAR2._replace(module="missing")
    with pytest.warns(UserWarning, match="toulbar2 failed.*No module named"):
        assert not after_a_turn(broken, "branch and bound", pairs(5, 2, attraction=0)).proved


@needs_extra
@pytest.mark.parametrize(("library", "strategy"), BOTH)
def test_the_time_limit_ends_an_endless_turn(children, library, strategy):
    with pytest.raises(OutOfTime), time_limit(0.6):
        after_a_turn(library, strategy, pairs(60, 3, attraction=0), work=1e15)
    assert not children()


@needs_extra
def test_ctrl_c_ends_an_endless_turn_and_keeps_its_points(children):
    solution = Solution()
    with pytest.raises(KeyboardInterrupt), closing(OutsideSolver(TOULBAR2, pairs(60, 3, attraction=0))) as outside:
        for count, _ in enumerate(outside.turn("branch and bound", 1e15, solution)):
            if count == 0:
                threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    assert solution.value > 0 and not children()


@needs_extra
def test_a_run_that_stops_within_a_turn_leaves_no_process(children):
    gc.disable()
    try:
        result = pgeda.maximize(pairs(30, 4, attraction=3), seed=1, callback=lambda generation: bool(children()))
        assert result.method == "toulbar2" and not children()
    finally:
        gc.enable()


@needs_extra
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the process ends with its turn")
def test_a_library_dies_with_a_parent_that_is_killed(tmp_path):
    pgeda.save_model(pairs(60, 3, attraction=0), tmp_path / "pairs.json")
    program = (
        "import sys, pgeda; from pgeda.solvers.outside.solver import *\n"
        "for _ in OutsideSolver(TOULBAR2, pgeda.read_problem(sys.argv[1])).turn('', 1e15, Solution()):\n"
        "    print(flush=True)\n"
    )
    with subprocess.Popen([sys.executable, "-c", program, tmp_path / "pairs.json"], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (library,) = psutil.Process(parent.pid).children()
        parent.kill()
    with suppress(psutil.NoSuchProcess):
        for _ in range(200):
            if library.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
        status = library.status()
        library.kill()
        assert status == psutil.STATUS_ZOMBIE


def test_the_shape_chooses_the_approaches():
    def chosen(function, sums=NO_SUMS):
        return [approach.strategy for approach in approaches(function.terms, sums)]

    limit = row([0, 1], 1, 1, 0, 1)
    assert chosen(pairs(5, 2, attraction=0)) == ["branch and bound"]
    assert chosen(pgeda.ADF([[0, 1]], [np.eye(9)])) == ["branch and bound", "cores"]
    assert chosen(pgeda.ADF([[0, 1]], [[[0, 1], [2, -np.inf]]]))[0] == "cores"
    assert chosen(colouring(9, 2)) == ["default"]
    assert chosen(pgeda.problems.onemax(2), limit) == ["default", "relaxation", "cores"]
    assert chosen(pairs(5, 2, attraction=0), limit) == ["relaxation", "default", "cores"]


@pytest.mark.parametrize(
    ("closed", "gain", "pays"), [(0.1, 0.0, False), (0.1, 0.01, False), (0.9, 0.0, True), (0.1, 0.3, True)]
)
def test_work_is_shared_by_what_pays(monkeypatch, closed, gain, pays):
    function = pairs(5, 3, attraction=0)
    top = upper_bound(function.terms)

    def turn(self, strategy, work, solution, seed):
        solution.tighten(solution.value + (1 - closed) * (min(top, solution.bound) - solution.value))
        solution.value += gain * (solution.bound - solution.value)
        yield from ()
        return Turn(work, solution.bound)

    monkeypatch.setattr(solver, "find_spec", lambda package: package)
    monkeypatch.setattr(OutsideSolver, "turn", turn)
    turns = Turns(function, NO_SUMS)
    solution = Solution(value=0.0)
    for annealing_work in np.arange(1, 201) * 1e8:
        list(turns.take_due(annealing_work, solution))
    assert 2e10 < turns.work < 6e10 if pays else 0 < turns.work < 2e9


@needs_extra
def test_the_annealer_is_offered_a_librarys_point(reused):
    class Stuck:
        function = pairs(40, 3, attraction=0)
        work = 0.0
        offered = None

        def round(self):
            self.work += 1e8
            points = np.zeros((40, 2), np.uint8)
            yield Step(points, self.function.evaluate(points), 1.0)

        def offer(self, point):
            self.offered = point

    annealer = Stuck()
    solution = Solution()
    list(choice.take_turns(annealer.function, lambda: annealer, choice.Patience(0, 0), solution, may_eliminate=False))
    assert solution.method == "toulbar2" and annealer.function(annealer.offered) == solution.value


@needs_extra
@pytest.mark.parametrize("seed", [45, 170, 223, 410])
def test_rows_on_which_cp_sats_full_presolve_loses_the_optimum(reused, seed):
    rng = np.random.default_rng(seed)
    function = pgeda.ADF([[variable] for variable in range(5)], rng.normal(size=(5, 4)))
    variables, states = np.divmod(np.arange(20), 4)
    sums = Sums.joined([row(variables, states, rng.normal(size=20), -np.inf, -1) for _ in range(2)])
    assert after_a_turn(CP_SAT, "default", function, sums).value == enumerated(function, sums)[1].max()


@needs_extra
def test_a_large_cut_is_left_to_annealing(monkeypatch):
    monkeypatch.setattr(solver, "LibraryProcess", None)
    edges = [[vertex, (7 * vertex + step) % 6000] for vertex in range(6000) for step in (1, 3)]
    turns = Turns(pgeda.ADF(edges, [1 - np.eye(2)] * len(edges)), NO_SUMS)
    assert not list(turns.take_due(5e9, Solution(value=0.0)))


@needs_extra
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_that_cleans_up_leaves_the_library_alone():
    function = pairs(40, 3, attraction=0)
    with closing(OutsideSolver(TOULBAR2, function)) as outside:
        list(outside.turn("branch and bound", 1e6, Solution()))
        if not (fork := os.fork()):
            outside.close()
            os._exit(0)
        os.waitpid(fork, 0)
        assert list(outside.turn("branch and bound", 1e7, Solution()))


@needs_extra
def test_variables_of_a_single_state_in_wide_terms(reused):
    rng = np.random.default_rng(0)
    sizes = np.array([2, 3, 1, 2, 1, 1])
    for _ in range(200):
        scopes = [rng.permutation(6)[: rng.integers(1, 6)].tolist() for _ in range(4)]
        tables = [rng.choice([0, 1, 5, -np.inf], sizes[scope]) for scope in scopes]
        function = pgeda.ADF(scopes, tables, sizes)
        assert after_a_turn(TOULBAR2, "branch and bound", function).bound == enumerated(function, NO_SUMS)[1].max()


@needs_extra
@pytest.mark.parametrize(("library", "strategy"), BOTH)
@pytest.mark.parametrize("seed", range(5))
def test_larger_problems_agree_with_elimination(reused, library, strategy, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 2, 2, 3], 20)
    scopes = [rng.permutation(20)[: rng.integers(1, 6)].tolist() for _ in range(30)]
    tables = [np.where(rng.random(sizes[scope]) < 0.1, -np.inf, rng.normal(size=sizes[scope])) for scope in scopes]
    for term in range(0, 30, 2):
        values = rng.choice([0, 1.5, -2, -np.inf], 2, replace=False, p=[0.4, 0.3, 0.25, 0.05])
        tables[term] = pgeda.Indicator(rng.integers(sizes[scopes[term]]).tolist(), *values)
    function = pgeda.ADF(scopes, tables, sizes)
    best = pgeda.maximize(function, algorithm="exact").value
    for work in [1e4, 1e11]:
        solution = after_a_turn(library, strategy, function, work=work)
        assert solution.value <= best <= solution.bound
    assert solution.proved


def test_a_dense_quadratic_function_is_left_to_annealing(monkeypatch):
    monkeypatch.setattr(solver, "LibraryProcess", None)
    turns = Turns(pairs(200, 2, attraction=0), NO_SUMS)
    assert not list(turns.take_due(5e9, Solution(value=0.0)))
