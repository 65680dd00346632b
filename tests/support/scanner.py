"""Stand-ins for scanners. The messages follow the specification, and share no code with the product."""

import contextlib
import queue
import signal
import socket
import struct
import threading
import time

import numpy as np
import pytest

from echolume import InputError
from echolume.formats.igtl.image import Image
from echolume.formats.igtl.pose import Pose
from echolume.live.stream import Stream

PATIENCE = 180
SCALAR_TYPES = {"i1": 2, "u1": 3, "i2": 4, "u2": 5, "i4": 6, "u4": 7, "f4": 10, "f8": 11}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def _crc_of_byte(byte):
    crc = byte << 56
    for _ in range(8):
        crc = (crc << 1) ^ (0x1_42F0_E1EB_A9EA_3693 if crc >> 63 else 0)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def crc64(data):
    crc = 0
    for byte in data:
        crc = _CRC_TABLE[(crc >> 56) ^ byte] ^ ((crc << 8) % 2**64)
    return crc


def message(body, kind="IMAGE", device="Probe", stamp=0.0, version=1, size=None):
    names = kind.encode().ljust(12, b"\0") + device.encode().ljust(20, b"\0")
    numbers = (int(stamp), int(stamp % 1 * 2**32), len(body) if size is None else size, crc64(body))
    return struct.pack(">H", version) + names + struct.pack(">IIQQ", *numbers) + body


def image_content(pixels, spacing=(1, 1), axes=None, size=None, start=(0, 0, 0), extent=None, code=None):
    extent = extent or (pixels.shape[1], pixels.shape[0], 1)
    vectors = (np.eye(3) if axes is None else axes) * np.array([[spacing[1]], [spacing[0]], [1]])
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    endian = 1 if pixels.dtype.str[0] == ">" else 2
    return (
        struct.pack(">HBBBB", 1, channels, code or SCALAR_TYPES[pixels.dtype.str[1:]], endian, 1)
        + struct.pack(">3H", *(size or extent))
        + struct.pack(">12f", *vectors.flat, 10, 20, 30)
        + struct.pack(">6H", *start, *extent)
        + pixels.tobytes()
    )


def image(pixels, spacing=(1, 1), **header):
    return message(image_content(pixels, spacing), **header)


def with_metadata(content, entries, **header):
    index = struct.pack(">H", len(entries))
    index += b"".join(struct.pack(">HHI", len(key), 3, len(value)) for key, value in entries.items())
    data = "".join(key + value for key, value in entries.items()).encode()
    extended = struct.pack(">HHII", 12, len(index), len(data), 7)
    return message(extended + content + index + data, version=2, **header)


def damaged(data):
    return data[:-1] + bytes([data[-1] ^ 1])


class Scanner:
    """A server that sends whatever bytes it is given. It keeps its port while it is down."""

    def __init__(self, port=0):
        self._peer = None
        self._bind(port)
        self.port = self._socket.getsockname()[1]
        self.url = f"igtl://127.0.0.1:{self.port}"

    def _bind(self, port):
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        self._socket.settimeout(PATIENCE)
        self._socket.bind(("127.0.0.1", port))

    def accept(self):
        self._socket.listen()
        earlier, self._peer = self._peer, self._socket.accept()[0]
        self._peer.settimeout(PATIENCE)
        if earlier:
            earlier.close()

    def send(self, *messages):
        if self._peer is None:
            self.accept()
        self._peer.sendall(b"".join(messages))

    def wait_for_hang_up(self):
        with contextlib.suppress(ConnectionResetError):
            assert self._peer.recv(1) == b""

    def go_down(self):
        self.close()
        self._bind(self.port)

    def close(self):
        self._socket.close()
        if self._peer:
            self._peer.close()
        self._peer = None


@contextlib.contextmanager
def pyigtl_server(port=0):
    pyigtl = pytest.importorskip("pyigtl")
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    server = pyigtl.OpenIGTLinkServer(port, local_server=True)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    try:
        yield server
    finally:
        server.stop()


@contextlib.contextmanager
def pyigtl_client(port):
    client = pytest.importorskip("pyigtl").OpenIGTLinkClient("127.0.0.1", port)
    try:
        yield client
    finally:
        client.stop()


class FedStream(Stream):
    """A stream without a socket. Each method returns once the listeners have had their turn."""

    def __init__(self):
        super().__init__("fed")
        self._items = queue.Queue()

    def feed(self, pixels, stamp=0.0, spacing=None):
        self._give(Image(pixels, stamp, Pose.upright(pixels.shape, spacing)))
        return self.latest

    def feed_damaged(self):
        self._give(InputError("damaged"))

    def drop_out(self):
        self._give(None)

    def stop(self):
        super().stop()
        self._items.put((None, threading.Event()))

    def _give(self, item):
        done = threading.Event()
        self._items.put((item, done))
        assert done.wait(PATIENCE)

    def _read(self):
        self._note_connected()
        while True:
            item, done = self._items.get()
            try:
                if item is None:
                    return
                yield item
            finally:
                done.set()


@contextlib.contextmanager
def room_for(size):
    """Files cannot grow past this size. As on a full disk, a write is cut short and the next one fails."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
