"""The `echolume` command's entry point."""

import glob
import logging
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from echolume import __version__
from echolume.cli.bmode import bmode
from echolume.cli.deidentify import deidentify
from echolume.cli.despeckle import despeckle
from echolume.cli.doctor import doctor
from echolume.cli.index import index
from echolume.cli.pacs import PACS_COMMANDS, PACS_HELP
from echolume.cli.reconstruct import reconstruct
from echolume.cli.segment import segment
from echolume.cli.smooth import smooth
from echolume.cli.streams import tolerant_streams
from echolume.cli.sweep import sweep
from echolume.cli.terminal import exit_status, print_message
from echolume.cli.unfold import unfold
from echolume.cli.window import window
from echolume.error_messages import explain

_COMMANDS: dict[str, Callable[..., None]] = {
    "open": window,
    "despeckle": despeckle,
    "index": index,
    "deidentify": deidentify,
    "bmode": bmode,
    "sweep": sweep,
    "smooth": smooth,
    "segment": segment,
    "unfold": unfold,
    "reconstruct": reconstruct,
    "doctor": doctor,
}
_OWN_FLAGS = ("--help", "-h", "--version")


class _BareHelpFlag:
    """Gives --help an empty metavar, without which some versions of Typer show its type."""

    def get_help_option(self, context: object) -> Any:
        option = super().get_help_option(context)  # type: ignore[misc]
        option.metavar = ""
        return option


class _Command(_BareHelpFlag, TyperCommand):
    pass


class _Group(_BareHelpFlag, TyperGroup):
    pass


# A traceback's local variables could hold patient details, so Typer's own is off.
application = typer.Typer(
    cls=_Group,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _command in _COMMANDS.items():
    application.command(_name, cls=_Command)(_command)
_pacs = typer.Typer(cls=_Group, help=PACS_HELP)
for _name, _command in PACS_COMMANDS.items():
    _pacs.command(_name, cls=_Command)(_command)
application.add_typer(_pacs, name="pacs")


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


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if sys.platform == "win32":
        arguments = [name for argument in arguments for name in _expand_wildcards(argument)]
    if not arguments or arguments[0] not in (*_COMMANDS, "pacs", *_OWN_FLAGS):
        arguments = ["open", *arguments]
    # These libraries' warnings quote a file's contents, and errors reach the user by other means.
    readers = r"echolume\.formats|numpy|nibabel|tifffile"
    warnings.filterwarnings("ignore", category=RuntimeWarning, module=readers)
    warnings.filterwarnings("ignore", module=r"pydicom|PIL|scipy\.io")
    for library in ("pydicom", "tifffile", "imagecodecs"):
        logging.getLogger(library).disabled = True
    with tolerant_streams():
        try:
            application(arguments, prog_name="echolume")
        except Exception as error:
            print_message(explain(error))
            sys.exit(exit_status(error))
