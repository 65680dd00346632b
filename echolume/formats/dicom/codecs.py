"""Decoding one compressed frame. The components are left as they are stored, but for JPEG 2000's.

pydicom's decoders go by the header, and its choice for lossless JPEG and JPEG-LS is GDCM, which kills the
process on a damaged frame.
"""

import io
import itertools
import re
import struct
from typing import Any

import numpy as np
from PIL import Image
from pydicom import Dataset, uid

from echolume.errors import InputError
from echolume.formats.parsers.jpeg import Codestream

_USUALLY_LOSSY = {uid.JPEGLSNearLossless: "jpegls", uid.JPEG2000: "jpeg2000", uid.HTJ2K: "htj2k"}
END_OF_PICTURE = b"\xff\xd9"
_NEXT_PICTURE = re.compile(rb"\xff\xd9[\0\xff]?(\xff\xd8\xff[\xc0-\xfe]|\xff\x4f\xff\x51)")


def stated_lossy_codec(header: Dataset) -> str:
    """Return the lossy codec that the header states, for pixels whose stream does not show it."""
    syntax = header.file_meta.get("TransferSyntaxUID")
    flag = str(header.get("LossyImageCompression") or "unstated").strip().zfill(2)  # Some write "1".
    if flag == "00":
        return ""
    return _USUALLY_LOSSY.get(syntax, "unknown" if flag == "01" else "")


def bytes_for(bits: int) -> int:
    return next((size for size in (1, 2, 4) if bits <= 8 * size), 8)


def decode_picture(packed: bytes, stream: Codestream) -> np.ndarray:
    if _NEXT_PICTURE.search(packed, stream.data_start):
        raise InputError("it is damaged: several compressed pictures are stored as one frame")
    if stream.codec == "jpeg" and stream.bits == 8:
        with Image.open(io.BytesIO(packed), formats=["JPEG"]) as image:
            if (image.height, image.width) != (stream.rows, stream.columns):
                raise InputError("it is damaged: a JPEG picture states two sizes")
            if not stream.assumed_rgb:  # Asking for what libjpeg takes the components to be converts nothing.
                image.draft("YCbCr", image.size)
            return np.asarray(image)
    import imagecodecs

    # Decoding into a buffer of the stated size refuses a stream that goes on to state a larger one.
    buffer: Any = bytearray(stream.rows * stream.columns * stream.samples * bytes_for(stream.bits))
    if stream.codec == "jpeg2000":
        frame = imagecodecs.jpeg2k_decode(packed, out=buffer)
    elif stream.codec == "jpegls":
        frame = imagecodecs.jpegls_decode(packed, out=buffer)
    elif packed.rfind(END_OF_PICTURE) < stream.data_start:  # libjpeg would fill in the rest.
        raise InputError("it is cut short: a compressed picture has no end")
    else:
        space = "RGB" if stream.samples == 3 else None  # The same in and out means no conversion.
        frame = imagecodecs.jpeg8_decode(packed, colorspace=space, outcolorspace=space, out=buffer)
    if frame.shape[:2] != (stream.rows, stream.columns):  # It came a component at a time.
        frame = np.moveaxis(frame, 0, -1)
    if frame.shape[:2] != (stream.rows, stream.columns):
        raise InputError("it is damaged: a compressed picture does not decode to the size that it states")
    return frame


def rle_segments(packed: bytes) -> int:
    """Return a run-length coded frame's segments, one for each byte of each sample; 0 for other data."""
    count, first = struct.unpack("<II", packed[:8].ljust(8, b"\0"))
    return count if count < 16 and first == 64 else 0


def decode_rle(packed: bytes, rows: int, columns: int, samples: int, size: int) -> np.ndarray:
    """Decode a run-length coded frame whose samples have `size` bytes."""
    if rle_segments(packed) != samples * size or len(packed) < 64:
        raise InputError(f"it is damaged: a run-length coded frame lacks its {samples * size} segments")
    bounds = [*struct.unpack_from(f"<{samples * size}I", packed, 4), len(packed)]
    planes = [_unpacked(packed[start:stop], rows, columns) for start, stop in itertools.pairwise(bounds)]
    frame = np.stack(planes, axis=-1).view(f">u{size}").astype(f"u{size}", copy=False)
    return frame if samples > 1 else frame[..., 0]


def _unpacked(segment: bytes, rows: int, columns: int) -> np.ndarray:
    plane = _first_bytes(segment, rows * columns)
    # Padding may unpack to a few bytes. A whole row or column more means that the header's size is wrong.
    if plane is None or _first_bytes(segment, rows * columns + max(min(rows, columns), 2)):
        raise InputError(
            f"it is damaged: a run-length coded frame does not unpack to {columns} × {rows} pixels"
        )
    return np.asarray(plane).reshape(rows, columns)


def _first_bytes(segment: bytes, count: int) -> Image.Image | None:
    """Unpack so many bytes, or return None. They make one line, as Pillow cuts a run at a line's end."""
    try:
        return Image.frombytes("L", (count, 1), segment, "packbits", "L")
    except ValueError:
        return None
