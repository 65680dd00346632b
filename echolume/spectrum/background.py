"""Matching a background spectrum to another spectrum's channels and live time."""

import numpy as np

from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum, rebinned


class NoScale(InputError):
    """The background cannot be scaled by live time, so the user must give its scale."""


def matched_background(
    spectrum: Spectrum, background: Spectrum | None, scale: float | None, notices: list[str]
) -> tuple[np.ndarray | None, float]:
    """Return the background's counts in the spectrum's channels, and their scale. Append to `notices`.

    The two files' stored calibrations are compared. One that the user has fitted applies to both.
    """
    if background is None:
        return None, 1.0
    counts = background.counts
    own, other = spectrum.edges, background.edges
    if own is not None and other is not None:
        if own.shape != other.shape or (abs(own - other) > 0.01 * np.diff(own).min()).any():
            counts = rebinned(counts, other, own)
            notices.append("The background has another energy calibration, so it was rebinned.")
            if other[-1] < own[-1] - 0.02 * np.ptp(own) or other[0] > own[0] + 0.02 * np.ptp(own):
                notices.append(f"The background covers only {other[0]:.0f} to {other[-1]:.0f} keV.")
    elif len(counts) != len(spectrum.counts):
        raise InputError(
            f"it has {len(spectrum.counts):,} channels and the background has {len(counts):,}; "
            "without an energy calibration in both files they cannot be matched"
        )
    if scale is None:
        if not (spectrum.live_time and background.live_time):
            which = "the background" if spectrum.live_time else "the spectrum"
            raise NoScale(f"{which} has no live time, so the background cannot be scaled")
        scale = spectrum.live_time / background.live_time
    if scale * counts.sum() > 1.1 * spectrum.counts.sum():
        notices.append("Scaled, the background has more counts than the spectrum. Check the live times.")
    return counts, scale
