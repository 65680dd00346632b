"""A small picture of a clip."""

from pathlib import Path

import numpy as np
from PIL import Image

from echolume.formats.clip import range_spanning
from echolume.formats.clips.reading import open_clip


def thumbnail(path: Path, width: int, height: int) -> np.ndarray:
    """Return the first frame as 8-bit RGB, in its true proportions, as large as fits this size."""
    with open_clip(path) as clip:
        frame = clip[0]
    rows, columns = frame.shape[:2]
    scale = min(width / columns, height / (rows * clip.aspect))
    size = (max(round(columns * scale), 1), max(round(rows * clip.aspect * scale), 1))
    step = max(min(columns // size[0], rows // size[1]) // 4, 1)  # Averaging more pixels would not show.
    values = frame[::step, ::step].astype(np.float32)
    if frame.dtype == np.uint8:
        low, high = clip.stated_range or (0, 255)
    else:  # CT and MR use so little of their range that they would look flat.
        low, high = range_spanning(float(values.min()), float(values.max()))
    levels = np.clip((values - low) * (255 / (high - low)), 0, 255).round().astype(np.uint8)
    return np.asarray(Image.fromarray(levels).resize(size, Image.Resampling.BOX).convert("RGB"))
