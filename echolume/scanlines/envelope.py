"""The envelope of a frame's lines."""

import numpy as np

from echolume.array_types import Array
from echolume.backends import Backend
from echolume.formats.lines.raw_lines import RawLines

_MOST_SAMPLES_A_CYCLE = 64  # With more, the lower half of a pulse's band would miss the Hilbert filter's.
_SAMPLES_A_CYCLE = 24  # After decimation.
_LINES_TRIED = 32
_FEWEST_CYCLES = 3  # Along a whole line. Anything slower is the baseline.


def envelope_of(frame: Array, kind: str, backend: Backend, decimation: int = 1) -> Array:
    """Return a frame's envelope as float32 on the device. Integers are uploaded as they are.

    RF is first averaged over blocks of `decimation` samples. The envelope still has the frame's shape.
    """
    xp = backend.xp
    frame = backend.asarray(frame)
    values = xp.ascontiguousarray(xp.abs(frame) if kind == "iq" else frame, np.float32)
    if kind != "rf":
        return values
    if decimation == 1:
        return backend.scanlines().rf_envelope(values)
    lines, samples = values.shape
    padded = xp.pad(values, ((0, 0), (0, -samples % decimation)), "edge")
    envelope = backend.scanlines().rf_envelope(padded.reshape(lines, -1, decimation).mean(axis=2))
    return xp.ascontiguousarray(xp.repeat(envelope, decimation, axis=1)[:, :samples])


def find_decimation(lines: RawLines) -> int:
    """Return more than 1 for RF that is sampled too finely for the Hilbert filter, as by an oscilloscope."""
    if lines.kind != "rf":
        return 1
    count, samples = lines.shape
    power = np.zeros(samples // 2 + 1)
    for frame in lines.some_frames():
        some = frame[:: -(-count // _LINES_TRIED)].astype(np.float64)
        some -= some.mean(axis=1, keepdims=True)
        power += (np.abs(np.fft.rfft(some * np.hanning(samples))) ** 2).sum(axis=0)
    total = np.cumsum(power[_FEWEST_CYCLES:])
    cycles = _FEWEST_CYCLES + int(np.searchsorted(total, total[-1] / 2))
    # A pulse's spectrum has a peak. That of a drifting baseline only falls.
    below = power[_FEWEST_CYCLES : cycles // 2 + 1]
    has_peak = below.size and power[cycles * 3 // 4 : cycles * 5 // 4 + 1].mean() > 2 * below.mean()
    if not has_peak or samples / cycles <= _MOST_SAMPLES_A_CYCLE:
        return 1
    return int(samples / cycles / _SAMPLES_A_CYCLE)
