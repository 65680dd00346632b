"""Importing CuPy so that its cache of machine code cannot stop a job. Without it, kernels stay in memory."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from echolume.folders import check_writable


def import_cupy() -> ModuleType:
    folder = Path(os.environ.get("CUPY_CACHE_DIR", os.path.expanduser("~/.cupy/kernel_cache")))  # noqa: PTH111
    try:
        # CuPy's own attempt uses `tempfile`, which on Windows would never return from a forbidden folder.
        folder.mkdir(parents=True, exist_ok=True)
        check_writable(folder)
    except OSError:
        os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
        os.environ["CUPY_CACHE_DIR"] = sys.prefix  # Unused, but the import fails unless it can exist.
    import cupy

    # CuPy's own kernels go through this too, and it has no setting for a disk that fills.
    compiler = cupy.cuda.compiler
    compiler._compile_module_with_cache = _retried_in_memory(compiler._compile_module_with_cache)
    return cupy


def _retried_in_memory(compile_module: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compile_module)
    def compile_or_retry(*arguments: Any, **options: Any) -> Any:
        try:
            return compile_module(*arguments, **options)
        except OSError:
            os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
            return compile_module(*arguments, **options)

    return compile_or_retry
