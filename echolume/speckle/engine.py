"""Keeping a back end's filter in step with the frames and settings that reach it."""

import warnings
from typing import Any

import numpy as np

from echolume.backends import backend_module
from echolume.formats.clip import range_spanning
from echolume.formats.memory import check_fits
from echolume.formats.missing_values import is_missing, outlier_notices
from echolume.speckle import plan
from echolume.speckle.gaps import blackened, check_outside_mask, known_range
from echolume.speckle.settings import SpeckleSettings
from echolume.tissue.analysis import TissueAnalysis
from echolume.tissue.stream_analysis import StreamAnalyser

ValueRange = tuple[float, float]
REMEMBERED_FRAMES = 3
_MAP_BYTES, _STEERED_PLANES = 130, 13  # For each pixel, on the CPU.


class Engine:
    """Rebuilds buffers when the frames' shape or type changes, and nothing for a frame like the last."""

    def __init__(self, backend: str) -> None:
        self._backend = backend
        self.settled = False  # Whether the next frame can be filtered without a look at its values.
        self._filter: Any = None
        self._built_for: tuple[Any, ...] = ()
        self._configured_for: tuple[Any, ...] = ()
        self._steered_for: tuple[Any, ...] = ()
        self._analyser: StreamAnalyser | None = None
        self._watching: tuple[Any, ...] = ()
        self._ranges: dict[np.dtype, ValueRange] = {np.dtype(np.uint8): (0.0, 255.0)}

    def submit(
        self,
        pixels: Any,
        settings: SpeckleSettings,
        *,
        analysis: TissueAnalysis | None = None,
        timed: bool = False,
    ) -> tuple[Any, ValueRange]:
        """Queue (rows, columns, channels) pixels of a kernel type. Return the job and its value range.

        Without a `analysis` of their clip, the frames are watched as a stream.
        """
        pixels, value_range, _ = self._prepare(pixels, settings, analysis)
        return self._filter.submit(pixels, timed=timed), value_range

    def deliver(
        self, pixels: Any, settings: SpeckleSettings, out: Any, analysis: TissueAnalysis | None
    ) -> tuple[Any, Any]:
        """Like `submit`, but return the job and the array that gets its result: `out`, or a new one."""
        filled, _, gaps = self._prepare(pixels, settings, analysis)
        if gaps is None:
            return self._filter.deliver(pixels, out)
        kept = pixels[gaps]  # `out` may be `pixels`.
        job, result = self._filter.deliver(filled, out)
        job.wait()
        result[gaps] = kept
        return job, result

    def deliver_another(self, pixels: Any) -> tuple[Any, Any]:
        """While `settled`, `deliver` for a frame and settings like the last. It may lack its channel axis."""
        return self._filter.deliver(pixels)

    def forget_frames(self) -> None:
        """Keep the frames so far from persisting into the next."""
        if self._filter is not None:
            self._filter.forget_frames()

    def _prepare(
        self, pixels: Any, settings: SpeckleSettings, analysis: TissueAnalysis | None
    ) -> tuple[Any, ValueRange, Any]:
        """The pixels to filter, their value range, and those that lack a value if there are any."""
        value_range, has_gaps = self._value_range(pixels, settings)
        gaps = None
        if has_gaps:
            gaps = is_missing(pixels[..., :3]).any(axis=-1)
            pixels = blackened(pixels, value_range[0])
        watched = analysis is None and settings.needs_survey
        ranged = bool(settings.value_range) or pixels.dtype in self._ranges
        self.settled = ranged and not watched and pixels.dtype.kind != "f"
        if watched:
            analysis = self._watched(pixels, value_range, settings)
        if has_gaps:
            check_outside_mask(gaps, settings, analysis)
        wanted = (pixels.shape, pixels.dtype, settings, value_range, analysis)
        if wanted != self._configured_for:
            self._configured_for = ()
            self._configure(*wanted)
            self._configured_for = wanted
        return pixels, value_range, gaps

    def _watched(self, pixels: Any, value_range: ValueRange, settings: SpeckleSettings) -> TissueAnalysis:
        watching = (pixels.shape, pixels.dtype, value_range, settings.mask)
        if self._analyser is None or watching != self._watching:
            self._analyser, self._watching = StreamAnalyser(value_range, settings.mask), watching
        return self._analyser.analysis_for(pixels)

    def _value_range(self, pixels: Any, settings: SpeckleSettings) -> tuple[ValueRange, bool]:
        """One range serves a whole stream, or the picture would flicker. Also tell if values are missing."""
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

    def _configure(
        self,
        shape: tuple[int, ...],
        pixel: np.dtype,
        settings: SpeckleSettings,
        value_range: ValueRange,
        analysis: TissueAnalysis | None,
    ) -> None:
        black, white = value_range
        real = settings.arithmetic_for(pixel)
        if not 1e-30 < white - black < 1e30:  # Its scale would overflow a single.
            real = np.dtype(np.float64)
        if (shape, pixel, real) != self._built_for:
            self._filter, self._built_for = None, ()  # Free the old buffers first.
            self._filter = backend_module(self._backend, "speckle").FrameFilter(shape, pixel, real)
            self._built_for = (shape, pixel, real)
        steered_for = self._built_for if settings.method == "steered" else ()
        if self._backend == "cpu" and steered_for not in ((), self._steered_for):
            needed = shape[0] * shape[1] * (_MAP_BYTES + _STEERED_PLANES * real.itemsize)
            check_fits(needed, f"a frame of {shape[1]} × {shape[0]} pixels with the steered method")
        self._steered_for = steered_for
        levels = plan.pixel_levels(settings, pixel, value_range)
        self._filter.configure(
            levels=levels,
            diffusion=plan.diffusion_plan(settings, analysis),
            steering=plan.steering_plan(settings, analysis, shape),
            mask=plan.mask_plan(settings, analysis),
            nulls=plan.nulls_plan(settings, analysis, levels),
            sharpening=plan.sharpening_plan(settings, analysis),
            persistence=plan.persistence_plan(settings, analysis),
        )
