"""Saving and batches from Python."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from echolume.backends import get_backend
from echolume.batch.export import JobControl, Saved, export
from echolume.batch.plan import plan_batch
from echolume.batch.recipe import Recipe
from echolume.batch.runner import Batch, Outcome, Progress
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.clips.writing import read_record
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.signatures import recognise
from echolume.formats.staging import remove_abandoned_staging
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings
from echolume.speckle.settings_file import load_settings, settings_from_json

PathLike = str | os.PathLike[str]


def despeckle_file(
    source: PathLike | Clip,
    output: PathLike,
    *,
    preset: str | SpeckleSettings = DEFAULT_PRESET,
    frame: int | None = None,
    crop: bool = False,
    backend: str = "auto",
    progress: Callable[[int, int], object] | None = None,
    **settings: object,
) -> Saved:
    """Filter a still or a clip into a file, which is written atomically. This does not de-identify.

    Parameters
    ----------
    source : path-like or Clip
        Whatever `read_clip` opens, or a clip, which is left open.
    output : path-like
        Its extension decides the format: .dcm, .mp4, .tif, .png or .npy. A clip as PNG is numbered files.
    preset, backend, **settings
        As for `Despeckler`.
    frame : int, optional
        Write only this frame, counted from 0. It has the pixels that it has in the whole result.
    crop : bool
        Keep only the box around the scan region.
    progress : callable, optional
        Gets the number of frames written, and their total.

    Returns
    -------
    Saved
        `.paths`, and `.notices` on anything that could not be carried over, such as malformed DICOM elements.
    """
    recipe = _recipe(preset, backend, crop, settings)
    target = _path(output)
    remove_abandoned_staging(target.parent)
    with contextlib.nullcontext(source) if isinstance(source, Clip) else read_clip(source) as clip:
        return export(clip, target, recipe, JobControl(progress) if progress else JobControl(), frame=frame)


def despeckle_files(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    preset: str | SpeckleSettings = DEFAULT_PRESET,
    format: str | None = None,
    crop: bool = False,
    folders: str = "files",
    resume: bool = False,
    backend: str = "auto",
    progress: Progress | None = None,
    **settings: object,
) -> list[Outcome]:
    """Filter files and folders into a folder, as `echolume despeckle` does. This does not de-identify.

    Parameters
    ----------
    format : str, optional
        "dicom", "mp4", "tiff", "png" or "npy". By default, DICOM stays DICOM, uncalibrated 8-bit stills
        are PNG, and the rest TIFF.
    folders : str
        "files" filters every file on its own. "clip" takes the stills in each folder as one clip.
    resume : bool
        Skip outputs that are complete, and were made from the same input and settings.
    progress : callable, optional
        Gets an input's path, its frames written and their total, on a worker thread.

    Returns
    -------
    list of Outcome
        One for each input, in order, with `.source`, `.state` ("written", "skipped" or "failed"), `.paths`,
        `.notices` and `.error`. A bad file raises nothing.
    """
    recipe = _recipe(preset, backend, crop, settings)
    if isinstance(inputs, str) or not isinstance(inputs, Iterable):
        inputs = [inputs]
    plan = plan_batch(list(map(_path, inputs)), f"{_path(output)}{os.sep}", format, folders)
    return list(Batch(plan, recipe, resume=resume, progress=progress).run())


def recorded_settings(path: PathLike) -> SpeckleSettings:
    """Return the settings with which an output was made, in any format, or those in a settings file."""
    path = _path(path)
    with errors_prefixed(str(path)):
        is_picture = path.is_file() and recognise(path) is not None
    if not is_picture:
        return load_settings(path)
    record = read_record(path)
    with errors_prefixed(str(path)):
        if record is None or record.settings is None:
            raise InputError("it records no settings; of numbered PNG files, only the first does")
        return settings_from_json(json.dumps(record.settings))


def _recipe(preset: str | SpeckleSettings, backend: str, crop: bool, changes: dict[str, object]) -> Recipe:
    settings = SpeckleSettings.from_preset(preset, **changes)
    get_backend(backend)  # Only a check. The recipe keeps "auto", so that it can fall back to the CPU.
    return Recipe(settings, backend, bool(crop))


def _path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a path is needed, not {type(path).__name__}")
    return Path(path)
