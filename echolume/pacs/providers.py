"""Replacements for three parts of a pynetdicom association.

Its own cannot be cancelled, do not tell why a connection ended, and time a whole message rather than a
silence. They hold a file in memory, or else in the system's temporary folder, where a broken transfer stays.
"""

import contextlib
import io
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator

from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dul import DULServiceProvider
from pynetdicom.pdu_primitives import A_P_ABORT, P_DATA
from pynetdicom.transport import T_CONNECT, AssociationSocket

from echolume.errors import Cancelled
from echolume.pacs.sockets import Disconnected, Dropped, Stalled, failure_of, wait_for

LARGEST_MESSAGE = 16 << 20  # For a PDU, and for all that is not a file.
NOT_DICOM = "what it sent is not valid DICOM"

_READ_SIZE = 1 << 18
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_TLS_STARTS = (0x15, 0x16)
_LAST_PDU_TYPE = 7

OpenFile = Callable[[str, str, str], io.BytesIO]  # From the class, the instance and the transfer syntax.


class Transport(AssociationSocket):
    """A connected, non-blocking socket. `failure` is the first reason for which it became unusable."""

    def __init__(
        self, association: Association, connection: socket.socket, timeout: float, cancel: threading.Event
    ) -> None:
        super().__init__(association, client_socket=connection)
        if association.is_requestor:
            self.event_queue.get()  # The event for an incoming connection.
        self.timeout = timeout
        self.failure: Exception | None = None
        self.has_received = False
        self._connection = connection
        self._cancel = cancel
        self._buffer = bytearray()
        self._is_awaited = False
        self._last_traffic = time.monotonic()
        with contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def fail(self, failure: Exception) -> None:
        self.failure = self.failure or failure

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Apply the timeout. Outside this block, a silence is due to work on this computer."""
        self._last_traffic = time.monotonic()
        self._is_awaited = True
        try:
            yield
        finally:
            self._is_awaited = False

    def connect(self, primitive: T_CONNECT) -> None:
        primitive.result = "Evt2"
        self.provider_queue.put(primitive)

    @property
    def ready(self) -> bool:
        if self.socket is None:
            return False
        if not self._buffer:
            self._read()
        # While pynetdicom waits for the connection to close, it closes it when nothing is ready.
        return bool(self._buffer or (self.failure and self.assoc.dul.state_machine.current_state != "Sta13"))

    def recv(self, nr_bytes: int) -> bytearray:
        if nr_bytes > LARGEST_MESSAGE:
            self.fail(Disconnected(f"it sent a PDU past the limit of {LARGEST_MESSAGE >> 20} MiB"))
            self._buffer.clear()
        while len(self._buffer) < nr_bytes and not self.failure:
            if not self._read():
                wait_for(self._connection, writing=False)
        data = self._buffer[:nr_bytes]
        del self._buffer[:nr_bytes]
        return data

    def send(self, bytestream: bytes) -> None:
        rest = memoryview(bytestream)
        while rest and not self._has_ended():
            try:
                rest = rest[self._connection.send(rest) :]
                self._last_traffic = time.monotonic()
            except _WOULD_BLOCK:
                wait_for(self._connection, writing=True)
                self._check_stall()
            except OSError as error:
                self._read()  # A TLS alert may tell more.
                self.fail(failure_of(error))
        if rest:
            self.event_queue.put("Evt17")

    def _read(self) -> bool:
        """Add what has arrived to the buffer, and return whether there was anything."""
        if self._has_ended():
            return False
        try:
            data = self._connection.recv(_READ_SIZE)
        except _WOULD_BLOCK:
            self._check_stall()
            return False
        except OSError as error:
            self.fail(failure_of(error))
            return False
        if not data:
            self.fail(Dropped("it dropped the connection"))
        elif not self.has_received and not 0 < data[0] <= _LAST_PDU_TYPE:
            uses_tls = data[0] in _TLS_STARTS
            self.fail(Disconnected("it uses TLS, which is off here" if uses_tls else NOT_DICOM))
        else:
            self.has_received = True
            self._buffer += data
            self._last_traffic = time.monotonic()
        return not self.failure

    def _has_ended(self) -> bool:
        if self._cancel.is_set():
            self.fail(Cancelled("it was cancelled"))
        return self.failure is not None

    def _check_stall(self) -> None:
        if self._is_awaited and time.monotonic() - self._last_traffic > self.timeout:
            self.fail(Stalled(self.timeout))


class UpperLayer(DULServiceProvider):
    """The connection's thread. However it ends, it wakes whoever waits for it, and prints nothing."""

    socket: Transport

    def run_reactor(self) -> None:
        try:
            super().run_reactor()
        except Disconnected as failure:
            self.socket.fail(failure)
        except Exception:  # Its parsers raise every kind of exception, and quote the data.
            self.socket.fail(Disconnected(NOT_DICOM))
        finally:
            self.state_machine.current_state = "Sta1"
            self.assoc.dimse.msg_queue.put((None, None))
            self.to_user_queue.put(A_P_ABORT())


class Messages(DIMSEServiceProvider):
    """Writes the data of each C-STORE request, as it arrives, to what `open_file` returns."""

    def __init__(self, association: Association, open_file: OpenFile | None) -> None:
        super().__init__(association)
        self.file: io.BytesIO | None = None  # The one that is arriving.
        self._open_file = open_file
        self._bytes_held = 0

    def receive_primitive(self, primitive: P_DATA) -> None:
        for context_id, fragment in primitive.presentation_data_value_list:
            if self.file is None or fragment[0] & 1:
                self._bytes_held += len(fragment)
            if self._bytes_held > LARGEST_MESSAGE:
                raise Disconnected(f"it sent a message past the limit of {LARGEST_MESSAGE >> 20} MiB")
            single = P_DATA()
            single.presentation_data_value_list.append((context_id, fragment))
            super().receive_primitive(single)
            if self.message is None:
                self.file = None
                self._bytes_held = 0
            elif isinstance(self.message, C_STORE_RQ) and self.file is None:
                self.file = self.message.data_set = self._start_file(context_id, self.message)

    def _start_file(self, context_id: int, request: C_STORE_RQ) -> io.BytesIO:
        contexts = {context.context_id: context for context in self.assoc.accepted_contexts}
        if self._open_file is None or context_id not in contexts:
            raise Disconnected("it sent a file that was not agreed on")
        command = request.command_set
        syntax = contexts[context_id].transfer_syntax[0]
        return self._open_file(command.AffectedSOPClassUID, command.AffectedSOPInstanceUID, syntax)
