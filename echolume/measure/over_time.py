"""What a cine shows over time: an M-mode along a line, and a region's mean grey. Frames are read singly."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip, Region
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.frame_limits import MAX_SIDE
from echolume.formats.signatures import recognise
from echolume.formats.tables.spreadsheet import write_rows
from echolume.measure.regions import touched_traces, trusted_regions
from echolume.measure.scale import Calibration, size_of
from echolume.measure.shapes import Area, Distance, line_profile
from echolume.speckle.despeckler import Despeckler
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings, matching_preset

CURVE_VERSION = 1
_CURVE_COLUMNS = ("file", "name", "frame", "time_s", "mean_before", "mean_after", "preset", "version")
_EVEN = 0.1  # Frames count as evenly timed if none is further than this part of an interval from its column.
_WIDTH_OVER_HEIGHT = 1.6  # Of an M-mode as it is shown.
Progress = Callable[[int, int], None]


class MMode(Clip):
    """A still made from a cine. `is_repeatable` says that the cine is in a file, and can give it again."""

    is_repeatable = False


def m_mode(
    clip: Clip,
    line: Distance,
    calibration: Calibration | None = None,
    *,
    progress: Progress = lambda done, total: None,
) -> MMode:
    """Return a still of the unfiltered pixels along a line, from its start downwards, with time to the right.

    The still has an M-mode region, so `size_of` gives time and depth on it. Its `notices` say what it lacks.
    `progress` is called after each column, and may raise to cancel.

    Examples
    --------
    >>> import numpy as np
    >>> cine = Clip("cine", 50, lambda _: np.zeros((99, 99)), times=np.arange(50) / 25, spacing=(0.5, 0.5))
    >>> size = size_of(Distance((0, 10), (25, 30)), m_mode(cine, Distance((40, 10), (40, 90))))
    >>> round(size.dx, 6), size.dx_unit, round(size.dy, 6), size.dy_unit
    (1.0, 's', 10.0, 'mm')
    """
    _check_is_cine(clip)
    if touched_traces(line, trusted_regions(clip)):
        raise InputError("an M-mode needs a line on the picture, and this one lies on a trace")
    profile = line_profile(clip[0], line)
    if np.isnan(profile).any() or not 3 <= len(profile) <= MAX_SIDE:
        raise InputError(f"an M-mode needs a line within the frame, from 2 to {MAX_SIDE - 1:,} pixels long")
    indices, seconds, notices = _columns(clip)
    rows = len(profile)
    pixels = np.empty((rows, len(indices), *clip.shape[2:]), clip.dtype)
    for column, index in enumerate(indices.tolist()):
        repeated = column and index == indices[column - 1]
        pixels[:, column] = pixels[:, column - 1] if repeated else _along(clip[index], line)
        progress(column + 1, len(indices))
    size = size_of(line, clip, calibration)
    assert size.length
    if not size.scale.spacing:
        notices.append(f"Depth is in pixels: {size.scale.description}.")
    elif size.scale.source == "hand":
        notices.append("Depth follows the cine's calibration by hand.")
    region = Region(
        box=(0, 0, len(indices) - 1, rows - 1),
        layout="m-mode",
        data_type=1,
        units=("cm" if size.scale.spacing else "", "s" if seconds else ""),
        deltas=(size.length / 10 / (rows - 1) if size.scale.spacing else 1.0, seconds or 1.0),
        fits=True,
        reference_pixel=(0, 0),
    )
    start, end = (f"{x:.0f},{y:.0f}" for x, y in line.points)
    still = MMode(
        f"{Path(clip.name).stem} M-mode {start} to {end}",
        1,
        lambda _: pixels.copy(),
        aspect=float(np.clip(len(indices) / rows / _WIDTH_OVER_HEIGHT, 1e-3, 1e3)),
        regions=[region],
        value_range=clip.value_range,
        lossy=clip.lossy,
        identity=clip.identity and dataclasses.replace(clip.identity, instance_uid="", instance_number=""),
        notices=notices,
    )
    still.is_repeatable = clip.path is not None
    return still


def _check_is_cine(clip: Clip) -> None:
    if len(clip) < 2:
        raise InputError(f"{clip.name}: it has one frame, so nothing changes over time")


def _along(frame: np.ndarray, line: Distance) -> np.ndarray:
    if frame.ndim == 3:
        values = np.column_stack([line_profile(channel, line) for channel in np.moveaxis(frame, 2, 0)])
    else:
        values = line_profile(frame, line)
    return values if frame.dtype.kind == "f" else values.round()


def _columns(clip: Clip) -> tuple[np.ndarray, float | None, list[str]]:
    """Return the frame that each column shows, the seconds from column to column, and notices."""
    times = clip.times
    count = len(clip)
    if times is None:
        stride = -(-count // MAX_SIDE)
        width = "one frame" if stride == 1 else f"{stride} frames"
        return (
            np.arange(0, count, stride),
            None,
            [f"The cine has no timing: a column is {width}, not a time."],
        )
    notices = []
    duration = float(times[-1])
    gaps = np.diff(times)
    if np.abs(times - np.linspace(0, duration, count)).max() > _EVEN * duration / (count - 1):
        # Not the shortest interval, which may be two frames of a stream that arrived together.
        count = round(duration / np.quantile(gaps[gaps > 0], 0.1)) + 1
        notices.append(
            f"The frames are {1000 * gaps.min():.3g} to {1000 * gaps.max():.3g} ms apart, "
            "so each column shows the frame that is nearest in time."
        )
    if count > MAX_SIDE:
        count = MAX_SIDE
        notices.append(f"An M-mode has at most {MAX_SIDE:,} columns, so frames may be left out.")
    indices = np.searchsorted(times[:-1] + gaps / 2, np.linspace(0, duration, count))
    return indices, duration / (count - 1), notices


class TimeCurve(NamedTuple):
    """A region's mean grey in each frame, `before` and `after` the filter.

    `times` are seconds from the first frame, or None if the clip has no timing.
    """

    times: np.ndarray | None
    before: np.ndarray
    after: np.ndarray
    clip_name: str
    preset: str


def time_curve(
    clip: Clip,
    region: Area,
    *,
    preset: str | SpeckleSettings = DEFAULT_PRESET,
    backend: str = "auto",
    progress: Progress = lambda done, total: None,
) -> TimeCurve:
    """Filter a cine, and return a fixed region's mean grey in each frame. Colour counts by its luma.

    `progress` is called after each frame, and may raise to cancel.
    """
    _check_is_cine(clip)
    if not region.values(clip[0]).size:
        raise InputError("the region holds no pixels")
    before, after = np.empty((2, len(clip)))

    def frames() -> Iterator[np.ndarray]:
        for index, frame in enumerate(clip):
            before[index] = region.values(frame).mean()
            yield frame

    despeckler = Despeckler(preset, backend=backend)
    for index, filtered in enumerate(despeckler.filter_clip(clip, frames())):
        after[index] = region.values(filtered).mean()
        progress(index + 1, len(clip))
    return TimeCurve(clip.times, before, after, clip.name, matching_preset(despeckler.settings) or "custom")


def write_curve_csv(path: str | os.PathLike[str], curve: TimeCurve, name: str = "") -> None:
    """Write a row for each frame of a curve, atomically. `name` is the region's."""
    path = Path(path)
    with errors_prefixed(os.fspath(path)):
        if path.suffix.lower() != ".csv":
            raise InputError("the table's name must end in .csv")
        if path.is_file() and recognise(path):
            raise InputError("it holds pictures, and is not replaced; choose another name")
    times = [None] * len(curve.before) if curve.times is None else curve.times.tolist()
    rows = (
        (curve.clip_name, name, frame, *values, curve.preset, CURVE_VERSION)
        for frame, values in enumerate(
            zip(times, curve.before.tolist(), curve.after.tolist(), strict=True), 1
        )
    )
    write_rows(path, _CURVE_COLUMNS, (dict(zip(_CURVE_COLUMNS, row, strict=True)) for row in rows))
