"""Short LLVM code for indexing and for arguments, since compiling takes time for every instruction.

Numba's own code copies the array's description to the stack each time, for the optimiser to undo.
"""

import functools
from collections.abc import Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.compiler_machinery import register_pass
from numba.core.ir import Expr, Var
from numba.core.lowering import Lower
from numba.core.pythonapi import NativeValue, PythonAPI
from numba.core.typed_passes import NativeLowering
from numba.core.typing import Signature

_usual_unpacking = PythonAPI.to_native_value


def unpack_argument(api: PythonAPI, kind: types.Type, argument: ir.Value) -> NativeValue:
    """Numba would check an array again, although the kernel was chosen by its type."""
    if type(kind) is not types.Array or api.context.enable_nrt:
        return _usual_unpacking(api, kind, argument)
    with api.builder.goto_entry_block():
        array = api.builder.alloca(api.context.get_value_type(kind))
    status = api.numba_array_adaptor(argument, api.builder.bitcast(array, api.voidptr))
    return NativeValue(api.builder.load(array), is_error=cgutils.is_not_null(api.builder, status))


def item_pointer(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Array, array: ir.Value, index: Sequence[ir.Value]
) -> ir.Value:
    """The address of an item, or of the first one under a shorter index. Nothing wraps around."""
    position = context.data_model_manager[kind].get_field_position
    data = builder.extract_value(array, position("data"))
    if kind.layout != "C":
        strides = (builder.extract_value(array, [position("strides"), axis]) for axis in range(len(index)))
        offset = functools.reduce(builder.add, map(builder.mul, index, strides))
        return cgutils.pointer_add(builder, data, offset)
    sides = [builder.extract_value(array, [position("shape"), axis]) for axis in range(1, kind.ndim)]
    offsets = (functools.reduce(builder.mul, sides[axis:], at) for axis, at in enumerate(index))
    return builder.gep(data, [functools.reduce(builder.add, offsets)])


class _Lower(Lower):
    def _pointer(self, array: Var, index: Var) -> ir.Value | None:
        """The address that whole numbers pick in an array of numbers, or None for any other indexing."""
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        kinds = index_kind.types if isinstance(index_kind, types.BaseTuple) else (index_kind,)
        plain = type(kind) is types.Array and kind.aligned and isinstance(kind.dtype, types.Number)
        whole = kinds and all(isinstance(one, types.Integer) for one in kinds)
        if not (plain and whole) or self.context.enable_boundscheck:
            return None
        builder, value, packed = self.builder, self.loadvar(array.name), self.loadvar(index.name)
        given = cgutils.unpack_tuple(builder, packed) if isinstance(index_kind, types.BaseTuple) else [packed]
        places = []
        for axis, (place, one) in enumerate(zip(given, kinds, strict=True)):
            place = self.context.cast(builder, place, one, types.intp)
            if one.signed:
                from_end = builder.add(place, self._field(array, value, "shape", axis))
                place = builder.select(cgutils.is_neg_int(builder, place), from_end, place)
            places.append(place)
        return item_pointer(self.context, builder, kind, value, places)

    def _position(self, array: Var, name: str) -> int:
        return self.context.data_model_manager[self.typeof(array.name)].get_field_position(name)

    def _field(self, array: Var, value: ir.Value, name: str, *axis: int) -> ir.Value:
        return self.builder.extract_value(value, [self._position(array, name), *axis])

    def lower_getitem(
        self, kind: types.Type, expr: Expr, array: Var, index: Var, signature: Signature
    ) -> ir.Value:
        pointer = self._pointer(array, index)
        if pointer is None:
            return super().lower_getitem(kind, expr, array, index, signature)
        found = signature.return_type
        is_view = isinstance(found, types.Array)
        value = self._view(array, found, pointer) if is_view else self.builder.load(pointer)
        return self.context.cast(self.builder, value, found, kind)

    def _view(self, array: Var, kind: types.Array, data: ir.Value) -> ir.Value:
        """The array's last axes, from `data` on."""
        builder, whole, count = self.builder, self.loadvar(array.name), self.typeof(array.name).ndim
        axes = range(count - kind.ndim, count)
        shape, strides = (
            [self._field(array, whole, name, axis) for axis in axes] for name in ("shape", "strides")
        )
        fields = {name: self._field(array, whole, name) for name in ("meminfo", "parent", "itemsize")} | {
            "nitems": functools.reduce(builder.mul, shape),
            "data": data,
            "shape": cgutils.pack_array(builder, shape),
            "strides": cgutils.pack_array(builder, strides),
        }
        view = self.context.get_constant_undef(kind)
        for name, value in fields.items():
            view = builder.insert_value(view, value, self._position(array, name))
        self.incref(kind, view)
        return view

    def lower_setitem(self, array: Var, index: Var, item: Var, signature: Signature) -> None:
        kind, index_kind, item_kind = signature.args
        count = len(index_kind) if isinstance(index_kind, types.BaseTuple) else 1
        single = getattr(kind, "ndim", None) == count and isinstance(item_kind, types.Number)
        pointer = self._pointer(array, index) if single else None
        if pointer is None:
            super().lower_setitem(array, index, item, signature)
            return
        value = self.context.cast(self.builder, self.loadvar(item.name), self.typeof(item.name), item_kind)
        self.builder.store(self.context.cast(self.builder, value, item_kind, kind.dtype), pointer)

    def delvar(self, name: str) -> None:
        if self.context.enable_nrt:  # Otherwise there is nothing to release.
            super().delvar(name)


@register_pass(mutates_CFG=True, analysis_only=False)
class KernelLowering(NativeLowering):
    _name = "kernel_lowering"
    lowering_class = _Lower
