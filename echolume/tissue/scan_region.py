"""Where the scan lies in a scanner's screen. `echolume.tissue.region_search` finds it."""

from typing import NamedTuple

import numpy as np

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
