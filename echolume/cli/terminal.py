"""What every command says, and how."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from echolume.error_messages import is_foreseen
from echolume.formats.file_errors import printable

FAULT, BAD_INPUT = 1, 2


def tell(message: str) -> None:
    # One write, so that the lines of several ranks do not mix.
    sys.stderr.write(f"echolume: {printable(message)}\n")


def status_for(error: BaseException) -> int:
    return BAD_INPUT if is_foreseen(error) else FAULT


def progress_bars(wanted: bool) -> Progress:
    """They show on a terminal only, and leave nothing behind."""
    console = Console(stderr=True)
    shown = wanted and console.is_terminal
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        # Even when it is disabled, it would end with an empty line.
        console=console if shown else Console(quiet=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not shown,
    )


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
