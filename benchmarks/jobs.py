"""A job for each method at any size, from host arrays to host arrays, as a function of the back end."""

import functools
from collections.abc import Callable

import numpy as np
from omp_speed import problem
from unfold_speed import FWHM, PLAIN, spectra

from echolume import despeckle, omp, smooth_volume, unfold

Job = Callable[..., object]


def frame_job(pixels: float, preset: str = "classic") -> Job:
    side = round(pixels**0.5)
    frame = np.random.default_rng(0).rayleigh(60, (side, side)).clip(0, 255).astype(np.uint8)
    return functools.partial(despeckle, frame, preset=preset)


def volume_job(voxels: float) -> Job:
    return functools.partial(smooth_volume, np.random.default_rng(0).random((round(voxels ** (1 / 3)),) * 3))


def spectrum_job(channels: int, iterations: int = 500, count: int = 1) -> Job:
    """The lines keep their widths in channels, so the band grows as the channels do."""
    fwhm = np.interp(np.linspace(0, 1, channels), np.linspace(0, 1, len(FWHM)), FWHM)
    return functools.partial(unfold, spectra(count, fwhm), fwhm=fwhm, iterations=iterations, **PLAIN)


def pursuit_job(m: int, n: int, k: int, batch: int) -> Job:
    return functools.partial(omp, *problem(m, n, k, batch), sparsity=k)
