"""Receiving frames from an OpenIGTLink server, such as PLUS or 3D Slicer."""

import contextlib
import functools
import socket
import time
from collections.abc import Generator

from echolume.errors import InputError
from echolume.formats.igtl.image import Image
from echolume.formats.igtl.matching import Matcher
from echolume.formats.igtl.reader import ImageReader
from echolume.formats.plus.calibration import Config, read_calibration
from echolume.live.address import Address
from echolume.live.stream import Stream

_CONNECT_SECONDS = 2.0
_POLL_SECONDS = 0.1
_SHORTEST_POLL_SECONDS = 0.001
_MESSAGE_TIMEOUT_SECONDS = 5.0
# A frozen scanner may be silent for minutes, so TCP keep-alive is what detects a lost peer.
# macOS has another name for the idle time.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 2, "TCP_KEEPALIVE": 2, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 3}


class IgtlStream(Stream):
    """The IMAGE messages of one device, each with the transforms of its moment.

    Parameters
    ----------
    address : str or Address
        `igtl://HOST[:PORT][/DEVICE]`. The server need not be running yet.
    config : path-like, optional
        A PLUS configuration with the probe's calibration, for a server that does not send it.
    """

    def __init__(self, address: str | Address, *, config: Config | None = None) -> None:
        self.address = Address.parse(address) if isinstance(address, str) else address
        super().__init__(str(self.address))
        self.calibration = None if config is None else read_calibration(config)
        self._matcher = Matcher()
        self._device = self.address.device or None
        self._reader: ImageReader | None = None

    @property
    def devices(self) -> tuple[str, ...]:
        return self._reader.devices if self._reader else ()

    def _read(self) -> Generator[Image | InputError, None, None]:
        if self._reader and len(self._reader.devices) > 1:  # Keep the same device after reconnecting.
            self._device = self._reader.device
        with socket.create_connection((self.address.host, self.address.port), _CONNECT_SECONDS) as peer:
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
            for option in _KEEP_ALIVE.keys() & vars(socket):
                with contextlib.suppress(OSError):  # If the system refuses, its longer default applies.
                    peer.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), _KEEP_ALIVE[option])
            self._reader = ImageReader(functools.partial(self._read_into, peer), self._device)
            self._matcher = Matcher()
            self._note_connected()
            try:
                for item in self._reader.with_transforms():
                    yield from self._matcher.add(item)
            except OSError:
                yield from self._matcher.overdue(all_held=True)
                raise

    def _read_into(self, peer: socket.socket, view: memoryview) -> int:
        deadline = time.monotonic() + _MESSAGE_TIMEOUT_SECONDS
        while not self._stopped.is_set():
            peer.settimeout(min(max(self._matcher.patience(), _SHORTEST_POLL_SECONDS), _POLL_SECONDS))
            try:
                if count := peer.recv_into(view):
                    return count
                raise ConnectionError("the server closed the connection")
            except TimeoutError as error:
                if error.errno:  # A keep-alive failure, not our polling timeout.
                    raise
                for image in self._matcher.overdue():
                    self._deliver(image)
                if self._reader and self._reader.within_message and time.monotonic() > deadline:
                    raise ConnectionError("the server fell silent within a message") from error
        raise ConnectionError("the stream was stopped")
