"""From pixels to millimetres. Where the scale is in doubt, sizes stay in pixels with the reason."""

import math
from dataclasses import dataclass

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip, Region
from echolume.formats.header_fields import positive
from echolume.measure.shapes import Distance, Polygon, Shape, Spacing

_CENTIMETRES = ("cm", "cm")
_NO_LENGTH = "it lies on a trace of time or velocity"


@dataclass(frozen=True)
class Scale:
    """How a shape is measured.

    Attributes
    ----------
    spacing : (row, column) in mm, or None if sizes are in pixels.
    source : "region", "file", "hand" or "none".
    description : the source in words, or why there is none.
    """

    spacing: Spacing | None
    source: str
    description: str

    @property
    def unit(self) -> str:
        return "mm" if self.spacing else "px"


@dataclass(frozen=True)
class Calibration:
    """A line whose true length, in mm, is known."""

    line: Distance
    length: float

    def spacing(self, clip: Clip) -> Spacing:
        """Return the spacing. One length gives both axes, because the pixels' aspect is known."""
        if not (length := positive(self.length)):
            raise InputError(f"the known length must be a number of mm above 0, not {self.length!r}")
        if self.line.sizes()["length"] < 1:
            raise InputError("the known length must span at least one pixel")
        if _on_trace(self.line, _trusted_regions(clip)):
            raise InputError(f"this line cannot calibrate the picture: {_NO_LENGTH}")
        across = length / self.line.sizes((clip.aspect, 1))["length"]
        return across * clip.aspect, across


@dataclass(frozen=True)
class Size:
    """A shape's lengths in `scale.unit`, and its area in that squared. What it does not have is None."""

    scale: Scale
    length: float | None = None
    area: float | None = None
    perimeter: float | None = None
    major_axis: float | None = None
    minor_axis: float | None = None
    crosses_itself: bool = False

    @property
    def unit(self) -> str:
        return self.scale.unit


def size_of(shape: Shape, clip: Clip, calibration: Calibration | None = None) -> Size:
    """Measure a shape on a clip, in mm if its scale is known there and in pixels if not.

    Examples
    --------
    >>> import numpy as np
    >>> clip = Clip("blank", 1, lambda _: np.zeros((99, 99)), spacing=(0.4, 0.3))
    >>> size = size_of(Distance((10, 10), (20, 20)), clip)
    >>> size.length, size.unit
    (5.0, 'mm')
    """
    scale = scale_of(shape, clip, calibration)
    crossing = isinstance(shape, Polygon) and shape.crosses_itself
    return Size(scale, crosses_itself=crossing, **shape.sizes(scale.spacing or (1, 1)))


def scale_of(shape: Shape, clip: Clip, calibration: Calibration | None = None) -> Scale:
    """Return the scale at the place where a shape lies. A calibration by hand overrides the file's."""
    regions = _trusted_regions(clip)
    if _on_trace(shape, regions):
        return _pixels(_NO_LENGTH)
    if calibration:
        return Scale(calibration.spacing(clip), "hand", "calibrated by hand")
    if clip.regions and not regions:
        return _pixels("the picture was resized, so the file's scale is stale")
    if any(region.spacing for region in regions):
        return _regional_scale(shape, regions)
    if clip.spacing:
        return Scale(clip.spacing, "file", "the source's pixel spacing")
    return _pixels("the source gives no scale")


def _pixels(reason: str) -> Scale:
    return Scale(None, "none", reason)


def _trusted_regions(clip: Clip) -> tuple[Region, ...]:
    """Return the clip's regions, or none if one is too large, which shows that the picture was resized."""
    stale = any(region.units == _CENTIMETRES and not region.fits for region in clip.regions)
    return () if stale else clip.regions


def _inside(shape: Shape, region: Region) -> np.ndarray:
    """Return whether each point of the outline is within the outer edges of a region's pixels."""
    reach = 0.5 + 1e-6
    corners = np.reshape(region.box, (2, 2))
    return ((shape.outline >= corners[0] - reach) & (shape.outline <= corners[1] + reach)).all(axis=1)


def _on_trace(shape: Shape, regions: tuple[Region, ...]) -> bool:
    """Return whether a shape touches an M-mode or Doppler trace. An ECG over the picture does not count."""
    on_picture = any(region.spacing and _inside(shape, region).all() for region in regions)
    return any(
        {"s", "Hz", "cm/s"} & set(region.units)
        and not (on_picture and region.layout in ("waveform", "graphics"))
        and _inside(shape, region).any()
        for region in regions
    )


def _regional_scale(shape: Shape, regions: tuple[Region, ...]) -> Scale:
    spacings = {
        number: region.spacing
        for number, region in enumerate(regions, 1)
        if region.spacing and _inside(shape, region).any()
    }
    if not spacings:
        return _pixels("it lies outside the calibrated regions")
    first = next(iter(spacings.values()))
    for other in spacings.values():
        if not all(math.isclose(*pair, rel_tol=1e-4) for pair in zip(first, other, strict=True)):
            return _pixels("it lies in regions of different scale")
    for number, spacing in spacings.items():
        if _inside(shape, regions[number - 1]).all():
            return Scale(spacing, "region", f"DICOM region {number}")
    return _pixels("it spans separate regions" if len(spacings) > 1 else "it leaves the calibrated region")
