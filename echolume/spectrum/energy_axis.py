"""Conversions between a response's columns, channels and keV."""

from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from echolume.spectrum.result import Listener, Peak

Values = TypeVar("Values", float, np.ndarray)

_LEAST_PHOTOPEAK = 0.2  # Of a response column's greatest value.


@dataclass(frozen=True, eq=False)
class EnergyAxis:
    """Converts channels and keV, clipping at the ends. Channel i, centred on i, starts at `edges[i]`."""

    edges: np.ndarray

    def energy(self, channel: Values) -> Values:
        return np.interp(channel, self._bounds, self.edges)

    def channel(self, energy: Values) -> Values:
        return np.interp(energy, self.edges, self._bounds)

    def gain(self, channel: Values) -> Values:
        """Return the keV per channel."""
        return np.interp(channel, self._bounds[1:] - 0.5, np.diff(self.edges))

    @property
    def _bounds(self) -> np.ndarray:
        return np.arange(len(self.edges)) - 0.5


@dataclass(frozen=True, eq=False)
class ColumnAxis:
    """The channel of each response column's full-energy peak. `places` is None if columns are channels."""

    places: np.ndarray | None
    channels: int

    @classmethod
    def of(cls, response: np.ndarray | None, channels: int) -> Self:
        if response is None or response.shape[1] == channels or len(response) != channels:
            return cls(None, channels)
        used = np.flatnonzero(response.any(axis=0))
        places = [_last_peak(response[:, column]) for column in used]
        return cls(np.interp(np.arange(response.shape[1]), used, places), channels)

    def spread(self, lines: np.ndarray) -> np.ndarray:
        """Return each column's amount in its nearest channel."""
        if self.places is None:
            return lines
        return np.bincount(np.round(self.places).astype(int), lines, self.channels)

    def in_channels(self, peak: Peak) -> Peak:
        if self.places is None:
            return peak
        steps = np.gradient(self.places) if len(self.places) > 1 else np.ones(1)
        step = abs(float(np.interp(peak.position, np.arange(len(steps)), steps)))
        place = float(np.interp(peak.position, np.arange(len(steps)), self.places))
        return replace(peak, position=place, position_error=peak.position_error * step, fwhm=peak.fwhm * step)

    def wrap(self, progress: Listener) -> Listener:
        """Return a listener that passes the lines on by channel, and not by column."""
        if progress is None:
            return None
        return lambda now: progress(now if now.lines is None else replace(now, lines=self.spread(now.lines)))


def _last_peak(column: np.ndarray) -> float:
    end = top = int(np.flatnonzero(column >= _LEAST_PHOTOPEAK * column.max())[-1])
    while top > 0 and column[top - 1] > column[top]:
        top -= 1
    around = np.arange(max(2 * top - end - 1, 0), min(end + 2, len(column)))
    return float(np.average(around, weights=column[around]))
