"""The spectrum's plot, with the residuals below it. It only draws; `pointer` makes it answer the mouse."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QResizeEvent
from PySide6.QtWidgets import QGraphicsPathItem

from echolume.app.spectrum import formatting
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import Look, View
from echolume.app.widgets.plot_axes import CountAxis, Curve
from echolume.spectrum.calibration import Point

HEADROOM = 46  # Pixels that a label needs above the tallest curve.
_TICK = 7
_LIFTS = (0, 0.6, 1.2)  # In heights of the label.


class Mark(NamedTuple):
    """`x` and `y` are the plot's coordinates. Where labels would collide, the heavier one is drawn."""

    x: float
    y: float
    text: str
    weight: float
    colour: str  # A field of `Look`.


class Marks(pg.GraphicsWidget):
    """It works in pixels, so that text keeps its size. `labels` says where each mark's text was drawn."""

    def __init__(self, box: Any, look: Look, font: QFont) -> None:
        super().__init__(box)
        self.labels: dict[int, QRectF] = {}
        self._box, self._look, self._font = box, look, QFont(font)
        self._font.setPointSizeF(font.pointSizeF() * 0.85)
        self._marks: Sequence[Mark] = ()
        self.setZValue(100)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        box.sigResized.connect(lambda: self.setGeometry(box.rect()))

    def set_marks(self, marks: Sequence[Mark]) -> None:
        self._marks = marks
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        ground = QColor(self._look.ground)
        ground.setAlpha(170)
        painter.setFont(self._font)
        tops = {index: self._box.mapFromView(QPointF(it.x, it.y)) for index, it in enumerate(self._marks)}
        tops = {index: top for index, top in tops.items() if 0 <= top.x() <= self._box.width()}
        self.labels = {}
        for index in sorted(tops, key=lambda index: -self._marks[index].weight):
            mark, x = self._marks[index], tops[index].x()
            label = QFontMetricsF(self._font).boundingRect(QRectF(), Qt.AlignmentFlag.AlignCenter, mark.text)
            label.adjust(-2, 0, 2, 0)
            foot = max(tops[index].y() - 3, label.height() + _TICK)
            others = [
                top for other, top in tops.items() if other != index and abs(top.x() - x) < label.width()
            ]
            painter.setPen(QColor(getattr(self._look, mark.colour)))
            if mark.text and self._find_room(label, x, foot - _TICK, others, forced=mark.weight == math.inf):
                self.labels[index] = label
                painter.fillRect(label, ground)
                painter.drawText(label, Qt.AlignmentFlag.AlignCenter, mark.text)
            head = label.bottom() if index in self.labels else foot - _TICK
            painter.drawLine(QPointF(x, foot), QPointF(x, head))

    def _find_room(self, label: QRectF, x: float, y: float, others: list[QPointF], *, forced: bool) -> bool:
        """Move a label to a free place above its tick. Two close peaks share the room above them."""
        sides = {top.x() > x for top in others if top.y() < y + label.height() + _TICK}
        shares = (
            (0.5, 0.9, 0.1) if len(sides) != 1 else (0.9, 0.5, 1.1) if True in sides else (0.1, 0.5, -0.1)
        )
        for lift, share in itertools.product(_LIFTS, shares):
            label.moveLeft(min(max(x - share * label.width(), 2), self._box.width() - label.width()))
            label.moveBottom(y - lift * label.height())
            crossed = any(
                label.left() < top.x() < label.right() and top.y() - _TICK < label.bottom() for top in others
            )
            if (
                label.top() >= 0
                and (forced or not crossed)
                and not any(map(label.intersects, self.labels.values()))
            ):
                return True
        return False


_FAINTEST_LINE = 0.004  # Of what it stands on. Below it, the unfolded curve would only hide the continuum.


def curves_of(session: Session) -> dict[str, np.ndarray]:
    """Named as in `look.CURVES`, and "residuals". NaN is where there is nothing to draw."""
    if session.request is None:
        return {}
    curves = {"measured": session.request.spectrum.counts}
    analysis, progress = session.analysis, session.progress
    under_way = progress if progress and progress.lines is not None else None
    result = analysis.unfolding if analysis else None
    if (state := under_way or result) is None:
        return curves
    lines = analysis.lines if analysis and not under_way else state.lines
    background = result.background if result else np.zeros(len(lines))
    floor = state.continuum + background
    inside = state.refolded > 0
    standing = np.convolve(lines > _FAINTEST_LINE * np.maximum(floor, 1), [1, 1, 1], "same") > 0
    curves["unfolded"] = np.where(inside & standing, lines + floor, np.nan)
    curves["refolded"] = np.where(inside, state.refolded, np.nan)
    if state.continuum.any():
        curves["continuum"] = np.where(inside, floor, np.nan)
    if background.any():
        curves["background"] = np.where(inside, background, np.nan)
    if analysis:
        residuals = analysis.residuals_of(state.refolded) if under_way else analysis.unfolding.residuals
        curves["residuals"] = np.where(inside, residuals, np.nan)
    return curves


_DRAWING_ORDER = ("background", "measured", "continuum", "unfolded", "refolded")
_TALLEST_LINE = 2.5  # Times the measured curve. On a linear axis, sharp lines would flatten all else.
_NOISE = 3  # σ


def _tint(colour: str, alpha: int) -> QColor:
    tint = QColor(colour)
    tint.setAlpha(alpha)
    return tint


class Chart(pg.GraphicsLayoutWidget):
    def __init__(self, session: Session, view: View, look: Look, *, shows_selection: bool = True) -> None:
        self.values: dict[str, np.ndarray] = {}
        super().__init__()
        self._session, self._view, self._shows_selection = session, view, shows_selection
        self._points: tuple[Point, ...] | None = None
        self._tallest: np.ndarray | None = None
        self._least = 0.5
        self.under_way = False  # It shows an iteration on the way to the result.
        self.setBackground(look.ground)
        self.ci.setContentsMargins(4, 4, 14, 2)
        self.ci.setSpacing(8)
        self.main = self.addPlot(0, 0, enableMenu=False, axisItems={"left": CountAxis("left")})
        self.below = self.addPlot(1, 0, enableMenu=False)
        for plot, title in ((self.main, "Counts per channel"), (self.below, "Residual (σ)")):
            look.style_axes(plot, self.font())
            plot.setLabel("left", title)
            plot.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("000.0k") + 24)
            plot.setMouseEnabled(False, False)
            plot.disableAutoRange()
        self.main.getAxis("bottom").setStyle(showValues=False)
        for plot in (self.main, self.below):
            plot.getAxis("bottom").setTickDensity(1.5)
        self.below.getAxis("bottom").setHeight(2 * self.fontMetrics().height() + 10)

        self._band = self._add_band(self.main, _tint(look.strong, 34))
        self._fill = QGraphicsPathItem()
        self._fill.setPen(pg.mkPen(None))
        self._fill.setBrush(_tint(look.unfolded, 70))
        self.main.addItem(self._fill)
        self.curves = {
            name: Curve(pen=look.pen(name), antialias=name not in ("measured", "background"))
            for name in _DRAWING_ORDER
        }
        self.curves["measured"].setBrush(_tint(look.measured, 45))
        for curve in self.curves.values():
            self.main.addItem(curve)
        self._add_band(self.below, _tint(look.rule, 110), "horizontal").setRegion((-_NOISE, _NOISE))
        self.curves["residuals"] = pg.PlotCurveItem(pen=look.pen("text"))
        self.below.addItem(self.curves["residuals"])
        self._shades = [self._add_band(self.main, _tint(look.ground, 150)) for _ in range(2)]
        for shade in self._shades:
            shade.setZValue(10)
        self.marks = Marks(self.main.vb, look, self.font())

    def show_points(self, points: tuple[Point, ...] | None) -> None:
        """While calibrating, the assigned lines are labelled, and no suggestions."""
        self._points = points
        self.mark_peaks()

    def redraw(self) -> None:
        session, view = self._session, self._view
        self.values = curves_of(session)
        if not self.values:
            return
        self.under_way = session.progress is not None
        if not self.under_way:  # The axis holds still while the lines grow.
            self._tallest = self.values.get("unfolded")
        counts = self.values["measured"]
        self._least = min(counts[counts > 0].min(), 1) / 2
        axis = self.main.getAxis("left")
        axis.logarithmic, axis.picture = view.logarithmic, None
        self.below.setLabel("bottom", "Energy (keV)" if view.axis else "Channel")
        self.reframe()

    def reframe(self) -> None:
        """Draw the part in sight, and fit the vertical axes to it."""
        if not self.values:
            return
        view, (low, high) = self._view, self._view.span
        part = slice(max(math.floor(low), 0), min(math.ceil(high) + 1, len(self.values["measured"])))
        channels = np.arange(part.start, part.stop, dtype=float)
        centres, edges = view.x(channels), view.x(np.append(channels, part.stop) - 0.5)
        bottom, top = self._limits(part)
        wanted = {"measured"} if view.original_key_held else view.curves
        for name, curve in self.curves.items():
            shown = name in self.values and (name in wanted or name == "residuals")
            curve.setVisible(shown)
            if shown:
                values = self.values[name][part]
                y = values if name == "residuals" else self._clipped(values, bottom, top)
                if name in ("measured", "background", "residuals"):
                    curve.setData(np.repeat(edges, 2)[1:-1], np.repeat(y, 2), connect="finite")
                else:
                    curve.setData(centres, y, connect="finite")
        self.curves["measured"].setFillLevel(bottom)
        self._fill_lines(part, centres, bottom, top)
        residuals = np.abs(self.values.get("residuals", np.zeros(part.stop))[part])
        worst = np.quantile(np.nan_to_num(residuals), 0.995)
        reach = next((step for step in (5, 10, 20, 50, 100, 200) if worst < 1.2 * step), 500)
        self.below.getAxis("left").setTicks([[(value, f"{value:g}") for value in (-reach, 0, reach)]])
        span = view.x(low), view.x(high)
        self.main.setRange(xRange=span, yRange=(bottom, top), padding=0)
        self.below.setRange(xRange=span, yRange=(-1.4 * reach, 1.4 * reach), padding=0)
        self.shade_outside(self._session.settings.settings.channels)
        self.mark_peaks()

    def shade_outside(self, channels: tuple[float, float] | None) -> None:
        ends = (-0.5, len(self.values["measured"]) - 0.5)
        for shade, end, limit in zip(self._shades, ends, channels or ends, strict=True):
            shade.setRegion((self._view.x(end), self._view.x(limit)))
            shade.setVisible(channels is not None)

    def mark_peaks(self) -> None:
        """The marks of the findings come first, in their order."""
        if not self.values:
            return
        view, marks = self._view, []
        selected = self._session.selected if self._shows_selection else None
        calibrating = self._points is not None
        assigned = [point for point in self._points or () if point.energy]
        for index, finding in enumerate(self._session.findings):
            peak, chosen = finding.peak, index == selected
            text = formatting.peak_label(finding, bool(view.axis), named=not calibrating)
            taken = any(abs(point.channel - peak.position) < peak.fwhm / 4 for point in assigned)
            text *= (view.labelled or chosen) and not taken
            weight = math.inf if chosen else peak.area / max(peak.area_error, 1e-300)
            place = view.x(peak.position), self._top_at(peak.position, peak.fwhm)
            marks.append(Mark(*place, text, weight, "strong" if chosen else "unfolded"))
            if chosen:
                self._band.setRegion([view.x(peak.position + side * peak.fwhm / 2) for side in (-1, 1)])
        for point in assigned:
            place = view.x(point.channel), self._top_at(point.channel, point.fwhm or 8)
            marks.append(Mark(*place, f"{point.label}\n{point.energy:g}".strip(), math.inf, "refolded"))
        self._band.setVisible(selected is not None)
        self.marks.set_marks(marks)

    def channel_at(self, pixel: QPointF) -> float:
        return float(self._view.channel(self.main.vb.mapSceneToView(pixel).x()))

    def pixel_of(self, channel: float, counts: float = 1) -> QPointF:
        return self.main.vb.mapViewToScene(QPointF(self._view.x(channel), self._y(counts)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self.values:
            self.reframe()

    def _add_band(self, plot: Any, colour: QColor, orientation: str = "vertical") -> Any:
        band = pg.LinearRegionItem(orientation=orientation, brush=colour, pen=pg.mkPen(None), movable=False)
        band.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        plot.addItem(band)
        return band

    def _y(self, counts: Any) -> Any:
        return np.log10(np.maximum(counts, self._least / 100)) if self._view.logarithmic else counts

    def _clipped(self, counts: np.ndarray, bottom: float, top: float) -> np.ndarray:
        return np.clip(self._y(counts), bottom - (top - bottom) / 50, 2 * top - bottom)

    def _limits(self, part: slice) -> tuple[float, float]:
        self.ci.layout.setRowFixedHeight(1, max(96, round(0.22 * self.height())))
        self.ci.layout.activate()
        view, counts = self._view, self.values["measured"][part]
        most = max(counts.max(), 4 * self._least)
        if "unfolded" in view.curves and self._tallest is not None:
            line = np.nan_to_num(self._tallest[part]).max()
            capped = not view.logarithmic and "measured" in view.curves
            most = max(most, min(line, _TALLEST_LINE * most) if capped else line)
        least = 0.0
        if view.logarithmic:
            lower = [self.values[name][part] for name in view.curves & {"background"} & self.values.keys()]
            pooled = np.nan_to_num(np.concatenate([counts, *lower]))
            least = max(np.quantile(pooled[pooled > 0], 0.02) / 2 if pooled.any() else 0, self._least)
        bottom, top = float(self._y(least)), float(self._y(most))
        height = max(self.main.vb.height(), 3 * HEADROOM)
        return bottom, bottom + (top - bottom) * height / (height - HEADROOM)

    def _fill_lines(self, part: slice, x: np.ndarray, bottom: float, top: float) -> None:
        path = QPainterPath()
        if self.curves["unfolded"].isVisible():
            lines = self._clipped(self.values["unfolded"][part], bottom, top)
            under = self.values.get("continuum", self.values.get("background"))
            floor = self._clipped(np.zeros(len(x)) if under is None else under[part], bottom, top)
            for start, stop in np.flatnonzero(np.diff(np.pad(np.isfinite(lines), 1))).reshape(-1, 2):
                run = slice(start, stop)
                outline = np.r_[x[run], x[run][::-1]], np.r_[lines[run], floor[run][::-1]]
                path.addPath(pg.arrayToQPath(*outline))
        self._fill.setPath(path)

    def _top_at(self, channel: float, fwhm: float) -> float:
        """Of the curves on show, around a peak."""
        near = slice(max(round(channel - fwhm / 5 - 1), 0), round(channel + fwhm / 5) + 2)
        names = {"measured"} | (self._view.curves & {"unfolded"} & self.values.keys())
        return float(self._y(max(np.nan_to_num(self.values[name][near]).max(initial=0) for name in names)))
