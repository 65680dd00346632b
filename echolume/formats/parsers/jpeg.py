"""The headers of JPEG, JPEG-LS and JPEG 2000 streams. A decoder trusts these, and not the enclosing file."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from echolume.errors import InputError

_JPEG = b"\xff\xd8"
_JPEG_2000 = b"\xff\x4f\xff\x51"
_JP2 = b"\0\0\0\x0cjP  "
# The markers that start a frame, JPEG-LS's among them.
_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_CODECS = {0xC3: "lossless jpeg", 0xCB: "lossless jpeg", 0xF7: "jpegls"}
_HUFFMAN_MARKERS = range(0xC0, 0xC4)
_JFIF = 0xE0
_ADOBE = 0xEE
_SCAN = 0xDA
_CODING_STYLE = b"\xff\x52"
_FIRST_TILE = b"\xff\x90"
_SYCC = b"colr\x01\0\0\0\0\0\x12"
_MOST_PIXELS_A_BYTE = 8 * 8 * 8  # Each block takes at least a bit.


@dataclass(frozen=True)
class Codestream:
    """The header of a compressed picture.

    Attributes
    ----------
    codec : "jpeg", "lossless jpeg", "jpegls" or "jpeg2000".
    colour : "RGB" or "YBR" if the stream states what its decoded components are, and otherwise "".
    assumed_rgb : whether libjpeg by default takes the components for RGB.
    data_start : where a JPEG's coded pixels start.
    """

    codec: str
    rows: int
    columns: int
    samples: int
    bits: int
    colour: str = ""
    assumed_rgb: bool = False
    data_start: int = 0


def read_codestream(packed: bytes) -> Codestream | None:
    """Return the header of a JPEG, JPEG-LS or JPEG 2000 stream that states its size; otherwise None."""
    return _jpeg(packed) if packed.startswith(_JPEG) else _jpeg_2000(packed)


def check_codestream(packed: bytes, rows: int, columns: int, samples: int) -> None:
    """Refuse a stream that would decode to more than so many values."""
    stated = read_codestream(packed)
    if stated and stated.rows * stated.columns * stated.samples > rows * columns * samples:
        raise size_mismatch(stated, rows, columns, samples)


def size_mismatch(stated: Codestream, rows: int, columns: int, samples: int) -> InputError:
    return InputError(
        f"it is damaged: a compressed picture of {stated.columns} × {stated.rows} × {stated.samples} values "
        f"stands where one of {columns} × {rows} × {samples} belongs"
    )


def _jpeg_segments(packed: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Yield each segment's marker, offset and content, up to the first scan."""
    at = len(_JPEG)
    while 0 <= (at := packed.find(b"\xff", at)) <= len(packed) - 4:
        marker, length = struct.unpack_from(">xBH", packed, at)
        if marker in (0, 1, 0xFF, *range(0xD0, 0xDA)):
            at += 1
            continue
        yield marker, at, packed[at + 4 : at + 2 + length]
        if marker == _SCAN:
            return
        at += 2 + length


def _jpeg(packed: bytes) -> Codestream | None:
    frame_marker = 0
    frame = b""
    has_jfif = False
    adobe = ""
    data_start = 0
    for marker, at, content in _jpeg_segments(packed):
        if marker in _FRAME_MARKERS and not frame_marker:
            frame_marker = marker
            frame = packed[at + 4 : at + 19]
        elif marker == _JFIF and content.startswith(b"JFIF\0"):
            has_jfif = True
        elif marker == _ADOBE and content.startswith(b"Adobe") and len(content) >= 12:
            adobe = "YBR" if content[11] else "RGB"
        data_start = at
    if len(frame) < 6:
        return None
    bits, rows, columns, samples = struct.unpack_from(">BHHB", frame)
    # Decoders fill in with grey whatever the data does not reach.
    if frame_marker in _HUFFMAN_MARKERS and rows * columns > _MOST_PIXELS_A_BYTE * len(packed):
        raise InputError(f"it is cut short: {len(packed):,} bytes cannot hold {columns} × {rows} pixels")
    names = frame[6::3]
    is_subsampled = len(set(frame[7::3])) > 1
    if samples != 3:
        colour = ""
    elif names.upper() == b"RGB":
        colour = "RGB"
    elif is_subsampled or (has_jfif and not adobe):
        colour = "YBR"
    else:
        colour = adobe
    assumed_rgb = not has_jfif and (adobe == "RGB" if adobe else names == b"RGB")
    codec = _CODECS.get(frame_marker, "jpeg")
    return Codestream(codec, rows, columns, samples, bits, colour, assumed_rgb, data_start)


def _jpeg_2000(packed: bytes) -> Codestream | None:
    at = 0
    if packed.startswith(_JP2):  # The stream lies in one of a row of boxes.
        while packed[at + 4 : at + 8] != b"jp2c":
            if (length := int.from_bytes(packed[at : at + 4], "big")) < 8:
                raise InputError("it is damaged: a JPEG 2000 picture has no data")
            at += length
    if not 0 <= (at := packed.find(_JPEG_2000, at)) <= len(packed) - 51:
        return None
    right, bottom, left, top, samples, depth, *steps = struct.unpack_from(">8x4I16xHB8B", packed, at)
    # The decoder undoes the colour transform, and converts what is subsampled or marked as YCbCr.
    is_converted = _SYCC in packed[:at] or steps[:2] != steps[3:5] or _has_transform(packed, at)
    colour = "RGB" if samples == 3 and is_converted else ""
    return Codestream("jpeg2000", bottom - top, right - left, samples, (depth & 0x7F) + 1, colour)


def _has_transform(packed: bytes, start: int) -> bool:
    at = start + 2
    while (marker := packed[at : at + 2]) not in (_CODING_STYLE, _FIRST_TILE, b""):
        at += 2 + int.from_bytes(packed[at + 2 : at + 4], "big")
    return marker == _CODING_STYLE and any(packed[at + 8 : at + 9])
