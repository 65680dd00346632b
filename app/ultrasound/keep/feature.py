"""Keeping the work on each clip, forgetting it, and exporting and opening reports."""

import functools
from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QMenu

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.keep.keeper import Keeper
from echolume.app.ultrasound.keep.masks import ClipMasks
from echolume.app.ultrasound.keep.reports import ReportOpener
from echolume.app.ultrasound.measure.feature import Measuring
from echolume.app.ultrasound.measure.store import ClipRecord
from echolume.app.widgets.actions import fill_menu, make_action
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.question import ask
from echolume.error_messages import explain
from echolume.formats.reports import is_report
from echolume.measure.reported import study_of

_CLOSING_SECONDS = 3.0  # If the last changes take longer to write, the window warns of them.
_WHAT_IS_KEPT = "measurements, annotations, calibration and drawn mask"


def _names(records: list[ClipRecord]) -> str:
    names = ", ".join(record.clip.name for record in records[:3])
    return f"{names} and others" if len(records) > 3 else names


class Keeping(Feature):
    def __init__(self, workspace: Workspace, measuring: Measuring) -> None:
        super().__init__(workspace)
        self.store = measuring.store
        self.keeper = Keeper(self, self.store)
        self.banner = Banner()  # Its own, because a failure to keep work outlasts the open file.
        self.tab.banners.append(self.banner)
        self._exporter = measuring.exporter
        self._masks = ClipMasks(workspace, self.store)
        self._reports = ReportOpener(workspace, measuring, self.keeper)
        action = functools.partial(make_action, self.tab)
        self.export_report = action("Export as D&ICOM Report…", self._export_report, "Ctrl+Shift+E")
        self.export_study = action("Export the Study's &Opened Clips as DICOM Report…", self._export_study)
        self.forget = action("Forget This &Clip's Work…", self._ask_to_forget)
        self.forget_all = action("Forget All Kept &Work…", self._ask_to_forget_all)
        writer = self._exporter.saver.worker
        for changed in (
            self.store.changed,
            self.keeper.changed,
            self._masks.changed,
            writer.started,
            writer.idle,
        ):
            changed.connect(self._refresh)
        self.store.record_shown.connect(self._load)
        self._masks.changed.connect(self.keeper.save)
        self.keeper.changed.connect(self._masks.show_kept)
        self.keeper.noticed.connect(self.tab.banner.show_notice)
        self.keeper.failed.connect(self._show_failure)
        self.keeper.recovered.connect(self.banner.hide)
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        menu.addActions([self.export_report, self.export_study])
        fill_menu(menu, [self.forget, self.forget_all])

    def handles(self, path: Path) -> bool:
        return is_report(path)

    def open_path(self, path: Path) -> None:
        self._reports.open(path)

    def unfinished_work(self) -> list[str]:
        """Finish the pending writes, which take milliseconds, and return what could not be kept."""
        self.keeper.flush(_CLOSING_SECONDS)
        sentences = []
        if records := self.unexported():
            sentences.append(
                f"The measurements on {_names(records)} are not kept, and have not been exported."
            )
        if records := self.keeper.with_unkept_masks():
            sentences.append(f"The mask drawn on {_names(records)} is not kept.")
        return sentences

    def unexported(self) -> list[ClipRecord]:
        """Return the records whose measurements closing would lose."""
        return [
            each for each in self.keeper.unkept() if each.worksheet.measurements not in ((), each.exported)
        ]

    def export_unkept(self, done: Callable[[], object]) -> None:
        self._exporter.export_table(self.unexported(), done)

    def stop(self) -> None:
        self.keeper.stop()

    def join(self) -> None:
        self.keeper.join()

    def _load(self, record: ClipRecord) -> None:
        if (frame := self.store.frame) and not self.session.waiting:
            self.keeper.load(record, frame.clip, frame.index)

    def _show_failure(self, meaning: str, error: Exception) -> None:
        self.banner.add_error(f"{meaning} {explain(error, window=True)}")

    def _refresh(self) -> None:
        record = self.store.record
        idle = not self._exporter.saver.worker.busy
        self.export_report.setEnabled(idle and bool(record and record.worksheet.measurements))
        self.export_study.setEnabled(idle and bool(self._records_of_study()))
        self.forget.setEnabled(bool(record and record.fingerprint))

    def _records_of_study(self) -> list[ClipRecord]:
        clip = self.store.record and self.store.record.clip
        if not (clip and clip.identity and clip.identity.study_uid):
            return []
        return [record for record in self.store.records if study_of(record.clip) == study_of(clip)]

    def _export_report(self) -> None:
        if self.store.record:
            self._exporter.export_report([self.store.record])

    def _export_study(self) -> None:
        self._exporter.export_report(self._records_of_study())

    def _ask_to_forget(self) -> None:
        if record := self.store.record:
            self._confirm(f"Erase the {_WHAT_IS_KEPT} of {record.clip.name}?", "Forget", record)

    def _ask_to_forget_all(self) -> None:
        question = f"Erase the {_WHAT_IS_KEPT} of every clip of every patient, and the work on every volume?"
        self._confirm(question, "Forget All", None)

    def _confirm(self, question: str, verb: str, record: ClipRecord | None) -> None:
        text = f"{question}\n\nThis cannot be undone. Clips and exported files stay as they are."
        subject = f"The work on {record.clip.name}" if record else "All kept work"
        done = functools.partial(self.tab.banner.show_notice, f"{subject} has been erased.", temporary=True)
        answers = {verb: functools.partial(self.keeper.forget, record, done)}
        ask(self.tab, "Forget kept work?", text, answers, destructive=verb)
