"""Where a shape lies among a DICOM file's ultrasound regions."""

from collections.abc import Iterable

import numpy as np

from echolume.formats import Clip, Region
from echolume.measure.shapes import Shape

STALE = "the picture was resized, so the file's scale is stale"
COLOUR_FLOW = 2  # A Region Data Type.
_FIRST_CURVE = 5  # From this Region Data Type up, a region holds a drawn line such as an ECG, and no echoes.
_STRIPS = ("m-mode", "spectral")


def trusted_regions(clip: Clip) -> tuple[Region, ...]:
    """Return the clip's regions, or none if one is too large, which shows that the picture was resized."""
    return () if any(region.shows_resizing for region in clip.regions) else clip.regions


def has_calibrated_trace(clip: Clip) -> bool:
    """Return whether an M-mode or a Doppler spectrum has a scale on both of its axes."""
    return any(region.layout in _STRIPS and all(region.units) for region in trusted_regions(clip))


def inside(shape: Shape, region: Region) -> np.ndarray:
    """Return whether each point of the outline is within the outer edges of a region's pixels."""
    reach = 0.5 + 1e-6
    corners = np.reshape(region.box, (2, 2))
    return ((shape.outline >= corners[0] - reach) & (shape.outline <= corners[1] + reach)).all(axis=1)


def holding(shape: Shape, regions: Iterable[Region]) -> list[Region]:
    """Return the regions that hold all of a shape. Colour boxes come last, after the tissue under them."""
    found = [region for region in regions if inside(shape, region).all()]
    return sorted(found, key=lambda region: region.data_type == COLOUR_FLOW)


def touched_traces(shape: Shape, regions: tuple[Region, ...]) -> list[Region]:
    """Return the M-mode, Doppler and ECG regions that a shape touches.

    An ECG drawn over an image does not count, and nor does a trace under a picture that is inset in it.
    """
    images = [region for region in holding(shape, regions) if region.spacing or region.layout in _STRIPS]
    return [
        region
        for region in regions
        if ({"s", "Hz", "cm/s"} & set(region.units) or (region.layout in _STRIPS and not region.spacing))
        and inside(shape, region).any()
        and not any(_is_curve(region) or _is_inset(image, region) for image in images)
    ]


def _is_curve(region: Region) -> bool:
    if region.layout == "none":
        return region.data_type >= _FIRST_CURVE
    return region.layout in ("waveform", "graphics")


def _is_inset(picture: Region, trace: Region) -> bool:
    margins = np.subtract(picture.box, trace.box) * (1, 1, -1, -1)
    return bool(picture.spacing and margins.min() >= 0 and margins.any())
