"""Which echo is white, and the grey that each other echo gets."""

import math

import numpy as np

from echolume.backends import Backend, on_host
from echolume.contract.scanlines import REACH, Greys
from echolume.formats.lines.raw_lines import DYNAMIC_RANGE, RawLines
from echolume.scanlines.envelope import envelope_of
from echolume.scanlines.settings import BmodeSettings

_SKIPPED = 0.1  # Of each line. The transmit pulse lies there, and may be far stronger than any echo.
_PULSE_OVER_ECHOES = 10  # What is this much stronger than any deep echo is the transmit pulse.
_PERCENTILE = 99.99
_WHITE_OVER_MID_GREY = 10 ** (DYNAMIC_RANGE / 2 / 20)
_MOST_DECIBELS = 400  # More would overflow, and changes no picture.


def find_white(lines: RawLines, backend: Backend, decimation: int) -> float:
    """Return the envelope that few samples exceed, in any of some frames from all over the clip.

    Stronger echoes near the probe, such as the skin's, count until the tissue is down to mid-grey.
    """
    samples = lines.shape[1]
    # The envelope of a pulse that is cut off has a long tail.
    spread = REACH * decimation if lines.kind == "rf" else 0
    first = min(int(_SKIPPED * samples) + spread, samples // 3)
    levels = [0.0]
    for frame in lines.some_frames():
        envelope = np.nan_to_num(on_host(envelope_of(frame, lines.kind, backend, decimation)), posinf=0)
        deep = envelope[:, first:]
        strongest = _strongest(deep)
        levels.append(strongest)
        if (with_skin := _strongest(envelope)) < _PULSE_OVER_ECHOES * strongest:
            levels.append(min(with_skin, float(np.median(deep)) * _WHITE_OVER_MID_GREY))
    return max(levels) or 1.0


def _strongest(envelope: np.ndarray) -> float:
    return float(np.percentile(envelope, _PERCENTILE, method="higher") or envelope.max())


def compression_of(settings: BmodeSettings, lines: RawLines) -> str:
    """Return "decibels" or "root"; or "none" for lines that are compressed already."""
    if lines.kind == "brightness":
        return "none"
    if settings.compression == "auto":
        return "root" if lines.brightness_scale else "decibels"
    return settings.compression


def plan_greys(settings: BmodeSettings, lines: RawLines, white: float, depths: np.ndarray) -> Greys:
    """Return the greys, on the host, for cells at these millimetres along the lines."""
    bands = (settings.near_gain, settings.middle_gain, settings.far_gain)
    gains = settings.gain + settings.depth_gain * np.maximum(depths, 0) / 10
    gains += np.interp(depths, np.linspace(depths[0], depths[-1], len(bands)), bands)
    gains = gains.clip(-_MOST_DECIBELS, _MOST_DECIBELS)
    per_decibel = 255 / settings.dynamic_range
    compression = compression_of(settings, lines)
    if compression == "root":
        factors = (lines.brightness_scale or 255 / white**0.25) * 10 ** (gains / 80)
        offsets = np.zeros_like(gains)
    else:
        if lines.value_range:  # Its range counts as the default one, which then changes nothing.
            decibels = DYNAMIC_RANGE / (lines.value_range[1] - lines.value_range[0])
            top = lines.value_range[1]
        else:
            decibels = 20 / math.log(10)
            top = math.log(white)
        factors = np.full_like(gains, per_decibel * decibels)
        offsets = 255 + per_decibel * (gains - decibels * top)
    return Greys(compression == "decibels", factors.astype(np.float32), offsets.astype(np.float32))
