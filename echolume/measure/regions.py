"""Where a shape lies among a DICOM file's ultrasound regions."""

import numpy as np

from echolume.formats import Clip, Region
from echolume.measure.shapes import Shape

STALE = "the picture was resized, so the file's scale is stale"
_STRIPS = ("m-mode", "spectral")


def trusted_regions(clip: Clip) -> tuple[Region, ...]:
    """Return the clip's regions, or none if one is too large, which shows that the picture was resized."""
    return () if any(region.shows_resizing for region in clip.regions) else clip.regions


def inside(shape: Shape, region: Region) -> np.ndarray:
    """Return whether each point of the outline is within the outer edges of a region's pixels."""
    reach = 0.5 + 1e-6
    corners = np.reshape(region.box, (2, 2))
    return ((shape.outline >= corners[0] - reach) & (shape.outline <= corners[1] + reach)).all(axis=1)


def touched_traces(shape: Shape, regions: tuple[Region, ...]) -> list[Region]:
    """Return the M-mode, Doppler and ECG regions that a shape touches, less any drawn over another."""
    on_image = any(
        (region.spacing or region.layout in _STRIPS) and inside(shape, region).all() for region in regions
    )
    return [
        region
        for region in regions
        if ({"s", "Hz", "cm/s"} & set(region.units) or (region.layout in _STRIPS and not region.spacing))
        and not (on_image and region.layout in ("waveform", "graphics"))
        and inside(shape, region).any()
    ]
