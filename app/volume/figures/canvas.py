"""Laying out a figure and painting its slices. That uses widgets, and so the GUI thread."""

import copy
import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, QTimer, SignalInstance
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QWidget

from echolume.app.volume.crop.layer import CropLayer
from echolume.app.volume.figures.options import SLICES, ViewOptions
from echolume.app.volume.slices import marks
from echolume.app.volume.slices.model import SliceModel
from echolume.app.volume.slices.view import SliceView
from echolume.app.volume.view_grid import ViewGrid
from echolume.formats.volume import Volume
from echolume.gl_interop.frame_renderer import Box

_PAUSE_MS = 5
_BAND_PIXELS = 1 << 21  # Painted in one step.


class Canvas(NamedTuple):
    """A figure with all but its 3D view, which is to fill `cell`. `scale` enlarges text and lines."""

    image: QImage
    cell: QRect | None
    scale: float


class _FigureSlice(SliceView):
    """A hidden copy of a slice's view, at another size."""

    def __init__(self, shown: SliceView, size: QSize, *, annotated: bool) -> None:
        model = SliceModel(shown)
        state = vars(shown.model).items()
        model.change(**{name: value for name, value in state if not isinstance(value, SignalInstance)})
        if not annotated:
            model.crosshair = False
            model.layers = [layer for layer in model.layers if not isinstance(layer, CropLayer)]
        super().__init__(model, shown.number)
        model.setParent(self)
        self._annotated = annotated
        self._band = QRectF()
        self.setMinimumSize(1, 1)
        self.resize(size)
        self.viewport = copy.copy(shown.viewport)
        if not shown.viewport.fitted:
            pane = shown.panes()[0]
            enlargement = shown.viewport.zoom(pane) / shown.viewport.fitting_zoom(pane)
            self.viewport.impose_zoom(enlargement * self.viewport.fitting_zoom(self.panes()[0]), fitted=False)

    def paint_on(self, band: QImage, cell: QRect, scale: float) -> None:
        """Paint itself into `cell`, which may reach beyond the band."""
        with QPainter(band) as painter:
            painter.setClipRect(cell)
            painter.translate(cell.topLeft())
            painter.scale(scale, scale)
            self._band = painter.transform().inverted()[0].mapRect(QRectF(band.rect()))
            self.render(painter, QPoint())

    def painted_part(self, pane: Box) -> QRectF:
        return QRectF(*pane) & self._band

    def _draw_labels(self, painter: QPainter, volume: Volume, parts: list[QRectF]) -> None:
        if self._annotated:
            super()._draw_labels(painter, volume, parts)


def _cells(grid: ViewGrid, options: ViewOptions, size: QSize, gap: int) -> dict[QWidget, QRect]:
    whole = QRect(QPoint(), size)
    if options.is_movie or options.views == "3d":
        return {grid.view_3d: whole}
    if options.views in SLICES:
        return {grid.slices[SLICES.index(options.views)]: whole}
    across = size.width() / grid.width()
    down = size.height() / grid.height()
    cells: dict[QWidget, QRect] = {}
    for view in (grid.view_3d, *grid.slices):
        if view.isVisibleTo(grid):
            place = view.geometry()
            left = round((place.left() - 1) * across) + gap if place.left() else 0
            top = round((place.top() - 1) * down) + gap if place.top() else 0
            right = round((place.right() + 1) * across)
            bottom = round((place.bottom() + 1) * down)
            cells[view] = QRect(left, top, right - left, bottom - top)
    return cells


def paint_canvas(grid: ViewGrid, options: ViewOptions, *, preview: bool = False) -> Canvas:
    """Paint the slices at the figure's size. A `preview` has the same layout, with text at its usual size."""
    *_, canvas = _painted_so_far(grid, options, preview)
    return canvas


def paint_canvas_in_steps(grid: ViewGrid, options: ViewOptions, done: Callable[[Canvas], object]) -> None:
    """Paint a band at a time, between the window's events. If the slices change, paint all at once."""
    steps = _painted_so_far(grid, options, preview=False)
    model = grid.slices[0].model
    changes: list[bool] = []
    note_change = functools.partial(changes.append, True)
    model.changed.connect(note_change)

    def go_on(canvas: Canvas) -> None:
        if not changes and (further := next(steps, None)):
            QTimer.singleShot(_PAUSE_MS, grid, lambda: go_on(further))
            return
        model.changed.disconnect(note_change)
        done(paint_canvas(grid, options) if changes else canvas)

    go_on(next(steps))


def _painted_so_far(grid: ViewGrid, options: ViewOptions, preview: bool) -> Iterator[Canvas]:
    scale = 1.0 if preview else options.scale
    size = QSize(*options.pixels) * (scale / options.scale)
    cells = _cells(grid, options, size, gap=round(scale))
    image = QImage(size, QImage.Format.Format_RGB32)
    if image.isNull():
        raise MemoryError
    canvas = Canvas(image, cells.get(grid.view_3d), scale)
    yield canvas
    copies: list[tuple[_FigureSlice, QRect]] = []
    try:
        for view, cell in cells.items():
            if isinstance(view, SliceView):
                logical = QSize(math.ceil(cell.width() / scale), math.ceil(cell.height() / scale))
                copies.append((_FigureSlice(view, logical, annotated=options.annotations), cell))
        rows = min(_BAND_PIXELS // size.width(), size.height())
        for top in range(0, size.height(), rows):
            band = QImage(size.width(), rows, image.format())  # A clip would be rounded, and leave seams.
            band.fill(QColor(marks.BORDER))
            for copied, cell in copies:
                if (placed := cell.translated(0, -top)).intersects(band.rect()):
                    copied.paint_on(band, placed, scale)
            with QPainter(image) as painter:
                painter.drawImage(0, top, band)
            yield canvas
    finally:
        for copied, _ in copies:
            copied.deleteLater()
