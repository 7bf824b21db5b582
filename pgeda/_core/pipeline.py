"""numba's compiler and disk cache, without the work that pgeda's kernels do not need.

As it comes, numba optimizes a function three times and makes machine code for it. Then it does all that again in each
caller, in the caller's caller, and so on. Here a kernel and its inner kernels are optimized once, together, and a
shared kernel is called where it lies.

These classes override private methods. So `pyproject.toml` admits only the versions of numba that they are tested with.
"""

from functools import partial
from importlib import import_module
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import typed_passes, untyped_passes
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from pgeda._core.lowering import KernelLowering
from pgeda._core.version import __version__

_BRIDGE_PREFIX = "_ZN7cpython"  # Of the function that unpacks the Python arguments.

# For what no kernel has: `with`, closures, unrolled tuples, array expressions, and numba's own inlining.
_IDLE_PASSES = {
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.LiteralUnroll,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
}

SHARED_KERNELS: list[Dispatcher] = []


def _publish(symbol: str, module: str, name: str, argument_types: tuple[Any, ...]) -> None:
    """Load or compile a shared kernel, and let machine code find it as `symbol`. Its own name differs by process."""
    shared = getattr(import_module(module), name)
    shared.compile(argument_types)
    compiled = shared.overloads[argument_types]
    llvm.add_symbol(symbol, compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


class _KernelCode(JITCodeLibrary):
    """The code of a kernel that Python calls."""

    def add_linking_library(self, library: JITCodeLibrary) -> None:
        for shared in SHARED_KERNELS:
            for argument_types, compiled in shared.overloads.items():
                if compiled.library is library:
                    symbol = compiled.fndesc.llvm_func_name
                    self._reload_init.add(partial(_publish, symbol, shared.__module__, shared.__name__, argument_types))
                    return
        super().add_linking_library(library)

    def add_ir_module(self, module: ir.Module) -> None:
        for function in module.functions:
            if function.name.startswith(_BRIDGE_PREFIX):  # It is long, and spends its time in Python's own code.
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _InnerCode(_KernelCode):
    """The code of a kernel that only others call. They get it as it is, and it has no machine code of its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        module: llvm.ModuleRef = self._final_module  # type: ignore[has-type]
        for function in module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = llvm.Linkage.linkonce_odr  # Several of a kernel's callees may bring it.
        self._shared_module = module

        # numba still writes the address of the function's environment to a global variable.
        environments = [str(variable) for variable in module.global_variables if "NumbaEnv" in variable.name]
        self._final_module = llvm.parse_assembly("\n".join(environments))
        super()._finalize_final_module()


class _Flags(Flags):
    def values(self) -> dict[str, Any]:
        """Those that are set. Type inference compares flags at each operator, and would list every default."""
        return self._values


class KernelCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.flags = _Flags(self.state.flags)

    def define_pipelines(self) -> list[Any]:
        state = self.state
        kind = _InnerCode if state.flags.no_cpython_wrapper else _KernelCode
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()

        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (KernelLowering if step is typed_passes.NativeLowering else step, title)
            for step, title in pipeline.passes
            if step not in _IDLE_PASSES
        ]
        pipeline.finalize()
        return [pipeline]


class KernelCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load machine code. numba would first import all that it needs to compile, which takes a third of a second."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        """numba looks at the kernel's own file alone, and an upgrade may change only a callee's."""
        return (*super()._index_key(signature, codegen), __version__)
