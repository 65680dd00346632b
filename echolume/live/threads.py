"""The thread and the mailbox from which players, streams and the pipeline are built."""

import threading
from collections.abc import Callable
from typing import Generic, Self, TypeVar

Item = TypeVar("Item")


class ThreadOwner:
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


class Mailbox(Generic[Item]):
    """A thread-safe slot for one item. A new item replaces one that was not taken."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._item: Item | None = None
        self.closed = False

    def put(self, item: Item) -> Item | None:
        """Store an item, and return the one that it replaced."""
        with self._changed:
            displaced, self._item = self._item, item
            self._changed.notify()
        return displaced

    def take(self, *, wait: bool = False, timeout: float | None = None) -> Item | None:
        """Remove and return the item. With `wait`, None means that the mailbox closed or time ran out."""
        with self._changed:
            if wait:
                self._changed.wait_for(lambda: self._item is not None or self.closed, timeout)
            item, self._item = self._item, None
        return item

    def close(self) -> None:
        """Wake all waiting threads, and let none wait again."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()
