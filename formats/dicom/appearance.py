"""Judging the header of a colour frame by its values, because an ultrasound picture is mostly grey.

Every test here asks for a wide margin. A picture that is colourful either way leaves the header as it is.
"""

import numpy as np

_FEWEST_PIXELS_A_SIDE, _MOST_PIXELS_A_SIDE = 16, 256
_FEW_LINES, _FEWEST_LEVELS = 64, 16
# Grey pixels that are wrongly read as planes each repeat three times, and so pass for that much smoother.
_STRETCH = 4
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
    """Whether the same bytes, with planes and pixels exchanged, are far smoother or far less coloured."""
    levels = np.count_nonzero(np.bincount(_sampled(stated).ravel()))
    if (
        min(stated.shape[:2]) < _FEWEST_PIXELS_A_SIDE or levels < _FEWEST_LEVELS
    ):  # Flat shapes pass for either.
        return False
    (down, across), (other_down, other_across) = _roughness(stated), _roughness(other)
    if _STRETCH * (other_down + other_across) < down + across:
        return True
    coloured, other_coloured = (1 - is_grey(frame, model, 1).mean() for frame in (stated, other))
    return bool(
        other_coloured < coloured / 2 and other_down < 1.1 * down and other_across < _STRETCH * across
    )


def _sampled(frame: np.ndarray) -> np.ndarray:
    rows, columns = (-(-side // _MOST_PIXELS_A_SIDE) for side in frame.shape[:2])
    return frame[::rows, ::columns].astype(np.int16)


def _roughness(frame: np.ndarray) -> tuple[float, float]:
    """The mean squared step from row to row, and from column to column."""
    down = np.diff(frame[:, :: -(-frame.shape[1] // _FEW_LINES)].astype(np.float32), axis=0)
    across = np.diff(frame[:: -(-frame.shape[0] // _FEW_LINES)].astype(np.float32), axis=1)
    return float(np.square(down).mean()), float(np.square(across).mean())
