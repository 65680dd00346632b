"""Picking one device's images out of a stream of messages."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from echolume.errors import InputError
from echolume.formats.igtl.image import MAX_MESSAGE_BYTES, Image, decode_image, too_large
from echolume.formats.igtl.message import HEADER_SIZE, Header, content_of, parse_header

_IMAGE_START = re.compile(rb"\x00[\x01\x02]IMAGE\x00")
_CHUNK = 1 << 16
_MAX_DEVICES = 32


class ImageReader:
    """Yields each image, or in its place the reason why it cannot be used.

    `read_into` fills at least a byte of its buffer and says how many, or raises OSError, which ends the
    reading. Without a `device`, the first to send a usable image is followed.
    """

    def __init__(self, read_into: Callable[[memoryview], int], device: str | None = None) -> None:
        self.device = device
        self.devices: tuple[str, ...] = ()  # All that have sent images.
        self.within_message = False
        self._read_into = read_into
        self._unread = b""
        self._scratch = memoryview(bytearray(_CHUNK))
        self._earlier: np.ndarray | None = None

    def __iter__(self) -> Iterator[Image | InputError]:
        while True:
            self.within_message = False
            start = bytearray(HEADER_SIZE)
            self._fill(memoryview(start))
            try:
                header = parse_header(start)
                if header.body_size > MAX_MESSAGE_BYTES:
                    raise too_large(header.body_size)
            except InputError as error:
                yield error
                self._find_next_image(bytes(start[1:]))
                continue
            if not self._is_wanted(header):
                for left in range(header.body_size, 0, -_CHUNK):
                    self._fill(self._scratch[:left])
                continue
            try:
                yield self._read_image(header)
            except InputError as error:
                yield error
            except OSError:
                yield InputError("an image was cut short")
                raise

    def _is_wanted(self, header: Header) -> bool:
        if header.kind != "IMAGE" or not header.body_size:  # An empty one says that there is no image.
            return False
        if header.device not in self.devices and len(self.devices) < _MAX_DEVICES:
            self.devices += (header.device,)
        return self.device in (None, header.device)

    def _read_image(self, header: Header) -> Image:
        body = np.empty(header.body_size, np.uint8).data  # It takes memory only as it fills.
        self._fill(body)
        pixels, pose = decode_image(content_of(header, body), self._earlier)
        self.device, self._earlier = header.device, pixels
        return Image(pixels, header.timestamp, pose)

    def _fill(self, view: memoryview) -> None:
        filled = min(len(view), len(self._unread))
        view[:filled], self._unread = self._unread[:filled], self._unread[filled:]
        while filled < len(view):
            self.within_message |= filled > 0
            filled += self._read_into(view[filled:])
        self.within_message = True

    def _find_next_image(self, data: bytes) -> None:
        """The sizes can no longer be trusted. A false start among the pixels will fail its CRC check."""
        data += self._unread
        while not (found := _IMAGE_START.search(data)):
            data = data[-HEADER_SIZE:] + self._scratch[: self._read_into(self._scratch)]
        self._unread = data[found.start() :]
