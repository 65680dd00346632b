"""A simulated tissue phantom whose truth is known."""

import numpy as np

from echolume.errors import InputError
from echolume.formats.clips.npz import ClipWithTruth
from echolume.formats.header_fields import positive

SHAPE = (512, 640)
MM_PER_PIXEL = 0.1
# Each column of discs has one contrast, in dB against the background. The first is of cysts.
DISC_COLUMNS = {80: -30.0, 200: -9.0, 320: -4.0, 440: 4.0, 560: 9.0}
DISC_ROWS = {95: 45, 205: 25, 280: 10}  # Each row of discs, and their radius.
POINT_ROW = 350
POINT_COLUMNS = range(80, 561, 80)
_POINT_DB = 22.0
_BACKGROUND_GREY = 140.0
_GREYS_PER_DB = 4.0
_LATERAL_SPREAD = 2.0  # A beam is wider than its pulse is long.


def _scattering_power() -> np.ndarray:
    y, x = np.indices(SHAPE)
    decibels = np.zeros(SHAPE)
    for column, contrast in DISC_COLUMNS.items():
        for row, radius in DISC_ROWS.items():
            decibels[np.hypot(x - column, y - row) <= radius] = contrast
    for column in POINT_COLUMNS:
        decibels[np.hypot(x - column, y - POINT_ROW) <= 2] = _POINT_DB
    from_vessel = np.abs(y - 440 - 14 * np.sin(x / 110))
    decibels[from_vessel <= 24] = 10
    decibels[from_vessel <= 20] = -26
    return 10 ** (decibels / 10)


def _grey(intensity: np.ndarray) -> np.ndarray:
    return (_BACKGROUND_GREY + _GREYS_PER_DB * 10 * np.log10(intensity)).clip(0, 255)


def _expected_grey(mean_intensity: np.ndarray) -> np.ndarray:
    """Return the mean of `_grey`, clipping included, over speckle's exponential intensities."""
    from scipy.special import exp1

    black, white = (10 ** ((grey - _BACKGROUND_GREY) / _GREYS_PER_DB / 10) for grey in (0, 255))
    return _GREYS_PER_DB * 10 / np.log(10) * (exp1(black / mean_intensity) - exp1(white / mean_intensity))


def _gaussian(sigma: float) -> np.ndarray:
    """Return Gaussian taps that keep the power of white noise."""
    taps = np.exp(-0.5 * (np.arange(-round(4 * sigma), round(4 * sigma) + 1) / sigma) ** 2)
    return taps / np.linalg.norm(taps)


def speckle_phantom(seed: int = 0, *, speckle: float = 1.2) -> ClipWithTruth:
    """Return a still of cysts, lesions, point targets and a vessel, at 0.1 mm a pixel.

    Echoes of random phase from every pixel interfere within the pulse and the beam, and are log-compressed.
    The clip's `truth` is the mean of such pictures over all seeds.

    Parameters
    ----------
    seed : int
        Picks the speckle. The truth is the same for each.
    speckle : float
        The pulse's standard deviation in pixels, up to 20. The beam's is twice that.
    """
    from scipy import ndimage

    if not (sigma := positive(speckle)) or sigma > 20:
        raise InputError(f"speckle must be above 0 and at most 20 pixels, not {speckle!r}")
    pulse = _gaussian(sigma)
    beam = _gaussian(_LATERAL_SPREAD * sigma)
    # Scatterers go on beyond the frame, so that the speckle at its edges is like the rest.
    margins = [(len(taps) // 2,) * 2 for taps in (pulse, beam)]
    power = np.pad(_scattering_power(), margins, "edge")
    frame = tuple(slice(margin, margin + side) for (margin, _), side in zip(margins, SHAPE, strict=True))

    def imaged(field: np.ndarray, exponent: int) -> np.ndarray:
        for axis, taps in enumerate((pulse, beam)):
            field = ndimage.correlate1d(field, taps**exponent, axis)
        return field[frame]

    real, imaginary = np.sqrt(power / 2) * np.random.default_rng(seed).standard_normal((2, *power.shape))
    noisy = _grey(imaged(real, 1) ** 2 + imaged(imaginary, 1) ** 2).round().astype(np.uint8)
    truth = _expected_grey(imaged(power, 2)).astype(np.float32)
    return ClipWithTruth("Speckle phantom", 1, lambda _: noisy.copy(), truth, spacing=(MM_PER_PIXEL,) * 2)
