"""From pixels to physical units. Where the scale is in doubt, sizes stay in pixels with the reason."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip, Region
from echolume.formats.header_fields import positive
from echolume.measure.geometry import cross
from echolume.measure.regions import STALE, holding, inside, touched_traces, trusted_regions
from echolume.measure.shapes import Angle, Distance, Envelope, Marker, Polygon, Shape, Spacing
from echolume.measure.traces import Axis, Figures, Trace, envelope_figures, point_figures, trace_of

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
        if touched_traces(self.line, trusted_regions(clip)):
            raise InputError(f"this line cannot calibrate the picture: {_NO_LENGTH}")
        across = length / self.line.sizes((clip.aspect, 1))["length"]
        return across * clip.aspect, across


@dataclass(frozen=True)
class Size:
    """What a shape measures. What it does not have is None.

    Attributes
    ----------
    length, perimeter, major_axis, minor_axis, area : in `unit` and its square. On a trace that is pixels.
    dx, dy : a distance's end minus its start. On a trace they follow its axes, so that later, deeper and
        towards the transducer are positive; elsewhere right and down are. An envelope's `dx` is its duration.
    dx_unit, dy_unit : "s", "cm/s", "Hz" or "mm", or "px" where the axis has no scale.
    dx_step, dy_step : what one pixel is worth in those units.
    slope : `dy` per second.
    velocity : a point's, from the baseline, in `dy_unit`. Flow away from the transducer is negative.
    depth : a point's, in mm below the region's reference pixel.
    angle, angle_step : degrees from 0 to 180, and what one pixel at the end of the shorter arm is worth.
    peak_velocity, end_diastolic_velocity : an envelope's furthest from the baseline, and its last. They are
        signed, in `dy_unit`.
    vti : its velocity-time integral in cm. Flow in the peak's direction counts as positive.
    resistive_index : (peak - end-diastolic) / peak.
    trace : the axes, if the shape lies on a trace that has them.
    note : why a figure is missing, or what to know about it.
    """

    scale: Scale
    length: float | None = None
    area: float | None = None
    perimeter: float | None = None
    major_axis: float | None = None
    minor_axis: float | None = None
    crosses_itself: bool = False
    dx: float | None = None
    dy: float | None = None
    dx_unit: str = "px"
    dy_unit: str = "px"
    dx_step: float = 1.0
    dy_step: float = 1.0
    slope: float | None = None
    velocity: float | None = None
    depth: float | None = None
    angle: float | None = None
    angle_step: float = 1.0
    peak_velocity: float | None = None
    end_diastolic_velocity: float | None = None
    vti: float | None = None
    resistive_index: float | None = None
    trace: Trace | None = None
    note: str = ""

    @property
    def unit(self) -> str:
        return self.scale.unit


def size_of(shape: Shape, clip: Clip, calibration: Calibration | None = None) -> Size:
    """Measure a shape on a clip, in physical units if its scale is known there and in pixels if not.

    Examples
    --------
    >>> import numpy as np
    >>> clip = Clip("blank", 1, lambda _: np.zeros((99, 99)), spacing=(0.4, 0.3))
    >>> size = size_of(Distance((10, 10), (20, 20)), clip)
    >>> size.length, size.unit
    (5.0, 'mm')
    """
    scale = scale_of(shape, clip, calibration)
    regions = trusted_regions(clip)
    touched = touched_traces(shape, regions)
    trace = None
    notes = []
    x, y = _picture_axes(shape, scale, regions)
    if touched and isinstance(shape, Distance | Marker | Envelope):
        found = trace_of(shape, touched, regions)
        if isinstance(found, Trace):
            trace = found
            x, y = trace.x, trace.y
            notes.append(trace.caution)
        else:
            notes.append(found)
    figures: dict[str, float] = {}
    missing: list[str] = []
    if isinstance(shape, Distance):
        figures = _differences(shape, x, y)
        if trace and "px" in (x.unit, y.unit) and not trace.caution:
            missing = [f"the trace has no {'time' if x.unit == 'px' else 'vertical'} scale"]
    elif isinstance(shape, Angle) and touched_traces(shape, clip.regions):
        missing = ["an angle has no meaning on a trace"]
    elif isinstance(shape, Angle):
        figures, missing = _angle_figures(shape, scale.spacing or (clip.aspect, 1))
    elif isinstance(shape, Marker | Envelope) and not (trace or scale.spacing):
        missing = [] if touched else [scale.description]
    elif isinstance(shape, Marker):
        figures, missing = point_figures(shape.points[0][1], y)
    elif isinstance(shape, Envelope):
        figures, missing = envelope_figures(shape, x, y)
    fields: dict[str, Any] = figures | shape.sizes(scale.spacing or (1, 1))
    return Size(
        scale,
        crosses_itself=isinstance(shape, Polygon) and shape.crosses_itself,
        dx_unit=x.unit,
        dy_unit=y.unit,
        dx_step=abs(x.step),
        dy_step=abs(y.step),
        trace=trace,
        note="; ".join(filter(None, notes + missing)),
        **fields,
    )


def _picture_axes(shape: Shape, scale: Scale, regions: tuple[Region, ...]) -> tuple[Axis, Axis]:
    """Return the x and y axes of an ordinary picture. A point's depth follows its region's own axis."""
    if scale.spacing is None:
        return Axis(), Axis()
    down, across = (Axis("mm", step) for step in scale.spacing)
    if isinstance(shape, Marker) and scale.source == "region":
        down = next(Axis.of(each, 0) for each in holding(shape, regions) if each.spacing)
    return across, down


def _differences(line: Distance, x: Axis, y: Axis) -> dict[str, float]:
    across, down = np.diff(line.outline, axis=0)[0].tolist()
    figures = {"dx": across * x.step, "dy": down * y.step}
    if x.unit == "s" and y.unit != "px" and abs(across) >= 1:
        figures["slope"] = figures["dy"] / figures["dx"]
    return figures


def _angle_figures(angle: Angle, spacing: Spacing) -> Figures:
    arms = angle.outline[::2] - angle.outline[1]
    if np.hypot(*arms.T).min() < 1:
        return {}, ["an arm is shorter than a pixel"]
    arms *= spacing[::-1]
    radians = math.atan2(abs(cross(*arms)), arms[0] @ arms[1])
    step = math.atan2(max(spacing), np.hypot(*arms.T).min())
    return {"angle": math.degrees(radians), "angle_step": math.degrees(step)}, []


def scale_of(shape: Shape, clip: Clip, calibration: Calibration | None = None) -> Scale:
    """Return the scale at the place where a shape lies. A calibration by hand overrides the file's."""
    regions = trusted_regions(clip)
    if touched_traces(shape, regions):
        return _pixels(_NO_LENGTH)
    if calibration:
        return Scale(calibration.spacing(clip), "hand", "calibrated by hand")
    if clip.regions and not regions:
        return _pixels(STALE)
    if any(region.spacing for region in regions):
        return _regional_scale(shape, regions)
    if clip.spacing:
        return Scale(clip.spacing, "file", "the source's pixel spacing")
    return _pixels("the source gives no scale")


def _pixels(reason: str) -> Scale:
    return Scale(None, "none", reason)


def _regional_scale(shape: Shape, regions: tuple[Region, ...]) -> Scale:
    spacings = {
        number: region.spacing
        for number, region in enumerate(regions, 1)
        if region.spacing and inside(shape, region).any()
    }
    if not spacings:
        return _pixels("it lies outside the calibrated regions")
    first = next(iter(spacings.values()))
    for other in spacings.values():
        if not all(math.isclose(*pair, rel_tol=1e-4) for pair in zip(first, other, strict=True)):
            return _pixels("it lies in regions of different scale")
    for number, spacing in spacings.items():
        if inside(shape, regions[number - 1]).all():
            return Scale(spacing, "region", f"DICOM region {number}")
    return _pixels("it spans separate regions" if len(spacings) > 1 else "it leaves the calibrated region")
