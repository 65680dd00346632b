"""The entry point."""

import logging
import sys
import warnings
from typing import Annotated

import typer

from echolume import __version__
from echolume.cli.despeckle import despeckle
from echolume.cli.doctor import doctor
from echolume.cli.reconstruct import reconstruct
from echolume.cli.smooth import smooth
from echolume.cli.terminal import BAD_INPUT, tell
from echolume.cli.unfold import unfold
from echolume.cli.window import window
from echolume.errors import EcholumeError

_COMMANDS = {
    "open": window,
    "despeckle": despeckle,
    "smooth": smooth,
    "unfold": unfold,
    "reconstruct": reconstruct,
    "doctor": doctor,
}
_OWN_FLAGS = ("--help", "-h", "--version")

# A traceback's local variables could hold patient details, so Typer's own is off.
application = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _command in _COMMANDS.items():
    application.command(_name)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"echolume {__version__}")
        raise typer.Exit


@application.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Take the speckle out of ultrasound, smooth volumes, unfold gamma spectra and recover sparse signals.

    `echolume FILE` is short for `echolume open FILE`. Research software, not a medical device.
    """


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or arguments[0] not in (*_COMMANDS, *_OWN_FLAGS):
        arguments = ["open", *arguments]
    # These libraries quote a file's contents when they grumble, and errors reach the user by other means.
    warnings.filterwarnings("ignore", module="pydicom")
    for library in ("pydicom", "tifffile", "imagecodecs"):
        logging.getLogger(library).disabled = True
    try:
        application(arguments, prog_name="echolume")
    except EcholumeError as error:
        tell(str(error))
        sys.exit(BAD_INPUT)
