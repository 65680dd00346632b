"""What `despeckle` and `deidentify` share: flags, and running a batch on the terminal."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from echolume.batch.plan import Job, Plan
from echolume.batch.runner import Batch, Outcome
from echolume.batch.summary import summarise, write_contact_sheet
from echolume.cli.options import file_option, option
from echolume.cli.terminal import BAD_INPUT, cancel_on_signal, exit_status, print_message, progress_bars
from echolume.formats.clips.writing import FORMATS
from echolume.formats.file_errors import printable
from echolume.formats.rf_evidence import LINE_SUFFIXES, RAW_ADVICE
from echolume.ranks import Ranks

_MAX_NAMES_LISTED = 3
_FORMAT_HELP = (
    f"For files in a folder: {', '.join(FORMATS)}. "
    "By default, DICOM stays DICOM, uncalibrated 8-bit stills are PNG, and the rest TIFF."
)
_KEY_HELP = (
    "A secret file, made if it is missing. With it, a patient has the same pseudonym, UIDs and date shift "
    "in every run. Keep it outside the output folder."
)
_RESUME_HELP = "Skip outputs that are whole and made from the same input and settings."
_COMPRESS_HELP = "Compress DICOM, TIFF and sequences without loss."

Value = TypeVar("Value")
FileFormat = Annotated[str | None, option("NAME", _FORMAT_HELP, "--format")]
KeyFile = Annotated[Path | None, file_option("--key", _KEY_HELP)]
Resume = Annotated[bool, option("", _RESUME_HELP, "--resume")]
Compress = Annotated[bool, option("", _COMPRESS_HELP, "--compress/--no-compress")]


def agree_or_exit(ranks: Ranks, decide: Callable[[], Value]) -> Value:
    """The first rank decides for all. If that fails, it alone reports the error."""
    try:
        return ranks.agree(decide)
    except Exception as error:
        if ranks.rank == 0:
            raise
        raise typer.Exit(exit_status(error)) from None


def report_ignored(plan: Plan) -> None:
    names = ", ".join(map(str, plan.ignored[:_MAX_NAMES_LISTED]))
    if len(plan.ignored) > _MAX_NAMES_LISTED:
        names += f" and {len(plan.ignored) - _MAX_NAMES_LISTED} more"
    if names:
        may_be_lines = any(path.suffix.lower() in LINE_SUFFIXES for path in plan.ignored)
        advice = f"; if one holds raw lines, {RAW_ADVICE}" if may_be_lines else ""
        print_message(f"ignored files that are not pictures: {names}{advice}")


class _Report:
    """A batch's progress. Outputs are listed on standard output, and all else goes to standard error."""

    def __init__(self, files: int, *, bars: bool, with_sources: bool) -> None:
        self.outcomes: list[Outcome] = []
        self.bars = progress_bars(bars)
        self._with_sources = with_sources
        self._files = self.bars.add_task("Files", total=files, visible=files > 1)
        self._frames = self.bars.add_task("", visible=False)

    def show_frames(self, source: Path, done: int, total: int) -> None:
        if done == 1:
            self.bars.reset(self._frames, description=printable(source.name), visible=total > 1)
        self.bars.update(self._frames, completed=done, total=total)

    def show_outcome(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        self.bars.advance(self._files)
        for notice in outcome.notices:
            print_message(f"{outcome.source}: {notice}")
        if outcome.error:
            print_message(outcome.error)
            return
        names = _names(outcome.paths)
        if self._with_sources:
            names += f" from {outcome.source}"
        remark = " (skipped: done already)" if outcome.state == "skipped" else ""
        sys.stdout.write(f"{printable(names)}{remark}\n")
        sys.stdout.flush()


def run_batch(
    batch: Batch, jobs: list[Job], output: Path, ranks: Ranks, *, can_resume: bool, with_sources: bool = False
) -> int:
    """Do this rank's share. Every rank returns the same status, so that any launcher reports it."""
    started = time.monotonic()
    planned = len(batch.plan.jobs)
    cancel = threading.Event()
    report = _Report(len(jobs), bars=ranks.size == 1, with_sources=with_sources)
    with cancel_on_signal(cancel) as caught:
        try:
            batch = replace(batch, progress=report.show_frames, cancel=cancel)
            with report.bars, contextlib.closing(batch.run(jobs)) as running:
                for outcome in running:
                    report.show_outcome(outcome)
        finally:  # The others wait for this rank, whatever has happened to it.
            per_rank = ranks.gather((report.outcomes, caught))
    outcomes = [outcome for share, _ in per_rank for outcome in share]
    remaining = planned - len(outcomes)
    signals = [number for _, numbers in per_rank for number in numbers]
    deidentified = batch.recipe.key is not None and any(outcome.paths for outcome in outcomes)

    def finish() -> None:
        sheets = []
        if deidentified and batch.plan.folder and not signals:
            sheets = [f"Check the contact sheet: {_names(write_contact_sheet(outcomes, output))}"]
        if planned > 1 or deidentified:
            seconds = time.monotonic() - started
            print_message(
                *summarise(outcomes, seconds, planned=planned, deidentified=deidentified).lines, *sheets
            )
        if remaining and signals:
            advice = "; run it again with --resume to go on" if can_resume else ""
            print_message(f"stopped with {remaining} of {planned} to do{advice}")

    agree_or_exit(ranks, finish)
    if remaining and signals:
        return 128 + signals[0]
    return BAD_INPUT if remaining or any(outcome.error for outcome in outcomes) else 0


def _names(paths: list[Path]) -> str:
    first, *others = paths
    return f"{first} to {others[-1].name}" if others else str(first)
