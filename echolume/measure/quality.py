"""Reading a known truth, and scoring a picture against it."""

import math
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from echolume.array_types import Array
from echolume.backends import on_host
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.clips.npz import ClipWithTruth
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.header_fields import positive
from echolume.measure.statistics import as_frame, luma

_SIGMA = 1.5
_RADIUS = 5
SSIM_WINDOW = 2 * _RADIUS + 1
_BAND_ROWS = 256  # Working in bands keeps the float copies small.


class _Band(NamedTuple):
    """Some rows of both pictures, as luma."""

    rows: slice
    image: np.ndarray
    truth: np.ndarray
    gaps: np.ndarray  # Pixels outside the mask that are NaN or infinite. They are set to 0.


def psnr(image: Array, truth: Array, *, data_range: float | None = None, mask: Array | None = None) -> float:
    """Return the peak signal-to-noise ratio in dB, which is infinite for equal pictures.

    Parameters
    ----------
    image, truth : NumPy or CuPy arrays
        Frames of one size, in the same units. Colour counts by its luma.
    data_range : float, optional
        White minus black. It is 255 if either frame is uint8, and must be given otherwise.
    mask : (rows, columns), optional
        True at the pixels that count. The others may be NaN or infinite.

    Examples
    --------
    >>> import numpy as np
    >>> round(psnr(np.full((4, 4), 0.6), np.full((4, 4), 0.5), data_range=1), 6)
    20.0
    """
    image, truth, peak = _checked(image, truth, data_range)
    counted = _counted(mask, image.shape)
    bands = _bands(image, truth, counted, 0)
    error = sum(float(np.square(x - y).sum(where=counted[rows])) for rows, x, y, _ in bands)
    return 10 * math.log10(peak**2 * np.count_nonzero(counted) / error) if error else math.inf


def ssim(image: Array, truth: Array, *, data_range: float | None = None, mask: Array | None = None) -> float:
    """Return the mean structural similarity, in an 11 × 11 Gaussian window of σ = 1.5. Equal pictures give 1.

    The parameters are those of `psnr`. Only windows that lie wholly in the frame count, and of those only
    the ones without NaN or infinite values.
    """
    from scipy import ndimage

    def local_mean(values: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(values, _SIGMA, radius=_RADIUS)[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS]

    image, truth, peak = _checked(image, truth, data_range)
    if min(image.shape[:2]) < SSIM_WINDOW:
        raise InputError(f"SSIM needs a frame of at least {SSIM_WINDOW} × {SSIM_WINDOW} pixels")
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    counted = _counted(mask, image.shape)
    total = 0.0
    count = 0
    for rows, x, y, gaps in _bands(image, truth, counted, 2 * _RADIUS):
        mean_x, mean_y = local_mean(x), local_mean(y)
        product = mean_x * mean_y
        squares = mean_x**2 + mean_y**2
        covariance = local_mean(x * y) - product
        variances = local_mean(x * x + y * y) - squares
        similarity = (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))
        complete = ~ndimage.maximum_filter(gaps, SSIM_WINDOW) if gaps.any() else True
        middles = (counted[rows] & complete)[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS]
        total += float(similarity.sum(where=middles))
        count += int(np.count_nonzero(middles))
    return total / count if count else math.nan


def check_same_size(frame: tuple[int, ...], truth: tuple[int, ...]) -> None:
    if frame[:2] != truth[:2]:
        size = f"{truth[1]} × {truth[0]} pixels"
        raise InputError(f"the truth has {size}, but the frame has {frame[1]} × {frame[0]}")


def _checked(image: Array, truth: Array, data_range: float | None) -> tuple[np.ndarray, np.ndarray, float]:
    image, truth = as_frame(image), as_frame(truth)
    check_same_size(image.shape, truth.shape)
    if data_range is None and np.uint8 in (image.dtype, truth.dtype):
        data_range = 255
    if not (peak := positive(data_range)):
        raise InputError(f"data_range must be white minus black, a number above 0, not {data_range!r}")
    return image, truth, peak


def _counted(mask: Array | None, shape: tuple[int, ...]) -> np.ndarray:
    counted = np.broadcast_to(True, shape[:2]) if mask is None else np.asarray(on_host(mask), bool)
    if counted.shape != shape[:2] or not counted.any():
        raise InputError(f"the mask must have the shape {shape[:2]}, and be true somewhere")
    return counted


def _bands(image: Array, truth: Array, counted: Array, overlap: int) -> Iterator[_Band]:
    for top in range(0, len(image) - overlap, _BAND_ROWS):
        rows = slice(top, top + _BAND_ROWS + overlap)
        gaps = ~(counted[rows] | (np.isfinite(image[rows]).all(-1) & np.isfinite(truth[rows]).all(-1)))
        x, y = (luma(np.where(gaps[..., None], 0, frame[rows])) for frame in (image, truth))
        yield _Band(rows, x, y, gaps)


def read_truth(path: str | os.PathLike[str], clip: Clip) -> Clip:
    """Read a still of the clip's size, or a phantom's array `truth`. The result needs no closing."""
    with read_clip(path) as source, errors_prefixed(os.fspath(path)):
        check_same_size(clip.shape, source.shape)
        if isinstance(source, ClipWithTruth):
            picture = source.truth
        elif len(source) == 1:
            picture = source[0]
        else:
            raise InputError(f"the truth must be one picture, and this has {len(source)} frames")
    return Clip(source.name, 1, lambda _: picture)
