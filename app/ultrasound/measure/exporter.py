"""Exporting measurements as CSV, or as a DICOM report."""

import contextlib
import dataclasses
import functools
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from echolume.app.files import without_suffixes
from echolume.app.threads import Task
from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.measure.store import ClipRecord, MeasurementStore
from echolume.batch.export import Saved
from echolume.errors import InputError
from echolume.formats import read_clip
from echolume.formats.clips.reading import reopen
from echolume.formats.file_errors import counted
from echolume.gpu_memory_errors import with_cpu_fallback
from echolume.measure import Measurement, Polygon, Worksheet, write_csv
from echolume.measure.fingerprint import StandIn, fingerprint_of
from echolume.measure.report import write_report
from echolume.scanlines.clip import BmodeClip
from echolume.speckle.settings import SpeckleSettings

_Worksheets = dict[ClipRecord, Worksheet]


def _with_source(record: ClipRecord, worksheet: Worksheet, files: contextlib.ExitStack) -> Worksheet:
    """Add the whole clip, to which the filter adapts. If it is gone, each measurement has its frame."""
    if isinstance(shown := record.original(), BmodeClip):  # Its frames are taken at the present gain.
        measurements = [dataclasses.replace(each, pixels=None) for each in worksheet.measurements]
        return worksheet.changed(measurements=measurements, source=files.enter_context(reopen(shown)))
    source = None
    with contextlib.suppress(InputError):
        source = files.enter_context(read_clip(record.path)) if record.path else record.original()
        if source and not record.path and not record.stream_key:
            source = files.enter_context(reopen(source))  # The player closes its own.
        if source and record.fingerprint and record.fingerprint != fingerprint_of(source):
            source = None  # Another clip has taken the file's place.
    if source is None or record.stream_key:
        worksheet = worksheet.changed(clip=StandIn(record.clip, record.fingerprint, record.frame_count))
    return worksheet.changed(source=source)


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
        self._export({record: worksheet}, f"{without_suffixes(record.clip.name)}_measurements.csv")

    def export_all(self) -> None:
        self.export_table(self._store.records)

    def export_table(self, records: list[ClipRecord], done: Callable[[], object] = lambda: None) -> None:
        """Write some clips' measurements as one table, and call `done` once it is written."""
        self._export({record: record.worksheet for record in records}, "measurements.csv", done)

    def export_report(self, records: list[ClipRecord]) -> None:
        """Write the measurements of one study's clips as a DICOM report."""
        stem = without_suffixes(records[0].clip.name) if len(records) == 1 else "study"
        self._export({record: record.worksheet for record in records}, f"{stem}_report.dcm")

    def _export(self, worksheets: _Worksheets, name: str, done: Callable[[], object] = lambda: None) -> None:
        def mark_exported() -> None:
            for record, worksheet in worksheets.items():
                record.exported = worksheet.measurements
            done()

        count = sum(len(worksheet.measurements) for worksheet in worksheets.values())
        contents = counted(count, "measurement")
        if len(worksheets) > 1:
            contents += f" of {len(worksheets):,} clips"
        self.saver.save(
            "Export the measurements",
            name,
            functools.partial(self._write, worksheets, self._workspace.filter.settings),
            inputs=[record.path for record in worksheets],
            kind="CSV" if name.endswith(".csv") else "DICOM structured report",
            folder=self._store.folder,
            contents=contents,
            done=mark_exported,
        )

    def _write(self, worksheets: _Worksheets, settings: SpeckleSettings, path: Path, task: Task) -> Saved:
        names = Counter(record.clip.name for record in worksheets)
        notices: list[str] = []
        with contextlib.ExitStack() as files:
            ready = []
            for record, worksheet in worksheets.items():
                task.check()
                # Scanners give the same few names to every patient's files.
                title = str(record.path) if record.path and names[record.clip.name] > 1 else ""
                ready.append(_with_source(record, worksheet.changed(title=title), files))
            if path.suffix.lower() == ".dcm":
                return Saved([path], write_report(path, ready, progress=task.progress))
            write = functools.partial(write_csv, path, ready, preset=settings, progress=task.progress)
            with_cpu_fallback(lambda backend: write(backend=backend), self._workspace.backend, notices.append)
        return Saved([path], notices)
