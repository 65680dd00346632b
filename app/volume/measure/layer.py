"""The measurements on the slices, and their values as text."""

import math
from collections.abc import Iterator

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter, QPolygonF

from echolume.app.volume.measure.model import MeasurementModel
from echolume.app.volume.raycast.layers import Polyline
from echolume.app.volume.slices.layers import Slice
from echolume.app.volume.slices.marks import length_unit
from echolume.app.volume.slices.model import SliceModel
from echolume.app.widgets import calipers
from echolume.formats.volume import VolumeHeader
from echolume.gl_interop.frame_renderer import Box
from echolume.volume_view.measurements import VolumeMeasurement
from echolume.volume_view.slices import Position, Voxel


def value_text(measurement: VolumeMeasurement, header: VolumeHeader) -> str:
    value = measurement.value(header)
    if math.isnan(value):
        return "–"
    if measurement.is_angle:
        return f"{value:.1f}°" if header.calibrated else f"{value:.1f}° (uncalibrated)"
    if not header.calibrated:
        return f"{value:.1f} voxels"
    size, unit = length_unit(min(header.spacing) * 50)
    decimals = math.ceil(-math.log10(min(header.spacing) / size) - 1e-6)  # Those that one voxel changes.
    return f"{value / size:.{max(decimals, 1)}f} {unit}"


def is_in_slice(point: Position, view: Slice, cursor: Voxel) -> bool:
    return -0.5 <= point[view.plane.axis] - cursor[view.plane.axis] < 0.5


class MeasureLayer:
    """Draws the measurements in 3D, and in each slice that holds a point: dashed, if they leave it."""

    def __init__(self, model: MeasurementModel, slices: SliceModel) -> None:
        self._model = model
        self._slices = slices
        self.shown = True

    def polylines(self) -> Iterator[Polyline]:
        if self.shown and self._slices.volume is not None:
            for index, measurement in enumerate(self._model.shown):
                label = value_text(measurement, self._slices.volume.header)
                yield Polyline(measurement.points, self._model.colour_of(index).name(), label)

    def paint(self, view: Slice, painter: QPainter, pane: Box) -> None:
        if not self.shown or self._slices.volume is None:
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        metrics = QFontMetricsF(painter.font(), painter.device())
        extents = {}
        for index, measurement in enumerate(self._model.shown):
            if (extent := self._paint_one(view, painter, pane, measurement, index)) is not None:
                extents[index] = extent
        taken = [(extent, 1) for extent in extents.values()]
        for index, extent in extents.items():
            if not extent.intersects(QRectF(*pane)):
                continue
            measurement = self._model.shown[index]
            name = metrics.elidedText(measurement.name, Qt.TextElideMode.ElideRight, calipers.WIDEST_NAME)
            text = f"{name}  {value_text(measurement, self._slices.volume.header)}"
            room = metrics.size(0, text).grownBy(calipers.LABEL_PADDING)
            box = calipers.least_covering(calipers.label_places(extent, room, QRectF(*pane)), taken)
            taken.append((box, calipers.LABEL_WEIGHT))
            calipers.paint_label(painter, calipers.Label(text, box), self._model.colour_of(index))

    def _paint_one(
        self, view: Slice, painter: QPainter, pane: Box, measurement: VolumeMeasurement, index: int
    ) -> QRectF | None:
        """Return the area that it covers, if it is drawn."""
        here = [is_in_slice(point, view, self._slices.cursor) for point in measurement.points]
        if not any(here):
            return None
        points = [calipers.on_device_pixel(view.point_of(each, pane), painter) for each in measurement.points]
        marked = [point for point, is_here in zip(points, here, strict=True) if is_here]
        angle = measurement.is_angle
        calipers.paint_outline(
            painter,
            calipers.angle_path(*points) if angle else calipers.distance_path(*points),
            self._model.colour_of(index),
            crosses=() if angle else marked,
            handles=marked if angle else (),
            dashed=not all(here),
        )
        return QPolygonF(points).boundingRect().adjusted(-1, -1, 1, 1)
