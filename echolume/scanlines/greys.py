"""Which echo is white, and the grey that each other echo gets."""

import contextlib
import math

import numpy as np

from echolume.array_types import Array
from echolume.backends import Backend, on_host
from echolume.contract.scanlines import REACH, Greys
from echolume.errors import InputError
from echolume.formats.lines.raw_lines import RawLines
from echolume.scanlines.settings import DYNAMIC_RANGE, BmodeSettings

_FRAMES = 8
_SKIPPED = 0.1  # Of each line. The transmit pulse lies there, and may be far stronger than any echo.
_PERCENTILE = 99.99
_MOST_DECIBELS = 400  # More would overflow, and changes no picture.


def envelope_of(frame: Array, kind: str, backend: Backend) -> Array:
    """Return a frame's envelope as float32 on the device. Integers are uploaded as they are."""
    xp = backend.xp
    frame = backend.asarray(frame)
    values = xp.ascontiguousarray(xp.abs(frame) if kind == "iq" else frame, np.float32)
    return backend.scanlines().rf_envelope(values) if kind == "rf" else values


def find_white(lines: RawLines, backend: Backend) -> float:
    """Return the envelope that few samples exceed, in any of some frames from all over the clip."""
    samples = lines.shape[1]
    spread = REACH if lines.kind == "rf" else 0  # The envelope of a pulse that is cut off has a long tail.
    first = min(int(_SKIPPED * samples) + spread, samples // 3)
    levels = [0.0]
    for index in np.linspace(0, len(lines) - 1, min(len(lines), _FRAMES)).round():
        with contextlib.suppress(InputError):  # Damage is reported when the frame's turn comes.
            envelope = on_host(envelope_of(lines[int(index)], lines.kind, backend))
            deep = np.nan_to_num(envelope[:, first:], posinf=0)
            levels.append(float(np.percentile(deep, _PERCENTILE, method="higher") or deep.max()))
    return max(levels) or 1.0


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
