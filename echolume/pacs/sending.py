"""C-STORE: sending files."""

import collections
import contextlib
import io
import tempfile
import threading
from collections.abc import Iterator
from typing import BinaryIO

from pydicom.uid import UID, DeflatedExplicitVRLittleEndian
from pynetdicom.dimse_primitives import C_STORE

from echolume.errors import Cancelled, InputError
from echolume.formats.file_errors import counted
from echolume.pacs import statuses
from echolume.pacs.contexts import PLAIN, Offer, classes_to_send, in_batches, offers_to_send
from echolume.pacs.files import DicomFile, inspect_file, unquoted_errors
from echolume.pacs.link import Link, associated, unexpected
from echolume.pacs.outgoing import Outgoing
from echolume.pacs.results import Progress, Transfer
from echolume.pacs.rewriting import rewrite
from echolume.pacs.server import PacsError, Server
from echolume.pacs.sockets import Disconnected, Stalled, check_cancelled

_MOST_BREAKS = 3  # In a row. A server may end the connection over one file that it dislikes.


def send(server: Server, outgoing: Outgoing, cancel: threading.Event, progress: Progress) -> Transfer:
    return _Sender(server, outgoing, cancel, progress).run()


class _Sender:
    def __init__(
        self, server: Server, outgoing: Outgoing, cancel: threading.Event, progress: Progress
    ) -> None:
        self._server = server
        self._cancel = cancel
        self._progress = progress
        self._count = len(outgoing.files)
        self._waiting = collections.deque(outgoing.files)
        self._current: DicomFile | None = None
        self._breaks = 0
        self._result = Transfer(
            server,
            sending=True,
            total=self._count + len(outgoing.problems),
            problems=list(outgoing.problems),
            notes=list(outgoing.notes),
        )
        uses = collections.Counter(file.instance_uid for file in outgoing.files)
        if repeats := self._count - len(uses):
            self._result.notes.append(
                f"{counted(repeats, 'file')} had the UID of another; a server keeps only one for each UID"
            )

    def run(self) -> Transfer:
        result = self._result
        while self._waiting:
            try:
                self._send_batch()
            except Cancelled:
                result.cancelled = True
                break
            except PacsError as error:
                if len(self._waiting) == self._count:
                    raise
                broken = self._current
                result.problems.append(f"{broken.path}: not confirmed by {error}" if broken else str(error))
                self._breaks += 1
                if not broken or self._breaks >= _MOST_BREAKS or isinstance(error.__cause__, Stalled):
                    result.problems += [f"{file.path}: not sent to {self._server}" for file in self._waiting]
                    break
        return result

    def _send_batch(self) -> None:
        """Send as many files as one association has contexts for."""
        batch, offers = next(in_batches(self._waiting, _offers_for))
        self._current = None
        with associated(self._server, offers, self._cancel) as link:
            for _ in batch:
                check_cancelled(self._cancel)
                self._current = file = self._waiting.popleft()
                try:
                    self._send_file(link, file)
                except InputError as error:
                    self._result.problems.append(f"{file.path}: {error}")
                self._breaks = 0
                self._progress(self._count - len(self._waiting), self._count)

    def _send_file(self, link: Link, file: DicomFile) -> None:
        server = self._server
        contexts = (
            link.context_for(kind, syntax)
            for kind in classes_to_send(file.class_uid)
            for syntax in _syntaxes_for(file, kind, link)
        )
        if (context := next(filter(None, contexts), None)) is None:
            raise InputError(f"{server} does not take {UID(file.class_uid).name}")
        class_uid = UID(context.abstract_syntax or "")
        syntax = context.transfer_syntax[0]
        request = C_STORE()
        request.MessageID = len(self._waiting) % 0xFFFF + 1
        request.AffectedSOPClassUID = class_uid
        request.AffectedSOPInstanceUID = UID(file.instance_uid)
        request.Priority = 0
        done = self._count - len(self._waiting) - 1
        with self._opened(file, class_uid, syntax) as (data, size):
            try:
                link.send_file(
                    request,
                    context.context_id,
                    data,
                    lambda: self._progress(done + data.tell() / size, self._count),
                )
            except OSError as error:  # Half a file has gone, so the connection must end.
                raise Disconnected(f"the file could not be read: {error.strerror}") from None
        _, response = link.receive()
        if not isinstance(response, C_STORE) or response.Status is None:
            raise unexpected()
        if response.MessageIDBeingRespondedTo != request.MessageID:
            raise unexpected()
        if statuses.is_warning(response.Status):
            warning = statuses.describe(response.Status)
            self._result.notes.append(f"{file.path}: {server} stored it with a warning: {warning}")
        elif response.Status != statuses.SUCCESS:
            raise InputError(f"{server} refused it: {statuses.describe(response.Status)}")
        self._result.paths.append(file.path)
        if syntax != file.syntax:
            self._result.notes.append(
                f"{file.path}: sent as {syntax.name}, since the server cannot take {UID(file.syntax).name}"
            )
        if class_uid != file.class_uid:
            self._result.notes.append(
                f"{file.path}: sent as {class_uid.name}, since the server does not take its retired form"
            )
        if file.lacks_uid:
            self._result.notes.append(f"{file.path}: sent with the SOP Instance UID of its meta information")

    @contextlib.contextmanager
    def _opened(self, file: DicomFile, class_uid: str, syntax: str) -> Iterator[tuple[BinaryIO, int]]:
        """Yield a file at the start of the data set in this class and syntax, and the file's size."""
        if inspect_file(file.path) != file:  # The user agreed to send what it was.
            raise InputError("it has changed since it was checked")
        with contextlib.ExitStack() as stack:
            if (class_uid, syntax) == (file.class_uid, file.syntax) and not file.lacks_uid:
                with unquoted_errors():
                    data: BinaryIO = stack.enter_context(file.path.open("rb"))
                start = file.start
            else:
                refusal = f"{self._server} needs it rewritten as {UID(syntax).name}, which failed"
                try:
                    with unquoted_errors():
                        data = stack.enter_context(tempfile.TemporaryFile())
                        notices = rewrite(file, class_uid, syntax, data, self._cancel)
                        data.flush()
                except InputError as error:
                    raise InputError(f"{refusal}: {error}") from None
                self._result.notes += [f"{file.path}: {notice}" for notice in notices]
                start = 0
            size = data.seek(0, io.SEEK_END)
            data.seek(start)
            yield data, size


def _syntaxes_for(file: DicomFile, class_uid: str, link: Link) -> tuple[str, ...]:
    """Return the syntaxes in which the file may go, the best first."""
    is_rewritten = file.lacks_uid or class_uid != file.class_uid  # And then it is not deflated again.
    # Orthanc 1.10, which gives DCMTK's name, confirms a deflated file and then stores it cut short.
    is_risky = is_rewritten or "DCMTK" in link.server_software
    return PLAIN if file.syntax == DeflatedExplicitVRLittleEndian and is_risky else (file.syntax, *PLAIN)


def _offers_for(file: DicomFile) -> list[Offer]:
    return offers_to_send(file.class_uid, file.syntax)
