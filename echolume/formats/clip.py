"""A sequence of frames that are decoded on demand."""

import contextlib
import copy
import functools
import math
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from echolume.errors import BackendError, GpuMemoryError, InputError
from echolume.formats.causes import cause_of, one_line
from echolume.formats.missing_values import KINDS, black_for_gaps, extremes, outlier_notices, with_black_gaps

MAX_SIDE = 8192
MAX_FRAMES = 2_000_000
_FRAMES_FOR_RANGE = 16
# Beyond these, a header's number is damage or a placeholder.
_MOST_ASPECT, _MOST_MM, _MOST_SECONDS = 1e3, 1e9, 1e9


def check_frame_size(rows: int, columns: int) -> None:
    if min(rows, columns) < 1:
        raise InputError(f"a frame of {columns} × {rows} pixels is empty")
    if max(rows, columns) > MAX_SIDE:
        raise InputError(f"a frame of {columns} × {rows} pixels is past the limit of {MAX_SIDE} × {MAX_SIDE}")


def check_frame_count(count: int) -> None:
    if count < 1:
        raise InputError("it holds no frames")
    if count > MAX_FRAMES:
        raise InputError(f"{count:,} frames are past the limit of {MAX_FRAMES:,}")


def cut_short(present: int, needed: int) -> InputError:
    return InputError(f"the file is cut short: it has {present:,} bytes and needs at least {needed:,}")


@contextlib.contextmanager
def errors_prefixed(subject: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading into one line that starts with the subject."""
    try:
        yield
    except InputError as error:
        kind = GpuMemoryError if isinstance(error, GpuMemoryError) else InputError
        raise kind(f"{subject}: {one_line(str(error))}") from error.__cause__
    except (BackendError, MemoryError):
        raise
    except ImportError as error:
        raise BackendError(f"{subject}: a library that reads it is missing ({error})") from error
    except Exception as error:  # Decoders raise every kind of exception on damaged data.
        raise InputError(f"{subject}: {cause_of(error)}") from error


def positive(value: Any) -> float | None:
    """A header's number if it is finite and above zero. Headers hold all sorts of placeholders."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 < number < math.inf else None


def likely_aspect(aspect: float | None) -> float | None:
    return aspect if aspect and 1 / _MOST_ASPECT <= aspect <= _MOST_ASPECT else None


def likely_spacing(spacing: tuple[float, float] | None) -> tuple[float, float] | None:
    if spacing and all(1 / _MOST_MM <= step <= _MOST_MM for step in spacing):
        return spacing if likely_aspect(spacing[0] / spacing[1]) else None
    return None


def range_spanning(low: float, high: float) -> tuple[float, float]:
    """Black and white for data with these extremes. Blank data needs some width too."""
    return (low, high) if low < high else (min(low, 0.0), max(high, 1.0))


@dataclass(frozen=True)
class Region:
    """One of a DICOM file's ultrasound regions. Pairs are (row, column), as for arrays.

    Attributes
    ----------
    box : (left, top, right, bottom) in pixels, inclusive, as the file gives it.
    layout : "2d", "m-mode", "spectral", "waveform", "graphics" or "none".
    data_type : DICOM's Region Data Type code: 1 is tissue, 2 colour flow.
    units : such as "cm", "s" or "cm/s"; "" where there are none.
    deltas : the step from one pixel to the next, in `units`.
    fits : whether the box lies in the frame. If not, the picture was resized and the deltas are stale.
    """

    box: tuple[int, int, int, int]
    layout: str
    data_type: int
    units: tuple[str, str]
    deltas: tuple[float, float]
    fits: bool

    @property
    def spacing(self) -> tuple[float, float] | None:
        """Millimetres per pixel, if both axes are lengths that can be trusted."""
        row, column = (positive(abs(delta) * 10) for delta in self.deltas)
        measured = self.fits and self.units == ("cm", "cm")
        return likely_spacing((row, column)) if measured and row and column else None


class Clip:
    """Frames of one shape and type. `clip[i]` is (rows, columns), or (rows, columns, 3) in RGB.

    A clip may be read from several threads. Close it, or use it in a `with`, to release its file.

    Attributes
    ----------
    name : the file's name.
    shape, dtype : those of every frame.
    times : seconds from the first frame, one for each, or None if the file has no timing.
    spacing : (row, column) in mm, or None unless the file really is calibrated.
    aspect : a pixel's height over its width.
    regions : the DICOM ultrasound regions.
    stated_range : the values of black and white if the file gives them; see `value_range`.
    keyframes : the frames that decode without those before them, from 0 up; None if all do.
    lossy : the lossy codec that the pixels have been through, such as "jpeg" or "h264"; "" if none.
    path : the file or folder that `read_clip` opened, or None.
    files : the files that hold its frames.
    notices : sentences on what was assumed, corrected or left out in reading it.
    """

    def __init__(
        self,
        name: str,
        count: int,
        decode: Callable[[int], np.ndarray],
        *,
        times: Sequence[float] | np.ndarray | None = None,
        spacing: tuple[float, float] | None = None,
        aspect: float | None = None,
        regions: Sequence[Region] = (),
        value_range: tuple[float, float] | None = None,
        keyframes: Sequence[int] | None = None,
        lossy: str = "",
        files: Sequence[Path] = (),
        notices: Sequence[str] = (),
        close: Callable[[], Any] = lambda: None,
    ) -> None:
        check_frame_count(count)
        self.name = name
        self.times = _relative_times(times, count)
        self.spacing = spacing = likely_spacing(spacing)
        self.aspect = spacing[0] / spacing[1] if spacing else likely_aspect(aspect) or 1.0
        self.regions = tuple(regions)
        self._count, self._decode, self._close = count, decode, close
        self.stated_range, self.keyframes = value_range, keyframes
        self.lossy, self.files = lossy, tuple(files)
        self.notices = tuple(notices)
        self.path: Path | None = None
        self._lock = threading.Lock()
        self._closed = False
        first = self._decoded(0)
        check_frame_size(*first.shape[:2])
        self.shape: tuple[int, ...] = first.shape
        self.dtype: np.dtype = first.dtype
        # The first frame decides, so that the notice is there on opening and the black does not flicker.
        self._black = black_for_gaps(first)
        if self._black is not None:
            self.notices += (f"Its {KINDS} are read as black.",)
        first = self._without_gaps(first)
        if first.dtype.kind == "f" and not value_range:
            self.notices += tuple(outlier_notices(first, extremes(first)))

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> np.ndarray:
        index = range(self._count)[operator.index(index)]
        with self._lock, errors_prefixed(f"{self.name}, frame {index + 1}"):
            if self._closed:
                raise InputError("the clip has been closed")
            frame = self._without_gaps(self._decoded(index))
            if (frame.shape, frame.dtype) != (self.shape, self.dtype):
                raise InputError(
                    f"it is {describe_frame(frame.shape, frame.dtype)}, "
                    f"but the first frame is {describe_frame(self.shape, self.dtype)}"
                )
        return frame

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(self._count))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Clip of {self._count} × {describe_frame(self.shape, self.dtype)}>"

    @functools.cached_property
    def value_range(self) -> tuple[float, float]:
        """The values of black and white: what the file states, or else what a few frames span."""
        if self.stated_range:
            return self.stated_range
        if self.dtype == np.uint8:
            return 0.0, 255.0
        few = min(self._count, _FRAMES_FOR_RANGE)
        low, high = math.inf, -math.inf
        for index in np.linspace(0, self._count - 1, few).round():
            frame = self[int(index)]
            low, high = min(low, float(frame.min())), max(high, float(frame.max()))
        return range_spanning(low, high)

    def borrowed(self) -> Self:
        """The same frames, for a reader that neither waits for this clip nor ends when it is closed.

        Only for frames that are in memory or computed. For a file's, use `reading.reopen`.
        """
        twin = copy.copy(self)
        twin._lock, twin._closed, twin._close = threading.Lock(), False, lambda: None
        return twin

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._close()

    def _decoded(self, index: int) -> np.ndarray:
        frame = self._decode(index)
        if frame.dtype == bool:
            frame = frame * np.uint8(255)
        if frame.dtype.kind not in "uif":
            raise InputError(f"its pixels are {frame.dtype}, not integers or floats")
        if frame.ndim == 3:  # Alpha is dropped.
            frame = frame[..., :3] if frame.shape[2] >= 3 else frame[..., 0]
        return np.require(frame, frame.dtype.newbyteorder("="), ["C", "W", "E"])

    def _without_gaps(self, frame: np.ndarray) -> np.ndarray:
        if self._black is not None:
            return with_black_gaps(frame, self._black)
        if frame.dtype.kind == "f" and frame.size:
            extremes(frame)  # It refuses what is no measurement.
        return frame


def describe_frame(shape: tuple[int, ...], dtype: np.dtype) -> str:
    return f"{shape[1]} × {shape[0]} {'colour' if len(shape) == 3 else 'grey'} {dtype}"


def _relative_times(times: Sequence[float] | np.ndarray | None, count: int) -> np.ndarray | None:
    """Timing that is incomplete, runs backwards or stands still is no timing."""
    if times is None or count < 2 or len(times) != count:
        return None
    seconds = np.asarray(times, np.float64)
    if (
        not 0 < float(seconds[-1]) - float(seconds[0]) < _MOST_SECONDS
        or not (seconds[1:] >= seconds[:-1]).all()
    ):
        return None
    return seconds - seconds[0]
