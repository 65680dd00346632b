"""PNG, JPEG and BMP. Only PNG is written."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import BmpImagePlugin, Image, ImageFile, ImageOps, JpegImagePlugin, PngImagePlugin

from echolume.formats.clip import Clip
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.file_errors import check_length
from echolume.formats.frame_limits import check_frame_size
from echolume.formats.header_fields import positive
from echolume.formats.parsers.jpeg import check_codestream
from echolume.formats.streams import BEST_DEFLATE_RATIO, open_bounded

_READERS: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_PLAIN_MODES = {"L", "RGB", "I", "I;16"}
_RECORD_KEY = "Echolume"


def open_clip(path: Path) -> Clip:
    with path.open("rb") as file:
        head = file.read(26)
    reader = _READERS[head[:2]]
    # Image.open would refuse a huge header with its own limit and message.
    with open_bounded(path) as bounded, reader(bounded) as stored:
        check_frame_size(stored.height, stored.width)
        _check_length(path, stored)
        image = ImageOps.exif_transpose(stored)
    if image.mode not in _PLAIN_MODES:
        image = image.convert("L" if image.mode in ("1", "LA") else "RGBA")
    frame = np.asarray(image)
    # Pillow keeps only the high bytes of 16-bit colour.
    if stored.format == "PNG" and head[24] == 16 and frame.dtype == np.uint8:
        import imagecodecs

        frame = imagecodecs.png_decode(path.read_bytes())
    # A PNG's density gives its pixels' shape, but not the anatomy's size.
    across, down = map(positive, image.info.get("dpi", (0, 0)) if stored.format == "PNG" else (0, 0))
    aspect = across / down if across and down else None
    lossy = "jpeg" if stored.format == "JPEG" else ""
    return Clip(path.name, 1, lambda _: frame.copy(), aspect=aspect, lossy=lossy)


def _check_length(path: Path, stored: ImageFile.ImageFile) -> None:
    """Raise if the file is too short. Pillow allocates first, and leaves blank what the data lacks."""
    bits = stored.height * stored.width
    if stored.format == "JPEG":
        with path.open("rb") as file:
            check_codestream(file.read(bits), stored.height, stored.width, len(stored.getbands()))
    elif stored.format == "PNG" or not stored.info.get("compression"):
        bits *= 1 if stored.mode in ("1", "L", "P") else 16
        check_length(path.stat().st_size, bits // 8 // (BEST_DEFLATE_RATIO if stored.format == "PNG" else 1))


def save_clip(frames: Iterable[np.ndarray], paths: list[Path], excerpt: Excerpt, record: Record) -> list[str]:
    for frame, path in zip(frames, paths, strict=True):
        text = PngImagePlugin.PngInfo()
        text.add_text(_RECORD_KEY, record.to_text())
        density = (96 * excerpt.source.aspect, 96)
        Image.fromarray(frame).save(path, "PNG", compress_level=3, dpi=density, pnginfo=text)
        record = dataclasses.replace(record, settings=None)  # A drawn mask can outweigh a frame.
    return []


def record_text(path: Path) -> str:
    with Image.open(path) as image:
        return image.info.get(_RECORD_KEY, "")
