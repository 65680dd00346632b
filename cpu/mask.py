"""Deciding, frame by frame, which pixels are tissue.

`margin` is the scan region, as in `echolume.tissue.scan_region`. `limits` holds the background's level; the
step and the ridge that mark ink, each along y and x; the gap below a flat stroke; and how far a colour may
lie from the `tint` curve. All of this is done in whole grey levels, so the GPU's mask is the very same.
"""

from typing import Any

import numpy as np

from echolume.cpu.compile import kernel, read_only
from echolume.cpu.ink import REACH, mark_ink

# What a pixel is: beyond the scan or under an overlay, background within the scan's hull, or tissue.
KEPT, EMPTY, TISSUE = 0, 1, 2
_OUTSIDE = 255
_SURROUNDED = 17  # Of the window's 25. A square corner of background has 16.


@kernel(inner=True, inline=True)
def _level(real: Any, value: Any, black: Any, scale: Any) -> Any:
    return np.int16(np.rint(min(max((real(value) - black) * scale, real(0)), real(255))))


@kernel(inner=True, inline=True)
def _judge_colour(
    row: Any, channels: int, levels: Any, tint: Any, tolerance: Any, grey: Any, seeds: Any
) -> None:
    real, black, scale = levels.dtype.type, levels[0], levels[1]
    for x in range(len(grey)):
        red = _level(real, row[channels * x], black, scale)
        green = _level(real, row[channels * x + 1], black, scale)
        blue = _level(real, row[channels * x + 2], black, scale)
        level = np.uint8((77 * red + 150 * green + 29 * blue + 128) >> 8)
        off_red = abs(np.float32(red - green) - tint[level, 0]) > tolerance
        off_blue = abs(np.float32(blue - green) - tint[level, 1]) > tolerance
        grey[x], seeds[x] = level, off_red | off_blue


@kernel(inner=True, inline=True)
def _sum_down(plane: Any, y: int, line: Any) -> None:
    higher, above, row, below, lower = plane[y], plane[y + 1], plane[y + 2], plane[y + 3], plane[y + 4]
    for x in range(len(line)):
        line[x] = higher[x] + above[x] + row[x] + below[x] + lower[x]


@kernel(inner=True, inline=True)
def _sum_across(line: Any, x: int) -> Any:
    return np.uint8(line[x] + line[x + 1] + line[x + 2] + line[x + 3] + line[x + 4])


@kernel(inner=True)
def _fill_pinholes(tissue: Any, mask: Any, line: Any) -> None:
    """Background with tissue all round it is dark speckle. Left alone, it would stand out as a dot."""
    for y in range(len(mask)):
        kinds = mask[y]
        _sum_down(tissue, y, line)
        for x in range(len(kinds)):
            kinds[x] = TISSUE if (kinds[x] == EMPTY) & (_sum_across(line, x) >= _SURROUNDED) else kinds[x]


@kernel()
def _find_tissue(frame: Any, channels: int, levels: Any, rules: Any, scratch: Any, mask: Any) -> None:
    margin, limits, tint, find_overlays = rules
    grey, (seeds, tissue, votes), line = scratch
    height, width = mask.shape
    real, black, scale = levels.dtype.type, levels[0], levels[1]
    background, tolerance = limits[0], np.float32(limits[6])
    for y in range(height):
        row, least, kinds = frame[y], margin[y], mask[y]
        values, found = grey[y + REACH, REACH : REACH + width], seeds[y + REACH, REACH : REACH + width]
        if channels == 1:
            for x in range(width):
                values[x], found[x] = _level(real, row[x], black, scale), 0
        elif channels == 3:
            _judge_colour(row, 3, levels, tint, tolerance, values, found)
        else:
            _judge_colour(row, 4, levels, tint, tolerance, values, found)
        for x in range(width):
            kind = TISSUE if abs(values[x] - background) >= least[x] else EMPTY
            kinds[x] = KEPT if least[x] == _OUTSIDE else kind
            values[x] = -1 if least[x] == _OUTSIDE else values[x]
        counted = tissue[y + REACH, REACH : REACH + width]
        for x in range(width):
            counted[x] = kinds[x] == TISSUE
            found[x] &= counted[x]
            values[x] = -1 if found[x] else values[x]  # An edge of colour says nothing about ink.
    if not find_overlays:
        return
    _fill_pinholes(tissue, mask, line)

    mark_ink(grey, limits, seeds, votes, line[:width])
    for y in range(height):
        kinds = mask[y]
        _sum_down(seeds, y, line)
        for x in range(width):
            kinds[x] = KEPT if _sum_across(line, x) else kinds[x]


class Masker:
    def __init__(
        self, *, margin: np.ndarray, limits: tuple[int, ...], tint: np.ndarray, find_overlays: bool
    ) -> None:
        self.tint = read_only(tint)
        self._rules = (read_only(margin), np.array(limits, np.int16), self.tint, find_overlays)
        padded = tuple(side + 2 * REACH for side in margin.shape)
        self._scratch = (
            np.full(padded, -1, np.int16),
            tuple(np.zeros(padded, np.uint8) for _ in range(3)),
            np.zeros(padded[1], np.uint8),
        )

    def find(self, frame: np.ndarray, channels: int, levels: np.ndarray) -> np.ndarray:
        mask = np.empty(self._rules[0].shape, np.uint8)
        _find_tissue(frame, channels, levels, self._rules, self._scratch, mask)
        return mask
