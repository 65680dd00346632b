"""NRRD as a clip, with the sequences of PLUS and 3D Slicer."""

import itertools
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from echolume.formats.clip import Clip
from echolume.formats.clips.from_array import CHANNEL, SPACE, TIME, clip_from_array, frame_axes
from echolume.formats.header_fields import SECONDS_ASSUMED, even_times, header_unit_seconds, millimetres_in
from echolume.formats.parsers import nrrd
from echolume.formats.parsers.nrrd import COLOUR_KINDS, SPATIAL_KINDS, UNKNOWN_KINDS, Header
from echolume.formats.parsers.plus import frame_times, is_sequence, sequence_spacing, spacing_from_steps

_KIND_ROLES = dict.fromkeys((None, *SPATIAL_KINDS, *UNKNOWN_KINDS), SPACE)
_KIND_ROLES |= dict.fromkeys(COLOUR_KINDS, CHANNEL)


def open_clip(path: Path) -> Clip:
    header = nrrd.read_header(path)
    axes = frame_axes(header.sizes, _roles(header))
    spacing = spacing_from_steps([_step(header, axis) for axis in (axes.across, axes.down)])
    notices: list[str] = []
    if not spacing:
        spacing, notices = sequence_spacing(header.pairs)
    times: Sequence[float] | np.ndarray | None = frame_times(header.pairs)
    if not times and axes.frames is not None:
        times, time_notices = _times(header, axes.frames)
        notices += time_notices
    data = nrrd.open_data(path, header)
    notices = [*header.notices, *notices]
    return clip_from_array(path, data, axes, times=times, spacing=spacing, notices=notices)


def _roles(header: Header) -> list[str]:
    sizes = header.sizes
    if len(sizes) < 3:
        return [SPACE] * len(sizes)
    kinds = [header.axis_entry("kinds", axis) for axis in range(len(sizes))]
    roles = [_KIND_ROLES.get(kind, TIME) for kind in kinds]
    # Colour comes first under many names, or none. PLUS always puts its frames last.
    few = sizes[0] <= 4 and "axis 0 index values" not in header.pairs
    if kinds[0] in (None, *UNKNOWN_KINDS):
        has_step = [_step(header, axis) > 0 for axis in range(3)]
        if has_step == [False, True, True] or (kinds[0] and sizes[0] <= 4):
            roles[0] = CHANNEL if few else TIME
    elif kinds[0] not in SPATIAL_KINDS and (kinds[0] not in ("list", "time") or is_sequence(header.pairs)):
        roles[0] = CHANNEL
    return roles


def _step(header: Header, axis: int) -> float:
    """Return the step along an axis in millimetres, or NaN."""
    if (direction := header.axis_entry("space directions", axis)) is not None:
        units = header.fields.get("space units") or [None]
        parts = zip(direction[:3], itertools.cycle(units), strict=False)
        return math.hypot(*(part * _millimetres(unit) for part, unit in parts if part))
    spacing = header.axis_entry("spacings", axis)
    return math.nan if spacing is None else abs(spacing) * _millimetres(header.axis_entry("units", axis))


def _millimetres(unit: str | None) -> float:
    return (millimetres_in(unit) or math.nan) if unit else 1.0


def _times(header: Header, axis: int) -> tuple[np.ndarray | None, list[str]]:
    """Return the frames' times in seconds, and notices."""
    count = header.sizes[axis]
    unit = header.axis_entry("units", axis) or ""
    is_time = "time" in (header.axis_entry("kinds", axis), header.axis_entry("labels", axis))
    if (values := _index_values(header.pairs)) is not None and len(values) == count:
        if seconds := header_unit_seconds(unit):
            return values * seconds, []
        may_be_time = is_time or "labels" not in header.fields  # Slicer's index is time by default.
        if may_be_time and not unit and not np.array_equal(np.diff(values), np.ones(count - 1)):
            return values, [SECONDS_ASSUMED]
    direction = header.axis_entry("space directions", axis)
    if direction is not None and len(direction) == 4 and direction[3] > 0:  # Time is a part of the space.
        return even_times(count, direction[3], header.axis_entry("space units", 3) or "")
    if is_time or unit:
        return even_times(count, header.axis_entry("spacings", axis), unit)
    return None, []


def _index_values(pairs: dict[str, str]) -> np.ndarray | None:
    """Return a Slicer sequence's index. Its key numbers the axes without colour, so any number matches."""
    text = next((value for key, value in pairs.items() if re.fullmatch(r"axis \d index values", key)), "")
    try:
        return np.array(text.split(), float)
    except ValueError:  # They may be names.
        return None
