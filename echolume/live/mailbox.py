"""A box for one item, in which the newest wins."""

import threading
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Mailbox(Generic[Item]):
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._item: Item | None = None
        self.closed = False

    def put(self, item: Item) -> Item | None:
        """Leave an item, and return the one that it displaced."""
        with self._changed:
            displaced, self._item = self._item, item
            self._changed.notify()
        return displaced

    def take(self, *, wait: bool = False, timeout: float | None = None) -> Item | None:
        """Empty the box. With `wait`, None means that it was closed, or that time ran out."""
        with self._changed:
            if wait:
                self._changed.wait_for(lambda: self._item is not None or self.closed, timeout)
            item, self._item = self._item, None
        return item

    def close(self) -> None:
        """Wake every waiter, for good."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()
