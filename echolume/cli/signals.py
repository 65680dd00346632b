"""Stopping long work in good order."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def signals_setting(cancel: threading.Event) -> Iterator[list[int]]:
    """Ctrl+C or SIGTERM stops the work at its next step, and a second one at once. Give those that came."""
    caught: list[int] = []

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        caught.append(number)
        cancel.set()

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield caught
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
