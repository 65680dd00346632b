"""A size's figures with their names and units, written with no more digits than the pixels support."""

import math
from typing import NamedTuple

from echolume.measure.scale import Size

_CHANGES = {"s": "Time", "cm/s": "Velocity change", "Hz": "Frequency change", "mm": "Depth change"}


class Quantity(NamedTuple):
    """One figure of a measurement.

    Attributes
    ----------
    key : the field of `Size` that it comes from.
    label : its name for people.
    value : not rounded.
    unit : such as "mm", "mm²", "px", "s", "cm/s", "cm/s²" or "°"; "" for a ratio.
    step : by how much one pixel changes the value.

    Examples
    --------
    >>> Quantity("length", "Length", 10.6274, "mm", 0.26).text
    '10.6 mm'
    """

    key: str
    label: str
    value: float
    unit: str
    step: float

    @property
    def number(self) -> str:
        """The value, down to the first digit that one pixel changes. Two whole digits are always kept."""
        # The margin lets a step of 0.1 that was stored as 0.0999999 count as 0.1.
        decimals = math.ceil(-math.log10(self.step) - 1e-6)
        whole_digits = len(str(int(abs(self.value))))
        decimals = max(decimals, min(0, 2 - whole_digits))
        return f"{round(self.value, decimals) + 0.0:.{max(decimals, 0)}f}"  # Adding 0 removes the sign of -0.

    @property
    def text(self) -> str:
        """The number with its unit."""
        return self.number + (self.unit if self.unit in ("", "°") else f" {self.unit}")


def quantities(size: Size) -> list[Quantity]:
    """Return what a measurement gives, the main figure first. An arrow or a text gives nothing.

    On a trace, a distance is read from its earlier end, so its time is never negative.
    """
    if size.peak_velocity is not None:
        return _of_envelope(size, size.peak_velocity)
    if size.trace and size.dx is not None and size.dy is not None:
        return _of_interval(size, size.dx, size.dy)
    pixel = max(size.scale.spacing or (1.0, 1.0))
    # An outline that is half a pixel further out all round makes the shape one pixel wider.
    area_step = pixel * max((size.perimeter or 0) / 2, pixel)
    return _present(
        size,
        ("length", "Length", size.unit, pixel),
        ("area", "Area", f"{size.unit}²", area_step),
        ("major_axis", "Major axis", size.unit, pixel),
        ("minor_axis", "Minor axis", size.unit, pixel),
        ("perimeter", "Perimeter" if size.major_axis is None else "Circumference", size.unit, pixel),
        ("angle", "Angle", "°", size.angle_step),
        ("velocity", _flow(size).capitalize(), size.dy_unit, size.dy_step),
        ("depth", "Depth", "mm", size.dy_step),
    )


def _present(size: Size, *rows: tuple[str, str, str, float]) -> list[Quantity]:
    return [
        Quantity(key, label, value, unit, step)
        for key, label, unit, step in rows
        if (value := getattr(size, key)) is not None
    ]


def _flow(size: Size) -> str:
    return "frequency" if size.dy_unit == "Hz" else "velocity"


def _of_envelope(size: Size, peak: float) -> list[Quantity]:
    return _present(
        size,
        ("peak_velocity", f"Peak {_flow(size)}", size.dy_unit, size.dy_step),
        ("end_diastolic_velocity", f"End-diastolic {_flow(size)}", size.dy_unit, size.dy_step),
        ("vti", "VTI", "cm", size.dy_step * (size.dx or 0)),
        ("resistive_index", "Resistive index", "", size.dy_step / max(abs(peak), size.dy_step)),
        ("dx", "Time", size.dx_unit, size.dx_step),
    )


def _of_interval(size: Size, dx: float, dy: float) -> list[Quantity]:
    rise = -dy if dx < 0 else dy
    found = [
        Quantity("dx", _CHANGES.get(size.dx_unit, "Width"), abs(dx), size.dx_unit, size.dx_step),
        Quantity("dy", _CHANGES.get(size.dy_unit, "Height"), rise, size.dy_unit, size.dy_step),
    ]
    if size.slope is not None:
        unit = f"{size.dy_unit}²" if size.dy_unit.endswith("/s") else f"{size.dy_unit}/s"
        step = math.hypot(size.dy_step, size.slope * size.dx_step) / abs(dx)
        found.append(Quantity("slope", "Slope", size.slope, unit, step))
    return [each for each in found if each.unit != "px"]
