"""Finding the scan in a scanner's screen.

Every fan, trapezoid and rectangle is convex but for the probe's face. So the well-lit part is the convex
hull of the large patches of speckle, less its clean concavities. `add_periphery` adds the rest.
Importing this module loads Numba, which is slow.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echolume.array_types import ByteArray, Size
from echolume.cpu.compile import read_only
from echolume.cpu.screen import RUN, RUN_STEP, SMALLEST_CELL, count_quiet_levels
from echolume.formats import Region
from echolume.tissue.bits import Bands, Bits, Pieces
from echolume.tissue.levels import deviation_of
from echolume.tissue.morphology import dilated
from echolume.tissue.percentiles import histogram_percentile
from echolume.tissue.periphery import add_periphery, find_dark_tissue
from echolume.tissue.scan_region import OUTSIDE, ScanRegion
from echolume.tissue.speckle_cells import DARK, Cells, find_tissue_cells

_CELLS_ACROSS = 128
_LEAST_TISSUE = 0.01  # A smaller share of the frame says nothing about the scan's shape.
_OTHER_LAYOUTS = ("m-mode", "spectral", "waveform")

# Once glibc has freed a block this large, it keeps as much for reuse. Otherwise it returns each analysis's
# arrays to the system, and getting them back takes a tenth of the next one's time.
np.empty(8 << 20, np.uint8)


class Found(NamedTuple):
    lit: ScanRegion
    whole: ScanRegion
    inside: Bits  # Where the margin of `lit` is not OUTSIDE.


def find_scan_region(
    frames: Sequence[ByteArray],
    regions: Sequence[Region] = (),
    drawn: np.ndarray | None = None,
    *,
    only_lit: bool = False,
) -> Found:
    """The well-lit part of the scan, and all of it, for these frames of grey levels.

    A `drawn` region takes the place of both. With `only_lit`, the first is given twice.
    """
    frames = [read_only(frame) for frame in frames]
    shape = frames[0].shape
    allowed = _allowed_by(regions, shape) if drawn is None else Bits.of(drawn)
    cell = max(SMALLEST_CELL, round(math.sqrt(frames[0].size) / _CELLS_ACROSS))
    found = _background(frames) if min(shape) >= 8 * cell else None
    if found is None:
        return _only(allowed, _margin_beyond(allowed), 0)
    background, noise = found
    deviation = [deviation_of(frame, background) for frame in frames]
    most, least = functools.reduce(np.maximum, deviation), functools.reduce(np.minimum, deviation)
    if noise and np.count_nonzero(most > 2 * noise) < most.size / 500:
        return _only(allowed, _margin_beyond(allowed), 0)  # The whole picture is faint.

    cells = find_tissue_cells(frames, deviation, least, noise, allowed, cell)
    edges = _edge_levels(cells, noise, cell, shape[1])
    echoing = Bits.at_least(most, edges)
    scan = (echoing & allowed).opened(1) & cells.tissue.dilated(1).enlarged(cell, shape)
    hull = (scan.convex_hull() & allowed).eroded(1)  # The outermost pixels are often part background.
    share = cells.tissue.extent().area / cells.brightness.size
    if drawn is not None:
        hull = allowed
    elif share < _LEAST_TISSUE * len(frames) ** 0.5 or not hull.any():
        return _only(allowed, _margin_of(allowed, edges, allowed), background)

    concavities = _concavities(echoing if least is most else Bits.at_least(least, edges), hull, scan, cell)
    if drawn is not None:
        return _only(hull, _margin_of(hull, edges, concavities), background)
    inner = _without_clean_concavities(hull, concavities - scan, most, cell)
    lit = _only(inner, _margin_of(inner, edges, concavities & inner), background)
    if only_lit:
        return lit

    dark = find_dark_tissue(echoing, most, hull, noise)
    whole, certain = add_periphery(inner, scan, hull, most, least, dark.echoing)
    whole &= allowed
    uncertain = whole - ((inner - concavities) | certain)
    margin = _margin_of(whole, edges, uncertain)
    lowered = np.minimum(edges.rows, np.full_like(edges.rows, dark.margin))
    (uncertain & dark.enclosed).paint(margin, Bands(read_only(lowered), cell))
    return Found(lit.lit, ScanRegion(margin, background), inner)


def _only(inside: Bits, margin: ByteArray, background: int) -> Found:
    """The well-lit part is all that is known."""
    region = ScanRegion(margin, background)
    return Found(region, region, inside)


def _edge_levels(cells: Cells, noise: int, cell: int, width: int) -> Bands:
    """An edge lies where the picture falls to a quarter of the tissue beside it.

    Compression rings below that.
    """
    quarters = dilated(cells.tissue.pixels() * (cells.brightness // (4 * cell**2)).astype(np.uint8), 2)
    levels = np.maximum(quarters, np.full_like(quarters, noise + 1))
    return Bands(read_only(levels.take(np.arange(width) // cell, 1, mode="clip")), cell)


def _margin_beyond(inside: Bits) -> ByteArray:
    margin = np.zeros(inside.shape, np.uint8)
    (~inside).paint(margin, OUTSIDE)
    return margin


def _margin_of(inside: Bits, edges: Bands, uncertain: Bits) -> ByteArray:
    """OUTSIDE beyond `inside`. Within it, `edges` at the `uncertain` pixels and 0 at the others."""
    margin = _margin_beyond(inside)
    uncertain.paint(margin, edges)
    return margin


def _allowed_by(regions: Sequence[Region], shape: Size) -> Bits:
    """The file's 2D regions, if it has any, without its strips in time."""

    def covered(layouts: tuple[str, ...]) -> Bits:
        mask = np.zeros(shape, bool)
        for left, top, right, bottom in (region.box for region in regions if region.layout in layouts):
            mask[max(top, 0) : bottom + 1, max(left, 0) : right + 1] = True
        return Bits.of(mask)

    if not regions or not all(region.fits for region in regions):
        return Bits.full(shape)
    pictures = covered(("2d",))
    return (pictures if pictures.any() else ~pictures) - covered(_OTHER_LAYOUTS)


def _background(frames: Sequence[ByteArray]) -> tuple[int, int] | None:
    """The level that runs along the frames' borders, and how much it varies. None if the scan fills them."""
    sides = [side for frame in frames for side in (frame[0], frame[-1], frame[:, 0], frame[:, -1])]
    border = np.concatenate(sides)
    count = (len(border) - RUN) // RUN_STEP + 1
    levels, distances = np.zeros(256, np.intp), np.zeros(256, np.intp)
    if count_quiet_levels(border, 0, 255, levels) < count / 20:
        return None
    # A banner along the top may be as long as what shows of a black background, and is never darker.
    level = int((3 * levels >= levels[levels.argmax()]).argmax())
    level += int(levels[level : level + 8].argmax())
    level_runs = count_quiet_levels(border, level, 2, distances)
    spread = int(histogram_percentile(distances, 95)) if level_runs else 1
    if spread and level_runs < count / 4:
        return None  # Smooth tissue is level here and there too.
    return level, spread + 1 if spread else 0


@functools.lru_cache(maxsize=8)
def _rim_of_frame(shape: Size) -> Bits:
    return ~Bits.of_box(1, 1, shape[0] - 1, shape[1] - 1, shape)


def _concavities(echoing: Bits, hull: Bits, scan: Bits, cell: int) -> Bits:
    """The empty parts of the hull that open to the outside, with their borders and any lettering in them.

    Every other pixel is enough for this, since the margin draws its exact edge.
    """
    within = hull.halved()
    beyond = ~within
    empty = (~(echoing.halved() & within)).opened(cell // 4 + 1)
    concavities = (empty | beyond).connected_to(beyond | _rim_of_frame(within.shape))
    concavities = (within - (~concavities).connected_to(scan.halved())).dilated(2)
    return concavities.enlarged(2, hull.shape) & hull


def _without_clean_concavities(hull: Bits, concavities: Bits, deviation: ByteArray, cell: int) -> Bits:
    """The probe's face, or the gap between two scans, is central and convex, with a sharp, bright border."""
    height, width = hull.shape
    columns = hull.extent().columns
    hull_left, hull_right = int(columns[0]), int(columns[-1])
    rows = concavities.column((hull_left + hull_right) // 2).nonzero()[0]
    if not len(rows):
        return hull
    first, last = max(int(rows[0]) - 8, 0), min(int(rows[-1]) + 8, height)
    band = Bits.of_box(first, 0, last, width, hull.shape)
    # The band is opened as if it were the whole frame.
    pieces = Pieces((band - (band - concavities).dilated(1)).spread_within(band, 1))
    inner = hull
    for number, (top, left, bottom, right) in enumerate(pieces.boxes.tolist()):
        left, right = max(left - 3, 0), min(right + 3, width)
        is_large = max(min(bottom + 3, last) - max(top - 3, first), right - left) >= 8 * cell
        if not is_large or abs(left + right - hull_left - hull_right) / 2 > (hull_right - hull_left) / 20:
            continue
        piece = pieces.chosen(np.arange(pieces.count) == number)
        close = piece.dilated(1)
        border = ((close.dilated(2) - close) & hull & band).histogram(deviation)
        is_sharp = border[DARK:].sum() > 0.85 * border.sum()
        if is_sharp and piece.extent().area > 0.92 * piece.convex_hull().extent().area:
            inner -= close.spread_within(band, 1)
    return inner
