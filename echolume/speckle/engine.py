"""Keeping a back end's filter configured for the frames and settings that reach it."""

import warnings
from typing import NamedTuple

import numpy as np

from echolume.array_types import Array
from echolume.backends import Backend
from echolume.contract.speckle import FrameFilter, FrameJob
from echolume.formats.clip import range_spanning
from echolume.formats.missing_values import is_missing, outlier_notices
from echolume.speckle.first_use import compile_filter_ahead
from echolume.speckle.inputs import blackened, check_outside_mask, known_range
from echolume.speckle.plan import plan_filter
from echolume.speckle.settings import SpeckleSettings
from echolume.tissue.analysis import TissueAnalysis
from echolume.tissue.stream_analysis import StreamAnalyser

ValueRange = tuple[float, float]
REMEMBERED_FRAMES = 3
_MAP_BYTES, _STEERED_PLANES = 130, 13  # For each pixel, on the CPU.


class _Prepared(NamedTuple):
    filter: FrameFilter
    pixels: Array  # With any gaps made black.
    value_range: ValueRange
    gaps: Array | None  # True at the pixels that lack a value, if there are any.


class Engine:
    """Rebuilds buffers when the frames' shape or type changes, and nothing for a frame like the last."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.can_repeat = False  # Whether a frame like the last can be filtered without checking its values.
        self._filter: FrameFilter | None = None
        self._analyser: StreamAnalyser | None = None
        self._ranges: dict[np.dtype, ValueRange] = {np.dtype(np.uint8): (0.0, 255.0)}
        # Cache keys, which are only ever compared.
        self._built_for: object = None
        self._configured_for: object = None
        self._steered_for: object = None
        self._analyser_for: object = None

    def submit(
        self,
        pixels: Array,
        settings: SpeckleSettings,
        *,
        analysis: TissueAnalysis | None = None,
        timed: bool = False,
    ) -> tuple[FrameJob, ValueRange]:
        """Queue (rows, columns, channels) pixels of a kernel type. Return the job and its value range.

        Without an `analysis` of their clip, the frames are analysed as a stream.
        """
        prepared = self._prepare(pixels, settings, analysis)
        return prepared.filter.submit(prepared.pixels, timed=timed), prepared.value_range

    def submit_into(
        self, pixels: Array, settings: SpeckleSettings, out: Array | None, analysis: TissueAnalysis | None
    ) -> tuple[FrameJob, Array]:
        """Like `submit`, but return the job and the array that gets its result: `out`, or a new one."""
        prepared = self._prepare(pixels, settings, analysis)
        if prepared.gaps is None:
            return prepared.filter.submit_into(pixels, out)
        kept = pixels[prepared.gaps]  # `out` may be `pixels`.
        job, result = prepared.filter.submit_into(prepared.pixels, out)
        job.wait()
        result[prepared.gaps] = kept
        return job, result

    def repeat(self, pixels: Array) -> tuple[FrameJob, Array]:
        """Repeat the last `submit_into` on other pixels, if `can_repeat`. They may lack the channel axis."""
        assert self._filter
        return self._filter.submit_into(pixels)

    def forget_frames(self) -> None:
        """Keep the frames so far from persisting into the next."""
        if self._filter is not None:
            self._filter.forget_frames()

    def _prepare(
        self, pixels: Array, settings: SpeckleSettings, analysis: TissueAnalysis | None
    ) -> _Prepared:
        value_range, has_gaps = self._value_range(pixels, settings)
        gaps = None
        if has_gaps:
            gaps = is_missing(pixels[..., :3]).any(axis=-1)
            pixels = blackened(pixels, value_range[0])
        is_stream = analysis is None and settings.needs_analysis
        has_range = bool(settings.value_range) or pixels.dtype in self._ranges
        self.can_repeat = has_range and not is_stream and pixels.dtype.kind != "f"
        if is_stream:
            analysis = self._analyse_stream(pixels, value_range, settings)
        if gaps is not None:
            check_outside_mask(gaps, settings, analysis)
        key = (pixels.shape, pixels.dtype, settings, value_range, analysis)
        if self._filter is None or key != self._configured_for:
            self._configured_for = None
            self._filter = self._filter_for(pixels.shape, pixels.dtype, settings, value_range)
            self._filter.configure(plan_filter(settings, analysis, pixels.shape, pixels.dtype, value_range))
            self._configured_for = key
        return _Prepared(self._filter, pixels, value_range, gaps)

    def _analyse_stream(
        self, pixels: Array, value_range: ValueRange, settings: SpeckleSettings
    ) -> TissueAnalysis:
        key = (pixels.shape, pixels.dtype, value_range, settings.mask)
        if self._analyser is None or key != self._analyser_for:
            compile_filter_ahead(self._backend, pixels.shape, pixels.dtype, settings)
            self._analyser = StreamAnalyser(value_range, settings.mask)
            self._analyser_for = key
        return self._analyser.analysis_for(pixels)

    def _value_range(self, pixels: Array, settings: SpeckleSettings) -> tuple[ValueRange, bool]:
        """Return the range, and whether values are missing. A stream keeps one range, or it would flicker."""
        known = settings.value_range or self._ranges.get(pixels.dtype)
        if known and pixels.dtype.kind != "f":
            return known, False
        (low, high), has_gaps = known_range(pixels[..., :3])
        if known:
            return known, has_gaps
        if low < high:  # A blank frame says nothing about those to come.
            self._ranges[pixels.dtype] = (low, high)
            for notice in outlier_notices(pixels, (low, high)):
                warnings.warn(notice, stacklevel=6)
        return range_spanning(low, high), has_gaps

    def _filter_for(
        self, shape: tuple[int, int, int], pixel: np.dtype, settings: SpeckleSettings, value_range: ValueRange
    ) -> FrameFilter:
        """Return the present filter, or a new one if the frames or the arithmetic have changed."""
        black, white = value_range
        real = settings.arithmetic_for(pixel)
        if not 1e-30 < white - black < 1e30:  # Its scale would overflow a single.
            real = np.dtype(np.float64)
        key = (shape, pixel, real)
        if self._filter is None or key != self._built_for:
            self._filter = None  # Free the old buffers first.
            self._filter = self._backend.speckle().FrameFilter(shape, pixel, real)
            self._built_for = key
        steered = settings.method == "steered"
        if (
            steered and key != self._steered_for and not self._backend.is_gpu
        ):  # A GPU's allocation just fails.
            needed = shape[0] * shape[1] * (_MAP_BYTES + _STEERED_PLANES * real.itemsize)
            self._backend.check_fits(
                needed, f"a frame of {shape[1]} × {shape[0]} pixels with the steered method"
            )
        self._steered_for = key if steered else None
        return self._filter
