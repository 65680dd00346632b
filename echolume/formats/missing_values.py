"""Values that stand for no measurement: NaN, infinity, huge placeholders and masked entries."""

from typing import Any

import numpy as np

from echolume.array_types import Array
from echolume.errors import InputError

KINDS = "NaN, infinite or huge placeholder values"
# A plain `numpy.nan_to_num` would turn infinity into such a placeholder.
HOW_TO_REPLACE = "replace them with a value as dark as the picture's background, such as -60 in decibels"

_SINGLE_MAX = float(np.finfo(np.float32).max)
_HUGE = 1e307  # From here on, white minus black can overflow.
_SAMPLE_SIDE = 64
_FEWEST_SAMPLES = 64
_LEAST_SHARE = 1e-3


class MissingValues(InputError):
    """Raised for pixels that have no value where one is needed."""


def is_missing(values: Any) -> Any:
    """Whether a number is missing; elementwise for a NumPy or CuPy array."""
    size = abs(values * np.float64(1))  # In double precision, which can hold the limit.
    return ~(size < _HUGE) | (size == _SINGLE_MAX)


def has_missing(frame: np.ndarray) -> bool:
    return frame.dtype.kind == "f" and bool(is_missing(frame.min()) or is_missing(frame.max()))


def extremes(pixels: Array) -> tuple[float, float]:
    """Return the lowest and highest value. Raise `MissingValues` if either is missing."""
    low, high = float(pixels.min()), float(pixels.max())
    if is_missing(low) or is_missing(high):
        raise MissingValues(f"it holds {KINDS}; {HOW_TO_REPLACE}")
    return low, high


def black_level(frame: np.ndarray) -> float | None:
    """Return the lowest value of a frame in which some values are missing; otherwise None."""
    if not has_missing(frame):
        return None
    present = frame[~is_missing(frame)]
    return float(present.min()) if present.size else None


def fill_missing(frame: np.ndarray, black: float) -> np.ndarray:
    """Return a copy that is black around its picture, and where decibels are −∞. Refuse other gaps."""
    from scipy import ndimage

    missing = is_missing(frame)
    gaps = np.atleast_3d(missing & ~(frame < 0)).any(axis=-1)
    enclosed = gaps & ndimage.binary_fill_holes(~gaps, np.ones((3, 3)))
    if gaps.all() or enclosed.any():
        raise MissingValues(f"its picture holds {KINDS}; {HOW_TO_REPLACE}")
    return np.where(missing, frame.dtype.type(black), frame)


def outlier_notices(frame: Array, value_range: tuple[float, float]) -> list[str]:
    """Return a notice if a few far values leave the rest of a float frame less than a grey level."""
    if frame.dtype.kind != "f":
        return []
    down, across = (-(-side // _SAMPLE_SIDE) for side in frame.shape[:2])
    values = frame[::down, ::across]
    values = (values if isinstance(values, np.ndarray) else values.get()).astype(np.float64)
    black, white = value_range
    values = values[(black < values) & (values < white)]
    if values.size < _FEWEST_SAMPLES:
        return []
    low, high = np.percentile(values, (1, 99))
    if not 0 < high - low < _LEAST_SHARE * (white - black):
        return []
    return [
        f"Its values span {black:.4g} to {white:.4g}, but nearly all lie between {low:.4g} and {high:.4g}, "
        "where the filter hardly acts. Clip the far values first."
    ]


def masked_entries(array: Any) -> np.ndarray | None:
    """Return where a masked array, or a list of them, is masked. None if nothing is."""
    if isinstance(array, list | tuple) and any(map(np.ma.isMaskedArray, array)):
        array = np.ma.stack(array)
    return np.asarray(np.ma.getmaskarray(array)) if np.ma.is_masked(array) else None


def check_unmasked(array: object, name: str, advice: str = "give a value for each") -> None:
    if masked_entries(array) is not None:
        raise InputError(f"{name} cannot have masked entries; {advice}")


def as_vector(array: Any) -> Any:
    """Return an `np.matrix` of a single row or column as a vector, and anything else unchanged."""
    return array.A1 if isinstance(array, np.matrix) and 1 in array.shape else array
