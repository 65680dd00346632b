"""`echolume despeckle`."""

import collections
import contextlib
import os
import sys
import threading
from pathlib import Path
from typing import Annotated, Any, Self

import typer

from echolume.backends import get_backend
from echolume.batch.api import recorded_settings
from echolume.batch.export import identities
from echolume.batch.plan import Job, Plan, plan_batch
from echolume.batch.recipe import Recipe
from echolume.batch.runner import Batch, Outcome
from echolume.batch.shares import shares
from echolume.cli.options import Backend, with_flags_for
from echolume.cli.terminal import BAD_INPUT, progress_bars, signals_setting, status_for, tell
from echolume.errors import InputError
from echolume.formats.clips.writing import FORMATS
from echolume.formats.file_errors import printable
from echolume.ranks import Ranks
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings, preset_names
from echolume.speckle.settings_file import save_settings

_NAMES_LISTED = 3


def tell_passed_over(paths: list[Path]) -> None:
    if paths:
        more = f" and {len(paths) - _NAMES_LISTED} more" if len(paths) > _NAMES_LISTED else ""
        tell(f"passed over what is no picture: {', '.join(map(str, paths[:_NAMES_LISTED]))}{more}")


class Report:
    """Outputs are named on standard output, and all else on standard error. Bars need a terminal."""

    def __init__(self, files: int, *, bars: bool) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        self._bars = progress_bars(bars)
        self._files = self._bars.add_task("Files", total=files, visible=files > 1)
        self._frames = self._bars.add_task("", visible=False)

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    def show_frames(self, source: Path, done: int, total: int) -> None:
        if done == 1:
            self._bars.reset(self._frames, description=printable(source.name), visible=total > 1)
        self._bars.update(self._frames, completed=done, total=total)

    def show_outcome(self, outcome: Outcome) -> None:
        self.counts[outcome.state] += 1
        self._bars.advance(self._files)
        for notice in outcome.notices:
            tell(f"{outcome.source}: {notice}")
        if outcome.error:
            tell(outcome.error)
            return
        first, *others = outcome.paths
        names = f"{first} to {others[-1].name}" if others else str(first)
        sys.stdout.write(f"{printable(names)}{' (skipped: done already)' * (outcome.state == 'skipped')}\n")
        sys.stdout.flush()


@with_flags_for(SpeckleSettings, "Changes to the preset", show_defaults=False)
def despeckle(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Stills, cines or folders.")],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A .dcm, .mp4, .tif, .png or .npy file, or a folder. MP4 is lossy; "
            "a clip as PNG is numbered files.",
        ),
    ],
    file_format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="NAME",
            help=f"For files in a folder: {', '.join(FORMATS)}. "
            "By default, DICOM stays DICOM, uncalibrated 8-bit stills are PNG, and the rest TIFF.",
        ),
    ] = None,
    crop: Annotated[
        bool, typer.Option("--crop", metavar="", help="Keep only the box around the scan region.")
    ] = False,
    folders: Annotated[
        str,
        typer.Option(
            metavar="RULE",
            help="files: every file on its own, in a mirror of the tree. clip: the stills in each folder are "
            "one clip, as they are when the output is one file.",
        ),
    ] = "files",
    resume: Annotated[
        bool,
        typer.Option(
            "--resume",
            metavar="",
            help="Skip outputs that are whole and made from the same input and settings.",
        ),
    ] = False,
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help=f"One of {', '.join(preset_names())}.", show_default=DEFAULT_PRESET
        ),
    ] = None,
    settings_file: Annotated[
        Path | None,
        typer.Option(
            "--settings", metavar="FILE", help="In place of a preset: a settings file, or an earlier output."
        ),
    ] = None,
    settings_copy: Annotated[
        Path | None,
        typer.Option("--save-settings", metavar="FILE", help="Write the settings, flags included, as JSON."),
    ] = None,
    backend: Backend = "auto",
    **changes: Any,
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
            raise InputError(
                "--settings and --preset each give all the settings; use one, and flags to change it"
            )
        start = recorded_settings(settings_file) if settings_file else preset or DEFAULT_PRESET
        flags = {name: value for name, value in changes.items() if value is not None}
        settings = SpeckleSettings.from_preset(start, **flags)
        plan = plan_batch(inputs, output, file_format, folders)
        get_backend(backend)
        if settings_copy:
            _save_settings(settings, settings_copy, plan)
        tell_passed_over(plan.passed_over)
        return settings, plan, shares(plan.jobs, ranks.size)

    try:
        settings, plan, jobs = ranks.agree(prepare)
    except Exception as error:
        if ranks.rank == 0:
            raise
        raise typer.Exit(status_for(error)) from None
    raise typer.Exit(_run(plan, jobs[ranks.rank], Recipe(settings, backend, crop), resume, ranks))


def _save_settings(settings: SpeckleSettings, path: Path, plan: Plan) -> None:
    if path.suffix.lower() != ".json" or identities([path]) & identities(job.source for job in plan.jobs):
        raise InputError(f"{path}: the settings need a .json file that is no input")
    save_settings(settings, path)


def _run(plan: Plan, jobs: list[Job], recipe: Recipe, resume: bool, ranks: Ranks) -> int:
    """Do this rank's share. Every rank returns the same status, so that any launcher reports it."""
    cancel, report = threading.Event(), Report(len(jobs), bars=ranks.size == 1)
    with signals_setting(cancel) as caught:
        try:
            batch = Batch(plan, recipe, resume=resume, progress=report.show_frames, cancel=cancel)
            with report, contextlib.closing(batch.run(jobs)) as outcomes:
                for outcome in outcomes:
                    report.show_outcome(outcome)
        finally:  # The others wait for this rank, whatever has happened to it.
            everyone = ranks.gather((report.counts, caught))
    left = len(plan.jobs) - sum(counts.total() for counts, _ in everyone)
    signals = [number for _, numbers in everyone for number in numbers]
    if left and signals:
        if ranks.rank == 0:
            tell(f"stopped with {left} of {len(plan.jobs)} to do; run it again with --resume to go on")
        return 128 + signals[0]
    return BAD_INPUT if left or any(counts["failed"] for counts, _ in everyone) else 0
