"""Numba's cache of machine code, made unable to stop a job. Trouble with it costs only a compilation."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numba.core import caching

from echolume.folders import check_writable


def _ensure_cache_path(locator: Any) -> None:
    """Numba's own test uses `tempfile`, which on Windows would never return under Program Files."""
    folder = Path(locator.get_cache_path())
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder)


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = tuple(
        type(locator.__name__, (locator,), {"ensure_cache_path": _ensure_cache_path})
        for locator in caching.CompileResultCacheImpl._locator_classes
    )


class KernelCache(caching.FunctionCache):
    """Making one raises `RuntimeError` if no folder is writable."""

    _impl_class = _Storage

    @contextlib.contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        """Numba loads and saves inside this."""
        try:
            yield
        except Exception:  # A full disk, or whatever unpickling a damaged file raises.
            # The index is written first, so it may now name a file that holds an older kernel's code.
            with contextlib.suppress(OSError):
                Path(self._cache_file._index_path).unlink()
