"""Finding the scan in a scanner's screen.

Every fan, trapezoid and rectangle is convex but for the probe's face. So the region is the convex hull of
the large patches of speckle, less the clean hollows in its outline.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echolume.formats import Region
from echolume.tissue.levels import distance
from echolume.tissue.shapes import (
    cell_sums,
    convex_hull,
    grown,
    joined_to,
    labelled,
    opened,
    pieces_of,
    shrunk,
    to_pixels,
)

OUTSIDE = 255
_CELLS_ACROSS = 128
_DARK = 24
_HARD_STEP = 96
_SMALLEST_PATCH, _SMALLEST_ASIDE = 0.02, 0.25  # Of the largest.
_LEAST_TISSUE = 0.01  # A smaller share of the frame says nothing about the scan's shape.
_OTHER_LAYOUTS = ("m-mode", "spectral", "waveform")


class ScanRegion(NamedTuple):
    """A pixel counts if its level is at least its `margin` away from `background`.

    The margin is 0 in the scan and OUTSIDE beyond it. In between are the parts of the hull that were empty:
    there the background stays as it is, and tissue that moves in is filtered.
    """

    margin: np.ndarray
    background: int


def region_of(mask: np.ndarray) -> ScanRegion:
    return ScanRegion(np.where(mask, np.uint8(0), np.uint8(OUTSIDE)), 0)


def find_scan_region(
    frames: Sequence[np.ndarray], regions: Sequence[Region] = (), drawn: np.ndarray | None = None
) -> ScanRegion:
    """One region for all of these frames of grey levels. A `drawn` one takes the hull's place."""
    shape = frames[0].shape
    allowed = _allowed_by(regions, shape) if drawn is None else drawn
    cell = max(3, round(np.sqrt(frames[0].size) / _CELLS_ACROSS))
    found = _background(frames) if min(shape) >= 8 * cell else None
    if found is None:
        return region_of(allowed)
    background, noise = found
    away = [distance(frame, np.uint8(background)) for frame in frames]
    most, least = np.maximum.reduce(away), np.minimum.reduce(away)
    kinds = [_classify(frame, apart > noise, cell) for frame, apart in zip(frames, away, strict=True)]
    speckled, soft = np.logical_or.reduce(kinds) & (cell_sums(allowed, cell) > cell**2 // 2)
    tissue = _tissue_cells(speckled, soft, cell_sums(most > noise, cell) >= 0.8 * cell**2)

    # An edge lies where the picture falls to a quarter of the tissue beside it. Compression rings below that.
    brightness = grown(tissue * (cell_sums(least, cell) // cell**2).astype(np.uint8), 2)
    margin = to_pixels(np.maximum(brightness // 4, noise + 1), cell, shape)
    scan = opened((most >= margin) & allowed, 1) & to_pixels(grown(tissue, 1), cell, shape)
    hull = shrunk(convex_hull(scan) & allowed, 1)  # The outermost pixels are often part background.
    if drawn is not None:
        hull = drawn
    elif tissue.mean() < _LEAST_TISSUE * len(frames) ** 0.5 or not hull.any():
        return ScanRegion(np.where(allowed, margin, np.uint8(OUTSIDE)), background)

    hollows = _hollows(opened((least < margin) | ~hull, cell // 2 + 1), hull, scan)
    margin *= hollows
    margin[~hull] = OUTSIDE
    if drawn is None and hollows.any():
        margin[_clean_hollows(hollows & ~scan, hull, most, cell)] = OUTSIDE
    return ScanRegion(margin, background)


def _border(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _allowed_by(regions: Sequence[Region], shape: tuple[int, ...]) -> np.ndarray:
    """The file's 2D regions, if it has any, without its strips in time."""

    def covered(layouts: tuple[str, ...]) -> np.ndarray:
        mask = np.zeros(shape, bool)
        for left, top, right, bottom in (region.box for region in regions if region.layout in layouts):
            mask[max(top, 0) : bottom + 1, max(left, 0) : right + 1] = True
        return mask

    if not all(region.fits for region in regions):
        return np.ones(shape, bool)
    pictures = covered(("2d",))
    return (pictures if pictures.any() else ~pictures) & ~covered(_OTHER_LAYOUTS)


def _background(frames: Sequence[np.ndarray]) -> tuple[int, int] | None:
    """The level that runs along the frames' borders, and how far it strays. None if the scan fills them."""
    border = np.concatenate([_border(frame) for frame in frames]).astype(int)
    runs = np.lib.stride_tricks.sliding_window_view(border, 16)[::4]
    quiet = runs[np.ptp(runs, axis=1) <= 8]
    if len(quiet) < len(runs) / 20:
        return None
    # A banner along the top may be as long as what shows of a black background, and is never darker.
    counts = np.bincount(quiet.ravel())
    level = int(np.argmax(counts >= counts.max() / 3))
    level += int(counts[level : level + 5].argmax())
    strays = np.abs(quiet - level)
    spread = int(np.percentile(strays[strays <= 8], 95))
    if spread and np.count_nonzero(strays.max(axis=1) <= 2 * spread) < len(runs) / 4:
        return None  # Smooth tissue is level here and there too.
    return level, spread + (spread > 0)


def _classify(frame: np.ndarray, lit: np.ndarray, cell: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells that hold speckle, and those that could be a dark or smooth part of a scan.

    Speckle varies both ways. Text has gaps and hard steps; bars and panels are level one way or both.
    """
    area, stride = cell**2, max(1, cell // 3)
    steps = [distance(frame, np.roll(frame, stride, axis)) for axis in (0, 1)]
    down, across = (cell_sums(step > 0, cell) >= 0.4 * area for step in steps)
    hard, filled = cell_sums(np.maximum(*steps) >= _HARD_STEP, cell), cell_sums(lit, cell)
    speckled = down & across & (hard <= area / 4) & (filled >= 0.8 * area)
    return speckled, (down | across | (cell_sums(frame, cell) <= _DARK * area)) & (hard == 0) & (
        filled == area
    )


def _tissue_cells(speckled: np.ndarray, soft: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """The large patches of speckle, with what adjoins them."""
    votes = np.pad(speckled.view(np.uint8), 1, "edge")
    votes = votes[2:] + votes[1:-1] + votes[:-2]
    solid = opened(votes[:, 2:] + votes[:, 1:-1] + votes[:, :-2] >= 7, 1)
    patches = labelled(solid & ~_strips(lit, solid))
    sizes = np.bincount(patches.ravel())
    sizes[0] = 0
    # A small patch counts if it lies above or below the main one. Colour bars stand to the side.
    in_line = np.zeros(len(sizes), bool)
    in_line[patches[:, (patches == sizes.argmax()).any(axis=0)]] = True
    large = (sizes >= np.maximum(1, np.where(in_line, _SMALLEST_PATCH, _SMALLEST_ASIDE) * sizes.max()))[
        patches
    ]
    likely = opened(soft | speckled, 1) | solid | speckled & soft
    return grown(joined_to(likely, large), 1) & (speckled | soft)


def _strips(lit: np.ndarray, speckled: np.ndarray) -> np.ndarray:
    """Narrow rectangles apart from the scan. Once compressed, a toolbar's lettering passes for speckle."""
    strips = np.zeros_like(lit)
    for box, piece in pieces_of(opened(lit, 1)):
        narrow = min(piece.shape) < min(max(piece.shape) / 4, np.sqrt(lit.size) / 8)
        if narrow and piece.mean() > 0.75 and speckled[box].sum() < speckled.sum() / 2:
            strips[box] = True
    return strips


def _hollows(empty: np.ndarray, hull: np.ndarray, scan: np.ndarray) -> np.ndarray:
    """The empty parts of the hull that open to the outside, with their banks and any lettering in them."""
    if not (empty & hull).any():
        return np.zeros_like(hull)
    outside = ~hull
    outside[[0, -1]] = outside[:, [0, -1]] = True
    hollows = joined_to(empty | ~hull, outside)
    return grown(~joined_to(~hollows, scan) & hull, 1) & hull


def _clean_hollows(hollows: np.ndarray, hull: np.ndarray, away: np.ndarray, cell: int) -> np.ndarray:
    """The probe's face, or the gap between two scans: central and convex, with a sharp, bright bank."""
    left, right = np.flatnonzero(hull.any(axis=0))[[0, -1]]
    clean = np.zeros_like(hollows)
    for around, piece in pieces_of(opened(hollows, 1), 3):
        off_centre = abs(around[1].start + piece.shape[1] / 2 - (left + right) / 2)
        if max(piece.shape) < 8 * cell or off_centre > (right - left) / 20:
            continue
        bank = away[around][grown(piece, 3) & ~grown(piece, 1) & hull[around]]
        if (
            np.count_nonzero(bank >= _DARK) > 0.85 * len(bank)
            and piece.sum() > 0.92 * convex_hull(piece).sum()
        ):
            clean[around] |= grown(piece, 2)
    return clean
