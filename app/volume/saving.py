"""Saving the displayed volume."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QLabel, QLayout, QWidget

from echolume.app.files import without_suffixes
from echolume.app.preferences import Preferences
from echolume.app.tab import Tab
from echolume.app.theme import styled
from echolume.app.threads import Task
from echolume.app.volume.session import Session
from echolume.app.widgets.actions import dialog_buttons
from echolume.backends import on_host
from echolume.batch.export import Saved
from echolume.formats.volume import Volume, VolumeHeader
from echolume.formats.volumes.writing import VOLUME_FORMATS, VolumeFormat, write_slabs
from echolume.volume_view.flow_thread import FlowSnapshot

_FORMAT_KEY = "volume/format"
_SUFFIXES = tuple(suffix for known in VOLUME_FORMATS for suffix in known.suffixes)


class SaveDialog(QDialog):
    """Asks for the format and the voxel type."""

    def __init__(self, parent: QWidget, header: VolumeHeader, time: float, preferences: Preferences) -> None:
        super().__init__(parent)
        self.setWindowTitle("Save the volume")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._own_type = (header.dtype if header.stored_dtype is None else header.stored_dtype).name
        self.formats = QComboBox()
        self.types = QComboBox()
        self.types.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        for known in VOLUME_FORMATS:
            self.formats.addItem(f"{known.label} ({known.suffixes[0]})", known.label)
        own = (known.label for known in VOLUME_FORMATS if header.name.lower().endswith(known.suffixes))
        label = next(own, preferences.get(_FORMAT_KEY, ""))
        self.formats.setCurrentIndex(max(0, self.formats.findData(label)))
        self.formats.currentIndexChanged.connect(self._list_types)
        self._list_types()
        buttons, self.save = dialog_buttons(self, "&Save As…")
        self.accepted.connect(lambda: preferences.set(_FORMAT_KEY, self.format.label))
        form = QFormLayout(self, verticalSpacing=8)
        form.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        content = f"Smoothed to time {time:.4g}" if time else "The original, not smoothed"
        if header.sweep_record.get("despeckle"):
            content = f"Despeckled, and {content.lower()}" if time else "Despeckled, not smoothed"
        form.addRow("Voxels", QLabel(content))
        form.addRow("For&mat", self.formats)
        form.addRow("&Type", self.types)
        form.addRow(styled(QLabel("The geometry is kept. Integers are rounded and clipped."), "quiet"))
        form.addRow(buttons)

    @property
    def format(self) -> VolumeFormat:
        return VOLUME_FORMATS[self.formats.currentIndex()]

    def _list_types(self) -> None:
        chosen = self.types.currentData()
        types = self.format.types
        self.types.clear()
        default = f"As the input ({self._own_type})" if self._own_type in types else "Nearest to the input's"
        self.types.addItem(default)
        for name in types:
            self.types.addItem(name, name)
        self.types.setCurrentIndex(max(0, self.types.findData(chosen)))


def file_stem(header: VolumeHeader) -> str:
    stem = without_suffixes(header.name)
    return f"{stem}_{header.index + 1}" if header.choices else stem


def save_volume(tab: Tab, session: Session, saved: Callable[[Volume, Path], object]) -> None:
    """Ask for a format and a name, and save the step that is shown. `saved` then gets the volume and file."""
    if session.volume is None or session.snapshot is None:
        return
    volume = session.volume
    header = volume.header
    snapshot = session.snapshot
    session.hold()  # So that the views keep showing what is saved.
    dialog = SaveDialog(tab, header, snapshot.time, tab.preferences)

    unsmoothed = "volume" if header.sweep_record else "original"

    def choose_name() -> None:
        suffixes = dialog.format.suffixes
        dtype = dialog.types.currentData()

        def write(target: Path, task: Task) -> Saved:
            result = _write_volume(header, snapshot, dtype, target, task)
            tab.saver.worker.post(saved, volume, target)
            return result

        tab.saver.save(
            "Save the volume",
            f"{file_stem(header)}_{'smoothed' if snapshot.step else unsmoothed}{suffixes[0]}",
            write,
            inputs=header.files,
            kind=dialog.format.label,
            suffixes=suffixes,
            other_suffixes=_SUFFIXES,
        )

    dialog.accepted.connect(choose_name)
    dialog.open()


def _write_volume(
    header: VolumeHeader, snapshot: FlowSnapshot, dtype: str | None, target: Path, task: Task
) -> Saved:
    def planes() -> Iterator[np.ndarray]:
        for k in range(header.shape[0]):
            task.progress(k, header.shape[0])
            yield on_host(snapshot.values[k : k + 1])

    record = snapshot.record() or header.record
    return Saved([target], list(write_slabs(target, header, planes(), dtype=dtype, record=record)))
