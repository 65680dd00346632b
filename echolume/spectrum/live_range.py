"""Finding the channels that the electronics let through."""

import numpy as np

from echolume.spectrum.smoothing import mean_around

_HOLDS = (
    5  # FWHM. After a cut-off the counts stay up at least this long, and after a peak's flank they do not.
)


def live_range(counts: np.ndarray, fwhm: np.ndarray) -> slice:
    """Leave out what lies beyond a discriminator's cut-off at either end, and the overflow channels."""
    start, end = _after_spikes(counts), len(counts) - _after_spikes(counts[::-1])
    start += _after_threshold(counts[start:], np.maximum(fwhm[start:], 2))
    # At the top the cut is sudden: a well filled channel, and then nothing at all.
    last = len(np.trim_zeros(counts[:end], "b"))
    tail = counts[max(last - 8, 0) : last]
    if 0 < last < end and tail[-3:].sum() >= max(12, 0.2 * tail.sum()):
        end = last - 1
    return slice(start, end) if end - start >= 8 else slice(0, len(counts))


def _after_spikes(counts: np.ndarray) -> int:
    """Some analysers pile whatever is out of range into the end channels, or keep the times there."""
    spikes = [
        at + 1 for at in (0, 1) if len(counts) > 8 and counts[at] > 5 * counts[at + 2 : at + 5].max() + 20
    ]
    return max(spikes, default=0)


def _after_threshold(counts: np.ndarray, fwhm: np.ndarray) -> int:
    ahead = np.arange(len(counts)) + fwhm * (np.arange(_HOLDS)[:, None] + 0.5)
    level = mean_around(counts, ahead, fwhm).min(axis=0)
    before = np.cumsum(counts) - counts
    cut = int(np.argmax((level * fwhm >= 20) & (counts >= 0.7 * level) & (before < level * fwhm)))
    if not cut or counts[0] > 0.1 * level[cut]:
        return 0
    return cut + max(round(fwhm[cut] / 8), 2)
