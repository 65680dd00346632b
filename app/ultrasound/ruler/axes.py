"""Where a clip has a scale of depth, and where its ticks fall. Nothing here uses Qt."""

import math
from typing import NamedTuple

import numpy as np

from echolume.formats import Clip, Region
from echolume.formats.frame_scale import Spacing
from echolume.measure import Distance, size_of
from echolume.measure.regions import trusted_regions
from echolume.measure.traces import Axis

_TRACES = ("m-mode", "spectral")
_MOST_REGIONS = 32  # Scanners write a handful, and each is compared with all the others.
_TICKS_PER_LABEL = {1: 2, 2: 2, 5: 5}  # By the first digit of the step between labels.


class DepthAxis(NamedTuple):
    """A part of the frame with one scale of depth. Its edges are pixels, inclusive."""

    left: int
    top: int
    right: int
    bottom: int
    zero: float  # The row of depth 0.
    step: float  # Millimetres from one row to the next; negative if depth grows upwards.
    outermost: bool = True  # No other axis lies to its right.


class Tick(NamedTuple):
    row: float
    major: bool
    label: str


def depth_axes(clip: Clip, by_hand: Spacing | None = None) -> list[DepthAxis]:
    """Return an axis for each part of the frame in which a vertical caliper would measure millimetres."""
    regions = trusted_regions(clip)
    axes: list[DepthAxis] = []
    for region in sorted(regions[:_MOST_REGIONS], key=_precedence):
        axis = _region_axis(region, clip, by_hand)
        if axis and not any(_holds(other, axis) for other in axes):  # Such as a colour box on its tissue.
            axes.append(axis)
    if not any(region.spacing for region in regions):
        stale = clip.regions and not regions
        if spacing := by_hand or (None if stale else clip.spacing):
            axes += _frame_axes(clip, regions, spacing[0])
    return [axis._replace(outermost=not any(_is_right_of(other, axis) for other in axes)) for axis in axes]


def ticks(axis: DepthAxis, first: float, last: float, label_rows: float) -> list[Tick]:
    """Return the ticks from row `first` to row `last`, with labels that are at least `label_rows` apart.

    Labels are in centimetres, or in millimetres once they are closer than one. The top one names the unit.
    """
    top = max(first, axis.top - 0.5)
    bottom = min(last, axis.bottom + 0.5)
    if top > bottom:
        return []
    least = label_rows * abs(axis.step)
    decade = 10.0 ** math.floor(math.log10(least))
    digit = next((digit for digit in _TICKS_PER_LABEL if digit * decade >= least), 10)
    between = digit * decade
    per_label = _TICKS_PER_LABEL.get(digit, 2)
    pitch = between / per_label
    low, high = sorted((row - axis.zero) * axis.step / pitch for row in (top, bottom))
    numbers = range(math.ceil(low - 1e-9), math.floor(high + 1e-9) + 1)
    size, unit = (10, " cm") if between >= 10 else (1, " mm")
    found = []
    for number in numbers if axis.step > 0 else reversed(numbers):
        major = number % per_label == 0
        label = ""
        if major and number >= 0:
            label = f"{number * pitch / size:g}{unit}"
            unit = ""
        found.append(Tick(axis.zero + number * pitch / axis.step, major, label))
    return found


def _precedence(region: Region) -> tuple[int, bool]:
    left, top, right, bottom = region.box
    return -(right - left) * (bottom - top), region.reference_pixel is None


def _region_axis(region: Region, clip: Clip, by_hand: Spacing | None) -> DepthAxis | None:
    own = Axis.of(region, 0)
    left, top, right, bottom = region.box
    right = min(right, clip.shape[1] - 1)
    bottom = min(bottom, clip.shape[0] - 1)
    if own.unit != "mm" or not (0 <= left < right and 0 <= top < bottom):
        return None
    if by_hand and region.spacing:
        step = by_hand[0]
    elif _is_measured(clip, right - 1, top, bottom):
        step = abs(own.step)
    else:
        return None
    zero = top - 0.5 if own.zero is None else own.zero
    if abs(zero) > 100 * clip.shape[0]:  # The header's reference is damaged.
        zero = top - 0.5
    upside_down = zero > (top + 3 * bottom) / 4
    return DepthAxis(left, top, right, bottom, zero, -step if upside_down else step)


def _is_measured(clip: Clip, column: int, top: int, bottom: int) -> bool:
    """Ask the calipers, which refuse where regions of different scale overlap."""
    rows = np.linspace(top, bottom - 1, 5)[1:-1].tolist()
    return any(size_of(Distance((column, row), (column, row + 1)), clip).dy_unit == "mm" for row in rows)


def _frame_axes(clip: Clip, regions: tuple[Region, ...], step: float) -> list[DepthAxis]:
    """Return an axis from the frame's top to its bottom, or to the first trace."""
    end = min([clip.shape[0], *(region.box[1] for region in regions if region.layout in _TRACES)])
    return [DepthAxis(0, 0, clip.shape[1] - 1, end - 1, -0.5, step)] if end > 1 else []


def _holds(outer: DepthAxis, inner: DepthAxis) -> bool:
    """Return whether the middle of one axis's part lies in another's."""
    across = outer.left <= (inner.left + inner.right) / 2 <= outer.right
    return across and outer.top <= (inner.top + inner.bottom) / 2 <= outer.bottom


def _is_right_of(other: DepthAxis, axis: DepthAxis) -> bool:
    return other.right > axis.right and other.top < axis.bottom and axis.top < other.bottom
