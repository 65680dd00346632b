"""What is plotted for a measurement: a region's histogram, or the profile along a distance."""

from typing import NamedTuple

import numpy as np

from echolume.measure.shapes import Distance
from echolume.measure.statistics import histograms, line_profile
from echolume.measure.worksheet import Worksheet


class Curves(NamedTuple):
    """A region's histograms, or the profiles along a distance.

    `ys` has a curve for each image, and then one for the background in each, if there is a background.
    A profile's `x` is in `unit`. A histogram has no unit: `x` is its bins' edges, and `ys` percentages.
    """

    x: np.ndarray
    ys: list[np.ndarray]
    unit: str | None = None


def curves_of(sheet: Worksheet, index: int, *images: np.ndarray) -> Curves | None:
    """Return the curves to plot for a measurement, or None for a region that holds no pixels."""
    measurement, size = sheet.measurements[index], sheet.sizes[index]
    if isinstance(measurement.shape, Distance):
        profiles = [line_profile(image, measurement.shape) for image in images]
        return Curves(np.linspace(0, size.length or 0, len(profiles[0])), profiles, size.unit)
    regions = [measurement.values(image) for image in images]
    if not regions[0].size:
        return None
    regions += [values for image in images if (values := sheet.background_values(measurement, image)).size]
    if images[0].dtype.kind != "f":  # Bins finer than the colours' levels would leave gaps.
        regions = [values.round() for values in regions]
    edges, fractions = histograms(*regions)
    return Curves(edges, [100 * fraction for fraction in fractions])
