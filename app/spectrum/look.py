"""The plots' colours, on the screen and on paper."""

from typing import Any, NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QPen

from echolume.app.widgets.plot_axes import style_axes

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
