"""Four pictures side by side, zoomed and panned together."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from echolume.app.widgets.viewport import Box, Viewport

_GAP = 4
_PANES = 4
_ZOOM_STEP = 1.25


class Panel(NamedTuple):
    """`errors` stands in for `picture` on request."""

    title: str
    detail: str
    picture: QImage | None
    errors: QImage | None = None
    best: bool = False


def image_of(levels: np.ndarray) -> QImage:
    """Of 8-bit greys or RGB. Any thread may call this."""
    levels = np.ascontiguousarray(levels)
    kind = QImage.Format.Format_Grayscale8 if levels.ndim == 2 else QImage.Format.Format_RGB888
    return QImage(levels.data, levels.shape[1], len(levels), levels.strides[0], kind).convertToFormat(
        QImage.Format.Format_RGB32
    )


class ImagesView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.panels: tuple[Panel, ...] = ()
        self._viewport, self._frame, self._errors = Viewport(), (1, 1, 1.0), False
        self._original_key_held = False
        self._reduced: dict[tuple[int, int, int], QImage] = {}
        self._grip = QPointF()
        self.setAccessibleName("Original, sampled, OMP and cubic interpolation")

    def show_panels(self, panels: tuple[Panel, ...], shape: tuple[int, ...], aspect: float) -> None:
        self.panels = panels
        if (frame := (shape[0], shape[1], aspect)) != self._frame:
            self._frame = frame
            self._viewport.set_frame(*frame)
        self.update()

    def show_errors(self, on: bool) -> None:
        self._errors = on
        self.update()

    def fit(self) -> None:
        self._viewport.fit()
        self.update()

    def zoom(self, way: int) -> None:
        pane = self.panes()[0]
        self._viewport.set_zoom(self._viewport.zoom(pane) * _ZOOM_STEP**way, pane)
        self.update()

    def move_by(self, right: float, down: float) -> None:
        self._viewport.move_by(right, down, self.panes()[0])
        self.update()

    def set_original_key_held(self, held: bool) -> None:
        """Show the original in every pane."""
        self._original_key_held = held
        self.update()

    def panes(self) -> list[Box]:
        """In two rows or in one, whichever shows the picture larger."""
        caption, (rows, columns, aspect) = self.fontMetrics().height() + 10, self._frame

        def size(across: int) -> tuple[int, int]:
            return (self.width() + _GAP) // across - _GAP, self.height() * across // 4 - caption

        across = max(
            (2, 4), key=lambda count: min(size(count)[0] / columns, size(count)[1] / (rows * aspect))
        )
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
                errors = panel.errors if self._errors else None
                title = (
                    panel.title + ", error ×4" * bool(errors) + f"  ·  {panel.detail}" * bool(panel.detail)
                )
                painter.setPen(QColor("#72c98a" if panel.best else "#c3cbd4"))
                height = self.fontMetrics().height() + 8
                text = self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideLeft, int(pane.width))
                painter.drawText(
                    QRectF(pane.left, pane.top - height, pane.width, height),
                    Qt.AlignmentFlag.AlignCenter,
                    text,
                )
                if picture := errors or panel.picture:
                    box = self._viewport.frame_box(pane)
                    painter.setRenderHint(
                        QPainter.RenderHint.SmoothPixmapTransform,
                        box.width * self.devicePixelRatio() < 2 * picture.width(),
                    )
                    painter.setClipRect(QRectF(*pane))
                    painter.drawImage(QRectF(*box), self._averaged(picture, box))
                    painter.setClipping(False)

    def _averaged(self, picture: QImage, box: Box) -> QImage:
        """Pixels smaller than the screen's are averaged. Picking among them would add speckle of its own."""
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
        self._grip = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved, self._grip = event.position() - self._grip, event.position()
        self._viewport.pan(moved.x(), moved.y(), self.panes()[0])
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.fit()
