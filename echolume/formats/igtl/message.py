"""What every OpenIGTLink message shares: the header, the checksum, and version 2's wrapping."""

import re
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fastcrc import crc64

from echolume.errors import InputError

_HEADER = struct.Struct(">H12s20sQQQ")
_EXTENDED_HEADER = struct.Struct(">HHII")  # Its own size, the metadata's index and data sizes, an ID.
_METADATA_ENTRY = struct.Struct(">H2xI")  # The sizes of its key and its value.
# Version, type, a device's name or none, a timestamp, and a size that is under 4 GiB.
_IMAGE_HEADER = re.compile(rb"\x00[\x01\x02]IMAGE\x00.{6}([^\x00].{19}|\x00{20}).{8}\x00{4}.{12}", re.DOTALL)
_PLAUSIBLE_START = re.compile(rb"\x00[\x01-\x09][A-Za-z_]")
_STAMPS_PER_SECOND = 2**32
_ASCII = 3  # IANA's number for the character set.

NAME_BYTES = 20
HEADER_SIZE = _HEADER.size
EXTENDED_HEADER_SIZE = _EXTENDED_HEADER.size


class Header(NamedTuple):
    version: int
    kind: str
    device: str
    timestamp: float  # Seconds since 1970, or 0 if the sender gives none.
    body_size: int
    crc: int


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace").strip()


def parse_header(data: bytes | bytearray) -> Header:
    if not _PLAUSIBLE_START.match(data):
        raise InputError("the data is not OpenIGTLink, or a message was cut short")
    version, kind, device, stamp, body_size, crc = _HEADER.unpack(data)
    return Header(version, _text(kind), _text(device), stamp / _STAMPS_PER_SECOND, body_size, crc)


def image_starts(data: bytearray, end: int) -> Iterator[int]:
    """Yield the offsets of whole IMAGE headers before `end`. The pattern alone is slow on black pixels."""
    found = 1
    while (found := data.find(b"IMAGE", found + 1, end)) >= 0:
        if _IMAGE_HEADER.match(data, found - 2, end):
            yield found - 2


def content_span(header: Header, opening: bytearray | memoryview) -> tuple[int, int]:
    """Return where the content starts and ends, in a body that opens with these bytes."""
    if header.version == 1:
        return 0, header.body_size
    if header.version != 2:
        raise InputError(f"header version {header.version} is not supported")
    if len(opening) >= _EXTENDED_HEADER.size:
        start, index_size, metadata_size, _ = _EXTENDED_HEADER.unpack_from(opening)
        end = header.body_size - index_size - metadata_size
        if _EXTENDED_HEADER.size <= start <= end:
            return start, end
    raise InputError("an image's extended header does not fit its message")


def unwrap(header: Header, body: memoryview) -> tuple[memoryview, dict[str, str]]:
    """Check a body. Return its content, and version 2's metadata by lower-case key."""
    if crc64.ecma_182(body) != header.crc:
        raise InputError("an image failed its CRC check")
    start, end = content_span(header, body)
    index_size = _EXTENDED_HEADER.unpack_from(body)[1] if header.version == 2 else 0
    return body[start:end], _metadata(body[end : end + index_size], body[end + index_size :])


def _metadata(index: memoryview, data: memoryview) -> dict[str, str]:
    """Parse the metadata. It is empty if malformed, since the frame can be used without it."""
    if len(index) != 2 + int.from_bytes(index[:2]) * _METADATA_ENTRY.size:
        return {}
    entries = {}
    end = 0
    for key_size, value_size in _METADATA_ENTRY.iter_unpack(index[2:]):
        start = end
        middle = start + key_size
        end = middle + value_size
        entries[_text(bytes(data[start:middle])).lower()] = _text(bytes(data[middle:end]))
    return entries if end <= len(data) else {}


def check_stamp(device: str, timestamp: float) -> None:
    if not (device.isascii() and device.isprintable() and len(device) <= NAME_BYTES):
        raise InputError(f"the device name {device!r} must be at most {NAME_BYTES} ASCII characters")
    if not 0 <= timestamp <= 2**32:
        raise InputError(f"the timestamp {timestamp} is not a number of seconds from 1970 to 2106")


def pack_message(
    kind: str, device: str, timestamp: float, content: bytes, metadata: Mapping[str, str] | None = None
) -> bytes:
    """Pack a message with header version 1, which every peer reads; or with 2 if it has metadata."""
    if metadata:
        index = len(metadata).to_bytes(2)
        index += b"".join(struct.pack(">HHI", len(key), _ASCII, len(text)) for key, text in metadata.items())
        data = "".join(key + text for key, text in metadata.items()).encode("ascii")
        content = (
            _EXTENDED_HEADER.pack(_EXTENDED_HEADER.size, len(index), len(data), 0) + content + index + data
        )
    stamp = min(int(timestamp * _STAMPS_PER_SECOND), 2**64 - 1)  # The very last ones round up as floats.
    crc = crc64.ecma_182(content)
    return (
        _HEADER.pack(2 if metadata else 1, kind.encode(), device.encode(), stamp, len(content), crc) + content
    )
