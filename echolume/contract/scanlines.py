"""The kernels that turn lines into a B-mode picture.

The envelope is averaged over a pixel's size into cells, which have the lines' layout but fewer depths. Each
cell is compressed to a grey, and the picture is sampled from the cells.
"""

import functools
from typing import NamedTuple, Protocol

import numpy as np

from echolume.array_types import Array

REACH = 256  # Of the filter that gives the analytic signal, in samples to either side.
_KAISER_BETA = 8.0


class Sampling(NamedTuple):
    """Where the cells and the pixels lie. The arrays are float32, on the device."""

    stride: float  # Samples from one depth of cells to the next. The first lies on sample 0.
    length: float  # The samples that a cell averages; at least 1.
    widths: Array  # At each depth, the lines that a cell averages; at least 1.
    places: Array  # (rows, columns, 2): each pixel's line and depth among the cells, or -1 outside the scan.


class Greys(NamedTuple):
    """A cell's grey is its mean, or the natural logarithm of that, times `factors` plus `offsets`.

    Those hold a value for each depth. Greys are clipped to lie from 0 to 255.
    """

    logarithmic: bool
    factors: Array
    offsets: Array


@functools.cache
def analytic_taps() -> np.ndarray:
    """Return the filter whose output is a real line's analytic signal, without its constant part.

    It is short, so that neither a transmit spike nor an offset reaches far along the line. It passes all
    from 0.006 to 0.494 cycles a sample.
    """
    lags = np.arange(-REACH, REACH + 1)
    window = np.kaiser(len(lags), _KAISER_BETA)
    hilbert = np.zeros(len(lags))
    odd = lags % 2 == 1
    hilbert[odd] = 2 / (np.pi * lags[odd])
    return (lags == 0) - window / window.sum() + 1j * window * hilbert


class ScanlineKernels(Protocol):
    """Lines are contiguous (lines, samples) arrays. A sample that is not finite counts as 0."""

    def rf_envelope(self, lines: Array) -> Array:
        """Return the modulus of float32 lines filtered by `analytic_taps`. They are mirrored at the ends."""

    def scan_convert(self, envelope: Array, sampling: Sampling, greys: Greys) -> Array:
        """Return the uint8 picture of a float32 envelope. It is black outside the scan."""
