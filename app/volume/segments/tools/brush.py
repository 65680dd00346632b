"""The brush and the eraser."""

import math

from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QPen

from echolume.app.volume.segments.editor import Editor
from echolume.app.volume.segments.tools.base import Tool, choice_control
from echolume.app.volume.slices.layers import Slice
from echolume.gl_interop.frame_renderer import Box
from echolume.parameters import Number
from echolume.segmentation.editing import brush
from echolume.segmentation.patches import patches_adding, patches_removing
from echolume.volume_view.slices import Position, round_length

_LARGEST_RADIUS = 128  # In smallest spacings. A stroke is painted on the GUI thread.


class BrushTool(Tool):
    text = "&Brush"
    icon = "brush"
    key = "Shift+B"
    tip = "Paint voxels into the segment"
    hint = "Drag on a slice to paint. Other segments keep their voxels."
    adds = True

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self._label = 0  # That of the stroke under way.
        self._last: Position = (0, 0, 0)
        self._pointer: tuple[Slice, QPointF] | None = None
        self.model.edit_ended.connect(self._forget_stroke)

    def show_volume(self) -> None:
        assert self.slices.volume is not None
        header = self.slices.volume.header
        finest = min(header.spacing)
        longest = max(side * step for side, step in zip(header.shape, header.spacing, strict=True))
        radius = Number(
            label="Radius",
            help="Voxels whose centres are this near to the pointer are painted.",
            unit="mm" if header.calibrated else "voxels",
            limits=(finest / 10, finest * _LARGEST_RADIUS),
            useful=(finest / 2, finest * _LARGEST_RADIUS / 2),
            logarithmic=True,
        )
        self.radius = self.number_control(radius, round_length(max(longest / 30, finest * 3)))
        self.radius.changed.connect(self.slices.changed)
        self.shape = choice_control(
            "Shape", "A ball also reaches the slices before and after.", flat="Flat disc", ball="Ball"
        )
        self.set_options(self.radius, self.shape)

    def set_active(self, active: bool) -> None:
        self._pointer = None
        self._end_stroke()

    def press(self, view: Slice, point: QPointF, pane: Box) -> bool:
        self._end_stroke()
        self._label = self.editor.begin_stroke("Paint" if self.adds else "Erase", adds=self.adds)
        self._last = view.position_at(point, pane)
        self._paint_to(view, self._last)
        return True

    def drag(self, view: Slice, point: QPointF, pane: Box) -> None:
        self._paint_to(view, view.position_at(point, pane))
        self.hover(view, point, pane)

    def release(self, view: Slice, point: QPointF, pane: Box) -> None:
        self._paint_to(view, view.position_at(point, pane))
        self._end_stroke()

    def hover(self, view: Slice, point: QPointF | None, pane: Box) -> None:
        self._pointer = None if point is None else (view, point)
        view.update()
        self.editor.workspace.grid.active.update()

    def paint(self, view: Slice, painter: QPainter, pane: Box) -> None:
        """Outline the brush under the pointer. While that is elsewhere, show its size at the crosshair."""
        assert self.slices.volume is not None
        if view is not (self._pointer[0] if self._pointer else self.editor.workspace.grid.active):
            return
        centre = self._pointer[1] if self._pointer else view.point_of(self.slices.cursor, pane)
        transform = view.slice_to_widget(pane)
        column_spacing = self.slices.volume.spacing[view.plane.own_axes[1]]
        radius = self.radius.box.value() / column_spacing * math.hypot(transform.m11(), transform.m12())
        colour = self.model.colour_of(self.model.current) if self.adds else "white"
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for pen in (QPen(QColor(0, 0, 0, 150), 3), QPen(QColor(colour), 1.2)):
            painter.setPen(pen)
            painter.drawEllipse(centre, radius, radius)

    def _paint_to(self, view: Slice, position: Position) -> None:
        segmentation = self.model.segmentation
        if not self._label or segmentation is None:
            return
        axis = view.plane.axis
        start = self._last if self._last[axis] == position[axis] else position  # The wheel turns the slices.
        self._last = position
        flat_axis = axis if self.shape.box.currentData() == "flat" else None
        box, mask = brush(segmentation.header, start, position, self.radius.box.value(), flat_axis=flat_axis)
        find_patches = patches_adding if self.adds else patches_removing
        self.model.apply(find_patches(segmentation.labels, self._label, box, mask))

    def _end_stroke(self) -> None:
        if self._label:
            self.model.commit_edit()

    def _forget_stroke(self) -> None:
        self._label = 0


class EraseTool(BrushTool):
    text = "&Erase"
    icon = "erase"
    key = "Shift+W"
    tip = "Rub voxels out of the segment"
    hint = "Drag on a slice to erase from the current segment."
    adds = False
