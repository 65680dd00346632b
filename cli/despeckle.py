"""`echolume despeckle`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from echolume.cli.options import Backend, with_flags_for
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.writing import OUTPUT_SUFFIXES, output_paths, write_frames
from echolume.speckle.despeckler import Despeckler
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings, preset_names


@with_flags_for(SpeckleSettings)
def despeckle(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Stills, cines or folders of frames.")
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A .png or .tif file, or a folder. A clip becomes one TIFF, or numbered PNGs.",
        ),
    ],
    file_format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="NAME",
            help="png or tiff, for files in a folder. By default, 8-bit stills are PNG and the rest TIFF.",
        ),
    ] = None,
    preset: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {', '.join(preset_names())}.")
    ] = DEFAULT_PRESET,
    backend: Backend = "auto",
    **changes: Any,
) -> None:
    """Filter files and write them as PNG or TIFF."""
    despeckler = Despeckler(
        preset, backend=backend, **{name: value for name, value in changes.items() if value is not None}
    )
    settings, outputs, failures = despeckler.settings, _Outputs(inputs, output, file_format), 0
    for path in inputs:
        try:
            with read_clip(path) as clip:
                target = outputs.claim(path, clip)
                despeckler.settings = settings.changed(value_range=settings.value_range or clip.value_range)
                written = _filter_clip(despeckler, clip, target)
        except InputError as error:
            print(f"echolume: {error}", file=sys.stderr)
            failures += 1
        else:
            print(written[0] if len(written) == 1 else f"{written[0]} to {written[-1].name}")
    if failures:
        raise typer.Exit(2)


def _filter_clip(despeckler: Despeckler, clip: Clip, target: Path) -> list[Path]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        frames = progress.track(clip, len(clip), description=escape(clip.name))
        return write_frames(despeckler.stream(frames), target, clip)


class _Outputs:
    """Names each input's output, and keeps it off the inputs and the other outputs."""

    def __init__(self, inputs: list[Path], name: str, file_format: str | None) -> None:
        if file_format not in (None, "png", "tif", "tiff"):
            raise InputError(f"--format must be png or tiff, not {file_format!r}")
        output = self._output = Path(name)
        self._format = file_format
        self._is_folder = name.endswith(("/", os.sep)) or not output.suffix or os.path.isdir(output)  # noqa: PTH112
        if not self._is_folder and output.suffix.lower() not in OUTPUT_SUFFIXES:
            raise InputError(f"{output}: the output must end in .png, .tif or .tiff, or be a folder")
        if not self._is_folder and file_format and file_format[:3] != output.suffix[1:4].lower():
            raise InputError(f"{output}: its extension does not match --format {file_format}")
        if not self._is_folder and len(inputs) > 1:
            raise InputError(f"{output}: several inputs need a folder as their output")
        self._inputs = {_identity(path) for path in inputs} - {None}
        self._claimed: set[str] = set()

    def claim(self, source: Path, clip: Clip) -> Path:
        target = self._output
        if self._is_folder:
            kind = self._format or ("png" if len(clip) == 1 and clip.dtype == "uint8" else "tif")
            # The last number of a file that is named by a UID is no extension.
            stem = clip.name if source.is_dir() or source.suffix[1:].isdigit() else source.stem
            target = target / f"{stem}.{kind[:3]}"
        if _identity(target.parent) in self._inputs and target.parent.is_dir():
            raise InputError(
                f"{target}: it would land among the frames of an input folder; choose another output"
            )
        paths = output_paths(target, clip)
        for path in paths:
            if _identity(path) in self._inputs:
                raise InputError(f"{path}: it is an input, and is never written over; choose another output")
            if path.name.casefold() in self._claimed:
                raise InputError(f"{source}: another input of the same name has been written to {path}")
        self._claimed.update(path.name.casefold() for path in paths)
        return target


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name, link and spelling of a file; None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
