"""From a frame's pixels to luma on the 0-255 scale, and back.

A frame is (rows, columns * channels) here. `levels` holds, in the arithmetic's type: black, the scale
to 0-255, the gain from a filtered change back to pixel values, and the lowest and highest pixel value.
"""

from typing import Any

from echolume.cpu.compile import kernel
from echolume.cpu.rounding import PIXEL_SNAP, nearest


@kernel(inner=True, inline=True)
def _luma(real: Any, red: Any, green: Any, blue: Any) -> Any:
    # BT.601, arranged so that a grey pixel keeps its exact value.
    return green + real(0.299) * (red - green) + real(0.114) * (blue - green)


@kernel(inner=True, inline=True)
def _load_colour(row: Any, out: Any, width: int, channels: int, black: Any, scale: Any) -> None:
    real = out.dtype.type
    for x in range(width):
        red, green, blue = real(row[channels * x]), real(row[channels * x + 1]), real(row[channels * x + 2])
        out[x] = (_luma(real, red, green, blue) - black) * scale


@kernel()
def load_luma(frame: Any, channels: int, levels: Any, u: Any) -> None:
    real, width = u.dtype.type, frame.shape[1] // channels
    black, scale = levels[0], levels[1]
    for y in range(frame.shape[0]):
        row, out = frame[y], u[y]
        if channels == 1:
            for x in range(width):
                out[x] = (real(row[x]) - black) * scale
        elif channels == 3:  # A constant stride lets the loop vectorise.
            _load_colour(row, out, width, 3, black, scale)
        else:
            _load_colour(row, out, width, 4, black, scale)


@kernel(inner=True, inline=True)
def _store_colour(row: Any, luma: Any, out: Any, width: int, channels: int, levels: Any, whole: bool) -> None:
    real = luma.dtype.type
    black, scale, gain, lowest, highest = levels[0], levels[1], levels[2], levels[3], levels[4]
    for x in range(width):
        red, green, blue = real(row[channels * x]), real(row[channels * x + 1]), real(row[channels * x + 2])
        target = green + gain * (luma[x] - (_luma(real, red, green, blue) - black) * scale)
        shift = (nearest(target, PIXEL_SNAP) if whole else target) - green
        # All channels move together and stop when one would clip, so the colour differences are kept.
        shift = max(shift, min(lowest - min(red, green, blue), real(0)))
        shift = min(shift, max(highest - max(red, green, blue), real(0)))
        out[channels * x] = red + shift
        out[channels * x + 1] = green + shift
        out[channels * x + 2] = blue + shift
        if channels == 4:
            out[channels * x + 3] = row[channels * x + 3]


@kernel()
def store_result(frame: Any, channels: int, levels: Any, u: Any, whole: bool, result: Any) -> None:
    real, width = u.dtype.type, frame.shape[1] // channels
    black, scale, gain = levels[0], levels[1], levels[2]
    for y in range(frame.shape[0]):
        row, luma, out = frame[y], u[y], result[y]
        if channels == 1:
            for x in range(width):
                value = real(row[x])
                value += gain * (luma[x] - (value - black) * scale)
                out[x] = nearest(value, PIXEL_SNAP) if whole else value
        elif channels == 3:
            _store_colour(row, luma, out, width, 3, levels, whole)
        else:
            _store_colour(row, luma, out, width, 4, levels, whole)
