"""Ending a command, or the window, without waiting for a compiler."""

import atexit
import contextlib
import gc
import signal
import sys
import threading
from collections.abc import Iterator

from echolume import compiling


@contextlib.contextmanager
def prompt_exit(is_process: bool) -> Iterator[None]:
    """Let Ctrl+C end a wait for a compiler, and `SystemExit` end the process although one still runs.

    Without `is_process`, another program has called the command, and keeps its signals and its exit.
    """
    if not is_process:
        yield
        return
    atexit.register(gc.freeze)  # Or Python would search the libraries' objects for garbage as it ends.
    interrupted = threading.Event()

    def interrupt(*_: object) -> None:
        interrupted.set()  # For the command's other threads, which the exception does not reach.
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        with compiling.cancelled_when(interrupted.is_set):
            yield
    except SystemExit as leaving:
        # A rank that left without MPI's own ending would make the launcher kill the others.
        if isinstance(leaving.code, int) and "mpi4py.MPI" not in sys.modules:
            compiling.exit_if_compiling(leaving.code)
        raise
