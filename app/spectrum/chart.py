"""The spectrum's plot, with the residuals below it. It only draws; `ChartMouse` handles the mouse."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QResizeEvent
from PySide6.QtWidgets import QGraphicsPathItem

from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import Palette, View
from echolume.app.widgets.plot_axes import CountAxis, Curve, style_axes
from echolume.spectrum.calibration import Point
from echolume.spectrum.energy_axis import Values
from echolume.spectrum.result import Progress, Unfolding

_DRAWING_ORDER = ("background", "measured", "continuum", "unfolded", "refolded")
_TALLEST_LINE = 2.5  # Times the measured curve. On a linear axis, sharp lines would flatten all else.
_NOISE = 3  # σ
_FAINTEST_LINE = 0.004  # Of the continuum. Below this, the unfolded curve would only hide the continuum.
_HEADROOM = 46  # Pixels that a label needs above the tallest curve.
_TICK = 7
_LIFTS = (0, 0.6, 1.2)  # In heights of the label.


class Chart(pg.GraphicsLayoutWidget):
    def __init__(self, view: View, colours: Palette, *, shows_selection: bool = True) -> None:
        self.values: dict[str, np.ndarray] = {}
        super().__init__()
        self.session = view.session
        self._view = view
        self._shows_selection = shows_selection
        self._points: tuple[Point, ...] | None = None
        self._tallest: np.ndarray | None = None
        self._least = 0.5
        self.shows_progress = False  # It shows an intermediate iteration.
        self.setBackground(colours.ground)
        self.ci.setContentsMargins(4, 4, 14, 2)
        self.ci.setSpacing(8)
        self.main = self.addPlot(0, 0, enableMenu=False, axisItems={"left": CountAxis("left")})
        self.below = self.addPlot(1, 0, enableMenu=False)
        for plot, title in ((self.main, "Counts per channel"), (self.below, "Residual (σ)")):
            style_axes(plot, self.font(), colours.rule, colours.text)
            plot.setLabel("left", title)
            plot.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("000.0k") + 24)
            plot.setMouseEnabled(False, False)
            plot.disableAutoRange()
            plot.getAxis("bottom").setTickDensity(1.5)
        self.main.getAxis("bottom").setStyle(showValues=False)
        self.below.getAxis("bottom").setHeight(2 * self.fontMetrics().height() + 10)

        self._band = _add_band(self.main, _tint(colours.strong, 34))
        self._fill = QGraphicsPathItem()
        self._fill.setPen(pg.mkPen(None))
        self._fill.setBrush(_tint(colours.unfolded, 70))
        self.main.addItem(self._fill)
        self.curves = {
            name: Curve(pen=colours.pen(name), antialias=name not in ("measured", "background"))
            for name in _DRAWING_ORDER
        }
        self.curves["measured"].setBrush(_tint(colours.measured, 45))
        for curve in self.curves.values():
            self.main.addItem(curve)
        _add_band(self.below, _tint(colours.rule, 110), "horizontal").setRegion((-_NOISE, _NOISE))
        self.curves["residuals"] = pg.PlotCurveItem(pen=colours.pen("text"))
        self.below.addItem(self.curves["residuals"])
        self._shades = [_add_band(self.main, _tint(colours.ground, 150)) for _ in range(2)]
        for shade in self._shades:
            shade.setZValue(10)
        self.label_layer = LabelLayer(self.main.vb, colours, self.font())

    def show_points(self, points: tuple[Point, ...] | None) -> None:
        """Label a calibration's assigned lines in place of the suggestions. None ends that."""
        self._points = points
        self.label_peaks()

    def redraw(self) -> None:
        self.values = _curve_values(self.session)
        if not self.values:
            return
        self.shows_progress = self.session.progress is not None
        if not self.shows_progress:  # Keep the axis fixed while the lines grow.
            self._tallest = self.values.get("unfolded")
        counts = self.values["measured"]
        self._least = min(counts[counts > 0].min(), 1) / 2
        axis = self.main.getAxis("left")
        axis.logarithmic = self._view.log_scale
        axis.picture = None
        self.below.setLabel("bottom", "Energy (keV)" if self._view.axis else "Channel")
        self.reframe()

    def reframe(self) -> None:
        """Draw the visible range, and fit the vertical axes to it."""
        if not self.values:
            return
        view = self._view
        low, high = view.span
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
        self.shade_outside(self.session.settings.settings.channels)
        self.label_peaks()

    def shade_outside(self, channels: tuple[float, float] | None) -> None:
        ends = (-0.5, len(self.values["measured"]) - 0.5)
        for shade, end, limit in zip(self._shades, ends, channels or ends, strict=True):
            shade.setRegion((self._view.x(end), self._view.x(limit)))
            shade.setVisible(channels is not None)

    def label_peaks(self) -> None:
        """Label the peaks and the calibration's lines. The peaks' labels come first, in their order."""
        if not self.values:
            return
        view = self._view
        labels = []
        selected = self.session.selected if self._shows_selection else None
        assigned = [point for point in self._points or () if point.energy]
        for index, peak in enumerate(self.session.peaks):
            chosen = index == selected
            nuclide = peak.suggestions[0].nuclide if peak.suggestions and self._points is None else ""
            place = peak.energy if view.axis and peak.energy is not None else peak.position
            is_assigned = any(abs(point.channel - peak.position) < peak.fwhm / 4 for point in assigned)
            text = f"{nuclide}\n{place:.1f}".strip() if (view.labelled or chosen) and not is_assigned else ""
            priority = math.inf if chosen else peak.area / max(peak.area_error, 1e-300)
            top = self._top_at(peak.position, peak.fwhm)
            labels.append(
                Label(view.x(peak.position), top, text, priority, "strong" if chosen else "unfolded")
            )
            if chosen:
                self._band.setRegion([view.x(peak.position + side * peak.fwhm / 2) for side in (-1, 1)])
        for point in assigned:
            anchor = view.x(point.channel), self._top_at(point.channel, point.fwhm or 8)
            labels.append(Label(*anchor, f"{point.label}\n{point.energy:g}".strip(), math.inf, "refolded"))
        self._band.setVisible(selected is not None)
        self.label_layer.set_labels(labels)

    def channel_at(self, pixel: QPointF) -> float:
        return float(self._view.channel(self.main.vb.mapSceneToView(pixel).x()))

    def pixel_of(self, channel: float, counts: float = 1) -> QPointF:
        return self.main.vb.mapViewToScene(QPointF(self._view.x(channel), self._y(counts)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.reframe()

    def _y(self, counts: Values) -> Values:
        return np.log10(np.maximum(counts, self._least / 100)) if self._view.log_scale else counts

    def _clipped(self, counts: np.ndarray, bottom: float, top: float) -> np.ndarray:
        return np.clip(self._y(counts), bottom - (top - bottom) / 50, 2 * top - bottom)

    def _limits(self, part: slice) -> tuple[float, float]:
        self.ci.layout.setRowFixedHeight(1, max(96, round(0.22 * self.height())))
        self.ci.layout.activate()
        view = self._view
        counts = self.values["measured"][part]
        most = max(counts.max(), 4 * self._least)
        if "unfolded" in view.curves and self._tallest is not None:
            line = np.nan_to_num(self._tallest[part]).max()
            capped = not view.log_scale and "measured" in view.curves
            most = max(most, min(line, _TALLEST_LINE * most) if capped else line)
        least = 0.0
        if view.log_scale:
            lower = [self.values[name][part] for name in view.curves & {"background"} & self.values.keys()]
            pooled = np.nan_to_num(np.concatenate([counts, *lower]))
            least = max(np.quantile(pooled[pooled > 0], 0.02) / 2 if pooled.any() else 0, self._least)
        bottom, top = float(self._y(least)), float(self._y(most))
        height = max(self.main.vb.height(), 3 * _HEADROOM)
        return bottom, bottom + (top - bottom) * height / (height - _HEADROOM)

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
        """Return the height of the visible curves around a peak."""
        near = slice(max(round(channel - fwhm / 5 - 1), 0), round(channel + fwhm / 5) + 2)
        names = {"measured"} | (self._view.curves & {"unfolded"} & self.values.keys())
        return float(self._y(max(np.nan_to_num(self.values[name][near]).max(initial=0) for name in names)))


def _add_band(plot: pg.PlotItem, colour: QColor, orientation: str = "vertical") -> pg.LinearRegionItem:
    band = pg.LinearRegionItem(orientation=orientation, brush=colour, pen=pg.mkPen(None), movable=False)
    band.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
    plot.addItem(band)
    return band


def _tint(colour: str, alpha: int) -> QColor:
    tint = QColor(colour)
    tint.setAlpha(alpha)
    return tint


def _curve_values(session: Session) -> dict[str, np.ndarray]:
    """Return each channel's value for the `CURVES` and "residuals". NaN means nothing to draw."""
    if session.request is None:
        return {}
    curves = {"measured": session.request.spectrum.counts}
    analysis = session.analysis
    state: Progress | Unfolding
    if session.progress and session.progress.lines is not None:
        state = session.progress
        lines = session.progress.lines
    elif analysis:
        state = analysis.unfolding
        lines = analysis.lines
    else:
        return curves
    assert state.continuum is not None and state.refolded is not None
    background = analysis.unfolding.background if analysis else np.zeros(len(lines))
    floor = state.continuum + background
    inside = state.refolded > 0
    visible = np.convolve(lines > _FAINTEST_LINE * np.maximum(floor, 1), [1, 1, 1], "same") > 0
    curves["unfolded"] = np.where(inside & visible, lines + floor, np.nan)
    curves["refolded"] = np.where(inside, state.refolded, np.nan)
    if state.continuum.any():
        curves["continuum"] = np.where(inside, floor, np.nan)
    if background.any():
        curves["background"] = np.where(inside, background, np.nan)
    if analysis:
        curves["residuals"] = np.where(inside, analysis.residuals_of(state.refolded), np.nan)
    return curves


class Label(NamedTuple):
    """A label at the plot's coordinates. Where labels would overlap, the higher `priority` is drawn."""

    x: float
    y: float
    text: str
    priority: float
    colour: str  # A field of `Palette`.


class LabelLayer(pg.GraphicsWidget):
    """Draws ticks and labels in pixels, so that text keeps its size. `boxes` holds where each was drawn."""

    def __init__(self, box: pg.ViewBox, colours: Palette, font: QFont) -> None:
        super().__init__(box)
        self.boxes: dict[int, QRectF] = {}
        self._box = box
        self._colours = colours
        self._font = QFont(font)
        self._font.setPointSizeF(font.pointSizeF() * 0.85)
        self._labels: Sequence[Label] = ()
        self.setZValue(100)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        box.sigResized.connect(lambda: self.setGeometry(box.rect()))

    def set_labels(self, labels: Sequence[Label]) -> None:
        self._labels = labels
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        painter.setFont(self._font)
        pixels = [self._box.mapFromView(QPointF(label.x, label.y)) for label in self._labels]
        tops = {index: top for index, top in enumerate(pixels) if 0 <= top.x() <= self._box.width()}
        self.boxes = {}
        for index in sorted(tops, key=lambda index: -self._labels[index].priority):
            label = self._labels[index]
            x = tops[index].x()
            rect = QFontMetricsF(self._font).boundingRect(QRectF(), Qt.AlignmentFlag.AlignCenter, label.text)
            rect.adjust(-2, 0, 2, 0)
            foot = max(tops[index].y() - 3, rect.height() + _TICK)
            others = [top for i, top in tops.items() if i != index and abs(top.x() - x) < rect.width()]
            painter.setPen(QColor(getattr(self._colours, label.colour)))
            if label.text and self._find_room(rect, x, foot - _TICK, others, label.priority == math.inf):
                self.boxes[index] = rect
                painter.fillRect(rect, _tint(self._colours.ground, 170))
                painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, label.text)
            head = rect.bottom() if index in self.boxes else foot - _TICK
            painter.drawLine(QPointF(x, foot), QPointF(x, head))

    def _find_room(self, rect: QRectF, x: float, y: float, others: list[QPointF], forced: bool) -> bool:
        """Move a label to a free place above its tick. Two close peaks share the room above them."""
        on_right = {top.x() > x for top in others if top.y() < y + rect.height() + _TICK}
        shares = (0.5, 0.9, 0.1)  # How much of the label lies left of its tick, in order of preference.
        if len(on_right) == 1:
            shares = (0.9, 0.5, 1.1) if on_right == {True} else (0.1, 0.5, -0.1)
        for lift, share in itertools.product(_LIFTS, shares):
            rect.moveLeft(min(max(x - share * rect.width(), 2), self._box.width() - rect.width()))
            rect.moveBottom(y - lift * rect.height())
            below = [top for top in others if rect.left() < top.x() < rect.right()]
            covers_tick = any(top.y() - _TICK < rect.bottom() for top in below)
            overlaps = any(map(rect.intersects, self.boxes.values()))
            if rect.top() >= 0 and not overlaps and (forced or not covers_tick):
                return True
        return False
