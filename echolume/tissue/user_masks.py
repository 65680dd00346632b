"""Masks that the user gives, in forms that settings can compare and store."""

import base64
import zlib
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from echolume.errors import InputError
from echolume.formats.frame_limits import check_frame_size

MAX_POINTS = 10_000


def _checked_shape(shape: Any) -> tuple[int, int]:
    rows, columns = (int(side) for side in shape[:2])
    check_frame_size(rows, columns)
    return rows, columns


@dataclass(frozen=True)
class Outline:
    """A polygon of (x, y) points, on frames of `shape`, that replaces the scan region that would be found.

    Text, calipers and colour inside it are still left as they are.
    """

    points: tuple[tuple[float, float], ...]
    shape: tuple[int, int]

    def __post_init__(self) -> None:
        points = np.asarray(self.points, np.float64)
        if points.shape[1:] != (2,) or not 3 <= len(points) <= MAX_POINTS or not (abs(points) < 1e6).all():
            raise InputError(f"an outline needs 3 to {MAX_POINTS:,} finite (x, y) points")
        object.__setattr__(self, "points", tuple(map(tuple, points.tolist())))
        object.__setattr__(self, "shape", _checked_shape(self.shape))

    def pixels(self) -> np.ndarray:
        from PIL import Image, ImageDraw

        image = Image.new("1", self.shape[::-1])
        ImageDraw.Draw(image).polygon([(round(x), round(y)) for x, y in self.points], 1)
        return np.asarray(image.convert("L")) > 0

    def to_json(self) -> dict[str, Any]:
        return {"shape": self.shape, "outline": self.points}


@dataclass(frozen=True)
class PixelMask:
    """Exactly the pixels to filter, a bit for each, row by row."""

    bits: bytes = field(repr=False)
    shape: tuple[int, int]

    @classmethod
    def of(cls, pixels: np.ndarray) -> Self:
        return cls(np.packbits(pixels != 0).tobytes(), _checked_shape(pixels.shape))

    def pixels(self) -> np.ndarray:
        rows, columns = self.shape
        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8), count=rows * columns)
        return bits.reshape(self.shape).view(bool)

    def to_json(self) -> dict[str, Any]:
        return {"shape": self.shape, "pixels": base64.b64encode(zlib.compress(self.bits)).decode()}


def mask_from_json(entry: dict[str, Any]) -> Outline | PixelMask:
    try:
        rows, columns = shape = _checked_shape(entry["shape"])
        if "outline" in entry:
            return Outline(entry["outline"], shape)
        size = -(-rows * columns // 8)
        bits = zlib.decompressobj().decompress(base64.b64decode(entry["pixels"]), size + 1)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError, zlib.error) as error:
        raise InputError('a stored mask needs a "shape", and an "outline" or "pixels"') from error
    if len(bits) != size:
        raise InputError(f"the stored mask does not have {columns} × {rows} pixels")
    return PixelMask(bits, shape)


Mask = str | Outline | PixelMask
