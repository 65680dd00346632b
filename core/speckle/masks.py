"""The public view of the tissue mask."""

import numpy as np

from echolume.formats import Clip
from echolume.speckle.settings import SpeckleSettings


def scan_region(clip: Clip, settings: SpeckleSettings | None = None) -> np.ndarray:
    """True where the scan lies. It is never empty."""
    region = np.zeros(clip.shape[:2], bool)
    for left, top, right, bottom in (
        found.box for found in clip.regions if found.layout == "2d" and found.fits
    ):
        region[top : bottom + 1, left : right + 1] = True
    return region if region.any() else ~region
