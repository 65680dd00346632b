"""Where the process's resident memory is, and which Python objects it holds."""

import collections
import ctypes
import gc
import inspect
import itertools
import platform
import sys
from pathlib import Path

import psutil

_MB = 10**6
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


class _MallocInfo(ctypes.Structure):
    _names = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = [(name, ctypes.c_size_t) for name in _names.split()]


def memory_parts() -> dict[str, float]:
    """Megabytes and counts. The first three add up to the resident memory. Empty without glibc 2.33."""
    if not hasattr(_GLIBC, "mallinfo2"):
        return {}
    _GLIBC.mallinfo2.restype = _MallocInfo
    heap = _GLIBC.mallinfo2()
    files, code, other, libraries = 0, 0, 0, set()
    for area in psutil.Process().memory_maps(grouped=False):
        is_file = area.path.startswith("/")
        if is_file:
            files += area.rss
        elif "x" in area.perms:
            code += area.rss
        else:
            other += area.rss
        if is_file and "x" in area.perms:
            libraries.add(Path(area.path).name)
    return {
        "mapped files, MB": files / _MB,
        "code compiled at run time, MB": code / _MB,
        "heaps and stacks, MB": other / _MB,
        "malloc: in use, MB": (heap.uordblks + heap.hblkhd) / _MB,
        "malloc: free, resident or not, MB": heap.fordblks / _MB,
        "Python's small blocks": sys.getallocatedblocks(),
        "Python's frozen objects": gc.get_freeze_count(),
        "libraries": len(libraries),
        "modules": len(sys.modules),
        "Numba's signatures": len(signatures()),
    }


def count_types() -> collections.Counter[str]:
    """The objects that the garbage collector tracks, but for the frozen ones."""
    # In one call, as in app/garbage.py: no other thread may run while the list of objects exists.
    kinds = list(map(type, itertools.chain.from_iterable(map(gc.get_objects, [None]))))
    counts = collections.Counter(kinds)
    return collections.Counter({f"{kind.__module__}.{kind.__qualname__}": n for kind, n in counts.items()})


def signatures() -> set[str]:
    """Those that Numba has compiled or loaded. A kernel is a module's global, or in the closure of one."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("echolume.cpu.")]
    found = [value for module in modules for value in vars(module).values()]
    found += [cell.cell_contents for it in found if inspect.isfunction(it) for cell in it.__closure__ or ()]
    kernels = [it for it in found if hasattr(type(it), "signatures")]
    return {f"{it.__module__}.{it.__name__}{kinds}" for it in kernels for kinds in list(it.overloads)}
