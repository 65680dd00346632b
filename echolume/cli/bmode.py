"""`echolume bmode`."""

import os
import threading
from pathlib import Path
from typing import Annotated, Any

import typer

from echolume.batch.bmode import bmode_file
from echolume.cli.batches import Compress
from echolume.cli.options import Backend, file_option, option, with_flags_for
from echolume.cli.terminal import cancel_on_signal, print_message, progress_bars
from echolume.errors import Cancelled, InputError
from echolume.formats.file_errors import printable
from echolume.formats.lines.geometry import SCANS, GeometryNeeded
from echolume.formats.lines.raw_lines import KINDS
from echolume.scanlines.settings import BmodeSettings

_LINES_HELP = "A PLUS sequence, an ITK image, a Clarius raw file, .mat, .npy or .npz."
_OUTPUT_HELP = "A .dcm, .tif, .mha, .nrrd, .png, .mp4 or .npy file. The last three keep no scale."
_CONFIG_HELP = "A PLUS configuration. It gives the geometry, the picture's grid and the compression."
_VARIABLE_HELP = "The array to read from .mat or .npz; or rf, iq or env from a Clarius package."
_KIND_HELP = f"What the values are: {', '.join(KINDS)}. By default, the header or the values decide."
_AXES_HELP = "The array's axes in order, as in samples,lines,frames. By default, the values decide."
_WHITE_HELP = "The envelope that is white at a gain of 0. Give several clips the same, to compare them."
_LINES = "Reading the lines"
_GEOMETRY = "Geometry, in place of the file's"


def _length(text: str) -> object:
    return option("MM", text, panel=_GEOMETRY)


@with_flags_for(BmodeSettings)
def bmode(
    lines: Annotated[Path, typer.Argument(metavar="LINES", help=_LINES_HELP)],
    output: Annotated[Path, option("FILE", _OUTPUT_HELP, "--output", "-o")],
    config: Annotated[Path | None, file_option("--config", _CONFIG_HELP)] = None,
    variable: Annotated[str | None, option("NAME", _VARIABLE_HELP, panel=_LINES)] = None,
    kind: Annotated[str | None, option("NAME", _KIND_HELP, panel=_LINES)] = None,
    axes: Annotated[str | None, option("NAMES", _AXES_HELP, panel=_LINES)] = None,
    scan: Annotated[
        str | None,
        option("NAME", f"{', '.join(SCANS)}. By default, the other flags decide.", panel=_GEOMETRY),
    ] = None,
    depth: Annotated[float | None, _length("From the probe's face to the end of the lines.")] = None,
    sample_spacing: Annotated[float | None, _length("From sample to sample, in place of the depth.")] = None,
    sampling_rate: Annotated[float | None, option("MHZ", "In place of the depth.", panel=_GEOMETRY)] = None,
    sound_speed: Annotated[float | None, option("M/S", "By default 1540.", panel=_GEOMETRY)] = None,
    start_depth: Annotated[float | None, _length("From the face to the first sample. By default 0.")] = None,
    delay: Annotated[
        float | None, option("US", "Microseconds from the pulse to the first sample.", panel=_GEOMETRY)
    ] = None,
    width: Annotated[float | None, _length("Of all the lines, along the probe's face.")] = None,
    pitch: Annotated[float | None, _length("From line to line, in place of the width.")] = None,
    radius: Annotated[float | None, _length("Of a convex probe's face.")] = None,
    angle: Annotated[
        float | None, option("DEGREES", "From a fan's first line to its last.", panel=_GEOMETRY)
    ] = None,
    tilt: Annotated[
        float | None, option("DEGREES", "From straight down to the middle of a fan.", panel=_GEOMETRY)
    ] = None,
    white: Annotated[float | None, option("X", _WHITE_HELP, panel="Settings")] = None,
    compress: Compress = True,
    backend: Backend = "auto",
    **flags: object,
) -> None:
    """Turn RF, IQ or pre-scan lines into a calibrated clip.

    Where the file does not say, give the depth and the shape of the scan.

    Linear needs --width; convex --radius and --angle; a sector --angle.
    """
    geometry = {
        "scan": scan,
        "depth": depth,
        "sample_spacing": sample_spacing,
        "sampling_rate": sampling_rate,
        "sound_speed": sound_speed,
        "start_depth": start_depth,
        "delay": delay,
        "width": width,
        "pitch": pitch,
        "radius": radius,
        "angle": angle,
        "tilt": tilt,
    }
    # Between frames the kernels' threads would spin, on the core that writes.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    stop = threading.Event()
    with cancel_on_signal(stop) as caught, progress_bars(True) as bars:
        task = bars.add_task(printable(lines.name), total=None)
        try:
            saved = bmode_file(
                lines,
                output,
                config=config,
                geometry=geometry,
                variable=variable,
                kind=kind,
                axes=axes,
                white=white,
                backend=backend,
                progress=lambda done, total: bars.update(task, completed=done, total=total),
                cancel=stop,
                compress=compress,
                **given,
            )
        except Cancelled:
            print_message("it was cancelled, and nothing was written")
            raise typer.Exit(128 + max(caught, default=0)) from None
        except GeometryNeeded as needed:
            raise InputError(f"{lines}: {_ask_for(needed.missing, has_config=bool(config))}") from None
    print_message(*(f"{lines}: {notice}" for notice in saved.notices))
    first, *others = saved.paths
    print(printable(f"{first} to {others[-1].name}" if others else str(first)))


def _ask_for(missing: tuple[tuple[str, ...], ...], *, has_config: bool) -> str:
    parts = []
    for group in missing:
        if {"width", "angle"} <= set(group):
            parts.append("--width (linear), --radius and --angle (convex) or --angle (sector)")
        else:
            parts.append(" or ".join(f"--{name.replace('_', '-')}" for name in group))
    wanted = "; and ".join(parts)
    if has_config:
        return f"neither it nor the configuration says where its lines lie; give {wanted}"
    return f"it does not say where its lines lie; give {wanted}; or PLUS's XML as --config"
