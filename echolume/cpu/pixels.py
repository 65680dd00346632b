"""From a frame's pixels to luma on the 0-255 scale, and back.

A frame is (rows, columns * channels) here. `levels` holds, in the arithmetic's type: black, the scale
to 0-255, the gain from a filtered change back to pixel values, the lowest and highest pixel value, and
the blend. Without a mask or a tint, those arrays have no rows.
"""

from typing import Any

import numpy as np
from numba import prange

from echolume.cpu.compile import kernel, threaded_kernel
from echolume.cpu.mask import TISSUE
from echolume.cpu.simd import PIXEL_SNAP, nearest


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


@kernel(inner=True, inline=True)
def _tint_at(tint: Any, level: Any, real: Any) -> tuple[Any, Any]:
    level = min(max(level, real(0)), real(255))
    whole = np.int32(min(level, real(254)))
    below, above, share = np.uint8(whole), np.uint8(whole + 1), level - real(whole)
    return (
        tint[below, 0] + share * (real(tint[above, 0]) - tint[below, 0]),
        tint[below, 1] + share * (real(tint[above, 1]) - tint[below, 1]),
    )


@kernel(inner=True, inline=True)
def _store_tinted(
    row: Any, luma: Any, out: Any, channels: int, levels: Any, tint: Any, whole: bool, line: Any
) -> None:
    """A tint follows the grey level, so the colour has speckle too. It moves along the curve.

    The look-ups have a loop of their own, so that the other two vectorise.
    """
    real, width = luma.dtype.type, len(row) // channels
    black, scale, gain = levels[0], levels[1], levels[2]
    lowest, highest, blend = levels[3], levels[4], levels[5]
    targets, reds, blues = line[0], line[1], line[2]
    for x in range(width):
        value = _luma(real, real(row[channels * x]), real(row[channels * x + 1]), real(row[channels * x + 2]))
        reds[x] = level = (value - black) * scale
        targets[x] = value + gain * (luma[x] - level)
    for x in range(width):
        old, new = _tint_at(tint, reds[x], real), _tint_at(tint, (targets[x] - black) * scale, real)
        reds[x], blues[x] = new[0] - blend * old[0], new[1] - blend * old[1]
    for x in range(width):
        red, green, blue = real(row[channels * x]), real(row[channels * x + 1]), real(row[channels * x + 2])
        redness, blueness = reds[x] / scale + blend * (red - green), blues[x] / scale + blend * (blue - green)
        base = targets[x] - real(0.299) * redness - real(0.114) * blueness
        floor, ceiling = min(min(lowest, red), min(green, blue)), max(max(highest, red), max(green, blue))
        out[channels * x] = _as_pixel(base + redness, floor, ceiling, whole)
        out[channels * x + 1] = _as_pixel(base, floor, ceiling, whole)
        out[channels * x + 2] = _as_pixel(base + blueness, floor, ceiling, whole)
        if channels == 4:
            out[channels * x + 3] = row[channels * x + 3]


@kernel(inner=True, inline=True)
def _as_pixel(value: Any, floor: Any, ceiling: Any, whole: bool) -> Any:
    value = min(max(value, floor), ceiling)
    return nearest(value, PIXEL_SNAP) if whole else value


@kernel(inner=True, inline=True)
def _restore(row: Any, kinds: Any, channels: int, out: Any) -> None:
    for x in range(len(kinds)):
        for at in range(channels * x, channels * (x + 1)):
            kept, filtered = row[at], out[at]
            out[at] = filtered if kinds[x] == TISSUE else kept


@kernel()
def clear_beyond_tissue(mask: Any, u: Any, tissue: Any) -> None:
    """Also sets `tissue` to 1 within it and 0 beyond."""
    real = u.dtype.type
    for y in range(mask.shape[0]):
        kinds, luma, out = mask[y], u[y], tissue[y]
        for x in range(len(kinds)):
            out[x] = real(kinds[x] == TISSUE)
            luma[x] *= out[x]


@kernel(inner=True)
def _store_rows(
    part: int, frame: Any, levels: Any, u: Any, masking: Any, whole: bool, lines: Any, result: Any
) -> None:
    real, (mask, tint), width = u.dtype.type, masking, lines.shape[2]
    black, scale, gain, channels = levels[0], levels[1], levels[2], frame.shape[1] // width
    for y in range(len(frame) * part // len(lines), len(frame) * (part + 1) // len(lines)):
        row, luma, out = frame[y], u[y], result[y]
        if channels == 1:
            for x in range(width):
                value = real(row[x])
                value += gain * (luma[x] - (value - black) * scale)
                out[x] = nearest(value, PIXEL_SNAP) if whole else value
        elif len(tint) and channels == 3:
            _store_tinted(row, luma, out, 3, levels, tint, whole, lines[part])
        elif len(tint):
            _store_tinted(row, luma, out, 4, levels, tint, whole, lines[part])
        elif channels == 3:
            _store_colour(row, luma, out, width, 3, levels, whole)
        else:
            _store_colour(row, luma, out, width, 4, levels, whole)
        if len(mask) and channels == 1:
            _restore(row, mask[y], 1, out)
        elif len(mask) and channels == 3:
            _restore(row, mask[y], 3, out)
        elif len(mask):
            _restore(row, mask[y], 4, out)


@threaded_kernel
def store_result(frame: Any, levels: Any, u: Any, masking: Any, whole: bool, lines: Any, result: Any) -> None:
    """`masking` is (mask, tint). `lines` is three rows of scratch for each part of the work."""
    for part in prange(len(lines)):
        _store_rows(np.intp(part), frame, levels, u, masking, whole, lines, result)
