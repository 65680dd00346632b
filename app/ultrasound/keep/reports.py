"""Opening an exported report or table: finding its clips, and adding its measurements to them."""

import contextlib
import functools
from dataclasses import dataclass, field
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication, QFileDialog

from echolume.app.threads import Task
from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.keep.keeper import Keeper, opener_of
from echolume.app.ultrasound.measure.feature import Measuring
from echolume.app.ultrasound.measure.store import ClipRecord
from echolume.app.widgets.question import ask
from echolume.errors import InputError
from echolume.formats.file_errors import counted, one_line
from echolume.measure.merging import with_reported
from echolume.measure.report import read_measurements
from echolume.measure.reported import ReportedClip
from echolume.study.kept_reports import PHANTOM, Candidate, Found, Search, match


@dataclass
class _Import:
    """One report on its way in."""

    path: Path
    shown: ClipRecord | None
    open_clip: Candidate | None
    missing: list[ReportedClip] = field(default_factory=list)
    found: list[Found] = field(default_factory=list)
    refusal: str = ""  # Why the clip that was last tried for the first missing part is not its own.
    unproven: Found | None = None  # That part on the open clip, if only the user can tell that it is right.
    added: list[int] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def _search(job: _Import, task: Task, chosen: Path | None = None) -> _Import:
    """Find the missing parts' clips. `chosen` is the user's choice for the first, and shows where to look."""
    job.refusal = ""
    job.unproven = None
    if chosen:
        try:
            job.found.append(match(job.missing[0], Candidate.at(chosen), task.check))
            del job.missing[0]
        except InputError as error:
            job.refusal = f"{chosen.name} is refused: {error}."
            return job
    search = Search((chosen or job.path).parent, task.check)
    parts = job.missing
    job.missing = []
    for number, part in enumerate(parts):
        task.progress(number, len(parts))
        on_open = None
        refusal = ""
        if job.open_clip and job.shown:
            try:
                on_open = match(part, job.open_clip, task.check)
            except InputError as error:
                refusal = f"The open clip is refused: {error}."
        if found := (on_open if part.identifies_clip else None) or search.find(part):
            job.found.append(found)
            continue
        if not job.missing:
            job.refusal = refusal
            job.unproven = on_open
        job.missing.append(part)
    return job


class ReportOpener(QObject):
    def __init__(self, workspace: Workspace, measuring: Measuring, keeper: Keeper) -> None:
        super().__init__(workspace.tab)
        self._workspace = workspace
        self._tab = workspace.tab
        self._measuring = measuring
        self._store = measuring.store
        self._keeper = keeper
        self._open_clip: Candidate | None = None
        self._announcement: tuple[Path | None, str] | None = None  # For when that clip has been opened.
        self._store.record_shown.connect(self._note_open_clip)
        self._tab.opened.connect(self._announce_on_opened)

    def open(self, path: Path) -> None:
        job = _Import(path, self._store.record, self._open_clip)

        def read(task: Task) -> _Import:
            job.missing = read_measurements(path)
            return _search(job, task)

        self._tab.files.open(path.name, read, self._continue)

    def _note_open_clip(self, record: ClipRecord) -> None:
        frame = self._store.frame
        self._open_clip = None
        if frame and not record.stream_key and not self._workspace.session.waiting:
            self._open_clip = Candidate(record.path, opener_of(record, frame.clip, frame.index))

    def _continue(self, job: _Import) -> None:
        """Ask for the first clip that is missing, or else add the measurements."""
        if not job.missing:
            self._add(job)
            return
        part = job.missing[0]
        count = counted(len(part.entries), "measurement")
        lines = [f"{job.path.name} has {count} on {one_line(part.name)}, which was not found.", job.refusal]
        answers = {"Choose the Clip…": functools.partial(self._choose, job)}
        if job.unproven:
            lines.append(
                "This older table does not say whose it is, so only you can tell if it is the open clip."
            )
            answers["Use the Open Clip"] = functools.partial(self._use_open_clip, job)
        if len(job.missing) > 1:
            answers["Skip This Clip"] = functools.partial(self._skip, job, 1)
        skip_all = functools.partial(self._skip, job, len(job.missing))
        way_out = "Skip the Missing Clips" if job.found else "Cancel"
        ask(self._tab, "Where is the clip?", "\n\n".join(filter(None, lines)), answers, way_out, skip_all)

    def _choose(self, job: _Import) -> None:
        def chosen(path: Path) -> None:
            self._tab.files.open(path.name, lambda task: _search(job, task, path), self._continue)

        def cancelled() -> None:
            self._continue(job)

        title = f"Choose {one_line(job.missing[0].name)}"
        self._tab.files.choose_input(title, chosen, folder=job.path.parent)
        if isinstance(dialog := QApplication.activeModalWidget(), QFileDialog):
            dialog.rejected.connect(cancelled)

    def _use_open_clip(self, job: _Import) -> None:
        assert job.unproven
        job.found.append(job.unproven)
        del job.missing[0]
        self._ask_for_next(job)

    def _skip(self, job: _Import, count: int) -> None:
        names = ", ".join(one_line(part.name) for part in job.missing[: min(count, 3)])
        job.notices.append(f"Left out as not found: {names}{' and others' if count > 3 else ''}.")
        del job.missing[:count]
        self._ask_for_next(job)

    def _ask_for_next(self, job: _Import) -> None:
        job.refusal = ""
        job.unproven = None
        self._continue(job)

    def _add(self, job: _Import) -> None:
        for found in job.found:
            add = functools.partial(self._add_to, job, found)
            if job.shown and found.candidate is job.open_clip and not self._keeper.keeps(job.shown):
                add(job.shown)
                continue
            record = ClipRecord(found.worksheet.clip, found.candidate.path, None)
            record.fingerprint = found.fingerprint
            record.frame_count = found.frame_count
            self._keeper.when_loaded(record, found.candidate.open, add)

    def _add_to(self, job: _Import, found: Found, record: ClipRecord) -> None:
        before = record.worksheet
        after = before
        # The same pixels may come with regions that refuse its calibration.
        with contextlib.suppress(InputError):
            after = with_reported(before, found.worksheet.measurements)
        if after.measurements != before.measurements:
            self._store.edit(record, "Open Report", after)
        if before.measurements and after.sizes[: len(before.sizes)] != before.sizes:
            job.notices.append(f"Its calibration by hand now sets the scale of {record.clip.name}.")
        elif after.calibration and not found.worksheet.calibration:
            job.notices.append(
                f"{record.clip.name} is calibrated by hand, so its sizes differ from the file's."
            )
        if not found.part.identifies_clip:
            job.notices.append(
                "This older table does not say whose it is: check that the clip is the right one."
            )
        job.added.append(len(after.measurements) - len(before.measurements))
        if len(job.added) == len(job.found):
            self._show(job)

    def _show(self, job: _Import) -> None:
        """Open the first of the report's clips, unless one of them is open, and say what was added."""
        added = sum(job.added)
        present = sum(len(found.part.entries) for found in job.found) - added
        clips = job.found[0].worksheet.clip.name if len(job.found) == 1 else f"{len(job.found):,} clips"
        sentences = [f"Added {counted(added, 'measurement')} from {job.path.name} to {clips}."]
        if not added:
            sentences = [f"The measurements of {job.path.name} are on {clips} already."]
        elif present:
            sentences.append(f"It has {present:,} more, which were there already.")
        text = " ".join(dict.fromkeys([*sentences, *job.notices]))
        self._workspace.pages.setCurrentWidget(self._measuring.page)
        shown = self._store.record
        if shown and any(
            found.fingerprint == shown.fingerprint
            or (found.candidate is self._open_clip and not shown.fingerprint)
            for found in job.found
        ):
            self._tab.banner.show_notice(text, temporary=not job.notices)
            return
        path = job.found[0].candidate.path
        self._announcement = (path, text)
        if path:
            self._tab.open_path(path)
        elif job.found[0].part.name == PHANTOM:
            self._measuring.phantom.trigger()

    def _announce_on_opened(self, name: str, path: Path | None) -> None:
        announcement = self._announcement
        self._announcement = None
        if announcement and announcement[0] == path:
            self._tab.banner.show_notice(announcement[1])
