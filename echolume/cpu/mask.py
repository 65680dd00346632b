"""Deciding, frame by frame, which pixels are tissue.

It works in whole grey levels, so the GPU's mask is exactly the same.
"""

from typing import NamedTuple

import numpy as np

from echolume.array_types import Array, ByteArray, FloatArray, IntArray, Size
from echolume.contract.speckle import MaskLimits, MaskPlan, PixelLevels
from echolume.cpu.certain_ink import BEYOND, COLOURED
from echolume.cpu.compile import kernel, read_only, threaded, was_never_compiled
from echolume.cpu.ink import CELL, REACH, complete_letters, find_ink

# What a pixel is: beyond the scan or under an overlay, background within the scan's hull, or tissue.
KEPT, EMPTY, TISSUE = 0, 1, 2
_OUTSIDE = 255
_SURROUNDED = 17  # Of the window's 25. A square corner of background has 16.

# An item for each channel. A tuple's length is a constant to the compiler, and a constant stride vectorises.
Channels = tuple[int, ...]


class _Planes(NamedTuple):
    """Each has a border of REACH pixels."""

    grey: IntArray
    seeds: ByteArray  # Overlays: colour and ink.
    tissue: ByteArray
    inked: ByteArray  # Likely ink.
    votes: ByteArray  # How much ink is near.
    cells: ByteArray  # The cells that hold certain ink.


@kernel(inner=True, inline=True)
def _split_levels(row: Array, channels: int, levels: PixelLevels, planes: ByteArray) -> None:
    """A row's channels as whole levels, each in a row of `planes`."""
    black, scale = levels.black, levels.scale
    real = type(black)
    plain = (row.itemsize == 1) & (black == 0) & (scale == 1)
    for channel in range(min(channels, 3)):
        out = planes[channel]
        if plain:
            for x in range(len(row) // channels):
                out[x] = row[channels * x + channel]
        else:
            for x in range(len(row) // channels):
                value = (real(row[channels * x + channel]) - black) * scale
                out[x] = np.rint(min(max(value, real(0)), real(255)))


@kernel(inner=True)
def _find_colour(
    planes: ByteArray, tint: FloatArray | None, tolerance: int, grey: IntArray, seeds: ByteArray
) -> None:
    red, green, blue = planes[0], planes[1], planes[2]
    for x in range(len(grey)):
        grey[x] = np.uint16(77 * red[x] + 150 * green[x] + 29 * blue[x] + 128) >> 8
        redness, blueness = np.int16(np.int16(red[x]) - green[x]), np.int16(np.int16(blue[x]) - green[x])
        seeds[x] = max(abs(redness), abs(blueness)) > tolerance
    if tint is None:
        return
    for x in range(len(grey)):
        redness, blueness = np.int16(np.int16(red[x]) - green[x]), np.int16(np.int16(blue[x]) - green[x])
        level = np.uint8(grey[x])
        off = max(abs(np.float32(redness) - tint[level, 0]), abs(np.float32(blueness) - tint[level, 1]))
        seeds[x] = off > tolerance


@kernel(inner=True)
def _classify_row(
    row: Array,
    channels: Channels,
    y: int,
    levels: PixelLevels,
    least: ByteArray,
    limits: MaskLimits,
    tint: FloatArray | None,
    planes: _Planes,
    lines: ByteArray,
    kinds: ByteArray,
) -> None:
    """`least` is the row of the scan region's margin."""
    width, background = len(kinds), limits.background
    grey = planes.grey[y + REACH, REACH : REACH + width]
    seeds = planes.seeds[y + REACH, REACH : REACH + width]
    tissue = planes.tissue[y + REACH, REACH : REACH + width]
    _split_levels(row, len(channels), levels, lines)
    if len(channels) == 1:
        level = lines[0]
        for x in range(width):
            grey[x], seeds[x] = level[x], 0
    else:
        _find_colour(lines, tint, limits.tint_tolerance, grey, seeds)
    for x in range(width):
        kind = TISSUE if abs(np.int16(grey[x] - background)) >= least[x] else EMPTY
        kinds[x] = KEPT if least[x] == _OUTSIDE else kind
    for x in range(width):
        tissue[x] = kinds[x] == TISSUE
        seeds[x] &= tissue[x]
    for x in range(width):
        shade = COLOURED if seeds[x] else grey[x]  # Colour says nothing about ink.
        grey[x] = BEYOND if kinds[x] == KEPT else shade


@kernel(inner=True, inline=True)
def _sum_down(plane: ByteArray, y: int, line: ByteArray) -> None:
    higher, above, row, below, lower = plane[y], plane[y + 1], plane[y + 2], plane[y + 3], plane[y + 4]
    for x in range(len(line)):
        line[x] = higher[x] + above[x] + row[x] + below[x] + lower[x]


@kernel(inner=True, inline=True)
def _sum_across(line: ByteArray, x: int) -> np.uint8:
    return np.uint8(line[x] + line[x + 1] + line[x + 2] + line[x + 3] + line[x + 4])


@kernel(inner=True)
def _finish_row(y: int, seeds: ByteArray, tissue: ByteArray, line: ByteArray, kinds: ByteArray) -> None:
    # Background with tissue all round it is dark speckle. Left alone, it would stand out as a dot.
    _sum_down(tissue, y, line)
    for x in range(len(kinds)):
        kinds[x] += (kinds[x] == EMPTY) & (_sum_across(line, x) >= _SURROUNDED)
    _sum_down(seeds, y, line)
    for x in range(len(kinds)):
        kinds[x] *= _sum_across(line, x) == 0


@threaded
@kernel(inner=True)
def _classify(
    part: int,
    frame: Array,
    channels: Channels,
    levels: PixelLevels,
    margin: ByteArray,
    limits: MaskLimits,
    tint: FloatArray | None,
    planes: _Planes,
    lines: ByteArray,
    mask: ByteArray,
) -> None:
    for y in range(len(mask) * part // len(lines), len(mask) * (part + 1) // len(lines)):
        _classify_row(frame[y], channels, y, levels, margin[y], limits, tint, planes, lines[part], mask[y])


@threaded
@kernel(inner=True)
def _finish(part: int, seeds: ByteArray, tissue: ByteArray, lines: ByteArray, mask: ByteArray) -> None:
    for y in range(len(mask) * part // len(lines), len(mask) * (part + 1) // len(lines)):
        _finish_row(y, seeds, tissue, lines[part, 0], mask[y])


@kernel(allocates=False)
def _keep_overlays(limits: MaskLimits, planes: _Planes, lines: ByteArray, mask: ByteArray) -> None:
    grey, seeds, tissue, inked, votes, cells = planes
    find_ink(len(mask), grey, limits, inked)
    complete_letters(grey, inked, limits, cells, votes, seeds)
    _finish(len(lines), seeds, tissue, lines, mask)


class Masker:
    def __init__(self, parts: int, size: Size) -> None:
        padded = tuple(side + 2 * REACH for side in size)
        seeds, tissue, inked, votes = (np.zeros(padded, np.uint8) for _ in range(4))
        cells = np.zeros([side // CELL + 3 for side in padded], np.uint8)
        self._planes = _Planes(np.full(padded, BEYOND, np.int16), seeds, tissue, inked, votes, cells)
        self._lines = np.zeros((parts, 3, padded[1]), np.uint8)

    def configure(self, plan: MaskPlan) -> None:
        self.tint = read_only(plan.tint) if plan.tint.any() else None
        self._margin = read_only(plan.margin)
        self._limits = MaskLimits(*np.array(plan.limits, np.int16))  # Narrow types vectorise best.
        self._find_overlays = plan.find_overlays

    def is_first_use(self) -> bool:
        """Tell whether the kernel that takes longest to compile is needed, and has never been compiled."""
        return self._find_overlays and was_never_compiled(_keep_overlays)

    def find(self, frame: Array, channels: Channels, levels: PixelLevels) -> ByteArray:
        mask = np.empty(self._margin.shape, np.uint8)
        lines = self._lines
        _classify(
            len(lines),
            frame,
            channels,
            levels,
            self._margin,
            self._limits,
            self.tint,
            self._planes,
            lines,
            mask,
        )
        if self._find_overlays:
            _keep_overlays(self._limits, self._planes, lines, mask)
        return mask
