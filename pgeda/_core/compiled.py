"""What every numba kernel shares: the decorators, the time spent compiling, and operations on bits."""

import contextlib
import gc
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import intrinsic

from pgeda._core.pipeline import SHARED_KERNELS, KernelCache, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., object])

_FROZEN_BY_PYTHON = 1000  # Python 3.12 starts with some hundred frozen objects. `gc.freeze` gives thousands.
_DEFAULT_OPTIONS: dict[str, object] = {
    "nogil": True,
    "error_model": "numpy",  # A division needs no test for zero.
    "no_cfunc_wrapper": True,
    "_nrt": False,  # Without numba's runtime, slicing costs no atomic reference count, and compiling is quicker.
    "fastmath": False,  # In full it would break -inf.
}


def _compile(function: Function, **options: object) -> Function:
    compiled = numba.njit(pipeline_class=KernelCompiler, **(_DEFAULT_OPTIONS | options))(function)
    if not options.get("no_cpython_wrapper"):  # An inner kernel is cached as a part of its callers.
        with contextlib.suppress(RuntimeError):  # Neither the install nor the home directory can hold a cache.
            compiled._cache = KernelCache(function)
    return compiled


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL. The function makes no arrays."""
    return _compile(function)


def shared(function: Function) -> Function:
    """A large kernel that several others call. They get no copy of it, so it is compiled once."""
    compiled = _compile(function)
    SHARED_KERNELS.append(compiled)
    return compiled


def allocating(function: Function) -> Function:
    """A kernel that makes arrays."""
    return _compile(function, _nrt=True)


def inner(function: Function) -> Function:
    """A kernel that only other kernels call. Leaving out its bridge to Python shortens the first run."""
    return _compile(function, no_cpython_wrapper=True)


def inner_allocating(function: Function) -> Function:
    """A kernel that makes arrays, and that only other kernels call."""
    return _compile(function, no_cpython_wrapper=True, _nrt=True)


def inlined(function: Function) -> Function:
    """A kernel that is pasted into its callers, whose loops can then be vectorized."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True)


def fused(function: Function) -> Function:
    """An inlined kernel whose multiplications and additions may fuse. Infinities keep their meaning."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True, fastmath={"contract"})


def reordering(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorize. Infinities keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def _age_all_objects() -> None:
    """Leave the compiler's objects to the next full collection. As young ones they would be scanned at once."""
    if gc.get_freeze_count() <= _FROZEN_BY_PYTHON:  # What a program has frozen must stay so.
        gc.freeze()
        gc.unfreeze()


class _Compiling(event.Listener):
    """Explains the pause of a first run, measures it, and keeps the garbage collector from adding a tenth to it."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._started: list[float] = []  # Compiling a kernel compiles those that it calls.
        self._has_explained = False
        self._was_collecting = False

    def on_start(self, compilation: event.Event) -> None:
        if not self._started:
            self._was_collecting = gc.isenabled()
            gc.disable()
        self._started.append(time.perf_counter())
        is_ours = compilation.data["dispatcher"].py_func.__module__.startswith("pgeda.")
        if is_ours and not self._has_explained:
            self._has_explained = True
            print("pgeda: compiling kernels; later runs load them from the cache.", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        started = self._started.pop()
        if not self._started:
            self.seconds += time.perf_counter() - started
            if self._was_collecting:
                _age_all_objects()
                gc.enable()


_COMPILING = _Compiling()
event.register("numba:compile", _COMPILING)


def compile_seconds() -> float:
    """The time that this process has spent compiling."""
    return _COMPILING.seconds


@intrinsic
def popcount(context: Any, word: Any) -> Any:
    """The number of ones in a 64-bit word."""

    def generate(codegen: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), generate


def _bit_cast(source: Any, target: Any) -> Any:
    """A function for kernels that reads the bits of one type as another."""

    def generate(codegen: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], codegen.get_value_type(target))

    def cast(context: Any, value: Any) -> Any:
        return target(source), generate

    return intrinsic(cast)


float64_from_bits = _bit_cast(numba.int64, numba.float64)
bits_of_float64 = _bit_cast(numba.float64, numba.int64)
float32_from_bits = _bit_cast(numba.int32, numba.float32)
bits_of_float32 = _bit_cast(numba.float32, numba.int32)
