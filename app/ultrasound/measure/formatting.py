"""Sizes and figures as the window writes them."""

import math

from echolume.measure import Annotation, Measurement, Size, quantities

NOTHING = "–"
_SHORT_LABELS = {
    "peak_velocity": "Peak",
    "end_diastolic_velocity": "ED",
    "vti": "VTI",
    "resistive_index": "RI",
}
_LONGEST_LISTED = 16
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


def value(size: Size) -> str:
    """Return the main figure. For a distance on a trace that is its time with its velocity or depth."""
    if size.crosses_itself:
        return "crosses itself"
    found = quantities(size)
    shown = [each for each in found if each.key in ("dx", "dy")] if size.length is not None else []
    return ", ".join(each.text for each in shown or found[:1]) or NOTHING


def listed(measurement: Measurement, size: Size) -> str:
    """Return what the list shows beside a name."""
    if isinstance(measurement.shape, Annotation):
        words = " ".join(measurement.text.split())
        return words if len(words) <= _LONGEST_LISTED else f"{words[: _LONGEST_LISTED - 1]}…"
    if size.peak_velocity is not None:
        return f"Peak {value(size)}"
    return value(size) + (" (hand)" if size.scale.source == "hand" and _has_length(size) else "")


def _has_length(size: Size) -> bool:
    return size.length is not None or size.area is not None


def marked_value(size: Size) -> str:
    """Return what a label on the image says: the value, and whether to doubt it."""
    found = quantities(size)
    if size.peak_velocity is not None:
        parts = [f"{_SHORT_LABELS[each.key]} {each.text}" for each in found if each.key in _SHORT_LABELS]
        text = "\n".join(filter(None, ("  ".join(parts[:2]), "  ".join(parts[2:]))))
    else:
        text = value(size) if found else ""
    if size.trace:
        return text + (" (sweeping trace)" if size.trace.caution else "")
    return text + (_MARKS.get(size.scale.source, "") if _has_length(size) else "")


def details(measurement: Measurement, size: Size) -> str:
    if isinstance(measurement.shape, Annotation):
        return measurement.text
    if measurement.known_length:
        return f"Known length {value(size)}"
    lines = ["It crosses itself, so it has no area."] if size.crosses_itself else []
    texts = {each.key: each for each in quantities(size)}
    for key, each in texts.items():
        if key == "major_axis":
            lines.append(f"Axes {each.number} × {texts['minor_axis'].text}")
        elif key != "minor_axis":
            lines.append(f"{each.label} {each.text}")
    return "\n".join(lines)


def scale(size: Size) -> str:
    """Return the scale and its source, and why a figure is missing or in doubt."""
    note = f"{size.note[:1].upper()}{size.note[1:]}." if size.note else ""
    if size.trace:
        axes = [axis for axis in (size.trace.x, size.trace.y) if axis.unit != "px"]
        steps = " × ".join(f"{abs(axis.step):.4g} {axis.unit}" for axis in axes)
        return f"{steps or 'No scale'} per pixel, {size.trace.description}\n{note}".strip()
    if size.scale.spacing:
        steps = " × ".join(dict.fromkeys(f"{mm:.4g}" for mm in reversed(size.scale.spacing)))
        return f"{steps} mm/px, {size.scale.description}\n{note}".strip()
    if size.length is not None or size.perimeter is not None:
        return f"In pixels: {size.note or size.scale.description}."
    return note


def is_in_doubt(size: Size) -> bool:
    return bool(size.note) or (size.trace is None and size.scale.source in ("hand", "none"))
