"""What is plotted for a measurement: a region's histogram, or the profile along a distance."""

from typing import NamedTuple

import numpy as np

from echolume.measure.shapes import Distance
from echolume.measure.statistics import histograms, line_profile
from echolume.measure.worksheet import Worksheet


class Curves(NamedTuple):
    """`ys` has a curve for each image, and then one for the background in each, if there is a background.

    A profile's `x` is in `unit`. A histogram has none: `x` is the edges of its bins, and `ys` per cents.
    """

    x: np.ndarray
    ys: list[np.ndarray]
    unit: str | None = None


def curves_of(sheet: Worksheet, index: int, *images: np.ndarray) -> Curves | None:
    """None for a region that holds no pixels."""
    measurement, size = sheet.measurements[index], sheet.sizes[index]
    if isinstance(measurement.shape, Distance):
        profiles = [line_profile(image, measurement.shape) for image in images]
        return Curves(np.linspace(0, size.length or 0, len(profiles[0])), profiles, size.unit)
    regions = [measurement.values(image) for image in images]
    if not regions[0].size:
        return None
    regions += [values for image in images if (values := sheet.background_values(measurement, image)).size]
    if images[0].dtype.kind != "f":  # Luma is no finer than its colours, and finer bins would make a comb.
        regions = [values.round() for values in regions]
    edges, shares = histograms(*regions)
    return Curves(edges, [100 * share for share in shares])
