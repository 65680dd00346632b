"""A vector of LANES numbers for Numba kernels.

LLVM's own vectoriser keeps a recurrence's state in memory and finds no transposes. With explicit vectors
the state stays in registers, and LLVM still splits them to suit any processor. Nothing here checks
bounds: arrays are padded to whole vectors.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, models, overload, register_model, type_callable
from numpy.typing import DTypeLike

from echolume.cpu.lowering import item_pointer

LANES = 32
SHORT_LANES = 16  # For code that keeps many vectors in registers. Only arithmetic takes these.
BLOCK = 8
CACHE_LINE = 64

Number = TypeVar("Number")
Values = Sequence[ir.Value]
_Emit = Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]
_Typed = tuple[Signature, Callable[..., object]]  # An intrinsic's signature, and its code generator.


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def padded(plane: np.ndarray, length: int, dtype: DTypeLike) -> np.ndarray:
    """A copy whose rows are `length` in whole vectors, and start on a cache line."""
    rows = aligned_zeros((len(plane), -(-length // LANES) * LANES), dtype)
    rows[:, : plane.shape[1]] = plane
    return rows


class Vector(types.Type):
    def __init__(self, dtype: types.Type, lanes: int = LANES) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(
    context: BaseContext,
    builder: ir.IRBuilder,
    kind: types.Type,
    array: ir.Value,
    index: Values,
    lanes: int,
) -> ir.Value:
    pointer = item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, ir.VectorType(context.get_data_type(kind.dtype), lanes).as_pointer())


def _as_vector(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, kind: types.Type, vector: Vector
) -> ir.Value:
    if kind == vector:
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, kind, vector.dtype), cgutils.int32_t(0)
    )
    return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, vector.lanes)(None))


def _as_vectors(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> Values:
    pairs = zip(args, signature.args, strict=True)
    return [_as_vector(context, builder, *pair, signature.return_type) for pair in pairs]


@intrinsic
def splat(typing_context: object, like: types.Type, value: types.Type) -> _Typed:
    """A vector of `like`'s element type with `value` in every lane."""
    vector = Vector(like.dtype)
    return vector(like, value), lambda context, builder, _, args: _as_vector(
        context, builder, args[1], value, vector
    )


def _loader(lanes: int) -> Callable[..., Vector]:
    @intrinsic
    def load(typing_context: object, array: types.Type, row: types.Type, column: types.Type) -> _Typed:
        def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Values) -> ir.Value:
            return builder.load(_address(context, builder, array, args[0], args[1:], lanes), align=4)

        return Vector(array.dtype, lanes)(array, types.intp, types.intp), generate

    return load


load = _loader(LANES)
load_short = _loader(SHORT_LANES)


@intrinsic
def store(
    typing_context: object, array: types.Type, row: types.Type, column: types.Type, vector: types.Type
) -> _Typed:
    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Values) -> None:
        builder.store(args[3], _address(context, builder, array, args[0], args[1:3], vector.lanes), align=4)

    return types.void(array, types.intp, types.intp, Vector(array.dtype, vector.lanes)), generate


@intrinsic
def look_up(typing_context: object, table: types.Type, positions: types.Type) -> _Typed:
    """The entries of a flat table at whole-number positions."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Values) -> ir.Value:
        data = context.make_array(table)(context, builder, args[0]).data
        offsets = builder.fptosi(args[1], ir.VectorType(cgutils.int32_t, LANES))
        entries = args[1].type(ir.Undefined)
        for lane in map(cgutils.int32_t, range(LANES)):
            entry = builder.load(builder.gep(data, [builder.extract_element(offsets, lane)]))
            entries = builder.insert_element(entries, entry, lane)
        return entries

    return positions(table, positions), generate


def _elementwise(emit: _Emit) -> Callable[..., Vector]:
    """Make a function of two vectors. Either may be a scalar, which takes the other's type."""

    @intrinsic
    def apply(typing_context: object, left: types.Type, right: types.Type) -> _Typed:
        vector = left if isinstance(left, Vector) else right

        def generate(
            context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
        ) -> ir.Value:
            return emit(builder, *_as_vectors(context, builder, signature, args))

        return vector(left, right), generate

    return apply


def _call(builder: ir.IRBuilder, name: str, vector: ir.Value) -> ir.Value:
    bits = 32 if vector.type.element == ir.FloatType() else 64
    kind = ir.FunctionType(vector.type, [vector.type])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f{bits}")
    return builder.call(function, [vector])


def _flush(builder: ir.IRBuilder, value: ir.Value, floor: ir.Value) -> ir.Value:
    large = builder.fcmp_ordered(">", _call(builder, "fabs", value), floor)
    return builder.select(large, value, value.type(None))


def _clamp(builder: ir.IRBuilder, value: ir.Value, limit: ir.Value) -> ir.Value:
    for comparison, bound in (("<", limit), (">", builder.fneg(limit))):
        value = builder.select(builder.fcmp_ordered(comparison, value, bound), value, bound)
    return value


def _larger(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _smaller(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def _signed_like(builder: ir.IRBuilder, value: ir.Value, other: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", other, other.type(None)), value, builder.fneg(value))


# flush(value, floor) zeroes what is no larger than `floor`; clamp(value, limit) brings anything, NaN
# included, within ±limit.
flush = _elementwise(_flush)
clamp = _elementwise(_clamp)
larger = _elementwise(_larger)
smaller = _elementwise(_smaller)
signed_like = _elementwise(_signed_like)  # Negates the first where the second is not positive.


@intrinsic
def rint(typing_context: object, vector: types.Type) -> _Typed:
    return vector(vector), lambda context, builder, _, args: _call(builder, "rint", args[0])


@intrinsic
def magnitude(typing_context: object, vector: types.Type) -> _Typed:
    return vector(vector), lambda context, builder, _, args: _call(builder, "fabs", args[0])


def _reduction(emit: _Emit) -> Callable[..., float]:
    @intrinsic
    def reduce(typing_context: object, vector: types.Type) -> _Typed:
        def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Values) -> ir.Value:
            value, lanes = args[0], LANES
            while lanes := lanes // 2:
                mask = ir.VectorType(cgutils.int32_t, lanes)
                halves = (mask(list(range(start, start + lanes))) for start in (0, lanes))
                value = emit(builder, *(builder.shuffle_vector(value, value, half) for half in halves))
            return builder.extract_element(value, cgutils.int32_t(0))

        return vector.dtype(vector), generate

    return reduce


total = _reduction(lambda builder, a, b: builder.fadd(a, b))
greatest = _reduction(_larger)


@intrinsic
def first_reaching(typing_context: object, vector: types.Type, level: types.Type) -> _Typed:
    """The first lane that is at least `level`, or LANES."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Values) -> ir.Value:
        reached = builder.fcmp_ordered(">=", args[0], _as_vector(context, builder, args[1], level, vector))
        return builder.cttz(builder.bitcast(reached, ir.IntType(LANES)), cgutils.false_bit)

    return types.int32(vector, level), generate


def _define_operator(symbols: tuple[object, ...], instruction: str) -> None:
    def result(left: types.Type, right: types.Type) -> Vector | None:
        return next((kind for kind in (left, right) if isinstance(kind, Vector)), None)

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return getattr(builder, instruction)(
            *_as_vectors(context, builder, signature, args), flags=("contract",)
        )

    for symbol in symbols:
        type_callable(symbol)(lambda context: result)
        for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(symbol, *pair)(generate)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub,), "fsub")
_define_operator((operator.mul,), "fmul")
_define_operator((operator.truediv,), "fdiv")


@intrinsic
def transpose_block(
    typing_context: object,
    source: types.Type,
    row: types.Type,
    column: types.Type,
    target: types.Type,
    to_row: types.Type,
    to_column: types.Type,
) -> _Typed:
    """Copy a BLOCK × BLOCK square of `source` into `target`, transposed."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Values) -> None:
        def block_rows(kind: types.Type, array: ir.Value, top: ir.Value, left: ir.Value) -> list[ir.Value]:
            starts = ([builder.add(top, top.type(offset)), left] for offset in range(BLOCK))
            return [_address(context, builder, kind, array, start, BLOCK) for start in starts]

        mask = ir.VectorType(cgutils.int32_t, BLOCK)
        rows = [builder.load(address, align=4) for address in block_rows(source, *args[:3])]
        for size in (4, 2, 1):  # Swap the off-diagonal corners of ever smaller squares.
            upper = mask([BLOCK + lane - size if lane & size else lane for lane in range(BLOCK)])
            lower = mask([BLOCK + lane if lane & size else lane + size for lane in range(BLOCK)])
            for index in (index for index in range(BLOCK) if not index & size):
                pair = rows[index], rows[index + size]
                rows[index] = builder.shuffle_vector(*pair, upper)
                rows[index + size] = builder.shuffle_vector(*pair, lower)
        for values, address in zip(rows, block_rows(target, *args[3:]), strict=True):
            builder.store(values, address, align=4)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), generate


# Adding and subtracting these rounds a double to a multiple of 2**-36 and of 2**-28.
GRADIENT_SNAP = 1.5 * 2**16
PIXEL_SNAP = 1.5 * 2**24


def nearest(value: Number, snap: float) -> Number:
    """Round a number or a vector, half to even, exactly as the GPU does. For use in kernels only.

    Ramps and steps give values that lie exactly half way. The two solvers miss them by different
    rounding errors, so a double is first put back on the half.
    """
    raise TypeError("nearest() can only be called from a kernel")


@overload(nearest, strict=False, jit_options={"forceinline": True})
def _compiled_nearest(value: types.Type, snap: types.Type) -> Callable[..., object]:
    to_whole = rint if isinstance(value, Vector) else np.rint
    if getattr(value, "dtype", value) == types.float64:
        return lambda value, snap: to_whole((value + snap) - snap)
    return lambda value, snap: to_whole(value)
