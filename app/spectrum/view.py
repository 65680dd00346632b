"""How the spectrum is looked at: the axes' kinds, the part in sight and the curves on show."""

from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QFont, QPen

from echolume.app.spectrum.session import Session
from echolume.app.widgets.plot_axes import style_axes
from echolume.spectrum.energy_axis import EnergyAxis

CURVES = {
    "measured": "The counts in each channel",
    "unfolded": "The lines with the detector's blur taken out, standing on the continuum",
    "continuum": "The smooth part under the lines, with the background if there is one",
    "refolded": "The lines blurred again, on the continuum. It should follow the measured counts",
    "background": "The background spectrum, as scaled",
}


class Look(NamedTuple):
    ground: str
    rule: str
    text: str
    strong: str
    measured: str
    unfolded: str
    continuum: str
    refolded: str
    background: str

    def pen(self, name: str, *, dashed: bool = False) -> QPen:
        """One pixel wide: Qt draws wider ones many times more slowly."""
        return pg.mkPen(getattr(self, name), style=Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)

    def style_axes(self, plot: Any, font: QFont) -> None:
        style_axes(plot, font, self.rule, self.text)


SCREEN = Look(
    "#000000", "#3a434e", "#8793a0", "#dde3ea", "#77828f", "#e6b45a", "#72c98a", "#5cd0ff", "#b48ee6"
)
PAPER = Look(
    "#ffffff", "#9aa5b1", "#3a434e", "#000000", "#8793a0", "#d17d00", "#1e8a43", "#0a62c9", "#8a4fd1"
)


ZOOM_STEP = 1.5
_FEWEST_CHANNELS = 8
_WIDTHS_AROUND_A_PEAK = 4


class View(QObject):
    """`span` is in channels, so that it stays on the same peaks when the calibration changes."""

    restyled = Signal()
    moved = Signal()

    def __init__(self, parent: QObject, session: Session) -> None:
        super().__init__(parent)
        self.logarithmic, self.wants_energy, self.labelled = True, True, True
        self.curves = set(CURVES)
        self.original_key_held = False  # Only the measured counts are drawn.
        self.span = (0.0, 1.0)
        self.axis: EnergyAxis | None = None  # Of the plot, which is in channels without it.
        self._session = session
        session.requested.connect(self._take_axis)

    def x(self, channel: Any) -> Any:
        return self.axis.energy(channel) if self.axis else channel

    def channel(self, x: Any) -> Any:
        return self.axis.channel(x) if self.axis else x

    def restyle(self, **changes: Any) -> None:
        vars(self).update(changes)
        self._take_axis()
        self.restyled.emit()

    def show_curve(self, name: str, shown: bool) -> None:
        self.restyle(curves=self.curves | {name} if shown else self.curves - {name})

    def show_span(self, low: float, high: float) -> None:
        if self._session.request:
            size = len(self._session.request.spectrum.counts)
            width = min(max(high - low, _FEWEST_CHANNELS), size)
            low = min(max((low + high - width) / 2, -0.5), size - 0.5 - width)
            self.span = (float(low), float(low + width))
            self.moved.emit()

    def fit(self) -> None:
        """All the channels that hold counts."""
        if self._session.request:
            first, last = np.flatnonzero(self._session.request.spectrum.counts)[[0, -1]]
            margin = 0.5 + 0.01 * (last - first)
            self.show_span(first - margin, last + margin)

    def zoom(self, factor: float, about: float | None = None) -> None:
        """About a channel; or else the selected peak if it is in sight, or the middle."""
        (low, high), index = self.span, self._session.selected
        if about is None:
            about = -1 if index is None else self._session.findings[index].peak.position
            about = about if low <= about <= high else (low + high) / 2
        factor = min(factor, (high - low) / _FEWEST_CHANNELS)
        self.show_span(about - (about - low) / factor, about + (high - about) / factor)

    def pan(self, share: float) -> None:
        low, high = self.span
        self.show_span(low + share * (high - low), high + share * (high - low))

    def zoom_to_peak(self) -> None:
        if (index := self._session.selected) is not None:
            peak = self._session.findings[index].peak
            reach = max(_WIDTHS_AROUND_A_PEAK * peak.fwhm, 2 * _FEWEST_CHANNELS)
            self.show_span(peak.position - reach, peak.position + reach)

    def reveal_peak(self) -> None:
        if (index := self._session.selected) is not None:
            (low, high), position = self.span, self._session.findings[index].peak.position
            if not low <= position <= high:
                self.show_span(position - (high - low) / 2, position + (high - low) / 2)

    def _take_axis(self) -> None:
        request = self._session.request
        self.axis = request.axis if request and self.wants_energy else None
