"""Telling speckle from the rest of a scanner's screen, in square cells of a few pixels."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echolume.array_types import ByteArray, IntArray
from echolume.cpu.compile import read_only
from echolume.cpu.screen import CELL_SUMS, LIT, SOFT, SPECKLED, classify_cells
from echolume.tissue.bits import Bits, Pieces
from echolume.tissue.morphology import cell_sums

DARK = 24
_SMALLEST_PATCH, _SMALLEST_BESIDE = 0.02, 0.25  # Of the largest.


class Cells(NamedTuple):
    tissue: Bits  # The large patches of speckle, with what adjoins them.
    brightness: IntArray  # The sum of each cell's least distances from the background.


def find_tissue_cells(
    frames: Sequence[ByteArray],
    deviation: Sequence[ByteArray],
    least: ByteArray,
    noise: int,
    allowed: Bits,
    cell: int,
) -> Cells:
    """`deviation` is each frame's distance from the background, and `least` the least of those."""
    kinds, brightness = _classify(frames, deviation, least, noise, cell)
    if (~allowed).any():
        kinds[cell_sums(allowed.pixels(), cell) <= cell**2 // 2] &= LIT
    either, lit = Bits.at_least(kinds, SOFT), Bits.at_least(kinds, LIT)  # The greater kinds count too.
    solid = Bits.at_least(_votes(kinds >= SPECKLED), 7).opened(1)
    likely = either.opened(1) | solid | Bits.at_least(kinds, SPECKLED | SOFT)
    large = _large_patches(_without_strips(solid, lit))
    return Cells(likely.connected_to(large).spread_within(either, 1), brightness)


@functools.cache
def _limits(cell: int) -> IntArray:
    """The fewest pixels that make up some shares of a cell; a quarter; its area; and a dark cell's sum."""
    area = cell**2
    shares = (math.ceil(fraction * area - 1e-9) for fraction in (0.4, 0.8, 0.85, 0.9))
    return np.array([*shares, area // 4, area, DARK * area], np.min_scalar_type(255 * area))


def _classify(
    frames: Sequence[ByteArray], deviation: Sequence[ByteArray], least: ByteArray, noise: int, cell: int
) -> tuple[ByteArray, IntArray]:
    """The cells that hold speckle, that could be a dark or smooth part of a scan, and that are lit at all.

    Speckle varies both ways. Text has gaps and hard steps; bars and panels are level one way or both.
    """
    height, width = least.shape
    lag, limits = max(1, cell * 2 // 3 - 1), _limits(cell)
    kinds = np.zeros((height // cell, width // cell), np.uint8)
    brightness = np.empty(kinds.shape, limits.dtype)
    lines = np.zeros((2, CELL_SUMS * width + cell), limits.dtype)
    for frame, distances in zip(frames, deviation, strict=True):
        beside = np.concatenate([frame[:, -lag:], frame[:, :-lag]], 1)
        planes = read_only(distances), read_only(least)
        classify_cells(
            frame, beside, lag, *planes, noise, cell, limits, lines[0], lines[1], kinds, brightness
        )
    return kinds, brightness


def _votes(cells: np.ndarray) -> np.ndarray:
    """How many of each 3 × 3 cells are true. The edges are repeated outwards."""
    votes = cells.view(np.uint8)
    votes = np.concatenate([votes[:1], votes, votes[-1:]])
    votes = votes[2:] + votes[1:-1] + votes[:-2]
    votes = np.concatenate([votes[:, :1], votes, votes[:, -1:]], axis=1)
    return votes[:, 2:] + votes[:, 1:-1] + votes[:, :-2]


def _large_patches(cells: Bits) -> Bits:
    """A small patch counts if it lies above or below the main one. Colour bars stand to the side."""
    patches = Pieces(cells)
    if patches.count < 2:
        return cells
    sizes, lefts, rights = patches.sizes, patches.boxes[:, 1], patches.boxes[:, 3]
    main = sizes.argmax()
    in_line = (lefts < rights[main]) & (rights > lefts[main])
    return patches.chosen(sizes >= np.where(in_line, _SMALLEST_PATCH, _SMALLEST_BESIDE) * sizes[main])


def _without_strips(speckled: Bits, lit: Bits) -> Bits:
    """Drop narrow rectangles apart from the scan. A toolbar's compressed lettering passes for speckle."""
    pieces = Pieces(lit.opened(1))
    widest = math.sqrt(math.prod(lit.shape)) / 8
    kept = speckled
    for (top, left, bottom, right), size in zip(pieces.boxes.tolist(), pieces.sizes.tolist(), strict=True):
        shorter, longer = sorted((bottom - top, right - left))
        if shorter < min(longer / 4, widest) and size > 0.75 * shorter * longer:
            box = Bits.of_box(top, left, bottom, right, lit.shape)
            if (speckled & box).extent().area < speckled.extent().area / 2:
                kept -= box
    return kept
