"""`echolume despeckle`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from echolume.backends import get_backend
from echolume.batch.api import choose_key, recorded_settings
from echolume.batch.export import identities
from echolume.batch.plan import Job, Plan, plan_batch, split_jobs
from echolume.batch.recipe import Recipe
from echolume.batch.runner import Batch
from echolume.cli.batches import (
    Compress,
    FileFormat,
    KeyFile,
    Resume,
    agree_or_exit,
    report_ignored,
    run_batch,
)
from echolume.cli.options import Backend, file_option, option, with_flags_for
from echolume.errors import InputError
from echolume.ranks import Ranks
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings, preset_names
from echolume.speckle.settings_file import save_settings

_OUTPUT_HELP = (
    "A .dcm, .mp4, .tif, .png, .npy, .igs.mha or .seq.nrrd file, or a folder. MP4 is lossy; a clip as PNG is "
    "numbered files; only the last two keep a tracked clip's poses."
)
_FRAMES_HELP = "Write only these frames, counted from 1 as in the window: 7, 10-50, or 10- to the end."
_DEIDENTIFY_HELP = "Remove the patient's details and burned-in text, as `deidentify` does. --key implies it."
_PRESET_HELP = f"One of {', '.join(preset_names())}."
_FOLDERS_HELP = (
    "files: every file on its own, in a mirror of the tree. "
    "clip: the stills in each folder are one clip, as they are when the output is one file."
)


@with_flags_for(SpeckleSettings, "Changes to the preset", show_defaults=False)
def despeckle(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Stills, cines or folders.")],
    output: Annotated[str, option("PATH", _OUTPUT_HELP, "--output", "-o")],
    file_format: FileFormat = None,
    crop: Annotated[bool, option("", "Keep only the box around the scan region.", "--crop")] = False,
    frames: Annotated[str | None, option("FIRST-LAST", _FRAMES_HELP)] = None,
    folders: Annotated[str, option("RULE", _FOLDERS_HELP)] = "files",
    resume: Resume = False,
    compress: Compress = True,
    deidentify: Annotated[bool, option("", _DEIDENTIFY_HELP, "--deidentify")] = False,
    key: KeyFile = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help=_PRESET_HELP, show_default=DEFAULT_PRESET)
    ] = None,
    settings_file: Annotated[
        Path | None, file_option("--settings", "In place of a preset: a settings file, or an earlier output.")
    ] = None,
    settings_copy: Annotated[
        Path | None, file_option("--save-settings", "Write the settings, flags included, as JSON.")
    ] = None,
    backend: Backend = "auto",
    **changes: object,
) -> None:
    """Filter files and folders into DICOM, MP4, TIFF, PNG, .npy or tracked sequences.

    Export does not de-identify unless you ask: DICOM keeps the patient's details, and text in the picture
    stays.

    Under mpiexec, the ranks share the files.
    """
    ranks = Ranks()
    # Between frames the filter's threads would spin, on the cores that decode and write.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")

    def prepare() -> tuple[Recipe, Plan, list[list[Job]]]:
        if preset and settings_file:
            raise InputError("give either --settings or --preset, not both; flags can change either")
        start = recorded_settings(settings_file) if settings_file else preset or DEFAULT_PRESET
        flags = {name: value for name, value in changes.items() if value is not None}
        settings = SpeckleSettings.from_preset(start, **flags)
        get_backend(backend)
        wanted = None if frames is None else _frame_range(frames)
        chosen = choose_key(deidentify, key, output, resume=resume)
        plan = plan_batch(inputs, output, file_format, folders, key=chosen)
        if settings_copy:
            _save_settings(settings, settings_copy, plan, key)
        report_ignored(plan)
        recipe = Recipe(settings, backend, crop, key=chosen, compress=compress, frames=wanted)
        return recipe, plan, split_jobs(plan.jobs, ranks.size)

    recipe, plan, jobs = agree_or_exit(ranks, prepare)
    batch = Batch(plan, recipe, resume)
    can_resume = key is not None or not deidentify
    raise typer.Exit(run_batch(batch, jobs[ranks.rank], Path(output), ranks, can_resume=can_resume))


def _frame_range(text: str) -> slice:
    if match := re.fullmatch(r"\s*(\d{1,9})\s*(?:([-–])\s*(\d{0,9}))?\s*", text):
        first = int(match[1])
        last = int(match[3]) if match[3] else None if match[2] else first
        if first >= 1 and (last is None or last >= first):
            return slice(first - 1, last)
    raise InputError(f"--frames must be as in 7, 10-50 or 10-, counted from 1, not {text!r}")


def _save_settings(settings: SpeckleSettings, path: Path, plan: Plan, key: Path | None) -> None:
    inputs = [job.source for job in plan.jobs] + ([key] if key else [])
    if path.suffix.lower() != ".json" or identities([path]) & identities(inputs):
        raise InputError(f"{path}: the settings need a .json file that is not an input")
    save_settings(settings, path)
