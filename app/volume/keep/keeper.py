"""Reading and writing the volumes' kept work, in order and off the GUI thread."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from echolume.app.threads import Task, Worker
from echolume.errors import Cancelled
from echolume.formats.volume import Volume
from echolume.study.database_file import DatabaseSetAside
from echolume.study.volume_parts import MEASUREMENTS, SEGMENTS, Part
from echolume.study.volume_work import KeptVolume, forget_all_volumes, volume_fingerprint

_NOT_KEPT = "Your work on {} is not being kept. Save its segments and measurements before you leave it."


@dataclass(eq=False)
class Record:
    """A volume that has been shown. Only the keeper's thread changes `kept`."""

    name: str
    kept: KeptVolume = field(default_factory=KeptVolume)
    is_needed: bool = True  # False once it has been left with nothing to write.


class Keeper(QObject):
    failed = Signal(str, object)  # What it means for the user, and the error.
    recovered = Signal()  # What could not be written has now been.
    noticed = Signal(str)

    def __init__(self, parent: QObject, worker: Worker) -> None:
        super().__init__(parent)
        self.worker = worker
        self._failing: list[Record] = []  # They are tried again before each job.
        worker.failed.connect(lambda error: self.failed.emit("Kept work could not be updated.", error))

    def load(self, record: Record, volume: Volume, done: Callable[[dict[str, Part]], object]) -> None:
        def check() -> None:
            if not record.is_needed:
                raise Cancelled("it is no longer needed")

        def job(_: Task) -> dict[str, Part]:
            fingerprint = volume_fingerprint(volume.data, check)
            if volume.header.path is None:  # Cropping again must not overwrite the work on a saved crop.
                fingerprint = f"unsaved {fingerprint}"
            self._retry()
            try:
                return record.kept.load(volume, fingerprint)
            except Exception as error:
                meaning = f"The work that was kept for {record.name} cannot be shown."
                if record.kept.refusal:
                    meaning += (
                        " No new work is kept for it until you choose View > Forget This Volume's Work."
                    )
                self.worker.post(self.failed.emit, meaning, error)
                return {}

        self.worker.start(job, done)

    def save(self, record: Record, parts: Mapping[str, Part | None], *, only_new: bool = False) -> None:
        """Keep these parts. With `only_new`, those that are kept already stay as they are."""

        def job(_: Task) -> None:
            kept = record.kept
            kept.change({name: part for name, part in parts.items() if not (only_new and kept.has(name))})
            self._retry(record)

        self.worker.start(job)

    def add_copy(self, record: Record, path: Path) -> None:
        def job(_: Task) -> None:
            record.kept.add_copy(path)
            self._retry(record)

        self.worker.start(job)

    def forget(self, record: Record | None, done: Callable[[], object], *, everything: bool) -> None:
        def job(_: Task) -> None:
            self._failing = [each for each in self._failing if each is not record and not everything]
            if record:
                record.kept.forget()
            if everything:
                forget_all_volumes()

        self.worker.start(job, lambda _: done())

    def flush(self, seconds: float) -> bool:
        """Try again what has failed, and block until all is written. Return False if time ran out."""
        if not (self.worker.busy or self._failing):
            return True
        finished = threading.Event()

        def job(_: Task) -> None:
            self._retry()
            finished.set()

        self.worker.start(job)
        return finished.wait(seconds)

    def unkept(self) -> list[Record]:
        """Return the records whose segments or measurements could not be written."""
        return [each for each in self._failing if each.kept.unwritten & {SEGMENTS, MEASUREMENTS}]

    def _retry(self, *changed: Record) -> None:
        """Write what failed earlier, and then these, so that old work never lands on top of newer."""
        earlier = self._failing
        records = dict.fromkeys([*earlier, *changed])
        self._failing = [each for each in records if not self._write(each, quietly=each in earlier)]
        if earlier and not self._failing:
            self.worker.post(self.recovered.emit)

    def _write(self, record: Record, *, quietly: bool) -> bool:
        try:
            try:
                replaced = record.kept.write()
            except DatabaseSetAside as error:
                self.worker.post(self.failed.emit, "The work that was kept before cannot be shown.", error)
                replaced = record.kept.write()
        except Exception as error:
            if not quietly and not record.kept.refusal:
                self.worker.post(self.failed.emit, _NOT_KEPT.format(record.name), error)
            return False
        if replaced:
            text = (
                f"The {' and '.join(replaced)} of {record.name} have replaced others that were kept for it."
            )
            self.worker.post(self.noticed.emit, text)
        return True
