"""From a frame's pixels to luma on the 0-255 scale, and back.

A frame is (rows, columns * channels) here. Without a mask, that array has no rows. Only the branches for a
frame's `Channels` are compiled, and those for a tint only if it is not None.
"""

import numpy as np

from echolume.array_types import Array, ByteArray, FloatArray
from echolume.contract.speckle import PixelLevels
from echolume.cpu.compile import kernel, threaded
from echolume.cpu.mask import TISSUE, Channels
from echolume.cpu.simd import PIXEL_SNAP, nearest


@kernel(inner=True, inline=True)
def _luma(real: type, red: float, green: float, blue: float) -> float:
    # BT.601, arranged so that a grey pixel keeps its exact value.
    return green + real(0.299) * (red - green) + real(0.114) * (blue - green)


@kernel(inner=True, inline=True)
def _load_colour(row: Array, out: FloatArray, width: int, channels: int, black: float, scale: float) -> None:
    real = out.dtype.type
    for x in range(width):
        red, green, blue = real(row[channels * x]), real(row[channels * x + 1]), real(row[channels * x + 2])
        out[x] = (_luma(real, red, green, blue) - black) * scale


@kernel(allocates=False)
def load_luma(frame: Array, channels: Channels, levels: PixelLevels, u: FloatArray) -> None:
    real, width = u.dtype.type, frame.shape[1] // len(channels)
    black, scale = levels.black, levels.scale
    for y in range(frame.shape[0]):
        row, out = frame[y], u[y]
        if len(channels) == 1:
            for x in range(width):
                out[x] = (real(row[x]) - black) * scale
        else:
            _load_colour(row, out, width, len(channels), black, scale)


@kernel(inner=True, inline=True)
def _store_colour(
    row: Array, luma: FloatArray, out: Array, width: int, channels: int, levels: PixelLevels, whole: bool
) -> None:
    real = luma.dtype.type
    black, scale, gain, lowest, highest, _ = levels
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
def _tint_at(tint: FloatArray, level: float, real: type) -> tuple[float, float]:
    level = min(max(level, real(0)), real(255))
    whole = np.int32(min(level, real(254)))
    below, above, share = np.uint8(whole), np.uint8(whole + 1), level - real(whole)
    return (
        tint[below, 0] + share * (real(tint[above, 0]) - tint[below, 0]),
        tint[below, 1] + share * (real(tint[above, 1]) - tint[below, 1]),
    )


@kernel(inner=True, inline=True)
def _store_tinted(
    row: Array,
    luma: FloatArray,
    out: Array,
    channels: int,
    levels: PixelLevels,
    tint: FloatArray,
    whole: bool,
    line: FloatArray,
) -> None:
    """Move each colour along the tint curve. A tint follows the grey level, so it has speckle too.

    The look-ups have a loop of their own, so that the other two vectorise.
    """
    real, width = luma.dtype.type, len(row) // channels
    black, scale, gain, lowest, highest, blend = levels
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
def _as_pixel(value: float, floor: float, ceiling: float, whole: bool) -> float:
    value = min(max(value, floor), ceiling)
    return nearest(value, PIXEL_SNAP) if whole else value


@kernel(inner=True, inline=True)
def _restore(row: Array, kinds: ByteArray, channels: int, out: Array) -> None:
    for x in range(len(kinds)):
        for at in range(channels * x, channels * (x + 1)):
            kept, filtered = row[at], out[at]
            out[at] = filtered if kinds[x] == TISSUE else kept


@kernel(allocates=False)
def clear_beyond_tissue(mask: ByteArray, u: FloatArray, tissue: FloatArray) -> None:
    """Zero `u` outside the tissue, and set `tissue` to 1 inside and 0 outside."""
    real = u.dtype.type
    for y in range(mask.shape[0]):
        kinds, luma, out = mask[y], u[y], tissue[y]
        for x in range(len(kinds)):
            out[x] = real(kinds[x] == TISSUE)
            luma[x] *= out[x]


@threaded
@kernel(inner=True)
def store_result(
    part: int,
    frame: Array,
    channels: Channels,
    levels: PixelLevels,
    u: FloatArray,
    mask: ByteArray,
    tint: FloatArray | None,
    whole: bool,
    lines: FloatArray,
    result: Array,
) -> None:
    """Write the filtered pixels. `lines` is three rows of scratch for each part of the work."""
    real, width = u.dtype.type, lines.shape[2]
    for y in range(len(frame) * part // len(lines), len(frame) * (part + 1) // len(lines)):
        row, luma, out = frame[y], u[y], result[y]
        if len(channels) == 1:
            for x in range(width):
                value = real(row[x])
                value += levels.gain * (luma[x] - (value - levels.black) * levels.scale)
                out[x] = nearest(value, PIXEL_SNAP) if whole else value
        elif tint is None:
            _store_colour(row, luma, out, width, len(channels), levels, whole)
        else:
            _store_tinted(row, luma, out, len(channels), levels, tint, whole, lines[part])
        if len(mask):
            _restore(row, mask[y], len(channels), out)
