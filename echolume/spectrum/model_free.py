"""Measurements that need no model of the spectrum: moving averages, the usable range and visible peaks."""

import numpy as np

_PLATEAU = 5  # FWHM. After a cut-off the counts stay high for this long; after a peak's flank they do not.
_PEAK_OVER_PLATEAU = 5
_SCALES = (0.7, 1.0, 1.45)  # A peak may have a close neighbour, or be wider than the width model says.
_BOX = 0.65  # FWHM, as are the next two.
_STEP = 0.7
_FLANK = 0.85
# A Gaussian's flanks curve up by 0.43 of what its top curves down. An edge has only one such flank.
_LEAST_FLANK = 0.17
_FLANK_SIGMAS = 1.5
_LEAST_RISE = 0.25  # Of the fall.
_LEAST_FALL = 0.7  # Of the rise. Backscatter rises faster than it falls.
_RISE_SIGMAS = 3.0


def mean_around(counts: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Return the mean of the last axis over the whole channels that span each width."""
    size = counts.shape[-1]
    low = np.clip(np.round(centres - widths / 2), 0, size - 1).astype(int)
    high = np.clip(np.round(centres + widths / 2) + 1, low + 1, size).astype(int)
    sums = np.cumsum(np.insert(counts, 0, 0, axis=-1), axis=-1)
    return (sums[..., high] - sums[..., low]) / (high - low)


def usable_range(counts: np.ndarray, fwhm: np.ndarray) -> slice:
    """Return the channels between the discriminator's cut-offs, without the overflow channels."""
    start = after_pedestal(counts)
    end = len(counts) - _after_spikes(counts[::-1])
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


def after_pedestal(counts: np.ndarray) -> int:
    """Count the channels up to the end of a peak of noise at zero energy, if there is one.

    It is small and narrow, and empty channels separate it from the well filled ones past the threshold.
    """
    spikes = _after_spikes(counts)
    counts = counts[spikes:]
    ahead = max(len(counts) // 50, 8)
    sums = np.cumsum(counts)
    first = int(np.searchsorted(sums, 1e-4 * sums[-1]))
    near = counts[first : first + ahead]
    gaps = np.flatnonzero((near[:-1] + near[1:] < 0.02 * np.cumsum(near)[:-1]) & (np.cumsum(near)[:-1] > 20))
    if not len(gaps):
        return spikes
    end = first + int(gaps[0])
    beyond = counts[end + ahead : end + 3 * ahead]
    filled = len(beyond) and np.percentile(beyond, 25) > 0.2 * counts[first : end + 1].max()
    return spikes + (end if filled and sums[end] < 0.02 * sums[-1] else 0)


def _after_threshold(counts: np.ndarray, fwhm: np.ndarray) -> int:
    """Count the channels below a discriminator's threshold, where the counts rise faster than a peak's."""
    channels = np.arange(len(counts))
    before = np.cumsum(counts) - counts
    level = mean_around(counts, channels + fwhm * (np.arange(_PLATEAU)[:, None] + 0.5), fwhm).min(axis=0)
    plateau = (level * fwhm >= 20) & (counts >= 0.7 * level) & (before < level * fwhm)
    # Where the counts go on rising slowly, there is no plateau, but the first step is still sudden.
    step = mean_around(counts, channels + fwhm / 8, fwhm / 4)
    sudden = (fwhm > 8) & (step * fwhm >= 200) & (counts >= 0.7 * step) & (before < 0.1 * step * fwhm)
    for found, height in ((plateau, level), (sudden, step)):
        cut = int(np.argmax(found))
        if not cut or counts[0] > 0.1 * height[cut]:
            continue
        foot, flank, top = mean_around(counts, cut + 1 + fwhm[cut] * np.array([0, 0.4, 1]), fwhm[cut] / 8)
        if flank > 2 * foot and top > _PEAK_OVER_PLATEAU * height[cut]:
            return 0  # It is the foot of a peak.
        return cut + max(round(fwhm[cut] / 8), 2)
    return 0


def visible_peaks(
    edges: np.ndarray, counts: np.ndarray, variances: np.ndarray, fwhm: np.ndarray, significance: float
) -> np.ndarray:
    """Return the channels where the counts curve down by `significance` σ, and not as they do at an edge.

    They must curve up on both sides, or else climb out of a valley on the left about as far as they fall.
    """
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
        left, right = curves[::2] > np.maximum(_LEAST_FLANK * top[1:-1], _FLANK_SIGMAS * errors[::2])
        rise, fall = boxes[1, 1] - boxes[::2, 1]
        climbs = rise > np.maximum(_LEAST_RISE * fall, _RISE_SIGMAS * np.sqrt(noise[1, 1] + noise[0, 1]))
        flanked = left & (right | (climbs & (fall > _LEAST_FALL * rise)))
        inside = (centres[0, 1] > edges[0]) & (centres[2, 1] < edges[-1])
        highest = (top[1:-1] >= top[:-2]) & (top[1:-1] > top[2:])
        found.append(middles[highest & inside & flanked & (top[1:-1] > significance * errors[1])])
    return np.concatenate(found)
