"""Keeping kernels' machine code on disk. Trouble here costs a compilation, and nothing else.

Numba's own cache checks only the file of the kernel itself, not of what it calls. It also lists signatures in
an index, which can name another signature's code after two processes have written at once.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import secrets
import sys
import types
from collections.abc import Iterator
from pathlib import Path

import llvmlite
import numba
from numba.core import caching, serialize
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from echolume import compiling
from echolume.folders import check_writable, data_folder

_IMPORT = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


@functools.cache
def _read(module: types.ModuleType) -> tuple[str, list[str]]:
    """A module's digest and imports. It is read once, since an upgrade may replace it while it runs."""
    source = Path(module.__file__ or "").read_text("utf-8", errors="replace")
    imports = []
    for parent, listed in _IMPORT.findall(source):
        for name in re.findall(r"[\w.]+", listed):
            imports += [parent, f"{parent}.{name}"] if parent else [name]
    # A module without kernels may have been replaced already. Its constants tell.
    constants = (value for name, value in vars(module).items() if name.isupper())
    return _digest((source, [value for value in constants if isinstance(value, int | float)])), imports


@functools.cache
def _stamp(start: types.ModuleType) -> bytes:
    """A digest of a module, and of all that it imports from its package, directly or not."""
    package = start.__name__.partition(".")[0]
    digests: dict[str, str] = {}
    waiting = [start.__name__]
    while waiting:
        name = waiting.pop()
        module = sys.modules.get(name) if name.partition(".")[0] == package else None
        # A package's own file imports much that no kernel uses.
        if module and name not in digests and not hasattr(module, "__path__"):
            digests[name], imports = _read(module)
            waiting += imports
    return _digest((sorted(digests.items()), numba.__version__, llvmlite.__version__)).encode()


class KernelCache(caching.NullCache):
    """A file for each signature. Make it as the kernel is imported, while its source is still the same."""

    def __init__(self, function: types.FunctionType) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        module = sys.modules[function.__module__]
        self._stamp = _stamp(module)
        self._source_folder = Path(module.__file__ or "").absolute().parent

    def _folders(self) -> Iterator[Path]:
        installation = _digest(str(self._source_folder))[:16]
        if numba.config.CACHE_DIR:
            yield Path(numba.config.CACHE_DIR, f"echolume-{installation}")
            return
        yield self._source_folder / "__pycache__"
        yield Path(user_cache_dir("numba", appauthor=False), f"echolume-{installation}")
        yield data_folder() / "kernels" / installation

    def _files(self, arguments: tuple[numba.types.Type, ...], processor: object) -> Iterator[Path]:
        variant = _digest((arguments, processor, sys.implementation.cache_tag))[:16]
        return (folder / f"{self._name}-{variant}.nbc" for folder in self._folders())

    def load_overload(self, arguments: tuple[numba.types.Type, ...], context: BaseContext) -> object:
        rtsys.initialize(context)  # Numba's `refresh` would also import all that only compiling needs.
        for path in self._files(arguments, context.codegen().magic_tuple()):
            with contextlib.suppress(Exception):  # Unpickling can raise anything.
                if content := self._content(path):
                    stored_arguments, fields, code = pickle.loads(content)
                    if stored_arguments == arguments and fields == _field_names(arguments):
                        return CompileResult._rebuild(context, *code)
        return None

    def save_overload(self, arguments: tuple[numba.types.Type, ...], result: CompileResult) -> None:
        if result.library.has_dynamic_globals:  # It holds addresses in this process.
            return
        content = serialize.dumps((arguments, _field_names(arguments), result._reduce()))
        for path in self._files(arguments, result.codegen.magic_tuple()):
            partial = path.with_suffix(f".{secrets.token_hex(4)}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with compiling.storing():
                    partial.write_bytes(self._check(content) + b"\n" + content)
                    partial.replace(path)
                return
            except OSError:
                with contextlib.suppress(OSError):
                    partial.unlink()

    def awaits_code(self) -> bool:
        """Tell whether it holds no code for any signature, and could store some."""
        with contextlib.suppress(OSError):
            if any(
                self._content(path)
                for folder in self._folders()
                for path in folder.glob(f"{self._name}-*.nbc")
            ):
                return False
        for folder in self._folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                check_writable(folder)
                return True
        return False

    def _content(self, path: Path) -> bytes | None:
        check, _, content = path.read_bytes().partition(b"\n")
        return content if check == self._check(content) else None

    def _check(self, content: bytes) -> bytes:
        """Differs if the source has changed, or the file is damaged."""
        return hashlib.sha256(self._stamp + content).hexdigest().encode()


def _field_names(kinds: tuple[numba.types.Type, ...]) -> list[object]:
    """A named tuple's fields are compiled as positions, and its class may come from any module."""
    tuples = (kind for kind in kinds if isinstance(kind, numba.types.BaseTuple))
    return [(getattr(kind, "fields", ()), _field_names(kind.types)) for kind in tuples]
