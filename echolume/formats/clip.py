"""A sequence of frames that are decoded on demand."""

import bisect
import copy
import functools
import math
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self, overload

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.frame_limits import check_frame_count, check_frame_size
from echolume.formats.frame_scale import Region, plausible_aspect, plausible_spacing
from echolume.formats.identity import DicomIdentity
from echolume.formats.missing_values import KINDS, black_level, extremes, fill_missing, outlier_notices
from echolume.formats.tracking import Tracking

_FRAMES_FOR_RANGE = 16
_MOST_SECONDS = 1e9  # Beyond this, a header's number is damage or a placeholder.
Decode = Callable[[int], np.ndarray]


def range_spanning(low: float, high: float) -> tuple[float, float]:
    """Return black and white for data with these extremes. They differ even for blank data."""
    return (low, high) if low < high else (min(low, 0.0), max(high, 1.0))


class Clip:
    """Frames of one shape and type. `clip[i]` is (rows, columns), or (rows, columns, 3) in RGB.

    A clip may be read from several threads. Close it, or use it in a `with`, to release its file.

    `clip[start:stop:step]` is a clip of those frames, with their times and poses. It reads through this one,
    so it works until either is closed. Closing it leaves this one open.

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
    poses : for each frame, the 4 × 4 matrix from (column, row, 0, 1) to the tracker's reference, in mm; all
        NaN where tracking failed. None if the frames are not tracked, or the probe's calibration is unknown.
    tracking : the named transforms, statuses and timestamps of a PLUS sequence or a stream; or else None.
    scan_mask : True at the scan's pixels, if they are known exactly and nothing is drawn over them; or None.
    fingerprint : what tells it from other clips if its pixels do not, as when its gain can change; or "".
    identity : the patient, the study and the UIDs, if it is DICOM; or else None.
    path : the file or folder that `read_clip` opened, or None.
    files : the files that hold its frames.
    notices : sentences on what was assumed, corrected or left out in reading it.
    """

    def __init__(
        self,
        name: str,
        count: int,
        decode: Decode,
        *,
        times: Sequence[float] | np.ndarray | None = None,
        spacing: tuple[float, float] | None = None,
        aspect: float | None = None,
        regions: Sequence[Region] = (),
        value_range: tuple[float, float] | None = None,
        keyframes: Sequence[int] | None = None,
        lossy: str = "",
        poses: np.ndarray | None = None,
        identity: DicomIdentity | None = None,
        files: Sequence[Path] = (),
        notices: Sequence[str] = (),
        close: Callable[[], object] = lambda: None,
    ) -> None:
        check_frame_count(count)
        self.name = name
        self.times = _relative_times(times, count)
        self.spacing = plausible_spacing(spacing)
        self.aspect = self.spacing[0] / self.spacing[1] if self.spacing else plausible_aspect(aspect) or 1.0
        self.regions = tuple(regions)
        self._count = count
        self._decode = decode
        self._close = close
        self.stated_range = value_range
        self.keyframes = keyframes
        self.lossy = lossy
        self.poses = poses
        self.tracking: Tracking | None = None
        self.scan_mask: np.ndarray | None = None
        self.fingerprint = ""
        self.identity = identity
        self.files = tuple(files)
        self.notices = tuple(notices)
        self.path: Path | None = None
        self._lock = threading.Lock()
        self._closed = False
        first = self._decoded(0)
        check_frame_size(*first.shape[:2])
        self.shape: tuple[int, ...] = first.shape
        self.dtype: np.dtype = first.dtype
        # The first frame decides, so that the notice is there on opening and the black does not flicker.
        self._black = black_level(first)
        if self._black is not None:
            self.notices += (f"Its {KINDS} are read as black.",)
        first = self._without_gaps(first)
        if first.dtype.kind == "f" and not value_range:
            self.notices += tuple(outlier_notices(first, extremes(first)))

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...

    @overload
    def __getitem__(self, index: slice) -> "ClipSlice": ...

    def __getitem__(self, index: int | slice) -> "np.ndarray | ClipSlice":
        if isinstance(index, slice):
            return ClipSlice(self, index)
        return self._frame(range(self._count)[operator.index(index)])

    def _frame(self, index: int) -> np.ndarray:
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
        samples = min(self._count, _FRAMES_FOR_RANGE)
        low, high = math.inf, -math.inf
        for index in np.linspace(0, self._count - 1, samples).round():
            frame = self[int(index)]
            low, high = min(low, float(frame.min())), max(high, float(frame.max()))
        return range_spanning(low, high)

    def borrowed(self) -> Self:
        """Return a clip of the same frames that does not share this one's lock, and outlives its closing.

        Only for frames that are in memory or computed. For a file's, use `reopen`.
        """
        other = copy.copy(self)
        other._lock = threading.Lock()
        other._closed = False
        other._close = lambda: None
        return other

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
            return fill_missing(frame, self._black)
        if frame.dtype.kind == "f" and frame.size:
            extremes(frame)  # It raises for missing values.
        return frame


class ClipSlice(Clip):
    """Some of a clip's frames, at `indices` in the `whole`. It has no `path`, as no file is just these."""

    def __init__(self, clip: Clip, frames: slice, close: Callable[[], object] = lambda: None) -> None:
        chosen = range(len(clip))[frames]
        if not chosen:
            raise InputError(f"{clip.name}: the slice holds none of its {len(clip):,} frames")
        vars(self).update(vars(clip.borrowed()))
        self.whole: Clip = clip.whole if isinstance(clip, ClipSlice) else clip
        self.indices: range = clip.indices[frames] if isinstance(clip, ClipSlice) else chosen
        self.path = None
        self.fingerprint = ""
        self._count = len(chosen)
        self._close = close
        if clip.times is not None:  # Backwards too, time rises from the first frame.
            self.times = _relative_times(abs(clip.times[frames] - clip.times[chosen[0]]), len(chosen))
        self.poses = None if clip.poses is None else clip.poses[frames]
        self.tracking = clip.tracking[frames] if clip.tracking else None
        self.keyframes = None
        if self.whole.keyframes is not None and self.indices.step > 0:
            firsts = {bisect.bisect_left(self.indices, keyframe) for keyframe in self.whole.keyframes}
            self.keyframes = sorted(firsts - {len(chosen)})

    @functools.cached_property
    def value_range(self) -> tuple[float, float]:
        return self.whole.value_range

    def _frame(self, index: int) -> np.ndarray:
        if self._closed:
            raise InputError(f"{self.name}: the clip has been closed")
        return self.whole[self.indices[index]]


def describe_frame(shape: tuple[int, ...], dtype: np.dtype) -> str:
    return f"{shape[1]} × {shape[0]} {'colour' if len(shape) == 3 else 'grey'} {dtype}"


def _relative_times(times: Sequence[float] | np.ndarray | None, count: int) -> np.ndarray | None:
    """Return seconds from the first frame; None if they are incomplete, run backwards or stand still."""
    if times is None or count < 2 or len(times) != count:
        return None
    seconds = np.asarray(times, np.float64)
    duration = float(seconds[-1]) - float(seconds[0])
    if not 0 < duration < _MOST_SECONDS or not (seconds[1:] >= seconds[:-1]).all():
        return None
    return seconds - seconds[0]
