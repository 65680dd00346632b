"""What the parts with a thread of their own have in common."""

import threading
from collections.abc import Callable
from typing import Self


class Worker:
    """Leaving a `with` stops it and waits for it."""

    def __init__(self, job: str, run: Callable[[], None]) -> None:
        self._thread = threading.Thread(target=run, name=f"echolume-{job}", daemon=True)

    def stop(self) -> None:
        """This must not block."""
        raise NotImplementedError

    def join(self, timeout: float | None = None) -> bool:
        """Wait for a stopped worker's thread, and tell whether it has ended."""
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.join()
