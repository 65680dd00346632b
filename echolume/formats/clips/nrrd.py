"""NRRD as a clip, with the sequences of PLUS and 3D Slicer."""

import itertools
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from echolume.formats.clip import Clip
from echolume.formats.clips.from_array import CHANNEL, SPACE, TIME, clip_in, frame_axes
from echolume.formats.header_fields import SECONDS_ASSUMED, even_times, millimetres_in, seconds_in
from echolume.formats.parsers.nrrd import (
    COLOUR_KINDS,
    SPATIAL_KINDS,
    UNKNOWN_KINDS,
    Header,
    axis_entry,
    open_data,
    read_header,
)
from echolume.formats.parsers.plus import calibration, frame_times, is_sequence, sequence_spacing


def open_clip(path: Path) -> Clip:
    header = read_header(path)
    axes = frame_axes(header.sizes, _roles(header))
    spacing = calibration([_step(header.fields, axis) for axis in (axes.across, axes.down)])
    spacing, notices = (spacing, []) if spacing else sequence_spacing(header.pairs)
    times: Any = frame_times(header.pairs)
    if not times and axes.frames is not None:
        times, on_times = _times(header, axes.frames)
        notices += on_times
    data = open_data(path, header)
    return clip_in(path, data, axes, times=times, spacing=spacing, notices=[*header.notices, *notices])


def _roles(header: Header) -> list[str]:
    fields, sizes = header.fields, header.sizes
    if len(sizes) < 3:
        return [SPACE] * len(sizes)
    kinds = [axis_entry(fields, "kinds", axis) for axis in range(len(sizes))]
    roles = [
        SPACE if kind in (None, *SPATIAL_KINDS, *UNKNOWN_KINDS) else CHANNEL if kind in COLOUR_KINDS else TIME
        for kind in kinds
    ]
    # Colour comes first under many names, or none. PLUS always puts its frames last.
    few = sizes[0] <= 4 and "axis 0 index values" not in header.pairs
    if kinds[0] in (None, *UNKNOWN_KINDS):
        has_step = [_step(fields, axis) > 0 for axis in range(3)]
        if has_step == [False, True, True] or (kinds[0] and sizes[0] <= 4):
            roles[0] = CHANNEL if few else TIME
    elif kinds[0] not in SPATIAL_KINDS and (kinds[0] not in ("list", "time") or is_sequence(header.pairs)):
        roles[0] = CHANNEL
    return roles


def _step(fields: dict[str, Any], axis: int) -> float:
    """In millimetres, or NaN."""
    if (direction := axis_entry(fields, "space directions", axis)) is not None:
        units = fields.get("space units") or [None]
        parts = zip(direction[:3], itertools.cycle(units), strict=False)
        return math.hypot(*(part * _millimetres(unit) for part, unit in parts if part))
    spacing = axis_entry(fields, "spacings", axis)
    return math.nan if spacing is None else abs(spacing) * _millimetres(axis_entry(fields, "units", axis))


def _millimetres(unit: str | None) -> float:
    return (millimetres_in(unit) or math.nan) if unit else 1.0


def _times(header: Header, axis: int) -> tuple[Any, list[str]]:
    """In seconds, with notices."""
    fields, count = header.fields, header.sizes[axis]
    unit = axis_entry(fields, "units", axis) or ""
    is_time = "time" in (axis_entry(fields, "kinds", axis), axis_entry(fields, "labels", axis))
    if (values := _index_values(header.pairs)) is not None and len(values) == count:
        if seconds := seconds_in(unit):
            return values * seconds, []
        may_be_time = is_time or "labels" not in fields  # Slicer's index is time unless it is renamed.
        if may_be_time and not unit and not np.array_equal(np.diff(values), np.ones(count - 1)):
            return values, [SECONDS_ASSUMED]
    direction = axis_entry(fields, "space directions", axis)
    if direction is not None and len(direction) == 4 and direction[3] > 0:  # Time is a part of the space.
        return even_times(count, direction[3], axis_entry(fields, "space units", 3) or "")
    if is_time or unit:
        return even_times(count, axis_entry(fields, "spacings", axis), unit)
    return None, []


def _index_values(pairs: dict[str, str]) -> np.ndarray | None:
    """A Slicer sequence's. Their key numbers the axes as if there were no colour, so any will do."""
    text = next((value for key, value in pairs.items() if re.fullmatch(r"axis \d index values", key)), "")
    try:
        return np.array(text.split(), float)
    except ValueError:  # They may be names.
        return None
