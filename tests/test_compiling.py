"""pgeda's way through numba's compiler and cache."""

import contextlib
import gc
import os
import re
import subprocess
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core import event
from numba.core.runtime import rtsys

from pgeda._core.compiled import inner, kernel

CALLEE = """
from pgeda._core.compiled import shared

@shared
def scaled(value):
    return {factor} * value
"""
CALLER = """
from callee import scaled
from pgeda._core.compiled import inner, kernel

@inner
def term(value):
    return scaled(value) + 1

@kernel
def total(values):
    result = 0
    for value in values:
        result += term(value)
    return result
"""
PROGRAM = """
import sys, numpy, pgeda._core.version
pgeda._core.version.__version__ = sys.argv[1]
from caller import total
print(total(numpy.arange(4)), bool(total.stats.cache_hits), "numba.np.linalg" in sys.modules)
"""


@pytest.fixture
def run(tmp_path):
    """Gives the total, whether the caller came from the cache, and whether numba's compiler was loaded."""
    (tmp_path / "caller.py").write_text(CALLER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(factor, version):
        callee = tmp_path / "callee.py"
        source = CALLEE.format(factor=factor)
        if not callee.exists() or callee.read_text() != source:
            callee.write_text(source)
        command = [sys.executable, "-c", PROGRAM, version]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_a_cached_kernel_finds_its_shared_callee_and_is_renewed_by_an_upgrade(run):
    assert run(2, "1.0") == ["16", "False", "True"]
    assert run(2, "1.0") == ["16", "True", "False"]
    assert run(30, "1.0") == ["184", "True", "True"]  # A copy in the caller would still give 16.
    assert run(30, "1.1") == ["184", "False", "True"]


@inner
def _steps_down(table, start):
    steps = 0
    while start > 0:  # An argument that is assigned again.
        start -= table[start % len(table)]
        steps += 1
    return steps


@kernel
def _steps_from_each(table, first, steps):
    for place in range(len(steps)):
        steps[place] = _steps_down(table, first)
        first += place


@settings(deadline=None, derandomize=True, max_examples=20)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=8), st.integers(0, 50))
def test_kernels_agree_with_the_interpreter(table, first):
    steps = np.empty(5, np.int64)
    _steps_from_each(np.array(table), first, steps)
    assert steps.tolist() == [_steps_down.py_func(table, first + offset) for offset in (0, 0, 1, 3, 6)]


def test_an_inner_kernel_has_no_machine_code_and_keeps_its_arguments_off_the_stack():
    _steps_down.compile("(int32[::1], int64)")
    compiled = _steps_down.overloads[_steps_down.signatures[-1]]
    assert not compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    code = str(compiled.library._get_module_for_linking())
    on_the_stack = re.findall(r"%([a-z]+)[.\d]* = alloca", code)
    assert "steps" in on_the_stack
    assert "table" not in on_the_stack


@pytest.mark.parametrize("is_collecting", [True, False])
def test_the_garbage_collector_rests_while_compiling_and_is_left_as_it_was(is_collecting):
    class Watcher(event.Listener):
        def on_start(self, _):
            seen.add(gc.isenabled())

        on_end = on_start

    seen = set()
    if not is_collecting:
        gc.disable()
    try:
        with event.install_listener("numba:run_pass", Watcher()):
            inner(lambda value: value + 1).compile("(int64,)")
        assert (seen, gc.isenabled()) == ({False}, is_collecting)
    finally:
        gc.enable()


def _copy_entries(source, target, rows, columns):
    for row in rows:
        for column in columns:
            target[row, column] = source[row, column] + source[-1, 0]
            target[0][column] = source[row][column]


_compiled_copy = kernel(_copy_entries)


@pytest.mark.parametrize(
    ("layout", "number", "index"),
    [(np.ascontiguousarray, np.uint8, np.int8), (np.asfortranarray, float, np.uint32), (np.fliplr, np.int32, np.int64)],
)
def test_indexing_agrees_with_numpy(layout, number, index):
    rng = np.random.default_rng(0)
    source = layout(rng.integers(100, size=(4, 7)).astype(number))
    least = -4 if np.iinfo(index).min else 0
    rows, columns = rng.integers(least, 4, size=(2, 6)).astype(index)
    expected = layout(np.zeros((4, 7), np.float32))
    found = layout(np.zeros((4, 7), np.float32))
    _copy_entries(source, expected, rows, columns)
    _compiled_copy(source, found, rows, columns)
    assert found.any()
    assert found.tolist() == expected.tolist()


def test_a_command_flushes_the_file_that_its_objective_left_open(tmp_path):
    (tmp_path / "f.py").write_text("log = open('log.txt', 'w')\ndef f(x):\n    log.write('.')\n    return x.sum()\n")
    arguments = ["solve", "f.py:f", "--n", "8", "--algorithm", "random", "--max-evaluations", "5"]
    subprocess.run([sys.executable, "-m", "pgeda", *arguments], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "log.txt").read_text() == "....."


def test_indexing_takes_no_copy_of_the_array_and_no_field_out_of_an_argument():
    first_corner = inner(lambda table, row: table[row, 0])
    first_corner.compile("(float64[:, ::1], int64)")
    code = str(first_corner.overloads[first_corner.signatures[0]].library._get_module_for_linking())
    assert "load double" in code
    assert "alloca {" not in code
    assert "extractvalue" not in code


def test_a_kernel_with_its_callee_is_optimized_once_and_skips_idle_passes(monkeypatch):
    optimized = []
    run_passes = llvm.ModulePassManager.run
    monkeypatch.setattr(llvm.ModulePassManager, "run", lambda *given: optimized.append(run_passes(*given)))
    caller = kernel(_twice_the_steps)
    caller._cache.disable()
    rtsys.initialize(caller.targetctx)
    optimized.clear()

    assert caller(np.array([2], np.int16), 7) == 8
    assert len(optimized) == 1
    passes = " ".join(caller.get_metadata(caller.signatures[0])["pipeline_times"]["nopython"])
    assert "nopython_type_inference" in passes
    assert "with_lifting" not in passes


def _twice_the_steps(table, start):
    return 2 * _steps_down(table, start)


def test_compiling_leaves_no_young_objects_and_thaws_none():
    inner(lambda value: value + 1).compile("(int64,)")
    assert gc.get_freeze_count() < 1000
    with watching_collections() as young_counts:
        inner(_copy_entries).compile("(int64[:, :], int64[:, :], int64[:], int64[:])")
        gc.collect(0)
    assert max(young_counts) < 2 * gc.get_threshold()[0]

    gc.freeze()
    try:
        inner(lambda value: value + 3).compile("(int64,)")
        assert gc.get_freeze_count() > 1000
    finally:
        gc.unfreeze()


@contextlib.contextmanager
def watching_collections():
    counts = []
    gc.callbacks.append(lambda *_: counts.append(len(gc.get_objects(0))))
    try:
        yield counts
    finally:
        gc.callbacks.pop()


def test_a_command_without_users_code_skips_the_last_collections():
    program = "import atexit, gc, pgeda.cli.main as m; atexit.register(lambda: print(gc.get_freeze_count())); m.main()"
    finished = subprocess.run([sys.executable, "-c", program, "--version"], capture_output=True, text=True, check=True)
    assert int(finished.stderr) > 10_000


def test_a_command_makes_only_full_collections_rarer():
    program = "import atexit, gc, pgeda.cli.main as m; atexit.register(lambda: print(*gc.get_threshold())); m.main()"
    finished = subprocess.run([sys.executable, "-c", program, "--version"], capture_output=True, text=True, check=True)
    youngest, middle, oldest = map(int, finished.stderr.split())
    assert (youngest, middle) == gc.get_threshold()[:2]
    assert oldest > gc.get_threshold()[2]
