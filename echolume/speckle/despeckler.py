"""The public speckle filter."""

import collections
import contextlib
import threading
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from echolume.array_types import Array
from echolume.backends import (
    CUDA,
    Backend,
    backend_of,
    cuda_has_started,
    get_backend,
    is_device_array,
    on_host,
)
from echolume.contract.speckle import FrameJob
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.clip import range_spanning
from echolume.formats.missing_values import masked_entries, outlier_notices
from echolume.formats.rf_evidence import LOOKS_RAW
from echolume.gpu_memory_errors import explains_full_gpu
from echolume.speckle.engine import Engine
from echolume.speckle.first_use import compile_filter_ahead
from echolume.speckle.inputs import (
    as_pixels,
    blackened,
    frame_shape,
    is_raw_rf,
    kernel_type,
    known_range,
    without_masked_pixels,
)
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings
from echolume.tissue.analysis import TissueAnalysis, analyse_clip, analyse_tissue, analysed_indices
from echolume.tissue.levels import levels_of

_TISSUE = 2  # In a job's mask.
_WORTH_STARTING_CUDA = 128 * 128  # Pixels. Once it has started, the GPU is faster at any size.
_MOST_KEPT_PIXELS = 2048 * 2048
_idle: dict[int | None, "Despeckler"] = {}  # By GPU, with None for the CPU.


class _Started(NamedTuple):
    job: FrameJob
    result: Array  # As the kernels write it.
    out: Array  # As the caller gets it. It may be `result`.


class Despeckler:
    """Filter a stream of frames, keeping the buffers and the CUDA graph between calls.

    Parameters
    ----------
    preset : str or SpeckleSettings
        "natural", "clean", "light", "balanced", "strong", "flat" or "classic"; or settings, as from
        `load_settings`.
    backend : str
        "auto", "cpu" or "cuda". Asking for "cuda" without a working GPU raises `BackendError`.
    **settings
        Changes to the preset; see `SpeckleSettings`. Unless `value_range` is given, uint8 frames span
        0 to 255, and any others what the first frame with some contrast spans. The scan region
        and the speckle are analysed in the first frame, and again whenever the picture changes much.

    Attributes
    ----------
    backend : str
        "cpu" or "cuda".
    settings : SpeckleSettings
        May be replaced between frames.

    Examples
    --------
    >>> import numpy as np
    >>> despeckler = Despeckler("classic")
    >>> despeckler(np.array([[90, 110], [110, 90]], np.uint8))
    array([[100, 100],
           [100, 100]], dtype=uint8)
    """

    def __init__(
        self, preset: str | SpeckleSettings = DEFAULT_PRESET, *, backend: str = "auto", **settings: Any
    ) -> None:
        self.settings = SpeckleSettings.from_preset(preset, **settings)
        self._backend = get_backend(backend)
        self.backend = self._backend.name
        self._lock = threading.Lock()
        self._engine = Engine(self._backend)
        self._last_job: FrameJob | None = None
        self._checked_type: type | None = None
        self._checked_request: object = None  # One like it needs no more checking.

    def __call__(self, frame: Array, *, out: Array | None = None) -> Array:
        """Filter one (rows, columns) or (rows, columns, 3 or 4) frame.

        The result has the frame's shape, type and kind (NumPy or CuPy). Give `out`, a contiguous array
        just like it, to have the result written there.
        """
        with self._lock:
            return _finish(self._start(frame, out, self.settings, None))

    def stream(self, frames: Iterable[Array]) -> Iterator[Array]:
        """Filter frames in order. On the GPU, each is uploaded while the one before it is filtered."""
        return self.filter_clip(frames) if isinstance(frames, Clip) else self._stream(frames, None, None)

    def filter_clip(
        self, clip: Clip, frames: Iterable[np.ndarray] | None = None, *, found: TissueAnalysis | None = None
    ) -> Iterator[np.ndarray]:
        """Filter a clip as the window and the command do: with its value range, regions and one analysis.

        `frames` are the clip's frames, or a run of them, where the caller decodes them itself.
        `found` is the clip's analysis, where the caller has made it already.
        """
        value_range = self.settings.value_range or clip.value_range
        settings = self.settings.changed(value_range=value_range)
        if settings.needs_analysis and found is None:
            compile_filter_ahead(self._backend, clip.shape, clip.dtype, settings)
            found = analyse_clip(clip, value_range, settings.mask)
        self.forget_frames()
        yield from self._stream(clip if frames is None else frames, settings, found)

    def forget_frames(self) -> None:
        """Keep the frames so far from persisting into the next, as after a cut."""
        with self._lock:
            self._engine.forget_frames()

    def last_mask(self) -> np.ndarray:
        """True at the pixels of the latest frame that counted as tissue."""
        with self._lock:
            if (job := self._last_job) is None:
                raise InputError("no frame has been filtered yet")
            job.wait()
            if job.mask is None:
                return np.ones(job.result.shape[:2], bool)
            return on_host(job.mask) == _TISSUE

    def _stream(
        self, frames: Iterable[Array], settings: SpeckleSettings | None, found: TissueAnalysis | None
    ) -> Iterator[Array]:
        started: collections.deque[_Started] = collections.deque()
        for frame in frames:
            with self._lock:
                started.append(self._start(frame, None, settings or self.settings, found))
                if self._backend.is_gpu and len(started) == 1:
                    continue
                result = _finish(started.popleft())
            yield result
        if started:
            with self._lock:
                result = _finish(started.pop())
            yield result

    def _start(
        self, frame: Array, out: Array | None, settings: SpeckleSettings, found: TissueAnalysis | None
    ) -> _Started:
        if type(frame) is not self._checked_type:
            frame = as_pixels(frame)
        request = type(frame), frame.shape, frame.dtype, settings, found
        # The checks are a tenth of a small frame's time on a GPU.
        if out is None and request == self._checked_request:
            self._last_job, result = self._engine.repeat(frame)
            result = result.reshape(frame.shape)
            return _Started(self._last_job, result, result)
        self._checked_type = self._checked_request = None
        shape = frame_shape(as_pixels(frame).shape)
        pixel = kernel_type(frame.dtype)
        if out is not None:
            _check_output(out, frame)
        pixels = frame if self._backend.is_gpu else on_host(frame)
        unconverted = pixels is frame and pixel == frame.dtype
        if not unconverted:
            pixels = pixels.astype(pixel, copy=False)
        target = out.reshape(shape) if unconverted and out is not None else None
        self._last_job, result = self._engine.submit_into(pixels.reshape(shape), settings, target, found)
        if unconverted and self._engine.can_repeat:
            self._checked_type = type(frame)
            self._checked_request = request
        result = result.reshape(frame.shape)
        if out is None:
            out = result if unconverted else _empty_like(frame)
        return _Started(self._last_job, out if unconverted else result, out)


def _empty_like(frame: Array) -> Array:
    return backend_of(frame).xp.ndarray(frame.shape, frame.dtype)


def _check_output(out: Array, frame: Array) -> None:
    same_kind = is_device_array(out) if is_device_array(frame) else isinstance(out, np.ndarray)
    if not (same_kind and out.shape == frame.shape and out.dtype == frame.dtype and out.flags.c_contiguous):
        raise InputError("out must be a contiguous array of the frame's shape, type and kind")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise InputError("out is read-only")


def _finish(started: _Started) -> Array:
    """Wait for a result on the host, and convert it to the frame's type and kind."""
    job, result, out = started
    if isinstance(result, np.ndarray):
        job.wait()
    if result is not out:
        if out.dtype.kind != "f" and result.dtype.kind == "f":
            result = result.round()
        if is_device_array(out) and isinstance(result, np.ndarray):
            result = CUDA.asarray(result.astype(out.dtype))
        out[...] = result
    return out


@explains_full_gpu
def despeckle(
    image: ArrayLike,
    *,
    preset: str | SpeckleSettings = DEFAULT_PRESET,
    channel_axis: int | None = None,
    backend: str = "auto",
    **settings: Any,
) -> Array:
    """Take the speckle out of a frame, or out of each frame of a stack.

    Parameters
    ----------
    image : NumPy or CuPy array
        Integers or floats. Apart from `channel_axis`, the last two axes are rows and columns, and any
        before them count frames. They share one scan region, and the last such axis is time. NaN and
        infinite values may lie outside the mask, and stay as they are. So do a masked array's masked pixels.
    preset : str or SpeckleSettings
        "natural", "clean", "light", "balanced", "strong", "flat" or "classic"; or settings, as from
        `load_settings`.
    channel_axis : int, optional
        The axis of a colour image that holds RGB or RGBA. Luma is filtered; colour and alpha are kept.
    backend : str
        "auto" takes the faster device for the frame's size; or "cpu" or "cuda". Asking for "cuda" without
        a working GPU raises `BackendError`.
    **settings
        Changes to the preset; see `SpeckleSettings`. Unless `value_range` is given, uint8 spans 0 to 255,
        and any other type what the whole of `image` spans. `mask` is "auto", "off", an `Outline`,
        or an array that is True at the pixels to filter.

    Returns
    -------
    array
        A new array of the same shape, type and kind. Values are not rescaled.

    Examples
    --------
    >>> import numpy as np
    >>> noisy = np.random.default_rng(0).normal(100, 10, (64, 64)).astype(np.uint8)
    >>> bool(despeckle(noisy, preset="classic").std() < noisy.std() / 4)
    True
    """
    chosen = SpeckleSettings.from_preset(preset, **settings)
    if (masked := masked_entries(image)) is not None:
        return _despeckle_masked(np.ma.asarray(image), masked, chosen, channel_axis, backend)
    image = as_pixels(image)
    frames = _channels_last(image, channel_axis)
    rows, columns, _ = frame_shape(frames.shape[-3:])
    if image.size == 0:
        raise InputError(f"the stack has no frames: its shape is {image.shape}")
    device = get_backend(backend, prefer_gpu=cuda_has_started() or image.size >= _WORTH_STARTING_CUDA)
    value_range = _value_range(frames, chosen)
    if is_raw_rf(frames, value_range):
        warnings.warn(LOOKS_RAW, stacklevel=2)
    found = None
    places = list(np.ndindex(frames.shape[:-3])) if frames.ndim > 3 else [()]
    if chosen.needs_analysis:
        compile_filter_ahead(device, frames.shape[-3:], image.dtype, chosen)
        some = (frames[places[index]] for index in analysed_indices(len(places), frames.shape[-3:]))
        if image.dtype.kind == "f":
            some = (blackened(frame, value_range[0]) for frame in some)
        found = analyse_tissue([levels_of(on_host(frame), value_range) for frame in some], chosen.mask)
    if image.dtype != np.uint8:
        chosen = chosen.changed(value_range=value_range)

    with _despeckler_on(device, keep=rows * columns <= _MOST_KEPT_PIXELS) as despeckler:
        if frames.ndim == 3 and channel_axis in (None, -1):
            despeckler.forget_frames()
            return _finish(despeckler._start(image, None, chosen, found))

        def in_order() -> Iterator[Array]:
            for place in places:
                if place[-1:] in ((), (0,)):
                    despeckler.forget_frames()
                yield frames[place]

        out = _empty_like(image)
        results = out[..., None] if channel_axis is None else np.moveaxis(out, channel_axis, -1)
        for place, result in zip(places, despeckler._stream(in_order(), chosen, found), strict=True):
            results[place] = result
        return out


@contextlib.contextmanager
def _despeckler_on(backend: Backend, *, keep: bool) -> Iterator[Despeckler]:
    """Reuse the last call's despeckler, because setting one up takes far longer than a frame does."""
    device = backend.device_number()
    despeckler = _idle.pop(device, None) or Despeckler(backend=backend.name)
    yield despeckler
    if keep:
        despeckler._last_job = None  # On the CPU it holds the caller's arrays.
        _idle[device] = despeckler


def _despeckle_masked(
    image: np.ma.MaskedArray,
    masked: np.ndarray,
    settings: SpeckleSettings,
    channel_axis: int | None,
    backend: str,
) -> np.ma.MaskedArray:
    settings = without_masked_pixels(settings, _channels_last(masked, channel_axis))
    filled = image.filled(image.min() if image.count() else 0)  # What is masked must not set the range.
    result = despeckle(filled, preset=settings, channel_axis=channel_axis, backend=backend)
    return np.ma.array(np.where(masked, image.data, result), mask=masked.copy(), fill_value=image.fill_value)


def _value_range(frames: Array, settings: SpeckleSettings) -> tuple[float, float]:
    if settings.value_range or frames.dtype == np.uint8:
        return settings.value_range or (0.0, 255.0)
    ends, _ = known_range(frames[..., :3])
    for notice in outlier_notices(frames[(0,) * (frames.ndim - 3)], ends):
        warnings.warn(notice, stacklevel=4)
    return range_spanning(*ends)


def _channels_last(image: Array, channel_axis: int | None) -> Array:
    if image.ndim < (2 if channel_axis is None else 3):
        colour = "" if channel_axis is None else " besides its channels"
        raise InputError(f"the image needs rows and columns{colour}, but its shape is {image.shape}")
    if channel_axis is None:
        if image.ndim > 2 and image.shape[-1] in (3, 4) and min(image.shape[-3:-1]) >= 32:
            message = f"treating {image.shape} as a stack of narrow frames; for colour, pass channel_axis=-1"
            warnings.warn(message, stacklevel=3)
        return image[..., None]
    if not isinstance(channel_axis, int | np.integer) or not -image.ndim <= channel_axis < image.ndim:
        raise InputError(f"channel_axis {channel_axis!r} is not an axis of an image of shape {image.shape}")
    if image.shape[channel_axis] not in (1, 3, 4):
        raise InputError(f"a colour image has 3 or 4 channels, not {image.shape[channel_axis]}")
    return np.moveaxis(image, channel_axis, -1)
