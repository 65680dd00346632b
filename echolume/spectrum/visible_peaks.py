"""The peaks that anyone would see in a plot, found without a model of the continuum."""

import numpy as np

_SCALES = (1.0, 1.45)  # A peak may be a doublet, or wider than the width model says.
_BOX, _STEP, _FLANK = 0.65, 0.7, 0.85  # FWHM.
# A Gaussian's flanks curve up by 0.43 of what its top curves down. An edge has only one such flank.
_LEAST_FLANK, _FLANK_SIGMAS = 0.17, 1.5


def visible_peaks(
    edges: np.ndarray, counts: np.ndarray, variances: np.ndarray, fwhm: np.ndarray, significance: float
) -> np.ndarray:
    """The channels where the binned counts curve down by `significance` σ, and curve up on both sides."""
    middles = (edges[:-1] + edges[1:]) / 2
    sums = [np.concatenate([[0], np.cumsum(plane)]) for plane in (counts, variances)]
    found = []
    for widths in (scale * fwhm for scale in _SCALES):
        offsets = np.array([-_FLANK, 0, _FLANK])[:, None] + [-_STEP, 0, _STEP]
        centres = middles + offsets[..., None] * widths
        boxes, noise = (
            np.interp(centres + _BOX / 2 * widths, edges, plane)
            - np.interp(centres - _BOX / 2 * widths, edges, plane)
            for plane in sums
        )
        curves, errors = np.array([1, -2, 1]) @ boxes, np.sqrt(np.array([1, 4, 1]) @ noise + 6)
        top = np.pad(-curves[1], 1)
        flanked = curves[::2] > np.maximum(_LEAST_FLANK * top[1:-1], _FLANK_SIGMAS * errors[::2])
        inside = (centres[0, 1] > edges[0]) & (centres[2, 1] < edges[-1])
        highest = (top[1:-1] >= top[:-2]) & (top[1:-1] > top[2:])
        found.append(middles[highest & inside & flanked.all(axis=0) & (top[1:-1] > significance * errors[1])])
    return np.concatenate(found)
