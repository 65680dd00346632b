"""Checking the header of a colour frame against its values.

Every test here needs a wide margin. A picture that is as likely either way leaves the header as it is.
"""

import numpy as np

_FEWEST_PIXELS_A_SIDE = 16
_MOST_PIXELS_A_SIDE = 128
_FEW_LINES = 64
_FEWEST_LEVELS = 16
_BLOCK = 8
_MOST_BLOCKS_A_SIDE = 16
_ROUNDING = 4  # A variance, in levels, that counts as no detail.
_CLEAR_SAVING = 0.3  # Bits a pixel.
# Grey pixels that are wrongly read as planes each repeat three times, and so seem that much smoother.
_STRETCH = 4
_NEUTRAL = 128  # The Cb and Cr of grey.


def is_grey(frame: np.ndarray, model: str, tolerance: int = 4) -> np.ndarray:
    """Return whether each of a sample of an 8-bit frame's pixels is grey when read as "RGB" or "YBR"."""
    first, second, third = np.moveaxis(_sampled(frame), -1, 0)
    centre = first if model == "RGB" else _NEUTRAL
    return np.maximum(abs(second - centre), abs(third - centre)) <= tolerance


def is_flat(frame: np.ndarray) -> bool:
    """Whether a frame is a few plain colours, which look right in either layout."""
    return bool(np.count_nonzero(np.bincount(_sampled(frame).ravel())) < _FEWEST_LEVELS)


def has_other_model(frame: np.ndarray, model: str) -> bool:
    """Whether a good part of it is grey in the other colour model, and next to none in this one."""
    stated, other = is_grey(frame, model), is_grey(frame, "YBR" if model == "RGB" else "RGB")
    gained = (other & ~stated).mean()
    lost = (stated & ~other).mean()
    return bool(gained > 0.1 and lost < gained / 20)


def has_other_layout(stated: np.ndarray, other: np.ndarray, model: str) -> bool:
    """Whether the same bytes, with planes and pixels exchanged, are simpler, smoother or less coloured."""
    if min(stated.shape[:2]) < _FEWEST_PIXELS_A_SIDE or is_flat(stated):
        return False
    bits = _detail_bits(stated)
    other_bits = _detail_bits(other)
    if abs(bits - other_bits) > _CLEAR_SAVING:
        return other_bits < bits
    down, across = _roughness(stated)
    other_down, other_across = _roughness(other)
    if _STRETCH * (other_down + other_across) < down + across:
        return True
    # A drawn pattern, or one with an unused component, may be grey the other way by chance.
    if not bits or not np.ptp(_sampled(stated), axis=(0, 1)).all():
        return False
    coloured, other_coloured = (1 - is_grey(frame, model, 1).mean() for frame in (stated, other))
    is_as_smooth = other_down < 1.1 * down and other_across < _STRETCH * across
    return bool(is_as_smooth and other_coloured < coloured / 4)


def _sampled(frame: np.ndarray) -> np.ndarray:
    rows, columns = (-(-side // _MOST_PIXELS_A_SIDE) for side in frame.shape[:2])
    return frame[::rows, ::columns].astype(np.int16)


def _detail_bits(frame: np.ndarray) -> float:
    """Estimate the bits that a pixel compresses to, given its neighbours and its other components.

    The right layout costs less whatever the tint, because a pixel's components share their speckle.
    """
    rows, columns = (side // _BLOCK for side in frame.shape[:2])
    blocks = frame[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK, 3)
    down, across = (-(-count // _MOST_BLOCKS_A_SIDE) for count in (rows, columns))
    blocks = blocks.swapaxes(1, 2)[::down, ::across].astype(np.int16)
    detail = np.diff(np.diff(blocks, axis=2), axis=3).reshape(-1, (_BLOCK - 1) ** 2, 3)
    wrapped = detail.astype(np.int8)  # A ramp that starts again at 0 has no detail either.
    return min(_bits_of(detail.astype(float)), _bits_of(wrapped.astype(float)))


def _bits_of(blocks: np.ndarray) -> float:
    """Return the entropy of a Gaussian for each block of (pixels, 3) values, beyond that of rounding."""
    covariance = blocks.mT @ blocks / blocks.shape[1]
    return float(np.log2(np.linalg.det(np.eye(3) + covariance / _ROUNDING)).mean() / 2)


def _roughness(frame: np.ndarray) -> tuple[float, float]:
    """Return the mean squared step from row to row, and from column to column."""
    down = np.diff(frame[:, :: -(-frame.shape[1] // _FEW_LINES)].astype(np.float32), axis=0)
    across = np.diff(frame[:: -(-frame.shape[0] // _FEW_LINES)].astype(np.float32), axis=1)
    return float(np.square(down).mean()), float(np.square(across).mean())
