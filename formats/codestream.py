"""What a compressed picture says of its own size. Its decoder believes that, whatever file it lies in."""

import math
import struct

from echolume.errors import InputError

_JPEG, _JPEG_2000, _JP2 = b"\xff\xd8", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  "
# The markers that start a frame, JPEG-LS's among them.
_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_HUFFMAN_MARKERS = range(0xC0, 0xC4)
_MOST_PIXELS_A_BYTE = 8 * 8 * 8  # Each block takes at least a bit.


def check_codestream(packed: bytes, rows: int, columns: int, samples: int) -> None:
    """Refuse a JPEG, JPEG-LS or JPEG 2000 stream that would decode to more than so many values."""
    stated = _jpeg_shape(packed) if packed.startswith(_JPEG) else _jpeg_2000_shape(packed)
    if stated and math.prod(stated) > rows * columns * samples:
        raise InputError(
            f"it is damaged: a compressed picture of {stated[1]} × {stated[0]} × {stated[2]} values "
            f"stands where one of {columns} × {rows} × {samples} belongs"
        )


def _jpeg_shape(packed: bytes) -> tuple[int, int, int] | None:
    at = len(_JPEG)
    while 0 <= (at := packed.find(b"\xff", at)) <= len(packed) - 10:
        marker, length, _, rows, columns, samples = struct.unpack_from(">xBHBHHB", packed, at)
        if marker in _FRAME_MARKERS:
            # Decoders fill in with grey whatever the data does not reach.
            if marker in _HUFFMAN_MARKERS and rows * columns > _MOST_PIXELS_A_BYTE * len(packed):
                raise InputError(
                    f"it is cut short: {len(packed):,} bytes cannot hold {columns} × {rows} pixels"
                )
            return rows, columns, samples
        at += 1 if marker in (0, 1, 0xFF, *range(0xD0, 0xDA)) else 2 + length
    return None


def _jpeg_2000_shape(packed: bytes) -> tuple[int, int, int] | None:
    at = 0
    if packed.startswith(_JP2):  # The stream lies in one of a row of boxes.
        while packed[at + 4 : at + 8] != b"jp2c":
            if (length := int.from_bytes(packed[at : at + 4], "big")) < 8:  # pydicom would loop for ever.
                raise InputError("it is damaged: a JPEG 2000 picture has no data")
            at += length
    if not 0 <= (at := packed.find(_JPEG_2000, at)) <= len(packed) - 42:
        return None
    right, bottom, left, top, samples = struct.unpack_from(">8x4I16xH", packed, at)
    return bottom - top, right - left, samples
