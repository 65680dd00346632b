"""`echolume [FILE]` and `echolume igtl://HOST:PORT`."""

import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from echolume.app.tab_list import TABS
from echolume.backends import get_backend
from echolume.cli.options import Backend, option
from echolume.errors import BackendError, InputError
from echolume.live.address import SCHEME, Address

_FILE_HELP = "A clip, a volume, a spectrum, arrays, a folder, or a scanner as igtl://HOST:PORT."


def screen_problem() -> str:
    """Return why no window can open, or "". Without a screen, Qt would abort the process."""
    variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, variables)):
        return "there is no screen (DISPLAY is not set)"
    return ""


def _parse_source(text: str) -> Path | Address:
    if text.lower().startswith(SCHEME):
        return Address.parse(text)
    if not Path(text).exists():
        raise InputError(f"{text}: No such file or directory")
    return Path(text)


def window(
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help=_FILE_HELP)] = None,
    tab: Annotated[str | None, option("NAME", f"One of {', '.join(TABS)}. By default, FILE decides.")] = None,
    backend: Backend = "auto",
) -> None:
    """Open the window, on FILE or on the simulated scanner."""
    source = None if file is None else _parse_source(file)
    if tab is not None and tab not in TABS:
        raise InputError(f"--tab must be one of {', '.join(TABS)}, not {tab!r}")
    if backend != "auto":
        get_backend(backend)
    if problem := screen_problem():
        raise BackendError(f"the window cannot open: {problem}; `echolume despeckle` needs none")
    gc.disable()  # Importing makes little garbage, and the window then collects it in its own way.
    from echolume.app.launch import run_window

    raise typer.Exit(run_window(source, backend, tab))
