"""The thread and the mailbox from which players, streams and the pipeline are built."""

import threading
from collections.abc import Callable
from typing import Self


class Worker:
    """An object with a thread of its own. Leaving a `with` block stops and joins it."""

    def __init__(self, job: str, run: Callable[[], None]) -> None:
        self._thread = threading.Thread(target=run, name=f"echolume-{job}", daemon=True)

    def stop(self) -> None:
        """Ask the thread to end, without blocking."""
        raise NotImplementedError

    def join(self, timeout: float | None = None) -> bool:
        """Wait for a stopped worker's thread, and return whether it has ended."""
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.join()
