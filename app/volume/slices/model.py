"""What the slice views have in common."""

import enum
from typing import Any

from PySide6.QtCore import QObject, Signal

from echolume.formats.volume import Volume
from echolume.volume_view.slices import Plane, Voxel, nearest_inside, planes_of, rounded_window
from echolume.volume_view.summary import VolumeSummary


class Comparison(enum.Enum):
    SMOOTHED = "smoothed"
    ORIGINAL = "original"
    SIDE_BY_SIDE = "side-by-side"
    SPLIT = "split"
    DIFFERENCE = "difference"

    @property
    def contents(self) -> tuple["Comparison", ...]:
        """What is on show, from left to right."""
        if self in (Comparison.SIDE_BY_SIDE, Comparison.SPLIT):
            return Comparison.ORIGINAL, Comparison.SMOOTHED
        return (self,)


_NARROWEST = 1e-6  # Of the volume's range.
_FURTHEST = 10


class SliceModel(QObject):
    """`smoothed` is a NumPy or CuPy array that nothing changes while it is here."""

    volume_changed = Signal(bool)  # Whether it has another grid.
    cursor_moved = Signal()
    window_changed = Signal()
    changed = Signal()  # Anything that is drawn.

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.volume: Volume | None = None
        self.planes: tuple[Plane, ...] = ()
        self.smoothed: Any = None
        self.revision = 0  # Of `smoothed`.
        self.cursor: Voxel = (0, 0, 0)
        self.value_range = (0.0, 1.0)
        self.first_window = self.level, self.width = 0.5, 1.0
        self.comparison = Comparison.SMOOTHED
        self.split = 0.5
        self.hounsfield = self.original_key_held = self.interpolated = False
        self.crosshair = True
        for signal in (self.volume_changed, self.cursor_moved, self.window_changed):
            signal.connect(self.changed)

    @property
    def contents(self) -> tuple[Comparison, ...]:
        return tuple(
            Comparison.ORIGINAL if self.original_key_held else part for part in self.comparison.contents
        )

    @property
    def width_limits(self) -> tuple[float, float]:
        low, high = self.value_range
        return (high - low) * _NARROWEST, (high - low) * _FURTHEST

    @property
    def level_limits(self) -> tuple[float, float]:
        low, high = self.value_range
        return low - (high - low) * _FURTHEST, high + (high - low) * _FURTHEST

    def set_volume(self, volume: Volume, summary: VolumeSummary, *, keep_place: bool) -> None:
        self.volume, self.smoothed, self.planes = volume, volume.data, planes_of(volume.header)
        black, white = summary.window if summary.window[0] < summary.window[1] else summary.shown_range
        self.value_range, self.first_window = (
            summary.shown_range,
            rounded_window((black + white) / 2, white - black),
        )
        self.hounsfield = summary.hounsfield
        if not keep_place:
            self.cursor = nearest_inside([side // 2 for side in volume.header.shape], volume.header.shape)
        self.volume_changed.emit(not keep_place)
        self.set_window(*self.first_window)
        self.cursor_moved.emit()

    def set_smoothed(self, values: Any) -> None:
        self.change(smoothed=values, revision=self.revision + 1)

    def set_cursor(self, voxel: Any) -> None:
        if self.volume and (inside := nearest_inside(voxel, self.volume.header.shape)) != self.cursor:
            self.cursor = inside
            self.cursor_moved.emit()

    def page(self, plane: Plane, slices: int) -> None:
        voxel = list(self.cursor)
        voxel[plane.axis] += slices * plane.forward
        self.set_cursor(voxel)

    def set_window(self, level: float, width: float) -> None:
        (lowest, highest), (narrowest, widest) = self.level_limits, self.width_limits
        self.level, self.width = min(max(level, lowest), highest), min(max(width, narrowest), widest)
        self.window_changed.emit()

    def change(self, **attributes: Any) -> None:
        """For those that no method guards."""
        for name, value in attributes.items():
            setattr(self, name, value)
        self.changed.emit()
