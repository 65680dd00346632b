"""From lines to a B-mode picture, on the CPU. See `echolume.contract.scanlines`."""

import functools
import math

import numpy as np
from numba import prange
from scipy import fft

from echolume.contract.scanlines import REACH, Greys, Sampling, analytic_taps
from echolume.cpu.compile import kernel, read_only, thread_count, threaded_kernel

_LINES_AT_ONCE = 64  # Their spectra stay in the cache.
_FAINTEST = np.float32(1e-37)


@functools.lru_cache(maxsize=4)
def _response(length: int) -> np.ndarray:
    return fft.fft(analytic_taps(), length).astype(np.complex64)


def rf_envelope(lines: np.ndarray) -> np.ndarray:
    samples = lines.shape[1]
    length = fft.next_fast_len(samples + 2 * REACH, real=True)
    margins = ((0, 0), (REACH, length - samples - REACH))
    envelope = np.empty(lines.shape, np.float32)
    for first in range(0, len(lines), _LINES_AT_ONCE):
        some = slice(first, first + _LINES_AT_ONCE)
        padded = np.pad(lines[some], margins, "reflect")
        padded[~np.isfinite(padded)] = 0
        spectra = fft.fft(padded, workers=thread_count())
        spectra *= _response(length)
        analytic = fft.ifft(spectra, overwrite_x=True, workers=thread_count())
        np.abs(analytic[:, 2 * REACH : 2 * REACH + samples], out=envelope[some])
    return envelope


def scan_convert(envelope: np.ndarray, sampling: Sampling, greys: Greys) -> np.ndarray:
    along = np.empty((len(envelope), len(sampling.widths)), np.float32)
    cells = np.empty_like(along)
    picture = np.empty(sampling.places.shape[:2], np.uint8)
    _average_along(read_only(envelope), sampling.stride, sampling.length, along)
    _compress(along, sampling.widths, greys.logarithmic, greys.factors, greys.offsets, cells)
    _sample(cells, sampling.places, picture)
    return picture


@kernel(inner=True, inline=True)
def _mean(values: np.ndarray, centre: float, width: float) -> float:
    """Average over a window. Each value covers half a step to either side of its index."""
    start = max(centre + 0.5 - width / 2, 0.0)
    stop = min(centre + 0.5 + width / 2, float(len(values)))
    total = 0.0
    for index in range(int(start), math.ceil(stop)):
        if math.isfinite(values[index]):
            total += values[index] * (min(stop, index + 1.0) - max(start, float(index)))
    return total / (stop - start)


@threaded_kernel
def _average_along(envelope: np.ndarray, stride: float, length: float, out: np.ndarray) -> None:
    last = envelope.shape[1] - 1.0
    for line in prange(len(out)):
        samples = envelope[line]
        for depth in range(out.shape[1]):
            out[line, depth] = _mean(samples, min(depth * stride, last), length)


@threaded_kernel
def _compress(
    along: np.ndarray,
    widths: np.ndarray,
    logarithmic: bool,
    factors: np.ndarray,
    offsets: np.ndarray,
    cells: np.ndarray,
) -> None:
    for line in prange(len(cells)):
        for depth in range(cells.shape[1]):
            level = along[line, depth]
            if widths[depth] > 1:
                level = np.float32(_mean(along[:, depth], float(line), widths[depth]))
            if logarithmic:
                level = np.log(max(level, _FAINTEST))
            cells[line, depth] = min(max(level * factors[depth] + offsets[depth], 0), 255)


@threaded_kernel
def _sample(cells: np.ndarray, places: np.ndarray, picture: np.ndarray) -> None:
    last_line = cells.shape[0] - 1
    last_depth = cells.shape[1] - 1
    for row in prange(len(picture)):
        for column in range(picture.shape[1]):
            across = places[row, column, 0]
            down = places[row, column, 1]
            if across < 0:
                picture[row, column] = 0
                continue
            line = int(across)
            depth = int(down)
            beside = min(line + 1, last_line)
            below = min(depth + 1, last_depth)
            share = down - np.float32(depth)
            left = cells[line, depth] + share * (cells[line, below] - cells[line, depth])
            right = cells[beside, depth] + share * (cells[beside, below] - cells[beside, depth])
            picture[row, column] = int(left + (across - np.float32(line)) * (right - left) + np.float32(0.5))
