"""Refusing work that would not fit, before any memory is taken."""

from echolume.errors import GpuMemoryError, InputError

_SMALL = 1 << 24


def describe_bytes(count: float) -> str:
    for unit in ("kB", "MB", "GB", "TB"):  # noqa: B007
        count /= 1000
        if count < 999.5:
            break
    return f"{count:.1f} {unit}" if count < 99.95 else f"{count:,.0f} {unit}"


def free_memory() -> int:
    import psutil

    free = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):  # Shared machines often have `ulimit -v` set.
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free = min(free, max(cap - process.memory_info().vms, 0))
    return free


def check_fits(needed: int, what: str, *, free: int | None = None, where: str = "memory") -> None:
    """Raise if `needed` bytes exceed `free`, by default the host's memory. `what` begins the message."""
    if free is None:
        if needed < _SMALL:
            return
        free = free_memory()
    if needed > free:
        kind = GpuMemoryError if "GPU" in where else InputError
        raise kind(f"{what} needs {describe_bytes(needed)} of {where}, and {describe_bytes(free)} is free")
