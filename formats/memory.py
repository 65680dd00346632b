"""Refusing work that would not fit, before any memory is taken."""

from echolume.errors import InputError

_SMALL = 1 << 24


def describe_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"


def free_memory() -> int:
    import psutil

    return psutil.virtual_memory().available


def check_fits(needed: int, what: str, *, free: int | None = None, where: str = "memory") -> None:
    """`what` begins the message. Without `free`, the host's memory is meant."""
    if free is None:
        if needed < _SMALL:
            return
        free = free_memory()
    if needed > free:
        raise InputError(
            f"{what} needs {describe_bytes(needed)} of {where}, and {describe_bytes(free)} is free"
        )
