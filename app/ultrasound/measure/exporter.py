"""Writing the table off the GUI thread."""

import contextlib
import functools
import threading
from collections import Counter
from concurrent.futures import CancelledError
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal

from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.measure import wording
from echolume.app.ultrasound.measure.notebook import Notebook, Record
from echolume.app.widgets.file_chooser import choose_to_write
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.measure import Measurement, Polygon, Worksheet, write_csv
from echolume.speckle.settings import SpeckleSettings


def _source(record: Record, files: contextlib.ExitStack) -> Clip | None:
    """The filter adapts to a whole clip. If that is gone, each measurement still has its own frame."""
    with contextlib.suppress(InputError):
        return files.enter_context(read_clip(record.path)) if record.path else record.original()
    return None


class Exporter(QObject):
    changed = Signal()  # It began or ended.
    failed = Signal(object)
    _progressed = Signal(int, int)
    _ended = Signal(object)

    def __init__(self, workspace: Workspace, notebook: Notebook) -> None:
        super().__init__(notebook)
        self._workspace, self._notebook = workspace, notebook
        self._thread: threading.Thread | None = None
        self._writing: dict[Record, Worksheet] = {}
        self._cancelled = threading.Event()
        self._progressed.connect(workspace.banner.set_progress, Qt.ConnectionType.QueuedConnection)
        self._ended.connect(self._end, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._writing)

    def ask(self) -> None:
        record, frame = self._notebook.record, self._notebook.frame
        assert record and frame
        # Without measurements, the truth's scores need a row to stand in.
        outline = Polygon.whole_frame(frame.clip.shape)
        whole = Measurement("Whole frame", outline, self._notebook.frame_index, pixels=frame.pixels)
        sheet = record.sheet.changed(measurements=record.sheet.measurements or [whole])
        self._ask_table({record: sheet}, f"{Path(record.clip.name).stem}_measurements.csv")

    def ask_for_all(self) -> None:
        self._ask_table({record: record.sheet for record in self._notebook.records}, "measurements.csv")

    def _ask_table(self, sheets: dict[Record, Worksheet], name: str) -> None:
        start = functools.partial(self._start, sheets=sheets)
        choose_to_write(
            self._workspace.tab, "Export measurements", self._notebook.folder / name, "CSV table", start
        )

    def _start(self, path: Path, sheets: dict[Record, Worksheet]) -> None:
        self._writing = sheets
        self._cancelled.clear()
        self._workspace.banner.show_busy(f"Writing {path.name}…", self.cancel)
        work = (path, sheets, self._workspace.filter.settings)
        self._thread = threading.Thread(target=self._write, args=work, name="echolume-table", daemon=True)
        self._thread.start()
        self.changed.emit()

    def cancel(self) -> None:
        self._cancelled.set()

    def join(self) -> None:
        if self._thread:
            self._thread.join()

    def _write(self, path: Path, sheets: dict[Record, Worksheet], settings: SpeckleSettings) -> None:
        names = Counter(record.clip.name for record in sheets)
        try:
            with contextlib.ExitStack() as files:
                ready = []
                for record, sheet in sheets.items():
                    # Scanners give the same few names to every patient's files.
                    title = str(record.path) if record.path and names[record.clip.name] > 1 else ""
                    ready.append(sheet.changed(title=title, source=_source(record, files)))
                backend = self._workspace.backend
                write_csv(path, ready, preset=settings, backend=backend, progress=self._progress)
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
            self._workspace.banner.show_notice(f"Wrote {wording.count(count)} to {outcome}.", passing=True)
        elif not isinstance(outcome, CancelledError):
            self.failed.emit(outcome)
        self.changed.emit()
