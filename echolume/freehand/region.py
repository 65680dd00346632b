"""The pixels of a sweep's frames that show tissue: its scan, without the lettering on it.

Leaving out an echo is worse than placing some black. So a scan's outline is believed only if it behaves like
one: in a water bath, the only speckle is that of the object, and its outline is not the scan's.
"""

from collections.abc import Sequence

import numpy as np

from echolume.contract.freehand import BORDER, IGNORED, TISSUE
from echolume.formats import Region
from echolume.tissue.levels import distance
from echolume.tissue.morphology import components_of, dilated, opened
from echolume.tissue.scan_region import OUTSIDE

_LOWEST_TOP, _LEAST_HEIGHT = 0.35, 0.3  # A scan's, as shares of the frame's height.
_TOP_TOLERANCE = 0.02
_STILL = 3  # Grey levels by which lettering may vary.
_INK, _INK_CONTRAST = 128, 50
_SHORTEST_STROKE = 7  # Pixels.
_LONGEST_STROKE = 0.1  # Of the frame's height.
_FEWEST_FRAMES = 3


def classify_pixels(greys: Sequence[np.ndarray], regions: Sequence[Region] = ()) -> np.ndarray:
    """Return a mask for the kernels. `greys` are the grey levels of a few frames from along the sweep."""
    from echolume.tissue.region_search import find_scan_region  # It loads Numba.

    region = find_scan_region(greys, regions).whole
    scan = region.margin != OUTSIDE
    if not scan.all() and not _starts_at_a_probe(scan, greys, region.background):
        scan = _stated_region(regions, scan.shape)
    mask = np.where(scan, np.uint8(TISSUE), np.uint8(BORDER))
    mask[_lettering(greys, scan)] = IGNORED
    return mask


def _stated_region(regions: Sequence[Region], shape: tuple[int, ...]) -> np.ndarray:
    stated = np.zeros(shape, bool)
    for left, top, right, bottom in (it.box for it in regions if it.layout == "2d" and it.fits):
        stated[max(top, 0) : bottom + 1, max(left, 0) : right + 1] = True
    return stated if stated.any() else ~stated


def _starts_at_a_probe(scan: np.ndarray, greys: Sequence[np.ndarray], background: int) -> bool:
    """Whether it is tall, begins high in the frame, and has its first echoes there in most frames."""
    rows, columns = (np.flatnonzero(scan.any(axis=axis)) for axis in (1, 0))
    if len(rows) < _LEAST_HEIGHT * len(scan) or rows[0] > _LOWEST_TOP * len(scan):
        return False
    middle = columns[len(columns) // 3 : 2 * len(columns) // 3 + 1 : 4]
    lit = (distance(np.stack([grey[:, middle] for grey in greys]), np.uint8(background)) > 2) & scan[
        :, middle
    ]
    tops = np.where(lit.any(axis=1), lit.argmax(axis=1), len(scan))
    at_top = tops <= tops.min(axis=0) + _TOP_TOLERANCE * len(scan)
    return bool(at_top.mean() > 0.6)


def _lettering(greys: Sequence[np.ndarray], scan: np.ndarray) -> np.ndarray:
    """Thin, bright strokes that stand still while the speckle around them changes."""
    found = np.zeros_like(scan)
    if len(greys) < _FEWEST_FRAMES:
        return found
    darkest = np.minimum.reduce(greys)
    still = np.maximum.reduce(greys) - darkest <= _STILL
    bright = still & (darkest >= _INK) & scan
    if not bright.any():
        return found
    border = 3
    for box, stroke in components_of(dilated(bright, 1), border):  # Dilating joins diagonal neighbours.
        length = max(stroke.shape) - 2 * border - 2
        if length < _SHORTEST_STROKE or opened(stroke, 4).any():
            continue
        around = dilated(stroke, 2) & ~stroke
        is_line = (
            length > _LONGEST_STROKE * len(scan) and min(stroke.shape) - 2 * border - 2 < _SHORTEST_STROKE
        )
        if is_line or not around.any() or still[box][around].mean() > 0.5:
            continue
        surroundings = np.mean([grey[box][around].mean() for grey in greys])
        if darkest[box][stroke & bright[box]].mean() - surroundings > _INK_CONTRAST:
            found[box] |= stroke
    return found
