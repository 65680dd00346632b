"""Holding each clip's record and the database in step, off the GUI thread."""

import concurrent.futures
import contextlib
import functools
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal

from echolume.app.ultrasound.measure.store import ClipRecord, MeasurementStore
from echolume.errors import Cancelled, InputError
from echolume.formats import Clip, read_clip
from echolume.measure.fingerprint import fingerprint_of
from echolume.measure.over_time import MMode
from echolume.scanlines.clip import BmodeClip
from echolume.study import database
from echolume.study.database import Work
from echolume.study.database_file import DatabaseSetAside
from echolume.study.kept_reports import PHANTOM

_BUILT_IN = (PHANTOM, "Simulated scanner")  # They are in no file, but are the same in every run.
_STUCK_SECONDS = 2.0

Result = TypeVar("Result")
ClipOpener = Callable[[], contextlib.AbstractContextManager[Clip]]


def opener_of(record: ClipRecord, clip: Clip, index: int) -> ClipOpener:
    """Return a function that gives the record's clip for another thread to read."""
    if clip.path is None:
        return clip.borrowed
    path = clip.path
    shown = record.clip
    original = record.original

    def open_clip() -> contextlib.AbstractContextManager[Clip]:
        with contextlib.suppress(InputError), contextlib.ExitStack() as stack:
            second = stack.enter_context(read_clip(path))
            is_same = second.identity == shown.identity and len(second) == record.frame_count
            if is_same and np.array_equal(second[index], shown[0]):
                stack.pop_all()
                return second
        if (playing := original()) is None:
            raise InputError(f"{path}: it has been moved or replaced")
        return contextlib.nullcontext(playing)  # It still has the file open.

    return open_clip


def _can_come_back(clip: Clip) -> bool:
    has_file = bool(clip.path) or isinstance(clip, BmodeClip)
    return has_file or clip.name in _BUILT_IN or (isinstance(clip, MMode) and clip.is_repeatable)


def _work_of(record: ClipRecord) -> Work:
    return Work(record.worksheet.measurements, record.mask)


@dataclass(eq=False)
class _Link:
    """A clip's record, and what the database held of it after the last exchange."""

    record: ClipRecord
    open_clip: ClipOpener
    base: Work = field(default_factory=Work)
    stale: bool = True  # The database must be read again, whether or not the record has changed.
    busy: bool = False
    was_set_aside: bool = False
    refused: Work | None = None  # What could not be written. It is tried again with the next change.
    waiting: list[Callable[[ClipRecord], None]] = field(default_factory=list)


class Keeper(QObject):
    """Loads a clip's work when it is shown, and saves each change. Its jobs can be waited for on closing."""

    changed = Signal()  # A record's fingerprint or mask may be new.
    failed = Signal(str, object)  # What it means for the user, and the error.
    recovered = Signal()  # What could not be written has now been.
    noticed = Signal(str)
    _job_ended = Signal()

    def __init__(self, parent: QObject, store: MeasurementStore) -> None:
        super().__init__(parent)
        self._store = store
        self._links: dict[str, _Link] = {}
        self._unidentified: set[ClipRecord] = set()
        self._jobs: dict[Future, Callable[[Future], None]] = {}
        self._threads: list[threading.Thread] = []
        self._last_in_order: Future | None = None
        self._last_failure = ""
        self._stopped = False
        self._job_ended.connect(self._collect, Qt.ConnectionType.QueuedConnection)
        store.changed.connect(self.save)

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def keeps(self, record: ClipRecord) -> bool:
        return bool(record.fingerprint) or record in self._unidentified

    def load(self, record: ClipRecord, clip: Clip, index: int) -> None:
        """Identify a clip that has been opened, of which the record holds that frame, and fetch its work."""
        if record.stream_key or not _can_come_back(clip):
            return
        open_clip = opener_of(record, clip, index)

        def check() -> None:
            if not record.has_work and (self._stopped or record is not self._store.record):
                raise Cancelled("it is no longer needed")

        def identify() -> str:
            with open_clip() as opened:
                return fingerprint_of(opened, check)

        def identified(job: Future[str]) -> None:
            self._unidentified.discard(record)
            if job.exception() is None:
                record.fingerprint = job.result()
                self._link(record, open_clip)
            elif record.has_work or record is self._store.record:
                self._report("The work on this clip cannot be kept.", job.exception())

        self._unidentified.add(record)
        self._start(identify, identified)

    def when_loaded(
        self, record: ClipRecord, open_clip: ClipOpener, run: Callable[[ClipRecord], None]
    ) -> None:
        """Call `run` with the record of this fingerprint, once it has the kept work. It may be this one."""
        link = self._links.setdefault(record.fingerprint, _Link(record, open_clip))
        link.waiting.append(run)
        link.stale = True
        self.save()

    def save(self) -> None:
        """Start an exchange for each record that needs one and has none under way."""
        for fingerprint, link in list(self._links.items()):
            if link.busy:
                continue
            if link.stale or _work_of(link.record) not in (link.base, link.refused):
                self._exchange(fingerprint, link)
            elif not link.record.has_work and link.record is not self._store.record and not link.refused:
                del self._links[fingerprint]

    def unkept(self) -> list[ClipRecord]:
        """Return the records whose work the database does not hold."""
        links = {link.record: link for link in self._links.values()}
        records = dict.fromkeys([*self._store.records, *links, *self._unidentified])
        return [each for each in records if _work_of(each) != (links[each].base if each in links else Work())]

    def with_unkept_masks(self) -> list[ClipRecord]:
        return [
            link.record for link in self._links.values() if link.record.mask not in (None, link.base.mask)
        ]

    def flush(self, seconds: float) -> None:
        """Try again what has failed, and block until all is written or the time is up."""
        for link in self._links.values():
            link.stale = link.stale or link.refused is not None
        self.save()
        deadline = time.monotonic() + seconds
        while self._jobs and (left := deadline - time.monotonic()) > 0 and self._is_writing():
            concurrent.futures.wait(self._jobs, left, concurrent.futures.FIRST_COMPLETED)
            self._collect()

    def forget(self, record: ClipRecord | None, done: Callable[[], None]) -> None:
        """Erase one identified record's work, or with None everything."""

        def erased(job: Future[None]) -> None:
            if job.exception():
                self._last_failure = ""
                self._report("The kept work could not be erased.", job.exception())
            else:
                done()

        # New links, so that what an exchange under way brings back is ignored.
        records = []
        for fingerprint, link in self._links.items():
            if record is None or fingerprint == record.fingerprint:
                records.append(link.record)
                self._links[fingerprint] = _Link(link.record, link.open_clip, stale=False)
        erase = (
            functools.partial(database.forget_fingerprint, record.fingerprint)
            if record
            else database.forget_all
        )
        self._start(erase, erased, in_order=True)
        self._store.forget(records if record else None)
        self.changed.emit()

    def stop(self) -> None:
        self._stopped = True

    def join(self) -> None:
        self.blockSignals(True)
        self._store.blockSignals(True)
        self.flush(_STUCK_SECONDS * 10)
        for thread in self._threads:
            thread.join(_STUCK_SECONDS)

    def _is_writing(self) -> bool:
        in_order = self._last_in_order in self._jobs
        return in_order or any(record.has_work for record in self._unidentified)

    def _link(self, record: ClipRecord, open_clip: ClipOpener) -> None:
        link = self._links.setdefault(record.fingerprint, _Link(record, open_clip))
        earlier = link.record
        if earlier is self._store.record:  # The clip was opened twice, and the first was identified last.
            earlier = record
            record = link.record
        link.record = record
        link.open_clip = open_clip
        was_busy = link.busy
        link.busy = True  # No exchange may see the record before it has all the work.
        try:
            if earlier is not record:
                self._store.take_over(record, earlier)
        except InputError as error:
            del self._links[record.fingerprint]
            self._report("The work on this clip cannot be kept.", error)
        link.busy = was_busy
        link.stale = True

    def _exchange(self, fingerprint: str, link: _Link) -> None:
        sent = _work_of(link.record)
        arguments = (fingerprint, link.open_clip, link.base, sent, link.record.path)

        def exchanged(job: Future[Work]) -> None:
            if self._links.get(fingerprint) is not link:
                return
            try:
                self._take(link, sent, job.result())
            except DatabaseSetAside as error:
                self._report("The work that was kept before cannot be shown.", error)
                for each in self._links.values():
                    each.base = Work()
                # A failing disk may spoil every new file.
                link.refused = sent if link.was_set_aside else None
                link.was_set_aside = True
            except Exception as error:
                link.refused = sent if sent != link.base else None
                if link.refused:
                    self._report("Your work is not being kept. Export it before you quit.", error)
                else:
                    self._report("Kept work cannot be loaded.", error)
            link.busy = False
            while link.waiting:
                link.waiting.pop(0)(link.record)

        link.busy = True
        link.stale = False
        self._start(functools.partial(database.synchronise, *arguments), exchanged, in_order=True)

    def _take(self, link: _Link, sent: Work, kept: Work) -> None:
        """Give the record what the database held besides that which was sent."""
        record = link.record
        self._store.follow(record, sent.measurements, kept.measurements)
        if record.has_work:
            self._store.add_record(record)
        if record.mask == sent.mask:
            record.mask = kept.mask
        if kept.left_out > link.base.left_out and record is self._store.record:
            self.noticed.emit(
                f"Kept measurements left out, as damaged or made on other frames: {kept.left_out:,}."
            )
        if sent != link.base:
            self._last_failure = ""
        was_refused = link.refused is not None
        link.was_set_aside = False
        link.base = kept
        link.refused = None
        for other in self._links.values():
            if was_refused and other.refused:
                other.stale = True
        if was_refused and not any(other.refused for other in self._links.values()):
            self.recovered.emit()
        for other in self._links.values():
            if other.base.database not in ("", kept.database):  # The file was removed or replaced.
                other.base = Work()

    def _report(self, meaning: str, error: BaseException | None) -> None:
        """Report a failure, but not the same one again for each clip and each edit."""
        text = f"{meaning} {error}"
        if text != self._last_failure and not isinstance(error, Cancelled):
            self._last_failure = text
            self.failed.emit(meaning, error)

    def _start(
        self, work: Callable[[], Result], done: Callable[[Future[Result]], None], *, in_order: bool = False
    ) -> None:
        """Run a job on a thread of its own, so that a stuck file delays neither other clips nor quitting."""
        job: Future[Result] = Future()
        after = [self._last_in_order] if in_order and self._last_in_order else []

        def run() -> None:
            concurrent.futures.wait(after)
            after.clear()
            try:
                job.set_result(work())
            except Exception as error:
                job.set_exception(error)
            if not self._stopped:
                self._job_ended.emit()

        self._jobs[job] = done
        if in_order:
            self._last_in_order = job
        thread = threading.Thread(target=run, name="echolume-keep", daemon=True)
        try:
            thread.start()
        except RuntimeError as error:  # The system refused another thread.
            job.set_exception(error)
            self._job_ended.emit()
        self._threads = list(filter(threading.Thread.is_alive, [*self._threads, thread]))

    def _collect(self) -> None:
        for job in [job for job in self._jobs if job.done()]:
            if done := self._jobs.pop(job, None):
                done(job)
        self.changed.emit()
        self.save()
