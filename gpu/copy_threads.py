"""Copying host arrays on several threads, because one core is far slower than the bus.

Starting a thread takes longer than copying a frame, so the threads are shared by the process and never end.
They sleep when idle, and make no CUDA calls.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from queue import SimpleQueue

import numpy as np

_MOST_HELPERS = min(os.cpu_count() or 1, 8) - 1


class _Piece:
    """Whichever thread comes first copies it. Any other waits for that one."""

    def __init__(self, target: np.ndarray, source: np.ndarray) -> None:
        self._arrays: tuple[np.ndarray, np.ndarray] | None = target, source
        self._lock = threading.Lock()

    def copy(self) -> None:
        with self._lock:
            if self._arrays:
                target, source = self._arrays
                target[...] = source
                self._arrays = None

    def cancel(self) -> None:
        with self._lock:
            self._arrays = None


_inboxes: list[SimpleQueue[Iterator[_Piece]]] = []
_starting = threading.Lock()


def copy_pieces(pairs: Sequence[tuple[np.ndarray, np.ndarray]], copied: Callable[[int], object]) -> None:
    """Copy each (target, source), and call `copied` with its index: in order, and on this thread.

    This thread copies whatever no helper has begun, so it never waits for one that is asleep or busy.
    """
    pieces = [_Piece(*pair) for pair in pairs]
    helpers = min(len(pieces) - 1, _MOST_HELPERS)
    if len(_inboxes) < helpers:
        _start_helpers(helpers)
    shared = iter(pieces[1:])
    try:
        for inbox in _inboxes[:helpers]:
            inbox.put(shared)
        for index, piece in enumerate(pieces):
            piece.copy()
            copied(index)
    except BaseException:
        for piece in pieces:  # The targets may be put to another use.
            piece.cancel()
        raise


def _start_helpers(count: int) -> None:
    with _starting, contextlib.suppress(RuntimeError):  # The system may refuse another thread.
        while len(_inboxes) < count:
            inbox: SimpleQueue[Iterator[_Piece]] = SimpleQueue()
            threading.Thread(target=_help, args=(inbox,), name="copier", daemon=True).start()
            _inboxes.append(inbox)


def _help(inbox: SimpleQueue[Iterator[_Piece]]) -> None:
    np.seterr(all="ignore")
    while True:
        with contextlib.suppress(Exception):  # The caller then copies that piece, and gets the error itself.
            for piece in inbox.get():
                piece.copy()
