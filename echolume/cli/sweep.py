"""`echolume sweep`."""

import functools
import os
import threading
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from echolume.backends import get_backend
from echolume.batch.api import recorded_settings
from echolume.cli.options import Backend, file_option, option, settings_from, with_flags_for
from echolume.cli.terminal import cancel_on_signal, print_message, progress_bars
from echolume.errors import Cancelled, InputError
from echolume.formats.file_errors import printable
from echolume.formats.plus.config import read_config
from echolume.formats.volume import VolumeHeader
from echolume.formats.volumes.writing import check_output, write_volume
from echolume.freehand.api import build, opened, plan_named
from echolume.freehand.settings import SweepSettings
from echolume.gpu_memory_errors import with_cpu_fallback
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings, preset_names

_FILTER = "Despeckling the frames first"
_CONFIG_HELP = "A PLUS configuration: the probe's calibration, the grid, and the pixels to use."
_PRESET_HELP = f"One of {', '.join(preset_names())}. It implies --despeckle."
_SETTINGS_HELP = "In place of a preset: a settings file, or a despeckled output."


@with_flags_for(SweepSettings, "The volume")
def sweep(
    sequence: Annotated[Path, typer.Argument(metavar="SEQUENCE", help="A tracked sequence, or any clip.")],
    output: Annotated[
        Path, option("PATH", "A .mha, .nrrd, .nii, .nii.gz, .mrc, .tif or .npy file.", "--output", "-o")
    ],
    config: Annotated[Path | None, file_option("--config", _CONFIG_HELP)] = None,
    despeckle: Annotated[
        bool, option("", f"Filter each frame with the {DEFAULT_PRESET} preset.", "--despeckle", panel=_FILTER)
    ] = False,
    preset: Annotated[str | None, option("NAME", _PRESET_HELP, panel=_FILTER)] = None,
    settings_file: Annotated[Path | None, option("FILE", _SETTINGS_HELP, "--settings", panel=_FILTER)] = None,
    backend: Backend = "auto",
    **flags: object,
) -> None:
    """Make a volume from a sweep: place each frame by its pose, average overlaps, and fill holes.

    Frames that are not tracked need --length.
    """
    # Between frames the kernels' threads would spin, on the core that decodes.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    settings = settings_from(SweepSettings, flags)
    filtering = _filter_settings(despeckle, preset, settings_file)
    get_backend(backend)
    plus = read_config(config) if config else None
    stop = threading.Event()
    with opened(sequence, plus) as clip:
        plan = plan_named(clip, settings, plus)
        inputs = (*clip.files, *filter(None, (config, settings_file)))
        planned = VolumeHeader(
            name="", shape=plan.grid.shape, dtype=np.dtype(np.uint8), path=clip.path, files=inputs
        )
        check_output(output, planned)
        with cancel_on_signal(stop) as caught, progress_bars(True) as bars:
            task = bars.add_task(printable(sequence.name), total=None)

            def progress(done: int, total: int) -> None:
                if stop.is_set():
                    raise Cancelled("it was cancelled, and nothing was written")
                bars.update(task, completed=done, total=total)

            work = functools.partial(build, clip, plan, plus, despeckle=filtering, progress=progress)
            try:
                volume = with_cpu_fallback(lambda device: work(backend=device), backend, print_message)
                print_message(*(f"{sequence}: {notice}" for notice in volume.notices))
                notices = write_volume(output, volume, record=volume.header.record, progress=progress)
            except Cancelled as stopped:
                print_message(str(stopped))
                raise typer.Exit(128 + max(caught, default=0)) from None
    print_message(*(f"{output}: {notice}" for notice in notices))
    print(printable(str(output)))


def _filter_settings(
    despeckle: bool, preset: str | None, settings_file: Path | None
) -> SpeckleSettings | None:
    if preset and settings_file:
        raise InputError("give either --settings or --preset, not both")
    if settings_file:
        return recorded_settings(settings_file)
    return SpeckleSettings.from_preset(preset or DEFAULT_PRESET) if despeckle or preset else None
