"""How the spectrum is displayed: the colours, the axes, the visible range and the visible curves."""

from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QPen

from echolume.app.spectrum.results import Results
from echolume.app.spectrum.session import Session
from echolume.spectrum.energy_axis import EnergyAxis, Values

CURVES = {
    "measured": "The counts in each channel",
    "unfolded": "The lines with the detector's blur removed, on top of the continuum",
    "continuum": "The smooth part under the lines, with the background if there is one",
    "refolded": "The lines blurred again, on the continuum. It should follow the measured counts",
    "background": "The background spectrum, as scaled",
    "overlay": "The second spectrum, as scaled",
}
_ZOOM_STEP = 1.5
_FEWEST_CHANNELS = 8
_WIDTHS_AROUND_A_PEAK = 4


class Palette(NamedTuple):
    ground: str
    rule: str
    text: str
    strong: str
    measured: str
    unfolded: str
    continuum: str
    refolded: str
    background: str
    overlay: str
    net: str
    feature: str  # The labels of edges, sums and the like.
    region: str
    lines: str  # A nuclide's lines.
    missing: str

    def pen(self, name: str, *, dashed: bool = False) -> QPen:
        """Return a pen one pixel wide. Qt draws wider ones many times more slowly."""
        return pg.mkPen(getattr(self, name), style=Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)


SCREEN = Palette(
    *("#000000", "#3a434e", "#8793a0", "#dde3ea", "#9aa5b1", "#e6b45a", "#72c98a", "#5cd0ff", "#9670cc"),
    *("#f07ab4", "#c3cbd4", "#9fb4d9", "#4fd9c0", "#f2f06a", "#ff6b6b"),
)
PAPER = Palette(
    *("#ffffff", "#9aa5b1", "#3a434e", "#000000", "#59636e", "#d17d00", "#1e8a43", "#0a62c9", "#8a4fd1"),
    *("#d1337f", "#3a434e", "#52658a", "#009a86", "#7a6a00", "#d92626"),
)


def tint(colour: str, alpha: int) -> QColor:
    tinted = QColor(colour)
    tinted.setAlpha(alpha)
    return tinted


class View(QObject):
    """The display options. `span` is in channels, so that a new calibration leaves the same peaks visible."""

    restyled = Signal()
    moved = Signal()

    def __init__(self, parent: QObject, session: Session, results: Results) -> None:
        super().__init__(parent)
        self.log_scale = True
        self.net = False
        self.nuclide = ""  # Its lines are drawn.
        self.in_kev = True
        self.labelled = True
        self.curves = set(CURVES)
        self.original_key_held = False  # Only the measured counts are drawn.
        self.span = (0.0, 1.0)
        self.axis: EnergyAxis | None = None  # Of the plot, which is in channels without it.
        self.session = session
        self.results = results
        session.requested.connect(self._update_axis)

    @property
    def shows_net(self) -> bool:
        return self.net and self.results.net is not None and not self.original_key_held

    @property
    def logarithmic(self) -> bool:
        return self.log_scale and not self.shows_net

    @property
    def second_spectrum(self) -> str:
        """The name and scale of the overlay, or else of the background that the net spectrum is without."""
        overlay = self.results.overlay
        request = self.session.request
        if overlay and self.results.less_overlay:
            return f"{overlay.spectrum.name} × {self.results.less_overlay.scale:.4g}"
        if self.shows_net and self.results.net and request and request.background:
            return f"the background × {self.results.net.scale:.4g}"
        return ""

    def x(self, channel: Values) -> Values:
        return self.axis.energy(channel) if self.axis else channel

    def channel(self, x: Values) -> Values:
        return self.axis.channel(x) if self.axis else x

    def restyle(self, **changes: object) -> None:
        vars(self).update(changes)
        self._update_axis()
        self.restyled.emit()

    def show_curve(self, name: str, shown: bool) -> None:
        self.restyle(curves=self.curves | {name} if shown else self.curves - {name})

    def show_span(self, low: float, high: float) -> None:
        if size := self.session.channel_count:
            width = min(max(high - low, _FEWEST_CHANNELS), size)
            low = min(max((low + high - width) / 2, -0.5), size - 0.5 - width)
            self.span = (float(low), float(low + width))
            self.moved.emit()

    def fit(self) -> None:
        """Show all the channels that hold counts."""
        if self.session.request:
            first, last = np.flatnonzero(self.session.request.spectrum.counts)[[0, -1]]
            margin = 0.5 + 0.01 * (last - first)
            self.show_span(first - margin, last + margin)

    def zoom(self, steps: float, about: float | None = None) -> None:
        """Zoom about a channel, or else about the selected peak if it is visible, or the middle."""
        low, high = self.span
        if about is None:
            peak = self.session.selected_peak
            about = peak.position if peak and low <= peak.position <= high else (low + high) / 2
        factor = min(_ZOOM_STEP**steps, (high - low) / _FEWEST_CHANNELS)
        self.show_span(about - (about - low) / factor, about + (high - about) / factor)

    def pan(self, fraction: float) -> None:
        low, high = self.span
        self.show_span(low + fraction * (high - low), high + fraction * (high - low))

    def zoom_to_peak(self) -> None:
        if peak := self.session.selected_peak:
            reach = max(_WIDTHS_AROUND_A_PEAK * peak.fwhm, 2 * _FEWEST_CHANNELS)
            self.show_span(peak.position - reach, peak.position + reach)

    def reveal_peak(self) -> None:
        if peak := self.session.selected_peak:
            self.reveal(peak.position)

    def reveal(self, channel: float) -> None:
        low, high = self.span
        if not low <= channel <= high:
            self.show_span(channel - (high - low) / 2, channel + (high - low) / 2)

    def _update_axis(self) -> None:
        request = self.session.request
        self.axis = request.axis if request and self.in_kev else None
