"""The `echolume` command's entry point."""

import difflib
import glob
import logging
import os
import pkgutil
import sys
import warnings
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer

from echolume import __version__
from echolume.cli.help import Command, Group
from echolume.cli.interrupts import prompt_exit
from echolume.cli.streams import tolerant_streams
from echolume.cli.terminal import BAD_INPUT, exit_status, print_message
from echolume.error_messages import explain
from echolume.errors import InputError

# As module:function. A command's module is imported when it is run, or when the help lists it.
_COMMANDS = {
    "open": "echolume.cli.window:window",
    "despeckle": "echolume.cli.despeckle:despeckle",
    "index": "echolume.cli.index:index",
    "deidentify": "echolume.cli.deidentify:deidentify",
    "bmode": "echolume.cli.bmode:bmode",
    "sweep": "echolume.cli.sweep:sweep",
    "smooth": "echolume.cli.smooth:smooth",
    "segment": "echolume.cli.segment:segment",
    "unfold": "echolume.cli.unfold:unfold",
    "reconstruct": "echolume.cli.reconstruct:reconstruct",
    "doctor": "echolume.cli.doctor:doctor",
}
_NAMES = (*_COMMANDS, "pacs")
_OWN_FLAGS = ("--help", "-h", "--version")


def _make_command(name: str) -> object:
    holder = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    if name == "pacs":
        from echolume.cli.pacs import PACS_COMMANDS, PACS_HELP

        pacs = typer.Typer(cls=Group, help=PACS_HELP)
        for word, function in PACS_COMMANDS.items():
            pacs.command(word, cls=Command)(function)
        holder.add_typer(pacs, name=name)
    else:
        holder.command(name, cls=Command)(pkgutil.resolve_name(_COMMANDS[name]))
    return typer.main.get_group(holder).commands[name]


class _LazyCommands(Mapping[str, object]):
    def __getitem__(self, name: str) -> object:
        return _make_command(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)


class _MainGroup(Group):
    def __init__(self, **options: Any) -> None:
        options["commands"] = _LazyCommands()
        super().__init__(**options)

    def list_commands(self, context: object) -> list[str]:
        return list(_NAMES)


# A traceback's local variables could hold patient details, so Typer's own is off.
application = typer.Typer(
    cls=_MainGroup,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"echolume {__version__}")
        raise typer.Exit


@application.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", metavar="", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Take the speckle out of ultrasound, smooth volumes, unfold gamma spectra and recover sparse signals.

    `echolume FILE` is short for `echolume open FILE`. Research software, not a medical device.
    """


def _expand_wildcards(argument: str) -> list[str]:
    """Expand * and ?, which Windows' shells leave to the program. Brackets are literal, as in its names."""
    if "*" not in argument and "?" not in argument:
        return [argument]
    return sorted(glob.glob(argument.replace("[", "[[]"))) or [argument]  # noqa: PTH207


def _with_command(arguments: list[str]) -> list[str]:
    """Put `open` first if no command is, unless the first word is a mistyped one."""
    first = arguments[0] if arguments else ""
    if first in (*_NAMES, *_OWN_FLAGS):
        return arguments
    meant = difflib.get_close_matches(first, _NAMES, 1, 0.75) if first.isalpha() else []
    if meant and not os.path.lexists(first):
        raise InputError(f"{first}: there is no such command or file; did you mean {meant[0]}?")
    return ["open", *arguments]


def _run(arguments: list[str]) -> int:
    """Return the exit status."""
    try:
        return application(_with_command(arguments), prog_name="echolume", standalone_mode=False) or 0
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer has no public class for its errors of usage.
            print_message(explain(error))
            return exit_status(error)
        command = getattr(getattr(error, "ctx", None), "command_path", "echolume")
        print_message(f"{error.format_message().rstrip('.')}; see `{command} --help`")
        return BAD_INPUT


def main(arguments: list[str] | None = None) -> None:
    is_process = arguments is None
    arguments = sys.argv[1:] if arguments is None else arguments
    if sys.platform == "win32":
        arguments = [name for argument in arguments for name in _expand_wildcards(argument)]
    # These libraries' warnings quote a file's contents, and errors reach the user by other means.
    readers = r"echolume\.formats|numpy|nibabel|tifffile"
    warnings.filterwarnings("ignore", category=RuntimeWarning, module=readers)
    warnings.filterwarnings("ignore", module=r"pydicom|PIL|scipy\.io")
    for library in ("pydicom", "tifffile", "imagecodecs"):
        logging.getLogger(library).disabled = True
    with prompt_exit(is_process), tolerant_streams():
        sys.exit(_run(arguments))
