"""PNG, JPEG and BMP."""

from pathlib import Path

import numpy as np
from PIL import BmpImagePlugin, ImageFile, ImageOps, JpegImagePlugin, PngImagePlugin

from echolume.formats.clip import Clip, check_frame_size, positive

_READERS: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_PLAIN_MODES = {"L", "RGB", "I", "I;16"}


def open_clip(path: Path) -> Clip:
    with path.open("rb") as file:
        head = file.read(26)
    reader = _READERS[head[:2]]
    # Image.open would answer a huge header with its own limit and its own words.
    with reader(path) as stored:
        check_frame_size(stored.height, stored.width)
        image = ImageOps.exif_transpose(stored)
    if image.mode not in _PLAIN_MODES:
        image = image.convert("L" if image.mode in ("1", "LA") else "RGBA")
    frame = np.asarray(image)
    if (
        stored.format == "PNG" and head[24] == 16 and frame.dtype == np.uint8
    ):  # Pillow kept the high bytes only.
        import imagecodecs

        frame = imagecodecs.png_decode(path.read_bytes())
    # A PNG's density says something about its pixels' shape, though nothing about the anatomy's size.
    across, down = map(positive, image.info.get("dpi", (0, 0)) if stored.format == "PNG" else (0, 0))
    return Clip(path.name, 1, lambda _: frame.copy(), aspect=across / down if across and down else None)
