"""A DICOM association, driven by the thread that made it."""

import contextlib
import logging
import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from pydicom.uid import UID
from pynetdicom import AE, build_context, build_role, evt
from pynetdicom.association import Association
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE, DimsePrimitiveType, DimseServiceType
from pynetdicom.pdu_primitives import A_ASSOCIATE, P_DATA
from pynetdicom.presentation import PresentationContext
from pynetdicom.transport import AddressInformation

from echolume.pacs.contexts import IMPLEMENTATION_NAME, IMPLEMENTATION_UID, Offer
from echolume.pacs.providers import NOT_DICOM, Messages, OpenFile, Transport, UpperLayer
from echolume.pacs.server import LOOPBACK, PacsError, Server
from echolume.pacs.sockets import Disconnected, Dropped, check_cancelled, connect

logging.getLogger("pynetdicom").setLevel(logging.CRITICAL + 1)  # Its messages quote patients' details.

_PDU_BYTES = 128 << 10  # DCMTK's largest.
_MOST_QUEUED = 16
_RELEASE_SECONDS = 2.0
_POLL_SECONDS = 0.01
_LAST_FRAGMENT = b"\2"
_FRAGMENT = b"\0"


class Link:
    """Every method that waits raises `Disconnected` or `Cancelled` when the connection ends."""

    def __init__(
        self,
        connection: socket.socket,
        mode: str,
        ae_title: str,
        timeout: float,
        cancel: threading.Event,
        open_file: OpenFile | None = None,
    ) -> None:
        self._connection = connection
        self._cancel = cancel
        self._association = association = Association(AE(ae_title), mode)
        association.dul = self._thread = UpperLayer(association)
        association.dimse = self._messages = Messages(association, open_file)
        association.acse_timeout = None
        association.network_timeout = None
        self._thread.name = "echolume-pacs-connection"
        self._thread.daemon = True
        self.transport = Transport(association, connection, timeout, cancel)
        association.set_socket(self.transport)
        own, other = association.requestor, association.acceptor
        if association.is_acceptor:
            own, other = other, own
        own.ae_title = ae_title
        own.maximum_length = _PDU_BYTES
        own.implementation_class_uid = UID(IMPLEMENTATION_UID)
        own.implementation_version_name = IMPLEMENTATION_NAME
        own.address_info = other.address_info = AddressInformation(LOOPBACK, 0)  # Only its events use them.
        association.bind(evt.EVT_FSM_TRANSITION, self._notice_protocol_error)

    def request(self, server: Server, offers: Sequence[Offer]) -> None:
        """Ask for an association. Afterwards, `context_for` tells which offers the server accepted."""
        association = self._association
        contexts = [build_context(offer.class_uid, list(offer.syntaxes)) for offer in offers]
        for number, context in enumerate(contexts):
            context.context_id = 2 * number + 1
        association.acceptor.ae_title = server.ae_title
        association.requestor.requested_contexts = contexts
        for class_uid in dict.fromkeys(offer.class_uid for offer in offers if offer.incoming):
            association.requestor.add_negotiation_item(build_role(class_uid, scp_role=True))
        with self.transport.waiting():
            association.request()
        answer = association.acceptor.primitive
        if answer is not None and association.is_rejected:
            raise Disconnected(_rejection(answer, server))
        if answer is None:
            failure = self._failure()
            if isinstance(failure, Dropped):
                doubt = "wants a certificate from this computer" if server.tls else "needs TLS"
                raise Dropped(f"{failure} at once; perhaps it {doubt}, or {unknown_caller(server)}")
            raise failure

    def accept(
        self, choose: Callable[[UID, Sequence[UID]], UID | None], callers: Sequence[str] = ()
    ) -> str | None:
        """Answer a request for an association, and return the caller's AE title, or None if it asks for none.

        `choose` returns the transfer syntax to accept for a class. `callers` limits who may call.
        """
        association = self._association
        self._thread.start()
        with self.transport.waiting():
            request = self._thread.receive_pdu(wait=True)
            if not isinstance(request, A_ASSOCIATE):
                if isinstance(self._failure(), Dropped) and not self.transport.has_received:
                    return None
                raise self._failure()
            supported: dict[UID, list[str]] = {}
            for context in request.presentation_context_definition_list:
                class_uid = UID(context.abstract_syntax or "")
                if syntax := choose(class_uid, context.transfer_syntax):
                    context.transfer_syntax = [syntax]  # Or pynetdicom would choose by its own order.
                    supported.setdefault(class_uid, []).append(syntax)
            association.acceptor.supported_contexts = [build_context(*item) for item in supported.items()]
            association.requestor.primitive = request
            association.ae.require_calling_aet = list(callers)
            association.acse.negotiate_association()
        if association.is_rejected:
            raise Disconnected(f"its AE title {request.calling_ae_title!r} is not among those allowed")
        return request.calling_ae_title

    def context_for(self, class_uid: str, syntax: str | None = None) -> PresentationContext | None:
        for context in self._association.accepted_contexts:
            if context.abstract_syntax == class_uid and syntax in (None, context.transfer_syntax[0]):
                return context
        return None

    @property
    def server_software(self) -> str:
        return self._association.acceptor.implementation_version_name or ""

    @property
    def is_receiving_file(self) -> bool:
        return self._messages.file is not None

    def send(self, message: DimsePrimitiveType, context_id: int | None) -> None:
        self._messages.send_msg(message, context_id or 1)

    def send_file(
        self, request: C_STORE, context_id: int | None, file: BinaryIO, report: Callable[[], object]
    ) -> None:
        """Send a request with the rest of the file as its data, holding little of it at a time."""
        context_id = context_id or 1
        size = max(min(self._messages.maximum_pdu_size or _PDU_BYTES, _PDU_BYTES), 16) // 2 * 2
        command = C_STORE_RQ()
        command.primitive_to_message(request)
        command.command_set.CommandDataSetType = 1
        for pdu in command.encode_msg(context_id, size):
            self._thread.send_pdu(pdu)
        following = file.read(size - 6)
        while part := following:
            following = file.read(size - 6)
            pdu = P_DATA()
            # Only a deflated file may have an odd length, and the standard has it padded.
            fragment = (_FRAGMENT if following else _LAST_FRAGMENT) + part + b"\0" * (len(part) % 2)
            pdu.presentation_data_value_list.append((context_id, fragment))
            self._thread.send_pdu(pdu)
            with self.transport.waiting():
                while self._thread.to_provider_queue.qsize() * size > _MOST_QUEUED * _PDU_BYTES:
                    if not self._thread.is_alive():
                        raise self._failure()
                    time.sleep(0.001)
            report()

    def receive(self) -> tuple[int, DimseServiceType]:
        """Return the next message, and the number of its context. Raise `Released` after the last."""
        acse = self._association.acse
        with self.transport.waiting():
            while True:
                try:
                    context_id, message = self._messages.msg_queue.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    if acse.is_release_requested():
                        acse.send_release(is_response=True)
                        self._thread.join()
                        raise Released("it ended the connection early") from None
                    continue
                if context_id is None or message is None:
                    raise self._failure()
                return context_id, message

    def release(self) -> None:
        """End the association politely. The work is done, so a failure here does not matter."""
        if self._association.is_established and self._thread.is_alive():
            self.transport.timeout = min(self.transport.timeout, _RELEASE_SECONDS)
            with self.transport.waiting():
                self._association.acse.negotiate_release()

    def close(self) -> None:
        self.transport.fail(Disconnected("the connection was closed"))
        self._thread.kill_dul()
        if self._thread.ident is not None:
            self._thread.join()
        self._connection.close()

    def _notice_protocol_error(self, event: evt.Event) -> None:
        if event.action == "AA-8" or event.fsm_event == "Evt19":  # An unexpected or invalid PDU.
            self.transport.fail(unexpected())

    def _failure(self) -> Exception:
        check_cancelled(self._cancel)
        return self.transport.failure or Dropped("it aborted the connection")


class Released(Dropped):
    """The other side ended the association in the regular way."""


@contextlib.contextmanager
def associated(
    server: Server, offers: Sequence[Offer], cancel: threading.Event, open_file: OpenFile | None = None
) -> Iterator[Link]:
    """Yield a link to the server, and turn its failures into a `PacsError` that names the server."""
    try:
        connection = connect(server, cancel)
        link = Link(connection, "requestor", server.calling_ae, server.timeout, cancel, open_file)
        with contextlib.closing(link):
            link.request(server, offers)
            yield link
            link.release()
    except Disconnected as failure:
        raise PacsError(f"{server}: {failure}") from failure


def unknown_caller(server: Server) -> str:
    return f"does not list this computer's AE title, {server.calling_ae}"


def unexpected() -> Disconnected:
    return Disconnected(NOT_DICOM)


def _rejection(answer: A_ASSOCIATE, server: Server) -> str:
    reasons: dict[tuple[int | None, int | None], str] = {
        (1, 3): f"it rejected this computer's AE title, {server.calling_ae}; ask for it to be listed there",
        (1, 7): f"it rejected the AE title {server.ae_title}, which is not its own",
        (3, 1): "it is too busy; try again later",
        (3, 2): "it has too many connections; try again later",
    }
    other = f"it rejected the connection; perhaps it {unknown_caller(server)}"
    return reasons.get((answer.result_source, answer.diagnostic), other)
