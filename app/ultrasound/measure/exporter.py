"""Writing the table off the GUI thread."""

import contextlib
import functools
import threading
from collections import Counter
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.measure import wording
from echolume.app.ultrasound.measure.store import MeasurementStore, Record
from echolume.app.widgets.file_chooser import choose_to_write
from echolume.app.widgets.worker import Worker
from echolume.errors import Cancelled, InputError
from echolume.formats import Clip, read_clip
from echolume.gpu_memory_errors import with_cpu_fallback
from echolume.measure import Measurement, Polygon, Worksheet, write_csv
from echolume.speckle.settings import SpeckleSettings


def _source(record: Record, files: contextlib.ExitStack) -> Clip | None:
    """The filter adapts to a whole clip. If that is gone, each measurement still has its own frame."""
    with contextlib.suppress(InputError):
        return files.enter_context(read_clip(record.path)) if record.path else record.original()
    return None


class Exporter(QObject):
    changed = Signal()  # It began or ended.

    def __init__(self, workspace: Workspace, store: MeasurementStore) -> None:
        super().__init__(store)
        self._workspace, self._store = workspace, store
        self.worker = Worker(self, "table")
        self.worker.failed.connect(workspace.banner.show_loss)
        self.worker.idle.connect(workspace.banner.end_busy)
        self.worker.idle.connect(self.changed)

    @property
    def busy(self) -> bool:
        return self.worker.busy

    def ask(self) -> None:
        record, frame = self._store.record, self._store.frame
        assert record and frame
        # Without measurements, the truth's scores need a row to stand in.
        outline = Polygon.whole_frame(frame.clip.shape)
        whole = Measurement("Whole frame", outline, self._store.frame_index, pixels=frame.pixels)
        sheet = record.sheet.changed(measurements=record.sheet.measurements or [whole])
        self._ask_table({record: sheet}, f"{Path(record.clip.name).stem}_measurements.csv")

    def ask_for_all(self) -> None:
        self._ask_table({record: record.sheet for record in self._store.records}, "measurements.csv")

    def _ask_table(self, sheets: dict[Record, Worksheet], name: str) -> None:
        start = functools.partial(self._start, sheets=sheets)
        choose_to_write(
            self._workspace.tab, "Export measurements", self._store.folder / name, "CSV table", start
        )

    def _start(self, path: Path, sheets: dict[Record, Worksheet]) -> None:
        self._workspace.banner.forget_losses()
        self._workspace.banner.show_busy(f"Writing {path.name}…", self.worker.cancel)
        write = functools.partial(self._write, path, sheets, self._workspace.filter.settings)
        self.worker.start(write, functools.partial(self._note_written, path, sheets))
        self.changed.emit()

    def _write(
        self, path: Path, sheets: dict[Record, Worksheet], settings: SpeckleSettings, cancel: threading.Event
    ) -> list[str]:
        def progress(done: int, total: int) -> None:
            if cancel.is_set():
                raise Cancelled("it was cancelled")
            self.worker.post(self._workspace.banner.set_progress, done, total)

        names, notices = Counter(record.clip.name for record in sheets), list[str]()
        with contextlib.ExitStack() as files:
            ready = []
            for record, sheet in sheets.items():
                # Scanners give the same few names to every patient's files.
                title = str(record.path) if record.path and names[record.clip.name] > 1 else ""
                ready.append(sheet.changed(title=title, source=_source(record, files)))
            write = functools.partial(write_csv, path, ready, preset=settings, progress=progress)
            with_cpu_fallback(lambda backend: write(backend=backend), self._workspace.backend, notices.append)
        return notices

    def _note_written(self, path: Path, sheets: dict[Record, Worksheet], notices: list[str]) -> None:
        for record, sheet in sheets.items():
            record.exported = sheet.measurements
        count = sum(len(sheet.measurements) for sheet in sheets.values())
        text = " ".join([f"Wrote {wording.count(count)} to {path}.", *notices])
        self._workspace.banner.show_notice(text, passing=not notices)
