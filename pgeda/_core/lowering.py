"""numba's translation of a kernel to LLVM, with less code for LLVM to throw away again.

numba puts each variable on the stack, and a copy of each array that is indexed. An array is seven numbers or more, and
a tuple of arrays some hundred.
"""

from typing import Any

from llvmlite.ir import InsertValue, IRBuilder
from numba.core import cgutils, ir, types
from numba.core.compiler_machinery import register_pass
from numba.core.ir_utils import build_definitions
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.np.arrayobj import fix_integer_index, load_item, store_item


class _Builder(IRBuilder):
    def extract_value(self, aggregate: Any, index: Any, name: str = "") -> Any:
        """Take a field from where it was put in. Arguments arrive field by field, and are passed on so."""
        path = [index] if isinstance(index, int) else list(index)
        source = aggregate
        while isinstance(source, InsertValue) and len(source.indices) == len(path):
            if list(source.indices) == path:
                return source.value
            source = source.aggregate
        return super().extract_value(aggregate, index, name)


class _Lower(Lower):
    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        self.builder = _Builder(self.entry_block)

    def _find_singly_assigned_variable(self) -> None:
        """The variables that need no place on the stack. numba leaves out the arguments."""
        super()._find_singly_assigned_variable()
        definitions = build_definitions(self.blocks)
        self._singly_assigned_vars |= {name for name in self.func_ir.arg_names if len(definitions[name]) == 1}

    def delvar(self, name: str) -> None:
        if self.context.enable_nrt:  # Otherwise there is no reference to give up.
            super().delvar(name)

    def _index_types(self, index: ir.Var) -> tuple[types.Type, ...]:
        index_type = self.typeof(index.name)
        return tuple(index_type) if isinstance(index_type, types.BaseTuple) else (index_type,)

    def _is_one_number(self, array: ir.Var, index: ir.Var) -> bool:
        """Whether this is an array of numbers with an integer for each axis, which nobody wants checked."""
        array_type = self.typeof(array.name)
        index_types = self._index_types(index)
        return (
            isinstance(array_type, types.Array)
            and isinstance(array_type.dtype, types.Number | types.Boolean)
            and len(index_types) == array_type.ndim
            and all(isinstance(index_type, types.Integer) for index_type in index_types)
            and not self.context.enable_boundscheck
        )

    def _address(self, array: ir.Var, index: ir.Var) -> Any:
        builder = self.builder
        array_type = self.typeof(array.name)
        model = self.context.data_model_manager[array_type]
        fields = self.loadvar(array.name)
        data = model.get(builder, fields, "data")
        shape = cgutils.unpack_tuple(builder, model.get(builder, fields, "shape"))
        strides = cgutils.unpack_tuple(builder, model.get(builder, fields, "strides"))

        given = self.loadvar(index.name)
        is_tuple = isinstance(self.typeof(index.name), types.BaseTuple)
        axes = zip(self._index_types(index), cgutils.unpack_tuple(builder, given) if is_tuple else [given], shape)
        places = [fix_integer_index(self.context, builder, *axis) for axis in axes]
        return cgutils.get_item_pointer2(self.context, builder, data, shape, strides, array_type.layout, places)

    def lower_getitem(self, wanted: types.Type, expression: ir.Expr, array: ir.Var, index: ir.Var, call: Any) -> Any:
        if not self._is_one_number(array, index):
            return super().lower_getitem(wanted, expression, array, index, call)
        array_type = self.typeof(array.name)
        number = load_item(self.context, self.builder, array_type, self._address(array, index))
        return self.context.cast(self.builder, number, array_type.dtype, wanted)

    def lower_setitem(self, array: ir.Var, index: ir.Var, value: ir.Var, call: Any) -> Any:
        if not self._is_one_number(array, index):
            return super().lower_setitem(array, index, value, call)
        array_type = self.typeof(array.name)
        number = self.context.cast(self.builder, self.loadvar(value.name), self.typeof(value.name), array_type.dtype)
        return store_item(self.context, self.builder, array_type, number, self._address(array, index))


@register_pass(mutates_CFG=True, analysis_only=False)
class KernelLowering(NativeLowering):
    _name = "pgeda_lowering"
    lowering_class = _Lower
