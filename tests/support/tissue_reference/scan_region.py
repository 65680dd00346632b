"""Finding the scan in a scanner's screen.

Every fan, trapezoid and rectangle is convex but for the probe's face. So the well-lit part is the convex
hull of the large patches of speckle, less its clean concavities. `add_periphery` adds the rest.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echolume.formats import Region
from support.tissue_reference.morphology import (
    cell_sums,
    components_of,
    connected_to,
    convex_hull,
    dilated,
    distance,
    eroded,
    opened,
    to_pixels,
)
from support.tissue_reference.periphery import add_periphery, lowered_margin
from support.tissue_reference.speckle_cells import DARK, tissue_cells

OUTSIDE = 255
_CELLS_ACROSS = 128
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
    return ScanRegion(~mask * np.uint8(OUTSIDE), 0)


def find_scan_region(
    frames: Sequence[np.ndarray],
    regions: Sequence[Region] = (),
    drawn: np.ndarray | None = None,
    *,
    only_lit: bool = False,
) -> tuple[ScanRegion, ScanRegion]:
    """The well-lit part of the scan, and all of it, for these frames of grey levels.

    A `drawn` region takes the place of both. With `only_lit`, the first is given twice.
    """
    shape = frames[0].shape
    allowed = _allowed_by(regions, shape) if drawn is None else drawn
    cell = max(3, round(np.sqrt(frames[0].size) / _CELLS_ACROSS))
    found = _background(frames) if min(shape) >= 8 * cell else None
    if found is None:
        return region_of(allowed), region_of(allowed)
    background, noise = found
    deviation = [distance(frame, np.uint8(background)) for frame in frames]
    most, least = np.maximum.reduce(deviation), np.minimum.reduce(deviation)
    if noise and np.count_nonzero(most > 2 * noise) < most.size / 500:
        return region_of(allowed), region_of(allowed)  # The whole picture is faint: there is no background.
    tissue = tissue_cells(frames, deviation, noise, allowed, cell)

    # An edge lies where the picture falls to a quarter of the tissue beside it. Compression rings below that.
    brightness = dilated(tissue * (cell_sums(least, cell) // cell**2).astype(np.uint8), 2)
    margin = to_pixels(np.maximum(brightness // 4, noise + 1), cell, shape)
    scan = opened((most >= margin) & allowed, 1) & to_pixels(dilated(tissue, 1), cell, shape)
    hull = eroded(convex_hull(scan) & allowed, 1)  # The outermost pixels are often part background.
    if drawn is not None:
        hull = drawn
    elif tissue.mean() < _LEAST_TISSUE * len(frames) ** 0.5 or not hull.any():
        region = ScanRegion(margin | region_of(allowed).margin, background)
        return region, region

    concavities = _concavities(least < margin, hull, scan, cell)
    if drawn is not None:
        region = ScanRegion(margin * concavities | region_of(hull).margin, background)
        return region, region
    inner = hull & ~_clean_concavities(concavities & ~scan, hull, most, cell)
    lit = ScanRegion(margin * concavities | region_of(inner).margin, background)
    if only_lit:
        return lit, lit

    margin = lowered_margin(margin, most, hull, noise)
    whole, dark = add_periphery(inner, scan, hull, most, least, margin)
    margin *= (concavities | ~inner) & ~dark
    return lit, ScanRegion(margin | region_of(whole & allowed).margin, background)


def _border(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _allowed_by(regions: Sequence[Region], shape: tuple[int, ...]) -> np.ndarray:
    """The file's 2D regions, if it has any, without its strips in time."""

    def covered(layouts: tuple[str, ...]) -> np.ndarray:
        mask = np.zeros(shape, bool)
        for left, top, right, bottom in (region.box for region in regions if region.layout in layouts):
            mask[max(top, 0) : bottom + 1, max(left, 0) : right + 1] = True
        return mask

    if not regions or not all(region.fits for region in regions):
        return np.ones(shape, bool)
    pictures = covered(("2d",))
    return (pictures if pictures.any() else ~pictures) & ~covered(_OTHER_LAYOUTS)


def _background(frames: Sequence[np.ndarray]) -> tuple[int, int] | None:
    """The level that runs along the frames' borders, and how much it varies. None if the scan fills them."""
    border = np.concatenate([_border(frame) for frame in frames]).astype(int)
    runs = np.lib.stride_tricks.sliding_window_view(border, 16)[::4]
    spans = np.ptp(runs, axis=1)
    # An analogue grabber's noise is faint and uncorrelated. Dark tissue is as faint, but smooth.
    noisy = (spans <= 24) & (runs.mean(axis=1) <= 32) & (np.abs(np.diff(runs)).mean(axis=1) >= spans / 4.5)
    quiet = runs[(spans <= 8) | noisy]
    if len(quiet) < len(runs) / 20:
        return None
    # A banner along the top may be as long as what shows of a black background, and is never darker.
    counts = np.bincount(quiet.ravel())
    level = int(np.argmax(counts >= counts.max() / 3))
    level += int(counts[level : level + 8].argmax())
    level_runs = quiet[np.abs(quiet.mean(axis=1) - level) <= 2 + np.ptp(quiet, axis=1) / 4]
    spread = int(np.percentile(np.abs(level_runs - level), 95)) if len(level_runs) else 1
    if spread and len(level_runs) < len(runs) / 4:
        return None  # Smooth tissue is level here and there too.
    return level, spread + 1 if spread else 0


def _concavities(empty: np.ndarray, hull: np.ndarray, scan: np.ndarray, cell: int) -> np.ndarray:
    """The empty parts of the hull that open to the outside, with their borders and any lettering in them.

    Every other pixel is enough for this, since the margin draws its exact edge.
    """
    within = hull[::2, ::2]
    outside = ~within
    outside[[0, -1]] = outside[:, [0, -1]] = True
    concavities = connected_to(opened(empty[::2, ::2] | ~within, cell // 4 + 1) | ~within, outside)
    concavities = dilated(~connected_to(~concavities, scan[::2, ::2]) & within, 2)
    return concavities.repeat(2, 1).repeat(2, 0)[: len(hull), : hull.shape[1]] & hull


def _clean_concavities(
    concavities: np.ndarray, hull: np.ndarray, deviation: np.ndarray, cell: int
) -> np.ndarray:
    """The probe's face, or the gap between two scans: central and convex, with a sharp, bright border."""
    left, right = np.flatnonzero(hull.any(axis=0))[[0, -1]]
    clean = np.zeros_like(concavities)
    rows = np.flatnonzero(concavities[:, (left + right) // 2])
    band = slice(max(rows[0] - 8, 0), rows[-1] + 8) if len(rows) else slice(0)
    for around, piece in components_of(opened(concavities[band], 1), 3) if len(rows) else ():
        off_centre = abs(around[1].start + piece.shape[1] / 2 - (left + right) / 2)
        if max(piece.shape) < 8 * cell or off_centre > (right - left) / 20:
            continue
        border_levels = deviation[band][around][dilated(piece, 3) & ~dilated(piece, 1) & hull[band][around]]
        is_sharp = np.count_nonzero(border_levels >= DARK) > 0.85 * len(border_levels)
        if is_sharp and piece.sum() > 0.92 * convex_hull(piece).sum():
            clean[band][around] |= dilated(piece, 2)
    return clean
