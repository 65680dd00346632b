"""Progress through work that has several stages."""

from echolume.sparse.engine import Progress


def silent(done: int, total: int) -> None:
    """For callers who want no progress."""


def stage(progress: Progress, start: float, share: float) -> Progress:
    """Report one stage as a `share` of the whole, from `start` on."""
    return lambda done, total: progress(round(10_000 * (start + share * done / total)), 10_000)
