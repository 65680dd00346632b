"""Numba's compiler, arranged to do each piece of work once.

Numba optimises every function and generates its machine code, and does both again in each caller, up the
whole chain of calls. Here a called function stays LLVM code until the kernel that Python calls is complete.
Numba also works out the same call's type many times over. Here it is remembered.
"""

import contextlib
import gc
from collections.abc import Iterator
from types import SimpleNamespace

from llvmlite import binding, ir
from numba import types
from numba.core import config, errors, transforms, typed_passes, untyped_passes
from numba.core.base import BaseContext
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompilerBase, DefaultPassBuilder
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.errors import TypingError
from numba.core.postproc import PostProcessor, VariableLifetime
from numba.core.pythonapi import PythonAPI
from numba.core.targetconfig import ConfigStack
from numba.core.typing import Context, Signature

from echolume.cpu.lowering import KernelLowering, unpack_argument

# Kernels have no closures, comprehensions or `with` blocks, and no array expression that is worth fusing.
_UNUSED_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    typed_passes.NopythonRewrites,
)

_usual_pipelines = Compiler.define_pipelines
_usual_call_type = types.Function.get_call_type
_usual_post_processing = PostProcessor.run
_usual_size = BaseContext.get_abi_sizeof
_sizes: dict[str, int] = {}
_call_types: dict[object, tuple[Signature, object] | str] = {}


class _Library(JITCodeLibrary):
    _shared_module: binding.ModuleRef

    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        """Only move variables into registers. Without that, the later passes miss some loops."""
        passes = binding.create_new_module_pass_manager()
        if hasattr(passes, "add_sroa_pass"):
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
            passes.run(module, self._codegen._pass_builder())
        else:  # Older versions of llvmlite lack it.
            super()._optimize_functions(module)

    def add_ir_module(self, module: ir.Module) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # It unpacks Python's arguments: long, and soon run.
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _get_module_for_linking(self) -> binding.ModuleRef:
        """Numba would change a copy. Here the original has no other use left."""
        self._ensure_finalized()
        if self._shared_module is None:
            self._shared_module = self._final_module
            for function in self._shared_module.functions:
                if not function.is_declaration and function.linkage == binding.Linkage.external:
                    function.linkage = "linkonce_odr"
        return self._shared_module


class _CalledLibrary(_Library):
    """Code that is only ever linked into its callers."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _choose_library(compiler: CompilerBase) -> None:
    state = compiler.state
    kind = _CalledLibrary if state.flags.no_cpython_wrapper else _Library
    state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
    state.library.enable_object_caching()


class KernelCompiler(CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        _choose_library(self)
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (KernelLowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
            if step not in _UNUSED_PASSES
        ]
        pipeline.finalize()
        return [pipeline]


def _library_pipelines(compiler: Compiler) -> list[PassManager]:
    """For what Numba itself has written in Python, such as `min` and `np.zeros`."""
    flags = compiler.state.flags
    if compiler.state.library is None and flags.no_cpython_wrapper:
        flags.no_cfunc_wrapper = True
        _choose_library(compiler)
    return _usual_pipelines(compiler)


def _remembered_call_type(
    function: types.Function,
    context: Context,
    arguments: tuple[types.Type, ...],
    keywords: dict[str, types.Type],
) -> Signature:
    # What Numba compiles for a call inherits these options from the caller.
    flags = ConfigStack.top_or_none()
    options = flags and (
        flags.nrt,
        flags.forceinline,
        frozenset(flags.fastmath.flags if flags.fastmath else ()),
    )
    key = function, tuple(arguments), tuple(dict(keywords).items()), options
    if key not in _call_types:
        try:
            signature = _usual_call_type(function, context, arguments, keywords)
            _call_types[key] = signature, function.get_impl_key(signature)
        except TypingError as error:
            _call_types[key] = str(error)
    found = _call_types[key]
    if isinstance(found, str):
        raise TypingError(found)
    signature, function._impl_keys[found[0].args] = found
    return signature


def _remembered_size(context: BaseContext, kind: ir.Type) -> int:
    """Numba asks for each variable's, and LLVM parses a module to answer."""
    if str(kind) not in _sizes:
        _sizes[str(kind)] = _usual_size(context, kind)
    return _sizes[str(kind)]


def _post_process(processor: PostProcessor, emit_dels: bool = False, extend_lifetimes: bool = False) -> None:
    """Numba traces the variables' lifetimes after many passes. Only releasing references needs them."""
    function = processor.func_ir
    flags = ConfigStack.top_or_none()
    if function.is_generator or not flags or (emit_dels and flags.nrt):
        _usual_post_processing(processor, emit_dels, extend_lifetimes)
    else:
        function.blocks = transforms.canonicalize_cfg(function.blocks)
        function.variable_lifetime = VariableLifetime(function.blocks)  # It works on demand.


def _leave_for_full_collection() -> None:
    """Make all objects old, without looking at them. A command ends before it would collect them."""
    if gc.isenabled() and not gc.get_freeze_count():  # Otherwise the program has its own plan.
        gc.freeze()
        gc.unfreeze()


@contextlib.contextmanager
def compiling_kernels() -> Iterator[None]:
    """Numba's lock keeps other compilations out of this block, so they never meet these changes."""
    with global_compiler_lock, contextlib.ExitStack() as undo:
        undo.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(0)  # The compiler makes millions of objects, and few of them are garbage yet.
        undo.callback(_leave_for_full_collection)
        for owner, name, replacement in (
            (Compiler, "define_pipelines", _library_pipelines),
            (types.Function, "get_call_type", _remembered_call_type),
            (PythonAPI, "to_native_value", unpack_argument),
            (PostProcessor, "run", _post_process),
            (BaseContext, "get_abi_sizeof", _remembered_size),
            # It sets up the terminal for each of the thousands of errors that Numba raises and catches.
            (errors, "ColorShell", contextlib.nullcontext),
            (config, "DISABLE_JIT", 0),  # Users set it to debug their own code. Kernels cannot run as Python.
        ):
            undo.callback(setattr, owner, name, getattr(owner, name, None))
            setattr(owner, name, replacement)
        yield
