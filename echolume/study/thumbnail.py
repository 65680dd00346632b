"""A small picture of a clip."""

from pathlib import Path

import numpy as np
from PIL import Image

from echolume.formats.clip import range_spanning
from echolume.formats.clips.reading import open_clip
from echolume.formats.luma import to_8_bits


def thumbnail(path: Path, width: int, height: int) -> np.ndarray:
    """Return the first frame as 8-bit RGB, in its true proportions, as large as fits this size."""
    with open_clip(path) as clip:
        frame = clip[0]
    rows, columns = frame.shape[:2]
    scale = min(width / columns, height / (rows * clip.aspect))
    size = (max(round(columns * scale), 1), max(round(rows * clip.aspect * scale), 1))
    step = max(min(columns // size[0], rows // size[1]) // 4, 1)  # Averaging more pixels would not show.
    values = frame[::step, ::step]
    if frame.dtype == np.uint8:
        levels = to_8_bits(values, clip.stated_range or (0, 255))
    else:  # CT and MR use so little of their range that they would look flat.
        levels = to_8_bits(values, range_spanning(float(values.min()), float(values.max())))
    return np.asarray(Image.fromarray(levels).resize(size, Image.Resampling.BOX).convert("RGB"))
