"""Measurements that need no model of the spectrum: moving averages, the usable range and visible peaks."""

import numpy as np

_PLATEAU = 5  # FWHM. After a cut-off the counts stay high for this long; after a peak's flank they do not.
_SCALES = (1.0, 1.45)  # A peak may be a doublet, or wider than the width model says.
_BOX = 0.65  # FWHM, as are the next two.
_STEP = 0.7
_FLANK = 0.85
# A Gaussian's flanks curve up by 0.43 of what its top curves down. An edge has only one such flank.
_LEAST_FLANK = 0.17
_FLANK_SIGMAS = 1.5


def mean_around(counts: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Return the mean of the last axis over the whole channels that span each width."""
    size = counts.shape[-1]
    low = np.clip(np.round(centres - widths / 2), 0, size - 1).astype(int)
    high = np.clip(np.round(centres + widths / 2) + 1, low + 1, size).astype(int)
    sums = np.cumsum(np.insert(counts, 0, 0, axis=-1), axis=-1)
    return (sums[..., high] - sums[..., low]) / (high - low)


def usable_range(counts: np.ndarray, fwhm: np.ndarray) -> slice:
    """Return the channels between the discriminator's cut-offs, without the overflow channels."""
    start, end = _after_spikes(counts), len(counts) - _after_spikes(counts[::-1])
    start += _after_threshold(counts[start:], np.maximum(fwhm[start:], 2))
    # At the top the cut is sudden: a well filled channel, and then nothing at all.
    last = len(np.trim_zeros(counts[:end], "b"))
    tail = counts[max(last - 8, 0) : last]
    if 0 < last < end and tail[-3:].sum() >= max(12, 0.2 * tail.sum()):
        end = last - 1
    return slice(start, end) if end - start >= 8 else slice(0, len(counts))


def _after_spikes(counts: np.ndarray) -> int:
    """Count the end channels in which an analyser has stored out-of-range counts, or the times."""
    for channel in (1, 0):
        if len(counts) > 8 and counts[channel] > 5 * counts[channel + 2 : channel + 5].max() + 20:
            return channel + 1
    return 0


def _after_threshold(counts: np.ndarray, fwhm: np.ndarray) -> int:
    ahead = np.arange(len(counts)) + fwhm * (np.arange(_PLATEAU)[:, None] + 0.5)
    level = mean_around(counts, ahead, fwhm).min(axis=0)
    before = np.cumsum(counts) - counts
    cut = int(np.argmax((level * fwhm >= 20) & (counts >= 0.7 * level) & (before < level * fwhm)))
    if not cut or counts[0] > 0.1 * level[cut]:
        return 0
    return cut + max(round(fwhm[cut] / 8), 2)


def visible_peaks(
    edges: np.ndarray, counts: np.ndarray, variances: np.ndarray, fwhm: np.ndarray, significance: float
) -> np.ndarray:
    """Return the channels where the binned counts curve down by `significance` σ, and up on both sides."""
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
        curves = np.array([1, -2, 1]) @ boxes
        errors = np.sqrt(np.array([1, 4, 1]) @ noise + 6)
        top = np.pad(-curves[1], 1)
        flanked = curves[::2] > np.maximum(_LEAST_FLANK * top[1:-1], _FLANK_SIGMAS * errors[::2])
        inside = (centres[0, 1] > edges[0]) & (centres[2, 1] < edges[-1])
        highest = (top[1:-1] >= top[:-2]) & (top[1:-1] > top[2:])
        found.append(middles[highest & inside & flanked.all(axis=0) & (top[1:-1] > significance * errors[1])])
    return np.concatenate(found)
