"""Exporting measurements as CSV."""

import contextlib
import functools
from collections import Counter
from pathlib import Path

from echolume.app.threads import Task
from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.measure.store import ClipRecord, MeasurementStore
from echolume.batch.export import Saved
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.file_errors import counted
from echolume.gpu_memory_errors import with_cpu_fallback
from echolume.measure import Measurement, Polygon, Worksheet, write_csv
from echolume.speckle.settings import SpeckleSettings

_Worksheets = dict[ClipRecord, Worksheet]


def _source(record: ClipRecord, files: contextlib.ExitStack) -> Clip | None:
    """Return the whole clip, to which the filter adapts. If it is gone, each measurement has its frame."""
    with contextlib.suppress(InputError):
        return files.enter_context(read_clip(record.path)) if record.path else record.original()
    return None


class Exporter:
    def __init__(self, workspace: Workspace, store: MeasurementStore) -> None:
        self._workspace = workspace
        self._store = store
        self.saver = workspace.tab.add_saver()

    def export_current(self) -> None:
        record = self._store.record
        frame = self._store.frame
        assert record and frame
        # Without measurements, the scores against the truth still need a row.
        outline = Polygon.whole_frame(frame.clip.shape)
        whole = Measurement("Whole frame", outline, self._store.frame_index, pixels=frame.pixels)
        worksheet = record.worksheet.changed(measurements=record.worksheet.measurements or [whole])
        self._export({record: worksheet}, f"{Path(record.clip.name).stem}_measurements.csv")

    def export_all(self) -> None:
        self._export({record: record.worksheet for record in self._store.records}, "measurements.csv")

    def _export(self, worksheets: _Worksheets, name: str) -> None:
        def mark_exported() -> None:
            for record, worksheet in worksheets.items():
                record.exported = worksheet.measurements

        count = sum(len(worksheet.measurements) for worksheet in worksheets.values())
        self.saver.save(
            "Export measurements",
            name,
            functools.partial(self._write, worksheets, self._workspace.filter.settings),
            inputs=[record.path for record in worksheets],
            kind="CSV table",
            folder=self._store.folder,
            contents=counted(count, "measurement"),
            done=mark_exported,
        )

    def _write(self, worksheets: _Worksheets, settings: SpeckleSettings, path: Path, task: Task) -> Saved:
        names = Counter(record.clip.name for record in worksheets)
        notices: list[str] = []
        with contextlib.ExitStack() as files:
            ready = []
            for record, worksheet in worksheets.items():
                # Scanners give the same few names to every patient's files.
                title = str(record.path) if record.path and names[record.clip.name] > 1 else ""
                ready.append(worksheet.changed(title=title, source=_source(record, files)))
            write = functools.partial(write_csv, path, ready, preset=settings, progress=task.progress)
            with_cpu_fallback(lambda backend: write(backend=backend), self._workspace.backend, notices.append)
        return Saved([path], notices)
