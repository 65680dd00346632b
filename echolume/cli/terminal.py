"""What every command says, and how."""

import sys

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
