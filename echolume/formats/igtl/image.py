"""The content of an IMAGE message."""

import math
import struct
from typing import NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.frame_limits import checked_frame_bytes
from echolume.formats.igtl.pose import Pose
from echolume.formats.missing_values import KINDS, has_missing
from echolume.formats.plus.scale import AGREEMENT, stated_spacing
from echolume.formats.tracking import Tracking

MAX_MESSAGE_BYTES = 256 << 20

_FIELDS = struct.Struct(">H4B3H12f6H")
_TYPES = {2: "i1", 3: "u1", 4: "i2", 5: "u2", 6: "i4", 7: "u4", 10: "f4", 11: "f8"}
_CODES = {np.dtype(name): code for code, name in _TYPES.items()}
_BIG_ENDIAN, _LITTLE_ENDIAN = 1, 2

FIELDS_SIZE = _FIELDS.size


class Image(NamedTuple):
    pixels: np.ndarray
    timestamp: float
    pose: Pose | None = None
    notices: tuple[str, ...] = ()
    device: str = ""
    status: str = ""
    tracking: Tracking | None = None


def too_large(size: int) -> InputError:
    return InputError(f"a message of {size:,} bytes is past the limit of {MAX_MESSAGE_BYTES >> 20} MiB")


def content_size(fields: bytearray | memoryview) -> int:
    """Return the length of a content that starts with these fields."""
    if len(fields) < _FIELDS.size:
        raise InputError("an image's header is cut short")
    _, channels, code, *numbers = _FIELDS.unpack_from(fields)
    if code not in _TYPES:
        raise InputError(f"an image has the unknown scalar type {code}")
    return _FIELDS.size + math.prod(numbers[-3:]) * channels * np.dtype(_TYPES[code]).itemsize


def decode_image(content: memoryview, earlier: np.ndarray | None = None) -> tuple[np.ndarray, Pose]:
    """Decode a frame. If the message holds only a part, the rest is `earlier`'s if that fits, or black."""
    data = content[_FIELDS.size :]
    needed = content_size(content) - _FIELDS.size
    _, channels, code, endian, system, *numbers = _FIELDS.unpack_from(content)
    size = numbers[:3]
    vectors = numbers[3:15]
    start = numbers[15:18]
    extent = numbers[18:]
    dtype = np.dtype(_TYPES[code])
    # Each axis may be the flat one: pyigtl sends a two-dimensional array as 1 × columns × rows.
    flat = next((axis for axis in (2, 0, 1) if size[axis] == 1), None)
    if flat is None:
        raise InputError(f"an image of {' × '.join(map(str, size))} voxels is a volume, not a frame")
    across, down = (axis for axis in range(3) if axis != flat)
    if (whole := checked_frame_bytes(1, (size[down], size[across], channels), dtype)) > MAX_MESSAGE_BYTES:
        raise too_large(whole)
    if any(not 0 < count <= limit - first for first, count, limit in zip(start, extent, size, strict=True)):
        raise InputError("an image's sub-volume lies outside it")
    if len(data) != needed:
        raise InputError(f"an image has {len(data):,} bytes of pixels and needs {needed:,}")

    part: np.ndarray = np.frombuffer(data, dtype.newbyteorder(">" if endian == _BIG_ENDIAN else "<"))
    part = part.reshape(extent[down], extent[across], channels)
    part = part[..., :3] if channels >= 3 else part[..., 0]  # Alpha is dropped.
    if has_missing(part):
        raise InputError(f"an image holds {KINDS}")
    pixels = np.zeros((size[down], size[across], *part.shape[2:]), dtype)
    if extent != size and earlier is not None and (earlier.shape, earlier.dtype) == (pixels.shape, dtype):
        pixels[:] = earlier
    pixels[start[down] : start[down] + extent[down], start[across] : start[across] + extent[across]] = part
    return pixels, Pose(np.reshape(vectors, (4, 3))[[across, down, flat, 3]], system)


def with_stated_scale(image: Image, metadata: dict[str, str]) -> Image:
    """Where the pose has no scale, give it the scanner's own, which PLUS passes on as metadata."""
    stated = stated_spacing(metadata)
    if stated is None or image.pose is None:
        return image
    if (spacing := image.pose.spacing) is None:
        return image._replace(pose=image.pose.with_spacing(image.pixels.shape, stated))
    if np.allclose(spacing, stated, rtol=AGREEMENT, atol=0):
        return image
    notice = (
        f"The stream's metadata gives {stated[1]:.3g} × {stated[0]:.3g} mm a pixel, but its image "
        "transform gives another scale, which is used. Check the sender's calibration before measuring."
    )
    return image._replace(notices=(notice,))


def sendable_type(dtype: np.dtype) -> np.dtype:
    """Return the nearest type that the protocol has. It lacks half floats and 64-bit integers."""
    native = dtype.newbyteorder("=")
    nearest = np.dtype(np.float32 if dtype.itemsize < 4 else np.float64)
    return native if native in _CODES else nearest


def encode_image(pixels: np.ndarray, pose: Pose) -> bytes:
    size = (pixels.shape[1], pixels.shape[0], 1)
    channels = math.prod(pixels.shape[2:])
    kind = (1, channels, _CODES[pixels.dtype], _LITTLE_ENDIAN, pose.system)
    fields = _FIELDS.pack(*kind, *size, *pose.vectors.flat, 0, 0, 0, *size)
    return fields + pixels.astype(pixels.dtype.newbyteorder("<"), copy=False).tobytes()
