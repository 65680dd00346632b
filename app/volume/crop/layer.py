"""The crop box on the slices, where its sides can be dragged."""

import math

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

from echolume.app.volume.slices.layers import Slice, SliceHandles
from echolume.app.volume.slices.model import SliceModel
from echolume.app.widgets.calipers import REACH
from echolume.app.widgets.settings_form import SettingsModel
from echolume.gl_interop.frame_renderer import Box
from echolume.volume_view.cropping import crop_box
from echolume.volume_view.unit_space import WHOLE

OUTLINE = QColor("#c3cbd4")
_SHADE = QColor(0, 0, 0, 140)
_GRIP = 3


class CropLayer(SliceHandles):
    """Dims what the crop leaves out. The box shows once it crops something, or while `always_shown`."""

    def __init__(self, slices: SliceModel, appearance: SettingsModel) -> None:
        self._slices = slices
        self._appearance = appearance
        self._held = (0, 0)  # An array axis, and 0 or 1 for its low or its high side.
        self.always_shown = False

    def paint(self, view: Slice, painter: QPainter, pane: Box) -> None:
        if not self._is_shown():
            return
        rows, columns = (self._shape[axis] for axis in view.plane.own_axes)
        outside = QPainterPath()
        outside.addPolygon(view.slice_to_widget(pane).map(QPolygonF(QRectF(0, 0, columns, rows))))
        outside.closeSubpath()
        outline = view.slice_to_widget(pane).map(QPolygonF(self._rectangle(view)))
        part = crop_box(self._appearance.settings.crop, self._shape)[view.plane.axis]
        crosses = part.start <= self._slices.cursor[view.plane.axis] < part.stop
        if crosses:
            outside.addPolygon(outline)
        painter.fillPath(outside, _SHADE)
        painter.setPen(QPen(OUTLINE, 1, Qt.PenStyle.SolidLine if crosses else Qt.PenStyle.DotLine))
        painter.drawPolygon(outline)
        for grip in self._grips(view, pane).values():
            painter.fillRect(QRectF(grip, grip).adjusted(-_GRIP, -_GRIP, _GRIP + 1, _GRIP + 1), OUTLINE)

    def cursor_at(self, view: Slice, point: QPointF, pane: Box) -> Qt.CursorShape | None:
        if (side := self._side_at(view, point, pane)) is None:
            return None
        grips = self._grips(view, pane)
        across = grips[side[0], 1] - grips[side[0], 0]
        sideways = abs(across.x()) > abs(across.y())
        return Qt.CursorShape.SizeHorCursor if sideways else Qt.CursorShape.SizeVerCursor

    def press(self, view: Slice, point: QPointF, pane: Box) -> bool:
        side = self._side_at(view, point, pane)
        self._held = side or self._held
        return side is not None

    def drag(self, view: Slice, point: QPointF, pane: Box) -> None:
        axis, high = self._held
        count = self._shape[axis]
        crop = list(self._appearance.settings.crop)
        part = crop_box(tuple(crop), self._shape)[axis]
        edge = math.floor(view.position_at(point, pane)[axis]) + 1
        if high:
            crop[2 - axis] = (part.start / count, min(max(edge, part.start + 1), count) / count)
        else:
            crop[2 - axis] = (min(max(edge, 0), part.stop - 1) / count, part.stop / count)
        self._appearance.change(crop=tuple(crop))

    @property
    def _shape(self) -> tuple[int, ...]:
        assert self._slices.volume is not None
        return self._slices.volume.shape

    def _is_shown(self) -> bool:
        return self.always_shown or self._appearance.settings.crop != WHOLE

    def _rectangle(self, view: Slice) -> QRectF:
        box = crop_box(self._appearance.settings.crop, self._shape)
        rows, columns = (box[axis] for axis in view.plane.own_axes)
        return QRectF(QPointF(columns.start, rows.start), QPointF(columns.stop, rows.stop))

    def _grips(self, view: Slice, pane: Box) -> dict[tuple[int, int], QPointF]:
        """Return the middle of each side, by its array axis and whether it is the high one."""
        box = self._rectangle(view)
        rows, columns = view.plane.own_axes
        middles = {
            (rows, 0): QPointF(box.center().x(), box.top()),
            (rows, 1): QPointF(box.center().x(), box.bottom()),
            (columns, 0): QPointF(box.left(), box.center().y()),
            (columns, 1): QPointF(box.right(), box.center().y()),
        }
        return {side: view.slice_to_widget(pane).map(point) for side, point in middles.items()}

    def _side_at(self, view: Slice, point: QPointF, pane: Box) -> tuple[int, int] | None:
        if not self._is_shown():
            return None
        distances = {side: QLineF(point, grip).length() for side, grip in self._grips(view, pane).items()}
        side = min(distances, key=distances.__getitem__)
        return side if distances[side] <= REACH + _GRIP else None
