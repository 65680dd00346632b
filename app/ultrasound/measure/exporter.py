"""Writing the table off the GUI thread."""

import threading
from collections import Counter
from concurrent.futures import CancelledError
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal

from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.measure import wording
from echolume.app.ultrasound.measure.notebook import Record
from echolume.measure import Worksheet, write_csv
from echolume.speckle.settings import SpeckleSettings


class Exporter(QObject):
    changed = Signal()  # It began or ended.
    failed = Signal(object)
    _progressed = Signal(int, int)
    _ended = Signal(object)

    def __init__(self, parent: QObject, workspace: Workspace) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self._thread: threading.Thread | None = None
        self._writing: dict[Record, Worksheet] = {}
        self._cancelled = threading.Event()
        self._progressed.connect(workspace.banner.set_progress, Qt.ConnectionType.QueuedConnection)
        self._ended.connect(self._end, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._writing)

    def start(self, path: Path, sheets: dict[Record, Worksheet]) -> None:
        # Scanners give the same few names to every patient's files.
        names = Counter(record.clip.name for record in sheets)
        titled = [
            sheet.changed(title=str(record.path)) if record.path and names[record.clip.name] > 1 else sheet
            for record, sheet in sheets.items()
        ]
        self._writing = sheets
        self._cancelled.clear()
        self._workspace.banner.show_busy(f"Writing {path.name}…", self.cancel)
        work = (path, titled, self._workspace.filter.settings)
        self._thread = threading.Thread(target=self._write, args=work, name="echolume-table", daemon=True)
        self._thread.start()
        self.changed.emit()

    def cancel(self) -> None:
        self._cancelled.set()

    def join(self) -> None:
        if self._thread:
            self._thread.join()

    def _write(self, path: Path, sheets: list[Worksheet], settings: SpeckleSettings) -> None:
        try:
            write_csv(path, sheets, preset=settings, backend=self._workspace.backend, progress=self._progress)
            self._ended.emit(path)
        except Exception as error:
            self._ended.emit(error)

    def _progress(self, done: int, total: int) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        self._progressed.emit(done, total)

    def _end(self, outcome: Path | Exception) -> None:
        self.join()
        written, self._writing = self._writing, {}
        self._workspace.banner.end_busy()
        if isinstance(outcome, Path):
            for record, sheet in written.items():
                record.exported = sheet.measurements
            count = sum(len(sheet.measurements) for sheet in written.values())
            self._workspace.banner.show_notice(f"Wrote {wording.count(count)} to {outcome}.")
        elif not isinstance(outcome, CancelledError):
            self.failed.emit(outcome)
        self.changed.emit()
