"""From lines to a B-mode picture, on the GPU's current stream. See `echolume.contract.scanlines`."""

import functools

import cupy
import numpy as np

from echolume.contract.scanlines import REACH, Greys, Sampling, analytic_taps
from echolume.gpu.launch import PIXEL_BLOCK, grid_over, load_kernel

_ENVELOPE_THREADS = 256  # As in the kernel.

_kernel = functools.partial(load_kernel, "scanlines", REAL=np.dtype(np.float32))


@cupy.memoize(for_each_device=True)
def _taps() -> cupy.ndarray:
    taps = cupy.asarray(analytic_taps()[REACH:].astype(np.complex64))
    cupy.cuda.get_current_stream().synchronize()  # Other streams read them too.
    return taps


def rf_envelope(lines: cupy.ndarray) -> cupy.ndarray:
    count, samples = lines.shape
    envelope = cupy.empty_like(lines)
    grid = grid_over(samples, count, (_ENVELOPE_THREADS, 1))
    _kernel("rf_envelope")(grid, (_ENVELOPE_THREADS,), (lines, np.int32(samples), _taps(), envelope))
    return envelope


def scan_convert(envelope: cupy.ndarray, sampling: Sampling, greys: Greys) -> cupy.ndarray:
    along = cupy.empty((len(envelope), len(sampling.widths)), np.float32)
    cells = cupy.empty_like(along)
    picture = cupy.empty(sampling.places.shape[:2], np.uint8)
    lines, samples, depths, height, width = map(np.int32, (*envelope.shape, cells.shape[1], *picture.shape))
    over_cells = (grid_over(cells.shape[1], len(cells)), PIXEL_BLOCK)
    over_pixels = (grid_over(picture.shape[1], len(picture)), PIXEL_BLOCK)
    window = (np.float64(sampling.stride), np.float32(sampling.length))
    curve = (np.int32(greys.logarithmic), greys.factors, greys.offsets)
    _kernel("average_along")(*over_cells, (envelope, lines, samples, depths, *window, along))
    _kernel("compress_cells")(*over_cells, (along, lines, depths, sampling.widths, *curve, cells))
    _kernel("sample_cells")(*over_pixels, (cells, lines, depths, sampling.places, width, height, picture))
    return picture
