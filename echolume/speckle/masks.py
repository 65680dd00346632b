"""Seeing the tissue mask from Python."""

from typing import Any

import numpy as np

from echolume.array_types import Array
from echolume.formats import Clip
from echolume.speckle.despeckler import Despeckler
from echolume.speckle.settings import SpeckleSettings
from echolume.tissue.analysis import analyse_clip
from echolume.tissue.scan_region import OUTSIDE


def find_mask(frame: Array, *, backend: str = "auto", **settings: Any) -> np.ndarray:
    """True at the pixels of a grey or colour frame that `despeckle` takes for tissue.

    Change it and pass it back as `mask=` to have exactly those pixels filtered.

    Examples
    --------
    >>> frame = np.zeros((200, 200), np.uint8)
    >>> frame[50:, 50:150] = np.random.default_rng(0).normal(100, 10, (150, 100))
    >>> mask = find_mask(frame)
    >>> bool(mask[100, 100]), bool(mask[20, 100])
    (True, False)
    """
    despeckler = Despeckler(backend=backend, **settings)
    despeckler(frame)
    return despeckler.last_mask()


def scan_region(clip: Clip, settings: SpeckleSettings | None = None) -> np.ndarray:
    """True where the clip's scan lies, overlays included. It is the drawn one if any, and never empty."""
    settings = settings or SpeckleSettings()
    found = analyse_clip(clip, settings.value_range, settings.mask)
    region = found.region.margin != OUTSIDE
    return region if region.any() else ~region
