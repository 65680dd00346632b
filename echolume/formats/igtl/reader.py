"""Picking one device's images out of a stream of messages."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
from fastcrc import crc64

from echolume.errors import InputError
from echolume.formats.igtl import image, message, transform
from echolume.formats.igtl.image import FIELDS_SIZE, MAX_MESSAGE_BYTES, Image, content_size
from echolume.formats.igtl.message import EXTENDED_HEADER_SIZE, HEADER_SIZE, Header, image_starts
from echolume.formats.igtl.transform import Transform

_CHUNK = 1 << 16
_MAX_DEVICES = 32


def _overstated(header: Header) -> InputError:
    return InputError(f"a message is cut short, or its header overstates its {header.body_size:,} bytes")


class ImageReader:
    """Yields each image, or in its place the reason why it cannot be used.

    `read_into` fills at least a byte of its buffer and returns how many, or raises OSError, which ends the
    reading. Without a `device`, the first to send a usable image is followed.
    """

    def __init__(self, read_into: Callable[[memoryview], int], device: str | None = None) -> None:
        self.device = device
        self.devices: tuple[str, ...] = ()  # All that have sent images.
        self.within_message = False
        self._read_into = read_into
        self._unread = bytearray()
        self._scratch = memoryview(bytearray(_CHUNK))
        self._previous: np.ndarray | None = None
        self._previous_size = 0

    def __iter__(self) -> Iterator[Image | InputError]:
        return (item for item in self.with_transforms() if not isinstance(item, Transform))

    def with_transforms(self) -> Iterator[Image | Transform | InputError]:
        """Also yield the transforms that come between the images."""
        while True:
            wanted = False
            try:
                header = self._read_header()
                if wanted := self._is_wanted(header):
                    yield self._read_image(header)
                elif header.kind in transform.KINDS and header.body_size <= transform.MAX_BYTES:
                    yield from self._read_transforms(header)
                else:
                    for _ in self._parts_of(header):
                        pass
            except InputError as error:  # Where this message ends is no longer known.
                yield error
                self._find_next_image()
            except OSError:
                if wanted:
                    yield InputError("an image was cut short")
                raise

    def _read_header(self) -> Header:
        self.within_message = False
        self._buffer_at_least(1)
        self.within_message = True
        data = self._peek(HEADER_SIZE)
        del self._unread[:1]  # After a bad header, the next may start at any later byte.
        header = message.parse_header(data)
        if header.body_size > MAX_MESSAGE_BYTES:
            raise image.too_large(header.body_size)
        del self._unread[: HEADER_SIZE - 1]
        return header

    def _is_wanted(self, header: Header) -> bool:
        if header.kind != "IMAGE" or not header.body_size:  # An empty one means that there is no image.
            return False
        if header.device not in self.devices and len(self.devices) < _MAX_DEVICES:
            self.devices += (header.device,)
        return self.device in (None, header.device)

    def _read_image(self, header: Header) -> Image | InputError:
        """Read an image. The error of a message that came whole is returned, and any other is raised."""
        content, metadata = self._read_body(header)
        try:
            pixels, pose = image.decode_image(content, self._previous)
        except InputError as error:
            return error
        self.device = header.device
        self._previous = pixels
        self._previous_size = header.body_size
        status = transform.stated_status(metadata)
        found = Image(pixels, header.timestamp, pose, device=header.device, status=status)
        return image.with_stated_scale(found, metadata)

    def _read_transforms(self, header: Header) -> list[Transform]:
        body = b"".join(self._parts_of(header))
        with contextlib.suppress(InputError):  # A damaged one counts as missing. No frame is lost by it.
            return transform.decode_transforms(header, *message.unwrap(header, memoryview(body)))
        return []

    def _read_body(self, header: Header) -> tuple[memoryview, dict[str, str]]:
        # An image's own fields give its length a second time, so nothing need be waited for to check it.
        start, end = message.content_span(header, self._peek(min(header.body_size, EXTENDED_HEADER_SIZE)))
        if end - start > content_size(self._peek(min(end, start + FIELDS_SIZE))[start:]):
            raise _overstated(header)
        body = np.empty(header.body_size, np.uint8).data  # It takes memory only as it fills.
        filled = 0
        try:
            if header.body_size <= self._previous_size:  # It can hold up the stream for one frame at most.
                self._fill(body)
                filled = len(body)
            else:
                for part in self._parts_of(header, tolerated=1):  # Pixels may look like a header.
                    body[filled : filled + len(part)] = part
                    filled += len(part)
            return message.unwrap(header, body)
        except InputError:
            self._unread[:0] = body[:filled]  # Later messages may be among them.
            raise

    def _parts_of(self, header: Header, tolerated: int = 0) -> Iterator[bytearray]:
        """Yield a body in parts. Images that start within it show that its header overstates it."""
        left = header.body_size
        crc = 0
        while left:
            self._buffer_at_least(min(left, HEADER_SIZE))
            seen = min(left, len(self._unread), _CHUNK)
            count = seen if seen == left else seen - HEADER_SIZE + 1  # The rest may be a header's start.
            for start in image_starts(self._unread, seen):
                size = HEADER_SIZE + message.parse_header(self._unread[start : start + HEADER_SIZE]).body_size
                if start + size == left and crc64.ecma_182(self._peek(left), crc) == header.crc:
                    count = left  # The image really is this message's content.
                    break
                if not tolerated:
                    raise _overstated(header)
                tolerated -= 1
            part = self._peek(count)
            del self._unread[:count]
            left -= count
            crc = crc64.ecma_182(part, crc)
            yield part

    def _find_next_image(self) -> None:
        """Skip to the next IMAGE header. A false one among the pixels will fail its CRC check."""
        self.within_message = False
        while (start := next(image_starts(self._unread, len(self._unread)), None)) is None:
            del self._unread[:-HEADER_SIZE]
            self._buffer_at_least(len(self._unread) + 1)
        del self._unread[:start]

    def _buffer_at_least(self, count: int) -> None:
        while len(self._unread) < count:
            self._unread += self._scratch[: self._read_into(self._scratch)]

    def _peek(self, count: int) -> bytearray:
        self._buffer_at_least(count)
        return self._unread[:count]

    def _fill(self, view: memoryview) -> None:
        filled = min(len(view), len(self._unread))
        view[:filled] = self._unread[:filled]
        del self._unread[:filled]
        while filled < len(view):
            filled += self._read_into(view[filled:])
