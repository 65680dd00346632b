"""Where the scan lies in a scanner's screen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echolume.formats import Region

OUTSIDE = 255


class ScanRegion(NamedTuple):
    """A pixel counts if its level is at least its `margin` away from `background`.

    The margin is 0 in the scan and OUTSIDE beyond it. In between are the parts of the hull that were empty:
    there the background stays as it is, and tissue that moves in is filtered.
    """

    margin: np.ndarray
    background: int


def region_of(mask: np.ndarray) -> ScanRegion:
    margin = (~mask).view(np.uint8)
    return ScanRegion(np.negative(margin, out=margin), 0)  # Minus one wraps round to OUTSIDE.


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
    from echolume.tissue.region_search import search_frames  # It loads Numba.

    return search_frames(frames, regions, drawn, only_lit=only_lit)[:2]
