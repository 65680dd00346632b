"""The line above the views: what is on show, and the voxel that is pointed at."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel

from echolume.app.theme import set_tone
from echolume.app.volume.comparison import Comparison
from echolume.app.volume.slices.marks import length_unit
from echolume.app.volume.slices.model import SliceModel
from echolume.app.widgets.layout import ElidedLabel
from echolume.formats.volume import VolumeHeader
from echolume.volume_view.flow_snapshot import FlowSnapshot
from echolume.volume_view.slices import Voxel, nearest_inside, position_of, value_at
from echolume.volume_view.slices_grey import DIFFERENCE_GAIN


def _describe_position(header: VolumeHeader, voxel: Voxel) -> str:
    size, unit = length_unit(min(header.spacing) * 50)
    lengths = np.round(position_of(header, voxel) / size, 2) + 0.0  # No minus zero.
    if header.oriented:
        parts = [
            f"{ends[int(mm >= 0)]} {abs(mm):.2f}"
            for ends, mm in zip(("LR", "PA", "IS"), lengths, strict=True)
        ]
    else:
        parts = [f"{axis} {length:.2f}" for axis, length in zip("xyz", lengths, strict=True)]
    return f"{'  '.join(parts)} {unit}"


def _describe_value(value: float) -> str:
    return f"{value:d}" if isinstance(value, int) else f"{value:.6g}".replace("nan", "no value")


class Captions(QFrame):
    def __init__(self, model: SliceModel) -> None:
        super().__init__()
        self.setObjectName("captions")
        self._model = model
        self._snapshot: FlowSnapshot | None = None
        self._hovered: Voxel | None = None
        self.content, self.readout = QLabel(), ElidedLabel()
        self.readout.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.readout.setToolTip(
            "The voxel under the pointer, or else at the crosshair. Indices count from 0."
        )
        set_tone(self.readout, "reading")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(12, 6, 12, 4)
        layout.addWidget(self.content)
        layout.addWidget(self.readout, 1)
        model.changed.connect(self._refresh)
        model.cursor_moved.connect(lambda: self.set_hovered(None))

    def set_snapshot(self, snapshot: FlowSnapshot | None) -> None:
        self._snapshot = snapshot
        self._refresh()

    def set_hovered(self, voxel: Voxel | None) -> None:
        self._hovered = voxel
        self._refresh()

    def _refresh(self) -> None:
        model = self._model
        if model.volume is None:
            return
        header, time = model.volume.header, self._snapshot.time if self._snapshot else 0
        processed = bool(time) and model.contents[-1] is not Comparison.ORIGINAL
        if not processed:
            text = "NO DIFFERENCE YET" if Comparison.DIFFERENCE in model.contents else "ORIGINAL"
        elif Comparison.DIFFERENCE in model.contents:
            text = f"PROCESSED · what time {time:.3g} removes, ×{DIFFERENCE_GAIN}"
        else:
            text = "ORIGINAL | " * (len(model.contents) > 1) + f"PROCESSED · time {time:.3g}"
        self.content.setText(text)
        set_tone(self.content, "processed" if processed else "plain")

        voxel = self._hovered
        if voxel is None or nearest_inside(voxel, header.shape) != voxel:
            voxel = model.cursor
        parts = ["  ".join(f"{axis} {index}" for axis, index in zip("ijk", voxel[::-1], strict=True))]
        if header.calibrated:
            parts.append(_describe_position(header, voxel))
        parts.append(f"original {_describe_value(value_at(model.volume.data, voxel))}")
        if time:
            parts.append(f"smoothed {_describe_value(value_at(model.smoothed, voxel))}")
        self.readout.setText("  ·  ".join(parts))
