"""Finding the scan in a scanner's screen.

Every fan, trapezoid and rectangle is convex but for the probe's face. So the well-lit part is the convex
hull of the large patches of speckle, less its clean concavities. `add_periphery` adds the rest.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echolume.array_types import Size
from echolume.formats import Region
from echolume.tissue.bits import Bits, Pieces
from echolume.tissue.levels import deviation_of
from echolume.tissue.morphology import cell_sums, dilated, to_pixels
from echolume.tissue.percentiles import percentile
from echolume.tissue.periphery import add_periphery, find_dark_tissue
from echolume.tissue.speckle_cells import DARK, tissue_cells

OUTSIDE = 255
_CELLS_ACROSS = 128
_LEAST_TISSUE = 0.01  # A smaller share of the frame says nothing about the scan's shape.
_RUN = 16  # The border is judged in runs of this many pixels.
_OTHER_LAYOUTS = ("m-mode", "spectral", "waveform")


class ScanRegion(NamedTuple):
    """A pixel counts if its level is at least its `margin` away from `background`.

    The margin is 0 in the scan and OUTSIDE beyond it. In between are the parts of the hull that were empty:
    there the background stays as it is, and tissue that moves in is filtered.
    """

    margin: np.ndarray
    background: int


def region_of(mask: np.ndarray) -> ScanRegion:
    return ScanRegion(_margin_beyond(~mask), 0)


def _margin_beyond(outside: np.ndarray) -> np.ndarray:
    """Turn a mask into a margin, in place: minus one wraps round to OUTSIDE."""
    margin = outside.view(np.uint8)
    return np.negative(margin, out=margin)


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
    allowed = _allowed_by(regions, shape) if drawn is None else Bits.of(drawn)
    cell = max(3, round(math.sqrt(frames[0].size) / _CELLS_ACROSS))
    found = _background(frames) if min(shape) >= 8 * cell else None
    if found is None:
        return _twice(ScanRegion(_margin_beyond((~allowed).pixels()), 0))
    background, noise = found
    deviation = [deviation_of(frame, background) for frame in frames]
    most, least = functools.reduce(np.maximum, deviation), functools.reduce(np.minimum, deviation)
    if noise and np.count_nonzero(most > 2 * noise) < most.size / 500:
        return _twice(region_of(allowed.pixels()))  # The whole picture is faint: there is no background.
    tissue = tissue_cells(frames, deviation, noise, allowed, cell)

    # An edge lies where the picture falls to a quarter of the tissue beside it. Compression rings below that.
    brightness = dilated(tissue.pixels() * (cell_sums(least, cell) // cell**2).astype(np.uint8), 2)
    margin = to_pixels(np.maximum(brightness // 4, np.full_like(brightness, noise + 1)), cell, shape)
    echoing = Bits.at_least(most, margin)
    scan = (echoing & allowed).opened(1) & tissue.dilated(1).enlarged(cell, shape)
    hull = (scan.convex_hull() & allowed).eroded(1)  # The outermost pixels are often part background.
    if drawn is not None:
        hull = allowed
    elif tissue.count() / brightness.size < _LEAST_TISSUE * len(frames) ** 0.5 or not hull.any():
        return _twice(ScanRegion(_margin_of(allowed, margin, allowed), background))

    empty = ~echoing if least is most else ~Bits.at_least(least, margin)
    concavities = _concavities(empty, hull, scan, cell)
    if drawn is not None:
        return _twice(ScanRegion(_margin_of(hull, margin, concavities), background))
    inner = hull - _clean_concavities(concavities - scan, hull, most, cell)
    lit = ScanRegion(_margin_of(inner, margin, concavities), background)
    if only_lit:
        return _twice(lit)

    dark = find_dark_tissue(echoing, most, hull, noise)
    whole, certain = add_periphery(inner, scan, hull, most, least, dark.echoing)
    whole &= allowed
    uncertain = (whole & (concavities | ~inner)) - certain
    margin = _margin_of(whole, margin, uncertain)
    lowered = (uncertain & dark.enclosed).places()
    margin.put(lowered, np.minimum(margin.take(lowered), dark.margin))
    return lit, ScanRegion(margin, background)


def _twice(region: ScanRegion) -> tuple[ScanRegion, ScanRegion]:
    return region, region


def _margin_of(inside: Bits, margin: np.ndarray, uncertain: Bits) -> np.ndarray:
    """OUTSIDE beyond `inside`. Within it, `margin` at the `uncertain` pixels and 0 at the others."""
    result = _margin_beyond((~inside).pixels())
    result |= margin * uncertain.pixels().view(np.uint8)
    return result


def _allowed_by(regions: Sequence[Region], shape: Size) -> Bits:
    """The file's 2D regions, if it has any, without its strips in time."""

    def covered(layouts: tuple[str, ...]) -> Bits:
        mask = np.zeros(shape, bool)
        for left, top, right, bottom in (region.box for region in regions if region.layout in layouts):
            mask[max(top, 0) : bottom + 1, max(left, 0) : right + 1] = True
        return Bits.of(mask)

    if not regions or not all(region.fits for region in regions):
        return ~Bits.empty(shape)
    pictures = covered(("2d",))
    return (pictures if pictures.any() else ~pictures) - covered(_OTHER_LAYOUTS)


def _background(frames: Sequence[np.ndarray]) -> tuple[int, int] | None:
    """The level that runs along the frames' borders, and how much it varies. None if the scan fills them."""
    sides = [side for frame in frames for side in (frame[0], frame[-1], frame[:, 0], frame[:, -1])]
    border = np.concatenate(sides, dtype=np.int16)
    count = (len(border) - _RUN) // 4 + 1
    strides = border.itemsize, 4 * border.itemsize
    runs = np.ndarray((_RUN, count), border.dtype, border, 0, strides).copy()  # One in each column.
    spans = runs.max(axis=0) - runs.min(axis=0)
    means = runs.sum(axis=0, dtype=np.int16) / _RUN
    steps = np.abs(runs[1:] - runs[:-1]).sum(axis=0, dtype=np.int16) / (_RUN - 1)
    # An analogue grabber's noise is faint and uncorrelated. Dark tissue is as faint, but smooth.
    quiet = (spans <= 8) | (spans <= 24) & (means <= 32) & (steps >= spans / 4.5)
    if np.count_nonzero(quiet) < count / 20:
        return None
    # A banner along the top may be as long as what shows of a black background, and is never darker.
    counts = np.bincount(runs.compress(quiet, 1).ravel())
    level = int((counts >= counts.max() / 3).argmax())
    level += int(counts[level : level + 8].argmax())
    level_runs = runs.compress(quiet & (np.abs(means - level) <= 2 + spans / 4), 1)
    spread = int(percentile(np.abs(level_runs - level), 95)) if level_runs.size else 1
    if spread and level_runs.shape[1] < count / 4:
        return None  # Smooth tissue is level here and there too.
    return level, spread + 1 if spread else 0


def _concavities(empty: Bits, hull: Bits, scan: Bits, cell: int) -> Bits:
    """The empty parts of the hull that open to the outside, with their borders and any lettering in them.

    Every other pixel is enough for this, since the margin draws its exact edge.
    """
    within = hull.halved()
    beyond = ~within
    height, width = within.shape
    outside = ~(within & Bits.of_box(1, 1, height - 1, width - 1, within.shape))
    concavities = ((empty.halved() | beyond).opened(cell // 4 + 1) | beyond).connected_to(outside)
    concavities = (within - (~concavities).connected_to(scan.halved())).dilated(2)
    return concavities.enlarged(2, hull.shape) & hull


def _clean_concavities(concavities: Bits, hull: Bits, deviation: np.ndarray, cell: int) -> Bits:
    """The probe's face, or the gap between two scans: central and convex, with a sharp, bright border."""
    height, width = hull.shape
    left, right = hull.columns()[[0, -1]]
    clean = Bits.empty(hull.shape)
    (rows,) = concavities.column((left + right) // 2).nonzero()
    if not len(rows):
        return clean
    first, last = max(rows[0] - 8, 0), min(rows[-1] + 8, height)
    band = Bits.of_box(first, 0, last, width, hull.shape)
    # The band is opened as if it were the whole frame.
    pieces = Pieces((band - (band - concavities).dilated(1)).dilated(1) & band)
    boxes = pieces.boxes()
    tops, lefts = np.maximum(boxes[:2] - 3, [[first], [0]])
    bottoms, rights = np.minimum(boxes[2:] + 3, [[last], [width]])
    large = np.maximum(bottoms - tops, rights - lefts) >= 8 * cell
    central = np.abs(lefts + rights - left - right) / 2 <= (right - left) / 20
    for number in (large & central).nonzero()[0]:
        piece = pieces.chosen(np.arange(pieces.count) == number)
        close = piece.dilated(1)
        border_levels = deviation.take(((close.dilated(2) - close) & hull & band).places())
        is_sharp = np.count_nonzero(border_levels >= DARK) > 0.85 * len(border_levels)
        if is_sharp and piece.count() > 0.92 * piece.convex_hull().count():
            clean |= close.dilated(1) & band
    return clean
