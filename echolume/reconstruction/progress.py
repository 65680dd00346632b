"""Progress callbacks for work that has several stages."""

from echolume.sparse.engine import Progress


def no_progress(done: int, total: int) -> None:
    """Ignore a progress report."""


def stage_progress(progress: Progress, start: float, share: float) -> Progress:
    """Return a callback that reports one stage as a `share` of the whole, from `start` on."""
    return lambda done, total: progress(round(10_000 * (start + share * done / total)), 10_000)
