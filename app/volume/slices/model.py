"""The state that the slice views share."""

import enum

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QObject, Signal

from echolume.app.volume.slices.layers import SliceHandles, SliceLayer, SliceTool
from echolume.array_types import Array
from echolume.formats.volume import Volume
from echolume.volume_view.slices import (
    Plane,
    Voxel,
    content_labels,
    nearest_inside,
    planes_of,
    rounded_window,
    voxel_of,
)
from echolume.volume_view.summary import VolumeSummary

_NARROWEST = 1e-6  # Of the volume's range.
_FURTHEST = 10


class Comparison(enum.StrEnum):
    """How the smoothed volume is compared with the original."""

    SMOOTHED = "smoothed"
    ORIGINAL = "original"
    SIDE_BY_SIDE = "side-by-side"
    SPLIT = "split"
    DIFFERENCE = "difference"

    @property
    def contents(self) -> tuple["Comparison", ...]:
        """What is displayed, from left to right."""
        if self in (Comparison.SIDE_BY_SIDE, Comparison.SPLIT):
            return Comparison.ORIGINAL, Comparison.SMOOTHED
        return (self,)


class SliceModel(QObject):
    """The volume, the cursor and the window. `smoothed` is a NumPy or CuPy array that never changes."""

    volume_changed = Signal(bool)  # Whether it has another grid.
    cursor_moved = Signal()
    window_changed = Signal()
    tool_changed = Signal()
    changed = Signal()  # Anything that is drawn.

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.volume: Volume | None = None
        self.planes: tuple[Plane, ...] = ()
        self.smoothed: Array = np.empty((0, 0, 0))
        self.revision = 0  # Counts the changes of `smoothed`.
        self.cursor: Voxel = (0, 0, 0)
        self.value_range = (0.0, 1.0)
        self.level = 0.5
        self.width = 1.0
        self.initial_window = (self.level, self.width)
        self.comparison = Comparison.SMOOTHED
        self.split = 0.5
        self.hounsfield = self.original_key_held = self.interpolated = False
        self.crosshair = True
        self.layers: list[SliceLayer] = []  # From the bottom up.
        self.handles: list[SliceHandles] = []
        self.tool: SliceTool | None = None
        for signal in (self.volume_changed, self.cursor_moved, self.window_changed, self.tool_changed):
            signal.connect(self.changed)

    @property
    def contents(self) -> tuple[Comparison, ...]:
        contents = self.comparison.contents
        return (Comparison.ORIGINAL,) * len(contents) if self.original_key_held else contents

    @property
    def width_limits(self) -> tuple[float, float]:
        low, high = self.value_range
        return (high - low) * _NARROWEST, (high - low) * _FURTHEST

    @property
    def level_limits(self) -> tuple[float, float]:
        low, high = self.value_range
        return low - (high - low) * _FURTHEST, high + (high - low) * _FURTHEST

    def label_of(self, content: Comparison) -> str:
        """Say what the original or the smoothed values are."""
        assert self.volume is not None
        original, processed = content_labels(self.volume, smoothed=self.smoothed is not self.volume.data)
        return original if content is Comparison.ORIGINAL else processed

    def set_volume(self, volume: Volume, summary: VolumeSummary, *, keep_position: bool) -> None:
        self.volume = volume
        self.smoothed = volume.data
        self.planes = planes_of(volume.header)
        black, white = summary.window if summary.window[0] < summary.window[1] else summary.shown_range
        self.value_range = summary.shown_range
        self.initial_window = rounded_window((black + white) / 2, white - black)
        self.hounsfield = summary.hounsfield
        if not keep_position:
            self.cursor = nearest_inside([side // 2 for side in volume.header.shape], volume.header.shape)
        self.volume_changed.emit(not keep_position)
        self.set_window(*self.initial_window)
        self.cursor_moved.emit()

    def follow_volume(self, volume: Volume) -> None:
        """Show a later state of the volume, whose grid may have grown. The crosshair keeps its place."""
        assert self.volume is not None
        place = self.volume.affine @ (*self.cursor[::-1], 1)
        other_grid = volume.shape != self.volume.shape
        self.volume = volume
        self.planes = planes_of(volume.header)
        self.cursor = nearest_inside(voxel_of(volume.header, place), volume.header.shape)
        if other_grid:
            self.volume_changed.emit(True)
            self.window_changed.emit()
        self.set_smoothed(volume.data)

    def set_smoothed(self, values: Array) -> None:
        self.change(smoothed=values, revision=self.revision + 1)

    def set_cursor(self, voxel: ArrayLike) -> None:
        if self.volume and (inside := nearest_inside(voxel, self.volume.header.shape)) != self.cursor:
            self.cursor = inside
            self.cursor_moved.emit()

    def set_tool(self, tool: SliceTool | None) -> None:
        """Give the left button to one tool, or with None back to the crosshair."""
        if tool is not self.tool:
            self.tool = tool
            self.tool_changed.emit()

    def page(self, plane: Plane, slices: int) -> None:
        voxel = list(self.cursor)
        voxel[plane.axis] += slices * plane.forward
        self.set_cursor(voxel)

    def set_window(self, level: float, width: float) -> None:
        self.level = float(np.clip(level, *self.level_limits))
        self.width = float(np.clip(width, *self.width_limits))
        self.window_changed.emit()

    def change(self, **attributes: object) -> None:
        """Set attributes that need no validation, and emit `changed`."""
        for name, value in attributes.items():
            setattr(self, name, value)
        self.changed.emit()
