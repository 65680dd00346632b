"""Four pictures side by side, zoomed and panned together."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from echolume.app.widgets.viewport import Box, Viewport

ERROR_GAIN = 4
_GAP = 4
_PANES = 4
_ZOOM_STEP = 1.25


class Panel(NamedTuple):
    title: str
    detail: str
    picture: QImage | None
    errors: QImage | None = None  # Drawn in place of `picture` on request.
    best: bool = False


def image_of(levels: np.ndarray) -> QImage:
    """Convert 8-bit greys or RGB to an image. Any thread may call this."""
    levels = np.ascontiguousarray(levels)
    kind = QImage.Format.Format_Grayscale8 if levels.ndim == 2 else QImage.Format.Format_RGB888
    image = QImage(levels.data, levels.shape[1], len(levels), levels.strides[0], kind)
    return image.convertToFormat(QImage.Format.Format_RGB32)


class ImagesView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.panels: tuple[Panel, ...] = ()
        self._viewport = Viewport()
        self._shape = (1, 1)
        self._aspect = 1.0
        self._show_errors = False
        self._original_key_held = False
        self._reduced: dict[tuple[int, int, int], QImage] = {}  # By cache key, width and height.
        self._last_mouse = QPointF()
        self.setAccessibleName("Original, sampled, OMP and cubic interpolation")

    def show_panels(self, panels: tuple[Panel, ...], shape: tuple[int, int], aspect: float) -> None:
        self.panels = panels
        if (shape, aspect) != (self._shape, self._aspect):
            self._shape = shape
            self._aspect = aspect
            self._viewport.set_frame(*shape, aspect)
        self.update()

    def show_errors(self, on: bool) -> None:
        self._show_errors = on
        self.update()

    def fit(self) -> None:
        self._viewport.fit()
        self.update()

    def zoom(self, direction: int) -> None:
        pane = self.panes()[0]
        self._viewport.set_zoom(self._viewport.zoom(pane) * _ZOOM_STEP**direction, pane)
        self.update()

    def move_by(self, right: float, down: float) -> None:
        self._viewport.move_by(right, down, self.panes()[0])
        self.update()

    def set_original_key_held(self, held: bool) -> None:
        """Show the original in every pane."""
        self._original_key_held = held
        self.update()

    def panes(self) -> list[Box]:
        """Lay the panes out in two rows or in one, whichever shows the picture larger."""
        caption = self.fontMetrics().height() + 10
        rows, columns = self._shape

        def size(across: int) -> tuple[int, int]:
            return (self.width() + _GAP) // across - _GAP, self.height() * across // _PANES - caption

        across = max((2, 4), key=lambda n: min(size(n)[0] / columns, size(n)[1] / (rows * self._aspect)))
        width, height = size(across)
        return [
            Box(at % across * (width + _GAP), at // across * (height + caption) + caption, width, height)
            for at in range(_PANES)
        ]

    def picture_box(self, index: int) -> Box:
        return self._viewport.frame_box(self.panes()[index])

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            panels = self.panels[:1] * len(self.panels) if self._original_key_held else self.panels
            for panel, pane in zip(panels, self.panes(), strict=False):
                self._paint_panel(painter, panel, pane)

    def _paint_panel(self, painter: QPainter, panel: Panel, pane: Box) -> None:
        title, picture = panel.title, panel.picture
        if self._show_errors and panel.errors:
            title += f", error ×{ERROR_GAIN}"
            picture = panel.errors
        if panel.detail:
            title += f"  ·  {panel.detail}"
        height = self.fontMetrics().height() + 8
        caption = QRectF(pane.left, pane.top - height, pane.width, height)
        text = self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideLeft, int(pane.width))
        painter.setPen(QColor("#72c98a" if panel.best else "#c3cbd4"))
        painter.drawText(caption, Qt.AlignmentFlag.AlignCenter, text)
        if picture:
            box = self._viewport.frame_box(pane)
            smooth = box.width * self.devicePixelRatio() < 2 * picture.width()
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
            painter.setClipRect(QRectF(*pane))
            painter.drawImage(QRectF(*box), self._reduce(picture, box))
            painter.setClipping(False)

    def _reduce(self, picture: QImage, box: Box) -> QImage:
        """Average the pixels that are smaller than the screen's. Picking among them would add speckle."""
        ratio = self.devicePixelRatioF()
        width = max(min(round(box.width * ratio), picture.width()), 1)
        height = max(min(round(box.height * ratio), picture.height()), 1)
        if (key := (picture.cacheKey(), width, height)) not in self._reduced:
            self._reduced = dict(list(self._reduced.items())[1 - _PANES :])
            self._reduced[key] = picture.scaled(
                width, height, mode=Qt.TransformationMode.SmoothTransformation
            )
        return self._reduced[key]

    def wheelEvent(self, event: QWheelEvent) -> None:
        point = event.position()
        pane = min(self.panes(), key=lambda box: (QRectF(*box).center() - point).manhattanLength())
        zoom = self._viewport.zoom(pane) * _ZOOM_STEP ** (event.angleDelta().y() / 120)
        self._viewport.set_zoom(zoom, pane, (point.x(), point.y()))
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._last_mouse = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved = event.position() - self._last_mouse
        self._last_mouse = event.position()
        self._viewport.pan(moved.x(), moved.y(), self.panes()[0])
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.fit()
