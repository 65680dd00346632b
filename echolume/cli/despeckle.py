"""`echolume despeckle`."""

import collections
import contextlib
import os
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from echolume.backends import get_backend
from echolume.batch.api import recorded_settings
from echolume.batch.export import identities
from echolume.batch.plan import Job, Plan, plan_batch, split_jobs
from echolume.batch.recipe import Recipe
from echolume.batch.runner import Batch, Outcome
from echolume.cli.options import Backend, file_option, option, with_flags_for
from echolume.cli.terminal import BAD_INPUT, cancel_on_signal, exit_status, print_message, progress_bars
from echolume.errors import InputError
from echolume.formats.clips.writing import FORMATS
from echolume.formats.file_errors import printable
from echolume.ranks import Ranks
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings, preset_names
from echolume.speckle.settings_file import save_settings


def _report_ignored(paths: list[Path]) -> None:
    names = ", ".join(map(str, paths[:_MAX_NAMES_LISTED]))
    if len(paths) > _MAX_NAMES_LISTED:
        names += f" and {len(paths) - _MAX_NAMES_LISTED} more"
    if names:
        print_message(f"ignored files that are not pictures: {names}")


class _Report:
    """A batch's progress. Outputs are listed on standard output, and all else goes to standard error."""

    def __init__(self, files: int, *, bars: bool) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        self.bars = progress_bars(bars)
        self._files = self.bars.add_task("Files", total=files, visible=files > 1)
        self._frames = self.bars.add_task("", visible=False)

    def show_frames(self, source: Path, done: int, total: int) -> None:
        if done == 1:
            self.bars.reset(self._frames, description=printable(source.name), visible=total > 1)
        self.bars.update(self._frames, completed=done, total=total)

    def show_outcome(self, outcome: Outcome) -> None:
        self.counts[outcome.state] += 1
        self.bars.advance(self._files)
        for notice in outcome.notices:
            print_message(f"{outcome.source}: {notice}")
        if outcome.error:
            print_message(outcome.error)
            return
        first, *others = outcome.paths
        names = f"{first} to {others[-1].name}" if others else str(first)
        remark = " (skipped: done already)" if outcome.state == "skipped" else ""
        sys.stdout.write(f"{printable(names)}{remark}\n")
        sys.stdout.flush()


_MAX_NAMES_LISTED = 3
_OUTPUT_HELP = (
    "A .dcm, .mp4, .tif, .png or .npy file, or a folder. MP4 is lossy; a clip as PNG is numbered files."
)
_FORMAT_HELP = (
    f"For files in a folder: {', '.join(FORMATS)}. "
    "By default, DICOM stays DICOM, uncalibrated 8-bit stills are PNG, and the rest TIFF."
)
_PRESET_HELP = f"One of {', '.join(preset_names())}."
_FOLDERS_HELP = (
    "files: every file on its own, in a mirror of the tree. "
    "clip: the stills in each folder are one clip, as they are when the output is one file."
)


@with_flags_for(SpeckleSettings, "Changes to the preset", show_defaults=False)
def despeckle(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Stills, cines or folders.")],
    output: Annotated[str, option("PATH", _OUTPUT_HELP, "--output", "-o")],
    file_format: Annotated[str | None, option("NAME", _FORMAT_HELP, "--format")] = None,
    crop: Annotated[bool, option("", "Keep only the box around the scan region.", "--crop")] = False,
    folders: Annotated[str, option("RULE", _FOLDERS_HELP)] = "files",
    resume: Annotated[
        bool, option("", "Skip outputs that are whole and made from the same input and settings.", "--resume")
    ] = False,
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
    """Filter files and folders into DICOM, MP4, TIFF, PNG or .npy.

    Export does not de-identify: DICOM keeps the patient's details, and text in the picture stays.

    Under mpiexec, the ranks share the files.
    """
    ranks = Ranks()
    # Between frames the filter's threads would spin, on the cores that decode and write.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")

    def prepare() -> tuple[SpeckleSettings, Plan, list[list[Job]]]:
        if preset and settings_file:
            raise InputError("give either --settings or --preset, not both; flags can change either")
        start = recorded_settings(settings_file) if settings_file else preset or DEFAULT_PRESET
        flags = {name: value for name, value in changes.items() if value is not None}
        settings = SpeckleSettings.from_preset(start, **flags)
        plan = plan_batch(inputs, output, file_format, folders)
        get_backend(backend)
        if settings_copy:
            _save_settings(settings, settings_copy, plan)
        _report_ignored(plan.ignored)
        return settings, plan, split_jobs(plan.jobs, ranks.size)

    try:
        settings, plan, jobs = ranks.agree(prepare)
    except Exception as error:
        if ranks.rank == 0:
            raise
        raise typer.Exit(exit_status(error)) from None
    raise typer.Exit(_run(plan, jobs[ranks.rank], Recipe(settings, backend, crop), resume, ranks))


def _save_settings(settings: SpeckleSettings, path: Path, plan: Plan) -> None:
    if path.suffix.lower() != ".json" or identities([path]) & identities(job.source for job in plan.jobs):
        raise InputError(f"{path}: the settings need a .json file that is not an input")
    save_settings(settings, path)


def _run(plan: Plan, jobs: list[Job], recipe: Recipe, resume: bool, ranks: Ranks) -> int:
    """Do this rank's share. Every rank returns the same status, so that any launcher reports it."""
    cancel = threading.Event()
    report = _Report(len(jobs), bars=ranks.size == 1)
    with cancel_on_signal(cancel) as caught:
        try:
            batch = Batch(plan, recipe, resume=resume, progress=report.show_frames, cancel=cancel)
            with report.bars, contextlib.closing(batch.run(jobs)) as outcomes:
                for outcome in outcomes:
                    report.show_outcome(outcome)
        finally:  # The others wait for this rank, whatever has happened to it.
            per_rank = ranks.gather((report.counts, caught))
    remaining = len(plan.jobs) - sum(counts.total() for counts, _ in per_rank)
    signals = [number for _, numbers in per_rank for number in numbers]
    if remaining and signals:
        if ranks.rank == 0:
            print_message(
                f"stopped with {remaining} of {len(plan.jobs)} to do; run it again with --resume to go on"
            )
        return 128 + signals[0]
    return BAD_INPUT if remaining or any(counts["failed"] for counts, _ in per_rank) else 0
