"""Telling speckle from the rest of a scanner's screen, in square cells of a few pixels."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from echolume.tissue.bits import Bits, Pieces
from echolume.tissue.levels import distance
from echolume.tissue.morphology import cell_sums

DARK = 24
_WELL_LIT = 8
_HARD_STEP = 96
_SMALLEST_PATCH, _SMALLEST_BESIDE = 0.02, 0.25  # Of the largest.


def tissue_cells(
    frames: Sequence[np.ndarray], deviation: Sequence[np.ndarray], noise: int, allowed: Bits, cell: int
) -> Bits:
    """The large patches of speckle, with what adjoins them. `deviation` is the distance from background."""
    kinds = functools.reduce(
        np.logical_or, (_classify(*pair, noise, cell) for pair in zip(frames, deviation, strict=True))
    )
    if (~allowed).any():
        kinds[:2] &= cell_sums(allowed.pixels(), cell) > cell**2 // 2
    speckled, soft, lit = map(Bits.of, kinds)
    solid = Bits.at_least(_votes(kinds[0]), 7).opened(1)
    either = soft | speckled
    likely = either.opened(1) | solid | speckled & soft
    large = _large_patches(solid - _strips(lit, solid))
    return likely.connected_to(large).dilated(1) & either


def _classify(frame: np.ndarray, deviation: np.ndarray, noise: int, cell: int) -> np.ndarray:
    """The cells that hold speckle, that could be a dark or smooth part of a scan, and that are lit at all.

    Speckle varies both ways. Text has gaps and hard steps; bars and panels are level one way or both.
    """
    area = cell**2

    def share(fraction: float) -> int:
        """The fewest pixels that make up this share of a cell."""
        return math.ceil(fraction * area - 1e-9)

    steps = _steps(frame, max(1, cell * 2 // 3 - 1))
    down, across = (cell_sums(step > noise // 2, cell) for step in steps)
    hard = cell_sums(np.maximum(*steps) >= _HARD_STEP, cell)
    lit = cell_sums(deviation > noise, cell)
    mostly_lit = lit >= share(0.8)
    varied = np.minimum(down, across)
    gentle = hard <= area // 4
    speckled = (varied >= share(0.4)) & gentle & mostly_lit
    # Bright speckle that is a pixel wide has hard steps too, but neither gaps nor level strokes.
    if np.count_nonzero(harsh := (varied >= share(0.85)) & ~gentle):
        speckled |= harsh & (cell_sums(deviation > noise + _WELL_LIT, cell) >= share(0.9))
    dark = cell_sums(frame, cell) <= DARK * area
    soft = ((np.maximum(down, across) >= share(0.4)) | dark) & (hard == 0) & (lit == area)
    return np.array([speckled, soft, mostly_lit])


def _steps(frame: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance from the one `lag` above it, and from the one `lag` to its left, going round."""
    shifted = np.concatenate([frame[-lag:], frame[:-lag]])
    down = distance(frame, shifted)
    shifted[:, :lag] = frame[:, -lag:]
    shifted[:, lag:] = frame[:, :-lag]
    return down, distance(frame, shifted)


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
    sizes = patches.sizes()
    main = sizes.argmax()
    _, lefts, _, rights = patches.boxes()
    in_line = (lefts < rights[main]) & (rights > lefts[main])
    return patches.chosen(sizes >= np.where(in_line, _SMALLEST_PATCH, _SMALLEST_BESIDE) * sizes[main])


def _strips(lit: Bits, speckled: Bits) -> Bits:
    """Narrow rectangles apart from the scan. Once compressed, a toolbar's lettering passes for speckle."""
    pieces = Pieces(lit.opened(1))
    boxes = pieces.boxes()
    sides = boxes[2:] - boxes[:2]
    shorter, longer = np.minimum(*sides), np.maximum(*sides)
    narrow = shorter < np.minimum(longer / 4, math.sqrt(math.prod(lit.shape)) / 8)
    strips = Bits.empty(lit.shape)
    for top, left, bottom, right in boxes.T[narrow & (pieces.sizes() > 0.75 * shorter * longer)]:
        box = Bits.of_box(top, left, bottom, right, lit.shape)
        if (speckled & box).count() < speckled.count() / 2:
            strips |= box
    return strips
