"""Keeping a back end's filter in step with the frames and settings that reach it."""

import math
from typing import Any

import numpy as np

from echolume.backends import backend_module
from echolume.speckle.frames import data_range
from echolume.speckle.settings import SpeckleSettings

ValueRange = tuple[float, float]


class Engine:
    """Rebuilds buffers when the frames' shape or type changes, and nothing for a frame like the last."""

    def __init__(self, backend: str) -> None:
        self._backend = backend
        self._filter: Any = None
        self._built_for: tuple[Any, ...] = ()
        self._configured_for: tuple[Any, ...] = ()
        self._ranges: dict[np.dtype, ValueRange] = {np.dtype(np.uint8): (0.0, 255.0)}

    def submit(
        self, pixels: Any, settings: SpeckleSettings, out: Any = None, *, timed: bool = False
    ) -> tuple[Any, ValueRange]:
        """Queue (rows, columns, channels) pixels of a kernel type. Return the job and its value range."""
        value_range = self._value_range(pixels, settings)
        wanted = (pixels.shape, pixels.dtype, settings, value_range)
        if wanted != self._configured_for:
            self._configured_for = ()
            self._configure(*wanted)
            self._configured_for = wanted
        return self._filter.submit(pixels, out, timed=timed), value_range

    def _value_range(self, pixels: Any, settings: SpeckleSettings) -> ValueRange:
        """One range serves a whole stream, or the picture would flicker."""
        known = settings.value_range or self._ranges.get(pixels.dtype)
        if known and pixels.dtype.kind != "f":
            return known
        low, high = data_range(pixels[..., :3])  # For floats, this is also the check for NaN.
        if known:
            return known
        if low == high:  # A blank frame says nothing about those to come.
            return min(low, 0.0), max(high, 1.0)
        self._ranges[pixels.dtype] = (low, high)
        return low, high

    def _configure(
        self, shape: tuple[int, ...], pixel: np.dtype, settings: SpeckleSettings, value_range: ValueRange
    ) -> None:
        black, white = lowest, highest = value_range
        real = settings.arithmetic_for(pixel)
        if not 1e-30 < white - black < 1e30:  # Its scale would overflow a single.
            real = np.dtype(np.float64)
        if (shape, pixel, real) != self._built_for:
            self._filter, self._built_for = None, ()  # Free the old buffers first.
            self._filter = backend_module(self._backend, "speckle").FrameFilter(shape, pixel, real)
            self._built_for = (shape, pixel, real)
        if pixel.kind != "f":
            limits = np.iinfo(pixel)
            lowest, highest = max(math.ceil(black), limits.min), min(math.floor(white), limits.max)
        scale = 255 / (white - black)
        self._filter.configure(
            iterations=settings.iterations,
            step=settings.step,
            weights=settings.window_weights(),
            diffusivity=settings.diffusivity,
            threshold=settings.threshold,
            levels=(black, scale, (1 - settings.blend) / scale, lowest, highest),
        )
