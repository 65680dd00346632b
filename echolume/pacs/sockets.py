"""Opening connections so that every wait can be cancelled, and wording their failures."""

import concurrent.futures
import errno
import os
import selectors
import socket
import ssl
import threading
import time
from collections.abc import Callable

from echolume.errors import Cancelled
from echolume.pacs.server import Server

POLL_SECONDS = 0.05

_UNDER_WAY = (0, errno.EINPROGRESS, errno.EWOULDBLOCK, getattr(errno, "WSAEWOULDBLOCK", 0))
_WRONG_NAME = (62, 64)  # OpenSSL's codes for another host name, and another IP address.
_NOT_TLS = ("WRONG_VERSION_NUMBER", "UNKNOWN_PROTOCOL", "RECORD_LAYER_FAILURE", "HTTP_REQUEST")


class Disconnected(Exception):
    """A connection failed. The text is the cause, without the name of the other side."""


class Stalled(Disconnected):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"it did not answer for {seconds:g} s, which is the timeout")


class Dropped(Disconnected):
    """The other side ended the connection, and gave no reason."""


def check_cancelled(cancel: threading.Event) -> None:
    if cancel.is_set():
        raise Cancelled("it was cancelled")


def connect(server: Server, cancel: threading.Event) -> socket.socket:
    """Return a non-blocking socket, secured if the server uses TLS. Raise `Disconnected` or `Cancelled`."""
    context = server.tls.context() if server.tls else None
    failures = []
    for family, _, _, _, address in _resolve(server, cancel):
        try:
            connection = _connect_to(family, address, server.timeout, cancel)
        except OSError as error:
            failures.append(failure_of(error))
        except Stalled as stall:
            failures.append(stall)
        else:
            if context is None:
                return connection
            return secure(connection, context, server.host, server.timeout, cancel)
    raise failures[0]


def secure(
    plain: socket.socket, context: ssl.SSLContext, host: str | None, timeout: float, cancel: threading.Event
) -> ssl.SSLSocket:
    """Do the TLS handshake: with `host` as its client, and without as its server."""
    check = _deadline(timeout, cancel)
    connection = plain
    try:
        connection = context.wrap_socket(
            plain, server_side=host is None, server_hostname=host, do_handshake_on_connect=False
        )
        while True:
            try:
                connection.do_handshake()
                return connection
            except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as wanted:
                wait_for(connection, writing=isinstance(wanted, ssl.SSLWantWriteError))
                check()
    except BaseException as error:
        connection.close()
        failure = failure_of(error) if isinstance(error, OSError) else error
        if isinstance(failure, Dropped | Stalled):
            raise Disconnected(f"TLS did not start: {failure}; does this port use TLS?") from None
        raise failure from None


def wait_for(connection: socket.socket, *, writing: bool) -> bool:
    """Wait briefly, and return whether the socket is ready."""
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_WRITE if writing else selectors.EVENT_READ)
        return bool(selector.select(POLL_SECONDS))


def failure_of(error: OSError) -> Disconnected:
    if isinstance(error, ssl.SSLCertVerificationError):
        if error.verify_code in _WRONG_NAME:
            return Disconnected("its TLS certificate is for another host name")
        advice = "" if "expired" in error.verify_message else "; give the CA file that signed it"
        return Disconnected(f"its TLS certificate is not trusted ({error.verify_message}){advice}")
    if isinstance(error, ConnectionRefusedError):
        return Disconnected("the connection was refused; check the port, and that the server is running")
    if isinstance(error, ConnectionError | ssl.SSLEOFError | ssl.SSLZeroReturnError | ssl.SSLSyscallError):
        return Dropped("it dropped the connection")
    if not isinstance(error, ssl.SSLError):
        return Disconnected(f"the connection failed: {error.strerror or error}")
    reason = error.reason or "UNKNOWN"
    if reason in _NOT_TLS:
        return Disconnected("it does not use TLS on this connection")
    words = reason.lower().replace("_", " ")
    if "ALERT" in reason and ("CERTIFICATE" in reason or "UNKNOWN_CA" in reason):
        return Disconnected(f"it wants a TLS certificate that it trusts from this computer ({words})")
    return Disconnected(f"TLS failed ({words})")


def _deadline(seconds: float, cancel: threading.Event) -> Callable[[], None]:
    """Return a function that raises once the time is up or the work is cancelled."""
    end = time.monotonic() + seconds

    def check() -> None:
        check_cancelled(cancel)
        if time.monotonic() > end:
            raise Stalled(seconds)

    return check


def _resolve(server: Server, cancel: threading.Event) -> list[tuple]:
    """The system's lookup cannot be interrupted, so it gets a thread that can be left to end alone."""
    answer: concurrent.futures.Future[list[tuple]] = concurrent.futures.Future()

    def look_up() -> None:
        try:
            answer.set_result(socket.getaddrinfo(server.host, server.port, type=socket.SOCK_STREAM))
        except Exception as error:
            answer.set_exception(error)

    check_cancelled(cancel)
    check = _deadline(server.timeout, cancel)
    thread = threading.Thread(target=look_up, name="echolume-pacs-lookup", daemon=True)
    thread.start()
    try:
        while thread.is_alive():
            check()
            thread.join(POLL_SECONDS)
        return sorted(answer.result(), key=lambda entry: entry[0] != socket.AF_INET)
    except Stalled:
        raise Disconnected(f"its host name was not found in {server.timeout:g} s, the timeout") from None
    except OSError as error:
        raise Disconnected(f"its host name is unknown ({error.strerror or error})") from None


def _connect_to(family: int, address: tuple, timeout: float, cancel: threading.Event) -> socket.socket:
    check = _deadline(timeout, cancel)
    connection = socket.socket(family, socket.SOCK_STREAM)
    try:
        connection.setblocking(False)
        if (code := connection.connect_ex(address)) in _UNDER_WAY:
            while not wait_for(connection, writing=True):
                check()
            code = connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if code:
            raise OSError(code, os.strerror(code))
    except BaseException:
        connection.close()
        raise
    return connection
