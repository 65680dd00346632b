"""Cubic B-splines whose knots lie a fixed number of peak widths apart."""

import numpy as np

from echolume.spectrum.band import Band


class Spline:
    """`size` splines over the channels. Coefficient k is centred on `centres[k]`."""

    def __init__(self, fwhm: np.ndarray, spacing: float) -> None:
        # A spline narrower than a couple of channels would have nothing to hold it.
        along = np.concatenate([[0], np.cumsum(1 / np.maximum(spacing * fwhm, 1.5))])
        intervals = max(round(along[-1]), 1)
        self._along = along * (intervals / along[-1])
        self._edges = np.arange(len(fwhm) + 1) - 0.5
        self.size = intervals + 3
        self.centres = self._channel(np.arange(self.size) - 1)

    def basis(self, channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At each channel, the first of the four splines that cover it, and their values."""
        along = np.interp(channels, self._edges, self._along)
        first = np.minimum(along.astype(np.intp), self.size - 4)
        return first, _cubic((along - first)[:, None] + 1 - np.arange(4))

    def at(self, coefficients: np.ndarray, channels: np.ndarray) -> np.ndarray:
        first, values = self.basis(channels)
        return np.sum(values * coefficients[first[:, None] + np.arange(4)], axis=1)

    def band(self) -> Band:
        rows = len(self._edges) - 1
        along = np.interp(np.arange(rows), self._edges, self._along)
        middles = np.arange(self.size) - 1
        low, high = np.floor(self._channel(middles - 2)), np.ceil(self._channel(middles + 2)) + 1
        return Band(rows, low, high, lambda channels, columns: _cubic(along[channels] - middles[columns]))

    def _channel(self, along: np.ndarray) -> np.ndarray:
        return np.interp(along, self._along, self._edges)


def _cubic(distance: np.ndarray) -> np.ndarray:
    distance = np.abs(distance)
    outer, inner = np.maximum(2 - distance, 0), np.maximum(1 - distance, 0)
    return (outer * outer * outer - 4 * inner * inner * inner) / 6
