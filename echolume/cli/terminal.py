"""What the commands share on the terminal: messages, exit statuses, progress bars and Ctrl+C."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterable, Iterator

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

from echolume import compiling
from echolume.error_messages import is_foreseen
from echolume.formats.file_errors import printable

INTERNAL_ERROR = 1
BAD_INPUT = 2


def print_message(*messages: str) -> None:
    """Print each message on standard error, in one write so that the lines of several ranks do not mix."""
    for message in messages:
        sys.stderr.write(f"echolume: {printable(message)}\n")


def exit_status(error: BaseException) -> int:
    return BAD_INPUT if is_foreseen(error) else INTERNAL_ERROR


class _Bars(Progress):
    def get_renderables(self) -> Iterable[RenderableType]:
        yield from super().get_renderables()
        if compiling.notice_is_due():
            yield Text(compiling.NOTICE)


def progress_bars(wanted: bool) -> Progress:
    """Return progress bars that show only on a terminal, and are erased at the end.

    A line below them says when the work waits for a compiler.
    """
    console = Console(stderr=True)
    shown = wanted and console.is_terminal
    return _Bars(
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
def cancel_on_signal(cancel: threading.Event) -> Iterator[list[int]]:
    """Set `cancel` on Ctrl+C or SIGTERM, and yield the signals caught. A repeated one ends the process."""
    caught: list[int] = []

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        caught.append(number)
        cancel.set()

    old_handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with compiling.cancelled_when(cancel.is_set):
            yield caught
    finally:
        for number, handler in old_handlers.items():
            signal.signal(number, handler)
