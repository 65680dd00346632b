"""Running one stage of the work ahead of the next."""

import collections
import contextlib
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

Frames = Generator[np.ndarray, None, None]


@contextlib.contextmanager
def ahead(frames: Frames, name: str, depth: int) -> Iterator[Frames]:
    """Produce frames on another thread, at most `depth` ahead of the consumer.

    An error is raised in place of the frame that failed. Leaving the block joins the thread.
    """
    with ThreadPoolExecutor(1, f"echolume-{name}") as thread:
        pending = collections.deque(thread.submit(next, frames, None) for _ in range(depth))

        def in_order() -> Frames:
            while (frame := pending.popleft().result()) is not None:
                pending.append(thread.submit(next, frames, None))
                yield frame

        try:
            yield in_order()
        finally:
            for future in pending:
                future.cancel()
            thread.submit(frames.close)
