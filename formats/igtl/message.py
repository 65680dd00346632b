"""What every OpenIGTLink message shares: the header, the checksum, and version 2's wrapping."""

import re
import struct
from typing import NamedTuple

from fastcrc import crc64

from echolume.errors import InputError

_HEADER = struct.Struct(">H12s20sQQQ")
_EXTENDED_HEADER = struct.Struct(">HHII")  # Its own size, the metadata's index and data sizes, an ID.
_PLAUSIBLE_START = re.compile(rb"\x00[\x01-\x09][A-Za-z_]")
_STAMPS_PER_SECOND = 2**32
_NAME_BYTES = 20

HEADER_SIZE = _HEADER.size


class Header(NamedTuple):
    version: int
    kind: str
    device: str
    timestamp: float  # Seconds since 1970, or 0 if the sender does not say.
    body_size: int
    crc: int


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace").strip()


def parse_header(data: bytes | bytearray) -> Header:
    if not _PLAUSIBLE_START.match(data):
        raise InputError("the data is not OpenIGTLink, or a message was cut short")
    version, kind, device, stamp, body_size, crc = _HEADER.unpack(data)
    return Header(version, _text(kind), _text(device), stamp / _STAMPS_PER_SECOND, body_size, crc)


def content_of(header: Header, body: memoryview) -> memoryview:
    """Check a body, and strip it of the extended header before its content and the metadata after."""
    if crc64.ecma_182(body) != header.crc:
        raise InputError("an image failed its CRC check")
    if header.version == 1:
        return body
    if header.version != 2:
        raise InputError(f"header version {header.version} is not supported")
    if len(body) >= _EXTENDED_HEADER.size:
        start, index_size, metadata_size, _ = _EXTENDED_HEADER.unpack_from(body)
        end = len(body) - index_size - metadata_size
        if _EXTENDED_HEADER.size <= start <= end:
            return body[start:end]
    raise InputError("an image's extended header does not fit its message")


def check_stamp(device: str, timestamp: float) -> None:
    if not (device.isascii() and device.isprintable() and len(device) <= _NAME_BYTES):
        raise InputError(f"the device name {device!r} must be at most {_NAME_BYTES} ASCII characters")
    if not 0 <= timestamp <= 2**32:
        raise InputError(f"the timestamp {timestamp} is not a number of seconds from 1970 to 2106")


def pack_message(kind: str, device: str, timestamp: float, content: bytes) -> bytes:
    """Header version 1, which every peer reads."""
    stamp = min(int(timestamp * _STAMPS_PER_SECOND), 2**64 - 1)  # The very last ones round up as floats.
    crc = crc64.ecma_182(content)
    return _HEADER.pack(1, kind.encode(), device.encode(), stamp, len(content), crc) + content
