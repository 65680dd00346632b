"""Telling speckle from the rest of a scanner's screen, in square cells of a few pixels."""

from collections.abc import Sequence

import numpy as np

from support.tissue_reference.morphology import (
    cell_sums,
    components_of,
    connected_to,
    dilated,
    distance,
    labelled,
    opened,
)

DARK = 24
_WELL_LIT = 8
_HARD_STEP = 96
_SMALLEST_PATCH, _SMALLEST_BESIDE = 0.02, 0.25  # Of the largest.


def tissue_cells(
    frames: Sequence[np.ndarray], deviation: Sequence[np.ndarray], noise: int, allowed: np.ndarray, cell: int
) -> np.ndarray:
    """The large patches of speckle, with what adjoins them. `deviation` is the distance from background."""
    kinds = np.logical_or.reduce(
        [_classify(*pair, noise, cell) for pair in zip(frames, deviation, strict=True)]
    )
    speckled, soft = kinds[:2] & (cell_sums(allowed, cell) > cell**2 // 2)
    votes = np.pad(speckled.view(np.uint8), 1, "edge")
    votes = votes[2:] + votes[1:-1] + votes[:-2]
    solid = opened(votes[:, 2:] + votes[:, 1:-1] + votes[:, :-2] >= 7, 1)
    likely = opened(soft | speckled, 1) | solid | speckled & soft
    large = _large_patches(solid & ~_strips(kinds[2], solid))
    return dilated(connected_to(likely, large), 1) & (speckled | soft)


def _classify(frame: np.ndarray, deviation: np.ndarray, noise: int, cell: int) -> tuple[np.ndarray, ...]:
    """The cells that hold speckle, that could be a dark or smooth part of a scan, and that are lit at all.

    Speckle varies both ways. Text has gaps and hard steps; bars and panels are level one way or both.
    """

    def share(pixels: np.ndarray) -> np.ndarray:
        return cell_sums(pixels, cell) / np.float32(cell**2)

    steps = [distance(frame, np.roll(frame, max(1, cell * 2 // 3 - 1), axis)) for axis in (0, 1)]
    down, across = (share(step > noise // 2) for step in steps)
    hard = share(np.maximum(*steps) >= _HARD_STEP)
    lit = share(deviation > noise)
    varied = np.minimum(down, across)
    # Bright speckle that is a pixel wide has hard steps too, but neither gaps nor level strokes.
    harsh = (varied >= 0.85) & (share(deviation > noise + _WELL_LIT) >= 0.9)
    speckled = harsh | (varied >= 0.4) & (hard <= 0.25) & (lit >= 0.8)
    soft = ((np.maximum(down, across) >= 0.4) | (share(frame) <= DARK)) & (hard == 0) & (lit == 1)
    return speckled, soft, lit >= 0.8


def _large_patches(cells: np.ndarray) -> np.ndarray:
    """A small patch counts if it lies above or below the main one. Colour bars stand to the side."""
    patches = labelled(cells)
    sizes = np.bincount(patches.ravel())
    sizes[0] = 0
    smallest = np.full(len(sizes), _SMALLEST_BESIDE)
    smallest[patches[:, (patches == sizes.argmax()).any(axis=0)]] = _SMALLEST_PATCH
    return (sizes >= np.maximum(1, smallest * sizes.max()))[patches]


def _strips(lit: np.ndarray, speckled: np.ndarray) -> np.ndarray:
    """Narrow rectangles apart from the scan. Once compressed, a toolbar's lettering passes for speckle."""
    strips = np.zeros_like(lit)
    for box, piece in components_of(opened(lit, 1)):
        narrow = min(piece.shape) < min(max(piece.shape) / 4, np.sqrt(lit.size) / 8)
        if narrow and piece.mean() > 0.75 and speckled[box].sum() < speckled.sum() / 2:
            strips[box] = True
    return strips
