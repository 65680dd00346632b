"""Sharing long work among Python's threads, which leaves Numba's pool to others."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from echolume import compiling
from echolume.cpu.compile import thread_count


def run_shares(share: Callable[..., None], arguments: tuple[object, ...], most: int) -> None:
    """Call `share(*arguments, workers, worker)` for each of up to `most` workers."""
    workers = max(min(thread_count(), most), 1)
    work = functools.partial(share, *arguments, workers)
    if workers == 1:
        work(0)
        return
    with ThreadPoolExecutor(workers, "echolume-share", compiling.inherit_cancellation()) as pool:
        list(pool.map(work, range(workers)))
