"""Judging the header of a colour frame by its values, because an ultrasound picture is mostly grey.

Every test here asks for a wide margin. A picture that is colourful either way leaves the header as it is.
"""

import numpy as np

_MOST_PIXELS_A_SIDE = 256
_NEUTRAL = 128  # The Cb and Cr of grey.


def is_grey(frame: np.ndarray, model: str, tolerance: int = 4) -> np.ndarray:
    """For a sample of an 8-bit frame's pixels, whether each is grey when it is read as "RGB" or "YBR"."""
    first, second, third = np.moveaxis(_sampled(frame), -1, 0)
    centre = first if model == "RGB" else _NEUTRAL
    return np.maximum(abs(second - centre), abs(third - centre)) <= tolerance


def has_other_model(frame: np.ndarray, model: str) -> bool:
    """Whether much of it is grey in the other colour model, and next to none in this one."""
    stated, other = is_grey(frame, model), is_grey(frame, "YBR" if model == "RGB" else "RGB")
    gained, lost = (other & ~stated).mean(), (stated & ~other).mean()
    return bool(gained > 0.25 and lost < gained / 20)


def has_other_layout(stated: np.ndarray, other: np.ndarray, model: str) -> bool:
    """Whether the same bytes, with planes and pixels exchanged, are far less coloured and no rougher."""
    coloured, other_coloured = (1 - is_grey(frame, model, 1).mean() for frame in (stated, other))
    return bool(other_coloured < coloured / 2 and _roughness(other) < 1.1 * _roughness(stated))


def _sampled(frame: np.ndarray) -> np.ndarray:
    rows, columns = (-(-side // _MOST_PIXELS_A_SIDE) for side in frame.shape[:2])
    return frame[::rows, ::columns].astype(np.int16)


def _roughness(frame: np.ndarray) -> float:
    """From row to row. Along a row, pixels that are read as planes repeat, and would pass for smooth."""
    return float(abs(_sampled(frame[1:]) - _sampled(frame[:-1])).mean()) if len(frame) > 1 else 0.0
