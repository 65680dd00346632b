"""Driving the Volume tab's Segment page."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt

from echolume.formats.volume import Volume
from echolume.formats.volumes.writing import write_volume
from support.volume_tab import VolumeDriver


class SegmentDriver(VolumeDriver):
    def __init__(self, window, qtbot):
        super().__init__(window, qtbot)
        self.segmenting = self.tab.segmenting
        self.model, self.page, self.editor = (
            self.segmenting.model,
            self.segmenting.page,
            self.segmenting.editor,
        )

    def show(self, path, data, **grid):
        write_volume(path, Volume.from_array(data, **grid))
        self.open(path)

    def finish(self):
        self.wait_until(lambda: not (self.editor.busy or self.editor.worker.busy))
        assert not self.error(), self.error()

    def labels(self):
        segmentation = self.model.segmentation
        return segmentation.labels.copy() if segmentation else np.zeros(self.session.volume.shape, np.uint8)

    def click(self, voxel, view=None):
        """Go to the voxel's slice, and click it."""
        view = view or self.axial
        self.slices.set_cursor(voxel)
        self.drag_on(view, self.point_of(view, voxel), self.point_of(view, voxel))

    def trace(self, view, points, release=True):
        """Drag through points of the widget, or through voxels of a slice."""
        points = [it if isinstance(it, QPointF) else self.point_of(view, it) for it in points]
        self.mouse(view, QEvent.Type.MouseButtonPress, points[0])
        for point in points[1:]:
            self.mouse(view, QEvent.Type.MouseMove, point)
        if release:
            self.mouse(view, QEvent.Type.MouseButtonRelease, points[-1])

    def hover(self, view, voxel):
        self.mouse(view, QEvent.Type.MouseMove, self.point_of(view, voxel), Qt.MouseButton.NoButton)

    def colour_at(self, view, voxel):
        point = self.point_of(view, voxel)
        return self.pixels(view)[int(point.y()), int(point.x())].astype(int)

    def take_all(self):
        """Threshold with the range that is offered."""
        self.press("J")
        self.segmenting.threshold.take_all.click()
        self.finish()

    def choose(self, control, text):
        assert control.box.findText(text) >= 0
        control.box.setCurrentText(text)

    def figures(self):
        self.wait_until(lambda: self.page.readout.statistics)
        return {name: field.text() for name, field in self.page.readout.fields.items()}


SHAPE = (24, 40, 48)
SPACING = (1.5, 1.0, 0.75)
VOXELS = np.moveaxis(np.indices(SHAPE), 0, -1)
LARGE_CENTRE = (12, 20, 14)
SMALL_CENTRE = (12, 12, 38)


def ball(centre, millimetres):
    return np.linalg.norm((VOXELS - centre) * SPACING, axis=-1) <= millimetres


LARGE = ball(LARGE_CENTRE, 8.1)
SMALL = ball(SMALL_CENTRE, 4.6)


def two_balls():
    """Bright ones, in a little noise."""
    return (np.random.default_rng(0).normal(50, 4, SHAPE) + 100 * (LARGE | SMALL)).astype(np.float32)
