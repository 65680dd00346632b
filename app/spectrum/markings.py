"""What the plot shows behind its curves: the summed regions, and one nuclide's lines."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from echolume.app.spectrum.history import Region
from echolume.app.spectrum.view import Palette, View, tint
from echolume.spectrum.analysis import Analysis
from echolume.spectrum.identity import IdentifiedNuclide, LineMatch
from echolume.spectrum.nuclides import Line, nuclides

_TALLEST = 0.7  # Of the plot's height.
_SHORTEST = 0.015


def identified(analysis: Analysis | None, name: str) -> IdentifiedNuclide | None:
    found = analysis.identification.nuclides if analysis else ()
    return next((nuclide for nuclide in found if nuclide.name == name), None)


def matches_of(nuclide: IdentifiedNuclide | None) -> dict[Line, LineMatch]:
    """Return its missing lines, and then those found."""
    return {match.line: match for match in (*nuclide.missing, *nuclide.found)} if nuclide else {}


def visible_lines(view: View) -> dict[Line, float]:
    """Return the chosen nuclide's lines in the visible range, and the channel of each."""
    request = view.session.request
    if not (view.nuclide and request and (axis := request.axis)):
        return {}
    low, high = map(axis.energy, view.span)
    lines = (line for line in nuclides()[view.nuclide] if low < line.energy < high)
    return {line: float(axis.channel(line.energy)) for line in lines}


class Markings(pg.GraphicsWidget):
    """Its shapes are in the plot's coordinates, and are drawn in pixels."""

    def __init__(self, box: pg.ViewBox, view: View, colours: Palette) -> None:
        super().__init__(box)
        self.lines: dict[Line, QLineF] = {}
        self.selected: Region | None = None
        self.dragged: tuple[float, float] | None = None
        self._box = box
        self._view = view
        self._colours = colours
        self.missing: set[Line] = set()
        self._continua: list[QLineF] = []
        self.setZValue(-200)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        self.setFlag(self.GraphicsItemFlag.ItemClipsToShape)
        box.sigResized.connect(lambda: self.setGeometry(box.rect()))

    def place(self, height_of: Callable[[float], float]) -> None:
        """Follow the plot's range. `height_of` gives the plot's coordinate for a number of counts."""
        view = self._view
        bottom, top = self._box.viewRange()[1]
        if view.shows_net:
            bottom = 0
        channels = visible_lines(view)
        strongest = max((line.intensity for line in channels), default=0)
        self.lines = {}
        for line, channel in channels.items():
            height = (top - bottom) * max(_TALLEST * line.intensity / strongest, _SHORTEST)
            self.lines[line] = QLineF(view.x(channel), bottom, view.x(channel), bottom + height)
        matches = matches_of(identified(view.session.analysis, view.nuclide))
        self.missing = {line for line, match in matches.items() if match.peak is None}
        self._continua = []
        for region in () if view.shows_net else view.results.regions:
            channels_across = np.linspace(region.first, region.last, 25)  # A log axis bends the line.
            heights = map(height_of, np.linspace(*region.continuum_line, 25))
            points = list(zip(view.x(channels_across), heights, strict=True))
            self._continua += [QLineF(*start, *end) for start, end in itertools.pairwise(points)]
        self.update()

    def outlines(self) -> Sequence[tuple[np.ndarray, np.ndarray]]:
        """Return the lines as curves that labels must not cover."""
        return [(np.array([line.x2()]), np.array([line.y2()])) for line in self.lines.values()]

    def paint(self, painter: QPainter, *_: object) -> None:
        for region in self._view.results.regions:
            ends = region.first, region.last
            self._shade(painter, ends, 70 if ends == self.selected else 36)
        if self.dragged:
            self._shade(painter, self.dragged, 70)
        painter.setPen(self._pen("region"))
        for piece in self._continua:
            self._draw(painter, piece)
        for line, shape in self.lines.items():
            missing = line in self.missing
            painter.setPen(self._pen("missing" if missing else "lines", dashed=missing))
            self._draw(painter, shape)

    def _pen(self, colour: str, *, dashed: bool = False) -> QPen:
        pen = self._colours.pen(colour, dashed=dashed)
        pen.setCosmetic(False)  # It must not get thinner in a saved picture.
        return pen

    def _draw(self, painter: QPainter, line: QLineF) -> None:
        painter.drawLine(self._box.mapFromView(line.p1()), self._box.mapFromView(line.p2()))

    def _shade(self, painter: QPainter, ends: tuple[float, float], alpha: int) -> None:
        edges = (self._view.x(ends[0] - 0.5), self._view.x(ends[1] + 0.5))
        left, right = (self._box.mapFromView(pg.Point(x, 0)).x() for x in edges)
        band = QRectF(left, 0, max(right - left, 1), self._box.height()).intersected(self.rect())
        painter.fillRect(band, tint(self._colours.region, alpha))
