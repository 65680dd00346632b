"""From lines to a B-mode picture, on the CPU. See `echolume.contract.scanlines`."""

import functools
import math

import numpy as np
from scipy import fft

from echolume.contract.scanlines import REACH, Greys, Sampling, analytic_taps
from echolume.cpu.compile import kernel, read_only, thread_count, threaded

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
    cells = np.empty((len(envelope), len(sampling.widths)), np.float32)
    picture = np.empty(sampling.places.shape[:2], np.uint8)
    _average_along(len(cells), read_only(envelope), sampling.stride, sampling.length, cells)
    if sampling.widths.max() > 1:
        _average_across(cells, sampling.widths)
    if greys.logarithmic:
        np.log(np.maximum(cells, _FAINTEST, out=cells), out=cells)
    cells *= greys.factors
    cells += greys.offsets
    _sample(len(picture), cells.clip(0, 255, out=cells), sampling.places, picture)
    return picture


@kernel(inner=True, inline=True)
def _accumulate(values: np.ndarray, sums: np.ndarray) -> None:
    """Fill `sums`, which is two longer, with the total before each value and after the last."""
    total = 0.0
    for index in range(len(values)):
        sums[index] = total
        total += values[index] if math.isfinite(values[index]) else 0.0
    sums[len(values)] = total
    sums[len(values) + 1] = total


@kernel(inner=True, inline=True)
def _sum_before(sums: np.ndarray, place: float) -> float:
    index = np.uint32(place)
    return sums[index] + (place - index) * (sums[index + np.uint32(1)] - sums[index])


@kernel(inner=True, inline=True)
def _mean(sums: np.ndarray, centre: float, width: float) -> float:
    """Average over a window. Each value covers half a step to either side of its index."""
    start = max(centre + 0.5 - width / 2, 0.0)
    stop = min(centre + 0.5 + width / 2, len(sums) - 2.0)
    return (_sum_before(sums, stop) - _sum_before(sums, start)) / (stop - start)


@threaded
@kernel()
def _average_along(line: int, envelope: np.ndarray, stride: float, length: float, cells: np.ndarray) -> None:
    samples = envelope.shape[1]
    sums = np.empty(samples + 2)
    _accumulate(envelope[line], sums)
    for depth in range(cells.shape[1]):
        cells[line, depth] = _mean(sums, min(depth * stride, samples - 1.0), length)


@kernel()
def _average_across(cells: np.ndarray, widths: np.ndarray) -> None:
    sums = np.empty(len(cells) + 2)
    for depth in range(cells.shape[1]):
        if widths[depth] > 1:
            _accumulate(cells[:, depth], sums)
            for line in range(len(cells)):
                cells[line, depth] = _mean(sums, float(line), widths[depth])


@threaded
@kernel(inner=True)
def _sample(row: int, cells: np.ndarray, places: np.ndarray, picture: np.ndarray) -> None:
    last_line = cells.shape[0] - 1
    last_depth = cells.shape[1] - 1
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
