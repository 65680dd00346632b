"""Deciding, frame by frame, which pixels are tissue.

`margin` is the scan region, as in `echolume.tissue.scan_region`. `limits` holds the background's level; the
step and the ridge that mark likely ink, each along y and x; the ridge that marks certain ink; the gap below a
flat stroke; and how far a colour may lie from the `tint` curve. All of this is done in whole grey levels, so
the GPU's mask is the very same.
"""

from typing import Any

import numpy as np
from numba import prange

from echolume.cpu.compile import kernel, read_only, threaded_kernel
from echolume.cpu.ink import CELL, REACH, complete_letters, find_ink
from echolume.cpu.ink_proof import BEYOND, COLOURED

# What a pixel is: beyond the scan or under an overlay, background within the scan's hull, or tissue.
KEPT, EMPTY, TISSUE = 0, 1, 2
_OUTSIDE = 255
_SURROUNDED = 17  # Of the window's 25. A square corner of background has 16.


@kernel(inner=True, inline=True)
def _split_levels(row: Any, channels: int, levels: Any, planes: Any) -> None:
    """A row's channels as whole levels, each in a row of `planes`."""
    real, black, scale = levels.dtype.type, levels[0], levels[1]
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
def _judge_colour(planes: Any, tint: Any, tolerance: Any, grey: Any, seeds: Any) -> None:
    red, green, blue = planes[0], planes[1], planes[2]
    for x in range(len(grey)):
        grey[x] = np.uint16(77 * red[x] + 150 * green[x] + 29 * blue[x] + 128) >> 8
        redness, blueness = np.int16(np.int16(red[x]) - green[x]), np.int16(np.int16(blue[x]) - green[x])
        seeds[x] = max(abs(redness), abs(blueness)) > tolerance
    for x in range(len(grey) if len(tint) else 0):
        redness, blueness = np.int16(np.int16(red[x]) - green[x]), np.int16(np.int16(blue[x]) - green[x])
        level = np.uint8(grey[x])
        off = max(abs(np.float32(redness) - tint[level, 0]), abs(np.float32(blueness) - tint[level, 1]))
        seeds[x] = off > tolerance


@kernel(inner=True)
def _classify_row(row: Any, y: int, levels: Any, rules: Any, planes: Any, lines: Any, kinds: Any) -> None:
    (margin, limits, tint), width = rules, len(kinds)
    inner, least, background = slice(REACH, REACH + width), margin[y], limits[0]
    grey, seeds, tissue = (
        planes[0][y + REACH, inner],
        planes[1][y + REACH, inner],
        planes[2][y + REACH, inner],
    )
    if len(row) == width:
        _split_levels(row, 1, levels, lines)
        level = lines[0]
        for x in range(width):
            grey[x], seeds[x] = level[x], 0
    else:
        if len(row) == 3 * width:  # A constant stride lets the loop vectorise.
            _split_levels(row, 3, levels, lines)
        else:
            _split_levels(row, 4, levels, lines)
        _judge_colour(lines, tint, limits[7], grey, seeds)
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
def _sum_down(plane: Any, y: int, line: Any) -> None:
    higher, above, row, below, lower = plane[y], plane[y + 1], plane[y + 2], plane[y + 3], plane[y + 4]
    for x in range(len(line)):
        line[x] = higher[x] + above[x] + row[x] + below[x] + lower[x]


@kernel(inner=True, inline=True)
def _sum_across(line: Any, x: int) -> Any:
    return np.uint8(line[x] + line[x + 1] + line[x + 2] + line[x + 3] + line[x + 4])


@kernel(inner=True)
def _settle_row(y: int, seeds: Any, tissue: Any, line: Any, kinds: Any) -> None:
    # Background with tissue all round it is dark speckle. Left alone, it would stand out as a dot.
    _sum_down(tissue, y, line)
    for x in range(len(kinds)):
        kinds[x] += (kinds[x] == EMPTY) & (_sum_across(line, x) >= _SURROUNDED)
    _sum_down(seeds, y, line)
    for x in range(len(kinds)):
        kinds[x] *= _sum_across(line, x) == 0


@threaded_kernel
def _classify(frame: Any, levels: Any, rules: Any, planes: Any, lines: Any, mask: Any) -> None:
    parts = len(lines)
    for part in prange(parts):
        for y in range(len(mask) * np.intp(part) // parts, len(mask) * np.intp(part + 1) // parts):
            _classify_row(frame[y], y, levels, rules, planes, lines[part], mask[y])


@threaded_kernel
def _keep_overlays(limits: Any, planes: Any, lines: Any, mask: Any) -> None:
    (grey, seeds, tissue, inked, votes, cells), parts = planes, len(lines)
    for settling in (False, True):
        if settling:
            complete_letters(grey, inked, limits, cells, votes, seeds)
        for part in prange(parts):
            for y in range(len(mask) * np.intp(part) // parts, len(mask) * np.intp(part + 1) // parts):
                if settling:
                    _settle_row(y, seeds, tissue, lines[part, 0], mask[y])
                else:
                    find_ink(grey, y, limits, inked)


class Masker:
    def __init__(
        self,
        parts: int,
        *,
        margin: np.ndarray,
        limits: tuple[int, ...],
        tint: np.ndarray,
        find_overlays: bool,
    ) -> None:
        self.tint = read_only(tint if tint.any() else tint[:0])
        self._rules = (read_only(margin), np.array(limits, np.int16), self.tint)
        self._find_overlays = find_overlays
        padded = tuple(side + 2 * REACH for side in margin.shape)
        # Grey levels; the seeds of overlays; tissue; likely ink; its votes; and cells of certain ink.
        self._planes = (
            np.full(padded, BEYOND, np.int16),
            *(np.zeros(padded, np.uint8) for _ in range(4)),
            np.zeros([side // CELL + 3 for side in padded], np.uint8),
        )
        self._lines = np.zeros((parts, 3, padded[1]), np.uint8)

    def find(self, frame: np.ndarray, levels: np.ndarray) -> np.ndarray:
        mask = np.empty(self._rules[0].shape, np.uint8)
        _classify(frame, levels, self._rules, self._planes, self._lines, mask)
        if self._find_overlays:
            _keep_overlays(self._rules[1], self._planes, self._lines, mask)
        return mask
