"""The current segment's size and statistics, which are measured off the GUI thread."""

import functools
import math
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from echolume.app.theme import set_tone, styled
from echolume.app.threads import Task
from echolume.app.volume.segments.editor import Editor
from echolume.app.widgets.layout import note
from echolume.array_types import Array
from echolume.error_messages import explain
from echolume.formats.segmentation import Segmentation
from echolume.formats.volume import VolumeHeader

if TYPE_CHECKING:
    from echolume.segmentation.statistics import SegmentStatistics

_REST_MS = 150  # Strokes and smoothing steps that follow each other closely are measured once.
_PENDING = "…"
_NONE = "–"
_FIELDS = {
    "Volume": "The volume of the segment’s voxels",
    "Surface": "The area of its smooth surface",
    "Longest": "The longest distance between two points of its surface",
    "Mean ± SD": "The mean and the standard deviation of the displayed values inside it",
    "Median": "The median of those values",
    "Range": "The least and the greatest of those values",
}


def volume_text(voxels: int, header: VolumeHeader) -> str:
    if header.calibrated:
        return f"{_figure(voxels * header.voxel_millilitres)} mL"
    return "1 voxel" if voxels == 1 else f"{voxels:,} voxels"


def _figure(value: float) -> str:
    """Give four significant figures, or more if that avoids an exponent."""
    if math.isnan(value):
        return _NONE
    text = f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
    return text.replace("-", "−")


class Readout(QWidget):
    """It measures only while it is visible, and never shows figures that an edit has outdated."""

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self.statistics: SegmentStatistics | None = None
        self.fields = {name: styled(note(), "") for name in _FIELDS}
        self.remark = note()
        self._editor = editor
        self._model = editor.model
        self._state: tuple[object, ...] = ()
        self._requested = False
        self._runner = editor.workspace.tab.threads.runner("statistics", "cpu")
        self._rest = QTimer(self, singleShot=True, interval=_REST_MS)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(1)
        grid.setColumnStretch(1, 1)
        for row, (name, field) in enumerate(self.fields.items()):
            field.setAlignment(Qt.AlignmentFlag.AlignRight)
            for column, label in enumerate((styled(QLabel(name), "quiet"), field)):
                label.setToolTip(_FIELDS[name])
                grid.addWidget(label, row, column)
        grid.addWidget(self.remark, len(_FIELDS), 0, 1, 2)
        self._rest.timeout.connect(self._measure)
        self._runner.failed.connect(self._show_failure)
        model = self._model
        for signal in (model.voxels_changed, model.changed, model.edit_ended, editor.slices.changed):
            signal.connect(self._follow)

    def showEvent(self, event: QShowEvent) -> None:
        self._rest.start()

    def _follow(self) -> None:
        if self._editor.slices.volume is None:
            return
        model = self._model
        state = (model.revision, model.current, id(self._editor.values), self._editor.slices.revision)
        if state != self._state:
            self._state = state
            self._requested = False
            self.statistics = None
            self._runner.cancel()
            self._fill(_PENDING if model.current else _NONE)
            self._show_remark("")
        if model.current and not self._requested and not self._rest.isActive():
            self._rest.start()

    def _measure(self) -> None:
        if self._requested or self._model.editing or not self.isVisible():
            return
        if segmentation := self._model.snapshot():
            self._requested = True
            work = functools.partial(self._work, [segmentation], self._model.current, self._editor.values)
            self._runner.request(work, at_once=True)

    def _work(self, lent: list[Segmentation], label: int, values: Array, task: Task, backend: str) -> None:
        from echolume.segmentation.statistics import segment_statistics

        # While a snapshot is held, an edit would have to make this copy on the GUI thread.
        segmentation = replace(lent[0], labels=lent.pop().labels.copy())
        for surface in (False, True):  # The surface takes far longer, so the rest is shown first.
            (statistics,) = segment_statistics(
                segmentation, values, [label], surface=surface, progress=lambda *_: task.check()
            )
            task.post(self._show, statistics, segmentation.header, surface)

    def _show(self, figures: "SegmentStatistics", header: VolumeHeader, complete: bool) -> None:
        slices = self._editor.slices
        self.statistics = figures if complete else None
        self._fill(_PENDING if figures.voxels else _NONE)
        texts = {"Volume": volume_text(figures.voxels, header)}
        if figures.voxels:
            unit = " HU" if slices.hounsfield else ""
            texts["Mean ± SD"] = f"{_figure(figures.mean)} ± {_figure(figures.sd)}{unit}"
            texts["Median"] = f"{_figure(figures.median)}{unit}"
            texts["Range"] = f"{_figure(figures.minimum)} to {_figure(figures.maximum)}{unit}"
        if figures.voxels and complete:
            length = "mm" if header.calibrated else "voxels"
            texts["Surface"] = f"{_figure(figures.area)} {length}²"
            texts["Longest"] = f"{_figure(figures.diameter)} {length}"
        for name, text in texts.items():
            self.fields[name].setText(text)
        remarks = []
        if not header.calibrated:
            remarks.append("The file gives no voxel size, so sizes are in voxels.")
        if slices.volume is not None and self._editor.values is not slices.volume.data:
            remarks.append("The values are the smoothed ones.")
        if figures.missing:
            remarks.append(f"Voxels without a value: {figures.missing:,}.")
        self._show_remark(" ".join(remarks))

    def _show_failure(self, error: Exception) -> None:
        for field in self.fields.values():
            if field.text() == _PENDING:
                field.setText(_NONE)
        self._show_remark(explain(error, window=True), "error")

    def _show_remark(self, text: str, tone: str = "plain") -> None:
        self.remark.setText(text)
        self.remark.setVisible(bool(text))
        set_tone(self.remark, tone)

    def _fill(self, text: str) -> None:
        for field in self.fields.values():
            field.setText(text)
