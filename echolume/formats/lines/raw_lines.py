"""Frames of beamformed lines that are read on demand."""

import contextlib
import copy
import dataclasses
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, Decode, range_spanning
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.frame_limits import check_frame_count
from echolume.formats.lines.geometry import Geometry, Grid, Scan
from echolume.formats.plus.calibration import set_tracking
from echolume.formats.tracking import Tracking

KINDS = {"rf": "RF", "iq": "IQ", "envelope": "envelope", "brightness": "pre-scan brightness"}
MAX_LINES = 8192
MAX_SAMPLES = 65_536
MIN_SAMPLES = 8
DYNAMIC_RANGE = 60.0  # Decibels from black to white, unless the user chooses others.
_FRAMES_FOR_LEVELS = 8
NOT_CALIBRATED = "Until then the picture is not calibrated."  # Ends a notice on an assumed length.


def check_line_counts(lines: int, samples: int) -> None:
    size = f"{lines:,} lines of {samples:,} samples"
    if lines < 2 or samples < MIN_SAMPLES:
        raise InputError(f"{size} are too few for a picture, which needs 2 lines of {MIN_SAMPLES}")
    if lines > MAX_LINES or samples > MAX_SAMPLES:
        raise InputError(f"{size} are past the limit of {MAX_LINES:,} lines of {MAX_SAMPLES:,}")


def complex_from(in_phase: np.ndarray, quadrature: np.ndarray) -> np.ndarray:
    if in_phase.shape != quadrature.shape:
        raise InputError("its I and Q values do not come in pairs")
    values = np.empty(in_phase.shape, np.complex64)
    values.real = in_phase
    values.imag = quadrature
    return values


class RawLines:
    """Frames of one shape. `lines[i]` is (lines, samples): from left to right, and from near to far.

    It may be read from several threads. Close it, or use it in a `with`, to release its file.

    Attributes
    ----------
    name : the file's name.
    kind : "rf", "iq", "envelope" (linear amplitude) or "brightness" (already compressed).
    shape, dtype : those of every frame. IQ is complex64, other floats are float32, and integers are kept.
    geometry : what is known of where the lines lie.
    times : seconds from the first frame, one for each, or None.
    value_range : for "brightness", the values of black and white; or else None.
    brightness_scale : a PLUS configuration's `BrightnessScale`, or None.
    tracking : what a tracker recorded for each frame of a PLUS sequence, or None.
    axes : what each axis of the file's array was taken as; () if the format decides.
    variable : the array, or the part of a package, that was read; or None.
    path : the file that `read_lines` opened, or None.
    files : the files that it was read from, a configuration included.
    notices : sentences on what was assumed, corrected or left out in reading it.
    """

    def __init__(
        self,
        name: str,
        count: int,
        decode: Decode,
        *,
        kind: str,
        geometry: Geometry | None = None,
        times: Sequence[float] | np.ndarray | None = None,
        tracking: Tracking | None = None,
        axes: tuple[str, ...] = (),
        variable: str | None = None,
        files: Sequence[Path] = (),
        notices: Sequence[str] = (),
        close: Callable[[], object] = lambda: None,
    ) -> None:
        check_frame_count(count)
        check_kind(kind)
        self.name = name
        self.kind = kind
        self.geometry = geometry or Geometry()
        self.times = None if times is None or count < 2 else np.asarray(times, np.float64) - times[0]
        self.tracking = tracking
        self.axes = axes
        self.variable = variable
        self.files = tuple(files)
        self.notices = tuple(notices)
        self.brightness_scale: float | None = None
        self.path: Path | None = None
        self._count = count
        self._decode = decode
        self._close = close
        self._lock = threading.Lock()
        self._closed = threading.Event()  # Shared with the copies that `with_geometry` makes.
        first = self._decoded(0)
        self.shape: tuple[int, int] = (first.shape[0], first.shape[1])
        self.dtype: np.dtype = first.dtype
        if not np.isfinite(first).all():
            self.notices += ("Its values that are not finite are read as no echo.",)
        self.value_range: tuple[float, float] | None = None
        if kind == "brightness":
            self.value_range = (0.0, 255.0) if first.dtype == np.uint8 else self._range_of_values()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> np.ndarray:
        index = range(self._count)[operator.index(index)]
        with self._lock, errors_prefixed(f"{self.name}, frame {index + 1}"):
            if self._closed.is_set():
                raise InputError("the file has been closed")
            frame = self._decoded(index)
        if frame.dtype.kind in "fc" and not (finite := np.isfinite(frame)).all():
            frame = np.where(finite, frame, self.value_range[0] if self.value_range else 0)
        return frame

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(self._count))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<RawLines of {self._count} × {self.shape[0]} lines × {self.shape[1]} samples, {self.kind}>"

    @property
    def scan(self) -> Scan:
        """The place of every sample. Raises `GeometryNeeded` if the geometry is not complete."""
        return self.geometry.place(*self.shape, self.name)

    def some_frames(self) -> Iterator[np.ndarray]:
        """Yield a few frames from all over the clip. Damage is reported when a frame's own turn comes."""
        for index in self._spread_indices():
            with contextlib.suppress(InputError):
                yield self[index]

    def with_geometry(self, **given: Any) -> Self:
        """Return the same frames with these fields of `Geometry` changed. Closing either closes both."""
        other = copy.copy(self)
        other.geometry = self.geometry.updated(**given)
        if not other.geometry.assumed:
            other.notices = tuple(notice for notice in self.notices if not notice.endswith(NOT_CALIBRATED))
        return other

    def pass_tracking(self, picture: Clip, grid: Grid) -> None:
        """Give the tracking to the clip made from these lines, if it has the grid that PLUS calibrates."""
        if self.tracking and grid == self.geometry.grid:
            upright = dataclasses.replace(self.tracking, orientation="MF", image_type="BRIGHTNESS")
            set_tracking(picture, dataclasses.replace(upright, spacing=picture.spacing))
        elif self.tracking and self.tracking.is_tracked:
            picture.notices += (
                "Its tracking is left out: a calibration fits only the grid of PLUS's picture.",
            )

    def reverse(self) -> None:
        """Give each frame's lines in the opposite order from now on."""
        decode = self._decode
        self._decode = lambda index: decode(index)[::-1]

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self._close()

    def _spread_indices(self) -> list[int]:
        return (
            np.linspace(0, self._count - 1, min(self._count, _FRAMES_FOR_LEVELS)).round().astype(int).tolist()
        )

    def _range_of_values(self) -> tuple[float, float]:
        ends: list[float] = []
        for index in self._spread_indices():
            with contextlib.suppress(InputError), errors_prefixed(self.name):
                frame = self._decoded(index)
                if (finite := frame[np.isfinite(frame)]).size:
                    ends += [float(finite.min()), float(finite.max())]
        low, high = range_spanning(min(ends, default=0.0), max(ends, default=0.0))
        # Negative floats are decibels, and the logarithm of a faint sample has no lower bound.
        return (max(low, high - DYNAMIC_RANGE) if low < 0 and self.dtype.kind == "f" else low), high

    def _decoded(self, index: int) -> np.ndarray:
        frame = self._decode(index)
        check_line_counts(*frame.shape)
        if frame.dtype.kind not in "uifc":
            raise InputError(f"its samples are {frame.dtype}, not numbers")
        if (frame.dtype.kind == "c") != (self.kind == "iq"):
            raise InputError(f"its samples are {frame.dtype}, which cannot be {KINDS[self.kind]}")
        dtype = {"f": np.float32, "c": np.complex64}.get(frame.dtype.kind, frame.dtype.newbyteorder("="))
        with np.errstate(over="ignore"):
            return np.require(frame, dtype, ["C", "W", "E"])


def check_kind(kind: str | None) -> None:
    if kind is not None and kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
