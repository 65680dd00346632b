"""Saving and batches from Python."""

import contextlib
import json
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from echolume.backends import get_backend
from echolume.batch.export import JobControl, Saved, export
from echolume.batch.plan import names_a_folder, plan_batch
from echolume.batch.recipe import Recipe
from echolume.batch.runner import Batch, Outcome, Progress
from echolume.batch.summary import write_contact_sheet
from echolume.deidentification.blanking import Box, checked_box
from echolume.deidentification.key import Key, load_key
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.clips.writing import read_record
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.signatures import recognise
from echolume.formats.staging import remove_abandoned_staging
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings
from echolume.speckle.settings_file import load_settings, settings_from_json

PathLike = str | os.PathLike[str]
Boxes = Iterable[Box] | Mapping[Path | None, Sequence[Box]]


def despeckle_file(
    source: PathLike | Clip,
    output: PathLike,
    *,
    preset: str | SpeckleSettings = DEFAULT_PRESET,
    frame: int | None = None,
    crop: bool = False,
    backend: str = "auto",
    progress: Callable[[int, int], object] | None = None,
    deidentify: bool = False,
    key: PathLike | Key | None = None,
    compress: bool = True,
    **settings: object,
) -> Saved:
    """Filter a still or a clip into a file, which is written atomically. It de-identifies only if asked.

    Parameters
    ----------
    source : path-like or Clip
        Whatever `read_clip` opens, or a clip or a slice of one, which is left open.
    output : path-like
        Its extension decides the format: .dcm, .mp4, .tif, .png or .npy; or .igs.mha, .igs.nrrd or
        .seq.nrrd, which keep the poses. A clip as PNG is numbered files.
    preset, backend, **settings
        As for `Despeckler`.
    frame : int, optional
        Write only this frame, counted from 0. It has the pixels that it has in the whole result.
    crop : bool
        Keep only the box around the scan region.
    progress : callable, optional
        Gets the number of frames written, and their total.
    deidentify : bool
        Remove the patient's details and burned-in text, as `deidentify` does. A key implies it.
    key : path-like or Key, optional
        As for `deidentify`.
    compress : bool
        Compress DICOM, TIFF and sequences without loss.

    Returns
    -------
    Saved
        `.paths`, and `.notices` on anything that could not be carried over, such as malformed DICOM elements.
    """
    target = _path(output)
    recipe = replace(
        _recipe(preset, backend, crop, settings), key=choose_key(deidentify, key), compress=compress
    )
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
    deidentify: bool = False,
    key: PathLike | Key | None = None,
    compress: bool = True,
    **settings: object,
) -> list[Outcome]:
    """Filter files and folders into a folder, as `echolume despeckle` does. It de-identifies only if asked.

    Parameters
    ----------
    format : str, optional
        "dicom", "mp4", "tiff", "png", "npy", "mha" or "nrrd". By default, DICOM stays DICOM, uncalibrated
        8-bit stills are PNG, and the rest TIFF.
    folders : str
        "files" filters every file on its own. "clip" takes the stills in each folder as one clip.
    resume : bool
        Skip outputs that are complete, and were made from the same input and settings.
    progress : callable, optional
        Gets an input's path, its frames written and their total, on a worker thread.
    deidentify : bool
        Remove the patient's details and burned-in text, as `deidentify` does. A key implies it.
    key : path-like or Key, optional
        As for `deidentify`.
    compress : bool
        Compress DICOM, TIFF and sequences without loss.

    Returns
    -------
    list of Outcome
        One for each input, in order, with `.source`, `.state` ("written", "skipped" or "failed"), `.paths`,
        `.notices` and `.error`. A bad file raises nothing.
    """
    folder = f"{_path(output)}{os.sep}"
    recipe = _recipe(preset, backend, crop, settings)
    recipe = replace(recipe, key=choose_key(deidentify, key, folder, resume=resume), compress=compress)
    plan = plan_batch(_paths(inputs), folder, format, folders, key=recipe.key)
    return _run(Batch(plan, recipe, resume=resume, progress=progress), _path(output))


def deidentify(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    key: PathLike | Key | None = None,
    boxes: Boxes = (),
    format: str | None = None,
    folders: str = "files",
    resume: bool = False,
    compress: bool = True,
    progress: Progress | None = None,
) -> list[Outcome]:
    """Write de-identified, unfiltered copies and a contact sheet, as `echolume deidentify` does.

    Nothing guarantees that all burned-in text is found: look at the contact sheet before sharing.

    Parameters
    ----------
    inputs : path-like, or several
        Files, folders and DICOMDIRs.
    key : path-like or Key, optional
        A key file, which is made if it is missing. With one key, a patient has the same pseudonym, UIDs and
        date shift in every run. Without one, this run matches no other.
    boxes : (left, top, right, bottom) tuples
        More to blank in every input, in pixels, inclusive. A mapping gives them for each input's path.
    format, folders, resume, compress, progress
        As for `despeckle_files`.

    Returns
    -------
    list of Outcome
        As for `despeckle_files`. An input whose scan cannot be found has failed, and is not written.
    """
    batch = deidentify_batch(
        inputs,
        output,
        key,
        boxes,
        format=format,
        folders=folders,
        resume=resume,
        compress=compress,
        progress=progress,
    )
    return _run(batch, _path(output))


def deidentify_batch(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    key: PathLike | Key | None = None,
    boxes: Boxes = (),
    *,
    format: str | None = None,
    folders: str = "files",
    resume: bool = False,
    compress: bool = True,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> Batch:
    """Plan what `deidentify` does, for a caller that runs the batch and writes the contact sheet itself."""
    folder = f"{_path(output)}{os.sep}"
    by_source: Mapping[Path | None, Sequence[Box]] = (
        boxes if isinstance(boxes, Mapping) else {None: list(boxes)}
    )
    for listed in by_source.values():
        for box in listed:  # Refused at once, rather than for every input.
            checked_box(box)
    chosen = choose_key(True, key, folder, resume=resume)
    settings = SpeckleSettings.from_preset(DEFAULT_PRESET)
    recipe = Recipe(settings, "cpu", filtered=False, key=chosen, boxes=by_source, compress=compress)
    plan = plan_batch(_paths(inputs), folder, format, folders, key=chosen)
    return Batch(plan, recipe, resume, progress, cancel or threading.Event())


def choose_key(
    deidentify: bool, key: PathLike | Key | None, output: PathLike | None = None, *, resume: bool = False
) -> Key | None:
    """Return the key for a run, or None if it does not de-identify. A key file must lie outside `output`."""
    if isinstance(key, Key):
        return key
    if key is not None:
        return load_key(key, output if output is not None and names_a_folder(output) else None)
    if deidentify and resume:
        raise InputError(
            "resuming needs the key file of the first run; without one, every run has other names"
        )
    return Key.random() if deidentify else None


def _run(batch: Batch, folder: Path) -> list[Outcome]:
    outcomes = list(batch.run())
    if batch.recipe.key:
        write_contact_sheet(outcomes, folder)
    return outcomes


def _paths(inputs: PathLike | Iterable[PathLike]) -> list[Path]:
    if isinstance(inputs, str) or not isinstance(inputs, Iterable):
        inputs = [inputs]
    return list(map(_path, inputs))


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
