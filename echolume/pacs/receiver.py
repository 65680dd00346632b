"""A storage server that a scanner can send to. ssl, pydicom and pynetdicom are imported on first use."""

import contextlib
import errno
import ipaddress
import os
import socket
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from echolume.error_messages import explain
from echolume.errors import Cancelled, InputError
from echolume.formats.file_errors import check_is_path, printable
from echolume.pacs.results import Arrival
from echolume.pacs.server import (
    LOOPBACK,
    OWN_AE_TITLE,
    USUAL_PORT,
    USUAL_TIMEOUT,
    Tls,
    check_ae_title,
    check_host,
    check_port,
    check_timeout,
    format_address,
)

if TYPE_CHECKING:
    from echolume.pacs.inbox import Inbox
    from echolume.pacs.link import Link

MOST_CONNECTIONS = 16
IDLE_TIMEOUT = 600.0  # A scanner may hold its connection open between the pictures of an examination.


def _ignore(_: object) -> None:
    pass


class Receiver:
    """Stores what is sent to it in a folder, from when it is made until it is closed.

    Parameters
    ----------
    port : with 0, the system picks one, which is then in `port`.
    host : the address to listen on. By default only this computer can connect; "0.0.0.0" lets any.
    ae_title : its own. It answers to any other as well.
    callers : the only AE titles that may send. By default, any may.
    tls : its certificate and key. With a CA file, a sender needs a certificate from that authority.
    timeout : the seconds for which a sender may stay silent.
    on_file, on_problem : are called on the receiver's threads, with an `Arrival` or a line of text.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        port: int = USUAL_PORT,
        *,
        host: str = LOOPBACK,
        ae_title: str = OWN_AE_TITLE,
        callers: Sequence[str] = (),
        tls: Tls | None = None,
        timeout: float = IDLE_TIMEOUT,
        on_file: Callable[[Arrival], object] = _ignore,
        on_problem: Callable[[str], object] = _ignore,
    ) -> None:
        from echolume.pacs.inbox import prepare_folder

        check_is_path(folder)
        check_port(port, lowest=0)
        check_host(host)
        check_timeout(timeout)
        self._callers = [callers] if isinstance(callers, str) else list(callers)
        for title in (ae_title, *self._callers):
            check_ae_title(title)
        self.folder = Path(folder).absolute()
        self.ae_title = ae_title
        self.tls = tls
        self._context = tls.context(receiving=True) if tls else None
        self._timeout = timeout
        self._on_file = on_file
        self._on_problem = on_problem
        self._stopping = threading.Event()
        self._links: dict[threading.Thread, Link | None] = {}
        prepare_folder(self.folder)
        self._listener = _listen(host, port)
        self.host, self.port = self._listener.getsockname()[:2]
        self._thread = threading.Thread(target=self._accept, name="echolume-pacs-receiver", daemon=True)
        self._thread.start()

    @property
    def address(self) -> str:
        return format_address(self.ae_title, self.host, self.port)

    @property
    def is_public(self) -> bool:
        """Whether other computers can connect."""
        return not ipaddress.ip_address(self.host).is_loopback

    @property
    def is_busy(self) -> bool:
        """Whether a file is arriving."""
        return any(link.is_receiving_file for link in list(self._links.values()) if link)

    def stop(self) -> None:
        """Ask the threads to end, without blocking. A file that is half here is dropped, unconfirmed."""
        self._stopping.set()

    def join(self) -> None:
        self._thread.join()

    def close(self) -> None:
        self.stop()
        self.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _accept(self) -> None:
        from echolume.pacs.sockets import POLL_SECONDS, wait_for

        with self._listener:
            while not self._stopping.is_set():
                for ended in [thread for thread in self._links if not thread.is_alive()]:
                    del self._links[ended]
                # Past the limit, senders wait in the system's queue.
                if len(self._links) >= MOST_CONNECTIONS:
                    self._stopping.wait(POLL_SECONDS)
                elif wait_for(self._listener, writing=False):
                    try:
                        self._start_connection()
                    except OSError:  # The sender has gone again, or this program has too many files open.
                        self._stopping.wait(POLL_SECONDS)
        for thread in self._links:
            thread.join()

    def _start_connection(self) -> None:
        connection, address = self._listener.accept()
        thread = threading.Thread(
            target=self._serve, args=(connection, address[0]), name="echolume-pacs-sender", daemon=True
        )
        self._links[thread] = None
        thread.start()

    def _serve(self, connection: socket.socket, sender: str) -> None:
        from echolume.pacs.contexts import syntax_to_accept
        from echolume.pacs.inbox import Inbox
        from echolume.pacs.link import Link
        from echolume.pacs.sockets import Disconnected, secure

        opening = min(self._timeout, USUAL_TIMEOUT)
        try:
            with contextlib.ExitStack() as stack:
                stack.enter_context(connection).setblocking(False)
                if self._context is not None:
                    connection = secure(connection, self._context, None, opening, self._stopping)
                inbox = stack.enter_context(contextlib.closing(Inbox(self.folder)))
                link = Link(connection, "acceptor", self.ae_title, opening, self._stopping, inbox.open_file)
                stack.callback(link.close)
                self._links[threading.current_thread()] = link
                if (title := link.accept(syntax_to_accept, self._callers)) is not None:
                    sender = f"{printable(title)}@{sender}"
                    link.transport.timeout = self._timeout
                    self._answer(link, inbox, sender)
        except Cancelled:
            pass
        except Disconnected as failure:
            self._on_problem(f"{sender}: {failure}")
        except Exception as error:
            self._on_problem(f"{sender}: {explain(error)}")

    def _answer(self, link: "Link", inbox: "Inbox", sender: str) -> None:
        from pynetdicom.dimse_primitives import C_ECHO, C_STORE

        from echolume.pacs.inbox import Refused
        from echolume.pacs.sockets import Disconnected, Dropped, Stalled
        from echolume.pacs.statuses import SUCCESS

        while True:
            try:
                context_id, request = link.receive()
            except (Dropped, Stalled) as failure:
                if link.is_receiving_file:
                    raise Disconnected(f"a file was not stored: {failure}") from None
                return
            if isinstance(request, C_STORE) and request.MessageID is not None:
                try:
                    inbox.answer(link, context_id, request, self._on_file)
                except Refused as refusal:
                    self._on_problem(f"{sender}: a file was not stored: {refusal}")
            elif isinstance(request, C_ECHO) and request.MessageID is not None:
                response = C_ECHO()
                response.MessageIDBeingRespondedTo = request.MessageID
                response.AffectedSOPClassUID = request.AffectedSOPClassUID
                response.Status = SUCCESS
                link.send(response, context_id)
            else:
                raise Disconnected("it asked for something other than storing a file")


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        causes = {
            errno.EADDRINUSE: "another program uses this port",
            errno.EACCES: "this user may not use this port; choose one above 1023",
        }
        cause = causes.get(error.errno or 0, "it is not an address of this computer")
        raise InputError(f"{host}:{port}: it cannot be listened on: {cause}") from error
    listener.setblocking(False)
    return listener
