"""Segments on the slices: a translucent fill with an outline."""

import functools
import math
from collections.abc import Callable, Hashable, Mapping

import numpy as np
from PySide6.QtCore import QMargins, QPoint, QRect, QRectF
from PySide6.QtGui import QColor, QImage, QPainter, QTransform

from echolume.app.volume.segments.model import SegmentModel
from echolume.app.volume.slices.layers import Slice
from echolume.app.volume.slices.model import SliceModel
from echolume.formats.segmentation import bounding_box
from echolume.gl_interop.frame_renderer import Box

FILL_ALPHA = 80
_LABELS = 256
_Picture = tuple[QPoint, QImage]  # In the device's pixels.


class LabelPainter:
    """Draws a slice of labels, and keeps the picture for as long as it stays true.

    Outlines are found among the screen's pixels, so their cost does not depend on how ragged a segment is.
    """

    def __init__(self, fill_alpha: int, outline_alpha: int) -> None:
        self._alphas = (fill_alpha, outline_alpha)
        self._kept: dict[Hashable, tuple[object, _Picture | None]] = {}

    def paint(
        self,
        view: Slice,
        painter: QPainter,
        pane: Box,
        cut: Callable[[], np.ndarray],
        content: object,
        colours: Mapping[int, str],
    ) -> None:
        """`cut` returns the slice. It is called again only if `content` or the view has changed."""
        device = painter.deviceTransform()
        transform = view.slice_to_widget(pane) * device
        visible = device.mapRect(view.painted_part(pane)).toAlignedRect()
        state = (content, colours, transform, visible)
        place = (view.plane.axis, bool(pane.left or pane.top))
        if place not in self._kept or self._kept[place][0] != state:
            thickness = max(1, round(math.hypot(device.m11(), device.m12())))
            self._kept[place] = state, self._draw(cut(), colours, transform, visible, thickness)
        if picture := self._kept[place][1]:
            painter.setTransform(device.inverted()[0], combine=True)
            painter.drawImage(*picture)

    def _draw(
        self, labels: np.ndarray, colours: Mapping[int, str], transform: QTransform, visible: QRect, edge: int
    ) -> _Picture | None:
        box = bounding_box(labels[None])
        if box is None:
            return None
        _, rows, columns = box
        used = QRectF(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
        area = transform.mapRect(used).toAlignedRect() & visible
        if area.isEmpty():
            return None
        enlarged = _resampled(labels, transform, area + QMargins(edge, edge, edge, edge))
        inner = slice(edge, -edge)
        shown = enlarged[inner, inner]
        on_outline = np.zeros(shown.shape, bool)
        for shifted in (slice(None, -2 * edge), slice(2 * edge, None)):
            on_outline |= (enlarged[shifted, inner] != shown) | (enlarged[inner, shifted] != shown)
        fill, outline = self._palette(colours)
        pixels = fill.take(shown)
        pixels[on_outline] = outline.take(shown[on_outline])
        image = QImage(pixels.data, area.width(), area.height(), QImage.Format.Format_ARGB32)
        return area.topLeft(), image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)

    def _palette(self, colours: Mapping[int, str]) -> np.ndarray:
        palette = np.zeros((2, _LABELS), np.uint32)
        for label, name in colours.items():
            rgb = QColor(name).rgb() & 0xFFFFFF
            palette[:, label] = [alpha << 24 | rgb for alpha in self._alphas]
        return palette


def _resampled(labels: np.ndarray, transform: QTransform, area: QRect) -> np.ndarray:
    """Return the label under each pixel of an area. Qt samples them just as it does the slice's own image."""
    source = np.bitwise_or(labels, 0xFF000000, dtype=np.uint32, order="C")
    canvas = np.zeros((area.height(), area.width()), np.uint32)
    source_image, canvas_image = (
        QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGB32)
        for pixels in (source, canvas)
    )
    with QPainter(canvas_image) as painter:
        painter.setTransform(transform * QTransform.fromTranslate(-area.left(), -area.top()))
        painter.drawImage(0, 0, source_image)
    return canvas.astype(np.uint8)


class SegmentLayer:
    """The visible segments."""

    def __init__(self, model: SegmentModel, slices: SliceModel) -> None:
        self._model = model
        self._slices = slices
        self._painter = LabelPainter(FILL_ALPHA, 255)

    def paint(self, view: Slice, painter: QPainter, pane: Box) -> None:
        model = self._model
        colours = {each.label: each.colour for each in model.segments if each.label not in model.hidden}
        if model.segmentation is not None and colours:
            cut = functools.partial(view.plane.cut, model.segmentation.labels, self._slices.cursor)
            content = (model.revision, self._slices.cursor[view.plane.axis])
            self._painter.paint(view, painter, pane, cut, content, colours)
