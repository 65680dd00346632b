"""Running a kernel on Numba's thread pool.

`parallel=True` would compile the loop's body four times over. This hands the pool a plain kernel instead.
One caller has the pool at a time, since Numba's portable pool aborts if two enter it. Others work alone.
"""

import ctypes
import os
from collections.abc import Callable, Sequence

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

_WORD, _POINTER = cgutils.intp_t, cgutils.voidptr_t
# What the pool calls. As for a ufunc: its arrays' addresses, its length, the strides, and any data.
_TASK = ir.FunctionType(ir.VoidType(), [_WORD.as_pointer()] * 3 + [_POINTER])
_PARALLEL_FOR = ir.FunctionType(ir.VoidType(), [_TASK.as_pointer(), *_TASK.args, _WORD, _WORD, _WORD])
_COUNT, _SHARES, _FAILED, _ARGUMENTS = range(4)  # The fields of a job.

_taken = ctypes.c_int32(0)
binding.add_symbol("echolume_pool_taken", ctypes.addressof(_taken))
_forked = False


def is_usable() -> bool:
    return not _forked


def _define_task(
    context: BaseContext, module: ir.Module, job_type: ir.Type, body: types.Type, signature: Signature
) -> ir.Function:
    """The pool is given one array, at address 0 with a stride of 1. So an address is a share's number."""
    compiled = body.dispatcher.overloads[signature.args]
    context.add_linking_libs([compiled.library])
    task = ir.Function(module, _TASK, module.get_unique_name("task"))
    task.linkage = "internal"
    task.attributes.add("noinline")
    builder = ir.IRBuilder(task.append_basic_block())
    address = builder.bitcast(task.args[3], job_type)
    count, shares, _, packed = cgutils.unpack_tuple(builder, builder.load(address), 4)
    arguments = cgutils.unpack_tuple(builder, packed, len(signature.args) - 1)
    first = builder.load(task.args[0])
    last = builder.add(first, builder.load(task.args[1]))
    start, stop = (builder.sdiv(builder.mul(count, share), shares) for share in (first, last))
    with cgutils.for_range(builder, stop, start) as loop:
        status, _ = context.call_internal_no_propagate(
            builder, compiled.fndesc, signature, [loop.index, *arguments]
        )
        with builder.if_then(status.is_error, likely=False):
            builder.store(_WORD(1), cgutils.gep_inbounds(builder, address, 0, _FAILED))
    builder.ret_void()
    return task


@intrinsic
def run_on_pool(
    typing_context: Context, body: types.Type, count: types.Type, arguments: types.Type
) -> tuple[Signature, Callable[..., None]]:
    """Call `body(index, *arguments)` for each index below `count`. A kernel can hold only one such call."""
    body_signature = body.get_call_type(typing_context, (types.intp, *arguments), {})

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Sequence[ir.Value]) -> None:
        module = builder.module
        fields = cgutils.make_anonymous_struct(builder, [args[1], _WORD(1), _WORD(0), args[2]])
        job = cgutils.alloca_once_value(builder, fields)
        task = _define_task(context, module, job.type, body, body_signature)
        first, length, stride = (cgutils.alloca_once_value(builder, _WORD(value)) for value in (0, 1, 1))
        task_arguments = [first, length, stride, builder.bitcast(job, _POINTER)]

        taken = ir.GlobalVariable(module, cgutils.int32_t, "echolume_pool_taken")
        several = builder.icmp_signed(">", args[1], _WORD(1))
        was_taken = builder.atomic_rmw("or", taken, builder.zext(several, cgutils.int32_t), "acquire")
        with builder.if_else(builder.and_(several, cgutils.is_null(builder, was_taken))) as (pooled, alone):
            with pooled:
                get_threads = ir.Function(module, ir.FunctionType(cgutils.int32_t, []), "get_num_threads")
                threads = builder.sext(builder.call(get_threads, []), _WORD)
                builder.store(threads, length)
                builder.store(threads, cgutils.gep_inbounds(builder, job, 0, _SHARES))
                parallel_for = ir.Function(module, _PARALLEL_FOR, "numba_parallel_for")
                builder.call(parallel_for, [task, *task_arguments, _WORD(0), _WORD(1), threads])
                builder.atomic_rmw("xchg", taken, cgutils.int32_t(0), "release")
            with alone:
                builder.call(task, task_arguments)
        failed = builder.load(cgutils.gep_inbounds(builder, job, 0, _FAILED))
        with builder.if_then(cgutils.is_not_null(builder, failed), likely=False):
            context.call_conv.return_user_exc(builder, MemoryError)  # Kernels raise nothing else.

    return types.void(body, types.intp, arguments), generate


def _stop_using_pool() -> None:
    # GNU OpenMP kills a forked child that enters the pool.
    global _forked
    _forked = True
    _taken.value = 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop_using_pool)
