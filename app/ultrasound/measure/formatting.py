"""Sizes and figures as the window writes them."""

import math

from echolume.measure import Measurement, Size

NOTHING = "–"
_MARKS = {"hand": " (hand-calibrated)", "none": " (uncalibrated)"}


def figure(value: float | None) -> str:
    """Format a number with four digits, or all its whole ones. Only extreme values get an exponent."""
    if value is None or math.isnan(value):
        return NOTHING
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if value and not 0.01 <= abs(value) < 1e9:
        return f"{value:.3g}"
    whole_digits = len(str(int(abs(float(f"{value:.4g}")))))
    return f"{value:.{max(0, 4 - whole_digits)}f}"


def _length(size: Size, value: float | None) -> str:
    return f"{figure(value)} {size.unit}"


def value(size: Size) -> str:
    """Return the length of a distance, or the area of a region."""
    if size.crosses_itself:
        return "crosses itself"
    return _length(size, size.length) if size.area is None else f"{figure(size.area)} {size.unit}²"


def marked_value(size: Size) -> str:
    return value(size) + ("" if size.crosses_itself else _MARKS.get(size.scale.source, ""))


def details(measurement: Measurement, size: Size) -> str:
    if size.length is not None:
        return f"{'Known length' if measurement.known_length else 'Length'} {value(size)}"
    area = "It crosses itself, so it has no area." if size.crosses_itself else f"Area {value(size)}"
    if size.major_axis is None:
        return f"{area}\nPerimeter {_length(size, size.perimeter)}"
    axes = f"{figure(size.major_axis)} × {_length(size, size.minor_axis)}"
    return f"{area}\nAxes {axes}\nCircumference {_length(size, size.perimeter)}"


def scale(size: Size) -> str:
    if size.scale.spacing is None:
        return f"In pixels: {size.scale.description}."
    steps = " × ".join(dict.fromkeys(f"{mm:.4g}" for mm in reversed(size.scale.spacing)))
    return f"{steps} mm/px, {size.scale.description}"
