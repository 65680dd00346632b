"""`echolume [FILE]`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from echolume.backends import resolve_backend
from echolume.cli.options import Backend
from echolume.errors import BackendError, InputError


def screen_problem() -> str:
    """Qt aborts the process where there is no screen, so ask first."""
    hints = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, hints)):
        return "there is no screen (DISPLAY is not set)"
    return ""


def window(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A still, a cine or a folder of frames.")
    ] = None,
    backend: Backend = "auto",
) -> None:
    """Open the window, on FILE or on the simulated scanner."""
    if file is not None and not file.exists():
        raise InputError(f"{file}: No such file or directory")
    if backend != "auto":
        resolve_backend(backend)
    if problem := screen_problem():
        raise BackendError(f"the window cannot open: {problem}; `echolume despeckle` needs none")
    from echolume.app.launch import run_window

    raise typer.Exit(run_window(file, backend))
