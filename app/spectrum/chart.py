"""The spectrum's plot, with the residuals below it. It only draws; `ChartMouse` handles the mouse."""

import math

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainterPath, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QGraphicsPathItem

from echolume.app.spectrum.cells import decimals_for
from echolume.app.spectrum.curves import curve_values, model_is_noisy
from echolume.app.spectrum.labels import Label, LabelLayer, is_line, short_name
from echolume.app.spectrum.markings import Markings
from echolume.app.spectrum.view import Palette, View, tint
from echolume.app.widgets.plot_axes import CountAxis, Curve, style_axes
from echolume.spectrum.calibration import Point
from echolume.spectrum.energy_axis import Values

_DRAWING_ORDER = ("background", "overlay", "measured", "net", "continuum", "unfolded", "refolded")
_STEPPED = ("measured", "background", "overlay", "net", "residuals")
_TALLEST_LINE = 2.5  # Times the measured curve. On a linear axis, sharp lines would flatten all else.
_MOST_FILLED_POINTS = 2000  # More than a plot has pixels across.
_NOISE = 3  # σ
_HEADROOM = 3.0  # Lines of text that a label needs above the tallest curve.
_UPRIGHT_HEADROOM = 6.0
_ROOM_FOR_A_LABEL = 4  # Lines of text. With less of the plot's width for each peak, labels stand upright.


class Chart(pg.GraphicsLayoutWidget):
    def __init__(self, view: View, colours: Palette, *, for_saving: bool = False) -> None:
        self.values: dict[str, np.ndarray] = {}
        super().__init__()
        self.session = view.session
        self._view = view
        self._for_saving = for_saving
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

        self._band_colour = tint(colours.strong, 34)
        self._bands: list[pg.LinearRegionItem] = []
        self._zero = pg.InfiniteLine(0, angle=0, pen=colours.pen("text", dashed=True))
        self.main.addItem(self._zero)
        self._ground = Curve(pen=pg.mkPen(None), brush=tint(colours.measured, 36))
        self.main.addItem(self._ground)
        self._fill = QGraphicsPathItem()
        self._fill.setPen(pg.mkPen(None))
        self._fill.setBrush(tint(colours.unfolded, 70))
        self.main.addItem(self._fill)
        self.curves = {
            name: Curve(pen=colours.pen(name), antialias=name not in _STEPPED) for name in _DRAWING_ORDER
        }
        for curve in self.curves.values():
            self.main.addItem(curve)
        _add_band(self.below, tint(colours.rule, 110), "horizontal").setRegion((-_NOISE, _NOISE))
        self.curves["residuals"] = Curve(pen=colours.pen("text"))
        self.below.addItem(self.curves["residuals"])
        self._shades = [_add_band(self.main, tint(colours.ground, 150)) for _ in range(2)]
        for shade in self._shades:
            shade.setZValue(10)
        self.markings = Markings(self.main.vb, view, colours)
        self.label_layer = LabelLayer(self.main.vb, colours, self.font())

    def show_points(self, points: tuple[Point, ...] | None) -> None:
        """Label a calibration's assigned lines in place of the suggestions. None ends that."""
        self._points = points
        self.label_peaks()

    def redraw(self) -> None:
        self.values = curve_values(self._view)
        if not self.values:
            return
        self.shows_progress = self.session.progress is not None
        if not self.shows_progress:  # Keep the axis fixed while the lines grow.
            self._tallest = self.values.get("unfolded")
        counts = self.values["measured"]
        self._least = min(counts[counts > 0].min(), 1) / 2
        axis = self.main.getAxis("left")
        axis.logarithmic = self._view.logarithmic
        axis.picture = None
        self.below.setLabel("bottom", "Energy (keV)" if self._view.axis else "Channel")
        net = "net" in self.values
        self.main.setLabel("left", "Net counts per channel" if net else "Counts per channel")
        self.below.setLabel("left", "Net (σ)" if net else "Residual (σ)")
        self._zero.setVisible(net)
        self.curves["measured"].setZValue(1 if model_is_noisy(self.session.analysis) else 0)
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
        if self._for_saving:
            centres, edges = (np.clip(x, view.x(low), view.x(high)) for x in (centres, edges))
        bottom, top = self._limits(part)
        reach = _residual_reach(self.values.get("residuals", np.zeros(part.stop))[part])
        frame = 1.4 * reach
        wanted = {"measured"} if view.original_key_held else view.curves
        if "net" in self.values:
            wanted = {"net"}
        for name, curve in self.curves.items():
            shown = name in self.values and (name in wanted or name == "residuals")
            curve.setVisible(shown)
            if shown:
                values = self.values[name][part]
                y = (
                    np.clip(values, -frame, frame)
                    if name == "residuals"
                    else self._clipped(values, bottom, top)
                )
                if name in _STEPPED:
                    curve.setData(np.repeat(edges, 2)[1:-1], np.repeat(y, 2), connect="finite")
                else:
                    curve.setData(centres, y, connect="finite")
        self._ground.setVisible("measured" in wanted)
        if "measured" in wanted:
            self._ground.setData(*_lower_edge(*self.curves["measured"].getData()), fillLevel=bottom)
        self._fill_lines(part, centres, bottom, top)
        self.below.getAxis("left").setTicks([[(value, f"{value:g}") for value in (-reach, 0, reach)]])
        span = view.x(low), view.x(high)
        self.main.setRange(xRange=span, yRange=(bottom, top), padding=0)
        self.below.setRange(xRange=span, yRange=(-frame, frame), padding=0)
        self.shade_outside(self.session.settings.settings.channels)
        self.markings.place(lambda counts: float(self._y(counts)))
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
        selected = [] if self._for_saving else self.session.selected_indices
        assigned = [point for point in self._points or () if point.energy]
        for index, peak in enumerate(self.session.peaks):
            name = short_name(peak.label) if self._points is None else ""
            place = f"{peak.position:.1f}"
            if view.axis and peak.energy is not None:
                place = f"{peak.energy:z.{min(decimals_for(peak.energy_error or 0), 1)}f}"
            is_assigned = any(abs(point.channel - peak.position) < peak.fwhm / 4 for point in assigned)
            lines = (name, place) if (view.labelled or index in selected) and not is_assigned else ()
            plain = is_line(peak.label) or self._points is not None
            priority = peak.area / max(peak.area_error, 1e-300)
            colour = "unfolded"
            if not plain:
                priority /= 3
                colour = "feature"
            if index in selected:
                priority = math.inf
                colour = "strong"
            elif peak.origin != "found" or peak.label.text or (name and name == view.nuclide):
                priority += 1e6
            labels.append(Label(view.x(peak.position), lines, priority, colour, plain))
        for point in assigned:
            labels.append(
                Label(view.x(point.channel), (point.label, f"{point.energy:g}"), math.inf, "refolded")
            )
        self._shade_peaks(selected)
        curves = [self.curves[name].getData() for name in _DRAWING_ORDER if self.curves[name].isVisible()]
        self.label_layer.set_labels(labels, [*curves, *self.markings.outlines()])

    def _shade_peaks(self, indices: list[int]) -> None:
        while len(self._bands) < len(indices):
            self._bands.append(_add_band(self.main, self._band_colour))
            self._bands[-1].setZValue(-1)
        for band, index in zip(self._bands, indices, strict=False):
            peak = self.session.peaks[index]
            band.setRegion([self._view.x(peak.position + side * peak.fwhm / 2) for side in (-1, 1)])
        for number, band in enumerate(self._bands):
            band.setVisible(number < len(indices))

    def channel_at(self, pixel: QPointF) -> float:
        return float(self._view.channel(self.main.vb.mapSceneToView(pixel).x()))

    def pixel_of(self, channel: float, counts: float = 1) -> QPointF:
        return self.main.vb.mapViewToScene(QPointF(self._view.x(channel), self._y(counts)))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        self.session.record_drawn()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.reframe()

    def _y(self, counts: Values) -> Values:
        return np.log10(np.maximum(counts, self._least / 100)) if self._view.logarithmic else counts

    def _clipped(self, counts: np.ndarray, bottom: float, top: float) -> np.ndarray:
        if self._for_saving:  # Some programs ignore an SVG's clipping.
            return np.clip(self._y(counts), bottom, top)
        return np.clip(self._y(counts), bottom - (top - bottom) / 50, 2 * top - bottom)

    def _limits(self, part: slice) -> tuple[float, float]:
        self.ci.layout.setRowFixedHeight(1, max(96, round(0.22 * self.height())))
        self.ci.layout.activate()
        bottom, top = self._extremes(part)
        line = self.fontMetrics().height()
        low, high = self._view.span
        peaks = sum(low <= peak.position <= high for peak in self.session.peaks)
        crowded = self._view.labelled and peaks * _ROOM_FOR_A_LABEL * line > self.main.vb.width()
        self.label_layer.upright = crowded and self.main.vb.height() > 2.5 * _UPRIGHT_HEADROOM * line
        headroom = line * (_UPRIGHT_HEADROOM if self.label_layer.upright else _HEADROOM)
        height = max(self.main.vb.height(), 2.5 * headroom)
        return bottom, bottom + (top - bottom) * height / (height - headroom)

    def _extremes(self, part: slice) -> tuple[float, float]:
        """Return the lowest and highest heights that the plot must show."""
        view = self._view
        # Analysers store out-of-range counts in the end channels, which would flatten all else.
        inner = slice(max(part.start, 1), min(part.stop, len(self.values["measured"]) - 1))
        part = inner if inner.start < inner.stop else part
        if "net" in self.values:
            net = self.values["net"][part]
            most = max(net.max(), 1)
            least = min(net.min(), 0)
            return least - 0.03 * (most - least), most
        others = view.curves & {"background", "overlay"} & self.values.keys()
        pooled = np.nan_to_num(np.concatenate([self.values[name][part] for name in ("measured", *others)]))
        most = max(pooled.max(), 4 * self._least)
        if "unfolded" in view.curves and self._tallest is not None:
            line = np.nan_to_num(self._tallest[part]).max()
            capped = not view.log_scale and "measured" in view.curves
            most = max(most, min(line, _TALLEST_LINE * most) if capped else line)
        least = 0.0
        if view.log_scale:
            least = max(np.quantile(pooled[pooled > 0], 0.02) / 2 if pooled.any() else 0, self._least)
        return float(self._y(least)), float(self._y(most))

    def _fill_lines(self, part: slice, x: np.ndarray, bottom: float, top: float) -> None:
        path = QPainterPath()
        if self.curves["unfolded"].isVisible():
            lines = self._clipped(self.values["unfolded"][part], bottom, top)
            under = self.values.get("continuum", self.values.get("background"))
            floor = self._clipped(np.zeros(len(x)) if under is None else under[part], bottom, top)
            for start, stop in np.flatnonzero(np.diff(np.pad(np.isfinite(lines), 1))).reshape(-1, 2):
                run = slice(start, stop)
                outline = np.append(x[run], x[run][::-1]), np.append(lines[run], floor[run][::-1])
                path.addPath(pg.arrayToQPath(*outline))
        self._fill.setPath(path)


def _residual_reach(residuals: np.ndarray) -> int:
    worst = np.quantile(np.nan_to_num(np.abs(residuals)), 0.995)
    return next((step for step in (5, 10, 20, 50, 100, 200) if worst < 1.2 * step), 500)


def _lower_edge(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an outline of fewer points, for filling below a curve whose own line hides the difference."""
    run = len(x) // _MOST_FILLED_POINTS
    if run < 2:
        return x, y
    starts = np.append(np.arange(0, len(x) - 1, run), len(x) - 1)
    return x[starts], np.fmin.reduceat(y, starts)


def _add_band(plot: pg.PlotItem, colour: QColor, orientation: str = "vertical") -> pg.LinearRegionItem:
    band = pg.LinearRegionItem(orientation=orientation, brush=colour, pen=pg.mkPen(None), movable=False)
    band.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
    plot.addItem(band)
    return band
