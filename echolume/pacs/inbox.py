"""Storing the files that arrive, byte for byte, so that what is confirmed survives a power cut."""

import contextlib
import errno
import filecmp
import hashlib
import io
import itertools
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from pydicom import FileMetaDataset, config
from pydicom.dataelem import DataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_file_meta_info
from pynetdicom.dimse_primitives import C_STORE

from echolume.errors import InputError
from echolume.folders import check_writable
from echolume.formats.staging import locked_folder, remove_abandoned_staging
from echolume.pacs import statuses
from echolume.pacs.contexts import IMPLEMENTATION_NAME, IMPLEMENTATION_UID
from echolume.pacs.files import inspect_file
from echolume.pacs.link import Link
from echolume.pacs.results import Arrival
from echolume.pacs.sockets import Disconnected

_MOST_OPEN = 8  # A sender must wait for each answer, so one is usual.
_naming = threading.Lock()


class Refused(Exception):
    """A file was not stored. The text is the cause."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


def prepare_folder(folder: Path) -> None:
    """Make the folder, check that it can be written, and remove what a killed program left in it."""
    try:
        missing = list(itertools.takewhile(lambda path: not path.exists(), [folder, *folder.parents]))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for made in missing:
            _flush_folder(made.parent)
        check_writable(folder)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"{folder}: it cannot be written: {cause}") from error
    remove_abandoned_staging(folder)


class _Incoming(io.BytesIO):
    """A file in a hidden folder. pynetdicom wants this base class.

    After a failure it drops the rest of the data, so that the sender gets a status and not a broken line.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.error: OSError | None = None
        self._cleanup = contextlib.ExitStack()
        try:
            self.path = self._cleanup.enter_context(locked_folder(folder)) / "0"
            self._file = self._cleanup.enter_context(self.path.open("wb"))
        except OSError as error:
            self._give_up(error)

    def write(self, data: bytes) -> int:  # type: ignore[override]
        if self.error is None:
            try:
                self._file.write(data)
            except OSError as error:
                self._give_up(error)
        return len(data)

    def finish(self) -> None:
        if self.error is not None:
            raise self.error
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self._cleanup.close()

    def _give_up(self, error: OSError) -> None:
        self.error = error
        self.discard()


class Inbox:
    """Takes one connection's files into a folder. Close it after the link, to remove what is partial."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._open: list[_Incoming] = []

    def open_file(self, class_uid: str, instance_uid: str, syntax: str) -> io.BytesIO:
        if len(self._open) >= _MOST_OPEN:
            raise Disconnected("it sent files without waiting for the answers")
        start = _file_start(class_uid, instance_uid, syntax)
        file = _Incoming(self.folder)
        self._open.append(file)
        file.write(start)
        return file

    def answer(
        self, link: Link, context_id: int, request: C_STORE, report: Callable[[Arrival], object]
    ) -> None:
        """Store a request's file, `report` it, and tell the sender. Raise `Refused` if it was not stored."""
        response = C_STORE()
        response.MessageIDBeingRespondedTo = request.MessageID
        response.AffectedSOPClassUID = request.AffectedSOPClassUID
        response.AffectedSOPInstanceUID = request.AffectedSOPInstanceUID
        try:
            arrival = self._store(request)
        except Refused as refusal:
            response.Status = refusal.status
            link.send(response, context_id)
            raise
        report(arrival)
        response.Status = statuses.SUCCESS
        link.send(response, context_id)

    def close(self) -> None:
        while self._open:
            self._open.pop().discard()

    def _store(self, request: C_STORE) -> Arrival:
        file = request.DataSet
        if not isinstance(file, _Incoming):
            raise Refused(statuses.NOT_UNDERSTOOD, "it came without data")
        try:
            file.finish()
            _check(file.path, request)
            return self._name(file.path, str(request.AffectedSOPInstanceUID))
        except OSError as error:
            cause = f"{self.folder} cannot be written: {error.strerror or error}"
            raise Refused(statuses.OUT_OF_RESOURCES, cause) from error
        finally:
            file.discard()
            self._open.remove(file)

    def _name(self, written: Path, instance_uid: str) -> Arrival:
        """Give the file the first free name for its UID, unless a file of such a name has the same bytes."""
        stem = hashlib.sha256(instance_uid.encode()).hexdigest()[:20]
        number = 1
        while True:
            path = self.folder / (f"{stem}.dcm" if number == 1 else f"{stem}-{number}.dcm")
            is_new = _move_if_free(written, path)
            if is_new or (path.is_file() and filecmp.cmp(written, path, shallow=False)):
                _flush_folder(self.folder)
                return Arrival(path, instance_uid, repeated=not is_new, conflicting=is_new and number > 1)
            number += 1


def _file_start(class_uid: str, instance_uid: str, syntax: str) -> bytes:
    """Return the preamble and the meta information. They are the same whenever a file comes again."""
    meta = FileMetaDataset()
    for keyword, value in (
        ("MediaStorageSOPClassUID", class_uid),
        ("MediaStorageSOPInstanceUID", instance_uid),
        ("TransferSyntaxUID", syntax),
        ("ImplementationClassUID", IMPLEMENTATION_UID),
    ):
        meta.add(DataElement(keyword, "UI", value, validation_mode=config.IGNORE))
    meta.ImplementationVersionName = IMPLEMENTATION_NAME
    start = DicomBytesIO()
    write_file_meta_info(start, meta)
    return bytes(128) + b"DICM" + start.getvalue()


def _check(path: Path, request: C_STORE) -> None:
    try:
        file = inspect_file(path)
    except InputError as error:
        raise Refused(statuses.NOT_UNDERSTOOD, str(error)) from None
    if (file.class_uid, file.instance_uid) != (request.AffectedSOPClassUID, request.AffectedSOPInstanceUID):
        raise Refused(statuses.NOT_AS_STATED, "its UIDs are not those under which it was sent")


def _move_if_free(source: Path, target: Path) -> bool:
    try:
        os.link(source, target)  # Unlike renaming, it never replaces a file.
    except FileExistsError:
        return False
    except OSError:  # The file system has no links.
        with _naming:
            if os.path.lexists(target):
                return False
            source.rename(target)
    return True


def _flush_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network file systems cannot.
                raise
        finally:
            os.close(descriptor)
