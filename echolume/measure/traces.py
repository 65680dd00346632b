"""Time, velocity and depth in spectral Doppler, M-mode and ECG regions, after DICOM PS3.3 C.8.5.5."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from echolume.formats import Region
from echolume.measure.regions import COLOUR_FLOW, holding
from echolume.measure.shapes import Shape

FLOW_UNITS = ("cm/s", "Hz")
_LAYOUT_NAMES = {"m-mode": "M-mode", "spectral": "Doppler", "waveform": "waveform"}
_MOST_STEP = 1e9  # Beyond this or its inverse, a header's number is damage or a placeholder.
_JITTER = 2  # Pixels by which a traced line may run backwards, or past the baseline, without meaning to.


@dataclass(frozen=True)
class Axis:
    """What a region's rows or columns measure.

    Attributes
    ----------
    unit : "s", "cm/s", "Hz", "mm" or another of the region's units; "px" if it has none.
    step : the change from one pixel to the next. It is negative where the values grow upwards.
    zero : the row or column at which the value is 0, or None if the file does not say.
    """

    unit: str = "px"
    step: float = 1.0
    zero: float | None = None

    @classmethod
    def of(cls, region: Region, index: int) -> Self:
        """Return a region's vertical (0) or horizontal (1) axis."""
        unit = region.units[index]
        step = region.deltas[index]
        if not unit or not 1 / _MOST_STEP <= abs(step) <= _MOST_STEP:
            return cls()
        zero = None
        if region.reference_pixel is not None:
            zero = region.reference_pixel[index] - region.reference_values[index] / step
        return cls("mm", 10 * step, zero) if unit == "cm" else cls(unit, step, zero)

    def matches(self, other: "Axis") -> bool:
        return self.unit == other.unit and math.isclose(self.step, other.step, rel_tol=1e-4)


@dataclass(frozen=True)
class Trace:
    """The axes of the trace on which a shape lies.

    Attributes
    ----------
    description : where they come from.
    caution : what the user must know about the times measured on it.
    """

    x: Axis
    y: Axis
    description: str
    caution: str = ""


def trace_of(shape: Shape, touched: list[Region], regions: tuple[Region, ...]) -> Trace | str:
    """Return the axes for a shape that touches these traces, or why it has none."""
    region = next(iter(holding(shape, touched)), None)
    if region is None:
        return "it spans separate traces" if len(touched) > 1 else "it leaves the trace"
    if not region.fits:
        return "the trace's region is larger than the picture, so its scale is stale"
    x = Axis.of(region, 1)
    y = Axis.of(region, 0)
    for other in touched:
        other_y = Axis.of(other, 0)
        same_zero = y.zero is None or other_y.zero is None or abs(y.zero - other_y.zero) <= 1
        same_steps = x.matches(Axis.of(other, 1)) and y.matches(other_y)
        if not (same_steps and (same_zero or other.data_type == COLOUR_FLOW)):
            return "it lies on traces of different scale"
    if x.unit == y.unit == "px":
        return "the trace has no scale"
    description = f"{_LAYOUT_NAMES.get(region.layout, 'DICOM')} region {regions.index(region) + 1}"
    columns = shape.outline[:, 0]
    if not region.sweeps or columns.min() == columns.max():
        return Trace(x, y, description)
    if region.sweep_column is None:
        return Trace(x, y, description, "this trace sweeps: a time across its sweep line is wrong")
    left, _, right, _ = region.box
    if left < region.sweep_column < right and columns.min() < region.sweep_column < columns.max():
        return Trace(Axis(), y, description, "it crosses the sweep line, where time jumps")
    return Trace(x, y, description)


Figures = tuple[dict[str, float], list[str]]  # Fields of `Size`, and notes on what is missing or in doubt.


def point_figures(row: float, y: Axis) -> Figures:
    """Return a point's velocity or depth."""
    if y.unit not in (*FLOW_UNITS, "mm"):
        return {}, ["there is no scale of velocity or depth here"]
    if y.zero is None:
        return {}, [_no_zero(y)]
    return {"depth" if y.unit == "mm" else "velocity": (row - y.zero) * y.step}, []


def envelope_figures(envelope: Shape, x: Axis, y: Axis) -> Figures:
    """Return the peak and end-diastolic velocities, the duration, the VTI and the resistive index."""
    if y.unit not in FLOW_UNITS:
        return {}, ["an envelope needs a spectral Doppler region with a scale"]
    if y.zero is None:
        return {}, [_no_zero(y)]
    columns, rows = envelope.outline.T
    if (columns[-1] - columns[0]) * x.step < 0:  # It was drawn against the direction of time.
        columns = columns[::-1]
        rows = rows[::-1]
    velocities = (rows - y.zero) * y.step
    peak = float(velocities[np.abs(velocities).argmax()])
    figures = {"peak_velocity": peak}
    if x.unit != "s":
        return figures, ["without a time scale, only the peak is measured"]
    forward = (columns - columns[0]) * np.sign(x.step)
    if (np.maximum.accumulate(forward) - forward).max() > _JITTER:
        return figures, ["it doubles back in time, so only the peak is measured"]
    if forward[-1] < 1 or abs(peak) < abs(y.step):
        return figures, ["it is less than a pixel wide or high, so only the peak is measured"]
    seconds = forward * abs(x.step)
    end = float(velocities[-1])
    figures |= {"dx": float(seconds[-1]), "end_diastolic_velocity": end, "resistive_index": 1 - end / peak}
    if y.unit == "Hz":
        return figures, ["the scale is of frequency, so there is no VTI"]
    with_peak = velocities * np.sign(peak)
    figures["vti"] = float((np.diff(seconds) * (with_peak[1:] + with_peak[:-1]) / 2).sum())
    if with_peak.min() < -_JITTER * abs(y.step):
        return figures, ["it crosses the baseline, so reverse flow is subtracted from the VTI"]
    return figures, []


def _no_zero(y: Axis) -> str:
    if y.unit == "mm":
        return "the file does not say where depth is zero, so only differences can be measured"
    return "the file does not say where the baseline is, so only differences can be measured"
